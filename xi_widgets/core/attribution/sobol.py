"""Sobol' indices from pairs of scrambled Sobol' points, a and b, and their hybrids."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import stdtrit
lazy from scipy.stats import qmc

from xi_widgets.core.attribution.batches import compute_batch_size, evaluate_grid
from xi_widgets.core.attribution.coalitions import CoalitionFunction
from xi_widgets.core.attribution.shapley import compute_mean_and_stderr
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero
from xi_widgets.utils.progress import track_progress

# Each block of 2^k consecutive Sobol' points is a balanced sample. The blocks serve as replicates,
# whose spread gives the confidence intervals.
REPLICATE_COUNT = 16
CONFIDENCE_LEVEL = 0.95
MAX_FEATURES = 10_600
MAX_PAIRED_FEATURES = 1000
MAX_POINTS = 1 << 30


@dataclass(frozen=True)
class Estimate:
    """Shares of the variance, with the bounds of their confidence intervals."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class SobolEstimates:
    """Normalised Sobol' indices. `pairs` follows the order of `np.triu_indices`."""

    first: Estimate
    total: Estimate
    pairs: Estimate | None
    mean_dimension: Estimate
    variance: float


def estimate_sobol_indices(
    build_hybrids: Callable[[Floats, Floats], CoalitionFunction],
    feature_count: int,
    point_count: int,
    pairs: bool,
    rng: np.random.Generator,
) -> SobolEstimates:
    """Estimate the indices from `point_count` pairs of points, a power of two.

    `build_hybrids(b, a)` returns f on the hybrids of two samples of the unit cube. With
    δ_j = f(b_j : a_−j) − f(a), and δ′_j the same with a and b exchanged: first = E (f(b) − μ) δ_j,
    total = ½ E δ_j² (Jansen 1999) and pair = E δ_j δ′_k. All indices of a constant f are 0.
    """
    engine = qmc.Sobol(2 * feature_count, rng=rng)
    batch_size = min(point_count, 1 << (compute_batch_size(feature_count).bit_length() - 1))
    replicate_size = point_count // REPLICATE_COUNT
    segment_size = min(batch_size, replicate_size)
    output_sums, square_sums = np.zeros((2, REPLICATE_COUNT))
    difference_sums, first_sums, total_sums = np.zeros((3, REPLICATE_COUNT, feature_count))
    pair_indices = np.triu_indices(feature_count if pairs else 0, 1)
    pair_sums = np.zeros((REPLICATE_COUNT, len(pair_indices[0])))
    center = None
    for start in track_progress(
        range(0, point_count, batch_size), point_count // batch_size, "Sobol' indices"
    ):
        sample = (
            engine.random(batch_size) + 0.5 / MAX_POINTS
        )  # never 0, where a quantile is infinite
        outputs = _evaluate_design(build_hybrids(sample[:, 1::2], sample[:, ::2]), pairs)
        center = np.median(outputs[0]) if center is None else center
        outputs -= center
        for offset in range(0, batch_size, segment_size):
            segment, replicate = (
                outputs[:, offset : offset + segment_size],
                (start + offset) // replicate_size,
            )
            differences = segment[2 : 2 + feature_count] - segment[0]
            output_sums[replicate] += segment[:2].sum() / 2
            square_sums[replicate] += np.square(segment[:2]).sum() / 2
            difference_sums[replicate] += differences.sum(axis=1)
            first_sums[replicate] += differences @ segment[1]
            total_sums[replicate] += np.vecdot(differences, differences) / 2
            if pairs:
                products = differences @ (segment[2 + feature_count :] - segment[1]).T
                pair_sums[replicate] += (products + products.T)[pair_indices] / 2
    mean = output_sums.sum() / point_count
    variance = square_sums - 2 * mean * output_sums + replicate_size * mean**2
    return SobolEstimates(
        first=_estimate_variance_share(first_sums - mean * difference_sums, variance),
        total=_estimate_variance_share(total_sums, variance),
        pairs=_estimate_variance_share(pair_sums, variance) if pairs else None,
        mean_dimension=_estimate_variance_share(total_sums.sum(axis=1, keepdims=True), variance),
        variance=float(variance.sum() / point_count),
    )


def _evaluate_design(f: CoalitionFunction, pairs: bool) -> Floats:
    """Return the (coalitions, points) values of f on the hybrids of points a and b.

    The coalitions are a, b, each b_j : a_−j and, if `pairs`, each a_j : b_−j.
    """
    features = np.arange(f.feature_count)
    switched_feature = np.concatenate([[-1, -1], features, features])
    starts_from_b = np.repeat([False, True, False, True], [1, 1, f.feature_count, f.feature_count])

    def evaluate_tile(rows: Ints, coalitions: Ints) -> Floats:
        return f(
            rows,
            ((switched_feature[coalitions, None] == features) ^ starts_from_b[coalitions, None])[
                None
            ],
        )

    return evaluate_grid(
        evaluate_tile, f.row_count, 2 + f.feature_count * (2 if pairs else 1), f.feature_count
    ).T.copy()


def _estimate_variance_share(replicate_sums: Floats, variance: Floats) -> Estimate:
    """Estimate a ratio of sums over replicates, with a Student's t interval by the delta method."""
    value = divide_or_zero(replicate_sums.sum(axis=0), variance.sum())
    _, stderr = compute_mean_and_stderr(
        divide_or_zero(replicate_sums - value * variance[:, None], variance.mean())
    )
    margin = stdtrit(REPLICATE_COUNT - 1, (1 + CONFIDENCE_LEVEL) / 2) * stderr
    return Estimate(value, value - margin, value + margin)
