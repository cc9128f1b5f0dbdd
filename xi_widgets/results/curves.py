"""ξ and chance against K, and against the number of rows (the paper's Fig. 1)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.core.stats.intervals import estimate_standard_error
from xi_widgets.results.bucket_resampling import get_bucket_errors
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.sampling_models import create_sampling_model_builder, get_cached_for_feature
from xi_widgets.results.scores import compute_source_scores, rank_features
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Bools, Floats, Ints
from xi_widgets.utils.progress import track_progress
lazy from xi_widgets.charts.curves import build_k_curves_chart, build_n_curves_chart

# By default a curve covers every feature, or the leading ones if there are many.
MAX_UNTRUNCATED_FEATURES = 30
TRUNCATED_FEATURE_COUNT = 12
_BAND_STANDARD_ERRORS = 1.96
_MIN_PLATEAU_FRACTION = 0.9  # of the maximum excess
_MIN_ROWS = 30
_ROW_COUNT_STEPS = 10
_MAX_SUBSETS = 5


def compute_k_curve(context: AnalysisContext, features: Ints | None = None) -> ChartedFrame:
    """Return ξ and chance by feature, source and K, for the preset K values and the context's."""
    selected, indices = _select_curve_features(context, features)
    k_values = np.array(sorted({*PRESET_K_VALUES, context.settings.k}))
    points = [
        _compute_point(selected.replace_settings(k=k), indices)
        for k in track_progress(k_values.tolist(), len(k_values), "Trying K")
    ]
    curves = np.stack(points, axis=-1)
    xi, chance, error = curves.reshape(3, -1, len(k_values))
    frame = _build_curve_frame(selected, indices, "k", k_values, curves)
    frame["plateau"] = np.concatenate(list(map(find_plateau, xi - chance, error, strict=True)))
    return ChartedFrame.from_frame(frame, lambda table: build_k_curves_chart(table))


def compute_n_curve(context: AnalysisContext, features: Ints | None = None) -> ChartedFrame:
    """Return ξ and chance by feature, source and row count. Each subset of rows is binned again."""
    context.backend.require_rows("n_curve")
    selected, indices = _select_curve_features(context, features)
    row_count = context.row_count
    row_counts = np.unique(
        np.geomspace(min(_MIN_ROWS, row_count), row_count, _ROW_COUNT_STEPS).round().astype(int)
    )
    permutation = np.random.default_rng(context.seed).permutation(row_count)

    def select_rows(row_indices: Ints) -> AnalysisContext:
        if len(row_indices) == row_count:
            return selected
        backend = selected.backend.take_rows(np.sort(row_indices))
        return replace(
            selected, dataset=replace(selected.dataset, backend=backend, target_cache={})
        )

    def compute_mean_point(n: int) -> Floats:
        first, *others = permutation[: n * min(row_count // n, _MAX_SUBSETS)].reshape(-1, n)
        # The standard error varies little between subsets, so the first one's serves for all.
        point = _compute_point(select_rows(first), indices)
        for row_indices in others:
            point[:2] += _compute_scores(select_rows(row_indices), indices)
        point[:2] /= 1 + len(others)
        return point

    points = [
        compute_mean_point(n)
        for n in track_progress(row_counts.tolist(), len(row_counts), "Trying fewer rows")
    ]
    frame = _build_curve_frame(selected, indices, "n", row_counts, np.stack(points, axis=-1))
    return ChartedFrame.from_frame(frame, lambda table: build_n_curves_chart(table))


def find_plateau(excess: Floats, error: Floats) -> Bools:
    """Return a mask of the longest run of K values whose excess is close to the maximum.

    The mask is empty if the maximum excess is within three standard errors of 0.
    """
    best = int(np.argmax(excess.round(12)))
    if excess[best] <= 3 * error[best] + 1e-12:
        return np.zeros(len(excess), dtype=bool)
    is_near = excess >= _MIN_PLATEAU_FRACTION * excess[best] - error[best]
    breaks = np.cumsum(~is_near)
    return np.asarray(is_near & (breaks == np.bincount(breaks[is_near]).argmax()))


def _select_curve_features(
    context: AnalysisContext, features: Ints | None
) -> tuple[AnalysisContext, Ints]:
    """Return a context with the curve's features and any given ones, and the former's indices."""
    feature_indices = rank_features(context) if features is None else np.asarray(features)
    if features is None and len(feature_indices) > MAX_UNTRUNCATED_FEATURES:
        feature_indices = feature_indices[:TRUNCATED_FEATURE_COUNT]
    if len(feature_indices) == len(context.feature_names):
        return context, feature_indices  # This keeps the blocks whole, and their cached tables.
    return context.select_features(feature_indices), np.arange(len(feature_indices))


def _compute_point(context: AnalysisContext, features: Ints) -> Floats:
    """Return ξ, chance and standard error, shape (3, feature_count, source_count)."""
    context = context.merge_equivalent_k()
    errors = [_estimate_standard_errors(context, s, features) for s in context.sources]
    return np.concatenate([_compute_scores(context, features), np.transpose(errors)[None]])


def _compute_scores(context: AnalysisContext, features: Ints) -> Floats:
    """Return ξ and chance, shape (2, feature_count, source_count)."""
    scores = [compute_source_scores(context, source) for source in context.sources]
    return np.stack([(each.xi, each.chance) for each in scores], axis=-1)[:, features]


def _estimate_standard_errors(
    context: AnalysisContext, source: Source, features: Ints
) -> list[float]:
    """Return the standard error of ξ for each of `features`."""
    build_model = create_sampling_model_builder(context, source)

    def compute(feature: int) -> float:
        return estimate_standard_error(build_model(feature), context.seed)

    errors = [
        get_cached_for_feature(context, ("error", source), feature, compute)
        for feature in features.tolist()
    ]
    if context.dependence.is_independent:
        return errors
    bucket_errors = get_bucket_errors(context, source, features.tolist())
    return [
        max(error, bucket_errors[f][0]) for f, error in zip(features.tolist(), errors, strict=True)
    ]


def _build_curve_frame(
    context: AnalysisContext, features: Ints, step_column: str, steps: Ints, curves: Floats
) -> pd.DataFrame:
    """Convert `curves`, shape (3, feature_count, source_count, step_count), to a long table."""
    feature, source, step = np.indices(curves.shape[1:]).reshape(3, -1)
    xi, chance, error = curves.reshape(3, -1)
    return pd.DataFrame(
        {
            "feature": context.feature_names[features[feature]],
            "source": np.array(context.sources)[source],
            step_column: steps[step],
            "xi": xi,
            "chance": chance,
            "excess": xi - chance,
            "low": np.maximum(xi - _BAND_STANDARD_ERRORS * error, np.minimum(xi, 0)),
            "high": xi + _BAND_STANDARD_ERRORS * error,
        }
    )
