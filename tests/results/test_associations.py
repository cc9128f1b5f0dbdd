"""`compute_associations` against its definition, and on known relationships."""

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.dependent_rows import simulate_clusters
from tests.selection_simulation import make_noise
from xi_widgets.core.stats import associations
from xi_widgets.core.stats.associations import CodedFeature, compute_association_matrix


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compute_associations(X, **options):
    X = pd.DataFrame(X)
    y = np.random.default_rng(1).integers(2, size=len(X))
    return xw.explain(X, y, **options).compute_associations()


def compute_share_from_row_pairs(predictor, response, weights, buckets):
    """The definition: mean squared differences of rows in different buckets."""
    vectors = np.eye(response.cell_count)[response.codes]
    if response.is_ordered:
        vectors = ((response.codes[:, None] > response.codes) + 0.5 * vectors @ vectors.T) @ weights
        vectors = vectors[:, None]
    distances = np.sum((vectors[:, None] - vectors) ** 2, axis=2)
    pair_weights = np.outer(weights, weights) * (buckets[:, None] != buckets)
    is_same_cell = predictor.codes[:, None] == predictor.codes
    within = np.average(distances, weights=pair_weights * is_same_cell / (is_same_cell @ weights))
    return 1 - within / np.average(distances, weights=pair_weights)


@pytest.mark.parametrize("max_dense_entries", [0, 1000])
@pytest.mark.parametrize("is_clustered", [False, True])
def test_matrix_equals_definition(rng, monkeypatch, is_clustered, max_dense_entries):
    monkeypatch.setattr(associations, "_MAX_DENSE_ENTRIES", max_dense_entries)
    shared, weights = rng.integers(4, size=120), rng.uniform(0.2, 2, 120)
    features = [
        CodedFeature(shared + rng.integers(2, size=120), 5, is_ordered, False)
        for is_ordered in (True, True, False, False)
    ]
    buckets = rng.integers(7, size=120) if is_clustered else np.arange(120)
    shares = np.array(
        [[compute_share_from_row_pairs(a, b, weights, buckets) for b in features] for a in features]
    )
    matrix = compute_association_matrix(
        features, features, weights, buckets if is_clustered else None
    )
    np.testing.assert_allclose(matrix, np.maximum(shares, shares.T), atol=1e-9)


def test_noise_is_near_zero(rng):
    matrix = compute_associations(make_noise(rng, 200, 10)).to_numpy()
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_array_equal(np.diag(matrix), 1)
    assert matrix.min() >= 0
    assert np.median(matrix[np.triu_indices(10, 1)]) < 0.05


@pytest.mark.parametrize("row_count", [200, 3000])
def test_recodings_of_any_type_are_near_one(backend, rng, row_count):
    x, code = rng.normal(size=row_count), rng.integers(12, size=row_count)
    numeric = {
        "x": x,
        "negative": -np.exp(x),
        "date": pd.Timestamp("2020") + pd.to_timedelta(x, "D"),
        "quintile": pd.qcut(x, 5, labels=list("caebd")).astype(str),
    }
    coded = {"code": code, "permuted": rng.permutation(12)[code], "name": [f"n{c}" for c in code]}
    matrix = compute_associations(numeric | coded)
    assert matrix.loc[list(numeric), list(numeric)].min(axis=None) > 0.95
    assert matrix.loc[list(coded), list(coded)].min(axis=None) > 0.95
    assert matrix.loc[list(numeric), list(coded)].max(axis=None) < 0.15


def test_missing_values_count_and_identifier_and_constant_are_zero(rng):
    is_missing = rng.random(500) < 0.3
    X = {
        "x": np.where(is_missing, np.nan, rng.normal(size=500)),
        "flag": is_missing,
        "id": [f"row{index}" for index in range(500)],
        "constant": np.ones(500),
    }
    expected = np.eye(4)
    expected[:2, :2] = 1
    np.testing.assert_allclose(compute_associations(X), expected)


def test_identifier_that_repeats_determines_its_attributes(rng):
    tickets = rng.integers(1500, size=1000)
    X = {"ticket": [f"T{ticket}" for ticket in tickets], "fare": rng.normal(size=1500)[tickets]}
    assert compute_associations(X).loc["ticket", "fare"] == pytest.approx(1)


def test_cluster_level_noise_is_near_zero_and_recoding_is_one(rng):
    sample = simulate_clusters(rng, 6, [20] * 100)
    X = np.column_stack([sample.X, -sample.X[:, 0]])
    matrix = compute_associations(X, groups=sample.codes).to_numpy()
    assert np.median(matrix[np.triu_indices(6, 1)]) < 0.08
    assert matrix[0, -1] > 0.95
    assert compute_associations(X, assume_independent=True).min(axis=None) > 0.5


def test_wide_table_is_refused_unless_features_are_named(rng):
    explanation = xw.explain(rng.normal(size=(20, 2001)), np.arange(20) % 2)
    with pytest.raises(ValueError, match=r"at most 2,000 features; got 2,001.*features="):
        explanation.compute_associations()
    assert list(explanation.compute_associations(["x9", "x2"])) == ["x9", "x2"]


def test_many_categorical_features_are_refused(rng):
    with pytest.raises(ValueError, match="501 × 501"):
        compute_associations(rng.choice(list("abc"), (60, 501)))
