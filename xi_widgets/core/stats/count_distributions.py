"""Distributions of a cell's class shares, with a given mean and variance, under drawn labels."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
lazy from scipy.special import ndtri

from xi_widgets.core.stats.sampling_model import PoissonQuantile
from xi_widgets.utils.arrays import Floats, divide_or_zero, sum_last_axis

# A count is treated as continuous from this mean, where it is 0 with a probability under 1%.
MIN_CONTINUOUS_COUNT = 5
# A count with a smaller mean exceeds this with a probability under 0.0001.
_MAX_DISCRETE_COUNT = 15
_MAX_PROBABILITY = 1 - 1e-12

DRAW_COUNT = 64
# Up to this many trials, labels are drawn one by one; normalised Poisson counts are biased there.
_MAX_EXPLICIT_TRIALS = 12


def iterate_count_probabilities(mean: Floats, variance: Floats) -> Iterator[Floats]:
    """Yield P(count = 0), P(count = 1), … of a sum of Bernoulli variables with a small `mean`.

    The sum is modelled as a binomial count plus one less likely trial, with this mean and
    `variance`. That is exact for up to two rows, and for rows of equal probability.
    """
    square_sum = np.maximum(mean - variance, 1e-9 * mean) + 1e-100
    trials = np.floor(np.maximum(mean**2 / square_sum, mean) + 1e-6).clip(1)
    root = np.sqrt((((trials + 1) * square_sum - mean**2) / trials).clip(0))
    max_success: Floats = np.minimum(mean / trials, _MAX_PROBABILITY)
    success = np.minimum((mean + root) / (trials + 1), max_success)
    last_success = mean - trials * success
    odds = success / (1 - success)
    previous, binomial = np.zeros(len(mean)), np.exp(trials * np.log1p(-success))
    for count in range(int(min(trials.max() + 1, _MAX_DISCRETE_COUNT)) + 1):
        yield binomial + last_success * (previous - binomial)
        previous, binomial = binomial, binomial * odds * ((trials - count) / (count + 1))


def compute_beta_nodes(mean: Floats, dispersion: Floats) -> list[tuple[Floats, Floats]]:
    """Return two (value, probability) nodes with the first three moments of a beta distribution.

    Its variance is `dispersion` · mean · (1 − mean).
    """
    variance = dispersion * mean * (1 - mean)
    shift = (1 - 2 * mean) * dispersion / (1 + dispersion)
    radius = np.sqrt(shift**2 + variance)
    upper_probability = (1 - divide_or_zero(shift, radius)) / 2
    return [
        ((mean + shift - radius).clip(0, 1), 1 - upper_probability),
        ((mean + shift + radius).clip(0, 1), upper_probability),
    ]


def sample_distributions(q: Floats, trials: Floats, row_counts: Floats | None) -> Floats:
    """Return (classes, cells, DRAW_COUNT) class shares with the variance of `trials` labels.

    `q` is (cells, classes). `row_counts` is None if rows are weighted, since shares are then no
    multiples of 1 / row_count. A cell's draws depend only on its own arguments.
    """
    draws = np.empty((q.shape[1], len(q), DRAW_COUNT))
    label_counts = trials.round().clip(1) if row_counts is None else row_counts
    is_small = label_counts <= _MAX_EXPLICIT_TRIALS
    if not is_small.all():
        draws[:, ~is_small] = _sample_poisson_shares(q[~is_small], trials[~is_small])
    for label_count in np.unique(label_counts[is_small]).astype(int).tolist():
        cells = label_counts == label_count
        draws[:, cells] = _sample_label_shares(q[cells], trials[cells], label_count)
    return draws


@lru_cache(maxsize=4)
def get_normal_draws(class_count: int) -> Floats:
    """Return (2, class_count, 1, DRAW_COUNT) stratified normal values: one set for each side."""
    values = ndtri(_get_latin_hypercube(2 * class_count))
    if len(values) < DRAW_COUNT:
        values = _orthogonalize_rows(values)
    values /= values.std(axis=-1, keepdims=True)
    return np.reshape(values, (2, class_count, 1, DRAW_COUNT))


def _sample_poisson_shares(q: Floats, trials: Floats) -> Floats:
    """Return (classes, cells, DRAW_COUNT) shares of Poisson counts, approximating a multinomial."""
    # Dividing by a Poisson total of mean n + 1 gives the variance of n trials.
    quantile = PoissonQuantile(q.T * (trials + 1), np.float64)
    counts = quantile(get_normal_draws(q.shape[1])[0]) + 1e-18 * q.T[..., None]
    return np.asarray(counts / (counts.sum(axis=0) + 1e-100))


def _sample_label_shares(q: Floats, trials: Floats, row_count: int) -> Floats:
    """Draw a label for each of `row_count` surrogate rows, whose mean probabilities are `q`.

    Row j mixes `q` with the j-th quantile slice of `q`, in the proportion that gives the variance.
    """
    cdf = np.cumsum(q, axis=1)
    slices = np.diff((row_count * cdf - np.arange(row_count)[:, None, None]).clip(0, 1), prepend=0)
    label_variance = 1 - sum_last_axis(q**2)
    max_reduction = sum_last_axis((slices - q) ** 2).mean(axis=0)
    reduction = label_variance * (1 - row_count / trials)
    mixing = np.sqrt(divide_or_zero(reduction, max_reduction).clip(0, 1))[:, None]
    counts = np.zeros((q.shape[1], len(q), DRAW_COUNT), dtype=np.int8)
    for row_slice, uniform in zip(slices, _sample_uniform(q, row_count), strict=True):
        counts += uniform < np.cumsum(q + mixing * (row_slice - q), axis=1).T[..., None]
    return np.asarray(np.diff(counts, axis=0, prepend=np.int8(0)) / row_count)


def _sample_uniform(q: Floats, dimension_count: int) -> Floats:
    """Return (dimension_count, cells, DRAW_COUNT) uniform values: a shifted Latin hypercube.

    The shift is a hash of the cell's `q`, so that simulation errors cancel between cells.
    """
    key = np.einsum("kc,c->k", q, np.sqrt(np.arange(2, q.shape[1] + 2) + np.pi))
    shift = np.outer(101 * np.sqrt(np.arange(dimension_count) + np.e), key)
    uniform: Floats = _get_latin_hypercube(dimension_count)[:, None] + (shift % 1)[..., None]
    uniform -= uniform >= 1
    return uniform


@lru_cache(maxsize=32)
def _get_latin_hypercube(dimension_count: int) -> Floats:
    """Return a (dimension_count, DRAW_COUNT) Latin hypercube with weakly correlated rows."""
    levels = np.tile((np.arange(DRAW_COUNT) + 0.5) / DRAW_COUNT, (dimension_count, 1))
    uniform = np.random.default_rng(0).permuted(levels, axis=1)
    for _ in range(3):
        uniform = (np.argsort(np.argsort(_orthogonalize_rows(uniform - 0.5))) + 0.5) / DRAW_COUNT
    return uniform


def _orthogonalize_rows(matrix: Floats) -> Floats:
    """Return the nearest semi-orthogonal matrix: `matrix` with its singular values set to 1."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)
