"""Seeded simulations of `detect_drift`, shared by the tests and `benchmarks/drift.py`."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtr

import xi_widgets as xw


def compute_alarm_rate(make_tables, run_count, **options):
    """Return the share of runs that mark any column, given `make_tables(rng)`."""
    tables = (make_tables(np.random.default_rng(seed)) for seed in range(run_count))
    return np.mean([xw.detect_drift(*pair, **options).table["drifted"].any() for pair in tables])


def split_randomly(table, row_count, rng):
    rows = rng.permutation(len(table))
    return table.iloc[rows[:row_count]], table.iloc[rows[row_count : 2 * row_count]]


def make_clustered_tables(rng):
    """Return two tables of 40 clusters of 25 rows from one distribution."""
    ids = np.arange(80).repeat(25)
    values = rng.normal(size=(80, 5))[ids] + 0.5 * rng.normal(size=(2000, 5))
    table = pd.DataFrame(values).add_prefix("x").assign(key=ids)
    return table[:1000], table[1000:]


def make_serial_tables(rng):
    """Return the two halves of five stationary AR(0.9) series."""
    values = lfilter([1], [1, -0.9], rng.normal(size=(2100, 5)), axis=0)[100:]
    table = pd.DataFrame(values).add_prefix("x").assign(key=np.arange(2000))
    return table[:1000], table[1000:]


def compute_shift_error(row_counts, mean, rng):
    """Return `shift` less the true distance between N(0, 1) and N(mean, 1) on the cells."""
    reference, current = rng.normal(size=row_counts[0]), rng.normal(mean, size=row_counts[1])
    drift = xw.detect_drift({"x": reference}, {"x": current})
    pooled = np.sort(np.concatenate([reference, current]))
    edges = np.r_[-np.inf, pooled[drift.get_profile("x")["row_count"].cumsum()[:-1]], np.inf]
    distance = np.abs(np.diff(ndtr(edges)) - np.diff(ndtr(edges - mean))).sum() / 2
    return drift.table.loc["x", "shift"] - distance


def count_first_ranks(run_count):
    """Count the runs in which a shift of half a standard deviation ranks first of 30."""
    count = 0
    for seed in range(run_count):
        reference, current = np.random.default_rng(seed).normal(size=(2, 1000, 30))
        current[:, 7] += 0.5
        count += xw.detect_drift(reference, current).table.index[0] == "x7"
    return count


def compute_true_logits(X):
    return 2 * X[:, 0] + X[:, 1]


def simulate_performance(shift, model, row_count, rng):
    """Return the drift under a pure "covariate" or "concept" `shift`, with both tables' labels.

    `model` is "correct", "overconfident", or "incomplete": the labels are noisier where x2 > 0.5,
    which the model ignores. A "correlated" model ignores that they are noisier where x2 x3 > 0,
    and its covariate shift changes only the correlation of x2 and x3.
    """
    reference, current = rng.normal(size=(2, row_count, 5))
    if shift == "covariate" and model == "correlated":
        current[:, 3] = 0.8 * current[:, 2] + 0.6 * current[:, 3]
    elif shift == "covariate":
        current[:, 0] = 0.5 * current[:, 0] + 0.2
        current[:, 2] += 1

    def draw_labels(X, slope):
        logits = compute_true_logits(X) + slope * X[:, 1]
        if model == "incomplete":
            logits = np.where(X[:, 2] > 0.5, 0.2 * logits, logits)
        if model == "correlated":
            logits = np.where(X[:, 2] * X[:, 3] > 0, 0.2 * logits, logits)
        return (rng.random(len(X)) < expit(logits)).astype(int)

    scale = 3 if model == "overconfident" else 1
    return xw.detect_drift(
        reference,
        current,
        y_reference=draw_labels(reference, 0),
        y_current=draw_labels(current, -2 if shift == "concept" else 0),
        model=lambda X: expit(scale * compute_true_logits(X)),
    )


def compute_accuracy_error(drift):
    accuracy = drift.estimate_metrics().loc["accuracy"]
    return accuracy["value"] - accuracy["current"]


def compute_attributed_share(drift, part):
    parts = drift.decompose_loss()
    return parts[part] / parts["total"]
