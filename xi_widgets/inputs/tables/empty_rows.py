"""Detection of rows in which every value is missing."""

import numpy as np

from xi_widgets.inputs.tables.adapters import SparseAdapter, TableAdapter, to_selector
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.utils.arrays import Bools, Ints


def find_empty_rows(table: TableAdapter, columns: Ints, candidates: Bools | None = None) -> Bools:
    """Mask of the `candidates` (by default all rows) in which all `columns` are missing."""
    is_empty = np.zeros(table.row_count, dtype=bool)
    if isinstance(table, SparseAdapter):
        return is_empty
    rows = np.arange(table.row_count) if candidates is None else np.flatnonzero(candidates)
    for index in columns:
        if not len(rows):
            break
        values = table.get_column(index, to_selector(rows))
        rows = rows[read_column(values, f"Column {table.names[index]!r}").missing]
    is_empty[rows] = True
    return is_empty
