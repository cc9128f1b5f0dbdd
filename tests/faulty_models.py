"""Seeded models with a known fault, for the tests and the benchmark of gap_p and the findings."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, RegressorMixin

import xi_widgets as xw
from xi_widgets.results.gap import compute_gap_p_values

EFFECTS = np.array([1.5, 1.0, 0.7, 0.3, 0.0, 0.0, 0.0, 0.0])
DROPPED_EFFECTS = EFFECTS * (np.arange(8) != 2)
SPURIOUS_EFFECTS = EFFECTS + 0.7 * (np.arange(8) == 4)

# By fault: the model's score as a function of X, and the expected findings.
FAULTS = {
    "true": (lambda X: X @ EFFECTS, set()),
    "shifted": (lambda X: X @ EFFECTS + 1, {("miscalibrated", None)}),
    "overconfident": (lambda X: 2.5 * X @ EFFECTS, {("miscalibrated", None)}),
    "underconfident": (lambda X: 0.4 * X @ EFFECTS, {("miscalibrated", None)}),
    "dropped": (lambda X: X @ DROPPED_EFFECTS, {("missed", "x2")}),
    "invented": (lambda X: X @ SPURIOUS_EFFECTS, {("overused", "x4")}),
    "dropped and invented": (
        lambda X: X @ (DROPPED_EFFECTS + SPURIOUS_EFFECTS - EFFECTS),
        {("missed", "x2"), ("overused", "x4")},
    ),
    "shifted and dropped": (
        lambda X: X @ DROPPED_EFFECTS + 1.5,
        {("miscalibrated", None), ("missed", "x2")},
    ),
    "overconfident and invented": (
        lambda X: 3 * X @ SPURIOUS_EFFECTS,
        {("miscalibrated", None), ("overused", "x4")},
    ),
}
TASKS = ("two classes", "four classes", "a number", "weighted")


class FunctionRegressor(RegressorMixin, BaseEstimator):
    """A fitted regressor that predicts `function(X)`, and declares `loss` and `quantile`."""

    def __init__(self, function, loss="squared_error", quantile=None):
        self.function, self.loss, self.quantile = function, loss, quantile

    def __sklearn_is_fitted__(self):
        return True

    def predict(self, X):
        return self.function(np.asarray(X))


def sample_features(rng, row_count, correlation=0.0):
    X = rng.normal(size=(row_count, len(EFFECTS)))
    return np.sqrt(1 - correlation) * X + np.sqrt(correlation) * rng.normal(size=(row_count, 1))


def sample_classes(rng, proba):
    return (proba.cumsum(axis=1)[:, :-1] < rng.random((len(proba), 1))).sum(axis=1)


def compute_predictions(task, score):
    if task == "a number":
        return score
    if task == "four classes":
        return softmax(np.outer(score, [1, 0, -1, 0.3]) + np.array([0, 0.5, -0.5, -1]), axis=1)
    return np.column_stack([expit(-score), expit(score)])


def make_faulty_explanation(
    fault, task="two classes", seed=0, row_count=4000, correlation=0.0, **options
):
    """Return an explanation of a simulated model with `fault`, a key of `FAULTS`."""
    rng = np.random.default_rng(seed)
    X = sample_features(rng, row_count, correlation)
    true_mean = compute_predictions(task, X @ EFFECTS)
    y = (
        true_mean + 1.5 * rng.normal(size=row_count)
        if task == "a number"
        else sample_classes(rng, true_mean)
    )
    weights = rng.uniform(0.2, 3, row_count) if task == "weighted" else None
    predictions = compute_predictions(task, FAULTS[fault][0](X))
    return xw.explain(X, y, predictions=predictions, sample_weight=weights, **options)


def make_leaky_explanation(seed, row_count=4000):
    """The true model, with the target plus a little noise among the features as x8."""
    rng = np.random.default_rng(seed)
    X = sample_features(rng, row_count)
    proba = expit(X @ EFFECTS)
    y = (rng.random(row_count) < proba).astype(int)
    return xw.explain(
        np.column_stack([X, y + 0.1 * rng.normal(size=row_count)]), y, predictions=proba
    )


MODEL_KINDS = {
    *("missed", "overused", "minor_gap", "model_error", "miscalibrated", "swapped_classes"),
    *("training_rows", "no_better_than_baseline"),
}


def _get_uneven_noise(X):
    return stats.norm(X @ EFFECTS, np.exp(X[:, 4] / 2))


def _get_skewed_noise(X):
    return stats.lognorm(0.8, scale=np.exp(0.4 * X @ EFFECTS))


def _get_counts(X):
    return stats.poisson(np.exp(0.4 * X @ EFFECTS))


# By case: the target's distribution as a function of X, the model's loss, and its quantile.
LOSS_CASES = {
    "mean, uneven noise": (_get_uneven_noise, "squared_error", None),
    "mean, skewed noise": (_get_skewed_noise, "squared_error", None),
    "Poisson": (_get_counts, "poisson", None),
    "median, skewed noise": (_get_skewed_noise, "absolute_error", 0.5),
    "median of counts": (_get_counts, "absolute_error", 0.5),
    "quantile 0.9, uneven noise": (_get_uneven_noise, "quantile", 0.9),
    "quantile 0.1, skewed noise": (_get_skewed_noise, "quantile", 0.1),
}


def make_loss_explanation(case, seed=0, row_count=4000, dropped_feature=None):
    """Explain the exact model for a key of `LOSS_CASES`, which reads `dropped_feature` as 0."""
    rng = np.random.default_rng(seed)
    get_distribution, loss, quantile = LOSS_CASES[case]

    def predict(X):
        distribution = get_distribution(X * (np.arange(len(EFFECTS)) != dropped_feature))
        return distribution.mean() if quantile is None else distribution.ppf(quantile)

    X = sample_features(rng, row_count)
    y = get_distribution(X).rvs(random_state=rng)
    return xw.explain(X, y, FunctionRegressor(predict, loss, quantile))


def get_finding_keys(explanation):
    """Return the set of (kind, feature) of the explanation's findings."""
    frame = explanation.findings()
    return set(zip(frame["kind"], frame["feature"], strict=True))


def _make_classification_case(row_count, shift, scale=1.0, class_count=2):
    def sample_case(rng):
        X = rng.normal(size=(row_count, 20))
        logits = np.outer(scale * X[:, 0] + shift, np.arange(class_count) > 0)
        proba = softmax(logits * np.linspace(0.5, 1, class_count), axis=1)
        y = sample_classes(rng, proba)
        y[:class_count] = np.where(
            np.isin(range(class_count), y), y[:class_count], range(class_count)
        )
        return X, y, proba, None

    return sample_case


def _make_regression_case(row_count, noise):
    def sample_case(rng):
        X = rng.normal(size=(row_count, 20))
        return X, X[:, 0] + noise(rng, X), X[:, 0], None

    return sample_case


def _transform_case(case, transform_features=None, sample_weights=None):
    def sample_transformed_case(rng):
        X, y, predictions, _ = case(rng)
        X = X if transform_features is None else transform_features(rng, X)
        return X, y, predictions, None if sample_weights is None else sample_weights(rng, len(X))

    return sample_transformed_case


def _sample_zero_variance_cells(rng):
    """Probabilities of exactly 0 and 1 in two cells of each feature."""
    X = rng.normal(size=(2000, 1)) + 0.01 * rng.normal(size=(2000, 20))
    proba = np.clip(0.5 + X[:, 0] / 2, 0, 1)
    return X, (rng.random(2000) < proba).astype(int), proba, None


def _sample_constant_bias(rng):
    """The model predicts 0.1% and the true rate is 2%, so all cells have one mean residual."""
    return rng.normal(size=(600, 20)), (np.arange(600) < 12).astype(int), np.full(600, 0.001), None


def _sample_sparse_indicators(rng, X):
    return (rng.random(X.shape) < 0.02).astype(int)


def _sample_zipf_categories(rng, X):
    return pd.DataFrame(rng.zipf(1.3, X.shape) % 500).astype("category")


# In each, the residuals have one mean in all cells: (X, y, predictions, weights) from a generator.
NULL_CASES = {
    "4,000 rows, even classes": _make_classification_case(4000, 0),
    "150 rows, a class of 3%": _make_classification_case(150, -3.9),
    "3,000 rows, a class of 2%": _make_classification_case(3000, -4.4),
    "0/1 features, 2% ones": _transform_case(
        _make_classification_case(3000, -4.4), _sample_sparse_indicators
    ),
    "hundreds of small categories": _transform_case(
        _make_classification_case(2000, -2), _sample_zipf_categories
    ),
    "near-certain probabilities": _make_classification_case(2000, 0, scale=30),
    "cells with no variance": _sample_zero_variance_cells,
    "a rare class at the wrong rate": _sample_constant_bias,
    "ten classes": _make_classification_case(1000, -1, class_count=10),
    "lognormal weights": _transform_case(
        _make_classification_case(2000, -2), sample_weights=lambda r, n: r.lognormal(0, 1.5, n)
    ),
    "a number": _make_regression_case(1000, lambda r, X: r.normal(size=len(X))),
    "a number, skewed noise": _make_regression_case(300, lambda r, X: r.lognormal(0, 1.5, len(X))),
    "a number, uneven noise": _make_regression_case(
        1000, lambda r, X: r.normal(size=len(X)) * np.exp(X[:, 1:4].sum(axis=1) / 2)
    ),
    "a number, small categories": _transform_case(
        _make_regression_case(2000, lambda r, X: r.exponential(size=len(X))),
        _sample_zipf_categories,
    ),
}


def simulate_null_p_values(name, seeds):
    """gap_p for every feature of a null case, over these seeds."""
    p_values = []
    for seed in seeds:
        X, y, predictions, weights = NULL_CASES[name](np.random.default_rng(seed))
        explanation = xw.explain(X, y, predictions=predictions, sample_weight=weights)
        p_values.append(compute_gap_p_values(explanation._context))
    return np.concatenate(p_values)
