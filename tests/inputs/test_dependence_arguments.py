"""`groups`, `time` and `assume_independent`, on both backends."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import xi_widgets as xw
from tests.backends import configure_dask, split_into_partitions
from xi_widgets.core.dependence import Dependence, DependenceKind

ROW_COUNT = 240
IDS = np.random.default_rng(0).integers(0, 40, ROW_COUNT)
DATES = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(IDS, "D"))


@pytest.fixture
def frame():
    values = np.random.default_rng(1).normal(size=(ROW_COUNT, 3))
    return pd.DataFrame(values, columns=["a", "b", "y"])


@pytest.fixture(params=["memory", "dask"])
def explain(request):
    def explain_partitions(X, *arguments, **options):
        return xw.explain(split_into_partitions(X, 3), *arguments, **options)

    with configure_dask():
        yield xw.explain if request.param == "memory" else explain_partitions


def assert_dependence(explanation, kind, values):
    """Check the sample of the first pass, and on Dask also the rows of the counting pass."""
    context, expected = explanation._context, Dependence.from_values(kind, values)
    for actual in (context.dependence, context.backend.get_row_sample(10).targets.dependence):
        assert actual.kind is kind
        np.testing.assert_array_equal(actual.codes, expected.codes)
        np.testing.assert_array_equal(actual.buckets, expected.buckets)


@pytest.mark.parametrize(
    "key",
    [IDS, IDS / 4, IDS + 2**60, [f" c{i:02}" for i in IDS], pd.Categorical(IDS), DATES],
    ids=["integers", "floats", "large integers", "text", "categories", "dates"],
)
def test_groups_column_defines_clusters_and_is_no_feature(explain, frame, key):
    explanation = explain(frame.assign(key=key), "y", groups="key")
    assert_dependence(explanation, DependenceKind.CLUSTERS, IDS)
    assert sorted(explanation.scores().index) == ["a", "b"]


@pytest.mark.parametrize(
    "key",
    [
        IDS,
        DATES,
        DATES.dt.tz_localize("Asia/Tokyo"),
        DATES.dt.strftime("%Y-%m-%d"),
        DATES.dt.date,
        DATES.dt.to_period("D"),
        pd.Categorical(DATES),
        pd.Categorical.from_codes(IDS, [f"t{i}" for i in range(40)], ordered=True),
    ],
    ids=["integers", "dates", "zoned", "text", "objects", "periods", "categories", "ordered"],
)
def test_time_column_orders_rows_and_keeps_ties_together(explain, frame, key):
    assert_dependence(explain(frame.assign(key=key), "y", time="key"), DependenceKind.SERIAL, IDS)


@pytest.mark.parametrize(
    ("argument", "kind"), [("groups", DependenceKind.CLUSTERS), ("time", DependenceKind.SERIAL)]
)
def test_key_is_values_or_an_index_level(explain, frame, argument, kind):
    assert_dependence(explain(frame, "y", **{argument: IDS}), kind, IDS)
    indexed = frame.set_axis(pd.Index(IDS, name="key"))
    assert_dependence(explain(indexed, "y", **{argument: "key"}), kind, IDS)


def test_rows_without_target_need_no_time(explain, frame):
    is_kept = IDS > 3
    frame = frame.assign(y=frame.y.where(is_kept), key=DATES.where(is_kept))
    assert_dependence(explain(frame, "y", time="key"), DependenceKind.SERIAL, IDS[is_kept])


def test_row_with_missing_group_is_its_own_cluster(explain, frame):
    key = np.where((IDS < 5) & (np.arange(ROW_COUNT) < 100), np.nan, IDS)
    codes = explain(frame, "y", groups=key)._context.dependence.codes
    np.testing.assert_array_equal(
        codes[:, None] == codes, (key[:, None] == key) | np.eye(ROW_COUNT, dtype=bool)
    )


def test_clusters_beyond_the_sketch_agree_between_partitions():
    ids = np.tile(np.arange(10_000) * 7, 2)
    X = pd.DataFrame({"a": ids % 3, "y": ids % 2, "key": ids})
    with configure_dask():
        dependence = xw.explain(split_into_partitions(X), "y", groups="key")._context.dependence
    first, second = dependence.codes.reshape(2, -1)
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first)) == 10_000


@pytest.mark.parametrize("fitted_columns", [["a", "b"], ["a", "key", "b"]])
@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_named_column_reaches_a_model_fitted_on_it(explain, frame, fitted_columns, has_names):
    frame.insert(1, "key", IDS)
    inputs = frame[fitted_columns] if has_names else frame[fitted_columns].to_numpy()
    model = LinearRegression().fit(inputs, frame.y)
    targets = explain(frame, "y", model, groups="key")._context.targets
    np.testing.assert_allclose(targets.predicted_values, model.predict(inputs))
    table = xw.baselines(frame, "y", model, groups="key", repeats=1).scores()
    assert sorted(table.index) == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": IDS, "time": IDS}, "Both groups and time"),
        ({"time": IDS, "assume_independent": True}, "time declares dependent rows"),
        ({"assume_independent": "no"}, "assume_independent must be True or False"),
        ({"groups": IDS[1:]}, "X has 240 rows, but groups has 239"),
        ({"groups": "c"}, "groups"),
        ({"groups": "y"}, "groups and y both name the column 'y'"),
        ({"groups": np.ones((ROW_COUNT, 2))}, "groups has 2 columns"),
        ({"groups": np.ones(ROW_COUNT)}, "groups has the same value in every row"),
        ({"groups": np.full(ROW_COUNT, np.nan)}, "groups is missing in every row"),
        ({"time": np.where(np.arange(ROW_COUNT) % 4, IDS, np.nan)}, "missing in 60 of 240 rows"),
        ({"time": DATES.dt.strftime("%d/%m/%Y")}, "time holds text whose order is unknown"),
    ],
)
def test_invalid_argument_is_named(explain, frame, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        explain(frame, "y", **options)


@pytest.mark.parametrize("argument", ["groups", "time"])
@pytest.mark.parametrize("score", [xw.xi_classif, xw.xi_regression])
def test_score_functions_match_explain(frame, score, argument):
    X, y = frame[["a", "b"]], (frame.y > 0 if score is xw.xi_classif else frame.y)
    expected = xw.explain(X, y, **{argument: IDS}).significance().data_p[["a", "b"]]
    np.testing.assert_allclose(score(X, y, **{argument: IDS})[1], expected)
    with pytest.raises(TypeError, match=f"{argument} must hold one value per row"):
        score(X, y, **{argument: "a"})
