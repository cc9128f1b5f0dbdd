"""The calibration curve: how often an event occurs, by its predicted probability."""

from functools import partial

import numpy as np
import pandas as pd

from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.core.stats.metrics import Metric, MetricInputs, RowTerms
from xi_widgets.core.task import CLASSIFICATION
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.metric_evaluation import Grouping
from xi_widgets.results.performance.groups import estimate_group_metric
from xi_widgets.results.performance.outcomes import bin_scores, count_scores, get_scored_classes
from xi_widgets.utils.arrays import Floats, Ints

# A point holds at least this share of the rows and this many rows, so its interval is readable.
_MIN_POINT_SHARE = 0.04
_MIN_POINT_ROW_COUNT = 20


def compute_calibration(context: AnalysisContext, disclosure: Disclosure) -> pd.DataFrame:
    """Return each point's mean `predicted` probability, and its event rate with an interval.

    The event is that of `ScoreTable`. Points are unions of the ranges that `disclosure` allows.
    """
    table = count_scores(context)
    row_counts, weights, _ = table.weight_moments.sum(axis=(1, 2)).T
    starts = _merge_small_ranges(row_counts, disclosure.select_score_edges(table.weight_moments))
    point_of_bin = np.searchsorted(starts, np.arange(len(row_counts)), side="right") - 1
    grouping = Grouping(len(starts), partial(_assign_points, context.settings.label, point_of_bin))
    points = estimate_group_metric(context, _EVENT_RATE, None, grouping).iloc[1:]
    return points.assign(
        predicted=np.add.reduceat(table.score_sums, starts) / np.add.reduceat(weights, starts)
    )


def _merge_small_ranges(row_counts: Floats, edges: list[int]) -> list[int]:
    """Return those of `edges` that leave enough rows in every range."""
    min_row_count = max(_MIN_POINT_ROW_COUNT, _MIN_POINT_SHARE * row_counts.sum())
    starts = [0]
    for edge in edges[1:]:
        if min(row_counts[starts[-1] : edge].sum(), row_counts[edge:].sum()) >= min_row_count:
            starts.append(edge)
    return starts


def _assign_points(label: int | None, point_of_bin: Ints, rows: CodedRows) -> Ints:
    """Return each row's point of the calibration curve, from the bin of its probability."""
    inputs = MetricInputs.from_targets(rows.targets, label)
    return point_of_bin[bin_scores(inputs.get_class_proba(get_scored_classes(inputs)))]


def _compute_event_terms(inputs: MetricInputs) -> RowTerms:
    """Return the terms of the event rate: whether the scored class is true, over 1."""
    return np.asarray(inputs.y_true == get_scored_classes(inputs), dtype=np.float64), inputs.ones


_EVENT_RATE = Metric(
    "event_rate", "event rate", CLASSIFICATION, None, _compute_event_terms, is_proportion=True
)
