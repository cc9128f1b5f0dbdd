"""Short, wide tables are streamed, and the first scores have bounded peak memory."""

import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw


def make_data(row_count, feature_count):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(row_count, feature_count)), rng.integers(0, 5, row_count)
    return X, y, rng.dirichlet(np.ones(5), row_count)


@pytest.fixture(scope="module")
def wide_data():
    X, y, proba = make_data(120, 18_000)
    X[:, 7], X[:, 9000], X[::3, 5000:6000], X[:, -900:] = 1, y, np.nan, X[:, -900:].round()
    return X, y, proba


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"separation": "kl", "k": 4},
        {"label": 2, "output": "label"},
        {"sample_weight": np.arange(120) % 4 + 1},
    ],
)
def test_streamed_scores_equal_scores_from_cached_tables(wide_data, options):
    X, y, proba = wide_data
    streamed, cached = (xw.explain(X, y, predictions=proba, **options) for _ in range(2))
    cached.profile("x0")
    actual, expected = streamed.scores(), cached.scores()
    assert not any(streamed._context.backend._binned_blocks)
    assert all(cached._context.backend._binned_blocks)
    assert actual.index[0] == "x9000"
    pd.testing.assert_frame_equal(actual, expected.loc[actual.index], rtol=0, atol=1e-12)
    pd.testing.assert_frame_equal(streamed.profile("x9000"), cached.profile("x9000"))


def test_tables_are_cached_from_the_second_setting(wide_data):
    explanation = xw.explain(*wide_data[:2])
    explanation.scores()
    explanation.scores()
    assert not any(explanation._context.backend._binned_blocks)
    explanation.at(separation="l2").scores()
    assert all(explanation._context.backend._binned_blocks)


@pytest.fixture
def measure_peak_ratio(monkeypatch):
    """A function for the peak memory of the first scores on two threads, over the input size."""
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)

    def measure_ratio(X, y, predictions, **options):
        xw.explain(X, y, predictions=predictions, **options).scores()
        tracemalloc.start()
        try:
            xw.explain(X, y, predictions=predictions, **options).scores()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        return peak / sum(array.nbytes for array in (X, y, predictions) if array is not None)

    return measure_ratio


@pytest.mark.parametrize("shape", [(4_000_000, 1), (100_000, 40), (2_500, 1_600), (100, 40_000)])
@pytest.mark.parametrize("with_proba", [False, True])
def test_classification_peak_memory_is_bounded(shape, with_proba, measure_peak_ratio):
    X, y, proba = make_data(*shape)
    assert measure_peak_ratio(X, y, proba if with_proba else None) <= 1.5


@pytest.mark.parametrize("shape", [(3_000_000, 1), (400_000, 20), (100, 50_000)])
def test_regression_peak_memory_is_bounded(shape, measure_peak_ratio):
    X = np.random.default_rng(0).normal(size=shape)
    y, predictions = X[:, 0] + X[::-1, -1], X[:, 0].copy()
    assert measure_peak_ratio(X, y, predictions) <= 1.5


@pytest.mark.parametrize("k", [10, 100])
def test_peak_memory_is_bounded_when_columns_are_sorted(k, measure_peak_ratio):
    X, y, _ = make_data(100_000, 60)
    X += 1e6 * np.random.default_rng(1).integers(0, 30, X.shape)
    assert measure_peak_ratio(X, y, None, k=k) <= 1.5


def test_large_category_takes_one_table_per_source_and_two_temporary_ones():
    rng = np.random.default_rng(0)
    row_count, category_count = 72_000, 36_000
    X = pd.DataFrame({"x": rng.normal(size=row_count), "c": np.arange(row_count) % category_count})
    y, predictions = X["x"] + rng.normal(size=row_count), X["x"]
    explanation = xw.explain(X, y, predictions=predictions, categorical=["c"])
    tracemalloc.start()
    for k in (10, 20, 30):
        explanation.at(k=k).scores()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 * category_count * 64 * 8
