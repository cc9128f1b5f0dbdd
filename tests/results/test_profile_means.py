"""A numeric target's profile: exact means, and the model as it predicts."""

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xi_widgets as xw
from tests.backends import configure_dask, split_into_partitions
from xi_widgets.results.chart_data.pair_map import build_pair_map_rows
from xi_widgets.results.chart_data.profile import build_profile_rows
from xi_widgets.results.export_policy import ExportPolicy
from xi_widgets.results.source import Source


def make_claims(row_count=6000):
    """Return features, claims that are mostly 0, and the true expected claim."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, [4, 2], (row_count, 2)), columns=["risk", "region"])
    rate = 0.02 * (1 + X["risk"])
    return X, (rng.random(row_count) < rate) * rng.lognormal(7, 1, row_count), rate * np.exp(7.5)


def compute_exported_means(explanation):
    context = explanation._context
    policy = ExportPolicy.from_context(context, [0], [10])
    return build_profile_rows(context, 0, policy).rows["marks"]["mean"]


@pytest.mark.parametrize("output", ["proba", "label"])
def test_means_are_exact_and_quantiles_are_those_of_the_predictions(backend, output):
    X, y, expected_claims = make_claims()
    predictions, weights = expected_claims / 10, 1.0 + np.arange(len(X)) % 3
    explanation = xw.explain(X, y, predictions=predictions, sample_weight=weights, output=output)
    for features in (["risk"], ["risk", "region"]):
        profile, keys = explanation.profile(*features), [X[name] for name in features]
        for source, values in {"data": y, "model": predictions}.items():
            means = (values * weights).groupby(keys).sum() / pd.Series(weights).groupby(keys).sum()
            assert_allclose(profile[f"{source}: mean"], means)
        assert_allclose(profile["model: q50"], predictions.groupby(keys).median())
        assert (profile["data: q50"] == 0).all()


def test_charts_draw_the_means():
    X, y, predictions = make_claims()
    context = xw.explain(X, y, predictions=predictions)._context
    expected = [[v.mean(), *v.groupby(X["risk"]).mean()] for v in (y, predictions)]
    assert_allclose(build_profile_rows(context, 0).rows["marks"]["mean"], np.ravel(expected))
    assert len(set(build_pair_map_rows(context, 0, 1, Source.DATA)["color"])) > 3


def test_dask_profile_needs_no_further_pass():
    X, y, predictions = make_claims()
    with configure_dask():
        explanation = xw.explain(split_into_partitions(X), y, predictions=predictions)
        explanation.scores()
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("The rows were read again.")):
        assert_allclose(explanation.profile("risk")["data: mean"], y.groupby(X["risk"]).mean())


def test_infinite_target_makes_only_its_own_cell_infinite():
    X, y, _ = make_claims()
    y[0] = np.inf
    explanation = xw.explain(X, y)
    assert_allclose(explanation.profile("risk")["data: mean"], y.groupby(X["risk"]).mean())
    assert np.isfinite(compute_exported_means(explanation)).all()


def test_exported_means_include_a_long_tail(backend):
    X, y, predictions = make_claims(40_000)
    explanation = xw.explain(X, y, predictions=predictions)
    exact = build_profile_rows(explanation._context, 0).rows["marks"]["mean"]
    exported = compute_exported_means(explanation)
    assert_allclose(exported[0], exact[0], rtol=0.01)
    assert_allclose(exported, exact, rtol=0.06)


def test_exported_means_do_not_follow_one_row():
    X, y, _ = make_claims()
    first, second = (
        compute_exported_means(xw.explain(X, y.mask(y == y.max(), outlier)))
        for outlier in (1e7, 1e9)
    )
    assert_allclose(first, second)
