"""`explain(..., reference=)`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import xi_widgets as xw
from xi_widgets.inputs.dependence.spec import INDEPENDENT_SPEC
from xi_widgets.results.assumptions import assume_dependence


def make_table(seed, shift=0.0, row_count=1000):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        rng.normal(size=(row_count, 3)) + shift * np.array([1, 0, 1]), columns=list("abc")
    )
    return table.assign(y=table["a"] + table["b"] + rng.logistic(size=row_count) > 0)


def fit_model(table):
    return LogisticRegression().fit(table[list("abc")], table["y"])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, dd.from_pandas], ids=["pandas", "polars", "dask"]
)
def test_result_equals_detect_drift(convert):
    old, new = make_table(0), make_table(1, 1)
    model = fit_model(old)
    actual = xw.explain(new, "y", model, reference=convert(old)).at(k=5).detect_drift()
    expected = xw.detect_drift(old, new, y_reference="y", y_current="y", model=model, k=5)
    pd.testing.assert_frame_equal(actual.table, expected.table)
    pd.testing.assert_frame_equal(actual.outputs, expected.outputs)


@pytest.mark.parametrize("is_function", [False, True])
def test_later_edit_and_refit_do_not_change_result(is_function):
    old, new = make_table(0), make_table(1, 1)
    X, y = (old[list("abc")].to_numpy(copy=True), old["y"].to_numpy(copy=True))
    estimator = LogisticRegression().fit(X, y)
    model = (lambda rows: estimator.predict_proba(rows)) if is_function else estimator
    first, second = (
        xw.explain(new[list("abc")].to_numpy(), new["y"], model, reference=X, y_reference=y)
        for _ in range(2)
    )
    expected = first.detect_drift()
    estimator.fit(X, X[:, 2] > 0)
    X[:], y[:500] = 0, True
    pd.testing.assert_frame_equal(second.detect_drift().table, expected.table)
    pd.testing.assert_frame_equal(second.detect_drift().outputs, expected.outputs)


def test_ranking_does_not_predict_reference(monkeypatch):
    old, new = make_table(0, row_count=700), make_table(1, 1)
    model, row_counts, predict_proba = fit_model(old), [], LogisticRegression.predict_proba

    def record_call(self, X):
        row_counts.append(len(X))
        return predict_proba(self, X)

    monkeypatch.setattr(LogisticRegression, "predict_proba", record_call)
    e = xw.explain(new, "y", model, reference=old)
    e.scores()
    e.widget()
    assert 700 not in row_counts
    e.detect_drift()
    count = row_counts.count(700)
    e.at(k=4).detect_drift()
    assert row_counts.count(700) == count > 0


def test_selected_dependence_applies_to_both_tables():
    old, new = (make_table(seed, seed).rename_axis("hour") for seed in (0, 1))
    e = xw.explain(new, "y", time="hour", reference=old.reset_index())
    assert "The tests allow for dependent rows." in e.detect_drift().notes
    actual = xw.Explanation(assume_dependence(e._context, INDEPENDENT_SPEC)).detect_drift()
    expected = xw.explain(new, "y", assume_independent=True, reference=old).detect_drift()
    pd.testing.assert_frame_equal(actual.table, expected.table)


def test_index_level_applies_to_reference():
    old, new = (make_table(seed).rename_axis("hour") for seed in (0, 1))
    actual = xw.explain(new, "y", time="hour", reference=old).detect_drift()
    expected = xw.detect_drift(old, new, y_reference="y", y_current="y", time="hour")
    pd.testing.assert_frame_equal(actual.table, expected.table)


def test_invalid_arguments_are_named():
    table = make_table(0)
    with pytest.raises(ValueError, match="no reference"):
        xw.explain(table, "y").detect_drift()
    with pytest.raises(ValueError, match="y_reference was given without reference"):
        xw.explain(table, "y", y_reference="y")
    with pytest.raises((TypeError, ValueError), match="Cannot read reference"):
        xw.explain(table, "y", reference="train.csv")
    with pytest.raises(ValueError, match="reference has 1,000 rows"):
        xw.explain(table, "y", reference=table, y_reference=[True, False]).detect_drift()
