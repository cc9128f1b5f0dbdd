"""Seeded simulations of dependent rows, shared by the tests and `benchmarks/dependence.py`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import signal, special

import xi_widgets as xw


@dataclass(frozen=True)
class Sample:
    """Standard normal features `X` and `noise`, independent of each other but not between rows.

    `codes` is the value of `explain`'s `argument` that declares the dependence.
    """

    X: np.ndarray
    noise: np.ndarray
    argument: str
    codes: np.ndarray

    def explain(self, y, X=None, **options):
        return xw.explain(self.X if X is None else X, y, **{self.argument: self.codes}, **options)


def simulate_clusters(rng, feature_count, sizes):
    """Features are constant within clusters, which hold 80% of the variance of `noise`."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    noise = 2 * rng.normal(size=len(sizes))[codes] + rng.normal(size=len(codes))
    X = rng.normal(size=(len(sizes), feature_count))[codes]
    return Sample(X, noise / np.sqrt(5), "groups", codes)


def simulate_uneven_clusters(rng, feature_count):
    return simulate_clusters(rng, feature_count, np.ceil(rng.lognormal(1, 1.5, 200)).astype(int))


def simulate_repeated_rows(rng, feature_count):
    codes = np.repeat(np.arange(300), 10)
    values = rng.normal(size=(300, feature_count + 1))[codes]
    return Sample(values[:, 1:], values[:, 0], "groups", codes)


def simulate_series(rng, feature_count, correlation, row_count=1000):
    """Independent stationary AR(1) series, or random walks if `correlation` is 1."""
    innovations = rng.normal(size=(row_count, feature_count + 1))
    if correlation < 1:
        innovations[1:] *= np.sqrt(1 - correlation**2)
    values = signal.lfilter([1], [1, -correlation], innovations, axis=0)
    return Sample(values[:, 1:], values[:, 0], "time", np.arange(row_count))


DESIGNS = {
    "200 clusters of 10": partial(simulate_clusters, sizes=[10] * 200),
    "200 clusters of log-normal size": simulate_uneven_clusters,
    "300 rows repeated ten times": simulate_repeated_rows,
    "AR(0.9), 1,000 rows": partial(simulate_series, correlation=0.9),
    "AR(0.98), 1,000 rows": partial(simulate_series, correlation=0.98),
}


def encode_target(values, task):
    return values if task == "regression" else values > 0


def measure_noise_features(simulate, task, run_count, feature_count=20, seed=0, **options):
    """Return the scores and p-values of noise features over several runs."""
    rng, frames = np.random.default_rng(seed), []
    for _ in range(run_count):
        sample = simulate(rng, feature_count)
        e = sample.explain(encode_target(sample.noise - np.median(sample.noise), task), **options)
        frames.append(e.scores().join(e.significance()))
    return pd.concat(frames)


def measure_model_noise(simulate, option, run_count, seed=0):
    """As `measure_noise_features`, for three classes with a model's probabilities.

    `option` is "plain", "weights", "label" or "given".
    """
    rng, frames = np.random.default_rng(seed), []
    thresholds = np.array([-0.7, 0.7])
    for _ in range(run_count):
        sample = simulate(rng, 22)
        score, X = sample.X[:, 0], sample.X[:, 1:]
        cumulative = special.expit(1.7 * (thresholds - score[:, None]))
        e = sample.explain(
            np.digitize(score + sample.noise, thresholds),
            X,
            predictions=np.diff(cumulative, prepend=0, append=1),
            sample_weight=np.exp(X[:, 0] / 2) if option == "weights" else None,
        )
        e = e.at(**{"label": {"label": 2}, "given": {"given": "x0"}}.get(option, {}))
        frames.append(e.scores().join(e.significance()).drop("x0"))
    return pd.concat(frames)


def measure_coverage(simulate, task, run_count, effects=(0, 0.4, 1), seed=0):
    """Return how often the 95% interval holds the true ξ of a feature with each of `effects`."""
    rng = np.random.default_rng(seed)
    names = [f"x{index}" for index in range(len(effects))]
    # A grid of quantiles has the exact deciles, so the reference's only error is its noise.
    quantiles = special.ndtri((np.arange(200_000) + 0.5) / 200_000)
    X = np.column_stack([rng.permutation(quantiles) for _ in effects])
    y = encode_target(X @ effects + rng.normal(size=len(X)), task)
    reference = xw.explain(X, y, assume_independent=True).scores().loc[names]
    true_xi = reference.data.to_numpy() * (np.array(effects) != 0)
    is_covered = []
    for _ in range(run_count):
        sample = simulate(rng, len(effects))
        e = sample.explain(encode_target(sample.X @ effects + sample.noise, task))
        low, high = e.intervals().loc[names].to_numpy().T
        is_covered.append((low <= true_xi) & (true_xi <= high))
    return np.mean(is_covered, axis=0)


def measure_cluster_effect_power(run_count, seed=0):
    """Return how often a cluster-level effect of weight 1 in the logit has p < 0.05."""
    rng, p_values = np.random.default_rng(seed), []
    for _ in range(run_count):
        sample = simulate_clusters(rng, 1, [10] * 200)
        logit = sample.X[:, 0] + rng.normal(size=200)[sample.codes]
        y = rng.random(len(logit)) < special.expit(logit)
        p_values.append(sample.explain(y).significance().data_p.iloc[0])
    return np.mean(np.array(p_values) < 0.05)


def explain_large_category(rng):
    """Explain a real category of 500 values, which cuts across 1,000 clusters of 10."""
    sample = simulate_clusters(rng, 1, [10] * 1000)
    category = rng.integers(0, 500, len(sample.codes))
    y = 0.5 * rng.normal(size=500)[category] + sample.noise > 0
    return sample.explain(y, pd.DataFrame({"category": pd.Categorical(category)}))


def measure_bike_p_values(bike, noise_count, seed=0):
    """Return the p-values of `hr` and `temp`, and the results of day-level noise, on `cnt`."""
    days = pd.factorize(bike.dteday)[0]
    noise = np.random.default_rng(seed).normal(size=(days.max() + 1, noise_count))[days]
    X = pd.DataFrame(noise).add_prefix("noise").assign(hr=bike.hr, temp=bike.temp)
    e = xw.explain(X, bike.cnt, time=bike.instant)
    results = e.scores().join(e.significance())
    return results.data_p[["hr", "temp"]], results.drop(["hr", "temp"])
