from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from sklearn.linear_model import LinearRegression, LogisticRegression

import xi_widgets as xw
from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.dask_backend import executor, sample, schema

NUMBERS = ["normal", "zeros", "gaps"]


def hard_table(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "normal": rng.normal(size=n),
            "zeros": np.where(rng.random(n) < 0.9, 0, rng.exponential(size=n)),
            "gaps": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
            "small": rng.integers(0, 7, n),
            "text": rng.choice([" a", "a", "b", "", "c"], n),
            "amount": rng.choice(["1", "2.5", " ", "10"], n),
            "day": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(rng.random(n), "D"),
            "flag": rng.random(n) < 0.3,
        }
    )
    table.loc[:20, "text"] = "only here"
    score = table["normal"] + table["zeros"] + table["gaps"].isna() + rng.logistic(size=n)
    return table.assign(y=np.array(["low", "mid", "top"])[np.digitize(score, [0, 2])])


def predict_probabilities(X):
    odds = np.exp(np.outer(X["normal"] + X["zeros"], [0, 0.6, 1.2]))
    return pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), X.index, ["low", "mid", "top"])


def in_partitions(table, count=6):
    """Uneven partitions, of which the first and one more are empty."""
    ends = np.sort([0, 0, *(np.linspace(0, 1, count - 1)[1:] ** 2 * len(table)).astype(int)])
    ends = np.insert(ends, 3, ends[3])
    parts = [dask.delayed(table.iloc[a:b]) for a, b in pairwise(ends)]
    return dd.from_delayed(parts, meta=table.iloc[:0])


def assert_close(found, expected, within=0.002):
    expected = expected.scores()
    found = found.scores().loc[expected.index]
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=within, check_exact=False)


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("This needed another pass over the rows.")


@pytest.fixture(scope="module")
def table():
    return hard_table(60_000)


@pytest.mark.parametrize("order", [None, "normal", "y"])
def test_scores_match_those_in_memory(table, order):
    table = table if order is None else table.sort_values(order)
    found, expected = (
        xw.explain(X, "y", predict_probabilities) for X in (in_partitions(table), table)
    )
    for change in [
        {"k": 2},
        {"k": 10},
        {"k": 100},
        {"k": 7},
        {"label": "top"},
        {"output": "label"},
    ]:
        assert_close(found.at(**change), expected.at(**change))
    assert found.profile("text").index.tolist() == ["a", "b", "c", "only here", "missing"]
    assert found.profile("normal")["low"].iloc[0] == table["normal"].min()
    assert str(found).splitlines()[0] == str(expected).splitlines()[0]


def test_few_rows_give_the_very_same_scores(monkeypatch):
    monkeypatch.setattr(executor, "MAX_CLIENT_RESULTS", 2)
    table = hard_table(900)
    table.loc[5, "y"] = None
    table["weight"] = np.random.default_rng(0).integers(0, 4, len(table))
    found, expected = (
        xw.explain(X, "y", predict_probabilities, sample_weight="weight", categorical=["small"])
        for X in (in_partitions(table, 12), table)
    )
    for change in [{"k": 3}, {"k": 50}, {"given": "small"}, {"given": ["normal", "gaps"]}]:
        assert_close(found.at(**change), expected.at(**change), within=1e-9)
    assert found._context.dataset.inputs.dropped_row_count == 1


def test_a_sample_of_the_targets_is_enough(table, monkeypatch):
    monkeypatch.setattr(sample, "MAX_SAMPLE_ROWS", 5000)
    table = table.copy()
    table.loc[777, "y"] = "once"
    found, expected = (
        xw.explain(X, "y", predict_probabilities) for X in (in_partitions(table), table)
    )
    assert found._context.targets.row_count <= 5000
    assert_close(found, expected)
    assert_close(found.at(given="small"), expected.at(given="small"))


def test_regression_on_an_array():
    rng = np.random.default_rng(0)
    X = rng.random((40_000, 3))
    y = 3 * X[:, 0] + X[:, 1] + rng.normal(size=len(X))
    model = LinearRegression().fit(X, y)
    expected = xw.explain(X, y, model)
    for target in (da.from_array(y, chunks=7000), y):
        found = xw.explain(da.from_array(X, chunks=(9000, 2)), target, model)
        assert_close(found, expected)
    assert_close(found.at(output="label"), expected.at(output="label"))


def test_separate_target_and_predictions(table):
    X, y = table[NUMBERS], table["y"] == "top"
    second = predict_probabilities(table)["top"].rename(None)
    found = xw.explain(
        dd.from_pandas(X, npartitions=4),
        dd.from_pandas(y, npartitions=3),
        predictions=dd.from_pandas(second, npartitions=4),
    )
    assert_close(found, xw.explain(X, y, predictions=second))


def test_a_target_indexed_differently_is_refused(table):
    X = dd.from_pandas(table[NUMBERS], npartitions=3)
    with pytest.raises(ValueError, match="indexed differently"):
        xw.explain(X, table["y"][::-1])


def test_after_the_first_result_no_pass_is_needed(table):
    leaky = table.assign(copy=table["y"].str.upper())
    found = xw.explain(in_partitions(leaky), "y", predict_probabilities)
    expected = xw.explain(leaky, "y", predict_probabilities)
    with dask.config.set(scheduler=refuse_to_compute):
        for k in PRESET_K_VALUES:
            options = {"k": k, "separation": "kuiper", "label": "mid"}
            assert_close(found.at(**options), expected.at(**options))
        real, truly_real = ((e.significance() < 0.001).sort_index() for e in (found, expected))
        pd.testing.assert_frame_equal(real, truly_real, check_frame_type=False)
        kinds = found.findings()[["kind", "feature"]]
        pd.testing.assert_frame_equal(kinds, expected.findings()[["kind", "feature"]])
        assert found.intervals().loc["normal"].tolist() == pytest.approx(
            expected.intervals().loc["normal"].tolist(), abs=0.003
        )
        pd.testing.assert_frame_equal(
            found.k_curve(["normal"]),
            expected.k_curve(["normal"]),
            atol=0.002,
            check_frame_type=False,
        )


def test_what_needs_rows_says_so(table):
    X = dd.from_pandas(table[:500], npartitions=2)
    e = xw.explain(X, "y")
    for call in (
        e.n_curve,
        lambda: e.by("flag"),
        lambda: xw.explain(X, "y", feature_groups={1: 2}),
    ):
        with pytest.raises(ValueError, match="needs the rows in memory"):
            call()


def test_too_many_distinct_texts_are_refused(monkeypatch):
    monkeypatch.setattr(schema, "MAX_DISTINCT_TEXTS", 60)
    table = pd.DataFrame({"id": [f"r{i}" for i in range(100)], "y": [0, 1] * 50})
    with pytest.raises(ValueError, match=r"'id' has over 60 distinct values.*Drop it"):
        xw.explain(dd.from_pandas(table, npartitions=2), "y")


def test_files_that_change_between_passes_are_noticed(tmp_path):
    table = hard_table(400)[[*NUMBERS, "y"]]
    table.to_csv(tmp_path / "rows.csv", index=False)
    e = xw.explain(dd.read_csv(tmp_path / "rows.csv"), "y")
    table[:300].to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(ValueError, match="have changed"):
        e.at(k=7).scores()


class OnWorkersOnly(LogisticRegression):
    def predict_proba(self, X):
        get_worker()
        return super().predict_proba(X)


def test_two_workers_count_and_the_result_outlives_them(table, tmp_path):
    table = table[["normal", "zeros", "y"]]
    dd.from_pandas(table, npartitions=5).to_parquet(tmp_path)
    model = LogisticRegression().fit(table[["normal", "zeros"]], table["y"])
    expected = xw.explain(table, "y", model)
    model.__class__ = OnWorkersOnly
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        found = xw.explain(dd.read_parquet(tmp_path), "y", model)
        assert_close(found.at(given="zeros"), expected.at(given="zeros"))
    with dask.config.set(scheduler=refuse_to_compute):
        assert_close(found.at(k=25, separation="kl"), expected.at(k=25, separation="kl"))
        assert found.significance().loc["normal", "data_q"] < 1e-9
        assert found.findings()["kind"].tolist() == expected.findings()["kind"].tolist()


def test_a_small_partition_may_predict_mostly_distinct_classes():
    labels = [f"class {i % 60}" for i in range(240)]
    table = pd.DataFrame({"code": ["1.1", "1.10"] * 120, "y": labels, "guess": labels})
    found, expected = (
        xw.explain(X, "y", predictions="guess", categorical="code")
        for X in (dd.from_pandas(table, npartitions=4), table)
    )
    assert_close(found, expected, within=1e-9)
    assert found.scores()["model"].item() == pytest.approx(1)
