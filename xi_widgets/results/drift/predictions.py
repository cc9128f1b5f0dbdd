"""Whether a shift of the predictions is more than overfitting.

A model predicts its training rows differently from new rows of the same distribution, and no test
recognises all training rows. Both checks here hold whichever rows the model was fitted on.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
lazy from scipy.special import ndtri

from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE
from xi_widgets.utils.arrays import Array, Floats, Ints, divide_or_zero


def compute_surrogate(values: Floats, feature_codes: Iterable[Ints]) -> Floats:
    """Return an additive approximation of `values` from each feature's cell codes.

    Even rows use the cell means of odd rows and vice versa, so no row's result depends on its own
    value. The result's distribution therefore changes only if that of the features does.
    """
    folds = slice(0, None, 2), slice(1, None, 2)
    residuals, surrogate = values - values.mean(), np.zeros(len(values))
    for codes in feature_codes:
        cell_count = int(codes.max()) + 1
        for rows, other_rows in (folds, folds[::-1]):
            means = divide_or_zero(
                np.bincount(codes[rows], residuals[rows], cell_count),
                np.bincount(codes[rows], minlength=cell_count),
            )
            residuals[rows] -= means[codes[rows]]
            surrogate[other_rows] += means[codes[other_rows]]
    return surrogate


def has_equal_fit(y_true: Array, predictions: Array, weights: Floats, reference_count: int) -> bool:
    """Return whether the predictions rank the target equally well in both stacked tables.

    Overfitting raises the rank correlation of the table that holds the training rows.
    """
    means, variances = [], []
    for rows in (slice(reference_count), slice(reference_count, None)):
        shares = weights[rows] / weights[rows].sum()
        ranks = np.array([pd.Series(values[rows]).rank() for values in (y_true, predictions)])
        ranks -= (ranks @ shares)[:, None]
        first, second = divide_or_zero(ranks, np.sqrt(ranks**2 @ shares)[:, None])
        correlation = (first * second) @ shares
        influence = first * second - correlation * (first**2 + second**2) / 2
        means.append(correlation)
        variances.append(influence**2 @ shares**2)
    return bool(abs(means[0] - means[1]) < -ndtri(FALSE_DISCOVERY_RATE) * np.sqrt(sum(variances)))
