"""Attribution of a noisy outcome, without sharing the target row's noise among its features.

Cohort Shapley ends at the mean of the full cohort, which is often the target row alone, so the
features receive that row's noise. Leaving the row out substitutes the noise of a few neighbours.
Here the other rows' outcomes are regressed on their similarity to the target, keeping only the
significant terms, and the fitted values are attributed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtri, fdtrc

from xi_widgets.core.attribution.cohort import MAX_AUTO_EXACT_FEATURES, compute_cohort_values
from xi_widgets.core.attribution.similarity import (
    DenseDissimilarity,
    DenseLevels,
    Levels,
    SparseDissimilarity,
    sum_dissimilar_rows,
)
from xi_widgets.core.dependence import INDEPENDENT, Dependence
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints, compute_offsets, divide_or_zero
from xi_widgets.utils.histogram import count_indices
from xi_widgets.utils.parallel import map_threads

# The probability of any false term, split evenly between single features and pairs.
_ALPHA = 0.05
# Variances below this fraction of their initial value are rounding error.
_RELATIVE_TOLERANCE = 1e-10
# The number of nearest rows on which the fits with and without products are compared.
_MIN_NEAREST_ROW_COUNT = 30

type _Dissimilarity = DenseDissimilarity | SparseDissimilarity


class _Sums(NamedTuple):
    """Σw, Σwy, Σw², Σw²y and Σw²y² by group of rows, for weights w and outcomes y."""

    w: Floats
    wy: Floats
    w2: Floats
    w2y: Floats
    w2y2: Floats


class _Patterns(NamedTuple):
    """The distinct (features, patterns) dissimilarity `masks`, and the sums of their rows.

    `bucket_sums` is (2, patterns, buckets) Σw and Σwy, or None for independent rows.
    """

    masks: Array
    sums: _Sums
    bucket_sums: Floats | None

    def center(self, terms: Array) -> Floats:
        """Subtract the weighted mean from each of the (terms, patterns) `terms`."""
        return np.asarray(terms - (terms @ self.sums.w / self.sums.w.sum())[:, None])

    def compute_squared_residuals(self, fitted: Floats) -> Floats:
        """Return each pattern's Σw²(y − fitted)²."""
        return self.sums.w2y2 - 2 * fitted * self.sums.w2y + fitted**2 * self.sums.w2

    def compute_statistics(self, terms: Floats, fitted: Floats) -> Floats:
        """Return the χ² of each centred term against the residuals of `fitted`."""
        sums, squares = self.sums, terms**2
        squared_residuals = self.compute_squared_residuals(fitted)
        statistics = _compute_chi_square(
            terms @ (sums.wy - fitted * sums.w),
            squares @ sums.w2,
            squares @ squared_residuals,
            squared_residuals.sum() / sums.w2.sum(),
        )
        if self.bucket_sums is not None:
            w, wy = self.bucket_sums
            bucket_scores = terms @ (wy - fitted[:, None] * w)
            statistics = np.minimum(statistics, _compute_bucket_chi_square(bucket_scores))
        return np.where(squares @ sums.w > _RELATIVE_TOLERANCE * sums.w.sum(), statistics, 0)


class _Fit(NamedTuple):
    """The fitted value of each pattern, and the mask of the features that the fit uses."""

    values: Floats
    is_used: Bools


def attribute_outcomes(
    blocks: Sequence[Levels],
    outcomes: Sequence[Floats],
    target: int,
    weights: Floats | None = None,
    dependence: Dependence = INDEPENDENT,
) -> Floats:
    """Return the (outcomes, features) attributions of row `target`, which ignore its own outcome.

    They sum to the deviation from the mean that the other rows predict for it. A feature with no
    significant effect gets 0. The candidates are the `MAX_AUTO_EXACT_FEATURES` features with the
    most significant marginal effects. Rows of the target's cluster or time share its noise, and
    are left out with it.
    """
    feature_count = sum(block.feature_count for block in blocks)
    values = np.zeros((len(outcomes), feature_count))
    codes = np.arange(len(outcomes[0])) if dependence.codes is None else dependence.codes
    is_other = codes != codes[target]
    ranges = {
        index: (low, high)
        for index, outcome in enumerate(outcomes)
        if (low := outcome.min(where=is_other, initial=np.inf))
        < (high := outcome.max(where=is_other, initial=-np.inf))
    }
    if not ranges:
        return values
    # w and w², then each outcome's wy, w²y and w²y².
    row_terms = np.empty((2 + 3 * len(ranges), len(is_other)))
    w = np.multiply(is_other, 1.0 if weights is None else weights, out=row_terms[0])
    np.square(w, out=row_terms[1])
    term_indices = {
        index: [0, 2 + 3 * i, 1, 3 + 3 * i, 4 + 3 * i] for i, index in enumerate(ranges)
    }
    for index, (low, high) in ranges.items():
        _, wy, _, w2y, w2y2 = (row_terms[i] for i in term_indices[index])
        mean = np.multiply(w, outcomes[index], out=wy).sum() / w.sum()
        ranges[index] = low - mean, high - mean
        np.subtract(outcomes[index], mean, out=wy)
        wy *= w
        wy /= high - low
        np.multiply(w, wy, out=w2y)
        np.square(wy, out=w2y2)

    dissimilarities = [block.compare_to(np.array([target])) for block in blocks]
    candidates = dict.fromkeys(ranges, np.arange(feature_count))
    if feature_count > MAX_AUTO_EXACT_FEATURES:
        totals, sums = row_terms.sum(axis=1), sum_dissimilar_rows(dissimilarities, row_terms)
        for index, terms in term_indices.items():
            statistics = _compute_marginal_statistics(_Sums(*sums[terms]), _Sums(*totals[terms]))
            order = np.argsort(-statistics, stable=True)
            candidates[index] = np.sort(order[:MAX_AUTO_EXACT_FEATURES])
    min_weight = _RELATIVE_TOLERANCE * w.min(where=w > 0, initial=np.inf)

    def attribute(index: int) -> None:
        terms = [row_terms[i] for i in term_indices[index]]
        features = candidates[index]
        patterns = _sum_by_pattern(dissimilarities, blocks, features, terms, dependence.buckets)
        values[index, features] = _attribute_patterns(
            patterns, *ranges[index], feature_count, min_weight
        )

    map_threads(attribute, list(ranges), "Fitting effects")
    return values


def _attribute_patterns(
    patterns: _Patterns, low: float, high: float, feature_count: int, min_weight: float
) -> Floats:
    """Return the attribution of each feature of `patterns`, tested as one of `feature_count`.

    The centred outcome ranges from `low` to `high`; in `patterns` it is divided by that range.
    """
    values, scale = np.zeros(len(patterns.masks)), high - low
    threshold = chdtri(1, _ALPHA / 2 / feature_count)
    fits = _fit_significant_terms(patterns, threshold)
    fitted, is_used = _select_fit(fits, patterns, low / scale, high / scale)
    # A proxy of a fitted feature shares its effect, as it does in cohort Shapley.
    singles = patterns.center(patterns.masks)
    is_used |= patterns.compute_statistics(singles, np.zeros_like(fitted)) > threshold
    if not is_used.any():
        return values
    # Pattern 0 is the target's, and may hold no other row.
    pattern_weights = np.maximum(patterns.sums.w, min_weight)
    levels = DenseLevels(patterns.masks[is_used], lambda level: (level, level))
    shapley_values = compute_cohort_values(
        [levels], scale * fitted[None], np.array([0]), exact=True, weights=pattern_weights
    ).values[0, :, 0]
    # A sum of effects can leave the outcome's range, as with a share above 1.
    total = shapley_values.sum()
    clipped_total = np.clip(total, low, high)
    values[is_used] = shapley_values * (clipped_total / total if total else 1)
    return values


def _compute_chi_square(
    scores: Floats, squared_weight_sums: Floats, squared_residual_sums: Floats, variance: float
) -> Floats:
    """Return each contrast's squared score over its pooled or sandwich variance, if larger.

    The pooled variance is too small for a few rows that include an outlier or a rare class, and
    the sandwich variance for a few rows that include none.
    """
    return divide_or_zero(
        scores**2, np.maximum(variance * squared_weight_sums, squared_residual_sums)
    )


def _compute_bucket_chi_square(scores: Floats) -> Floats:
    """Return the χ² with the p-value of a t-test that each row of (terms, buckets) has mean 0."""
    bucket_count = scores.shape[1]
    if bucket_count < 2:
        return np.zeros(len(scores))
    squared_means = scores.mean(axis=1) ** 2
    variances = np.maximum(scores.var(axis=1, ddof=1), _RELATIVE_TOLERANCE * squared_means)
    f_statistics = divide_or_zero(bucket_count * squared_means, variances)
    return np.asarray(chdtri(1, fdtrc(1, bucket_count - 1, f_statistics)))


def _compute_marginal_statistics(dissimilar: _Sums, total: _Sums) -> Floats:
    """Return each feature's χ² for the contrast of its `dissimilar` rows with the others."""
    share = dissimilar.w / total.w
    statistics = _compute_chi_square(
        dissimilar.wy,
        (1 - share) ** 2 * dissimilar.w2 + share**2 * (total.w2 - dissimilar.w2),
        (1 - share) ** 2 * dissimilar.w2y2 + share**2 * (total.w2y2 - dissimilar.w2y2),
        float(total.w2y2 / total.w2),
    )
    return np.where(share * (1 - share) > _RELATIVE_TOLERANCE, statistics, 0)


def _sum_by_pattern(
    dissimilarities: Sequence[_Dissimilarity],
    blocks: Sequence[Levels],
    features: Ints,
    row_terms: Sequence[Floats],
    buckets: Ints | None,
) -> _Patterns:
    """Group the rows by their dissimilarity in `features`."""
    offsets = compute_offsets(np.array([block.feature_count for block in blocks]))
    keys = np.zeros(len(row_terms[0]), np.min_scalar_type((1 << len(features)) - 1))
    for feature in features[::-1]:
        index = np.searchsorted(offsets, feature, side="right") - 1
        keys += keys
        keys += dissimilarities[index].compute_feature_mask(feature - offsets[index])
    keys = keys.astype(np.int32)
    is_present = count_indices(keys, None, 1 << len(features)) > 0
    unique_keys = np.flatnonzero(is_present)
    masks = (unique_keys >> np.arange(len(features))[:, None] & 1).astype(np.uint8)
    sums = _Sums(*(count_indices(keys, t, len(is_present))[unique_keys] for t in row_terms))
    if buckets is None:
        return _Patterns(masks, sums, None)
    indices = (is_present.cumsum() - 1)[keys]
    bucket_sums = np.zeros((2, len(unique_keys), int(buckets.max()) + 1))
    for table, terms in zip(bucket_sums, row_terms[:2], strict=True):
        np.add.at(table, (indices, buckets), terms)
    return _Patterns(masks, sums, bucket_sums[..., bucket_sums[0].any(axis=0)])


def _fit_significant_terms(patterns: _Patterns, threshold: float) -> list[_Fit]:
    """Return the last additive fit of a forward selection, if products follow, and the final fit.

    A single feature enters if its χ² exceeds `threshold`. Products of two features are tested when
    no single feature is left. Each selected term is projected out of the remaining ones.
    """
    sums, feature_count = patterns.sums, len(patterns.masks)
    singles = patterns.center(patterns.masks)
    first, second = np.triu_indices(feature_count, 1)
    terms = np.empty((feature_count + len(first), len(sums.w)))
    terms[:feature_count], products = singles, terms[feature_count:]
    for product, left, right in zip(products, first, second, strict=True):
        np.multiply(singles[left], singles[right], out=product)
    products -= (products @ sums.w / sums.w.sum())[:, None]
    term_features = [*([feature] for feature in range(feature_count)), *np.c_[first, second]]
    stages = [
        (0, feature_count, threshold),
        (feature_count, len(terms), chdtri(1, _ALPHA / 2 / max(len(first), 1))),
    ]
    fitted, is_used = np.zeros(len(sums.w)), np.zeros(feature_count, dtype=bool)

    def find_next_term() -> int | None:
        squared_error = patterns.compute_squared_residuals(fitted).sum()
        if squared_error <= _RELATIVE_TOLERANCE * sums.w2y2.sum():
            return None
        for start, stop, min_statistic in stages:
            statistics = patterns.compute_statistics(terms[start:stop], fitted)
            if statistics.max(initial=0) > min_statistic:
                return start + int(statistics.argmax())
        return None

    fits: list[_Fit] = []
    while (index := find_next_term()) is not None:
        if index >= feature_count and not fits:
            fits.append(_Fit(fitted.copy(), is_used.copy()))
        term = terms[index] / np.sqrt(terms[index] ** 2 @ sums.w)
        fitted += (term @ sums.wy) * term
        for remaining, projection in zip(terms, terms @ (term * sums.w), strict=True):
            remaining -= projection * term
        is_used[term_features[index]] = True
    return [*fits, _Fit(fitted, is_used)]


def _select_fit(fits: list[_Fit], patterns: _Patterns, low: float, high: float) -> _Fit:
    """Return the fit, clipped to [low, high], with the least squared error near the target.

    Where effects saturate, products fit most rows but extrapolate to the wrong sign at the target.
    """
    sums = patterns.sums
    distances = patterns.masks[fits[-1].is_used].sum(axis=0, dtype=np.intp)
    w, w2 = (np.bincount(distances, terms).cumsum() for terms in (sums.w, sums.w2))
    is_near = distances <= np.count_nonzero(divide_or_zero(w**2, w2) < _MIN_NEAREST_ROW_COUNT)

    def compute_error(fit: _Fit) -> float:
        values = fit.values.clip(low, high)
        return float((values**2 * sums.w - 2 * values * sums.wy)[is_near].sum())

    return min(fits, key=compute_error)
