"""Rows and title of the ranking chart."""

import numpy as np

from xi_widgets.results.chart_data.heat_maps import build_heat_map_rows, build_heat_scale_rows
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.scores import compute_source_scores, rank_features
from xi_widgets.results.summary import format_headline, format_output_caveat
from xi_widgets.results.text import format_excess
from xi_widgets.utils.arrays import Ints
lazy from xi_widgets.charts.display import Chart
lazy from xi_widgets.charts.heat_maps import build_heat_maps_chart
lazy from xi_widgets.charts.parts import (
    CHARACTER_PIXELS,
    Columns,
    build_feature_columns,
    truncate_names,
)
lazy from xi_widgets.charts.ranking import build_ranking_chart
lazy from xi_widgets.charts.standalone import make_standalone
lazy from xi_widgets.charts.templates import ChartBuilder, ChartDefinition

MAX_FEATURES = 30
# Extra range past the longest bar, so that the scale rarely changes when the intervals arrive.
_HEADROOM = 1.12
# Fits the header "model ↓".
_MIN_COLUMN_PIXELS = 44


def build_explanation_chart(context: AnalysisContext) -> Chart:
    return make_standalone(define_explanation_chart(context).to_chart())


def define_explanation_chart(context: AnalysisContext) -> ChartDefinition:
    """The ranking of the first `MAX_FEATURES` features, or for images their heat maps."""
    features, feature_count = rank_features(context)[:MAX_FEATURES], len(context.feature_names)
    settings = f"separation {context.settings.separation.name}, K = {context.settings.k:,}"
    build_chart: ChartBuilder
    if context.dataset.image_shape:
        maps, max_score = build_heat_map_rows([context], "excess")
        build_chart = build_heat_maps_chart
        rows = {"maps": maps, "scale": build_heat_scale_rows(max_score, "excess")}
    else:
        build_chart, rows = build_ranking_chart, {"data": build_ranking_rows(context, features)}
        settings += ", grey is chance"
        if len(features) < feature_count:
            settings += f", the first {len(features)} of {feature_count:,} features"
    notes = [
        f"{format_headline(context.dataset)} · {settings}",
        *filter(None, [format_output_caveat(context)]),
    ]
    title = {
        "text": format_ranking_title(context),
        "subtitle": notes,
        "subtitleFontSize": 11,
        "frame": "bounds",
    }
    return ChartDefinition(build_chart, rows, title, 400)


def format_ranking_title(context: AnalysisContext) -> str:
    inputs = context.dataset.inputs
    title = "Pixels" if context.dataset.image_shape else "Ranking"
    if context.settings.label is not None:
        title += f" for {inputs.target_name or 'class'} = {context.classes[context.settings.label]}"
    if context.settings.given:
        title += ", given " + " and ".join(
            str(context.feature_names[f]) for f in context.settings.given
        )
    return title


def build_ranking_rows(context: AnalysisContext, features: Ints) -> Columns:
    """A row per source and feature. The fields from `low` on are for the explorer to fill."""
    sources = context.sources
    scored = [compute_source_scores(context, source) for source in sources]
    xi = np.concatenate([scores.xi[features] for scores in scored])
    chance = np.concatenate([scores.chance[features] for scores in scored])
    max_xi = xi.max(initial=0)
    texts = [*format_excess(context, source, features) for source in sources]
    column_width = max(_MIN_COLUMN_PIXELS, CHARACTER_PIXELS * max(map(len, texts), default=0) + 4)
    names = truncate_names(context.feature_names[features])
    return build_feature_columns(names, features.tolist(), len(sources)) | {
        "source": np.repeat(sources, len(features)),
        "xi": xi,
        "chance": chance,
        "text": [text.replace("-", "−") for text in texts],
        "axis_max": np.full(len(xi), _HEADROOM * max_xi or 1),
        "column": np.repeat(np.arange(1, len(sources) + 1), len(features)),
        "column_count": np.full(len(xi), len(sources)),
        "column_width": np.full(len(xi), round(column_width)),
        "low": [None] * len(xi),
        "high": [None] * len(xi),
        "faded": np.full(len(xi), False),
        "dim": np.full(len(xi), False),
        "flag": [""] * len(xi),
    }
