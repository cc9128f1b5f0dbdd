"""How near a feature's ξ comes to the ceiling, at the best preset K."""

from typing import NamedTuple

import numpy as np

from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.design_effects import get_design_effects
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Bools, Floats, Ints, divide_or_zero


class CeilingShares(NamedTuple):
    """By feature, ξ over the ceiling at `k_values`; 0 where chance is too high to use it."""

    shares: Floats
    k_values: Ints


def compute_ceiling_shares(context: AnalysisContext) -> tuple[Floats, Bools]:
    """Return, by feature, ξ over the ceiling, and whether chance is low enough to use it."""
    scores = compute_source_scores(context, Source.DATA)
    return (
        divide_or_zero(scores.xi, scores.ceiling),
        scores.chance < scores.ceiling * THRESHOLDS.max_leak_chance_share,
    )


def maximize_ceiling_shares(context: AnalysisContext, binned: Ints) -> CeilingShares:
    """Return every feature's share at the context's K, or at a better K for the `binned` ones.

    Other K may cost a sort, so only the first `max_leak_candidates` of `binned` are tried.
    """
    shares, has_low_chance = compute_ceiling_shares(context)
    result = CeilingShares(shares * has_low_chance, np.full(len(shares), context.settings.k))
    binned = binned[result.shares[binned] < THRESHOLDS.min_leak_share]
    binned = binned[: THRESHOLDS.max_leak_candidates]
    if len(binned):
        max_k = max(k for k in PRESET_K_VALUES if k <= max(context.row_count / 2, 2))
        finest = context.select_features(binned).replace_settings(k=max_k)
        binned = binned[compute_ceiling_shares(finest)[0] >= THRESHOLDS.dominant_share]
    if len(binned):
        screened = context.select_features(binned)
        for k in reversed(PRESET_K_VALUES):
            shares, has_low_chance = compute_ceiling_shares(screened.replace_settings(k=k))
            is_better = shares * has_low_chance > result.shares[binned]
            result.shares[binned[is_better]] = shares[is_better]
            result.k_values[binned[is_better]] = k
            if result.shares[binned].min() >= THRESHOLDS.min_leak_share:
                break
    return result


def is_beyond_dependence(context: AnalysisContext, feature: int) -> bool:
    """Return False if the feature may match the target by chance in a few clusters or periods."""
    return context.dependence.is_independent or bool(
        get_design_effects(context, Source.DATA).p_values[feature] < THRESHOLDS.significance_level
    )
