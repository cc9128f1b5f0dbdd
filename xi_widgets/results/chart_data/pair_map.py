"""Rows of the two-way map of a pair of features."""

from math import ceil

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.pair_map import MAP_PIXELS, build_pair_map_chart
from xi_widgets.charts.parts import Columns, truncate_names
from xi_widgets.results.cell_names import format_distinct_values
from xi_widgets.results.cell_tables import format_class_names
from xi_widgets.results.chart_data.class_colors import group_classes_by_color
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.pair_cells import compute_pair_cells
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, divide_or_zero

_SHADE_COUNT = 8
_MAX_LABELS = 21


def build_pair_profile_chart(rows_by_source: list[Columns]) -> alt.HConcatChart:
    """Return the two-way maps of each source's `build_pair_map_rows`, side by side."""
    maps = [build_pair_map_chart(pd.DataFrame(rows)) for rows in rows_by_source]
    sized = [chart.properties(width=MAP_PIXELS) for chart in maps]
    return alt.hconcat(*sized)


def build_pair_map_rows(
    context: AnalysisContext, first: int, second: int, source: Source
) -> Columns:
    """A row per occupied cell. Both sources share one scale of colours."""
    profile = compute_pair_cells(context, first, second)
    is_numeric = context.task.is_numeric
    column_names = ["mean"] if is_numeric else format_class_names(context)
    distributions: dict[Source, Floats] = {
        s: profile[[f"{s}: {name}" for name in column_names]].to_numpy() for s in context.sources
    }
    if len(column_names) > 2:
        description, shades = (
            "most over-represented class",
            _color_by_class(context, source, distributions),
        )
    else:
        [target_name] = truncate_names([context.dataset.inputs.target_name or ""], 20)
        class_index = (
            0 if is_numeric or context.settings.label is not None else len(column_names) - 1
        )
        class_name = truncate_names(column_names, 20)[class_index]
        description = (
            f"mean {target_name or 'target'}"
            if is_numeric
            else f"share of {target_name or 'class'} = {class_name}"
        )
        shades = _color_by_value(
            {s: distribution[:, class_index] for s, distribution in distributions.items()},
            source,
            is_numeric,
        )
    x_name, y_name = truncate_names(context.feature_names[[first, second]], 24)
    note = f"x axis: {x_name}\ny axis: {y_name}\n{source}: {description}"
    row_counts = profile["rows"].to_numpy()
    # Cells with few rows get smaller tiles.
    tile_sizes = np.sqrt(
        np.clip(divide_or_zero(3 * row_counts * len(row_counts), row_counts.sum()), 0.1, 1)
    )
    positions = _build_axis_columns("x", profile["first"], tile_sizes) | _build_axis_columns(
        "y", profile["second"], tile_sizes
    )
    return (
        shades
        | positions
        | {"rows": row_counts, "note": [note if i == 0 else "" for i in range(len(row_counts))]}
    )


def _build_axis_columns(axis: str, cells: pd.Series, tile_sizes: Floats) -> Columns:
    """Return the tiles' positions along `axis`, from 0 to 1, and which tiles carry a label."""
    cells = cells.cat.remove_unused_categories()
    cell_indices, cell_count = cells.cat.codes.to_numpy(int), max(len(cells.cat.categories), 1)
    centers = (cell_indices + 0.5) / cell_count
    return {
        axis: centers,
        f"{axis}_from": centers - tile_sizes / cell_count / 2,
        f"{axis}_to": centers + tile_sizes / cell_count / 2,
        f"{axis}_name": truncate_names(cells),
        f"{axis}_labels": ~cells.duplicated().to_numpy()
        & (cell_indices % ceil(cell_count / _MAX_LABELS) == 0),
    }


def _color_by_value(values: dict[Source, Floats], source: Source, is_numeric: bool) -> Columns:
    """Return the color and legend columns that shade each cell by its value for `source`."""
    all_values = np.concatenate(list(values.values()))
    all_values = all_values[np.isfinite(all_values)]
    low, high = (all_values.min(), all_values.max()) if len(all_values) else (0, 0)
    edges = np.linspace(low, high, _SHADE_COUNT + 1)
    shade_indices = np.searchsorted(edges[1:-1], values[source])

    def format_values(numbers: Floats) -> list[str]:
        if is_numeric:
            return format_distinct_values(numbers.tolist())
        return [f"{share:.{0 if high - low > 0.16 else 2}%}" for share in numbers]

    bounds = format_values(edges)
    colors = theme.get_ordered_colors(_SHADE_COUNT)
    return {
        "key": [f"{bounds[i]} – {bounds[i + 1]}" for i in shade_indices],
        "key_order": -shade_indices,
        "color": [colors[i] for i in shade_indices],
        "opacity": np.ones(len(shade_indices)),
        "text": format_values(values[source]),
    }


def _color_by_class(
    context: AnalysisContext, source: Source, distributions: dict[Source, Floats]
) -> Columns:
    """Return the color and legend columns for each cell's most overrepresented class."""
    enrichments = {
        s: distribution - context.get_null(s).class_distribution
        for s, distribution in distributions.items()
    }
    # A cell of a few rows always has an extreme distribution, which must not set the scale.
    max_enrichment = max(
        np.quantile(enrichment.max(axis=1), 0.85) if len(enrichment) else 0
        for enrichment in enrichments.values()
    )
    top_classes = enrichments[source].argmax(axis=1)
    names, groups = truncate_names(format_class_names(context)), group_classes_by_color(context)
    group_indices = groups.group_indices[top_classes]
    overall = context.get_null(source).class_distribution
    return {
        "key": [groups.names[index] for index in group_indices],
        "key_order": group_indices,
        "color": [groups.colors[index] for index in group_indices],
        "opacity": 0.15
        + 0.85 * divide_or_zero(enrichments[source].max(axis=1), max_enrichment).clip(0, 1),
        "text": [
            f"{names[c]}: {distribution[c]:.0%}, against {overall[c]:.0%} overall"
            for c, distribution in zip(top_classes, distributions[source], strict=True)
        ],
    }
