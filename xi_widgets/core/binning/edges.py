"""Equal-frequency cell edges.

Each distinct value has the mass `min(K * count, 2n)`, and its cell is
`K * (2 * mass below it + its mass) // (2 * total mass)`. The K - 1 edges are found by binary
search in the cumulative counts, for many features and values of K at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from xi_widgets.utils.arrays import (
    Array,
    Bools,
    Ints,
    compute_offsets,
    expand_offsets,
    make_chunk_slices,
)
from xi_widgets.utils.scratch import get_scratch_array

DEFAULT_K = 10
PRESET_K_VALUES = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 75, 100)

# Relative tolerance, so that rounding in sums of weights cannot move a value across an edge.
_WEIGHT_TOLERANCE = 1e-10
# In cells. An edge this far inside a run is inside it despite rounding.
_EDGE_MARGIN = 0.25


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """The runs of a block: per feature, its distinct values ascending, then the missing ones.

    A run is the set of a feature's rows that have one value. `offsets` (feature_count + 1,)
    delimits each feature's runs, and `has_missing` is (feature_count,). The cumulative arrays
    are (run_count + 1,), start at 0 and continue across features.
    """

    offsets: Ints
    has_missing: Bools
    cumulative_row_counts: Ints
    cumulative_weights: Array

    @property
    def distinct_counts(self) -> Ints:
        """The number of distinct non-missing values of each feature."""
        return np.diff(self.offsets) - self.has_missing


def find_cell_starts(value_counts: ValueCounts, k_values: Sequence[int]) -> list[Ints]:
    """Return, for each K of `k_values`, the index of each cell's first run. No cell is empty."""
    feature_count = len(value_counts.has_missing)
    distinct_counts = value_counts.distinct_counts
    capped_k_values = np.array([min(k, max(int(distinct_counts.max()), 1)) for k in k_values])
    k_column = capped_k_values[:, None]
    cell_counts, is_merged = np.minimum(k_column, distinct_counts), distinct_counts > k_column
    first_skipped = skipped_counts = np.zeros_like(cell_counts)
    masses = _RunMasses(value_counts, capped_k_values) if is_merged.any() else None
    if masses:
        first_skipped, skipped_counts = masses.find_redundant_edges()
        skipped_counts *= is_merged
    lengths = (cell_counts - skipped_counts + value_counts.has_missing).ravel()
    group_offsets = compute_offsets(lengths)
    group = expand_offsets(group_offsets)
    k_index, feature = np.divmod(group, feature_count)
    cell = np.arange(len(group)) - group_offsets[group]
    if skipped_counts.any():
        cell += skipped_counts.take(group) * (cell >= first_skipped.take(group))

    is_present = cell < cell_counts.take(group)
    starts: Ints = np.where(is_present, cell, distinct_counts[feature])
    starts += value_counts.offsets[feature]
    if masses:
        interior = np.flatnonzero(is_merged.take(group) & is_present & (cell > 0))
        starts[interior] = masses.find_edges(k_index[interior], group[interior], cell[interior])

    is_kept = starts < value_counts.offsets[feature + 1]
    is_kept[1:] &= (starts[1:] != starts[:-1]) | (group[1:] != group[:-1])
    starts = starts[is_kept]
    bounds = np.searchsorted(k_index[is_kept], np.arange(len(k_values) + 1)).tolist()
    return [starts[first:last] for first, last in pairwise(bounds)]


def merge_cell_starts(starts_per_k: list[Ints]) -> Ints:
    """Return the sorted union of the cell starts at several values of K."""
    if len(starts_per_k) == 1:
        return starts_per_k[0]
    starts = np.sort(np.concatenate(starts_per_k))
    return starts[np.diff(starts, prepend=-1) > 0]


def find_dominant_runs(value_counts: ValueCounts, k: int) -> tuple[Ints, Ints]:
    """Return the runs whose mass is capped at `k`, and the feature index of each.

    Features with at most `k` distinct values are skipped.
    """
    cumulative, first = value_counts.cumulative_weights, value_counts.offsets[:-1]
    cap_threshold = 2 * (cumulative[first + value_counts.distinct_counts] - cumulative[first]) / k
    cap_threshold[value_counts.distinct_counts <= k] = np.inf
    dominant = _find_large_increments(cumulative, cap_threshold.min())
    feature = np.searchsorted(value_counts.offsets, dominant, side="right") - 1
    is_capped = cumulative[dominant + 1] - cumulative[dominant] > cap_threshold[feature]
    return dominant[is_capped], feature[is_capped]


class _RunMasses:
    """The cumulative capped mass of a block's runs, at each of `k_values`.

    At least one feature must have more distinct values than the smallest K.
    """

    def __init__(self, value_counts: ValueCounts, k_values: Ints) -> None:
        self._k_values = k_values.astype(np.float64)
        self._cumulative = cumulative = value_counts.cumulative_weights
        first = value_counts.offsets[:-1]
        end = first + value_counts.distinct_counts
        feature_weights = cumulative[end] - cumulative[first]

        # Few values reach the cap. `_removed_mass` accumulates the mass that it removes from them.
        min_weight = feature_weights[value_counts.distinct_counts > k_values.min()].min()
        self._dominant = dominant = _find_large_increments(
            cumulative, np.asarray(2 * min_weight / k_values.max()).astype(cumulative.dtype)
        )
        features = np.searchsorted(value_counts.offsets, dominant, side="right") - 1
        weights = cumulative[dominant + 1] - cumulative[dominant]
        self._removed_mass = np.zeros((len(k_values), len(dominant) + 1))
        mass_over_cap = k_values[:, None] * weights - 2 * feature_weights[features]
        np.cumsum(np.maximum(mass_over_cap, 0), axis=1, out=self._removed_mass[:, 1:])

        self._k_indices = np.arange(len(k_values))[:, None]
        self._bases = self._compute_mass_before(self._k_indices, first)
        self._totals = self._compute_mass_before(self._k_indices, end) - self._bases
        is_majority = (2 * weights > feature_weights[features]) & (dominant < end[features])
        self._majority_runs, self._majority_features = dominant[is_majority], features[is_majority]

    def find_redundant_edges(self) -> tuple[Ints, Ints]:
        """Return the first index and the count of the edges that need no search, by K and feature.

        Every edge within a run moves to its start or its end, so only the outer two matter. A run
        with most of the weight, such as a sparse feature's zeros, contains nearly all edges.
        """
        first, counts = np.zeros((2, *self._bases.shape), dtype=np.int64)
        runs, features = self._majority_runs, self._majority_features
        if len(runs):
            scale = self._k_values[:, None] / self._totals[:, features]
            low, high = (
                (self._compute_mass_before(self._k_indices, run) - self._bases[:, features]) * scale
                for run in (runs, runs + 1)
            )
            first[:, features] = np.ceil(low + _EDGE_MARGIN) + 1
            counts[:, features] = np.maximum(np.floor(high - _EDGE_MARGIN) - first[:, features], 0)
        return first, counts

    def find_edges(self, k_index: Ints, group: Ints, cell: Ints) -> Ints:
        """Return the first run in `cell` or above. The arrays have one entry per edge.

        `group` is `k_index * feature_count + feature`.
        """
        cumulative, dominant, removed_mass = self._cumulative, self._dominant, self._removed_mass
        k, total = self._k_values[k_index], self._totals.take(group)
        target_mass = self._bases.take(group) + total * cell / k

        k_offsets = (self._k_values.max() * cumulative[-1] + 1) * self._k_indices
        dominant_starts = (
            self._k_values[:, None] * cumulative[dominant] - removed_mass[:, :-1] + k_offsets
        )
        preceding_count = np.searchsorted(
            dominant_starts.ravel(), target_mass + k_offsets.take(k_index), side="right"
        )
        uncapped = (target_mass + removed_mass.take(preceding_count + k_index)) / k
        run = np.searchsorted(cumulative, uncapped.astype(cumulative.dtype), side="right") - 1

        tolerance = _WEIGHT_TOLERANCE * total if cumulative.dtype.kind == "f" else 0.25 / k
        low, high = (self._compute_mass_before(k_index, bound) for bound in (run, run + 1))
        edges: Ints = run + ((low + high) / 2 < target_mass - tolerance)
        return edges

    def _compute_mass_before(self, k_index: Ints, run: Ints) -> Array:
        removed = self._removed_mass[k_index, np.searchsorted(self._dominant, run)]
        mass: Array = self._k_values[k_index] * self._cumulative[run] - removed
        return mass


def _find_large_increments(cumulative: Array, threshold: Array) -> Ints:
    """Return the indices where `np.diff(cumulative) > threshold`, computed in chunks."""
    low, high = cumulative[:-1], cumulative[1:]
    indices = []
    for chunk in make_chunk_slices(len(low), chunk_values=1 << 15):
        increments = get_scratch_array(low[chunk].shape, low.dtype)
        np.subtract(high[chunk], low[chunk], out=increments)
        indices.append(np.flatnonzero(increments > threshold) + chunk.start)
    return np.concatenate(indices)
