"""The ranking: a bar of the excess for each feature and source, extended in grey by chance."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import (
    ROW_PIXELS,
    UNLIMITED,
    Style,
    build_feature_layers,
    build_row_bars,
    encode_source_color,
    make_expression,
)


def build_ranking_chart(
    data: Data, selected: str = "false", max_gutter: str = UNLIMITED
) -> alt.LayerChart:
    """Plot the excess per feature and source, with its chance, interval and finding marker.

    `selected` and `max_gutter` are Vega expressions, as in `build_feature_layers`.
    """
    base, rows = build_feature_layers(
        data, selected, max_gutter, "datum.column_count * datum.column_width + 6"
    )
    axis = alt.Axis(tickCount=4, labelFlush=True, format="~g", labelSeparation=4, zindex=0)

    def x(field: str) -> alt.X:
        title = "importance (ξ above chance)"
        return alt.X(f"{field}:Q", title=title, axis=axis, scale=alt.Scale(nice=False))

    scored = base.transform_calculate(
        excess_end="max(datum.xi - datum.chance, 0)",
        description="trim(datum.name + ', ' + datum.source + ' ' + datum.text + ' ' + datum.flag)",
    ).encode(
        tooltip=[
            alt.Tooltip("name:N", title="feature"),
            alt.Tooltip("source:N"),
            alt.Tooltip("text:N", title="importance (excess)"),
            alt.Tooltip("chance:Q", format=".3~g"),
            alt.Tooltip("xi:Q", title="ξ, with chance", format=".3~g"),
        ]
    )
    opacity = make_expression("datum.faded ? 0.35 : 1")
    value_offset = make_expression("datum.column * datum.column_width")
    value_style: Style = {"align": "right", "dx": value_offset, "fontSize": 11}
    marks = [
        base.transform_filter("datum.slot == 0")
        .mark_rule(opacity=0, aria=False)
        .encode(x=x("axis_max"), y=alt.value(0)),
        build_row_bars(scored, color=theme.CHANCE).encode(x=x("xi"), x2="excess_end:Q"),
        build_row_bars(scored, opacity=opacity).encode(
            x=x("excess_end"), x2=alt.datum(0), color=encode_source_color()
        ),
        base.transform_filter("isValid(datum.low)")
        .mark_rule(
            color=theme.INK, opacity=0.75, yOffset=make_expression("datum.y_offset"), aria=False
        )
        .encode(x=x("low"), x2="high:Q"),
        scored.mark_text(color=theme.MUTED, cursor="pointer", **value_style).encode(
            x=alt.value("width"), text="text:N", description="description:N"
        ),
        base.transform_filter("datum.slot == 0")
        .transform_calculate(header="datum.source + (datum.column == 1 ? ' ↓' : '')")
        .mark_text(dy=-8, fontWeight="bold", aria=False, **value_style)
        .encode(x=alt.value("width"), y=alt.value(0), text="header:N", color=encode_source_color()),
        base.transform_filter("datum.flag")
        .mark_point(
            shape="triangle",
            filled=True,
            size=70,
            opacity=1,
            color=theme.WARNING,
            xOffset=make_expression(f"9 - min(datum.gutter_width, {max_gutter})"),
            aria=False,
            cursor="pointer",
        )
        .encode(x=alt.value(0), tooltip=[alt.Tooltip("flag:N", title="finding")]),
    ]
    return alt.LayerChart(layer=[*rows, *marks]).properties(height=alt.Step(ROW_PIXELS))
