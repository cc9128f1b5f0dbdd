"""Shapley values of a cooperative game, from all coalitions or from random permutations."""

from functools import cache
from math import comb

import numpy as np

from xi_widgets.core.attribution.subsets import get_feature_count, unpack_subsets
from xi_widgets.utils.arrays import Floats, Ints


def compute_shapley_values(coalition_values: Floats) -> Floats:
    """Return (games, features) Shapley values, given (subsets, games) coalition values.

    φ_j = Σ over u without j of w(|u|) (ν(u + j) − ν(u)), with w(s) = 1 / (d · C(d − 1, s))
    (Shapley 1953). So ν(u) has the coefficient −w(|u|) for every feature, plus
    w(|u| − 1) + w(|u|) for each member of u.
    """
    feature_count = get_feature_count(coalition_values)
    member_weights, common_weights = _compute_shapley_weights(feature_count)
    increments = coalition_values - coalition_values[0]
    common_term = common_weights @ increments
    increments *= member_weights[:, None]
    # Summing over half of the bits at a time needs no (subsets, features) matrix.
    low_bit_count = feature_count // 2
    grid = increments.reshape(1 << (feature_count - low_bit_count), 1 << low_bit_count, -1)
    member_terms = (
        _build_membership_matrix(low_bit_count) @ grid.sum(axis=0),
        _build_membership_matrix(feature_count - low_bit_count) @ grid.sum(axis=1),
    )
    return np.asarray(np.concatenate(member_terms) - common_term).T


def sample_permutation_ranks(
    rng: np.random.Generator, permutation_count: int, feature_count: int
) -> Ints:
    """Return the (permutations, features) rank of each feature in uniform random permutations."""
    return rng.permuted(
        np.broadcast_to(np.arange(feature_count), (permutation_count, feature_count)), axis=1
    )


def compute_marginal_contributions(coalition_values: Floats, ranks: Ints) -> Floats:
    """Return each feature's increment of ν, given the d + 1 coalition values per permutation."""
    return np.take_along_axis(np.diff(coalition_values), ranks, axis=-1)


def compute_mean_and_stderr(samples: Floats) -> tuple[Floats, Floats]:
    """Return the mean of independent samples along the first axis, and its standard error."""
    return samples.mean(axis=0), samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


@cache
def _compute_shapley_weights(feature_count: int) -> tuple[Floats, Floats]:
    """Return w(|u| − 1) + w(|u|) and w(|u|) for each subset u; see `compute_shapley_values`."""
    weight_by_size = np.array(
        [0, *(1 / (feature_count * comb(feature_count - 1, s)) for s in range(feature_count)), 0]
    )
    subset_sizes = np.bitwise_count(np.arange(1 << feature_count))
    return weight_by_size[subset_sizes] + weight_by_size[subset_sizes + 1], weight_by_size[
        subset_sizes + 1
    ]


@cache
def _build_membership_matrix(feature_count: int) -> Floats:
    """Return a (features, subsets) matrix that is 1 where the subset contains the feature."""
    return unpack_subsets(np.arange(1 << feature_count), feature_count).T.astype(float)
