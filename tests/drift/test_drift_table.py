"""The table, profiles and messages of `detect_drift`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import xi_widgets as xw
from tests import drift_simulation as simulation
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.core.stats.total_variation import compute_chance_factors
from xi_widgets.dask_backend import row_sample


def make_table(row_count, seed, *, has_drift=False):
    rng = np.random.default_rng(seed)
    amount = rng.normal(has_drift, size=row_count)
    colors = ["red", "amber", "violet"] if has_drift else ["red", "blue", "violet"]
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(row_count) < 0.2 * has_drift, np.nan, amount),
            "color": rng.choice(colors, row_count),
            "count": rng.integers(0, 6 + has_drift, row_count),
            "noise": rng.uniform(size=row_count),
        }
    )


@pytest.fixture(scope="module")
def tables():
    return make_table(900, 0), make_table(600, 1, has_drift=True)


def test_table_matches_direct_computation(tables):
    reference, current = tables
    table = xw.detect_drift(reference, current).table
    labels = np.repeat([0, 1], [900, 600])
    stacked = xw.explain(pd.concat(tables, ignore_index=True), labels, assume_independent=True)
    expected = stacked.scores()["data"] / (4 * 0.6 * 0.4)
    assert list(table.index) == list(expected.index)
    np.testing.assert_allclose(table["shift"] + table["chance"], expected)
    np.testing.assert_allclose(table["q_value"], stacked.significance()["data_q"])
    assert set(table.index[table["drifted"]]) == {"amount", "color", "count"}
    for name in ("amount", "count", "noise"):
        is_outside = (current[name] < reference[name].min()) | (
            current[name] > reference[name].max()
        )
        assert table.loc[name, "out_of_range"] == pytest.approx(is_outside.mean())
    assert table.loc["color", "out_of_range"] == pytest.approx((current["color"] == "amber").mean())
    assert table.loc["color", "new_categories"] == ("amber",)
    assert table.loc["amount", "missing_reference"] == 0
    assert table.loc["amount", "missing_current"] == pytest.approx(current["amount"].isna().mean())


def test_profile_holds_both_distributions(tables):
    drift = xw.detect_drift(*tables)
    profile = drift.get_profile("color")
    for name, table in zip(("reference", "current"), tables, strict=True):
        shares = table["color"].value_counts(normalize=True).reindex(profile.index, fill_value=0)
        np.testing.assert_allclose(profile[name], shares)
    distance = drift.table.loc["color", ["shift", "chance"]].sum()
    assert profile["difference"].abs().sum() / 2 == pytest.approx(distance)
    with pytest.raises(ValueError, match="Did you mean 'color'"):
        drift.get_profile("colour")


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda table: dd.from_pandas(table, npartitions=3),
        lambda table: table.convert_dtypes(),
        lambda table: table.iloc[:, ::-1].rename(columns={"color": " color"}),
        lambda table: table.astype({"color": "category", "count": float}),
    ],
    ids=["polars", "pyarrow", "dask", "nullable", "reordered", "category"],
)
def test_result_is_independent_of_library_and_storage(tables, convert):
    expected = xw.detect_drift(*tables).table
    pd.testing.assert_frame_equal(xw.detect_drift(tables[0], convert(tables[1])).table, expected)
    actual = xw.detect_drift(convert(tables[0]), tables[1]).table
    pd.testing.assert_frame_equal(actual.rename(index=str.strip), expected)


def test_sparse_matrices_match_dense_arrays():
    rng = np.random.default_rng(0)
    reference, current = rng.poisson([[[0.3, 0.3, 9]], [[0.3, 2, 0.5]]], (2, 300, 3)).astype(float)
    current[0, 0], weights = np.nan, (None, rng.uniform(1, 2, 300))
    expected = xw.detect_drift(reference, current, sample_weight=weights).table
    for second in (csr_array(current), current):
        actual = xw.detect_drift(csr_array(reference), second, sample_weight=weights).table
        pd.testing.assert_frame_equal(actual, expected)


DATES = pd.Series(pd.date_range("2024-01-01", periods=4))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.float32([0.1, 0.2, 0.3]), np.float64([0.1, 0.2, 0.3])),
        ([True, False], [1, 0]),
        (pd.Categorical([1, 2, None]), [1.0, 2.0, np.nan]),
        (pd.Categorical([1, 2]), pd.Categorical([2.0, 1.0])),
        (pd.array([1, 2, None], "Int64"), [1.0, 2.0, np.nan]),
        (DATES.dt.as_unit("s"), DATES.dt.as_unit("ns")),
        (DATES.dt.tz_localize("UTC"), DATES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        (DATES, DATES.astype(str)),
    ],
)
def test_equal_values_of_different_types_have_no_shift(first, second):
    reference, current = (pd.concat([pd.DataFrame({"x": v})] * 30) for v in (first, second))
    for drift in (xw.detect_drift(reference, current), xw.detect_drift(current, reference)):
        assert drift.get_profile("x")["difference"].abs().max() == 0
        assert drift.table.loc["x", "out_of_range"] == 0


@pytest.mark.parametrize("name", ["amount", "color", "count"])
def test_column_that_is_all_missing_has_drifted(tables, name):
    table, empty = tables[0], tables[0].assign(**{name: None})
    lost, gained = xw.detect_drift(table, empty), xw.detect_drift(empty, table)
    assert lost.table.iloc[0][["drifted", "missing_current", "out_of_range"]].tolist() == [1, 1, 0]
    assert gained.table.loc[name, "out_of_range"] == pytest.approx(1)
    assert lost.changed_types == {}


def test_unmatched_columns_are_named(tables):
    current = tables[1].drop(columns="noise").assign(extra=1, count="many")
    drift = xw.detect_drift(tables[0], current)
    assert (drift.only_in_reference, drift.only_in_current) == (("noise",), ("extra",))
    assert drift.changed_types == {"count": ("numeric", "categorical")}
    assert set(drift.table.index) == {"amount", "color"}
    assert "Changed type, not compared: 'count'." in repr(drift)


def test_array_matches_frame_with_default_column_names():
    array = np.random.default_rng(0).normal(size=(50, 2))
    assert set(xw.detect_drift(pd.DataFrame(array), array).table.index) == {0, 1}


def test_weights_equal_repeated_rows(tables):
    weighted = [t[["color", "count"]].assign(weight=1 + t["count"] % 3) for t in tables]
    repeated = [t.loc[t.index.repeat(t["weight"])].drop(columns="weight") for t in weighted]
    actual = xw.detect_drift(*weighted, sample_weight="weight")
    expected = xw.detect_drift(*repeated)
    columns = ["reference", "current"]
    for name in ("color", "count"):
        np.testing.assert_allclose(*(d.get_profile(name)[columns] for d in (actual, expected)))
    np.testing.assert_allclose(*(d.table["out_of_range"].sort_index() for d in (actual, expected)))


def test_outputs_show_shift_of_target_and_prediction(tables):
    y_reference, y_current = (
        np.where(np.arange(count) % 100 < rate, "yes", "no")
        for count, rate in ((900, 6), (600, 31))
    )
    drift = xw.detect_drift(
        *tables, y_reference=y_reference, y_current=y_current, model=lambda X: X["noise"].to_numpy()
    )
    assert drift.outputs["drifted"].to_dict() == {"target": True, "prediction": False}
    assert drift.get_profile("target").loc["yes", "difference"] == pytest.approx(0.25)
    assert drift.table["importance"].idxmax() == "noise"
    assert "importance to the model" in drift._repr_mimebundle_()["image/svg+xml"]
    assert "yes" in drift.get_profile("target").chart().to_json()


def test_large_dask_collection_is_sampled(monkeypatch):
    monkeypatch.setattr(row_sample, "MAX_ROWS", 2000)
    reference = make_table(8000, 0).assign(code=[f"c{index % 4000}" for index in range(8000)])
    current = make_table(4000, 1, has_drift=True).assign(code=reference["code"])
    expected = xw.detect_drift(reference, current).table.drop("code")
    drift = xw.detect_drift(dd.from_pandas(reference, npartitions=2), current)
    np.testing.assert_allclose(drift.table["shift"][expected.index], expected["shift"], atol=0.04)
    assert drift.table["new_categories"][["color", "code"]].tolist() == [("amber",), ()]
    assert "of 8,000 rows" in drift.notes[0]


def test_invalid_inputs_raise_errors_that_name_the_table(tables):
    reference, current = tables
    with pytest.raises(ValueError, match="no column in common"):
        xw.detect_drift(reference, current.add_suffix("_new"))
    with pytest.raises(ValueError, match=r"^current has no rows"):
        xw.detect_drift(reference, current[:0])
    with pytest.raises(ValueError, match=r"^reference has no rows"):
        xw.detect_drift(reference[:0], current)
    with pytest.raises(ValueError, match="current has 600 rows, but y_current has 2"):
        xw.detect_drift(reference, current, y_current=[0, 1])
    with pytest.raises(TypeError, match="sample_weight must be the name of a column"):
        xw.detect_drift(reference, current, sample_weight=np.ones(900))


def test_random_halves_of_adult_rarely_drift(data_dir):
    adult = pd.read_csv(data_dir / "adult.data")
    rate = simulation.compute_alarm_rate(lambda rng: simulation.split_randomly(adult, 500, rng), 25)
    assert rate <= 0.08


def test_significant_but_tiny_shift_is_not_marked():
    reference, current = np.random.default_rng(0).normal(size=(2, 1_000_000, 1))
    row = xw.detect_drift(reference, current + 0.03).table.iloc[0]
    assert row["q_value"] < 1e-6
    assert not row["drifted"]


@pytest.mark.parametrize("row_counts", [(30_000, 30_000), (200_000, 20_000), (20_000, 200_000)])
@pytest.mark.parametrize("mean", [0, 0.5, 3])
def test_shift_is_near_total_variation_distance(row_counts, mean):
    assert abs(simulation.compute_shift_error(row_counts, mean, np.random.default_rng(0))) < 0.02


@pytest.mark.parametrize("row_counts", [(1000, 1000), (10_000, 1000), (1000, 10_000)])
@pytest.mark.parametrize("mean", [0, 0.5, 3])
def test_shift_has_little_bias_on_small_tables(row_counts, mean):
    rng = np.random.default_rng(0)
    errors = [simulation.compute_shift_error(row_counts, mean, rng) for _ in range(20)]
    assert abs(np.mean(errors)) < 0.02


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("row_count", [2, 7, 300])
def test_chance_factor_has_mean_one_under_permutation(row_count, is_weighted):
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, 0.7, 1000) if is_weighted else None
    labels = RowValues(np.repeat([0, 1], [900, 100]), 2, weights)
    rows = rng.random((4000, 1000)).argpartition(row_count)[:, :row_count]
    table = labels.to_weighted_vectors()[rows].sum(axis=1)
    factors = compute_chance_factors(table, np.full(4000, row_count), PermutationNull(labels, 0))
    assert factors.mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("weights", [None, (np.linspace(1, 3, 1000), None)])
def test_identifier_has_no_shift_and_disjoint_rare_categories_have_full_shift(weights):
    reference, current = (
        {"id": [f"{name}{i}" for i in range(1000)], "rare": [f"{name}{i}" for i in range(200)] * 5}
        for name in "ab"
    )
    shifts = xw.detect_drift(reference, current, sample_weight=weights).table["shift"]
    assert shifts["id"] == 0
    assert shifts["rare"] > 0.97


def test_half_standard_deviation_ranks_first():
    assert simulation.count_first_ranks(20) >= 19


@pytest.mark.parametrize(
    ("make_tables", "argument"),
    [(simulation.make_clustered_tables, "groups"), (simulation.make_serial_tables, "time")],
)
def test_dependent_rows_raise_few_false_alarms_and_keep_power(make_tables, argument):
    def drop_key(rng):
        return [table.drop(columns="key") for table in make_tables(rng)]

    assert simulation.compute_alarm_rate(drop_key, 10, assume_independent=True) >= 0.8
    assert simulation.compute_alarm_rate(make_tables, 20, **{argument: "key"}) <= 0.15
    reference, current = make_tables(np.random.default_rng(0))
    current = current.assign(x0=current["x0"] + 2 * current["x0"].std())
    assert xw.detect_drift(reference, current, **{argument: "key"}).table.loc["x0", "drifted"]
