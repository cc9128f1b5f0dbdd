"""The pinball loss, by which a model of a quantile or of the median is judged.

`errors` are predictions minus true values, and `quantile` is the level τ, between 0 and 1.
"""

import numpy as np

from xi_widgets.utils.arrays import Floats, Ints


def compute_pinball_losses(errors: Floats, quantile: float) -> Floats:
    """Return each row's loss: τ · |error| below the true value, and (1 − τ) · |error| above it."""
    return np.maximum(-quantile * errors, (1 - quantile) * errors)


def compute_quantile(values: Floats, weights: Floats | None, quantile: float) -> float:
    """Return the constant prediction of `values` with the least pinball loss."""
    return float(np.quantile(values, quantile, weights=weights, method="inverted_cdf"))


def shift_errors(errors: Floats, weights: Floats, quantile: float, codes: Ints) -> Floats:
    """Return `errors` after adding the best constant to the predictions of each code's rows."""
    shifted = errors.copy()
    for code in np.unique(codes):
        mask = codes == code
        shifted[mask] += compute_quantile(-errors[mask], weights[mask], quantile)
    return shifted


def compute_shift_gains(errors: Floats, weights: Floats, quantile: float, codes: Ints) -> Floats:
    """Return, by code, the total loss saved by `shift_errors`.

    Where the target has ties, a correct model's coverage differs from τ, but its gain is still 0.
    """
    losses = weights * compute_pinball_losses(errors, quantile)
    shifted = shift_errors(errors, weights, quantile, codes)
    return np.bincount(codes, losses - weights * compute_pinball_losses(shifted, quantile))


def estimate_sparsity(errors: Floats, quantile: float) -> float:
    """Return the reciprocal of the residuals' density at their τ-quantile (Siddiqui 1960).

    Ties make that 0, so it is at least the value for Laplace residuals of the same loss.
    """
    bandwidth = min(quantile, 1 - quantile) / 2
    low, centre, high = np.quantile(-errors, [quantile - bandwidth, quantile, quantile + bandwidth])
    loss = compute_pinball_losses(errors + centre, quantile).mean()
    return float(max((high - low) / (2 * bandwidth), loss / (quantile * (1 - quantile))))
