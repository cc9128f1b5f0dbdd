"""Tests of whether a model's residuals have the same mean in all of a feature's cells."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.special import chdtrc

from xi_widgets.utils.arrays import (
    Array,
    Floats,
    Ints,
    compute_offsets,
    divide_or_zero,
    expand_offsets,
    sum_groups,
)

MIN_CELL_ROWS = 10
_OWN_SLOPE_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class MergedCells:
    """A mapping that merges each feature's cells of under `MIN_CELL_ROWS` rows with each other."""

    merged_index: Ints
    offsets: Ints

    @classmethod
    def from_row_counts(cls, row_counts: Ints, offsets: Ints) -> Self:
        feature = expand_offsets(offsets)
        is_small = row_counts < MIN_CELL_ROWS
        large_counts = sum_groups((~is_small).astype(np.int64), offsets)
        small_row_counts = sum_groups(row_counts * is_small, offsets)
        # A merged cell takes the cells that start in its window of rows, so it has ten rows or
        # more.
        window = 2 * MIN_CELL_ROWS - 2
        merged_counts = np.where(small_row_counts > 0, np.maximum(small_row_counts // window, 1), 0)
        window_index = _sum_preceding(row_counts * is_small, offsets) // window
        merged_index = large_counts[feature] + window_index.clip(max=merged_counts[feature] - 1)
        index = np.where(is_small, merged_index, _sum_preceding(~is_small, offsets))
        merged_offsets = compute_offsets(large_counts + merged_counts)
        return cls(merged_offsets[feature] + index, merged_offsets)

    def merge_row_counts(self, row_counts: Ints) -> Ints:
        return np.bincount(self.merged_index, row_counts).astype(np.int64)

    def merge_table(self, table: Array) -> Floats:
        """Return a (cells, columns) table summed to (merged cells, columns)."""
        return np.stack([np.bincount(self.merged_index, column) for column in table.T], axis=1)


def _sum_preceding(values: Array, offsets: Ints) -> Ints:
    """Return, for each item, the sum of the preceding items of its group."""
    before = compute_offsets(values)
    return before[:-1] - np.repeat(before[offsets[:-1]], np.diff(offsets))


@dataclass(frozen=True, eq=False)
class CellResiduals:
    """A ragged table of residuals, with a column per class, or one for a number.

    `total` is each cell's weighted sum of residuals and `variance` that sum's variance.
    `weight`, the cell's total weight, has one column.
    """

    offsets: Ints
    weight: Floats
    total: Floats
    variance: Floats

    def compute_p_values(self) -> Floats:
        """Return (features, columns) p-values of Cochran's (1954) test of equal means.

        Q = Σ (mean − pooled mean)² / variance of the mean is compared with χ².
        """
        mean = self.total / self.weight
        precision = divide_or_zero(self.weight**2, self.variance)
        centre = divide_or_zero(
            self._sum_by_feature(precision * mean), self._sum_by_feature(precision)
        )
        q = self._sum_by_feature(precision * (mean - centre[expand_offsets(self.offsets)]) ** 2)
        degrees = np.maximum(np.diff(self.offsets) - 1, 1)[:, None]
        p: Floats = np.where(np.diff(self.offsets)[:, None] > 1, chdtrc(degrees, q), 1.0)
        return p

    def compute_effect_sizes(self) -> Floats:
        """Return the between-cell variance of the mean residual, less its sampling noise."""
        total_weight = self._sum_by_feature(self.weight)
        rest = 1 - self.weight / total_weight[expand_offsets(self.offsets)]
        noise = self._sum_by_feature(rest * self.variance / self.weight) / total_weight
        return self.compute_covariance(self.total, self.total) - noise

    def compute_covariance(self, first: Floats, second: Floats) -> Floats:
        """Return the covariance, over each feature's cells, of the means of two tables of sums."""
        total_weight = self._sum_by_feature(self.weight)
        product = self._sum_by_feature(first * second / self.weight)
        return (
            product - self._sum_by_feature(first) * self._sum_by_feature(second) / total_weight
        ) / total_weight

    def blend_to_min_variance(self, other: Floats) -> Self:
        """Return the blend of `total` and `other` that varies least, by feature and column."""
        step = other - self.total
        share = divide_or_zero(
            -self.compute_covariance(self.total, step), self.compute_covariance(step, step)
        ).clip(0, 1)
        return replace(self, total=self.total + share[expand_offsets(self.offsets)] * step)

    def compute_common_slope(self, effects: Floats) -> Floats:
        """Return, for each cell, the slope of residuals on `effects` among the other features.

        An underconfident model understates all features alike. A feature's own slope has a small
        weight, so it decides only where no other feature has an effect.
        """

        def sum_other_features(values: Floats) -> Floats:
            return values.sum(axis=0) - (1 - _OWN_SLOPE_WEIGHT) * values

        covariance, variance = (
            self.compute_covariance(self.total, effects),
            self.compute_covariance(effects, effects),
        )
        return divide_or_zero(sum_other_features(covariance), sum_other_features(variance))[
            expand_offsets(self.offsets)
        ]

    def _sum_by_feature(self, table: Floats) -> Floats:
        return sum_groups(table, self.offsets)


def combine_p_values(p_values: Floats) -> Floats:
    """Return one p-value per row of dependent ones: the minimum of m · p_(i) / i (Simes 1986)."""
    count = p_values.shape[1]
    adjusted: Floats = np.sort(p_values, axis=1) * count / np.arange(1, count + 1)
    return np.asarray(adjusted.min(axis=1), dtype=np.float64)


def find_worst_run(
    total: Floats, weight: Floats, ordered_count: int | None = None
) -> tuple[int, int]:
    """Return the first and last index of the adjacent cells that maximise total² / weight.

    Only the first `ordered_count` cells may be joined; by default all may. Pseudo-rows are added to
    the weight, so that a run of very few rows is not chosen.
    """
    first, last = np.triu_indices(len(total) if ordered_count is None else ordered_count)
    first, last = (np.append(ends, np.arange(len(total))) for ends in (first, last))
    totals, weights = (np.append(0, np.cumsum(values)) for values in (total, weight))
    run_weights = weights[last + 1] - weights[first] + 2 * MIN_CELL_ROWS
    score = (totals[last + 1] - totals[first]) ** 2 / run_weights
    best = int(np.argmax(score))
    return int(first[best]), int(last[best])
