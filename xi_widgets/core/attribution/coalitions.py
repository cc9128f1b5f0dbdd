"""Measures of the baseline game ν(u) = f(x_u : x′_−u), for a target x and a baseline x′.

The hybrid row x_u : x′_−u has the target's values in the coalition u and the baseline's elsewhere.
"""

from typing import Protocol

import numpy as np

from xi_widgets.core.attribution.batches import compute_batch_size, evaluate_grid, iterate_batches
from xi_widgets.core.attribution.shapley import (
    compute_marginal_contributions,
    compute_mean_and_stderr,
    compute_shapley_values,
    sample_permutation_ranks,
)
from xi_widgets.core.attribution.subsets import unpack_subsets
from xi_widgets.utils.arrays import Bools, Floats, Ints

MAX_AUTO_EXACT_FEATURES = 14
_SAMPLED_COALITIONS_PER_ROW = 1 << 15
_MIN_ANTITHETIC_PAIRS, _MAX_ANTITHETIC_PAIRS = 64, 512


class CoalitionFunction(Protocol):
    """Evaluates f on hybrids of `row_count` target rows and their baselines."""

    @property
    def row_count(self) -> int: ...

    @property
    def feature_count(self) -> int: ...

    def __call__(self, rows: Ints, from_target: Bools, /) -> Floats:
        """Return the (rows, coalitions) values of f on the hybrids of the target indices `rows`.

        `from_target`, (rows or 1, coalitions, features), is True where a hybrid takes the
        target's value.
        """


def evaluate_all_coalitions(f: CoalitionFunction, rows: Ints) -> Floats:
    """Return the (subsets, rows) values of all coalitions, indexed by bitmask."""

    def evaluate_tile(batch: Ints, subsets: Ints) -> Floats:
        return f(rows[batch], unpack_subsets(subsets, f.feature_count)[None])

    return evaluate_grid(evaluate_tile, len(rows), 1 << f.feature_count, f.feature_count).T


def evaluate_endpoints(f: CoalitionFunction) -> Floats:
    """Return a (2, rows) array: f at the baselines, then f at the targets."""
    return _evaluate_paths(
        f, np.arange(f.row_count), np.zeros((f.row_count, 1), dtype=np.intp), 1
    ).T


def compute_baseline_shapley(f: CoalitionFunction) -> tuple[Floats, Floats]:
    """Return exact (rows, features) Shapley values, and f at the baselines."""
    values, base = np.empty((f.row_count, f.feature_count)), np.empty(f.row_count)
    for rows in iterate_batches(
        f.row_count, compute_batch_size(f.feature_count) >> f.feature_count, "Baseline Shapley"
    ):
        coalition_values = evaluate_all_coalitions(f, rows)
        values[rows], base[rows] = compute_shapley_values(coalition_values), coalition_values[0]
    return values, base


def get_antithetic_pair_count(feature_count: int) -> int:
    """Return the number of permutations sampled per row. Each is paired with its reverse."""
    return min(
        max(_SAMPLED_COALITIONS_PER_ROW // (2 * feature_count), _MIN_ANTITHETIC_PAIRS),
        _MAX_ANTITHETIC_PAIRS,
    )


def estimate_baseline_shapley(
    f: CoalitionFunction, is_different: Bools, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return sampled (rows, features) Shapley values and their standard errors.

    A permutation and its reverse form one antithetic sample, which is exact for interactions of
    two features. Features that equal the baseline throughout a batch (`is_different` is False)
    have the value 0 and are not permuted.
    """
    pair_count = get_antithetic_pair_count(f.feature_count)
    values, stderr = np.zeros((2, f.row_count, f.feature_count))
    batch_size = compute_batch_size(f.feature_count) // (2 * pair_count * f.feature_count)
    for rows in iterate_batches(f.row_count, batch_size, "Baseline Shapley"):
        active_features = np.flatnonzero(is_different[rows].any(axis=0))
        step_count = len(active_features)
        forward_ranks = sample_permutation_ranks(rng, pair_count * len(rows), step_count)
        ranks = np.zeros((2 * len(forward_ranks), f.feature_count), dtype=np.intp)
        ranks[:, active_features] = np.concatenate([forward_ranks, step_count - 1 - forward_ranks])
        coalition_values = _evaluate_paths(f, np.tile(rows, 2 * pair_count), ranks, step_count)
        contributions = compute_marginal_contributions(
            coalition_values, ranks[:, active_features]
        ).reshape(2, pair_count, len(rows), step_count)
        entries = np.ix_(rows, active_features)
        values[entries], stderr[entries] = compute_mean_and_stderr(contributions.mean(axis=0))
    return values, stderr


def compute_insertion_deletion_curves(
    f: CoalitionFunction, attribution: Floats
) -> tuple[Floats, Floats]:
    """Return both (rows, features + 1) curves, switching features by descending attribution."""
    ranks = np.argsort(np.argsort(-attribution, axis=1, kind="stable"), axis=1)
    rows = np.arange(f.row_count)
    # Deletion in one order visits the same coalitions as insertion in the reverse order.
    deletion = _evaluate_paths(f, rows, f.feature_count - 1 - ranks, f.feature_count)[:, ::-1]
    return _evaluate_paths(f, rows, ranks, f.feature_count), deletion


def compute_area_above_chord(curves: Floats) -> Floats:
    """Return the signed trapezoid area between each curve and its chord, on a unit interval."""
    increments = curves - curves[:, :1]
    return np.asarray(
        np.trapezoid(increments, dx=1 / (curves.shape[1] - 1)) - increments[:, -1] / 2
    )


def _evaluate_paths(f: CoalitionFunction, rows: Ints, ranks: Ints, step_count: int) -> Floats:
    """Return (rows, step_count + 1) values of f. Step s switches the features of rank < s."""

    def evaluate_tile(batch: Ints, coalition_sizes: Ints) -> Floats:
        from_target = ranks[batch, None, :] < coalition_sizes[:, None]
        return f(
            rows[batch],
            np.broadcast_to(from_target, (len(batch), len(coalition_sizes), f.feature_count)),
        )

    return evaluate_grid(evaluate_tile, len(rows), step_count + 1, f.feature_count)
