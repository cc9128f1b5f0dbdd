"""Levels: the indices of a feature's sorted distinct values, then one for missing values.

Similar values are adjacent in that order, so a row's cohort in one feature is a range of levels.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

from xi_widgets.core.binning.blocks import Block, DenseBlock
from xi_widgets.core.binning.cell_codes import DenseCellCodes
from xi_widgets.core.binning.edges import ValueCounts
from xi_widgets.core.binning.ranking import Ranking, rank_block
from xi_widgets.utils.arrays import Array, Floats, Ints

# Maps (…, features) levels to the lowest and highest similar levels, inclusive.
type Window = Callable[[Ints], tuple[Ints, Ints]]

# 0.29 × 100 is 28.999999999999996, yet ranks 29 apart are within that tolerance.
_RANK_RELATIVE_TOLERANCE = 1e-10


def compute_dense_levels(block: Block, weights: Floats | None = None) -> tuple[Ints, Ranking]:
    """Return (features, rows) levels in the smallest unsigned dtype, and the block's ranking."""
    if not isinstance(block, DenseBlock):
        block = DenseBlock(block.matrix.T.toarray(order="C"))
    ranking = rank_block(block, weights)
    offsets = ranking.value_counts.offsets
    codes = cast("DenseCellCodes", ranking.assign_cells(np.arange(offsets[-1]))).codes
    codes -= offsets[:-1, None].astype(codes.dtype)
    return codes.astype(np.min_scalar_type(np.diff(offsets).max() - 1), copy=False), ranking


def build_rank_window(value_counts: ValueCounts, tolerance: float) -> Window:
    """Build the window of levels whose mid-ranks are within `tolerance` × the non-missing rows."""
    if tolerance == 0:
        return lambda levels: (levels, levels)
    offsets, distinct_counts, cumulative_weights = (
        value_counts.offsets[:-1],
        value_counts.distinct_counts,
        value_counts.cumulative_weights,
    )
    # Ranks and radius are doubled, so that unweighted mid-ranks are integers.
    ranks: Array = cumulative_weights[:-1] + cumulative_weights[1:]
    radius: Array = (
        2
        * tolerance
        * (1 + _RANK_RELATIVE_TOLERANCE)
        * (cumulative_weights[offsets + distinct_counts] - cumulative_weights[offsets])
    )
    if ranks.dtype.kind == "i":
        ranks, radius = ranks.astype(np.min_scalar_type(ranks[-1])), np.floor(radius)

    def find_bounds(levels: Ints) -> tuple[Ints, Ints]:
        center = ranks[offsets + levels]
        low = ranks.searchsorted(np.maximum(center - radius, 0).astype(ranks.dtype))
        max_rank = np.minimum(center + radius, ranks[-1]).astype(ranks.dtype)
        high = ranks.searchsorted(max_rank, side="right") - 1
        is_missing = levels == distinct_counts
        low_levels = np.maximum(low - offsets, 0)
        high_levels = np.minimum(high - offsets, distinct_counts - 1)
        low_levels = np.where(is_missing, levels, low_levels)
        high_levels = np.where(is_missing, levels, high_levels)
        return low_levels, high_levels

    return find_bounds


def build_distance_window(ranking: Ranking, distance: float) -> Window:
    """Build the window of levels whose values are within `distance`, for a single feature."""
    values = ranking.get_run_values(np.arange(ranking.value_counts.distinct_counts[0]))
    if values.dtype.kind == "f":
        # 0.8 − 0.7 is 0.10000000000000009, yet those two are within 0.1.
        rounding_error = 2 * np.finfo(values.dtype).eps * (np.abs(values, dtype=float) + distance)
        limits = values + (distance + np.minimum(rounding_error, distance / 1000))
    else:
        values = values.astype(np.uint64) - values[:1].astype(np.uint64)
        max_value = np.iinfo(np.uint64).max
        max_step = np.uint64(min(int(distance), max_value))
        steps = np.minimum(max_value - values, max_step)
        limits = values + steps
    highest_similar = np.append(np.searchsorted(values, limits, side="right") - 1, len(values))
    # Similarity is symmetric, so the lower bound is the first level whose upper bound includes this
    # one.
    return lambda levels: (highest_similar.searchsorted(levels), highest_similar[levels])
