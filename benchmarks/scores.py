"""The first `scores()`, and other settings after it, beside plain numpy.

Plain numpy is, per column: `np.quantile` for the edges, `searchsorted` for the cells and
`bincount` for the table. Name cases to run only those, as in `scores.py tall wide`.
In the cases `regression` and `recognition`, `--row=TEXT` selects the rows that contain TEXT.
"""

import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import mutual_info_classif
from sklearn.model_selection import train_test_split
from timing import (
    format_duration,
    is_row_selected,
    measure_alternately,
    measure_min_seconds,
    print_header,
    print_row,
)

import xi_widgets as xw
from xi_widgets.core.binning.edges import PRESET_K_VALUES

sys.path.append(str(Path(__file__).parent.parent / "notebooks"))
import datasets

rng = np.random.default_rng(0)


def score_with_numpy(X, y, proba=None, weights=None, k=10):
    class_count = y.max() + 1
    scores = []
    for column in X.T:
        quantile = np.nanquantile if np.isnan(column[:100]).any() else np.quantile
        cells = np.searchsorted(quantile(column, np.arange(1, k) / k), column)
        tables = [
            np.bincount(cells * class_count + y, weights, k * class_count).reshape(k, class_count)
        ]
        if proba is not None:
            tables.append(np.stack([np.bincount(cells, p, k) for p in proba], axis=1))
        for table in tables:
            expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
            scores.append(np.abs(table - expected).sum() / table.sum())
    return scores


def time_first_call(name, X, goal="", class_count=5, with_proba=False, weights=None, table=None):
    y = rng.integers(0, class_count, len(X))
    proba = rng.dirichlet(np.ones(class_count), len(X)) if with_proba else None
    by_class = None if proba is None else np.ascontiguousarray(proba.T)
    table = X if table is None else table
    options = {"predictions": proba, "sample_weight": weights, "task": "classification"}
    seconds = measure_min_seconds(lambda: xw.explain(table, y, **options).scores())
    alternative_seconds = measure_min_seconds(
        lambda: score_with_numpy(X, y, by_class, weights), repeats=2
    )
    print_row(name, seconds, "plain numpy", alternative_seconds, goal)


def benchmark_tall():
    X = rng.normal(size=(1_000_000, 50))
    time_first_call("1,000,000 × 50, C order", X, "≥ 4×")
    time_first_call("the same, with probabilities", X, "≥ 3×", with_proba=True)
    X = np.asfortranarray(X)
    time_first_call("1,000,000 × 50, Fortran order", X, "≥ 4×")
    time_first_call("the same, with probabilities", X, "≥ 3×", with_proba=True)


def benchmark_narrow():
    for shape in [(400_000, 8), (2_000_000, 5)]:
        X = rng.normal(size=shape)
        time_first_call("{:,} × {:,}".format(*shape), X, "≥ 4×")
        time_first_call("the same, with probabilities", X, "≥ 3×", with_proba=True)
        time_first_call("the same, with those of 10 classes", X, "≥ 3×", 10, with_proba=True)


def benchmark_wide():
    for shape in [(50_000, 100), (5_000, 1_000), (1_000, 5_000), (200, 20_000)]:
        time_first_call("{:,} × {:,}".format(*shape), rng.normal(size=shape), "≥ 4×")
    time_first_call("1,000 × 5,000, probabilities", rng.normal(size=(1000, 5000)), "≥ 3×", 5, True)


def benchmark_types():
    shape = (200_000, 40)
    X = rng.normal(size=shape)
    time_first_call("200,000 × 40, float32", X.astype(np.float32), "≥ 4×")
    time_first_call("the same, whole numbers to 20", rng.integers(0, 21, shape), "≥ 4×")
    time_first_call("the same, 0 or 1 as floats", (X > 1).astype(float), "≥ 4×")
    time_first_call("the same, one decimal", X.round(1), "≥ 4×")
    time_first_call("the same, 10% missing", np.where(rng.random(shape) < 0.1, np.nan, X), "≥ 4×")
    time_first_call("the same, weighted", X, weights=rng.random(len(X)))
    time_first_call("the same, pandas", np.asfortranarray(X), "≥ 4×", table=pd.DataFrame(X))
    time_first_call("the same, polars", np.asfortranarray(X), "≥ 4×", table=pl.DataFrame(X))
    time_first_call("the same, 500 classes", X, "≥ 2×", class_count=500)


def benchmark_distributions():
    X = rng.normal(size=(200_000, 40))
    for name, values in {
        "200,000 × 40, log-normal with σ = 3": np.exp(3 * X),
        "the same, Cauchy": X / X[::-1],
        "the same, half zeros": np.maximum(X, 0),
        "the same, 84% zeros": np.where(X > 1, X, 0),
        "the same, 10% of -999": np.where(X[::-1] > 1.28, -999, X),
        "the same, two clusters 1,000σ apart": X + 1000 * (X[::-1] > 0),
        "the same, 30 tight clusters": X / 10_000 + rng.integers(0, 30, X.shape),
    }.items():
        time_first_call(name, values, "≥ 4×")


def benchmark_regression():
    for shape in [(1_000_000, 50), (1_000_000, 5)]:
        name = "{:,} × {:,}, with a regressor".format(*shape)
        if not is_row_selected(name):
            continue
        X = rng.normal(size=shape)
        predictions = X[:, 0] + X[:, 1]
        y = predictions + rng.normal(size=len(X))
        seconds = measure_min_seconds(
            lambda X=X, y=y, predictions=predictions: xw.explain(
                X, y, predictions=predictions
            ).scores(),
            repeats=7,
        )
        cells = np.searchsorted(np.quantile(y, np.arange(1, 64) / 64), y)
        alternative_seconds = measure_min_seconds(
            lambda X=X, cells=cells: score_with_numpy(X, cells), repeats=2
        )
        print_row(name, seconds, "plain numpy, data alone", alternative_seconds)


def benchmark_text():
    words = np.array([f"word {i}" for i in range(50)])
    X = pd.DataFrame(words[rng.integers(0, 50, (500_000, 10))])
    y = rng.integers(0, 5, len(X))
    alternative_seconds = measure_min_seconds(
        lambda: [np.bincount(X[c].factorize()[0] * 5 + y) for c in X]
    )
    seconds = measure_min_seconds(lambda: xw.explain(X, y).scores())
    print_row("500,000 × 10, text", seconds, "`factorize` and `bincount`", alternative_seconds)


def benchmark_images():
    pixels, labels = datasets.fashion_mnist()
    y = pd.factorize(np.asarray(labels))[0]
    seconds = measure_min_seconds(lambda: xw.explain(pixels, y).scores())
    alternative_seconds = measure_min_seconds(
        lambda: score_with_numpy(pixels.reshape(len(y), -1), y), repeats=2
    )
    print_row(
        f"Fashion-MNIST, {len(y):,} × 784", seconds, "plain numpy", alternative_seconds, "≥ 4×"
    )


def time_other_settings(name, X, y, **options):
    changes = [
        *({"k": k} for k in (3, 25, 100)),
        *({"separation": name} for name in ("l2", "kuiper", "kl", "hellinger")),
        *([] if y.dtype.kind == "f" else [{"label": 3}]),
    ]

    def time_changes():
        start = time.perf_counter()
        e = xw.explain(X, y, **options)
        e.scores()
        first = time.perf_counter() - start
        return first, *(
            measure_min_seconds(lambda c=c: e.at(**c).scores(), repeats=1) for c in changes
        )

    first, *later = np.median([time_changes() for _ in range(5)], axis=0)
    print_row(name, max(later), "the first call", first, "≥ 20×")


def benchmark_settings():
    row_count = 1_000_000
    y, proba = rng.integers(0, 5, row_count), rng.dirichlet([1] * 5, row_count)
    for feature_count in (50, 5):
        X = rng.normal(size=(row_count, feature_count))
        time_other_settings(f"{row_count:,} × {feature_count}", X, y)
        time_other_settings("the same, with probabilities", X, y, predictions=proba)
    X = rng.normal(size=(row_count, 10))
    predictions = X[:, 0].copy()
    time_other_settings(f"{row_count:,} × 10, weighted", X, y, sample_weight=rng.random(row_count))
    time_other_settings(
        "the same, a regressor",
        X,
        predictions + rng.normal(size=row_count),
        predictions=predictions,
    )
    time_other_settings(
        "the same, 300 classes", X, rng.integers(0, 300, row_count), task="classification"
    )
    X = sparse.random_array((row_count, 200), density=0.03, format="csr", rng=rng)
    time_other_settings(f"{row_count:,} × 200, sparse, 3% stored", X, y)


def benchmark_growth():
    def time_shape(row_count, feature_count):
        X, y = rng.normal(size=(row_count, feature_count)), rng.integers(0, 5, row_count)
        return measure_min_seconds(lambda: xw.explain(X, y).scores())

    base = time_shape(100_000, 50)
    print_row("100,000 × 50", base, "ten times the rows", time_shape(1_000_000, 50), "≤ 15×")
    print_row("100,000 × 50", base, "ten times the columns", time_shape(100_000, 500), "≤ 15×")


def benchmark_recognition():
    tables = {
        "1,000,000 × 50": lambda: rng.normal(size=(1_000_000, 50)),
        "200,000 × 40, one decimal": lambda: rng.normal(size=(200_000, 40)).round(1),
        "200,000 × 40, whole numbers to 20": lambda: rng.integers(0, 21, (200_000, 40)),
        "1,000 × 5,000": lambda: rng.normal(size=(1_000, 5_000)),
        "100,000 × 20,000, sparse": lambda: sparse.random_array(
            (100_000, 20_000), density=0.001, format="csr", rng=rng
        ),
        "2,000 × 20": lambda: rng.normal(size=(2_000, 20)),
        "150 × 4": lambda: rng.normal(size=(150, 4)),
    }
    for name, create_table in tables.items():
        if not is_row_selected(name):
            continue
        X = create_table()
        y = rng.integers(0, 5, X.shape[0])

        seconds, alternative_seconds = measure_alternately(
            partial(compute_scores, X, y), partial(compute_scores, X, y, assume_independent=True)
        )
        print_row(name, seconds, "`assume_independent=True`", alternative_seconds, "≥ 0.91×")


def compute_scores(X, y, **options):
    return xw.explain(X, y, **options).scores()


def benchmark_text_recognition():
    """Text columns that are not free text, with and without the check for it."""

    def create_labels(template, label_count, shape):
        labels = np.array([template.format(index) for index in range(label_count)], dtype=object)
        return pd.DataFrame(labels[rng.integers(0, label_count, shape)], dtype="str")

    for name, X in {
        "500,000 × 10, short labels": create_labels("word {}", 50, (500_000, 10)),
        "500,000 × 10, labels of five words": create_labels(
            "a label of type {}", 50, (500_000, 10)
        ),
        "100,000 × 2, text IDs": create_labels("id-{}", 1_000_000, (100_000, 2)),
        "1,000 × 300, labels of five words": create_labels("a label of type {}", 50, (1_000, 300)),
    }.items():
        score_table = partial(compute_scores, X, rng.integers(0, 5, len(X)))
        skip_check = patch("xi_widgets.inputs.tables.words.is_free_text", lambda _: False)
        seconds, alternative_seconds = measure_alternately(score_table, skip_check(score_table))
        print_row(name, seconds, "no check for free text", alternative_seconds, "≥ 0.97×")


def benchmark_sparse_stops():
    X = sparse.random_array((100_000, 100_000), density=0.001, format="csr", rng=rng)
    y = rng.integers(0, 5, X.shape[0])
    e = xw.explain(X, y)
    first_seconds = measure_min_seconds(e.scores, 1)
    seconds = measure_min_seconds(lambda: [e.at(k=k).scores() for k in PRESET_K_VALUES], 1)
    name = "all slider stops, sparse, 10 million entries"
    print_row(name, seconds, "the first `scores()`", first_seconds)


def benchmark_scikit_learn():
    X, y = rng.normal(size=(100_000, 50)), rng.integers(0, 5, 100_000)
    seconds = measure_min_seconds(lambda: xw.explain(X, y).scores())
    alternative_seconds = measure_min_seconds(
        lambda: mutual_info_classif(X, y, n_jobs=-1), repeats=1
    )
    print_row("100,000 × 50", seconds, "`mutual_info_classif`", alternative_seconds)


def benchmark_wine():
    X = datasets.wine()
    y = X.pop("quality")
    X_train, X, y_train, y = train_test_split(X, y, test_size=0.4, random_state=0)
    forest = RandomForestClassifier(random_state=0).fit(X_train, y_train)
    seconds, alternative_seconds = measure_alternately(
        lambda: xw.explain(X, y, forest).scores(),
        lambda: (forest.predict(X), forest.predict_proba(X)),
    )
    print_row(
        "wine with a forest",
        seconds,
        "`predict` and `predict_proba`",
        alternative_seconds,
        "≥ 0.8×",
    )


def measure_peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure_memory_ratio(X, y, predictions=None):
    peak = measure_peak_bytes(lambda: xw.explain(X, y, predictions=predictions).scores())
    return peak / sum(given.nbytes for given in (X, y, predictions) if given is not None)


def benchmark_memory():
    print("\n| shape | labels | with probabilities | with a regressor |\n|---|---|---|---|")
    tall = [(1_000_000, 5), (1_000_000, 50), (100_000, 40), (10_000, 400)]
    for shape in [*tall, (2_000, 2_000), (200, 20_000), (60, 60_000)]:
        X, y = rng.normal(size=shape), rng.integers(0, 5, shape[0])
        proba, predictions = rng.dirichlet([1] * 5, len(y)), X[:, 0].copy()
        cases = [(y, None), (y, proba), (predictions + rng.normal(size=len(y)), predictions)]
        xw.explain(X, y).scores()
        ratios = " | ".join(f"{measure_memory_ratio(X, *case):.2f}×" for case in cases)
        print("| {:,} × {:,} | {} |".format(*shape, ratios))
    print()
    for entries in (1_000_000, 10_000_000):
        X = sparse.random_array((100_000, 100_000), density=entries / 1e10, format="csr", rng=rng)
        y = rng.integers(0, 5, 100_000)
        seconds = measure_min_seconds(lambda X=X, y=y: xw.explain(X, y).scores())
        peak = measure_peak_bytes(lambda X=X, y=y: xw.explain(X, y).scores()) / 1e6
        print(
            f"Sparse 100,000 × 100,000, {entries:,} entries: "
            f"{format_duration(seconds)}, {peak:.0f} MB"
        )


CASES = [
    *(
        benchmark_tall,
        benchmark_narrow,
        benchmark_wide,
        benchmark_types,
        benchmark_distributions,
        benchmark_regression,
        benchmark_text,
        benchmark_images,
    ),
    *(
        benchmark_settings,
        benchmark_growth,
        benchmark_recognition,
        benchmark_text_recognition,
        benchmark_sparse_stops,
        benchmark_scikit_learn,
        benchmark_wine,
        benchmark_memory,
    ),
]

if __name__ == "__main__":
    print_header()
    for case in CASES:
        if len(sys.argv) == 1 or case.__name__.removeprefix("benchmark_") in sys.argv:
            case()
