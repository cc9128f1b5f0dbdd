"""Charts of q-values, intervals and bootstrap replicates."""

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart
from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE
from xi_widgets.utils.arrays import Floats
lazy from xi_widgets.charts.standalone import make_standalone

MAX_FEATURES = 20
_MIN_Q_VALUE = 1e-10
_COLORS = theme.SOURCES | {"gap": theme.POSITIVE}


def build_significance_chart(frame: pd.DataFrame) -> Chart:
    """A dot for each test's q-value; further right is stronger evidence."""
    tests = [test for test in _COLORS if f"{test}_q" in frame and frame[f"{test}_q"].notna().any()]
    rows = _build_rows(
        frame, {test: {"q": frame[f"{test}_q"].clip(lower=_MIN_Q_VALUE)} for test in tests}
    )
    x = alt.X(
        "q:Q",
        title="adjusted p-value (q-value)",
        scale=alt.Scale(type="log", domain=[1, _MIN_Q_VALUE], nice=False),
        axis=alt.Axis(
            values=[1, FALSE_DISCOVERY_RATE, 1e-4, 1e-6, 1e-8, _MIN_Q_VALUE],
            labelExpr=f"(datum.value <= {_MIN_Q_VALUE} ? '≤ ' : '') + "
            "format(datum.value, datum.value < 0.01 ? '.0e' : '~f')",
        ),
    )
    threshold = (
        alt.Chart(pd.DataFrame({"q": [FALSE_DISCOVERY_RATE]}))
        .mark_rule(strokeDash=[3, 3])
        .encode(x=x)
    )
    dots = _encode_features(rows).mark_circle(size=55, opacity=1).encode(x=x, tooltip="q:Q")
    note = "Left of the dashed line, chance could explain the feature."
    if "gap" in tests:
        note += " “gap” tests the model's residuals."
    return _combine_layers([threshold, dots], frame, len(tests), "Significance", note)


def build_intervals_chart(frame: pd.DataFrame, level: float) -> Chart:
    """Plot each feature's confidence interval of ξ at `level`, with a line per source."""
    sources = [source for source in theme.SOURCES if f"{source}_low" in frame]
    ends = {s: {end: frame[f"{s}_{end}"] for end in ("low", "high")} for s in sources}
    bars = (
        _encode_features(_build_rows(frame, ends))
        .mark_rule(strokeWidth=6, strokeCap="round")
        .encode(x=_encode_xi("low"), x2="high:Q", tooltip=["low:Q", "high:Q"])
    )
    title = f"{level * 100:g}% intervals for the true ξ"
    note = "An interval that reaches 0 leaves room for no effect at all."
    return _combine_layers([bars], frame, len(sources), title, note)


def build_bootstrap_chart(replicates: Floats, corrected: pd.DataFrame) -> Chart:
    """Return a chart of each feature's replicate quantiles and its `corrected` estimate.

    `replicates` is (sources, features, replicates), in the order of `corrected`.
    """
    levels = {"low": 0.025, "lower": 0.25, "upper": 0.75, "high": 0.975}
    columns = {
        source: dict(
            zip(levels, np.quantile(source_replicates, list(levels.values()), axis=-1), strict=True)
        )
        | {"corrected": corrected[source]}
        for source, source_replicates in zip(
            corrected.columns, replicates[:, :MAX_FEATURES], strict=True
        )
    }
    base = _encode_features(_build_rows(corrected, columns))
    layers = [
        base.mark_rule().encode(x=_encode_xi("low"), x2="high:Q"),
        base.mark_bar(size=9).encode(x=_encode_xi("lower"), x2="upper:Q"),
        base.mark_point(shape="diamond", size=22, strokeWidth=1, opacity=1).encode(
            x=_encode_xi("corrected"), color=alt.value(theme.INK)
        ),
    ]
    title = f"ξ in {replicates.shape[-1]:,} bootstrap replicates"
    note = "Box: the middle half. Line: 95%. Diamond: the bias-corrected estimate."
    return make_standalone(_combine_layers(layers, corrected, len(columns), title, note))


def _build_rows(frame: pd.DataFrame, columns: dict[str, dict[str, pd.Series]]) -> pd.DataFrame:
    """Return a chart row per source and feature, for the first `MAX_FEATURES` features."""
    names = [str(name) for name in frame.index[:MAX_FEATURES]]
    return pd.concat(
        pd.DataFrame(
            {field: np.asarray(values)[:MAX_FEATURES] for field, values in fields.items()}
        ).assign(feature=names, source=source)
        for source, fields in columns.items()
    )


def _encode_features(rows: pd.DataFrame) -> alt.Chart:
    """Return a base chart with a row per feature, offset and coloured by source."""
    sources = list(dict.fromkeys(rows["source"]))
    colors = alt.Scale(domain=sources, range=[_COLORS[source] for source in sources])
    names = alt.Scale(
        domain=list(dict.fromkeys(rows["feature"])), paddingInner=0.4, paddingOuter=0.2
    )
    return alt.Chart(rows).encode(
        y=alt.Y("feature:N", title=None, scale=names, axis=alt.Axis(labelLimit=260)),
        yOffset=alt.YOffset("source:N", scale=alt.Scale(domain=sources)),
        color=alt.Color("source:N", title=None, scale=colors, legend=alt.Legend(orient="top")),
    )


def _encode_xi(field: str) -> alt.X:
    return alt.X(f"{field}:Q", title="ξ", scale=alt.Scale(zero=True), axis=alt.Axis(tickCount=6))


def _combine_layers(
    layers: list[alt.Chart], frame: pd.DataFrame, source_count: int, title: str, note: str
) -> Chart:
    """Return `layers` as one titled chart, with a height that fits the features of `frame`."""
    notes = [note]
    if len(frame) > MAX_FEATURES:
        notes.append(f"The first {MAX_FEATURES} of {len(frame):,} features.")
    return alt.LayerChart(layer=layers).properties(
        width=420,
        height=min(len(frame), MAX_FEATURES) * (12 + 10 * source_count),
        title=alt.Title(title, subtitle=notes, offset=12),
    )
