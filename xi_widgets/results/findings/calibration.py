"""Detects predictions that are biased regardless of the features."""

import math

import numpy as np
lazy from scipy.special import chdtrc

from xi_widgets.core.dependence import Dependence
from xi_widgets.core.stats.calibration import Forecasts, assign_calibration_bins, choose_sample_rows
from xi_widgets.core.stats.residual_tests import find_worst_run
from xi_widgets.core.stats.robust_covariance import estimate_sum_covariance
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.findings.actions import Action
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.measurements import (
    compute_min_gain,
    compute_pinball_gain,
    measure_means,
    read_outcomes,
)
from xi_widgets.results.findings.model_evidence import CalibrationGap, PredictionRange
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.gap import get_calibration_fit
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero


def detect_miscalibration(
    dataset: Dataset, feature_gap_error: float, *, is_held_out: bool, has_drift: bool
) -> list[Finding]:
    """Report a significant bias of the residuals, overall or in bins of the prediction.

    The latter must exceed `feature_gap_error`, the squared error of the features' reported gaps.
    `is_held_out` if a reference shows that these are not the training rows.
    """
    if dataset.inputs.link.is_calibrated:  # The probabilities were fitted to these rows.
        return []
    fit, targets, level = (
        get_calibration_fit(dataset),
        dataset.backend.targets,
        THRESHOLDS.significance_level,
    )
    sample = fit.sample.drop_redundant_class()
    min_gain = compute_min_gain(sample, sample.compute_mean(sample.residuals**2))
    bins = np.array([assign_calibration_bins(expected) for expected in sample.expected])
    sizes, p_values = _test_bins(sample, bins, fit.dependence)
    is_significant = p_values < level / 2
    is_miscalibrated = (
        is_significant.any()
        and sizes.sum() > max(THRESHOLDS.feature_gap_factor * feature_gap_error, min_gain.sum())
        and _is_large_in_own_loss(dataset, bins[0])
    )
    biases, bias_p_values = _test_bins(sample, np.zeros_like(bins), fit.dependence)
    if targets.quantile is None and sample.observed.min() >= 0:
        # A rare class or event is small beside its noise, so its bias is relative to its mean.
        means = sample.compute_mean(sample.observed)
        min_gain = np.minimum(min_gain, THRESHOLDS.min_error_share * means**2)
    is_biased = (biases > min_gain) & (bias_p_values < (level if is_miscalibrated else level**2))
    has_bias = is_biased.any() and _is_large_in_own_loss(dataset, np.zeros_like(bins[0]))
    if not (has_bias or is_miscalibrated):
        return []
    strength = biases * is_biased if has_bias else np.where(is_significant, sizes, -np.inf)
    column, unit = int(strength.argmax()), fit.residual_statistic.scaler.unit
    all_rows = np.ones(targets.row_count, dtype=bool)
    overall = measure_means(targets, column, all_rows, unit, dataset.backend.row_count)
    # The range adds nothing where the overall bias is most of the miscalibration.
    has_range = not has_bias or (is_miscalibrated and sizes[column] > 2 * biases[column])
    # A boosted model is underconfident on its training rows, where calibrating it does harm. Models
    # that store their row count, such as forests, have their own test.
    recalibration = fit.residual_statistic.recalibration
    is_unknown = not is_held_out and dataset.inputs.training_row_count is None
    evidence = CalibrationGap(
        column,
        overall if has_bias else None,
        _measure_range(dataset, sample, column, bins[column]) if has_range else None,
        bool(is_unknown and not has_bias and recalibration and recalibration.slope > 1),
        has_drift,
        _measure_coverage(dataset) if has_bias else None,
    )
    actions = (Action.CALIBRATE,) if sample.is_classification and not has_drift else ()
    return [Finding("miscalibrated", None, evidence, actions)]


def _measure_coverage(dataset: Dataset) -> float | None:
    """Return the share of rows at or below the prediction, if these may be undeclared quantiles."""
    inputs, targets = dataset.inputs, dataset.backend.targets
    is_estimator = inputs.model_columns is not None or targets.quantile is not None
    if is_estimator or not inputs.task.is_numeric:
        return None
    y_true, predictions = read_outcomes(targets, 0)
    return float(np.average(y_true <= predictions, weights=targets.weights))


def _is_large_in_own_loss(dataset: Dataset, bins: Ints) -> bool:
    """Return whether shifting the sample's `bins` saves enough of the pinball loss, if any."""
    targets = dataset.backend.targets
    if targets.quantile is None:
        return True
    sample = targets.take_encoded_rows(choose_sample_rows(targets, dataset.seed))
    return compute_pinball_gain(sample, bins) > THRESHOLDS.min_error_share


def _test_bins(sample: Forecasts, bins: Ints, dependence: Dependence) -> tuple[Floats, Floats]:
    """Return, by column, the mean squared bias over its `bins`, and a Bonferroni p-value."""
    sizes, p_values = np.zeros((2, len(bins)))
    for column, codes in enumerate(bins):
        weight, total, variance = _compute_reliability_table(sample, column, codes)
        sizes[column] = ((total**2 - variance) / weight).sum() / weight.sum()
        p_values[column] = chdtrc(len(total), divide_or_zero(total**2, variance).sum())
        if not dependence.is_independent:
            dependent_p_value = _test_dependent_bins(sample, column, codes, dependence)
            p_values[column] = max(p_values[column], dependent_p_value)
    return sizes, p_values * len(bins)


def _test_dependent_bins(
    sample: Forecasts, column: int, bins: Ints, dependence: Dependence
) -> float:
    """Return the smallest p-value of a bin's mean residual, with Bonferroni's correction."""
    residuals = sample.weights * (sample.observed[column] - sample.expected[column])
    sums = estimate_sum_covariance(residuals[:, None], dependence, bins, int(bins.max()) + 1)
    return float(sums.compute_p_values().min() * len(sums.sums))


def _compute_reliability_table(sample: Forecasts, column: int, bins: Ints) -> Floats:
    """By bin of the forecast: the weight, the sum of residuals, and that sum's variance."""
    expected, weights = sample.expected[column], sample.weights
    residuals = sample.observed[column] - expected
    squares = residuals**2
    implied = (
        expected * (1 - expected)
        if sample.is_classification
        else _estimate_row_variances(sample, squares)
    )
    terms = [weights, weights * residuals, weights**2 * (squares + implied) / 2]
    return np.stack([np.bincount(bins, term) for term in terms])


def _estimate_row_variances(sample: Forecasts, squares: Floats) -> Floats:
    """Return each row's residual variance, bounded below since a bin can lack the tail."""
    variances: Floats = np.maximum(squares, squares.mean())
    if sample.observed.min() >= 0:  # The noise of an amount can grow in step with it.
        magnitudes = np.abs(sample.expected[0])
        growth = (magnitudes + magnitudes.mean()) ** 2
        variances = np.maximum(variances, growth * divide_or_zero(squares, growth).mean())
    return variances


def _measure_range(dataset: Dataset, sample: Forecasts, column: int, bins: Ints) -> PredictionRange:
    """Return the run of `bins` with the largest bias, measured between rounded bounds."""
    weight, total, _ = _compute_reliability_table(sample, column, bins)
    first, last = find_worst_run(total, weight)
    targets = dataset.backend.targets
    outputs = read_outcomes(targets, column)[1]
    in_run = outputs[choose_sample_rows(targets, dataset.seed)][(bins >= first) & (bins <= last)]
    low, high = float(in_run.min()), float(in_run.max())
    # Two significant digits of the range's width.
    decimals = 1 - math.floor(math.log10(high - low or abs(high) or 1))
    step = 10.0**-decimals
    rounded_low, rounded_high = round(low, decimals), round(high, decimals)
    low = round(rounded_low - step * (rounded_low > low), decimals)
    high = round(rounded_high + step * (rounded_high < high), decimals)
    mask = (outputs >= min(low, in_run.min())) & (outputs <= max(high, in_run.max()))
    unit = get_calibration_fit(dataset).residual_statistic.scaler.unit
    return PredictionRange(
        low, high, measure_means(targets, column, mask, unit, dataset.backend.row_count)
    )
