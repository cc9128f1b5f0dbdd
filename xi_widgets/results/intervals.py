"""Intervals for the true ξ of each feature's cells."""

from numbers import Real

import numpy as np
import pandas as pd

from xi_widgets.core.counting.targets import (
    get_predicted_labels,
    get_probabilities,
    get_true_labels,
)
from xi_widgets.core.stats.bucket_bootstrap import compute_t_ratio
from xi_widgets.core.stats.intervals import compute_interval, estimate_standard_error
from xi_widgets.core.stats.sampling_model import TableSamplingModel
from xi_widgets.results.bucket_resampling import get_bucket_errors
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.sampling_models import create_sampling_model_builder, get_cached_for_feature
from xi_widgets.results.scores import compute_source_scores, rank_features
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero
from xi_widgets.utils.progress import track_progress
lazy from xi_widgets.charts.uncertainty import build_intervals_chart

# With fewer, as for two clusters, the rows do not bound ξ.
_MIN_DEGREES_OF_FREEDOM = 1.5


def build_intervals_frame(
    context: AnalysisContext, level: float = 0.95, features: Ints | None = None
) -> ChartedFrame:
    """Return each source's confidence bounds of ξ, for `features` in order or all by rank."""
    _check_level(level)
    feature_indices = (
        rank_features(context) if features is None else np.asarray(features, dtype=np.intp)
    )
    columns: dict[str, Floats] = {}
    for source in context.sources:
        low, high = _compute_bounds(context, source, float(level), feature_indices)
        columns |= {f"{source}_low": low, f"{source}_high": high}
    frame = pd.DataFrame(columns, index=context.feature_names[feature_indices].rename("feature"))
    return ChartedFrame.from_frame(frame, lambda table: build_intervals_chart(table, level))


def _compute_bounds(
    context: AnalysisContext, source: Source, level: float, features: Ints
) -> Floats:
    """Return the lower and upper confidence bounds, shape (2, len(features))."""
    build_model = create_sampling_model_builder(context, source)
    chance, p_values = (
        compute_source_scores(context, source).chance,
        compute_source_p_values(context, source),
    )
    seed, scale_error = context.seed, _compute_residual_scale_error(context, source)

    # The interval is for summed probabilities, while the model's chance includes label noise.
    has_label_noise = context.get_null(source).label_noise is not None

    bucket_errors = get_bucket_errors(context, source, features.tolist())

    def compute(feature: int) -> tuple[float, float]:
        model, dependence_error = build_model(feature), 0.0
        if feature in bucket_errors and model.table.shape[1] >= len(model.offsets):
            error, degrees_of_freedom = bucket_errors[feature]
            if degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM:
                return 0.0, np.inf
            error *= compute_t_ratio(degrees_of_freedom, level)
            dependence_error = _compute_missing_scale_error(model, error, seed)
        return compute_interval(
            model,
            None if has_label_noise else chance[feature],
            p_values[feature],
            level,
            seed,
            float(np.hypot(scale_error, dependence_error)),
        )

    bounds = [
        get_cached_for_feature(context, ("intervals", source, level), feature, compute)
        for feature in track_progress(
            features.tolist(), len(features), f"Intervals of the {source}"
        )
    ]
    return np.minimum(np.reshape(bounds, (-1, 2)).T, _compute_max_xi(context, source))


def _compute_missing_scale_error(model: TableSamplingModel, error: float, seed: int) -> float:
    """Return the relative error of √ξ that raises the model's standard error of ξ to `error`.

    The model's design effect is a mean over cells. That along a real effect can be larger.
    """
    if not error:
        return 0.0
    missing_variance = max(error**2 - estimate_standard_error(model, seed) ** 2, 0)
    return float(divide_or_zero(np.sqrt(missing_variance), 2 * abs(model.compute_observed_xi())))


def _compute_residual_scale_error(context: AnalysisContext, source: Source) -> float:
    """Return the relative error of a regressor's ξ due to estimating its residual distribution.

    The residual scale has relative error 1 / √(2N); its variance is weighted by the unexplained
    fraction of the target's rank variance. The result is 0 for every other source.
    """
    backend = context.backend
    if not context.task.is_numeric or context.get_statistic(source) is not get_probabilities:
        return 0.0
    ranks = [
        statistic(backend.targets).values for statistic in (get_true_labels, get_predicted_labels)
    ]
    (true_variance, covariance), (_, predicted_variance) = np.cov(ranks, bias=True)
    unexplained = max(
        1 - float(divide_or_zero(covariance**2, true_variance * predicted_variance)), 0
    )
    return float(np.sqrt(unexplained / (2 * backend.row_count)))


def _compute_max_xi(context: AnalysisContext, source: Source) -> float:
    """Return an upper bound on ξ: the ceiling of equal classes, or infinity if that is no bound."""
    class_count = len(context.get_null(source).totals)
    if context.settings.separation.function or (
        context.settings.separation.uses_extreme_class and class_count > 2
    ):
        return np.inf
    return context.settings.separation.compute_ceiling(np.full(class_count, 1 / class_count))


def _check_level(level: object) -> None:
    if isinstance(level, bool) or not isinstance(level, Real):
        raise TypeError(f"level={level!r} is not a number. Pass a share, such as level=0.95.")
    if not 0 < float(level) < 1:
        raise ValueError(f"level={level} must lie between 0 and 1. For 95%, pass level=0.95.")
