"""Tables of sums over the fine cells of a block."""

import numpy as np

from xi_widgets.core.binning.cell_codes import CellCodes, DenseCellCodes
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.utils.arrays import Floats, sum_groups


def sum_by_cell(cell_codes: CellCodes, row_values: RowValues) -> Floats:
    """Return the (cell_count, class_count) weighted sums of `row_values` in each cell."""
    cell_count = int(cell_codes.offsets[-1])
    if isinstance(cell_codes, DenseCellCodes):
        return row_values.sum_by_code(cell_codes.get_block_codes(), cell_count)
    table = row_values.sum_by_code(cell_codes.codes.data, cell_count, cell_codes.codes.indices)
    totals = row_values.compute_totals()
    implicit_zero_sums = totals - sum_groups(table, cell_codes.offsets)
    # A class that is absent from the implicit zeros must sum to exactly 0 despite rounding.
    implicit_zero_sums[np.abs(implicit_zero_sums) < 1e-13 * np.abs(totals)] = 0
    table[cell_codes.zero_cells] += implicit_zero_sums
    return table
