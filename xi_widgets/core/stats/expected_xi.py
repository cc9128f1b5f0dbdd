"""The mean of Eq. 12 over labels drawn from a model's probabilities.

Observed labels carry sampling noise and summed probabilities do not. Adding that noise gives the
score that the data would have on average if the model were correct. A quadratic separation adds
the variance, a sum over classes is averaged class by class, and any other is simulated.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from math import ceil, pi, sqrt
from typing import Self

import numpy as np
lazy from scipy.special import erf

from xi_widgets.core.stats.cell_split import CellSplit, combine_sides, iterate_cell_splits
from xi_widgets.core.stats.count_distributions import (
    DRAW_COUNT,
    MIN_CONTINUOUS_COUNT,
    compute_beta_nodes,
    get_normal_draws,
    iterate_count_probabilities,
    sample_distributions,
)
from xi_widgets.core.stats.label_noise import CellSizes, LabelNoise
from xi_widgets.core.stats.separations import (
    L1,
    Measure,
    Separation,
    compute_cell_terms,
    compute_pool_terms,
)
from xi_widgets.utils.arrays import (
    Bools,
    Floats,
    divide_or_zero,
    make_chunk_slices,
    sum_last_axis,
)

# From this mean count of every class, simulated class shares are normal.
_MIN_NORMAL_COUNT = 20
# Features are processed in batches of about this many table entries, which bounds the memory.
_BATCH_ENTRIES = 1 << 14


def compute_source_terms(
    table: Floats, sizes: CellSizes, noise: LabelNoise | None, separation: Separation
) -> Floats:
    """Return each cell's term of ξ: of Eq. 12 itself, or of its mean if the labels have `noise`."""
    if noise is None:
        terms = compute_cell_terms(table, sizes.offsets, separation)
    else:
        terms = compute_expected_terms(table, sizes, noise, separation)
    if sizes.is_pool is not None and sizes.is_pool.any():
        totals = table[: sizes.offsets[1]].sum(axis=0)
        terms[sizes.is_pool] = compute_pool_terms(table[sizes.is_pool], totals, separation)
    return terms


def compute_expected_terms(
    table: Floats, sizes: CellSizes, noise: LabelNoise, separation: Separation
) -> Floats:
    """Return the mean of each cell's term of Eq. 12, for a ragged table of summed probabilities."""
    batch_indices = sizes.offsets[:-1] * table.shape[1] // _BATCH_ENTRIES
    bounds = [*np.flatnonzero(np.diff(batch_indices, prepend=-1)), len(batch_indices)]
    terms = np.empty(len(table))
    for start, stop in pairwise(bounds):
        cells = slice(sizes.offsets[start], sizes.offsets[stop])
        batch_sizes = sizes.slice_features(start, stop)
        terms[cells] = _compute_batch_terms(table[cells], batch_sizes, noise, separation)
    return terms


def _compute_batch_terms(
    table: Floats, sizes: CellSizes, noise: LabelNoise, separation: Separation
) -> Floats:
    """Return `compute_expected_terms` for one batch of features."""
    p, class_count = noise.class_distribution, table.shape[1]
    is_weighted = sizes.squared_weights is not None
    separation = separation.simplify(p)
    if separation.is_quadratic:
        variances = noise.estimate_quadratic_variances(table, sizes, separation)
    else:
        variances = noise.estimate_variances(table, sizes)
    is_simulated = not separation.is_quadratic and separation.class_terms is None
    terms = np.empty(len(table))
    chunks = make_chunk_slices(len(table), class_count * (DRAW_COUNT if is_simulated else 2))
    splits = iterate_cell_splits(table, variances, sizes, chunks)
    for chunk, split in zip(chunks, splits, strict=True):
        if separation.is_quadratic:
            means = separation(*split.distributions) + split.deviation_variance[:, 0]
        elif separation.class_terms is None:
            means = _simulate_separation(split, separation, p, is_weighted)
        else:
            is_l1 = separation == L1
            means = _average_class_terms(split, separation.class_terms, is_l1, is_weighted)
        terms[chunk] = split.cell_share[:, 0] * means
    return terms


@dataclass(frozen=True, eq=False)
class _Entries:
    """Flat (cell, class) entries of a `CellSplit`, as functions of the small side's class share."""

    small: Floats
    large: Floats
    variance: Floats
    slope: Floats
    cell_share: Floats
    row_counts: Floats
    design_effect: Floats

    @classmethod
    def from_split(cls, split: CellSplit, mask: Bools) -> Self:
        """Flatten the entries of `split` that the (cells, classes) `mask` selects."""
        indices = np.flatnonzero(mask)
        cells = indices // mask.shape[1]
        small, large = split.small, split.large
        variance = small.variance.take(indices)
        # The large side moves against the small one, so that their difference has its variance.
        # The bound applies where a class is nearly absent from the small side.
        variance_ratio: Floats = divide_or_zero(large.variance.take(indices), variance).clip(0, 3)
        slope = np.sqrt(1 + variance_ratio) - 1
        by_cell = (a.take(cells) for a in (split.cell_share, small.row_counts, small.design_effect))
        return cls(small.mean.take(indices), large.mean.take(indices), variance, slope, *by_cell)

    def compute_distributions(self, small: Floats) -> tuple[Floats, Floats]:
        """Return the class's overall share p and its share q in the cell."""
        large = self.large - self.slope * (small - self.small)
        return combine_sides(small, large.clip(0, 1), self.cell_share)

    def iterate_normal_nodes(self) -> Iterator[tuple[Floats, float]]:
        """Yield the shares and weights of three-point Gauss–Hermite quadrature."""
        step = np.sqrt(3 * self.variance)
        for node, weight in (-1, 1 / 6), (0, 2 / 3), (1, 1 / 6):
            yield (self.small + node * step).clip(0, 1), weight

    def iterate_count_nodes(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield the share and probability of each count of the class, or else of its complement."""
        start, step, mean = self._get_count_scale()
        for count, probability in enumerate(self._iterate_probabilities(mean)):
            yield start + np.minimum(count, self.row_counts) * step, probability

    def compute_absolute_deviation(self) -> Floats:
        """Return the mean of |q − p| over `iterate_count_nodes`, from its first few counts.

        q − p is proportional to count − root, and |x| = x + 2 max(−x, 0).
        """
        _, step, mean = self._get_count_scale()
        root = mean - (self.small - self.large) / (step * (1 + self.slope))
        shortfall = np.zeros(len(mean))
        probabilities = islice(self._iterate_probabilities(mean), max(ceil(root.max()), 0))
        for count, probability in enumerate(probabilities):
            shortfall += probability * np.maximum(root - count, 0)
        scale = (1 - self.cell_share) * (1 + self.slope) / self.row_counts
        # The truncated tail of the count must not push the mean below the absolute mean.
        count_deviation: Floats = np.maximum(mean - root + 2 * shortfall, root - mean)
        return np.asarray(scale * count_deviation)

    def iterate_weighted_nodes(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield (share, probability) nodes for weighted rows: two beta nodes for each count."""
        start, step, mean = self._get_count_scale()
        variance, fraction = self.variance / step**2, mean - np.floor(mean)
        count_variance = np.clip(
            variance / self.design_effect,
            fraction * (1 - fraction),
            mean * (1 - mean / self.row_counts),
        )
        max_spread = mean * (self.row_counts - mean) - count_variance
        dispersion = divide_or_zero(variance - count_variance, max_spread).clip(0, 1)
        # Nearly certain labels vary less than an integer count with this mean can.
        shrinkage = np.sqrt(divide_or_zero(variance, count_variance).clip(0, 1))
        for count, probability in enumerate(iterate_count_probabilities(mean, count_variance)):
            share = (start + (mean + shrinkage * (count - mean)) * step).clip(0, 1)
            for node, node_probability in compute_beta_nodes(share, dispersion):
                yield node, probability * node_probability

    def _iterate_probabilities(self, mean: Floats) -> Iterator[Floats]:
        """Yield P(count = 0), P(count = 1), …, with at most the binomial variance."""
        variance = self.variance * self.row_counts**2
        max_variance = mean * (1 - mean / self.row_counts)
        return iterate_count_probabilities(mean, np.minimum(variance, max_variance))

    def _get_count_scale(self) -> tuple[Floats, Floats, Floats]:
        """Return the share at a count of 0, its change per count, and the mean count."""
        start = (self.small > 0.5).astype(np.float64)
        step = (1 - 2 * start) / self.row_counts
        return start, step, ((self.small - start) / step).clip(0)


def _average_class_terms(
    split: CellSplit, class_terms: Measure, is_l1: bool, is_weighted: bool
) -> Floats:
    """Return each cell's mean ζ, for a separation that sums `class_terms` over the classes."""
    small = split.small
    minority_counts = np.minimum(small.mean, 1 - small.mean) * small.row_counts
    is_discrete = (minority_counts < MIN_CONTINUOUS_COUNT) & (small.variance > 0)
    terms = np.empty(small.mean.shape)

    def average_nodes(entries: _Entries, nodes: Iterator[tuple[Floats, Floats | float]]) -> Floats:
        total = np.zeros(len(entries.small))
        for share, probability in nodes:
            total += probability * class_terms(*entries.compute_distributions(share))
        return total

    if is_l1:  # Quadrature is inaccurate at the kink of the absolute value.
        deviations = np.subtract(*split.distributions)[~is_discrete]
        variances = split.deviation_variance[~is_discrete]
        terms[~is_discrete] = _compute_folded_normal_mean(deviations, variances)
    else:
        entries = _Entries.from_split(split, ~is_discrete)
        terms[~is_discrete] = average_nodes(entries, entries.iterate_normal_nodes())
    if is_discrete.any():
        entries = _Entries.from_split(split, is_discrete)
        if is_weighted:
            terms[is_discrete] = average_nodes(entries, entries.iterate_weighted_nodes())
        elif is_l1:
            terms[is_discrete] = entries.compute_absolute_deviation()
        else:
            terms[is_discrete] = average_nodes(entries, entries.iterate_count_nodes())
    return sum_last_axis(terms)


def _compute_folded_normal_mean(mean: Floats, variance: Floats) -> Floats:
    """Return the mean of |X|, for a normal X with this `mean` and `variance`."""
    scale = np.sqrt(2 * variance) + 1e-100
    score = mean / scale
    exponent: Floats = -(score**2).clip(0, 100)
    density_term: Floats = scale / sqrt(pi) * np.exp(exponent)
    return np.asarray(mean * erf(score) + density_term)


def _simulate_separation(
    split: CellSplit, separation: Separation, p: Floats, is_weighted: bool
) -> Floats:
    """Return each cell's mean ζ over simulated class shares."""
    small, present = split.small, p > 0
    label_counts = np.minimum(small.trials, small.row_counts[:, 0])
    is_normal = small.mean[:, present].min(axis=1) * label_counts >= _MIN_NORMAL_COUNT
    means = np.empty(len(is_normal))
    if is_normal.any():
        q = _sample_normal_shares(split.select(is_normal, present), p[present])
        means[is_normal] = separation(p[present], q.T).mean(axis=0)
    if not is_normal.all():
        discrete = split.select(~is_normal, present)
        means[~is_normal] = _simulate_counts(discrete, separation, p[present], is_weighted)
    return means


def _sample_normal_shares(split: CellSplit, p: Floats) -> Floats:
    """Return (classes, cells, draws) of q, with the covariance of q − p about a fixed `p`."""
    overall, q = split.distributions
    scale = divide_or_zero(sum_last_axis(split.deviation_variance), 1 - sum_last_axis(q**2))
    draws = np.sqrt(q * scale[:, None]).T[..., None] * get_normal_draws(len(p))[0]
    draws -= q.T[..., None] * draws.sum(axis=0)
    draws += (q - overall + p).T[..., None]
    np.maximum(draws, 0, out=draws)
    return np.asarray(draws)


def _simulate_counts(
    split: CellSplit, separation: Separation, p: Floats, is_weighted: bool
) -> Floats:
    """Return each cell's mean ζ over simulated label counts on the small side of its split."""
    row_counts = None if is_weighted else split.small.row_counts[:, 0]
    small = sample_distributions(split.small.mean, split.small.trials, row_counts)
    large = split.large.mean.T[..., None]
    normal = get_normal_draws(len(p))[1]
    deviation: Floats = np.sqrt(large / split.large.trials[:, None])
    large = (large + deviation * normal).clip(0) + 1e-18 * large
    drawn_p, q = combine_sides(small, large / (large.sum(axis=0) + 1e-100), split.cell_share)
    if separation.function is None:
        return np.asarray(separation(drawn_p.T, q.T).mean(axis=0))
    # A user's function takes a single p, so keep each ratio q / p, and with it the zeros of q.
    q = divide_or_zero(q, drawn_p) * p[:, None, None]
    q = np.where(q.any(axis=0), q, p[:, None, None])
    normalized: Floats = q / q.sum(axis=0)
    return np.asarray(separation(p, normalized.T).mean(axis=0))
