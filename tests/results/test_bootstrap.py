import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.simulations import SimulationConfig, compare_with_row_bootstrap
from xi_widgets.results import bootstrap


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("by_rows", [False, True])
def test_spread_matches_resampled_rows(weighted, by_rows, monkeypatch):
    monkeypatch.setattr(bootstrap, "_MAX_ROW_RESAMPLING_VALUES", np.inf if by_rows else 0)
    spread = compare_with_row_bootstrap(SimulationConfig(1000, 3, weighted=weighted), 1000)[
        "spread"
    ]
    assert spread.between(0.85, 1.15).all()


def test_the_correction_takes_bias_away():
    rng = np.random.default_rng(0)
    e = xw.explain(rng.normal(size=(500, 20)), rng.integers(3, size=500))
    result = e.bootstrap(400)
    assert result.replicates.columns.tolist() == ["replicate", "feature", "source", "xi"]
    mean = result.replicates.groupby("feature")["xi"].mean()
    np.testing.assert_allclose(result.corrected["data"], 2 * e.scores()["data"] - mean.to_numpy())
    assert result.corrected["data"].mean() < 0.7 * e.scores()["data"].mean()


def test_given_centres_on_the_conditional_score():
    e = xw.explain(**SimulationConfig(20_000).sample(np.random.default_rng(0))).at(given="site")
    np.testing.assert_allclose(
        e.bootstrap(200).corrected.loc[["strong", "site"]],
        e.scores().loc[["strong", "site"], ["data", "model"]],
        atol=0.005,
    )


def test_it_shows_itself_as_a_picture():
    result = xw.explain(pd.DataFrame({"sky": [0, 1] * 20}), [0, 1] * 20).bootstrap(20)
    assert ">sky<" in result._repr_mimebundle_()["image/svg+xml"]
    assert "20 replicates" in repr(result)


@pytest.mark.parametrize(
    ("n", "error"), [(0, ValueError), (10**9, ValueError), (2.5, TypeError), (True, TypeError)]
)
def test_a_bad_count_is_refused(n, error):
    with pytest.raises(error, match=r"n=.*Pass"):
        xw.explain(np.eye(4), [0, 1, 0, 1]).bootstrap(n)


@pytest.mark.parametrize("has_large_cell", [False, True])
def test_a_sample_of_many_cells_gives_the_noise_of_all(monkeypatch, has_large_cell):
    rng = np.random.default_rng(0)
    codes = rng.integers(9000, size=40_000)
    if has_large_cell:
        codes[:15_000] = 0
    y = rng.random(len(codes)) < 0.2 + 0.4 * (codes % 2)

    def compute_replicates():
        e = xw.explain({"code": codes}, y, categorical=["code"], assume_independent=True)
        return e.bootstrap(200).replicates["xi"]

    expected = compute_replicates()
    monkeypatch.setattr("xi_widgets.core.stats.cell_sampling.MAX_SAMPLED_ENTRIES", 4500)
    actual = compute_replicates()
    assert not actual.equals(expected)
    assert actual.std() == pytest.approx(expected.std(), rel=0.2)
    assert actual.mean() == pytest.approx(expected.mean(), abs=expected.std())
