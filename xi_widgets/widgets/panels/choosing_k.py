"""The Choosing K tab."""

from functools import partial

import numpy as np
import pandas as pd

from xi_widgets.charts.curves import build_k_curve_rows
from xi_widgets.charts.k_picker import build_k_picker_chart
from xi_widgets.charts.parts import truncate_names
from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.curves import compute_k_curve
from xi_widgets.widgets.figures import build_figure
from xi_widgets.widgets.messages import PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the selected feature's curve of ξ against K, with a note on its plateau."""
    context, feature = (
        panel_context.get_context(request | {"k": PRESET_K_VALUES[0]}),
        request["feature"],
    )
    # An export needs every curve, and one pass over K for all reuses the ranking's scores.
    is_batched = panel_context.is_exported and not context.dataset.image_shape
    curve = (
        _compute_curves(context)[feature]
        if is_batched
        else compute_k_curve(context, np.array([feature]))
    )
    rows = build_k_curve_rows(curve).assign(feature=feature)
    [name], plateau = (
        truncate_names([context.feature_names[feature]]),
        rows.loc[rows["plateau"], "k"],
    )
    if rows.groupby("source")["xi"].nunique().max() == 1:
        summary = f"K makes no difference to {name}, whose bins are the same at every K."
    elif len(plateau) == 1:
        summary = f"For {name}, K = {plateau.min()} gives clearly the highest importance."
    elif len(plateau):
        summary = (
            f"For {name}, K from {plateau.min()} to {plateau.max()} gives much the same importance."
        )
    else:
        summary = f"At no K does {name} score clearly above chance."
    note = (
        f"{summary} Importance is the distance from the dashed line (chance) up to the solid one. "
        "Bands show sampling error. Click to set K."
    )
    return {"figures": [build_figure("k_curve", "Choosing K", ["k"], data=rows)], "note": note}


@cache_result()
def _compute_curves(context: AnalysisContext) -> list[pd.DataFrame]:
    """Return the curve of each feature, by index."""
    feature_count = len(context.feature_names)
    curves = compute_k_curve(context, np.arange(feature_count))
    return [curves.iloc[rows] for rows in np.arange(len(curves)).reshape(feature_count, -1)]


PANEL = Panel(
    id="choosing_k",
    title="Choosing K",
    help="How does the selected feature's score depend on K, the number of bins?",
    compute_response=_compute_response,
    state_keys=("separation", "label", "output", "given", "feature"),
    charts=frozendict(k_curve=partial(build_k_picker_chart, selected_k="state_k")),
    export_mode=ExportMode.SCORES_ONLY,
    export_fixed_keys=("separation", "label"),
)
