"""Metrics by group with intervals, against fairlearn's `MetricFrame` with 200 resamples.

The optional arguments are row counts.
"""

import sys

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate
from sklearn.metrics import accuracy_score, recall_score
from timing import measure_min_seconds, print_header, print_row

import xi_widgets as xw

FAIRLEARN_METRICS = {
    "accuracy": accuracy_score,
    "recall": recall_score,
    "false_positive_rate": false_positive_rate,
    "selection_rate": selection_rate,
}


def benchmark_group_metrics(row_count):
    """Time all seven metrics of predicted labels, with `explain`, against four in fairlearn."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"group": rng.choice(list("abcdef"), row_count)})
    y = rng.integers(2, size=row_count)
    predictions = np.where(rng.random(row_count) < 0.8, y, 1 - y)
    tables = {}

    def run_xi_widgets():
        tables["xi"] = xw.explain(X, y, predictions=predictions).compute_metrics(by="group")

    def run_fairlearn():
        tables["fairlearn"] = MetricFrame(
            metrics=FAIRLEARN_METRICS,
            y_true=y,
            y_pred=predictions,
            sensitive_features=X["group"],
            n_boot=200,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        ).by_group

    seconds = measure_min_seconds(run_xi_widgets)
    fairlearn_seconds = measure_min_seconds(run_fairlearn, repeats=1)
    expected = tables["fairlearn"]
    values = tables["xi"]["value"].unstack().loc[expected.index, expected.columns]
    np.testing.assert_allclose(values, expected.astype(float))
    description = f"metrics of 6 groups with intervals, {row_count:,} rows"
    print_row(description, seconds, "fairlearn, 200 resamples", fairlearn_seconds, "100×")


if __name__ == "__main__":
    print_header()
    for row_count in [int(argument) for argument in sys.argv[1:]] or [6_000, 100_000]:
        benchmark_group_metrics(row_count)
