"""Ranking long features without a full sort.

A histogram over many narrow buckets identifies the few that contain a cell edge, and only those
are sorted. Every other bucket is treated as one run, since no edge falls inside it, so the cells
are exactly those of a full sort.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt
from typing import Self

import numpy as np

from xi_widgets.core.binning.argsort import argsort_by_group
from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.bucket_mapper import MAX_BUCKETS, MIN_BUCKETS, BucketMapper
from xi_widgets.core.binning.cell_codes import CellCodes, DenseCellCodes
from xi_widgets.core.binning.edges import (
    ValueCounts,
    find_cell_starts,
    find_dominant_runs,
    merge_cell_starts,
)
from xi_widgets.core.binning.lookup import find_code_indices, take_chunked
from xi_widgets.core.binning.ranking import (
    Ranking,
    accumulate_weights,
    count_buckets,
    make_cell_indices,
)
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints, concatenate_ranges
from xi_widgets.utils.parallel import map_chunks


def rank_by_buckets(
    block: DenseBlock, weights: Floats | None, k_values: Sequence[int]
) -> Ranking | None:
    """Return a ranking valid at `k_values` only, or None if most values would need sorting."""
    buckets = _BucketHistogram.from_block(block, weights, k_values)
    coarse = buckets.value_counts
    coarse_starts = merge_cell_starts(find_cell_starts(coarse, k_values))
    needs_sort, bucket_values = _select_runs_to_sort(
        buckets, block.values, coarse_starts, max(k_values)
    )
    sort_indices = np.flatnonzero(needs_sort)
    first_ranks = coarse.cumulative_row_counts[sort_indices]
    sort_row_counts = coarse.cumulative_row_counts[sort_indices + 1] - first_ranks
    if sort_row_counts.sum() > tuning.MAX_SORTED_FRACTION * block.values.size:
        return None

    # The coarse cells are nearly always final for unsorted buckets, so the pass that selects the
    # values to sort also assigns the other codes.
    unresolved = len(coarse_starts)
    provisional_cells = _map_ranks_to_cells(
        coarse.cumulative_row_counts[:-1], coarse.cumulative_row_counts[coarse_starts]
    )
    provisional_cells = provisional_cells.astype(np.min_scalar_type(unresolved))
    provisional_cells[sort_indices] = unresolved
    provisional_codes = buckets.map_values(provisional_cells)
    sorted_buckets = _SortedBuckets.from_indices(
        block,
        find_code_indices(unresolved, provisional_codes),
        concatenate_ranges(first_ranks, sort_row_counts),
    )
    value_counts, values = sorted_buckets.split_runs(coarse, bucket_values, weights)

    def assign_cells(starts: Ints) -> CellCodes:
        cells = _map_ranks_to_cells(
            coarse.cumulative_row_counts[:-1], value_counts.cumulative_row_counts[starts]
        )
        is_confirmed = ((cells == provisional_cells) | needs_sort).all()
        codes = provisional_codes.astype(cells.dtype) if is_confirmed else buckets.map_values(cells)
        codes.put(
            sorted_buckets.flat_indices,
            _map_ranks_to_cells(sorted_buckets.ranks, value_counts.cumulative_row_counts[starts]),
        )
        return DenseCellCodes(np.searchsorted(starts, value_counts.offsets), codes)

    return Ranking(value_counts, values.take, assign_cells)


@dataclass(frozen=True, eq=False)
class _SortedBuckets:
    """The values of selected buckets, ascending: their flat indices and ranks in the block.

    Runs of equal values start at `run_starts`, and have `run_values`.
    """

    flat_indices: Ints
    ranks: Ints
    run_starts: Ints
    run_values: Array

    @classmethod
    def from_indices(cls, block: DenseBlock, flat_indices: Ints, ranks: Ints) -> Self:
        """Sort the values of `block` at `flat_indices` within each feature, and find their runs."""
        values = block.values.take(flat_indices)
        order, offsets = argsort_by_group(values, flat_indices // block.values.shape[1])
        return cls(flat_indices[order], ranks, offsets[:-1], values[order[offsets[:-1]]])

    def split_runs(
        self, coarse: ValueCounts, values: Array, weights: Floats | None
    ) -> tuple[ValueCounts, Array]:
        """Return `coarse` and its run `values`, with each sorted bucket split into exact runs."""
        ranks = self.ranks[self.run_starts]
        bucket = np.searchsorted(coarse.cumulative_row_counts, ranks, side="right") - 1
        is_new = ranks > coarse.cumulative_row_counts[bucket]
        split = bucket[is_new]
        cumulative_row_counts = np.insert(coarse.cumulative_row_counts, split + 1, ranks[is_new])
        cumulative_weights: Array = cumulative_row_counts
        if weights is not None:
            sorted_weight_sums = accumulate_weights(weights[self.flat_indices % len(weights)])
            first = np.searchsorted(self.ranks, coarse.cumulative_row_counts[split])
            weight_in_bucket = (
                sorted_weight_sums[self.run_starts[is_new]] - sorted_weight_sums[first]
            )
            new_weights = coarse.cumulative_weights[split] + weight_in_bucket
            cumulative_weights = np.insert(coarse.cumulative_weights, split + 1, new_weights)
        values[bucket[~is_new]] = self.run_values[~is_new]
        offsets = np.searchsorted(
            cumulative_row_counts, coarse.cumulative_row_counts[coarse.offsets]
        )
        value_counts = ValueCounts(
            offsets, coarse.has_missing, cumulative_row_counts, cumulative_weights
        )
        return value_counts, np.insert(values, split + 1, self.run_values[is_new])


def _map_ranks_to_cells(ranks: Ints, first_ranks: Ints) -> Ints:
    """Return the cell of each of the ascending `ranks`, given each cell's first rank."""
    rank_counts = np.diff(np.searchsorted(ranks, first_ranks), append=len(ranks))
    return make_cell_indices(first_ranks).repeat(rank_counts)


@dataclass(frozen=True, eq=False)
class _BucketHistogram:
    """A block's histogram: each value's bucket, and one run per `occupied` bucket."""

    mapper: BucketMapper
    value_buckets: Ints
    occupied: Ints
    value_counts: ValueCounts

    @classmethod
    def from_block(cls, block: DenseBlock, weights: Floats | None, k_values: Sequence[int]) -> Self:
        feature_count, row_count = block.values.shape
        # This count balances the cost of the buckets against sorting those with an edge.
        balanced_count = 4 * isqrt(row_count * min(sum(k_values), 2 * max(k_values)))
        bucket_count = max(
            MIN_BUCKETS,
            min(
                balanced_count,
                row_count // tuning.MIN_ROWS_PER_BUCKET,
                MAX_BUCKETS // feature_count,
            ),
        )
        mapper = BucketMapper.fit(block.values, bucket_count)
        value_buckets = mapper.transform(block.values)
        if block.missing is not None:
            np.putmask(value_buckets, block.missing, bucket_count - 1)
        value_buckets[1:] += (np.arange(1, feature_count)[:, None] * bucket_count).astype(np.uint16)
        value_counts, occupied = count_buckets(value_buckets, bucket_count, weights)
        return cls(mapper, value_buckets, occupied, value_counts)

    @property
    def total_bucket_count(self) -> int:
        return len(self.value_buckets) * self.mapper.bucket_count

    def find_frequent_runs(self) -> tuple[Ints, Array]:
        """Return the runs that consist of one frequent value, and those values."""
        frequent_values = self.mapper.frequent_values
        buckets = (
            self.mapper.transform(frequent_values)
            + np.arange(0, self.total_bucket_count, self.mapper.bucket_count)[:, None]
        )
        # The fill value of missing integers can be a frequent value whose bucket is empty.
        is_occupied = np.isin(buckets, self.occupied, kind="table")
        return np.searchsorted(self.occupied, buckets[is_occupied]), frequent_values[is_occupied]

    def map_values(self, run_table: Array) -> Array:
        """Return, for each value of the block, the entry of `run_table` for its bucket."""
        table = np.zeros(self.total_bucket_count, dtype=run_table.dtype)
        table[self.occupied] = run_table
        return take_chunked(table, self.value_buckets)


def _select_runs_to_sort(
    buckets: _BucketHistogram, values: Array, starts: Ints, k: int
) -> tuple[Bools, Array]:
    """Return a mask of the runs that need sorting, and the value of each constant run."""
    value_counts = buckets.value_counts
    has_edge = np.zeros(len(buckets.occupied), dtype=bool)
    has_edge[starts] = has_edge[starts - 1] = True
    dominant, dominant_features = find_dominant_runs(value_counts, k)

    def select_runs(may_be_mixed: Bools) -> Bools:
        may_be_mixed[value_counts.offsets[1:][value_counts.has_missing] - 1] = False
        # Exact counts are needed if a feature has few values or a mixed dominant bucket.
        needs_all = value_counts.distinct_counts <= k
        needs_all[dominant_features[may_be_mixed[dominant]]] = True
        return np.asarray(
            (has_edge | needs_all.repeat(np.diff(value_counts.offsets))) & may_be_mixed
        )

    representatives, may_be_mixed = (
        np.zeros(len(has_edge), dtype=values.dtype),
        np.ones_like(has_edge),
    )
    if buckets.mapper.frequent_values.size:
        run_indices, frequent_values = buckets.find_frequent_runs()
        representatives[run_indices], may_be_mixed[run_indices] = frequent_values, False
    needs_sort = select_runs(may_be_mixed)
    # Large buckets usually hold ties, and a constant bucket needs no sorting.
    if (
        buckets.mapper.has_ties
        and np.diff(value_counts.cumulative_row_counts)[needs_sort].sum()
        > tuning.MIN_TIE_CHECK_FRACTION * values.size
    ):
        representatives, is_mixed = _find_constant_buckets(buckets, values)
        needs_sort = select_runs(is_mixed)
    return needs_sort, representatives


def _find_constant_buckets(buckets: _BucketHistogram, values: Array) -> tuple[Array, Bools]:
    """Return one value of each occupied bucket, and whether the bucket contains any other."""
    value_buckets, values = buckets.value_buckets.ravel(), values.ravel()
    representatives = np.zeros(buckets.total_bucket_count, dtype=values.dtype)
    is_mixed = np.zeros(buckets.total_bucket_count, dtype=bool)

    def store_representatives(chunk: slice) -> None:
        representatives[value_buckets[chunk].astype(np.intp)] = values[chunk]

    def mark_mixed(chunk: slice) -> None:
        differs = representatives.take(value_buckets[chunk], mode="clip") != values[chunk]
        is_mixed[value_buckets[chunk][differs].astype(np.intp)] = True

    for step in (store_representatives, mark_mixed):
        map_chunks(step, len(values), 2)
    return representatives[buckets.occupied], is_mixed[buckets.occupied]
