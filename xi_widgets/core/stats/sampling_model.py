"""The sampling distribution of one feature's count table, estimated from sums over cells.

Tables here are (classes, cells) and batches are (classes, cells, draws), because numpy reduces
a short last axis slowly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
lazy from scipy import special

from xi_widgets.core.binning.pooling import split_pools
from xi_widgets.core.stats.separations import Separation
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints, divide_or_zero

# From standard normal values, (1 + classes, cells, draws), to a table for each draw.
type Sampler = Callable[[Array], Array]

# A cell's variance is shrunk toward the pooled variance with this many pseudo-rows.
_PRIOR_ROWS = 5
# Keeps ratios and logarithms finite where a cell or a class drew no row.
_EPSILON = 1e-18


@dataclass(frozen=True)
class PoissonNoise:
    """Noise of labels: each entry is a Poisson count times its rows' typical weight, `unit`."""

    unit: Floats

    @classmethod
    def from_tables(cls, table: Floats, squares: Floats) -> Self:
        """Fit to `table` and to `squares`, the same table with every weight squared."""
        by_class = divide_or_zero(squares.sum(axis=1), table.sum(axis=1))
        by_cell = squares.sum(axis=0) / (by_class @ table)
        typical = np.outer(np.where(by_class > 0, by_class, 1), by_cell)
        return cls(np.where(table > 0, divide_or_zero(squares, table), typical))

    def scale_variance(self, factor: float) -> Self:
        """Return the noise of 1 / `factor` as many independent rows."""
        return replace(self, unit=self.unit * factor)

    def compute_standard_error(self, expected: Floats) -> Floats:
        """Return the standard error of each cell's class shares under the table `expected`."""
        weight = expected.sum(axis=0)
        return np.asarray(np.sqrt(expected * (1 - expected / weight) * self.unit) / weight)

    def build_sampler(self, expected: Floats, dtype: DTypeLike = float) -> Sampler:
        """Return a function from standard normal values to tables with mean `expected`."""
        count = PoissonQuantile(expected / self.unit, dtype)
        if np.all(self.unit == 1):
            return lambda normal: count(normal[1:])
        return lambda normal: count(normal[1:]) * self.unit[..., None]


@dataclass(frozen=True)
class MeanNoise:
    """Noise of probabilities: each cell's distribution is a mean over its rows.

    Summed probabilities vary less than label counts with the same mean.
    """

    cell_distribution: Floats  # as observed
    stratum_distribution: Floats  # of each cell's stratum
    variance: Floats  # of one row about its cell's distribution
    effective_row_counts: Floats  # (Σ w)² / Σ w²
    correlation_root: Floats  # of the correlation between classes, within cells

    @classmethod
    def from_tables(
        cls,
        table: Floats,
        offsets: Ints,
        squared_weights: Floats,
        squared_values: Floats,
        covariance: Floats,
    ) -> Self:
        """Fit to each cell's Σ w y, Σ w² y and Σ w² y², and the covariance of y over all rows."""
        weight, squares = table.sum(axis=0), squared_weights.sum(axis=0)
        shares = table / weight
        variance = np.maximum(
            (squared_values - 2 * shares * squared_weights) / squares + shares**2, 0
        )
        effective_counts = weight**2 / squares
        deviations = shares - table.sum(axis=1, keepdims=True) / weight.sum()
        # Most of a small cell's deviation is noise, which counts as within-cell covariance.
        between = (deviations * weight * (1 - 1 / effective_counts)) @ deviations.T / weight.sum()
        root = _compute_correlation_root(covariance - between)
        return cls(
            shares, compute_stratum_distribution(table, offsets), variance, effective_counts, root
        )

    def scale_variance(self, factor: float) -> Self:
        """Return the noise of 1 / `factor` as many independent rows."""
        return replace(self, effective_row_counts=self.effective_row_counts / factor)

    def compute_standard_error(self, expected: Floats) -> Floats:
        """Return the standard error of each cell's class shares under the table `expected`."""
        shares = expected / expected.sum(axis=0)
        # Deviation from the stratum that `expected` does not explain counts as within-cell
        # variance.
        observed_squares: Floats = (self.cell_distribution - self.stratum_distribution) ** 2
        expected_squares: Floats = (shares - self.stratum_distribution) ** 2
        unexplained = (observed_squares - expected_squares).clip(0)
        variance = self._shrink_variance(self.variance + unexplained)
        label_variance = self._shrink_variance(
            self.cell_distribution * (1 - self.cell_distribution) + unexplained
        )
        variance_ratio = divide_or_zero(variance, label_variance)
        share_variance: Floats = variance_ratio * shares * (1 - shares) / self.effective_row_counts
        return np.sqrt(share_variance)

    def build_sampler(self, expected: Floats, dtype: DTypeLike = float) -> Sampler:
        """Return a function from standard normal values to tables with mean `expected`."""
        weight = expected.sum(axis=0)
        centre, error = (
            (expected / weight)[..., None],
            self.compute_standard_error(expected)[..., None],
        )
        count, unit = (
            PoissonQuantile(self.effective_row_counts, dtype),
            (weight / self.effective_row_counts)[:, None],
        )

        def draw(normal: Array) -> Array:
            shares = np.tensordot(self.correlation_root, normal[1:], axes=1)
            shares *= error
            shares += centre
            np.maximum(shares, _EPSILON, out=shares)
            shares *= unit * count(normal[0]) / shares.sum(axis=0)
            return shares

        return draw

    def _shrink_variance(self, variance: Floats) -> Floats:
        """Return each cell's sum of squares, plus `_PRIOR_ROWS` rows of the pooled variance."""
        overall = variance @ self.effective_row_counts / self.effective_row_counts.sum()
        return np.asarray(variance * self.effective_row_counts + _PRIOR_ROWS * overall[:, None])


@dataclass(frozen=True)
class TableSamplingModel:
    """One feature's observed table and its noise. `offsets` groups the cells into strata.

    `is_pool` marks the cells that stand for one-row cells; it is None if there are none.
    If `table` is a sample of the cells (see `cell_sampling`), it holds `cell_fraction` of the rows,
    and `xi_offset` is the whole table's ξ minus its own.
    """

    table: Floats
    offsets: Ints
    noise: PoissonNoise | MeanNoise
    separation: Separation
    is_pool: Bools | None = None
    cell_fraction: float = 1
    xi_offset: float = 0

    @property
    def entry_count(self) -> int:
        """The number of entries from which one table's ξ is computed."""
        pool_count = 0 if self.is_pool is None else int(self.is_pool.sum())
        return self.table.size + pool_count * len(self.table) ** 2

    def compute_xi(self, tables: Floats) -> Floats:
        """Return ξ of each table of a (classes, cells, draws) batch."""
        if self.is_pool is None:
            return compute_batch_xi(tables, self.offsets, self.separation)
        return compute_batch_xi(*split_pools(tables, self.offsets, self.is_pool), self.separation)

    def compute_observed_xi(self) -> float:
        return float(self.compute_xi(self.table[..., None])[0]) + self.xi_offset


def compute_batch_xi(tables: Array, offsets: Ints, separation: Separation) -> Floats:
    """Return ξ of each table in a batch, each against its own class distribution."""
    if len(offsets) == 2:  # `sum` is ten times as fast as `reduceat`.
        p = tables.sum(axis=1, keepdims=True)
    else:
        p = np.repeat(np.add.reduceat(tables, offsets[:-1], axis=1), np.diff(offsets), axis=1)
    p += _EPSILON
    p /= p.sum(axis=0)
    weight = tables.sum(axis=0) + _EPSILON
    q = tables / weight
    if separation.function is None:
        distance = separation(p.T, q.T)
    else:  # A user's function takes one p at a time, and may not accept zeros.
        q += _EPSILON * p / weight
        p[p < 1000 * _EPSILON] = 0
        distance = np.empty(q.T.shape[:-1])
        for start, stop in pairwise(offsets):
            for draw, shares in enumerate(p[:, start].T):
                distance[draw, start:stop] = separation(shares, q.T[draw, start:stop])
    return np.asarray(np.einsum("kd,kd->d", distance.T, weight) / weight.sum(axis=0), dtype=float)


def compute_stratum_distribution(table: Floats, offsets: Ints) -> Floats:
    """Return, for each cell, the class distribution of its stratum."""
    totals = np.add.reduceat(table, offsets[:-1], axis=1)
    return np.repeat(totals / totals.sum(axis=0), np.diff(offsets), axis=1)


class PoissonQuantile:
    """Maps standard normal values to the Poisson counts at the same quantiles.

    Zero has its exact probability, and other counts follow the Cornish–Fisher expansion. This is
    several times faster than sampling counts, and is monotone in the mean.
    """

    def __init__(self, mean: Floats, dtype: DTypeLike) -> None:
        root = np.sqrt(mean)
        last = 1 / (72 * np.maximum(root, 0.85))  # This term diverges at small means.
        terms = [-last, root - 2 * last, mean + 1 / 3, special.ndtri(np.exp(-mean))]
        self._terms = np.array(terms, dtype=dtype)[..., None]

    def __call__(self, normal: Array) -> Array:
        cubic, linear, constant, last_zero = self._terms
        count: Array = normal * cubic
        count += 1 / 6
        count *= normal
        count += linear
        count *= normal
        count += constant
        np.floor(count, out=count)
        np.maximum(count, 1, out=count)
        count *= normal > last_zero
        return count


def _compute_correlation_root(covariance: Floats) -> Floats:
    """Return a matrix with unit rows whose inner products are the correlations."""
    scale = np.sqrt(np.maximum(np.diag(covariance), 0))
    values, vectors = np.linalg.eigh(
        np.clip(divide_or_zero(covariance, np.outer(scale, scale)), -1, 1)
    )
    # The symmetric root does not depend on the signs that the eigenvectors happen to get.
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return divide_or_zero(root, np.linalg.norm(root, axis=1, keepdims=True))
