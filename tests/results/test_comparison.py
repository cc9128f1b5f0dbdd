import numpy as np
import pandas as pd
import polars as pl
import pytest

import xi_widgets as xw
from xi_widgets.charts.display import to_svg


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 3)), columns=["same", "differs", "noise"])
    X["site"] = rng.choice(["north", "south"], 900)
    signal = 2 * X["same"] + 2 * X["differs"] * (X["site"] == "north")
    return X, signal + rng.normal(size=900), signal


def assert_scores_equal(result, expected):
    pd.testing.assert_frame_equal(result.sort_index(), expected.sort_index(), atol=1e-12)


@pytest.mark.parametrize("case", ["classes", "regression", "weights", "given", "groups"])
def test_by_equals_separate_calls(people, case):
    X, value, signal = people
    X = X.assign(weight=np.arange(900) % 3) if case == "weights" else X

    def explain_rows(rows):
        if case == "regression":
            return xw.explain(X[rows], value[rows], predictions=signal[rows])
        options = {
            "weights": {"sample_weight": "weight"},
            "groups": {"feature_groups": {"both": ["noise", "site"]}},
        }.get(case, {})
        proba = 1 / (1 + np.exp(-signal[rows]))
        e = xw.explain(X[rows], value[rows] > 0, predictions=proba, k=6, **options)
        return e.at(given="same" if case == "given" else None)

    result = explain_rows(np.full(900, True)).by("site").scores()
    assert result.index.names == ["name", "feature"]
    for site in ["north", "south"]:
        assert_scores_equal(result.loc[site], explain_rows(X["site"] == site).scores())


def test_the_largest_difference_comes_first(people):
    X, value, _ = people
    result = xw.explain(X, value > 0).by("site")
    spread = result.scores()["data_share"].groupby("feature", sort=False).agg(np.ptp)
    assert spread.index[0] == "differs"
    assert spread.is_monotonic_decreasing
    np.testing.assert_allclose(result.differences()["data"], spread)


@pytest.mark.parametrize("is_numeric", [False, True])
def test_small_or_constant_subgroups_have_a_caveat(people, is_numeric):
    X, value, signal = people
    X.loc[:39, "site"], value[:40] = "pure", 1.0
    X.loc[40:42, "site"], X.loc[43, "site"], X.loc[44:99, "site"] = "tiny", "lone", None
    y, predictions = (value, signal) if is_numeric else (value > 0, 1 / (1 + np.exp(-signal)))
    result = xw.explain(X, y, predictions=predictions).by("site")
    caveats = result.summary()["caveat"]
    assert caveats[caveats != ""].index.tolist() == ["lone", "pure", "tiny"]
    assert result.summary().loc["missing", "rows"] == 56
    assert np.isfinite(result.scores().select_dtypes("number")).all(axis=None)
    assert "tiny (3) has too few rows" in repr(result)
    assert "pure (40) has one" in to_svg(result.chart())


def test_names_are_bare_values_or_ranges(people):
    X, value, _ = people
    X = X.assign(grade=np.arange(900) % 12, flag=np.arange(900) % 2 == 0)
    e = xw.explain(X, value > 0)
    assert e.by("grade").summary().index.tolist() == list(range(12))
    assert len(e.by("flag").scores().loc[True]) == 6
    assert e.by("same").summary()["rows"].tolist() == [225] * 4
    assert e.by(["site", "flag"]).summary().index[0] == "north, False"
    numbered = xw.explain(X.set_axis(range(6), axis=1), value > 0)
    assert numbered.by([3, 5]).summary().index[0] == "north, False"


def test_the_smallest_of_very_many_subgroups_are_pooled():
    towns = np.array([f"town {i}" for i in [*range(150), *[0] * 50]])
    summary = xw.explain(np.arange(200), np.arange(200) % 2).by(towns).summary()
    assert len(summary) == 100
    assert summary.loc["51 others", "rows"] == 51


@pytest.mark.parametrize(
    "convert",
    [list, np.array, pl.Series, pd.Series, lambda s: s.iloc[::-1]],
    ids=["list", "numpy", "polars", "pandas", "reversed"],
)
def test_external_values_are_aligned_with_rows(people, convert):
    X, value, _ = people
    X, y = X.sample(frac=1, random_state=0), (value > 0).astype(float).mask(value > 3)
    e = xw.explain(X, y.loc[X.index])
    assert_scores_equal(e.by(convert(X["site"])).scores(), e.by("site").scores())


def test_a_series_of_more_rows_is_aligned(people):
    X, value, _ = people
    e = xw.explain(X.iloc[300:], value.iloc[300:] > 0)
    assert_scores_equal(e.by(X["site"]).scores(), e.by("site").scores())


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("sit", "Did you mean"),
        ("y", "is the target"),
        (np.zeros(10), "900 rows"),
        ([f"id {i}" for i in range(900)], "no subgroups"),
        (pd.Series(0, index=np.arange(900) + 5), "cannot be aligned"),
    ],
)
def test_by_rejects_invalid_column(people, column, message):
    X, value, _ = people
    with pytest.raises(ValueError, match=message):
        xw.explain(X.assign(y=value > 0), "y").by(column)


def test_compare_takes_different_features_sources_and_k(people):
    X, value, signal = people
    full = xw.explain(X, value > 0, predictions=signal > 0)
    fewer = xw.explain(X[["same", "noise"]], value > 0, k=4)
    result = xw.compare({"full": full, 2: fewer})
    assert_scores_equal(result.scores().loc["full"], full.scores())
    assert result.scores().loc[2, "model"].isna().all()
    assert "2: K = 4" in repr(result)
    assert "lack: 2" in result._repr_mimebundle_()["image/svg+xml"]


def test_compare_rejects_incompatible_explanations(people):
    X, value, _ = people
    e = xw.explain(X, value > 0)
    with pytest.raises(ValueError, match="different separations"):
        xw.compare({"a": e, "b": e.at(separation="kl")})
    with pytest.raises(ValueError, match="no feature in common"):
        xw.compare({"a": e, "b": xw.explain(X.add_prefix("other "), value > 0)})
    with pytest.raises(ValueError, match="empty"):
        xw.compare({})


def test_by_values_pair_with_x_when_last_rows_have_zero_weight():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(300), "side": rng.choice(["a", "b"], 300)})
    e = xw.explain(X, X["x"] > 0.5, sample_weight=np.arange(300) < 250)
    by_values, by_name = e.by(X["side"].to_numpy()).scores(), e.by("side").scores()
    assert by_values.loc[("a", "x"), "data"] == by_name.loc[("a", "x"), "data"]


def test_small_subgroup_noise_does_not_rank_first():
    rng = np.random.default_rng(1)
    site = np.repeat(np.arange(20), [3000] * 2 + [30] * 18)
    X = rng.normal(size=(len(site), 12))
    result = xw.explain(X, 0.3 * X[:, 5] * (site == 0) + rng.normal(size=len(X)) > 0).by(site)
    shares = result.scores()["data_share"].unstack("name")
    assert (shares.max(axis=1) - shares.min(axis=1)).idxmax() != "x5"
    assert result.differences().index[0] == "x5"

    rows, feature_shares = np.bincount(site), shares.loc["x5"].to_numpy()
    weights = np.triu(np.outer(rows, rows), 1)
    expected = np.sqrt(
        np.average(np.subtract.outer(feature_shares, feature_shares) ** 2, weights=weights)
    )
    assert result.differences().loc["x5", "data"] == pytest.approx(expected)


def test_by_refuses_values_that_were_renumbered_after_a_shuffle():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(200), "side": ["a", "b"] * 100}).sample(frac=1)
    e = xw.explain(table[["x"]], table["x"] > 0.5)
    with pytest.raises(ValueError, match="by label or by position"):
        e.by(table["side"].reset_index(drop=True))
