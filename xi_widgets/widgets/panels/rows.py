"""The Attributions tab: a searchable list of rows, and the selected row's attributions."""

from xi_widgets.charts.parts import truncate_names
from xi_widgets.charts.waterfall import build_waterfall_panels_chart
from xi_widgets.results.chart_data.waterfall import build_waterfall_panel_rows
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.performance.slice_profile import get_sample_mask
from xi_widgets.results.row_search import get_row_orders
from xi_widgets.results.rows import OWN_OUTCOME_LABEL, RowExplanation, explain_row, find_rows
from xi_widgets.utils.arrays import Bools
from xi_widgets.widgets.controls import build_control, build_option
from xi_widgets.widgets.figures import build_figure
from xi_widgets.widgets.messages import Control, ListItem, PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import Panel
from xi_widgets.widgets.slice_selection import CLEAR_SLICE_BUTTON, SliceSelection

_LISTED_ROW_COUNT = 6


def _build_controls(panel_context: PanelContext) -> list[Control]:
    orders = get_row_orders(panel_context.context)
    controls = [build_control("row_query", "Search rows", "search")]
    if len(orders) > 1:
        options = [build_option(*order) for order in orders.items()]
        controls.insert(0, build_control("row_order", "Order of rows", "buttons", options))
    return controls


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the list of rows and one row's waterfalls, within the selected slice if any."""
    context = panel_context.get_context(request)
    if not (selection := SliceSelection.from_request(request)):
        return _list_rows(context, request, None)
    mask = get_sample_mask(selection.find_slices(context), selection.index)
    [rule] = truncate_names([selection.get_rule(context)])
    title = f"{mask.sum():,} rows where {rule}"
    return _list_rows(context, request, mask) | {"title": title, "button": CLEAR_SLICE_BUTTON}


def _list_rows(
    context: AnalysisContext, request: PanelRequest, mask: Bools | None
) -> PanelResponse:
    """Return the matching rows in `mask`, and the waterfalls of the selected or first row."""
    order = request.get("row_order") or next(iter(get_row_orders(context)))
    listed_rows = find_rows(context, order, request["row_query"], _LISTED_ROW_COUNT, mask)
    items: list[ListItem] = [
        {"tag": label, "text": summary, "selection": {"row": row}}
        for row, label, summary in zip(
            listed_rows["row"].tolist(), listed_rows["label"], listed_rows["summary"], strict=True
        )
    ]
    notes = [] if items else ["No row has that label or class."]
    row = request["row"]
    if row is None and not items:
        return {"note": notes[0]}
    row_explanation = explain_row(context, listed_rows["row"].iloc[0] if row is None else row)
    notes += _describe_steps(row_explanation)
    rows = build_waterfall_panel_rows(row_explanation.waterfalls, row_explanation.quantities)
    return {
        "items": items,
        "defaultSelection": {"row": row_explanation.row},
        "figures": [build_figure("waterfalls", "Cohort Shapley values", data=rows)],
        "note": " ".join(notes),
    }


def _describe_steps(explanation: RowExplanation) -> list[str]:
    """Return the notes that describe the row and how to read its waterfalls."""
    notes = [f"Row {explanation.label}: {explanation.summary}."]
    if "data" in explanation.waterfalls:
        panels = "data and the residual" if "residual" in explanation.waterfalls else "data"
        notes.append(
            f"For the {panels}, a feature gets a step only if the other rows show its effect. "
            f"“{OWN_OUTCOME_LABEL}” is the rest: noise, or effects that these rows cannot show."
        )
    if (row_count := explanation.cohort_rows) is not None:
        cohort = "it alone" if row_count == 1 else f"{row_count:,} rows"
        notes.append(
            "For the model, the steps are Shapley values: they lead from the mean of all rows "
            f"to that of the rows similar to this one in every feature ({cohort})."
        )
    if explanation.method == "igcs":
        notes.append("With this many features, the model's Shapley values are approximate.")
    return notes


PANEL = Panel(
    id="rows",
    title="Attributions",
    help="Why this prediction? Shapley values, computed from similar rows (cohort Shapley).",
    compute_response=_compute_response,
    state_keys=("label", "output", "row", "slice"),
    get_controls=_build_controls,
    charts=frozendict(waterfalls=build_waterfall_panels_chart),
    is_applicable=lambda panel_context: panel_context.context.backend.has_rows,
)
