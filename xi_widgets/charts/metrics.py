"""Charts of `compute_metrics`: a panel per metric, with a dot and an interval per row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart
from xi_widgets.charts.parts import truncate_names
from xi_widgets.core.stats.metrics import METRICS
from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE

_MAX_GROUPS = 20
_ROW_PIXELS = 18
_PANEL_PIXELS = 160
_INTERVAL_NOTE = "Lines are 95% intervals."
_BASELINE_NOTE = "The grey tick is the best constant prediction."


def build_metrics_chart(frame: pd.DataFrame, notes: Sequence[str]) -> Chart:
    """Plot each metric's value, interval and baseline. `frame` is indexed by metric."""
    rows = frame.reset_index().assign(name="model", color=theme.MODEL)
    return _build_panels(rows, "Performance", [f"{_INTERVAL_NOTE} {_BASELINE_NOTE}", *notes])


def build_group_metrics_chart(frame: pd.DataFrame, by: str | None, notes: Sequence[str]) -> Chart:
    """Plot each metric in the largest groups. `frame` is indexed by (group, metric)."""
    rows = frame.reset_index()
    codes = pd.factorize(rows["group"], use_na_sentinel=False)[0]
    row_counts = rows["row_count"].groupby(codes).first()
    notes = [
        f"{_INTERVAL_NOTE} Row counts are in brackets.",
        f"Coloured: differs from all other rows (q < {FALSE_DISCOVERY_RATE:g}).",
        *notes,
    ]
    if len(row_counts) > _MAX_GROUPS:
        notes.append(f"The {_MAX_GROUPS} largest of {len(row_counts):,} groups.")
        rows = rows.loc[np.isin(codes, row_counts.nlargest(_MAX_GROUPS).index)]
    names = zip(truncate_names(rows["group"], 36), rows["row_count"], strict=True)
    rows = rows.drop(columns="group").assign(
        name=[f"{name} ({row_count:,})" for name, row_count in names],
        color=np.where(rows["q_value"] < FALSE_DISCOVERY_RATE, theme.POSITIVE, theme.MUTED),
    )
    return _build_panels(rows, f"Performance by {by or 'group'}", notes)


def build_compared_metrics_chart(frame: pd.DataFrame) -> Chart:
    """Plot each metric of every compared model. `frame` is indexed by (name, metric)."""
    rows = frame.reset_index()
    differs = (rows["difference_low"] > 0) | (rows["difference_high"] < 0)
    notes = [f"{_INTERVAL_NOTE} {_BASELINE_NOTE}"]
    if rows["difference"].notna().any():
        notes.append("Coloured: the interval of the paired difference from the first excludes 0.")
    rows = rows.assign(
        name=truncate_names(rows["name"], 36), color=np.where(differs, theme.POSITIVE, theme.MUTED)
    )
    return _build_panels(rows, "Performance side by side", notes)


def _build_panels(rows: pd.DataFrame, title: str, notes: Sequence[str]) -> Chart:
    """Plot a panel per metric, three to a line.

    `rows` has `metric`, `name`, `color`, `value`, `low`, `high`, and optionally `baseline`.
    """
    names = list(dict.fromkeys(rows["name"]))
    panels = [
        _build_panel(panel_rows, str(metric), names, has_labels=index % 3 == 0 and len(names) > 1)
        for index, (metric, panel_rows) in enumerate(rows.groupby("metric", sort=False))
    ]
    heading = alt.Title(truncate_names([title])[0], subtitle=truncate_names(notes), offset=14)
    grid = [alt.HConcatChart(hconcat=panels[i : i + 3]) for i in range(0, len(panels), 3)]
    return alt.VConcatChart(vconcat=grid, title=heading)


def _build_panel(
    rows: pd.DataFrame, metric: str, names: list[str], *, has_labels: bool
) -> alt.LayerChart:
    """Plot one metric's value and interval for each name. Arrows mark clipped bounds."""
    start, stop = _compute_domain(rows, can_clip=not METRICS[metric].is_proportion)
    rows = rows.assign(start=rows["low"].clip(lower=start), stop=rows["high"].clip(upper=stop))
    scale, axis = alt.Scale(domain=[start, stop], nice=False), alt.Axis(tickCount=3, format="~g")
    fields = rows.columns.intersection(["value", "low", "high", "baseline", "q_value"])
    label_axis = alt.Axis(labelLimit=300) if has_labels else None
    base = alt.Chart().encode(
        y=alt.Y("name:N", title=None, scale=alt.Scale(domain=names), axis=label_axis),
        tooltip=["name:N", *(alt.Tooltip(f"{field}:Q", format=".3~g") for field in fields)],
    )

    def encode_x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=None, scale=scale, axis=axis)

    color = alt.Color("color:N", scale=None)
    layers = [
        base.mark_rule(strokeWidth=2, opacity=0.6).encode(encode_x("start"), color, x2="stop:Q"),
        base.mark_circle(size=45, opacity=1).encode(encode_x("value"), color),
    ]
    for field, shape, is_clipped in [
        ("start", "triangle-left", f"datum.low == null || datum.low < {start}"),
        ("stop", "triangle-right", f"datum.high == null || datum.high > {stop}"),
    ]:
        arrow = base.transform_filter(is_clipped).mark_point(shape=shape, filled=True, size=40)
        layers.append(arrow.encode(encode_x(field), color))
    if "baseline" in rows:
        tick = base.mark_tick(color=theme.MUTED, thickness=2, size=14, opacity=1)
        layers.insert(0, tick.encode(encode_x("baseline")))
    title = METRICS[metric].title + (f" {rows['value'].iloc[0]:.3g}" if len(names) == 1 else "")
    return alt.LayerChart(data=rows.replace([np.inf, -np.inf], np.nan), layer=layers).properties(
        width=_PANEL_PIXELS,
        height=_ROW_PIXELS * len(names),
        title=alt.Title(title, fontSize=12, fontWeight="normal", frame="group"),
    )


def _compute_domain(rows: pd.DataFrame, *, can_clip: bool) -> tuple[float, float]:
    """Return axis limits that cover the values and the intervals.

    With `can_clip`, intervals far wider than the median one are not covered.
    """
    points = rows.filter(["value", "baseline"]).to_numpy().ravel()
    bounds = rows[["low", "high"]].to_numpy()
    points, bounds = points[np.isfinite(points)], bounds[np.isfinite(bounds).all(axis=1)]
    if len(bounds):
        widths = bounds[:, 1] - bounds[:, 0]
        max_width = 5 * np.quantile(widths, 0.5, method="lower") if can_clip else np.inf
        points = np.append(points, bounds[widths <= max_width])
    if not len(points):
        return 0, 1
    margin = 0.04 * (np.ptp(points) or abs(points[0]) or 1)
    return float(points.min() - margin), float(points.max() + margin)
