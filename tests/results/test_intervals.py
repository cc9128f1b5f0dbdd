import numpy as np
import pandas as pd
import pytest
from scipy import stats

import xi_widgets as xw
from tests.simulations import SimulationConfig, compare_with_row_bootstrap, simulate_coverage


def compute_min_coverage(run_count):
    """The share that intervals which cover 93% reach in all but one of 1,000 simulations."""
    return stats.binom.ppf(0.001, run_count, 0.93) / run_count


def test_null_weak_and_strong_features_are_covered():
    assert (simulate_coverage(SimulationConfig(), [{}], run_count=150) >= 0.9).all(axis=None)


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        (
            SimulationConfig(500, 4),
            [{"separation": "kuiper"}, {"separation": "hellinger"}, {"label": 3}],
        ),
        (SimulationConfig(weighted=True), [{"separation": "l2"}, {"given": "site"}]),
        (SimulationConfig(class_count=None), [{"k": 4}]),
    ],
)
def test_other_settings_are_covered(config, settings):
    covered = simulate_coverage(config, settings, run_count=30)
    assert (covered >= compute_min_coverage(30)).all(axis=None)
    assert covered.mean(axis=None) >= 0.9


def test_a_small_cell_with_widely_spread_probabilities_is_no_effect():
    rng = np.random.default_rng(0)
    lows = []
    for _ in range(60):
        x = rng.random(2000) < 0.04
        proba = 0.5 + np.where(x, 0.45, 0.02) * rng.choice([-1, 1], 2000)
        lows.append(xw.explain(x[:, None], predictions=proba, task="classification").intervals())
    assert (pd.concat(lows)["model_low"] == 0).mean() >= 0.9


def test_a_strong_features_interval_is_about_the_bootstraps():
    widths = compare_with_row_bootstrap(SimulationConfig(1000, 3), 500).loc["strong", "width"]
    assert widths.between(0.8, 1.6).all()


@pytest.fixture(
    scope="module", params=[SimulationConfig(400, 3), SimulationConfig(400, 3, weighted=True)]
)
def sample(request):
    return request.param.sample(np.random.default_rng(0))


def test_an_interval_ignores_other_features_and_row_order(sample):
    order = np.random.default_rng(0).permutation(400)
    permuted = {
        name: None if part is None else part.take(order, 0) for name, part in sample.items()
    }
    permuted["X"] = permuted["X"][["strong", "weak"]]
    pd.testing.assert_series_equal(
        xw.explain(**permuted).intervals(features="strong").loc["strong"],
        xw.explain(**sample).intervals().loc["strong"],
    )


def test_a_higher_level_widens_the_interval(sample):
    e = xw.explain(**sample)
    limits = pd.DataFrame([e.intervals(level).loc["strong"] for level in (0.5, 0.9, 0.999)])
    assert (limits.filter(like="low").diff().dropna() < 0).all(axis=None)
    assert (limits.filter(like="high").diff().dropna() > 0).all(axis=None)


def test_custom_separation_gets_the_interval_of_the_equal_built_in(sample):
    custom = xw.explain(**sample, separation=lambda p, q: (q - p) ** 2 @ np.ones(len(p)))
    built_in = custom.at(separation="l2")
    np.testing.assert_allclose(
        custom.intervals(features="strong"), built_in.intervals(features="strong"), rtol=0.01
    )


@pytest.mark.parametrize("rows", [300, 6000])
def test_constants_ids_and_copies(rows):
    y = np.arange(rows) % 10 < 3
    X = pd.DataFrame({"same": 1, "id": [f"row {i}" for i in range(rows)], "copy": y})
    limits = xw.explain(X, y).intervals()
    ceiling = 4 * 0.3 * 0.7
    assert limits.loc["same"].tolist() == [0, 0]
    assert limits.loc["id", "data_low"] == 0
    assert limits.loc["id", "data_high"] >= ceiling
    assert ceiling - 0.12 < limits.loc["copy", "data_low"] < ceiling
    assert ceiling < limits.loc["copy", "data_high"] <= 1


def test_a_table_at_exact_independence_leaves_room_for_a_weak_effect():
    rows = np.arange(400)
    low, high = xw.explain((rows % 2)[:, None], rows % 4 < 2).intervals().iloc[0]
    assert low == 0
    assert 0.05 < high < 0.2


@pytest.mark.parametrize(
    ("level", "error"),
    [(95, ValueError), (0, ValueError), (1, ValueError), (np.nan, ValueError), ("95%", TypeError)],
)
def test_a_bad_level_is_refused(level, error):
    with pytest.raises(error, match=r"level=.*0\.95"):
        xw.explain(np.eye(4), [0, 1, 0, 1]).intervals(level)


@pytest.mark.parametrize("separation", ["l1", "l2"])
def test_intervals_cover_rare_ones_with_a_rare_class(separation):
    ones, rates, run_count = 0.02, np.array([0.02, 0.12]), 100
    shares = np.array([1 - ones, ones])
    true = 2 * shares @ np.abs(rates - shares @ rates) ** int(separation[1])
    rng, covered = np.random.default_rng(0), 0
    for _ in range(run_count):
        x = (rng.random((3000, 1)) < ones).astype(int)
        y = rng.random(3000) < rates[x[:, 0]]
        low, high = xw.explain(x, y, separation=separation).intervals().loc["x0"]
        covered += low <= true <= high
    assert covered >= 0.9 * run_count


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("separation", ["cvm", "l1", "kl"])
@pytest.mark.parametrize(("row_count", "k"), [(150, 100), (30, 10)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_conditional_intervals_are_finite_on_small_cells(separation, row_count, k, is_weighted):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(row_count, 2))
    y = X[:, 0] + rng.normal(size=row_count)
    weights = rng.lognormal(size=row_count) if is_weighted else None
    explanation = xw.explain(X, y, predictions=y, k=k, separation=separation, sample_weight=weights)
    limits = explanation.at(given="x1").intervals().loc["x0"]
    for source in ("data", "model"):
        assert 0 <= limits[f"{source}_low"] <= limits[f"{source}_high"] < np.inf
