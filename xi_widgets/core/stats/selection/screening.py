"""Approximate scores of many candidates against a model's residuals, to order their exact tests."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from xi_widgets.core.stats.selection.additive_model import AdditiveModel, Regression
from xi_widgets.core.stats.selection.terms import MainTerm
from xi_widgets.utils.arrays import (
    Array,
    Floats,
    compute_offsets,
    divide_or_zero,
    make_chunk_slices,
    sum_groups,
)
from xi_widgets.utils.parallel import map_items

# Bounds rows × target columns × (feature columns)², which keeps one screen to about a second.
_MAX_PAIR_OPERATIONS = 10_000_000_000
_MAX_PAIR_COLUMNS = 1500
_ORDERED_COLUMN_COUNT = 3
_CATEGORY_COLUMN_COUNT = 7
_CHUNK_VALUES = 1 << 19


def screen_terms(model: AdditiveModel, terms: Sequence[MainTerm]) -> Floats:
    """Return each term's largest z-score, ignoring its overlap with the model."""
    whitening, rank = model.whitening
    residuals = model.regression.apply_weights(model.residuals) @ whitening
    regression = Regression(residuals, None)

    def compute_score(term: MainTerm) -> float:
        covariance = regression.compute_covariance(term, residuals)
        counts = np.array(term.column_counts)
        statistics = np.cumsum(np.sum(covariance**2, axis=1))[counts - 1]
        return float(_compute_z_scores(statistics, counts * rank).max())

    return np.array(map_items(compute_score, terms, len(residuals)))


def count_pairable_terms(model: AdditiveModel, terms: Sequence[MainTerm]) -> int:
    """Return how many of the leading `terms` `screen_pairs` takes within its cost limit."""
    max_columns = min(isqrt(_MAX_PAIR_OPERATIONS // model.residuals.size), _MAX_PAIR_COLUMNS)
    column_counts = np.cumsum([_get_columns(term).shape[1] for term in terms])
    return int(np.searchsorted(column_counts, max_columns, side="right"))


def screen_pairs(model: AdditiveModel, terms: Sequence[MainTerm]) -> Floats:
    """Return the (terms, terms) z-scores of the products of two terms' leading columns."""
    whitening, rank = model.whitening
    bases = [np.ascontiguousarray(_get_columns(term).T, np.float32) for term in terms]
    offsets = compute_offsets(np.array([len(basis) for basis in bases]))
    column_count, row_count = int(offsets[-1]), len(model.residuals)
    residuals = model.regression.apply_weights(model.residuals) @ (whitening / row_count)
    sums = np.zeros((len(whitening), column_count, column_count), np.float32)
    variances = np.zeros((column_count, column_count), np.float32)
    for rows in make_chunk_slices(row_count, column_count, _CHUNK_VALUES):
        chunk = residuals[rows].astype(np.float32)
        columns = np.empty((column_count, len(chunk)), np.float32)
        for term, basis, part in zip(terms, bases, np.split(columns, offsets[1:-1]), strict=True):
            basis.take(term.codes[rows], axis=1, out=part, mode="clip")  # "raise" would buffer.
        for products, residual in zip(sums, chunk.T, strict=True):
            products += (columns * residual) @ columns.T
        squares = np.square(columns, out=columns)
        squares *= np.linalg.norm(chunk, axis=1)
        variances += squares @ squares.T
    # Products of rare cells have an unstable variance, so that of independent features is a floor.
    statistics = divide_or_zero(np.sum(sums**2, axis=0), np.maximum(variances / rank, 1))
    block_sums = sum_groups(sum_groups(statistics, offsets).T, offsets)
    counts, starts = np.diff(offsets), offsets[:-1]
    block_scores = _compute_z_scores(block_sums, np.outer(counts, counts) * rank)
    linear_scores = _compute_z_scores(statistics[np.ix_(starts, starts)], rank)
    return np.maximum(block_scores, linear_scores)


def _get_columns(term: MainTerm) -> Floats:
    return term.basis[:, : _ORDERED_COLUMN_COUNT if term.is_ordered else _CATEGORY_COLUMN_COUNT]


def _compute_z_scores(statistics: Floats, degrees: Array | int) -> Floats:
    """Return Fisher's normal approximation of χ² `statistics`, which does not underflow."""
    return np.asarray(np.sqrt(2 * statistics) - np.sqrt(2 * degrees - 1))
