"""The reference that %xi passes."""

import pandas as pd
import pytest

from tests.magic.cases import TEXT_NOTEBOOK
from tests.magic.cells import FOREST, SPLIT, TABLE, TYPICAL_NOTEBOOK
from tests.widgets.client import request_panel


def run_magic(shell, line):
    explorer = shell.run_line_magic("xi", line)
    return explorer, request_panel(explorer, "code")["text"]


def test_training_rows_are_passed_stated_and_copied(notebook):
    shell = notebook(*TYPICAL_NOTEBOOK)
    explorer, code = run_magic(shell, "")
    assert "measured from X_train and y_train, on which forest was fitted" in explorer._note
    assert "forest, reference=X_train, y_reference=y_train)" in code
    pd.testing.assert_frame_equal(
        notebook(code).user_ns["explored"].detect_drift().table,
        explorer.explanation.detect_drift().table,
    )


def test_lists_of_text_can_be_named(notebook):
    explorer, _ = run_magic(notebook(TABLE, TEXT_NOTEBOOK), "y_test X_test m --reference X_train")
    assert explorer.explanation.scores()["kind"].tolist() == ["text"]
    assert not explorer.explanation.detect_drift().table["drifted"].any()


def test_training_rows_are_traced_through_slices_with_target_column(notebook):
    fit = "m = LogisticRegression().fit(early.drop(columns='quality'), early['quality'])"
    shell = notebook(TABLE, "early, late = df[:300], df[300:]", fit)
    explorer, code = run_magic(shell, "late m")
    assert "reference=early)" in code
    assert "target" in explorer.explanation.detect_drift().outputs.index


@pytest.mark.parametrize("line", ["X_train", "X", "--no-reference", "X_test y_test --no-model"])
def test_no_reference_is_passed(notebook, line):
    explorer, code = run_magic(notebook(TABLE, SPLIT, FOREST), line)
    assert "reference" not in code
    assert "drift" not in explorer._page["tabs"]


def test_option_names_reference(notebook):
    shell = notebook(TABLE, SPLIT, FOREST)
    _, code = run_magic(shell, "X_train --reference X_test")
    assert "reference=X_test, y_reference=y_test)" in code
    with pytest.raises(ValueError, match="--reference forest is not a table"):
        run_magic(shell, "--reference forest")


@pytest.mark.parametrize(
    "split",
    [
        """
        from sklearn.model_selection import train_test_split as split
        y = df.pop("quality")
        X_train, X_test, y_train, y_test = split(df, y, random_state=0, test_size=0.5)
        """,
        """
        train, test, features = df[:300], df[300:], ["alcohol", "sugar"]
        X_train, y_train = train[features], train["quality"]
        X_test, y_test = test[features], test["quality"]
        """,
        """
        X_train, X_test = train_test_split(df)
        y_train, y_test = X_train.pop("quality"), X_test.pop("quality")
        """,
        """
        def split_rows(X, y):
            return X[:200], X[200:], y[:200], y[200:]
        X_train, X_test, y_train, y_test = split_rows(df.drop(columns="quality"), df["quality"])
        """,
    ],
    ids=["import alias", "column list", "pop", "user function"],
)
def test_training_labels_are_traced(notebook, split):
    _, code = run_magic(notebook(TABLE, split, FOREST), "X_test y_test forest")
    assert "reference=X_train, y_reference=y_train)" in code


def test_import_alias_traces_labels_without_a_model(notebook):
    alias = "from sklearn.model_selection import train_test_split as split"
    shell = notebook(TABLE, alias, SPLIT.replace("train_test_split", "split"))
    assert "y_reference=y_train" in run_magic(shell, "X_test y_test --reference X_train")[1]


def test_fitted_labels_of_another_target_are_not_passed(notebook):
    fit = "y_log = np.log(y_train); del y_train; m = LinearRegression().fit(X_train, y_log)"
    assert "y_reference" not in run_magic(notebook(TABLE, SPLIT, fit), "X_test y_test m")[1]
