"""One metric in each of several groups of rows, such as a feature's cells."""

from functools import partial

import numpy as np
import pandas as pd

from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.core.stats.metrics import Metric
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.metric_evaluation import Grouping, MetricEvaluation
from xi_widgets.utils.arrays import Ints


def estimate_group_metric(
    context: AnalysisContext, metric: Metric, threshold: float | None, grouping: Grouping
) -> pd.DataFrame:
    """Return `value`, `low`, `high` and `row_count` of all rows, followed by each group's."""
    evaluation = MetricEvaluation.from_context(context, threshold, grouping, [metric])
    overall = evaluation.estimate_overall(metric)
    intervals = [
        evaluation.compute_interval(metric, estimate, overall)
        for estimate in (overall, evaluation.estimate_groups(metric)[0])
    ]
    row_counts = evaluation.sums.row_counts
    return pd.DataFrame(
        {
            field: np.concatenate([getattr(interval, field) for interval in intervals])
            for field in ("value", "low", "high")
        }
        | {"row_count": np.append(row_counts.sum(), row_counts)}
    )


def compute_cell_metric(
    context: AnalysisContext,
    feature: int,
    metric: Metric,
    threshold: float | None,
    disclosure: Disclosure,
) -> pd.DataFrame | None:
    """Return `estimate_group_metric` for the cells of `feature`, indexed by their names.

    Returns None if `disclosure` allows no cell.
    """
    if (cells := _group_cells(context, feature, disclosure)) is None:
        return None
    names, group_of_cell = cells
    grouping = Grouping(len(names), partial(_assign_groups, feature, group_of_cell))
    return estimate_group_metric(context, metric, threshold, grouping).set_axis(
        ["all rows", *names]
    )


@cache_result(depends_on=("k", "label"))
def _group_cells(
    context: AnalysisContext, feature: int, disclosure: Disclosure
) -> tuple[list[str], Ints] | None:
    """Return `disclosure.group_outcome_cells`, which all metrics share."""
    return disclosure.group_outcome_cells(context, feature)


def _assign_groups(feature: int, group_of_cell: Ints, rows: CodedRows) -> Ints:
    """Return each row's group, from its cell of `feature`."""
    return group_of_cell.take(rows.get_codes(feature))
