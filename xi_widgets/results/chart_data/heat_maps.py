"""Rows of the heat maps of an image's pixel scores. Each map is a small PNG."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from typing import Literal

import numpy as np
lazy from PIL import Image

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, divide_or_zero
from xi_widgets.utils.progress import track_progress
lazy from xi_widgets.charts import theme
lazy from xi_widgets.charts.parts import (
    Columns,
    truncate_names,
)

type Measure = Literal["excess", "share"]

_SHADE_COUNT = 64


def get_pixel_scores(context: AnalysisContext, source: Source, measure: Measure) -> Floats:
    """Return the scores with shape (height, width, channels)."""
    assert context.dataset.image_shape
    scores: Floats = getattr(compute_source_scores(context, source), measure)
    return scores.reshape(*context.dataset.image_shape[:2], -1)


def build_heat_map_rows(
    contexts: Sequence[AnalysisContext], measure: Measure
) -> tuple[Columns, float]:
    """Return a row per context and source, and the maximum of their shared color scale.

    A pixel with several channels shows its highest score.
    """
    sources, classes = contexts[0].sources, contexts[0].classes
    maps = [
        get_pixel_scores(context, source, measure)
        for context in track_progress(contexts, len(contexts), "Scoring classes")
        for source in sources
    ]
    max_score = max(0.0, *(float(scores.max()) for scores in maps))
    height, width, channels = maps[0].shape
    titles = truncate_names(
        "" if len(contexts) == 1 else classes[context.settings.label or 0] for context in contexts
    )
    constants = {
        "tile_count": len(contexts),
        "source_count": len(sources),
        "image_height": height,
        "image_width": width,
        "channels": channels,
    }
    rows = {
        "tile": np.repeat(np.arange(len(contexts)), len(sources)),
        "source_index": np.tile(np.arange(len(sources)), len(contexts)),
        "source": list(sources) * len(contexts),
        "label": [context.settings.label for context in contexts for _ in sources],
        "title": [title for title in titles for _ in sources],
        "url": [_encode_png(divide_or_zero(scores.max(axis=2), max_score)) for scores in maps],
    }
    return rows | {name: [value] * len(maps) for name, value in constants.items()}, max_score


def build_heat_scale_rows(max_score: float, measure: Measure) -> Columns:
    """Return the one row of the heat maps' legend: its color ramp and its maximum as text."""
    text = f"{max_score:.3g} importance" if measure == "excess" else f"{max_score:.0%} of maximum"
    return {"url": [_encode_png(np.linspace(0, 1, _SHADE_COUNT)[None])], "text": [text]}


def _encode_png(intensities: Floats) -> str:
    """Encode `intensities`, from 0 to 1, as the data URL of a PNG image."""
    image = Image.fromarray((intensities.clip(0, 1) * (_SHADE_COUNT - 1)).round().astype(np.uint8))
    image.putpalette(theme.interpolate_colors(theme.HEAT, _SHADE_COUNT).tobytes())
    image.save(file := BytesIO(), "png")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"
