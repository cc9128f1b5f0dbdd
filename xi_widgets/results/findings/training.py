"""Detects a model that is explained on its training rows."""

import numpy as np
lazy from scipy.special import ndtri

from xi_widgets.core.stats.accuracy import compute_accuracy_terms, compute_fit_score
from xi_widgets.core.stats.calibration import Forecasts
from xi_widgets.core.stats.robust_covariance import estimate_sum_covariance
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.gaps import GapAnalysis
from xi_widgets.results.findings.model_evidence import TrainingRows
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import divide_or_zero


def detect_training_rows(
    context: AnalysisContext, gaps: GapAnalysis | None, *, has_leak: bool
) -> list[Finding]:
    """Report training rows, as known from the model or inferred from its residuals."""
    inputs, backend = context.dataset.inputs, context.backend
    has_training_rows = inputs.has_training_rows
    if has_training_rows is False:
        return []
    fit = compute_fit_score(backend.compute_totals(compute_accuracy_terms), context.task)
    is_numeric = context.task.is_numeric
    has_same_row_count = inputs.training_row_count == backend.row_count
    if has_training_rows:
        evidence = TrainingRows("same_rows" if has_same_row_count else "overlap", fit)
        return [Finding("training_rows", None, evidence)]
    is_separable = (
        has_leak
        or compute_source_scores(context, Source.DATA).share.max() > THRESHOLDS.separable_share
    )
    if is_separable or context.dataset.effective_row_count < THRESHOLDS.min_training_row_count:
        return []
    if has_same_row_count and fit > 1 - 1e-9:
        evidence = TrainingRows("perfect_fit", fit)
    elif gaps is not None and not is_numeric and has_too_few_errors(gaps.model.sample):
        sample = gaps.model.sample
        evidence = TrainingRows(
            "too_few_errors", fit, float(sample.compute_mean(sample.expected.max(axis=0)))
        )
    elif (
        gaps is not None
        and (has_same_row_count or not inputs.training_row_count)
        and context.targets.quantile is None
        and fits_row_noise(gaps)
    ):
        evidence = TrainingRows("fits_noise", fit, _correlate_residuals(gaps.model.sample))
    else:
        return []
    return [Finding("training_rows", None, evidence)]


def has_too_few_errors(sample: Forecasts) -> bool:
    """Return whether the model makes far fewer errors than its probabilities imply.

    Most of a forest's trees are fitted on any one training row, so its true class has a
    probability above 0.5. An underconfident model also has rows near the decision boundary.
    """
    true_class_proba = (sample.observed * sample.expected).sum(axis=0)
    error_count = np.count_nonzero(true_class_proba <= 0.5)
    expected_error_count = sample.expected[sample.expected <= 0.5].sum()
    borderline_count, uncertain_count = (
        np.count_nonzero(true_class_proba < THRESHOLDS.borderline_probability),
        np.count_nonzero(true_class_proba < THRESHOLDS.uncertain_probability),
    )
    return bool(
        expected_error_count >= THRESHOLDS.min_expected_errors
        and error_count <= THRESHOLDS.max_error_ratio * expected_error_count
        and borderline_count < THRESHOLDS.max_borderline_ratio * uncertain_count
    )


def _correlate_residuals(sample: Forecasts) -> float:
    """Return the correlation of residual and prediction, pooled over the columns."""
    centred = sample.expected - sample.compute_mean(sample.expected)[:, None]
    variances = [sample.compute_variance(values).sum() for values in (centred, sample.residuals)]
    covariance = sample.compute_mean(centred * sample.residuals).sum()
    return float(divide_or_zero(covariance, np.sqrt(np.prod(variances))))


def fits_row_noise(gaps: GapAnalysis) -> bool:
    """Return whether residuals rise with the prediction between rows, but not between cells.

    A forest fits part of each training row's noise, which correlates with the residual. The
    residuals of an underconfident model have the same slope at both levels.
    """
    sample, table = gaps.model.sample.drop_redundant_class(), gaps.residuals
    centred = sample.expected - sample.compute_mean(sample.expected)[:, None]
    covariance, prediction_variance = (
        sample.compute_mean(centred * sample.residuals).sum(),
        sample.compute_mean(centred**2).sum(),
    )
    noise_share = (np.diff(table.offsets) - 1) / gaps.context.row_count
    cell_variance = (
        table.compute_covariance(gaps.expected, gaps.expected).sum(axis=1)
        - noise_share * prediction_variance
    )
    cell_covariance = table.compute_covariance(gaps.observed - gaps.expected, gaps.expected).sum(
        axis=1
    )
    is_strong = cell_variance > THRESHOLDS.min_signal_to_noise * noise_share * prediction_variance
    if not is_strong.any():
        return False
    slope = (cell_covariance - noise_share * covariance)[is_strong].sum() / cell_variance[
        is_strong
    ].sum()
    # A single outlier can produce a correlation, so test the covariance too.
    terms = sample.weights * (centred * sample.residuals).sum(axis=0)
    min_z = -ndtri(THRESHOLDS.significance_level / 2)
    is_significant = terms.sum() > min_z * np.linalg.norm(terms)
    if not gaps.model.dependence.is_independent:
        p_values = estimate_sum_covariance(terms[:, None], gaps.model.dependence).compute_p_values()
        is_significant &= p_values.item() < THRESHOLDS.significance_level
    if not is_significant or _correlate_residuals(sample) < THRESHOLDS.min_noise_correlation:
        return False
    return bool(abs(slope) < THRESHOLDS.partial_effect_ratio * covariance / prediction_variance)
