"""The adapters for numpy arrays."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.inputs.tables.adapters.base import Selector, TableAdapter, to_selector
from xi_widgets.inputs.tables.adapters.pandas import PandasAdapter
from xi_widgets.inputs.tables.readers import is_primitive_dtype
from xi_widgets.utils.arrays import Array, Ints


class ArrayAdapter(TableAdapter):
    """A matrix, a 1-D array or a stack of images, whose columns are in channels-last order."""

    has_names = False

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        return tuple(self._channels_last.shape[1:]) if self.native.ndim > 2 else None

    @property
    def _channels_last(self) -> Array:
        array: Array = self.native
        is_channels_first = array.ndim == 4 and array.shape[1] <= 4 < array.shape[3]
        return np.moveaxis(array, 1, 3) if is_channels_first else array

    def get_primitive_dtypes(self) -> list[Any]:
        is_primitive = is_primitive_dtype(self.native.dtype) and not np.ma.is_masked(self.native)
        return [self.native.dtype if is_primitive else None] * self.column_count

    def get_column(self, index: int, rows: Selector) -> Any:
        array = self._channels_last if self.native.ndim > 1 else self.native[:, None]
        return array[:, *np.unravel_index(index, array.shape[1:])][rows]

    def get_matrix(self, columns: slice, rows: Selector) -> Any:
        return np.asarray(self._channels_last).reshape(self.row_count, -1)[rows, columns]

    def is_single_array(self, columns: slice) -> bool:
        return True

    def prepare_batches(self, *, as_matrix: bool) -> Self:
        return replace(self, native=self.native.reshape(self.row_count, -1)) if as_matrix else self

    def copy_batch(self, rows: Selector, columns: Ints, names: Sequence[Hashable] | None) -> Any:
        batch = self.native[rows]
        batch = (batch[:, to_selector(columns)] if batch.ndim == 2 else batch).copy()
        return batch if names is None or batch.ndim != 2 else _to_named_frame(batch, names)

    def gather(self, row_indices: Ints) -> Any:
        values = np.take_along_axis(self._channels_last.reshape(self.row_count, -1), row_indices, 0)
        return values[:, 0] if self.native.ndim == 1 else self.from_matrix(values)

    def from_matrix(self, values: Array) -> Any:
        if self.image_shape is None:
            return values
        images = values.reshape(-1, *self.image_shape)
        return images if images.shape[1:] == self.native.shape[1:] else np.moveaxis(images, 3, 1)

    def to_matrix(self) -> Array:
        if np.ma.is_masked(self.native):
            return self._copy_to_pandas().to_numpy()
        return super().to_matrix()

    def _copy_to_pandas(self) -> pd.DataFrame:
        # pandas converts masked entries to missing values.
        if np.ma.is_masked(self.native):
            return pd.DataFrame(self._channels_last.reshape(self.row_count, -1))
        return super()._copy_to_pandas()


class RecordAdapter(TableAdapter):
    """A structured array. Tables that are rebuilt from its values are pandas frames."""

    def get_primitive_dtypes(self) -> list[Any]:
        return [None] * self.column_count

    def get_column(self, index: int, rows: Selector) -> Any:
        return self.native[self.native.dtype.names[index]][rows]

    def get_matrix(self, columns: slice, rows: Selector) -> Any:
        return self._copy_to_pandas().iloc[rows, columns].to_numpy()

    def copy_batch(self, rows: Selector, columns: Ints, names: Sequence[Hashable] | None) -> Any:
        batch = self.native[[self.native.dtype.names[index] for index in columns]][rows].copy()
        return batch if names is None else _to_named_frame(batch, names)

    def gather(self, row_indices: Ints) -> Any:
        records = self.native[row_indices[:, 0]]
        for name, rows in zip(self.native.dtype.names, row_indices.T, strict=True):
            records[name] = self.native[name][rows]
        return records

    def from_matrix(self, values: Array) -> Any:
        return pd.DataFrame(values, columns=self.names, copy=False)

    def _copy_to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(self.native)

    def concatenate(self, tables: Sequence[TableAdapter]) -> TableAdapter:
        return PandasAdapter(self.to_frame(), self.names).concatenate(tables)


def _to_named_frame(array: Array, names: Sequence[Hashable]) -> pd.DataFrame:
    """Convert `array` for a model that selects its columns by name."""
    return pd.DataFrame(array).set_axis(pd.Index(names), axis=1).infer_objects()
