"""The selected features' gains, and the map of associations."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import (
    Style,
    build_feature_layers,
    build_row_bars,
    fit_text,
    make_expression,
)

_PICK_PIXELS = 34
_CELL_PIXELS = 20
_VALUE_PIXELS = 50


def build_picks_chart(data: Data, selected: str, max_gutter: str) -> alt.LayerChart:
    """Return a bar per pick: the share explained before it, then its own gain."""
    base, layers = build_feature_layers(data, selected, max_gutter, str(_VALUE_PIXELS))
    base = base.encode(
        tooltip=[
            alt.Tooltip("name:N", title="feature"),
            alt.Tooltip("gain:Q", format=".1%"),
            alt.Tooltip("total:Q", title="explained so far", format=".1%"),
            alt.Tooltip("description:N", title="note"),
        ]
    )
    axis = alt.Axis(format=".0%", tickCount=3, orient="top", grid=False, labelFlush=True)

    def encode_share(field: str) -> alt.X:
        title = "share explained so far"
        return alt.X(f"{field}:Q", title=title, axis=axis, scale=alt.Scale(domainMin=0))

    text_style: Style = {"cursor": "pointer", "aria": False}
    source_color = f"datum.source === 'model' ? '{theme.MODEL}' : '{theme.DATA}'"
    layers += [
        build_row_bars(base, color=theme.CHANCE).encode(x=encode_share("previous")),
        build_row_bars(base, color=make_expression(source_color)).encode(
            x=encode_share("total"), x2="previous:Q"
        ),
        base.mark_text(align="right", dx=_VALUE_PIXELS - 4, **text_style).encode(
            x=alt.value("width"), text=alt.Text("total:Q", format=".1%")
        ),
        base.mark_text(
            align="left",
            dy=8,
            fontSize=11,
            color=make_expression(f"datum.is_leak ? '{theme.WARNING}' : '{theme.MUTED}'"),
            limit=make_expression("width"),
            **text_style,
        ).encode(x=alt.value(0), text="detail:N"),
    ]
    return alt.LayerChart(layer=layers).properties(height=alt.Step(_PICK_PIXELS))


def build_association_chart(data: Data, selected: str, max_gutter: str) -> alt.LayerChart:
    """Return a matrix of associations, whose rows stand for the features that a click selects."""
    base = alt.Chart(data)
    # Positions are ranks, not names: Vega fails to update an axis with a tick named "__proto__".
    x = alt.X("column_slot:O", axis=None, scale=alt.Scale(padding=0))
    y = alt.Y("slot:O", axis=None, scale=alt.Scale(padding=0))
    legend = alt.Legend(
        type="gradient",
        orient="top",
        direction="horizontal",
        titleOrient="left",
        gradientOpacity=1,
        gradientLength=70,
        gradientThickness=8,
        values=[0, 1],
        format="d",
        offset=8,
    )
    scale = alt.Scale(domain=[0, 1], range=[theme.GRID, theme.DATA], interpolate="rgb")
    cells = base.mark_rect(stroke=theme.PAPER, cursor="pointer", aria=False).encode(
        x=x,
        y=y,
        color=alt.Color("association:Q", title="association", scale=scale, legend=legend),
        tooltip=[
            alt.Tooltip("name:N", title="feature"),
            alt.Tooltip("column_name:N", title="with"),
            alt.Tooltip("association:Q", format=".2f"),
        ],
    )
    diagonal = base.transform_filter("datum.slot === datum.column_slot")
    name_style: Style = {
        "align": "right",
        "fontSize": 11,
        "fontWeight": make_expression("datum.is_pick ? 'bold' : 'normal'"),
        "color": make_expression(f"datum.is_pick ? '{theme.INK}' : '{theme.MUTED}'"),
        "cursor": "pointer",
        "aria": False,
    } | fit_text("name", f"min(124, {max_gutter} - 16)")
    layers = [
        cells,
        diagonal.transform_filter(selected)
        .mark_rect(filled=False, stroke=theme.INK, strokeWidth=1.5, aria=False)
        .encode(x=alt.value(0), x2=alt.value("width"), y=y),
        diagonal.mark_text(dx=-6, **name_style).encode(x=alt.value(0), y=y),
        # Slanted names overlap in columns narrower than their line height times √2.
        diagonal.mark_text(
            angle=make_expression("bandwidth('x') < 15 ? 270 : 315"), yOffset=6, **name_style
        ).encode(x=x, y=alt.value("height")),
    ]
    return alt.LayerChart(layer=layers).properties(height=alt.Step(_CELL_PIXELS))
