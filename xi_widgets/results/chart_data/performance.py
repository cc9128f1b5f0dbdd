"""Rows of the Performance tab's charts, and the format of its numbers."""

import math

import numpy as np
import pandas as pd

from xi_widgets.results.performance.confusion import ConfusionMatrix
from xi_widgets.utils.arrays import Floats
lazy from xi_widgets.charts.parts import Columns, compute_gutter_width, truncate_names
lazy from xi_widgets.charts.performance import PLOT_HEIGHT

_LINE_PIXELS = 14
_OVERALL_PIXELS = 24
_MAX_ROW_PIXELS = 34
# An unbounded metric's interval over this multiple of the median width is cut at the plot's edge.
_MAX_RELATIVE_WIDTH = 5
_CUT_MARGIN = 0.1


def format_metric(value: float, scale: float = 1) -> str:
    """Format `value` with the decimals that give `scale` four digits, or three if it is below 1.

    Values that share a `scale` line up.
    """
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    exponent = math.floor(math.log10(abs(scale))) if scale and math.isfinite(scale) else 0
    if abs(exponent) > 8:
        text = f"{value:z.2e}"
    else:
        text = f"{value:z,.{max(0, 3 - exponent - (exponent < 0))}f}"
    return text.replace("-", "−")


def format_interval(low: float, high: float, scale: float = 1) -> str:
    if math.isnan(low):
        return "–"
    separator = " to " if low < 0 else " – "
    return format_metric(low, scale) + separator + format_metric(high, scale)


def build_calibration_rows(points: pd.DataFrame) -> Columns:
    """Return a row per point of the calibration chart.

    The axes end at 100%, unless all points are far below it, as for a rare class.
    """
    largest = max(points["high"].max(), points["predicted"].max())
    bounds = zip(points["low"], points["high"], strict=True)
    return {str(field): points[field] for field in points} | {
        "slot": np.arange(len(points)),
        "interval": [f"{low:.1%} – {high:.1%}" for low, high in bounds],
        "axis_max": np.full(len(points), 1.0 if largest > 0.6 else 1.05 * largest),
    }


def build_confusion_rows(matrix: ConfusionMatrix) -> Columns:
    """Return a chart row per entry of `matrix`, with its count, share and labels."""
    class_count, names = len(matrix.names), truncate_names(matrix.names)
    lines, columns = np.indices((class_count, class_count)).reshape(2, -1)
    counts, shares = matrix.counts.ravel(), matrix.shares.ravel()
    share_texts = ["withheld" if np.isnan(share) else f"{share:.1%}" for share in shares]
    return {
        "line": lines,
        "column": columns,
        "actual": [names[line] for line in lines],
        "predicted": [names[column] for column in columns],
        "rows": ["withheld" if np.isnan(count) else f"{count:,.0f}" for count in counts],
        "count_text": [_format_count(count, class_count) for count in counts],
        "share": shares,
        "share_text": share_texts,
        "caption": [
            f"{t} of actual {names[line]}" for t, line in zip(share_texts, lines, strict=True)
        ],
        # Two rows in the pool of classes may or may not have the same class.
        "is_correct": (lines == columns) & ~(matrix.has_pool & (lines == class_count - 1)),
        "class_count": np.full(len(lines), class_count),
        "gutter_width": np.full(len(lines), compute_gutter_width(names, 100)),
    }


def build_cell_metric_rows(cells: pd.DataFrame, *, is_proportion: bool) -> Columns:
    """Return a row per cell, with its metric, interval and layout.

    `cells` starts with all rows. Where labels would overlap, only some rows have one.
    """
    names, slots = truncate_names(cells.index), np.arange(len(cells))
    step = min(_MAX_ROW_PIXELS, (PLOT_HEIGHT - _OVERALL_PIXELS) / (len(cells) - 1))
    values, low, high = (cells[field].to_numpy() for field in ("value", "low", "high"))
    scale = np.abs(values[np.isfinite(values)]).max(initial=0)
    start, stop = (0, 1) if is_proportion else _compute_axis_range(values, low, high)
    return {
        "slot": slots,
        "cell": names,
        "row_count": cells["row_count"],
        "value": values,
        "start": low.clip(min=start),
        "stop": high.clip(max=stop),
        "is_cut": (low < start) | (high > stop),
        "value_text": [format_metric(value, scale) for value in values],
        "interval": [format_interval(*bounds, scale) for bounds in zip(low, high, strict=True)],
        "middle": np.where(slots > 0, _OVERALL_PIXELS + (slots - 0.5) * step, 10),
        "has_label": (slots == 0) | ((slots[-1] - slots) % math.ceil(_LINE_PIXELS / step) == 0),
        "dot_size": np.where((slots == 0) | (step > 8), 44, 12),
        "gutter_width": np.full(len(cells), compute_gutter_width(names, 120)),
    }


def _compute_axis_range(values: Floats, low: Floats, high: Floats) -> tuple[float, float]:
    """Return axis limits that cover `values`, and the intervals not far wider than the median."""
    widths = high - low
    is_finite = np.isfinite(widths)
    max_width = _MAX_RELATIVE_WIDTH * np.median(widths[is_finite]) if is_finite.any() else 0
    is_covered = widths <= max_width
    points = np.concatenate([values[np.isfinite(values)], low[is_covered], high[is_covered]])
    if not len(points):
        return 0, 1
    margin = _CUT_MARGIN * np.ptp(points)
    return points.min() - margin, points.max() + margin


def _format_count(count: float, class_count: int) -> str:
    """Format a confusion count, abbreviated if it would not fit its tile; "·" if withheld."""
    if np.isnan(count):
        return "·"
    if class_count <= 4 or count < (10_000 if class_count <= 7 else 1000):
        return f"{count:,.0f}"
    return f"{count / 1e6:.1f}M" if count >= 1e6 else f"{count / 1e3:.{int(count < 1e4)}f}k"
