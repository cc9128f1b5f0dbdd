"""Weights under which the reference rows resemble the current rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy import special

from xi_widgets.utils.arrays import Array, Floats, Ints, divide_or_zero

# A cell with fewer reference rows is merged, since a few rows would stand for all its current ones.
MIN_REFERENCE_ROWS = 20
# Matching a feature adds variance, so it must move the mean loss by this many standard errors.
_MIN_Z_SCORE = 2.5
_FAMILY_ERROR_RATE = 0.05
_MAX_ITERATIONS = 20
_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Margin:
    """The cell of each reference row, and the current rows' share of each cell."""

    codes: Ints
    shares: Floats

    @classmethod
    def from_codes(cls, codes: Ints, current_weights: Floats, *, is_ordered: bool) -> Self:
        """Build a margin from cell `codes`: those of the reference rows, then of the current rows.

        A cell with under `MIN_REFERENCE_ROWS` reference rows is merged into the nearest kept cell
        if `is_ordered`, and else into the largest.
        """
        reference, current = np.split(codes.astype(np.intp), [-len(current_weights)])
        row_counts = np.bincount(reference, minlength=int(codes.max()) + 1)
        kept = np.flatnonzero(row_counts >= min(MIN_REFERENCE_ROWS, int(row_counts.max())))
        mapping = np.full(len(row_counts), row_counts[kept].argmax())
        if is_ordered:
            mapping = np.searchsorted((kept[1:] + kept[:-1]) / 2, np.arange(len(row_counts)))
        mapping[kept] = np.arange(len(kept))
        totals = np.bincount(mapping[current], current_weights, len(kept))
        return cls(mapping[reference], totals / totals.sum())

    def sum_by_cell(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, len(self.shares))


def find_changed_pairs(reference: Array, current: Array) -> Ints:
    """Return the (pair_count, 2) features whose correlation differs significantly, largest first.

    `reference` and `current` are (feature_count, row_count) cell codes.
    """
    correlations, variances = [], []
    for codes in (reference, current):
        centered = codes - codes.mean(axis=1, keepdims=True)
        scores = divide_or_zero(centered, centered.std(axis=1, keepdims=True))
        squares, row_count = scores**2, codes.shape[1]
        correlations.append(scores @ scores.T / row_count)
        variances.append(squares @ squares.T / row_count**2)
    pairs = np.triu_indices(len(reference), 1)
    z = divide_or_zero(np.abs(np.subtract(*correlations)), np.sqrt(np.add(*variances)))[pairs]
    order = np.argsort(-z, stable=True)
    is_significant = 2 * special.ndtr(-z[order]) * len(z) < _FAMILY_ERROR_RATE
    changed_pairs: Ints = np.transpose(pairs)[order[is_significant]]
    return changed_pairs


def rake_weights(weights: Floats, margins: Sequence[Margin]) -> Floats:
    """Scale `weights` to each margin in turn until all match. The result sums to 1.

    This is iterative proportional fitting. If the margins conflict, the last one prevails.
    """
    weights = weights / weights.sum()
    for _ in range(_MAX_ITERATIONS):
        max_error = 0.0
        for margin in margins:
            shares = margin.sum_by_cell(weights)
            max_error = max(max_error, np.abs(shares - margin.shares).sum())
            # The floor keeps every weight positive, so that a later margin can restore it.
            weights = weights * (np.maximum(margin.shares, 1e-9) / shares)[margin.codes]
        if max_error < _TOLERANCE:
            break
    return np.asarray(weights / weights.sum())


def compute_matching_weights(
    weights: Floats, losses: Floats, outputs: Sequence[Margin], features: Iterable[Margin]
) -> Floats:
    """Return weights of the reference rows that match the model's current `outputs`.

    Matching the outputs alone equals calibrating them by cell on the reference, and summing them
    over the current rows. Each of `features` is matched too if that changes the mean of `losses`
    significantly, as it does where the model's outputs do not reflect its errors.
    """
    margins = list(outputs)
    matched = rake_weights(weights, margins)
    for feature in features:
        candidate = rake_weights(matched, [feature, *margins])
        cells = margins[-1]
        means = divide_or_zero(cells.sum_by_cell(matched * losses), cells.sum_by_cell(matched))
        changes = (candidate - matched) * (losses - means[cells.codes])
        if abs(changes.sum()) > _MIN_Z_SCORE * np.linalg.norm(changes):
            margins, matched = [feature, *margins], candidate
    return matched
