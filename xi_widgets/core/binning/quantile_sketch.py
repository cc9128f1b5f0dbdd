"""A column's distribution in a bounded number of points, which partitions can merge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.edges import find_cell_starts
from xi_widgets.core.binning.grid import BlockCells, Grid, build_grid
from xi_widgets.core.binning.lookup import search_edges
from xi_widgets.core.binning.ranking import count_values, rank_block
from xi_widgets.utils.arrays import Array, Floats, Ints, make_chunk_slices
from xi_widgets.utils.histogram import count_indices
from xi_widgets.utils.scratch import cast_to_scratch, get_scratch_array

# A compacted column keeps every 16th value of each sorted chunk. That changes a value's rank by at
# most 8 rows per chunk, or 1 / 8192 of the rows, which is the resolution of the largest sketch.
_COMPACTION_STRIDE = 16
_COMPACTION_CHUNK_VALUES = 1 << 16


@dataclass(frozen=True, eq=False)
class Sketch:
    """Sorted values, each with the weight that it represents.

    It is exact for a column with no more distinct values than its capacity. Otherwise adjacent
    values are binned by the cell rule, which keeps a frequent value apart, and each bin is
    represented by its middle value.
    """

    values: Array
    weights: Floats
    has_missing: bool
    categorical: bool

    @classmethod
    def from_column(cls, column: DenseBlock, weights: Floats | None, capacity: int) -> Self:
        compacted = _compact_column(column, capacity) if weights is None else column
        rows_per_value = column.values.size / compacted.values.size if column.values.size else 1
        value_counts, get_values = count_values(compacted, weights)
        distinct_count = int(value_counts.distinct_counts[0])
        starts = (
            np.arange(distinct_count)
            if column.categorical
            else find_cell_starts(value_counts, [capacity])[0]
        )
        bounds = np.append(starts[starts < distinct_count], distinct_count)
        return cls(
            get_values((bounds[:-1] + bounds[1:] - 1) // 2),
            np.diff(value_counts.cumulative_weights[bounds]).astype(np.float64) * rows_per_value,
            bool(value_counts.has_missing[0]),
            column.categorical,
        )

    @classmethod
    def merge(cls, sketches: Sequence[Self], capacity: int) -> Self:
        # An empty sketch may be of floats, which would round the others' integers.
        non_empty = [sketch for sketch in sketches if len(sketch.values)] or sketches
        merged = cls(
            np.concatenate([sketch.values for sketch in non_empty]),
            np.concatenate([sketch.weights for sketch in non_empty]),
            any(sketch.has_missing for sketch in sketches),
            sketches[0].categorical,
        )
        return cls.from_column(*merged._convert_to_column(), capacity)

    def build_grid(self, k_values: Sequence[int]) -> Grid:
        """The cells at these K. Their lowest values are the edges; their row counts are unused."""
        ranking = rank_block(*self._convert_to_column())
        return build_grid(
            ranking.value_counts, ranking.get_run_values, k_values, categorical=self.categorical
        )[0]

    def _convert_to_column(self) -> tuple[DenseBlock, Floats]:
        """Return the sketch as a one-feature block and its weights, with a row for missing."""
        missing = np.arange(len(self.values) + self.has_missing) >= len(self.values)
        values = np.zeros(len(missing), dtype=self.values.dtype)
        values[~missing] = self.values
        weights = np.append(self.weights, [1.0] * self.has_missing)
        if values.dtype.kind != "f":
            return DenseBlock(values[None], missing[None], self.categorical), weights
        values[missing] = np.nan
        return DenseBlock(values[None], None, self.categorical), weights


def _compact_column(column: DenseBlock, capacity: int) -> DenseBlock:
    """Return evenly spaced order statistics of `column`, in place of a sort of all its values.

    Returns `column` itself unless it certainly has more than `capacity` distinct values.
    """
    values = column.values[0]
    if column.categorical or column.missing is not None or len(values) < _COMPACTION_CHUNK_VALUES:
        return column
    sample = np.sort(values[::_COMPACTION_STRIDE])
    if np.count_nonzero(sample[1:] > sample[:-1]) < capacity:
        return column
    parts, has_missing = [], False
    for rows in make_chunk_slices(len(values), chunk_values=_COMPACTION_CHUNK_VALUES):
        chunk = get_scratch_array(values[rows].shape, values.dtype)
        chunk[:] = values[rows]
        chunk.sort()
        parts.append(chunk[_COMPACTION_STRIDE // 2 :: _COMPACTION_STRIDE].copy())
        has_missing |= bool(np.isnan(chunk[-1]))
    if has_missing:  # The stride may skip every NaN.
        parts.append(np.full(1, np.nan, values.dtype))
    return DenseBlock(np.concatenate(parts)[None])


def assign_cell_codes(column: DenseBlock, cells: BlockCells) -> Ints:
    """Return each row's index among `cells`, which come from a sketch's grid."""
    last_code = len(cells.row_counts) - 1
    codes = search_edges(cells.min_values[~cells.is_missing][1:], column.values[0])
    codes = codes.astype(np.min_scalar_type(last_code), copy=False)
    if column.missing is not None or cells.is_missing[-1]:  # Otherwise NaN has the last code.
        np.putmask(codes, column.get_column(0)[1], last_code)
    return codes


def measure_cells(column: DenseBlock, codes: Ints, cells: BlockCells) -> BlockCells:
    """Each cell's row count and bounds in `column`. An empty cell keeps the sketch's value."""
    low, high = np.stack([cells.min_values] * 2)
    values = column.values[0]
    with np.errstate(invalid="ignore"):
        for part in make_chunk_slices(len(codes)):
            chunk_values = values[part].astype(low.dtype, copy=False)
            np.maximum.at(high, cast_to_scratch(codes[part], np.intp), chunk_values)
        # The lowest value of every other cell is its edge.
        present = values if column.missing is None else values[~column.missing[0]]
        if len(present):
            low[0] = np.fmin(low[0], np.fmin.reduce(present).astype(low.dtype))
    row_counts = count_indices(codes, None, len(low))
    return BlockCells(cells.offsets, row_counts, cells.is_missing, low, high)


def merge_cells(parts: Sequence[BlockCells]) -> BlockCells:
    """Combine the row counts and bounds of the same cells in several batches."""
    return BlockCells(
        parts[0].offsets,
        np.sum([part.row_counts for part in parts], axis=0),
        parts[0].is_missing,
        np.min([part.min_values for part in parts], axis=0),
        np.max([part.max_values for part in parts], axis=0),
    )
