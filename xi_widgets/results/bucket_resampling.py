"""Replicates and standard errors of ξ on dependent rows."""

from collections.abc import Iterator, Sequence

from xi_widgets.core.counting.bucket_tables import BucketTable
from xi_widgets.core.stats.bucket_bootstrap import estimate_bucket_error
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.design_effects import ClassStatistic, iterate_bucket_tables
from xi_widgets.results.source import Source

# Cells × classes. A larger table is resampled from its sampling model, with its design effect.
_MAX_RESAMPLED_ENTRIES = 1 << 16


def iterate_class_tables(
    context: AnalysisContext, source: Source, features: Sequence[int]
) -> Iterator[BucketTable]:
    """Yield each feature's class sums by bucket. A table that is too large is not complete."""
    return iterate_bucket_tables(
        context,
        [(feature,) for feature in features],
        context.settings.k,
        ClassStatistic(context.get_statistic(source), context.settings.label),
        max(_MAX_RESAMPLED_ENTRIES // len(context.get_null(source).totals), 1),
    )


def get_bucket_errors(
    context: AnalysisContext, source: Source, features: Sequence[int]
) -> dict[int, tuple[float, float]]:
    """Return, by feature, the standard error of ξ over buckets and its degrees of freedom.

    The error is 0 if the table is too large. The result is empty for independent rows.
    """
    if context.dependence.is_independent:
        return {}
    errors: dict[int, tuple[float, float]] = context.get_cached(("bucket_errors", source), dict)
    if pending := [feature for feature in features if feature not in errors]:
        kind, separation = context.dependence.kind, context.settings.separation
        tables = iterate_class_tables(context, source, pending)
        for feature, table in zip(pending, tables, strict=True):
            errors[feature] = estimate_bucket_error(table, kind, separation, context.seed)
    return errors
