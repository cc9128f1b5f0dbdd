"""A few standardised contrasts of the classes, on which dependence between rows is measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.stats.separations import Separation
from xi_widgets.core.stats.standardization import TREND_COUNT
from xi_widgets.utils.arrays import Floats, divide_or_zero

# More classes are merged into this many, which bounds the size of the bucket tables.
_MAX_CLASS_CONTRASTS = 8
# A numeric target's contrasts are cosines in its rank, the eigenfunctions of the CvM separation.
# Dependence changes slowly with their order, so each represents the orders from its range's start.
_COSINE_ORDERS = np.array([1, 2, 3, 6, 16, 40])
_ORDER_RANGE_STARTS = np.array([1, 2, 3, 4, 10, 26])


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Columns of `basis`, (class_count, contrast_count), with mean 0 and variance 1 over labels.

    Attributes
    ----------
    test_weights
        Each contrast's weight in the test statistic.
    class_weights, cumulative_weights
        Each contrast's weight in the chance of separations that compare classes one by one, and of
        those that compare cumulative distributions.
    """

    basis: Floats
    test_weights: Floats
    class_weights: Floats
    cumulative_weights: Floats

    @classmethod
    def from_distribution(cls, p: Floats, *, ordered: bool) -> Self:
        """Build the contrasts of classes with overall shares `p`."""
        if ordered and len(p) > 2:
            orders = np.arange(1, len(p))
            ranges = np.searchsorted(_ORDER_RANGE_STARTS, orders, side="right") - 1
            cosine_orders = np.minimum(_COSINE_ORDERS[: ranges[-1] + 1], orders[-1])
            basis = np.cos(np.pi * np.outer(np.cumsum(p) - p / 2, cosine_orders))
            return cls(
                _standardize_columns(basis, p),
                (cosine_orders <= TREND_COUNT) / cosine_orders,
                np.bincount(ranges).astype(np.float64),
                np.bincount(ranges, 1 / orders**2).astype(np.float64),
            )
        basis = build_class_merger(len(p))
        shares = np.minimum(p @ basis, 1)
        deviations = np.sqrt(shares * (1 - shares))
        return cls(_standardize_columns(basis, p), 1 - shares, deviations, deviations)

    def average_for_separation(self, values: Floats, separation: Separation) -> Floats:
        """Average design effects over their last axis, as they enter this separation's chance."""
        weights = self.cumulative_weights if separation.requires_order else self.class_weights
        return 1 + divide_or_zero((values - 1) @ weights, weights.sum())


def build_class_merger(class_count: int) -> Floats:
    """Return the (class_count, column_count) indicators of a few non-redundant sets of classes."""
    column_count = min(class_count, _MAX_CLASS_CONTRASTS)
    indicators = np.eye(column_count)[np.arange(class_count) % column_count]
    return indicators[:, 1:] if class_count == 2 else indicators


def _standardize_columns(basis: Floats, p: Floats) -> Floats:
    """Scale each column to mean 0 and variance 1 under `p`. A constant column becomes 0."""
    centred = basis - p @ basis
    variances = p @ centred**2
    return divide_or_zero(centred, np.sqrt(variances) * (variances > 1e-20))
