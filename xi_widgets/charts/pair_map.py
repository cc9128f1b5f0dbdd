"""The two-way map of a pair: the target in each crossed cell."""

from typing import Any

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.pairs import build_caption
from xi_widgets.charts.parts import fit_text, make_expression

MAP_PIXELS = 260
_LEGEND_ROW_PIXELS = 16


def build_pair_map_chart(data: Data) -> alt.LayerChart:
    """Plot a coloured tile for each joint cell of two features."""
    base = alt.Chart(data)
    color = alt.Color("color:N", scale=None)
    unit = alt.Scale(domain=[0, 1], nice=False)
    tiles = base.mark_rect(
        opacity=make_expression("datum.opacity"), stroke=theme.PAPER, strokeWidth=0.5, aria=False
    ).encode(
        x=alt.X("x_from:Q", scale=unit, axis=None),
        y=alt.Y("y_from:Q", scale=unit, axis=None),
        x2="x_to:Q",
        y2="y_to:Q",
        color=color,
        tooltip=[
            alt.Tooltip("x_name:N", title="x"),
            alt.Tooltip("y_name:N", title="y"),
            alt.Tooltip("rows:Q", format=","),
            alt.Tooltip("text:N", title="value"),
        ],
    )
    label: dict[str, Any] = {"fontSize": 11, "color": theme.MUTED, "aria": False}
    keys = (
        base.transform_aggregate(groupby=["key", "color"], order="min(key_order)")
        .transform_window(slot="row_number()", sort=[alt.SortField("order")])
        .transform_calculate(y=f"datum.slot * {_LEGEND_ROW_PIXELS} - 8")
        .transform_filter(f"datum.y < {MAP_PIXELS}")
        .encode(x=alt.value("width"), y=alt.value(make_expression("datum.y")))
    )
    layers = [
        tiles,
        keys.mark_square(size=110, opacity=1, xOffset=16, aria=False).encode(color=color),
        keys.mark_text(align="left", dx=26, **label, **fit_text("key", "120")),
        base.transform_filter("datum.x_labels")
        .mark_text(align="right", angle=315, yOffset=8, **label, **fit_text("x_name", "140"))
        .encode(x=alt.X("x:Q", scale=unit, axis=None), y=alt.value("height")),
        base.transform_filter("datum.y_labels")
        .mark_text(align="right", dx=-6, **label, **fit_text("y_name", "140"))
        .encode(x=alt.value(0), y=alt.Y("y:Q", scale=unit, axis=None)),
        build_caption(base.transform_filter("datum.note")),
    ]
    return alt.LayerChart(layer=layers).properties(height=MAP_PIXELS)
