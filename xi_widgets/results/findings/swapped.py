"""Detects probabilities that belong to another class."""

from dataclasses import replace

import numpy as np
lazy from scipy.optimize import linear_sum_assignment
lazy from scipy.special import stdtr

from xi_widgets.core.stats.metric_estimates import Estimate
from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.core.stats.roc_auc import RankedScores
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.model_evidence import SwappedClasses
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.gap import get_calibration_fit
from xi_widgets.utils.arrays import divide_or_zero


def detect_swapped_classes(context: AnalysisContext) -> list[Finding]:
    """Report a class whose probabilities rank its rows backwards, and another column forwards."""
    sample = get_calibration_fit(context.dataset).sample
    if not sample.is_classification:
        return []
    observed, expected = (
        divide_or_zero(
            v - sample.compute_mean(v)[:, None], sample.compute_variance(v)[:, None] ** 0.5
        )
        for v in (sample.observed, sample.expected)
    )
    correlations = sample.compute_mean(observed * expected)
    # Of two classes, which tie, the second is named.
    class_index = len(correlations) - 1 - int(correlations[::-1].round(9).argmin())
    if correlations[class_index] >= 0:
        return []
    assignment = linear_sum_assignment((observed * sample.weights) @ expected.T, maximize=True)[1]
    other_index = int(assignment[class_index])
    inputs = MetricInputs.from_targets(context.targets)

    def estimate_auc(column: int) -> Estimate:
        binary = replace(
            inputs,
            y_true=inputs.y_true != class_index,
            proba=inputs.get_proba()[:, [column]],
            label=0,
        )
        return RankedScores(binary).estimate([inputs.ones > 0], context.dependence)

    own, other = estimate_auc(class_index), estimate_auc(other_index)
    for estimate, sign in (own, 1), (other, -1):
        # Perfect ranking has an estimated variance of 0; no AUC is surer than one row allows.
        variance = np.maximum(estimate.variance, 1 / estimate.sample_size**2)
        t = sign * (estimate.value - 0.5) / np.sqrt(variance)
        p_value = stdtr(estimate.degrees_of_freedom, t).item()
        if not p_value * len(correlations) < THRESHOLDS.significance_level:
            return []
    evidence = SwappedClasses(class_index, other_index, own.value.item(), other.value.item())
    return [Finding("swapped_classes", None, evidence)]
