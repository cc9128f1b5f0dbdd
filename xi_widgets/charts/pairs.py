"""The pairs' gains, as a matrix."""

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import (
    UNLIMITED,
    Columns,
    Style,
    fit_text,
    make_expression,
    truncate_names,
)
from xi_widgets.core.stats.interactions import MAX_TESTED_FEATURES, find_leading_features
from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE

_CELL_PIXELS = 24


def build_pairs_chart(table: pd.DataFrame, names: pd.Index) -> alt.LayerChart:
    """Plot a result of `pairs` as a matrix of gains. `names` holds all feature names."""
    rows = pd.DataFrame(build_pair_matrix_rows(table, names))
    column_count = rows["column"].nunique()
    return build_pair_matrix_chart(rows).properties(width=max(_CELL_PIXELS * column_count, 240))


def build_pair_matrix_rows(table: pd.DataFrame, names: pd.Index) -> Columns:
    """Return the rows of the symmetric gain matrix, for the features of `table`'s top pairs.

    `first` and `second` are indices into `names`, the lower one first.
    """
    first, second = (names.get_indexer(pd.Index(table[side])) for side in ("first", "second"))
    searched = find_leading_features(first, second)
    shown = searched[:MAX_TESTED_FEATURES]
    pair_indices = np.flatnonzero(np.isin(first, shown) & np.isin(second, shown))
    first, second = first[pair_indices], second[pair_indices]
    column, row = np.append(first, second), np.append(second, first)
    source = "data" if "data" in table else "model"
    gain, gain_q, strength, interaction_q, excess = (
        np.tile(table[field].to_numpy()[pair_indices], 2)
        for field in ("gain", "gain_q", "interaction", "interaction_q", f"{source}_excess")
    )
    is_interaction = interaction_q < FALSE_DISCOVERY_RATE
    note = [table.attrs.get("note", "")]
    if len(shown) < len(searched):
        note.append(f"Shown: the {len(shown)} features of the leading pairs.")
    has_gain = (table["gain_q"] < FALSE_DISCOVERY_RATE).any()
    note.append(
        "Gain is the importance that a pair adds to its better feature."
        if has_gain
        else "No pair adds significantly to its better feature."
    )
    note.append(
        "A dot marks an interaction: one feature's effect depends on the other."
        if is_interaction.any()
        else "No significant interaction: additive effects explain the gains."
        if has_gain
        else "No significant interaction."
    )
    # Gains that are all noise must not fill the colour scale.
    max_gain = gain.max() * (1 if (gain_q < FALSE_DISCOVERY_RATE).any() else 4)
    shown_index = pd.Index(shown)
    return {
        "first": np.tile(first, 2),
        "second": np.tile(second, 2),
        "column": truncate_names(names[column]),
        "row": truncate_names(names[row]),
        "column_order": shown_index.get_indexer(pd.Index(column)),
        "row_order": shown_index.get_indexer(pd.Index(row)),
        "gain": gain,
        "gain_test": [_format_test(q) for q in gain_q],
        "interaction_test": [
            f"{share:.1%} of the target's variation, " * int(q < FALSE_DISCOVERY_RATE)
            + _format_test(q)
            for share, q in zip(strength, interaction_q, strict=True)
        ],
        "excess": excess,
        "is_interaction": is_interaction,
        "max_gain": np.full(len(gain), max_gain if max_gain > 0 else 1),
        "note": ["\n".join(note)] + [""] * (len(gain) - 1),
    }


def _format_test(q_value: float) -> str:
    """Return text such as "significant (adjusted p = 0.003)"."""
    if np.isnan(q_value):
        return "not tested"
    verdict = "significant" if q_value < FALSE_DISCOVERY_RATE else "not significant"
    return f"{verdict} (adjusted p {'< 0.001' if q_value < 0.001 else f'= {q_value:.2g}'})"


def build_pair_matrix_chart(
    data: Data, selected: str = "false", max_gutter: str = UNLIMITED
) -> alt.LayerChart:
    """Return a matrix chart with one rectangle per pair of features.

    `selected` is a Vega expression that holds for the pair to outline.
    """
    base = alt.Chart(data)
    # Positions are ranks, not names: Vega fails to update an axis with a tick named "__proto__".
    x = alt.X("column_order:O", axis=None, scale=alt.Scale(padding=0))
    y = alt.Y("row_order:O", axis=None, scale=alt.Scale(padding=0))
    names = base.transform_aggregate(count="count()", groupby=["column_order", "column"])
    name_style: Style = {"align": "right", "fontSize": 11, "color": theme.MUTED, "aria": False}
    name_style |= fit_text("column", f"min(136, {max_gutter} - 16)")
    # Slanted names overlap in columns narrower than their line height times √2.
    angle = make_expression("bandwidth('x') < 15 ? 270 : 315")
    cells = base.encode(
        x=x,
        y=y,
        tooltip=[
            alt.Tooltip("column:N", title="feature"),
            alt.Tooltip("row:N", title="with"),
            alt.Tooltip("gain:Q", format=".3~g"),
            alt.Tooltip("gain_test:N", title="the gain is"),
            alt.Tooltip("interaction_test:N", title="interaction"),
            alt.Tooltip("excess:Q", title="joint importance", format=".3~g"),
        ],
    )

    def encode_gain_color(field: str) -> alt.Color:
        scale = alt.Scale(
            range=[theme.GRID, theme.DATA], domainMin=0, clamp=True, interpolate="rgb"
        )
        legend = alt.Legend(
            type="gradient",
            gradientOpacity=1,
            gradientLength=make_expression("min(100, height)"),
            gradientThickness=8,
            format=".2~g",
        )
        return alt.Color(f"{field}:Q", title="gain", scale=scale, legend=legend)

    note_rows = base.transform_filter("datum.note")
    layers = [
        note_rows.mark_rect(opacity=0, aria=False).encode(color=encode_gain_color("max_gain")),
        cells.mark_rect(stroke=theme.PAPER, cursor="pointer", aria=False).encode(
            color=encode_gain_color("gain")
        ),
        cells.transform_filter("datum.is_interaction").mark_circle(
            size=22, color=theme.INK, opacity=1, cursor="pointer", aria=False
        ),
        cells.transform_filter(selected).mark_rect(
            filled=False, stroke=theme.INK, strokeWidth=2, aria=False
        ),
        names.mark_text(dx=-6, **name_style).encode(
            x=alt.value(0), y=alt.Y("column_order:O", axis=None)
        ),
        names.mark_text(angle=angle, yOffset=6, **name_style).encode(x=x, y=alt.value("height")),
        build_caption(note_rows),
    ]
    return alt.LayerChart(layer=layers).properties(height=alt.Step(_CELL_PIXELS))


def build_caption(rows: alt.Chart) -> alt.Chart:
    """Return a text layer that shows the lines of the field `note` above the plot."""
    text: alt.Chart = rows.mark_text(
        align="left",
        baseline="bottom",
        lineBreak="\n",
        lineHeight=14,
        dy=make_expression("8 - 14 * length(split(datum.note, '\\n'))"),
        fontSize=11,
        color=theme.MUTED,
        aria=False,
    ).encode(x=alt.value(0), y=alt.value(0), text="note:N")
    return text
