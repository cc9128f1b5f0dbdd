"""Detects a model that is no better than a constant prediction."""

from dataclasses import replace

import numpy as np
lazy from scipy.special import stdtrit

from xi_widgets.core.dependence import Dependence
from xi_widgets.core.stats.metric_estimates import estimate_from_sums, sum_terms
from xi_widgets.core.stats.metric_intervals import compute_interval
from xi_widgets.core.stats.metrics import BALANCED_ACCURACY, R2, ROC_AUC, MetricInputs
from xi_widgets.core.stats.quantiles import compute_pinball_losses
from xi_widgets.core.stats.robust_covariance import estimate_sum_covariance
from xi_widgets.core.stats.roc_auc import RankedScores, compute_binary_auc
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.model_evidence import BaselinePerformance
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.fit_summary import get_fit_summary
from xi_widgets.results.metric_evaluation import MetricReader


def detect_baseline_performance(context: AnalysisContext) -> list[Finding]:
    """Report a model whose interval does not exceed the baseline, and excludes a good model.

    Probabilities are judged by ROC AUC, since they can rank the rows well although the most
    probable class is always the same. On Dask, this uses the sample of the rows.
    """
    if context.dataset.effective_row_count < THRESHOLDS.min_row_count:
        return []
    if context.targets.quantile is not None:
        return _compare_with_constant_quantile(context)
    summary = get_fit_summary(context.dataset)
    if summary.baseline is None or not _is_near_baseline(summary.value, summary.baseline):
        return []
    inputs = MetricReader.from_targets(context.targets, None, None).read(context.targets)
    dependence = context.dependence
    if inputs.proba is not None:
        metric, baseline = ROC_AUC, 0.5
        # Without weights, the value alone takes a fraction of the time of its interval.
        if inputs.weights is None and not _is_near_baseline(_compute_mean_auc(inputs), baseline):
            return []
        estimate = RankedScores(inputs).estimate([inputs.ones > 0], dependence)
    else:
        metric = R2 if inputs.task.is_numeric else BALANCED_ACCURACY
        sums = sum_terms(metric, inputs, dependence, np.zeros(len(inputs.ones), np.intp), 1)
        estimate = estimate_from_sums(metric, sums, dependence.kind)
        baseline = 0.0 if metric is R2 else 1 / estimate.class_count.item()
    interval = compute_interval(metric, estimate, estimate)
    value, low, high = interval.value.item(), interval.low.item(), interval.high.item()
    if low > baseline or not _is_near_baseline(high, baseline):
        return []
    if metric is R2 and _ranks_target(inputs, dependence):
        return []
    evidence = BaselinePerformance(metric.title, value, low, high, baseline)
    return [Finding("no_better_than_baseline", None, evidence)]


def _compute_mean_auc(inputs: MetricInputs) -> float:
    """Return the mean ROC AUC of each class that occurs against the rest; NaN with one class."""
    labels = np.flatnonzero(np.bincount(inputs.y_true)).tolist()
    if len(labels) < 2:
        return np.nan
    return float(np.mean([compute_binary_auc(replace(inputs, label=label)) for label in labels]))


def _compare_with_constant_quantile(context: AnalysisContext) -> list[Finding]:
    """Apply the same rule to D², the share of a constant's pinball loss that the model saves."""
    inputs = MetricReader.from_targets(context.targets, None, None).read(context.targets)
    assert inputs.quantile is not None
    weights = inputs.ones if inputs.weights is None else inputs.weights
    # `MetricReader` centres the target on its quantile, so the best constant is 0.
    losses, constant_losses = (
        weights * compute_pinball_losses(errors, inputs.quantile)
        for errors in (inputs.errors, -inputs.y_true)
    )
    ratio = losses.sum() / constant_losses.sum()
    influence = (losses - ratio * constant_losses) / constant_losses.sum()
    sums = estimate_sum_covariance(influence[:, None], context.dependence)
    margin = (stdtrit(sums.degrees_of_freedom, 0.975) * np.sqrt(sums.covariance)).item()
    value = float(1 - ratio)
    if value > margin or not _is_near_baseline(value + margin, 0):
        return []
    evidence = BaselinePerformance("pinball D²", value, value - margin, value + margin, 0.0)
    return [Finding("no_better_than_baseline", None, evidence)]


def _ranks_target(inputs: MetricInputs, dependence: Dependence) -> bool:
    """Return whether the predictions are significantly higher where the target is high.

    Outliers in the target, or a miscalibration, reduce the R² of an informative model to 0. The
    target is split at its median, and at the median of the larger values, since a mostly zero
    target may be predictable only in its amount.
    """
    y_true = inputs.y_true
    is_upper = y_true > 0 if y_true.max() > 0 else y_true == 0
    for is_high in is_upper, y_true >= np.median(y_true[is_upper]):
        binary = replace(inputs, y_true=~is_high, proba=inputs.y_pred[:, None], label=0)
        estimate = RankedScores(binary).estimate([inputs.ones > 0], dependence)
        if compute_interval(ROC_AUC, estimate, estimate).low.item() > 0.5:
            return True
    return False


def _is_near_baseline(value: float, baseline: float) -> bool:
    """Return whether a metric whose best value is 1 is below, or little above, `baseline`."""
    return value - baseline < THRESHOLDS.max_baseline_skill * (1 - baseline)
