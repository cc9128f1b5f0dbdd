"""The Attributions tab separates a row's own outcome from the effects of its features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import xi_widgets as xw
from xi_widgets.core.attribution.outcome import attribute_outcomes
from xi_widgets.core.attribution.similarity import compute_similarity_levels
from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.dependence import Dependence
from xi_widgets.results.chart_data.profile import build_profile_rows
from xi_widgets.results.rows import OWN_OUTCOME_LABEL, explain_row

NOISE_GENERATORS = {
    "classes": lambda rng, row_count: rng.random(row_count) < 0.5,
    "rare class": lambda rng, row_count: rng.random(row_count) < 0.03,
    "numbers": lambda rng, row_count: rng.normal(size=row_count),
    "heavy tail": lambda rng, row_count: rng.lognormal(0, 2, row_count),
}


@pytest.mark.parametrize("feature_count", [2, 8, 40])
@pytest.mark.parametrize("kind", NOISE_GENERATORS)
def test_features_get_under_a_tenth_of_pure_noise(kind, feature_count):
    feature_totals, deviations = np.zeros(2), np.zeros(2)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(500, feature_count))
        X[:, ::2] = X[:, ::2] > 0
        y = NOISE_GENERATORS[kind](rng, 500)
        context = xw.explain(X, y, predictions=rng.uniform(0.49, 0.51, 500))._context
        for row in range(8):
            result = explain_row(context, row)
            for index, source in enumerate(["data", "residual"]):
                feature_totals[index] += result.values[source].abs().sum()
                deviations[index] += abs(result.waterfalls[source].steps.sum())
    assert (feature_totals < 0.1 * deviations).all()


@pytest.mark.parametrize("feature_count", [4, 40])
def test_real_effects_are_recovered_and_the_residual_shows_the_missed_one(feature_count):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (4000, feature_count))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=4000)
    result = explain_row(xw.explain(X, y, predictions=2.0 * X[:, 0] + 0.5)._context, 0)
    expected = np.zeros(feature_count)
    expected[1] = X[0, 1] - 0.5
    assert_allclose(result.values["residual"], expected, atol=0.06)
    expected[0] = 2 * X[0, 0] - 1
    assert_allclose(result.values["data"], expected, atol=0.06)
    assert result.waterfalls["data"].labels[-1] == OWN_OUTCOME_LABEL


def test_repeated_rows_give_no_noise_to_the_features_and_keep_real_effects():
    rng = np.random.default_rng(0)
    clusters = np.arange(300).repeat(10)
    X, noise = rng.normal(size=(300, 6))[clusters], rng.normal(size=300)[clusters]
    levels = compute_similarity_levels([DenseBlock(X.T.copy())])
    dependence, rows = Dependence.from_cluster_codes(clusters), np.arange(0, 400, 10)
    values = [attribute_outcomes(levels, [noise], row, None, dependence) for row in rows]
    assert np.abs(values).sum() < 0.1 * np.abs(noise[rows]).sum()
    row = int(np.abs(X[:, 0] - 1.2).argmin())
    [values] = attribute_outcomes(levels, [noise + X[:, 0]], row, None, dependence)
    assert_allclose(values, [1.2, 0, 0, 0, 0, 0], atol=0.4)


@pytest.mark.parametrize("feature_count", [5, 40])
def test_outcomes_attributed_together_equal_those_attributed_alone(feature_count):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(3000, feature_count)), rng.lognormal(size=3000)
    outcomes = [X[:, -1] + rng.normal(size=3000), np.ones(3000), 100 * X[:, 2] ** 2]
    levels, row = compute_similarity_levels([DenseBlock(X.T.copy())]), int(X[:, -1].argmax())
    values = attribute_outcomes(levels, outcomes, row, weights)
    expected = [attribute_outcomes(levels, [outcome], row, weights)[0] for outcome in outcomes]
    assert_allclose(values, expected, atol=1e-9)
    assert [np.flatnonzero(each).tolist() for each in values] == [[feature_count - 1], [], [2]]


def test_noise_free_interaction_equals_cohort_shapley():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (500, 1))
    y = X[:, 0] ^ X[:, 1]
    values = explain_row(xw.explain(X, y)._context, 1).values["data"]
    assert_allclose(values, xw.cohort_shapley(X, y, rows=1).values.iloc[0], atol=0.005)


def test_own_outcome_does_not_change_the_feature_steps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5))
    y = X[:, 0] + rng.normal(size=1000)
    X[0, 0] = 1.5
    before = explain_row(xw.explain(X, y)._context, 0).values["data"]
    y[0] += 100
    assert_allclose(explain_row(xw.explain(X, y)._context, 0).values["data"], before)
    assert before.iloc[0] > 1


def test_saturating_effects_keep_their_sign_and_range_and_copies_share_one():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 4)) < 0.3
    X[0] = True
    y = X.any(axis=1)
    values = explain_row(xw.explain(np.c_[X, X[:, 0]], y)._context, 0).values["data"]
    assert values.iloc[0] == pytest.approx(values.iloc[4])
    assert values.min() > 0
    assert y[1:].mean() + values.sum() <= 1 + 1e-12


def test_weighted_sparse_table_equals_dense_table():
    rng = np.random.default_rng(0)
    X = (rng.random((2000, 30)) < 0.2).astype(float)
    X[0, 25] = 1
    y, weights = 3 * X[:, 25] + rng.normal(size=2000), 1 + 3 * X[:, 25]
    dense, sparse = (
        explain_row(xw.explain(table, y, sample_weight=weights)._context, 0).values["data"]
        for table in (X, csr_array(X))
    )
    assert_allclose(sparse, dense, atol=1e-9)
    assert dense.iloc[25] == pytest.approx(3 * (1 - np.average(X[:, 25], weights=weights)), abs=0.1)


@pytest.mark.parametrize(("label", "expected"), [(None, "churn = yes"), ("no", "churn = no")])
def test_every_row_explains_the_class_of_the_profile(label, expected):
    table = pd.DataFrame({"x": range(6), "churn": ["no", "yes"] * 3})
    context = xw.explain(table, "churn", label=label)._context
    assert build_profile_rows(context, 0).subject.endswith(expected)
    assert all(explain_row(context, row).quantities["data"].endswith(expected) for row in (0, 1))


def test_infinite_target_is_refused():
    context = xw.explain([1, 2, 3, 4], [1.5, 2.5, np.inf, 3.5])._context
    with pytest.raises(ValueError, match="y is infinite"):
        explain_row(context, 0)
