"""Maps from a classifier's scores to probabilities, fitted on labelled rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.optimize import isotonic_regression
lazy from scipy.special import softmax

from xi_widgets.core.stats.calibration import Forecasts, fit_softmax
from xi_widgets.utils.arrays import Floats, Ints

# A reversal must be significant. Otherwise noise could never have a ROC AUC below 0.5.
_MIN_REVERSAL_Z = 3.0
# Jeffreys' prior, as extra weight at the extreme scores. It keeps probabilities off 0 and 1.
_PRIOR_WEIGHT = 0.5
# The weight of a score's rank in its probability. It breaks the ties of the isotonic fit, which
# would raise the ROC AUC to that of the curve's convex hull.
_RANK_WEIGHT = 1e-6
_MAX_RANK_KNOTS = 1024
# New scores keep their order up to this multiple of the fitted range beyond that range.
_EXTRAPOLATION_FACTOR = 1e3


@dataclass(frozen=True, eq=False)
class MonotoneCalibration:
    """A strictly monotone, piecewise linear map from one score to two classes' probabilities.

    `probabilities` are the second class's at the ascending `knots`, which are scores times `sign`.
    """

    knots: Floats
    probabilities: Floats
    sign: int

    @classmethod
    def fit(cls, scores: Floats, codes: Ints, weights: Floats, *, may_decrease: bool) -> Self:
        """Fit an isotonic regression of the 0/1 `codes` on the (row_count, 1) `scores`."""
        weights = weights / weights.mean()
        values, value_indices = np.unique(scores[:, 0], return_inverse=True)
        totals, positives = (np.bincount(value_indices, w) for w in (weights, weights * codes))
        ranks = (np.cumsum(totals) - totals / 2) / totals.sum()
        terms = weights * (ranks[value_indices] - 0.5) * (codes - np.average(codes, None, weights))
        if may_decrease and terms.sum() < -_MIN_REVERSAL_Z * np.linalg.norm(terms):
            increasing = cls.fit(-scores, codes, weights, may_decrease=False)
            return cls(increasing.knots, increasing.probabilities, -1)
        np.add.at(totals, [0, -1], _PRIOR_WEIGHT)
        positives[0] += _PRIOR_WEIGHT
        fit = isotonic_regression(positives / totals, weights=totals)
        quantile_indices = np.linspace(0, len(values) - 1, _MAX_RANK_KNOTS).astype(np.intp)
        indices = np.unique(np.concatenate([quantile_indices, fit.blocks[:-1], fit.blocks[1:] - 1]))
        margin = _EXTRAPOLATION_FACTOR * (float(values[-1] - values[0]) or 1.0)
        knots = np.concatenate([values[:1] - margin, values[indices], values[-1:] + margin])
        rates = np.pad(fit.x[indices], 1, mode="edge")
        tie_breakers = np.concatenate([[0], (1 + ranks[indices]) / 3, [1]])
        return cls(knots, rates + _RANK_WEIGHT * (tie_breakers - rates), 1)

    def __call__(self, scores: Floats) -> Floats:
        second = np.interp(self.sign * scores[:, 0], self.knots, self.probabilities)
        return np.column_stack([1 - second, second])


@dataclass(frozen=True, eq=False)
class SoftmaxCalibration:
    """softmax(slope · scores + shifts), for one score per class."""

    slope: float
    shifts: Floats

    @classmethod
    def fit(cls, scores: Floats, codes: Ints, weights: Floats) -> Self:
        """Fit by maximum likelihood. `codes` are the true classes' columns of `scores`."""
        observed = np.equal.outer(np.arange(scores.shape[1]), codes).astype(np.float64)
        by_class = np.ascontiguousarray(scores.T)
        return cls(*fit_softmax(by_class, Forecasts(observed, by_class, weights, True)))

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(softmax(self.slope * scores + self.shifts, axis=1))
