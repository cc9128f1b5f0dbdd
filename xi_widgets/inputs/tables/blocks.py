"""Batched copying of a table's columns into the core's blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import Block, DenseBlock, make_dense_blocks, make_sparse_blocks
from xi_widgets.inputs.tables.adapters import Selector, TableAdapter
from xi_widgets.inputs.tables.column import Column, to_object_array
from xi_widgets.inputs.tables.decoders import BOOLEAN_DECODER
from xi_widgets.inputs.tables.diagnostics import ColumnDiagnostic, diagnose_column
from xi_widgets.inputs.tables.readers import read_categories, read_column, to_storage_dtype
from xi_widgets.inputs.tables.words import mark_free_text
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Ints
from xi_widgets.utils.parallel import map_threads
from xi_widgets.utils.progress import track_progress

# The size limit of the temporary array when columns from separate arrays are copied.
_MAX_TEMPORARY_VALUES = 1 << 20
_MIN_RUNS_FOR_PROMOTION = 100
# Reading a shorter column mostly holds the GIL, so threads would slow it.
_MIN_ROWS_FOR_THREADS = 20_000


@dataclass(frozen=True, eq=False)
class ColumnGroup:
    """Adjacent features. `kinds` and `decoders` are scalars, or have one entry per feature."""

    blocks: Sequence[Block]
    kinds: Any
    decoders: Any
    diagnostics: Sequence[ColumnDiagnostic] = ()


def read_column_groups(
    table: TableAdapter, columns: Ints, rows: Ints | None, categorical: Ints
) -> Iterator[ColumnGroup]:
    """Read `columns` in order. A feature number is an index into `columns`."""
    selector: Selector = slice(None) if rows is None else rows
    row_count = table.row_count if rows is None else len(rows)
    declared = np.zeros(table.column_count, dtype=bool)
    declared[categorical] = True
    native_dtypes = to_object_array(table.get_primitive_dtypes())
    dtypes = _promote_integers(native_dtypes, table.row_count)
    spans = list(_find_spans(table, columns, dtypes, declared, has_all_rows=rows is None))
    for feature, span in track_progress(spans, len(spans), "Reading"):
        dtype, is_declared = dtypes[span.start], bool(declared[span.start])
        if isinstance(dtype, str):
            yield _read_sparse_group(table.get_matrix(span, selector), is_declared)
        elif dtype is None or is_declared:
            yield _read_mixed_group(table, span, selector, feature, is_declared, row_count)
        else:
            values = table.get_matrix(span, selector)
            if dtypes is native_dtypes or _is_exact(values):
                yield _read_dense_group(values)
            else:
                yield _read_mixed_group(table, span, selector, feature, is_declared, row_count)


def _promote_integers(dtypes: Array, row_count: int) -> Array:
    """Return `dtypes` with int64 as float64, if dtypes alternate so often that blocks are tiny."""
    codes, unique_dtypes = pd.factorize(dtypes, use_na_sentinel=False)
    if (
        np.count_nonzero(np.diff(codes)) < _MIN_RUNS_FOR_PROMOTION
        or row_count > tuning.BLOCK_VALUES // 8
    ):
        return dtypes
    is_64_bit = np.array(
        [isinstance(t, np.dtype) and t in (np.int64, np.float64) for t in unique_dtypes]
    )
    return np.where(is_64_bit[codes], to_object_array([np.dtype(np.float64)]), dtypes)


def _is_exact(values: Array) -> bool:
    """Whether promotion to the dtype of `values` cannot have rounded an integer."""
    return values.dtype != np.float64 or not (np.abs(values) >= 2**53).any()


def _find_spans(
    table: TableAdapter, columns: Ints, dtypes: Any, declared: Any, *, has_all_rows: bool
) -> Iterator[tuple[int, slice]]:
    """Yield (first feature, columns) for runs of one dtype, split to bound temporary memory."""
    run_keys = 2 * pd.factorize(dtypes[columns])[0] + declared[columns]
    breaks = np.flatnonzero((np.diff(run_keys) != 0) | (np.diff(columns) != 1)) + 1
    for first, last in pairwise([0, *breaks.tolist(), len(columns)]):
        start, column_count = int(columns[first]), last - first
        step = max(1, _MAX_TEMPORARY_VALUES // table.row_count)
        is_long = column_count > step and not declared[start]
        if isinstance(dtypes[start], str):
            step = column_count
        elif dtypes[start] is None:
            step = max(step, tuning.MAX_THREADS)
        elif is_long and table.is_single_array(slice(start, start + column_count)):
            step = column_count if has_all_rows else max(step, column_count // 8)
        for offset in range(0, column_count, step):
            yield first + offset, slice(start + offset, start + min(column_count, offset + step))


def _read_dense_group(values: Any) -> ColumnGroup:
    if values.dtype.kind == "b":
        return ColumnGroup(
            make_dense_blocks(to_storage_dtype(values), categorical=True),
            "categorical",
            BOOLEAN_DECODER,
        )
    return ColumnGroup(make_dense_blocks(to_storage_dtype(values)), "numeric", None)


def _read_sparse_group(matrix: Any, is_declared: bool) -> ColumnGroup:
    if matrix.dtype.kind == "c":
        raise TypeError("X holds complex numbers. Pass their real part or absolute value.")
    if matrix.dtype.kind == "b":
        blocks = make_sparse_blocks(matrix.astype(np.int8), categorical=True)
        return ColumnGroup(blocks, "categorical", BOOLEAN_DECODER)
    kind = "categorical" if is_declared else "numeric"
    return ColumnGroup(make_sparse_blocks(matrix, categorical=is_declared), kind, None)


def _read_mixed_group(
    table: TableAdapter,
    span: slice,
    rows: Selector,
    feature: int,
    is_declared: bool,
    row_count: int,
) -> ColumnGroup:
    """Read columns individually, and stack adjacent ones of the same dtype and kind."""
    read = read_categories if is_declared else read_column
    indices = range(span.start, span.stop)

    def read_by_index(index: int) -> Column:
        column = read(table.get_column(index, rows), f"Column {table.names[index]!r}")
        return column if is_declared else mark_free_text(column)

    if row_count < _MIN_ROWS_FOR_THREADS:
        columns = [read_by_index(index) for index in indices]
    else:
        columns = map_threads(read_by_index, indices, "Reading")
    diagnostics = [
        diagnostic
        for offset, (column, name) in enumerate(zip(columns, table.names[span], strict=True))
        if not is_declared and (diagnostic := diagnose_column(column, name, feature + offset))
    ]
    blocks = []
    step = max(1, tuning.BLOCK_VALUES // row_count)
    for _, group in groupby(columns, lambda c: (c.values.dtype, c.kind == "categorical")):
        same_dtype = list(group)
        blocks += [
            _stack_columns(same_dtype[i : i + step]) for i in range(0, len(same_dtype), step)
        ]
    return ColumnGroup(blocks, [c.kind for c in columns], [c.decoder for c in columns], diagnostics)


def _stack_columns(columns: list[Column]) -> DenseBlock:
    is_masked = any(column.mask is not None for column in columns)
    missing = np.stack([column.missing for column in columns]) if is_masked else None
    values = np.stack([column.values for column in columns])
    return DenseBlock(values, missing, columns[0].kind == "categorical")
