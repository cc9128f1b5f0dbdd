"""Render charts as static images, which every notebook host displays without a network."""

from base64 import b64encode
from threading import Lock
from typing import Any

import vl_convert
lazy import altair as alt

from xi_widgets.charts import theme

type Chart = alt.Chart | alt.LayerChart | alt.HConcatChart | alt.VConcatChart | alt.FacetChart
type Data = Any  # a DataFrame, or an `alt.NamedData` that the explorer fills

# A chart with this much SVG has hundreds of marks, and its PNG is the smaller output.
MAX_SVG_CHARACTERS = 100_000

# Enabling a data transformer changes global state, and the explorer draws on several threads.
_DATA_TRANSFORMER_LOCK = Lock()


def build_spec(chart: alt.TopLevelMixin, *, validate: bool = False) -> dict[str, Any]:
    """Return the Vega-Lite specification of `chart`, with all of its rows inline."""
    with _DATA_TRANSFORMER_LOCK, alt.data_transformers.enable("default", max_rows=None):
        return {"padding": 12} | chart.to_dict(validate=validate)


def build_themed_spec(chart: alt.TopLevelMixin) -> dict[str, Any]:
    """Return the specification of `chart` in the project's theme, whichever theme is enabled."""
    return build_spec(chart) | {"config": dict(theme.CONFIG)}


def to_svg(chart: alt.TopLevelMixin) -> str:
    return vl_convert.vegalite_to_svg(build_themed_spec(chart))


def mimebundle(chart: alt.TopLevelMixin) -> dict[str, str]:
    """Return the value of a result's `_repr_mimebundle_`. IPython adds the text of its `repr`."""
    return render_mimebundle(build_themed_spec(chart))


def render_mimebundle(spec: dict[str, Any]) -> dict[str, str]:
    """Render `spec` as SVG, or as PNG if the SVG exceeds `MAX_SVG_CHARACTERS`."""
    svg = vl_convert.vegalite_to_svg(spec)
    if len(svg) <= MAX_SVG_CHARACTERS:
        return {"image/svg+xml": svg}
    return {"image/png": b64encode(vl_convert.svg_to_png(svg)).decode()}
