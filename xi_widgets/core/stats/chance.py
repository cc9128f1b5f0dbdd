"""Chance: the mean of ξ over all permutations of the target, with the cells held fixed.

A cell's term of chance depends on the cell only through its row count. The chance of probabilities
is that of labels with the same class totals.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import batched
from math import ceil

import numpy as np

from xi_widgets.core.counting.row_values import RowValues, collapse_one_vs_rest
from xi_widgets.core.stats.label_noise import LabelNoise, compute_total_variance
from xi_widgets.core.stats.permutation_sampler import MIN_DRAW_SHARE, PermutationSampler
from xi_widgets.core.stats.representative_labels import assign_weighted_labels, round_class_totals
from xi_widgets.core.stats.separations import Separation, compute_weighted_separations
from xi_widgets.utils.arrays import (
    Floats,
    Ints,
    compute_offsets,
    divide_or_zero,
    sum_groups,
    sum_last_axis,
)
from xi_widgets.utils.cache import LRUCache

# Spacing, in log(n / (N − n)), of the row counts n at which chance is simulated.
_INTERPOLATION_STEP = 0.17


class PermutationNull:
    """Distribution of a cell's class sums under random permutation of the rows.

    Parameters
    ----------
    row_values
        The class labels or probabilities of all rows, or of a sample of them.
    seed
        Seed of the simulation that is used where chance has no closed form.
    row_count, totals
        The number of rows and their (classes,) sums. Required if `row_values` is a sample.
    share
        The share of a dataset that these rows are, if they are one of several subsets whose chance
        is averaged. They take that share of the simulation's draws, and do not cache them.
    """

    def __init__(
        self,
        row_values: RowValues,
        seed: int,
        row_count: int | None = None,
        totals: Floats | None = None,
        share: float = 1,
    ) -> None:
        self.share = share
        self._row_values = row_values
        self.seed = seed
        self.row_count = len(row_values) if row_count is None else row_count
        self.totals = row_values.compute_totals() if totals is None else totals
        self._mean_terms = LRUCache(8)
        self._label_separations = LRUCache(1)

    @property
    def row_values(self) -> RowValues:
        """The labels or probabilities that are permuted."""
        return self._row_values

    @property
    def class_distribution(self) -> Floats:
        """The overall class distribution p."""
        p: Floats = self.totals / self.totals.sum()
        return p

    def select_class(self, label: int) -> PermutationNull:
        """Return the null distribution of class index `label` against the rest."""
        return _OneVsRestNull(self, label)

    @cached_property
    def label_noise(self) -> LabelNoise | None:
        """The noise of labels drawn from the probabilities; None if every label is certain."""
        if self._row_values.is_labels or not self.label_variances.any():
            return None
        return self.build_label_noise()

    def build_label_noise(self) -> LabelNoise:
        """Return the noise of labels drawn from the probabilities, even if it is 0."""
        p, variances = self.class_distribution, self.label_variances
        return LabelNoise(partial(getattr, self, "row_values"), self.row_count, p, variances)

    @cached_property
    def label_variances(self) -> Floats:
        """By class, Σ w² p (1 − p) over the rows' probabilities."""
        return compute_total_variance(self._row_values, self.row_count)

    def sample_sums(self, row_counts: Sequence[int]) -> list[Floats]:
        """Return, for each n of `row_counts`, (draws, classes) label sums over n random rows."""
        return self._sampler.sample_sums(row_counts)

    @cached_property
    def variances(self) -> Floats:
        """By class, the variance over labelled rows of weight × (one-hot label − p)."""
        return self._sampler.variances

    @cached_property
    def mean_squared_weights(self) -> Floats:
        """By class, Σ w² over its labelled rows, divided by the number of all rows."""
        return self._sampler.mean_squared_weights

    @cached_property
    def _sampler(self) -> PermutationSampler:
        return PermutationSampler(
            self._row_values, self.totals, self.row_count, self.seed, self.share
        )

    @cached_property
    def _label_null(self) -> PermutationNull:
        """The null distribution of labels with the class totals of these probabilities."""
        proba = self._row_values
        if proba.weights is None:  # Unweighted labels are sampled from their totals alone.
            labels = RowValues(np.empty(0, np.uint8), proba.class_count)
            return PermutationNull(
                labels, self.seed, self.row_count, round_class_totals(self.totals), self.share
            )
        labels = assign_weighted_labels(proba)
        totals = None if len(labels) == self.row_count else self.totals
        return PermutationNull(labels, self.seed, self.row_count, totals, self.share)

    def compute_chance(self, separation: Separation, cell_row_counts: Ints) -> Floats:
        """Return each cell's term of chance, given the cells' row counts."""
        separation = separation.simplify(self.totals)
        row_counts, inverse = _find_unique_counts(cell_row_counts)
        terms = np.zeros(len(row_counts))
        is_proper_subset = row_counts < self.row_count
        if is_proper_subset.any() and np.count_nonzero(self.totals) > 1:
            exact = self._compute_exact_terms(separation, row_counts[is_proper_subset])
            terms[is_proper_subset] = (
                self._interpolate_simulated_terms(separation, row_counts[is_proper_subset])
                if exact is None
                else exact
            )
        return terms[inverse]

    def _compute_exact_terms(self, separation: Separation, row_counts: Ints) -> Floats | None:
        """Return the terms of cells with these row counts, or None if there is no closed form."""
        if self._row_values.weights is not None:
            return None
        if separation.is_quadratic:
            singleton_term = self._compute_singleton_term(separation)
            return singleton_term * (self.row_count - row_counts) / (self.row_count - 1)
        if separation.exact_chance is None:
            return None
        return separation.exact_chance(self.totals, row_counts)

    def _compute_singleton_term(self, separation: Separation) -> float:
        """Return the exact term of a cell of one row."""
        return separation.compute_ceiling(self.class_distribution) / self.row_count

    def _interpolate_simulated_terms(self, separation: Separation, row_counts: Ints) -> Floats:
        """Return the terms of cells with these row counts, interpolated on a simulated grid."""

        def compute_log_odds(n: Ints) -> Floats:
            return np.log(n / (self.row_count - n))

        grid_indices = np.floor(compute_log_odds(row_counts) / _INTERPOLATION_STEP) + np.array(
            [[0], [1]]
        )
        nearest_counts = self.row_count / (1 + np.exp(-_INTERPOLATION_STEP * grid_indices))
        interpolation_grid = np.unique(
            np.clip(nearest_counts.round(), 1, self.row_count - 1).astype(np.int64)
        )
        known: dict[int, float] = self._mean_terms.get_or_compute(separation, dict)
        if interpolation_grid[0] == 1 and 1 not in known:
            known[1] = self._compute_singleton_term(separation)
        pending = [n for n in interpolation_grid.tolist() if n not in known]
        # A batch has about as many draws as one row count has for all rows.
        for batch in batched(pending, ceil(1 / max(self.share, MIN_DRAW_SHARE)), strict=False):
            known.update(zip(batch, self._simulate_terms(separation, batch).tolist(), strict=True))
        terms = [known[n] for n in interpolation_grid.tolist()]
        if self.share < 1:
            self._release_draws()
        return np.interp(compute_log_odds(row_counts), compute_log_odds(interpolation_grid), terms)

    def _get_label_separations(self, separation: Separation) -> Floats:
        return self._label_separations.get_or_compute(
            separation, lambda: separation.compute_label_separations(self.class_distribution)
        )

    def _release_draws(self) -> None:
        """Drop the sampler, which takes many times the memory of the rows."""
        vars(self).pop("_sampler", None)
        if label_null := vars(self).get("_label_null"):
            label_null._release_draws()

    def _simulate_terms(self, separation: Separation, row_counts: Sequence[int]) -> Floats:
        """Return Monte Carlo estimates of the terms of cells with these row counts."""
        if not self._row_values.is_labels:
            return self._label_null._simulate_terms(separation, row_counts)
        draws, p = self.sample_sums(row_counts), self.class_distribution
        sums, draw_counts = np.concatenate(draws), np.array([len(each) for each in draws])
        terms = compute_weighted_separations(p, sums, separation) / self.totals.sum()
        # Control variate: the squared distance from p has a known mean, and correlates with the
        # term, most of all in the metric of a quadratic separation.
        weights = sum_last_axis(sums)
        if separation.is_quadratic:
            control = terms * weights * self.totals.sum()
            row_mean = self.mean_squared_weights @ self._get_label_separations(separation)
        else:
            deviations = weights[:, None] * p - sums
            control, row_mean = np.einsum("dc,dc->d", deviations, deviations), self.variances.sum()
        n, offsets = np.array(row_counts), compute_offsets(draw_counts)
        control_mean = row_mean * n * (self.row_count - n) / (self.row_count - 1)
        sample_mean = sum_groups(control, offsets) / draw_counts
        centred = control - sample_mean.repeat(draw_counts)
        sum_squares = sum_groups(centred**2, offsets)
        is_varying = sum_squares > (1e-9 * control_mean) ** 2 * draw_counts
        slope = divide_or_zero(sum_groups(terms * centred, offsets), sum_squares * is_varying)
        estimates = sum_groups(terms, offsets) / draw_counts + slope * (control_mean - sample_mean)
        return np.asarray(estimates.clip(0))


class _OneVsRestNull(PermutationNull):
    """One class against the rest. It aggregates the parent's draws, without a pass over rows."""

    def __init__(self, parent: PermutationNull, label: int) -> None:
        super().__init__(
            parent.row_values,
            parent.seed,
            parent.row_count,
            collapse_one_vs_rest(parent.totals, label),
            parent.share,
        )
        self._parent = parent
        self._label = label

    @cached_property
    def row_values(self) -> RowValues:
        return self._row_values.to_one_vs_rest(self._label)

    @cached_property
    def variances(self) -> Floats:
        return np.full(2, self._parent.variances[self._label])

    @cached_property
    def mean_squared_weights(self) -> Floats:
        return collapse_one_vs_rest(self._parent.mean_squared_weights, self._label)

    @cached_property
    def label_variances(self) -> Floats:
        return np.full(2, self._parent.label_variances[self._label])

    @cached_property
    def _label_null(self) -> PermutationNull:
        return self._parent._label_null.select_class(self._label)

    def _release_draws(self) -> None:
        self._parent._release_draws()

    def sample_sums(self, row_counts: Sequence[int]) -> list[Floats]:
        draws = self._parent.sample_sums(row_counts)
        return [collapse_one_vs_rest(sums, self._label) for sums in draws]


def _find_unique_counts(row_counts: Ints) -> tuple[Ints, Ints]:
    """Return `np.unique(row_counts, return_inverse=True)`, without sorting if there are many."""
    if row_counts.max() > 8 * len(row_counts):
        return np.unique(row_counts, return_inverse=True)
    is_present = np.bincount(row_counts) > 0
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[row_counts]
