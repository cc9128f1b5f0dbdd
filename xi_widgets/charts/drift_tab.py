"""The Drift tab's charts: shift beside importance, and one column in both tables."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import (
    ROW_PIXELS,
    UNLIMITED,
    build_feature_layers,
    build_row_bars,
    make_expression,
)

DRIFTED, NOT_DRIFTED, IMPORTANCE = "shift: drifted", "not drifted", "importance"
# The width of three legend entries in one row.
_LEGEND_PIXELS = 250


def build_shifts_chart(
    data: Data, selected: str = "false", max_gutter: str = UNLIMITED
) -> alt.LayerChart:
    """Plot two bars per feature: its shift, and its importance."""
    colors = {DRIFTED: theme.POSITIVE, NOT_DRIFTED: theme.CHANCE, IMPORTANCE: theme.MODEL}
    return _build_paired_bars(data, colors, selected, max_gutter, cursor="pointer")


def build_distributions_chart(data: alt.NamedData, max_gutter: str = UNLIMITED) -> alt.LayerChart:
    """Plot two bars per cell: its share of the reference rows, and of the current rows."""
    colors = {"reference": theme.OTHER_CLASSES, "these rows": theme.POSITIVE}
    text = make_expression(f"length(data('{data.name}')) ? data('{data.name}')[0].title : ''")
    title = alt.Title(text, anchor="start", fontSize=13, limit=260, offset=4)
    chart = _build_paired_bars(data, colors, "false", max_gutter, cursor="default")
    return chart.properties(title=title)


def _build_paired_bars(
    data: Data, colors: dict[str, str], selected: str, max_gutter: str, cursor: str
) -> alt.LayerChart:
    """Plot two bars of `value` per name, coloured by `series`."""
    base, rows = build_feature_layers(data, selected, max_gutter)
    legend = alt.Legend(
        title=None,
        orient="top",
        symbolType="square",
        offset=6,
        columnPadding=8,
        columns=make_expression(f"width < {_LEGEND_PIXELS} ? 2 : 3"),
    )
    axis = alt.Axis(format="~%", tickCount=4, labelFlush=True)
    bars = build_row_bars(base).encode(
        x=alt.X("value:Q", title=None, axis=axis, stack=None),
        x2=alt.datum(0),
        color=alt.Color("series:N", legend=legend).scale(
            domain=list(colors), range=list(colors.values())
        ),
        tooltip=[
            alt.Tooltip("name:N"),
            alt.Tooltip("series:N", title="bar"),
            alt.Tooltip("value:Q", format=".1%"),
        ],
    )
    chart = alt.LayerChart(layer=[*rows, bars]).properties(height=alt.Step(ROW_PIXELS))
    for layer in chart.layer:
        layer.mark = layer.mark.copy()
        layer.mark.cursor = cursor
    return chart
