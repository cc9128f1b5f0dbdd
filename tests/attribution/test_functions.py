"""The tables passed to f, and the validation and conversion of its output."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import xi_widgets as xw
from tests.attribution import definitions


@pytest.fixture
def people():
    return pd.DataFrame(
        {
            "age": np.array([30, 41, 52], dtype=np.int16),
            "city": pd.Categorical(["Oslo", "Rome", None], ["Rome", "Oslo", "Lima"]),
            "pay": [1.5, np.nan, 3.25],
            "pets": pd.array([None, 2, 2**60 + 1], dtype="Int64"),
            "owner": [True, False, True],
            "name": ["Ann", "Bo", None],
            "day": pd.to_datetime(["2020-01-01", "2021-06-01", None], utc=True),
        },
        index=["a", "b", "c"],
    )


def predict_score(X):
    X = X if isinstance(X, pd.DataFrame) else X.to_pandas()
    in_oslo, is_named = X["city"] == "Oslo", X["name"].notna()
    by_day = X["day"].dt.year.fillna(0) % 7 * X["owner"]
    return X["age"] * in_oslo + X["pay"].fillna(9) * is_named + X["pets"].isna() * by_day


def enumerate_shapley_values(people):
    def compute_coalition_value(u):
        columns = [people.iloc[[0 if j in u else 2], j].array for j in range(people.shape[1])]
        return predict_score(pd.DataFrame(dict(zip(people, columns, strict=True)))).item()

    return definitions.compute_shapley_values(compute_coalition_value, people.shape[1])


def test_mixed_rows_keep_their_types_and_equal_enumeration(people):
    def f(X):
        assert X.dtypes.equals(people.dtypes)
        assert set(X["pets"].dropna()) == {2**60 + 1}
        return predict_score(X)

    expected = enumerate_shapley_values(people)
    first, last = people.iloc[[0]], people.iloc[[2]]
    for x, baseline in [
        (first, last),
        (first, last.iloc[:, ::-1].assign(unused=1)),
        (first, people.iloc[2]),
        (first, people.iloc[2].to_dict()),
        (first, people.iloc[2].tolist()),
        (people.iloc[0], last),
        (people.iloc[0].tolist(), last),
    ]:
        values = xw.baseline_shapley(f, x, baseline).values
        assert list(values) == list(people)
        assert_allclose(values.iloc[0], expected, atol=1e-12)
    single_row_result = xw.baseline_shapley(
        predict_score, people.iloc[0], people.iloc[2].to_dict()
    ).values
    assert_allclose(single_row_result.loc["a"], expected, atol=1e-12)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_f_receives_the_input_table_type_and_schema(people, convert):
    table = convert(people.reset_index(drop=True))

    def f(X):
        assert type(X) is type(table)
        assert X.schema == table.schema
        return predict_score(X)

    for baseline in (table[2:], people.iloc[2].to_dict()):
        values = xw.baseline_shapley(f, table[:1], baseline).values
        assert_allclose(values.iloc[0], enumerate_shapley_values(people), atol=1e-12)
    assert xw.sobol(f, table, n=64).indices.index.tolist() == list(people)


@pytest.mark.parametrize(("baseline", "added"), [("low", []), ("none", ["none"])])
def test_f_receives_arrow_categories_in_their_order(baseline, added):
    levels = ["low", "mid", "high"]
    table = pa.table({"grade": pd.Categorical(["high"], levels, ordered=True), "age": [30]})

    def f(X):
        assert X.schema == table.schema
        assert X["grade"].combine_chunks().dictionary.to_pylist() == levels + added
        return X["grade"].to_numpy() == "high"

    result = xw.baseline_shapley(f, table, {"grade": baseline, "age": 40})
    assert_allclose(result.values.iloc[0], [1, 0])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_baseline_values_outside_target_dtypes_are_preserved(people, convert):
    def f(X):
        return np.asarray(X["age"] + X["owner"]) + np.asarray(X["city"] == "Bern")

    x = convert(people[["age", "owner", "city"]].iloc[:1])
    result = xw.baseline_shapley(f, x, {"city": "Bern", "age": 20.5, "owner": 0.25})
    assert_allclose(result.values.iloc[0], [9.5, 0.75, -1])
    halves = xw.baseline_shapley(lambda X: X.sum(axis=1), np.array([1, 2]), [0.5, 0.5])
    assert_allclose(halves.values.iloc[0], [0.5, 1.5])


def test_float_baseline_is_not_cast_to_integer():
    result = xw.baseline_shapley(lambda X: X[:, 0] - X[:, 1], np.uint8([1, 2]), np.zeros(2))
    assert_allclose(result.values.iloc[0], [1, -2])
    result = xw.baseline_shapley(lambda X: X["a"] ** -1, {"a": 1}, {"a": 2.0})
    assert result.values["a"].item() == 0.5


def test_arrays_keep_their_type_and_shape():
    def compute_brightness(images):
        assert (images.dtype, images.shape[1:]) == (np.uint8, (2, 3))
        return images.sum(axis=(1, 2))

    images = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    result = xw.baseline_shapley(compute_brightness, images, np.zeros((2, 3), dtype=int))
    assert_allclose(result.values, images.reshape(2, 6), atol=1e-12)
    sparse_rows = sparse.csr_matrix(images.reshape(2, 6))
    result = xw.baseline_shapley(lambda X: X.tocoo().sum(axis=1), sparse_rows, 0)
    assert_allclose(result.values, sparse_rows.toarray(), atol=1e-12)


def test_f_may_mutate_its_input():
    def f(X):
        X *= 2
        return X[:, 0]

    x = np.array([3.0, 4.0])
    assert_allclose(xw.baseline_shapley(f, x, 0).values.iloc[0], [6, 0], atol=1e-12)
    assert_allclose(xw.integrated_gradients(f, x, 0).values.iloc[0], [6, 0])
    assert x.tolist() == [3, 4]


@pytest.fixture(scope="module")
def towns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"size m": rng.normal(size=200), "town": pd.Categorical(rng.choice(list("abc"), 200))}
    )
    return X, np.digitize(X["size m"] + (X["town"] == "b"), [-0.3, 0.8])


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough"),
            LogisticRegression(),
        ),
        LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
    ],
    ids=["pipeline", "lightgbm", "xgboost"],
)
def test_classifier_receives_fitted_columns_and_label_selects_class(towns, model):
    X, y = towns
    model.fit(X, y)
    expected = model.predict_proba(X)[:, 2]
    result = xw.baseline_shapley(
        model, X.iloc[:5, ::-1].assign(y=y[:5]), X.assign(y=y)[9:10], label=2
    )
    assert_allclose(result.values.sum(axis=1) + result.base, expected[:5], atol=1e-6)
    assert_allclose(result.values["y"], 0, atol=1e-12)
    single_row_result = xw.baseline_shapley(model, X.iloc[0], X.iloc[9], label=2)
    assert_allclose(single_row_result.values, result.values.iloc[:1][list(X)], atol=1e-6)
    with pytest.raises(ValueError, match="label=2"):
        xw.baseline_shapley(model, X.iloc[0], X.iloc[9])
    with pytest.raises(ValueError, match="label=7 is not a class"):
        xw.baseline_shapley(model, X.iloc[0], X.iloc[9], label=7)


@pytest.mark.filterwarnings("error")
def test_label_selects_probability_column_or_indicator():
    X = pd.DataFrame({"a": np.linspace(-1, 1, 20), "b": np.arange(20) % 2})
    y = np.where(X["a"] > 0, "yes", "no")
    model = LogisticRegression().fit(X, y)
    yes = model.predict_proba(X)[:, 1]

    def compute_change(f, x=X.iloc[-1], **label):
        return xw.baseline_shapley(f, x, X.iloc[0].tolist(), **label).values.sum(axis=None)

    assert compute_change(model) == pytest.approx(yes[-1] - yes[0])
    assert compute_change(model, X.to_numpy()[-1]) == pytest.approx(yes[-1] - yes[0])
    assert compute_change(model.predict_proba, label="no") == pytest.approx(yes[0] - yes[-1])
    assert compute_change(lambda X: model.predict_proba(X), label=0) == pytest.approx(
        yes[0] - yes[-1]
    )
    assert compute_change(LinearSVC().fit(X, y), label="no") == pytest.approx(-1)
    assert compute_change(lambda X: model.predict(X), label="yes") == pytest.approx(1)
    with pytest.raises(ValueError, match="regressor"):
        compute_change(LinearRegression().fit(X, yes), label=1)


CALLS = {
    "exact": lambda f: xw.baseline_shapley(f, [1, 2], 0),
    "sampled": lambda f: xw.baseline_shapley(f, [1, 2], 0, method="sampled"),
    "gradients": lambda f: xw.integrated_gradients(f, [1, 2], 0),
    "anchored": lambda f: xw.anchored_decomposition(f, [1, 2], 0),
    "curves": lambda f: xw.insertion_deletion(f, [1, 2], 0, [1, 2]),
    "sobol": lambda f: xw.sobol(f, np.eye(2), n=16),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda X: np.where(X[:, 0] > 0, np.nan, 1), ValueError, "f returned NaN"),
        (lambda X: [None] * len(X), ValueError, "f returned NaN"),
        (lambda X: X, ValueError, "f returned shape"),
        (lambda X: X.sum(), ValueError, "f returned shape"),
        (lambda X: X[1:, 0], ValueError, "f returned shape"),
        (lambda X: ["yes"] * len(X), TypeError, "label="),
        (LinearRegression(), ValueError, "not fitted"),
        ([1, 2], TypeError, "f is a list"),
    ],
    ids=["nan", "none", "wide", "scalar", "short", "text", "unfitted", "list"],
)
def test_invalid_f_raises_descriptive_error(call, f, error, message):
    with pytest.raises(error, match=message):
        call(f)


@pytest.mark.parametrize(
    ("x", "baseline", "message"),
    [
        ([1, 2], [1, 2, 3], "baseline has 3 features"),
        (np.ones((3, 2)), np.ones((2, 2)), "baseline has 2 rows"),
        ({"a": 1, "b": 2}, {"a": 1, "c": 2}, "baseline lacks 'b'"),
        (np.ones((0, 2)), 0, "x is empty"),
        (pd.Series([1, 2], ["a", "a"]), 0, "duplicate"),
    ],
)
def test_mismatched_x_and_baseline_are_rejected(x, baseline, message):
    with pytest.raises(ValueError, match=message):
        xw.baseline_shapley(len, x, baseline)


@pytest.mark.parametrize("flag", [1.0, True])
def test_a_function_may_index_named_rows_by_position(flag):
    def f(X):
        return 3 * np.sqrt(X[:, 0] ** 2) + X[:, 1]

    def compute_gradient(X):
        return np.column_stack([3 * np.sign(X[:, 0]), np.ones(len(X))])

    rows = pd.DataFrame({"a": [1.0, 0.0], "b": [flag, type(flag)(0)]})
    for x, baseline in [(rows[:1], rows[1:]), (rows.iloc[0], rows.iloc[1])]:
        assert xw.baseline_shapley(f, x, baseline).values.iloc[0].to_dict() == {"a": 3, "b": 1}
        assert_allclose(
            xw.integrated_gradients(f, x, baseline, gradient=compute_gradient).values, [[3, 1]]
        )
        assert xw.insertion_deletion(f, x, baseline, [3, 1]).insertion.tolist() == [0, 3, 4]
    assert_allclose(xw.sobol(f, rows).indices["total"], [0.9, 0.1], atol=0.01)


@pytest.mark.parametrize("kinds", [["u", "v", None], [10, 20, 30]], ids=["missing", "numbers"])
@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
    ],
    ids=["lightgbm", "xgboost"],
)
def test_series_row_is_cast_to_the_boosters_categorical_dtypes(model, kinds):
    X = pd.DataFrame({"size": np.linspace(0, 1, 600), "kind": pd.Categorical(kinds * 200)})
    model.fit(X, (X["kind"] == kinds[0]) | (X["size"] > 0.8))
    target_probability, base = model.predict_proba(X.iloc[[2, 0]])[:, 1]
    result = xw.baseline_shapley(model, X.iloc[2][::-1], X.iloc[0])
    assert target_probability < base
    assert_allclose(
        [result.values.loc[2, "kind"], result.base], [target_probability - base, base], atol=1e-6
    )


def test_a_smooth_function_that_is_zero_at_both_ends_has_zero_integrated_gradients():
    result = xw.integrated_gradients(lambda X: np.sin(X[:, 0]), [[np.pi], [2 * np.pi]], 0)
    assert_allclose(result.values, 0, atol=1e-9)


def test_a_shap_explanation_is_scored_by_name():
    def f(X):
        return 3 * X["a"] + X["b"]

    x = pd.DataFrame({"a": [1.0, 2.0], "b": [1.0, 2.0]}, index=[1, 0])
    explanation = xw.baseline_shapley(f, x[["b", "a"]], 0).to_shap()
    assert xw.insertion_deletion(f, x, 0, explanation).insertion_abc.tolist() == [0.5, 1]
    assert xw.insertion_deletion(f, x[:1], 0, explanation[0]).insertion_abc == 0.5
    with pytest.raises(ValueError, match=r"attribution\[\.\.\., 1\]"):
        xw.insertion_deletion(f, x, 0, type(explanation)(np.ones((2, 2, 3))))


def test_sobol_accepts_series_of_distributions():
    inputs = pd.Series({"a": stats.norm(), "b": stats.Normal()})
    total = xw.sobol(lambda X: 3 * X["a"] + X["b"], inputs).indices["total"]
    assert_allclose(total[["a", "b"]], [0.9, 0.1], atol=0.01)


def test_missing_column_error_names_the_argument():
    X = pd.DataFrame({"a": [0.0, 1, 2], "b": [1.0, 0, 2]})
    model = LinearRegression().fit(X, [0, 1, 2])
    with pytest.raises(ValueError, match="f was fitted on columns that x lacks: 'b'"):
        xw.baseline_shapley(model, X[["a"]], 0)
    with pytest.raises(ValueError, match="f was fitted on 2 columns, but inputs has 3"):
        xw.sobol(model, [stats.norm()] * 3)
