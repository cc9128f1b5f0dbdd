"""The target's side of the permutation test: standardised row vectors and their moments."""

from dataclasses import dataclass

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.permutation_moments import (
    Invariants,
    compute_cell_invariants,
    compute_gram_matrix,
    compute_vector_invariants,
)
from xi_widgets.utils.arrays import Floats, divide_or_zero, make_chunk_slices

# A numeric target is tested on its rank's linear, quadratic and cubic trend. Treating its 64
# cells as unrelated classes would spread a simple shift over 63 degrees of freedom.
TREND_COUNT = 3
_MIN_VARIANCE = 1e-20


@dataclass(frozen=True)
class CoordinateShapes:
    """Marginal shape of each standardised coordinate, for the tail bound of sparse tables."""

    gain: Floats  # increase of the statistic per squared z-score
    skewness: Floats
    kurtosis: Floats
    share: Floats  # reciprocal of the number of coordinates correlated with this one


@dataclass(frozen=True)
class StandardizedTarget:
    """Moments of the standardised row vectors z = weight · (row vector − p) · basis."""

    row_count: int
    basis: Floats  # (classes, coordinates), or one factor per class
    invariants: Invariants
    coordinates: CoordinateShapes

    def project(self, deviations: Floats) -> Floats:
        """Map deviations from p to standardised coordinates."""
        return deviations * self.basis if self.basis.ndim == 1 else deviations @ self.basis


def standardize_target(
    row_values: RowValues, totals: Floats, row_count: int, *, ordered: bool
) -> StandardizedTarget:
    """Standardise `row_values`, which may be a sample of `row_count` rows with these `totals`.

    With `ordered`, the classes are a numeric target's cells, and the coordinates are rank trends.
    """
    if row_values.is_labels and row_values.weights is None and not ordered:
        return _standardize_labels(totals, row_count)
    sums = row_values.compute_totals()
    p = sums / sums.sum()
    points, masses = _compute_weight_power_sums(row_values, row_count)
    points = points - p
    # The rows of a constant model differ from p by rounding error only.
    variance = np.einsum("r,rc,rc->c", masses[2], points, points) / row_count
    variance[variance <= _MIN_VARIANCE] = 0
    basis = (
        _build_trend_basis(p) * variance.any()
        if ordered
        else np.sqrt(divide_or_zero(1 - p, variance))
    )
    points = points @ basis if ordered else np.multiply(points, basis, out=points)
    return StandardizedTarget(
        row_count,
        basis,
        compute_vector_invariants(points, masses),
        _compute_coordinate_shapes(points, masses, row_count, ordered),
    )


def _standardize_labels(totals: Floats, row_count: int) -> StandardizedTarget:
    """Standardise unweighted labels, for which the statistic is Pearson's χ²."""
    counts = totals[totals > 0]
    p = counts[counts < row_count] / row_count
    skewness = (1 - 2 * p) / np.sqrt(p * (1 - p))
    return StandardizedTarget(
        row_count,
        np.sqrt(divide_or_zero(row_count, totals)),
        compute_cell_invariants(counts, np.array([0, len(counts)]), row_count),
        CoordinateShapes(np.ones_like(p), skewness, skewness**2 + 1, np.ones_like(p)),
    )


def _compute_weight_power_sums(
    row_values: RowValues, row_count: int
) -> tuple[Floats, dict[int, Floats]]:
    """Return the distinct row vectors and, by power, the sum of weight**power of their rows."""
    weights, masses = row_values.weights, {}
    for power in (2, 3, 4, 6):
        vectors, mass = row_values.aggregate_vectors(None if weights is None else weights**power)
        masses[power] = mass * (row_count / len(row_values))
    return vectors, masses


def _build_trend_basis(p: Floats) -> Floats:
    """Return polynomials in the mid-rank, uncorrelated under `p`, with variances 1, 1/2, 1/3."""
    degree = min(TREND_COUNT, int(np.count_nonzero(p)) - 1)
    powers = np.vander(np.cumsum(p) - p / 2 - 0.5, degree + 1, increasing=True)
    triangle = np.linalg.qr(powers * np.sqrt(p)[:, None], mode="r")
    trends = (powers @ np.linalg.inv(triangle))[:, 1:]
    return np.asarray(trends / np.sqrt(np.arange(1, degree + 1)))


def _compute_coordinate_shapes(
    points: Floats, masses: dict[int, Floats], row_count: int, is_two_sided: bool
) -> CoordinateShapes:
    """Return the gain, skewness and kurtosis of each coordinate that varies."""
    third_moments, fourth_moments = np.zeros((2, points.shape[1]))
    for chunk in make_chunk_slices(len(points), max(points.shape[1], 1)):
        squared = points[chunk] ** 2
        third_moments += masses[3][chunk] @ (squared * points[chunk])
        fourth_moments += masses[4][chunk] @ (squared * squared)
    covariance = compute_gram_matrix(points, masses[2]) / row_count
    varies = np.diag(covariance) > _MIN_VARIANCE
    covariance = covariance[np.ix_(varies, varies)]
    variance = np.diag(covariance)
    gain = np.sum(covariance**2, axis=0) / variance
    skewness = third_moments[varies] / row_count / variance**1.5
    kurtosis = fourth_moments[varies] / row_count / variance**2
    correlation = covariance / np.sqrt(np.outer(variance, variance))
    if is_two_sided:  # A class share falls only as others rise, but a trend has two tails.
        gain, kurtosis = np.tile(gain, 2), np.tile(kurtosis, 2)
        skewness = np.concatenate([skewness, -skewness])
        correlation = np.kron([[1, -1], [-1, 1]], correlation)
    share = 1 / np.sum(np.maximum(correlation, 0) ** 2, axis=0)
    return CoordinateShapes(gain, skewness, kurtosis, share)
