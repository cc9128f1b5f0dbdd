"""Count tables that the data could have if the model were correct, and a test against them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy import special

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.robust_covariance import sum_windows
from xi_widgets.core.stats.separations import Separation, compute_cell_terms, compute_pool_terms
from xi_widgets.utils.arrays import Bools, Floats, Ints, divide_or_zero, sum_last_axis

LEVEL = 0.95
_ROUNDING_ERROR = 1e-12


@dataclass(frozen=True, eq=False)
class AgreementTest:
    """The observed MAD between the data's ξ and the model's, against that of a correct model.

    `margins` holds, by feature, the half-width of the interval for a correct model's difference.
    """

    mad: float
    mad_threshold: float
    p_value: float
    margins: Floats

    @classmethod
    def from_draws(cls, differences: Floats, drawn_differences: Floats) -> Self:
        """Test the (features,) `differences` in ξ against (draws, features) simulated ones.

        The simulated MADs are smoothed by a gamma distribution, so that few draws suffice.
        """
        mad, drawn_mads = float(np.abs(differences).mean()), np.abs(drawn_differences).mean(axis=1)
        mean = float(drawn_mads.mean())
        # The factor allows for the error of both moments, as Student's t does at this level.
        variance = float(drawn_mads.var(ddof=1)) * (1 + 4 / len(drawn_mads))
        margins = special.ndtri((1 + LEVEL) / 2) * drawn_differences.std(axis=0, ddof=1)
        if variance <= _ROUNDING_ERROR**2:
            return cls(mad, mean, float(mad <= mean + _ROUNDING_ERROR), margins)
        shape, scale = mean**2 / variance, variance / mean
        threshold = float(special.gammaincinv(shape, LEVEL)) * scale
        return cls(mad, threshold, float(special.gammaincc(shape, mad / scale)), margins)

    @property
    def is_rejected(self) -> bool:
        """Whether the difference is significantly larger than a correct model's."""
        return self.p_value < 1 - LEVEL


def compute_drawn_xi(
    tables: Floats, offsets: Ints, separation: Separation, is_pool: Bools
) -> Floats:
    """Return the (draws, features) ξ of (draws, cells, classes) ragged tables."""
    totals = tables[:, : offsets[1]].sum(axis=1, keepdims=True)
    if separation.function is None:
        weights, total_weights = tables.sum(axis=2), totals.sum(axis=2)
        terms = weights * separation(totals / total_weights[..., None], tables / weights[..., None])
        terms /= total_weights
    else:  # A user's function takes one p at a time.
        terms = np.array([compute_cell_terms(table, offsets, separation) for table in tables])
    if is_pool.any():
        terms[:, is_pool] = _compute_drawn_pool_terms(tables[:, is_pool], totals[:, 0], separation)
    return np.asarray(np.add.reduceat(terms, offsets[:-1], axis=1))


def _compute_drawn_pool_terms(pools: Floats, totals: Floats, separation: Separation) -> Floats:
    """Return `compute_pool_terms` of (draws, pools, classes) `pools` and their draws' `totals`."""
    if separation.function is not None or not totals.all():  # These take one p at a time.
        return np.array(
            [compute_pool_terms(*draw, separation) for draw in zip(pools, totals, strict=True)]
        )
    weights = totals.sum(axis=1, keepdims=True)
    p, class_count = (totals / weights)[:, None], totals.shape[1]
    q = np.broadcast_to(np.eye(class_count), (len(totals), class_count, class_count))
    return np.asarray(np.matvec(pools, separation(p, q)) / weights)


def draw_label_tables(
    proba: RowValues, codes: Ints, cell_count: int, draw_count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield (cell_count, classes) tables of labels drawn from `proba`.

    `codes` is (features, rows). All features count the same labels, which keeps the correlation
    between their scores.
    """
    cdf = np.cumsum(proba.to_vectors(), axis=1)[:, :-1].T.copy()
    for _ in range(draw_count):
        is_below = (cdf <= rng.random(len(proba))).view(np.uint8)
        labels = is_below.sum(axis=0, dtype=np.min_scalar_type(proba.class_count))
        yield RowValues(labels, proba.class_count, proba.weights).sum_by_code(codes, cell_count)


def extrapolate_label_tables(
    table: Floats,
    variances: Floats,
    proba: RowValues,
    codes: Ints,
    draw_count: int,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """Yield `table` plus the noise of labels drawn for a sample of rows, scaled to `variances`.

    Entries to which the sample adds no noise get independent normal noise.
    """
    squared_weights = None if proba.weights is None else proba.weights**2
    vectors = proba.to_vectors()
    row_variances = RowValues(vectors * (1 - vectors), proba.class_count, squared_weights)
    sample_variances = row_variances.sum_by_code(codes, len(table))
    sample_table = proba.sum_by_code(codes, len(table))
    # With under one event expected in all draws together, the draws would show no noise.
    is_sampled = sample_variances * draw_count >= 1
    scale = np.sqrt(divide_or_zero(variances, sample_variances * is_sampled))
    unsampled_variances = variances * ~is_sampled
    for drawn in draw_label_tables(proba, codes, len(table), draw_count, rng):
        noise = (drawn - sample_table) * scale
        yield table + noise + sample_normal_noise(table, unsampled_variances, rng)


def sample_normal_noise(table: Floats, variances: Floats, rng: np.random.Generator) -> Floats:
    """Return noise for `table` with about these `variances`, which sums to 0 within each cell."""
    noise = np.zeros(table.shape)
    if not variances.any():
        return noise
    cells = np.flatnonzero(sum_last_axis(variances))
    q = divide_or_zero(table[cells], sum_last_axis(table[cells])[:, None])
    # Centring multiplies a class's variance by 1 − q.
    draws = np.sqrt(divide_or_zero(variances[cells], (1 - q).clip(0))) * rng.normal(size=q.shape)
    noise[cells] = draws - q * sum_last_axis(draws)[:, None]
    return noise


def remove_total_noise(drawn: Floats, table: Floats, offsets: Ints) -> Floats:
    """Shift `drawn` to the class totals of `table` in every feature, keeping each cell's q − p."""
    weights = sum_last_axis(table)
    surplus = np.add.reduceat(drawn - table, offsets[:-1]) / weights[: offsets[1]].sum()
    return np.asarray(drawn - np.repeat(surplus, np.diff(offsets), axis=0) * weights[:, None])


def draw_bucket_multipliers(
    kind: DependenceKind, draw_count: int, rng: np.random.Generator
) -> Floats:
    """Return (buckets, draws) multipliers of the wild bootstrap, with mean 0 and variance 1.

    Those of neighbouring blocks of a series are correlated, as their residuals may be.
    """
    signs = rng.choice([-1.0, 1.0], (kind.bucket_count, draw_count))
    return np.asarray(sum_windows(signs, kind, axis=0) / np.sqrt(kind.window_length))


def perturb_table(table: Floats, residuals: Floats, multipliers: Floats) -> Floats:
    """Return (classes, cells, draws) tables: `table` plus the buckets' multiplied `residuals`.

    `table` is (cells, classes) and `residuals` is (cells, buckets, classes).
    """
    drawn = np.maximum(table.T[..., None] + residuals.transpose(2, 0, 1) @ multipliers, 0)
    return np.asarray(drawn * divide_or_zero(sum_last_axis(table)[:, None], drawn.sum(axis=0)))
