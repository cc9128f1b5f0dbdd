"""The charts of the Performance tab."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import Style, encode_pixels, fit_text, make_expression

PLOT_HEIGHT = 230
_COUNT_PIXELS = 48


def build_calibration_chart(data: Data) -> alt.LayerChart:
    """Plot each point's event rate against its mean predicted probability."""
    style: Style = {
        "scale": alt.Scale(zero=True, nice=False),
        "axis": alt.Axis(format="~%", tickCount=4, labelFlush=True),
    }
    base = alt.Chart(data).transform_calculate(origin="0")

    def encode_x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title="predicted probability", **style)

    def encode_y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title="observed share", **style)

    points = base.encode(
        encode_x("predicted"),
        encode_y("value"),
        tooltip=[
            alt.Tooltip("predicted:Q", format=".1%"),
            alt.Tooltip("value:Q", title="observed", format=".1%"),
            alt.Tooltip("interval:N", title="95% interval"),
            alt.Tooltip("row_count:Q", title="rows", format=","),
        ],
    )
    layers = [
        base.transform_filter("datum.slot == 0")
        .mark_rule(color=theme.MUTED, strokeDash=[4, 3], opacity=0.6, aria=False)
        .encode(encode_x("origin"), encode_y("origin"), x2="axis_max:Q", y2="axis_max:Q"),
        points.mark_rule(color=theme.MODEL, opacity=0.55, strokeWidth=2, aria=False).encode(
            encode_y("low"), y2="high:Q"
        ),
        base.mark_line(color=theme.MODEL, strokeWidth=1.5, aria=False).encode(
            encode_x("predicted"), encode_y("value")
        ),
        points.mark_circle(color=theme.MODEL, size=40, opacity=1, aria=False),
    ]
    return alt.LayerChart(layer=layers).properties(height=PLOT_HEIGHT)


def build_confusion_chart(data: Data) -> alt.LayerChart:
    """Plot a tile per true class (row) and predicted class (column), shaded by its row share."""
    tile_height = f"{PLOT_HEIGHT} / datum.class_count"
    base = alt.Chart(data).transform_calculate(
        tile_width="width / datum.class_count",
        left="datum.column * width / datum.class_count",
        right="(datum.column + 1) * width / datum.class_count - 2",
        center="(datum.column + 0.5) * width / datum.class_count",
        top=f"datum.line * {tile_height}",
        bottom=f"(datum.line + 1) * {tile_height} - 2",
        middle=f"(datum.line + 0.5) * {tile_height}",
    )
    x, y = encode_pixels(alt.X, "center"), encode_pixels(alt.Y, "middle")
    tooltip = ["actual:N", "predicted:N", "rows:N", alt.Tooltip("share_text:N", title="of actual")]
    tiles = base.encode(
        encode_pixels(alt.X, "left"), encode_pixels(alt.Y, "top"), x2="right:Q", y2="bottom:Q"
    )
    corner = base.transform_filter("datum.line == 0 && datum.column == 0")
    caption: Style = {"fontSize": 11, "color": theme.MUTED, "aria": False}
    layers = [
        tiles.mark_rect(color=theme.GRID, opacity=0.45, cornerRadius=3, aria=False),
        tiles.mark_rect(
            color=make_expression(f"datum.is_correct ? '{theme.NEGATIVE}' : '{theme.POSITIVE}'"),
            opacity=make_expression("0.5 * sqrt(datum.share || 0)"),
            cornerRadius=3,
            aria=False,
        ).encode(tooltip=tooltip),
        base.transform_filter("length(datum.count_text) * 6 < datum.tile_width")
        .mark_text(
            fontSize=make_expression("datum.class_count > 2 ? 11 : 16"),
            dy=make_expression("datum.class_count > 2 ? 0 : -8"),
            aria=False,
        )
        .encode(x, y, text="count_text:N", tooltip=tooltip),
        base.transform_filter("datum.class_count == 2")
        .mark_text(fontSize=11, dy=11, limit=make_expression("datum.tile_width - 8"), aria=False)
        .encode(x, y, text="caption:N", tooltip=tooltip),
        base.transform_filter("datum.column == 0")
        .mark_text(align="right", dx=-8, aria=False, **fit_text("actual", "datum.gutter_width"))
        .encode(y, x=alt.value(0)),
        base.transform_filter("datum.line == 0")
        .mark_text(dy=-10, aria=False, **fit_text("predicted", "datum.tile_width - 2"))
        .encode(x, y=alt.value(0)),
        corner.mark_text(text="actual", align="right", dx=-8, dy=-10, **caption).encode(
            x=alt.value(0), y=alt.value(0)
        ),
        corner.mark_text(text="predicted", dy=-26, **caption).encode(
            x=alt.value(make_expression("width / 2")), y=alt.value(0)
        ),
    ]
    return alt.LayerChart(layer=layers).properties(height=PLOT_HEIGHT)


def build_residuals_chart(bands: Data, points: Data) -> alt.LayerChart:
    """Plot the residuals' quantiles by prediction, over a sample of rows."""
    axis = alt.Axis(tickCount=4, labelFlush=True)
    x = alt.X(
        "predicted:Q",
        title="predicted",
        scale=alt.Scale(zero=False, nice=False, padding=4),
        axis=axis,
    )

    def encode_y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title="actual − predicted", axis=axis)

    base = alt.Chart(bands).encode(x)
    titles = {"predicted": "predicted", "q10": "10%", "q50": "median", "q90": "90%"}
    tooltip = [alt.Tooltip(f"{field}:Q", title=t, format=",.3~r") for field, t in titles.items()]
    layers = [
        alt.Chart(points)
        .mark_circle(color=theme.MUTED, size=10, opacity=0.35, aria=False)
        .encode(x, encode_y("residual")),
        *(
            base.mark_area(color=theme.MODEL, opacity=0.2, aria=False).encode(
                encode_y(low), y2=f"{high}:Q"
            )
            for low, high in (("q10", "q90"), ("q25", "q75"))
        ),
        alt.Chart(bands)
        .transform_aggregate(zero="count()")
        .transform_calculate(zero="0")
        .mark_rule(color=theme.INK, strokeDash=[2, 3], opacity=0.6, aria=False)
        .encode(encode_y("zero")),
        base.mark_line(color=theme.MODEL, aria=False).encode(encode_y("q50")),
        base.mark_circle(color=theme.MODEL, size=24, opacity=1, aria=False).encode(
            encode_y("q50"),
            tooltip=[*tooltip, alt.Tooltip("row_count:Q", title="rows", format=",")],
        ),
    ]
    return alt.LayerChart(layer=layers).properties(height=PLOT_HEIGHT)


def build_cell_metric_chart(data: Data) -> alt.LayerChart:
    """Plot a metric with its interval in each cell, under its value on all rows."""

    def encode_x(field: str) -> alt.X:
        return alt.X(
            f"{field}:Q",
            title=None,
            scale=alt.Scale(zero=False, nice=False, padding=6),
            axis=alt.Axis(tickCount=3, labelFlush=True),
        )

    base = alt.Chart(data).encode(
        encode_pixels(alt.Y, "middle"),
        tooltip=[
            "cell:N",
            alt.Tooltip("value_text:N", title="value"),
            alt.Tooltip("interval:N", title="95% interval"),
            alt.Tooltip("row_count:Q", title="rows", format=","),
        ],
    )
    overall = alt.Chart(data).transform_filter("datum.slot == 0")
    labelled = base.transform_filter("datum.has_label")
    color = make_expression(f"datum.slot ? '{theme.MODEL}' : '{theme.MUTED}'")
    counts: Style = {
        "align": "right",
        "dx": _COUNT_PIXELS,
        "fontSize": 11,
        "color": theme.MUTED,
        "aria": False,
    }
    layers = [
        overall.mark_rule(color=theme.INK, strokeDash=[2, 3], opacity=0.6, aria=False).encode(
            encode_x("value"), y=alt.value(0), y2=alt.value(PLOT_HEIGHT)
        ),
        base.mark_rule(
            color=color,
            strokeDash=make_expression("datum.is_cut ? [3, 2] : [1, 0]"),
            strokeWidth=2,
            opacity=0.55,
            aria=False,
        ).encode(encode_x("start"), x2="stop:Q"),
        base.mark_circle(
            color=color, size=make_expression("datum.dot_size"), opacity=1, aria=False
        ).encode(encode_x("value")),
        labelled.mark_text(
            align="right",
            dx=-8,
            color=make_expression(f"datum.slot ? '{theme.INK}' : '{theme.MUTED}'"),
            aria=False,
            **fit_text("cell", "datum.gutter_width"),
        ).encode(x=alt.value(0)),
        labelled.transform_calculate(
            count="format(datum.row_count, datum.row_count < 1e5 ? ',' : '.3~s')"
        )
        .mark_text(**counts)
        .encode(x=alt.value("width"), text="count:N"),
        overall.mark_text(text="rows", dy=-6, **counts).encode(
            x=alt.value("width"), y=alt.value(0)
        ),
    ]
    return alt.LayerChart(layer=layers).properties(height=PLOT_HEIGHT)
