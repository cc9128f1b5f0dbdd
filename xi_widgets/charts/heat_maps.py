"""Heat maps of an image's pixel scores, with data and model on one scale."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import (
    Style,
    add_tile_layout,
    encode_pixels,
    encode_source_color,
    fit_text,
    make_expression,
)

_SCALE_PIXELS = 120


def build_heat_maps_chart(maps: Data, scale: Data, selected: str = "-1") -> alt.LayerChart:
    """Return heat maps of an image's features, one per tile and source.

    `selected` is a Vega expression for the index of the feature to outline.
    """
    gap, heading = "(datum.tile_count > 1 ? 20 : 0)", "(datum.tile_count > 1 ? 38 : 24)"
    map_width = (
        f"min((datum.tile_width - {gap} + 6) / datum.source_count - 6, "
        "320 * min(1, datum.image_width / datum.image_height))"
    )
    map_height = f"({map_width}) * datum.image_height / datum.image_width"
    pixel = f"floor({selected} / datum.channels)"
    base = (
        add_tile_layout(
            alt.Chart(maps), "datum.source_count * 100 + 20", f"{map_height} + {heading} + 8"
        )
        .transform_calculate(size=map_width, y=f"datum.top + {heading}")
        .transform_calculate(
            x="datum.left + datum.source_index * (datum.size + 6)",
            pixel_size="datum.size / datum.image_width",
        )
        .transform_calculate(
            x2="datum.x + datum.size",
            y2="datum.y + datum.pixel_size * datum.image_height",
            pixel_x=f"datum.x + ({pixel} % datum.image_width + 0.5) * datum.pixel_size",
            pixel_y=f"datum.y + (floor({pixel} / datum.image_width) + 0.5) * datum.pixel_size",
        )
        .encode(x=encode_pixels(alt.X, "x"), y=encode_pixels(alt.Y, "y"))
    )
    image_style: Style = {
        "aspect": False,
        "smooth": False,
        "align": "left",
        "baseline": "top",
        "aria": False,
    }
    heading_style: Style = {"align": "left", "aria": False}
    outline = base.transform_filter(f"{selected} >= 0").encode(
        x=encode_pixels(alt.X, "pixel_x"), y=encode_pixels(alt.Y, "pixel_y")
    )
    outline_style: Style = {
        "shape": "square",
        "size": make_expression("pow(max(datum.pixel_size, 3) + 2, 2)"),
        "aria": False,
    }
    legend = alt.Chart(scale).encode(y=alt.value(-14))
    legend_style: Style = {
        "align": "left",
        "dy": 5,
        "fontSize": 11,
        "color": theme.MUTED,
        "aria": False,
    }
    layers = [
        base.mark_image(cursor="crosshair", **image_style).encode(
            x2="x2:Q", y2="y2:Q", url="url:N"
        ),
        base.transform_filter("datum.source_index == 0").mark_text(
            dy=-24,
            fontWeight="bold",
            **heading_style,
            **fit_text("title", "datum.size * datum.source_count"),
        ),
        base.mark_text(dy=-9, fontSize=11, **heading_style).encode(
            text="source:N", color=encode_source_color()
        ),
        outline.mark_point(stroke="black", strokeWidth=3.5, opacity=1, **outline_style),
        outline.mark_point(stroke="white", strokeWidth=1.5, opacity=1, **outline_style),
        legend.mark_text(text="0", **legend_style).encode(x=alt.value(0)),
        legend.mark_image(width=_SCALE_PIXELS, height=9, **image_style).encode(
            x=alt.value(12), url="url:N"
        ),
        legend.mark_text(**legend_style).encode(x=alt.value(_SCALE_PIXELS + 18), text="text:N"),
    ]
    return alt.LayerChart(layer=layers).properties(height=1)
