"""The Findings tab."""

from xi_widgets.core.stats.calibration import Forecasts
from xi_widgets.results.findings import detect_findings, format_all_checks, format_finding
from xi_widgets.widgets.messages import ListItem, PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel, Question


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return a list item per finding, which selects its feature if that is on the page."""
    full_context, feature_indices = panel_context.get_full_context(
        panel_context.get_context(request)
    )
    dataset = full_context.dataset
    items: list[ListItem] = []
    for finding in detect_findings(full_context):
        text, feature = format_finding(dataset, finding, panel_context.disclosure), finding.feature
        page_indices = (feature_indices == feature).nonzero()[0].tolist()
        items.append(
            {
                "tag": finding.kind.replace("_", " "),
                "text": text,
                "isUrgent": finding.is_urgent,
                "selection": {"feature": page_indices[0]} if page_indices else None,
            }
        )
    can_check_model = Forecasts.is_available(dataset.backend.targets)
    notes = [] if items else [format_all_checks(full_context)]
    if full_context.has_both_sources and not can_check_model:
        notes.append("To find what the model missed or overuses, pass its predicted probabilities.")
    return {"items": items, "note": " ".join(notes)}


PANEL = Panel(
    id="findings",
    title="Findings",
    help="What deserves a look, most urgent first.",
    question=Question.FINDINGS,
    compute_response=_compute_response,
    state_keys=("k",),
    can_be_fallback_tab=lambda _: False,
    export_mode=ExportMode.THROUGH_POLICY,
)
