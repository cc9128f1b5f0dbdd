"""Count tables that store only the occupied cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.utils.arrays import Array, Floats, Ints
from xi_widgets.utils.limits import check_table_size


@dataclass(frozen=True, eq=False)
class SparseCountTable:
    """The occupied cells' ascending `flat_indices`, row counts, and one table per row value."""

    flat_indices: Ints
    row_counts: Ints
    tables: Sequence[Floats]

    @classmethod
    def from_flat_indices(cls, row_flat_indices: Ints, row_values: Sequence[RowValues]) -> Self:
        """Count rows by `row_flat_indices`: (row_count,), or (n, row_count) for n per row."""
        flat_indices, codes, row_counts = np.unique(
            row_flat_indices, return_inverse=True, return_counts=True
        )
        check_table_size(
            len(flat_indices), max((values.class_count for values in row_values), default=1)
        )
        tables = [values.sum_by_code(codes, len(flat_indices)) for values in row_values]
        return cls(flat_indices.astype(np.int64), row_counts, tables)

    @classmethod
    def from_dense(cls, dense_tables: Sequence[Floats]) -> Self:
        """Drop the empty cells of `dense_tables`: the row counts, followed by the tables."""
        row_counts, *tables = dense_tables
        flat_indices = np.flatnonzero(row_counts)
        return cls(
            flat_indices,
            row_counts[flat_indices].astype(np.int64),
            [table.take(flat_indices, axis=0) for table in tables],
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Add up tables that were counted on disjoint sets of rows."""
        flat_indices = np.unique(np.concatenate([part.flat_indices for part in parts]))
        part_indices = [np.searchsorted(flat_indices, part.flat_indices) for part in parts]

        def sum_tables(tables: Sequence[Array]) -> Array:
            sums = np.zeros((len(flat_indices), *tables[0].shape[1:]), tables[0].dtype)
            for indices, table in zip(part_indices, tables, strict=True):
                sums[indices] += table
            return sums

        tables = [
            sum_tables(part_tables)
            for part_tables in zip(*(part.tables for part in parts), strict=True)
        ]
        return cls(flat_indices, sum_tables([part.row_counts for part in parts]), tables)
