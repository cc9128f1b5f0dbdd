import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import xi_widgets as xw
from tests.attribution import definitions
from xi_widgets.utils import tuning


def make_mixed_table(seed, row_count=60):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "smooth": rng.normal(size=row_count),
            "tied": rng.integers(-3, 4, row_count).astype(np.int8),
            "gappy": rng.choice([-np.inf, 0, 0.5, 2, 7, np.inf, np.nan], row_count),
            "colour": rng.choice(["red", "green", "blue", None], row_count),
            "huge": pd.array(2**60 + rng.integers(0, 1000, row_count), dtype="Int64"),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 40, row_count), "D"),
        }
    )
    frame.loc[::7, ["huge", "day"]] = None
    return frame, rng.normal(size=row_count)


@pytest.mark.parametrize(("seed", "tolerance"), [(0, 0.1), (1, 0), (2, 0.25), (3, 1)])
def test_exact_values_equal_enumeration(seed, tolerance):
    X, y = make_mixed_table(seed)
    result = xw.cohort_shapley(X, y, tolerance=tolerance)
    assert (result.method, result.stderr) == ("exact", None)
    for row in range(0, len(X), 3):
        is_similar = definitions.compute_similarity_mask(X, row, tolerance)
        values = result.values.iloc[row]
        assert_allclose(values, definitions.compute_cohort_shapley(is_similar, y), atol=1e-12)
        assert values.sum() + result.base == pytest.approx(y[is_similar.all(axis=1)].mean())
        assert result.cohort_rows.iloc[row] == is_similar.all(axis=1).sum()


def test_distances_replace_ranks_for_the_named_features():
    X, y = make_mixed_table(4)
    distances = {"smooth": 0.5, "tied": 1.5, "huge": 100, "day": pd.Timedelta(days=5)}
    result = xw.cohort_shapley(X, y, tolerance=distances)
    for row in range(0, len(X), 3):
        is_similar = definitions.compute_similarity_mask(X, row, distances=distances)
        assert_allclose(
            result.values.iloc[row], definitions.compute_cohort_shapley(is_similar, y), atol=1e-12
        )


def test_two_categorical_features_match_hand_computed_values():
    X = pd.DataFrame(
        {
            "color": ["red", "red", "blue", "red", "blue"],
            "breakfast": ["eggs", "cereal", "cereal", "eggs", "eggs"],
        }
    )
    y = np.array([1.0, 10, 100, 1000, 10_000])
    by_color, by_breakfast = y[[2, 4]].mean(), y[[0, 3, 4]].mean()
    expected = [
        (by_color - y.mean() + y[4] - by_breakfast) / 2,
        (by_breakfast - y.mean() + y[4] - by_color) / 2,
    ]
    assert_allclose(xw.cohort_shapley(X, y, rows=[4]).values.iloc[0], expected)


@pytest.mark.parametrize("rank_distance", [7, 29, 57, 58])
def test_ranks_exactly_the_tolerance_apart_are_similar(rank_distance):
    result = xw.cohort_shapley(
        {"x": np.arange(100)}, np.ones(100), 0, tolerance=rank_distance / 100
    )
    assert result.cohort_rows.item() == rank_distance + 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_exactly_the_distance_apart_are_similar(dtype):
    X = {"x": (np.arange(-50, 150) / 10).astype(dtype)}
    cohort_sizes = xw.cohort_shapley(X, np.ones(200), tolerance={"x": 0.1}).cohort_rows
    assert cohort_sizes.tolist() == [2, *[3] * 198, 2]


def test_distance_does_not_overflow_at_dtype_limits():
    X = {"x": np.array([-(2**63), -1, 2**63 - 2, 2**63 - 1]), "b": np.uint8([0, 255, 254, 255])}
    cohort_sizes = xw.cohort_shapley(X, np.ones(4), tolerance={"x": 5, "b": 300}).cohort_rows
    assert cohort_sizes.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("method", ["exact", "igcs"])
def test_duplicate_features_have_equal_values_and_constants_have_zero(method):
    X, y = make_mixed_table(5)
    values = xw.cohort_shapley(X.assign(copy=X["tied"], one=1), y, method=method).values
    assert_allclose(values["copy"], values["tied"], atol=1e-12)
    assert_allclose(values["one"], 0, atol=1e-12)
    assert not xw.cohort_shapley(X, np.full(len(X), 0.1), method=method).values.any(axis=None)


@pytest.mark.parametrize("method", ["exact", "igcs"])
def test_merging_duplicate_rows_preserves_values(method, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(400, 4)), rng.normal(size=400)
    merged = xw.cohort_shapley(X, y, method=method)
    monkeypatch.setattr(tuning, "MIN_COHORT_TARGETS_TO_MERGE", 1000)
    unmerged = xw.cohort_shapley(X, y, method=method)
    assert_allclose(merged.values, unmerged.values, atol=1e-12)
    assert merged.cohort_rows.equals(unmerged.cohort_rows)


def test_igcs_is_the_integral_of_the_soft_cohort_means_gradient():
    X, y = make_mixed_table(6)
    is_similar = definitions.compute_similarity_mask(X, 2)
    nodes, weights = np.polynomial.legendre.leggauss(60)

    def estimate_derivative(alpha, perturbation):
        above, below = (
            definitions.compute_soft_cohort_mean(is_similar, y, alpha + s * perturbation)
            for s in (1, -1)
        )
        return (above - below) / 2e-6

    expected = [
        weights / 2 @ [estimate_derivative((a + 1) / 2, e) for a in nodes] for e in np.eye(6) * 1e-6
    ]
    assert_allclose(xw.cohort_shapley(X, y, 2, method="igcs").values.iloc[0], expected, atol=1e-7)


def test_igcs_values_sum_to_target_value_with_many_features():
    X = np.random.default_rng(0).normal(size=(3000, 400))
    y = 100 * (X[:, 0] + X[:, 1] * X[:, 2])
    result = xw.cohort_shapley(X, y, rows=range(50))
    assert result.method == "igcs"
    assert_allclose(result.values.sum(axis=1) + result.base, y[:50], atol=1e-5)


@pytest.mark.parametrize(("feature_count", "method"), [(16, "exact"), (17, "igcs"), (300, "igcs")])
def test_sparse_input_equals_dense_input(feature_count, method):
    rng = np.random.default_rng(0)
    X = rng.choice([-2, -1, 0, 1, 2, np.nan], (50, feature_count), p=[0.1, 0.1, 0.5, 0.1, 0.1, 0.1])
    X[:, 3], X[:, 4] = 0, rng.normal(size=50)
    y = rng.normal(size=50)
    options = {"rows": [0, 7], "tolerance": {"x1": 1}, "categorical": ["x2"]}
    result = xw.cohort_shapley(sparse.csr_array(X), y, **options)
    assert result.method == method
    assert_allclose(result.values, xw.cohort_shapley(X, y, **options).values, atol=1e-12)


def test_wide_sparse_table_is_not_densified():
    X = sparse.random_array((20_000, 20_000), density=2e-4, rng=0, format="csr")
    y = np.random.default_rng(0).normal(size=20_000)
    tracemalloc.start()
    result = xw.cohort_shapley(X, y, rows=[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert result.values.shape == (1, 20_000)
    with pytest.raises(ValueError, match="Choose fewer with rows="):
        xw.cohort_shapley(X, y)


def test_values_and_rows_accept_equivalent_input_types():
    X, y = make_mixed_table(7)
    X.index = [f"r{i}" for i in range(len(X))]
    flags = pd.Series(y > 0, X.index)
    expected = xw.cohort_shapley(X, flags.to_numpy(float), [58, 59]).values
    assert expected.index.tolist() == ["r58", "r59"]
    last_two = pd.Series(np.arange(60) > 57, X.index)
    for table, values, rows in [
        (X, flags[::-1], slice(58, None)),
        (X.assign(flag=flags), "flag", [-2, -1]),
        (X, flags.astype("boolean"), last_two[::-1]),
        (X, flags.tolist(), last_two.to_numpy()),
    ]:
        pd.testing.assert_frame_equal(xw.cohort_shapley(table, values, rows).values, expected)
    assert_allclose(xw.cohort_shapley(pl.from_pandas(X), y > 0, [58, 59]).values, expected)


def test_rows_with_missing_values_are_dropped_without_shifting_indices():
    X, y = make_mixed_table(8)
    y[[0, 5]] = np.nan
    result = xw.cohort_shapley(X, y, rows=[6])
    expected = xw.cohort_shapley(X.drop([0, 5]), np.delete(y, [0, 5]), rows=[4])
    pd.testing.assert_frame_equal(result.values, expected.values)
    pd.testing.assert_frame_equal(result.data, X.iloc[[6]], check_column_type=False)
    assert "no value: 2" in repr(result)
    with pytest.raises(ValueError, match="rows contains 5, where values is missing"):
        xw.cohort_shapley(X, y, rows=[5])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"values": "colour"}, ValueError, "indicator"),
        ({"values": np.sum}, TypeError, "predictions"),
        ({"values": np.full(60, np.inf)}, ValueError, "infinite"),
        ({"values": pd.Series(np.ones(60), np.arange(1, 61))}, ValueError, "indexed differently"),
        ({"rows": [60]}, ValueError, "positions"),
        ({"rows": ["a"]}, TypeError, "positions"),
        ({"rows": []}, ValueError, "empty"),
        ({"tolerance": 5}, ValueError, "between 0 and 1"),
        ({"tolerance": {"smoth": 1}}, ValueError, "Did you mean 'smooth'"),
        ({"tolerance": {"colour": 1}}, ValueError, "categories"),
        ({"tolerance": {"day": 1}}, TypeError, "duration"),
        ({"tolerance": {"tied": -1}}, ValueError, "0 or more"),
        ({"method": "sampled"}, ValueError, "'igcs'"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(options, error, message):
    X, y = make_mixed_table(0)
    with pytest.raises(error, match=message):
        xw.cohort_shapley(X, **{"values": y} | options)


def test_exact_method_rejects_too_many_features_and_suggests_igcs():
    with pytest.raises(ValueError, match="method='igcs'"):
        xw.cohort_shapley(np.eye(21), np.arange(21), method="exact")


def test_to_shap_converts_values_and_requires_shap(monkeypatch):
    X, y = make_mixed_table(9)
    result = xw.cohort_shapley(X, y, rows=[1, 2])
    explanation = result.to_shap()
    assert_allclose(explanation.values, result.values)
    assert_allclose(explanation.base_values, [y.mean()] * 2)
    assert explanation.feature_names == list(X)
    assert explanation[1].data[0] == X["smooth"][2]
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match="pip install shap"):
        result.to_shap()


@pytest.mark.parametrize("method", ["exact", "igcs"])
def test_batch_and_block_sizes_do_not_affect_values(method, monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30)
    expected = xw.cohort_shapley(X, y, method=method).values
    monkeypatch.setattr(tuning, "COHORT_BATCH_VALUES", 1)
    monkeypatch.setattr(tuning, "SIMILARITY_BLOCK_VALUES", 1)
    assert_allclose(xw.cohort_shapley(X, y, method=method).values, expected, atol=1e-12)
