"""The share of one feature's variance that the cells of another explain, without chance.

The share is 1 − (mean squared difference of two rows in one cell) / (that of any two rows). On
independent, unweighted rows it equals the adjusted R² of a one-way analysis of variance. Pairs
of rows in one bucket of dependent rows are left out, since they are similar in every feature.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy.sparse import csr_array

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.utils.arrays import Array, Floats, Ints, divide_or_zero, make_chunk_slices
from xi_widgets.utils.parallel import map_threads

# A larger (cells, categories) table is counted as a sparse matrix.
_MAX_DENSE_ENTRIES = 1 << 20
# Relative to the total weight, fewer degrees of freedom are rounding error.
_MIN_DEGREES = 1e-9


@dataclass(frozen=True, eq=False)
class CodedFeature:
    """Each row's cell, numbered without gaps. If `has_missing`, missing values are last."""

    codes: Ints
    cell_count: int
    is_ordered: bool
    has_missing: bool

    def take_rows(self, row_indices: Ints | slice) -> Self:
        """Select these rows, and drop the cells that become empty."""
        codes = self.codes[row_indices]
        is_occupied = np.bincount(codes, minlength=self.cell_count) > 0
        cell_count = int(is_occupied.sum())
        if cell_count < self.cell_count:
            codes = (np.cumsum(is_occupied) - 1)[codes]
        return replace(
            self,
            codes=codes.astype(np.min_scalar_type(cell_count)),
            cell_count=cell_count,
            has_missing=bool(self.has_missing and is_occupied[-1]),
        )


def compute_association_matrix(
    first: Sequence[CodedFeature],
    second: Sequence[CodedFeature],
    weights: Floats | None,
    buckets: Ints | None,
) -> Floats:
    """Return, for each feature of `first` and of `second`, the larger share that one explains."""
    forward = _compute_shares(first, second, weights, buckets)
    backward = forward if first is second else _compute_shares(second, first, weights, buckets)
    return np.asarray(np.maximum(forward, backward.T).clip(0, 1).round(12))


def _compute_shares(
    predictors: Sequence[CodedFeature],
    responses: Sequence[CodedFeature],
    weights: Floats | None,
    buckets: Ints | None,
) -> Floats:
    """Return the (predictors, responses) shares of variance explained."""
    vectors = _ResponseVectors(responses, weights)
    constant = CodedFeature(np.zeros(len(responses[0].codes), np.uint8), 1, False, False)
    totals = vectors.compute_variances(constant, None)
    assert totals is not None
    bucket_totals = None if buckets is None else vectors.compute_variances(constant, buckets)

    def compute_row(predictor: CodedFeature) -> Floats:
        # A feature that is nested in the buckets names them, so its rows are compared within them.
        for units, total in ((buckets, bucket_totals), (None, totals)):
            if (
                total is not None
                and predictor.cell_count > 1
                and (within := vectors.compute_variances(predictor, units)) is not None
            ):
                return divide_or_zero(total - within, total * vectors.is_varying)
        return np.zeros(len(responses))

    return np.array(map_threads(compute_row, predictors, "Comparing features"))


class _ResponseVectors:
    """Features as vectors per row: a one-hot category, or a rank and a missing indicator."""

    def __init__(self, features: Sequence[CodedFeature], weights: Floats | None) -> None:
        self._features = features
        self._row_count = len(features[0].codes)
        self._weights = weights
        self._row_weights = np.ones(self._row_count) if weights is None else weights
        self.is_varying = np.array([feature.cell_count > 1 for feature in features])
        is_one_hot = np.array([not f.is_ordered and f.cell_count > 2 for f in features])
        self._one_hot_indices = np.flatnonzero(is_one_hot).tolist()
        columns = [
            (index, cell_values)
            for index in np.flatnonzero(~is_one_hot).tolist()
            for cell_values in _compute_cell_values(features[index], weights)
        ]
        self._column_features = np.array([index for index, _ in columns], dtype=np.intp)
        self._values = np.empty((self._row_count, len(columns)))
        for rows in make_chunk_slices(self._row_count, len(columns), 1 << 18) if columns else ():
            chunk = [
                cell_values.take(features[index].codes[rows]) for index, cell_values in columns
            ]
            self._values[rows] = np.array(chunk).T

    def compute_variances(self, predictor: CodedFeature, buckets: Ints | None) -> Floats | None:
        """Return each feature's variance within the cells, from rows in different `buckets`.

        Without `buckets`, each row is its own. The result is None if no cell spans two.
        """
        codes, weights = predictor.codes, self._row_weights
        cell_weights = np.bincount(codes, weights)
        if buckets is None:
            same_weights = np.bincount(codes, None if self._weights is None else weights**2)
            degrees = np.sum(cell_weights - same_weights / cell_weights)
            scatter = self._total_squares
        else:
            bucket_count = int(buckets.max()) + 1
            keys, parts = np.unique_inverse(codes.astype(np.intp) * bucket_count + buckets)
            part_factors = 1 / cell_weights[keys // bucket_count]
            row_factors = weights * (1 - np.bincount(parts, weights) * part_factors)[parts]
            degrees = row_factors.sum()
            scatter = self._sum_squares(row_factors) + self._sum_squared_sums(parts, part_factors)
        if degrees <= _MIN_DEGREES * self._row_count:
            return None
        return np.asarray((scatter - self._sum_squared_sums(codes, 1 / cell_weights)) / degrees)

    @cached_property
    def _total_squares(self) -> Floats:
        return self._sum_squares(self._row_weights)

    def _sum_squares(self, row_factors: Floats) -> Floats:
        """Return, by feature, Σ factor · ‖vector‖² over the rows."""
        sums = self._sum_columns(np.einsum("r,rc,rc->c", row_factors, self._values, self._values))
        sums[self._one_hot_indices] = row_factors.sum()
        return sums

    def _sum_squared_sums(self, codes: Ints, factors: Floats) -> Floats:
        """Return, by feature, Σ factor · ‖Σ weight · vector‖² over the sets of equal `codes`."""
        sums = np.zeros(len(self._features))
        if column_count := len(self._column_features):
            values = RowValues(self._values, column_count, self._weights)
            table = values.sum_by_code(codes, len(factors))
            sums = self._sum_columns(np.einsum("k,kc,kc->c", factors, table, table))
        for index in self._one_hot_indices:
            feature = self._features[index]
            shape = len(factors), feature.cell_count
            if shape[0] * shape[1] <= _MAX_DENSE_ENTRIES:
                table = RowValues(feature.codes, shape[1], self._weights).sum_by_code(
                    codes, shape[0]
                )
                sums[index] = np.einsum("k,kc,kc->", factors, table, table)
            else:
                counts = csr_array((self._row_weights, (codes, feature.codes)), shape)
                sums[index] = factors @ counts.power(2).sum(axis=1)
        return sums

    def _sum_columns(self, values: Array) -> Floats:
        return np.bincount(self._column_features, values, len(self._features)).astype(np.float64)


def compute_mid_ranks(weights: Array) -> Floats:
    """Return the centred mid-ranks, between −1/2 and 1/2, of ordered cells with these `weights`."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum() - 0.5)


def _compute_cell_values(feature: CodedFeature, weights: Floats | None) -> list[Floats]:
    """Return each cell's mid-rank and, if there are missing values, their indicator."""
    cell_weights = np.bincount(feature.codes, weights)
    if not feature.has_missing or feature.cell_count <= 2:
        return [compute_mid_ranks(cell_weights)]
    # The indicator's scale makes a missing value as far from the median as the extremes are.
    indicator = np.append(np.zeros(feature.cell_count - 1), 0.5)
    return [np.append(compute_mid_ranks(cell_weights[:-1]), 0), indicator]
