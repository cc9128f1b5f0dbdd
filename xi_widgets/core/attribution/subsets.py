"""Subsets of features as bitmasks: feature j is in subset u if bit j of u is set."""

from collections.abc import Iterator

import numpy as np

from xi_widgets.utils.arrays import Bools, Floats, Ints

# 2^20 subsets take 8 MB per game, and a million model evaluations per row.
MAX_EXACT_FEATURES = 20


def unpack_subsets(subsets: Ints, feature_count: int) -> Bools:
    """Convert bitmasks to a (subsets, features) boolean membership matrix."""
    return ((subsets >> np.arange(feature_count)[:, None]) & 1).astype(bool).T


def get_feature_count(by_subset: Floats) -> int:
    """Return d, given an array whose first axis has one entry for each of the 2^d subsets."""
    return len(by_subset).bit_length() - 1


def accumulate_supersets(by_subset: Floats) -> None:
    """Replace each entry by the sum over its supersets, in place, in O(d · 2^d) additions."""
    for without_feature, with_feature in _iterate_subset_pairs(by_subset):
        without_feature += with_feature


def compute_anchored_terms(coalition_values: Floats) -> Floats:
    """Return the Möbius transform Δ_u = Σ over v ⊆ u of (−1)^|u − v| ν(v), indexed by bitmask.

    This is the anchored decomposition (Kuo, Sloan, Wasilkowski and Woźniakowski 2010).
    """
    terms = coalition_values.copy()
    for without_feature, with_feature in _iterate_subset_pairs(terms):
        with_feature -= without_feature
    return terms


def _iterate_subset_pairs(by_subset: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each feature, yield aligned views of the subsets without it and with it."""
    for feature in range(get_feature_count(by_subset)):
        pairs = by_subset.reshape(len(by_subset) >> (feature + 1), 2, -1, copy=False)
        yield pairs[:, 0], pairs[:, 1]
