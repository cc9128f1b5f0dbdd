"""The values of several tables, from which rows are recombined column by column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.inputs.tables.adapters import PandasAdapter, RecordAdapter, TableAdapter
from xi_widgets.inputs.tables.readers import is_primitive_dtype
from xi_widgets.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class ValuePool:
    """(rows, features) `entries`, and `to_table`, which converts any such array to a native table.

    If all columns share a dtype, the entries are the values. Otherwise they are row indices into
    `source`.
    """

    entries: Array
    to_table: Callable[[Array], Any]
    source: TableAdapter | None = None

    @classmethod
    def from_tables(cls, tables: Sequence[TableAdapter], template: TableAdapter) -> Self:
        """Pool `tables`, whose columns match, in `template`'s dtypes where that is lossless."""
        if not template.has_names or all(map(_has_one_primitive_dtype, {*tables, template})):
            matrices = [table.to_matrix() for table in tables]
            dtype = (matrices[0] if template is tables[0] else template.to_matrix()).dtype
            can_cast = all(_can_cast(matrix, dtype, template.has_names) for matrix in matrices)
            entries = np.concatenate(matrices, dtype=dtype if can_cast else None, casting="unsafe")
            return cls(entries, template.from_matrix)
        if list(tables) != [template]:
            source = template.concatenate(tables)
        elif isinstance(template, RecordAdapter):
            source = PandasAdapter(template.to_frame(), template.names)
        else:
            source = replace(template, is_1d=False)
        row_indices = np.arange(source.row_count, dtype=np.int32)[:, None]
        shape = source.row_count, source.column_count
        return cls(np.broadcast_to(row_indices, shape), source.gather, source)

    def sort_entries(self) -> Array:
        """The entries with each feature sorted independently, so that a quantile is a row."""
        if self.source is not None:
            columns = [self.source.get_column(i, slice(None)) for i in range(self.entries.shape[1])]
        elif self.entries.dtype == object:
            columns = list(self.entries.T)
        else:
            return np.sort(self.entries, axis=0)
        ranks = [pd.factorize(np.asarray(column), sort=True)[0] for column in columns]
        return np.take_along_axis(self.entries, np.argsort(ranks, kind="stable").T, axis=0)


def _has_one_primitive_dtype(table: TableAdapter) -> bool:
    dtypes = set(table.get_primitive_dtypes())
    return len(dtypes) == 1 and is_primitive_dtype(dtypes.pop())


def _can_cast(values: Array, dtype: np.dtype[Any], is_frame: bool) -> bool:
    """Return whether `values` may be converted to `dtype`.

    A frame keeps its dtype if that is lossless. In arrays, floats stay floats, as in numpy.
    """
    if values.dtype == dtype:
        return True
    if not (is_primitive_dtype(values.dtype) and is_primitive_dtype(dtype)):
        return False
    if not is_frame and values.dtype.kind == "f" != dtype.kind:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array_equal(values.astype(dtype), values, equal_nan=True)
