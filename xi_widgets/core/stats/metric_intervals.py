"""95% confidence intervals for metrics and their differences, and the test between two groups."""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy import special

from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.metric_estimates import Estimate
from xi_widgets.core.stats.metrics import BIAS, R2, Metric
from xi_widgets.core.stats.robust_covariance import sum_windows
from xi_widgets.utils.arrays import Floats, divide_or_zero

_TAIL_PROBABILITY = 0.025
# Values this close, relative to the larger, differ only by rounding error.
_RELATIVE_TOLERANCE = 1e-9
# A sample that lacks the largest errors underestimates their size too. Without this factor, the
# interval of the RMSE covers only 90% for errors from Student's t with 5 degrees of freedom.
_EXTREME_ROW_FACTOR = 3


@dataclass(frozen=True, eq=False)
class Interval:
    """Estimates with their bounds, which are infinite where the rows set no limit."""

    value: Floats
    low: Floats
    high: Floats


def compute_interval(metric: Metric, estimate: Estimate, overall: Estimate) -> Interval:
    """Return the metric's values and bounds. `overall` is its estimate on all rows."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if metric.is_proportion:
            low, high = _bound_proportion(estimate)
            # A class that these rows lack could contribute anything from 0 to 1 to a macro average.
            present_share = divide_or_zero(estimate.class_count, overall.class_count)
            low, high = low * present_share, high * present_share + (1 - present_share)
        elif metric is BIAS:
            low, high = _bound_mean(estimate, overall)
        elif metric is R2:
            typical_loss = (1 - overall.value) * (estimate.value == 1)
            # The delta method omits the noise of the target's variance in a sample of few rows.
            inflation = (estimate.sample_size / np.maximum(estimate.sample_size - 2, 1)) ** 2
            inflated = replace(
                estimate,
                variance=estimate.variance * inflation,
                third_moment=-estimate.third_moment,
            )
            ratio_low, ratio_high = _bound_loss(1 - estimate.value, inflated, typical_loss)
            low, high = 1 - ratio_high, 1 - ratio_low
        else:
            # A group without a misclassified row says nothing about the loss of one. The scale
            # of a regressor's errors, however, may differ between groups.
            typical_loss = _compute_loss_step(overall.value, overall) * overall.sample_size
            applies = (not metric.task.is_numeric) | (estimate.value == 0)
            low, high = _bound_loss(estimate.value, estimate, typical_loss * applies)
    value = estimate.value
    # These propagate NaN from an undefined value.
    bounds = value, np.minimum(low, value), np.maximum(high, value)
    return Interval(*map(metric.transform, bounds))


def subtract_intervals(first: Interval, second: Interval, correlation: Floats) -> Interval:
    """Return the interval of `first` − `second`, combining the margins on each side.

    This is the method of variance estimates recovery (Zou and Donner 2008).
    """

    def combine_margins(a: Floats, b: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            margin = np.hypot(a - b, np.sqrt(2 * (1 - correlation) * a) * np.sqrt(b))
        return np.where(np.isinf(a + b), np.inf, margin)

    value = first.value - second.value
    return Interval(
        value,
        value - combine_margins(first.value - first.low, second.high - second.value),
        value + combine_margins(first.high - first.value, second.value - second.low),
    )


def correlate_influence(first: Floats, second: Floats, kind: DependenceKind) -> Floats:
    """Return the correlation of two estimates from their influence by row or bucket (last axis)."""
    first, second = (sum_windows(values, kind, axis=-1) for values in (first, second))
    norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.asarray(np.clip(divide_or_zero(np.sum(first * second, axis=-1), norms), -1, 1))


def add_discordant_rows(correlation: Floats, first: Estimate, second: Estimate) -> Floats:
    """Return the correlation of paired proportions after one more disagreement in each direction.

    Otherwise two models that happen to agree on every row would have almost no interval.
    """
    scale = np.sqrt(first.variance * second.variance) * first.sample_size * second.sample_size
    lower_bound: Floats = np.minimum(correlation, 0)
    reduced: Floats = correlation - divide_or_zero(1.0, scale)
    return np.maximum(reduced, lower_bound)


def correlate_disjoint_sets(first: Estimate, second: Estimate, kind: DependenceKind) -> Floats:
    """Return the correlation of estimates on disjoint rows, which may share clusters or times."""
    if kind is DependenceKind.INDEPENDENT:
        return np.zeros(len(first.value))
    return correlate_influence(first.bucket_influence, second.bucket_influence, kind)


def compute_difference_p_values(
    group: Estimate, rest: Estimate, overall: Estimate, correlation: Floats
) -> Floats:
    """Return the two-sided p-values of a t-test of `group` against `rest`; NaN where impossible.

    With skewed losses, separate variances are too small in a group that lacks an extreme row, and
    the pooled variance in one that has it. The test uses the larger of the two.
    """
    covariance = correlation * np.sqrt(group.variance * rest.variance)
    separate = group.variance + rest.variance - 2 * covariance
    # The pooled variance has the design effect of dependent rows, less the part that cancels.
    retained = divide_or_zero(separate, group.variance + rest.variance)
    row_variance = np.maximum(overall.independent_variance, overall.variance * retained)
    inverse_size = divide_or_zero(1.0, group.sample_size) + divide_or_zero(1.0, rest.sample_size)
    pooled = row_variance * overall.sample_size * inverse_size
    degrees = np.minimum(group.degrees_of_freedom, rest.degrees_of_freedom)
    is_equal = np.isclose(group.value, rest.value, rtol=_RELATIVE_TOLERANCE, atol=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.abs(group.value - rest.value) / np.sqrt(np.maximum(separate, pooled))
    # Macro averages over different classes are different quantities.
    is_testable = (degrees > 0) & (group.class_count == rest.class_count)
    degrees, t = np.where(is_testable, degrees, 1), np.where(is_equal, 0, t)
    p_values: Floats = 2 * special.stdtr(degrees, -t)
    return np.where(is_testable, p_values, np.nan)


def _compute_t_quantile(degrees: Floats) -> Floats:
    """Return the two-sided critical value of Student's t; infinite for 0 degrees of freedom."""
    quantile: Floats = special.stdtrit(np.where(degrees > 0, degrees, 1), 1 - _TAIL_PROBABILITY)
    return np.where(degrees > 0, quantile, np.inf)


def _compute_skewness_margin(skewness: Floats) -> Floats:
    """Return the increase in the upper critical value for an estimate with this `skewness`.

    This is the first Cornish–Fisher term of a studentised mean (Johnson 1978). It is never used to
    shorten the other side, since the skewness is itself uncertain.
    """
    z = float(special.ndtri(_TAIL_PROBABILITY))
    return np.maximum(skewness, 0) * (2 * z**2 + 1) / 6


def _bound_proportion(estimate: Estimate) -> tuple[Floats, Floats]:
    """Return Clopper–Pearson bounds at the effective sample size (Korn and Graubard 1998)."""
    p = np.clip(estimate.value, 0, 1)
    # A proportion of 0 or 1 has no variance from which to estimate the effect of clusters.
    is_extreme = np.minimum(p, 1 - p) < _RELATIVE_TOLERANCE
    size = np.where(is_extreme, estimate.bucket_degrees + 1, p * (1 - p) / estimate.variance)
    size = np.minimum(size, estimate.sample_size)
    size *= (special.ndtri(_TAIL_PROBABILITY) / _compute_t_quantile(estimate.bucket_degrees)) ** 2
    successes, failures = size * p, size * (1 - p)
    low = special.betaincinv(successes, failures + 1, _TAIL_PROBABILITY)
    high = special.betaincinv(successes + 1, failures, 1 - _TAIL_PROBABILITY)
    return np.where(successes > 0, low, 0), np.where(failures > 0, high, 1)


def _bound_mean(estimate: Estimate, overall: Estimate) -> tuple[Floats, Floats]:
    """Return Student's bounds, extended for skewness. Rows with one value borrow the variance.

    A few rows that lack the long tail do not show it, so the skewness of all rows counts too.
    """
    size = estimate.sample_size
    is_constant = estimate.variance * size <= _RELATIVE_TOLERANCE**1.5 * estimate.value**2
    borrowed = overall.variance * overall.sample_size / size
    variance = np.where(is_constant, borrowed, estimate.variance * size / (size - 1))
    degrees = estimate.degrees_of_freedom
    pooled = np.clip(overall.skewness * np.sqrt(overall.sample_size / size), -1, 1)

    def compute_margin(sign: int) -> Floats:
        skewness = np.maximum(sign * estimate.skewness, sign * pooled)
        quantile = _compute_t_quantile(degrees) + _compute_skewness_margin(skewness)
        margin: Floats = np.where(degrees > 0, quantile * np.sqrt(variance), np.inf)
        return margin

    return estimate.value - compute_margin(-1), estimate.value + compute_margin(1)


def _compute_loss_step(loss: Floats, estimate: Estimate) -> Floats:
    """Return the increase in the mean loss from one more row, drawn in proportion to its loss."""
    return divide_or_zero(estimate.variance, loss) + divide_or_zero(loss, estimate.sample_size)


def _bound_loss(loss: Floats, estimate: Estimate, min_row_loss: Floats) -> tuple[Floats, Floats]:
    """Return Student's bounds for the logarithm of a non-negative, right-skewed mean.

    As in Fay and Feuer (1997), the upper bound allows for one more row with a large loss, here at
    least `min_row_loss`. The lower bound allows for one more row with none.
    """
    size, degrees = estimate.sample_size, estimate.degrees_of_freedom
    t = _compute_t_quantile(degrees)
    low = loss * np.exp(-t * np.sqrt(divide_or_zero(estimate.variance, loss**2) + 1 / size**2))
    step = np.maximum(_EXTREME_ROW_FACTOR * _compute_loss_step(loss, estimate), min_row_loss / size)
    relative_error = divide_or_zero(np.sqrt(estimate.variance + step**2), loss + step)
    # The skewness includes the additional row too.
    variance = estimate.independent_variance
    skewness = divide_or_zero(
        estimate.skewness * variance**1.5 + step**3, (variance + step**2) ** 1.5
    )
    high = (loss + step) * np.exp((t + _compute_skewness_margin(skewness)) * relative_error)
    return np.where(degrees > 0, low, 0), np.where(degrees > 0, high, np.inf)
