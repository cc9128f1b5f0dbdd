"""The ranking. A second, slower response adds intervals, significance and finding markers."""

from dataclasses import replace
from functools import partial

import numpy as np

from xi_widgets.charts.heat_maps import build_heat_maps_chart
from xi_widgets.charts.parts import Columns
from xi_widgets.charts.ranking import build_ranking_chart
from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE, compute_q_values
from xi_widgets.results.chart_data.heat_maps import (
    build_heat_map_rows,
    build_heat_scale_rows,
    get_pixel_scores,
)
from xi_widgets.results.chart_data.ranking import build_ranking_rows, format_ranking_title
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.findings import detect_findings
from xi_widgets.results.intervals import build_intervals_frame
from xi_widgets.results.scores import compute_source_scores, rank_features
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.summary import format_output_caveat
from xi_widgets.utils.arrays import Ints
from xi_widgets.widgets import glossary
from xi_widgets.widgets.controls import build_control, build_option
from xi_widgets.widgets.figures import IS_SELECTED, MAX_GUTTER, build_figure
from xi_widgets.widgets.messages import (
    Control,
    Figure,
    LegendEntry,
    PanelRequest,
    PanelResponse,
    Pixels,
    State,
)
from xi_widgets.widgets.panel_context import SETTING_KEYS, PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel

SHORT_LIMIT, LONG_LIMIT = 12, 40
_MAX_UNLIMITED_FEATURES = 15


def _build_controls(panel_context: PanelContext) -> list[Control]:
    feature_count, controls = panel_context.feature_count, []
    if feature_count > _MAX_UNLIMITED_FEATURES:
        long_text = f"All {feature_count}" if feature_count <= LONG_LIMIT else f"Top {LONG_LIMIT}"
        limits = [
            build_option(SHORT_LIMIT, f"Top {SHORT_LIMIT}"),
            build_option(LONG_LIMIT, long_text),
        ]
        controls.append(build_control("limit", "Features shown", "buttons", limits))
    if feature_count > 1:
        controls.append(build_control("query", "Search features", "search"))
    return controls


def _get_extra_state_keys(panel_context: PanelContext) -> list[str]:
    """Return ["feature"] if the ranking depends on the selected feature, else no key.

    A truncated ranking appends the selected feature, except in an export, to bound its size.
    """
    is_truncated = panel_context.feature_count > _MAX_UNLIMITED_FEATURES
    return ["feature"] if is_truncated and not panel_context.is_exported else []


def build_legend(context: AnalysisContext) -> list[LegendEntry]:
    """Return the entries of the ranking's legend."""
    entries: list[LegendEntry] = [{"text": "importance", "help": glossary.XI}]
    if context.dataset.image_shape:
        return [*entries, {"text": "above chance", "help": glossary.CHANCE}]
    help_by_source = {"data": glossary.DATA, "model": glossary.MODEL}
    return [
        *entries,
        *(LegendEntry(text=s, swatch=s, help=help_by_source[s]) for s in context.sources),
        {"text": "chance", "swatch": "chance", "help": glossary.CHANCE},
        {"text": "95% interval", "swatch": "interval", "help": glossary.INTERVAL},
    ]


def _compute_ranking(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    context = panel_context.get_context(request)
    features, note = _select_features(context, request)
    figures = _get_cached_figures(context.merge_mirrored_classes(), tuple(features.tolist()))
    return _build_response(context, figures, note)


@cache_result()
def _get_cached_figures(context: AnalysisContext, features: tuple[int, ...]) -> list[Figure]:
    """Return the figures of the ranking of `features`, which mirrored classes share."""
    return _build_figures(build_ranking_rows(context, np.array(features, dtype=np.intp)))


def _compute_ranking_with_intervals(
    panel_context: PanelContext, request: PanelRequest
) -> PanelResponse:
    """Return the ranking with intervals, faded non-significant bars and finding markers."""
    context = panel_context.get_context(request)
    features, note = _select_features(context, request)
    if not len(features):
        return {}
    full_context, feature_indices = panel_context.get_full_context(context)
    shown_indices = feature_indices[features]
    q = np.array(
        [
            compute_q_values(compute_source_p_values(full_context, source))[shown_indices]
            for source in context.sources
        ]
    )
    flags: dict[int | None, str] = {}
    for finding in reversed(detect_findings(full_context)):
        flags[finding.feature] = finding.kind.replace("_", " ")
    rows = build_ranking_rows(context, features) | {
        "faded": ~(q < FALSE_DISCOVERY_RATE).ravel(),
        "dim": np.tile(~(q < FALSE_DISCOVERY_RATE).any(axis=0), len(q)),
        "flag": [flags.get(f, "") for f in shown_indices.tolist()]
        + [""] * (q.size - len(shown_indices)),
    }
    if panel_context.is_simulated(context):
        bounds = build_intervals_frame(context, features=features)
        for side in "low", "high":
            rows[side] = np.concatenate([bounds[f"{source}_{side}"] for source in context.sources])
    else:
        note = f"{note} This page has intervals only at K = {panel_context.context.settings.k}."
    return _build_response(context, _build_figures(rows), note.strip())


def _select_features(context: AnalysisContext, request: State) -> tuple[Ints, str]:
    """Return the indices of the features to show, and a note on how many they are.

    They are the top-ranked matches of the search or, without a search, the top-ranked features
    and the selected one.
    """
    order, query = rank_features(context), request.get("query", "").strip()
    limit, selected = request.get("limit", _MAX_UNLIMITED_FEATURES), request.get("feature")
    if query:
        order = search_features(context, query)
        note = f"{len(order):,} of {len(context.feature_names):,} features match."
        return order[:limit], note if len(order) else "No feature has that in its name."
    shown_indices = order[:limit]
    note = (
        f"The first {limit} of {len(order):,} features" if len(shown_indices) < len(order) else ""
    )
    if selected is None or selected in shown_indices:
        return shown_indices, note and f"{note}."
    rank = np.flatnonzero(order == selected)[0] + 1
    return np.append(shown_indices, selected), f"{note}, and number {rank:,}."


def search_features(context: AnalysisContext, query: str) -> Ints:
    """Return the features whose names contain `query`: exact matches first, then by rank."""
    dataset, order, folded_query = context.dataset, rank_features(context), query.casefold()
    names = dataset.cache.get_or_compute(
        "folded names",
        lambda: np.array([str(n).casefold().strip() for n in dataset.feature_names], "T"),
    )
    order = order[(np.strings.find(names, folded_query) >= 0)[order]]
    is_inexact = names[order] != folded_query
    matches: Ints = order.take(np.argsort(is_inexact, stable=True))
    return matches


def _build_figures(rows: Columns) -> list[Figure]:
    return [build_figure("ranking", "Ranking", ["feature"], data=rows)] if rows["name"] else []


def _build_response(context: AnalysisContext, figures: list[Figure], note: str) -> PanelResponse:
    return {
        "title": format_ranking_title(context),
        "figures": figures,
        "note": _extend_note(context, note),
    }


def _compute_heat_maps(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    context = panel_context.get_context(request)
    return {
        "title": format_ranking_title(context),
        "figures": [build_heat_maps_figure("heat_maps", [context], ["feature"])],
        "note": _extend_note(context, "Click a pixel to see its profile."),
    }


def build_heat_maps_figure(
    chart: str, contexts: list[AnalysisContext], selection_keys: list[str]
) -> Figure:
    """Return heat maps of the excess for one context, or of the share for one context per class."""
    maps, maximum = build_heat_map_rows(contexts, "excess" if len(contexts) == 1 else "share")
    scale = build_heat_scale_rows(maximum, "excess" if len(contexts) == 1 else "share")
    scores = get_pixel_scores(contexts[0], contexts[0].sources[0], "excess")
    height, width, channels = scores.shape
    best_features = np.arange(height * width) * channels + scores.argmax(axis=2).ravel()
    pixels: Pixels = {
        "height": height,
        "width": width,
        "features": best_features.tolist() if channels > 1 else None,
    }
    figure = build_figure(chart, "Heat maps", selection_keys, maps=maps, scale=scale)
    figure["pixels"] = pixels
    return figure


def _extend_note(context: AnalysisContext, note: str) -> str:
    """Append the ceiling and any caveat on the scores to `note`."""
    ceiling = compute_source_scores(context, context.sources[0]).ceiling
    ceiling_note = (
        f"A feature that determines the target would have ξ = {ceiling:.3g}, the ceiling."
    )
    return " ".join(filter(None, [note, ceiling_note, format_output_caveat(context)]))


PANEL = Panel(
    id="ranking",
    title="Ranking",
    compute_response=_compute_ranking,
    state_keys=SETTING_KEYS,
    get_extra_state_keys=_get_extra_state_keys,
    get_controls=_build_controls,
    charts=frozendict(
        ranking=partial(build_ranking_chart, selected=IS_SELECTED, max_gutter=MAX_GUTTER)
    ),
    is_applicable=lambda panel_context: not panel_context.context.dataset.image_shape,
    is_tab=False,
    export_mode=ExportMode.SCORES_ONLY,
)


INTERVALS_PANEL = replace(
    PANEL,
    id="intervals",
    title="fading",
    compute_response=_compute_ranking_with_intervals,
    export_fixed_keys=("separation", "label"),
)


HEAT_MAPS_PANEL = Panel(
    id="ranking",
    title="Pixels",
    compute_response=_compute_heat_maps,
    state_keys=SETTING_KEYS,
    charts=frozendict(heat_maps=partial(build_heat_maps_chart, selected="state_feature")),
    is_applicable=lambda panel_context: bool(panel_context.context.dataset.image_shape),
    is_tab=False,
    export_mode=ExportMode.SCORES_ONLY,
)
