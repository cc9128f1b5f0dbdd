"""Simulated class sums of a cell under random permutation of the rows."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from math import ceil, sqrt

import numpy as np

from xi_widgets.core.binning.argsort import argsort_rows
from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.utils.arrays import (
    Bools,
    Floats,
    Ints,
    accumulate_last_axis,
    compute_offsets,
    divide_or_zero,
    sum_last_axis,
)

# From this row count, every preset K uses the same sampling method. Changing it changes results.
_MIN_ROWS_FOR_SINGLE_METHOD = 500_000
# With more classes, factoring the covariance of weighted labels costs more than it saves.
_MAX_COVARIANCE_CLASSES = 32
MIN_DRAWS = 512
# A subset of the rows gets its share of the draws, but at least this share.
MIN_DRAW_SHARE = 1 / 16
_MAX_DRAW_VALUES = 1 << 16
_NORMAL_DRAW_VALUES = 1 << 12
_MIN_POOL_ROWS = 1 << 15
_MAX_POOL_VALUES = 1 << 20
# Number of non-overlapping windows of permuted rows behind the draws of one row count.
_MIN_DISJOINT_WINDOWS = 256
# A sum is treated as normal if its mean is at least this multiple of the largest row's
# contribution, and its variance at least this multiple of that contribution squared.
_MIN_NORMAL_MEAN = 50
_MIN_NORMAL_VARIANCE = 5


class PermutationSampler:
    """Seeded draws of label sums from `row_count` rows, of which `row_values` is all or a sample.

    The rows are permuted once and summed cumulatively, so a draw of any size costs a few lookups.
    The draws depend on the seed and on the set of rows, not on their order. `share` is that
    of `PermutationNull`.
    """

    def __init__(
        self,
        row_values: RowValues,
        totals: Floats,
        row_count: int,
        seed: int,
        share: float = 1,
    ) -> None:
        self._row_values = row_values
        self._is_counts = row_values.weights is None
        self._totals = totals
        self._class_distribution = totals / totals.sum()
        self._present: Bools = totals > 0
        self._class_count = int(self._present.sum())
        self._row_count = row_count
        self._draw_share = max(share, MIN_DRAW_SHARE)
        self._seed = self._window_seed = seed
        if share < 1:  # Errors average out over subsets only if their draws differ.
            self._seed += round(
                1000 * totals[self._present] @ np.sqrt(np.arange(self._class_count) + 2)
            )
        self._draws: dict[int, Floats] = {}

    def sample_sums(self, row_counts: Sequence[int]) -> list[Floats]:
        """Return, for each n of `row_counts`, (draws, classes) weighted sums over n rows.

        The rows of a draw are sampled without replacement.
        """
        pending = {n: min(n, self._row_count - n) for n in row_counts if n not in self._draws}
        draws = self._draw_sums(sorted(set(pending.values())))
        for n, smaller in pending.items():
            sums = draws[smaller] if smaller == n else self._totals - draws[smaller]
            self._draws[n] = sums * (sums > 1e-12 * self._totals)
        return [self._draws[n] for n in row_counts]

    def _draw_sums(self, row_counts: Sequence[int]) -> dict[int, Floats]:
        """Draw from the normal limit, the hypergeometric distribution or the permuted rows."""
        draws = {n: self._draw_normal_sums(n) for n in row_counts if self._is_normal(n)}
        others = [n for n in row_counts if n not in draws]
        if self._is_counts or not others:
            return draws | {n: self._draw_counts(n) for n in others}
        return draws | dict(zip(others, self._draw_permuted_sums(others), strict=True))

    def _draw_normal_sums(self, n: int) -> Floats:
        scale = sqrt(n * (1 - n / self._row_count))
        return self._totals * (n / self._row_count) + self._normal_deviations * scale

    def _draw_counts(self, n: int) -> Floats:
        rng = np.random.default_rng([self._seed, n])
        sums = np.zeros((self._choose_draw_count(n), self._row_values.class_count))
        class_counts = self._totals[self._present].round().astype(np.int64)
        sums[:, self._present] = rng.multivariate_hypergeometric(class_counts, n, len(sums))
        return sums

    def _draw_permuted_sums(self, row_counts: Sequence[int]) -> list[Floats]:
        pool_size = self._cumulative_sums.shape[1] - 1
        if pool_size == self._row_count:
            return self._sum_windows(row_counts, row_counts)
        # The pool is a sample: rescale its deviations to those of n rows among all rows.
        window_lengths = [min(n, pool_size // 4) for n in row_counts]
        draws = self._sum_windows(row_counts, window_lengths)
        for sums, n, m in zip(draws, row_counts, window_lengths, strict=True):
            if m < n:
                sums -= self._cumulative_sums[0, -1] * m / pool_size
                sums *= sqrt(n * (1 - n / self._row_count) / (m * (1 - m / pool_size)))
                sums += self._totals * n / self._row_count
        return draws

    def _choose_draw_count(self, n: int) -> int:
        """Return more draws for small cells, whose sums are skewed by rare rows."""
        draw_count = min(_MAX_DRAW_VALUES // self._class_count, _MIN_POOL_ROWS // n)
        return self._scale_count(max(MIN_DRAWS, draw_count))

    def _scale_count(self, count: int) -> int:
        return ceil(count * self._draw_share)

    def _is_normal(self, n: int) -> bool:
        """Return whether each class's sum over `n` rows is close to normal."""
        present = self._present
        if self._row_count >= _MIN_ROWS_FOR_SINGLE_METHOD and not self._is_counts:
            # Use one method for all preset K, so that changing K never triggers a row permutation.
            n = min(n, self._row_count // PRESET_K_VALUES[-1])
        has_many_classes = self._row_values.class_count > _MAX_COVARIANCE_CLASSES
        if n < 4 * _MIN_NORMAL_MEAN or (has_many_classes and not self._is_counts):
            return False
        means = n * self._totals / self._row_count
        if (means < _MIN_NORMAL_MEAN * self._max_weight)[present].any():
            return False
        min_variance = _MIN_NORMAL_VARIANCE * self._max_weight**2
        return self._is_counts or all((n * self.variances >= min_variance)[present])

    @cached_property
    def _max_weight(self) -> float:
        return 1.0 if self._row_values.weights is None else float(self._row_values.weights.max())

    @cached_property
    def _normal_deviations(self) -> Floats:
        """(draws, classes) normal deviations with one row's covariance, scaled for every row count.

        A cell's total weight is fixed at its mean, since its variance is negligible in large cells.
        """
        draw_count = max(MIN_DRAWS, _NORMAL_DRAW_VALUES // self._class_count)
        draws = np.random.default_rng(self._seed).standard_normal((draw_count, self._class_count))
        if not self._present.all():
            # A class with no rows takes no draws, so listing it changes nothing.
            draws = draws[:, self._present.cumsum() - 1] * self._present
        if self._is_counts:
            draws *= np.sqrt(self._class_distribution)
            draws -= sum_last_axis(draws)[:, None] * self._class_distribution
            return draws
        # Factor the correlation matrix, so that a class with a tiny variance keeps it.
        standard_deviations = np.sqrt(self.variances)
        standard_deviations[standard_deviations <= 1e-12 * self._class_distribution] = 0
        eigenvalues, eigenvectors = np.linalg.eigh(
            divide_or_zero(
                self._compute_covariance(), np.outer(standard_deviations, standard_deviations)
            )
        )
        # The symmetric square root is continuous in the matrix, so rounding cannot flip it.
        root = (
            eigenvectors * np.sqrt(np.where(eigenvalues > 1e-10, eigenvalues, 0)) @ eigenvectors.T
        )
        return np.asarray(draws @ root * standard_deviations)

    @cached_property
    def variances(self) -> Floats:
        """By class, the variance over rows of weight × (one-hot label − p)."""
        p, squares = self._class_distribution, self.mean_squared_weights
        return np.asarray(squares * (1 - p) ** 2 + (squares.sum() - squares) * p**2)

    def _compute_covariance(self) -> Floats:
        """Return the (classes, classes) covariance over rows of weight × (one-hot label − p)."""
        deviations = np.eye(len(self._totals)) - self._class_distribution
        return np.asarray(deviations.T * self.mean_squared_weights @ deviations)

    @cached_property
    def mean_squared_weights(self) -> Floats:
        """By class, Σ w² divided by the number of all rows."""
        labels = self._row_values
        if labels.weights is None:
            return self._class_distribution
        return np.bincount(labels.values, labels.weights**2, labels.class_count) / len(labels)

    def _sum_windows(
        self, row_counts: Sequence[int], window_lengths: Sequence[int]
    ) -> list[Floats]:
        """Return the draws for each of `row_counts`, as sums of its `window_lengths` rows.

        A draw is a circular window in each of a few segments of a permutation. `window_lengths`
        must ascend, so that the draws that have a given segment are the last ones.
        """
        permutation_count, length, class_count = self._cumulative_sums.shape
        cumulative_sums, pool_size = self._cumulative_sums.reshape(-1, class_count), length - 1
        window_count = self._scale_count(_MIN_DISJOINT_WINDOWS)
        uniforms = [
            _draw_uniforms(
                self._window_seed,
                n,
                min(m, ceil(window_count * m / (permutation_count * pool_size))),
                self._choose_draw_count(n),
            )
            for n, m in zip(row_counts, window_lengths, strict=True)
        ]
        segment_counts, draw_counts = np.transpose([each.shape for each in uniforms])
        offsets = compute_offsets(draw_counts)
        draw_indices = np.arange(offsets[-1]) - offsets[:-1].repeat(draw_counts)
        by_draw = np.stack(
            [
                draw_indices % permutation_count * length,
                segment_counts.repeat(draw_counts),
                np.repeat(window_lengths, draw_counts),
            ]
        )
        sums = np.zeros((offsets[-1], class_count))
        for segment in range(segment_counts[-1]):
            uniform = np.concatenate([each[segment] for each in uniforms if segment < len(each)])
            base, count, m = by_draw[:, -len(uniform) :]
            first, last = (base + index * pool_size // count for index in (segment, segment + 1))
            start = first + (uniform * (last - first)).astype(np.int64)
            stop = start + (segment + 1) * m // count - segment * m // count
            window_sums = cumulative_sums.take(np.minimum(stop, last), axis=0)
            window_sums -= cumulative_sums.take(start, axis=0)
            wrapped = np.flatnonzero(stop > last)
            window_sums[wrapped] += (
                cumulative_sums[(first + stop - last)[wrapped]] - cumulative_sums[first[wrapped]]
            )
            sums[-len(uniform) :] += window_sums
        return [sums[start:stop] for start, stop in pairwise(offsets.tolist())]

    @cached_property
    def _cumulative_sums(self) -> Floats:
        """(permutations, rows + 1, classes) cumulative sums of the permuted rows."""
        rng = np.random.default_rng(self._seed)
        rows = self._compute_canonical_order(rng)
        max_pool_size = max(_MIN_POOL_ROWS // 2, _MAX_POOL_VALUES // self._class_count)
        pool_size = min(len(rows), self._scale_count(max_pool_size))
        rows = rows[((np.arange(pool_size) + 0.5) * (len(rows) / pool_size)).astype(np.int64)]
        permutation_count = self._scale_count(
            min(_MIN_DISJOINT_WINDOWS, ceil(_MIN_POOL_ROWS / pool_size))
        )
        permuted = rng.permuted(np.tile(rows, (permutation_count, 1)), axis=1)
        labels = self._row_values.take_rows(permuted)
        sums = np.zeros((permutation_count, pool_size + 1, labels.class_count))
        sums[np.arange(permutation_count)[:, None], np.arange(1, pool_size + 1), labels.values] = (
            labels.weights
        )
        accumulate_last_axis(sums.transpose(0, 2, 1))
        return sums

    def _compute_canonical_order(self, rng: np.random.Generator) -> Ints:
        """Return the row indices sorted by a random projection, which equal rows share."""
        row_values = self._row_values
        direction = np.zeros(row_values.class_count)
        direction[self._present] = rng.random(self._class_count)
        assert row_values.weights is not None
        key = direction[row_values.values] + row_values.weights * (rng.random() / 1024)
        order: Ints = argsort_rows(key[None])[0][0]
        return order


@lru_cache(maxsize=64)
def _draw_uniforms(seed: int, n: int, segment_count: int, draw_count: int) -> Floats:
    """Return the windows' relative starts. Strata share them, since their permutations differ."""
    return np.random.default_rng([seed, n]).random((segment_count, draw_count))
