"""Selection of the adapter for the user's table."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals.stable.v2 as nw

from xi_widgets.inputs.tables.adapters import (
    ArrayAdapter,
    NarwhalsAdapter,
    PandasAdapter,
    RecordAdapter,
    SparseAdapter,
    TableAdapter,
    TensorAdapter,
)
from xi_widgets.inputs.tables.arrow import (
    normalize_arrow_column,
    normalize_arrow_frame,
    normalize_arrow_table,
)
from xi_widgets.inputs.tables.names import get_default_names, validate_names
from xi_widgets.inputs.tables.parse_checks import check_parse_errors
from xi_widgets.inputs.tables.tensors import is_tensor, to_array
from xi_widgets.utils.arrays import Array


def open_table(
    X: Any, feature_names: Iterable[Hashable] | None = None, *, is_trusted: bool = False
) -> TableAdapter:
    """Validate the feature table `X` and return its adapter.

    The parse checks are skipped if `is_trusted`, or if `feature_names` equals X's column names.
    """
    adapter = create_adapter(X, "X")
    if not adapter.row_count:
        raise ValueError("X has no rows. Check the filter or split that made it.")
    if not adapter.column_count:
        raise ValueError("X has no columns. Pass at least one feature.")
    renamed = adapter
    if feature_names is not None:
        names = [feature_names] if isinstance(feature_names, str) else feature_names
        renamed = replace(adapter, names=validate_names(names, "feature_names"))
        is_trusted |= renamed.names.equals(adapter.names)
    if not is_trusted:
        renamed = replace(renamed, parse_warnings=check_parse_errors(adapter))
    if renamed.column_count != adapter.column_count:
        raise ValueError(
            f"feature_names has {renamed.column_count:,} names, but X has {adapter.column_count:,} "
            "columns. "
            "Give one name per column."
        )
    return renamed


def create_adapter(table: Any, argument: str) -> TableAdapter:
    """The adapter for any table, series, array or list. Errors name it `argument`."""
    if isinstance(table, pd.Index | pd.api.extensions.ExtensionArray):
        return replace(create_adapter(pd.Series(table), argument), index=None)
    if isinstance(table, pd.Series):
        names = (
            get_default_names(1) if table.name is None else validate_names([table.name], argument)
        )
        return PandasAdapter(
            normalize_arrow_frame(table.to_frame()), names, table.index, is_1d=True
        )
    if isinstance(table, pd.DataFrame):
        names = validate_names(table.columns, argument)
        return PandasAdapter(normalize_arrow_frame(table), names, table.index)
    if isinstance(table, np.ndarray):
        return _create_array_adapter(table, argument)
    if is_tensor(table):
        array = _create_array_adapter(to_array(table), argument)
        return TensorAdapter(
            array.native, array.names, is_1d=array.is_1d, dtype=table.dtype, device=table.device
        )
    if is_sparse(table):
        matrix = table.reshape(-1, 1) if table.ndim == 1 else table
        matrix = matrix if matrix.format in {"csr", "csc"} else matrix.tocsr()
        return SparseAdapter(matrix, get_default_names(matrix.shape[1]))
    if isinstance(table, str | bytes | PathLike):
        raise TypeError(
            f"{argument} is the text {table!r}, not a table. "
            "Read the file first, for example with pandas.read_csv."
        )
    if isinstance(table, Mapping):
        return _create_mapping_adapter(table, argument)
    if isinstance(table, Sequence):
        if len(table) and isinstance(table[0], Mapping):
            return _create_mapping_adapter(pd.DataFrame(list(table), dtype=object), argument)
        return _create_array_adapter(_list_to_array(table, argument), argument)
    return _create_protocol_adapter(table, argument)


def is_sparse(table: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(table))


def _create_array_adapter(array: Array, argument: str) -> TableAdapter:
    if array.dtype.names and array.ndim == 1:
        return RecordAdapter(array, validate_names(array.dtype.names, argument))
    if not 1 <= array.ndim <= 4:
        raise ValueError(
            f"{argument} has shape {array.shape}. Pass (rows, columns), or a stack of images "
            "as (rows, height, width) or (rows, height, width, channels)."
        )
    array = np.asarray(array) if isinstance(array, np.matrix) else array
    return ArrayAdapter(
        array, get_default_names(int(np.prod(array.shape[1:]))), is_1d=array.ndim == 1
    )


def _list_to_array(rows: Sequence[Any], argument: str) -> Array:
    """Convert `rows`, with dtype object where numpy would round numbers or stringify them."""
    first_row = rows[0] if len(rows) else None
    if isinstance(first_row, str):
        return np.array(rows, dtype=object)
    try:
        array = np.asarray(rows)
    except ValueError as error:
        raise ValueError(
            f"{argument} has rows of different lengths. Give every row one value per column."
        ) from error
    is_rounded = array.dtype.kind == "f" and (np.abs(array) >= np.float64(2**53)).any()
    return np.array(rows, dtype=object) if is_rounded or array.dtype.kind in "US" else array


def _create_mapping_adapter(columns: Any, argument: str) -> TableAdapter:
    arrays = {
        name: _list_to_array(values, argument) if isinstance(values, list | tuple) else values
        for name, values in columns.items()
    }
    try:
        frame = pd.DataFrame(arrays)
    except ValueError as error:
        raise ValueError(f"{argument} must map names to columns of one length: {error}") from error
    is_labelled = isinstance(columns, Mapping) and any(
        isinstance(values, pd.Series) for values in columns.values()
    )
    return replace(create_adapter(frame, argument), index=frame.index if is_labelled else None)


def _create_protocol_adapter(table: Any, argument: str) -> TableAdapter:
    """Return the adapter for an object that narwhals supports, or that has `__array__`."""
    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(table, arrow.Array):
        table = arrow.chunked_array([table])
    if arrow and isinstance(table, arrow.RecordBatch):
        table = arrow.Table.from_batches([table])
    if arrow and isinstance(table, arrow.Table):
        validate_names(table.column_names, argument)
        table = normalize_arrow_table(table)
    if arrow and isinstance(table, arrow.ChunkedArray):
        table = normalize_arrow_column(table)
    frame = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        names = validate_names([frame.name], argument) if frame.name else get_default_names(1)
        return NarwhalsAdapter(frame.to_frame(), names, is_1d=True)
    if isinstance(frame, nw.DataFrame):
        return NarwhalsAdapter(frame, validate_names(frame.columns, argument))
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy table. Call .collect() or .compute() on it first.")
    if hasattr(type(table), "__array__"):
        return _create_array_adapter(np.asarray(table), argument)
    raise TypeError(
        f"{argument} is a {type(table).__name__}, which holds no rows. Pass pandas, polars or "
        "pyarrow data, a numpy array, a scipy sparse matrix or a list."
    )
