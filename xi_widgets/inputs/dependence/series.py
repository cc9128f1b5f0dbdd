"""Recognition of a time order: that of a date, of the rows, or of a shuffled index."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.row_correlation import (
    Correlations,
    compute_autocorrelations,
    find_run_starts,
    scale_columns,
    subtract_segment_trends,
)
from xi_widgets.inputs.dependence.evidence import (
    MIN_INFLATION,
    Candidate,
    compute_inflation,
    select_target_correlations,
)
from xi_widgets.inputs.dependence.sample import RecognitionSample, SampledColumn
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints

# Fewer rows cannot reach `MIN_Z_SCORE`.
_MIN_ROW_COUNT = 16
# A time column with fewer values leaves too few blocks for a test.
_MIN_TIME_COUNT = 16
_MAX_MISSING_TIME_SHARE = 0.05
_MAX_TIME_COLUMNS = 4
# Over this many sorted rows, the effect of the feature that they are sorted by is about linear.
_TREND_ROWS = 32
_MIN_TIED_ROWS = 8

_ROW_ORDER = SampledColumn("row_order")


def recognize_series(
    sample: RecognitionSample, clusters: tuple[Candidate, Array] | None
) -> Candidate | None:
    """Return the first order along which the rows are dependent, or None.

    `clusters` are those recognised, with each row's key. An order that keeps them together must
    show dependence between the clusters, and its inflation then includes theirs.
    """
    for column, order in _iterate_orders(sample):
        starts, inflation = None, 0.0
        if clusters is not None:
            candidate, key = clusters
            starts = find_run_starts(key[order])
            is_nested = len(starts) < 2 * len(find_run_starts(np.sort(key)))
            starts, inflation = (starts, candidate.inflation) if is_nested else (None, 0.0)
        if result := _test_order(sample, column, order, starts):
            return replace(result, inflation=result.inflation + inflation)
    return None


def _iterate_orders(sample: RecognitionSample) -> Iterator[tuple[SampledColumn, Ints]]:
    """Yield each key that may order the rows in time, with the rows in that order."""
    indices = range(len(sample.columns))
    # Index levels come first, since a date index is the likeliest time.
    times = (
        index
        for index in (*indices[sample.feature_count :], *indices[: sample.feature_count])
        if sample.columns[index].is_time
        and np.isnan(sample.values[index]).mean() <= _MAX_MISSING_TIME_SHARE
        and len(np.unique(sample.values[index])) >= _MIN_TIME_COUNT
    )
    for index in islice(times, _MAX_TIME_COLUMNS):
        yield sample.columns[index], np.argsort(sample.values[index], stable=True)
    yield _ROW_ORDER, np.arange(sample.row_count)
    # A shuffled split keeps the original row numbers as its index.
    if len(sample.columns) == sample.feature_count + 1 and sample.columns[-1].kind == "numeric":
        yield sample.columns[-1], np.argsort(sample.values[-1], stable=True)


def _test_order(
    sample: RecognitionSample, column: SampledColumn, order: Ints, cluster_starts: Ints | None
) -> Candidate | None:
    """Return a `Candidate` if the target and a feature are autocorrelated in `order`, or None.

    With `cluster_starts`, the test applies to the means of the clusters that begin there.
    """

    def order_and_average(values: Floats) -> Floats:
        values = values.take(order, axis=1)
        if cluster_starts is not None:
            sizes = np.diff(cluster_starts, append=len(order))
            values = np.add.reduceat(values, cluster_starts, axis=1) / sizes
        return values

    def compute_detrended_correlations(
        values: Floats, trend_starts: Ints | None = None
    ) -> Correlations:
        if trend_starts is not None:
            values = subtract_segment_trends(values, trend_starts)
        return compute_autocorrelations(scale_columns(values))

    rows = order if cluster_starts is None else order[cluster_starts]
    if len(rows) < _MIN_ROW_COUNT:
        return None
    target_scores = order_and_average(sample.target_scores)
    target = select_target_correlations(compute_detrended_correlations(target_scores))
    if target is None or (not column.is_time and _is_grouped(sample.target_codes[order])):
        return None
    features = sample.values[: sample.feature_count].take(rows, axis=1)
    is_sorted = _find_sorted_columns(sample, features)
    is_chronological = column.is_time or any(
        other.is_date_text and _is_grouped(values[order])
        for other, values in zip(sample.columns, sample.values, strict=True)
    )
    starts = None if is_chronological else _find_trend_starts(features, is_sorted)
    if starts is not None:
        target = select_target_correlations(compute_detrended_correlations(target_scores, starts))
    if target is None:
        return None
    # A feature that is a straight line plus independent noise is only a proxy of the order.
    feature_starts = np.zeros(1, dtype=np.intp) if starts is None else starts
    correlations = compute_detrended_correlations(
        order_and_average(sample.feature_scores[~is_sorted]), feature_starts
    )
    inflation = compute_inflation(target, correlations, 2)
    if inflation < MIN_INFLATION:
        return None
    return Candidate(column.build_spec(DependenceKind.SERIAL, float(target.max())), inflation)


def _is_grouped(values: Array) -> bool:
    """Return whether equal values are adjacent."""
    return len(find_run_starts(values)) == len(find_run_starts(np.sort(values)))


def _find_sorted_columns(sample: RecognitionSample, features: Floats) -> Bools:
    """Return which features are monotone or, if they are categories, grouped."""
    rises = np.count_nonzero(features[:, 1:] > features[:, :-1], axis=1)
    falls = np.count_nonzero(features[:, 1:] < features[:, :-1], axis=1)
    is_sorted: Bools = (rises == 0) != (falls == 0)
    may_be_grouped = (rises * falls > 0) & (rises + falls < features.shape[1] // 2)
    for index in np.flatnonzero(may_be_grouped).tolist():
        if sample.columns[index].kind == "categorical":
            is_sorted[index] = _is_grouped(features[index])
    return is_sorted


def _is_counter(values: Floats) -> bool:
    """Return whether most values are the previous value plus 1."""
    return bool(np.mean(values[1:] == values[:-1] + 1) > 0.5)


def _find_trend_starts(features: Floats, is_sorted: Bools) -> Ints | None:
    """Return the segments within which the sorted features' effect on the target is linear.

    None if the rows are sorted by no feature, or only by counters, which number them in time.
    """
    row_count, segments = features.shape[1], []
    for values in features[is_sorted]:
        if not _is_counter(values):
            starts = find_run_starts(values)
            is_tied = np.diff(starts, append=row_count) >= _MIN_TIED_ROWS
            segments.append(starts[is_tied | np.roll(is_tied, 1)])
    if not segments:
        return None
    starts = np.union1d([0], np.concatenate(segments))
    # Within ties the effect is constant, unless another feature sorts the rows there.
    is_inner = ~np.isin(np.arange(1, row_count), starts)
    has_rise = ((features[:, 1:] > features[:, :-1]) & is_inner).any(axis=1)
    has_fall = ((features[:, 1:] < features[:, :-1]) & is_inner).any(axis=1)
    if not all(map(_is_counter, features[has_rise != has_fall])):
        return np.union1d(starts, np.arange(0, row_count, _TREND_ROWS))
    return starts
