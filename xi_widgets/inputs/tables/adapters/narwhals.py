"""The adapter for polars, pyarrow and the other libraries that narwhals supports."""

from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals.stable.v2 as nw

from xi_widgets.inputs.tables.adapters.base import (
    Selector,
    TableAdapter,
    selects_all,
    split_by_column,
    to_selector,
)
from xi_widgets.inputs.tables.adapters.series import build_series, to_series
from xi_widgets.inputs.tables.arrow import build_arrow_column
from xi_widgets.inputs.tables.readers import time_to_duration
from xi_widgets.utils.arrays import Array, Ints


class NarwhalsAdapter(TableAdapter):
    """A table that narwhals supports, such as polars or pyarrow. `native` is its wrapper."""

    @cached_property
    def _columns(self) -> list[Any]:
        return list(self.native.iter_columns())

    def get_primitive_dtypes(self) -> list[Any]:
        floats = {nw.Float64: np.dtype("f8"), nw.Float32: np.dtype("f4")}
        integers = {
            getattr(nw, f"{name}{8 * byte_count}"): np.dtype(f"{code}{byte_count}")
            for name, code in (("Int", "i"), ("UInt", "u"))
            for byte_count in (1, 2, 4, 8)
        }
        dtypes = [type(dtype) for dtype in self.native.schema.dtypes()]
        if integers.keys().isdisjoint(dtypes):
            return list(map(floats.get, dtypes))
        return [
            (floats if null_count else floats | integers).get(dtype)
            for dtype, null_count in zip(dtypes, self.native.null_count().row(0), strict=True)
        ]

    def get_column(self, index: int, rows: Selector) -> Any:
        series = self.native[:, int(index)]
        return series if selects_all(rows) else series[rows]

    def get_matrix(self, columns: slice, rows: Selector) -> Any:
        return self.native[:, columns].to_numpy()[rows]

    def copy_batch(self, rows: Selector, columns: Ints, names: Sequence[Hashable] | None) -> Any:
        batch = self.native[rows, :][:, to_selector(columns)].clone()
        if names is not None:
            batch = batch.rename(dict(zip(batch.columns, names, strict=True)))
        return (batch[:, 0] if self.is_1d else batch).to_native()

    def gather(self, row_indices: Ints) -> Any:
        pairs = zip(self._columns, split_by_column(row_indices), strict=True)
        frame = self._build_frame([column[rows] for column, rows in pairs])
        return (frame[:, 0] if self.is_1d else frame).to_native()

    def from_matrix(self, values: Array) -> Any:
        return self._build_frame(list(np.ascontiguousarray(values.T))).to_native()

    def _copy_to_pandas(self) -> pd.DataFrame:
        arrays = [
            time_to_duration(column) if column.dtype == nw.Time else column.to_numpy()
            for column in self._columns
        ]
        return pd.DataFrame(dict(enumerate(arrays)))

    def concatenate(self, tables: Sequence[TableAdapter]) -> TableAdapter:
        columns = [
            _concatenate_columns(
                [to_series(t.get_column(index, slice(None))) for t in tables], template
            )
            for index, template in enumerate(self._columns)
        ]
        return NarwhalsAdapter(self._build_frame(columns), self.names)

    def _build_frame(self, columns: list[Any]) -> Any:
        named_columns = dict(zip(self.native.columns, columns, strict=True))
        return nw.from_dict(named_columns, backend=self.native.implementation)


def _concatenate_columns(columns: list[Any], template: Any) -> Any:
    """Concatenate `columns` into a series like `template`, in its dtype if that is lossless."""
    dtype, backend = template.dtype, template.implementation
    # Python's date and time types would drop the nanoseconds.
    if dtype.is_temporal() and all(
        isinstance(column, nw.Series) and column.implementation == backend and column.dtype == dtype
        for column in columns
    ):
        return nw.concat([column.cast(dtype).alias("").to_frame() for column in columns])[:, 0]
    # Only float columns distinguish NaN from null.
    keeps_nan = dtype.is_float()
    values = [
        None if pd.isna(value) and not (keeps_nan and isinstance(value, float)) else value
        for column in columns
        for value in column.to_list()
    ]
    return build_series(partial(_create_series, template), values, dtype)


def _create_series(template: Any, values: list[Any], dtype: Any = None) -> Any:
    """A series in `template`'s library. `dtype` is that of `template`, or None to infer one."""
    if dtype is not None and template.implementation.is_pyarrow():
        # One narwhals dtype covers several Arrow types, and has no category order.
        return nw.from_native(build_arrow_column(values, template.to_native()), series_only=True)
    return nw.new_series(template.name, values, dtype, backend=template.implementation)
