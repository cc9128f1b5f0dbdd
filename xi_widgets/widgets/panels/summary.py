"""The summary above the charts. Each sentence links to a tab, a feature or a slice."""

from functools import partial

from xi_widgets.results.review.explanation import summarize_explanation
from xi_widgets.results.review.statement import Topic
from xi_widgets.widgets.messages import ListItem, PanelRequest, PanelResponse, State
from xi_widgets.widgets.metric_display import get_notebook_keys
from xi_widgets.widgets.panel_context import SETTING_KEYS, PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel
from xi_widgets.widgets.slice_selection import SliceSelection

_EVIDENCE_PANELS = frozendict(
    {
        Topic.MODEL: "performance",
        Topic.FEATURES: "ranking",
        Topic.DIRECTION: "profile",
        Topic.INTERACTIONS: "pairs",
        Topic.ERRORS: "slices",
        Topic.FINDINGS: "findings",
    }
)


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return a list item per statement, with the state and the panel that show its evidence."""
    context, feature_indices = panel_context.get_full_context(panel_context.get_context(request))
    disclosure, page_indices = panel_context.disclosure, feature_indices.tolist()
    items: list[ListItem] = []
    for statement in summarize_explanation(context, disclosure):
        selection: State = {}
        if statement.feature in page_indices:
            selection["feature"] = page_indices.index(statement.feature)
        if statement.slice_metric and not panel_context.is_exported:
            selected = SliceSelection(statement.slice_metric, None, context.settings.label, 0)
            selection |= {
                "slice": selected.serialize(),
                "row": None,
                "metric": statement.slice_metric,
                "threshold": None,
            }
        items.append(
            {
                "tag": statement.topic,
                "text": statement.text,
                "isUrgent": statement.is_urgent,
                "selection": selection or None,
                "panelId": _EVIDENCE_PANELS[statement.topic],
            }
        )
    return {"items": items}


PANEL = Panel(
    id="summary",
    title="Summary",
    compute_response=_compute_response,
    get_extra_state_keys=partial(get_notebook_keys, SETTING_KEYS),
    is_tab=False,
    export_mode=ExportMode.THROUGH_POLICY,
)
