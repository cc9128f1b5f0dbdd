"""Residuals from which features' effects are removed one at a time."""

from dataclasses import replace

import numpy as np

from xi_widgets.core.stats.calibration import Forecasts
from xi_widgets.core.stats.residual_tests import CellResiduals
from xi_widgets.core.stats.residuals import ResidualStatistic
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero

_MIN_PROBABILITY = 1e-4


class PartialResiduals:
    """A model's residuals, from which the features' effects are removed one at a time.

    Each removal is one Newton step of refitting with a feature's cells and a free slope.
    """

    def __init__(self, statistic: ResidualStatistic, forecasts: Forecasts) -> None:
        self._statistic = statistic
        self._forecasts = forecasts
        self._score = forecasts.expected - forecasts.compute_mean(forecasts.expected)[:, None]
        self._hessian = np.ones_like(self._score)
        if forecasts.is_classification:
            proba = forecasts.expected.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
            self._score, self._hessian = np.log(proba / (1 - proba)), proba * (1 - proba)
        self._row_values = statistic.compute_row_values(forecasts)

    def summarize_cells(self, codes: Ints) -> CellResiduals:
        """Return the remaining residuals of one feature with these cell codes."""
        row_counts = np.bincount(codes)
        sums = self._row_values.sum_by_code(codes, len(row_counts))
        return self._statistic.summarize_cells(sums, row_counts, np.array([0, len(row_counts)]))

    def remove_feature(self, codes: Ints) -> None:
        """Subtract the fitted effect of the feature with these cell codes."""
        forecasts, hessian = self._forecasts, self._hessian

        def sum_by_cell(values: Floats) -> Floats:
            return np.stack([np.bincount(codes, row * forecasts.weights) for row in values])

        cell_hessian = sum_by_cell(hessian)
        self._score = self._score - (sum_by_cell(hessian * self._score) / cell_hessian)[:, codes]
        slope = divide_or_zero(
            forecasts.compute_mean(forecasts.residuals * self._score),
            forecasts.compute_mean(hessian * self._score**2),
        )
        step = (sum_by_cell(forecasts.residuals) / cell_hessian)[:, codes] + slope[
            :, None
        ] * self._score
        # Adjusting the observed values keeps the probabilities, and so their variances, valid.
        self._forecasts = replace(forecasts, observed=forecasts.observed - hessian * step)
        self._row_values = self._statistic.compute_row_values(self._forecasts)
