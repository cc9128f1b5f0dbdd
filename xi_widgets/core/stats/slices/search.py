"""Refines the scan's best rules, tests them, and drops those that better ones explain."""

import math
from dataclasses import dataclass

import numpy as np

from xi_widgets.core.stats.slices.evidence import LossSample
from xi_widgets.core.stats.slices.scan import scan_rules
from xi_widgets.core.stats.slices.space import MIN_SLICE_ROW_COUNT, Rule, SearchSpace
from xi_widgets.utils.arrays import Bools

SIGNIFICANCE_LEVEL = 0.05
MIN_EVIDENCE = -math.log(SIGNIFICANCE_LEVEL)
MAX_SLICE_COUNT = 10
# Bounds the time. The first few candidates are refined even if the scan scores them below 0,
# since finer edges or a third condition can make them significant.
_MAX_CANDIDATE_COUNT = 60
_MIN_CANDIDATE_COUNT_BY_DEPTH = frozendict({1: 4, 2: 8, 3: 20})
_MAX_REFINEMENT_ROUNDS = 3
# Intersection over union, above which two slices are near copies.
_MAX_OVERLAP = 0.5


@dataclass(frozen=True, eq=False)
class FoundSlice:
    """A significant `rule`. `p_value` includes `cost`, its correction for the whole search."""

    rule: Rule
    cost: float
    p_value: float


def search_slices(space: SearchSpace, sample: LossSample) -> list[FoundSlice]:
    """Return the significant slices with a high loss, strongest evidence first."""
    if not space.variables:
        return []
    min_count = _MIN_CANDIDATE_COUNT_BY_DEPTH[space.max_depth]
    candidates = [
        _refine_rule(space, sample, rule)
        for rank, (score, rule) in enumerate(scan_rules(space, sample)[:_MAX_CANDIDATE_COUNT])
        if score > 0 or rank < min_count
    ]
    if space.max_depth > 2:
        distinct = {_make_hashable_rule(rule): rule for _, rule in candidates}
        candidates += [_extend_rule(space, sample, rule) for rule in distinct.values()]
    candidates.sort(key=lambda candidate: -candidate[0])
    return _select_slices(
        space, sample, list({_make_hashable_rule(r): r for _, r in candidates}.values())
    )


def _make_hashable_rule(rule: Rule) -> frozenset[tuple[int, bytes]]:
    return frozenset((index, cells.tobytes()) for index, cells in rule.items())


def _score_rule(space: SearchSpace, sample: LossSample, rule: Rule) -> float:
    """Return evidence less cost. The one-sample bound ranks a focused slice above a broad one."""
    rows = np.flatnonzero(space.compute_mask(rule))
    sums = (values.take(rows).sum(keepdims=True) for values in (sample.deviations, sample.masses))
    return float(sample.tail.compute_evidence(*sums)[0]) - space.compute_cost(rule)


def _add_best_condition(
    space: SearchSpace, sample: LossSample, rule: Rule, indices: list[int]
) -> tuple[float, Rule]:
    """Return the best score and rule that add to `rule` a condition on one of `indices`."""
    rows = np.flatnonzero(space.compute_mask(rule)) if rule else slice(None)
    deviations, masses = sample.deviations[rows], sample.masses[rows]
    conditions = {}
    for index in indices:
        variable = space.variables[index]
        conditions[index] = variable.find_best_condition(
            variable.sum_cells(deviations, rows),
            variable.sum_cells(masses, rows),
            sample.tail.compute_evidence,
        )
    best = max(conditions, key=lambda index: conditions[index][0])
    score, cells = conditions[best]
    extended = {**rule, best: cells}
    other_cost = space.compute_cost(extended) - space.variables[best].compute_cost(cells)
    return score - other_cost, extended


def _refine_rule(space: SearchSpace, sample: LossSample, rule: Rule) -> tuple[float, Rule]:
    """Optimise one condition at a time over all cells, and drop any that is not worth its cost."""
    score, stable_count = -np.inf, 0
    for _ in range(_MAX_REFINEMENT_ROUNDS * len(rule)):
        index, *other_indices = rule
        others, previous_cells = {other: rule[other] for other in other_indices}, rule[index]
        score, rule = _add_best_condition(space, sample, others, [index])
        if others and _score_rule(space, sample, others) >= score:
            return _refine_rule(space, sample, others)
        stable_count = stable_count + 1 if np.array_equal(rule[index], previous_cells) else 1
        if stable_count == len(rule):
            break
    return score, rule


def _extend_rule(space: SearchSpace, sample: LossSample, rule: Rule) -> tuple[float, Rule]:
    """Add conditions greedily, while each one improves the score."""
    score = _score_rule(space, sample, rule)
    while len(rule) < min(space.max_depth, len(space.variables)):
        unused = [index for index in space.variables if index not in rule]
        extended_score, extended = _add_best_condition(space, sample, rule, unused)
        if extended_score <= score + 1e-9:
            break
        score, rule = _refine_rule(space, sample, extended)
    return score, rule


def _select_slices(space: SearchSpace, sample: LossSample, rules: list[Rule]) -> list[FoundSlice]:
    """Keep each rule that is still significant once the earlier slices' means are removed."""
    slices: list[FoundSlice] = []
    masks: list[Bools] = []
    residuals = sample.deviations
    weights = sample.masses if sample.weights is None else sample.weights
    for rule in rules:
        mask, cost = space.compute_mask(rule), space.compute_cost(rule)
        if np.count_nonzero(mask) < MIN_SLICE_ROW_COUNT or any(
            np.count_nonzero(mask & other) > _MAX_OVERLAP * np.count_nonzero(mask | other)
            for other in masks
        ):
            continue
        evidence = sample.test_slice(mask) - cost
        if evidence < MIN_EVIDENCE or sample.test_slice(mask, residuals) - cost < MIN_EVIDENCE:
            continue
        slices.append(FoundSlice(dict(sorted(rule.items())), cost, math.exp(-evidence)))
        masks.append(mask)
        # The other rows are centred again, unless their distance from 0 is what matters.
        center = np.average(mask, weights=weights) if sample.signed_losses is None else 0.0
        contrast = weights * (mask - center)
        residuals = residuals - contrast * ((residuals @ mask) / (contrast @ mask))
        if len(slices) == MAX_SLICE_COUNT:
            break
    return slices
