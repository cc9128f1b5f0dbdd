"""Sums of a row statistic by stratum, cell and bucket of dependent rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import Targets
from xi_widgets.utils.arrays import Floats, Ints

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class CodedRows:
    """All rows or one partition, with codes that agree between partitions.

    `get_codes` maps a feature index to the rows' cell indices.
    """

    targets: Targets
    stratum_codes: Ints
    get_codes: Callable[[int], Ints]


@dataclass(frozen=True, eq=False)
class BucketTable:
    """The occupied cells of one or more features within strata, in lexicographic order of `keys`.

    Attributes
    ----------
    keys
        (cell_count, 1 + feature_count): the stratum code, then each feature's cell index.
    sums
        (cell_count, bucket_count, column_count): Σ w y.
    squares
        (cell_count, square_count): sums over all buckets of a second statistic.
    is_complete
        False if the cells are a sample, because there were too many.
    """

    keys: Ints
    sums: Floats
    squares: Floats
    is_complete: bool

    def get_offsets(self, key_length: int) -> Ints:
        """Return the offsets of the runs of cells that share their first `key_length` keys."""
        is_start = np.any(self.keys[1:, :key_length] != self.keys[:-1, :key_length], axis=1)
        return np.concatenate([[0], np.flatnonzero(is_start) + 1, [len(self.keys)]])

    def take_cells(self, cells: Ints) -> Self:
        """Return the table of a sample of the cells."""
        keys, sums, squares = self.keys[cells], self.sums[cells], self.squares[cells]
        return replace(self, keys=keys, sums=sums, squares=squares, is_complete=False)


@dataclass(frozen=True, eq=False)
class BucketRequest:
    """The table of the crossed `features`, whose cells have these marginal `row_counts`.

    Of more than `max_cell_count` cells a sample is kept, which favours large cells. A cell's
    priority depends only on its key, so merged partitions give the same sample as all rows at once.
    """

    features: tuple[int, ...]
    row_counts: tuple[Ints, ...]
    max_cell_count: int

    def count_rows(
        self, rows: CodedRows, values: RowValues, squares: RowValues | None = None
    ) -> BucketTable:
        """Sum `values` by cell and bucket, and any `squares` by cell."""
        dependence = rows.targets.dependence
        assert dependence.buckets is not None
        keys, cells = _factorize([rows.stratum_codes, *map(rows.get_codes, self.features)])
        buckets, bucket_count = dependence.buckets, dependence.kind.bucket_count
        is_complete = len(keys) <= self.max_cell_count
        if not is_complete:
            kept = self._sample_cells(keys)
            new_indices = np.full(len(keys), -1)
            new_indices[kept] = np.arange(len(kept))
            row_indices = np.flatnonzero(new_indices[cells] >= 0)
            keys, cells, buckets = keys[kept], new_indices[cells[row_indices]], buckets[row_indices]
            values = values.take_rows(row_indices)
            squares = None if squares is None else squares.take_rows(row_indices)
        sums = values.sum_by_code(cells * bucket_count + buckets, len(keys) * bucket_count)
        return BucketTable(
            keys,
            sums.reshape(len(keys), bucket_count, -1),
            np.empty((len(keys), 0)) if squares is None else squares.sum_by_code(cells, len(keys)),
            is_complete,
        )

    def merge_tables(self, tables: Sequence[BucketTable]) -> BucketTable:
        """Return the table of the union of the rows of `tables`."""
        keys, cells = _factorize(list(np.concatenate([table.keys for table in tables]).T))
        sums = np.zeros((len(keys), *tables[0].sums.shape[1:]))
        squares = np.zeros((len(keys), tables[0].squares.shape[1]))
        boundaries = np.cumsum([len(table.keys) for table in tables[:-1]], dtype=int)
        for table, indices in zip(tables, np.split(cells, boundaries), strict=True):
            sums[indices] += table.sums
            squares[indices] += table.squares
        merged = BucketTable(keys, sums, squares, all(table.is_complete for table in tables))
        if len(keys) <= self.max_cell_count:
            return merged
        return merged.take_cells(self._sample_cells(keys))

    def _sample_cells(self, keys: Ints) -> Ints:
        """Return the sorted indices of the cells to keep.

        The hash of every prefix of a key enters its priority, so the sample keeps several cells of
        a stratum, which can be compared, rather than one cell of every stratum.
        """
        state, priority = np.zeros(len(keys), np.uint64), np.zeros(len(keys))
        for column in keys.T.astype(np.uint64):
            state = (state + column + np.uint64(1)) * _HASH_MULTIPLIER
            state = (state ^ (state >> np.uint64(32))) * _HASH_MULTIPLIER
            priority += np.log1p(state.astype(np.float64))
        for column, row_counts in zip(keys.T[1:], self.row_counts, strict=True):
            priority -= np.log(row_counts[column])
        return np.sort(np.argsort(priority, stable=True)[: self.max_cell_count])


def _factorize(columns: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Return the distinct rows of the non-negative `columns` in order, and each row's index."""
    row_count = len(columns[0])
    codes, code_count = np.zeros(row_count, np.int64), 1
    for column in columns:
        value_count = int(column.max()) + 1
        if value_count > 1:
            codes *= value_count
            codes += column
            code_count *= value_count
        if code_count > row_count:
            distinct, codes = np.unique_inverse(codes)
            code_count = len(distinct)
    representatives = np.full(code_count, -1)
    representatives[codes] = np.arange(row_count)
    is_occupied = representatives >= 0
    rows: Ints = representatives[is_occupied]
    keys = np.column_stack([column[rows] for column in columns])
    if not is_occupied.all():
        codes = (np.cumsum(is_occupied) - 1)[codes]
    return keys.astype(np.int64), codes
