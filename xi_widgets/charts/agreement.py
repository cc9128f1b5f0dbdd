"""Data against model: every feature as a point, and the largest differences as bars."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import (
    UNLIMITED,
    Style,
    build_feature_layers,
    build_row_bars,
    encode_source_color,
    fit_text,
    make_expression,
)

NAME_PIXELS = 120

_BAND_STYLE: Style = {"color": theme.CHANCE, "opacity": 0.55}


def build_scatter_chart(data: Data, selected: str = "false") -> alt.LayerChart:
    """Plot each feature's excess in the model against that in the data."""
    style: Style = {"scale": alt.Scale(nice=False), "axis": alt.Axis(tickCount=4, format="~g")}
    x = alt.X("data:Q", title="importance in the data", **style)
    y = alt.Y("model:Q", title="importance to the model", **style)
    first = alt.Chart(data).transform_filter("datum.is_first")
    points = alt.Chart(data).encode(
        x=x,
        y=y,
        tooltip=[
            alt.Tooltip("name:N", title="feature"),
            alt.Tooltip("data:Q", format=".3~g"),
            alt.Tooltip("model:Q", format=".3~g"),
        ],
    )
    band = (
        alt.Chart(data)
        .transform_filter("datum.margin > 0")
        .transform_calculate(left="datum.model - datum.margin", right="datum.model + datum.margin")
        .mark_rule(strokeWidth=12, aria=False, **_BAND_STYLE)
        .encode(x=alt.X("left:Q", title=x["title"], **style), x2="right:Q", y=y)
    )
    layers = [
        band,
        first.mark_rule(color=theme.MUTED, opacity=0.6, strokeDash=[4, 3], aria=False).encode(
            x=alt.X("low:Q", title=x["title"], **style),
            y=alt.Y("low:Q", title=y["title"], **style),
            x2="high:Q",
            y2="high:Q",
        ),
        points.mark_circle(
            size=make_expression(f"{selected} ? 130 : 50"),
            color=make_expression(f"{selected} ? '{theme.INK}' : '{theme.MUTED}'"),
            opacity=make_expression(f"{selected} ? 1 : 0.6"),
            cursor="pointer",
            aria=False,
        ),
        points.transform_filter("datum.label_direction").mark_text(
            align=make_expression("datum.label_direction > 0 ? 'left' : 'right'"),
            dx=make_expression("9 * datum.label_direction"),
            fontSize=11,
            cursor="pointer",
            aria=False,
            **fit_text("name", str(NAME_PIXELS)),
        ),
    ]
    return alt.LayerChart(layer=layers).properties(height=264)


def build_gaps_chart(
    data: Data, selected: str = "false", max_gutter: str = UNLIMITED
) -> alt.LayerChart:
    """Plot each feature's model excess minus data excess, over a correct model's band."""
    base, rows = build_feature_layers(data, selected, max_gutter)

    def x(field: str) -> alt.X:
        title = "← higher in data · higher in model →"
        return alt.X(
            f"{field}:Q", title=title, axis=alt.Axis(tickCount=4, format="~g", labelFlush=True)
        )

    span = (
        base.transform_calculate(axis_min="-datum.axis_max")
        .mark_rule(opacity=0, aria=False)
        .encode(x=x("axis_max"), x2="axis_min:Q")
    )
    band = (
        base.transform_calculate(left="-datum.margin")
        .mark_bar(height=22, orient="horizontal", cursor="pointer", aria=False, **_BAND_STYLE)
        .encode(x=x("margin"), x2="left:Q", tooltip=_build_gap_tooltip())
    )
    bars = build_row_bars(base).encode(
        x=x("gap"),
        x2=alt.datum(0),
        color=encode_source_color(),
        tooltip=_build_gap_tooltip(),
    )
    return alt.LayerChart(layer=[*rows, span, band, bars]).properties(height=alt.Step(24))


def _build_gap_tooltip() -> list[alt.Tooltip]:
    return [
        alt.Tooltip("name:N", title="feature"),
        alt.Tooltip("gap:Q", title="model − data", format="+.3~g"),
    ]
