"""Whether a slice's high loss is a fault of the model, or noise in the outcome."""

import math
from collections.abc import Iterable

import numpy as np

from xi_widgets.core.binning.dispatch import bin_values
from xi_widgets.core.stats.metrics import MetricInputs, RowTerms
from xi_widgets.core.stats.slices.evidence import compute_studentized_evidence
from xi_widgets.core.stats.slices.search import MIN_EVIDENCE
from xi_widgets.core.stats.slices.space import GROUP_COUNT
from xi_widgets.utils.arrays import Bools, Floats, Ints, divide_or_zero

# Of a slice's excess loss, the share that a significant fault must account for.
MIN_FAULT_SHARE = 0.25
# From this share the fault is nearly all of the excess, which is itself significant.
_DOMINANT_FAULT_SHARE = 0.75
_RECALIBRATION_BIN_COUNT = 20


def compute_mean(terms: RowTerms, weights: Floats) -> float:
    """Return the weighted ratio of `terms`; NaN if the denominator is 0."""
    denominator = terms[1] @ weights
    return float(terms[0] @ weights / denominator) if denominator > 0 else math.nan


def measure_unexpected_loss(
    terms: RowTerms, expected_terms: RowTerms, weights: Floats, mask: Bools, units: Ints | None
) -> tuple[float, float]:
    """Return the share of the slice's excess that `expected_terms` omit, and the evidence of it."""
    slice_weights = weights * mask
    value, expected = (compute_mean(each, slice_weights) for each in (terms, expected_terms))
    excess = value - compute_mean(terms, weights)
    # The ratio is linearised, since the denominator of recall is random too.
    residuals = terms[0] - expected_terms[0] - expected * (terms[1] - expected_terms[1])
    residuals = np.nan_to_num(residuals) * np.sign(excess)
    evidence = compute_studentized_evidence(slice_weights * residuals, units)
    return float(divide_or_zero(np.nan_to_num(value - expected, nan=excess), excess)), evidence


def measure_predictable_error(
    errors: Floats, weights: Floats, mask: Bools, units: Ints | None, groupings: Iterable[Ints]
) -> tuple[float, float]:
    """Return the share of a slice's excess squared error that is bias, and the evidence of it.

    A regressor states no uncertainty, so large errors alone show no fault. They do if their mean
    is not 0 in the slice, or in its parts by one of `groupings`, which cover the slice's rows.
    """
    errors = errors / np.abs(errors).max()
    terms, slice_weights = (weights * errors)[mask], weights[mask]
    slice_units = None if units is None else units[mask]
    squared_error = terms @ errors[mask]
    excess = squared_error - slice_weights.sum() * np.average(errors**2, weights=weights)
    fits = []
    for groups in (np.zeros(len(terms), np.intp), *groupings):
        sums, noise = np.bincount(groups, terms), np.bincount(groups, terms**2)
        gain = divide_or_zero(sums**2 - noise, np.bincount(groups, slice_weights)).sum()
        evidence = compute_studentized_evidence(terms * np.sign(sums)[groups], slice_units)
        sign_cost = min(len(sums), GROUP_COUNT) * math.log(2)
        fits.append((gain / (excess if excess > 0 else squared_error), evidence - sign_cost))
    share, evidence = max(fits, key=lambda fit: (fit[0] >= MIN_FAULT_SHARE, fit[1]))
    return float(share), evidence - math.log(len(fits))


def compute_recalibrated_errors(inputs: MetricInputs) -> Floats:
    """Return each row's error, less a linear fit among the rows with similar predictions.

    A classifier's error is 0 or 1, and similar predictions have the same class and confidence.
    """
    weights = inputs.ones if inputs.weights is None else inputs.weights
    if inputs.task.is_numeric:
        errors, scores = inputs.errors, inputs.y_pred / (np.abs(inputs.y_pred).max() or 1)
    else:
        errors = np.asarray(inputs.y_true != inputs.y_pred, dtype=np.float64)
        scores = inputs.get_class_proba(inputs.y_pred)
    bins = bin_values(scores, _RECALIBRATION_BIN_COUNT, inputs.weights)[0].astype(np.intp)
    if not inputs.task.is_numeric:
        bins = bins * inputs.class_count + inputs.y_pred

    def average_by_bin(values: Floats) -> Floats:
        return divide_or_zero(np.bincount(bins, weights * values), np.bincount(bins, weights))[bins]

    errors, scores = errors - average_by_bin(errors), scores - average_by_bin(scores)
    slopes = divide_or_zero(average_by_bin(errors * scores), average_by_bin(scores**2))
    return np.asarray(errors - slopes * scores)


def is_model_error(share: float, evidence: float) -> bool:
    """Return whether a slice's excess loss is attributed to the model rather than to noise.

    `share` is the model's part of the excess, and `evidence` its −log p less the search's cost.
    """
    return share >= (MIN_FAULT_SHARE if evidence >= MIN_EVIDENCE else _DOMINANT_FAULT_SHARE)
