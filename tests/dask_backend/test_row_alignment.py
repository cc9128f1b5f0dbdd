"""Rows of separate Dask collections are paired correctly, or refused."""

from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import xi_widgets as xw
from xi_widgets.dask_backend.distinct import DistinctSketch
from xi_widgets.dask_backend.graphs import convert_to_delayed

ROW_COUNT = 2000
FEATURES = ["a", "b"]
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(ROW_COUNT, 2)), columns=FEATURES).assign(
    key=rng.permutation(ROW_COUNT),
    group=rng.integers(0, 40, ROW_COUNT),
    y=lambda table: (table["a"] > 0).astype(int),
    p=lambda table: 1 / (1 + np.exp(-table["b"])),
    w=lambda table: np.where(table["b"] > 0, 3.0, 1.0),
)


def merge_labels():
    labels = TABLE[["key", "y"]].sample(frac=1, random_state=0, ignore_index=True)
    return dd.from_pandas(TABLE.drop(columns="y"), 4).merge(dd.from_pandas(labels, 4), on="key")


SHUFFLES = {
    "merge": merge_labels,
    "set_index": lambda: dd.from_pandas(TABLE, 4).set_index("group"),
    "shuffle": lambda: dd.from_pandas(TABLE, 4).shuffle("group", ignore_index=True),
    "sort_values": lambda: dd.from_pandas(TABLE, 4).sort_values("group").reset_index(drop=True),
}


def explain_columns(table):
    return xw.explain(table[FEATURES], table["y"], predictions=table["p"], sample_weight=table["w"])


def assert_same_scores(actual, expected):
    pd.testing.assert_frame_equal(actual.scores(), expected.scores(), rtol=0, atol=0.002)
    scores = [e.scores().filter(regex="^(data|model)$") for e in (actual, expected)]
    pd.testing.assert_frame_equal(*scores, rtol=0, atol=1e-9)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_columns_of_a_shuffled_frame_stay_aligned(shuffle):
    actual, expected = explain_columns(SHUFFLES[shuffle]()), explain_columns(TABLE)
    assert_same_scores(actual, expected)
    assert_same_scores(actual.at(k=7), expected.at(k=7))


def test_columns_stay_aligned_on_a_distributed_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=2, protocol="tcp://", **options) as cluster, Client(cluster):
        for shuffle in ("merge", "set_index"):
            assert_same_scores(explain_columns(SHUFFLES[shuffle]()), explain_columns(TABLE))
        table = merge_labels()
        with pytest.raises(ValueError, match="same Dask shuffle"):
            xw.explain(table[FEATURES].to_dask_array(), table["y"].to_dask_array())
        table = table.persist()
        actual = xw.explain(table[FEATURES], table["y"].compute().to_numpy())
        assert_same_scores(actual, xw.explain(TABLE[FEATURES], TABLE["y"]))


def test_derived_columns_share_one_shuffle():
    def explain_derived(table):
        table = table[table["b"] > -1]
        shifted = table["a"] + 1
        return xw.explain(table[["b"]].assign(a=shifted), shifted + table["b"] > 1)

    assert_same_scores(explain_derived(merge_labels()), explain_derived(TABLE))


def test_a_nondeterministic_row_order_is_shared_and_is_no_change():
    table = dd.from_pandas(TABLE, 3).map_partitions(
        lambda rows: rows.sample(frac=1, ignore_index=True), clear_divisions=True
    )
    assert_same_scores(explain_columns(table).at(k=7), explain_columns(TABLE).at(k=7))


@pytest.mark.parametrize("argument", ["y", "predictions", "sample_weight"])
@pytest.mark.parametrize("form", ["array", "computed", "second shuffle"])
def test_values_from_another_shuffle_are_refused(argument, form):
    table = merge_labels()
    values = {
        "array": table["y"].to_dask_array,
        "computed": table["y"].compute,
        "second shuffle": lambda: table[["key", "y"]].shuffle("y", ignore_index=True)["y"],
    }[form]()
    with pytest.raises(ValueError, match=rf"X and {argument} cannot be aligned.*persist\(\)"):
        xw.explain(table, **{"y": "y", argument: values})


def test_arrays_of_a_shuffled_frame_need_one_shuffle():
    table, expected = merge_labels(), xw.explain(TABLE[FEATURES].to_numpy(), TABLE["y"].to_numpy())
    with pytest.raises(ValueError, match="same Dask shuffle"):
        xw.explain(table[FEATURES].to_dask_array(), table["y"].to_dask_array())
    matrix = table[[*FEATURES, "y"]].to_dask_array()
    assert_same_scores(xw.explain(matrix[:, :2], matrix[:, 2]), expected)
    table = table.persist()
    actual = xw.explain(table[FEATURES].to_dask_array(), table["y"].to_dask_array())
    assert_same_scores(actual, expected)


def test_separate_shuffles_are_aligned_only_by_a_unique_index():
    def explain_indexed(index):
        X = dd.from_pandas(TABLE[[index, *FEATURES]], 4).set_index(index)
        return xw.explain(X, TABLE.set_index(index)["y"].sort_index())

    assert_same_scores(explain_indexed("key"), xw.explain(TABLE[FEATURES], TABLE["y"]))
    with pytest.raises(ValueError, match="no unique, named index"):
        explain_indexed("group")


def test_an_unsorted_series_is_aligned_with_the_frame_that_dask_sorted():
    table = TABLE.sample(frac=0.5, random_state=0)
    actual = xw.explain(dd.from_pandas(table[FEATURES], 3), table["y"])
    assert_same_scores(actual, xw.explain(table[FEATURES], table["y"]))


def test_parquet_columns_are_aligned_and_only_those_are_read(tmp_path):
    dd.from_pandas(TABLE, 4).to_parquet(tmp_path, write_index=False)
    table = dd.read_parquet(tmp_path)
    assert_same_scores(explain_columns(table), explain_columns(TABLE))
    expected = xw.explain(TABLE[FEATURES], TABLE["y"])
    for y in (table["y"].to_dask_array(), TABLE["y"].to_numpy(), da.from_array(TABLE["y"].values)):
        assert_same_scores(xw.explain(table[FEATURES], y), expected)
    partition = convert_to_delayed({"X": table[FEATURES], "y": table["y"]})["X"].partitions[0]
    results = dask.get(dict(partition.dask), list(partition.dask))
    assert {*result.columns for result in results if hasattr(result, "columns")} == {"a", "b", "y"}


@pytest.mark.parametrize("column", ["a", "text", "y", "p", "w"])
def test_a_rewritten_column_is_detected(tmp_path, column):
    table = TABLE.assign(text=TABLE["group"].map("g{}".format))
    write = partial(pd.DataFrame.to_parquet, path=tmp_path / "0.parquet")
    write(table)
    explanation = xw.explain(dd.read_parquet(tmp_path), "y", predictions="p", sample_weight="w")
    write(table[::-1].reset_index(drop=True))
    assert explanation.at(k=7).scores().index[0] == "a"
    write(table.assign(**{column: table[column].to_numpy()[::-1]}))
    for call in (explanation.at(k=13).scores, explanation.at(given="b").scores, explanation.pairs):
        with pytest.raises(ValueError, match="have changed"):
            call()


@pytest.mark.parametrize("value_count", [300, 50_000, 10**12])
def test_distinct_sketch_estimates_the_distinct_count(value_count):
    values = np.random.default_rng(0).integers(0, value_count, 60_000)
    parts = [values[:100].astype(float), *np.array_split(values[100:], 4)]
    sketch = DistinctSketch.merge([DistinctSketch.from_values(p, 2048) for p in parts], 2048)
    tolerance = 0.03 if value_count == 50_000 else 0
    expected = pytest.approx(len(np.unique(values)), rel=tolerance)
    assert sketch.get_statistics().distinct_count == expected
    assert not sketch.is_sorted
