"""Each class against the rest, as shares of its own ceiling, so that classes compare."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import (
    CHARACTER_PIXELS,
    ROW_PIXELS,
    UNLIMITED,
    Style,
    add_tile_layout,
    build_feature_layers,
    build_row_bars,
    encode_pixels,
    encode_source_color,
    fit_text,
    make_expression,
)

_LINE_PIXELS = 19
# In a narrower column, truncated class names are ambiguous, so they are rotated.
_MIN_HEADER_PIXELS = 70


def build_matrix_chart(
    data: Data, selected: str = "false", max_gutter: str = UNLIMITED
) -> alt.LayerChart:
    """Plot shares of the ceiling as bars, with a row per feature and a column per class."""
    base, rows = build_feature_layers(data, selected, max_gutter)
    base = base.transform_calculate(tile_width="width / datum.column_count").transform_calculate(
        x="datum.column * datum.tile_width",
        x2="datum.column * datum.tile_width"
        " + datum.bar_fraction * max(datum.tile_width - 10, 0.85 * datum.tile_width)",
    )
    headers = _restrict_click(base.transform_filter("datum.has_header"), "label").encode(
        x=encode_pixels(alt.X, "x"), y=alt.value(0)
    )
    rows = [_restrict_click(layer, "feature") for layer in rows]
    layers = [
        headers.mark_rule(color=theme.CHANCE, aria=False).encode(y2=alt.value("height")),
        headers.transform_calculate(name_width=f"length(datum.class) * {CHARACTER_PIXELS}")
        .transform_joinaggregate(max_width="max(name_width)")
        .transform_calculate(
            is_rotated=f"datum.tile_width - 6 < min(datum.max_width, {_MIN_HEADER_PIXELS})"
        )
        .mark_text(
            align="left",
            angle=make_expression("datum.is_rotated ? 270 : 0"),
            dx=make_expression("datum.is_rotated ? 4 : 0"),
            dy=make_expression("datum.is_rotated ? 8 : -10"),
            fontWeight="bold",
            aria=False,
            **fit_text("class", "datum.is_rotated ? 110 : datum.tile_width - 6"),
        )
        .encode(tooltip=["class:N"]),
        build_row_bars(base).encode(
            x=encode_pixels(alt.X, "x"),
            x2="x2:Q",
            color=encode_source_color(),
            tooltip=_build_share_tooltip(),
        ),
    ]
    return alt.LayerChart(layer=[*rows, *layers]).properties(height=alt.Step(ROW_PIXELS - 2))


def build_top_features_chart(data: Data, selected: str = "false") -> alt.LayerChart:
    """Plot a tile per class, with bars for the shares of that class's top features."""
    base = (
        add_tile_layout(alt.Chart(data), "190", f"datum.line_count * {_LINE_PIXELS} + 36")
        .transform_calculate(
            y=f"datum.top + 30 + datum.slot * {_LINE_PIXELS}",
            x="datum.left + datum.tile_width * 0.5",
            end="datum.left + datum.tile_width - 14",
        )
        .transform_calculate(x2="datum.x + datum.bar_fraction * (datum.end - datum.x - 4)")
        .encode(
            x=encode_pixels(alt.X, "left"),
            y=encode_pixels(alt.Y, "y"),
            tooltip=_build_share_tooltip(),
        )
    )
    lines = base.transform_filter("datum.source_index == 0")
    text_style: Style = {"align": "left", "dx": 4, "cursor": "pointer", "aria": False}
    rect_style: Style = {"baseline": "middle", "cursor": "pointer", "aria": False}
    layers = [
        lines.mark_rect(
            color=make_expression(f"{selected} ? '{theme.SELECTED}' : 'transparent'"),
            height=_LINE_PIXELS,
            cornerRadius=4,
            **rect_style,
        ).encode(x2="end:Q"),
        _restrict_click(lines.transform_filter("datum.slot == 0"), "label")
        .mark_text(
            dy=-21, fontWeight="bold", **text_style, **fit_text("class", "datum.tile_width - 18")
        )
        .encode(tooltip=["class:N"]),
        lines.mark_text(**text_style, **fit_text("name", "datum.tile_width * 0.5 - 10")),
        base.mark_rect(
            height=make_expression("12 / datum.source_count"),
            yOffset=make_expression("(datum.source_index - (datum.source_count - 1) / 2) * 7"),
            **rect_style,
        ).encode(x=encode_pixels(alt.X, "x"), x2="x2:Q", color=encode_source_color()),
    ]
    return alt.LayerChart(layer=layers).properties(height=1)


def _restrict_click(layer: alt.Chart, state_key: str) -> alt.Chart:
    """Make a click on `layer` set only `state_key`: a heading's other fields are arbitrary."""
    return layer.transform_calculate(selectionKeys=f"['{state_key}']")


def _build_share_tooltip() -> list[alt.Tooltip]:
    return [
        alt.Tooltip("name:N", title="feature"),
        alt.Tooltip("class:N"),
        alt.Tooltip("source:N"),
        alt.Tooltip("share:Q", title="importance (% of maximum)", format=".1%"),
    ]
