"""The Drift tab: the shifts from the reference, and one column's two distributions."""

from functools import partial

import numpy as np
import pandas as pd

from xi_widgets.charts.drift_tab import build_distributions_chart, build_shifts_chart
from xi_widgets.charts.parts import truncate_names
from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.results.chart_data.drift import (
    MAX_FEATURES,
    build_distribution_rows,
    build_shift_rows,
)
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.importance import Importance, find_explained_features
from xi_widgets.results.drift.performance import DriftPerformance
from xi_widgets.results.drift.reference import get_drift_analysis
from xi_widgets.results.drift.summary import describe_loss, describe_shift
from xi_widgets.results.export_policy import MIN_ROW_COUNT, find_near_constant_features
from xi_widgets.results.source import Source
from xi_widgets.widgets.figures import IS_SELECTED, MAX_GUTTER, build_figure
from xi_widgets.widgets.messages import ListItem, PanelRequest, PanelResponse, State
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel, Question

# The state entry [output name, feature]. That output is shown until another feature is selected.
_OUTPUT_KEY = "drift_output"


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the largest shifts, and both distributions of the selected feature or output."""
    context, indices = panel_context.get_full_context(panel_context.get_context(request))
    analysis = get_drift_analysis(context)
    features = pd.Index(indices).get_indexer(
        pd.Index(find_explained_features(context.dataset, analysis))
    )
    if panel_context.is_exported:
        features[find_near_constant_features(analysis.features.context.dataset)] = -1
    importance = Importance.from_analysis(analysis)
    rows = build_shift_rows(analysis, importance.shares, features)
    rows[_OUTPUT_KEY] = [None] * len(rows["name"])
    figures = [build_figure("shifts", "Shift and importance", ["feature", _OUTPUT_KEY], data=rows)]
    notes = [_describe_bars(analysis, importance), *analysis.notes]
    if panel_context.is_exported:
        # Subtracting these cells from the profile's could isolate a few rows, and `analysis.notes`
        # may hold a small number of dropped rows.
        note = f"{notes[0]} This page omits the distributions, and the features it does not rank."
        return {"figures": figures, "items": _build_items(context, analysis, {}), "note": note}

    selections = {name: [name, request["feature"]] for name in analysis.outputs}
    output = next((name for name in selections if selections[name] == request[_OUTPUT_KEY]), None)
    columns = [0] if output else analysis.order[features[analysis.order] == request["feature"]]
    if len(columns):
        shifts = analysis.outputs[output] if output else analysis.features
        [name] = truncate_names([shifts.context.feature_names[columns[0]]])
        data = build_distribution_rows(shifts, int(columns[0]))
        data["title"] = [name] * len(data["name"])
        figures.append(build_figure("distributions", "Both distributions", data=data))
    else:
        notes.insert(0, "The selected feature was not compared.")
    items = _build_items(context, analysis, selections)
    return {"figures": figures, "items": items, "note": " ".join(notes)}


def _describe_bars(analysis: DriftAnalysis, importance: Importance) -> str:
    """Return the note that counts the drifted features, and defines shift and importance."""
    drifted = analysis.features.frame["drifted"]
    subject = "the model" if importance.source is Source.MODEL else "the target"
    selection = f"; the {MAX_FEATURES} largest shifts are shown" * (len(drifted) > MAX_FEATURES)
    return (
        f"{np.count_nonzero(drifted):,} of {len(drifted):,} features drifted{selection}. Shift is "
        "the share of rows that would have to change bins to match the reference (total variation "
        "distance), less chance. "
        f"Importance is the share of the highest possible score for {subject}, on "
        f"{'the reference' if importance.is_on_reference else 'these rows'}."
    )


def _build_items(
    context: AnalysisContext, analysis: DriftAnalysis, selections: State
) -> list[ListItem]:
    """Return a list item for the shift of each output and, with both sources, for the loss."""
    items: list[ListItem] = [
        {
            "tag": name,
            "text": describe_shift(row),
            "isUrgent": bool(row["drifted"]),
            "selection": {_OUTPUT_KEY: selections[name]} if selections else None,
        }
        for name, (_, row) in zip(analysis.outputs, analysis.output_table.iterrows(), strict=True)
    ]
    if context.has_both_sources:
        items.append({"tag": "loss", "text": _describe_loss(context), "selection": None})
    return items


@cache_result(depends_on=())
def _describe_loss(context: AnalysisContext) -> str:
    analysis = get_drift_analysis(context.replace_settings(k=DEFAULT_K))
    return describe_loss(DriftPerformance(analysis))


def _is_applicable(panel_context: PanelContext) -> bool:
    """Return whether there is a reference; for an export, a readable one with enough rows."""
    context = panel_context.full_context
    if context is None:
        return panel_context.context.dataset.reference is not None
    try:
        analysis = get_drift_analysis(context)
        _ = analysis.outputs
    except TypeError, ValueError:
        return False
    return analysis.reference.dataset.effective_row_count >= MIN_ROW_COUNT


PANEL = Panel(
    id="drift",
    title="Drift",
    help="How do these rows differ from the reference, and does that matter to the model?",
    question=Question.CHANGES,
    compute_response=_compute_response,
    state_keys=("k", "feature", _OUTPUT_KEY),
    charts=frozendict(
        shifts=partial(build_shifts_chart, selected=IS_SELECTED, max_gutter=MAX_GUTTER),
        distributions=partial(build_distributions_chart, max_gutter=MAX_GUTTER),
    ),
    is_applicable=_is_applicable,
    can_be_fallback_tab=lambda _: False,
    is_costly=True,
    export_mode=ExportMode.SCORES_ONLY,
)
