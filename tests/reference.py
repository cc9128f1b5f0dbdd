"""Direct implementations of the definitions, against which the optimised code is tested."""

import math
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
import pandas as pd

MISSING = "<missing>"


def assign_cells(values, k, weights=None, categorical=False):
    """Each row's cell, as any hashable key."""
    values = [MISSING if pd.isna(value) else value for value in values]
    weights = [1] * len(values) if weights is None else weights
    value_weights = Counter()
    for value, weight in zip(values, weights, strict=True):
        if value is not MISSING:
            value_weights[value] += Fraction(weight)
    if (
        categorical
        or len(value_weights) <= k
        or any(isinstance(value, str) for value in value_weights)
    ):
        return values
    total_weight = sum(value_weights.values())
    mass = {
        value: min(k * value_weights[value], 2 * total_weight) for value in sorted(value_weights)
    }
    total, mass_below, cell = sum(mass.values()), 0, {MISSING: MISSING}
    for value, value_mass in mass.items():
        cell[value] = k * (2 * mass_below + value_mass) // (2 * total)
        mass_below += value_mass
    return [cell[value] for value in values]


def compute_cvm(p, q):
    above_p, above_q = np.cumsum(p[::-1])[::-1], np.cumsum(q[::-1])[::-1]
    return np.sum(p * (above_p - above_q) ** 2) / np.sum(p * above_p * (1 - above_p))


SEPARATIONS = {
    "l1": lambda p, q: sum(abs(p - q)),
    "l2": lambda p, q: sum((p - q) ** 2),
    "kuiper": lambda p, q: max(p - q) - min(p - q),
    "kl": lambda p, q: sum(b * math.log(b / a) for a, b in zip(p, q, strict=True) if b > 0),
    "hellinger": lambda p, q: 1 - sum(np.sqrt(p * q)),
    "cvm": compute_cvm,
}
CLASSIFICATION_SEPARATIONS = [name for name in SEPARATIONS if name != "cvm"]


def to_vectors(row_values):
    """Probabilities as they are, and labels one-hot in sorted order."""
    row_values = np.asarray(row_values)
    if row_values.ndim == 2:
        return row_values
    return (row_values[:, None] == np.unique(row_values)).astype(float)


def compute_xi_from_codes(cell_codes, row_values, separation="l1", weights=None):
    """Return Xi for the given cell codes (Eq. 12 of the paper)."""
    vectors = to_vectors(row_values)
    weights = np.ones(len(vectors)) if weights is None else np.asarray(weights, dtype=float)
    cell_rows = defaultdict(list)
    for row, cell in enumerate(cell_codes):
        cell_rows[cell].append(row)
    p = weights @ vectors / weights.sum()
    total = 0.0
    for row_indices in cell_rows.values():
        q = weights[row_indices] @ vectors[row_indices] / weights[row_indices].sum()
        total += weights[row_indices].sum() / weights.sum() * SEPARATIONS[separation](p, q)
    return total


def compute_xi(values, row_values, k=10, separation="l1", weights=None):
    return compute_xi_from_codes(assign_cells(values, k, weights), row_values, separation, weights)


def estimate_chance(cell_codes, row_values, separation, weights=None, shuffles=400):
    """Estimate chance by permutation; each row's weight moves with its value."""
    rng = np.random.default_rng(12345)
    vectors = to_vectors(row_values)
    weights = np.ones(len(vectors)) if weights is None else np.asarray(weights, dtype=float)
    codes = pd.factorize(pd.Series(cell_codes, dtype=object))[0]
    membership = (codes == np.arange(codes.max() + 1)[:, None]).astype(float)
    weighted = vectors * weights[:, None] / weights.sum()
    p = weighted.sum(axis=0)
    total = 0.0
    for _ in range(shuffles):
        table = membership @ weighted[rng.permutation(len(vectors))]
        total += sum(sums.sum() * SEPARATIONS[separation](p, sums / sums.sum()) for sums in table)
    return total / shuffles


def estimate_expected_xi(codes, proba, separation, weights=None, draw_count=1500):
    """Return the mean of Eq. 12 over labels drawn from `proba`, given integer cell `codes`."""
    rng = np.random.default_rng(12345)
    measure = SEPARATIONS.get(separation, separation)
    shape = codes.max() + 1, proba.shape[1]
    cdf = proba.cumsum(axis=1)[:, :-1]
    draw_count = max(60, draw_count * 4 // shape[0])
    total = 0.0
    for _ in range(draw_count):
        labels = (cdf < rng.random((len(proba), 1))).sum(axis=1)
        table = np.bincount(codes * shape[1] + labels, weights, math.prod(shape)).reshape(shape)
        table = table / table.sum()
        p = table.sum(axis=0)
        total += sum(sums.sum() * measure(p, sums / sums.sum()) for sums in table)
    return total / draw_count
