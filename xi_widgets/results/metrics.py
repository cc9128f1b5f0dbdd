"""The tables of `compute_metrics`: on all rows, and by group against the rest."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.stats.metric_intervals import (
    compute_difference_p_values,
    correlate_disjoint_sets,
    subtract_intervals,
)
from xi_widgets.core.stats.metrics import Metric
from xi_widgets.core.stats.permutation_tests import compute_q_values
from xi_widgets.inputs.metric_options import check_metric_sources
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.metric_evaluation import Grouping, MetricEvaluation
from xi_widgets.results.subgroups import SubgroupGrid, find_subgroups
from xi_widgets.utils.arrays import Ints
lazy from xi_widgets.charts.metrics import build_group_metrics_chart, build_metrics_chart


def build_metrics_frame(
    context: AnalysisContext, by: Any = None, threshold: Any = None
) -> ChartedFrame:
    """Return the model's metrics with intervals, on all rows or for each group of `by`."""
    check_metric_sources(context.targets, "compute_metrics()")
    if by is None:
        evaluation = MetricEvaluation.from_context(context, threshold)
        draw = partial(build_metrics_chart, notes=_format_notes(context, evaluation))
        return ChartedFrame.from_frame(tabulate_overall_metrics(evaluation), draw)
    title, names, grouping = _resolve_groups(context, by)
    evaluation = MetricEvaluation.from_context(context, threshold, grouping)
    draw = partial(build_group_metrics_chart, by=title, notes=_format_notes(context, evaluation))
    return ChartedFrame.from_frame(_tabulate_group_metrics(evaluation, names), draw)


def compute_group_metrics(
    context: AnalysisContext,
    codes: Ints,
    group_count: int,
    threshold: float | None = None,
    metrics: Sequence[Metric] | None = None,
) -> pd.DataFrame:
    """Return the metrics of the in-memory rows with each code, indexed by (code, metric name)."""
    grouping = Grouping.from_codes(codes, group_count)
    evaluation = MetricEvaluation.from_context(context, threshold, grouping, metrics)
    return _tabulate_group_metrics(evaluation, range(group_count))


def tabulate_overall_metrics(evaluation: MetricEvaluation) -> pd.DataFrame:
    """Return `value`, `low`, `high` and `baseline` by metric."""
    baselines, rows = evaluation.compute_baselines(), []
    for metric in evaluation.metrics:
        estimate = evaluation.estimate_overall(metric)
        interval = evaluation.compute_interval(metric, estimate, estimate)
        rows.append([*interval.value, *interval.low, *interval.high, baselines[metric.name]])
    index = pd.Index([metric.name for metric in evaluation.metrics], name="metric")
    return pd.DataFrame(rows, index, ["value", "low", "high", "baseline"])


def index_by_metric(names: Sequence[Hashable], metrics: Sequence[str], level: str) -> pd.MultiIndex:
    """Return the MultiIndex of `names` × `metrics`, keeping their order and types.

    `level` is the name of the first level.
    """
    levels: Any = [pd.Index(list(names), tupleize_cols=False), metrics]
    codes: Any = np.indices((len(names), len(metrics))).reshape(2, -1)
    return pd.MultiIndex(levels, codes, names=[level, "metric"])


def _resolve_groups(
    context: AnalysisContext, by: Any
) -> tuple[str | None, list[Hashable], Grouping]:
    """Return the name of the grouping columns, the groups' names, and the rows' groups."""
    if not context.backend.has_rows:
        grid = SubgroupGrid.from_feature_names(context.dataset, by, "by")
        return grid.title, grid.names, Grouping(len(grid.names), grid.compute_codes, grid.k)
    title, subgroups = find_subgroups(context.dataset, by, "by")
    codes = np.empty(context.row_count, np.intp)
    for code, row_indices in enumerate(subgroups.values()):
        codes[row_indices] = code
    return title, list(subgroups), Grouping.from_codes(codes, len(subgroups))


def _tabulate_group_metrics(
    evaluation: MetricEvaluation, names: Sequence[Hashable]
) -> pd.DataFrame:
    """Return the metrics of the non-empty groups. The q-values allow for the whole table."""
    row_counts, tables = evaluation.sums.row_counts, []
    for metric in evaluation.metrics:
        overall = evaluation.estimate_overall(metric)
        group, rest = evaluation.estimate_groups(metric)
        correlation = correlate_disjoint_sets(group, rest, evaluation.dependence.kind)
        interval = evaluation.compute_interval(metric, group, overall)
        rest_interval = evaluation.compute_interval(metric, rest, overall)
        difference = subtract_intervals(interval, rest_interval, correlation)
        tables.append(
            {
                "value": interval.value,
                "low": interval.low,
                "high": interval.high,
                "row_count": row_counts,
                "difference": difference.value,
                "difference_low": difference.low,
                "difference_high": difference.high,
                "q_value": compute_difference_p_values(group, rest, overall, correlation),
            }
        )
    occupied = np.flatnonzero(row_counts)
    columns = {
        name: np.column_stack([table[name] for table in tables])[occupied].ravel()
        for name in tables[0]
    }
    columns["q_value"] = compute_q_values(columns["q_value"])
    metric_names = [metric.name for metric in evaluation.metrics]
    index = index_by_metric([names[group] for group in occupied.tolist()], metric_names, "group")
    return pd.DataFrame(columns, index)


def _format_notes(context: AnalysisContext, evaluation: MetricEvaluation) -> list[str]:
    """Return a note on the positive class and the threshold, if there are any."""
    label, threshold = evaluation.inputs.label, evaluation.reader.threshold
    if label is None:
        return []
    quantity = "calibrated " * context.dataset.inputs.link.is_calibrated + "probability"
    rule = "" if threshold is None else f", predicted from a {quantity} of {threshold:g}"
    return [f"Positive class: {context.classes[label]}{rule}."]
