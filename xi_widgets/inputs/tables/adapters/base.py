"""The interface through which every table library is read and its tables are rebuilt."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from xi_widgets.utils.arrays import Array, Ints

# A range selects every row without allocating an array.
type RowIndices = Ints | range
type Selector = slice | Ints


@dataclass(frozen=True, eq=False)
class TableAdapter(ABC):
    """Read-only access to the user's table, `native`.

    `index` is None unless the table has row labels. `is_1d` is set for a series or a 1-D array.
    `parse_warnings` describe suspected parse errors that are too uncertain to raise.
    """

    # Whether the library's tables have column names and one dtype per column.
    has_names: ClassVar[bool] = True

    native: Any
    names: pd.Index
    index: pd.Index | None = None
    is_1d: bool = False
    parse_warnings: tuple[str, ...] = ()

    @property
    def row_count(self) -> int:
        return int(self.native.shape[0])

    @property
    def column_count(self) -> int:
        return len(self.names)

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """One row's (height, width[, channels]) for a stack of images; else None."""
        return None

    @abstractmethod
    def get_primitive_dtypes(self) -> list[Any]:
        """Per column: its numpy dtype, a string if it is sparse, or None if it needs a reader."""

    @abstractmethod
    def get_column(self, index: int, rows: Selector) -> Any:
        """One column, in a type that `read_column` accepts."""

    @abstractmethod
    def get_matrix(self, columns: slice, rows: Selector) -> Any:
        """Adjacent primitive or sparse columns as (rows, columns), a view where possible."""

    @abstractmethod
    def copy_batch(self, rows: Selector, columns: Ints, names: Sequence[Hashable] | None) -> Any:
        """A copy in the native type, with its columns renamed to `names` if given."""

    @abstractmethod
    def gather(self, row_indices: Ints) -> Any:
        """A native table whose entry (i, j) is row `row_indices[i, j]` of column j."""

    @abstractmethod
    def from_matrix(self, values: Array) -> Any:
        """A table with this table's library and columns, from (rows, columns) `values`."""

    def to_matrix(self) -> Array:
        """All values as a dense (rows, columns) array, a view where possible."""
        return np.asarray(self.get_matrix(slice(0, self.column_count), slice(None)))

    def to_frame(
        self, names: pd.Index | None = None, index: pd.Index | None = None
    ) -> pd.DataFrame:
        """A pandas copy. `names` and `index` default to the table's labels."""
        frame = self._copy_to_pandas()
        frame.columns = self.names if names is None else names
        if index is not None:
            frame.index = index
        return frame

    def _copy_to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame(self.to_matrix())

    def concatenate(self, tables: Sequence[TableAdapter]) -> TableAdapter:
        """The rows of `tables`, each column in this table's dtype unless that changes a value."""
        raise NotImplementedError(f"{type(self).__name__} has no per-column dtypes.")

    def is_single_array(self, columns: slice) -> bool:
        """Whether `get_matrix` returns `columns` without copying."""
        return False

    def prepare_batches(self, *, as_matrix: bool) -> Self:
        """An adapter for repeated `copy_batch` calls, which return 2-D batches if `as_matrix`."""
        return replace(self, is_1d=self.is_1d and not as_matrix)


def selects_all(rows: Selector) -> bool:
    """Return whether `rows` is `slice(None)`."""
    return isinstance(rows, slice) and rows == slice(None)


def to_selector(indices: RowIndices) -> Selector:
    """Convert consecutive `indices` to a slice, which selects without copying."""
    if isinstance(indices, range):
        return slice(indices.start, indices.stop, indices.step)
    if len(indices) and (np.diff(indices) == 1).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


def split_by_column(row_indices: Ints) -> Ints:
    """(rows, columns) indices as one contiguous array per column."""
    return row_indices.T.astype(np.intp, order="C")
