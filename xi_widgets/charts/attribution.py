"""Charts of attributions, variance shares, and insertion and deletion curves."""

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart
lazy from xi_widgets.charts.standalone import make_standalone

MAX_FEATURES = 15
_MAX_POINTS = 200
_MAX_CURVE_POINTS = 200
_WIDTH = 380
_LABEL_CHANNEL = alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelLimit=260))
_SIGN_COLOR = (
    alt.when(alt.datum.value < 0)
    .then(alt.value(theme.NEGATIVE))
    .otherwise(alt.value(theme.POSITIVE))
)


def add_title(chart: Chart, title: str, notes: list[str]) -> Chart:
    """Return `chart` as a standalone chart, with `title`, and `notes` as its subtitle."""
    return make_standalone(chart.properties(title=alt.Title(title, subtitle=notes, offset=12)))


def build_strip_chart(values: pd.DataFrame) -> Chart:
    """A strip of points for each feature: the attributions of many rows."""
    mean_magnitudes = values.abs().mean().to_numpy()
    feature_indices = np.argsort(-mean_magnitudes, kind="stable")[:MAX_FEATURES]
    row_indices = np.unique(np.linspace(0, len(values) - 1, _MAX_POINTS).round().astype(int))
    labels = [str(name) for name in values.columns[feature_indices]]
    points = pd.DataFrame(
        {
            "label": np.repeat(labels, len(row_indices)),
            "value": values.iloc[row_indices, feature_indices].to_numpy().T.ravel(),
            "jitter": np.tile(
                np.random.default_rng(0).random(len(row_indices)), len(feature_indices)
            ),
        }
    )
    sample_description = (
        f"{len(row_indices)} of {len(values):,} rows"
        if len(row_indices) < len(values)
        else "each row"
    )
    strips = (
        alt.Chart(points, width=_WIDTH, height=26 * len(feature_indices))
        .mark_circle(size=18, opacity=0.55)
        .encode(
            x=alt.X(
                "value:Q",
                title=f"attribution, for {sample_description}",
                axis=alt.Axis(tickCount=6),
            ),
            y=_LABEL_CHANNEL,
            yOffset=alt.YOffset("jitter:Q", scale=alt.Scale(domain=[-0.2, 1.2])),
            color=_SIGN_COLOR,
        )
    )
    means = alt.Chart(
        pd.DataFrame({"label": labels, "size": mean_magnitudes[feature_indices]})
    ).encode(y=alt.Y("label:N", sort=None, axis=None))
    bars = means.mark_bar(size=13, color=theme.CHANCE).encode(
        x=alt.X("size:Q", title="mean size", stack=None).axis(tickCount=1, labelFlush=False)
    )
    return alt.HConcatChart(
        hconcat=[strips, bars.properties(width=90, height=26 * len(feature_indices))]
    )


def build_bar_chart(values: pd.Series, margin: pd.Series | None, axis: str) -> Chart:
    """The largest values as bars, with error bars of ± `margin` if there is one."""
    frame = pd.DataFrame({"label": [str(name) for name in values.index], "value": values.array})
    if margin is not None:
        frame = frame.assign(low=(values - margin).array, high=(values + margin).array)
    frame = frame.sort_values("value", key=abs, ascending=False, kind="stable").head(MAX_FEATURES)
    base = alt.Chart(frame).encode(y=_LABEL_CHANNEL)
    x = alt.X("value:Q", title=axis, stack=None, axis=alt.Axis(tickCount=6, labelFlush=False))
    layers = [base.mark_bar(size=15).encode(x=x, color=_SIGN_COLOR)]
    if margin is not None:
        layers.append(base.mark_rule(color=theme.INK).encode(x="low:Q", x2="high:Q"))
    return alt.LayerChart(layer=layers).properties(width=_WIDTH, height=alt.Step(24))


def build_sobol_chart(indices: pd.DataFrame, pairs: pd.DataFrame | None) -> Chart:
    """First-order and total indices side by side, and below them the strongest pairs."""
    largest = indices.sort_values("total", ascending=False, kind="stable").head(MAX_FEATURES)
    labels = [str(name) for name in largest.index]
    parts = [
        _build_estimate_rows(largest, "first", labels),
        _build_estimate_rows(largest, "total", labels),
    ]
    if pairs is not None and len(pairs):
        largest = pairs.sort_values("pair", ascending=False, kind="stable").head(MAX_FEATURES // 3)
        parts.append(
            _build_estimate_rows(largest, "pair", [f"{a} × {b}" for a, b in largest.index])
        )
    colors = {"first": theme.CLASSES[1], "total": theme.CLASSES[0], "pair": theme.CLASSES[2]}
    kinds = list(colors)[: len(parts)]
    base = alt.Chart(pd.concat(parts)).encode(y=_LABEL_CHANNEL, yOffset=alt.YOffset("slot:O"))
    bars = base.mark_bar().encode(
        x=alt.X("value:Q", title="share of the variance, with 95% intervals", stack=None)
        .scale(nice=False, padding=6)
        .axis(format="~%", tickCount=6),
        color=alt.Color("kind:N", title=None)
        .scale(domain=kinds, range=[colors[kind] for kind in kinds])
        .legend(orient="top"),
    )
    intervals = base.mark_rule(color=theme.INK).encode(x="low:Q", x2="high:Q")
    return alt.LayerChart(layer=[bars, intervals]).properties(width=_WIDTH, height=alt.Step(11))


def build_insertion_deletion_chart(curves: dict[str, pd.Series], axis: str) -> Chart:
    """Each curve with its chord, and the area between them."""
    panels = []
    for name, curve in curves.items():
        last = len(curve) - 1
        steps = np.unique(np.linspace(0, last, _MAX_CURVE_POINTS).round().astype(int))
        chord = np.linspace(curve.iloc[0], curve.iloc[-1], len(curve))
        frame = pd.DataFrame({"step": steps, "f": curve.to_numpy()[steps], "chord": chord[steps]})
        x = alt.X("step:Q", title="features switched", scale=alt.Scale(nice=False))
        base = alt.Chart(frame).encode(x=x.axis(tickCount=min(last, 6), format="d"))
        y = alt.Y("f:Q", title=axis, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=5))
        layers = [
            base.mark_area(color=theme.MODEL, opacity=0.2).encode(y=y, y2="chord:Q"),
            base.mark_line(color=theme.MUTED, strokeDash=[4, 3], size=1).encode(y="chord:Q"),
            base.mark_line(color=theme.MODEL).encode(y=y),
        ]
        title = alt.Title(name, fontSize=12, fontWeight="normal", anchor="middle")
        panels.append(alt.LayerChart(layer=layers, title=title, width=250, height=190))
    return alt.HConcatChart(hconcat=panels, resolve={"scale": {"y": "shared"}})


def _build_estimate_rows(frame: pd.DataFrame, kind: str, labels: list[str]) -> pd.DataFrame:
    """Return chart rows with the `value`, `low` and `high` of the Sobol' index `kind`."""
    columns = {kind: "value", f"{kind}_low": "low", f"{kind}_high": "high"}
    estimates = frame[list(columns)].rename(columns=columns).reset_index(drop=True)
    return estimates.assign(label=labels, kind=kind, slot=int(kind == "total"))
