"""The rule by which correlation between rows counts as dependence.

A feature's variance is inflated by its design effect, 1 + Σ ρ_target · ρ_feature over the other
rows that a row is correlated with. So it takes correlation in the target and in a feature.
"""

from dataclasses import dataclass

import numpy as np

from xi_widgets.core.stats.row_correlation import Correlations
from xi_widgets.inputs.dependence.spec import DependenceSpec
from xi_widgets.utils.arrays import Bools, Floats

# The target and a feature must each reach it, so independent rows pass under once in 1,000 tables.
MIN_Z_SCORE = 3.5
# Ordinary features that are merely related to each other stay below this correlation.
MIN_CORRELATION = 0.1
# The design effect, less 1, that the most affected feature must reach. At K = 10, these raise its
# false positive rate from 5% to 14% and to 8%. The second applies to copies and to named IDs.
MIN_INFLATION = 0.25
MIN_ID_INFLATION = 0.1


@dataclass(frozen=True)
class Candidate:
    """A recognised dependence. `inflation` is the features' largest design effect, less 1."""

    spec: DependenceSpec
    inflation: float


def find_correlated_columns(correlations: Correlations, minimum: float = MIN_CORRELATION) -> Bools:
    """Return which columns have a significant correlation that reaches `minimum` at some lag."""
    return np.asarray(
        (correlations.z_scores >= MIN_Z_SCORE) & (correlations.values.max(axis=1) >= minimum)
    )


def select_target_correlations(
    correlations: Correlations, minimum: float = MIN_CORRELATION
) -> Floats | None:
    """Return the correlations by lag of the most significant target column, if any qualifies."""
    z_scores = correlations.z_scores * find_correlated_columns(correlations, minimum)
    return correlations.values[z_scores.argmax()] if z_scores.any() else None


def compute_inflation(target: Floats, features: Correlations, neighbor_count: float) -> float:
    """Return the largest design effect less 1, given `neighbor_count` other rows per lag."""
    products = features.values[find_correlated_columns(features)] @ target
    return float(neighbor_count * products.max(initial=0))
