"""Correlation between rows: within clusters, and along an order.

Arrays are (column_count, row_count), and each function treats the columns separately.
"""

from dataclasses import dataclass

import numpy as np

from xi_widgets.utils.arrays import Array, Floats, Ints, divide_or_zero

MAX_LAG = 16
# Adjacent values of an ordered key that are compared with each other.
_WINDOW_VALUES = 4
_QUANTILE_SAMPLE_ROWS = 256
# Relative to a standardised column, a smaller variance is rounding error.
_VARIANCE_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Correlations:
    """The correlations between the rows of each column, by lag.

    `values` is (column_count, lag_count). `z_scores` test each column against no correlation.
    """

    values: Floats
    z_scores: Floats


def standardize_columns(values: Floats) -> Floats:
    """Winsorise at about 2%, and scale to mean 0 and variance 1. NaN becomes the mean."""
    probe = values[:, :: max(1, values.shape[1] // _QUANTILE_SAMPLE_ROWS)]
    is_finite = np.isfinite(probe)
    probe, counts = np.sort(np.where(is_finite, probe, np.inf)), is_finite.sum(axis=1)[:, None]
    low, high = (
        np.where(counts > 0, np.take_along_axis(probe, index, axis=1), 0)
        for index in (counts // 50, counts - 1 - counts // 50)
    )
    scaled = divide_or_zero(np.clip(values, low, high) / 2 - low / 2, high / 2 - low / 2)
    is_missing = np.isnan(scaled)
    means = divide_or_zero(scaled.sum(axis=1, where=~is_missing), (~is_missing).sum(axis=1))
    return scale_columns(np.where(is_missing, means[:, None], scaled))


def scale_columns(values: Floats) -> Floats:
    """Scale values of order 1 to mean 0 and variance 1. A constant column becomes 0."""
    centered = values - values.mean(axis=1, keepdims=True)
    variances = _sum_products(centered, centered)[:, None] / values.shape[1]
    centered *= divide_or_zero(variances > _VARIANCE_TOLERANCE, np.sqrt(variances))
    return centered


def subtract_class_means(values: Floats, codes: Ints) -> Floats:
    """Return the residuals from the mean of the rows with the same code."""
    indicators = (codes == np.arange(codes.max() + 1)[:, None]).astype(np.float64)
    means = divide_or_zero(np.einsum("fr,cr->fc", values, indicators), indicators.sum(axis=1))
    residuals: Floats = values - means.take(codes, axis=1)
    return residuals


def subtract_segment_trends(values: Floats, starts: Ints) -> Floats:
    """Return the residuals from a least-squares line in each segment of consecutive rows."""
    lengths = np.diff(starts, append=values.shape[1])
    steps = np.arange(values.shape[1]) - (starts + (lengths - 1) / 2).repeat(lengths)
    means = np.add.reduceat(values, starts, axis=1) / lengths
    slopes = divide_or_zero(
        np.add.reduceat(values * steps, starts, axis=1), np.add.reduceat(steps**2, starts)
    )
    residuals: Floats = values - means.repeat(lengths, 1) - slopes.repeat(lengths, 1) * steps
    return residuals


def find_run_starts(values: Array) -> Ints:
    """Return the first index of each run of equal 1-D `values`. Each NaN is a run of its own."""
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))


def compute_autocorrelations(values: Floats) -> Correlations:
    """Return the autocorrelations of standardised `values` at lags 1 to `MAX_LAG`.

    The z-score is the largest over the sums of the first 1, 2, … lags, each of which has the
    variance 1 / row_count on independent rows, or more if only a part of the rows varies.
    """
    row_count = values.shape[1]
    lags = np.arange(1, min(MAX_LAG, row_count - 1) + 1)
    products = [_sum_products(values[:, lag:], values[:, :-lag]) for lag in lags.tolist()]
    correlations = np.array(products).T / row_count
    squares = values**2
    inflation = _sum_products(squares[:, lags[-1] :], squares[:, : -lags[-1]]) / row_count
    variances = np.maximum(inflation, 1)[:, None] * lags / row_count
    z_scores = correlations.cumsum(axis=1) / np.sqrt(variances)
    return Correlations(correlations, z_scores.max(axis=1))


def compute_intraclass_correlations(
    values: Floats, sizes: Ints, *, is_ordered: bool
) -> Correlations:
    """Return the variance between clusters of standardised `values`, by analysis of variance.

    The clusters are consecutive runs of `sizes` rows, with at least one of two rows or more. If
    they are the sorted values of an ordered key, each is compared only with its neighbours (a
    nested analysis), so that a smooth effect of the key is not counted.
    """
    row_count, cluster_count = values.shape[1], len(sizes)
    windows = np.arange(0, cluster_count, _WINDOW_VALUES if is_ordered else cluster_count)
    window_sizes = np.add.reduceat(sizes, windows)
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=1)
    cluster_squares = _sum_products(sums**2, 1 / sizes)
    within = _sum_products(values, values) - cluster_squares
    window_sums = np.add.reduceat(sums, windows, axis=1)
    between = cluster_squares - _sum_products(window_sums**2, 1 / window_sizes)
    within_dof, between_dof = row_count - cluster_count, cluster_count - len(windows)
    effective_rows = row_count - (np.add.reduceat(sizes**2, windows) / window_sizes).sum()
    correlations = (between - between_dof * within / within_dof) / effective_rows
    # Without correlation, `between` is a share of the total with a beta distribution.
    dof = within_dof + between_dof
    share = divide_or_zero(between, np.maximum(between + within, _VARIANCE_TOLERANCE * row_count))
    deviation = np.sqrt(2 * between_dof * within_dof / (dof + 2)) / dof
    return Correlations(
        np.minimum(correlations, 1)[:, None], (share - between_dof / dof) / deviation
    )


def _sum_products(first: Array, second: Array) -> Floats:
    """Return the dot product over the last axis.

    It avoids BLAS, whose threads would keep spinning on the cores that binning needs next.
    """
    sums: Floats = np.einsum("...r,...r->...", first, second)
    return sums
