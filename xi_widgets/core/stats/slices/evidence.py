"""Evidence, as −log p, that the rows of one slice have a higher mean loss than all rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.dependence import Dependence, DependenceKind
from xi_widgets.utils.arrays import Bools, Floats, Ints, divide_or_zero

# The share clipped from each side of the median, so that a few outliers cannot mask a slice.
_CLIPPED_SHARE = 0.05
_HISTOGRAM_BIN_COUNT = 256
# Exponential tilts, per standard deviation, at which the rate function is tabulated.
_POSITIVE_TILTS = np.geomspace(1e-3, 200, 240)
_TILTS = np.concatenate([-_POSITIVE_TILTS[::-1], [0], _POSITIVE_TILTS])
# A smaller spread, relative to the largest loss, is rounding error.
_RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class TailBound:
    """Chernoff's bound on a sum of draws from an empirical distribution of mean 0 and variance 1.

    It holds for any skewness, and for draws without replacement (Hoeffding 1963, Theorem 4).
    `rates` is the rate function at `means`, divided by the squared mean so that it interpolates
    accurately near 0. Times √(row count), `prefactors` is the ratio of the bound to the tail, by
    Bahadur and Rao's formula for the coarsest lattice that the values could lie on.
    """

    means: Floats
    rates: Floats
    prefactors: Floats
    skewness: float

    @classmethod
    def from_values(cls, values: Floats) -> Self:
        """Tabulate the rate function from a histogram of the standardised `values`."""
        bins = ((values - values.min()) * (_HISTOGRAM_BIN_COUNT / np.ptp(values))).astype(np.intp)
        counts = np.bincount(bins)
        support = np.bincount(bins, values)[counts > 0] / counts[counts > 0]
        shares = counts[counts > 0] / len(values)
        exponents = np.outer(_TILTS, support)
        peaks = exponents.max(axis=1)
        tilted = shares * np.exp(exponents - peaks[:, None])
        totals = tilted.sum(axis=1)
        means = tilted @ support / totals
        rates = _TILTS * means - peaks - np.log(totals)
        ratios = np.where(_TILTS == 0, 0.5, divide_or_zero(rates, means**2))
        variances = np.maximum(tilted @ support**2 / totals - means**2, 0)
        span = np.ptp(support)
        lattice_tilts: Floats = np.abs(_TILTS) * span
        lattice_factors: Floats = -np.expm1(-lattice_tilts)
        prefactors = np.sqrt(2 * np.pi * variances) * lattice_factors / span
        return cls(np.maximum.accumulate(means), ratios, prefactors, float(shares @ support**3))

    def compute_evidence(self, sums: Floats, counts: Floats) -> Floats:
        """Return the bound's −log p for positive `sums` of `counts` draws, and 0 for others."""
        return self._compute_rate(np.maximum(sums, 0), counts)

    def compare_with_rest(self, total: float, count: float, row_count: int) -> float:
        """Return the saddlepoint −log p of a sum of `count` of the `row_count` values."""
        counts = np.array([count, max(row_count - count, 0)])
        if total <= 0:
            return 0.0
        log_likelihood_ratio = self._compute_rate(np.array([total, -total]), counts).sum()
        prefactor = np.interp(total / count, self.means, self.prefactors)
        prefactor *= np.sqrt(counts.prod() / row_count)
        bounded_prefactor = max(float(prefactor), 1.0)
        return float(log_likelihood_ratio + np.log(bounded_prefactor))

    def _compute_rate(self, sums: Floats, counts: Floats) -> Floats:
        """Return Chernoff's exponent for `sums` of `counts` draws, by interpolation."""
        means = np.clip(sums / np.maximum(counts, 1), self.means[0], self.means[-1])
        return np.asarray(counts * means**2 * np.interp(means, self.means, self.rates))


def _clip_tails(losses: Floats) -> Floats:
    """Winsorise the extreme `_CLIPPED_SHARE` of the losses on each side of the median.

    Losses equal to the median are not counted, so rare errors among zeros remain.
    """
    ordered = np.sort(losses)
    median = ordered[len(ordered) // 2]
    below_count = np.searchsorted(ordered, median)
    above_count = len(ordered) - np.searchsorted(ordered, median, "right")
    low, high = int(_CLIPPED_SHARE * below_count), int(_CLIPPED_SHARE * above_count)
    min_loss, max_loss = ordered[low], ordered[-1 - high]
    clipped: Floats = losses.clip(min_loss, max_loss)
    return clipped


def _standardize(values: Floats) -> Floats:
    centered = values - values.mean()
    return np.asarray(centered / centered.std())


def get_units(dependence: Dependence) -> Ints | None:
    """Return each row's cluster or block of time, numbered from 0; None for independent rows."""
    codes = dependence.buckets if dependence.kind is DependenceKind.SERIAL else dependence.codes
    return None if codes is None else np.unique_inverse(codes).inverse_indices


def compute_studentized_evidence(terms: Floats, units: Ints | None) -> float:
    """Return −log of a bound on the tail of Student's t for a positive sum of `terms`.

    The variance comes from the terms themselves, summed within `units` if rows are dependent.
    """
    sums = terms if units is None else np.bincount(units, terms)
    sums = sums[sums != 0]
    if sums.sum() <= 0:
        return 0.0
    sums = sums / np.abs(sums).max()
    squared_cosine = float(sums.sum() ** 2 / (len(sums) * (sums @ sums)))
    log_squared_sine = float(np.log1p(-min(squared_cosine, 1 - 1e-12)))
    # Equal terms are no less likely than one pattern of signs.
    max_evidence = len(sums) * float(np.log(2))
    return min(-(len(sums) - 1) / 2 * log_squared_sine, max_evidence)


@dataclass(frozen=True, eq=False)
class LossSample:
    """The losses of the rows on which a metric is defined.

    Attributes
    ----------
    deviations
        (row_count,) weighted deviations of the clipped losses from their mean, with variance 1.
    masses
        (row_count,) each row's share of the variance of a sum, with mean 1, for the search.
    unweighted_tail
        The tail of the clipped losses without their weights.
    correlation
        The correlation of `deviations` within one of `units`.
    signed_losses
        The weighted losses if a slice must also have a positive mean loss, else None.
    """

    deviations: Floats
    masses: Floats
    weights: Floats | None
    tail: TailBound
    unweighted_tail: TailBound
    units: Ints | None
    correlation: float
    signed_losses: Floats | None

    @classmethod
    def from_losses(
        cls, losses: Floats, weights: Floats | None, units: Ints | None, is_signed: bool = False
    ) -> Self | None:
        """Clip and standardise `losses`, and fit their tail bounds; None if they do not vary.

        With `is_signed`, a slice's mean loss must exceed 0 as well as the overall mean.
        """
        if not len(losses):
            return None
        clipped = _clip_tails(losses)
        magnitude = np.abs(clipped).max()
        if np.ptp(clipped) <= _RELATIVE_TOLERANCE * magnitude:
            return None
        clipped /= magnitude
        mean = np.average(clipped, weights=weights)
        deviations, masses = _standardize(clipped), np.ones(len(losses))
        tail = unweighted_tail = TailBound.from_values(deviations)
        row_weights, scale = masses, clipped.std()
        if weights is not None:
            mean_square = np.mean(weights**2)
            row_weights = weights = weights / np.sqrt(mean_square)
            scale = np.std(weights * (clipped - mean))
            deviations, masses = _standardize(weights * (clipped - mean)), (1 + weights**2) / 2
            tail = TailBound.from_values(deviations)
        correlation = 0.0
        if units is not None:
            products, weight_products = (
                np.sum(np.bincount(units, values) ** 2) - values @ values
                for values in (deviations, row_weights)
            )
            ratio = divide_or_zero(products, weight_products)
            correlation = float(np.clip(ratio, 0, 1))
        if is_signed:
            # A slice must exceed both the mean and 0.
            deviations = deviations + row_weights * min(mean, 0) / scale
        signed_losses = row_weights * losses if is_signed else None
        return cls(
            deviations, masses, weights, tail, unweighted_tail, units, correlation, signed_losses
        )

    def test_slice(self, mask: Bools, deviations: Floats | None = None) -> float:
        """Return the slice's evidence: the least under each null hypothesis that applies.

        `deviations` replaces the sample's own, such as by what other slices leave unexplained.
        """
        deviations = self.deviations if deviations is None else deviations
        total, row_count = float(deviations @ mask), len(mask)
        evidence = self.tail.compare_with_rest(total, int(np.count_nonzero(mask)), row_count)
        if self.weights is None and self.units is None and self.signed_losses is None:
            return evidence
        weights = np.ones(row_count) if self.weights is None else self.weights
        contrast = mask - np.average(mask, weights=weights)
        coefficients = contrast * weights
        variance = coefficients @ coefficients
        if variance <= 0:
            return 0.0
        if self.weights is not None:
            # Weights may follow the features. Match the variance and the skewness of the sum.
            relative = weights[mask] / weights[mask].max()
            count = np.sum(relative**2) ** 3 / np.sum(relative**3) ** 2
            scaled_total = total * np.sqrt(count * (1 - count / row_count) / variance)
            evidence = min(
                evidence, self.unweighted_tail.compare_with_rest(scaled_total, count, row_count)
            )
        if self.units is not None:
            unit_variance = np.sum(np.bincount(self.units, coefficients) ** 2)
            evidence /= 1 + self.correlation * max(unit_variance / variance - 1, 0)
            evidence = min(
                evidence, compute_studentized_evidence(contrast * deviations, self.units)
            )
        if self.signed_losses is not None:
            terms = self.signed_losses * mask
            evidence = min(evidence, compute_studentized_evidence(terms, self.units))
        return float(evidence)
