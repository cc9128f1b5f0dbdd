"""What the explorer preserves across selections, and what Copy as code says about changes."""

import pandas as pd
import pytest

from tests.magic.cells import FOREST, SPLIT, TABLE
from tests.widgets.client import request_panel

ONE_HOT_COLUMNS = """
df = df.join(pd.get_dummies(rng.choice(["a", "b", "c"], 400), prefix="cask", dtype=int))
"""
TREE = "tree = DecisionTreeClassifier(max_depth=2).fit(X_train, y_train)"


@pytest.fixture
def open_explorer(notebook):
    shell = notebook(TABLE, ONE_HOT_COLUMNS, SPLIT, FOREST, TREE)
    return lambda line="X_test y_test forest": shell.run_line_magic("xi", line)


def select_variable(explorer, role, option):
    explorer._run_command("select", {"role": role, "option": option})


@pytest.mark.parametrize(
    ("role", "option", "expected_row"),
    [("Model", "tree", 7), ("Model", "(none)", 7), ("Target", "(none)", 7), ("Rows", "X", None)],
)
def test_selections_are_kept_where_valid(open_explorer, role, option, expected_row):
    explorer = open_explorer()
    explorer.feature, explorer.row, explorer.given = "fixed acidity", 7, "sugar"
    explorer._run_command("group", {})
    select_variable(explorer, role, option)
    assert explorer._page["error"] is None
    assert (explorer.feature, explorer.row) == ("fixed acidity", expected_row)
    assert list(explorer.given) == ["sugar"]
    assert "cask" in explorer.explanation.scores().index


def test_grouping_selects_group_of_selected_column(open_explorer):
    explorer = open_explorer()
    explorer.feature = "cask_b"
    explorer._run_command("group", {})
    assert explorer.feature == "cask"


def test_feature_that_becomes_target_is_deselected(open_explorer):
    explorer = open_explorer("df --target quality --no-model")
    explorer.feature = "sugar"
    select_variable(explorer, "Target", "column sugar")
    assert explorer.feature == explorer.explanation.scores().index[0]


def test_control_reset_to_default_overrides_command_option(open_explorer):
    explorer = open_explorer("X_test y_test forest --label 7 --given sugar")
    explorer.label, explorer.given = None, ()
    for model in ("tree", "forest"):
        select_variable(explorer, "Model", model)
        assert (explorer.label, list(explorer.given)) == (None, [])


@pytest.mark.parametrize("statement", ["del tree", "tree.predict_proba = lambda rows: 1 / 0"])
def test_failed_selection_keeps_scores_and_code(notebook, open_explorer, statement):
    explorer = open_explorer()
    explorer.k = 4
    expected_scores, expected_code = explorer.explanation.scores(), request_panel(explorer, "code")
    notebook(statement)
    select_variable(explorer, "Model", "tree")
    assert "still show xw.explain(X_test, y_test, forest, reference=" in explorer._page["error"]
    pd.testing.assert_frame_equal(explorer.explanation.scores(), expected_scores)
    assert request_panel(explorer, "code") == expected_code


@pytest.mark.parametrize(
    ("statement", "expected_note"),
    [
        ("forest.fit(X_train[:50], y_train[:50])", "the output of forest for X_test has changed"),
        ("forest = tree", "the output of forest for X_test has changed"),
        ("X_test.iloc[:30, 0] = 0.0", "X_test or y_test has changed"),
        ("y_test.iloc[:30] = 5", "X_test or y_test has changed"),
        ("X_test, y_test = X_train, y_train", "X_test or y_test has changed"),
        ("del y_test", "this code now fails"),
        ("forest.predict_proba = lambda rows: int('a\\nb')", "this code now fails"),
    ],
)
def test_copied_code_notes_changed_variable(notebook, open_explorer, statement, expected_note):
    explorer = open_explorer()
    original_code = request_panel(explorer, "code")["text"]
    notebook(statement)
    comment, _, remainder = request_panel(explorer, "code")["text"].partition(original_code)
    assert expected_note in comment
    assert all(line.startswith("# ") for line in comment.splitlines())
    assert remainder == ""


def test_copied_code_has_no_note_if_scores_are_unchanged(notebook, open_explorer):
    explorer = open_explorer()
    explorer._run_command("group", {})
    explorer.label, explorer.given = 7, "sugar"
    notebook(SPLIT, FOREST)
    assert request_panel(explorer, "code")["text"].startswith("import xi_widgets")
