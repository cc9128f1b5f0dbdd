import numpy as np
import pytest

import xi_widgets as xw
from tests.simulations import SimulationConfig
from xi_widgets.results.curves import TRUNCATED_FEATURE_COUNT


@pytest.fixture(scope="module")
def e():
    return xw.explain(**SimulationConfig(4000).sample(np.random.default_rng(0)), k=7)


@pytest.mark.parametrize("given", [None, "site"])
def test_k_curve_holds_the_scores_at_each_k(e, given):
    curve = e.at(given=given).k_curve(["weak", "strong"]).set_index(["k", "source", "feature"])
    for k in (2, 7, 100):
        scores = e.at(k=k, given=given).scores().loc[["weak", "strong"]]
        for source in ("data", "model"):
            np.testing.assert_allclose(
                curve.xs(k).xs(source)[["xi", "chance"]], scores[[source, f"{source}_chance"]]
            )


def test_the_plateau_lies_between_too_coarse_and_too_fine():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 2))
    y = rng.random(4000) < 0.5 + 0.3 * np.cos(4 * np.pi * X[:, 0])
    curve = xw.explain(X, y).k_curve()
    marked = curve[curve["plateau"]]
    assert set(marked["feature"]) == {"x0"}
    assert 4 < marked["k"].min() <= 10
    assert 15 <= marked["k"].max() < 100


def test_n_curve_narrows_toward_the_score(e):
    curve = e.n_curve("strong").query("source == 'data'")
    assert curve["n"].iloc[-1] == 4000
    assert curve["xi"].iloc[-1] == pytest.approx(e.scores().loc["strong", "data"])
    assert curve["chance"].is_monotonic_decreasing
    width = (curve["high"] - curve["low"]).to_numpy()
    assert width[0] > 5 * width[-1]


def test_a_band_is_the_bootstraps_spread(e):
    point = e.k_curve("strong").query("k == 7").set_index("source")
    replicates = e.bootstrap(1000).replicates.query("feature == 'strong'")
    spread = replicates.groupby("source")["xi"].std()
    np.testing.assert_allclose((point["high"] - point["low"]) / 3.92, spread, rtol=0.2)


def test_among_many_features_the_leading_ones_are_drawn():
    rng = np.random.default_rng(0)
    wide = xw.explain(rng.normal(size=(60, 1000)), rng.integers(2, size=60))
    leading = wide.scores().index[:TRUNCATED_FEATURE_COUNT].tolist()
    assert wide.k_curve()["feature"].unique().tolist() == leading
    assert wide.n_curve()["feature"].unique().tolist() == leading


def test_plateau_is_the_longest_run_and_not_an_isolated_peak():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    curve = xw.explain(x, x > 0).k_curve()
    assert {6, 10, 15} <= set(curve.loc[curve["plateau"], "k"])
