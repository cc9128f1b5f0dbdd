"""The adapter for scipy sparse matrices."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from xi_widgets.inputs.tables.adapters.base import Selector, TableAdapter, selects_all, to_selector
from xi_widgets.utils.arrays import Array, Ints

MAX_DENSE_VALUES = 100_000_000


class SparseAdapter(TableAdapter):
    """A CSR or CSC matrix."""

    has_names = False

    def get_primitive_dtypes(self) -> list[Any]:
        return ["sparse"] * self.column_count

    def get_column(self, index: int, rows: Selector) -> Any:
        return self.get_matrix(slice(index, index + 1), rows).toarray()[:, 0]

    def get_matrix(self, columns: slice, rows: Selector) -> Any:
        matrix = self.native
        if columns.stop - columns.start < self.column_count:
            matrix = matrix[:, columns]
        return matrix if selects_all(rows) else matrix[rows]

    def copy_batch(self, rows: Selector, columns: Ints, names: Sequence[Hashable] | None) -> Any:
        return self.native[rows][:, to_selector(columns)].copy()

    def gather(self, row_indices: Ints) -> Any:
        return self.from_matrix(np.take_along_axis(self._dense_matrix, row_indices, axis=0))

    @cached_property
    def _dense_matrix(self) -> Array:
        return self.to_matrix()

    def from_matrix(self, values: Array) -> Any:
        return type(self.native)(values)

    def to_matrix(self) -> Array:
        if self.row_count * self.column_count > MAX_DENSE_VALUES:
            raise ValueError(
                f"{self.row_count:,} sparse rows of {self.column_count:,} features exceed the "
                f"limit of {MAX_DENSE_VALUES:,} values for a dense copy. Pass fewer rows."
            )
        return np.asarray(self.native.toarray())
