"""Rows of the per-class charts: each class against the rest, as a share of its ceiling."""

from collections.abc import Iterable, Sequence

import numpy as np

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero
from xi_widgets.utils.progress import track_progress
lazy from xi_widgets.charts.parts import (
    Columns,
    build_feature_columns,
    truncate_names,
)

TOP_FEATURE_COUNT = 6


def build_matrix_rows(contexts: Sequence[AnalysisContext], features: Ints) -> Columns:
    """A row for each class (one context each), source and feature."""
    sources = contexts[0].sources
    names = truncate_names(contexts[0].feature_names[features])
    one_class = build_feature_columns(names, features.tolist(), len(sources))
    one_class["source"] = np.repeat(sources, len(features))
    shares = np.concatenate(
        [
            _compute_shares(context)[:, features].ravel()
            for context in _track_class_progress(contexts)
        ]
    )
    column = np.repeat(np.arange(len(contexts)), len(sources) * len(features))
    rows = {name: np.tile(np.array(values), len(contexts)) for name, values in one_class.items()}
    return rows | {
        "has_name": rows["has_name"] & (column == 0),
        "has_header": rows["has_name"] & (rows["slot"] == 0),
        "column": column,
        "column_count": np.full(len(column), len(contexts)),
        **_build_share_columns(contexts, column, shares),
    }


def build_top_feature_rows(contexts: Sequence[AnalysisContext]) -> Columns:
    """A row for each class, source and one of that class's `TOP_FEATURE_COUNT` top features."""
    sources = contexts[0].sources
    features, shares = [], []
    for context in _track_class_progress(contexts):
        class_shares = _compute_shares(context)
        top_features = np.argsort(-class_shares[0], stable=True)[:TOP_FEATURE_COUNT]
        features.append(np.tile(top_features, len(sources)))
        shares.append(class_shares[:, top_features].ravel())
    line_count = len(features[0]) // len(sources)
    tile = np.repeat(np.arange(len(contexts)), len(sources) * line_count)
    source_indices = np.tile(np.repeat(np.arange(len(sources)), line_count), len(contexts))
    return {
        "feature": np.concatenate(features),
        "name": truncate_names(contexts[0].feature_names[np.concatenate(features)]),
        "slot": np.arange(len(tile)) % line_count,
        "line_count": np.full(len(tile), line_count),
        "source_index": source_indices,
        "source_count": np.full(len(tile), len(sources)),
        "source": np.array(sources)[source_indices],
        "tile": tile,
        "tile_count": np.full(len(tile), len(contexts)),
        **_build_share_columns(contexts, tile, np.concatenate(shares)),
    }


def _track_class_progress(contexts: Sequence[AnalysisContext]) -> Iterable[AnalysisContext]:
    return track_progress(contexts, len(contexts), "Scoring classes")


def _compute_shares(context: AnalysisContext) -> Floats:
    """Return the shares of the ceiling, with shape (sources, features)."""
    return np.array([compute_source_scores(context, source).share for source in context.sources])


def _build_share_columns(
    contexts: Sequence[AnalysisContext], context_indices: Ints, shares: Floats
) -> Columns:
    """Return each chart row's class, its share, and its bar length relative to the largest."""
    classes = contexts[0].classes
    labels = np.array([context.settings.label for context in contexts])
    return {
        "label": labels[context_indices],
        "class": np.array(truncate_names(classes[label] for label in labels))[context_indices],
        "share": shares,
        "bar_fraction": divide_or_zero(shares.clip(0), shares.max()).round(3),
    }
