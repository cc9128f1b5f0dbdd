"""Tests of whether the model's residuals depend on a feature, and the fits behind them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from xi_widgets.core.counting.backend import RowStatistic
from xi_widgets.core.counting.targets import Targets, get_true_labels
from xi_widgets.core.dependence import Dependence
from xi_widgets.core.stats.calibration import (
    Forecasts,
    Recalibration,
    TargetScaler,
    choose_sample_rows,
)
from xi_widgets.core.stats.residual_tests import MergedCells, combine_p_values
from xi_widgets.core.stats.residuals import MeanStatistic, ResidualStatistic
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.design_effects import get_residual_design_effects
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Floats, make_chunk_slices


def compute_gap_p_values(context: AnalysisContext) -> Floats:
    """Return each feature's p-value for the hypothesis of one mean residual in all of its cells.

    The test is Cochran's Q for the selected class, or for every class combined by Simes's rule.
    It is NaN without both a target and probabilities or numeric predictions, and ignores `given`.
    On dependent rows it is the larger of that and the buckets' test.
    """
    if not Forecasts.is_available(context.targets):
        return np.full(len(context.feature_names), np.nan)
    p_values = _compute_class_p_values(context.pool_identifiers())
    if context.settings.label is None or p_values.shape[1] == 1:
        p_values = combine_p_values(p_values)
    else:
        p_values = p_values[:, context.settings.label]
    if context.dependence.is_independent:
        return p_values
    residuals = _get_fit(context.dataset, _fit_raw_residuals)
    return np.maximum(p_values, get_residual_design_effects(context, residuals)[1])


@cache_result(depends_on=("k",))
def _compute_class_p_values(context: AnalysisContext) -> Floats:
    """Return the p-value of Cochran's Q by feature and residual column."""
    residuals, cells = _get_fit(context.dataset, _fit_raw_residuals), context.cells
    sums = context.backend.get_table(context.settings.k, residuals)
    merged_cells = MergedCells.from_row_counts(cells.row_counts, cells.offsets)
    return residuals.summarize_merged_cells(sums, cells.row_counts, merged_cells).compute_p_values()


@dataclass(frozen=True, eq=False)
class CalibrationFit:
    """The inputs of the model findings.

    These are a sample of forecasts, the row statistic of the residuals after recalibration and,
    for a numeric target, the row statistic of the values and predictions. `dependence` is that of
    the sampled rows.
    """

    sample: Forecasts
    residual_statistic: ResidualStatistic
    mean_statistic: MeanStatistic | None
    dependence: Dependence


def get_calibration_fit(dataset: Dataset) -> CalibrationFit:
    """Return the dataset's calibration fit, computed on first use."""
    return _get_fit(dataset, _fit_calibration)


def get_residual_statistics(dataset: Dataset) -> list[RowStatistic]:
    """Return the row statistics that the residual test and the model findings sum by cell."""
    if not Forecasts.is_available(dataset.backend.targets):
        return []
    fit = get_calibration_fit(dataset)
    levels = [] if fit.mean_statistic is None else [fit.mean_statistic]
    return [_get_fit(dataset, _fit_raw_residuals), fit.residual_statistic, *levels]


def _get_fit[T](dataset: Dataset, fit: Callable[[Targets, int], T]) -> T:
    """Return `fit(targets, seed)`, computed once: backends cache tables by statistic identity."""
    if fit not in dataset.target_cache:
        # If two threads fit at once, setdefault makes both return the first result.
        dataset.target_cache.setdefault(fit, fit(dataset.backend.targets, dataset.seed))
    return cast(T, dataset.target_cache[fit])


def _fit_raw_residuals(targets: Targets, seed: int) -> ResidualStatistic:
    """Return the row statistic of the model's residuals, without recalibration."""
    scaler = TargetScaler.from_targets(targets)
    class_count = 1 if targets.task.is_numeric else get_true_labels(targets).class_count
    chunks = make_chunk_slices(targets.row_count, class_count, tuning.CHUNK_VALUES)
    return ResidualStatistic.fit(
        (Forecasts.from_targets(targets, scaler, rows) for rows in chunks), scaler
    )


def _fit_calibration(targets: Targets, seed: int) -> CalibrationFit:
    """Fit a recalibration on a sample of the rows, and return it with its row statistics."""
    scaler = TargetScaler.from_targets(targets)
    rows = choose_sample_rows(targets, seed)
    sample = Forecasts.from_targets(targets, scaler, rows)
    levels = (
        None
        if sample.is_classification
        else MeanStatistic(scaler, float(sample.compute_mean(sample.observed)[0]))
    )
    return CalibrationFit(
        sample,
        ResidualStatistic.fit([sample], scaler, Recalibration.fit(sample)),
        levels,
        targets.dependence.take_encoded_rows(rows),
    )
