"""One feature's ξ against K, as a control with a clickable strip for each preset K."""

lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.curves import build_k_curve_chart
from xi_widgets.charts.display import Data
from xi_widgets.charts.parts import encode_source_color, make_expression
from xi_widgets.core.binning.edges import PRESET_K_VALUES


def build_k_picker_chart(data: Data, selected_k: str) -> alt.LayerChart:
    """Plot the rows of `build_k_curve_rows`, with a clickable strip for each K.

    `selected_k` is a Vega expression for the K to mark.
    """
    presets = (
        alt.Chart()
        .transform_aggregate(groupby=["k"], count="count()")
        .transform_window(before="lag(k)", after="lead(k)", sort=[alt.SortField("k")])
        .transform_calculate(
            start="sqrt(datum.k * (datum.before || datum.k))",
            end="sqrt(datum.k * (datum.after || datum.k))",
        )
    )
    strips = presets.mark_rect(color="transparent", cursor="pointer", aria=False).encode(
        x=alt.X("start:Q"), x2="end:Q", tooltip=[alt.Tooltip("k:Q", title="set K to")]
    )
    selected_preset = (
        presets.transform_filter("!datum.before")
        .transform_calculate(k=selected_k)
        .encode(x=alt.X("k:Q"))
    )
    # The higher curve's name goes above its end, so that two never collide.
    names = (
        alt.Chart()
        .transform_filter(f"datum.k == {PRESET_K_VALUES[-1]}")
        .transform_window(rank="row_number()", sort=[alt.SortField("xi", "descending")])
        .mark_text(
            align="left",
            dx=8,
            dy=make_expression("datum.rank * 12 - 18"),
            fontSize=11,
            fontWeight="bold",
        )
    )
    chart = build_k_curve_chart(data, encode_source_color())
    chart.layer += [
        selected_preset.mark_rule(color=theme.INK, aria=False),
        selected_preset.mark_text(
            text=make_expression(f"'K = ' + {selected_k}"), dy=-8, fontSize=11, aria=False
        ).encode(y=alt.value(0)),
        names.encode(x=alt.value("width"), y="xi:Q", text="source:N", color=encode_source_color()),
        strips,
    ]
    return chart.properties(height=220)
