"""A block's fine cells: the union of its edges at several K.

Rows are counted once, in the fine cells. The table at any of those K is then a sum of
adjacent fine cells, with no further pass over the rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np
lazy from scipy.sparse import csc_array

from xi_widgets.core.binning.edges import ValueCounts, find_cell_starts, merge_cell_starts
from xi_widgets.utils.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    compute_offsets,
    concatenate_offsets,
    expand_offsets,
)

# `reduceat` iterates class by class, which from this class count is slower than adding rows.
_MIN_SPARSE_MERGE_CLASSES = 128


@dataclass(frozen=True, eq=False)
class BlockCells:
    """The cells of a block. `offsets` delimits the features; the rest are (cell_count,).

    `is_pool` marks the cells that stand for an identifier's one-row cells, if there are any.
    """

    offsets: Ints
    row_counts: Ints
    is_missing: Bools
    min_values: Array
    max_values: Array
    is_pool: Bools | None = None


@dataclass(frozen=True, eq=False)
class Grid:
    """A block's fine cells, and how they merge into the cells at each supported K.

    `cell_starts[k]` has each cell's first fine cell; from `min_unmerged_k`, none merge.
    """

    fine_cells: BlockCells
    cell_starts: Mapping[int, Ints]
    min_unmerged_k: float = inf

    @classmethod
    def concatenate(cls, grids: Sequence[Self]) -> Self:
        """Concatenate the grids of adjacent features, all built for the same values of K."""
        if len(grids) == 1:
            return grids[0]
        parts = [grid.fine_cells for grid in grids]
        first_cells = compute_offsets(np.array([len(part.row_counts) for part in parts]))[:-1]
        fine_cells = BlockCells(
            concatenate_offsets([part.offsets for part in parts]),
            np.concatenate([part.row_counts for part in parts]),
            np.concatenate([part.is_missing for part in parts]),
            np.concatenate([part.min_values for part in parts]),
            np.concatenate([part.max_values for part in parts]),
        )
        starts_per_k = {
            k: np.concatenate(
                [
                    part_grid.get_cell_starts(k) + first_cell
                    for part_grid, first_cell in zip(grids, first_cells, strict=True)
                ]
            )
            for k in {*grid.cell_starts for grid in grids}
        }
        return cls(fine_cells, starts_per_k, max(grid.min_unmerged_k for grid in grids))

    def select_feature(self, index: int) -> Grid:
        """Return the grid of one feature."""
        fine = self.fine_cells
        start, stop = fine.offsets[index : index + 2]
        arrays: list[Array] = [fine.row_counts, fine.is_missing, fine.min_values, fine.max_values]
        fine_cells = BlockCells(np.array([0, stop - start]), *(each[start:stop] for each in arrays))
        starts_per_k = {
            k: starts[slice(*starts.searchsorted([start, stop]))] - start
            for k, starts in self.cell_starts.items()
        }
        return Grid(fine_cells, starts_per_k, self.min_unmerged_k)

    def supports_k(self, k: int) -> bool:
        return k >= self.min_unmerged_k or k in self.cell_starts

    def get_cells(self, k: int) -> BlockCells:
        """Return the cells at `k`, which the grid must support."""
        fine_cells = self.fine_cells
        if k >= self.min_unmerged_k or len(self.cell_starts[k]) == len(fine_cells.row_counts):
            return fine_cells
        starts = self.cell_starts[k]
        return BlockCells(
            offsets=np.searchsorted(starts, fine_cells.offsets),
            row_counts=np.add.reduceat(fine_cells.row_counts, starts),
            is_missing=fine_cells.is_missing[starts],
            min_values=fine_cells.min_values[starts],
            max_values=fine_cells.max_values[np.append(starts[1:], len(fine_cells.row_counts)) - 1],
        )

    def merge_table(self, k: int, table: Floats) -> Floats:
        """Sum the rows of a (fine_cell_count, class_count) `table` into the cells at `k`."""
        if k >= self.min_unmerged_k or len(self.cell_starts[k]) == len(table):
            return table
        if table.shape[1] >= _MIN_SPARSE_MERGE_CLASSES:
            entries = (np.ones(len(table)), self.map_fine_cells(k), np.arange(len(table) + 1))
            return np.asarray(csc_array(entries, (len(self.cell_starts[k]), len(table))) @ table)
        return np.add.reduceat(table, self.cell_starts[k], axis=0)

    def map_fine_cells(self, k: int) -> Ints:
        """Return, for each fine cell, the index of the cell at `k` that contains it."""
        return expand_offsets(np.append(self.get_cell_starts(k), len(self.fine_cells.row_counts)))

    def get_cell_starts(self, k: int) -> Ints:
        """Return the index of the first fine cell of each cell at `k`."""
        return (
            np.arange(len(self.fine_cells.row_counts))
            if k >= self.min_unmerged_k
            else self.cell_starts[k]
        )


def build_grid(
    value_counts: ValueCounts,
    get_run_values: Callable[[Ints], Array],
    k_values: Sequence[int],
    *,
    categorical: bool = False,
) -> tuple[Grid, Ints]:
    """Return a grid that supports every K of `k_values`, and each fine cell's first run."""
    run_count = int(value_counts.offsets[-1])
    max_distinct_count = 0 if categorical else int(value_counts.distinct_counts.max())
    merging_k_values = [k for k in k_values if k < max_distinct_count]
    starts_per_k = find_cell_starts(value_counts, merging_k_values) if merging_k_values else []
    starts: Ints
    if len(merging_k_values) < len(k_values):
        starts, min_unmerged_k = np.arange(run_count), float(max_distinct_count)
    else:
        starts, min_unmerged_k = merge_cell_starts(starts_per_k), inf

    offsets = np.searchsorted(starts, value_counts.offsets)
    ends = np.append(starts[1:], run_count)
    is_missing = np.zeros(len(starts), dtype=bool)
    is_missing[offsets[1:] - 1] = value_counts.has_missing
    row_counts = (
        value_counts.cumulative_row_counts[ends] - value_counts.cumulative_row_counts[starts]
    )
    fine_cells = BlockCells(
        offsets, row_counts, is_missing, get_run_values(starts), get_run_values(ends - 1)
    )
    fine_starts = {
        k: np.searchsorted(starts, run_starts)
        for k, run_starts in zip(merging_k_values, starts_per_k, strict=True)
    }
    return Grid(fine_cells, fine_starts, min_unmerged_k), starts
