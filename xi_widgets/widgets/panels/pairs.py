"""The Pairs tab: a matrix of gains, and the selected pair's two-way map."""

from functools import partial

import numpy as np

from xi_widgets.charts.pair_map import build_pair_map_chart
from xi_widgets.charts.pairs import build_pair_matrix_chart, build_pair_matrix_rows
from xi_widgets.results.chart_data.pair_map import build_pair_map_rows
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.pairs import describe_pair_search, search_pairs
from xi_widgets.results.scores import rank_features
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Ints
from xi_widgets.widgets.controls import build_control, build_option
from xi_widgets.widgets.figures import MAX_GUTTER, build_figure
from xi_widgets.widgets.messages import Control, PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import SETTING_KEYS, PanelContext
from xi_widgets.widgets.panels.panel import Panel
from xi_widgets.widgets.panels.ranking import search_features

_MAX_AMONG_COUNT = 60
_AMONG_NAME = "Features to pair"
_AMONG_HELP = "Names, or parts of names, with commas between. Only these features are paired."


def _build_controls(panel_context: PanelContext) -> list[Control]:
    context = panel_context.context
    controls = [build_control("among", _AMONG_NAME, "search", help=_AMONG_HELP)]
    if context.has_both_sources:
        options = [build_option(source, f"Map: {source}") for source in context.sources]
        controls.append(build_control("map_source", "Source of the map", "buttons", options))
    return controls


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the matrix of gains, and the two-way map of the selected or the best pair."""
    context = panel_context.get_context(request)
    among = _search_among(context, request["among"])
    if (
        len(
            np.setdiff1d(rank_features(context) if among is None else among, context.settings.given)
        )
        < 2
    ):
        return {"note": "A pair takes two features that are not given. Fewer are left to pair."}
    table = search_pairs(context, among)
    table.attrs["note"] = describe_pair_search(context, among, f"“{_AMONG_NAME}”")
    rows = build_pair_matrix_rows(table, context.feature_names)
    is_selected = (rows["first"] == request["first"]) & (rows["second"] == request["second"])
    first, second = (int(rows[side][is_selected.argmax()]) for side in ("first", "second"))
    # The panel's note can wrap, which a caption inside the chart cannot.
    note = " ".join(rows["note"][0].splitlines())
    rows["note"] = [text and " " for text in rows["note"]]
    rows["chosen"] = (rows["first"] == first) & (rows["second"] == second)
    map_rows = build_pair_map_rows(
        context, first, second, Source(request.get("map_source", context.sources[0]))
    )
    return {
        "defaultSelection": {"first": first, "second": second},
        "figures": [
            build_figure("pair_matrix", "Gains of pairs", ["first", "second"], data=rows),
            build_figure("pair_map", "Map of a pair", data=map_rows),
        ],
        "note": f"{note} Click a pair to see its map.",
    }


def _search_among(context: AnalysisContext, text: str) -> Ints | None:
    """Return the top-ranked features that match any comma-separated term, or None if no term."""
    terms = [term.strip() for term in text.split(",") if term.strip()]
    if not terms:
        return None
    return np.unique(
        np.concatenate(
            [
                search_features(context, term)[: max(2, _MAX_AMONG_COUNT // len(terms))]
                for term in terms
            ]
        )
    )


PANEL = Panel(
    id="pairs",
    title="Pairs",
    help="What do two features tell together, and do they interact or merely add up?",
    compute_response=_compute_response,
    state_keys=(*SETTING_KEYS, "first", "second"),
    get_controls=_build_controls,
    charts=frozendict(
        pair_matrix=partial(
            build_pair_matrix_chart, selected="datum.chosen", max_gutter=MAX_GUTTER
        ),
        pair_map=build_pair_map_chart,
    ),
    is_applicable=lambda panel_context: panel_context.feature_count > 1,
    is_costly=True,
)
