"""Simulated data whose true probabilities are known, for tests and `benchmarks/agreement.py`."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import ndtr, softmax

import xi_widgets as xw

FEATURE_WEIGHTS = np.array([1, 1, 0.5, 0, 0])


def draw_labels(proba, rng):
    return (proba.cumsum(axis=1)[:, :-1] < rng.random((len(proba), 1))).sum(axis=1)


def simulate_classes(row_count, class_count, rng, first_class_share=None):
    """Return X, y, the true probabilities, and the best probabilities without the first feature.

    A feature's weight is the range of its coefficients over the classes.
    """
    X = rng.normal(size=(row_count, len(FEATURE_WEIGHTS)))
    levels = np.linspace(-0.5, 0.5, class_count)
    coefficients = np.array([weight * rng.permutation(levels) for weight in FEATURE_WEIGHTS])
    logits, is_first = X @ coefficients, np.arange(class_count) == 0
    if first_class_share is not None:

        def compute_surplus(offset):
            return softmax(logits + offset * is_first, axis=1)[:, 0].mean() - first_class_share

        logits += brentq(compute_surplus, -10, 10, xtol=0.01) * is_first
    proba = softmax(logits, axis=1)
    other_logits = logits - np.outer(X[:, 0], coefficients[0])
    nodes = np.sqrt(3) * np.array([-1, 0, 0, 0, 0, 1])
    reduced = np.mean([softmax(other_logits + x * coefficients[0], axis=1) for x in nodes], axis=0)
    return X, pd.Categorical(draw_labels(proba, rng), range(class_count)), proba, reduced


def measure_correct_model(row_count, class_count, first_class_share, run_count, **options):
    """Return the mean differences from the data, and how often the model is higher or rejected."""
    rng = np.random.default_rng([row_count, class_count])
    runs = []
    for _ in range(run_count):
        X, y, proba, _ = simulate_classes(row_count, class_count, rng, first_class_share)
        explanation = xw.explain(X, y, predictions=pd.DataFrame(proba), **options)
        scores = explanation.scores()
        runs.append(
            {
                "xi_difference": (scores.model - scores.data).mean(),
                "excess_difference": (scores.model_excess - scores.data_excess).mean(),
                "model_higher": (scores.model > scores.data).mean(),
                "rejected": float(explanation.check_agreement().p_value < 0.05),
            }
        )
    return pd.DataFrame(runs).mean()


def measure_power(row_count, class_count, run_count):
    """Return how often a model that lacks a feature of weight 1 is rejected."""
    rng = np.random.default_rng([row_count, class_count])
    p_values = []
    for _ in range(run_count):
        X, y, _, reduced = simulate_classes(row_count, class_count, rng)
        explanation = xw.explain(X, y, predictions=pd.DataFrame(reduced))
        p_values.append(explanation.check_agreement().p_value)
    return np.mean(np.array(p_values) < 0.05)


def simulate_dependent_rows(kind, rng, row_count=2000):
    """Return `explain`'s arguments without predictions, the true probabilities, and wrong ones.

    Features and the target's noise are shared by clusters of ten rows, or follow an AR(0.9) series.
    The wrong probabilities lack the first feature.
    """
    innovations = rng.normal(size=(row_count, 6))
    if kind == "clusters":
        groups = np.arange(row_count) // 10
        values, options = innovations[groups], {"groups": groups}
    else:
        values = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], innovations, axis=0)
        options = {"time": np.arange(row_count)}
    X, noise = values[:, :5], 0.8 * values[:, 5] + 0.6 * rng.normal(size=row_count)
    signal = X @ FEATURE_WEIGHTS
    arguments = {"X": X, "y": signal + noise > 0, **options}
    return arguments, ndtr(signal), ndtr((signal - X[:, 0]) / np.sqrt(2))


def measure_dependent_rejections(kind, run_count):
    """Return how often the correct model, and one that lacks a feature, is rejected."""
    rng = np.random.default_rng(0)
    p_values = []
    for _ in range(run_count):
        arguments, *models = simulate_dependent_rows(kind, rng)
        explanations = (xw.explain(**arguments, predictions=proba) for proba in models)
        p_values.append([e.check_agreement().p_value for e in explanations])
    return np.mean(np.array(p_values) < 0.05, axis=0)
