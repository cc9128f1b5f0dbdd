"""Integrated gradients along the straight line from a baseline to a target."""

from collections.abc import Callable

import numpy as np

from xi_widgets.core.attribution.batches import compute_batch_size, evaluate_grid, iterate_batches
from xi_widgets.utils.arrays import Floats, Ints

type BatchFunction = Callable[[Floats], Floats]

_NODES_PER_PANEL = 16
_PANEL_COUNTS = (2, 8, 32)
_CONVERGENCE_TOLERANCE = 1e-7
# Finite-difference step, as a fraction of the path, so it is independent of units. It is smaller
# than the first node, so f is never evaluated outside the path's range.
_RELATIVE_STEP = 1e-4


def integrate_gradients(
    f: BatchFunction,
    gradient: BatchFunction | None,
    targets: Floats,
    baselines: Floats,
    change: Floats,
) -> tuple[Floats, int]:
    """Return (rows, features) integrated gradients, and the maximum node count of any row.

    A row's composite Gauss–Legendre rule is refined until its values sum to its `change` in f.
    """
    values = np.zeros(targets.shape)
    pending = np.arange(len(targets))
    for panel_count in _PANEL_COUNTS:
        starts = baselines[pending]
        values[pending] = _integrate_paths(
            f, gradient, starts, targets[pending] - starts, panel_count
        )
        pending = np.flatnonzero(
            compute_completeness_error(values, change) > _CONVERGENCE_TOLERANCE
        )
        if not len(pending):
            break
    return values, panel_count * _NODES_PER_PANEL


def compute_completeness_error(values: Floats, change: Floats) -> Floats:
    """Return each row's |Σ values − change|, relative to max(Σ |values|, |change|)."""
    scale = np.maximum(np.abs(values).sum(axis=1), np.abs(change))
    return np.asarray(np.abs(values.sum(axis=1) - change) / np.where(scale > 0, scale, 1))


def _integrate_paths(
    f: BatchFunction,
    gradient: BatchFunction | None,
    starts: Floats,
    displacements: Floats,
    panel_count: int,
) -> Floats:
    """Integrate gradient × displacement from `starts`, with `panel_count` Gauss–Legendre panels."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES_PER_PANEL)
    nodes = ((np.arange(panel_count)[:, None] + (nodes + 1) / 2) / panel_count).ravel()
    weights = np.tile(weights / (2 * panel_count), panel_count)
    feature_count = starts.shape[1]
    values = np.zeros(starts.shape)
    batch_size = compute_batch_size(feature_count) // (1 if gradient else 2 * feature_count)
    for batch in iterate_batches(len(starts) * len(nodes), batch_size, "Integrated gradients"):
        rows, node_indices = np.divmod(batch, len(nodes))
        points = starts[rows] + nodes[node_indices, None] * displacements[rows]
        derivatives = (
            gradient(points) * displacements[rows]
            if gradient
            else _estimate_path_derivatives(f, points, displacements[rows])
        )
        np.add.at(values, rows, derivatives * weights[node_indices, None])
    return values


def _estimate_path_derivatives(f: BatchFunction, points: Floats, displacements: Floats) -> Floats:
    """Estimate each partial derivative times its feature's displacement, by central differences."""
    feature_count = points.shape[1]
    active_features = np.flatnonzero(displacements.any(axis=0))

    def evaluate_tile(rows: Ints, perturbations: Ints) -> Floats:
        features, sign = active_features[perturbations // 2], 1 - 2 * (perturbations % 2)
        perturbed = np.repeat(points[rows, None, :], len(perturbations), axis=1)
        perturbed[:, np.arange(len(perturbations)), features] += (
            sign * _RELATIVE_STEP * displacements[rows][:, features]
        )
        return f(perturbed.reshape(-1, feature_count)).reshape(len(rows), -1)

    derivatives = np.zeros(points.shape)
    if len(active_features):
        outputs = evaluate_grid(evaluate_tile, len(points), 2 * len(active_features), feature_count)
        derivatives[:, active_features] = (outputs[:, ::2] - outputs[:, 1::2]) / (
            2 * _RELATIVE_STEP
        )
    return derivatives
