"""The one metric that summarises a model in the header, beside the best constant prediction's."""

from dataclasses import dataclass

import numpy as np

from xi_widgets.core.stats.accuracy import compute_accuracy_terms, compute_fit_score
from xi_widgets.core.stats.metrics import (
    ACCURACY,
    BALANCED_ACCURACY,
    PINBALL_LOSS,
    R2,
    ROC_AUC,
    Metric,
    MetricInputs,
)
from xi_widgets.core.stats.quantiles import compute_pinball_losses, compute_quantile
from xi_widgets.core.stats.roc_auc import compute_binary_auc
from xi_widgets.results.dataset import Dataset

# A metric that weights the classes equally would describe the individual rows of a smaller class.
MIN_CLASS_ROW_COUNT = 5


@dataclass(frozen=True)
class FitSummary:
    """The model's headline metric, and that of the best constant prediction.

    `baseline` is None if it would describe fewer than `MIN_CLASS_ROW_COUNT` rows. `quantile` is
    the level of a pinball loss.
    """

    metric: Metric
    value: float
    baseline: float | None
    quantile: float | None = None

    def __str__(self) -> str:
        if self.quantile is not None:
            return (
                f"{self.metric.title} {self.value:.3g} at quantile {self.quantile:g} "
                f"(baseline {self.baseline:.3g})"
            )
        baseline = "" if self.baseline is None else f" (baseline {self.baseline:.2f})"
        return f"{self.metric.title} {self.value:z.2f}{baseline}"


def get_fit_summary(dataset: Dataset) -> FitSummary:
    """Return R², pinball loss, ROC AUC or balanced accuracy; accuracy if a class has few rows.

    Requires both sources. It makes no pass over a Dask collection, so there the pinball loss is
    that of the sample.
    """
    return dataset.cache.get_or_compute(FitSummary, lambda: _compute_fit_summary(dataset))


def _compute_fit_summary(dataset: Dataset) -> FitSummary:
    backend, targets = dataset.backend, dataset.backend.targets
    if (quantile := targets.quantile) is not None:
        inputs = MetricInputs.from_targets(targets)
        constant = compute_quantile(inputs.y_true, inputs.weights, quantile)
        value, baseline = (
            float(np.average(compute_pinball_losses(errors, quantile), weights=inputs.weights))
            for errors in (inputs.errors, constant - inputs.y_true)
        )
        return FitSummary(PINBALL_LOSS, value, baseline, quantile)
    totals = backend.compute_totals(compute_accuracy_terms)
    fit = compute_fit_score(totals, targets.task)
    if targets.task.is_numeric:
        return FitSummary(R2, fit, 0.0)
    assert targets.y_true is not None
    outcome_totals = totals.reshape(-1, 2)
    class_totals = outcome_totals.sum(axis=1)
    is_present = class_totals > 0
    row_counts = class_totals
    if targets.weights is not None:
        row_counts = np.bincount(targets.y_true.values, minlength=len(class_totals)).astype(float)
    if row_counts.sum() - row_counts.max() < MIN_CLASS_ROW_COUNT:
        return FitSummary(ACCURACY, fit, None)
    if row_counts[is_present].min() < MIN_CLASS_ROW_COUNT:
        return FitSummary(ACCURACY, fit, float(class_totals.max() / class_totals.sum()))
    if len(class_totals) == 2 and targets.proba is not None and backend.has_rows:
        return FitSummary(ROC_AUC, compute_binary_auc(MetricInputs.from_targets(targets)), 0.5)
    recalls = outcome_totals[is_present, 1] / class_totals[is_present]
    return FitSummary(BALANCED_ACCURACY, float(recalls.mean()), 1 / len(recalls))
