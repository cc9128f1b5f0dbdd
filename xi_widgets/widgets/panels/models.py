"""The Models tab: the explained model against the notebook's other models."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from xi_widgets.charts.parts import truncate_names
from xi_widgets.core.stats.metrics import METRICS
from xi_widgets.results.chart_data.performance import format_metric
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.paired_metrics import compare_metrics, have_same_rows
from xi_widgets.results.slices.comparison import compare_slices
from xi_widgets.widgets.controls import build_control, build_option
from xi_widgets.widgets.messages import Control, ListItem, PanelRequest, PanelResponse, TableCell
from xi_widgets.widgets.metric_display import (
    build_metric_cell,
    format_metric_title,
    format_positive_class,
    get_metric_scale,
)
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import Panel, Question


def _get_contexts(
    panel_context: PanelContext, request: PanelRequest
) -> dict[Hashable, AnalysisContext]:
    """Return each model's context at the requested class, the explained model first."""
    assert panel_context.call is not None
    first = panel_context.get_context(request)
    contexts: dict[Hashable, AnalysisContext] = {panel_context.call.variable_names["model"]: first}
    for name, model in panel_context.compared_models.items():
        label = first.settings.label if model.context.classes == first.classes else None
        contexts[name] = model.context.replace_settings(label=label)
    return contexts


def _compute_metrics_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the table of every model's metrics, with paired differences from the first."""
    contexts = _get_contexts(panel_context, request)
    first, *others = contexts
    metrics = compare_metrics(contexts, None)
    rows: list[list[TableCell]] = []
    for name, group in metrics.groupby(level="metric", sort=False):
        by_model = group.droplevel("metric").reindex(list(contexts))
        scale = get_metric_scale(str(name), by_model["value"])
        cells: list[TableCell] = [
            build_metric_cell(str(name)),
            {"text": format_metric(group["baseline"].iloc[0], scale), "tone": "muted"},
        ]
        for model, row in by_model.iterrows():
            cells.append({"text": format_metric(row["value"], scale)})
            if model != first:
                cells.append(_build_difference_cell(str(name), row, scale))
        rows.append(cells)
    columns = ["metric", "baseline", first, *[*(model, f"{model} − {first}") for model in others]]
    notes = [
        "Differences are paired by row, with 95% intervals.",
        "Better or worse is stated where the interval excludes 0.",
    ]
    if positive_class := format_positive_class(panel_context, contexts[first]):
        notes.append(f"Positive class: {positive_class}.")
    return {
        "title": "Metrics side by side",
        "table": {"columns": truncate_names(columns, 40), "rows": rows},
        "note": " ".join(notes),
    }


def _build_difference_cell(metric_name: str, row: pd.Series, scale: float) -> TableCell:
    """Return the table cell of a paired difference, marked if its interval excludes 0."""
    difference, low, high = row[["difference", "difference_low", "difference_high"]]
    if np.isnan(difference):
        return {"text": "–", "tone": "muted"}
    cell: TableCell = {
        "text": "+" * int(difference > 0) + format_metric(difference, scale),
        "detail": f"({format_metric(low, scale)} to {format_metric(high, scale)})",
    }
    higher_is_better = METRICS[metric_name].higher_is_better
    if higher_is_better is not None and (low > 0 or high < 0):
        cell["tone"] = "better" if (difference > 0) == higher_is_better else "worse"
        cell["text"] = f"{cell['tone']} {cell['text']}"
    return cell


def _build_controls(panel_context: PanelContext) -> list[Control]:
    """Return the select of the second model, if there is more than one to choose from."""
    options = [build_option(name, name) for name in panel_context.compared_models]
    control = build_control("other_model", "Against", "select", options, "The second model.")
    return [control] if len(options) > 1 else []


def _compute_slices_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the slices in which the explained model or the selected other one is better."""
    contexts = _get_contexts(panel_context, request)
    first, second, *_ = contexts
    pair = {name: contexts[name] for name in (first, request.get("other_model") or second)}
    if not have_same_rows(*pair.values()):
        return {"note": "Slices need the same rows, in memory, for both models."}
    slices = compare_slices(pair, None, 2, None)
    metric_title = format_metric_title(METRICS[slices.metric])
    items: list[ListItem] = [
        {
            "tag": truncate_names([row["winner"]], 40)[0],
            "text": truncate_names([row["rule"]], 400)[0],
            "detail": f"{metric_title} {format_metric(row['value'], row['loser_value'])}, against "
            f"{format_metric(row['loser_value'], row['loser_value'])} for {row['loser']} · "
            f"{row['row_count']:,} rows",
            "selection": None,
        }
        for row in slices.table.to_dict("records")
    ]
    return {"title": slices.title, "items": items, "note": " ".join(slices.notes)}


PANEL = Panel(
    id="models",
    title="Models",
    help="Which model is better, and where?",
    question=Question.MODEL,
    compute_response=_compute_metrics_response,
    state_keys=("label",),
    sections=("model_slices",),
    is_applicable=lambda panel_context: bool(panel_context.compared_models),
    can_be_fallback_tab=lambda _: False,
)

SLICES_PANEL = replace(
    PANEL,
    id="model_slices",
    title="Slices",
    compute_response=_compute_slices_response,
    get_controls=_build_controls,
    sections=(),
    is_tab=False,
    is_costly=True,
)
