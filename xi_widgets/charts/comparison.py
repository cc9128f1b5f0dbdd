"""Shares side by side: a dot for each name, on a line from the lowest to the highest."""

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart
from xi_widgets.charts.parts import ROW_PIXELS, truncate_names
lazy from xi_widgets.charts.standalone import make_standalone

_SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross")


def build_comparison_chart(shares: pd.DataFrame, title: str, notes: list[str]) -> Chart:
    """Return a chart of each feature's share under each name.

    `shares` is by feature, with a column per source and name.
    """
    features = truncate_names(shares.index)
    sources, names = (truncate_names(shares.columns.get_level_values(level)) for level in (0, 1))
    rows = pd.DataFrame(
        {
            "feature": np.repeat(features, len(names)),
            "source": sources * len(features),
            "name": names * len(features),
            "share": shares.to_numpy().ravel(),
        }
    ).dropna()
    order = list(dict.fromkeys(names))
    base = alt.Chart().encode(y=alt.Y("feature:N", sort=None, title=None))
    axis = alt.Axis(format="~%", tickCount=3)
    legend = alt.Legend(title=None, labelLimit=220)
    line = base.mark_rule(color=theme.CHANCE, strokeWidth=3).encode(
        x=alt.X("min(share):Q", title="importance (% of maximum)", axis=axis), x2="max(share):Q"
    )
    dots = base.mark_point(filled=True, size=70, opacity=0.85).encode(
        x=alt.X("share:Q", title="importance (% of maximum)", axis=axis),
        color=alt.Color("name:N", legend=legend).scale(domain=order, range=list(theme.CLASSES)),
        shape=alt.Shape("name:N", legend=legend).scale(domain=order, range=list(_SHAPES)),
        tooltip=["feature:N", "name:N", "source:N", alt.Tooltip("share:Q", format=".1%")],
    )
    panel = alt.LayerChart(data=rows, layer=[line, dots]).properties(
        width=440 // len(set(sources)), height=alt.Step(ROW_PIXELS)
    )
    heading = alt.Title(truncate_names([title])[0], subtitle=truncate_names(notes))
    return make_standalone(panel.facet(column=alt.Column("source:N", title=None), title=heading))
