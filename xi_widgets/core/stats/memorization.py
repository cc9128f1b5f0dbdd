"""Whether predictions were fitted to the labels of their own rows, from the residuals alone.

On held-out rows, similar rows share the model's bias and have independent noise, so their residuals
never correlate negatively. Fitting makes them cancel. Out-of-fold residuals cancel too, but there
no prediction follows its own row's label.
"""

from collections.abc import Sequence

import numpy as np
lazy from scipy import sparse, special

from xi_widgets.utils.arrays import Array, Floats, Ints, divide_or_zero, make_chunk_slices

# Strict, since a detection refuses the user's input.
_SIGNIFICANCE_LEVEL = 1e-3
_SIGN_FLIP_COUNT = 128
_MAX_QUERY_ROWS = 4000
_CHUNK_DISTANCE_COUNT = 1 << 21


def is_fitted_on_rows(
    y_true: Floats, predictions: Floats, points: Array, cells: Sequence[Ints], units: Ints
) -> bool:
    """Return whether the residuals cancel, and each prediction follows its own row's label.

    Parameters
    ----------
    y_true, predictions
        (row_count,) numbers, or one class's indicator and probability.
    points
        (row_count, dimension_count) coordinates that define the nearest row.
    cells
        Each feature's (row_count,) cell codes.
    units
        (row_count,) codes of independent sets of rows. Only rows of different sets are compared.
    """
    residuals = y_true - predictions
    residuals = residuals - residuals.mean()
    first, second = _find_nearest_pairs(points, units)
    products = residuals[first] * residuals[second]
    # The covariance of residual and prediction within a pair is positive if a prediction depends
    # more on its own label than on the other's. For k-NN, which weights both equally, its excess
    # over `products` is: 1/k of the noise variance in sample, and at most 0 out of fold.
    covariances = (
        (residuals[first] - residuals[second]) * (predictions[first] - predictions[second]) / 2
    )
    if not (_is_positive(covariances) or _is_positive(covariances - products)):
        return False
    return _is_positive(-products) or _has_small_cell_sums(residuals, cells, units)


def select_evenly(row_count: int, max_count: int) -> Ints:
    """Return up to `max_count` evenly spaced indices below `row_count`."""
    return np.linspace(0, row_count - 1, min(row_count, max_count)).round().astype(np.intp)


def _is_positive(terms: Floats) -> bool:
    """Return whether the sum of `terms` is significantly above 0."""
    return bool(terms.sum() > -special.ndtri(_SIGNIFICANCE_LEVEL) * np.linalg.norm(terms))


def _find_nearest_pairs(points: Array, units: Ints) -> Ints:
    """Return (2, pair_count) distinct pairs of a row and its nearest row in another unit."""
    row_count = len(points)
    queries = select_evenly(row_count, _MAX_QUERY_ROWS)
    half_norms = np.einsum("rd,rd->r", points, points) / 2
    nearest = np.empty_like(queries)
    for part in make_chunk_slices(len(queries), row_count, _CHUNK_DISTANCE_COUNT):
        distances = half_norms - points[queries[part]] @ points.T
        distances[units[queries[part], None] == units] = np.inf
        nearest[part] = distances.argmin(axis=1)
    pairs = np.unique(np.sort([queries, nearest], axis=0), axis=1)
    first_units, second_units = units[pairs]
    return pairs.compress(first_units != second_units, axis=1)


def _has_small_cell_sums(residuals: Floats, cells: Sequence[Ints], units: Ints) -> bool:
    """Return whether the residuals' sums by cell are smaller than under random signs by unit.

    The p-value is from a gamma distribution with the mean and variance of the sign flips.
    """
    rng, row_count = np.random.default_rng(0), len(residuals)
    signs = rng.choice(np.float32([-1, 1]), (int(units.max()) + 1, _SIGN_FLIP_COUNT + 1))
    signs[:, 0] = 1
    flipped = signs[units] * residuals[:, None].astype(np.float32)
    flipped -= flipped.mean(axis=0)
    statistics = np.zeros(_SIGN_FLIP_COUNT + 1)
    for codes in cells:
        indicators = sparse.csc_array(
            (np.ones(row_count, np.float32), codes, np.arange(row_count + 1))
        )
        precisions = divide_or_zero(1.0, np.bincount(codes, residuals**2))
        statistics += precisions @ (indicators @ flipped) ** 2
    mean, variance = statistics[1:].mean(), statistics[1:].var()
    if not variance:
        return False
    p_value = special.gammainc(mean**2 / variance, statistics[0] * mean / variance)
    return bool(p_value < _SIGNIFICANCE_LEVEL)
