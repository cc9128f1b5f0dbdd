"""The controls, tables and wording that the panels about performance share."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from xi_widgets.charts.parts import truncate_names
from xi_widgets.core.stats.metrics import METRICS, PINBALL_LOSS, Metric
from xi_widgets.results.chart_data.performance import format_interval, format_metric
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.performance.outcomes import get_positive_class
from xi_widgets.widgets.controls import build_control, build_option
from xi_widgets.widgets.messages import Control, Table, TableCell
from xi_widgets.widgets.panel_context import PanelContext

# The metrics that the select offers, the default of each task first.
_SELECTABLE_METRICS = (
    *("error_rate", "false_positive_rate", "recall", "precision", "selection_rate"),
    *("log_loss", "brier", "pinball_loss", "mae", "rmse", "bias"),
)
_METRIC_HELP = frozendict(
    accuracy="The share of rows whose class is predicted correctly.",
    balanced_accuracy="The mean of the classes' recalls.",
    error_rate="The share of rows whose class is predicted wrongly.",
    roc_auc="How often a row of the class scores higher than a row outside it.",
    log_loss="The mean of −ln(probability of the actual class). Lower is better.",
    brier="The mean squared error of the probabilities. Lower is better.",
    precision="Of the rows predicted positive, the share that is positive.",
    recall="Of the positive rows, the share that is predicted positive.",
    false_positive_rate="Of the negative rows, the share that is predicted positive.",
    selection_rate="The share of rows that is predicted positive.",
    pinball_loss="The loss that a model of a quantile minimises. Lower is better.",
    mae="The mean absolute error.",
    rmse="The root of the mean squared error.",
    r2="The share of the target's variance that the model explains.",
    bias="The mean of predicted − actual.",
)


def get_notebook_keys(keys: Sequence[str], panel_context: PanelContext) -> Sequence[str]:
    """Return the state `keys`, or none in an export, which keeps their initial values."""
    return () if panel_context.is_exported else keys


def build_metric_control(panel_context: PanelContext, name: str) -> Control:
    """Return the select of the metrics that are means over rows."""
    context, is_exported = panel_context.context, panel_context.is_exported
    metrics = [
        metric
        for metric in map(METRICS.__getitem__, _SELECTABLE_METRICS)
        if metric.task == context.task
        and (context.targets.proba is not None or not metric.needs_proba)
        and (context.targets.quantile is not None or not metric.needs_quantile)
        # One large error can dominate a cell's RMSE, which would then give that row's residual.
        and not (is_exported and (metric.is_root or describe_missing_class(context, metric)))
    ]
    options = [build_option(metric.name, format_metric_title(metric)) for metric in metrics]
    return build_control("metric", name, "select", options)


def format_metric_title(metric: Metric) -> str:
    return metric.title[0].upper() + metric.title[1:]


def format_positive_class(panel_context: PanelContext, context: AnalysisContext) -> str | None:
    """Return text such as "churn = yes", or None if no positive class may be named."""
    label = get_positive_class(context)
    if label is None or not panel_context.disclosure.allows_class(label):
        return None
    target = context.dataset.inputs.target_name or "class"
    return " = ".join(truncate_names([target, context.classes[label]], 60))


def describe_threshold(threshold: float | None) -> str:
    """Return a title suffix such as ", at threshold 0.3"; empty for the model's own labels."""
    return "" if threshold is None else f", at threshold {threshold:g}"


def describe_missing_class(context: AnalysisContext, metric: Metric) -> str | None:
    """Return an instruction if `metric` needs a positive class and `context` has none."""
    if metric.needs_label and get_positive_class(context) is None:
        return f"Select a class above to see its {metric.title}."
    return None


def build_metric_cell(name: str) -> TableCell:
    """Return the header cell of a metric's row."""
    return {"text": format_metric_title(METRICS[name]), "help": _METRIC_HELP[name]}


def get_metric_scale(name: str, values: Iterable[float]) -> float:
    """Return the `scale` of `format_metric`: the largest of `values`, for a metric with a unit."""
    has_unit = METRICS[name].task.is_numeric and name != "r2"
    return float(np.fmax.reduce(np.abs([*values]))) if has_unit else 1


def _build_value_cell(
    metric: Metric, row: Mapping[Hashable, float], scale: float, can_mark: bool
) -> TableCell:
    """Return the table cell of a metric's value, marked if it is clearly worse than baseline.

    The whole interval must be worse. One class's rates trade off against each other, so
    none of them is marked. Nor is any value without `can_mark`.
    """
    text = format_metric(row["value"], scale)
    is_worse = (
        row["high"] < row["baseline"] if metric.higher_is_better else row["low"] > row["baseline"]
    )
    if can_mark and is_worse and metric.higher_is_better is not None and not metric.needs_label:
        return {"text": text, "tone": "worse", "help": "Worse than the baseline."}
    return {"text": text, "tone": "strong"}


def build_metrics_table(metrics: pd.DataFrame) -> Table:
    """Convert a frame of `compute_metrics` to the page's table, with a row per metric."""
    rows: list[list[TableCell]] = []
    for name, row in metrics.to_dict("index").items():
        scale = get_metric_scale(str(name), [row["value"], row["low"], row["baseline"]])
        # A model of a quantile is judged by its own loss alone.
        can_mark = name == PINBALL_LOSS.name or PINBALL_LOSS.name not in metrics.index
        rows.append(
            [
                build_metric_cell(str(name)),
                _build_value_cell(METRICS[str(name)], row, scale, can_mark),
                {"text": format_interval(row["low"], row["high"], scale), "tone": "muted"},
                {"text": format_metric(row["baseline"], scale)},
            ]
        )
    return {"columns": ["metric", "model", "95% interval", "baseline"], "rows": rows}
