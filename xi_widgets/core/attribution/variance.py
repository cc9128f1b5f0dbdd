"""Variance Shapley from nearest neighbours (Broto, Bachoc, Depecker 2020).

ν(u) = Var f − ½ E (f_i − f_j)², row j being nearest to row i in the ranks of the features u.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import Self

import numpy as np
lazy from scipy.spatial import KDTree

from xi_widgets.core.attribution.levels import compute_dense_levels
from xi_widgets.core.attribution.shapley import (
    compute_marginal_contributions,
    compute_mean_and_stderr,
    compute_shapley_values,
    sample_permutation_ranks,
)
from xi_widgets.core.attribution.subsets import unpack_subsets
from xi_widgets.core.binning.blocks import Block
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Floats, Ints, make_chunk_slices
from xi_widgets.utils.parallel import map_threads

MAX_AUTO_EXACT_FEATURES = 10
# Subsets of equal size have equal Shapley weights, so their sampling errors average out and they
# share one budget of nearest-neighbour queries.
_QUERIES_PER_SUBSET_SIZE = 200_000
_MAX_CATEGORY_AXES = 6
_SAMPLED_DISTANCE_BUDGET = 2e9
_MIN_QUERIES, _MAX_QUERIES = 1024, 32_768
_PERMUTATION_COUNT = 512
# Relative. Equal float32 distances differ by less if their terms are added in another order.
_TIE_TOLERANCE = 2e-6


@dataclass(frozen=True, eq=False)
class FeatureEmbedding:
    """The (axes, rows) coordinates of one feature, in units of ranks."""

    coordinates: Floats
    keys: Ints  # Random hashes, equal for rows with equal coordinates.

    @classmethod
    def from_levels(
        cls, levels: Ints, level_count: int, categorical: bool, rng: np.random.Generator
    ) -> Self:
        """Embed numbers at mid-ranks (missing on a second axis), categories equidistantly."""
        counts = np.bincount(levels, minlength=level_count)
        if categorical:
            # Singleton categories have no neighbour and are merged, so an ID column is constant.
            is_repeated = counts[levels] > 1
            merged_levels = np.where(is_repeated, levels, np.intp(level_count))
            categories, levels = np.unique(merged_levels, return_inverse=True)
            axes = _embed_categories(len(categories), rng) * len(levels)
        else:
            axes = np.zeros((2, level_count))
            axes[0] = np.cumsum(counts) - counts / 2
            axes[:, -1] = (len(levels) - counts[-1]) / 2, len(levels)
            axes = axes[: 2 if counts[-1] else 1]
        return cls(axes[:, levels], rng.integers(1 << 63, size=len(axes.T)).take(levels))


def embed_features(blocks: Sequence[Block], rng: np.random.Generator) -> list[FeatureEmbedding]:
    """Return each feature's coordinates for the nearest-neighbour search, in column order."""
    features = []
    for block in blocks:
        levels, ranking = compute_dense_levels(block)
        for column, level_count in zip(
            levels, ranking.value_counts.distinct_counts + 1, strict=True
        ):
            features.append(
                FeatureEmbedding.from_levels(column, level_count, block.categorical, rng)
            )
    return features


def compute_variance_shapley(
    features: Sequence[FeatureEmbedding], values: Floats, rng: np.random.Generator
) -> Floats:
    """Return the Shapley values from every subset of the features."""
    feature_count = len(features)
    memberships = unpack_subsets(np.arange(1, 1 << feature_count), feature_count)

    def estimate_loss(task: tuple[Ints, np.random.Generator]) -> float:
        subset = [features[j] for j in np.flatnonzero(task[0]).tolist()]
        query_count = _QUERIES_PER_SUBSET_SIZE // comb(feature_count, len(subset))
        return _estimate_residual_variance(subset, values, query_count, task[1])

    tasks = list(zip(memberships, rng.spawn(len(memberships)), strict=True))
    losses = np.array([values.var(ddof=1), *map_threads(estimate_loss, tasks, "Variance Shapley")])
    return compute_shapley_values(-losses[:, None]).ravel()


def estimate_variance_shapley(
    features: Sequence[FeatureEmbedding], values: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return Shapley values and standard errors from random permutations and random query rows."""
    row_count, feature_count = len(values), len(features)
    query_count = np.clip(
        _SAMPLED_DISTANCE_BUDGET // (row_count * feature_count), _MIN_QUERIES, _MAX_QUERIES
    )
    queries_per_permutation = int(query_count) // _PERMUTATION_COUNT
    ranks = sample_permutation_ranks(rng, _PERMUTATION_COUNT, feature_count)

    axes = [feature.coordinates.astype(np.float32) for feature in features]
    batches = make_chunk_slices(queries_per_permutation, row_count, tuning.NEIGHBOR_BATCH_DISTANCES)

    def evaluate_permutation(task: tuple[Ints, np.random.Generator]) -> Floats:
        permutation, task_rng = [axes[j] for j in np.argsort(task[0])], task[1]
        rows = task_rng.integers(row_count, size=queries_per_permutation)
        draws = task_rng.random((feature_count + 1, len(rows)))
        nearest = np.hstack(
            [find_prefix_neighbors(permutation, rows[batch], draws[:, batch]) for batch in batches]
        )
        return np.asarray(-((values[rows] - values[nearest]) ** 2).mean(axis=1) / 2)

    tasks = list(zip(ranks, rng.spawn(_PERMUTATION_COUNT), strict=True))
    coalition_values = np.array(map_threads(evaluate_permutation, tasks, "Variance Shapley"))
    return compute_mean_and_stderr(compute_marginal_contributions(coalition_values, ranks))


def _embed_categories(category_count: int, rng: np.random.Generator) -> Floats:
    """Return (axes, categories) points about 1 apart.

    Up to `_MAX_CATEGORY_AXES` categories, the distances are exactly 1.
    """
    if category_count <= _MAX_CATEGORY_AXES:
        return np.eye(category_count) / np.sqrt(2)
    points = rng.normal(size=(_MAX_CATEGORY_AXES, category_count))
    return np.asarray(points / np.linalg.norm(points, axis=0) / np.sqrt(2))


def _estimate_residual_variance(
    subset: Sequence[FeatureEmbedding], values: Floats, query_count: int, rng: np.random.Generator
) -> float:
    """Estimate E Var(f | subset) as ½ E (f_i − f_j)² over nearest neighbours i and j.

    Among equal rows, the estimate averages over all neighbours.
    """
    keys = np.sum([feature.keys for feature in subset], axis=0)
    _, first_rows, groups, counts = np.unique(keys, True, True, True)
    means = np.bincount(groups, values) / counts
    variances = np.bincount(groups, (values - means[groups]) ** 2) / counts
    total = (counts**2 * variances / np.maximum(counts - 1, 1)).sum()
    singletons = np.flatnonzero(counts == 1)
    if len(singletons):
        points = np.vstack([feature.coordinates[:, first_rows] for feature in subset]).T
        # The jitter is far smaller than any gap between distances, so it only breaks ties.
        points += rng.normal(scale=1e-7, size=points.shape)
        queries = (
            rng.choice(singletons, query_count, replace=False)
            if len(singletons) > query_count
            else singletons
        )
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        nearest = tree.query(points[queries], k=[2])[1][:, 0]
        total += (
            len(singletons)
            * np.mean((means[queries] - means[nearest]) ** 2 + variances[nearest])
            / 2
        )
    return float(total / len(values))


def find_prefix_neighbors(permutation: Sequence[Array], rows: Ints, draws: Floats) -> Ints:
    """Return the (features + 1, rows) nearest other row in each prefix of `permutation`.

    `permutation` has each feature's (axes, row_count) float32 coordinates. The uniform `draws`,
    shaped like the result, choose among ties. The search is exhaustive, because a k-d tree is no
    faster in many dimensions.
    """
    row_count = permutation[0].shape[1]
    bounds = np.arange(len(rows) + 1) * row_count
    distances = np.zeros((len(rows), row_count), dtype=np.float32)
    distances.put(bounds[:-1] + rows, np.inf)
    differences = np.empty_like(distances)
    first = (rows + 1 + (draws[0] * (row_count - 1)).astype(np.intp)) % row_count
    nearest, limits = [bounds[:-1] + first], np.zeros(len(rows), dtype=np.float32)
    for feature, feature_draws in zip(permutation, draws[1:], strict=True):
        for axis in feature:
            np.subtract(axis, axis[rows, None], out=differences)
            distances += np.square(differences, out=differences)
        # A neighbour that is no farther than before is still a uniform draw from the ties.
        # Keeping it lowers the variance of the feature's contribution.
        is_kept = distances.take(nearest[-1]) <= limits
        chosen = bounds[:-1] + distances.argmin(axis=1)
        minima = distances.take(chosen)
        limits = minima * (1 + _TIE_TOLERANCE)
        distances.put(chosen, np.inf)
        needs_draw = (distances.min(axis=1) <= limits) & ~is_kept
        distances.put(chosen, minima)
        if needs_draw.any():
            ties = np.flatnonzero(distances <= limits[:, None])
            offsets = ties.searchsorted(bounds)
            chosen = ties[offsets[:-1] + (feature_draws * np.diff(offsets)).astype(np.intp)]
        nearest.append(np.where(is_kept, nearest[-1], chosen))
    columns: Ints = np.array(nearest) - bounds[:-1]
    return columns
