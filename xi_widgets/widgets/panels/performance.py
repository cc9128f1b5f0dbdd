"""The Performance tab: the metrics, and the sections that do not concern slices."""

from dataclasses import replace
from functools import partial

import pandas as pd

from xi_widgets.charts.parts import truncate_names
from xi_widgets.charts.performance import (
    build_calibration_chart,
    build_cell_metric_chart,
    build_confusion_chart,
    build_residuals_chart,
)
from xi_widgets.core.stats.metrics import METRICS, ROC_AUC
from xi_widgets.results.chart_data.performance import (
    build_calibration_rows,
    build_cell_metric_rows,
    build_confusion_rows,
)
from xi_widgets.results.export_policy import MIN_ROW_COUNT
from xi_widgets.results.performance.calibration import compute_calibration
from xi_widgets.results.performance.confusion import compute_confusion_matrix, list_thresholds
from xi_widgets.results.performance.groups import compute_cell_metric
from xi_widgets.results.performance.outcomes import get_positive_class, has_threshold
from xi_widgets.results.performance.overall import compute_overall_metrics
from xi_widgets.results.performance.residuals import compute_residual_bands, sample_residuals
from xi_widgets.widgets.controls import build_control, build_option
from xi_widgets.widgets.figures import build_figure
from xi_widgets.widgets.messages import Control, PanelRequest, PanelResponse
from xi_widgets.widgets.metric_display import (
    build_metric_control,
    build_metrics_table,
    describe_missing_class,
    describe_threshold,
    format_metric_title,
    format_positive_class,
    get_notebook_keys,
)
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel, Question

_THRESHOLD_HELP = (
    "Predict the positive class at or above this probability. It starts at the model's own labels."
)
_WITHHELD_NOTE = f"Withheld: a count of under {MIN_ROW_COUNT} rows would follow from it."


def _compute_metrics_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    context, threshold = panel_context.get_context(request), request["threshold"]
    if not panel_context.disclosure.allows_profiles:
        return {"title": "Metrics", "note": _WITHHELD_NOTE}
    metrics = compute_overall_metrics(context, threshold, panel_context.disclosure)
    notes = ["The baseline is the best constant prediction."]
    if positive_class := format_positive_class(panel_context, context):
        notes.append(f"For precision, it is a random selection. Positive class: {positive_class}.")
    elif context.classes and not panel_context.is_exported:
        notes.append("Select a class for its precision and recall.")
    if context.classes and context.targets.proba is None:
        notes.append("ROC AUC, log loss, Brier score and calibration need probabilities.")
    elif context.classes and ROC_AUC.name not in metrics.index:
        notes.append("ROC AUC is not computed on Dask.")
    if context.dataset.inputs.link.is_calibrated:
        notes.append(
            "The probabilities were calibrated on these rows, so log loss, Brier score and "
            "calibration are omitted."
        )
    if context.classes and "accuracy" not in metrics.index:
        notes.append(f"Rates are withheld: a count of under {MIN_ROW_COUNT} rows would follow.")
    return {
        "title": "Metrics" + describe_threshold(threshold),
        "table": build_metrics_table(metrics),
        "note": " ".join(notes),
    }


def _build_threshold_controls(panel_context: PanelContext) -> list[Control]:
    """Return the threshold slider, or no control if there are fewer than two thresholds."""
    thresholds = list_thresholds(panel_context.context, panel_context.disclosure)
    options = [build_option(*threshold) for threshold in thresholds.items()]
    control = build_control("threshold", "Threshold", "option_slider", options, _THRESHOLD_HELP)
    return [control] if len(options) > 1 else []


def _compute_confusion_response(
    panel_context: PanelContext, request: PanelRequest
) -> PanelResponse:
    context = panel_context.get_context(request)
    matrix = compute_confusion_matrix(context, request.get("threshold"), panel_context.disclosure)
    if matrix.is_withheld.all() or not panel_context.disclosure.allows_profiles:
        return {"note": _WITHHELD_NOTE}
    notes = ["Counts are weighted."] if context.targets.weights is not None else []
    if matrix.is_withheld.any():
        notes.append(f"Dots hide counts of under {MIN_ROW_COUNT} rows, and a few others with them.")
    if has_threshold(context) and panel_context.is_exported:
        notes.append(f"Thresholds that would move under {MIN_ROW_COUNT} rows are left out.")
    figure = build_figure("confusion", "Confusion matrix", data=build_confusion_rows(matrix))
    return {"figures": [figure], "note": " ".join(notes)}


def _compute_calibration_response(
    panel_context: PanelContext, request: PanelRequest
) -> PanelResponse:
    context, disclosure = panel_context.get_context(request), panel_context.disclosure
    positive_class = format_positive_class(panel_context, context)
    is_pooled = positive_class is None and get_positive_class(context) is not None
    if is_pooled or "accuracy" not in compute_overall_metrics(context, None, disclosure).index:
        return {"note": _WITHHELD_NOTE}
    rows = build_calibration_rows(compute_calibration(context, disclosure))
    return {
        "title": f"Calibration of {positive_class or 'the predicted class'}",
        "figures": [build_figure("calibration", "Calibration", data=rows)],
        "note": "Below the dashed line, the probabilities are too high.",
    }


def _compute_residuals_response(panel_context: PanelContext, _: PanelRequest) -> PanelResponse:
    context, disclosure = panel_context.context, panel_context.disclosure
    bands = compute_residual_bands(context, disclosure)
    if bands.empty:
        return {"note": f"Withheld: a quantile needs {MIN_ROW_COUNT} rows beyond it."}
    note = (
        "The line is the median, and the bands hold the middle 50% and 80% of rows. "
        "Above 0, the model predicts too low."
    )
    points = pd.DataFrame(columns=["predicted", "residual"])
    if disclosure.allows_row_values:
        points = sample_residuals(context)
        if len(points) < context.row_count:
            note += f" The dots are {len(points):,} random rows."
    else:
        note += " Values are rounded."
    if (sample_size := context.targets.row_count) < context.row_count:
        note += f" On Dask, the bands come from a sample of {sample_size:,} rows."
    figure = build_figure("residuals", "Residuals", bands=bands, points=points)
    return {"figures": [figure], "note": note}


def _compute_cell_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the chart of the selected metric in each cell of the selected feature."""
    context, threshold = panel_context.get_context(request), request.get("threshold")
    metric, feature = METRICS[request["metric"]], request["feature"]
    [name] = truncate_names([context.feature_names[feature]])
    title = f"{format_metric_title(metric)} by {name}{describe_threshold(threshold)}"
    if note := describe_missing_class(context, metric):
        return {"title": title, "note": note}
    if panel_context.is_exported and not context.backend.has_rows:
        return {"title": title, "note": "Not exported on Dask, where each chart reads all rows."}
    cells = compute_cell_metric(context, feature, metric, threshold, panel_context.disclosure)
    if cells is None:
        return {"title": title, "note": _WITHHELD_NOTE}
    rows = build_cell_metric_rows(cells, is_proportion=metric.is_proportion)
    notes = [
        "Lines are 95% intervals"
        + "; dashed ones extend past the axis" * bool(rows["is_cut"].any())
        + "."
    ]
    if panel_context.is_exported:
        notes.append(
            f"At K = {context.settings.k} and the model's own predictions. Bins are merged where "
            f"a result would rest on under {MIN_ROW_COUNT} rows."
        )
    figure = build_figure("cell_metric", "Metric by bin", data=rows)
    return {"title": title, "figures": [figure], "note": " ".join(notes)}


# An export keeps the class fixed: two classes' thresholds could differ by a few tied rows.
PANEL = Panel(
    id="performance",
    title="Performance",
    help="How good is the model, and where does it fail?",
    question=Question.MODEL,
    compute_response=_compute_metrics_response,
    state_keys=("threshold",),
    get_extra_state_keys=partial(get_notebook_keys, ("label",)),
    sections=("slices", "cell_metric", "confusion", "residuals", "calibration"),
    is_applicable=lambda panel_context: panel_context.context.has_both_sources,
    can_be_fallback_tab=lambda _: False,
    export_mode=ExportMode.THROUGH_POLICY,
)

SECTION = replace(PANEL, help="", state_keys=(), sections=(), is_tab=False)

SECTION_PANELS = (
    replace(
        SECTION,
        id="cell_metric",
        title="Metric by bin",
        compute_response=_compute_cell_response,
        state_keys=("feature",),
        get_extra_state_keys=partial(get_notebook_keys, ("k", "label", "threshold")),
        get_controls=lambda panel_context: [build_metric_control(panel_context, "Metric")],
        charts=frozendict(cell_metric=build_cell_metric_chart),
    ),
    replace(
        SECTION,
        id="confusion",
        title="Confusion matrix",
        compute_response=_compute_confusion_response,
        get_controls=_build_threshold_controls,
        charts=frozendict(confusion=build_confusion_chart),
        is_applicable=lambda panel_context: (
            panel_context.context.has_both_sources and not panel_context.context.task.is_numeric
        ),
    ),
    replace(
        SECTION,
        id="residuals",
        title="Residuals against predictions",
        compute_response=_compute_residuals_response,
        charts=frozendict(residuals=build_residuals_chart),
        is_applicable=lambda panel_context: (
            panel_context.context.has_both_sources and panel_context.context.task.is_numeric
        ),
    ),
    replace(
        SECTION,
        id="calibration",
        title="Calibration",
        compute_response=_compute_calibration_response,
        charts=frozendict(calibration=build_calibration_chart),
        is_applicable=lambda panel_context: (
            panel_context.context.has_both_sources
            and not panel_context.context.task.is_numeric
            and panel_context.context.targets.proba is not None
            and not panel_context.context.dataset.inputs.link.is_calibrated
        ),
    ),
)
