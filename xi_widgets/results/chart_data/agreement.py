"""Rows of the charts that compare the data's scores with the model's."""

import numpy as np

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints
lazy from xi_widgets.charts.agreement import NAME_PIXELS
lazy from xi_widgets.charts.parts import (
    Columns,
    build_feature_columns,
    truncate_names,
)

MAX_POINTS = 200
MAX_GAPS = 11

_MAX_LABELED_POINTS = 12


def build_scatter_rows(context: AnalysisContext, margins: Floats) -> Columns:
    """Return the data's and the model's excess for the `MAX_POINTS` highest-scoring features.

    `margins` holds each feature's half-width of the band of a correct model; 0 draws no band.
    """
    data, model = _get_excesses(context)
    features = _find_largest(np.maximum(data, model), MAX_POINTS)
    data, model, margins = data[features], model[features], margins[features]
    low = min(0, data.min(), (model - margins).min())
    high = max(data.max(), (model + margins).max(), 1e-9) * 1.06
    names = truncate_names(context.feature_names[features])
    return {
        "feature": features,
        "name": names,
        "data": data,
        "model": model,
        "margin": margins,
        "label_direction": _choose_label_sides(
            (data - low) / (high - low), (model - low) / (high - low), names
        ),
        "low": np.full(len(features), low),
        "high": np.full(len(features), high),
        "is_first": np.arange(len(features)) == 0,
    }


def build_gap_rows(context: AnalysisContext, margins: Floats) -> Columns:
    """A row for each of the features whose excess differs most between model and data."""
    data, model = _get_excesses(context)
    features = _find_largest(np.abs(model - data), MAX_GAPS)
    gaps, margins = (model - data)[features], margins[features]
    return build_feature_columns(
        truncate_names(context.feature_names[features]), features.tolist(), 1
    ) | {
        "gap": gaps,
        "margin": margins,
        "source": np.where(gaps > 0, Source.MODEL, Source.DATA),
        # A minimum range, so that small differences are drawn small.
        "axis_max": np.full(len(gaps), max(np.abs(gaps).max(), margins.max(), data.max() / 4) or 1),
    }


def _get_excesses(context: AnalysisContext) -> tuple[Floats, Floats]:
    """Return the data's and the model's excess by feature."""
    return compute_source_scores(context, Source.DATA).excess, compute_source_scores(
        context, Source.MODEL
    ).excess


def _find_largest(values: Floats, max_count: int) -> Ints:
    """Return the indices of the `max_count` largest `values`, in descending order of value."""
    return np.argsort(-values, stable=True)[:max_count]


def _choose_label_sides(x: Floats, y: Floats, names: list[str]) -> Ints:
    """1 or -1 where a name fits right or left of its point, covering nothing; else 0.

    Coordinates run from 0 to 1, over a plot of at least 300 pixels.
    """
    sides = np.zeros(len(x), dtype=np.int64)
    starts, ends = x - 0.01, x + 0.01
    for point, name in enumerate(names[:_MAX_LABELED_POINTS]):
        length = (min(NAME_PIXELS, 6 * len(name)) + 12) / 300
        is_same_height = (np.abs(y - y[point]) < 0.045) & (np.arange(len(x)) != point)
        for side in (1, -1):
            start, end = sorted([x[point] + side * 0.025, x[point] + side * length])
            if (
                start > 0
                and end < 1
                and not (is_same_height & (starts < end) & (ends > start)).any()
            ):
                sides[point], starts[point], ends[point] = side, start, end
                break
    return sides
