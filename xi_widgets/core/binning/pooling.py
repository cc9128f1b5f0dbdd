"""Pooling of an identifier's one-row cells, so that its count table stays small.

The term of ξ of a one-row cell depends only on that row's class and weight. The sum of those terms
therefore follows from the class sums of the pool, and no table needs a row per value.
"""

from dataclasses import replace

import numpy as np

from xi_widgets.core.binning.cell_codes import DenseCellCodes
from xi_widgets.core.binning.grid import BlockCells, Grid
from xi_widgets.utils.arrays import Bools, Floats, Ints, compute_offsets, expand_offsets, sum_groups

# With fewer one-row cells, a table of 64 classes takes at most 1 MB.
MAX_UNPOOLED_CELLS = 2048


def is_poolable(singleton_counts: Ints, present_row_counts: Ints) -> Bools:
    """Return whether one-row cells are many, and hold at least half of the non-missing rows."""
    return (singleton_counts > MAX_UNPOOLED_CELLS) & (2 * singleton_counts >= present_row_counts)


def pool_singletons(grid: Grid, cell_codes: DenseCellCodes) -> tuple[Grid, DenseCellCodes] | None:
    """Merge each identifier's one-row cells into the first of them; None if there is none.

    `grid` is that of a categorical block.
    """
    cells = grid.fine_cells
    is_singleton = (cells.row_counts == 1) & ~cells.is_missing
    is_identifier = is_poolable(
        sum_groups(is_singleton.astype(np.int64), cells.offsets),
        sum_groups(cells.row_counts * ~cells.is_missing, cells.offsets),
    )
    if not is_identifier.any():
        return None
    is_pooled = is_singleton & is_identifier[expand_offsets(cells.offsets)]
    pooled_offsets = compute_offsets(is_pooled)[cells.offsets]
    pooled_cells = np.flatnonzero(is_pooled)
    pools = pooled_cells[pooled_offsets[:-1][is_identifier]]
    is_kept = ~is_pooled
    is_kept[pools] = True
    kept = np.flatnonzero(is_kept)
    new_indices = np.cumsum(is_kept) - 1
    new_indices[pooled_cells] = new_indices[pools].repeat(np.diff(pooled_offsets)[is_identifier])
    new_cells = BlockCells(
        np.searchsorted(kept, cells.offsets),
        np.bincount(new_indices, cells.row_counts).astype(np.int64),
        cells.is_missing[kept],
        cells.min_values[kept],
        cells.max_values[kept],
        is_pooled[kept],
    )
    codes = new_indices.astype(np.min_scalar_type(len(kept))).take(cell_codes.get_block_codes())
    return replace(grid, fine_cells=new_cells), DenseCellCodes(new_cells.offsets, codes)


def split_pools(tables: Floats, offsets: Ints, is_pool: Bools) -> tuple[Floats, Ints]:
    """Replace each pool of (classes, cells, draws) `tables` by a cell per class, with new offsets.

    This table has the same ξ as that of the pool's one-row cells.
    """
    class_count = len(tables)
    repeats = np.where(is_pool, class_count, 1)
    starts = compute_offsets(repeats)
    is_class_kept = np.ones((class_count, starts[-1], 1), dtype=bool)
    is_class_kept[:, is_pool.repeat(repeats), 0] = np.tile(np.eye(class_count), is_pool.sum())
    return tables.repeat(repeats, axis=1) * is_class_kept, starts[offsets]
