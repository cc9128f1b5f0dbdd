"""Whether a slice's high loss is a fault of a quantile model, or noise in the outcome."""

import math
from collections.abc import Iterable

import numpy as np

from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.core.stats.quantiles import compute_pinball_losses, compute_shift_gains
from xi_widgets.core.stats.slices.causes import MIN_FAULT_SHARE
from xi_widgets.core.stats.slices.evidence import compute_studentized_evidence
from xi_widgets.utils.arrays import Bools, Ints, divide_or_zero


def measure_quantile_error(
    inputs: MetricInputs, mask: Bools, units: Ints | None, groupings: Iterable[Ints]
) -> tuple[float, float]:
    """Return the share of a slice's excess pinball loss that a shift saves, and the evidence of it.

    The shift is one constant for the slice, or one for each of its parts by one of `groupings`.
    """
    quantile, weights = inputs.quantile, inputs.ones if inputs.weights is None else inputs.weights
    assert quantile is not None
    losses = compute_pinball_losses(inputs.errors, quantile)
    errors, slice_weights = inputs.errors[mask], weights[mask]
    slice_loss = slice_weights @ losses[mask]
    excess = slice_loss - slice_weights.sum() * np.average(losses, weights=weights)
    terms = slice_weights * (quantile - (errors >= 0))
    fits = []
    for groups in (np.zeros(len(errors), np.intp), *groupings):
        gains = compute_shift_gains(errors, slice_weights, quantile, groups)
        signs = np.sign(np.bincount(groups, terms))[groups]
        evidence = compute_studentized_evidence(
            terms * signs, None if units is None else units[mask]
        )
        # Each fitted constant saves about one row's loss by chance.
        gain = gains.sum() - len(gains) * slice_loss / len(errors)
        share = float(divide_or_zero(gain, excess if excess > 0 else slice_loss))
        fits.append((share, evidence - len(gains) * math.log(2)))
    share, evidence = max(fits, key=lambda fit: (fit[0] >= MIN_FAULT_SHARE, fit[1]))
    return share, evidence - math.log(len(fits))
