"""Seeded tables with and without an interaction, shared by the tests and the benchmarks."""

import numpy as np
import pandas as pd

import xi_widgets as xw
from tests.dependent_rows import DESIGNS


def draw_features(rng, row_count, correlation=0.0, feature_count=5):
    shared, own = rng.normal(size=(row_count, 1)), rng.normal(size=(row_count, feature_count))
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own


def draw_labels(rng, log_odds):
    return log_odds + rng.logistic(size=len(log_odds)) > 0


def explain_churn(rng, row_count):
    tenure, monthly = rng.integers(1, 73, row_count), rng.uniform(20, 120, row_count)
    contract = np.digitize(tenure + rng.normal(0, 20, row_count), [40, 60])
    calls = rng.poisson(1.5, row_count)
    X = pd.DataFrame(
        {
            "tenure": tenure,
            "monthly": monthly,
            "total": tenure * monthly,
            "contract": np.array(["month", "year", "two years"])[contract],
            "calls": calls,
            "region": rng.choice(list("NESW"), row_count),
        }
    )
    log_odds = (tenure < 6) - 0.03 * tenure + 0.02 * monthly - contract + 0.4 * calls - 1.5
    return xw.explain(X, draw_labels(rng, log_odds))


def explain_rare_class(rng, row_count):
    X = draw_features(rng, row_count, 0.5)
    return xw.explain(X, draw_labels(rng, X[:, 0] + X[:, 1] - 5))


def explain_separable_classes(rng, row_count):
    X = draw_features(rng, row_count)
    return xw.explain(X, X[:, 0] + rng.choice([1, 2]) * X[:, 1] > rng.choice([0, 1]))


def explain_four_classes(rng, row_count):
    X = draw_features(rng, row_count, 0.5)
    utilities = X[:, :3] @ rng.normal(size=(3, 4)) + rng.gumbel(size=(row_count, 4))
    return xw.explain(X, utilities.argmax(axis=1))


def explain_weighted_classes(rng, row_count):
    X = draw_features(rng, row_count)
    y = draw_labels(rng, X[:, 0] + 2 * X[:, 1])
    return xw.explain(X, y, sample_weight=rng.lognormal(size=row_count))


def explain_correlated_sum(rng, row_count):
    X = draw_features(rng, row_count, 0.9)
    noise = rng.standard_t(4, row_count) * np.exp(X[:, 3] / 2)
    return xw.explain(X, np.exp(X[:, 0]) + X[:, 1] ** 2 + 2 * (X[:, 2] > 0.5) + noise)


def explain_exact_sum(rng, row_count):
    X = draw_features(rng, row_count, 0.7)
    return xw.explain(X, X[:, 0] + X[:, 1] + np.abs(X[:, 2]))


def explain_dependent_sum(rng, design):
    sample = DESIGNS[design](rng, 4)
    return sample.explain(sample.X[:, 0] + sample.X[:, 1] + sample.noise)


def explain_xor(rng, row_count):
    X = draw_features(rng, row_count)
    return xw.explain(X, (X[:, 0] > 0) ^ (X[:, 1] > 0))


def explain_product(rng, row_count):
    X = draw_features(rng, row_count, 0.5)
    return xw.explain(X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=row_count))


def explain_logistic_product(rng, row_count):
    X = draw_features(rng, row_count)
    return xw.explain(X, draw_labels(rng, X[:, :3].sum(axis=1) + 0.5 * X[:, 0] * X[:, 1]))


ADDITIVE = {
    "churn": explain_churn,
    "rare class": explain_rare_class,
    "separable classes": explain_separable_classes,
    "four classes": explain_four_classes,
    "weights": explain_weighted_classes,
    "correlated, heavy tails": explain_correlated_sum,
    "no noise": explain_exact_sum,
    "clusters": lambda rng, _: explain_dependent_sum(rng, "200 clusters of 10"),
    "series": lambda rng, _: explain_dependent_sum(rng, "AR(0.9), 1,000 rows"),
}
# In each of these, only x0 and x1 interact.
INTERACTING = {"XOR": explain_xor, "product": explain_product, "logistic": explain_logistic_product}


def find_interactions(explanation):
    """Return the set of pairs that the Pairs tab marks."""
    marked = explanation.pairs().query("interaction_q < 0.05")
    return set(zip(marked["first"], marked["second"], strict=True))
