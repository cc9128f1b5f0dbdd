"""Charts of drift: each feature's shift beside its importance, and two distributions."""

from collections.abc import Sequence
from textwrap import wrap

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart
from xi_widgets.charts.parts import truncate_names

MAX_FEATURES = 20
_MAX_CELLS = 24
_NOTE_CHARACTERS = 100
_PERCENT_AXIS = alt.Axis(format="~%", tickCount=4)


def build_drift_chart(table: pd.DataFrame, title: str, notes: Sequence[str]) -> Chart:
    """Plot the first rows of `Drift.table`: bars of `shift` and, if present, of `importance`."""
    if len(table) > MAX_FEATURES:
        notes = [*notes, f"The {MAX_FEATURES} largest shifts of {len(table):,} features."]
    table = table.head(MAX_FEATURES)
    fields = list(table.columns.intersection(["shift", "out_of_range", "importance"]))
    rows = table[[*fields, "q_value"]].reset_index(drop=True)
    rows["name"] = _make_unique(truncate_names(table.index, 32))
    rows["status"] = np.where(table["drifted"], "drifted", "not drifted")
    tooltip = [
        alt.Tooltip("name:N", title="feature"),
        *(alt.Tooltip(f"{field}:Q", format=".1%") for field in fields),
        alt.Tooltip("q_value:Q", format=".2~g"),
    ]
    has_importance = "importance" in rows

    def build_bars(field: str, axis_title: str, *, has_names: bool) -> alt.Chart:
        scale = alt.Scale(domain=[0, max(0.1, rows[field].max())], nice=True, clamp=True)
        axis = alt.Axis(labelColor=theme.INK, labelLimit=240) if has_names else None
        bars: alt.Chart = (
            alt.Chart(rows, width=250 if has_importance else 440, height=alt.Step(20))
            .mark_bar(height=13, color=theme.MODEL)
            .encode(
                x=alt.X(
                    f"{field}:Q", title=axis_title, axis=_PERCENT_AXIS, scale=scale, stack=None
                ),
                y=alt.Y("name:N", sort=None, title=None, axis=axis),
                tooltip=tooltip,
            )
        )
        return bars

    color = alt.Color("status:N", legend=alt.Legend(title=None, orient="bottom")).scale(
        domain=["drifted", "not drifted"], range=[theme.POSITIVE, theme.CHANCE]
    )
    panels = [build_bars("shift", "shift", has_names=True).encode(color=color)]
    if has_importance:
        panels.append(build_bars("importance", "importance to the model", has_names=False))
    return alt.HConcatChart(hconcat=panels, title=_build_title(title, notes))


def build_drift_profile_chart(profile: pd.DataFrame, title: str) -> Chart:
    """Plot each cell's share of the `reference` and of the `current` rows."""
    notes = []
    if len(profile) > _MAX_CELLS:
        notes.append(f"The {_MAX_CELLS} of {len(profile):,} cells that differ most.")
        largest = np.argsort(-profile["difference"].abs().to_numpy(), stable=True)[:_MAX_CELLS]
        profile = profile.iloc[np.sort(largest)]
    tables = ["reference", "current"]
    rows = pd.DataFrame(
        {
            "cell": np.repeat(_make_unique(truncate_names(profile.index, 44)), 2),
            "table": tables * len(profile),
            "share": profile[tables].to_numpy().ravel(),
        }
    )
    height = alt.Step(24, **{"for": "position"})
    chart: Chart = (
        alt.Chart(rows, width=380, height=height, title=_build_title(title, notes))
        .mark_bar()
        .encode(
            x=alt.X("share:Q", title="share of the table's rows", axis=_PERCENT_AXIS),
            y=alt.Y("cell:N", sort=None, title=None, axis=alt.Axis(labelLimit=300)),
            yOffset=alt.YOffset("table:N", sort=tables),
            color=alt.Color("table:N", legend=alt.Legend(title=None, orient="top")).scale(
                domain=tables, range=[theme.OTHER_CLASSES, theme.POSITIVE]
            ),
            tooltip=["cell:N", "table:N", alt.Tooltip("share:Q", format=".1%")],
        )
    )
    return chart


def _build_title(title: str, notes: Sequence[str]) -> alt.Title:
    lines = [*wrap(note, _NOTE_CHARACTERS) for note in truncate_names(notes, 400)]
    return alt.Title(truncate_names([title], _NOTE_CHARACTERS)[0], subtitle=lines, offset=12)


def _make_unique(names: Sequence[str]) -> list[str]:
    """Append zero-width spaces to repeated `names`, which would otherwise share a bar."""
    return [name + "\u200b" * names[:index].count(name) for index, name in enumerate(names)]
