"""The `link` of `explain`: the conversion of logits and scores to probabilities."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
lazy from scipy.special import expit, logsumexp, softmax

from xi_widgets.core.stats.score_calibration import MonotoneCalibration, SoftmaxCalibration
from xi_widgets.core.task import TaskName
from xi_widgets.inputs.classes import find_class, sort_labels
from xi_widgets.inputs.limits import PROBABILITY_TOLERANCE
from xi_widgets.inputs.predictions import Predictions, check_complete
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.target import has_fraction, is_regression_target, read_classes, read_numbers
from xi_widgets.utils.arrays import Floats, Ints

type LinkName = Literal["logit", "score"]
type OutputKind = Literal["logits", "log-probabilities", "score", "decision_function"]

# The number of leading rows that must be probabilities, or their logarithms, to count as such.
_HEAD_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Link:
    """How a model's outputs become probabilities. `kind` is None if they need no conversion.

    `calibration` is set for scores, and `classes` then names the columns that it returns.
    """

    kind: OutputKind | None = None
    calibration: MonotoneCalibration | SoftmaxCalibration | None = None
    classes: list[Any] | None = None

    @property
    def is_calibrated(self) -> bool:
        """Whether the probabilities were fitted to the target, and so are not the model's own."""
        return self.calibration is not None

    def apply(self, predictions: Predictions) -> Predictions:
        """Return `predictions` with probabilities in place of logits or scores."""
        if self.kind is None:
            return replace(predictions, proba=None) if predictions.has_margins else predictions
        check_complete(predictions)
        outputs = _read_outputs(predictions)
        if self.calibration is not None:
            proba = self.calibration(outputs if self.kind != "score" else outputs[:, -1:])
        elif outputs.shape[1] == 1:
            proba = expit(outputs * [-1, 1])
        else:
            with np.errstate(invalid="ignore"):  # A row of −inf is reported as missing later.
                proba = softmax(outputs, axis=1)
        labels = None if predictions.proba is None else predictions.y_pred
        classes = self.classes or predictions.classes
        return Predictions(predictions.argument, labels, proba, classes, "classification")


IDENTITY_LINK = Link()


def check_link(link: Any, task: TaskName | None, *, has_model: bool) -> TaskName | None:
    """Validate `link`, and return the requested task, which is classification if there is one."""
    if link is None or isinstance(link, Link):
        return task
    if not (isinstance(link, str) and link in {"logit", "score"}):
        raise ValueError(f"link={link!r} is unknown. Use 'logit', 'score' or None.")
    if not has_model:
        raise ValueError(
            f"link={link!r} describes a model's outputs, but there are none. Pass model or "
            "predictions, or omit link."
        )
    if task == "regression":
        raise ValueError(f"link={link!r} is for classes, but task='regression'. Omit one of them.")
    return "classification"


def fit_link(
    link: LinkName | Link | None,
    y_true: Column | None,
    predictions: Predictions | None,
    weights: Floats | None,
    task: TaskName | None,
) -> Link:
    """Return the requested link, or else the one that the outputs imply, fitted on these rows."""
    if isinstance(link, Link):
        return link
    if predictions is None or task == "regression":
        return IDENTITY_LINK
    if link == "logit":
        return _fit_logit_link(y_true, predictions)
    if predictions.has_margins and y_true is not None:
        return _fit_margin_link(y_true, predictions, weights)
    if link == "score":
        return _fit_score_link(y_true, predictions, weights)
    return IDENTITY_LINK if predictions.has_margins else _infer_link(y_true, predictions, task)


def _read_outputs(predictions: Predictions) -> Floats:
    """Return the (row_count, column_count) numbers that a link converts."""
    if predictions.proba is not None:
        return predictions.proba.astype(np.float64, copy=False)
    assert predictions.y_pred is not None
    return read_numbers(predictions.y_pred, predictions.argument)[:, None]


def _fit_logit_link(y_true: Column | None, predictions: Predictions) -> Link:
    """Return the link for `link="logit"`. Raises ValueError if the outputs cannot be logits."""
    argument, outputs = predictions.argument, _read_outputs(predictions)[:_HEAD_ROWS]
    if outputs.shape[1] == 1:
        class_count = 2 if y_true is None else len(y_true.factorize()[1])
        if class_count > 2:
            raise ValueError(
                f"link='logit' needs one logit per class, but y has {class_count:,} classes and "
                f"{argument} gives one number per row. Pass all columns, or a two-class y."
            )
    elif outputs.min() >= 0 and _is_near_zero(outputs.sum(axis=1) - 1):
        if predictions.task == "classification":  # The model has applied the link itself.
            return IDENTITY_LINK
        raise ValueError(
            f"link='logit', but {argument} gives probabilities: each row sums to 1. Omit link."
        )
    return Link("logits")


def _infer_link(y_true: Column | None, predictions: Predictions, task: TaskName | None) -> Link:
    """Return the logit link if the outputs have no other reading, else the identity."""
    task = task or predictions.task
    if task is None and y_true is not None:
        task = "regression" if is_regression_target(y_true) else "classification"
    if task == "regression" or (predictions.proba is not None and predictions.y_pred is not None):
        return IDENTITY_LINK
    if predictions.proba is None:
        is_logit = predictions.is_from_network and _is_binary_logit(y_true, predictions, task)
        return Link("logits") if is_logit else IDENTITY_LINK
    outputs = predictions.proba[:_HEAD_ROWS].astype(np.float64)
    # Non-negative outputs may be votes, and rows that sum to 1 a linear probability model's.
    has_negatives = predictions.proba.min() < -PROBABILITY_TOLERANCE
    if not (has_negatives or predictions.is_from_network) or not (outputs < np.inf).all():
        return IDENTITY_LINK
    # If most rows sum to 1, the others are invalid probabilities, which are refused later.
    if np.median(np.abs(outputs.sum(axis=1) - 1)) <= PROBABILITY_TOLERANCE:
        return IDENTITY_LINK
    if _is_near_zero(logsumexp(outputs, axis=1)):
        return Link("log-probabilities")
    # A network's outputs within 0 to 1 may be one sigmoid per class.
    is_unbounded = has_negatives or predictions.proba.max() > 1 + PROBABILITY_TOLERANCE
    # Without classes, a function's columns may be several numeric targets.
    is_classifier = task == "classification" or predictions.is_from_network
    return Link("logits") if is_unbounded and is_classifier else IDENTITY_LINK


def _is_binary_logit(
    y_true: Column | None, predictions: Predictions, task: TaskName | None
) -> bool:
    """Whether a network's single output is a logit, not a probability or a least-squares fit."""
    column = predictions.y_pred
    assert column is not None
    if task != "classification" or not has_fraction(column):
        return False
    outputs = column.to_floats()
    if outputs.min() >= 0 and outputs.max() <= 1:
        return False
    if y_true is None:
        return True
    labels = read_classes(y_true, "y")
    if len(labels.labels) != 2:
        return False
    is_second = labels.codes == labels.labels.index(sort_labels(labels.labels)[1])
    # A least-squares fit approximates the labels as they are coded, such as −1 and 1.
    targets = is_second if y_true.kind == "categorical" else y_true.to_floats()
    low, high = float(targets.min()), float(targets.max())
    as_logit = low + (high - low) * expit(outputs)
    return bool(np.mean((as_logit - targets) ** 2) < np.mean((outputs - targets) ** 2))


def _is_near_zero(values: Floats) -> bool:
    return bool((np.abs(values) <= PROBABILITY_TOLERANCE).all())


def _fit_score_link(
    y_true: Column | None, predictions: Predictions, weights: Floats | None
) -> Link:
    """Return the link for `link="score"`. Of two columns, the second is the score."""
    if y_true is None:
        raise ValueError(
            "link='score' calibrates the score on the true classes, but y is missing. Pass y as "
            "well, or omit link to treat the score as a number."
        )
    check_complete(predictions)
    labels, outputs = read_classes(y_true, "y"), _read_outputs(predictions)
    if len(labels.labels) != 2:
        raise ValueError(
            f"link='score' needs two classes, but y has {len(labels.labels):,}. Pass a two-class "
            "target, or use link='logit' with one column per class."
        )
    if outputs.shape[1] > (2 if predictions.task == "classification" else 1):
        raise ValueError(
            f"link='score' needs one number per row, but {predictions.argument} gives "
            f"{outputs.shape[1]:,}. Pass the score's column alone, or use link='logit'."
        )
    classes = list(sort_labels(labels.labels))
    codes = (labels.codes == labels.labels.index(classes[1])).astype(np.intp)
    weights = np.ones(len(codes)) if weights is None else weights
    calibration = MonotoneCalibration.fit(outputs[:, -1:], codes, weights, may_decrease=True)
    return Link("score", calibration, classes)


def _fit_margin_link(y_true: Column, predictions: Predictions, weights: Floats | None) -> Link:
    """Return the calibration of a `decision_function`, on the rows of the model's classes."""
    check_complete(predictions)
    classes, margins = predictions.classes, _read_outputs(predictions)
    assert classes is not None
    labels = read_classes(y_true, "y")
    columns = [find_class(classes, label) for label in labels.labels]
    if len(set(columns) - {None}) < 2:
        return IDENTITY_LINK
    codes: Ints = np.array([-1 if column is None else column for column in columns])[labels.codes]
    is_known = codes >= 0
    weights = np.ones(len(codes)) if weights is None else weights
    rows = margins[is_known], codes[is_known], weights[is_known]
    if margins.shape[1] > 1:
        return Link("decision_function", SoftmaxCalibration.fit(*rows), classes)
    return Link("decision_function", MonotoneCalibration.fit(*rows, may_decrease=False), classes)
