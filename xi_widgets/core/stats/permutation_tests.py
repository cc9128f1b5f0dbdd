"""Permutation p-values from exact moments, and their false discovery rate adjustment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy import special

from xi_widgets.core.stats.permutation_moments import (
    compute_cell_invariants,
    compute_permutation_moments,
)
from xi_widgets.core.stats.standardization import CoordinateShapes, StandardizedTarget
from xi_widgets.utils.arrays import (
    Floats,
    Ints,
    expand_offsets,
    make_chunk_slices,
    select_groups,
    sum_groups,
    sum_last_axis,
)
from xi_widgets.utils.progress import track_progress

_EPSILON = 1e-12
_MIN_SKEWNESS = 1e-3
# Above this p-value, three moments approximate the distribution well enough.
_MAX_TAIL_P_VALUE = 0.25
_MAX_COORDINATES = 16
# Sarle's bimodality coefficient is 1 for a two-point distribution and 5/9 for a uniform one.
_UNIFORM_BIMODALITY = 5 / 9

# A result with a smaller q-value is marked as significant.
FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class StratumTable:
    """The ragged count table of all features over one stratum, within which rows are permuted."""

    offsets: Ints
    row_counts: Ints
    table: Floats
    target: StandardizedTarget
    inflation: Floats | float = 1.0  # each cell's variance relative to that under permutation


def compute_permutation_p_values(strata: Sequence[StratumTable]) -> Floats:
    """Return each feature's p-value under permutation of the target within strata.

    The statistic is Σ ‖Σ z‖² / n over cells of n rows, z being a row's standardised target; for
    unweighted labels it is Pearson's χ². Its tail is that of the gamma distribution with the exact
    permutation mean, variance and skewness. A sparse table has a heavier tail, so p is bounded
    below by the probability that a single cell produces the statistic.
    """
    sums = np.zeros((4, len(strata[0].offsets) - 1))
    for stratum in track_progress(strata, len(strata), "Testing strata"):
        sums += compute_statistic_and_moments(stratum)
    statistic, mean, variance, third = sums
    p = np.ones(len(mean))
    varies = variance > _EPSILON * mean * np.minimum(mean, 1)
    deviation = np.sqrt(variance[varies])
    p[varies] = compute_gamma_tail(
        (statistic - mean)[varies] / deviation, third[varies] / deviation**3
    )
    # Fix the other cells slightly below their mean, or the single-cell events would overlap.
    surplus = statistic - mean + np.sqrt(np.maximum(variance, 0)) / 2
    tail_features = np.flatnonzero(p < _MAX_TAIL_P_VALUE)
    lower_bound = sum(
        _compute_single_cell_tail(
            t, tail_features, surplus[tail_features], statistic[tail_features]
        )
        for t in strata
    )
    tail_p: Floats = np.minimum(lower_bound, _MAX_TAIL_P_VALUE)
    p[tail_features] = tail_p.clip(p[tail_features])
    return p


def compute_statistic_and_moments(stratum: StratumTable) -> Floats:
    """Return (4, features): the statistic, and its permutation mean, variance and third moment."""
    table, offsets, target = stratum.table, stratum.offsets, stratum.target
    totals = table[: offsets[1]].sum(axis=0)
    p = totals / totals.sum()
    terms = np.empty(len(table))
    for part in make_chunk_slices(*table.shape):
        z = target.project(table[part] - np.outer(sum_last_axis(table[part]), p))
        terms[part] = np.einsum("kc,kc->k", z, z)
    moments = compute_permutation_moments(
        compute_cell_invariants(stratum.row_counts, offsets), target.invariants, target.row_count
    )
    return np.vstack([sum_groups(terms / stratum.row_counts / stratum.inflation, offsets), moments])


def compute_q_values(p: Floats) -> Floats:
    """Return the adjusted p-values of Benjamini and Hochberg (1995). NaN does not count as a test.

    >>> compute_q_values(np.array([0.01, np.nan, 0.04, 0.9]))
    array([0.03,  nan, 0.06, 0.9 ])
    """
    # scipy.stats has this, but importing it takes longer than all the tests of a large table.
    q = np.full(len(p), np.nan)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q


def compute_gamma_tail(score: Floats, skewness: Floats) -> Floats:
    """Return the Pearson type III tail at a z-score. Negative skewness is conservatively zeroed."""
    shape = 4 / np.maximum(skewness, _MIN_SKEWNESS) ** 2
    return np.asarray(special.gammaincc(shape, np.maximum(shape + score * np.sqrt(shape), 0)))


def _compute_single_cell_tail(
    stratum: StratumTable, features: Ints, surplus: Floats, statistic: Floats
) -> Floats:
    """Return the probability that one coordinate of one cell adds `surplus` to the statistic."""
    cells, offsets = select_groups(stratum.offsets, features)
    feature = expand_offsets(offsets)
    # The largest cell is determined by the others, and equal row counts have equal probabilities.
    by_size = np.lexsort((stratum.row_counts[cells], feature))
    others = np.delete(by_size, offsets[1:] - 1)
    row_count = stratum.target.row_count
    keys, multiplicities = np.unique(
        feature[others] * row_count + stratum.row_counts[cells[others]].astype(np.int64),
        return_counts=True,
    )
    feature, row_counts = np.divmod(keys, row_count)
    probability = np.zeros(len(keys))
    for gain, skewness, kurtosis, share in _summarize_coordinates(stratum.target.coordinates):
        score = np.sqrt(np.clip(surplus + gain, 0, statistic)[feature] / gain)
        probability += share * _compute_two_point_tail(
            score, row_counts, row_count, skewness, kurtosis
        )
    return np.bincount(feature, probability * multiplicities, len(features)).astype(float)


def _summarize_coordinates(coordinates: CoordinateShapes) -> Floats:
    """Return rows of gain, skewness, kurtosis and share, with similar coordinates merged."""
    shapes = np.column_stack(
        [coordinates.gain, coordinates.skewness, coordinates.kurtosis, coordinates.share]
    )
    if len(shapes) <= _MAX_COORDINATES:
        return shapes
    shapes = shapes[np.argsort(-coordinates.skewness)]
    # Groups grow with distance from the rarest classes, which dominate the tail.
    starts = np.unique(np.geomspace(1, len(shapes), _MAX_COORDINATES).astype(int)) - 1
    return np.column_stack([shapes[starts, :3], np.add.reduceat(shapes[:, 3], starts)])


def _compute_two_point_tail(
    score: Floats, row_counts: Ints, row_count: int, skewness: float, kurtosis: float
) -> Floats:
    """Return the probability that a sum over `row_counts` of `row_count` rows reaches a z-score.

    The coordinate is modelled as the two-point distribution with its skewness, so the sum is
    hypergeometric: nearly binomial, with the smallest margin as the number of trials.
    """
    upper_probability = (1 - skewness / np.sqrt(skewness**2 + 4)) / 2
    minority_count = row_count * min(upper_probability, 1 - upper_probability)
    trials = np.minimum(row_counts, minority_count)
    rate = np.where(
        row_counts <= minority_count,
        upper_probability,
        row_counts / row_count if upper_probability <= 0.5 else 1 - row_counts / row_count,
    )
    # Continuity correction, which applies to discrete targets only.
    discreteness = np.clip(
        ((skewness**2 + 1) / kurtosis - _UNIFORM_BIMODALITY) / (1 - _UNIFORM_BIMODALITY), 0, 1
    )
    count = trials * rate + score * np.sqrt(trials * rate * (1 - rate)) + (1 - discreteness) / 2
    probability = special.betainc(count, np.maximum(trials - count + 1, _EPSILON**2), rate)
    # The count cannot exceed the trials, although the interpolated tail allows it.
    tail: Floats = np.where((rate > 0.5) & (count > trials + 0.1), 0, probability)
    return tail
