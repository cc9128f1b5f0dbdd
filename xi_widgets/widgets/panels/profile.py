"""The selected feature's profile."""

from functools import partial

import numpy as np

from xi_widgets.charts.parts import truncate_names
from xi_widgets.charts.profile import (
    build_distribution_chart,
    build_quantile_chart,
    build_rate_chart,
)
from xi_widgets.results.chart_data.profile import build_cell_profile, build_profile_rows
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.export_policy import MIN_ROW_COUNT
from xi_widgets.results.performance.slice_profile import get_sample_mask, pool_slice_cells
from xi_widgets.widgets.figures import build_figure
from xi_widgets.widgets.messages import PanelRequest, PanelResponse
from xi_widgets.widgets.metric_display import get_notebook_keys
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel
from xi_widgets.widgets.slice_selection import CLEAR_SLICE_BUTTON, SliceSelection

_AXES = ("row", "column", "channel")


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the profile of the selected slice if there is one, else of the selected feature."""
    context, feature = panel_context.get_context(request), request["feature"]
    if selection := SliceSelection.from_request(request):
        return _compute_slice_response(context, selection)
    [name] = truncate_names([context.feature_names[feature]])
    if shape := context.dataset.image_shape:
        coordinates = zip(_AXES, np.unravel_index(feature, shape), strict=False)
        name += f" ({', '.join(f'{axis} {index}' for axis, index in coordinates)})"
    if not panel_context.disclosure.allows_profiles:
        return {"title": name, "note": "A profile would describe too few rows, so none is shown."}
    profile = build_profile_rows(context, feature, panel_context.disclosure)
    notes = ["Over all rows: Given does not apply here."] if context.settings.given else []
    if context.task.is_numeric and context.has_both_sources:
        notes.append("Compare the means: predictions vary less than outcomes.")
    if context.dataset.is_text[feature]:
        notes.insert(0, _describe_text(panel_context, profile.has_words))
    if panel_context.is_exported and not profile.has_words:
        notes += _describe_coarsening(context, feature, profile.rows["cells"]["rows"][1:])
    if len(set(profile.rows["marks"]["source"])) < len(context.sources):
        notes.append(f"The model is left out: it predicts a class for under {MIN_ROW_COUNT} rows.")
    return {
        "title": f"{name}: {profile.subject}",
        "figures": [build_figure(profile.kind, "Profile", **profile.rows)],
        "note": " ".join(notes),
    }


def _compute_slice_response(context: AnalysisContext, selection: SliceSelection) -> PanelResponse:
    """Return the target's distribution inside and outside the selected slice."""
    mask = get_sample_mask(selection.find_slices(context), selection.index)
    profile = build_cell_profile(context, pool_slice_cells(context, mask))
    [rule] = truncate_names([selection.get_rule(context)])
    is_sample = len(mask) < context.row_count
    return {
        "title": f"{rule}: {profile.subject.removesuffix(' in each bin')}",
        "figures": [build_figure(profile.kind, "Profile", **profile.rows)],
        "button": CLEAR_SLICE_BUTTON,
        "note": f"On Dask, from a sample of {len(mask):,} rows." if is_sample else "",
    }


def _describe_text(panel_context: PanelContext, has_words: bool) -> str:
    """Return the note on the profile of a free-text feature."""
    if panel_context.is_exported:
        if has_words:
            return (
                "Texts that contain each predictive word. Words that isolate few rows are omitted."
            )
        return "No significant word can be shown, so these are groups of texts by word score."
    if has_words:
        return "Texts that contain each of the top words. explain_words() ranks all words."
    return "No single word is significant, so these are groups of texts by word score."


def _describe_coarsening(
    context: AnalysisContext, feature: int, row_counts: list[int]
) -> list[str]:
    """Return notes on how an exported profile with `row_counts` differs from the exact one."""
    notes = []
    exact_row_counts = context.cells.row_counts[context.cells.get_slice(feature)]
    if not np.array_equal(row_counts, exact_row_counts):
        notes.append("Bins are merged or shifted for privacy; the scores use the exact bins.")
    if context.task.is_numeric:
        notes.append(
            "Means and quantiles are approximate, and means leave out how far single outliers lie. "
            f"A quantile needs {MIN_ROW_COUNT} rows beyond it."
        )
    return notes


PANEL = Panel(
    id="profile",
    title="Profile",
    compute_response=_compute_response,
    state_keys=("k", "label", "output", "given", "feature"),
    get_extra_state_keys=partial(get_notebook_keys, ("slice",)),
    charts=frozendict(
        distribution=build_distribution_chart, rate=build_rate_chart, quantiles=build_quantile_chart
    ),
    is_tab=False,
    export_mode=ExportMode.THROUGH_POLICY,
)
