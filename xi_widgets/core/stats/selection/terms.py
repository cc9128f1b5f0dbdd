"""The terms of the additive model: functions of one feature's cells, or of a pair's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from xi_widgets.core.binning.dispatch import bin_values
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.associations import CodedFeature
from xi_widgets.utils.arrays import Floats, Ints

MAX_CATEGORIES = 64
# Of `MAX_CATEGORIES`, the cells that hold the smaller categories of a feature with more.
_POOLED_CELL_COUNT = 16
_MAX_DEGREE = 32
# Leading columns that are tested alone, so that a simple effect costs few degrees of freedom.
_NESTED_COLUMN_COUNTS = (1, 3, 9)
_NESTED_PAIR_COLUMN_COUNTS = (1, 9)
_MAX_PAIR_DEGREE = 7
PAIR_CELL_COUNT = 25
_LINK_CELL_COUNT = 100
# Keeps a cell of negligible weight from making the basis singular.
_MIN_CELL_SHARE = 1e-12


@dataclass(frozen=True, eq=False)
class Term:
    """Centred columns that are constant within cells.

    Attributes
    ----------
    features
        One feature's index, or a pair's.
    codes
        (row_count,) cell indices.
    shares
        (cell_count,) shares of the total weight.
    basis
        (cell_count, column_count), simplest columns first.
    column_counts
        The numbers of leading columns that are tested, ending with all.
    """

    features: tuple[int, ...]
    codes: Ints
    shares: Floats
    basis: Floats
    column_counts: tuple[int, ...]

    @cached_property
    def gram(self) -> Floats:
        """The covariance matrix of the columns."""
        return np.asarray((self.basis.T * self.shares) @ self.basis)


@dataclass(frozen=True, eq=False)
class MainTerm(Term):
    """One feature's orthonormal polynomials in the cell index, or contrasts of its categories."""

    is_ordered: bool
    has_missing: bool

    @classmethod
    def from_feature(cls, index: int, feature: CodedFeature, weights: Floats | None) -> Self:
        """Build the term of a feature with two cells or more. Categories are sorted by weight."""
        codes, cell_count = feature.codes, feature.cell_count
        shares = np.bincount(codes, weights)
        shares = shares / shares.sum()
        if feature.is_ordered:
            value_count = cell_count - feature.has_missing
            degree = int(np.clip(np.sqrt(len(codes)) / 3, 3, _MAX_DEGREE))
            columns = np.zeros((cell_count, min(degree + 1, value_count)))
            columns[:value_count] = np.polynomial.legendre.legvander(
                np.linspace(-1, 1, value_count), columns.shape[1] - 1
            )
            columns[:, 0] = 1
            if feature.has_missing:
                indicator = np.arange(cell_count) == value_count
                columns = np.insert(columns, min(2, columns.shape[1]), indicator, axis=1)
        else:
            order = np.argsort(-shares, stable=True)
            codes, shares = np.argsort(order).astype(codes.dtype)[codes], shares[order]
            columns = np.eye(cell_count, k=1)
            columns[:, 0] = 1
        roots = np.sqrt(np.maximum(shares, _MIN_CELL_SHARE))[:, None]
        basis = np.ascontiguousarray((np.linalg.qr(columns * roots).Q / roots)[:, 1:])
        counts = _limit_column_counts(_NESTED_COLUMN_COUNTS, basis.shape[1])
        return cls((index,), codes, shares, basis, counts, feature.is_ordered, feature.has_missing)

    def merge_cells(self, max_count: int) -> Ints:
        """Map the cells to `max_count` ranges and the missing cell, or pool small categories."""
        cells = np.arange(len(self.shares))
        if not self.is_ordered:
            return np.minimum(cells, max_count - 1)
        value_count = len(cells) - self.has_missing
        return cells * min(max_count, value_count) // value_count

    @cached_property
    def pair_factor(self) -> tuple[Ints, Floats]:
        """The rows' codes and the basis with which this feature enters a pair."""
        degree = int(np.clip(len(self.codes) ** 0.2, 2, _MAX_PAIR_DEGREE))
        merged = self.merge_cells(PAIR_CELL_COUNT if self.is_ordered else degree + 1)
        basis, shares = self.basis[:, :degree], np.maximum(self.shares, _MIN_CELL_SHARE)
        sums = RowValues(basis, basis.shape[1], shares).sum_by_code(merged, int(merged[-1]) + 1)
        return merged.astype(np.uint16)[self.codes], sums / np.bincount(merged, shares)[:, None]


def build_pair_term(first: MainTerm, second: MainTerm, weights: Floats | None) -> Term:
    """Return the products of two features' leading columns, lowest degrees first."""
    (first_codes, first_basis), (second_codes, second_basis) = first.pair_factor, second.pair_factor
    codes = first_codes * len(second_basis) + second_codes
    degrees = np.maximum.outer(np.arange(first_basis.shape[1]), np.arange(second_basis.shape[1]))
    basis = np.kron(first_basis, second_basis)[:, np.argsort(degrees.ravel(), stable=True)]
    shares = np.bincount(codes, weights, len(basis))
    shares = shares / shares.sum()
    counts = _limit_column_counts(_NESTED_PAIR_COLUMN_COUNTS, basis.shape[1])
    return Term((*first.features, *second.features), codes, shares, basis - shares @ basis, counts)


def build_link_term(key: int, fitted: Floats, weights: Floats | None) -> Term:
    """Return polynomials in the rank of a model's `fitted` values. No feature has index `key`."""
    codes, cells = bin_values(fitted, _LINK_CELL_COUNT, weights)
    feature = CodedFeature(codes, len(cells.row_counts), True, False)
    return MainTerm.from_feature(key, feature, weights)


def pool_small_categories(feature: CodedFeature, target: Floats, folds: Ints) -> CodedFeature:
    """Return at most `MAX_CATEGORIES` cells: the largest categories, and pools of the others.

    A row's pool is a quantile range of its category's mean `target` in earlier `folds`. It does
    not depend on the row's own target, so the tests stay valid.
    """
    if feature.is_ordered or feature.cell_count <= MAX_CATEGORIES:
        return feature
    kept_count = MAX_CATEGORIES - _POOLED_CELL_COUNT
    size_ranks = np.argsort(np.argsort(-np.bincount(feature.codes), stable=True))
    codes = size_ranks[feature.codes]
    is_pooled, means = codes >= kept_count, np.zeros(len(codes))
    sums, counts = np.zeros(feature.cell_count), np.ones(feature.cell_count)
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        means[rows] = (sums / counts)[codes[rows]]
        sums += np.bincount(codes[rows], target[rows], len(sums))
        counts += np.bincount(codes[rows], minlength=len(sums))
    edges = np.quantile(means[is_pooled], np.arange(1, _POOLED_CELL_COUNT) / _POOLED_CELL_COUNT)
    codes[is_pooled] = kept_count + np.searchsorted(edges, means[is_pooled])
    return CodedFeature(codes, MAX_CATEGORIES, False, False).take_rows(slice(None))


def _limit_column_counts(counts: tuple[int, ...], column_count: int) -> tuple[int, ...]:
    return (*(count for count in counts if count < column_count), column_count)
