"""Chance on dependent rows: that of smaller cells of independent rows with the same variance."""

import numpy as np

from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.core.stats.separations import Separation
from xi_widgets.utils.arrays import Floats, Ints

# Keeps a design effect above 1 when its error is subtracted.
_MAX_RELATIVE_ERROR = 0.9


def estimate_dependent_chance(
    null: PermutationNull,
    separation: Separation,
    row_counts: Ints,
    design_effects: Floats,
    relative_errors: Floats,
) -> Floats:
    """Return each cell's term of chance, corrected for `relative_errors` in its design effect.

    `compute_dependent_chance` under L1 is concave in the design effect, so an estimate's noise
    biases it downward. The second difference over one standard error measures that bias.
    """
    steps = np.outer(
        [0, -1, 1], (design_effects - 1) * relative_errors.clip(0, _MAX_RELATIVE_ERROR)
    )
    effects = (design_effects + steps).ravel()
    terms = compute_dependent_chance(null, separation, np.tile(row_counts, 3), effects)
    estimate, low, high = np.split(terms, 3)
    return 2 * estimate - (low + high) / 2


def compute_dependent_chance(
    null: PermutationNull, separation: Separation, row_counts: Ints, design_effects: Floats
) -> Floats:
    """Return each cell's term of chance, given its row count and its design effect.

    The variance of the mean of n of N rows is proportional to 1/n − 1/N. The effective row count is
    the n that multiplies it by the design effect, which is exact for quadratic separations. It is
    at least 1.
    """
    inverse_total = 1 / null.row_count
    inverse = np.minimum(inverse_total + design_effects * (1 / row_counts - inverse_total), 1)
    below = np.clip(np.floor(1 / inverse), 1, max(null.row_count - 1, 1)).astype(np.int64)
    neighbors = np.concatenate([below, below + 1])
    at_below, at_above = np.split(null.compute_chance(separation, neighbors) / neighbors, 2)
    fraction = (1 - inverse * below) * (below + 1)
    return np.asarray(row_counts * (at_below + fraction * (at_above - at_below)))
