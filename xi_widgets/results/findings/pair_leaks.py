"""Detects two features that determine the target together, as two parts do their sum."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from xi_widgets.core.counting.targets import RegressionTargets, get_true_labels
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.ceiling_shares import (
    compute_ceiling_shares,
    is_beyond_dependence,
    maximize_ceiling_shares,
)
from xi_widgets.results.findings.derived import RowSubset
from xi_widgets.results.findings.evidence import LeakingPair
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.utils.arrays import Floats, Ints

_OPERATIONS = frozendict({"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide})


@dataclass(frozen=True)
class _Combination:
    """The column `first operator weight * second`, or the joint cells if `operator` is None."""

    first: int
    second: int
    operator: str | None
    weight: float = 1

    def compute_column(self, first: Floats, second: Floats) -> Floats:
        """Combine the two features' values or, for the joint cells, their cell codes."""
        if self.operator is None:
            return np.asarray(first * (second.max() + 1) + second, dtype=float)
        with np.errstate(all="ignore"):
            return np.asarray(_OPERATIONS[self.operator](first, self.weight * second))


def find_pair_leaks(context: AnalysisContext, ranked: Ints) -> dict[int, LeakingPair]:
    """Return the evidence by member, for the leaking pairs among the first of `ranked`."""
    features = ranked[np.diff(context.cells.offsets)[ranked] > 1][: THRESHOLDS.max_paired_features]
    if len(features) < 2 or not can_screen_classes(context):
        return {}
    results: dict[int, LeakingPair] = {}
    tried: set[int] = set()
    for combination in _screen_combinations(context, features.tolist()):
        members = combination.first, combination.second
        if tried.isdisjoint(members):
            tried.update(members)
            if evidence := _confirm_combination(context, combination):
                results |= dict.fromkeys(members, evidence)
    return results


def can_screen_classes(context: AnalysisContext) -> bool:
    """Return whether the screening sample can hold `min_minority_row_count` rows per class."""
    return len(context.classes) * THRESHOLDS.min_minority_row_count <= THRESHOLDS.max_screened_rows


def _screen_combinations(context: AnalysisContext, features: list[int]) -> list[_Combination]:
    """Return the combinations that are near the ceiling on a sample, the nearest first."""
    sample = RowSubset.draw_screening_sample(context)
    cell_counts = np.diff(context.cells.offsets)
    codes = {
        feature: sample.read_codes(feature).astype(float)
        for feature in features
        if _has_cell_per_value(context, feature)
    }
    values = {f: sample.read_values(f) for f in features if context.dataset.is_ordered(f)}
    joint = [
        _Combination(first, second, None)
        for first, second in combinations(codes, 2)
        if int(cell_counts[first]) * int(cell_counts[second]) * THRESHOLDS.min_cell_row_count
        <= sample.targets.row_count
    ]
    arithmetic = []
    for first, second in combinations(values, 2):
        arithmetic += [_Combination(first, second, operator) for operator in _OPERATIONS]
        if weight := _fit_weight(sample, values[first], values[second]):
            arithmetic.append(_Combination(first, second, "+" if weight > 0 else "-", abs(weight)))
    shares: dict[_Combination, float] = {}
    for candidates, inputs in ((joint, codes), (arithmetic, values)):
        if not candidates:
            continue
        columns = [
            each.compute_column(inputs[each.first], inputs[each.second]) for each in candidates
        ]
        derived = sample.build_context(columns, is_categorical=inputs is codes)
        coarse_shares = compute_ceiling_shares(derived)[0]
        order = np.argsort(-coarse_shares, stable=True)
        order = order[coarse_shares[order] >= THRESHOLDS.dominant_share]
        best = maximize_ceiling_shares(derived, order[:0] if inputs is codes else order).shares
        shares |= {candidates[i]: best[i] for i in order if best[i] >= THRESHOLDS.dominant_share}
    # Among the combinations that leak, the simplest comes first.
    return sorted(
        shares, key=lambda each: (-min(shares[each], THRESHOLDS.min_leak_share), each.weight != 1)
    )


def _has_cell_per_value(context: AnalysisContext, feature: int) -> bool:
    is_present = ~context.cells.is_missing[context.cells.get_slice(feature)]
    low, high = context.cells.get_bounds(feature)
    return not context.dataset.is_ordered(feature) or bool((low == high)[is_present].all())


def _fit_weight(sample: RowSubset, first: Floats, second: Floats) -> float:
    """Return the least-squares weight of `second` relative to `first`, or 0 if it is undefined.

    It has the three significant digits that the message prints.
    """
    targets = sample.targets
    y_true = (
        targets.true_values
        if isinstance(targets, RegressionTargets)
        else get_true_labels(targets).values
    )
    columns = np.array([first, second, y_true], dtype=float)
    columns = columns[:, np.isfinite(columns).all(axis=0)]
    if columns.shape[1] < THRESHOLDS.min_row_count:
        return 0
    with np.errstate(all="ignore"):
        (first_variance, covariance, first_y), (_, second_variance, second_y), _ = np.cov(columns)
        weight = (first_variance * second_y - covariance * first_y) / (
            second_variance * first_y - covariance * second_y
        )
    return float(f"{weight:.3g}") if np.isfinite(weight) else 0


def _confirm_combination(context: AnalysisContext, combination: _Combination) -> LeakingPair | None:
    """Return the evidence if the pair leaks, and is well ahead of each member.

    An arithmetic combination is judged on the rows where neither member is missing.
    """
    rows, is_joint = RowSubset.from_context(context), combination.operator is None
    members = combination.first, combination.second
    inputs = np.array(
        [rows.read_codes(f) if is_joint else rows.read_values(f) for f in members], dtype=float
    )
    is_complete = ~np.isnan(inputs).any(axis=0)
    if has_missing := not is_complete.all():
        rows, inputs = rows.take_rows(np.flatnonzero(is_complete)), inputs[:, is_complete]
    binned = np.arange(0 if is_joint else 2)
    derived = rows.build_context([combination.compute_column(*inputs)], is_categorical=is_joint)
    [share], [k] = maximize_ceiling_shares(derived, binned[:1])
    if share < THRESHOLDS.min_leak_share or not is_beyond_dependence(derived, 0):
        return None
    alone = maximize_ceiling_shares(rows.build_context([*inputs], is_categorical=is_joint), binned)
    gain = share - alone.shares.max()
    # The best of many combinations separates the classes in a few more rows by chance.
    may_be_chance = gain * derived.dataset.effective_row_count < THRESHOLDS.min_row_count
    if gain < THRESHOLDS.min_effect_share or (may_be_chance and not context.task.is_numeric):
        return None
    return LeakingPair(
        *members, combination.operator, combination.weight, float(share), int(k), has_missing
    )
