"""Metrics and their variances (by the delta method) from sums that add up across row batches."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import Self

import numpy as np

from xi_widgets.core.dependence import Dependence, DependenceKind
from xi_widgets.core.stats.metrics import BALANCED_ACCURACY, R2, Metric, MetricInputs
from xi_widgets.core.stats.robust_covariance import estimate_bucket_covariance
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero

# A sum of squared deviations below this fraction of the sum of squares is rounding error.
_MIN_RELATIVE_VARIANCE = 1e-13


@dataclass(frozen=True, eq=False)
class Estimate:
    """A metric in each of several sets of rows, before `Metric.transform`. Arrays are (set_count,).

    Attributes
    ----------
    independent_variance, variance
        The sampling variance if the rows were independent, and allowing for their dependence.
    sample_size
        The effective number of independent, equally weighted rows that the metric averages.
    bucket_degrees
        The degrees of freedom of the variance between buckets; infinite for independent rows.
    class_count
        The number of classes that a macro average covers; else 1.
    bucket_influence
        (set_count, bucket_count): each bucket's contribution to the error of `value`.
    third_moment
        The third central moment of `value` for independent rows; 0 for a proportion.
    """

    value: Floats
    independent_variance: Floats
    variance: Floats
    sample_size: Floats
    bucket_degrees: Floats
    class_count: Ints
    bucket_influence: Floats
    third_moment: Floats

    @classmethod
    def from_influence(
        cls,
        value: Floats,
        independent_variance: Floats,
        sample_size: Floats,
        class_count: Ints,
        bucket_influence: Floats,
        bucket_sizes: Floats,
        kind: DependenceKind,
        third_moment: Floats | None = None,
    ) -> Self:
        """Build an estimate, with the variance between buckets taken from `bucket_influence`.

        Dependence may increase `independent_variance`, but never decreases it.
        """
        variance = independent_variance = np.maximum(independent_variance, 0)
        degrees = np.full(len(value), np.inf)
        if kind is not DependenceKind.INDEPENDENT:
            robust = estimate_bucket_covariance(bucket_influence[..., None], bucket_sizes, kind)
            variance = np.maximum(variance, robust.covariance[:, 0, 0])
            # Satterthwaite's approximation: few degrees remain if few buckets hold the errors.
            squares = bucket_influence**2
            shares = divide_or_zero(squares, squares.sum(axis=1, keepdims=True))
            concentration = np.maximum(np.sum(shares**2, axis=1), 1 / kind.bucket_count)
            degrees = np.minimum(robust.degrees_of_freedom, 1 / concentration)
        return cls(
            value,
            independent_variance,
            variance,
            sample_size,
            degrees,
            class_count,
            bucket_influence,
            np.zeros(len(value)) if third_moment is None else third_moment,
        )

    @property
    def skewness(self) -> Floats:
        """The skewness of `value`: that of a row, divided by the root of `sample_size`."""
        return np.clip(divide_or_zero(self.third_moment, self.independent_variance**1.5), -1, 1)

    @property
    def degrees_of_freedom(self) -> Floats:
        """The smaller of `sample_size` − 1 and `bucket_degrees`, at least 0, for Student's t."""
        degrees: Floats = np.minimum(self.sample_size - 1, self.bucket_degrees)
        return np.maximum(degrees, 0)


@dataclass(frozen=True, eq=False)
class TermSums:
    """Weighted sums of a metric's terms t, by set of rows and by class of a macro average.

    Attributes
    ----------
    bucket_sums
        (set_count, class_count, bucket_count, term_count): Σ w t. The last term is the denominator.
    products
        (set_count, class_count, term_count, term_count): Σ w² t tᵀ.
    triple_products
        `products` with one more axis of terms: Σ w³ t ⊗ t ⊗ t. Zeros for a proportion, whose
        interval does not use them.
    """

    bucket_sums: Floats
    products: Floats
    triple_products: Floats

    @property
    def sums(self) -> Floats:
        """`bucket_sums`, summed over the buckets."""
        return np.asarray(self.bucket_sums.sum(axis=2))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.bucket_sums + other.bucket_sums,
            self.products + other.products,
            self.triple_products + other.triple_products,
        )

    def sum_sets(self) -> Self:
        """Return the sums of the union of all sets."""
        return self._map_arrays(lambda values: values.sum(axis=0, keepdims=True))

    def sum_other_sets(self) -> Self:
        """Return the sums of each set's complement. Unlike subtraction, this keeps zeros exact."""

        def sum_others(values: Floats) -> Floats:
            others = np.zeros_like(values)
            others[1:] += np.cumsum(values[:-1], axis=0)
            others[:-1] += np.cumsum(values[:0:-1], axis=0)[::-1]
            return others

        return self._map_arrays(sum_others)

    def _map_arrays(self, function: Callable[[Floats], Floats]) -> Self:
        return type(self)(*map(function, (self.bucket_sums, self.products, self.triple_products)))


def sum_terms(
    metric: Metric, inputs: MetricInputs, dependence: Dependence, codes: Ints, set_count: int
) -> TermSums:
    """Sum the terms of any metric but ROC AUC over the rows with each of `set_count` codes."""
    terms, class_codes, class_count = _compute_weighted_terms(metric, inputs)
    if class_count > 1:
        codes = codes * class_count + class_codes
    code_count, bucket_count = set_count * class_count, dependence.kind.bucket_count
    buckets = codes if dependence.buckets is None else codes * bucket_count + dependence.buckets
    sums = np.stack([_sum_by_code(buckets, t, code_count * bucket_count) for t in terms], axis=-1)
    products = np.empty((code_count, len(terms), len(terms)))
    for i, j in combinations_with_replacement(range(len(terms)), 2):
        products[:, i, j] = products[:, j, i] = _sum_by_code(codes, terms[i] * terms[j], code_count)
    triple_products = np.zeros((*products.shape, len(terms)))
    if not metric.is_proportion:
        for i, j, k in combinations_with_replacement(range(len(terms)), 3):
            totals = _sum_by_code(codes, terms[i] * terms[j] * terms[k], code_count)
            for first, second, third in permutations([i, j, k], 3):
                triple_products[:, first, second, third] = totals
    return TermSums(
        sums.reshape(set_count, class_count, bucket_count, -1),
        products.reshape(set_count, class_count, len(terms), -1),
        triple_products.reshape(set_count, class_count, *triple_products.shape[1:]),
    )


def _sum_by_code(codes: Ints, values: Floats, code_count: int) -> Floats:
    """Return the sum of `values` for each code. `np.bincount` is slowest with a single code."""
    if code_count == 1:
        return np.asarray(values.sum(dtype=np.float64, keepdims=True))
    return np.asarray(np.bincount(codes, values, code_count))


def estimate_from_sums(metric: Metric, term_sums: TermSums, kind: DependenceKind) -> Estimate:
    """Return the metric in each set; NaN where it is undefined."""
    sums = term_sums.sums
    value, gradient = _linearize(metric, sums)
    weights = sums[..., -1]
    class_count = np.count_nonzero(weights, axis=1)
    inverse_sizes = divide_or_zero(term_sums.products[..., -1, -1], weights**2)
    return Estimate.from_influence(
        value,
        np.einsum("sci,scij,scj->s", gradient, term_sums.products, gradient),
        divide_or_zero(class_count**2, inverse_sizes.sum(axis=1)),
        class_count,
        np.einsum("sci,scbi->sb", gradient, term_sums.bucket_sums),
        divide_or_zero(term_sums.bucket_sums[..., -1], weights[..., None]).sum(axis=1),
        kind,
        np.einsum("sci,scj,sck,scijk->s", gradient, gradient, gradient, term_sums.triple_products),
    )


def compute_row_influence(metric: Metric, inputs: MetricInputs, sums: Floats) -> Floats:
    """Return each row's contribution to the metric's error, given the `sums` of all rows."""
    terms, class_codes, _ = _compute_weighted_terms(metric, inputs)
    gradient = _linearize(metric, sums)[1][0]
    return np.asarray(sum(term * gradient[class_codes, i] for i, term in enumerate(terms)))


def _compute_weighted_terms(
    metric: Metric, inputs: MetricInputs
) -> tuple[list[Floats], Ints | int, int]:
    """Return the rows' terms, their classes in a macro average, and the number of such classes."""
    class_codes: Ints | int = 0
    class_count = 1
    # Compared by name, since Dask workers receive copies.
    if metric.name == R2.name:
        terms = [inputs.errors**2, inputs.y_true**2, inputs.y_true, inputs.ones]
    elif metric.name == BALANCED_ACCURACY.name:
        terms = [np.asarray(inputs.y_true == inputs.y_pred, dtype=np.float64), inputs.ones]
        class_codes, class_count = inputs.y_true, inputs.class_count
    else:
        assert metric.compute_terms is not None
        terms = list(metric.compute_terms(inputs))
    if inputs.weights is not None:
        terms = [term * inputs.weights for term in terms]
    return terms, class_codes, class_count


def _linearize(metric: Metric, sums: Floats) -> tuple[Floats, Floats]:
    """Return the metric and its gradient in the (set_count, class_count, term_count) `sums`."""
    if metric.name == R2.name:
        error, squares, total, weight = np.moveaxis(sums, -1, 0)
        mean = divide_or_zero(total, weight)
        deviation = squares - mean * total
        deviation = np.where(deviation > _MIN_RELATIVE_VARIANCE * squares, deviation, np.nan)
        ratio = error / deviation
        gradient = np.stack([-np.ones_like(ratio), ratio, -2 * mean * ratio, mean**2 * ratio], -1)
        return 1 - ratio[:, 0], np.nan_to_num(gradient / deviation[..., None])
    numerator, denominator = np.moveaxis(sums, -1, 0)
    ratios = divide_or_zero(numerator, denominator)
    class_count = np.count_nonzero(denominator, axis=1)
    scale = divide_or_zero(1.0, denominator * class_count[:, None])
    value = ratios.sum(axis=1) / np.where(class_count > 0, class_count, np.nan)
    return value, np.stack([scale, -ratios * scale], axis=-1)
