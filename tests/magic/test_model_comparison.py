"""The offer to compare the notebook's models, and the Models tab."""

import pytest

from tests.magic.cells import TYPICAL_NOTEBOOK
from tests.widgets.client import request_panel

LINEAR = "linear = LogisticRegression().fit(X_train_scaled, y_train)"


def accept_offer(shell):
    explorer = shell.user_ns["w"]
    explorer._run_command("compare", {})
    return explorer


@pytest.mark.parametrize(
    "cells",
    [
        ["w = %xi"],
        ["same = forest", "w = %xi forest"],
        [LINEAR, "w = %xi X_test y_test --no-model"],
    ],
)
def test_no_offer_without_two_distinct_models(notebook, cells):
    assert notebook(*TYPICAL_NOTEBOOK, *cells).user_ns["w"]._page["comparisonOffer"] is None


@pytest.mark.parametrize("command", ["w = %xi", "w = %xi forest"])
def test_each_model_is_compared_on_its_own_form_of_the_rows(notebook, command):
    shell = notebook(*TYPICAL_NOTEBOOK, LINEAR, command)
    assert "forest, linear" in shell.user_ns["w"]._page["comparisonOffer"]
    w = accept_offer(shell)
    assert (w._page["initialTab"], w._page["comparisonOffer"]) == ("models", None)
    table = request_panel(w, "models")["table"]
    expected = [
        shell.ev("forest.score(X_test, y_test)"),
        shell.ev("linear.score(X_test_scaled, y_test)"),
    ]
    assert table["columns"] == ["metric", "baseline", "forest", "linear", "linear − forest"]
    assert [cell["text"] for cell in table["rows"][0][2:4]] == [f"{x:.3f}" for x in expected]
    assert "On all rows" in request_panel(w, "model_slices")["note"]

    notebook(request_panel(w, "code")["text"])
    accuracies = shell.user_ns["compared_metrics"].xs("accuracy", level="metric")["value"]
    assert accuracies.tolist() == pytest.approx(expected)

    w._run_command("select", {"role": "Model", "option": "linear"})
    assert "models" not in w._page["tabs"]


def test_failing_model_is_named_and_left_out(notebook):
    tree = "tree = DecisionTreeClassifier().fit(X_train, y_train)"
    w = accept_offer(notebook(*TYPICAL_NOTEBOOK, LINEAR, tree, "w = %xi forest", "del tree.tree_"))
    assert w._page["error"].startswith("tree is left out of the comparison.")
    assert request_panel(w, "models")["table"]["columns"][2:4] == ["forest", "linear"]


def test_copied_slices_compare_the_selected_second_model(notebook):
    tree = "tree = DecisionTreeClassifier().fit(X_train, y_train)"
    w = accept_offer(notebook(*TYPICAL_NOTEBOOK, LINEAR, tree, "w = %xi forest"))
    for name in ("linear", "tree"):
        assert f"in ('forest', '{name}')" in request_panel(w, "code", other_model=name)["text"]
