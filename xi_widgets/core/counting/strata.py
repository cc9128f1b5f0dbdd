"""Count tables within the strata of given features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from xi_widgets.core.binning.cell_codes import CellCodes, DenseCellCodes
from xi_widgets.core.binning.grid import Grid
from xi_widgets.core.counting.backend import RowStatistic, StratumCounts
from xi_widgets.core.counting.cell_tables import sum_by_cell
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Floats, Ints, compute_offsets, split_rows_by_group
from xi_widgets.utils.limits import check_table_size
from xi_widgets.utils.parallel import map_items

# Larger tables, 64 MB over all strata, are counted on each request instead of being stored.
_MAX_STORED_ENTRIES = 1 << 23


class _MappedBlock(NamedTuple):
    """A binned block. `cell_map` maps its fine cells to indices among all blocks' cells at K."""

    grid: Grid
    cell_codes: CellCodes
    cell_map: Ints


def compute_stratum_share(values: RowValues, stratum_row_count: int, row_count: int) -> float:
    """Return the larger of a stratum's shares of the rows and of the weight, whose mean is 1."""
    mean_weight = 1 if values.weights is None else max(float(values.weights.mean()), 1)
    return min(round(mean_weight * stratum_row_count / row_count, 9), 1)


def count_strata(
    k: int,
    blocks: Sequence[tuple[Grid, CellCodes]],
    stratum_codes: Ints,
    row_values: Mapping[RowStatistic, RowValues],
    seed: int,
) -> list[StratumCounts]:
    """Return the tables at `k` of each non-empty stratum, in the order of the stratum codes."""
    strata = split_rows_by_group(stratum_codes)
    cells_per_feature = np.concatenate([np.diff(grid.get_cells(k).offsets) for grid, _ in blocks])
    max_cell_count = (cells_per_feature * len(strata)).clip(max=len(stratum_codes)).sum()
    check_table_size(int(max_cell_count), max(values.class_count for values in row_values.values()))

    cell_maps = [grid.map_fine_cells(k) for grid, _ in blocks]
    block_offsets = compute_offsets(np.array([cell_map[-1] + 1 for cell_map in cell_maps]))
    mapped_blocks = [
        _MappedBlock(*block, cell_map + start)
        for block, cell_map, start in zip(blocks, cell_maps, block_offsets[:-1], strict=True)
    ]
    column_count = sum(values.class_count for values in row_values.values())
    is_stored = max_cell_count * column_count <= _MAX_STORED_ENTRIES

    def count_stratum(row_indices: Ints) -> StratumCounts:
        stratum_blocks = [
            block._replace(cell_codes=block.cell_codes.take_rows(row_indices))
            for block in mapped_blocks
        ]
        block_cells, counters = zip(*_iterate_counters(k, stratum_blocks), strict=True)
        cell_indices = np.concatenate(block_cells)
        stratum_values = {
            statistic: values.take_rows(row_indices) for statistic, values in row_values.items()
        }

        def compute_table(values: RowValues) -> Floats:
            return np.concatenate([count(values) for count in counters])

        def get_table(statistic: RowStatistic) -> Floats:
            return compute_table(stratum_values[statistic])[occupied_cells]

        ones = RowValues(np.zeros(len(row_indices), dtype=np.uint8), 1)
        row_counts = compute_table(ones)[:, 0].astype(np.int64)
        occupied_cells = np.flatnonzero(row_counts)
        nulls = {
            statistic: PermutationNull(
                values, seed, share=compute_stratum_share(values, len(values), len(stratum_codes))
            )
            for statistic, values in stratum_values.items()
        }
        return StratumCounts(
            cell_indices[occupied_cells],
            row_counts[occupied_cells],
            {s: get_table(s) for s in row_values}.__getitem__ if is_stored else get_table,
            nulls,
        )

    values_per_stratum = len(stratum_codes) * len(cells_per_feature) // len(strata)
    return map_items(count_stratum, strata, values_per_stratum)


def _iterate_counters(
    k: int, blocks: Sequence[_MappedBlock]
) -> Iterator[tuple[Ints, Callable[[RowValues], Floats]]]:
    """Yield ascending cells that include all occupied ones, with functions that sum by them."""
    for has_few_codes, run in groupby(blocks, _has_few_codes):
        if has_few_codes:
            cells, codes = np.unique_inverse(np.concatenate([_map_codes(block) for block in run]))
            codes = codes.astype(np.min_scalar_type(len(cells)))
            yield cells, partial(RowValues.sum_by_code, codes=codes, code_count=len(cells))
            continue
        for block in run:
            yield (
                np.arange(block.cell_map[0], block.cell_map[-1] + 1),
                partial(_sum_block, k, block),
            )


def _has_few_codes(block: _MappedBlock) -> bool:
    """Return whether a table of the block's own would cost more than sorting its codes."""
    return isinstance(block.cell_codes, DenseCellCodes) and block.cell_codes.codes.size < max(
        len(block.cell_map), tuning.MIN_STRATUM_BLOCK_VALUES
    )


def _map_codes(block: _MappedBlock) -> Ints:
    assert isinstance(block.cell_codes, DenseCellCodes)
    return block.cell_map.take(block.cell_codes.get_block_codes())


def _sum_block(k: int, block: _MappedBlock, values: RowValues) -> Floats:
    return block.grid.merge_table(k, sum_by_cell(block.cell_codes, values))
