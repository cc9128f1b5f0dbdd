"""Exact chance for unweighted labels: a cell's class count under permutation is hypergeometric."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from scipy.special import gammaln

from xi_widgets.utils.arrays import (
    Array,
    Floats,
    Ints,
    compute_offsets,
    expand_offsets,
    make_chunk_slices,
    sum_groups,
)


def compute_l1_chance(class_counts: Floats, cell_row_counts: Ints) -> Floats:
    """Return each cell's expected L1 term under permutation.

    For a cell of n rows and a class of M among N, with m = nM // N + 1, the hypergeometric mean
    absolute deviation gives the term 2m(N − M − n + m) · pmf(m) / N².
    """
    row_count = round(class_counts.sum())
    unique_counts, multiplicities = _tabulate_class_counts(class_counts)
    terms = np.empty(len(cell_row_counts))
    for part in make_chunk_slices(len(cell_row_counts), len(unique_counts)):
        n = cell_row_counts[part, None]
        m = n * unique_counts // row_count + 1
        log_pmf = (
            _compute_log_binomial(unique_counts, m)
            + _compute_log_binomial(row_count - unique_counts, n - m)
            - _compute_log_binomial(row_count, n)
        )
        terms[part] = (
            (2.0 * m * (row_count - unique_counts - n + m) * np.exp(log_pmf))
            @ multiplicities
            / row_count**2
        )
    return terms


def compute_additive_chance(
    class_terms: Callable[[Floats, Floats], Floats], class_counts: Floats, cell_row_counts: Ints
) -> Floats:
    """Return each cell's expected term, for a separation that sums `class_terms` over classes."""
    row_count = round(class_counts.sum())
    unique_counts, multiplicities = _tabulate_class_counts(class_counts)
    terms = np.empty(len(cell_row_counts))
    for part in make_chunk_slices(len(cell_row_counts), 16 * len(unique_counts)):
        n, class_size = (
            a.ravel() for a in np.broadcast_arrays(cell_row_counts[part, None], unique_counts)
        )
        count, pmf, offsets = tabulate_distributions(n, class_size, row_count)
        distribution_index = expand_offsets(offsets)
        support_terms = class_terms(
            class_size[distribution_index] / row_count, count / n[distribution_index]
        )
        means = sum_groups(pmf * support_terms, offsets) / sum_groups(pmf, offsets)
        terms[part] = (
            means.reshape(-1, len(unique_counts))
            @ multiplicities
            * cell_row_counts[part]
            / row_count
        )
    return terms


def tabulate_distributions(n: Ints, class_size: Ints, row_count: int) -> tuple[Ints, Floats, Ints]:
    """Return the (counts, pmf, offsets) of a class's count in `n` of `row_count` rows.

    A wide support is strided, so divide a sum over it by the sum of its pmf.
    """
    count, offsets = _compute_support(n, class_size, row_count)
    index = expand_offsets(offsets)
    # Each count takes six log-factorials, so with many counts a table of all is less work.
    log_factorial: Callable[[Any], Floats] = _compute_log_factorial
    if 6 * len(count) > row_count:
        log_factorial = _compute_log_factorial(np.arange(row_count + 1)).take
    log_pmf = _compute_log_binomial(class_size[index], count, log_factorial)
    log_pmf += _compute_log_binomial(row_count - class_size[index], n[index] - count, log_factorial)
    return count, np.exp(log_pmf - _compute_log_binomial(row_count, n)[index]), offsets


def _tabulate_class_counts(class_counts: Floats) -> tuple[Ints, Floats]:
    """Return the distinct positive integer counts, and how many classes have each.

    A fractional count, as summed probabilities give, is interpolated between its neighbours.
    """
    lower, fraction = np.divmod(class_counts.round(9), 1)
    counts, shares = np.append(lower, lower + 1), np.append(1 - fraction, fraction)
    is_used = (counts > 0) & (shares > 0)
    unique_counts, inverse = np.unique_inverse(counts[is_used].astype(np.int64))
    return unique_counts, np.bincount(inverse, shares[is_used]).astype(np.float64)


def _compute_support(n: Ints, class_size: Ints, row_count: int) -> tuple[Ints, Ints]:
    """Return the non-negligible support of each hypergeometric distribution, as (counts, offsets).

    A wide distribution is smooth enough that a strided sum equals the full sum to rounding error.
    """
    class_share = class_size / row_count
    standard_deviation = np.sqrt(n * class_share * (1 - class_share) * (1 - n / row_count))
    half_width = 9 * standard_deviation + 12
    mean: Floats = n * class_share
    min_count: Ints = (n + class_size - row_count).clip(0)
    max_count: Ints = np.minimum(n, class_size)
    low: Ints = (mean - half_width).astype(np.int64).clip(min_count)
    high: Ints = (mean + half_width).astype(np.int64).clip(max=max_count)
    step = np.where(standard_deviation < 6, 1, standard_deviation / 1.5).astype(np.int64)
    offsets = compute_offsets((high - low) // step + 1)
    distribution_index = expand_offsets(offsets)
    return low[distribution_index] + step[distribution_index] * (
        np.arange(len(distribution_index)) - offsets[distribution_index]
    ), offsets


def _compute_log_factorial(n: Array | int, /) -> Floats:
    logs: Floats = gammaln(n + 1)
    return logs


def _compute_log_binomial(
    n: Array | int, k: Array, log_factorial: Callable[[Any], Floats] = _compute_log_factorial
) -> Floats:
    """Return ln C(n, k)."""
    logs: Floats = log_factorial(n) - log_factorial(k) - log_factorial(n - k)
    return logs
