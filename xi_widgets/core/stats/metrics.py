"""The performance metrics, their properties, and what each row contributes to them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xi_widgets.core.binning.dispatch import bin_values
from xi_widgets.core.counting.targets import (
    RegressionTargets,
    Targets,
    get_predicted_labels,
    get_probabilities,
    get_true_labels,
)
from xi_widgets.core.stats.quantiles import compute_pinball_losses
from xi_widgets.core.task import CLASSIFICATION, REGRESSION, Task
from xi_widgets.utils.arrays import Array, Floats, divide_or_zero

# The log loss clips probabilities at machine epsilon, as scikit-learn does.
_EPSILON = float(np.finfo(np.float64).eps)
# A regressor's expected loss is the mean loss in this many bins of its predictions.
_PREDICTION_BIN_COUNT = 20

# Each row's unweighted numerator and denominator, both (row_count,).
type RowTerms = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class MetricInputs:
    """The per-row arrays from which metrics are computed.

    Attributes
    ----------
    y_true, y_pred
        (row_count,) class codes, or the numbers of a numeric target.
    proba
        (row_count, class_count) probabilities; None for a regressor or a model without them.
    weights
        (row_count,) weights, or None if all are equal.
    class_count
        0 for a numeric target.
    label
        The index of the positive class; None unless one is selected or there are two classes.
    quantile
        The level of the quantile that a regressor predicts, if any.
    """

    task: Task
    y_true: Array
    y_pred: Array
    proba: Floats | None = None
    weights: Floats | None = None
    class_count: int = 0
    label: int | None = None
    quantile: float | None = None

    @classmethod
    def from_targets(
        cls, targets: Targets, label: int | None = None, threshold: float | None = None
    ) -> Self:
        """Build the inputs from `targets`, which must have true values and predictions.

        With `threshold`, which requires two classes and probabilities, the positive class is
        predicted where its probability is at least `threshold`.
        """
        if isinstance(targets, RegressionTargets):
            assert targets.true_values is not None
            assert targets.predicted_values is not None
            return cls(
                targets.task,
                targets.true_values,
                targets.predicted_values,
                None,
                targets.weights,
                quantile=targets.quantile,
            )
        y_true = get_true_labels(targets)
        if label is None and y_true.class_count == 2:
            label = 1
        if threshold is None:
            y_pred = get_predicted_labels(targets).values
        else:
            assert label is not None
            is_selected = get_probabilities(targets).values[:, label] >= threshold
            y_pred = np.where(is_selected, label, 1 - label)
        proba = None if targets.proba is None else targets.proba.values
        return cls(
            targets.task, y_true.values, y_pred, proba, targets.weights, y_true.class_count, label
        )

    def take_rows(self, row_indices: Array) -> Self:
        """Select rows by their indices or by a boolean mask."""
        return replace(
            self,
            y_true=self.y_true[row_indices],
            y_pred=self.y_pred[row_indices],
            proba=None if self.proba is None else self.proba[row_indices],
            weights=None if self.weights is None else self.weights[row_indices],
        )

    @cached_property
    def ones(self) -> Floats:
        """A 1 for each row."""
        return np.ones(len(self.y_true))

    @cached_property
    def is_positive(self) -> Floats:
        """1 where the true class is `label`, else 0."""
        return np.asarray(self.y_true == self.label, dtype=np.float64)

    @cached_property
    def is_selected(self) -> Floats:
        """1 where the predicted class is `label`, else 0."""
        return np.asarray(self.y_pred == self.label, dtype=np.float64)

    @cached_property
    def errors(self) -> Floats:
        """The prediction minus the true value of a numeric target."""
        return np.asarray(self.y_pred - self.y_true, dtype=np.float64)

    def get_proba(self) -> Floats:
        assert self.proba is not None
        return self.proba

    def get_class_proba(self, codes: Array) -> Floats:
        """Return each row's probability of the class in `codes`."""
        return np.take_along_axis(self.get_proba(), codes[:, None], axis=1)[:, 0]


@dataclass(frozen=True)
class Metric:
    """A performance metric.

    A metric that `is_row_mean` equals `transform(Σ w · numerator / Σ w · denominator)`. Each
    denominator is 0 or 1, and where it is 0, so is the numerator.

    Attributes
    ----------
    name, title
        The name in results and arguments, and the name in prose.
    higher_is_better
        None if neither direction is better.
    compute_terms
        Returns the rows' terms. None unless the metric is a mean over rows.
    compute_expected_terms
        Returns the terms' expectations if each row's target were drawn from the model's own
        distribution. Requires `can_compute_expectation`.
    needs_proba, needs_label, needs_quantile
        Whether the metric requires probabilities, a positive class, and a model of a quantile.
    is_proportion
        Whether the value lies in [0, 1] and, for a mean over rows, each numerator is 0 or 1.
    is_root
        Whether `transform` is the square root rather than the identity.
    """

    name: str
    title: str
    task: Task
    higher_is_better: bool | None
    compute_terms: Callable[[MetricInputs], RowTerms] | None = None
    compute_expected_terms: Callable[[MetricInputs], RowTerms] | None = None
    needs_proba: bool = False
    needs_label: bool = False
    needs_quantile: bool = False
    is_proportion: bool = False
    is_root: bool = False

    @property
    def is_row_mean(self) -> bool:
        """Whether the metric is computed from sums of per-row terms, unlike ROC AUC."""
        return self.compute_terms is not None

    def is_available(self, inputs: MetricInputs) -> bool:
        """Return whether `inputs` has the task and the outputs that the metric needs."""
        return (
            self.task == inputs.task
            and (inputs.proba is not None or not self.needs_proba)
            and (inputs.label is not None or not self.needs_label)
            and (inputs.quantile is not None or not self.needs_quantile)
        )

    def can_compute_expectation(self, inputs: MetricInputs) -> bool:
        """Return whether `compute_expected_terms` exists and can be called on `inputs`."""
        return self.is_row_mean and (inputs.task.is_numeric or inputs.proba is not None)

    def transform(self, mean: Floats) -> Floats:
        """Convert a mean of the terms to the metric's value."""
        return np.sqrt(np.maximum(mean, 0)) if self.is_root else mean

    def compute_from_sums(self, numerator: Floats, denominator: Floats) -> Floats:
        """Return the metric from weighted sums of its terms; NaN where `denominator` is 0."""
        return self.transform(numerator / np.where(denominator > 0, denominator, np.nan))


def _compute_correctness(inputs: MetricInputs) -> Floats:
    """Return 1 for each row whose predicted class is the true class, else 0."""
    return np.asarray(inputs.y_true == inputs.y_pred, dtype=np.float64)


def _compute_surprisal(proba: Floats) -> Floats:
    """Return −log `proba`, with `proba` clipped to [ε, 1 − ε]."""
    return np.asarray(-np.log(np.clip(proba, _EPSILON, 1 - _EPSILON)))


def get_brier_scale(class_count: int) -> float:
    """Return the factor of the squared distance: 1/2 for two classes, as in scikit-learn."""
    return 0.5 if class_count == 2 else 1.0


def _compute_brier_terms(inputs: MetricInputs) -> RowTerms:
    errors = inputs.get_proba().copy()
    errors[np.arange(len(errors)), inputs.y_true] -= 1
    return np.einsum("rc,rc->r", errors, errors) * get_brier_scale(inputs.class_count), inputs.ones


def _compute_expected_brier_terms(inputs: MetricInputs) -> RowTerms:
    proba = inputs.get_proba()
    impurity = np.einsum("rc,rc->r", proba, 1 - proba)
    return impurity * get_brier_scale(inputs.class_count), inputs.ones


def _compute_expected_log_loss_terms(inputs: MetricInputs) -> RowTerms:
    proba = inputs.get_proba()
    return np.einsum("rc,rc->r", proba, _compute_surprisal(proba)), inputs.ones


def _compute_pinball_losses(inputs: MetricInputs) -> Floats:
    assert inputs.quantile is not None
    return compute_pinball_losses(inputs.errors, inputs.quantile)


def _create_class_metric(
    name: str,
    title: str,
    higher_is_better: bool | None,
    compute_terms: Callable[[Floats, Floats], RowTerms],
) -> Metric:
    """Create a rate from `compute_terms(is_positive, is_selected)`, linear in `is_positive`."""
    return Metric(
        name,
        title,
        CLASSIFICATION,
        higher_is_better,
        lambda inputs: compute_terms(inputs.is_positive, inputs.is_selected),
        lambda inputs: compute_terms(inputs.get_proba()[:, inputs.label], inputs.is_selected),
        needs_label=True,
        is_proportion=True,
    )


def _create_regression_loss(
    name: str, title: str, compute_loss: Callable[[MetricInputs], Floats], is_root: bool = False
) -> Metric:
    """Create a loss whose expectation is its mean over the rows with similar predictions."""

    def compute_expected_terms(inputs: MetricInputs) -> RowTerms:
        codes, _ = bin_values(inputs.y_pred, _PREDICTION_BIN_COUNT, inputs.weights)
        weights = inputs.ones if inputs.weights is None else inputs.weights
        sums = np.bincount(codes, weights * compute_loss(inputs))
        return divide_or_zero(sums, np.bincount(codes, weights))[codes], inputs.ones

    return Metric(
        name,
        title,
        REGRESSION,
        False,
        lambda inputs: (compute_loss(inputs), inputs.ones),
        compute_expected_terms,
        is_root=is_root,
    )


ACCURACY = Metric(
    "accuracy",
    "accuracy",
    CLASSIFICATION,
    True,
    lambda inputs: (_compute_correctness(inputs), inputs.ones),
    lambda inputs: (inputs.get_class_proba(inputs.y_pred), inputs.ones),
    is_proportion=True,
)
BALANCED_ACCURACY = Metric(
    "balanced_accuracy", "balanced accuracy", CLASSIFICATION, True, is_proportion=True
)
ERROR_RATE = Metric(
    "error_rate",
    "error rate",
    CLASSIFICATION,
    False,
    lambda inputs: (1 - _compute_correctness(inputs), inputs.ones),
    lambda inputs: (1 - inputs.get_class_proba(inputs.y_pred), inputs.ones),
    is_proportion=True,
)
ROC_AUC = Metric("roc_auc", "ROC AUC", CLASSIFICATION, True, needs_proba=True, is_proportion=True)
LOG_LOSS = Metric(
    "log_loss",
    "log loss",
    CLASSIFICATION,
    False,
    lambda inputs: (_compute_surprisal(inputs.get_class_proba(inputs.y_true)), inputs.ones),
    _compute_expected_log_loss_terms,
    needs_proba=True,
)
BRIER = Metric(
    "brier",
    "Brier score",
    CLASSIFICATION,
    False,
    _compute_brier_terms,
    _compute_expected_brier_terms,
    needs_proba=True,
)
PRECISION = _create_class_metric(
    "precision", "precision", True, lambda positive, selected: (positive * selected, selected)
)
RECALL = _create_class_metric(
    "recall", "recall", True, lambda positive, selected: (positive * selected, positive)
)
FALSE_POSITIVE_RATE = _create_class_metric(
    "false_positive_rate",
    "false-positive rate",
    False,
    lambda positive, selected: ((1 - positive) * selected, 1 - positive),
)
SELECTION_RATE = _create_class_metric(
    "selection_rate", "selection rate", None, lambda _, selected: (selected, np.ones(len(selected)))
)
MAE = _create_regression_loss("mae", "MAE", lambda inputs: np.abs(inputs.errors))
RMSE = _create_regression_loss("rmse", "RMSE", lambda inputs: inputs.errors**2, is_root=True)
PINBALL_LOSS = replace(
    _create_regression_loss("pinball_loss", "pinball loss", _compute_pinball_losses),
    needs_quantile=True,
)
R2 = Metric("r2", "R²", REGRESSION, True)
BIAS = Metric(
    "bias",
    "bias",
    REGRESSION,
    None,
    lambda inputs: (inputs.errors, inputs.ones),
    lambda inputs: (np.zeros(len(inputs.ones)), inputs.ones),
)

METRICS = frozendict(
    (metric.name, metric)
    for metric in (
        *(ACCURACY, BALANCED_ACCURACY, ERROR_RATE, ROC_AUC, LOG_LOSS, BRIER),
        *(PRECISION, RECALL, FALSE_POSITIVE_RATE, SELECTION_RATE),
        *(PINBALL_LOSS, MAE, RMSE, R2, BIAS),
    )
)


def list_available_metrics(inputs: MetricInputs) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.is_available(inputs)]
