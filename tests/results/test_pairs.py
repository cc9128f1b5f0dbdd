from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from scipy import sparse

import xi_widgets as xw
from xi_widgets.charts.display import to_svg
from xi_widgets.core.counting.pair_tables import FeaturePairs, count_pairs_dense
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.results import pairs as pairs_module
from xi_widgets.results.pair_profile import compute_pair_profile
from xi_widgets.utils import progress


def messy_data(rows):
    rng = np.random.default_rng(rows)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "gaps": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "town": rng.integers(0, 60, rows).astype(str) + "th",
            "id": [f"row {i}" for i in range(rows)],
            "flag": rng.random(rows) < 0.3,
            "constant": 1,
        }
    )
    signal = X["a"] * np.where(X["flag"], 1, -1)
    return X, (signal + rng.normal(size=rows)).to_numpy(), signal.to_numpy()


def make_arguments(case, value, signal):
    classes = np.digitize(value, [-1, 1])
    probabilities = np.exp(np.outer(signal, [-1, 0, 1]))
    proba = probabilities / probabilities.sum(axis=1, keepdims=True)
    weights = np.random.default_rng(1).exponential(size=len(value))
    return {
        "labels": {"y": classes},
        "proba": {"y": classes, "predictions": proba, "separation": "kuiper"},
        "one class": {"y": classes, "predictions": proba, "label": 2, "output": "label"},
        "model alone": {"predictions": proba},
        "weights": {"y": classes, "sample_weight": weights, "k": 6},
        "regression": {"y": value, "predictions": signal},
    }[case]


CASES = ["labels", "proba", "one class", "model alone", "weights", "regression"]


def assert_rows_equal_joint(e):
    alone = e.scores().filter(like="_excess").iloc[:, 0]
    table = e.pairs()
    for _, row in table.iterrows():
        joint = e.joint(row["first"], row["second"])
        numbers = joint.index.drop("kind")
        np.testing.assert_allclose(
            row[numbers].to_numpy(float), joint[numbers].to_numpy(float), atol=1e-10
        )
        better = alone[[row["first"], row["second"]]].max()
        assert row["gain"] == pytest.approx(joint[alone.name] - better, abs=1e-10)
    assert table["gain"].round(10).is_monotonic_decreasing
    assert table["gain_q"].between(0, 1).all()
    return table


@pytest.mark.parametrize("case", CASES)
def test_a_row_of_pairs_equals_joint(case):
    X, value, signal = messy_data(900)
    table = assert_rows_equal_joint(xw.explain(X, **make_arguments(case, value, signal)))
    assert len(table) == 15
    assert table.loc[0, ["first", "second"]].tolist() == ["a", "flag"]
    assert table.loc[0, "gain_q"] < 1e-6


def test_a_row_of_pairs_equals_joint_on_tall_data():
    X, value, _ = messy_data(17_000)
    assert_rows_equal_joint(xw.explain(X, value > 0))


@pytest.mark.parametrize("given", ["gaps", ["gaps", "constant"]])
def test_pairs_honour_given(given):
    X, value, _ = messy_data(900)
    table = assert_rows_equal_joint(xw.explain(X, value > 0).at(given=given))
    assert "gaps" not in {*table["first"], *table["second"]}


def test_joint_equals_a_feature_group():
    X, value, _ = messy_data(900)
    group = xw.explain(X, value, feature_groups={"g": ["a", "gaps", "flag"]}).scores().loc["g"]
    joint = xw.explain(X, value).joint("a", "gaps", "flag")
    pd.testing.assert_series_equal(joint, group, check_names=False)


def test_joint_of_one_feature_is_its_row():
    X, value, _ = messy_data(200)
    e = xw.explain(X, value)
    pd.testing.assert_series_equal(e.joint("gaps", "gaps"), e.scores().loc["gaps"])


def test_a_group_can_be_paired():
    X, value, _ = messy_data(900)
    assert_rows_equal_joint(xw.explain(X, value > 0, feature_groups={"g": ["a", "constant"]}))


@pytest.mark.parametrize("rows", [300, 20_000])
def test_counts_match_a_loop_and_add_up(rows):
    rng = np.random.default_rng(0)
    sizes = np.array([3, 7, 2, 5, 40])
    codes = rng.integers(0, sizes[:, None], (5, rows)).astype(np.uint8)
    pairs = FeaturePairs(*rng.permuted(list(combinations(range(5), 2)), axis=1).T, sizes)
    outcome = RowValues(rng.integers(0, 3, rows), 3, rng.random(rows))
    expected = []
    for a, b in zip(pairs.first, pairs.second, strict=True):
        table = np.zeros((sizes[a], sizes[b], 3))
        np.add.at(table, (codes[a], codes[b], outcome.values), outcome.weights)
        expected.append(table.reshape(-1, 3))
    whole = count_pairs_dense(codes, pairs, [outcome])
    np.testing.assert_allclose(whole[1], np.concatenate(expected))
    halves = [
        count_pairs_dense(codes[:, h], pairs, [outcome.take_rows(h)]) for h in np.s_[:100, 100:]
    ]
    for total, one, other in zip(whole, *halves, strict=True):
        np.testing.assert_allclose(total, one + other)


def test_an_xor_comes_first_and_alone():
    X = np.random.default_rng(0).normal(size=(20_000, 40))
    table = xw.explain(X, (X[:, 3] > 0) ^ (X[:, 17] > 0)).pairs()
    assert table.loc[0, ["first", "second"]].tolist() == ["x3", "x17"]
    assert table.loc[0, "data_excess"] > 0.8
    assert np.flatnonzero(table["gain_q"] < 0.05).tolist() == [0]
    assert len(table.attrs["searched"]) == 40


@pytest.mark.parametrize("case", ["labels", "model alone", "weights", "regression"])
def test_noise_and_copies_add_nothing_to_a_strong_feature(case):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 8))
    X[:, 1] = -X[:, 0]
    signal = 3 * X[:, 0]
    table = xw.explain(X, **make_arguments(case, signal + rng.normal(size=600), signal)).pairs()
    assert table["gain_q"].min() > 0.05


def test_weights_that_follow_a_feature_are_no_gain():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 5))
    weights = np.where(X[:, 1] > 0.9, 30, 1)
    table = xw.explain(X, rng.random(4000) < X[:, 0], sample_weight=weights).pairs()
    assert table["gain_q"].min() > 0.05


@pytest.mark.parametrize(("rows", "case"), [(900, "weights"), (900, "number"), (40_000, "label")])
def test_dask_gives_the_same_in_one_pass(rows, case):
    X, value, _ = messy_data(rows)
    table = X.drop(columns="id").assign(y=value if case == "number" else np.digitize(value, [0, 1]))
    options = {"label": 1} if case == "label" else {}
    if case == "weights":
        table["w"], options = 1 + np.arange(rows) % 3, {"sample_weight": "w"}
    table = table.sort_values("a", ignore_index=True)
    result, expected = (xw.explain(t, "y", **options) for t in (dd.from_pandas(table, 3), table))
    passes = []
    with Callback(start=passes.append):
        pairs = result.pairs()
    assert len(passes) == 1
    actual, reference = (
        t.set_index(["first", "second"]).sort_index() for t in (pairs, expected.pairs())
    )
    assert (actual.pop("gain_q") < 0.01).equals(reference.pop("gain_q") < 0.01)
    assert (actual.pop("interaction_q") < 0.01).equals(reference.pop("interaction_q") < 0.01)
    np.testing.assert_allclose(actual.pop("interaction"), reference.pop("interaction"), atol=0.03)
    pd.testing.assert_frame_equal(actual, reference, rtol=0, atol=0.002)
    joints = [e.joint("a", "gaps", "flag").drop("kind").astype(float) for e in (result, expected)]
    pd.testing.assert_series_equal(*joints, rtol=0, atol=0.002)
    actual, reference = (compute_pair_profile(e._context, 0, 1) for e in (result, expected))
    np.testing.assert_allclose(actual["rows"], reference["rows"], atol=rows / 1000)
    with pytest.raises(ValueError, match="in memory"):
        result.at(given="flag").pairs()


def test_a_lower_k_is_no_real_gain():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(400, 1)).repeat(2, axis=1), rng.random(400) < 0.5])
    table = xw.explain(X, X[:, 0] > 0, k=100).pairs()
    assert table["gain"].max() > 0.1
    assert table["gain_q"].min() > 0.05


@pytest.mark.parametrize("rate", [0.5, 0.02])
def test_noise_is_rarely_significant(rate):
    rng = np.random.default_rng(0)
    tables = [xw.explain(rng.random((3000, 6)), rng.random(3000) < rate).pairs() for _ in range(20)]
    assert sum(table["gain_q"].min() < 0.05 for table in tables) <= 2


def test_the_momenta_pair_up_in_the_cern_data(data_dir):
    table = xw.explain(pd.read_csv(data_dir / "cern_dielectron.csv"), "M").pairs()
    assert table.loc[0, ["first", "second"]].tolist() == ["pz1", "pz2"]


def test_sparse_equals_dense():
    X = sparse.random_array((500, 6), density=0.4, rng=0)
    y = (X.toarray()[:, :2] > 0).sum(axis=1) == 1
    pd.testing.assert_frame_equal(xw.explain(X, y).pairs(), xw.explain(X.toarray(), y).pairs())


def test_a_partial_search_says_so_and_counts_the_pairs_it_left(monkeypatch):
    monkeypatch.setattr(pairs_module, "_MAX_SEARCH_OPERATIONS", 1)
    rng = np.random.default_rng(0)
    e = xw.explain(rng.integers(0, 2, (300, 3000)), rng.random(300) < 0.5)
    table = e.pairs()
    assert set(table.attrs["searched"]) == set(e.scores().index[:10])
    assert "10 of 3,000" in to_svg(table.chart())
    assert table["gain_q"].min() > 0.05
    assert e.pairs(among=["x5", "x2", "x9"]).attrs["searched"] == ("x2", "x5", "x9")


def test_an_interrupt_leaves_the_explanation_usable(monkeypatch):
    X, value, _ = messy_data(300)
    e = xw.explain(X, value > 0)
    e.scores()
    monkeypatch.setattr(progress, "PROGRESS_DELAY_SECONDS", 0)

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with progress.redirect_progress(raise_interrupt), pytest.raises(KeyboardInterrupt):
        e.pairs()
    pd.testing.assert_frame_equal(e.pairs(), xw.explain(X, value > 0).pairs())


def test_mistakes_name_the_fix():
    e = xw.explain(np.random.default_rng(0).random((50, 2100)), np.arange(50) % 2)
    with pytest.raises(ValueError, match="at least two"):
        e.pairs(among="x0")
    with pytest.raises(ValueError, match="limit"):
        e.pairs(among=e.scores().index)
    with pytest.raises(ValueError, match="needs features"):
        e.joint()
    with pytest.raises(ValueError, match="two features"):
        xw.explain(np.arange(50), np.arange(50) % 2).pairs()


def test_the_profile_is_a_crosstab():
    X, value, _ = messy_data(3000)
    X["side"] = np.where(X["a"] > 0, "right", "left")
    result = compute_pair_profile(xw.explain(X, value > 0)._context, 4, 6)
    expected = pd.Series(value > 0).groupby([X["flag"], X["side"]]).agg(["size", "mean"])
    assert result["rows"].tolist() == expected["size"].tolist()
    np.testing.assert_allclose(result["data: True"], expected["mean"])
    medians = compute_pair_profile(xw.explain(X, value)._context, 4, 6)["data: q50"]
    true_medians = pd.Series(value).groupby([X["flag"], X["side"]]).median()
    np.testing.assert_allclose(medians, true_medians, atol=0.05)


@pytest.mark.parametrize("case", CASES)
def test_the_map_pools_small_categories(case):
    X, value, signal = messy_data(900)
    result = compute_pair_profile(
        xw.explain(X, **make_arguments(case, value, signal))._context, 1, 2
    )
    assert result["rows"].sum() == 900
    svg = to_svg(result.chart())
    assert "41 others" in svg
    assert "missing" in svg
