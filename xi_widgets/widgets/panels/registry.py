"""The list of panels. The tabs of each `Question` appear in this order."""

from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels import (
    agreement,
    by_class,
    choosing_k,
    code,
    drift,
    findings,
    groups,
    models,
    pairs,
    performance,
    profile,
    ranking,
    rows,
    selection,
    slices,
    summary,
)
from xi_widgets.widgets.panels.panel import Panel

PANELS = (
    ranking.PANEL,
    ranking.INTERVALS_PANEL,
    ranking.HEAT_MAPS_PANEL,
    profile.PANEL,
    summary.PANEL,
    groups.PANEL,
    code.PANEL,
    findings.PANEL,
    performance.PANEL,
    *performance.SECTION_PANELS,
    slices.PANEL,
    agreement.PANEL,
    models.PANEL,
    models.SLICES_PANEL,
    drift.PANEL,
    by_class.PANEL,
    selection.PANEL,
    pairs.PANEL,
    rows.PANEL,
    choosing_k.PANEL,
)


def get_applicable_panels(panel_context: PanelContext) -> dict[str, Panel]:
    """Return the panels that apply to the dataset, by ID; in an export, only exportable ones."""
    return {
        panel.id: panel
        for panel in PANELS
        if panel.is_applicable(panel_context)
        and (panel.export_mode or not panel_context.is_exported)
    }


def get_unexported_tab_titles(panel_context: PanelContext) -> list[str]:
    """Return the titles of the tabs that an export omits, except Models."""
    return [
        panel.title
        for panel in PANELS
        if panel.is_tab and not panel.export_mode and panel is not models.PANEL
    ]
