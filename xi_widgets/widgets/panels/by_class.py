"""The By class tab: a matrix, each class's leading features, or each class's heat maps."""

from functools import partial

from xi_widgets.charts.by_class import build_matrix_chart, build_top_features_chart
from xi_widgets.charts.heat_maps import build_heat_maps_chart
from xi_widgets.results.chart_data.by_class import build_matrix_rows, build_top_feature_rows
from xi_widgets.results.scores import rank_features
from xi_widgets.widgets.figures import IS_SELECTED, MAX_GUTTER, build_figure
from xi_widgets.widgets.messages import PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import PanelContext, find_largest_classes
from xi_widgets.widgets.panels.panel import ExportMode, Panel
from xi_widgets.widgets.panels.ranking import build_heat_maps_figure

_MAX_CLASS_COUNT = 60
_MAX_MATRIX_CLASSES = 10
_MAX_MATRIX_FEATURES = 20


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return each class's scores against the rest, as heat maps, a matrix or top features."""
    context = panel_context.get_context(request).replace_settings(label=None)
    classes = context.classes
    labels = panel_context.labels or find_largest_classes(context, _MAX_CLASS_COUNT)
    contexts = [context.replace_settings(label=label) for label in labels]
    selection_keys = ["feature", "label"]
    note = "Importance for each class against the rest; 100% would determine the class."
    if context.dataset.image_shape:
        figure = build_heat_maps_figure("class_maps", contexts, selection_keys)
    else:
        if (
            len(contexts) <= _MAX_MATRIX_CLASSES
            and panel_context.feature_count <= _MAX_MATRIX_FEATURES
        ):
            chart, rows = "class_matrix", build_matrix_rows(contexts, rank_features(context))
        else:
            chart, rows = "class_leaders", build_top_feature_rows(contexts)
        figure = build_figure(chart, "By class", selection_keys, data=rows)
        note += f" The longest bar is {max(0, rows['share'].max()):.0%}."
    if len(labels) < len(classes):
        note += f" These are the {len(labels)} largest of {len(classes):,} classes."
    if len(classes) == 2:
        note += " With two classes, each mirrors the other."
    return {"figures": [figure], "note": note}


PANEL = Panel(
    id="by_class",
    title="By class",
    help="Which features set each class apart from the rest.",
    compute_response=_compute_response,
    state_keys=("k", "separation", "output", "given"),
    charts=frozendict(
        class_maps=build_heat_maps_chart,
        class_matrix=partial(build_matrix_chart, selected=IS_SELECTED, max_gutter=MAX_GUTTER),
        class_leaders=partial(build_top_features_chart, selected=IS_SELECTED),
    ),
    is_applicable=lambda panel_context: (
        bool(panel_context.context.classes) and panel_context.labels != ()
    ),
    # Two classes mirror each other, so the tab would only repeat the ranking.
    can_be_fallback_tab=lambda panel_context: len(panel_context.context.classes) > 2,
    export_mode=ExportMode.SCORES_ONLY,
)
