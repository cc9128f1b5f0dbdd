"""ξ and chance against K, or against the number of rows."""

from collections.abc import Callable

import pandas as pd
lazy import altair as alt

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart, Data
from xi_widgets.charts.parts import encode_source_color

MAX_PANELS = 12

# Space above the curves for the plateau's label.
_NAME_PIXELS = 20


def build_k_curve_rows(curve: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `build_k_curve_chart`. `plateau` is set for the first source only."""
    first = curve["source"] == curve["source"].iloc[0]
    return _stringify_features(curve).assign(plateau=curve["plateau"] & first)


def build_k_curve_chart(data: Data, color: alt.Color) -> alt.LayerChart:
    """One feature's curve, with its plateau shaded."""
    x = _encode_log_x("k", "K, bins per feature", [1, 2, 5, 10, 20, 50, 100, 1000, 10_000, 100_000])
    plateau = (
        alt.Chart()
        .transform_filter(alt.datum.plateau)
        .transform_aggregate(k="min(k)", last="max(k)", groupby=["feature"])
        .encode(x=x)
    )
    shade = plateau.mark_rect(
        color=theme.SELECTED, stroke=theme.SELECTED, strokeWidth=6, aria=False
    )
    name = plateau.mark_text(
        text="plateau",
        align="left",
        baseline="top",
        dy=3,
        fontSize=11,
        color=theme.MUTED,
        aria=False,
    )
    marks = [
        shade.encode(x2="last:Q"),
        name.encode(y=alt.value(0)),
        *_build_curve_layers(x, "k", color),
    ]
    return alt.LayerChart(data=data, layer=marks)


def build_k_curves_chart(curve: pd.DataFrame) -> Chart:
    """Plot ξ and chance against K, with a panel per feature."""
    return _facet_by_feature(build_k_curve_chart, build_k_curve_rows(curve), "ξ against K")


def build_n_curves_chart(curve: pd.DataFrame) -> Chart:
    """Plot ξ and chance against the row count, with a panel per feature."""
    return _facet_by_feature(
        _build_n_curve_chart, _stringify_features(curve), "ξ against the number of rows"
    )


def _build_n_curve_chart(data: Data, color: alt.Color) -> alt.LayerChart:
    x = _encode_log_x("n", "rows", [30, *(10**power for power in range(2, 10))])
    return alt.LayerChart(data=data, layer=_build_curve_layers(x, "n", color))


def _encode_color_with_legend(curve: pd.DataFrame) -> alt.Color:
    sources = list(dict.fromkeys(curve["source"]))
    legend = alt.Legend(orient="top", symbolOpacity=1, symbolType="stroke", values=sources)
    return encode_source_color().legend(legend).title(None)


def _stringify_features(curve: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(curve).assign(feature=[str(name) for name in curve["feature"]])


def _encode_log_x(field: str, title: str, ticks: list[int]) -> alt.X:
    axis = alt.Axis(values=ticks, format="~s", grid=False)
    return alt.X(f"{field}:Q", title=title, scale=alt.Scale(type="log", nice=False), axis=axis)


def _build_curve_layers(x: alt.X, step: str, color: alt.Color) -> list[alt.Chart]:
    """Return the layers of a curve: the band from `low` to `high`, chance, ξ and its points."""
    base = alt.Chart().encode(x=x, color=color)

    def y(field: str) -> alt.Y:
        scale = alt.Scale(rangeMax=_NAME_PIXELS)
        return alt.Y(
            f"{field}:Q", title="score ξ, with chance", scale=scale, axis=alt.Axis(tickCount=4)
        )

    numbers = [alt.Tooltip(f"{field}:Q", format=".3f") for field in ("xi", "chance", "excess")]
    return [
        base.mark_area(opacity=0.18).encode(y=y("low"), y2="high:Q"),
        base.mark_line(strokeWidth=1.2, strokeDash=[3, 3]).encode(y=y("chance")),
        base.mark_line(strokeWidth=2).encode(y=y("xi")),
        base.mark_circle(size=18, opacity=1).encode(
            y=y("xi"), tooltip=["source:N", f"{step}:Q", *numbers]
        ),
    ]


def _facet_by_feature(
    build_panel: Callable[[Data, alt.Color], alt.LayerChart], rows: pd.DataFrame, title: str
) -> Chart:
    """Return a grid with the chart of `build_panel` for each of the first `MAX_PANELS` features."""
    names = list(dict.fromkeys(rows["feature"]))
    shown_names = names[:MAX_PANELS]
    notes = ["Dashed: chance. Bands: 95% of the estimate's spread between samples."]
    if len(shown_names) < len(names):
        notes.append(f"The first {len(shown_names)} of {len(names):,} features.")
    rows = rows.assign(rank=pd.factorize(rows["feature"])[0])
    panel = build_panel(rows[rows["rank"] < MAX_PANELS], _encode_color_with_legend(rows))
    width, height = (420, 220) if len(shown_names) == 1 else (190, 120)
    # A list of names as `sort` becomes a Vega expression, which misparses "constructor" and "if".
    order = alt.EncodingSortField("rank", op="min")
    facet = alt.Facet("feature:N", title=None, sort=order, header=alt.Header(labelLimit=width))
    return panel.properties(width=width, height=height).facet(
        facet, columns=3, title=alt.Title(title, subtitle=notes, offset=12)
    )
