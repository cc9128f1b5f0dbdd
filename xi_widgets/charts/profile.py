"""A feature's profile: a row for each cell, under a row for all the data.

Several classes show as stacked shares, one class as the data's bar over the model's, and a
numeric target as its mean and quantiles.
"""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import (
    Style,
    encode_pixels,
    encode_source_color,
    fit_text,
    make_expression,
)

PLOT_HEIGHT = 306
_COUNT_PIXELS = 48
OVERALL_GAP = 6
_MAX_BAR_PIXELS = 64


def build_distribution_chart(cells: Data, marks: Data, key: Data) -> alt.LayerChart:
    """Plot each cell's class distribution as a stacked bar. `key` holds the class colours."""
    positioned = _join_cells(cells, marks).transform_calculate(
        panel_width="(width + 10) / datum.source_count - 10"
    )
    bars = (
        positioned.transform_lookup("order", alt.LookupData(key, "order", ["class", "color"]))
        .transform_stack(
            stack="share",
            groupby=["slot", "source_index"],
            sort=[alt.SortField("order")],
            as_=["share_start", "share_end"],
            offset="normalize",
        )
        .transform_calculate(
            x="datum.source_index * (datum.panel_width + 10)"
            " + datum.share_start * datum.panel_width",
            x2="datum.source_index * (datum.panel_width + 10)"
            " + datum.share_end * datum.panel_width",
        )
        .mark_rect(aria=False)
        .encode(
            x=encode_pixels(alt.X, "x"),
            x2="x2:Q",
            y=encode_pixels(alt.Y, "top"),
            y2="bottom:Q",
            fill=alt.Fill("color:N", scale=None),
            tooltip=[*_build_cell_tooltip(), "class:N", alt.Tooltip("share:Q", format=".1%")],
        )
    )
    headers = (
        positioned.transform_filter("datum.slot == 0 && datum.order == 0")
        .transform_calculate(x="datum.source_index * (datum.panel_width + 10)")
        .mark_text(**_HEADER_STYLE)
        .encode(
            x=encode_pixels(alt.X, "x"),
            y=alt.value(0),
            text="source:N",
            color=encode_source_color(),
        )
    )
    return _add_cell_labels(cells, [bars, headers, *_build_class_legend(key)])


def build_rate_chart(cells: Data, marks: Data) -> alt.LayerChart:
    """Plot one class's share in each cell, with a bar per source."""

    def x(field: str) -> alt.X:
        axis = alt.Axis(format="~%", tickCount=4, labelFlush=True)
        return alt.X(f"{field}:Q", title=None, axis=axis)

    source_rows = _split_rows_by_source(cells, marks).encode(
        x=x("share"), tooltip=[*_build_cell_tooltip(), alt.Tooltip("share:Q", format=".1%")]
    )
    bars = source_rows.mark_rect(aria=False).encode(
        x2=alt.datum(0), y=encode_pixels(alt.Y, "from"), y2="to:Q", color=encode_source_color()
    )
    layers = [_build_scale_anchor(cells, x("axis_min")), bars, _build_overall_rule(source_rows)]
    return _add_cell_labels(cells, [*layers, _build_source_headers(source_rows)])


def build_quantile_chart(cells: Data, marks: Data) -> alt.LayerChart:
    """Plot a numeric target's mean and quantiles in each cell, with a box per source."""

    def x(field: str) -> alt.X:
        return alt.X(
            f"{field}:Q",
            title="○ mean, | median, 25–75%, 10–90%",
            scale=alt.Scale(zero=False, nice=False, padding=7),
            axis=alt.Axis(tickCount=4, labelFlush=True),
        )

    titles = {
        "mean": "mean",
        "q10": "10%",
        "q25": "25%",
        "q50": "median",
        "q75": "75%",
        "q90": "90%",
    }
    texts = {
        f"{q}_text": f"isValid(datum.{q}) ? format(datum.{q}, ',.4~r') : 'withheld'" for q in titles
    }
    quantiles = [alt.Tooltip(f"{q}_text:N", title=title) for q, title in titles.items()]
    source_rows = (
        _split_rows_by_source(cells, marks)
        .transform_calculate(**texts, middle="(datum.from + datum.to) / 2")
        .encode(x=x("mean"), tooltip=[*_build_cell_tooltip(), *quantiles])
    )
    boxes = source_rows.encode(x=x("q50"), y=encode_pixels(alt.Y, "from"), y2="to:Q")
    means = source_rows.encode(y=encode_pixels(alt.Y, "middle"), color=encode_source_color())
    layers = [
        _build_scale_anchor(cells, x("axis_min")),
        # Where most values are 0 the box has no width, and this stem is the cell's only bar.
        means.mark_rule(strokeWidth=2, aria=False).encode(x2="q50:Q"),
        boxes.mark_rect(opacity=0.25, aria=False).encode(
            x=x("q10"), x2="q90:Q", color=encode_source_color()
        ),
        boxes.mark_rect(aria=False).encode(x=x("q25"), x2="q75:Q", color=encode_source_color()),
        boxes.mark_rule(color=theme.INK, strokeWidth=2, aria=False),
        # With no box around it, the median itself takes the source's color.
        boxes.transform_filter("!isValid(datum.q25)")
        .mark_rule(strokeWidth=6, aria=False)
        .encode(color=encode_source_color()),
        means.mark_point(
            size=make_expression("pow(clamp(datum.to - datum.from, 3, 8), 2)"),
            fill=theme.PAPER,
            strokeWidth=make_expression("datum.to - datum.from < 5 ? 1 : 2"),
            opacity=1,
            aria=False,
        ),
    ]
    return _add_cell_labels(
        cells, [*layers, _build_overall_rule(source_rows), _build_source_headers(source_rows)]
    )


_HEADER_STYLE: Style = {
    "align": "left",
    "dy": -8,
    "fontSize": 11,
    "fontWeight": "bold",
    "aria": False,
}


def _build_cell_tooltip() -> list[alt.Tooltip]:
    return [
        alt.Tooltip("cell:N", title="bin"),
        alt.Tooltip("rows:Q", format=","),
        alt.Tooltip("source:N"),
    ]


def _add_row_bounds(chart: alt.Chart) -> alt.Chart:
    """Give each row its slot's `top` and `bottom`, in pixels."""
    start = 20 + OVERALL_GAP
    gap = "(datum.row_height > 14 ? 4 : datum.row_height > 6 ? 1 : 0)"
    # In a tall slot, the bar is centred and leaves space that separates it from the next one.
    bar = f"min(16 + datum.row_height / 2, {_MAX_BAR_PIXELS})"
    inset = f"max(datum.row_height - {bar}, 0) / 2"
    slot_top = f"{start} + (datum.slot - 1) * datum.row_height"
    return chart.transform_calculate(
        top=f"datum.slot ? round({slot_top} + {inset}) + {gap} : 2",
        bottom=f"datum.slot ? round({slot_top} + datum.row_height - {inset}) : 20",
    )


def _join_cells(cells: Data, marks: Data) -> alt.Chart:
    """Return a chart of `marks`, joined by `slot` with the fields of `cells`."""
    fields = alt.LookupData(cells, "slot", ["cell", "rows", "row_height"])
    return _add_row_bounds(alt.Chart(marks).transform_lookup("slot", fields))


def _split_rows_by_source(cells: Data, marks: Data) -> alt.Chart:
    """Add each mark's `from` and `to` pixels: the upper half of a slot for data, else lower."""
    share = "(datum.bottom - datum.top) / datum.source_count"
    return _join_cells(cells, marks).transform_calculate(
        **{"from": f"datum.top + datum.source_index * {share}"},
        to=f"datum.top + (datum.source_index + 1) * {share}",
    )


def _build_scale_anchor(cells: Data, x: alt.X) -> alt.Chart:
    """Return an invisible mark that extends the scale from `x` to the field `axis_max`."""
    first = alt.Chart(cells).transform_filter("datum.slot == 0")
    anchor: alt.Chart = first.mark_rule(opacity=0, aria=False).encode(
        x=x, x2="axis_max:Q", y=alt.value(0)
    )
    return anchor


def _build_overall_rule(source_rows: alt.Chart) -> alt.Chart:
    """Return a dashed vertical line at the first source's value over all rows."""
    first = source_rows.transform_filter("datum.slot == 0 && datum.source_index == 0")
    rule: alt.Chart = first.mark_rule(
        color=theme.INK, strokeDash=[2, 3], opacity=0.6, aria=False
    ).encode(y=alt.value(0), y2=alt.value(PLOT_HEIGHT))
    return rule


def _build_source_headers(source_rows: alt.Chart) -> alt.Chart:
    headers: alt.Chart = source_rows.transform_filter("datum.slot == 0").mark_text(
        dx=make_expression("datum.source_index * 34"), **_HEADER_STYLE
    )
    return headers.encode(
        x=alt.value(0), y=alt.value(0), text="source:N", color=encode_source_color()
    )


def _build_class_legend(key: Data) -> list[alt.Chart]:
    column_count = f"max(1, floor((width + {_COUNT_PIXELS}) / datum.entry_width))"
    entries = (
        alt.Chart(key)
        .transform_calculate(
            x=f"datum.order % {column_count} * datum.entry_width + 5",
            y=f"{PLOT_HEIGHT + 18} + floor(datum.order / {column_count}) * 17",
        )
        .encode(x=encode_pixels(alt.X, "x"), y=encode_pixels(alt.Y, "y"), tooltip=["class:N"])
    )
    swatches = entries.mark_square(size=100, opacity=1, aria=False)
    names = entries.mark_text(
        align="left", dx=9, fontSize=11, aria=False, **fit_text("class", "datum.entry_width - 18")
    )
    return [swatches.encode(fill=alt.Fill("color:N", scale=None)), names]


def _add_cell_labels(cells: Data, layers: list[alt.Chart]) -> alt.LayerChart:
    """Return `layers` as one chart, with cell names on the left and row counts on the right."""
    lines = (
        _add_row_bounds(alt.Chart(cells).transform_filter("datum.has_label"))
        .transform_calculate(middle="(datum.top + datum.bottom) / 2")
        .encode(y=encode_pixels(alt.Y, "middle"), tooltip=_build_cell_tooltip()[:2])
    )
    first = lines.transform_filter("datum.slot == 0")
    counts: Style = {
        "align": "right",
        "dx": _COUNT_PIXELS,
        "fontSize": 11,
        "color": theme.MUTED,
        "aria": False,
    }
    frame = [
        # Holds the gutter's width, so that the plot does not move when the names change.
        first.mark_rule(
            opacity=0, xOffset=make_expression("-datum.gutter_width"), aria=False
        ).encode(x=alt.value(0), x2=alt.value(0)),
        lines.mark_text(
            align="right",
            dx=-8,
            limit=make_expression("datum.gutter_width - 12"),
            color=make_expression(f"datum.slot ? '{theme.INK}' : '{theme.MUTED}'"),
            aria=False,
        ).encode(x=alt.value(0), text="cell:N"),
        lines.transform_calculate(count="format(datum.rows, datum.rows < 1e5 ? ',' : '.3~s')")
        .mark_text(**counts)
        .encode(x=alt.value("width"), text="count:N"),
        first.mark_text(text="rows", dy=-8, **counts).encode(x=alt.value("width"), y=alt.value(0)),
    ]
    return alt.LayerChart(layer=[*layers, *frame]).properties(height=PLOT_HEIGHT)
