"""Ranking algorithms: each finds the runs of equal values of every feature in a block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import csc_array

from xi_widgets.core.binning.argsort import argsort_flat
from xi_widgets.core.binning.blocks import DenseBlock, SparseBlock
from xi_widgets.core.binning.cell_codes import CellCodes, DenseCellCodes, SparseCellCodes
from xi_widgets.core.binning.edges import ValueCounts
from xi_widgets.core.binning.lookup import take_chunked
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    compute_offsets,
    expand_offsets,
)
from xi_widgets.utils.histogram import count_indices
from xi_widgets.utils.parallel import map_chunks


@dataclass(frozen=True, eq=False)
class Ranking:
    """A block's runs, with functions of run indices.

    `get_run_values(runs)` returns the runs' values. `assign_cells(starts)` returns the rows' cell
    codes, given each cell's first run.
    """

    value_counts: ValueCounts
    get_run_values: Callable[[Ints], Array]
    assign_cells: Callable[[Ints], CellCodes]


def rank_block(block: DenseBlock | SparseBlock, weights: Floats | None) -> Ranking:
    """Return a ranking with one run per distinct value, which is valid at every K."""
    if isinstance(block, SparseBlock):
        return _rank_sparse_entries(block, weights)
    return rank_by_counting(block, weights) or rank_by_sorting(block, weights)


def count_values(
    block: DenseBlock, weights: Floats | None
) -> tuple[ValueCounts, Callable[[Ints], Array]]:
    """Return a block's runs and a lookup of their values, without tracking rows if possible."""
    needs_no_order = weights is None and block.missing is None
    if ranking := rank_by_counting(block, None) if needs_no_order else rank_block(block, weights):
        return ranking.value_counts, ranking.get_run_values
    return _find_sorted_runs(np.sort(block.values, axis=1), None, None)


def rank_by_comparing(
    block: DenseBlock, weights: Floats | None, k_values: Sequence[int]
) -> Ranking | None:
    """Assign cells by comparing with each edge; return None if weighted, masked or K is large."""
    if (
        weights is not None
        or block.missing is not None
        or sum(k_values) > tuning.MAX_COMPARISON_CELLS
    ):
        return None
    value_counts, get_run_values = _find_sorted_runs(np.sort(block.values, axis=1), None, None)

    def assign_cells(starts: Ints) -> CellCodes:
        offsets = np.searchsorted(starts, value_counts.offsets)
        max_values = get_run_values(np.append(starts[1:], value_counts.offsets[-1]) - 1)
        first, last = offsets[:-1, None], offsets[1:, None] - 1
        # Counting down from the last cell leaves NaN there.
        cells_above = np.zeros(block.values.shape, dtype=np.uint8)
        for step in range(1, int((last - first).max()) + 1):
            cells_above += (block.values <= max_values[np.maximum(last - step, first)]).view(
                np.uint8
            )
        np.minimum(cells_above, (last - first).astype(np.uint8), out=cells_above)
        return DenseCellCodes(offsets, last.astype(make_cell_indices(starts).dtype) - cells_above)

    return Ranking(value_counts, get_run_values, assign_cells)


def rank_by_sorting(block: DenseBlock, weights: Floats | None) -> Ranking:
    """Rank by a full argsort, which applies to any dense block."""
    feature_count, row_count = block.values.shape
    order, sorted_values = argsort_flat(block.values, block.missing)
    sorted_weights = (
        None if weights is None else np.tile(weights, feature_count).take(order.ravel())
    )
    value_counts, get_run_values = _find_sorted_runs(sorted_values, block.missing, sorted_weights)

    def assign_cells(starts: Ints) -> CellCodes:
        cells = make_cell_indices(starts).repeat(
            np.diff(value_counts.cumulative_row_counts[starts], append=feature_count * row_count)
        )
        codes = np.empty_like(cells)
        codes[order.ravel()] = cells
        return DenseCellCodes(
            np.searchsorted(starts, value_counts.offsets), codes.reshape(feature_count, row_count)
        )

    return Ranking(value_counts, get_run_values, assign_cells)


def _find_sorted_runs(
    sorted_values: Array, missing: Bools | None, weights: Floats | None
) -> tuple[ValueCounts, Callable[[Ints], Array]]:
    """Find the runs of `sorted_values`, with missing values last and `weights` in that order."""
    feature_count, row_count = sorted_values.shape
    is_run_start = np.ones(feature_count * row_count + 1, dtype=bool)
    run_starts = is_run_start[:-1].reshape(feature_count, row_count)
    np.not_equal(sorted_values[:, 1:], sorted_values[:, :-1], out=run_starts[:, 1:])

    has_missing = np.isnan(sorted_values[:, -1]) if missing is None else missing.any(axis=1)
    if has_missing.any():
        present_counts = row_count - np.count_nonzero(
            np.isnan(sorted_values) if missing is None else missing, axis=1
        )
        run_starts &= np.arange(row_count) < present_counts[:, None]
        run_starts[has_missing, present_counts[has_missing]] = True

    cumulative_row_counts = np.flatnonzero(is_run_start)
    cumulative_weights = cumulative_row_counts if weights is None else accumulate_weights(weights)
    if len(cumulative_weights) > len(cumulative_row_counts):
        cumulative_weights = cumulative_weights[cumulative_row_counts]
    offsets = np.searchsorted(cumulative_row_counts, np.arange(feature_count + 1) * row_count)
    value_counts = ValueCounts(offsets, has_missing, cumulative_row_counts, cumulative_weights)
    return value_counts, lambda run: sorted_values.ravel()[cumulative_row_counts[run]]


def rank_by_counting(block: DenseBlock, weights: Floats | None) -> Ranking | None:
    """Rank integer values in a short range by a histogram; return None for other values."""
    values = block.values
    feature_count, row_count = values.shape
    is_float = values.dtype.kind == "f"
    if is_float and _has_fraction(values[:, :: max(1, row_count // 16)]):
        return None
    min_value, max_value = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if is_float and not max(-min_value, max_value) < 2**23:
        return None
    bucket_count = int(max_value) - int(min_value) + 2  # The last bucket is for missing values.
    if bucket_count > row_count + 2 or int(max_value) >= 2**62 or int(min_value) <= -(2**62):
        return None
    buckets = _compute_integer_buckets(block, int(min_value), bucket_count)
    if buckets is None:
        return None
    value_counts, occupied = count_buckets(buckets, bucket_count, weights)

    def assign_cells(starts: Ints) -> CellCodes:
        buckets_per_cell = np.diff(
            occupied[starts[1:]], prepend=0, append=feature_count * bucket_count
        )
        bucket_cells = make_cell_indices(starts).repeat(buckets_per_cell)
        return DenseCellCodes(
            np.searchsorted(starts, value_counts.offsets), take_chunked(bucket_cells, buckets)
        )

    return Ranking(
        value_counts,
        lambda run: (occupied[run] % bucket_count + int(min_value)).astype(values.dtype),
        assign_cells,
    )


def count_buckets(
    buckets: Ints, bucket_count: int, weights: Floats | None
) -> tuple[ValueCounts, Ints]:
    """Return one run per occupied bucket, and the indices of those buckets.

    `buckets` is (feature_count, row_count). Each feature has `bucket_count` consecutive
    indices, of which the last is for missing values.
    """
    feature_count = len(buckets)
    row_counts = count_indices(buckets, None, feature_count * bucket_count)
    occupied = np.flatnonzero(row_counts > 0)
    cumulative_row_counts = compute_offsets(row_counts[occupied])
    cumulative_weights: Array = cumulative_row_counts
    if weights is not None:
        cumulative_weights = accumulate_weights(
            count_indices(buckets, weights, len(row_counts))[occupied]
        )
    offsets = np.searchsorted(occupied, np.arange(feature_count + 1) * bucket_count)
    return ValueCounts(
        offsets,
        row_counts[bucket_count - 1 :: bucket_count] > 0,
        cumulative_row_counts,
        cumulative_weights,
    ), occupied


def _compute_integer_buckets(block: DenseBlock, min_value: int, bucket_count: int) -> Ints | None:
    """Return `value - min_value + feature * bucket_count`, or None for fractional values."""
    feature_count, row_count = block.values.shape
    buckets = np.empty(
        (feature_count, row_count), dtype=np.min_scalar_type(feature_count * bucket_count)
    )
    first = np.arange(feature_count)[:, None] * bucket_count
    # The values and this shift may both overflow; their sum is correct in modular arithmetic.
    shift, last = (
        (first - min_value).astype(buckets.dtype),
        (first + bucket_count - 1).astype(buckets.dtype),
    )

    def fill_chunk(chunk: slice) -> bool:
        chunk_values, out = block.values[:, chunk], buckets[:, chunk]
        missing = None if block.missing is None else block.missing[:, chunk]
        if chunk_values.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                integers = chunk_values.astype(np.int32)
            differs = integers.astype(chunk_values.dtype) != chunk_values
            missing = np.isnan(chunk_values) if differs.any() else None
            if missing is not None and (differs != missing).any():
                return False
            chunk_values = integers
        out[:] = chunk_values
        out += shift
        if missing is not None:
            np.copyto(out, last, where=missing)
        return True

    return buckets if all(map_chunks(fill_chunk, row_count, feature_count)) else None


def _rank_sparse_entries(block: SparseBlock, weights: Floats | None) -> Ranking:
    """Rank the stored entries, with one extra entry per feature for its implicit zeros."""
    matrix = block.matrix
    row_count, feature_count = matrix.shape
    entries, values = block.sorted_entries, block.get_entry_values()
    order, with_zeros = entries.order, block.features_with_zeros
    run_starts = np.flatnonzero(entries.is_run_start)
    row_counts = np.diff(run_starts)
    row_counts[entries.zero_runs] = row_count - np.diff(matrix.indptr)[with_zeros]
    cumulative_row_counts = compute_offsets(row_counts)
    cumulative_weights: Array = cumulative_row_counts
    if weights is not None:
        stored = weights[matrix.indices]
        unstored = weights.sum() - np.bincount(expand_offsets(matrix.indptr), stored, feature_count)
        cumulative_weights = accumulate_weights(
            np.concatenate([stored, unstored[with_zeros]])[order]
        )[run_starts]
    offsets = np.searchsorted(cumulative_row_counts, np.arange(feature_count + 1) * row_count)

    def get_run_values(runs: Ints) -> Array:
        return values.take(order.take(run_starts.take(runs)))

    def assign_cells(starts: Ints) -> CellCodes:
        codes = np.empty(len(values), dtype=np.int32)
        codes[order.astype(np.intp)] = np.arange(len(starts), dtype=np.int32).repeat(
            np.diff(run_starts[starts], append=len(values))
        )
        cell_offsets = np.searchsorted(starts, offsets)
        zero_cells = cell_offsets[:-1].copy()
        zero_cells[with_zeros] = codes[matrix.nnz :]
        stored = csc_array((codes[: matrix.nnz], matrix.indices, matrix.indptr), matrix.shape)
        return SparseCellCodes(cell_offsets, stored, zero_cells)

    has_missing: Bools = np.isnan(get_run_values(offsets[1:] - 1))
    value_counts = ValueCounts(offsets, has_missing, cumulative_row_counts, cumulative_weights)
    return Ranking(value_counts, get_run_values, assign_cells)


def _has_fraction(values: Array) -> bool:
    return bool((np.floor(values) < values).any())


def make_cell_indices(starts: Ints) -> Ints:
    """Return `arange(len(starts))` in the smallest dtype."""
    return np.arange(len(starts), dtype=np.min_scalar_type(len(starts) - 1))


def accumulate_weights(weights: Array) -> Floats:
    """Return the cumulative sum of `weights`, starting with 0."""
    return np.cumulative_sum(weights, dtype=np.float64, include_initial=True)
