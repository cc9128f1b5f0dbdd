"""The Performance tab's list of the slices in which the model does worst."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xi_widgets.charts.parts import truncate_names
from xi_widgets.core.stats.metrics import METRICS
from xi_widgets.results.chart_data.performance import format_metric
from xi_widgets.results.slices.model import MODEL_ERROR, UNCERTAIN, find_slices
from xi_widgets.widgets.messages import Control, ListItem, PanelRequest, PanelResponse, State
from xi_widgets.widgets.metric_display import (
    build_metric_control,
    describe_missing_class,
    describe_threshold,
    format_metric_title,
    get_notebook_keys,
)
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.performance import SECTION
from xi_widgets.widgets.slice_selection import SliceSelection

_MAX_RULE_LENGTH = 400
_CAUSE_TAGS = frozendict({MODEL_ERROR: "model error", UNCERTAIN: "uncertain"})
_CAUSE_NOTES = frozendict(
    {
        MODEL_ERROR: "Model error: the model is wrong there, and can be improved.",
        UNCERTAIN: "Uncertain: the outcome is hard to predict there.",
    }
)


def _build_controls(panel_context: PanelContext) -> list[Control]:
    """Return the metric's select, or no control in an export.

    An export has one search, since two metrics' slices could differ by a few rows.
    """
    is_exported = panel_context.is_exported
    return [] if is_exported else [build_metric_control(panel_context, "Metric of the slices")]


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return a list item per slice, with its rule, cause and metric value."""
    context, _ = panel_context.get_full_context(panel_context.get_context(request))
    metric_name, threshold = request.get("metric"), request.get("threshold")
    if metric_name and (note := describe_missing_class(context, METRICS[metric_name])):
        return {"note": note}
    if panel_context.is_exported and not context.backend.has_rows:
        return {"note": "Not exported on Dask, where the privacy rule cannot be checked for them."}
    slices = find_slices(
        context, metric_name, threshold=threshold, disclosure=panel_context.disclosure
    )
    items: list[ListItem] = []
    for index, row in enumerate(slices.table.to_dict("records")):
        selection = _select_first_feature(panel_context, row["features"])
        if not panel_context.is_exported:
            selected = SliceSelection(slices.metric, threshold, context.settings.label, index)
            selection |= {"slice": selected.serialize(), "row": None}
        items.append(
            {
                "tag": _CAUSE_TAGS.get(row["cause"], "slice"),
                "text": truncate_names([row["rule"]], _MAX_RULE_LENGTH)[0],
                "detail": _describe_slice(row, slices.metric),
                "isUrgent": row["cause"] == MODEL_ERROR,
                "selection": selection or None,
            }
        )
    causes = set(slices.table["cause"])
    notes = [*(note for cause, note in _CAUSE_NOTES.items() if cause in causes), *slices.notes]
    if items and not panel_context.is_exported:
        rows = ", its rows under Features → Attributions," * context.backend.has_rows
        notes.append(f"Click a slice for its profile above{rows} and its mask in Copy as code.")
    title = slices.title + describe_threshold(threshold)
    return {"title": title, "items": items, "note": " ".join(notes)}


def _select_first_feature(panel_context: PanelContext, names: tuple[Any, ...]) -> State:
    """Return the state that selects the first of `names` that is a feature on the page."""
    page_names = panel_context.context.feature_names.tolist()
    return next(({"feature": page_names.index(n)} for n in names if n in page_names), {})


def _describe_slice(row: dict[Any, Any], metric_name: str) -> str:
    """Return text such as "Error rate 0.412, against 0.331 overall · 1,204 rows"."""
    format_value = partial(format_metric, scale=row["value"])
    text = (
        f"{format_metric_title(METRICS[metric_name])} {format_value(row['value'])}, "
        f"against {format_value(row['overall'])} overall"
    )
    if row["cause"] == MODEL_ERROR and np.isfinite(row["expected"]) and row["expected"]:
        text += f" and {format_value(row['expected'])} expected"
    return f"{text} · {row['row_count']:,} rows"


PANEL = replace(
    SECTION,
    id="slices",
    title="Slices",
    compute_response=_compute_response,
    get_extra_state_keys=partial(get_notebook_keys, ("label", "threshold")),
    get_controls=_build_controls,
    is_costly=True,
)
