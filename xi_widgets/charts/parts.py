"""Components that several charts share.

Field names are fixed and user text is only ever a value, so the explorer embeds a chart once
and then replaces its rows.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data

type Columns = dict[str, Any]
type Style = dict[str, Any]

ROW_PIXELS = 26
CHARACTER_PIXELS = 6.4
MAX_CHARACTERS = 200
# A Vega expression for `max_gutter` where the chart, not its container, decides the width.
UNLIMITED = "MAX_VALUE"

_FLAG_PIXELS = 12


def make_expression(code: str) -> alt.ExprRef:
    """Wrap the Vega expression `code` for use as a mark property."""
    return alt.ExprRef(expr=code)


def encode_pixels[C: (alt.X, alt.Y)](channel: type[C], field: str) -> C:
    """Return a position channel for `field`, whose values are already in pixels."""
    return channel(f"{field}:Q", scale=None, axis=None)


def encode_source_color() -> alt.Color:
    scale = alt.Scale(domain=list(theme.SOURCES), range=list(theme.SOURCES.values()))
    return alt.Color("source:N", scale=scale, legend=None)


def truncate_names(names: Iterable[object], max_length: int = MAX_CHARACTERS) -> list[str]:
    """Convert `names` to strings, truncated in the middle to about `max_length` characters."""
    texts = map(str, names)
    return [
        t if len(t) <= max_length else f"{t[: max_length // 2]}…{t[-(max_length // 2) :]}"
        for t in texts
    ]


def fit_text(field: str, max_width: str, suffix: str = "''") -> Style:
    """Return the properties of a text mark that shows `field` within `max_width` pixels.

    Text is truncated in the middle, since column names often differ only at the end. `suffix`
    is appended whole. Both it and `max_width` are Vega expressions.
    """
    text = f"datum.{field}"
    max_length = f"floor(({max_width}) / {CHARACTER_PIXELS}) - length({suffix})"
    # The ellipsis is two characters wide. Without that allowance, `limit` cuts the end as well.
    truncated = f"truncate({text}, {max_length} - 1, 'center')"
    return {
        "text": make_expression(
            f"(length({text}) > {max_length} ? {truncated} : {text}) + {suffix}"
        ),
        "limit": make_expression(max_width),
    }


def compute_gutter_width(names: Sequence[str], max_width: int = 180, extra_width: int = 0) -> int:
    """Return the width of a column of `names`, in steps of 20 pixels so that it rarely changes."""
    required_width = CHARACTER_PIXELS * max(map(len, names), default=0) + 16 + extra_width
    return min(max_width, 20 * int(np.ceil(required_width / 20)))


def build_feature_columns(
    names: Sequence[str], features: Sequence[int], source_count: int
) -> Columns:
    """Return the fields that `build_feature_layers` reads, ordered by source, then feature."""
    # Two bars share a row, one above the other.
    y_offsets = [0] if source_count == 1 else [-4.5, 4.5]
    return {
        "feature": np.tile(features, source_count),
        "name": list(names) * source_count,
        "slot": np.tile(np.arange(len(names)), source_count),
        "has_name": np.repeat(np.arange(source_count) == 0, len(names)),
        "y_offset": np.repeat(y_offsets, len(names)),
        "thickness": np.full(source_count * len(names), 14 if source_count == 1 else 8),
        "gutter_width": np.full(
            source_count * len(names), compute_gutter_width(names, extra_width=_FLAG_PIXELS)
        ),
    }


def build_feature_layers(
    data: Data, selected: str, max_gutter: str, margin: str = "0"
) -> tuple[alt.Chart, list[alt.Chart]]:
    """The base of a chart with a row per feature, and its layers of names and highlight.

    `selected`, `max_gutter` (the most pixels that names may take) and `margin` (the pixels in
    use right of the plot) are Vega expressions.
    """
    gutter_width = f"min(datum.gutter_width, {max_gutter})"
    base = alt.Chart(data).encode(y=alt.Y("slot:O", axis=None, scale=alt.Scale(padding=0)))
    first_source = base.transform_filter("datum.has_name").encode(
        tooltip=[alt.Tooltip("name:N", title="feature")]
    )
    highlight = first_source.mark_rect(
        color=make_expression(f"{selected} ? '{theme.SELECTED}' : 'transparent'"),
        xOffset=make_expression(f"-{gutter_width}"),
        x2Offset=make_expression(margin),
        cornerRadius=4,
        cursor="pointer",
        aria=False,
    ).encode(x=alt.value(0), x2=alt.value("width"))
    names = first_source.mark_text(
        align="right",
        dx=-8,
        color=make_expression(f"datum.dim ? '{theme.MUTED}' : '{theme.INK}'"),
        cursor="pointer",
        aria=False,
        **fit_text("name", f"{gutter_width} - (datum.flag ? 28 : 12)"),
    ).encode(x=alt.value(0))
    return base, [highlight, names]


def build_row_bars(base: alt.Chart, **style: Any) -> alt.Chart:
    """Return horizontal bar marks, with each datum's `thickness` and `y_offset` in its row."""
    bars: alt.Chart = base.mark_bar(
        height=make_expression("datum.thickness"),
        yOffset=make_expression("datum.y_offset"),
        orient="horizontal",
        cursor="pointer",
        aria=False,
        **style,
    )
    return bars


def add_tile_layout(chart: alt.Chart, min_tile_width: str, tile_height: str) -> alt.Chart:
    """Add the corner (`left`, `top`) of each row's `tile`, in a grid that fills the width."""
    return (
        chart.transform_calculate(
            tiles_per_row=f"clamp(floor(width / ({min_tile_width})), 1, datum.tile_count)"
        )
        .transform_calculate(tile_width="width / datum.tiles_per_row")
        .transform_calculate(
            left="datum.tile % datum.tiles_per_row * datum.tile_width",
            top=f"floor(datum.tile / datum.tiles_per_row) * ({tile_height})",
        )
    )
