"""Conversion of Arrow's alternative memory layouts to those that its compute kernels support."""

from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa


def normalize_arrow_table(table: Any) -> Any:
    """Apply `normalize_arrow_column` to every column of a `pyarrow.Table`."""
    if not any(map(_needs_normalization, set(table.schema.types))):
        return table
    columns = list(map(normalize_arrow_column, table.columns))
    return pa.table(columns, names=table.column_names, metadata=table.schema.metadata)


def normalize_arrow_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Apply `normalize_arrow_column` to the `ArrowDtype` columns, without modifying `frame`."""
    for index, dtype in enumerate(frame.dtypes.tolist()):
        if isinstance(dtype, pd.ArrowDtype) and _needs_normalization(dtype.pyarrow_dtype):
            array: Any = frame.iloc[:, index].array
            column = normalize_arrow_column(array.__arrow_array__())
            frame = frame.copy(deep=False)
            frame.isetitem(index, pd.arrays.ArrowExtensionArray(column))
    return frame


def normalize_arrow_column(column: Any) -> Any:
    """A `ChunkedArray` of equal values with no view types or run-end encoding.

    A dictionary column gets one dictionary, without nulls or duplicates.
    """
    if pa.types.is_run_end_encoded(column.type):
        return _decode_runs(column)
    if pa.types.is_dictionary(column.type):
        return _unify_dictionaries(column)
    dtype = _replace_view_types(column.type)
    return column if dtype == column.type else column.cast(dtype)


def build_arrow_column(values: list[Any], template: Any) -> Any:
    """A `ChunkedArray` of `values` with the type of the normalized column `template`.

    A dictionary keeps its categories and their order, followed by any new values.
    """
    if not pa.types.is_dictionary(template.type):
        return pa.chunked_array([pa.array(values, template.type)])
    categories = template.combine_chunks().dictionary
    encoded = pa.concat_arrays([categories, pa.array(values, categories.type)]).dictionary_encode()
    indices = encoded.indices.slice(len(categories))
    return _build_dictionary_column(indices, encoded.dictionary, template.type)


def _needs_normalization(dtype: Any) -> bool:
    is_encoded = pa.types.is_run_end_encoded(dtype) or pa.types.is_dictionary(dtype)
    return bool(is_encoded or _replace_view_types(dtype) != dtype)


def _replace_view_types(dtype: Any) -> Any:
    if pa.types.is_string_view(dtype):
        return pa.large_string()
    if pa.types.is_binary_view(dtype):
        return pa.large_binary()
    # polars exports its lists and structs with view types inside.
    if pa.types.is_large_list(dtype):
        return pa.large_list(dtype.value_field.with_type(_replace_view_types(dtype.value_type)))
    if pa.types.is_struct(dtype):
        return pa.struct([field.with_type(_replace_view_types(field.type)) for field in dtype])
    return dtype


def _decode_runs(column: Any) -> Any:
    """Expand a run-end encoded `column` to one value per row.

    `pyarrow.compute.run_end_decode` supports neither view types nor dictionaries.
    """
    decoded_chunks = []
    for chunk in column.chunks or [pa.nulls(0, column.type)]:
        # `run_ends` and `values` ignore the offset of a sliced array.
        rows = np.arange(chunk.offset, chunk.offset + len(chunk))
        run_indices = np.searchsorted(chunk.run_ends.to_numpy(), rows, side="right")
        values = normalize_arrow_column(pa.chunked_array([chunk.values]))
        decoded_chunks.append(values.combine_chunks().take(run_indices))
    return normalize_arrow_column(pa.chunked_array(decoded_chunks))


def _unify_dictionaries(column: Any) -> Any:
    """Encode all chunks of `column` with one dictionary, without nulls or duplicates.

    `ChunkedArray.unify_dictionaries` rejects dictionaries that hold nulls.
    """
    dictionaries = pa.chunked_array([c.dictionary for c in column.chunks], column.type.value_type)
    encoded = normalize_arrow_column(dictionaries).combine_chunks().dictionary_encode()
    indices, offset = [], 0
    for chunk in column.chunks:
        indices.append(encoded.indices.slice(offset, len(chunk.dictionary)).take(chunk.indices))
        offset += len(chunk.dictionary)
    all_indices = pa.chunked_array(indices, encoded.indices.type).combine_chunks()
    return _build_dictionary_column(all_indices, encoded.dictionary, column.type)


def _build_dictionary_column(indices: Any, dictionary: Any, template_type: Any) -> Any:
    """Return a dictionary-encoded `ChunkedArray` of `indices` into `dictionary`.

    Keep the `ordered` flag of `template_type`, and its index type unless that overflows.
    """
    if len(dictionary) - 1 <= np.iinfo(template_type.index_type.to_pandas_dtype()).max:
        indices = indices.cast(template_type.index_type)
    array = pa.DictionaryArray.from_arrays(indices, dictionary, ordered=template_type.ordered)
    return pa.chunked_array([array])
