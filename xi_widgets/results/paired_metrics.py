"""The metrics of several explanations, with paired differences from the first."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.counting.targets import RegressionTargets
from xi_widgets.core.stats.metric_intervals import (
    add_discordant_rows,
    correlate_influence,
    subtract_intervals,
)
from xi_widgets.core.stats.metrics import ROC_AUC, Metric
from xi_widgets.inputs.metric_options import check_metric_sources
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.metric_evaluation import MetricEvaluation
from xi_widgets.results.metrics import index_by_metric, tabulate_overall_metrics
from xi_widgets.utils.arrays import Floats
lazy from xi_widgets.charts.metrics import build_compared_metrics_chart

_DIFFERENCE_COLUMNS = ["difference", "difference_low", "difference_high"]


def compare_metrics(contexts: Mapping[Hashable, AnalysisContext], threshold: Any) -> ChartedFrame:
    """Return the metrics by (name, metric), with paired differences from the first context."""
    for name, context in contexts.items():
        check_metric_sources(context.targets, f"compute_metrics() of {name!r}")
    first_context, *other_contexts = contexts.values()
    first = MetricEvaluation.from_context(first_context, threshold)
    tables = [tabulate_overall_metrics(first)]
    for context in other_contexts:
        evaluation = MetricEvaluation.from_context(context, threshold)
        table = tabulate_overall_metrics(evaluation)
        if have_same_rows(first_context, context):
            table = table.join(_compute_differences(evaluation, first))
        tables.append(table)
    metric_names = list(dict.fromkeys([*table.index for table in tables]))
    index = index_by_metric(list(contexts), metric_names, "name")
    index = index[[name in table.index for table in tables for name in metric_names]]
    frame = pd.concat(t.loc[[name for name in metric_names if name in t.index]] for t in tables)
    frame = frame.reindex(columns=[*tables[0].columns, *_DIFFERENCE_COLUMNS]).set_axis(index)
    return ChartedFrame.from_frame(frame, build_compared_metrics_chart)


def have_same_rows(first: AnalysisContext, second: AnalysisContext) -> bool:
    """Return whether both hold rows with the same index, targets and weights, in one order.

    An index that only numbers the rows, as that of an array does, matches any other.
    """

    def get_arrays(context: AnalysisContext) -> list[Any]:
        targets = context.targets
        assert targets.y_true is not None
        if isinstance(targets, RegressionTargets):
            return [targets.true_values, targets.weights]
        return [targets.y_true.values, targets.weights]

    return (
        first.backend.has_rows
        and second.backend.has_rows
        and first.classes == second.classes
        and _have_compatible_indexes(first, second)
        and all(map(np.array_equal, get_arrays(first), get_arrays(second), strict=True))
    )


def _have_compatible_indexes(first: AnalysisContext, second: AnalysisContext) -> bool:
    """Return whether the row indexes are equal, or one of them only numbers the rows."""
    both = first.dataset.inputs, second.dataset.inputs
    return both[0].table.index.equals(both[1].table.index) or any(
        inputs.table.index.equals(pd.Index(inputs.row_indices)) for inputs in both
    )


def _compute_differences(evaluation: MetricEvaluation, first: MetricEvaluation) -> pd.DataFrame:
    """Return `evaluation` minus `first` for the metrics that mean the same in both."""
    dependence = evaluation.dependence if first.dependence.is_independent else first.dependence
    has_same_label = evaluation.inputs.label == first.inputs.label

    def compute_unit_influence(source: MetricEvaluation, metric: Metric) -> Floats:
        influence = source.compute_influence(metric)
        if dependence.buckets is None:
            return influence
        return np.bincount(dependence.buckets, influence, dependence.kind.bucket_count)

    rows = {}
    for metric in evaluation.metrics:
        depends_on_label = metric.needs_label or metric is ROC_AUC
        if metric not in first.metrics or (depends_on_label and not has_same_label):
            continue
        if metric.needs_quantile and evaluation.inputs.quantile != first.inputs.quantile:
            continue
        correlation = correlate_influence(
            compute_unit_influence(evaluation, metric),
            compute_unit_influence(first, metric),
            dependence.kind,
        )
        estimate, first_estimate = (each.estimate_overall(metric) for each in (evaluation, first))
        if metric.is_proportion:
            correlation = add_discordant_rows(correlation, estimate, first_estimate)
        difference = subtract_intervals(
            evaluation.compute_interval(metric, estimate, estimate),
            first.compute_interval(metric, first_estimate, first_estimate),
            correlation,
        )
        rows[metric.name] = [*difference.value, *difference.low, *difference.high]
    return pd.DataFrame.from_dict(rows, orient="index", columns=_DIFFERENCE_COLUMNS)
