"""Inference of the task, and construction of the targets for it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from xi_widgets.core.counting.targets import ClassificationTargets, RegressionTargets, Targets
from xi_widgets.core.task import TaskName
from xi_widgets.inputs.alignment import AlignedArgument
from xi_widgets.inputs.class_order import resolve_class_orders
from xi_widgets.inputs.classes import encode_classes, find_class, is_binary_probability
from xi_widgets.inputs.models import ModelAdapter
from xi_widgets.inputs.predictions import Predictions
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.inputs.target import (
    EncodedLabels,
    check_labels_are_classes,
    has_fraction,
    is_regression_target,
    read_classes,
    read_numbers,
    read_regression_target,
)
from xi_widgets.utils.arrays import Floats


def check_task(task: Any) -> TaskName | None:
    if task is None or (isinstance(task, str) and task in {"classification", "regression"}):
        return task  # type: ignore[return-value]
    raise ValueError(f"task={task!r} is unknown. Use 'classification', 'regression' or None.")


def resolve_requested_task(
    y_true: Column,
    name: str | None,
    adapter: ModelAdapter | None,
    task: TaskName | None,
    is_declared: bool,
    known_classes: Sequence[Any] | None = None,
) -> TaskName | None:
    """Validate the target, and return the task that the user requested, if any.

    Naming the target in `categorical` (`is_declared`) chooses classification. This runs before
    any time is spent on the model. With `known_classes`, the target may be constant.
    """
    task = task or ("classification" if is_declared else None)
    if known_classes is None:
        _check_not_constant(y_true)
    _check_target(y_true, task or (adapter.description.task if adapter else None))
    if task is None and y_true.kind == "categorical":
        model_classes = adapter.description.classes if adapter else None
        if model_classes is None or len(model_classes) < len(y_true.factorize()[1]):
            check_labels_are_classes(y_true, name or "y")
    return task


def _check_not_constant(y_true: Column) -> None:
    if all(np.all(values == values[0]) for values in (y_true.values[:100], y_true.values)):
        raise ValueError(
            f"y has only one class or value, {format_values(y_true.decode(y_true.values[:1]))}, so "
            "there is nothing to explain. Pass rows with at least two."
        )


def _check_target(y_true: Column, task: TaskName | None) -> None:
    """Raise ValueError if `y_true` cannot be read for `task`."""
    if task == "regression" and y_true.kind == "categorical":
        read_numbers(y_true, "y")
    elif task == "classification" or y_true.kind == "categorical":
        read_classes(y_true, "y")


def build_targets(
    y_true: Column | None,
    predictions: Predictions | None,
    weights: Floats | None,
    task: TaskName | None,
    target: AlignedArgument | None = None,
    known_classes: Sequence[Any] | None = None,
) -> tuple[TaskName, tuple[Any, ...], Targets]:
    """Return the task, the classes and the targets. No value may be missing."""
    task = task or infer_task(y_true, predictions)
    if task == "regression":
        return task, (), _build_regression_targets(y_true, predictions, weights)
    true_labels = read_true_labels(y_true, known_classes)
    encoded = encode_classes(
        true_labels, predictions, partial(resolve_class_orders, true_labels, target, predictions)
    )
    if len(encoded.classes) < 2:
        raise ValueError(
            f"The predictions have only one class, {format_values(encoded.classes)}, so there is "
            "nothing to explain. Pass probabilities, or rows with at least two classes."
        )
    proba = encoded.proba.values if encoded.proba else None
    targets = ClassificationTargets.from_arrays(
        len(encoded.classes), encoded.y_true, encoded.y_pred, proba, weights
    )
    return task, encoded.classes, targets


def read_true_labels(
    y_true: Column | None, known_classes: Sequence[Any] | None
) -> EncodedLabels | None:
    """Encode the target. If it has one class, the other `known_classes` are appended unused."""
    if y_true is None:
        return None
    encoded = read_classes(y_true, "y")
    if known_classes and len(encoded.labels) == 1:
        absent = [each for each in known_classes if find_class(encoded.labels, each) is None]
        return EncodedLabels(encoded.codes, [*encoded.labels, *absent])
    return encoded


def infer_task(y_true: Column | None, predictions: Predictions | None) -> TaskName:
    """The model's declared task, else the task of the target, else of the predictions."""
    if predictions is not None and predictions.task:
        return predictions.task
    if predictions is not None and predictions.proba is not None:
        return "classification"
    y_pred = None if predictions is None else predictions.y_pred
    column = y_true or y_pred
    assert column is not None
    if is_regression_target(column):
        return "regression"
    if y_true is None or y_pred is None or y_true.kind == "categorical" or not has_fraction(y_pred):
        return "classification"
    # Non-integer predictions of an integer target are estimates, unless they are probabilities.
    is_binary = len(y_true.factorize()[1]) == 2
    return "classification" if is_binary or is_binary_probability(y_pred, []) else "regression"


def _build_regression_targets(
    y_true: Column | None, predictions: Predictions | None, weights: Floats | None
) -> Targets:
    if predictions is None:
        assert y_true is not None
        true_values = read_regression_target(y_true, has_predictions=False)
        return RegressionTargets.from_arrays(true_values, None, weights)
    if predictions.y_pred is None:
        raise ValueError(
            f"{predictions.argument} gives several columns, but regression needs one number per "
            "row. Pass one column or, for probabilities, use explain(task='classification')."
        )
    predicted_values = read_numbers(predictions.y_pred, predictions.argument)
    if y_true is None:
        if predicted_values.min() == predicted_values.max():
            raise ValueError(
                f"The predictions are {predicted_values[0]:g} in every row, so there is nothing to "
                "explain. Pass y as well, or rows on which they vary."
            )
        return RegressionTargets.from_arrays(None, predicted_values, weights)
    true_values = read_numbers(y_true, "y")
    kinds = {y_true.kind, predictions.y_pred.kind}
    if len(kinds) > 1 and kinds & {"date", "duration"}:
        raise ValueError(
            f"y is of kind {y_true.kind}, but {predictions.argument} gives "
            f"{predictions.y_pred.kind} values. Convert y to the numbers that "
            "the model was fitted on."
        )
    if np.isinf(true_values).any():
        raise ValueError(
            "y is infinite in some rows, which have no residual to compare with the model. "
            "Drop those rows, or set their target to NaN."
        )
    return RegressionTargets.from_arrays(
        true_values, predicted_values, weights, predictions.quantile
    )
