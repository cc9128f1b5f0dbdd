"""ξ beside its baselines: a panel for each measure, over the same features (Fig. 2)."""

from textwrap import wrap

import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart
from xi_widgets.charts.parts import truncate_names
lazy from xi_widgets.charts.standalone import make_standalone

# A panel's title, its colour, and the value that means no importance.
_PANELS = frozendict(
    data_excess=("excess ξ, data", theme.DATA, 0),
    model_excess=("excess ξ, model", theme.MODEL, 0),
    permutation=("permutation ratio", theme.MUTED, 1),
    split_count=("splits", theme.MUTED, 0),
    split_gain=("splits: share of gain", theme.MUTED, 0),
)


def build_baselines_chart(table: pd.DataFrame, notes: list[str]) -> Chart:
    """Plot a panel of bars for each measure in `table`, with a row per feature."""
    excess = table[["data_excess", "model_excess"]].to_numpy()
    excess_scale = alt.Scale(domain=[min(0, excess.min()), max(excess.max(), 1e-9)])
    panels: list[alt.Chart] = []
    for measure, values in table.dropna(axis=1, how="all").items():
        title, color, null_value = _PANELS[str(measure)]
        rows = pd.DataFrame(
            {"feature": truncate_names(table.index), "value": values.to_numpy(float)}
        )
        scale = excess_scale if str(measure).endswith("excess") else alt.Scale(zero=False)
        panels.append(
            alt.Chart(rows, width=105, height=alt.Step(20))
            .mark_bar(color=color, height=12)
            .encode(
                x=alt.X("value:Q", title=title, scale=scale, axis=alt.Axis(tickCount=3)),
                x2=alt.datum(null_value),
                y=alt.Y("feature:N", sort=None, title=None, axis=alt.Axis(labels=not panels)),
                tooltip=["feature:N", alt.Tooltip("value:Q", title=title, format=",.3~f")],
            )
        )
    lines = [*wrap(note, 110) for note in notes]
    heading = alt.Title("ξ and its baselines", subtitle=lines)
    return make_standalone(alt.hconcat(*panels, spacing=12, title=heading))
