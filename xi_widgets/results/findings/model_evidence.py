"""The measurements behind each finding about the model. `model_messages.py` formats them."""

from dataclasses import dataclass
from typing import Literal

from xi_widgets.results.slices.conditions import Condition


@dataclass(frozen=True)
class Means:
    """The mean outcome and the mean of the model's own output over `row_count` rows.

    These are shares of one class, or numbers in the unit of `TargetScaler`. For a model of a
    quantile, they are the share of rows at or below the prediction, and the quantile's level.
    `is_estimated` if they come from a sample of the rows.
    """

    row_count: int
    observed: float
    expected: float
    is_estimated: bool = False


@dataclass(frozen=True)
class ReferenceGap:
    """What the reference shows about a feature's gap.

    `means` are those of the reference's rows in the same range, if enough have a target and a
    prediction. `shift` is the feature's, if it has drifted.
    """

    means: Means | None
    has_same_gap: bool
    shift: float | None


@dataclass(frozen=True)
class ResidualGap:
    """Residual column `column` in cells `first_cell` to `last_cell`, at `DEFAULT_K`.

    Attributes
    ----------
    other_means
        Those of all other rows, if the model is miscalibrated or they share the gap.
    has_feature
        Whether the model receives the feature; None if that is unknown.
    masking_feature
        The feature whose gap hides part of this one, if any.
    has_drift
        Whether drift from the reference can explain the gap.
    may_be_quantile
        Whether the predictions are biased numbers whose loss is unknown.
    """

    first_cell: int
    last_cell: int
    column: int
    means: Means
    other_means: Means | None
    has_feature: bool | None
    is_overused: bool
    masking_feature: int | None
    reference: ReferenceGap | None
    has_drift: bool
    may_be_quantile: bool = False


@dataclass(frozen=True)
class PredictionRange:
    """The rows whose prediction, or probability, is from `low` to `high`, in the user's unit."""

    low: float
    high: float
    means: Means


@dataclass(frozen=True)
class CalibrationGap:
    """A bias of residual column `column` over all rows, in a range of predictions, or both.

    `coverage` is the share of rows at or below the prediction, if the predictions are biased
    numbers whose loss is unknown.
    """

    column: int
    overall: Means | None
    prediction_range: PredictionRange | None
    may_be_training_rows: bool
    has_drift: bool
    coverage: float | None


@dataclass(frozen=True)
class SwappedClasses:
    """ROC AUC for class `class_index`, of its own probabilities and of those of `other_index`."""

    class_index: int
    other_index: int
    auc: float
    other_auc: float


@dataclass(frozen=True)
class ErrorSlice:
    """The default metric of `find_slices` in a slice and `overall`.

    `is_estimated` if rows were sampled. `has_drift` if these rows have drifted from the reference.
    """

    conditions: tuple[Condition, ...]
    row_count: int
    is_estimated: bool
    value: float
    overall: float
    expected: float
    has_drift: bool


@dataclass(frozen=True)
class TrainingRows:
    """The model is explained on its training rows.

    `fit` is the accuracy or R². `reason` is the check that detected the training rows. `statistic`
    is the accuracy that the probabilities imply for "too_few_errors", and the correlation of
    residual and prediction for "fits_noise".
    """

    reason: Literal["same_rows", "overlap", "perfect_fit", "too_few_errors", "fits_noise"]
    fit: float
    statistic: float = 0.0


@dataclass(frozen=True)
class BaselinePerformance:
    """The model's metric with its 95% interval, and that of the best constant prediction."""

    metric_title: str
    value: float
    low: float
    high: float
    baseline: float


ModelEvidence = (
    ResidualGap | CalibrationGap | SwappedClasses | ErrorSlice | TrainingRows | BaselinePerformance
)
