"""The Selection tab: the features that suffice, and the map of associations."""

from functools import partial

import numpy as np

from xi_widgets.charts.parts import Columns
from xi_widgets.charts.selection import build_association_chart, build_picks_chart
from xi_widgets.results.associations import find_unique_features
from xi_widgets.results.chart_data.selection import build_association_rows, build_pick_rows
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.export_policy import find_near_constant_features
from xi_widgets.results.feature_selection import Selection, select_features
from xi_widgets.results.scores import rank_features
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Ints
from xi_widgets.widgets.figures import IS_SELECTED, MAX_GUTTER, build_figure
from xi_widgets.widgets.messages import Figure, PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel, Question

MAX_PICKS = 15
_MAX_MAPPED_FEATURES = 20


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the picks, and the associations between them and the other leading features."""
    context, page_features = panel_context.get_full_context(panel_context.get_context(request))
    withheld: tuple[int, ...] = ()
    if panel_context.is_exported:
        withheld = tuple(np.flatnonzero(find_near_constant_features(context.dataset)).tolist())
    selection = select_features(context, MAX_PICKS, withheld)
    picks = [pick.feature for pick in selection.picks]
    figures, notes = [], _describe_selection(context, selection)
    if picks:
        rows = build_pick_rows(context, selection)
        figures.append(_build_figure("picks", "Selected features", rows, page_features))
    mapped = _choose_mapped_features(context, selection, withheld)
    if len(mapped) > 1:
        rows = build_association_rows(context, mapped, picks)
        figures.append(_build_figure("associations", "Associations", rows, page_features))
        total = len(context.feature_names)
        subject = f"{len(mapped)} of the {total:,} features" if len(mapped) < total else "features"
        notes.append(
            f"The matrix shows how far {subject} duplicate each other, from 0 (unrelated) to 1 "
            f"(one determines the other).{' Bold names are in the selection.' * bool(picks)}"
        )
    return {"figures": figures, "note": " ".join(notes)}


def _choose_mapped_features(
    context: AnalysisContext, selection: Selection, withheld: tuple[int, ...]
) -> list[int]:
    """Return the picks, then the features that they replace, then the top-ranked others."""
    ranked: list[int] = rank_features(context).tolist()
    replaced = {*pick.replaces for pick in selection.picks}
    features = [pick.feature for pick in selection.picks]
    features += sorted(ranked, key=lambda feature: feature not in replaced)
    is_unique = find_unique_features(context)
    excluded = {*withheld, *np.flatnonzero(is_unique).tolist()}
    return [f for f in dict.fromkeys(features) if f not in excluded][:_MAX_MAPPED_FEATURES]


def _build_figure(chart: str, name: str, rows: Columns, page_features: Ints) -> Figure:
    """Return a figure in which a click selects a row's feature, unless an export omits it."""
    page_indices = {feature: index for index, feature in enumerate(page_features.tolist())}
    features = [page_indices.get(feature) for feature in rows["feature"].tolist()]
    rows = rows | {"feature": features}
    if None not in features:
        return build_figure(chart, name, ["feature"], data=rows)
    keys = [[] if feature is None else ["feature"] for feature in features]
    return build_figure(chart, name, data=rows | {"selectionKeys": keys})


def _describe_selection(context: AnalysisContext, selection: Selection) -> list[str]:
    """Return the sentences that say what the picks explain, and why the search ended."""
    subject = "the target" if context.sources[0] is Source.DATA else "the predictions"
    qualifier = " beyond the given features" if context.settings.given else ""
    if not selection.picks:
        return [
            f"No feature or pair explains {subject} significantly{qualifier}.",
            *selection.notes,
        ]
    measure = "R² on ranks" if context.task.is_numeric else "R² on classes"
    notes = [
        (
            f"Features in the order selected, with the share of the variance of {subject} "
            f"that they explain together{qualifier} ({measure})."
        ),
        f"This tab stops at {MAX_PICKS} features; select_features() continues."
        if len(selection.picks) == MAX_PICKS
        else "Nothing left adds significantly to them.",
    ]
    if any(pick.feature in selection.leaks for pick in selection.picks):
        notes.append("A leak hides the features that matter without it: see Findings.")
    return [*notes, *selection.notes]


PANEL = Panel(
    id="selection",
    title="Selection",
    help="Which features suffice, and which duplicate each other?",
    question=Question.FEATURES,
    compute_response=_compute_response,
    state_keys=("label", "output", "given"),
    charts=frozendict(
        picks=partial(build_picks_chart, selected=IS_SELECTED, max_gutter=MAX_GUTTER),
        associations=partial(build_association_chart, selected=IS_SELECTED, max_gutter=MAX_GUTTER),
    ),
    is_applicable=lambda panel_context: (
        panel_context.feature_count > 1 and not panel_context.context.dataset.image_shape
    ),
    can_be_fallback_tab=lambda _: False,
    is_costly=True,
    export_mode=ExportMode.SCORES_ONLY,
    export_fixed_keys=("label",),
)
