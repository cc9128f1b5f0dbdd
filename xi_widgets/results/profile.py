"""The profile of one feature: the target's distribution in each of its cells."""

from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.stats.expected_xi import compute_source_terms
from xi_widgets.results.cell_names import format_cell_names
from xi_widgets.results.cell_tables import QUANTILES, get_feature_tables, summarize_target
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.scores import get_cell_sizes
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, divide_or_zero
lazy from xi_widgets.results.chart_data.profile import build_profile_rows, draw_profile
lazy from xi_widgets.results.words import pool_telling_words


def compute_profile(context: AnalysisContext, feature: int) -> ChartedFrame:
    """Return each cell's bounds, row count, target distribution and share of ξ."""
    dataset, cells = context.dataset, context.cells
    if dataset.is_text[feature] and (words := pool_telling_words(context, feature)):
        summary = summarize_target(context, words.tables, words.value_sums, QUANTILES)
        frame = pd.DataFrame(
            {"rows": words.row_counts} | summary, pd.Index(words.names, name="word")
        )
        return _attach_chart(frame, context, feature)
    feature_slice = cells.get_slice(feature)
    columns: dict[str, Any] = {}
    if dataset.kinds[feature] != "group":
        is_present = ~cells.is_missing[feature_slice]
        for name, bound in zip(("low", "high"), cells.get_bounds(feature), strict=True):
            values = dataset.decode(feature, bound[is_present])
            columns[name] = values if is_present.all() else pd.array([*values, None])
    columns["rows"] = cells.row_counts[feature_slice]
    columns |= summarize_target(context, *get_feature_tables(context, feature), QUANTILES)
    for source in context.sources:
        terms = _compute_feature_terms(context, source, feature)
        columns[f"{source}_part"] = divide_or_zero(terms, terms.sum())
    index = pd.Index(format_cell_names(dataset, context.settings.k, feature), name="cell")
    return _attach_chart(pd.DataFrame(columns, index), context, feature)


def _attach_chart(frame: pd.DataFrame, context: AnalysisContext, feature: int) -> ChartedFrame:
    """Return `frame` with a chart whose data are computed now, so that it holds no `context`."""
    profile, name = build_profile_rows(context, feature), context.feature_names[feature]
    return ChartedFrame.from_frame(frame, lambda _: draw_profile(profile, name))


def _compute_feature_terms(context: AnalysisContext, source: Source, feature: int) -> Floats:
    """Return each cell's term of the feature's ξ, summed over the strata."""
    if context.find_pooled_features()[feature]:
        context, feature = context.select_features(np.array([feature])), 0
    else:
        context = context.pool_identifiers()
    feature_slice = context.cells.get_slice(feature)
    terms = np.zeros(feature_slice.stop - feature_slice.start)
    for stratum, sizes in zip(context.get_strata(), get_cell_sizes(context, source), strict=True):
        cells = slice(*stratum.offsets[feature : feature + 2])
        table = stratum.get_table(source)[cells]
        noise = stratum.get_null(source).label_noise
        stratum_terms = compute_source_terms(
            table, sizes.select_feature(feature), noise, context.settings.separation
        )
        terms[stratum.cell_indices[cells] - feature_slice.start] += stratum.share * stratum_terms
    return terms
