"""Descriptions, input conversion and split statistics of the model adapters."""

import copy
import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost as xgb
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xi_widgets as xw
from tests.inputs.test_model_agreement import BINARY, CASES, NUMBERS, TABLE, X_TEST
from tests.magic.cells import TYPICAL_NOTEBOOK, execute_cells
from xi_widgets.inputs.models import adapt_model, create_model_adapter
from xi_widgets.inputs.models.splits import compute_input_splits
from xi_widgets.inputs.prepare import prepare_inputs
from xi_widgets.magic.namespace import NamespaceIndex


@pytest.mark.parametrize(
    ("name", "task", "classes", "link", "loss"),
    [
        ("sklearn threshold", "classification", ("no", "yes"), "logit", "log_loss"),
        ("lightgbm after passthrough", "classification", ("no", "yes"), "logit", "binary"),
        ("lightgbm booster on codes", "classification", None, "softmax", "multiclass"),
        ("xgboost classifier", "classification", (0, 1, 2), "softmax", "multi:softprob"),
        ("xgboost linear booster", "regression", None, "identity", "reg:squarederror"),
        ("statsmodels GLM on text", "classification", ("no", "yes"), "logit", "Binomial"),
        ("statsmodels formula", "regression", None, "identity", "OLS"),
    ],
)
def test_unbound_adapter_describes_model(name, task, classes, link, loss):
    description = create_model_adapter(CASES[name].model).description
    assert (description.task, description.classes) == (task, classes)
    assert (description.link, description.loss) == (link, loss)
    assert description.features.names == ("a", "b", "c")


@pytest.mark.parametrize(
    "model",
    [xgb.Booster(), xgb.XGBClassifier(), lgb.LGBMClassifier(), sm.Logit(BINARY, TABLE)],
    ids=["booster", "xgboost", "lightgbm", "statsmodels"],
)
def test_unfitted_model_is_refused(model):
    assert create_model_adapter(model).description.is_fitted is False
    with pytest.raises(ValueError, match="not fitted"):
        adapt_model(model)


def test_adapter_copy_is_independent_of_original_model():
    booster = copy.deepcopy(CASES["xgboost logitraw booster"].model)
    adapter = adapt_model(booster)
    expected = adapter.predict_proba(X_TEST)
    copies = copy.deepcopy(adapter), pickle.loads(pickle.dumps(adapter))
    booster.update(xgb.DMatrix(TABLE, BINARY), 10)
    assert not np.allclose(adapter.predict_proba(X_TEST), expected)
    for duplicate in copies:
        np.testing.assert_array_equal(duplicate.predict_proba(X_TEST), expected)


def test_any_bound_method_gets_columns_in_fitted_order():
    model = lgb.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(TABLE, BINARY)
    inputs = prepare_inputs(TABLE.iloc[:, ::-1], model=model.decision_function)
    np.testing.assert_allclose(inputs.targets.predicted_values, model.decision_function(TABLE))


@pytest.mark.parametrize("to_sparse", [sparse.csc_matrix, sparse.csr_array, sparse.coo_array])
def test_boosters_accept_every_sparse_format(to_sparse):
    dense = (2 * TABLE.to_numpy()).astype(int)
    matrix = sparse.csr_matrix(dense, dtype=float)
    booster = lgb.train({"verbose": -1, "num_threads": 1}, lgb.Dataset(matrix, NUMBERS), 3)
    cases = [(booster, booster.predict(matrix))]
    for kind in ("gbtree", "gblinear"):
        booster = xgb.train({"nthread": 1, "booster": kind}, xgb.DMatrix(matrix, NUMBERS), 3)
        cases.append((booster, booster.predict(xgb.DMatrix(matrix))))
    for booster, expected in cases:
        actual = prepare_inputs(to_sparse(dense), model=booster).targets.predicted_values
        np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_forest_accepts_nullable_columns():
    table = TABLE.assign(count=pd.array([None, *range(599)], "Int64"))
    forest = RandomForestClassifier(5, random_state=0).fit(table, BINARY)
    inputs, expected = prepare_inputs(table, BINARY, forest), forest.predict_proba(table)
    np.testing.assert_allclose(inputs.targets.proba.values, expected)
    assert inputs.has_training_rows
    attribution = xw.baseline_shapley(forest, table[:1], table[1:2])
    assert attribution.values.sum(axis=None) == pytest.approx(expected[0, 1] - expected[1, 1])


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_formula_model_on_boolean_target(engine, convert, monkeypatch):
    monkeypatch.setattr("statsmodels.formula.options.formula_engine", engine)
    table = TABLE.assign(y=BINARY == 1, df=0).rename(columns={"b": "b 2"})
    formula = "y ~ bs(a, df=4) + C(Q('b 2') > 0)"
    results = smf.glm(formula, table, family=sm.families.Binomial()).fit()
    inputs = prepare_inputs(convert(table[["b 2", "y", "a"]]), "y", results)
    # patsy expands a boolean response to two columns, so the model predicts False.
    actual = inputs.targets.proba.values[:, 0 if engine == "patsy" else 1]
    np.testing.assert_allclose(actual, results.predict(table))


def test_statsmodels_constant_is_optional():
    design = sm.add_constant(TABLE)
    results = sm.OLS(NUMBERS, design).fit()
    expected = design @ results.params
    for remove_data in (False, True):
        if remove_data:
            results.remove_data()
        for table in (design.iloc[:, ::-1], TABLE.iloc[:, ::-1], design.to_numpy()):
            np.testing.assert_allclose(
                prepare_inputs(table, model=results).targets.predicted_values, expected
            )


def test_time_series_results_are_refused():
    with pytest.raises(TypeError, match="cannot predict rows"):
        adapt_model(sm.tsa.AutoReg(NUMBERS, 1).fit())


@pytest.mark.parametrize(
    "transformer",
    [
        ColumnTransformer([("a", StandardScaler(), ["a_b", "b"]), ("b", OneHotEncoder(), ["a"])]),
        ColumnTransformer([("a_b", OneHotEncoder(), ["a"])], remainder="passthrough"),
        ColumnTransformer(
            [
                ("b", make_pipeline(OneHotEncoder(sparse_output=False), StandardScaler()), ["a"]),
                ("a", make_union(SimpleImputer(add_indicator=True), StandardScaler()), [1, 2]),
            ]
        ),
    ],
)
@pytest.mark.parametrize("column", ["a", "a_b", "b"])
def test_splits_are_traced_despite_ambiguous_names(transformer, column):
    table = pd.DataFrame(
        {"a": np.where(TABLE["a"] > 0, "b", "c"), "a_b": TABLE["b"], "b": TABLE["c"]}
    )
    table.loc[0, "b"] = np.nan
    y = table["a"] == "b" if column == "a" else table[column] > 0
    model = make_pipeline(transformer, DecisionTreeClassifier(max_depth=1)).fit(table, y)
    counts = compute_input_splits(adapt_model(model), 3)[:, 0]
    assert counts.tolist() == [name == column for name in table]


def test_splits_exclude_trees_after_best_iteration():
    model = xgb.XGBClassifier(max_depth=1, learning_rate=1, early_stopping_rounds=10, n_jobs=1)
    model.fit(TABLE[:300], BINARY[:300], eval_set=[(X_TEST, BINARY[300:])], verbose=False)
    assert model.get_booster().num_boosted_rounds() > model.best_iteration + 1
    assert compute_input_splits(adapt_model(model), 3)[:, 0].sum() == model.best_iteration + 1


def test_ensemble_sums_splits_across_libraries():
    members = [
        ("tree", make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=1))),
        ("boosted", xgb.XGBClassifier(n_estimators=2, max_depth=1, n_jobs=1)),
    ]
    model = VotingClassifier(members).fit(TABLE, BINARY)
    assert compute_input_splits(adapt_model(model), 3)[:, 0].sum() == 3
    model = VotingClassifier([*members, ("linear", LogisticRegression())]).fit(TABLE, BINARY)
    assert compute_input_splits(adapt_model(model), 3) == "the model is not made of trees"


def test_notebook_model_list_contains_only_models():
    cell = """
    import xgboost
    from functools import wraps
    from sklearn.model_selection import cross_val_predict
    from statsmodels.sandbox.regression.predstd import wls_prediction_std
    empty_booster = xgboost.Booster()
    preprocessing = make_pipeline(StandardScaler()).fit(X_train)
    def plot_predictions(y_true, y_pred): ...
    def load_predictions(): ...
    def save_predictions(rows, *, path): ...
    @wraps(plot_predictions)
    def timed_plot_predictions(*args): ...
    def predict_quality(rows, threshold=0.5): ...
    """
    models = NamespaceIndex(*execute_cells(*TYPICAL_NOTEBOOK, cell)).models
    assert [model.name for model in models if not model.is_unfitted] == [
        "forest",
        "predict_quality",
    ]
