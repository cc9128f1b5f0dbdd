"""`find_slices`: error rates, rules, masks, causes, comparisons, the finding and the export."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import xi_widgets as xw
from tests import slice_simulations as simulations
from xi_widgets.charts.display import to_svg
from xi_widgets.results.export_policy import ExportPolicy
from xi_widgets.results.export_policy.slices import select_publishable_masks
from xi_widgets.results.slices.model import find_slices

ROW_COUNT = 3000
QUOTED_TEXT = "a'); print(\"<b>"


def make_table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, ROW_COUNT),
            "plan": rng.choice([" basic", "pro", "team", QUOTED_TEXT, "", "trial"], ROW_COUNT),
            "income": np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.normal(size=ROW_COUNT)),
            "rate": (rng.integers(0, 10, ROW_COUNT) / 10).astype(np.float32),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 60, ROW_COUNT), "D"),
            "is_new": rng.random(ROW_COUNT) < 0.3,
            "id": [f"user {index}" for index in range(ROW_COUNT)],
        }
    )


TABLE = make_table()
SENIOR_BASIC = (TABLE.age > 60) & (TABLE.plan == " basic")


def explain_mask(mask, X=TABLE, **options):
    rng = np.random.default_rng(1)
    is_error = np.asarray(mask) | (rng.random(len(mask)) < 0.03)
    return simulations.explain_errors(X, is_error, rng, **options)


@pytest.mark.parametrize("case", simulations.NULL_CASES)
def test_independent_loss_gives_no_slice(case):
    assert sum(len(simulations.find_null_slices(case, seed)) > 0 for seed in range(13)) <= 1


def test_slice_with_edges_inside_deciles_comes_first():
    assert np.median([simulations.measure_planted_overlap(seed) for seed in range(5)]) >= 0.75


@pytest.mark.parametrize(
    ("expected_rule", "mask"),
    [
        ("age ≥ 61 and plan is basic", SENIOR_BASIC),
        ("age is 33 to 37", TABLE.age.between(33, 37)),
        ("income is missing and is_new is True", TABLE.income.isna() & TABLE.is_new),
        (f"plan is {QUOTED_TEXT} or missing", TABLE.plan.isin([QUOTED_TEXT, ""])),
        ("age ≤ 30 and plan is not pro", (TABLE.age <= 30) & (TABLE.plan != "pro")),
        ("rate is 0.3 and day ≥ 2024-02-10", (TABLE.rate == 0.3) & (TABLE.day >= "2024-02-10")),
        (
            "age ≥ 50 and rate ≤ 0.4 and is_new is False",
            TABLE.eval("age>=50 & rate<0.45 & ~is_new"),
        ),
    ],
)
def test_rule_mask_and_code_describe_planted_rows(expected_rule, mask):
    slices = explain_mask(mask).find_slices(max_depth=max(2, expected_rule.count(" and ") + 1))
    assert slices.table["rule"].tolist() == [expected_rule]
    assert slices.table.loc[0, ["row_count", "value"]].tolist() == [mask.sum(), 1]
    np.testing.assert_array_equal(slices.get_mask(0), mask)
    np.testing.assert_array_equal(eval(slices.format_code(0), {"X": TABLE, "pd": pd}), mask)
    assert expected_rule.split()[0] in to_svg(slices.chart())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounded_bounds_select_same_rows(dtype):
    X = pd.DataFrame({"x": np.random.default_rng(2).normal(size=ROW_COUNT).astype(dtype)})
    slices = explain_mask(X.x.between(-0.5, 0.2), X).find_slices()
    (condition,) = slices.get_conditions(0)
    assert max(len(str(condition.low)), len(str(condition.high))) <= 8
    np.testing.assert_array_equal(eval(slices.format_code(0), {"X": X}), slices.get_mask(0))


def test_separate_slices_are_listed_worst_first():
    is_young = TABLE.age < 25
    slices = explain_mask(SENIOR_BASIC | (is_young & (TABLE.index % 2 == 0))).find_slices()
    assert slices.table["rule"].tolist() == ["age ≥ 61 and plan is basic", "age ≤ 24"]


def test_mask_covers_dropped_rows_and_value_is_weighted():
    rng = np.random.default_rng(3)
    y = np.where(TABLE.index % 7 == 0, np.nan, rng.normal(size=ROW_COUNT) + 5 * SENIOR_BASIC)
    weights = rng.integers(0, 3, ROW_COUNT)
    explanation = xw.explain(TABLE, y, predictions=np.zeros(ROW_COUNT), sample_weight=weights)
    slices = explanation.find_slices("rmse")
    mask = slices.get_mask(0)
    np.testing.assert_array_equal(mask, SENIOR_BASIC & ~np.isnan(y) & (weights > 0))
    expected = np.sqrt(np.average(y[mask] ** 2, weights=weights[mask]))
    assert slices.table.loc[0, "value"] == pytest.approx(expected)
    assert explanation.find_slices("bias").table.loc[0, "value"] == pytest.approx(-5, abs=0.3)


@pytest.mark.parametrize(
    "metric", ["accuracy", "log_loss", "brier", "precision", "recall", "false_positive_rate"]
)
def test_slice_values_equal_metrics_by_group(metric):
    explanation = explain_mask(TABLE.is_new & (TABLE.age > 40))
    slices = explanation.find_slices(metric)
    by_group = explanation.compute_metrics(by=slices.get_mask(0))["value"]
    row = slices.table.iloc[0]
    assert (row["features"], row["cause"]) == (("age", "is_new"), "model_error")
    assert row["value"] == pytest.approx(by_group[True, metric])
    assert row["overall"] == pytest.approx(explanation.compute_metrics()["value"][metric])


@pytest.mark.parametrize("argument", ["groups", "time"])
def test_slice_is_found_in_dependent_rows(argument):
    explanation = explain_mask(SENIOR_BASIC, **{argument: np.arange(ROW_COUNT) // 10})
    assert explanation.find_slices().table["rule"].tolist() == ["age ≥ 61 and plan is basic"]


def test_wide_sparse_table_is_screened():
    X = sparse.random_array((ROW_COUNT, 3000), density=0.02, rng=0, format="csc").ceil()
    slices = explain_mask(X[:, [2500]].toarray()[:, 0] > 0, X).find_slices()
    assert slices.table["rule"].tolist() == ["x2500 is 1"]
    assert "64 of 3,000 features" in repr(slices)


def test_dask_gives_same_table_as_memory():
    frame = TABLE[["age", "plan"]].assign(y=SENIOR_BASIC, p=0.1)
    in_memory, on_dask = (
        xw.explain(table, "y", predictions="p").find_slices()
        for table in (frame, dd.from_pandas(frame, npartitions=2))
    )
    assert len(in_memory) == 1
    pd.testing.assert_frame_equal(on_dask.table, in_memory.table)
    with pytest.raises(ValueError, match=r"Dask collection.*X\['age'\]\.ge\(61\)"):
        on_dask.get_mask(0)


@pytest.mark.parametrize("case", simulations.CAUSE_CASES)
def test_cause_and_finding_separate_faults_from_noise(case):
    explanation = simulations.explain_cause_case(case, seed=0)
    causes = set(explanation.find_slices().table["cause"])
    assert causes
    assert ("model_error" in causes) == (not case.startswith("true"))
    # A biased segment also shifts each feature's mean residual, which is a `missed` finding.
    expected = "missed" if "segment" in case else "model_error"
    assert (expected in set(explanation.findings()["kind"])) == case.startswith("missed")


def test_finding_does_not_repeat_missed_feature():
    y = np.random.default_rng(4).normal(size=ROW_COUNT) + 5 * SENIOR_BASIC
    explanation = xw.explain(TABLE[["age", "plan"]], y, predictions=np.full(ROW_COUNT, y.mean()))
    assert explanation.find_slices().table.loc[0, "cause"] == "model_error"
    assert set(explanation.findings()["kind"]) & {"missed", "model_error"} == {"missed"}


@pytest.mark.parametrize(("corner", "is_reported"), [(0.05, False), (0.2, True)])
def test_finding_requires_large_slice_and_samples_long_table(corner, is_reported):
    rng = np.random.default_rng(5)
    X = rng.random((30_000, 2))
    signs = (corner > X).astype(int) - (1 - corner < X)
    y = rng.normal(size=len(X)) + 1.8 * signs.prod(axis=1)
    explanation = xw.explain(X, y, predictions=np.zeros(len(X)))
    assert "model_error" in set(explanation.find_slices().table["cause"])
    messages = explanation.findings().query("kind == 'model_error'")["message"]
    assert ["(about " in message for message in messages] == [True] * is_reported


def test_comparison_finds_where_each_model_wins():
    y = TABLE.index % 2 == 0
    models = {
        name: xw.explain(TABLE, y, predictions=y ^ mask.to_numpy())
        for name, mask in {"old": SENIOR_BASIC, "new": TABLE.age < 25}.items()
    }
    slices = xw.compare(models).find_slices()
    assert slices.table.set_index("winner")["rule"].to_dict() == {
        "new": "age ≥ 61 and plan is basic",
        "old": "age ≤ 24",
    }
    assert slices.table[["value", "loser_value"]].to_numpy().tolist() == [[0, 1], [0, 1]]
    assert "old is better" in to_svg(slices.chart())
    with pytest.raises(ValueError, match="different rows for each model"):
        xw.compare(models).find_slices("precision")
    with pytest.raises(ValueError, match="compares two models"):
        xw.compare(models | {"third": models["old"]}).find_slices()
    with pytest.raises(ValueError, match="on the same rows"):
        xw.compare(models | {"new": xw.explain(TABLE, ~y, predictions=y)}).find_slices()


def test_perfect_model_has_empty_result():
    explanation = xw.explain(TABLE, SENIOR_BASIC, predictions=SENIOR_BASIC)
    slices = pickle.loads(pickle.dumps(explanation.find_slices()))
    assert slices.table.empty
    assert "In no slice" in repr(slices)
    assert "In no slice" in to_svg(slices.chart())
    with pytest.raises(ValueError, match="has 0 slices"):
        slices.get_mask(0)


def test_errors_name_argument_and_fix():
    with pytest.raises(ValueError, match=r"find_slices\(\) needs a model"):
        xw.explain(TABLE, SENIOR_BASIC).find_slices()
    with pytest.raises(ValueError, match="Pass y"):
        xw.explain(TABLE, predictions=SENIOR_BASIC).find_slices()
    explanation = explain_mask(SENIOR_BASIC)
    with pytest.raises(ValueError, match="not a mean over rows"):
        explanation.find_slices("roc_auc")
    with pytest.raises(ValueError, match="max_depth must be 1, 2 or 3"):
        explanation.find_slices(max_depth=4)


def find_exported_slices(explanation):
    context = explanation._context
    policy = ExportPolicy.from_context(context, range(len(context.feature_names)), [10])
    return find_slices(context, disclosure=policy)


def test_exported_slice_is_union_of_published_cells():
    X = pd.DataFrame({"x": np.arange(ROW_COUNT) + 0.123, "plan": TABLE.plan})
    explanation = explain_mask((X.x > 2430) & (X.plan == "pro"), X, assume_independent=True)
    assert explanation.find_slices().table["rule"].tolist() == ["x ≥ 2430 and plan is pro"]
    slices = find_exported_slices(explanation)
    assert slices.table["rule"].tolist() == ["x ≥ 2500 and plan is pro"]
    np.testing.assert_array_equal(slices.get_mask(0), (X.x > 2400) & (X.plan == "pro"))


def test_export_withholds_slices_that_isolate_few_rows():
    index = np.arange(200)
    all_rows, parts = index >= 0, [index // 50]

    def select(*masks, is_included=all_rows, weights=None):
        return select_publishable_masks(masks, is_included, parts, weights, 5)

    assert select(index < 50, index < 97, index < 103, index < 95) == [0, 3]
    assert select(index < 70, index < 73, index < 75) == [0, 2]
    assert select(index < 60, is_included=index % 5 == 0) == []
    assert select(index < 60, weights=np.where(index == 55, 100.0, 1)) == []
