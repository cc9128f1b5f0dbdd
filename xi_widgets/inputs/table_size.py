"""Rejection of an oversized count table before the features are read or a model is called."""

from collections import Counter
from operator import countOf

import numpy as np

from xi_widgets.core.binning.dispatch import bin_values
from xi_widgets.core.binning.pooling import is_poolable
from xi_widgets.core.counting.targets import TARGET_K
from xi_widgets.core.task import TaskName
from xi_widgets.inputs.tables.adapters import RowIndices, SparseAdapter, TableAdapter, to_selector
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.readers import is_primitive_dtype, read_column
from xi_widgets.inputs.tables.text import strip_whitespace
from xi_widgets.inputs.tables.words import is_free_text
from xi_widgets.utils.arrays import Ints
from xi_widgets.utils.limits import MAX_TABLE_ENTRIES, check_table_size

_SAMPLE_ROWS = 2_000


def check_table_size_early(
    table: TableAdapter,
    columns: Ints,
    rows: RowIndices,
    y_true: Column,
    task: TaskName | None,
    k: int,
) -> None:
    """Raise if the high-cardinality columns alone would exceed `MAX_TABLE_ENTRIES`.

    The backend checks the exact total later.
    """
    if isinstance(table, SparseAdapter):
        return
    may_have_many_cells = [
        dtype is None or (k >= _SAMPLE_ROWS and is_primitive_dtype(dtype))
        for dtype in table.get_primitive_dtypes()
    ]
    columns = columns[np.array(may_have_many_cells)[columns]]
    has_classes = task == "classification" or y_true.kind == "categorical"
    if has_classes:
        class_count = len(y_true.factorize()[1])
    else:
        class_count = min(TARGET_K, len(np.unique(y_true.values[_get_sample_slice(len(rows))])))
    if len(rows) * len(columns) * class_count <= MAX_TABLE_ENTRIES:
        return
    high_cardinality = _find_high_cardinality_columns(table, columns, rows, k)
    if len(rows) * len(high_cardinality) * class_count <= MAX_TABLE_ENTRIES:
        return
    if not has_classes:
        class_count = _count_cells(y_true, TARGET_K)
    cell_count = 0
    for index, is_categorical in high_cardinality.items():
        raw_values = table.get_column(index, to_selector(rows))
        if is_categorical:
            values = np.asarray(raw_values, dtype=object).tolist()
            counts = Counter(strip_whitespace(value) for value in values if isinstance(value, str))
            singleton_count = countOf(counts.values(), 1)
            is_pooled = is_poolable(np.array(singleton_count), np.array(counts.total()))
            cell_count += len(counts) - (singleton_count - 1 if is_pooled else 0)
        else:
            cell_count += _count_cells(read_column(raw_values, f"Column {table.names[index]!r}"), k)
        check_table_size(cell_count, class_count)


def _find_high_cardinality_columns(
    table: TableAdapter, columns: Ints, rows: RowIndices, k: int
) -> dict[int, bool]:
    """Map each column whose sampled values are mostly distinct to whether it is categorical."""
    sample = np.asarray(rows[_get_sample_slice(len(rows))])
    high_cardinality = {}
    for index in columns.tolist():
        column = read_column(table.get_column(index, sample), f"Column {table.names[index]!r}")
        is_categorical = column.kind == "categorical"
        if is_free_text(column):
            continue
        if (is_categorical or k >= _SAMPLE_ROWS) and 2 * len(column.factorize()[1]) > len(sample):
            high_cardinality[index] = is_categorical
    return high_cardinality


def _count_cells(column: Column, k: int) -> int:
    """Return the number of cells that binning the non-missing values at `k` gives."""
    return len(bin_values(column.values[~column.missing], k)[1].row_counts)


def _get_sample_slice(row_count: int) -> slice:
    """Return a slice of evenly spaced rows: at least `_SAMPLE_ROWS`, or all."""
    return slice(None, None, max(1, row_count // _SAMPLE_ROWS))
