"""Rows of a feature's profile chart: one per cell, below one for all rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
lazy import altair as alt

from xi_widgets.results.cell_names import format_majority_name
from xi_widgets.results.cell_tables import QUANTILES, PooledCells, get_profile_class
from xi_widgets.results.chart_data.class_colors import ColorGroups, group_classes_by_color
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.results.scores import rank_features
from xi_widgets.results.source import Source
from xi_widgets.results.words import pool_telling_words
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero
lazy from xi_widgets.charts import theme
lazy from xi_widgets.charts.parts import (
    CHARACTER_PIXELS,
    Columns,
    compute_gutter_width,
    truncate_names,
)
lazy from xi_widgets.charts.profile import (
    OVERALL_GAP,
    PLOT_HEIGHT,
    build_distribution_chart,
    build_quantile_chart,
    build_rate_chart,
)
lazy from xi_widgets.charts.templates import ChartBuilder, ChartDefinition

_LINE_PIXELS = 15
# The leading features set the shared scale: as many as the ranking shows at first.
_SCALE_FEATURE_COUNT = 15
# A smaller cell can reach an extreme by chance, which would flatten every other profile.
_MIN_SCALE_ROWS = 20


@dataclass(frozen=True)
class Profile:
    """The datasets of a profile chart of this `kind`, and a description of what they show.

    With `has_words`, its rows are the telling words of a free-text feature, not cells.
    """

    kind: Literal["distribution", "rate", "quantiles"]
    rows: dict[str, Columns]
    subject: str
    has_words: bool = False


def draw_profile(profile: Profile, feature_name: Hashable) -> alt.LayerChart:
    """Return the chart of `profile`, with `feature_name` in its title."""
    return define_profile_chart(profile, feature_name).to_chart()


def define_profile_chart(profile: Profile, feature_name: Hashable) -> ChartDefinition:
    """Return the definition of the chart that `draw_profile` builds."""
    builders: dict[str, ChartBuilder] = {
        "distribution": build_distribution_chart,
        "rate": build_rate_chart,
        "quantiles": build_quantile_chart,
    }
    title = f"{feature_name}: {profile.subject}"
    return ChartDefinition(builders[profile.kind], profile.rows, title, 420)


def build_profile_rows(
    context: AnalysisContext, feature: int, disclosure: Disclosure = FULL_DISCLOSURE
) -> Profile:
    """Return the chart data of the target's distribution in each cell of `feature`.

    The cells, classes and quantiles are those that `disclosure` permits.
    """
    cells = disclosure.pool_cells(context, feature)
    if context.dataset.is_text[feature] and (
        words := pool_telling_words(context, feature, disclosure)
    ):
        profile = build_cell_profile(context, words, disclosure, partition=cells)
        subject = f"{profile.subject.removesuffix(' in each bin')}, by word"
        return replace(profile, subject=subject, has_words=True)
    return build_cell_profile(context, cells, disclosure)


def build_cell_profile(
    context: AnalysisContext,
    pooled_cells: PooledCells,
    disclosure: Disclosure = FULL_DISCLOSURE,
    partition: PooledCells | None = None,
) -> Profile:
    """Return the chart data of the target's distribution in each of `pooled_cells`.

    If those overlap, `partition` must give cells that sum to all rows.
    """
    profile = _build_unscaled_profile(context, pooled_cells, disclosure, partition)
    if profile.kind == "distribution":
        return profile
    cells = profile.rows["cells"]
    limits = _compute_shared_limits(context.replace_settings(given=()), disclosure)
    for field, limit in zip(("axis_min", "axis_max"), limits, strict=True):
        cells[field] = [limit] + [None] * (len(cells["slot"]) - 1)
    return profile


@cache_result()
def _compute_shared_limits(
    context: AnalysisContext, disclosure: Disclosure
) -> tuple[float, float] | tuple[None, None]:
    """Return the range that every profile's axis covers: that of the leading features' marks."""
    features = disclosure.select_features(context.dataset, rank_features(context))
    values: list[float] = []
    for feature in features[:_SCALE_FEATURE_COUNT].tolist():
        cells = disclosure.pool_cells(context, feature)
        rows = _build_unscaled_profile(context, cells, disclosure, None).rows
        marks = rows["marks"]
        is_large = np.array(rows["cells"]["rows"])[marks["slot"]] >= _MIN_SCALE_ROWS
        for field in marks.keys() & {"share", "mean", "q10", "q25", "q50", "q75", "q90"}:
            values += marks[field][is_large & np.isfinite(marks[field])].tolist()
    return (min(values), max(values)) if values else (None, None)


def _build_unscaled_profile(
    context: AnalysisContext,
    pooled_cells: PooledCells,
    disclosure: Disclosure,
    partition: PooledCells | None,
) -> Profile:
    """Return the result of `build_cell_profile`, without the limits of the shared scale."""
    inputs = context.dataset.inputs
    names, cell_row_counts, tables, value_sums = pooled_cells
    partition = partition or pooled_cells
    row_counts = np.append(partition.row_counts.sum(), cell_row_counts)
    tables = {s: np.vstack([partition.tables[s].sum(axis=0), table]) for s, table in tables.items()}
    value_sums = {s: np.append(partition.value_sums[s].sum(), v) for s, v in value_sums.items()}
    cells = _build_cell_rows(["all rows", *truncate_names(names)], row_counts.tolist())
    if context.task.is_numeric:
        subject = f"{inputs.target_name or 'the target'} in each bin"
        marks = _build_quantile_rows(context, tables, value_sums, row_counts, disclosure)
        return Profile("quantiles", {"cells": cells, "marks": marks}, subject)
    distributions = {
        s: divide_or_zero(table, table.sum(axis=1, keepdims=True)) for s, table in tables.items()
    }
    if (label := get_profile_class(context)) is None:
        groups = _pool_withheld_classes(context, group_classes_by_color(context), disclosure)
        return Profile(
            "distribution",
            {"cells": cells, **_build_distribution_rows(groups, distributions)},
            "class distribution in each bin",
        )
    column = 0
    if context.settings.label is None:
        label = column = label if disclosure.allows_class(label) else 0
    rates = _concatenate_sources(
        {
            source: {"share": distribution[:, column]}
            for source, distribution in distributions.items()
        }
    )
    subject = f"share of {inputs.target_name or 'class'} = {context.classes[label]}"
    return Profile("rate", {"cells": cells, "marks": rates}, subject)


def _build_cell_rows(names: list[str], cell_row_counts: list[int]) -> Columns:
    """Return a row per cell. If rows are lower than a line of text, only some have a label."""
    step = _compute_row_height(len(names))
    label_interval = int(np.ceil(_LINE_PIXELS / step))
    has_label = [
        slot == 0 or (len(names) - 1 - slot) % label_interval == 0 for slot in range(len(names))
    ]
    return {
        "slot": np.arange(len(names)),
        "cell": names,
        "rows": cell_row_counts,
        "has_label": has_label,
        "row_height": [step] * len(names),
        "gutter_width": [compute_gutter_width(names)] * len(names),
    }


def _compute_row_height(slot_count: int) -> float:
    return round((PLOT_HEIGHT - 20 - OVERALL_GAP) / (slot_count - 1), 2)


def _concatenate_sources(fields: dict[str, dict[str, Floats]]) -> Columns:
    """Each source's columns end to end, with each row's slot."""
    parts = list(fields.values())
    slot_count = len(next(iter(parts[0].values())))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} | {
        "slot": np.tile(np.arange(slot_count), len(parts)),
        "source": np.repeat(list(fields), slot_count),
        "source_index": np.repeat(np.arange(len(parts)), slot_count),
        "source_count": np.full(slot_count * len(parts), len(parts)),
    }


def _build_quantile_rows(
    context: AnalysisContext,
    tables: dict[str, Floats],
    value_sums: Mapping[str, Floats],
    row_counts: Ints,
    disclosure: Disclosure,
) -> Columns:
    """Return a row per source and cell, with the target's mean and `QUANTILES`.

    `tables`, `value_sums` and `row_counts` start with the entry for all rows.
    """
    field_names = [f"q{level * 100:.0f}" for level in QUANTILES]
    fields = {}
    for source, table in tables.items():
        quantiles = disclosure.compute_quantiles(context, Source(source), table, row_counts)
        means = value_sums[source] / table.sum(axis=1)
        fields[source] = dict(zip(field_names, quantiles.T, strict=True)) | {"mean": means}
    return _concatenate_sources(fields)


def _pool_withheld_classes(
    context: AnalysisContext, groups: ColorGroups, disclosure: Disclosure
) -> ColorGroups:
    """Moves the classes that may not be named to one last group."""
    classes = context.classes
    is_pooled = np.array([not disclosure.allows_class(index) for index in range(len(classes))])
    if not is_pooled.any():
        return groups
    if theme.OTHER_CLASSES in groups.colors:
        is_pooled |= groups.group_indices == groups.colors.index(theme.OTHER_CLASSES)
    pool_name = f"{is_pooled.sum():,} more"
    if (majority := disclosure.get_pool_majority_class()) is not None:
        pool_name = format_majority_name(*truncate_names([classes[majority]]))
    kept = np.unique(groups.group_indices[~is_pooled])
    names = []
    for group in kept:
        members = np.flatnonzero((groups.group_indices == group) & ~is_pooled)
        names.append(" – ".join(truncate_names(classes[i] for i in np.unique(members[[0, -1]]))))
    return ColorGroups(
        np.where(is_pooled, len(kept), np.searchsorted(kept, groups.group_indices)),
        [*names, pool_name],
        [*(groups.colors[group] for group in kept), theme.OTHER_CLASSES],
    )


def _build_distribution_rows(
    groups: ColorGroups, distributions: dict[str, Floats]
) -> dict[str, Columns]:
    """Return the datasets `marks` (shares by source, cell and color group) and `key` (legend)."""
    names, colors = groups.names, groups.colors
    marks = _concatenate_sources(
        {
            source: {"share": groups.sum_by_group(distribution)}
            for source, distribution in distributions.items()
        }
    )
    shares = marks.pop("share")
    marks = {name: np.repeat(column, len(names)) for name, column in marks.items()}
    marks |= {"share": shares.ravel().round(3), "order": np.tile(range(len(names)), len(shares))}
    entry_width = min(170, CHARACTER_PIXELS * max(map(len, names)) + 26)
    key = {
        "order": range(len(names)),
        "class": names,
        "color": colors,
        "entry_width": [entry_width] * len(names),
    }
    return {"marks": marks, "key": {name: list(column) for name, column in key.items()}}
