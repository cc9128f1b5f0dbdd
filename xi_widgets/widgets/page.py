"""Build the page's configuration, and compute the responses to its requests."""

from collections.abc import Iterable, Mapping, Sequence

from xi_widgets.charts import theme
from xi_widgets.inputs.dependence.spec import DependenceSpec
from xi_widgets.results.assumptions import format_dependence
from xi_widgets.results.export_policy import MIN_ROW_COUNT
from xi_widgets.results.review.explanation import count_statements
from xi_widgets.results.summary import format_headline
from xi_widgets.widgets.controls import build_main_controls
from xi_widgets.widgets.figures import build_specs
from xi_widgets.widgets.messages import (
    DependenceChoice,
    Page,
    PanelRequest,
    ResponseBatch,
    State,
    TabGroup,
)
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import Panel, Question
from xi_widgets.widgets.panels.ranking import build_legend
from xi_widgets.widgets.scheduler import format_error

_DEPENDENCE_HELP = (
    "Rows of one customer, copies of a row and neighbours in time are less evidence than "
    "independent rows. Chance, tests and intervals follow this choice; ξ does not."
)
_CSS_COLORS = frozendict(
    {
        name.lower(): getattr(theme, name)
        for name in (
            "DATA",
            "MODEL",
            "CHANCE",
            "POSITIVE",
            "NEGATIVE",
            "INK",
            "MUTED",
            "GRID",
            "SELECTED",
            "PAPER",
            "WARNING",
        )
    }
)


def build_empty_page() -> Page:
    """Return a page with only a header, shown while `%xi` waits for a choice."""
    dark = {name: theme.DARK[color] for name, color in _CSS_COLORS.items()}
    return {
        "headline": "Choose what to explain",
        "report": None,
        "dependence": None,
        "choices": [],
        "notes": [],
        "error": None,
        "controls": [],
        "summaryLength": 0,
        "legend": [],
        "panels": {},
        "tabs": [],
        "tabGroups": [],
        "fallbackTab": None,
        "initialTab": None,
        "comparisonOffer": None,
        "defaultState": {},
        "colors": {"light": dict(_CSS_COLORS), "dark": dark},
        "responses": [],
        "specs": {},
        "revision": 0,
    }


def build_page(panel_context: PanelContext, panels: Mapping[str, Panel], state: State) -> Page:
    """Return the page that opens at `state`, with no responses yet."""
    dataset = (panel_context.full_context or panel_context.context).dataset
    tabs = [panel for panel in panels.values() if panel.is_tab]
    control_defaults = {**panel.build_default_state(panel_context) for panel in panels.values()}
    headline = format_headline(dataset)
    if panel_context.is_exported:  # the explorer shows this in a select
        headline += f" · {format_dependence(dataset.inputs.dependence_spec)}"
    return {
        **build_empty_page(),
        "headline": headline,
        "notes": _describe_dropped_rows(panel_context, dataset.inputs.dropped_row_count),
        "controls": build_main_controls(panel_context),
        "summaryLength": count_statements(panel_context.context),
        "legend": build_legend(panel_context.context),
        "panels": {panel.id: panel.build_definition(panel_context) for panel in panels.values()},
        "tabs": [tab.id for tab in tabs],
        "tabGroups": _group_tabs(tabs),
        "fallbackTab": next(tab.id for tab in tabs if tab.can_be_fallback_tab(panel_context)),
        "defaultState": control_defaults | state,
    }


def _group_tabs(tabs: Sequence[Panel]) -> list[TabGroup]:
    """Return a group for each question that one of `tabs` answers."""
    return [
        {"title": question.value[0], "help": question.value[1], "tabs": tab_ids}
        for question in Question
        if (tab_ids := [tab.id for tab in tabs if tab.question is question])
    ]


def build_dependence_choice(specs: Sequence[DependenceSpec], selected: int) -> DependenceChoice:
    """Return the header's select, whose options are `specs`."""
    return {
        "help": _DEPENDENCE_HELP,
        "options": [format_dependence(spec) for spec in specs],
        "selected": selected,
    }


def build_request(page: Page, panel_id: str, state: State) -> PanelRequest:
    """Return the request that the page sends for `panel_id` at `state`."""
    state = page["defaultState"] | state
    state_keys = page["panels"][panel_id]["stateKeys"]
    return {"panelId": panel_id} | {key: state.get(key) for key in state_keys}


def compute_responses(
    panel_context: PanelContext,
    panels: Mapping[str, Panel],
    requests: Iterable[PanelRequest],
    cached_spec_names: Sequence[str] = (),
) -> ResponseBatch:
    """Return each request with its response, and the chart specifications that the page lacks.

    An exception becomes the `error` of its own response and leaves the others intact.
    """
    responses, specs = [], {}
    for request in requests:
        try:
            panel = panels[request["panelId"]]
            response = panel.compute_response(panel_context, request)
            specs.update(build_specs(panel.charts, response))
        except Exception as error:  # noqa: BLE001 - a worker thread's traceback would be lost
            response = {"error": format_error(error)}
            if not panel_context.disclosure.allows_row_values:  # the message may quote a value
                response = {"error": f"This panel failed on export with {type(error).__name__}."}
        responses.append((request, response))
    missing_specs = {name: spec for name, spec in specs.items() if name not in cached_spec_names}
    return {"responses": responses, "specs": missing_specs}


def _describe_dropped_rows(panel_context: PanelContext, row_count: int) -> list[str]:
    """Return the header's note on the rows without a target, if there are any."""
    if not row_count:
        return []
    if not panel_context.disclosure.allows_count(row_count):
        return [f"Fewer than {MIN_ROW_COUNT} rows have no target and are left out."]
    if row_count == 1:
        return ["1 row has no target and is left out."]
    return [f"{row_count:,} rows have no target and are left out."]
