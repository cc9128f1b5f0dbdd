"""The metrics of the best constant prediction."""

import numpy as np
lazy from scipy import special

from xi_widgets.core.stats.metrics import get_brier_scale
from xi_widgets.utils.arrays import Floats, divide_or_zero


def compute_classification_baselines(class_totals: Floats, label: int | None) -> dict[str, float]:
    """Return the metrics of predicting the most frequent class, with the shares as probabilities.

    The precision is the share of `label`, which is that of any selection that ignores the features.
    """
    shares = class_totals / class_totals.sum()
    baselines = {
        "accuracy": shares.max(),
        "balanced_accuracy": 1 / np.count_nonzero(shares),
        "error_rate": 1 - shares.max(),
        "roc_auc": 0.5,
        "log_loss": special.entr(shares).sum(),
        "brier": shares @ (1 - shares) * get_brier_scale(len(shares)),
    }
    if label is not None:
        baselines["precision"] = shares[label]
        rates = "recall", "false_positive_rate", "selection_rate"
        baselines |= dict.fromkeys(rates, shares.argmax() == label)
    return {name: float(value) for name, value in baselines.items()}


def compute_quantile_baselines(deviation_sums: Floats, quantile: float) -> dict[str, float]:
    """Return the metrics of predicting the target's `quantile` in every row.

    `deviation_sums` holds Σ w, Σ w d, Σ w d² and Σ w |d|, where d is the target minus that value.
    """
    mean, mean_square, mean_absolute = deviation_sums[1:] / deviation_sums[0]
    baselines = {
        "pinball_loss": (mean_absolute + (2 * quantile - 1) * mean) / 2,
        "mae": mean_absolute,
        "rmse": np.sqrt(mean_square),
        "r2": -divide_or_zero(mean**2, mean_square - mean**2),
        "bias": -mean,
    }
    return {name: float(value) for name, value in baselines.items()}


def compute_regression_baselines(deviation_sums: Floats) -> dict[str, float]:
    """Return the metrics of the median (for MAE) and of the mean (for the others).

    `deviation_sums` holds Σ w, Σ w d, Σ w d² and Σ w |d|, where d is the target minus its median.
    """
    mean, mean_square, mean_absolute = deviation_sums[1:] / deviation_sums[0]
    deviation = float(np.sqrt(np.maximum(mean_square - mean**2, 0)))
    return {"mae": float(mean_absolute), "rmse": deviation, "r2": 0.0, "bias": 0.0}
