"""Slices: each rule above a bar for its value, with marks for the values to compare it with."""

from collections.abc import Sequence
from textwrap import wrap

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart
from xi_widgets.charts.parts import fit_text, truncate_names
from xi_widgets.core.stats.metrics import Metric
lazy from xi_widgets.charts.standalone import make_standalone

_WIDTH = 560
_ROW_PIXELS = 44
_CAUSE_COLORS = frozendict({"model error": theme.MODEL, "uncertain": theme.OTHER_CLASSES})


def build_slices_chart(
    table: pd.DataFrame, metric: Metric, title: str, notes: Sequence[str]
) -> Chart:
    """Draw the `table` of one model's slices, or of a comparison if it has a `winner`."""
    is_comparison = "winner" in table
    rows = table[["row_count", "value", "p_value"]].assign(
        slot=np.arange(len(table)),
        rule=truncate_names(table["rule"]),
        reference=table["loser_value" if is_comparison else "expected"],
    )
    if is_comparison:
        rows["group"] = [f"{name} is better" for name in truncate_names(table["winner"], 40)]
        colors = dict(zip(rows["group"].unique(), theme.CLASSES, strict=False))
        reference_title = "the other model"
    else:
        rows["group"] = table["cause"].str.replace("_", " ")
        colors = {cause: c for cause, c in _CAUSE_COLORS.items() if cause in set(rows["group"])}
        reference_title = (
            "among similar predictions" if metric.task.is_numeric else "expected by the model"
        )
    number_format = ".1%" if metric.is_proportion else ",.3~r"
    base = alt.Chart(rows).encode(
        y=alt.Y("slot:O", axis=None),
        tooltip=[
            "rule:N",
            alt.Tooltip("row_count:Q", title="rows", format=","),
            alt.Tooltip("value:Q", title=metric.title, format=number_format),
            alt.Tooltip("reference:Q", title=reference_title, format=number_format),
            alt.Tooltip("p_value:Q", title="p-value", format=".1e"),
        ],
    )
    axis = alt.Axis(format="~%" if metric.is_proportion else "~g", tickCount=6, grid=False)
    bars = base.mark_bar(height=12, yOffset=9, color=theme.OTHER_CLASSES).encode(
        x=alt.X("value:Q", title=metric.title, axis=axis)
    )
    if colors:
        scale = alt.Scale(domain=list(colors), range=list(colors.values()))
        legend = alt.Legend(title=None, orient="top", labelLimit=_WIDTH // 2)
        bars = bars.encode(color=alt.Color("group:N", scale=scale, legend=legend))
    layers = [
        bars,
        base.mark_text(align="left", dy=-8, **fit_text("rule", f"{_WIDTH}")).encode(x=alt.value(0)),
        base.transform_calculate(
            label=f"format(datum.value, '{number_format}') + ' in ' "
            "+ format(datum.row_count, ',') + ' rows'"
        )
        .mark_text(align="left", dx=10, dy=9, color=theme.MUTED)
        .encode(x=alt.value(_WIDTH), text="label:N"),
    ]
    keys = []
    if rows["reference"].notna().any():
        marks = base.mark_point(shape="diamond", filled=True, size=70, opacity=1, yOffset=9)
        layers.append(marks.encode(x="reference:Q", color=alt.value(theme.INK)))
        keys.append(f"Diamond: {reference_title}.")
    if not is_comparison and len(table):
        ticks = base.mark_tick(color=theme.INK, thickness=2, size=18, yOffset=9, opacity=1)
        overall = alt.datum(float(table["overall"].iloc[0]))
        layers.append(ticks.encode(x=overall))
        keys.append("Line: all rows.")
    subtitle = [*wrap(note, 100) for note in [" ".join(keys), *notes]]
    heading = alt.Title(title, subtitle=subtitle)
    return make_standalone(
        alt.layer(*layers, width=_WIDTH, height=alt.Step(_ROW_PIXELS), title=heading)
    )
