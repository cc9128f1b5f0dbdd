"""`interaction` and `interaction_q` of `pairs()`."""

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.interaction_simulation import (
    ADDITIVE,
    INTERACTING,
    draw_features,
    explain_churn,
    find_interactions,
)
from xi_widgets.charts.display import to_svg


@pytest.mark.parametrize("name", ADDITIVE)
def test_additive_effects_are_not_interactions(name):
    assert not find_interactions(ADDITIVE[name](np.random.default_rng(0), 3000))


@pytest.mark.parametrize("name", INTERACTING)
def test_only_the_interacting_pair_is_found(name):
    assert find_interactions(INTERACTING[name](np.random.default_rng(0), 3000)) == {("x0", "x1")}


def test_significant_gains_of_additive_effects_get_no_dot():
    table = explain_churn(np.random.default_rng(0), 5000).pairs()
    assert (table["gain_q"] < 0.05).sum() >= 3
    svg = to_svg(table.chart())
    assert "No significant interaction" in svg
    assert 'd="M2.345,0A' not in svg


def test_clusters_rarely_raise_a_false_alarm():
    rng = np.random.default_rng(500)
    assert sum(bool(find_interactions(ADDITIVE["clusters"](rng, 0))) for _ in range(8)) <= 1


def test_strength_is_the_share_of_variance_and_a_proxy_is_not_marked():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (5000, 4))
    X[:, 3] = X[:, 0] + rng.normal(0, 0.3, 5000)
    y = 3 * X[:, 0] * X[:, 1] + np.sqrt(3) * X[:, 2] + rng.normal(size=5000)
    marked = xw.explain(X, y).pairs().query("interaction_q < 0.05")
    assert marked[["first", "second"]].to_numpy().tolist() == [["x0", "x1"]]
    assert marked["interaction"].item() == pytest.approx(1 / 3, abs=0.03)


def test_working_day_is_preferred_to_its_proxy_in_the_bike_data(data_dir):
    columns = ["hr", "workingday", "weekday", "temp", "cnt"]
    table = pd.read_csv(data_dir / "bike_hour.csv")[columns].sample(3000, random_state=0)
    assert ("hr", "workingday") in find_interactions(xw.explain(table, "cnt"))


def test_pairs_beyond_the_leading_features_are_not_tested():
    X = draw_features(np.random.default_rng(0), 300, feature_count=18)
    assert xw.explain(X, X[:, 0] > 0).pairs()["interaction_q"].count() == 16 * 15 / 2
