"""`select_features` and `compute_associations`: error rates, accuracy and time beside their peers.

Usage: python benchmarks/selection.py {recovery,accuracy,time}
"""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure_min_seconds, print_header, print_row
lazy from mrmr import mrmr_classif
lazy from sklearn.datasets import load_breast_cancer
lazy from sklearn.ensemble import HistGradientBoostingClassifier
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.metrics import roc_auc_score
lazy from sklearn.model_selection import train_test_split
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import StandardScaler
lazy from skrub import column_associations

import xi_widgets as xw
from tests.selection_simulation import RELEVANT_FEATURES, make_interaction_table, make_noise

PICK_COUNT = 6


def print_recovery(run_count):
    print("| target | exactly the four | any feature, on noise |\n|---|---|---|")
    for task in ("classification", "regression"):
        exact_count = false_count = 0
        for seed in range(run_count):
            X, y = make_interaction_table(seed, task)
            exact_count += set(xw.explain(X, y).select_features().index) == RELEVANT_FEATURES
            noise = np.random.default_rng(seed).permutation(y)
            false_count += len(xw.explain(X, noise).select_features()) > 0
        print(f"| {task} | {exact_count} of {run_count} | {false_count} of {run_count} |")
    tables = [make_noise(np.random.default_rng(seed), 200, 10) for seed in range(run_count)]
    for name, compute in {
        "xi-widgets": lambda X: compute_associations(X).to_numpy()[np.triu_indices(10, 1)],
        "skrub": lambda X: column_associations(X)["cramer_v"],
    }.items():
        medians = [np.median(compute(X)) for X in tables]
        print(
            f"{name}, median on 200 × 10 of noise: {np.mean(medians):.3f} (max {max(medians):.3f})"
        )


def compute_associations(X):
    """Includes reading and binning the table. The result does not depend on the target."""
    return xw.explain(X, np.random.default_rng(0).integers(2, size=len(X))).compute_associations()


def select_with_xi(X, y, count):
    """Includes reading and binning the table."""
    return list(xw.explain(X, y).select_features(count).index)


def select_with_mrmr(X, y, count, **options):
    categories = list(X.select_dtypes("category"))
    X = X.astype(dict.fromkeys(categories, object))
    return mrmr_classif(X, y, count, cat_features=categories, show_progress=False, **options)


def load_tables():
    directory = os.environ.get("XI_WIDGETS_DATA", Path(__file__).parents[2] / "shared" / "data")
    adult = pd.read_csv(Path(directory) / "adult.data", skipinitialspace=True)
    adult = adult.astype(dict.fromkeys(adult.select_dtypes("str"), "category"))
    boosting = HistGradientBoostingClassifier(max_iter=50, random_state=0)
    linear = make_pipeline(StandardScaler(), LogisticRegression())
    yield "Adult", adult.iloc[:, :-1], adult.iloc[:, -1].cat.codes, {"boosting": boosting}
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    yield "breast cancer", X, y, {"boosting": boosting, "logistic": linear}


def print_accuracy(split_count):
    """Print held-out means, and the standard error of each paired difference from xi-widgets."""
    selectors = {
        "select_features": select_with_xi,
        "mrmr": partial(select_with_mrmr, n_jobs=1),
        "top by ξ": lambda X, y, count: list(xw.explain(X, y).scores().index[:count]),
    }
    for name, X, y, models in load_tables():
        records = []
        for seed in range(split_count):
            X_train, X_test, y_train, y_test = train_test_split(
                X, y, test_size=0.3, random_state=seed, stratify=y
            )
            for selector, select in selectors.items():
                features = select(X_train, y_train, PICK_COUNT)
                for model_name, model in models.items():
                    proba = model.fit(X_train[features], y_train).predict_proba(X_test[features])
                    accuracy = np.mean(proba.argmax(axis=1) == y_test)
                    auc = roc_auc_score(y_test, proba[:, 1])
                    records.append((model_name, selector, seed, len(features), accuracy, auc))
        keys = ["model", "selector", "seed"]
        results = pd.DataFrame(records, columns=[*keys, "features", "accuracy", "roc_auc"])
        results = results.set_index(keys)
        differences = results.sub(results.xs("select_features", level="selector"))
        errors = differences.groupby(keys[:2]).sem().drop(columns="features").add_suffix("_error")
        print(name, results.groupby(keys[:2]).mean().join(errors).round(4).to_string(), sep="\n")


def print_timings(row_count, feature_count=30, pick_count=10):
    rng = np.random.default_rng(0)
    X = make_noise(rng, row_count, feature_count)
    logit = X.iloc[:, :15] @ np.linspace(1, 0.3, 15)
    tables = {
        "15 additive effects": (X, logit + rng.logistic(size=row_count) > 0),
        "x0 + x1·x2 + 0.5·x3": make_interaction_table(0, "classification", row_count),
    }
    size = f"{row_count:,} × {feature_count}"
    print_header()
    for name, (table, y) in tables.items():
        print_row(
            f"{len(select_with_xi(table, y, pick_count))} picks of {size}, {name}",
            measure_min_seconds(partial(select_with_xi, table, y, pick_count)),
            f"`mrmr_classif`, {pick_count} picks",
            measure_min_seconds(partial(select_with_mrmr, table, y.astype(int), pick_count)),
            "2×",
        )
    print_row(
        f"associations of {size}",
        measure_min_seconds(partial(compute_associations, X)),
        "skrub's `column_associations`",
        measure_min_seconds(partial(column_associations, X)),
        "20×",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["recovery", "accuracy", "time"])
    parser.add_argument("--runs", type=int, help="by default, 20 simulations or 10 splits")
    parser.add_argument("--rows", type=int, default=100_000, help="of the timed tables")
    arguments = parser.parse_args()
    match arguments.part:
        case "recovery":
            print_recovery(arguments.runs or 20)
        case "accuracy":
            print_accuracy(arguments.runs or 10)
        case "time":
            print_timings(arguments.rows)
