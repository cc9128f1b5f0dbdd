"""The estimates of a context's metrics, on all rows and by group, on either backend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np

from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.core.counting.targets import RegressionTargets, Targets
from xi_widgets.core.dependence import Dependence
from xi_widgets.core.stats.metric_baselines import (
    compute_classification_baselines,
    compute_quantile_baselines,
    compute_regression_baselines,
)
from xi_widgets.core.stats.metric_estimates import (
    Estimate,
    TermSums,
    compute_row_influence,
    estimate_from_sums,
    sum_terms,
)
from xi_widgets.core.stats.metric_intervals import Interval, compute_interval
from xi_widgets.core.stats.metrics import (
    BRIER,
    LOG_LOSS,
    R2,
    ROC_AUC,
    Metric,
    MetricInputs,
    get_brier_scale,
    list_available_metrics,
)
from xi_widgets.core.stats.quantiles import compute_quantile
from xi_widgets.core.stats.roc_auc import RankedScores
from xi_widgets.inputs.metric_options import check_metric_sources, check_threshold
from xi_widgets.results.context import AnalysisContext
from xi_widgets.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Grouping:
    """An assignment of the rows to `group_count` groups.

    `compute_codes` gives each row of a partition its group, from the rows' cells at `k`.
    """

    group_count: int
    compute_codes: Callable[[CodedRows], Ints]
    k: int | None = None
    codes: Ints | None = None

    @classmethod
    def from_codes(cls, codes: Ints, group_count: int) -> Self:
        """Group rows that are in memory by their `codes`."""
        return cls(group_count, lambda _: codes, codes=codes)


ALL_ROWS = Grouping(1, lambda rows: np.zeros(rows.targets.row_count, np.intp))


@dataclass(frozen=True, eq=False)
class MetricReader:
    """Converts targets to `MetricInputs`, with numbers divided by `unit`.

    `unit` is a power of two near the largest target, so that fourth powers neither overflow nor
    underflow. `origin` is the divided target's median, or the quantile that the model predicts.
    Centring on it avoids cancellation in R².
    """

    label: int | None
    threshold: float | None
    unit: float = 1.0
    origin: float = 0.0

    @classmethod
    def from_targets(cls, targets: Targets, label: int | None, threshold: float | None) -> Self:
        if not isinstance(targets, RegressionTargets):
            return cls(label, threshold)
        values = targets.true_values
        assert values is not None
        unit = float(np.ldexp(0.5, np.frexp(np.abs(values).max())[1]))
        origin = compute_quantile(values, targets.weights, targets.quantile or 0.5)
        return cls(label, threshold, unit, origin / unit)

    def read(self, targets: Targets) -> MetricInputs:
        """Return the `MetricInputs` of `targets`; numbers are divided by `unit` and centred."""
        inputs = MetricInputs.from_targets(targets, self.label, self.threshold)
        if not inputs.task.is_numeric:
            return inputs
        y_true, y_pred = (v / self.unit - self.origin for v in (inputs.y_true, inputs.y_pred))
        return replace(inputs, y_true=y_true, y_pred=y_pred)


@dataclass(frozen=True, eq=False)
class _RowSums:
    """Each group's row count and term sums by metric name, and the sums behind the baselines."""

    row_counts: Ints
    terms: dict[str, TermSums]
    target_sums: Floats

    def __add__(self, other: Self) -> Self:
        terms = {name: sums + other.terms[name] for name, sums in self.terms.items()}
        return type(self)(
            self.row_counts + other.row_counts, terms, self.target_sums + other.target_sums
        )


def _sum_partition(
    reader: MetricReader, metrics: Sequence[Metric], grouping: Grouping, rows: CodedRows
) -> _RowSums:
    """Return the sums of `metrics` by group for one partition of the rows."""
    inputs, codes = reader.read(rows.targets), grouping.compute_codes(rows).astype(np.intp)
    terms = {
        metric.name: sum_terms(metric, inputs, rows.targets.dependence, codes, grouping.group_count)
        for metric in metrics
    }
    y_true = inputs.y_true
    if inputs.task.is_numeric:
        weights = inputs.ones if inputs.weights is None else inputs.weights
        target_sums = np.array([np.sum(weights * v) for v in (1, y_true, y_true**2, abs(y_true))])
    else:
        target_sums = np.bincount(y_true, inputs.weights, inputs.class_count).astype(np.float64)
    return _RowSums(np.bincount(codes, minlength=grouping.group_count), terms, target_sums)


@dataclass(frozen=True, eq=False)
class MetricEvaluation:
    """The sums of one pass over the rows, from which each of `metrics` is estimated.

    Estimates are in the unit of `reader`.
    """

    metrics: Sequence[Metric]
    reader: MetricReader
    grouping: Grouping
    dependence: Dependence
    inputs: MetricInputs
    sums: _RowSums
    ranked_scores: RankedScores | None

    @classmethod
    def from_context(
        cls,
        context: AnalysisContext,
        threshold: Any = None,
        grouping: Grouping = ALL_ROWS,
        metrics: Sequence[Metric] | None = None,
    ) -> Self:
        """Evaluate `metrics`, by default all available. ROC AUC needs the rows in memory."""
        targets, backend = context.targets, context.backend
        check_metric_sources(targets, "compute_metrics()")
        threshold = check_threshold(threshold, targets)
        reader = MetricReader.from_targets(targets, context.settings.label, threshold)
        inputs = reader.read(targets)
        if metrics is None:
            available = list_available_metrics(inputs)
            metrics = [metric for metric in available if backend.has_rows or metric is not ROC_AUC]
            if context.dataset.inputs.link.is_calibrated:
                # The calibration minimises both on these rows, so even noise beats the baseline.
                metrics = [metric for metric in metrics if metric not in (LOG_LOSS, BRIER)]
        ranked_scores = None
        if ROC_AUC in metrics:
            backend.require_rows("roc_auc")
            ranked_scores = RankedScores(inputs)
        summed = [metric for metric in metrics if metric is not ROC_AUC]
        k = grouping.k or context.settings.k
        function = partial(_sum_partition, reader, summed, grouping)
        sums = backend.reduce_rows(function, partial(reduce, add), k, (), 1)
        return cls(metrics, reader, grouping, context.dependence, inputs, sums, ranked_scores)

    def estimate_overall(self, metric: Metric) -> Estimate:
        """Return the estimate of `metric` on all rows."""
        if metric is not ROC_AUC:
            sums = self.sums.terms[metric.name].sum_sets()
            return estimate_from_sums(metric, sums, self.dependence.kind)
        assert self.ranked_scores is not None
        return self.ranked_scores.estimate([self.inputs.ones > 0], self.dependence)

    def estimate_groups(self, metric: Metric) -> tuple[Estimate, Estimate]:
        """Return the estimates of each group, and of all rows outside it."""
        if metric is not ROC_AUC:
            sums, kind = self.sums.terms[metric.name], self.dependence.kind
            rest = estimate_from_sums(metric, sums.sum_other_sets(), kind)
            return estimate_from_sums(metric, sums, kind), rest
        assert self.ranked_scores is not None
        codes, groups = self.grouping.codes, range(self.grouping.group_count)
        assert codes is not None
        return (
            self.ranked_scores.estimate((codes == group for group in groups), self.dependence),
            self.ranked_scores.estimate((codes != group for group in groups), self.dependence),
        )

    def compute_influence(self, metric: Metric) -> Floats:
        """Return each row's contribution to the overall error. Requires the rows in memory."""
        if metric is not ROC_AUC:
            sums = self.sums.terms[metric.name].sum_sets().sums
            return compute_row_influence(metric, self.inputs, sums)
        assert self.ranked_scores is not None
        return self.ranked_scores.linearize(self.inputs.ones > 0).influence

    def compute_interval(self, metric: Metric, estimate: Estimate, overall: Estimate) -> Interval:
        """Return the values and bounds of `estimate` in the unit of the target."""
        interval = compute_interval(metric, estimate, overall)
        unit = 1.0 if metric is R2 else self.reader.unit
        limit = 2 * get_brier_scale(self.inputs.class_count) if metric is BRIER else np.inf
        high = np.minimum(interval.high, limit)
        return Interval(interval.value * unit, interval.low * unit, high * unit)

    def compute_baselines(self) -> dict[str, float]:
        """Return the best constant prediction's metrics by name."""
        if not self.inputs.task.is_numeric:
            return compute_classification_baselines(self.sums.target_sums, self.inputs.label)
        sums, quantile, unit = self.sums.target_sums, self.inputs.quantile, self.reader.unit
        baselines = (
            compute_regression_baselines(sums)
            if quantile is None
            else compute_quantile_baselines(sums, quantile)
        )
        return {name: value * (1 if name == R2.name else unit) for name, value in baselines.items()}
