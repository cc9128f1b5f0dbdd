"""The colours and type of every chart.

Charts are written in the light colours below. On a dark page the explorer swaps each for its
entry in `DARK`, so a chart that uses only these names works in both themes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xi_widgets.utils.arrays import Array

DATA = "#2f6fd0"
MODEL = "#e07b1a"
CHANCE = "#c3c9d2"
POSITIVE = "#b8336a"
NEGATIVE = "#12897b"

INK = "#1d232b"
MUTED = "#5b6572"
GRID = "#e6e9ee"
SELECTED = "#eaf0fa"
PAPER = "#ffffff"
WARNING = "#b3261e"

DARK = frozendict(
    {
        DATA: "#62a0f5",
        MODEL: "#f2a04b",
        CHANCE: "#565e6a",
        POSITIVE: "#ee7fab",
        NEGATIVE: "#45c2b1",
        INK: "#e8ebef",
        MUTED: "#a2abb8",
        GRID: "#2e333b",
        SELECTED: "#232d3d",
        PAPER: "#16181c",
        WARNING: "#ff8f93",
    }
)

SOURCES = frozendict(data=DATA, model=MODEL)

# Paul Tol's "muted" scheme, made for colour-blind readers. Its indigo is lightened to show on
# a dark page.
CLASSES = (
    "#5b4bb5",
    "#44aa99",
    "#ddcc77",
    "#cc6677",
    "#88ccee",
    "#117733",
    "#aa4499",
    "#999933",
    "#882255",
)
OTHER_CLASSES = "#9aa1ab"

# Lightness rises all along both ramps, so their order survives any colour blindness.
ORDERED = ("#4b2a7b", "#42609b", "#2a8f96", "#4dba7f", "#b4d957", "#f6e35a")
HEAT = ("#14112b", "#4a1a70", "#922b7c", "#d9486a", "#fa9468", "#fdf0b8")

FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif"

_LABELS = {"labelColor": MUTED, "labelFontSize": 11}
_TITLES = {"titleColor": MUTED, "titleFontSize": 11, "titleFontWeight": "normal"}

CONFIG: frozendict[str, Any] = frozendict(
    font=FONT,
    background=PAPER,
    view={"stroke": None},
    axis={"domain": False, "ticks": False, "labelPadding": 6, "gridColor": GRID}
    | _LABELS
    | _TITLES,
    legend=_LABELS | _TITLES,
    header=_LABELS | _TITLES | {"labelColor": INK, "labelFontSize": 12},
    title={"color": INK, "subtitleColor": MUTED, "fontSize": 13, "anchor": "start"},
    text={"color": INK, "fontSize": 12},
    rule={"color": MUTED},
    range={"category": list(CLASSES)},
)


def interpolate_colors(ramp: Sequence[str], count: int) -> Array:
    """`count` evenly spaced colours of a ramp, as rows of red, green and blue bytes."""
    anchors = np.array([list(bytes.fromhex(color[1:])) for color in ramp])
    positions = np.linspace(0, len(ramp) - 1, count)
    channels = [np.interp(positions, np.arange(len(ramp)), channel) for channel in anchors.T]
    return np.column_stack(channels).round().astype(np.uint8)


def get_ordered_colors(count: int) -> list[str]:
    """Return `count` hex colours along the ramp for ordered values."""
    return [f"#{rgb.tobytes().hex()}" for rgb in interpolate_colors(ORDERED, count)]
