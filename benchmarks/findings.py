"""Seeded simulations of gap_p and the findings, and what findings cost beside the first scores."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn import datasets
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
)
from sklearn.model_selection import train_test_split
from timing import print_header, print_row

import xi_widgets as xw
from tests.faulty_models import (
    EFFECTS,
    FAULTS,
    LOSS_CASES,
    MODEL_KINDS,
    NULL_CASES,
    TASKS,
    get_finding_keys,
    make_faulty_explanation,
    make_leaky_explanation,
    make_loss_explanation,
    sample_features,
    simulate_null_p_values,
)

SEEDS = range(20)
DATA_DIRECTORY = Path(
    os.environ.get("XI_WIDGETS_DATA", Path(__file__).parents[2] / "shared" / "data")
)


def print_table(header, rows):
    for values in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, values))} |", flush=True)
    print()


def print_false_positive_rates():
    p_values = {case: simulate_null_p_values(case, range(60)) for case in NULL_CASES}
    rows = [[case, f"{(p < 0.05).mean():.1%}"] for case, p in p_values.items()]
    print_table(["no gap, with", "gap_p under 0.05"], rows)


def print_fault_detection():
    settings = [*({"task": task} for task in TASKS), {"correlation": 0.5}]

    def count_exact_detections(fault, setting):
        return sum(
            get_finding_keys(make_faulty_explanation(fault, seed=s, **setting)) == FAULTS[fault][1]
            for s in SEEDS
        )

    rows = [
        [fault, *(count_exact_detections(fault, setting) for setting in settings)]
        for fault in FAULTS
    ]
    print_table([f"exactly right, of {len(SEEDS)}", *TASKS, "correlated"], rows)


def has_model_finding(explanation):
    return any(kind in MODEL_KINDS for kind, _ in get_finding_keys(explanation))


def print_findings_by_loss():
    def count_runs(case):
        return [
            sum(has_model_finding(make_loss_explanation(case, s)) for s in SEEDS),
            sum(
                ("missed", "x2") in get_finding_keys(make_loss_explanation(case, s, 4000, 2))
                for s in SEEDS
            ),
        ]

    header = [f"of {len(SEEDS)}", "exact model: any finding", "dropped feature: missed"]
    print_table(header, [[case, *count_runs(case)] for case in LOSS_CASES])


def print_correct_estimator_findings():
    def fit_and_explain(model, sample_target, seed):
        rng = np.random.default_rng(seed)
        X = sample_features(rng, 4000)
        y = sample_target(rng, X @ EFFECTS)
        return xw.explain(X[2000:], y[2000:], model.fit(X[:2000], y[:2000]))

    def add_skewed_noise(rng, score):
        return score + rng.exponential(2, len(score))

    cases = {
        "logistic": (LogisticRegression(), lambda rng, score: rng.logistic(score) > 0),
        "mean": (LinearRegression(), add_skewed_noise),
        "median": (QuantileRegressor(alpha=0, solver="highs-ipm"), add_skewed_noise),
        "quantile 0.9": (
            QuantileRegressor(quantile=0.9, alpha=0, solver="highs-ipm"),
            add_skewed_noise,
        ),
        "Poisson": (PoissonRegressor(alpha=0), lambda rng, score: rng.poisson(np.exp(0.4 * score))),
    }
    rows = [
        [name, sum(has_model_finding(fit_and_explain(*case, s)) for s in SEEDS)]
        for name, case in cases.items()
    ]
    print_table(["fitted linear model", f"any finding, of {len(SEEDS)}"], rows)


def print_estimator_findings():
    def fit_and_explain(model, seed, *, held_out):
        rng = np.random.default_rng(seed)
        X = sample_features(rng, 4000)
        y = X @ EFFECTS - 2 + rng.logistic(size=4000)
        y = y if isinstance(model, RandomForestRegressor) else y > 0
        model.fit(X[:2000], y[:2000])
        rows = slice(2000, None) if held_out else slice(2000)
        return xw.explain(X[rows], y[rows], model)

    def count_detections(model, kind, *, held_out):
        return sum(
            get_finding_keys(fit_and_explain(model, s, held_out=held_out)) == {(kind, None)}
            for s in SEEDS
        )

    cases = [
        ("balanced class weights", LogisticRegression(class_weight="balanced"), True),
        ("a forest of 5 trees", RandomForestClassifier(5, random_state=0), True),
        ("a forest on its training rows", RandomForestClassifier(10, random_state=0), False),
        ("the same, a regressor", RandomForestRegressor(10, random_state=0), False),
    ]
    rows = [
        [
            "a near copy",
            "leak",
            sum(get_finding_keys(make_leaky_explanation(s)) == {("leak", "x8")} for s in SEEDS),
        ]
    ]
    for name, model, held_out in cases:
        kind = "miscalibrated" if held_out else "training_rows"
        rows.append([name, kind, count_detections(model, kind, held_out=held_out)])
    print_table(["fault", "its one finding", f"of {len(SEEDS)}"], rows)


def print_real_data_findings():
    loaders = (datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer)
    cases = {load.__name__: xw.explain(*load(return_X_y=True)) for load in loaders}
    cases["titanic"] = xw.explain(pd.read_csv(DATA_DIRECTORY / "titanic3.csv"), "survived")
    frame = pd.read_csv(DATA_DIRECTORY / "adult.data", skipinitialspace=True)
    y = frame.pop("Salary")
    X = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
    train, test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = HistGradientBoostingClassifier(random_state=0).fit(train, y_train)
    cases["adult, boosted, held out"] = xw.explain(test, y_test, model)
    print_table(
        ["data", "findings"], [[name, sorted(get_finding_keys(e))] for name, e in cases.items()]
    )


def print_timings():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(100_000, 200))
    words = sparse.random_array((100_000, 100_000), density=0.001, rng=rng).ceil()
    proba = expit(dense[:, :5].sum(axis=1))
    y = rng.random(100_000) < proba

    def time_findings_and_scores(X):
        start = time.perf_counter()
        explanation = xw.explain(X, y, predictions=proba)
        explanation.scores()
        scored = time.perf_counter()
        explanation.findings()
        return time.perf_counter() - scored, scored - start

    print_header()
    for name, X in {"100,000 × 200": dense, "100,000 × 100,000 sparse": words}.items():
        findings_seconds, scores_seconds = np.min(
            [time_findings_and_scores(X) for _ in range(3)], axis=0
        )
        print_row(
            f"findings(), {name}", findings_seconds, "first scores()", scores_seconds, "≥ 0.5×"
        )


if __name__ == "__main__":
    print_false_positive_rates()
    print_fault_detection()
    print_findings_by_loss()
    print_correct_estimator_findings()
    print_estimator_findings()
    print_real_data_findings()
    print_timings()
