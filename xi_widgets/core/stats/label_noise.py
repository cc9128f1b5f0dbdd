"""The variance of a cell's class sums when each row's label is drawn from its probabilities.

It is Σ w² p (1 − p) over the cell's rows. Counting that by cell would double the cost of scoring,
so the sum over all rows is apportioned to a feature's cells by their class distributions.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.separations import L2, Separation, compute_weighted_separations
from xi_widgets.utils.arrays import (
    Bools,
    Floats,
    Ints,
    divide_or_zero,
    expand_offsets,
    make_chunk_slices,
    select_groups,
    sum_groups,
    sum_last_axis,
)
from xi_widgets.utils.cache import LRUCache
from xi_widgets.utils.parallel import map_chunks


@dataclass(frozen=True, eq=False)
class CellSizes:
    """The cells of a ragged table: their `offsets` by feature, row counts and Σ w².

    `squared_weights` is None without weights. `is_pool` marks the cells that stand for one-row
    cells, as in `core.binning.pooling`; None marks none.
    """

    offsets: Ints
    row_counts: Ints
    squared_weights: Floats | None = None
    is_pool: Bools | None = None

    @property
    def multiplicities(self) -> Ints:
        """The number of equally large cells that each cell stands for."""
        return np.where(False if self.is_pool is None else self.is_pool, self.row_counts, 1)

    def slice_features(self, start: int, stop: int) -> CellSizes:
        offsets = self.offsets[start : stop + 1]
        return self._take_cells(slice(offsets[0], offsets[-1]), offsets - offsets[0])

    def select_features(self, features: Ints) -> tuple[Ints | slice, CellSizes]:
        """Return the cells of `features`, which must be sorted and distinct, and their sizes."""
        if len(features) == len(self.offsets) - 1:
            return slice(None), self
        cells, offsets = select_groups(self.offsets, features)
        return cells, self._take_cells(cells, offsets)

    def find_equal_features(self, other: CellSizes) -> Bools:
        """Return, by feature, whether its cells have the same row counts in `other`."""
        is_equal: Bools = np.diff(self.offsets) == np.diff(other.offsets)
        if len(features := np.flatnonzero(is_equal)):
            first, second = (each.select_features(features)[1] for each in (self, other))
            is_equal[features] = np.logical_and.reduceat(
                first.row_counts == second.row_counts, first.offsets[:-1]
            )
        return is_equal

    def _take_cells(self, cells: Ints | slice, offsets: Ints) -> CellSizes:
        squares = None if self.squared_weights is None else self.squared_weights[cells]
        is_pool = None if self.is_pool is None else self.is_pool[cells]
        return CellSizes(offsets, self.row_counts[cells], squares, is_pool)

    def select_feature(self, feature: int) -> CellSizes:
        return self.slice_features(feature, feature + 1)


def compute_total_variance(proba: RowValues, row_count: int) -> Floats:
    """Return Σ w² p (1 − p) by class over `row_count` rows, of which `proba` may be a sample."""
    vectors, mass = proba.values, _square_weights(proba)
    if proba.unique_vectors is not None:
        vectors, mass = proba.aggregate_vectors(mass)

    def sum_chunk(chunk: slice) -> Floats:
        by_class = vectors[chunk].T.copy()
        complement = 1 - by_class if mass is None else (1 - by_class) * mass[chunk]
        return np.asarray(np.einsum("cr,cr->c", by_class, complement))

    sums = np.sum(map_chunks(sum_chunk, *vectors.shape), axis=0).clip(0)
    return np.asarray(sums * row_count / len(proba))


@dataclass(frozen=True, eq=False)
class LabelNoise:
    """The noise of labels drawn independently from probabilities, one for each of `row_count` rows.

    `get_proba` returns the probabilities of all rows or of a sample, `class_distribution` is their
    mean, and `total_variance` comes from `compute_total_variance`.
    """

    get_proba: Callable[[], RowValues]
    row_count: int
    class_distribution: Floats
    total_variance: Floats
    _quadratic_totals: LRUCache = field(default_factory=lambda: LRUCache(2))

    def estimate_variances(self, table: Floats, sizes: CellSizes) -> Floats:
        """Return the variance of each entry of a ragged table of summed probabilities."""
        label_variance = _map_distributions(lambda q: (q * (1 - q)).clip(0), table, table.shape[1])
        if sizes.squared_weights is not None:
            return _apportion_variance(label_variance, sizes, self.total_variance)
        # An integer count varies at least between the two integers next to its mean.
        minimum = np.empty_like(table)
        for chunk in make_chunk_slices(*table.shape):
            fraction = table[chunk] - np.floor(table[chunk])
            minimum[chunk] = fraction * (1 - fraction)
        return _apportion_variance(label_variance, sizes, self.total_variance, minimum)

    def estimate_quadratic_variances(
        self, table: Floats, sizes: CellSizes, separation: Separation
    ) -> Floats:
        """Return each cell's variance in the metric of a quadratic `separation`, as (cells, 1)."""

        def compute_total() -> Floats:
            if separation == L2:
                return self.total_variance.sum(keepdims=True)
            proba = self.get_proba()
            vectors, mass = proba.aggregate_vectors(_square_weights(proba))
            total = self._compute_label_variance(vectors, separation) @ mass
            return np.array([total * self.row_count / len(proba)])

        total = self._quadratic_totals.get_or_compute(separation, compute_total)
        label_variance = _map_distributions(
            lambda q: self._compute_label_variance(q, separation)[:, None], table, 1
        )
        return _apportion_variance(label_variance, sizes, total)

    def _compute_label_variance(self, q: Floats, separation: Separation) -> Floats:
        """Return the mean of ζ(p, label) − ζ(p, q) over a label drawn from each row of `q`."""
        p = self.class_distribution
        mean_terms = np.einsum("kc,c->k", q, separation.compute_label_separations(p))
        return np.asarray((mean_terms - compute_weighted_separations(p, q, separation)).clip(0))


def _map_distributions(
    function: Callable[[Floats], Floats], table: Floats, column_count: int
) -> Floats:
    """Return the (cells, column_count) values of `function` of the cells' class distributions."""
    values = np.empty((len(table), column_count))
    for chunk in make_chunk_slices(*table.shape):
        values[chunk] = function(divide_or_zero(table[chunk], sum_last_axis(table[chunk])[:, None]))
    return values


def _square_weights(proba: RowValues) -> Floats | None:
    return None if proba.weights is None else proba.weights**2


def _apportion_variance(
    label_variance: Floats, sizes: CellSizes, total: Floats, minimum: Floats | None = None
) -> Floats:
    """Return (cells, columns) variances that add up to `total` within each feature.

    A cell's variance is largest, Σ w² times `label_variance`, if its rows have equal probabilities.
    All cells of a feature lie at the same fraction of the way from their `minimum` to that. By
    default the minimum is 0, except in a cell of one row, whose variance is known.
    The result overwrites `label_variance`.
    """
    squares = sizes.row_counts if sizes.squared_weights is None else sizes.squared_weights
    maximum = np.multiply(label_variance, squares[:, None], out=label_variance)
    if minimum is None:
        minimum = maximum * (sizes.row_counts == 1)[:, None]
    spread = np.subtract(maximum, minimum, out=maximum).clip(0, out=maximum)
    fraction = divide_or_zero(
        total - sum_groups(minimum, sizes.offsets), sum_groups(spread, sizes.offsets)
    )
    fraction, features = fraction.clip(0, 1), expand_offsets(sizes.offsets)
    for chunk in make_chunk_slices(*spread.shape):
        spread[chunk] *= fraction.take(features[chunk], axis=0)
    spread += minimum
    return spread
