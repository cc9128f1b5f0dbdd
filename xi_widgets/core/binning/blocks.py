"""Feature values, stored in blocks of adjacent features that are processed together."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
lazy from scipy.sparse import csc_array

from xi_widgets.core.binning.argsort import argsort_by_group
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Bools, Ints, expand_offsets
from xi_widgets.utils.transpose import transpose_tiled


@dataclass(frozen=True, eq=False)
class DenseBlock:
    """Features of one numeric dtype, as a (feature_count, row_count) array.

    Floats mark a missing value with NaN. Integers mark it in `missing`, and so keep their
    precision. A `categorical` block gets one cell per value at every K.
    """

    values: Array
    missing: Bools | None = None
    categorical: bool = False

    @property
    def feature_count(self) -> int:
        return len(self.values)

    def take_rows(self, row_indices: Ints) -> Self:
        missing = None if self.missing is None else self.missing.take(row_indices, axis=1)
        return replace(self, values=self.values.take(row_indices, axis=1), missing=missing)

    def slice_features(self, start: int, stop: int) -> Self:
        missing = None if self.missing is None else self.missing[start:stop]
        return replace(self, values=self.values[start:stop], missing=missing)

    def get_column(self, index: int) -> tuple[Array, Bools]:
        """Return the values and the missing mask of feature `index`, both (row_count,)."""
        values = self.values[index]
        return values, np.isnan(values) if self.missing is None else self.missing[index]


@dataclass(frozen=True, eq=False)
class SortedEntries:
    """The `order` that sorts a sparse block's entries by feature and value, and their runs.

    `is_run_start` has one more item, for the end. `zero_runs` are the runs of implicit zeros.
    """

    order: Ints
    is_run_start: Bools
    zero_runs: Ints


@dataclass(frozen=True, eq=False)
class SparseBlock:
    """A (row_count, feature_count) CSC matrix with no duplicate entry and no stored zero."""

    matrix: csc_array
    categorical: bool = False

    @property
    def feature_count(self) -> int:
        return int(self.matrix.shape[1])

    def take_rows(self, row_indices: Ints) -> Self:
        return replace(self, matrix=self.matrix[row_indices])

    def slice_features(self, start: int, stop: int) -> Self:
        return replace(self, matrix=self.matrix[:, start:stop])

    def get_column(self, index: int) -> tuple[Array, Bools]:
        """Return the values and the missing mask of feature `index`, both (row_count,)."""
        values = self.matrix[:, index : index + 1].toarray()[:, 0]
        return values, np.isnan(values)

    @property
    def features_with_zeros(self) -> Ints:
        return np.flatnonzero(np.diff(self.matrix.indptr) < self.matrix.shape[0])

    def get_entry_values(self) -> Array:
        """Return the stored values, followed by one 0 for each of `features_with_zeros`."""
        zeros = np.zeros(len(self.features_with_zeros), dtype=self.matrix.dtype)
        return np.concatenate([self.matrix.data, zeros])

    @cached_property
    def sorted_entries(self) -> SortedEntries:
        """The order of `get_entry_values`, kept so that another K needs no sort."""
        features = np.concatenate([expand_offsets(self.matrix.indptr), self.features_with_zeros])
        order, run_starts = argsort_by_group(self.get_entry_values(), features)
        is_run_start = np.zeros(len(order) + 1, dtype=bool)
        is_run_start[run_starts] = True
        zero_runs = np.searchsorted(run_starts, np.flatnonzero(order >= self.matrix.nnz))
        return SortedEntries(order.astype(np.min_scalar_type(len(order))), is_run_start, zero_runs)


type Block = DenseBlock | SparseBlock


def make_dense_blocks(
    values: Array, missing: Bools | None = None, *, categorical: bool = False
) -> list[DenseBlock]:
    """Copy (row_count, feature_count) `values`, in any memory order, into blocks."""
    combined = DenseBlock(
        transpose_tiled(values), None if missing is None else transpose_tiled(missing), categorical
    )
    # Larger blocks are faster on many rows, provided that every thread still gets one.
    block_values = min(max(tuning.BLOCK_VALUES, values.size // 8), 2 * tuning.BLOCK_VALUES)
    if len(values) < tuning.MIN_BUCKETING_ROWS:
        block_values = tuning.MAX_SORT_VALUES
    features_per_block = max(1, block_values // max(tuning.FEATURE_OVERHEAD_VALUES, len(values)))
    return [
        combined.slice_features(start, start + features_per_block)
        for start in range(0, combined.feature_count, features_per_block)
    ]


def make_sparse_blocks(matrix: csc_array, *, categorical: bool = False) -> list[SparseBlock]:
    """Copy a (row_count, feature_count) sparse `matrix`, in any format, into blocks."""
    combined = SparseBlock(csc_array(matrix, copy=True), categorical)
    combined.matrix.sum_duplicates()
    combined.matrix.eliminate_zeros()
    cumulative_cost = combined.matrix.indptr[:-1] + np.arange(combined.feature_count)
    starts = np.unique(cumulative_cost // tuning.BLOCK_VALUES, return_index=True)[1].tolist()
    return [
        combined.slice_features(start, stop)
        for start, stop in pairwise([*starts, combined.feature_count])
    ]
