"""Tables of the model's outcomes, each from one pass over the rows of either backend.

The last axis of each table holds weight moments: the row count, Σw and Σw².
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.core.counting.outcome_tables import sum_weight_moments
from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.utils.arrays import Array, Floats, Ints

# The thresholds of the slider. Steps are finer in the tails, where rare classes' scores lie.
THRESHOLDS = (0.005, 0.01, 0.02, *(step / 20 for step in range(1, 20)), 0.98, 0.99, 0.995)


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Rows by predicted probability. Bin i + 1 starts at `THRESHOLDS[i]`.

    The score is the probability of the positive class or, if there is none, of the predicted
    class. The event is that a row has that class.

    Attributes
    ----------
    weight_moments
        (bin_count, 2, 2, 3), by bin, event, and whether the model predicts the event.
    score_sums
        (bin_count,) weighted sums of the scores.
    """

    weight_moments: Floats
    score_sums: Floats

    def __add__(self, other: ScoreTable) -> ScoreTable:
        return ScoreTable(
            self.weight_moments + other.weight_moments, self.score_sums + other.score_sums
        )


def get_positive_class(context: AnalysisContext) -> int | None:
    """Return the selected class, else the second of two classes, else None."""
    label = context.settings.label
    return 1 if label is None and len(context.classes) == 2 else label


def has_threshold(context: AnalysisContext) -> bool:
    """Return whether a threshold on the probabilities can replace the predicted labels."""
    return len(context.classes) == 2 and context.targets.proba is not None


@cache_result(depends_on=("label",))
def count_scores(context: AnalysisContext) -> ScoreTable:
    """Return the `ScoreTable` of a classifier's probabilities, over all rows."""
    return _sum_partitions(context, partial(_count_scores, context.settings.label))


@cache_result(depends_on=("label",))
def count_confusion(
    context: AnalysisContext, class_groups: tuple[int, ...], threshold: float | None
) -> Floats:
    """Return the weight moments by true and by predicted group of classes.

    Class i is in group `class_groups[i]`.
    """
    groups = np.array(class_groups)
    return _sum_partitions(
        context, partial(_count_confusion, context.settings.label, threshold, groups)
    )


def count_cell_outcomes(context: AnalysisContext, feature: int) -> Floats:
    """Return the weight moments by cell of `feature` and by outcome, shape (cell_count, 4, 3).

    The outcomes are the entries of the positive class's confusion matrix or, without a positive
    class, wrong and right. A regressor has one outcome, weighted by the absolute error.
    """
    feature_slice = context.cells.get_slice(feature)
    cell_count = int(feature_slice.stop - feature_slice.start)
    return _sum_partitions(
        context, partial(_count_cell_outcomes, context.settings.label, feature, cell_count)
    )


@cache_result(depends_on=("k", "label"))
def count_total_outcomes(context: AnalysisContext) -> Floats:
    """Return `count_cell_outcomes` summed over the cells, shape (4, 3)."""
    return np.asarray(count_cell_outcomes(context, 0).sum(axis=0))


def _sum_partitions[T](context: AnalysisContext, function: Callable[[CodedRows], T]) -> T:
    """Return the sum of `function` over the backend's partitions of the rows."""
    total: T = context.backend.reduce_rows(
        function, partial(reduce, add), context.settings.k, (), 1
    )
    return total


def _get_weights(inputs: MetricInputs) -> Floats:
    return inputs.ones if inputs.weights is None else inputs.weights


def get_scored_classes(inputs: MetricInputs) -> Array:
    """Return the class whose probability is each row's score in a `ScoreTable`."""
    return inputs.y_pred if inputs.label is None else np.full(len(inputs.y_pred), inputs.label)


def bin_scores(scores: Floats) -> Ints:
    """Return the bin of each score in a `ScoreTable`."""
    return np.searchsorted(THRESHOLDS, scores, side="right")


def _count_scores(label: int | None, rows: CodedRows) -> ScoreTable:
    """Return the table of `count_scores` for one partition."""
    inputs = MetricInputs.from_targets(rows.targets, label)
    classes = get_scored_classes(inputs)
    scores, weights = inputs.get_class_proba(classes), _get_weights(inputs)
    bins, bin_count = bin_scores(scores), len(THRESHOLDS) + 1
    codes = bins, inputs.y_true == classes, inputs.y_pred == classes
    return ScoreTable(
        sum_weight_moments(codes, (bin_count, 2, 2), weights),
        np.bincount(bins, weights * scores, bin_count).astype(np.float64),
    )


def _count_confusion(
    label: int | None, threshold: float | None, groups: Ints, rows: CodedRows
) -> Floats:
    """Return the table of `count_confusion` for one partition."""
    inputs = MetricInputs.from_targets(rows.targets, label, threshold)
    group_count = int(groups.max()) + 1
    codes = groups[inputs.y_true], groups[inputs.y_pred]
    return sum_weight_moments(codes, (group_count, group_count), _get_weights(inputs))


def _count_cell_outcomes(
    label: int | None, feature: int, cell_count: int, rows: CodedRows
) -> Floats:
    """Return the table of `count_cell_outcomes` for one partition."""
    inputs = MetricInputs.from_targets(rows.targets, label)
    weights = _get_weights(inputs)
    outcomes: Array
    if inputs.task.is_numeric:
        outcomes, weights = np.zeros(len(weights), np.intp), weights * np.abs(inputs.errors)
    elif inputs.label is None:
        outcomes = inputs.y_true == inputs.y_pred
    else:
        outcomes = (2 * inputs.is_positive + inputs.is_selected).astype(np.intp)
    return sum_weight_moments((rows.get_codes(feature), outcomes), (cell_count, 4), weights)
