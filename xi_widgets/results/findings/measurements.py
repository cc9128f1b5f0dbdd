"""Measurements of the model's own output, which several detectors share."""

import numpy as np

from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.calibration import Forecasts
from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.core.stats.quantiles import compute_pinball_losses, compute_shift_gains
from xi_widgets.results.findings.model_evidence import Means
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.utils.arrays import Bools, Floats, Ints, divide_or_zero


def read_outcomes(targets: Targets, column: int) -> tuple[Floats, Floats]:
    """Return each row's outcome and output in residual `column`, neither scaled nor clipped."""
    inputs = MetricInputs.from_targets(targets)
    if inputs.task.is_numeric:
        return inputs.y_true, inputs.y_pred
    class_index = 1 if inputs.class_count == 2 else column
    return np.asarray(inputs.y_true == class_index, np.float64), inputs.get_proba()[:, class_index]


def measure_means(
    targets: Targets, column: int, mask: Bools, unit: float, total_row_count: int
) -> Means:
    """Return the `Means` of the rows in `mask`. `targets` is a sample of `total_row_count` rows."""
    observed, expected = (values[mask] for values in read_outcomes(targets, column))
    weights = None if targets.weights is None else targets.weights[mask]
    if targets.quantile is None:
        means = [float(np.average(v / unit, weights=weights)) for v in (observed, expected)]
    else:
        means = [float(np.average(observed <= expected, weights=weights)), targets.quantile]
    row_count = round(mask.mean() * total_row_count)
    return Means(row_count, means[0], means[1], is_estimated=len(mask) != total_row_count)


def compute_min_gain(sample: Forecasts, error: Floats) -> Floats:
    """Return, by column, the part of the squared `error` that a large gap accounts for."""
    min_error = THRESHOLDS.min_unexplained_share * sample.compute_variance(sample.observed)
    return THRESHOLDS.min_error_share * np.maximum(error, min_error)


def compute_pinball_gain(targets: Targets, codes: Ints) -> float:
    """Return the share of the pinball loss saved by shifting each code's predictions."""
    inputs = MetricInputs.from_targets(targets)
    assert inputs.quantile is not None
    weights = inputs.ones if inputs.weights is None else inputs.weights
    gains = compute_shift_gains(inputs.errors, weights, inputs.quantile, codes)
    loss = weights @ compute_pinball_losses(inputs.errors, inputs.quantile)
    # Each fitted constant saves about one row's loss by chance.
    return float(divide_or_zero(gains.sum(), loss)) - len(gains) / len(codes)
