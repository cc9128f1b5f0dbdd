"""A waterfall: how one row's attributions lead from a base value to the row's own."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import Style, encode_pixels, fit_text, make_expression

_STEP_PIXELS = 24
_HEADER_PIXELS = 32
_PANEL_GAP_PIXELS = 14
_VALUE_PIXELS = 62
_RIGHT_MARGIN_PIXELS = 16
# Leaves 80 pixels for the bars, so that a step of a twentieth of the range is still a bar.
_MIN_PANEL_PIXELS = _VALUE_PIXELS + 80 + _RIGHT_MARGIN_PIXELS
_STEP_COLOR = f"datum.kind == 'up' ? '{theme.POSITIVE}' : '{theme.NEGATIVE}'"


def build_waterfall_chart(data: Data) -> alt.LayerChart:
    """Draw the rows of one waterfall."""
    scale = alt.Scale(zero=False, nice=False, padding=44)
    after = alt.X("after:Q", title=None, scale=scale, axis=alt.Axis(tickCount=4))
    base = alt.Chart(data).encode(
        y=alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelLimit=200)),
        tooltip=[alt.Tooltip("label:N", title="step"), alt.Tooltip("text:N", title="value")],
    )
    on_levels = alt.when(alt.datum.kind == "level").then(alt.value(1)).otherwise(alt.value(0))
    chart = alt.LayerChart(
        layer=[
            base.mark_rule(color=theme.CHANCE).encode(x=after, y2="next:N"),
            base.mark_bar(size=15, color=make_expression(_STEP_COLOR)).encode(
                x=after, x2="before:Q"
            ),
            base.mark_circle(size=70, color=theme.INK).encode(x=after, opacity=on_levels),
            base.mark_text(align="left", dx=8, fontSize=11).encode(x="right:Q", text="text:N"),
        ]
    )
    return chart.properties(width=380, height=alt.Step(_STEP_PIXELS))


def build_waterfall_panels_chart(data: Data) -> alt.LayerChart:
    """Draw a panel for each waterfall. Panels wrap when the width cannot hold them all."""
    panel_height = f"(datum.step_count * {_STEP_PIXELS} + {_HEADER_PIXELS + _PANEL_GAP_PIXELS})"
    bar_range = f"(datum.panel_width - {_VALUE_PIXELS + _RIGHT_MARGIN_PIXELS})"
    base = (
        alt.Chart(data)
        .transform_calculate(
            label_width=f"min(datum.gutter_width, max(120, width - {_MIN_PANEL_PIXELS}))"
        )
        .transform_calculate(
            column_count=f"clamp(floor((width - datum.label_width) / {_MIN_PANEL_PIXELS}), "
            "1, datum.panel_count)"
        )
        .transform_calculate(
            panel_width="(width - datum.label_width) / datum.column_count",
            column="datum.panel % datum.column_count",
            top=f"floor(datum.panel / datum.column_count) * {panel_height} + {_HEADER_PIXELS}",
        )
        .transform_calculate(left="datum.label_width + datum.column * datum.panel_width")
        .transform_calculate(
            x=f"datum.left + {_VALUE_PIXELS} + datum.end * {bar_range}",
            x2=f"datum.left + {_VALUE_PIXELS} + datum.start * {bar_range}",
            y=f"datum.top + (datum.slot + 0.5) * {_STEP_PIXELS}",
            bottom=f"datum.top + datum.step_count * {_STEP_PIXELS}",
        )
        .encode(
            x=encode_pixels(alt.X, "x"),
            y=encode_pixels(alt.Y, "y"),
            tooltip=[
                alt.Tooltip("label:N", title="step"),
                "quantity:N",
                alt.Tooltip("text:N", title="value"),
            ],
        )
    )
    left_edge = base.encode(x=encode_pixels(alt.X, "left"))
    headers = left_edge.transform_filter("datum.slot == 0").encode(y=encode_pixels(alt.Y, "top"))
    header_style: Style = {
        "align": "left",
        "dx": 6,
        "fontSize": 11,
        "limit": make_expression("datum.panel_width - 12"),
    }
    source_colors = alt.Scale(
        domain=[*theme.SOURCES, "residual"], range=[*theme.SOURCES.values(), theme.INK]
    )
    layers = [
        headers.mark_rule(color=theme.GRID, yOffset=-_HEADER_PIXELS).encode(y2="bottom:Q"),
        headers.mark_text(dy=-25, fontWeight="bold", **header_style).encode(
            text="source:N", fill=alt.Fill("source:N", scale=source_colors, legend=None)
        ),
        headers.mark_text(dy=-10, color=theme.MUTED, **header_style).encode(text="quantity:N"),
        left_edge.transform_filter("datum.column == 0").mark_text(
            align="right", dx=-8, **fit_text("name", "datum.label_width - 12", "datum.suffix")
        ),
        left_edge.mark_text(align="right", dx=52, fontSize=11, color=theme.MUTED).encode(
            text="text:N"
        ),
        base.transform_filter("datum.has_connector").mark_rect(
            color=theme.CHANCE, width=1, height=_STEP_PIXELS, baseline="top"
        ),
        base.mark_rect(height=15, baseline="middle", color=make_expression(_STEP_COLOR)).encode(
            x2="x2:Q"
        ),
        base.transform_filter("datum.kind == 'level'").mark_circle(
            size=70, opacity=1, color=theme.INK
        ),
    ]
    for layer in layers:
        layer.mark.aria = False
    return alt.LayerChart(layer=layers).properties(height=1)
