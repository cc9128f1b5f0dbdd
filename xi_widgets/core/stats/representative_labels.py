"""Labels with the class totals of a model's probabilities, whose chance is the model's."""

import numpy as np

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.utils.arrays import Floats, Ints

_MAX_ROW_COUNT = 1 << 16
_TINY = np.finfo(np.float64).tiny


def round_class_totals(totals: Floats) -> Floats:
    """Round `totals` to integers with the same sum."""
    return np.diff(np.cumsum(totals).round(6).round(), prepend=0)


def assign_weighted_labels(proba: RowValues) -> RowValues:
    """Return a label for each weighted row, or for an evenly spaced sample of many rows.

    Each class is sampled systematically along the rows in order of weight, so it gets its expected
    weight and its expected share of the heavy rows.
    """
    assert proba.weights is not None
    order = np.lexsort((compute_row_keys(proba), proba.weights))
    sample_size = min(len(order), _MAX_ROW_COUNT)
    sample = proba.take_rows(order[select_evenly(len(order), sample_size)])
    labels = np.full(sample_size, -1)
    remaining, running_counts = np.ones(sample_size), np.zeros(sample_size + 1)
    for label, probabilities in enumerate(sample.iterate_classes()):
        conditional = probabilities / np.maximum(remaining, probabilities + _TINY)
        conditional *= labels < 0
        np.floor(conditional.cumsum() + 0.5 + 1e-7, out=running_counts[1:])
        labels[running_counts[1:] > running_counts[:-1]] = label
        remaining -= probabilities
    is_unassigned = labels < 0  # Only through rounding error.
    labels[is_unassigned] = sample.take_rows(np.flatnonzero(is_unassigned)).to_vectors().argmax(1)
    return RowValues(labels, proba.class_count, sample.weights)


def compute_row_keys(proba: RowValues) -> Floats:
    """Return a sort key of each row's probabilities, which makes results independent of order."""
    direction = np.sqrt(np.arange(proba.class_count) + np.pi)
    keys = proba.map_vectors(lambda vectors: np.einsum("rc,c->r", vectors, direction)[:, None])
    return keys.to_vectors()[:, 0]


def select_evenly(item_count: int, sample_size: int) -> Ints:
    """Return `sample_size` evenly spaced indices below `item_count`."""
    return (2 * np.arange(sample_size) + 1) * item_count // (2 * sample_size)
