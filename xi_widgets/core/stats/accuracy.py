"""Accuracy, or R² for a numeric target, from sums over rows."""

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import (
    RegressionTargets,
    Targets,
    get_predicted_labels,
    get_true_labels,
)
from xi_widgets.core.task import Task
from xi_widgets.utils.arrays import Floats


def compute_accuracy_terms(targets: Targets) -> RowValues:
    """Return each row's code, 2 · class + correctness, or for a numeric target its terms of R²."""
    if not isinstance(targets, RegressionTargets):
        y_true = get_true_labels(targets)
        code_count = 2 * y_true.class_count
        codes = 2 * y_true.values.astype(np.min_scalar_type(code_count))
        codes += y_true.values == get_predicted_labels(targets).values
        return RowValues(codes, code_count, targets.weights)
    assert targets.true_values is not None
    assert targets.predicted_values is not None
    assert targets.target_cells is not None
    # Centring on the median avoids cancellation in the variance.
    low, high = targets.target_cells.min_values, targets.target_cells.max_values
    median = float(low[len(low) // 2])
    # Scaling by the largest value avoids overflow and underflow of the squares.
    unit = max(abs(float(low[0])), abs(float(high[-1])))
    with np.errstate(invalid="ignore", over="ignore"):
        centred = (targets.true_values - median) / unit
        error = (targets.true_values - targets.predicted_values) / unit
        terms = np.stack([np.ones(len(centred)), centred, centred**2, error**2], axis=1)
    return RowValues(terms, 4, targets.weights)


def compute_fit_score(totals: Floats, task: Task) -> float:
    """Return accuracy or R² from the totals of `compute_accuracy_terms`."""
    if not task.is_numeric:
        return float(totals[1::2].sum() / totals.sum())
    weight, centred, squared, error = totals
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        return float(1 - error / (squared - centred**2 / weight))
