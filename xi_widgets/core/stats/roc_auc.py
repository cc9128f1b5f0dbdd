"""The area under the ROC curve, with the variance of DeLong, DeLong and Clarke-Pearson (1988)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from xi_widgets.core.dependence import Dependence
from xi_widgets.core.stats.metric_estimates import Estimate
from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints


def compute_binary_auc(inputs: MetricInputs) -> float:
    """Return the ROC AUC of `inputs.label` alone, several times as fast as with its variance."""
    scores, is_positive = inputs.get_proba()[:, inputs.label], inputs.y_true == inputs.label
    if inputs.weights is not None:
        return RankedScores(inputs).linearize(np.ones(len(scores), bool)).value
    positive, negative = (np.sort(scores.compress(mask)) for mask in (is_positive, ~is_positive))
    wins = sum(int(negative.searchsorted(positive, side).sum()) for side in ("left", "right"))
    return wins / (2 * len(positive) * len(negative))


@dataclass(frozen=True, eq=False)
class LinearizedAuc:
    """The ROC AUC of a set of rows, and each row's contribution to its error (0 outside the set).

    `leverage` is each row's share of the weight of its side, positive or negative.
    """

    value: float
    sample_size: float
    class_count: int
    influence: Floats
    leverage: Floats


def _rank_sorted_values(values: Array) -> Ints:
    """Return the dense ranks, from 0, of ascending `values`."""
    ranks = np.zeros(len(values), np.intp)
    np.cumsum(values[1:] > values[:-1], out=ranks[1:])
    return ranks


class RankedScores:
    """Probabilities sorted once, from which the ROC AUC of any subset takes linear time.

    Without `inputs.label`, the AUC is the mean over classes of each against the rest.
    """

    def __init__(self, inputs: MetricInputs) -> None:
        self._weights = inputs.ones if inputs.weights is None else inputs.weights
        self._rankings: list[tuple[Ints, Ints]] = []
        dtype = np.min_scalar_type(2 * len(self._weights))
        for label in range(inputs.class_count) if inputs.label is None else [inputs.label]:
            scores = np.ascontiguousarray(inputs.get_proba()[:, label])
            order = np.argsort(scores)
            # A code is twice the dense rank of a row's score, plus 1 if the row is positive.
            codes = 2 * _rank_sorted_values(scores[order]) + (inputs.y_true == label)[order]
            self._rankings.append((order.astype(dtype), codes.astype(dtype)))

    def linearize(self, mask: Bools) -> LinearizedAuc:
        """Return the AUC of the rows in `mask`, and their influence; NaN with only one class."""
        influence, leverage = np.zeros(len(mask)), np.zeros(len(mask))
        values, inverse_size = [], 0.0
        for order, all_codes in self._rankings:
            selected = np.flatnonzero(mask.take(order))
            rows, codes = (each.take(selected).astype(np.intp) for each in (order, all_codes))
            side = codes & 1
            if side.all() or not side.any():
                continue
            weights = self._weights[rows]
            shares = weights / np.bincount(side, weights)[side]
            ranks = _rank_sorted_values(codes >> 1)
            rank_codes = 2 * ranks + side
            masses = np.bincount(rank_codes, shares, 2 * ranks[-1] + 2).reshape(-1, 2)
            below = np.cumsum(masses, axis=0) - masses / 2
            # The share of the other side that a row with each rank and side orders correctly.
            placements = np.stack([1 - below[:, 1], below[:, 0]], axis=1)
            ordered_masses: Floats = masses[:, 1] * below[:, 0]
            values.append(float(ordered_masses.sum()))
            influence[rows] += shares * (placements.ravel()[rank_codes] - values[-1])
            leverage[rows] += shares
            inverse_size += float(np.sum(shares**2))
        if not values:
            return LinearizedAuc(np.nan, 0, 0, influence, leverage)
        # An uninformative score has the variance of a proportion of 3 / (1/n₁ + 1/n₀) rows. A mean
        # over classes uses each pair of rows twice.
        count = len(values)
        sample_size = 3 * count / inverse_size * max(1, count / 2)
        value = min(1.0, float(np.mean(values)))
        return LinearizedAuc(value, sample_size, count, influence / count, leverage)

    def estimate(self, masks: Iterable[Bools], dependence: Dependence) -> Estimate:
        """Return the AUC of the rows in each of `masks`."""

        def sum_by_bucket(values: Floats) -> Floats:
            if dependence.buckets is None:
                return np.asarray(values.sum(keepdims=True))
            return np.bincount(dependence.buckets, values, dependence.kind.bucket_count)

        fields = [
            (
                auc.value,
                np.sum(auc.influence**2),
                auc.sample_size,
                auc.class_count,
                sum_by_bucket(auc.influence),
                sum_by_bucket(auc.leverage),
            )
            for auc in map(self.linearize, masks)
        ]
        value, variance, size, count, influence, leverage = map(np.array, zip(*fields, strict=True))
        return Estimate.from_influence(
            value, variance, size, count, influence, leverage, dependence.kind
        )
