"""The design effect of weights that depend on a feature (Kish 1965, by cell).

A permutation distributes weights evenly over cells. Survey weights often follow a feature, and
equal-weight cells put heavy rows in small cells. Both inflate a cell's variance.
"""

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero, expand_offsets, sum_groups

_MIN_Z_SCORE = 3.5  # for a cell to get its own design effect
# Weights vary between cells under permutation too, which accounts for this much of the factor.
_PERMUTATION_ALLOWANCE = 0.03
_BAND_COUNT = 8
_MIN_RELATIVE_WEIGHT = 1e-6  # of the mean weight


def compute_design_effect(
    labels: RowValues,
    offsets: Ints,
    row_counts: Ints,
    table: Floats,
    squares: Floats,
    *,
    ordered: bool,
) -> Floats:
    """Return each cell's variance factor: its own if large, else its feature's.

    `table` and `squares` hold each cell's Σ w and Σ w² by class. Weights are relative to their
    class's typical weight, since class weights are permuted with the target.
    """
    assert labels.weights is not None
    row_count = int(row_counts[: offsets[1]].sum())
    typical = _compute_typical_weights(labels.values, labels.weights, labels.class_count, ordered)
    weights = labels.weights / typical[labels.values]
    weight_share = table @ (1 / typical) / (row_count * weights.mean())
    square_share = squares @ typical**-2 / (row_count * np.mean(weights**2))
    actual = (1 - weight_share) ** 2 * square_share + weight_share**2 * (1 - square_share)
    # A heavy row shifts p toward itself, which the permutation variance already includes.
    leverage_correction = np.average(
        (1 - weights / (row_count * weights.mean())) ** 2, weights=weights**2
    )
    minority_counts, complement_share = (
        np.minimum(row_counts, row_count - row_counts),
        1 - row_counts / row_count,
    )
    factor = divide_or_zero(
        actual * (1 - 1 / row_count) ** 2,
        row_counts / row_count * complement_share * leverage_correction,
    )
    error = np.std(weights**2) / np.mean(weights**2) / np.sqrt(np.maximum(minority_counts, 1))
    cell_effect = np.where(factor > 1 + _MIN_Z_SCORE * error + 1e-9, factor, 1)
    feature_effect = divide_or_zero(
        sum_groups(complement_share * factor / cell_effect, offsets),
        sum_groups(complement_share, offsets),
    )
    remaining_effect: Floats = np.maximum(feature_effect - _PERMUTATION_ALLOWANCE, 1)
    effect: Floats = cell_effect * remaining_effect[expand_offsets(offsets)]
    return effect


def _compute_typical_weights(
    classes: Ints, weights: Floats, class_count: int, ordered: bool
) -> Floats:
    """Return each class's geometric mean weight; adjacent cells of a numeric target share one."""
    class_counts = np.bincount(classes, minlength=class_count)
    band = np.arange(class_count)
    if ordered:
        band = (2 * np.cumsum(class_counts) - class_counts) * _BAND_COUNT // (2 * len(classes) + 1)
    logs = np.bincount(
        band, np.bincount(classes, np.log(np.maximum(weights, _MIN_RELATIVE_WEIGHT)), class_count)
    )
    return np.exp(divide_or_zero(logs, np.bincount(band, class_counts)))[band]
