"""Time Owen's measures against numpy, SALib and shap, and the Attributions tab on large tables."""

import sys
from itertools import combinations
from math import comb
from pathlib import Path

import numpy as np
import shap
from SALib.analyze import sobol as salib_analysis
from SALib.sample import sobol as salib_sampling
from scipy import stats
from timing import format_duration, measure_min_seconds, print_header, print_row

import xi_widgets as xw
from xi_widgets.results.rows import explain_row, find_rows
from xi_widgets.utils.progress import redirect_progress

sys.path.append(str(Path(__file__).parent.parent / "notebooks"))
import datasets

rng = np.random.default_rng(0)


def enumerate_cohort_shapley(ranks, values, row):
    """Enumerate every subset's cohort. `ranks` is (features, rows), the faster layout."""
    feature_count, row_count = ranks.shape
    similar = np.abs(ranks - ranks[:, [row]]) <= 0.1 * row_count
    shapley_values = np.zeros(feature_count)
    for subset_size in range(feature_count + 1):
        member_weight = (
            1 / (feature_count * comb(feature_count - 1, subset_size - 1)) if subset_size else 0
        )
        nonmember_weight = (
            1 / (feature_count * comb(feature_count - 1, subset_size))
            if subset_size < feature_count
            else 0
        )
        for subset in map(list, combinations(range(feature_count), subset_size)):
            coalition_value = values[similar[subset].all(axis=0)].mean()
            shapley_values -= nonmember_weight * coalition_value
            shapley_values[subset] += (member_weight + nonmember_weight) * coalition_value
    return shapley_values


def benchmark_exact_cohort_shapley():
    X = datasets.wine()
    quality = X.pop("quality").to_numpy(float)
    ranks = X.rank().to_numpy().T.copy()
    results, expected = [], []
    seconds = measure_min_seconds(
        lambda: results.append(xw.cohort_shapley(X, quality, rows=range(500)))
    )
    reference_seconds = measure_min_seconds(
        lambda: expected.extend(enumerate_cohort_shapley(ranks, quality, r) for r in range(500)), 1
    )
    np.testing.assert_allclose(results[0].values, expected, atol=1e-9)
    print_row(
        "exact cohort Shapley, 500 rows of wine",
        seconds,
        "numpy enumeration",
        reference_seconds,
        "150×",
    )


def benchmark_igcs():
    X = rng.normal(size=(3000, 400))
    values, ranks = X[:, 0] + X[:, 1] * X[:, 2], stats.rankdata(X, axis=0).astype(np.int32)

    def compute_similarities():
        for row in ranks[:500]:
            np.less_equal(np.abs(ranks - row), 300)

    seconds = measure_min_seconds(lambda: xw.cohort_shapley(X, values, rows=range(500)))
    reference_name = "the similarity matrices alone"
    print_row(
        "IGCS, 500 rows of 3,000 × 400",
        seconds,
        reference_name,
        measure_min_seconds(compute_similarities),
        "0.5×",
    )


def benchmark_sobol(name, f, feature_count, pairs):
    inputs = [stats.uniform(-np.pi, 2 * np.pi)] * feature_count
    problem = {
        "num_vars": feature_count,
        "names": list("abcdefghij")[:feature_count],
        "bounds": [[-np.pi, np.pi]] * feature_count,
    }

    def run_salib():
        sample = salib_sampling.sample(problem, 16_384, calc_second_order=pairs, seed=1)
        salib_analysis.analyze(problem, f(sample), calc_second_order=pairs, seed=1)

    seconds = measure_min_seconds(lambda: xw.sobol(f, inputs, n=16_384, pairs=pairs), 5)
    description = f"Sobol' indices{' with pairs' if pairs else ''}, {name}, n = 16,384"
    print_row(description, seconds, "SALib", measure_min_seconds(run_salib), "10×")


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 2 * X[:, 2] ** 2) + 7 * np.sin(X[:, 1]) ** 2


def evaluate_quadratic(X):
    return X @ np.arange(X.shape[1], dtype=float) + X[:, 0] * X[:, 1]


def benchmark_baseline_shapley(row_count, feature_count):
    x, baseline = rng.normal(size=(row_count, feature_count)), rng.normal(size=(1, feature_count))
    explainer = shap.explainers.Exact(evaluate_quadratic, baseline)
    expected = explainer(x, silent=True).values  # also shap's warm-up
    np.testing.assert_allclose(
        xw.baseline_shapley(evaluate_quadratic, x, baseline).values, expected, atol=1e-9
    )
    repeats = max(5, 200 // row_count)
    seconds = measure_min_seconds(
        lambda: xw.baseline_shapley(evaluate_quadratic, x, baseline), repeats
    )
    reference_seconds = measure_min_seconds(lambda: explainer(x, silent=True), repeats)
    print_row(
        f"exact baseline Shapley, {row_count} × {feature_count}",
        seconds,
        "shap's exact",
        reference_seconds,
        "2×",
    )


def benchmark_rows_tab(X):
    y = rng.integers(2, size=len(X))
    context = xw.explain(X, y, predictions=rng.random(len(X)))._context
    first = measure_min_seconds(lambda: explain_row(context, 0), 1)
    later, search = (
        measure_min_seconds(lambda: explain_row(context, 1)),
        measure_min_seconds(lambda: find_rows(context)),
    )
    times = " | ".join(map(format_duration, (first, later, search)))
    print(f"| {len(X):,} × {X.shape[1]} | {times} |", flush=True)


if __name__ == "__main__":
    with redirect_progress(lambda *_: None):
        print_header()
        benchmark_exact_cohort_shapley()
        benchmark_igcs()
        for pairs in (False, True):
            benchmark_sobol("Ishigami", ishigami, 3, pairs)
            benchmark_sobol("10 inputs", evaluate_quadratic, 10, pairs)
        for shape in [(1, 8), (200, 10), (100, 12), (20, 14)]:
            benchmark_baseline_shapley(*shape)
        print(
            "\n| Attributions | first row | each later row | most wrong rows |\n|---|---|---|---|"
        )
        benchmark_rows_tab(rng.normal(size=(1_000_000, 12)))
        benchmark_rows_tab(rng.normal(size=(1_000_000, 30)))
        benchmark_rows_tab(rng.integers(256, size=(70_000, 784), dtype=np.uint8))
