"""%xi traces `table[names]` as a selection of columns, which keeps the rows."""

import pytest

from tests.magic.cells import TABLE
from xi_widgets.magic.provenance import ProvenanceTracker


@pytest.mark.parametrize(
    ("definition", "subscript"),
    [
        ("[name for name in df if name != 'quality']", "features"),
        ("df.columns.drop('quality')", "features"),
        ("list(df.columns.drop('quality'))", "{}"),
    ],
)
def test_training_rows_are_traced_through_a_list_of_columns(notebook, definition, subscript):
    shell = notebook(TABLE, "train, test = df[:300], df[300:]", f"features = {definition}")
    subscript = subscript.format(shell.user_ns["features"])
    fit = f"m = LogisticRegression().fit(train[{subscript}], train['quality'])"
    shell.run_cell(fit, store_history=True).raise_error()
    explorer = shell.run_line_magic("xi", "")
    assert "Drift is measured from train, on which m was fitted" in explorer._note


@pytest.mark.parametrize(
    ("expression", "has_same_rows"),
    [("df[names]", True), ("df[['a']]", True), ("df.loc[names]", False), ("df[mask]", False)],
)
def test_only_a_direct_subscript_of_strings_keeps_the_rows(expression, has_same_rows):
    tracker = ProvenanceTracker([f"part = {expression}"], {"names"})
    assert (tracker.get_provenance("part").path == ("df",)) == has_same_rows
