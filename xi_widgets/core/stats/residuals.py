"""Row statistics whose sums over cells suffice to compare the cells' residuals."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.calibration import (
    IDENTITY_SCALER,
    Forecasts,
    Recalibration,
    TargetScaler,
)
from xi_widgets.core.stats.residual_tests import CellResiduals, MergedCells
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero
from xi_widgets.utils.parallel import map_chunks

# Residuals below this multiple of the target's standard deviation are rounding error.
_RELATIVE_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class ResidualStatistic:
    """A row statistic: the weighted residual about the overall mean, and its variance.

    A cell's squared residuals understate its variance if it lacks a rare class or a long tail. So a
    class's variance is the mean of the cell's own and of that implied by the probabilities,
    a · p(1 − p) + b, scaled to the overall variance. For a numeric target, a variance below the
    pooled one is averaged with it.
    """

    scaler: TargetScaler
    recalibration: Recalibration | None
    is_classification: bool
    mean: Floats
    variance: Floats
    implied_variance: Floats
    forecast_variance: Floats

    @classmethod
    def fit(
        cls,
        chunks: Iterable[Forecasts],
        scaler: TargetScaler = IDENTITY_SCALER,
        recalibration: Recalibration | None = None,
    ) -> Self:
        """Estimate the overall means and variances from `chunks` of rows, after `recalibration`."""
        weights, chunk_means, chunk_variances = [], [], []
        for raw in chunks:
            forecasts = _apply_recalibration(raw, recalibration)
            expected = forecasts.expected
            columns = forecasts.observed, forecasts.residuals, expected
            weights.append(forecasts.weights.sum())
            chunk_means.append(
                [forecasts.compute_mean(each) for each in (*columns, expected * (1 - expected))]
            )
            chunk_variances.append([forecasts.compute_variance(each) for each in columns])
        shares = np.array(weights) / sum(weights)
        means = np.tensordot(shares, chunk_means, axes=1)
        between_chunks = (np.array(chunk_means) - means)[:, :-1] ** 2
        observed_variance, variance, forecast_variance = np.tensordot(
            shares, between_chunks + chunk_variances, axes=1
        )
        return cls(
            scaler,
            recalibration,
            forecasts.is_classification,
            means[1],
            np.maximum(variance, _RELATIVE_TOLERANCE**2 * observed_variance),
            means[-1] * forecasts.is_classification,
            forecast_variance,
        )

    def compute_forecasts(self, targets: Targets) -> Forecasts:
        """Return the scaled and recalibrated forecasts of `targets`."""
        return _apply_recalibration(
            Forecasts.from_targets(targets, self.scaler), self.recalibration
        )

    def __call__(self, targets: Targets) -> RowValues:
        is_weighted, row_indices = targets.weights is not None, np.arange(targets.row_count)
        values = np.empty((len(row_indices), 2 * (len(self.mean) + is_weighted)))

        def fill_chunk(chunk: slice) -> None:
            forecasts = self.compute_forecasts(targets.take_encoded_rows(row_indices[chunk]))
            values[chunk] = self.compute_row_values(forecasts, weighted=is_weighted).values

        # The temporaries are several times the size of the result, so rows are taken in chunks.
        map_chunks(fill_chunk, *values.shape)
        return RowValues(values, values.shape[1])

    def compute_row_values(self, forecasts: Forecasts, *, weighted: bool = True) -> RowValues:
        """Return each row's residuals, variances and, if `weighted`, weight and squared weight."""
        residuals = forecasts.residuals - self.mean[:, None]
        variances = residuals**2
        if self.is_classification:
            explained = np.minimum(self.implied_variance, self.variance)
            bernoulli = forecasts.expected * (1 - forecasts.expected)
            variances += divide_or_zero(explained, self.implied_variance)[:, None] * bernoulli
            variances += (self.variance - explained)[:, None]
            variances /= 2
        parts = [residuals, variances]
        if weighted:
            weights = forecasts.weights[None]
            parts = [residuals * weights, variances * weights**2, weights, weights**2]
        values = np.ascontiguousarray(np.concatenate(parts).T)
        return RowValues(values, values.shape[1])

    def summarize_cells(self, sums: Floats, row_counts: Ints, offsets: Ints) -> CellResiduals:
        """Return the cells' residuals from their `sums` of the row values."""
        column_count = len(self.mean)
        weight = squares = row_counts[:, None].astype(np.float64)
        if sums.shape[1] > 2 * column_count:
            weight, squares = sums[:, -2:-1], sums[:, -1:]
        variance = sums[:, column_count : 2 * column_count]
        pooled = squares * self.variance
        if self.is_classification:
            # One pseudo-row, for cells in which the model is certain and correct.
            variance = variance + (pooled - variance) / (row_counts[:, None] + 1)
        else:
            variance = np.maximum(variance, (variance + pooled) / 2)
        return CellResiduals(offsets, weight, sums[:, :column_count], variance)

    def summarize_merged_cells(
        self, sums: Floats, row_counts: Ints, merged_cells: MergedCells
    ) -> CellResiduals:
        """Merge the rows of `sums` and `row_counts` by `merged_cells`, and summarise the result."""
        return self.summarize_cells(
            merged_cells.merge_table(sums),
            merged_cells.merge_row_counts(row_counts),
            merged_cells.offsets,
        )


def _apply_recalibration(raw: Forecasts, recalibration: Recalibration | None) -> Forecasts:
    """Return `raw` recalibrated or, if `recalibration` is None, without its redundant class."""
    return recalibration(raw) if recalibration else raw.drop_redundant_class()


@dataclass(frozen=True)
class MeanStatistic:
    """A row statistic of a numeric target: the value and the prediction, minus `origin`."""

    scaler: TargetScaler
    origin: float

    def __call__(self, targets: Targets) -> RowValues:
        forecasts = Forecasts.from_targets(targets, self.scaler)
        values = np.column_stack([forecasts.observed[0], forecasts.expected[0]]) - self.origin
        return RowValues(values, 2, targets.weights)
