"""Two-way count tables for many pairs of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.sparse_table import SparseCountTable
from xi_widgets.utils.arrays import (
    Floats,
    Ints,
    compute_offsets,
    expand_offsets,
    make_chunk_slices,
    select_groups,
    sum_last_axis,
)


@dataclass(frozen=True, eq=False)
class FeaturePairs:
    """Pair i is the features `first[i]` and `second[i]`. Feature f has `cell_counts[f]` cells."""

    first: Ints
    second: Ints
    cell_counts: Ints

    def __len__(self) -> int:
        return len(self.first)

    @property
    def joint_cell_counts(self) -> Ints:
        """The number of joint cells of each pair, occupied or not."""
        return self.cell_counts[self.first] * self.cell_counts[self.second]

    def take_pairs(self, pair_indices: Ints | slice) -> FeaturePairs:
        return FeaturePairs(self.first[pair_indices], self.second[pair_indices], self.cell_counts)


@dataclass(frozen=True, eq=False)
class PairTables:
    """The occupied joint cells of `pairs`, ragged by `offsets`, with a table per row value."""

    pairs: FeaturePairs
    offsets: Ints
    first_cells: Ints
    second_cells: Ints
    row_counts: Ints
    tables: Sequence[Floats]

    @classmethod
    def from_sparse_table(cls, pairs: FeaturePairs, occupied: SparseCountTable) -> Self:
        dense_offsets = compute_offsets(pairs.joint_cell_counts)
        offsets = np.searchsorted(occupied.flat_indices, dense_offsets)
        pair = expand_offsets(offsets)
        cells = np.divmod(
            occupied.flat_indices - dense_offsets[pair], pairs.cell_counts[pairs.second][pair]
        )
        return cls(pairs, offsets, *cells, occupied.row_counts, occupied.tables)

    def take_pairs(self, pair_indices: Ints) -> PairTables:
        cells, offsets = select_groups(self.offsets, pair_indices)
        return PairTables(
            self.pairs.take_pairs(pair_indices),
            offsets,
            self.first_cells[cells],
            self.second_cells[cells],
            self.row_counts[cells],
            [table[cells] for table in self.tables],
        )


@dataclass(frozen=True, eq=False)
class PairSample:
    """Pair tables of a set of rows, with the codes and values of those rows or of a sample."""

    pair_tables: PairTables
    codes: Ints
    row_values: Sequence[RowValues]


def count_pairs_dense(
    codes: Ints, pairs: FeaturePairs, row_values: Sequence[RowValues]
) -> list[Floats]:
    """Return each joint cell's row count, then a (joint cells, class_count) table per value.

    `codes` is (feature_count, row_count). Pairs are concatenated, and the index within one is
    `first_cell * cell_counts[second] + second_cell`. Results are additive over sets of rows.
    """
    tables = [_count_in_batches(codes, pairs, values) for values in row_values]
    for values, table in zip(row_values, tables, strict=True):
        if values.is_labels and values.weights is None:
            return [sum_last_axis(table), *tables]
    return [
        _count_in_batches(codes, pairs, RowValues(np.zeros(codes.shape[1], np.uint8), 1))[:, 0],
        *tables,
    ]


def count_pairs_sparse(
    codes: Ints, pairs: FeaturePairs, row_values: Sequence[RowValues]
) -> SparseCountTable:
    """Count the occupied joint cells, allocating no empty ones if they far outnumber the rows."""
    if pairs.joint_cell_counts.sum() <= 2 * len(pairs) * codes.shape[1]:
        return SparseCountTable.from_dense(count_pairs_dense(codes, pairs, row_values))
    return SparseCountTable.from_flat_indices(_compute_flat_indices(codes, pairs), row_values)


def compute_pair_tables(
    codes: Ints, pairs: FeaturePairs, row_values: Sequence[RowValues]
) -> PairTables:
    """Return the tables of `pairs` from (feature_count, row_count) cell `codes`."""
    return PairTables.from_sparse_table(pairs, count_pairs_sparse(codes, pairs, row_values))


def count_occupied_cells(codes: Ints, pairs: FeaturePairs) -> Ints:
    """Return the number of occupied joint cells of each pair."""
    return np.diff(compute_pair_tables(codes, pairs, []).offsets)


def _compute_flat_indices(codes: Ints, pairs: FeaturePairs) -> Ints:
    """Return the (pair_count, row_count) flat index of each row's joint cell."""
    offsets = compute_offsets(pairs.joint_cell_counts)
    index_dtype = np.min_scalar_type(offsets[-1]) if offsets[-1] < 1 << 32 else np.dtype(np.int64)
    flat_indices = codes[pairs.first].astype(index_dtype)
    flat_indices *= pairs.cell_counts[pairs.second, None].astype(index_dtype)
    flat_indices += codes[pairs.second].astype(index_dtype, copy=False)
    flat_indices += offsets[:-1, None].astype(index_dtype)
    return flat_indices


def _count_in_batches(codes: Ints, pairs: FeaturePairs, values: RowValues) -> Floats:
    """Return the dense table of `values`, counting a batch of pairs per numpy call."""
    batches = [
        pairs.take_pairs(chunk) for chunk in make_chunk_slices(len(pairs), codes.shape[1] // 2 + 1)
    ]
    return np.concatenate(
        [
            values.sum_by_code(
                _compute_flat_indices(codes, batch), int(batch.joint_cell_counts.sum())
            )
            for batch in batches
        ]
    )
