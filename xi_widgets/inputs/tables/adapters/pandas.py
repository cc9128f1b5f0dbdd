"""The adapter for pandas."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from xi_widgets.inputs.tables.adapters.base import (
    Selector,
    TableAdapter,
    selects_all,
    split_by_column,
    to_selector,
)
from xi_widgets.inputs.tables.adapters.series import build_series, to_series
from xi_widgets.inputs.tables.readers import is_primitive_dtype
from xi_widgets.utils.arrays import Array, Ints


class PandasAdapter(TableAdapter):
    """A `DataFrame`, or a `Series` held as a frame of one column."""

    def _select_columns(self, columns: int | Selector) -> Any:
        # `iloc[:, columns]` would first visit every column, for the `:`.
        return self.native.iloc(axis=1)[columns]

    @cached_property
    def _arrays(self) -> list[tuple[Any, Any]]:
        """Each column's backing array and dtype."""
        return [(series.array, series.dtype) for _, series in self.native.items()]

    def get_primitive_dtypes(self) -> list[Any]:
        dtypes = self.native.dtypes.tolist()
        primitive_dtypes = {dtype: _get_primitive_dtype(dtype) for dtype in set(dtypes)}
        return list(map(primitive_dtypes.get, dtypes))

    def get_column(self, index: int, rows: Selector) -> Any:
        series = self._select_columns(int(index))
        return series if selects_all(rows) else series.iloc[rows]

    def get_matrix(self, columns: slice, rows: Selector) -> Any:
        frame = self._select_columns(columns)
        if isinstance(self._select_columns(columns.start).dtype, pd.SparseDtype):
            return frame.sparse.to_coo().tocsc()[rows]
        return frame.to_numpy()[rows]

    def is_single_array(self, columns: slice) -> bool:
        # pandas returns views read-only, and copies writeable.
        probes = slice(columns.start, columns.start + 2), columns
        return not any(
            self._select_columns(probe).iloc[:1].to_numpy().flags.writeable for probe in probes
        )

    def copy_batch(self, rows: Selector, columns: Ints, names: Sequence[Hashable] | None) -> Any:
        batch = self.native.iloc[rows].iloc(axis=1)[to_selector(columns)].copy()
        if names is not None:
            batch.columns = pd.Index(names)
        return batch.iloc[:, 0] if self.is_1d else batch

    def gather(self, row_indices: Ints) -> Any:
        columns = [
            pd.Series(array.take(rows), dtype=dtype, copy=False)
            for (array, dtype), rows in zip(self._arrays, split_by_column(row_indices), strict=True)
        ]
        frame = self._build_frame(columns)
        return frame.iloc[:, 0] if self.is_1d else frame

    def from_matrix(self, values: Array) -> Any:
        return pd.DataFrame(values, columns=self.native.columns, copy=False)

    def _copy_to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(self.native)

    def concatenate(self, tables: Sequence[TableAdapter]) -> TableAdapter:
        columns = [
            _concatenate_columns(
                [to_series(t.get_column(index, slice(None))) for t in tables], dtype
            )
            for index, dtype in enumerate(self.native.dtypes)
        ]
        return PandasAdapter(self._build_frame(columns), self.names)

    def _build_frame(self, columns: list[pd.Series]) -> pd.DataFrame:
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        return frame.set_axis(self.native.columns, axis=1)


def _concatenate_columns(columns: list[Any], dtype: Any) -> Any:
    """Concatenate `columns` into a series, of `dtype` if lossless. New categories are appended."""
    is_categorical = isinstance(dtype, pd.CategoricalDtype)
    if not is_categorical and all(isinstance(c, pd.Series) and c.dtype == dtype for c in columns):
        return pd.concat(columns, ignore_index=True)
    values = [*column.to_list() for column in columns]
    if is_categorical:
        unseen = pd.Index(values).dropna().unique().difference(dtype.categories, sort=False)
        if len(unseen):
            dtype = pd.Categorical([], dtype=dtype).add_categories(unseen).dtype
    elif dtype.kind in "mM":
        values = [pd.array([v], dtype)[0] if isinstance(v, str) else v for v in values]
    return build_series(pd.Series, values, dtype)


def _get_primitive_dtype(dtype: Any) -> Any:
    """Return `dtype` if primitive, "sparse <subtype>" if sparse with fill value 0, or None."""
    if isinstance(dtype, pd.SparseDtype):
        has_zero_fill = pd.notna(dtype.fill_value) and dtype.fill_value == 0
        is_supported = has_zero_fill and is_primitive_dtype(dtype.subtype)
        return f"sparse {dtype.subtype}" if is_supported else None
    return dtype if is_primitive_dtype(dtype) else None
