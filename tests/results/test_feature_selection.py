"""`select_features` on tables whose sufficient features are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import xi_widgets as xw
from tests.dependent_rows import simulate_clusters, simulate_series
from tests.selection_simulation import RELEVANT_FEATURES, make_interaction_table, make_noise
from xi_widgets.core.stats.associations import CodedFeature
from xi_widgets.core.stats.selection.additive_model import AdditiveModel, Regression
from xi_widgets.core.stats.selection.terms import MainTerm, build_pair_term
from xi_widgets.results import feature_selection


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def select_names(X, y, **options):
    return list(xw.explain(X, y, **options).select_features().index)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_pair_is_selected_and_proxy_and_recoding_are_replaced(backend, task):
    table = xw.explain(*make_interaction_table(0, task, 6000, 10)).select_features()
    assert set(table.index) == RELEVANT_FEATURES
    assert table["replaces"].to_dict() == {
        "x0": ("proxy",),
        "x3": ("recoding",),
        "x1": (),
        "x2": (),
    }
    assert table["partner"].to_dict() == {"x0": None, "x3": None, "x1": "x2", "x2": "x1"}
    assert (table["p_value"] < 1e-6).all()
    assert not table["leak"].any()


def test_gain_is_adjusted_r_squared_of_class_indicator(rng):
    X = pd.DataFrame(rng.choice(list("abc"), (900, 2)), columns=["first", "second"])
    y = rng.random(900) < 0.1 + 0.5 * (X["first"] == "a") + 0.3 * (X["second"] == "b")
    expected = []
    for columns in (["first"], ["first", "second"]):
        design = pd.get_dummies(X[columns], drop_first=True).assign(constant=1).to_numpy(float)
        squares = np.linalg.lstsq(design, y.to_numpy(float))[1][0]
        expected.append(1 - squares / (900 - design.shape[1]) / y.var())
    assert xw.explain(X, y).select_features()["gain"].cumsum().tolist() == pytest.approx(expected)


def test_additive_model_equals_dense_weighted_least_squares(rng):
    weights = rng.uniform(0.5, 1.5, 300)
    weights /= weights.mean()
    codes = rng.integers(0, 6, (2, 300))
    features = [(codes[0], True, True), (codes[1], False, False), (codes[1], True, False)]
    terms = [
        MainTerm.from_feature(index, CodedFeature(values, 6, *flags), weights)
        for index, (values, *flags) in enumerate(features)
    ]
    terms.append(build_pair_term(terms[0], terms[1], weights))
    target = rng.normal(size=(300, 2))
    target -= np.average(target, 0, weights)
    model = AdditiveModel.from_regression(Regression(target, weights)).add_terms(*terms)
    design, roots = np.hstack([t.basis[t.codes] for t in terms]), np.sqrt(weights)[:, None]
    coefficients, _, rank, _ = np.linalg.lstsq(design * roots, target * roots, rcond=1e-9)
    assert model.rank == rank
    np.testing.assert_allclose(model.residuals, target - design @ coefficients, atol=1e-9)


def test_noise_gives_empty_table_with_all_columns(rng):
    table = xw.explain(make_noise(rng, 500, 5), rng.integers(3, size=500)).select_features()
    assert table.empty
    assert list(table) == ["gain", "p_value", "replaces", "partner", "leak"]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_sparse_noise_with_rare_class_is_rarely_selected(rng, is_weighted):
    false_count = 0
    for _ in range(10):
        X, y = rng.random((600, 30)) < np.geomspace(0.003, 0.3, 30), rng.random(600) < 0.02
        weights = rng.lognormal(size=600) if is_weighted else None
        false_count += bool(select_names(X, y, sample_weight=weights))
    assert false_count <= 1


@pytest.mark.parametrize(
    "simulate",
    [lambda rng: simulate_clusters(rng, 6, [10] * 100), lambda rng: simulate_series(rng, 6, 0.98)],
    ids=["clusters", "series"],
)
def test_noise_on_dependent_rows_is_selected_only_if_dependence_is_ignored(rng, simulate):
    samples = [simulate(rng) for _ in range(6)]
    assert sum(len(s.explain(s.noise).select_features()) > 0 for s in samples) <= 1
    assert select_names(samples[0].X, samples[0].noise, assume_independent=True)


def test_effect_on_clustered_rows_is_selected(rng):
    sample = simulate_clusters(rng, 5, [10] * 200)
    assert list(sample.explain(sample.noise + sample.X[:, 2]).select_features().index) == ["x2"]


@pytest.mark.parametrize("proxy_noise", [0.03, 0.5])
def test_proxies_in_an_interaction_are_not_selected(rng, proxy_noise):
    X = make_noise(rng, 20_000, 2)
    X[["proxy0", "proxy1"]] = X + proxy_noise * rng.normal(size=X.shape)
    assert set(select_names(X, X.x0 + X.x1 + X.x0 * X.x1 + rng.normal(size=len(X)))) == {"x0", "x1"}


def test_near_copy_that_recovers_binning_error_is_not_selected(rng):
    x = rng.normal(size=50_000)
    assert select_names({"x": x, "copy": x + 0.02 * rng.normal(size=len(x))}, x > 0.3) == ["x"]


def test_small_independent_effect_is_selected_beside_dominant_one(rng):
    X = make_noise(rng, 5000, 3)
    assert select_names(X, X.x0 + 0.02 * X.x1) == ["x0", "x1"]


def test_first_pick_is_removed_when_later_ones_make_it_redundant(rng):
    X = make_noise(rng, 3000, 2)
    X["total"] = X.x0 + X.x1 + 0.7 * rng.normal(size=3000)
    explanation = xw.explain(X, X.x0 + X.x1 + rng.normal(size=3000))
    assert list(explanation.select_features(1).index) == ["total"]
    assert set(explanation.select_features().index) == {"x0", "x1"}


def test_borderline_pick_is_removed_when_later_pair_lowers_the_noise():
    explanation = xw.explain(*make_interaction_table(6, "regression"))
    assert set(explanation.select_features().index) == RELEVANT_FEATURES


def test_max_features_neither_splits_pair_nor_replaces_informative_feature(rng):
    X = make_noise(rng, 3000, 4)
    X["x3"] = X.x0 + X.x3
    explanation = xw.explain(X, X.x0 + X.x3 + X.x1 * X.x2)
    assert explanation.select_features(1)["replaces"].to_dict() == {"x3": ()}
    assert xw.explain(X, X.x1 * X.x2).select_features(1).empty


@pytest.mark.parametrize("max_features", [0, -1, 2.5, "3", True])
def test_invalid_max_features_is_refused(max_features):
    with pytest.raises(ValueError, match="max_features must be a positive integer"):
        xw.explain([[1], [2]], [0, 1]).select_features(max_features)


def test_categories_missing_values_and_many_categories_are_selected(rng):
    color, shape = rng.choice(list("abcd"), (2, 8000))
    city, is_missing = rng.integers(400, size=8000), rng.random(8000) < 0.2
    X = {
        "color": color,
        "shape": shape,
        "city": np.char.add("city", city.astype(str)),
        "noise": np.char.add("code", rng.integers(400, size=8000).astype(str)),
        "income": np.where(is_missing, np.nan, rng.normal(size=8000)),
    }
    y = 2.0 * (color == shape) + is_missing + rng.normal(size=400)[city] + rng.normal(size=8000)
    table = xw.explain(X, y, assume_independent=True).select_features()
    assert set(table.index) == {"color", "shape", "city", "income"}
    assert table["gain"]["city"] > 0.2


def test_identifiers_are_skipped_and_leak_is_marked(rng):
    y = np.arange(1000) >= 500
    X = {
        "id": np.arange(1000),
        "name": [f"n{i}" for i in range(1000)],
        "x": y + rng.normal(size=1000),
    }
    assert select_names(X, y) == ["x"]
    assert xw.explain(X | {"copy": y}, y).select_features()["leak"].to_dict() == {"copy": True}


def test_feature_that_determines_one_class_is_kept(rng):
    flag, x = rng.random(1000) < 0.3, rng.normal(size=1000)
    y = np.where(flag, 2, x + rng.normal(size=1000) > 0)
    assert select_names({"flag": flag, "x": x}, y) == ["flag", "x"]


def test_label_given_weights_and_predictions_apply(rng):
    X = make_noise(rng, 2000, 3)
    y = np.where(X.x0 > 0.5, "a", np.where(X.x1 > 0, "b", "c"))
    assert select_names(X, y, label="a") == ["x0"]
    assert list(xw.explain(X, y).at(given=["x0"]).select_features().index) == ["x1"]
    assert select_names(X, None, predictions=1 / (1 + np.exp(X.x2))) == ["x2"]
    is_heavy = rng.random(2000) < 0.5
    mixed = np.where(is_heavy, X.x0, X.x1) > 0
    assert select_names(X, mixed, sample_weight=np.where(is_heavy, 1, 1e-4)) == ["x0"]


def test_wide_table_is_searched_among_its_leading_features(rng, monkeypatch):
    monkeypatch.setattr(feature_selection, "MAX_CANDIDATES", 50)
    X = sparse.csr_array(rng.random((500, 1000)) < 0.1, dtype=float)
    table = xw.explain(X, X[:, [7, 900]].sum(axis=1) > 0).select_features()
    assert set(table.index) == {"x7", "x900"}
    assert "50 of 1,000 features" in table.attrs["note"]


def test_tall_table_is_sampled(rng, monkeypatch):
    monkeypatch.setattr(feature_selection, "MAX_ROWS", 500)
    X = make_noise(rng, 2000, 3)
    table = xw.explain(X, X.x1 + rng.normal(size=2000)).select_features()
    assert list(table.index) == ["x1"]
    assert "500 of the 2,000 rows" in table.attrs["note"]


def test_duplicate_of_selected_feature_does_not_enter_through_pair(data_dir):
    adult = pd.read_csv(data_dir / "adult.data", skipinitialspace=True)
    table = xw.explain(adult, adult.columns[-1]).select_features()
    assert {"relationship", "capital-gain"} < set(table.index[:3])
    assert table["replaces"].iloc[:3].sum() in [("education",), ("education-num",)]
