"""Owen's measures as slow reference implementations of their definitions."""

from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd


def list_subsets(features):
    features = list(features)
    return [u for size in range(len(features) + 1) for u in combinations(features, size)]


def compute_shapley_values(value_function, feature_count):
    coalition_values = {u: value_function(list(u)) for u in list_subsets(range(feature_count))}
    values = np.zeros(feature_count)
    for u, coalition_value in coalition_values.items():
        for j in set(range(feature_count)) - set(u):
            permutation_count = factorial(len(u)) * factorial(feature_count - len(u) - 1)
            values[j] += (
                permutation_count
                / factorial(feature_count)
                * (coalition_values[tuple(sorted((*u, j)))] - coalition_value)
            )
    return values


def compute_similarity_mask(frame, row, tolerance=0.1, distances=None):
    """Return a (rows, features) mask of the rows that are similar to `row`."""
    columns = []
    for name, column in frame.items():
        target_value = column.iloc[row]
        if pd.isna(target_value):
            is_similar = column.isna()
        elif distances and name in distances:
            is_similar = (column - target_value).abs() <= distances[name]
        elif column.dtype.kind in "iufMm":
            ranks = column.rank()
            is_similar = (ranks - ranks.iloc[row]).abs() <= tolerance * column.count() + 1e-9
        else:
            is_similar = column == target_value
        columns.append(is_similar.fillna(False).to_numpy(dtype=bool))
    return np.column_stack(columns)


def compute_cohort_shapley(is_similar, values):
    values = np.asarray(values, dtype=float)
    return compute_shapley_values(
        lambda u: values[is_similar[:, u].all(axis=1)].mean(), is_similar.shape[1]
    )


def compute_soft_cohort_mean(is_similar, values, z):
    return np.average(values, weights=np.where(is_similar, 1, 1 - z).prod(axis=1))


def compute_baseline_shapley(f, x, baseline):
    def value_function(u):
        hybrid = np.array(baseline, dtype=float)
        hybrid[u] = np.asarray(x)[u]
        return f(hybrid[None])[0]

    return compute_shapley_values(value_function, len(x))


def make_random_function(feature_count, seed):
    """Build a small neural network, with interactions of every order."""
    rng = np.random.default_rng(seed)
    hidden_weights, output_weights = (
        rng.normal(size=(feature_count, 5)) / np.sqrt(feature_count),
        rng.normal(size=5),
    )
    return lambda rows: np.tanh(np.asarray(rows) @ hidden_weights + 0.3) @ output_weights
