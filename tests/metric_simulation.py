"""Simulated predictions, and the coverage and false-alarm rates of `compute_metrics` on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal, special

import xi_widgets as xw
from xi_widgets.results.paired_metrics import compare_metrics

CLUSTER_SIZE = 10
AUTOCORRELATION = 0.8
GROUP_COUNT = 10


@dataclass(frozen=True)
class Scenario:
    """`target` is "binary", "rare", "multiclass", "normal", "heavy-tailed" or "skewed"."""

    target: str
    row_count: int
    dependence: str = "independent"
    is_weighted: bool = False

    def draw_normal(self, rng):
        """Return standard normal values with the scenario's dependence."""
        values = rng.normal(size=self.row_count)
        if self.dependence == "clusters":
            shared = rng.normal(size=self.row_count // CLUSTER_SIZE).repeat(CLUSTER_SIZE)
            return np.sqrt(0.2) * values + np.sqrt(0.8) * shared
        if self.dependence == "serial":
            values[1:] *= np.sqrt(1 - AUTOCORRELATION**2)
            return signal.lfilter([1], [1, -AUTOCORRELATION], values)
        return values

    def draw_predictions(self, rng):
        """Return the target, and the predictions of a good and of a worse model."""
        x, noise = self.draw_normal(rng), self.draw_normal(rng)
        inputs = x, x + 0.4 * self.draw_normal(rng)
        if self.target == "normal":
            return x + noise, *inputs
        if self.target == "heavy-tailed":
            return x + special.stdtrit(5, special.ndtr(noise)), *inputs
        if self.target == "skewed":
            return x + np.exp(0.6 * noise) - np.exp(0.18), *inputs
        if self.target == "multiclass":
            proba = [special.softmax(np.outer(v, [-1.5, 0, 1.5]), axis=1) for v in inputs]
            return (special.ndtr(noise) > proba[0].cumsum(axis=1)[:, :2].T).sum(axis=0), *proba
        proba = [special.expit(2 * v - 4 * (self.target == "rare")) for v in inputs]
        return special.ndtr(noise) < proba[0], *proba

    def draw_explanations(self, rng):
        """Return both models' explanations. The feature "group" is independent of all else."""
        y, *predictions = self.draw_predictions(rng)
        run_length = 1 if self.dependence == "independent" else CLUSTER_SIZE
        groups = (np.arange(self.row_count) // run_length) % GROUP_COUNT
        X = pd.DataFrame({"group": groups})
        weights = rng.lognormal(0, 0.7, self.row_count) if self.is_weighted else None
        keys = np.arange(self.row_count) // (CLUSTER_SIZE if self.dependence == "clusters" else 1)
        options = {
            "independent": {"assume_independent": True},
            "clusters": {"groups": keys},
            "serial": {"time": keys},
        }[self.dependence]
        return [
            xw.explain(X, y, predictions=p, sample_weight=weights, **options) for p in predictions
        ]


def compare_models(explanations):
    """Return `xw.compare(...).compute_metrics()`, without scoring the features."""
    return compare_metrics({i: e._context for i, e in enumerate(explanations)}, None)


def is_covered(table, truth, prefix=""):
    """Return 1 or 0 by row of `table`, and NaN where the metric is undefined."""
    low, high = table[f"{prefix}low"], table[f"{prefix}high"]
    return ((low <= truth) & (truth <= high)).astype(float).where(low.notna())


def simulate(scenario, run_count, population_row_count=400_000, seed=0):
    """Return the coverage by metric and kind of interval, and the share of runs with q < 0.05."""
    rng = np.random.default_rng(seed)
    population = Scenario(scenario.target, population_row_count)
    truth = compare_models(population.draw_explanations(rng))
    values, differences = truth.loc[0, "value"], truth.loc[1, "difference"]
    coverage, alarms = [], []
    for _ in range(run_count):
        explanations = scenario.draw_explanations(rng)
        table, groups = compare_models(explanations), explanations[0].compute_metrics(by="group")
        group_truth = np.tile(values, GROUP_COUNT)
        columns = {
            "overall": is_covered(table.loc[0], values),
            "paired": is_covered(table.loc[1], differences, "difference_"),
            "group": is_covered(groups, group_truth).groupby("metric").mean(),
            "gap": is_covered(groups, 0, "difference_").groupby("metric").mean(),
        }
        coverage.append(pd.DataFrame(columns))
        alarms.append((groups["q_value"] < 0.05).any())
    return pd.concat(coverage).groupby("metric").mean(), np.mean(alarms)
