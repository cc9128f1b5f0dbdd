"""Binning a block with the fastest applicable ranking algorithm. All give the same cells."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from xi_widgets.core.binning.blocks import Block, DenseBlock
from xi_widgets.core.binning.buckets import rank_by_buckets
from xi_widgets.core.binning.cell_codes import CellCodes, DenseCellCodes
from xi_widgets.core.binning.grid import BlockCells, Grid, build_grid
from xi_widgets.core.binning.ranking import (
    Ranking,
    rank_block,
    rank_by_comparing,
    rank_by_counting,
    rank_by_sorting,
)
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Floats, Ints, make_chunk_slices


def bin_block(
    block: Block, weights: Floats | None, k_values: Sequence[int]
) -> tuple[Grid, CellCodes]:
    """Return a grid that supports every K of `k_values`, and each row's fine cell code."""

    def bin_ranking(ranking: Ranking) -> tuple[Grid, CellCodes]:
        grid, starts = build_grid(
            ranking.value_counts, ranking.get_run_values, k_values, categorical=block.categorical
        )
        return grid, ranking.assign_cells(starts)

    if not isinstance(block, DenseBlock) or block.categorical:
        return bin_ranking(rank_block(block, weights))
    row_count = block.values.shape[1]
    can_bucket = row_count >= max(
        tuning.MIN_BUCKETING_ROWS_PER_CELL * max(k_values), tuning.MIN_BUCKETING_ROWS
    )
    if counting_ranking := rank_by_counting(block, weights):
        return bin_ranking(counting_ranking)
    if can_bucket and (bucket_ranking := rank_by_buckets(block, weights, k_values)):
        return bin_ranking(bucket_ranking)
    sub_blocks = (
        block.slice_features(part.start, part.stop)
        for part in make_chunk_slices(block.feature_count, row_count, tuning.MAX_SORT_VALUES)
    )
    grids, cell_codes = zip(
        *(
            bin_ranking(
                rank_by_comparing(part, weights, k_values) or rank_by_sorting(part, weights)
            )
            for part in sub_blocks
        ),
        strict=True,
    )
    return Grid.concatenate(grids), DenseCellCodes.concatenate(
        cast("Sequence[DenseCellCodes]", cell_codes)
    )


def bin_values(values: Array, k: int, weights: Floats | None = None) -> tuple[Ints, BlockCells]:
    """Bin a (row_count,) array at `k`, and return each row's cell code and the cells."""
    grid, cell_codes = bin_block(DenseBlock(np.ascontiguousarray(values)[None]), weights, [k])
    return cell_codes.get_column(0), grid.fine_cells
