"""Simulated models for `find_slices`, shared by the tests and `benchmarks/slices.py`."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

import xi_widgets as xw


def explain_errors(X, is_error, rng, **options):
    """Explain a classifier that is 90% confident, and wrong in the rows `is_error`."""
    y_pred = rng.random(len(is_error)) < 0.5
    return xw.explain(X, y_pred ^ is_error, predictions=np.where(y_pred, 0.9, 0.1), **options)


def explain_residuals(X, residuals, rng, **options):
    predictions = rng.normal(size=len(residuals))
    return xw.explain(X, predictions + residuals, predictions=predictions, **options)


def make_planted_slice(seed, row_count=20_000, feature_count=20):
    """Return X, the errors and the mask of a 5% slice in which the error rate doubles from 10%."""
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, feature_count))
    mask = (X[:, 0] > 0.75) & (X[:, 1] > 0.35) & (X[:, 1] < 0.55)
    return X, rng.random(row_count) < np.where(mask, 0.2, 0.1), mask


def measure_planted_overlap(seed, max_depth=2):
    """Return the Jaccard index of the planted slice and the first one found; 0 if none is."""
    X, is_error, mask = make_planted_slice(seed)
    slices = explain_errors(X, is_error, np.random.default_rng([seed, 1])).find_slices(
        max_depth=max_depth
    )
    found = slices.get_mask(0) if len(slices) else ~mask
    return (found & mask).sum() / (found | mask).sum()


NULL_CASES = (
    "errors",
    "rare errors",
    "Cauchy residuals",
    "lognormal residuals",
    "weights by feature",
    "weights by error",
    "clusters",
    "series",
    "equal models",
)


def find_null_slices(case, seed, row_count=2000, feature_count=6, max_depth=2):
    """Search data in which the loss is independent of the features."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, feature_count))
    X[:, -1] = rng.integers(0, 30, row_count)
    options = {"categorical": [f"x{feature_count - 1}"]}
    is_error, metric = rng.random(row_count) < (0.01 if case == "rare errors" else 0.1), None
    match case:
        case "Cauchy residuals" | "lognormal residuals":
            draw = rng.standard_cauchy if case == "Cauchy residuals" else rng.lognormal
            explanation, metric = explain_residuals(X, draw(size=row_count), rng, **options), "rmse"
        case "weights by feature":
            weights = np.exp(1.5 * X[:, 0])
            explanation = explain_errors(X, is_error, rng, sample_weight=weights, **options)
        case "weights by error":
            weights = np.where(is_error, 10.0 if seed % 2 else 0.1, 1)
            explanation = explain_errors(X, is_error, rng, sample_weight=weights, **options)
        case "clusters":
            groups = np.arange(row_count) // 10
            explanation = explain_errors(X[groups], is_error[groups], rng, groups=groups, **options)
        case "series":
            series = lfilter([1], [1, -0.98], rng.normal(size=(row_count, feature_count)), axis=0)
            X[:, :-1] = series[:, 1:]
            time = np.arange(row_count)
            explanation = explain_residuals(X, series[:, 0], rng, time=time, **options)
        case "equal models":
            # The models are equally good everywhere, but differ most where x0 is high.
            y, noise = rng.normal(size=row_count), rng.normal(size=(2, row_count)) * np.exp(X[:, 0])
            models = [xw.explain(X, y, predictions=y + each, **options) for each in noise]
            return xw.compare(dict(enumerate(models))).find_slices(max_depth=max_depth)
        case _:
            explanation = explain_errors(X, is_error, rng, **options)
    return explanation.find_slices(metric, max_depth)


CAUSE_CASES = (
    "true probabilities",
    "overconfident probabilities",
    "missed interaction",
    "true regression function",
    "shrunken regression function",
    "missed regression interaction",
    "missed regression segment",
)


def explain_cause_case(case, seed, row_count=20_000, feature_count=6):
    """Explain a correct, a miscalibrated or a deficient model of an outcome with uneven noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, feature_count))
    score = 2 * X[:, 0] + X[:, 1]
    true_score = score + 1.5 * X[:, 2] * X[:, 3] * ("interaction" in case)
    true_score += 2 * (X[:, 2] > 0.5) * (X[:, 3] > 0.5) * ("segment" in case)
    score *= {"overconfident": 2.5, "shrunken": 0.5}.get(case.split()[0], 1)
    if "regression" in case:
        y = true_score + rng.normal(size=row_count) * np.where(X[:, 4] > 1, 2, 1)
        return xw.explain(X, y, predictions=score)
    return xw.explain(X, rng.random(row_count) < expit(true_score), predictions=expit(score))
