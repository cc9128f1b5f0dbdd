"""The features that suffice to explain the target, by forward selection."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.binning.edges import DEFAULT_K, PRESET_K_VALUES
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.associations import compute_mid_ranks
from xi_widgets.core.stats.selection.search import ForwardSearch, Pick
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.design_effects import ClassStatistic
from xi_widgets.results.findings.evidence import RemainingFeatures
from xi_widgets.results.findings.identifiers import detect_identifiers
from xi_widgets.results.findings.leaks import detect_leaks
from xi_widgets.results.sampled_cells import SampledCells, describe_sample
from xi_widgets.results.scores import rank_features
from xi_widgets.utils.arrays import Floats

MAX_CANDIDATES = 2000
MAX_ROWS = 250_000
# The default of `max_features`. The time of one step grows with the square of the count so far.
DEFAULT_MAX_FEATURES = 50

# Bounds rows × candidates, each of which takes one byte.
_MAX_VALUES = 100_000_000
# More classes are merged into this many, which bounds the time and the size of the residuals.
_MAX_CLASSES = 16


@dataclass(frozen=True, eq=False)
class Selection:
    """The selected features in order, those of them that are leaks, and notes on the search."""

    picks: list[Pick]
    leaks: set[int]
    notes: list[str]


def build_selection_frame(context: AnalysisContext, max_features: Any) -> pd.DataFrame:
    """Return the selected features in order. `attrs` holds a `note`."""
    if max_features is not None and (
        not isinstance(max_features, Integral) or isinstance(max_features, bool) or max_features < 1
    ):
        raise ValueError(f"max_features must be a positive integer or None; got {max_features!r}.")
    selection = select_features(context, None if max_features is None else int(max_features), ())
    picks, names = selection.picks, context.feature_names
    partners = [None if pick.partner is None else names[pick.partner] for pick in picks]
    frame = pd.DataFrame(
        {
            "gain": np.array([pick.gain for pick in picks]),
            "p_value": np.array([pick.p_value for pick in picks]),
            "replaces": pd.Series([tuple(names[list(p.replaces)]) for p in picks], dtype=object),
            "partner": pd.Series(partners, dtype=object),
            "leak": np.array([pick.feature in selection.leaks for pick in picks], dtype=bool),
        }
    ).set_axis(names[[pick.feature for pick in picks]].rename("feature"))
    frame.attrs = {"note": " ".join(selection.notes)}
    return frame


@cache_result(depends_on=("label", "output", "given"))
def select_features(
    context: AnalysisContext, max_features: int | None, excluded: tuple[int, ...]
) -> Selection:
    """Select features for the first source, whatever the context's K and separation."""
    context.backend.expect_several_k()
    default = AnalysisContext.from_arguments(context.dataset, DEFAULT_K, None, None, None)
    context = context.replace_settings(k=DEFAULT_K, separation=default.settings.separation)
    given = context.settings.given
    identifiers, _ = detect_identifiers(default, set())
    is_candidate = np.diff(default.cells.offsets) > 1
    is_candidate[[*identifiers, *given, *excluded]] = False
    candidates = np.flatnonzero(is_candidate)
    notes: list[str] = []
    candidate_count = len(candidates)
    if not candidate_count:
        return Selection([], set(), notes)
    max_candidates = min(MAX_CANDIDATES, _MAX_VALUES // min(context.row_count, MAX_ROWS))
    if candidate_count > max_candidates:
        order = rank_features(context)
        order = order.compress(is_candidate[order])
        candidates = np.sort(order[:max_candidates])
        notes.append(
            f"Searched the {max_candidates:,} of {candidate_count:,} features that score highest "
            "alone."
        )
    sample = SampledCells.from_context(
        context, np.array([*candidates, *given]), PRESET_K_VALUES[-1], MAX_ROWS
    )
    picks = ForwardSearch(
        sample.features,
        _encode_target(context, sample.targets),
        sample.targets,
        given,
        candidate_count,
        np.random.default_rng(context.seed),
    ).select_features(max_features or DEFAULT_MAX_FEATURES)
    if max_features is None and len(picks) == DEFAULT_MAX_FEATURES < candidate_count:
        notes.append(f"Stopped at {len(picks)} features; a larger max_features continues.")
    notes.append(describe_sample(context, sample.targets.row_count))
    return Selection(picks, _find_leaks(default, identifiers), list(filter(None, notes)))


def _find_leaks(context: AnalysisContext, identifiers: set[int]) -> set[int]:
    """Return the features of the `leak` and `possible_leak` findings."""
    features: set[int] = set()
    for finding in detect_leaks(context, identifiers)[1]:
        if isinstance(finding.evidence, RemainingFeatures):
            features.update(finding.evidence.features)
        elif finding.feature is not None:
            features.add(finding.feature)
    return features


def _encode_target(context: AnalysisContext, targets: Targets) -> Floats:
    """Return (row_count, column_count) class indicators or probabilities, or a number's rank."""
    statistic = ClassStatistic(context.get_statistic(context.sources[0]), context.settings.label)
    values = statistic(targets)
    totals = values.compute_totals()
    if context.task.is_numeric:
        encoding = compute_mid_ranks(totals)[:, None]
    elif len(totals) == 2:
        encoding = np.array([[0.0], [1.0]])
    else:
        size_ranks = np.argsort(np.argsort(-totals, stable=True))
        encoding = np.eye(min(len(totals), _MAX_CLASSES))[size_ranks % _MAX_CLASSES]
    return encoding[values.values] if values.is_labels else values.to_vectors() @ encoding
