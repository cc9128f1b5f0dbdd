"""The design effect and the test of one feature on dependent rows, from its bucket table.

A cell's deviation D is its sum of the target less its stratum's mean. D is a sum of one term per
bucket. Without an effect the terms are nearly independent with mean 0, so their squares estimate
the variance of D, and flipping their signs gives its distribution. Each term has a part within the
bucket and a part between buckets; in a series only the second is correlated between blocks.

Arrays are (cells, buckets, contrasts), or broadcast against that shape.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from xi_widgets.core.counting.bucket_tables import BucketTable
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.permutation_tests import compute_gamma_tail
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero, expand_offsets, sum_groups

# A design effect is a ratio of residual variances, which is 0 / 0 for a perfect predictor.
_MIN_UNEXPLAINED_SHARE = 0.25
# Of the terms of adjacent blocks. More than this is due to a real effect that changes slowly.
_MAX_ADJACENT_CORRELATION = 0.15
# Relative to the mean square, a smaller variance is rounding error.
_VARIANCE_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class BucketDeviations:
    """A bucket table, centred within strata.

    Attributes
    ----------
    offsets
        Groups the cells into strata.
    weights
        Σ w by cell and bucket.
    within
        Σ w (y − the mean of the stratum's rows in the bucket).
    bucket_weights, bucket_means
        Of the stratum's rows in each bucket: Σ w, and the mean of y less the stratum's.
    row_variances
        (strata, contrasts): Σ w² (y − the stratum's mean)² / Σ w².
    unit_weights
        (strata,): Σ w² / Σ w.
    """

    kind: DependenceKind
    offsets: Ints
    weights: Floats
    within: Floats
    bucket_weights: Floats
    bucket_means: Floats
    row_variances: Floats
    unit_weights: Floats

    @classmethod
    def from_table(cls, table: BucketTable, kind: DependenceKind, key_length: int = 1) -> Self:
        """Centre a table of Σ w [y, 1] and Σ w² [y², y, 1] within its first `key_length` keys."""
        offsets = table.get_offsets(key_length)
        sums = table.sums[:, table.sums[..., -1].any(axis=0)]
        stratum_sums, squares = sum_groups(sums, offsets), sum_groups(table.squares, offsets)
        weights, bucket_weights = sums[..., -1:], stratum_sums[..., -1:]
        totals = stratum_sums.sum(axis=1)
        means = totals[:, :-1] / totals[:, -1:]
        bucket_means = divide_or_zero(stratum_sums[..., :-1], bucket_weights)
        second, first = np.split(squares[:, :-1] / squares[:, -1:], 2, axis=1)
        variances = second - 2 * means * first + means**2
        return cls(
            kind,
            offsets,
            weights,
            sums[..., :-1] - weights * bucket_means[expand_offsets(offsets)],
            bucket_weights,
            (bucket_means - means[:, None]) * (bucket_weights > 0),
            variances * (variances > _VARIANCE_TOLERANCE * np.maximum(second, 1e-9)),
            squares[:, -1] / totals[:, -1],
        )

    @property
    def is_replicated(self) -> bool:
        """Whether any cell spans two buckets. If none does, its effect is that of the bucket."""
        return bool(np.count_nonzero(self.weights) > len(self.weights))

    @property
    def has_nested_strata(self) -> bool:
        """Whether there are several strata, each within one bucket."""
        return bool(1 < len(self.bucket_weights) == np.count_nonzero(self.bucket_weights))

    def compute_relative_effects(self) -> Floats:
        """Return each cell's design effect less 1, relative to the mean over cells.

        It is taken as proportional to that of the cell's indicator, as in Moulton's formula. So a
        cell that one large cluster dominates gets a larger share.
        """
        strata = self._strata
        stratum_weights: Floats = self.bucket_weights.sum(axis=(1, 2))
        degrees: Floats = 1 - self._cell_weights[:, 0] / stratum_weights[strata]
        variances: Floats = self._indicator_variances / self.unit_weights[strata]
        excess: Floats = np.maximum(variances - degrees, 0)
        if not excess.sum() > 1e-9:
            return np.ones(len(strata))
        scale = float(degrees.sum() / excess.sum())
        return divide_or_zero(excess, degrees * (degrees > 1e-9)) * scale

    def compute_relative_error(self) -> float:
        """Return the design effects' relative standard error, which is large with few clusters."""
        if self.kind is DependenceKind.SERIAL:
            # Positive and negative frequencies have equal terms.
            terms, repeat_count = self._shifted_terms, 2
            others = np.sum(self.within**2 / self._cell_weights[:, None])
        else:
            terms, repeat_count, others = (self.within + self._between) ** 2, 1, np.float64(0)
        by_bucket = np.sum(terms / self._cell_weights[:, None], axis=(0, 2))
        sum_of_squares: float = np.sum(by_bucket**2)
        deviation = np.sqrt(2 * repeat_count * sum_of_squares)
        return float(divide_or_zero(deviation, by_bucket.sum() + others))

    def compute_design_effects(self) -> Floats:
        """Return, by contrast, the variance of the cells' means relative to independent rows.

        A real effect adds about H · D² to the sum of squared terms V, H being the sum of the
        squares of the buckets' shares of the cell indicator's variance. Subtracting
        (H + H²)(D² − V) leaves H³ · D² of it, and changes nothing on average without an effect.
        """
        squares, concentration = self._deviations**2, self._compute_concentration()
        if self.kind is DependenceKind.SERIAL:
            residual = _remove_effect(self.within, self.within.sum(axis=1) ** 2, concentration)
            shifted = self._shifted_terms.sum(axis=1)
        else:
            terms = self.within + self._between * self._leverage_factors
            residual, shifted = _remove_effect(terms, squares, concentration), np.zeros(1)
        total = self.bucket_weights.sum(axis=(1, 2)) @ self.row_variances
        effect = np.sum((squares - residual - shifted) / self._cell_weights, axis=0)
        # Chance refers to the target's whole variance, of which `residual` lacks the effect's part.
        unexplained = np.clip(1 - divide_or_zero(effect, total), _MIN_UNEXPLAINED_SHARE, 1)
        noise = np.sum((residual / unexplained + shifted) / self._cell_weights, axis=0)
        return np.maximum(divide_or_zero(noise, self._independent_means), 1)

    def compute_p_value(self, contrast_weights: Floats, cluster_size: float) -> float:
        """Return the p-value of Σ D² / n, given the mean size of a row's cluster or block.

        Sign flips hold under any dependence, but need symmetric terms, which a rare class in a few
        clusters lacks. Moulton's formula then supplies the variance, so the larger p-value is used.
        """
        if not self.is_replicated or not self._independent_means @ contrast_weights > 0:
            return 1.0
        return max(
            self._compute_sign_flip_p_value(contrast_weights),
            self._compute_moulton_p_value(contrast_weights, cluster_size),
        )

    def _compute_sign_flip_p_value(self, contrast_weights: Floats) -> float:
        """Return the gamma tail with the exact mean, variance and skewness under sign flips."""
        between = self._prewhiten() if self.kind is DependenceKind.SERIAL else self._between
        scale = np.sqrt(contrast_weights / self._cell_weights)[:, None]
        scaled_terms: Floats = (self.within + between) * scale
        cell_sums: Floats = scaled_terms.sum(axis=1)
        statistic = np.sum(cell_sums**2)
        terms = (self.within + between * self._leverage_factors) * scale
        gram = np.tensordot(terms, terms, axes=([0, 2], [0, 2]))
        mean = np.trace(gram)
        if self.kind is DependenceKind.SERIAL and mean > 0:
            # Rows near a boundary correlate the terms of adjacent blocks (Bartlett weight 1/2).
            centred = terms - terms.mean(axis=1, keepdims=True)
            correlation = np.sum(centred[:, 1:] * centred[:, :-1]) / mean
            statistic /= 1 + float(np.clip(correlation, 0, _MAX_ADJACENT_CORRELATION))
        np.fill_diagonal(gram, 0)
        variance = 2 * np.sum(gram**2)
        deviation = np.sqrt(variance)
        if deviation <= 1e-9 * mean:
            return 1.0
        gram /= deviation
        skewness = 8 * np.sum(gram @ gram * gram)
        p_value = compute_gamma_tail((statistic - mean) / deviation, skewness)
        # m equal terms have 2^(m − 1) sign patterns, and m (m − 1) equal off-diagonal products.
        magnitudes = np.sum(gram**2, axis=0)
        term_count = magnitudes.sum() ** 2 / np.sum(magnitudes**2)
        min_p_value = float(2 ** (1 - term_count))
        return min(max(float(p_value), min_p_value), 1.0)

    def _compute_moulton_p_value(self, contrast_weights: Floats, cluster_size: float) -> float:
        """Return the χ² tail under the design effect 1 + (m − 1) ρ_feature ρ_target."""
        degrees = np.diff(self.offsets) - 1
        feature_effect = self._indicator_variances.sum() / (degrees @ self.unit_weights)
        squared_sums: Floats = (self.bucket_weights * self.bucket_means) ** 2
        squared_weights: Floats = self.bucket_weights.sum(axis=(1, 2)) * self.unit_weights
        target_effects = divide_or_zero(
            squared_sums.sum(axis=(0, 1)), squared_weights @ self.row_variances
        )
        feature_excess = max(float(feature_effect) - 1, 0)
        feature_correlation = min(feature_excess / max(cluster_size - 1, 1e-9), 1)
        effects = 1 + feature_correlation * np.maximum(target_effects - 1, 0)
        eigenvalues = contrast_weights * effects * self.row_variances * self.unit_weights[:, None]
        mean, variance, third = (degrees @ (eigenvalues**n).sum(axis=1) for n in (1, 2, 3))
        statistic = np.sum(contrast_weights * self._deviations**2 / self._cell_weights)
        deviation = np.sqrt(2 * variance)
        return float(compute_gamma_tail((statistic - mean) / deviation, 8 * third / deviation**3))

    def _compute_concentration(self) -> Floats:
        """Return each cell's Herfindahl index of its variance over buckets, at most 1."""
        bucket_weights = self.bucket_weights[self._strata]
        share = self._cell_weights[:, None] / bucket_weights.sum(axis=1, keepdims=True)
        scatter = self.weights * (1 - 2 * share) + bucket_weights * share**2
        sums_of_squares: Floats = np.sum(scatter**2, axis=1)
        concentration = divide_or_zero(sums_of_squares, scatter.sum(axis=1) ** 2)
        return np.minimum(concentration, 1)

    def _prewhiten(self) -> Floats:
        """Return the terms between blocks, after removing the AR(1) part of the target's means.

        For a random walk these are products of differences.
        """
        is_pair = (self.bucket_weights[:, 1:] > 0) & (self.bucket_weights[:, :-1] > 0)
        scaled = self.bucket_means * np.sqrt(self.bucket_weights)
        later, earlier = scaled[:, 1:] * is_pair, scaled[:, :-1] * is_pair
        correlation = divide_or_zero(
            np.sum(later * earlier, axis=(0, 1)), np.sum(later**2 + earlier**2, axis=(0, 1)) / 2
        )
        # Kendall's (1954) correction for the estimate's bias, per block of a stratum.
        block_count = np.count_nonzero(self.bucket_weights) / len(self.bucket_weights)
        correlation = np.clip(correlation + (1 + 3 * correlation) / block_count, 0, 1)
        imbalances = self._imbalances[:, 1:] - correlation * self._imbalances[:, :-1]
        means = (self.bucket_means[:, 1:] - correlation * self.bucket_means[:, :-1]) * is_pair
        return np.pad(imbalances * means[self._strata], [(0, 0), (1, 0), (0, 0)])

    @cached_property
    def _shifted_terms(self) -> Floats:
        """By frequency, the mean square of the part between blocks over circular shifts of y."""
        roots, bucket_count = np.sqrt(self.bucket_weights), self.weights.shape[1]
        feature, target = (
            np.abs(np.fft.fft(values, axis=1)) ** 2
            for values in (
                divide_or_zero(self._imbalances, roots[self._strata]),
                self.bucket_means * roots,
            )
        )
        # A stratum that fills few blocks overlaps itself in only a share of the shifts.
        target *= np.sum(self._bucket_shares**2, axis=1, keepdims=True) / bucket_count
        return np.asarray(feature * target[self._strata])

    @cached_property
    def _strata(self) -> Ints:
        """Each cell's stratum index."""
        return expand_offsets(self.offsets)

    @cached_property
    def _cell_weights(self) -> Floats:
        """(cells, 1): each cell's Σ w over all buckets."""
        return np.asarray(self.weights.sum(axis=1))

    @cached_property
    def _bucket_shares(self) -> Floats:
        """(strata, buckets, 1): each bucket's share of its stratum's weight."""
        return np.asarray(self.bucket_weights / self.bucket_weights.sum(axis=1, keepdims=True))

    @cached_property
    def _imbalances(self) -> Floats:
        """The cell's weight in each bucket, less that expected from the bucket's share."""
        return self.weights - self._cell_weights[:, None] * self._bucket_shares[self._strata]

    @cached_property
    def _indicator_variances(self) -> Floats:
        """(cells,): the variance of the cell's weight between samples, over that weight."""
        squares = np.sum(self._imbalances**2 * self._leverage_factors, axis=1)
        return np.asarray(squares / self._cell_weights)[:, 0]

    @cached_property
    def _between(self) -> Floats:
        """The part of each cell's deviation, by bucket, that is due to the buckets' means."""
        return self._imbalances * self.bucket_means[self._strata]

    @cached_property
    def _deviations(self) -> Floats:
        """Each cell's deviation D: its parts within and between buckets, summed over buckets."""
        return np.asarray(np.sum(self.within + self._between, axis=1))

    @cached_property
    def _leverage_factors(self) -> Floats:
        """Factors that undo the shrinkage of a bucket's term toward means that include it."""
        shares = self._bucket_shares
        others = np.sum(shares**2, axis=1, keepdims=True) - shares**2
        return divide_or_zero(np.sqrt(1 - others), 1 - shares)[self._strata]

    @cached_property
    def _independent_means(self) -> Floats:
        """By contrast, the mean of Σ D² / n on independent rows."""
        degrees: Ints = np.diff(self.offsets) - 1
        weighted_degrees: Floats = degrees * self.unit_weights
        return np.asarray(weighted_degrees @ self.row_variances)


def _remove_effect(terms: Floats, squared_sums: Floats, concentration: Floats) -> Floats:
    """Return Σ `terms`² over buckets, less the part that is due to the cell's true effect."""
    variances = np.sum(terms**2, axis=1)
    factor: Floats = concentration * (1 + concentration)
    effect: Floats = factor * (squared_sums - variances)
    return np.asarray(variances - effect)
