"""Sobol' indices and variance Shapley."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import xi_widgets as xw
from tests.attribution import definitions
from xi_widgets.core.attribution import variance as variance_core
from xi_widgets.results.attribution import variance
from xi_widgets.utils import tuning

ANGLES = [stats.uniform(-np.pi, 2 * np.pi)] * 3
VARIANCE_COMPONENTS = np.array(
    [(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * (1 / 18 - 1 / 50)]
)
V0, V1, V02 = VARIANCE_COMPONENTS / VARIANCE_COMPONENTS.sum()
EXPECTED_INDICES = {"first": [V0, V1, 0], "total": [V0 + V02, V1, V02]}


def compute_ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


@pytest.mark.parametrize("seed", range(5))
def test_sobol_indices_match_ishigami_closed_form(seed):
    result = xw.sobol(lambda X: 1e6 + compute_ishigami(X), ANGLES, n=16_384, pairs=True, rng=seed)
    assert_allclose(
        result.indices[list(EXPECTED_INDICES)], pd.DataFrame(EXPECTED_INDICES), atol=0.01
    )
    assert_allclose(result.pairs["pair"], [0, V02, 0], atol=0.01)
    assert result.pairs["pair"].idxmax() == ("x0", "x2")
    assert result.mean_dimension == pytest.approx(1.2437, abs=0.02)
    assert result.variance == pytest.approx(VARIANCE_COMPONENTS.sum(), rel=0.01)
    assert "independent" in repr(result)


def test_intervals_cover_the_known_indices():
    frames = [xw.sobol(compute_ishigami, ANGLES, n=1024, rng=seed).indices for seed in range(60)]
    for kind, expected in EXPECTED_INDICES.items():
        covered = [(f[f"{kind}_low"] <= expected) & (expected <= f[f"{kind}_high"]) for f in frames]
        assert np.mean(covered) >= 0.93
    assert (frames[0]["total_high"] - frames[0]["total_low"]).max() < 0.2


def test_inputs_may_be_data_or_named_distributions():
    X = pd.DataFrame({"n": [0, 1, 1, 0], "kind": pd.Categorical(list("abab")), "idle": 1.5})

    def f(rows):
        assert rows.dtypes.equals(X.dtypes)
        return 2 * rows["n"] + (rows["kind"] == "a")

    assert_allclose(xw.sobol(f, X).indices["total"], [0.8, 0.2, 0], atol=1e-3)
    named = {"u": stats.Normal(sigma=2), "v": stats.norm()}
    result = xw.sobol(lambda rows: rows["u"] + rows["v"], named, n=3000)
    assert result.indices["first"].to_dict() == pytest.approx({"u": 0.8, "v": 0.2}, abs=0.01)
    assert (result.n, result.pairs) == (4096, None)


def test_constant_function_has_zero_indices():
    result = xw.sobol(lambda X: np.full(len(X), 0.1), ANGLES, pairs=True)
    assert not result.indices.any(axis=None)
    assert "constant" in repr(result)
    assert not xw.variance_shapley(np.eye(12), np.full(12, 0.1)).values.any()


@pytest.mark.parametrize(
    ("inputs", "options", "error", "message"),
    [
        (stats.norm(), {}, TypeError, "Pass a list"),
        ([stats.norm(), (0, 1)], {}, TypeError, "'x1'"),
        ([stats.norm(0, -1)], {}, ValueError, "valid parameters"),
        (np.ones((1, 3)), {}, ValueError, "two rows"),
        ([(0, 1), (0, 1), (2, 5)], {}, TypeError, "range"),
        (ANGLES, {"n": 0}, ValueError, "n=0"),
        (ANGLES, {"n": 2.5}, TypeError, "must be an integer"),
        (np.eye(2, 1001), {"pairs": True}, ValueError, "at most 1,000"),
    ],
)
def test_invalid_sobol_arguments_are_rejected(inputs, options, error, message):
    with pytest.raises(error, match=message):
        xw.sobol(lambda X: X[:, 0], inputs, **options)


def test_variance_shapley_matches_closed_form_for_bernoulli_features():
    X = np.random.default_rng(1).integers(2, size=(20_000, 3))
    result = xw.variance_shapley(X, 2 * X[:, 0] + X[:, 1])
    assert (result.method, result.stderr) == ("exact", None)
    assert_allclose(result.values, [1, 0.25, 0], atol=0.04)


def test_only_relevant_feature_receives_most_of_the_variance():
    X = np.random.default_rng(0).random((2000, 6))
    assert xw.variance_shapley(X, X[:, 0]).values["x0"] > 0.9 * X[:, 0].var()


def test_variance_shapley_follows_its_definition():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, [2, 9, 40], (80, 3)))
    y = X[0] * X[1] + rng.normal(size=80)
    ranks, losses = X.rank().to_numpy(), np.subtract.outer(y.to_numpy(), y.to_numpy()) ** 2 / 2

    def compute_coalition_value(u):
        distances = ((ranks[:, None, u] - ranks[:, u]) ** 2).sum(axis=2) + np.diag([np.inf] * 80)
        nearest = distances == distances.min(axis=1, keepdims=True)
        return y.var() - np.average(losses, axis=1, weights=nearest).mean()

    mean_over_seeds = np.mean(
        [xw.variance_shapley(X, y, rng=seed).values for seed in range(30)], axis=0
    )
    assert_allclose(
        mean_over_seeds,
        definitions.compute_shapley_values(compute_coalition_value, 3),
        atol=0.005 * y.var(),
    )


def test_variance_shapley_handles_categories_missing_values_and_ids():
    rng = np.random.default_rng(0)
    town, is_missing = rng.integers(30, size=3000), rng.random(3000) < 0.5
    X = pd.DataFrame(
        {
            "town": [f"town {t}" for t in town],
            "gappy": np.where(is_missing, np.nan, rng.random(3000)),
            "id": [f"row {i}" for i in range(3000)],
            "y": town % 2 * 2 + is_missing,
        }
    )
    assert_allclose(xw.variance_shapley(X, "y").values, [1, 0.25, 0], atol=0.05)


def test_sampled_variance_shapley_is_within_its_standard_errors(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(150, 4))
    y = X[:, 0] * (1 + X[:, 1]) + rng.normal(size=150) / 4
    exact = xw.variance_shapley(X, y).values
    monkeypatch.setattr(variance, "MAX_AUTO_EXACT_FEATURES", 0)
    monkeypatch.setattr(variance_core, "_PERMUTATION_COUNT", 64)
    monkeypatch.setattr(variance_core, "_MAX_QUERIES", 2048)
    results = [xw.variance_shapley(X, y, rng=seed) for seed in range(100)]
    errors = np.abs([(result.values - exact) / result.stderr for result in results])
    assert results[0].method == "sampled"
    assert np.mean(errors < 1) == pytest.approx(0.683, abs=0.08)
    assert np.mean(errors < 1.96) >= 0.91


@pytest.mark.parametrize("level_count", [2, 4, 1000])
def test_prefix_neighbors_are_uniform_among_the_nearest_rows(level_count):
    rng = np.random.default_rng(0)
    levels = rng.integers(level_count, size=(8, 1, 30))
    # The scale makes float32 round equal distances differently.
    coordinates = (levels * 4097).astype(np.float32)
    rows = np.arange(30).repeat(1000)
    nearest = variance_core.find_prefix_neighbors(
        list(coordinates), rows, rng.random((9, len(rows)))
    )
    for length, neighbors in enumerate(nearest):
        distances = ((levels[:length] - levels[:length].mT) ** 2).sum(axis=0)
        distances = distances + np.diag([np.inf] * 30)
        is_nearest = distances == distances.min(axis=1, keepdims=True)
        shares = np.bincount(rows * 30 + neighbors, minlength=900).reshape(30, 30) / 1000
        assert not shares[~is_nearest].any()
        assert_allclose(shares, is_nearest / is_nearest.sum(axis=1, keepdims=True), atol=0.06)


def test_neighbor_batch_size_does_not_affect_sampled_values(monkeypatch):
    X = np.random.default_rng(0).normal(size=(20, 11))
    expected = xw.variance_shapley(X, X[:, 0]).values
    monkeypatch.setattr(tuning, "NEIGHBOR_BATCH_DISTANCES", 500)
    assert_allclose(xw.variance_shapley(X, X[:, 0]).values, expected, atol=1e-12)
