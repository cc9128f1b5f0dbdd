"""Reading one column from numpy, pandas, polars or pyarrow."""

from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals.stable.v2 as nw
lazy import pyarrow as pa

from xi_widgets.inputs.tables.arrow import normalize_arrow_column
from xi_widgets.inputs.tables.column import Column, to_object_array, to_optional_mask
from xi_widgets.inputs.tables.decoders import BOOLEAN_DECODER
from xi_widgets.inputs.tables.factorized import read_factorized, read_times
from xi_widgets.utils.arrays import Array, Bools, Ints

_STRING_SAMPLE_SIZE = 4096
_MAX_SEARCHED_STRINGS = 64


def read_column(values: Any, description: str) -> Column:
    """Read a 1-D numpy array, or a pandas or narwhals series. Errors name it `description`."""
    if isinstance(values, np.ndarray):
        return _read_numpy(values, description)
    if isinstance(values, pd.Series):
        return _read_pandas(values, description)
    return _read_narwhals(values, description)


def read_categories(values: Any, description: str) -> Column:
    """Like `read_column`, for a column that the user declared categorical."""
    column = read_column(values, description)
    is_native = isinstance(values, np.ndarray | pd.Series)
    is_text = values.dtype.kind in "OUST" if is_native else values.dtype == nw.String
    if column.kind != "numeric" or not is_text:
        return column.to_categorical()
    texts = to_object_array(values.tolist() if is_native else values.to_list())
    return read_factorized(*_factorize(texts, description), declared=True)


def is_primitive_dtype(dtype: Any) -> bool:
    """Whether `dtype` is a numpy numeric or boolean dtype, which needs no conversion."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def to_storage_dtype(values: Array) -> Array:
    """Cast primitive `values` to a dtype that the core can sort and count."""
    if values.dtype.kind == "b":
        return values.view(np.int8)
    if values.dtype.kind == "f" and values.dtype.itemsize == 2:
        return values.astype(np.float32)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _read_primitive(values: Array, missing: Bools | None = None) -> Column:
    """Return numbers or booleans as a `Column`. Floats mark `missing` with NaN, others by mask."""
    mask = None if missing is None else to_optional_mask(missing)
    if values.dtype.kind == "b":
        return Column(to_storage_dtype(values), mask, "categorical", BOOLEAN_DECODER)
    if values.dtype.kind == "f" and mask is not None:
        return Column(np.where(mask, np.nan, to_storage_dtype(values)))
    return Column(to_storage_dtype(values), mask)


def _read_numpy(values: Array, description: str) -> Column:
    missing = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    values = np.asarray(values)
    if values.dtype.kind == "c":
        raise TypeError(
            f"{description} holds complex numbers. Pass their real part or absolute value."
        )
    if is_primitive_dtype(values.dtype):
        return _read_primitive(values, missing)
    if values.dtype.kind in "mM":
        not_a_time = np.array("NaT", dtype=values.dtype)
        return read_times(values if missing is None else np.where(missing, not_a_time, values))
    if (
        values.dtype.kind in "US"
        and missing is None
        and (factorized := _factorize_few_strings(values))
    ):
        return read_factorized(*factorized)
    values = values.astype(object, copy=False)
    if missing is not None:
        values = np.where(missing, np.array(None), values)
    if pd.api.types.infer_dtype(values, skipna=False) == "floating":
        return Column(values.astype(np.float64))
    return read_factorized(*_factorize(values, description))


def _factorize_few_strings(values: Array) -> tuple[Ints, list[Any]] | None:
    """Factorize fixed-width strings without Python objects, if a sample contains every value."""
    uniques = np.unique(values[:: max(1, len(values) // _STRING_SAMPLE_SIZE)])
    if not 0 < len(uniques) <= _MAX_SEARCHED_STRINGS:
        return None
    codes = np.searchsorted(uniques[:-1], values)
    return (codes, uniques.tolist()) if np.array_equal(uniques[codes], values) else None


def _factorize(values: Any, description: str) -> tuple[Ints, list[Any]]:
    """Return `pd.factorize` codes and a list of the uniques; TypeError for nested values."""
    try:
        codes, uniques = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"{description} holds lists, dicts or other nested values. "
            "Split it into columns of scalars, or drop it."
        ) from error
    # pandas would convert Arrow's strings one by one.
    is_text = isinstance(uniques.dtype, pd.StringDtype)
    return codes, (uniques.to_numpy() if is_text else uniques).tolist()


def _read_pandas(series: pd.Series, description: str) -> Column:
    dtype: Any = series.dtype
    if isinstance(dtype, np.dtype):
        return _read_numpy(series.to_numpy(), description)
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return _read_category_codes(codes, dtype.categories, ordered=bool(dtype.ordered))
    if isinstance(dtype, pd.ArrowDtype):
        chunks = normalize_arrow_column(series.array.__arrow_array__())
        return _read_narwhals(nw.from_native(chunks, series_only=True), description)
    if isinstance(dtype, pd.SparseDtype):
        return _read_numpy(np.asarray(series), description)
    if isinstance(dtype, pd.PeriodDtype):
        return read_times(series.dt.to_timestamp().to_numpy())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return read_times(series.dt.tz_convert(None).to_numpy(), dtype.tz)
    if is_primitive_dtype(numpy_dtype := getattr(dtype, "numpy_dtype", None)):
        return _read_primitive(series.to_numpy(numpy_dtype, na_value=0), series.isna().to_numpy())
    return read_factorized(*_factorize(series.array, description))


def _read_category_codes(codes: Ints, categories: pd.Index, *, ordered: bool) -> Column:
    """Return the column whose row i holds `categories[codes[i]]`, missing where the code is -1.

    Unused categories are dropped first, so that they cannot change how the rest are read.
    """
    is_used = np.bincount(codes.astype(np.intp) + 1, minlength=len(categories) + 1)[1:] > 0
    if not is_used.all():
        codes = np.append(np.cumsum(is_used) - 1, -1)[codes]
    return read_factorized(codes, categories[is_used].tolist(), declared=True, ordered=ordered)


def _read_arrow_dictionary(array: Any) -> Column:
    """Read a dictionary array that `normalize_arrow_column` returned."""
    values = nw.from_native(pa.chunked_array([array.dictionary]), series_only=True)
    categories = list(time_to_duration(values)) if values.dtype == nw.Time else values.to_list()
    return _read_category_codes(
        array.indices.cast(pa.int32()).fill_null(-1).to_numpy(),
        pd.Index(to_object_array(categories), dtype=object),
        ordered=array.type.ordered,
    )


def time_to_duration(series: nw.Series[Any]) -> Array:
    """Times of day as durations since midnight. `datetime.time` would drop the nanoseconds."""
    nanoseconds = series.cast(nw.Time).cast(nw.Int64).fill_null(np.iinfo(np.int64).min)
    return np.asarray(nanoseconds.to_numpy().view("m8[ns]"))


def _read_narwhals(series: nw.Series[Any], description: str) -> Column:
    dtype = series.dtype
    if dtype.is_float():
        return _read_primitive(series.to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return _read_primitive(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return _read_primitive(filled.to_numpy(), series.is_null().to_numpy())
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return read_times(series.to_numpy(), getattr(dtype, "time_zone", None))
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        return _read_arrow_dictionary(series.to_native().combine_chunks())
    if dtype == nw.Time:
        return read_times(time_to_duration(series))
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        return _read_numpy(to_object_array(series.to_list()), description)
    text = series.cast(nw.String)
    is_ordered = isinstance(dtype, nw.Enum)
    uniques = list(dtype.categories) if is_ordered else text.drop_nulls().unique().to_list()  # type: ignore[attr-defined]
    if not uniques:
        return Column(np.full(len(series), np.nan))
    ranks = list(range(len(uniques)))
    codes = text.replace_strict(uniques, ranks, default=-1, return_dtype=nw.Int64).to_numpy()
    if dtype == nw.String:
        return read_factorized(codes, uniques)
    return _read_category_codes(codes, pd.Index(uniques, dtype=object), ordered=is_ordered)
