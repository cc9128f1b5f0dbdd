"""%xi in IPython: its arguments, its errors and its help."""

import os
import re
import subprocess
import sys

import pandas as pd
import pytest
from IPython.core.error import UsageError

from tests.magic.cells import FOREST, IMPORTS, SPLIT, TABLE, TYPICAL_NOTEBOOK

RULE = "def rule(rows): return 5 + (rows['alcohol'] > 0)"

EQUIVALENT_CALLS = {
    "": "xw.explain(X_test, y_test, forest)",
    "forest y_train X_train": "xw.explain(X_train, y_train, forest)",
    "X_train, y_train, forest  # it's a comment": "xw.explain(X_train, y_train, forest)",
    "y_train": "xw.explain(X_train, y_train, forest)",
    "X_test -k 20 forest": "xw.explain(X_test, y_test, forest, k=20)",
    "--output label": "xw.explain(X_test, y_test, forest, output='label')",
    "--no-model": "xw.explain(X_test, y_test)",
    "df --target quality --separation Kuiper --label 7": (
        "xw.explain(df, 'quality', forest, separation='kuiper', label=7)"
    ),
    "X --target y": "xw.explain(X, y, forest)",
    "df --target 'fixed acidity' --no-model": "xw.explain(df, 'fixed acidity')",
    "df --target quality --no-model --task regression": (
        "xw.explain(df, 'quality', task='regression')"
    ),
    "--categorical sugar": "xw.explain(X_test, y_test, forest, categorical=['sugar'])",
    "--given 'fixed acidity'": "xw.explain(X_test, y_test, forest).at(given='fixed acidity')",
    "-k 2 --given sugar,alcohol": (
        "xw.explain(X_test, y_test, forest, k=2).at(given=['sugar', 'alcohol'])"
    ),
    "y_pred y_test X_test": "xw.explain(X_test, y_test, predictions=y_pred)",
    "y_pred": "xw.explain(X_test, y_test, predictions=y_pred)",
    "p X_test": "xw.explain(X_test, y_test, predictions=p)",
    "rule X_test y_test": "xw.explain(X_test, y_test, rule)",
    "models['best one'] X y": "xw.explain(X, y, forest)",
    "--separation gap": "xw.explain(X_test, y_test, forest, separation=gap)",
}

INVALID_COMMANDS = {
    "X_tset": r"no variable named 'X_tset'\. Did you mean X_test",
    "df quality": r"a column of df: use --target 'quality'",
    "X_test[:50]": "names, not expressions",
    "{rule(X)}": "names, not expressions",
    "$X_test": "names, not expressions",
    "df --target qualty": r"neither a column of df .* Did you mean quality",
    "X_test y_train": r"100.*300|300.*100",
    "X_test X_train": "both tables",
    "forest rule": "cannot use forest and rule together",
    "forest --no-model": "cannot use forest and --no-model together",
    "X_test y_test unfitted": "not fitted",
    "LogisticRegression": "is a class",
    "rng": "is of type Generator",
    "-k 0": "at least 1",
    "-k many": "-k.*'many'",
    "--separation l3": "'l3' is unknown. Use one of .*kuiper, l1, l2",
    "--separation cvm": "needs a numeric target",
    "--label 11": "11",
    "--given sugr": "sugar",
    "--output labels": "invalid choice",
    "--colour red": r"--colour.*%xi\?",
    "--target 'quality": "unterminated quote",
}


@pytest.fixture
def shell(notebook):
    return notebook(
        *TYPICAL_NOTEBOOK,
        RULE,
        "p = proba.tolist(); p = np.array(p)",
        "models = {'best one': forest}",
        "def gap(p, q): return abs(p - q).max(axis=-1)",
    )


@pytest.mark.parametrize(("line", "call"), EQUIVALENT_CALLS.items(), ids=list(EQUIVALENT_CALLS))
def test_command_matches_equivalent_library_call(shell, line, call):
    explorer = shell.run_line_magic("xi", line)
    pd.testing.assert_frame_equal(explorer.explanation.scores(), shell.ev(call).scores())


@pytest.mark.parametrize(("line", "message"), INVALID_COMMANDS.items(), ids=list(INVALID_COMMANDS))
def test_invalid_command_raises_specific_usage_error(shell, line, message):
    with pytest.raises(ValueError, match=message) as error_info:
        shell.run_line_magic("xi", line)
    assert isinstance(error_info.value, UsageError)


def test_usage_error_has_no_traceback(shell, capsys):
    shell.run_cell("%xi X_tset")
    assert capsys.readouterr().out.strip().startswith("There is no variable")


def test_missing_table_or_target_raises_error(notebook):
    with pytest.raises(ValueError, match="found no table in the notebook"):
        notebook("%xi")
    with pytest.raises(ValueError, match="no target and no model for A"):
        notebook("A = np.ones((50, 2))", "%xi")


def test_column_names_are_not_escaped_or_expanded(notebook):
    shell = notebook(TABLE, r"df.columns = [0, r'a\b #1', '{df} $df', 3]")
    for text, target in [("3", 3), (r'"a\b #1"', r"a\b #1"), ("'{df} $df'", "{df} $df")]:
        scores = shell.run_line_magic("xi", f"--target {text}").explanation.scores()
        assert set(shell.ev("df").columns) - set(scores.index) == {target}


@pytest.mark.parametrize(
    ("values", "text", "label"),
    [("[False, True]", "True", True), ("[1.0, 2.0]", "2", 2), ("['a b', '07']", "07", "07")],
)
def test_label_option_matches_class_by_string_form(notebook, values, text, label):
    shell = notebook(f"X, y = np.arange(80).reshape(40, 2), {values} * 20")
    assert shell.run_line_magic("xi", f"--label {text}").explanation.label == label


def test_by_option_compares_subgroups(notebook):
    shell = notebook(TABLE, "df['colour'] = ['red', 'white'] * 200")
    comparison = shell.run_line_magic("xi", "--target quality --by colour")
    expected = shell.ev("xw.explain(df, 'quality').by('colour')")
    pd.testing.assert_frame_equal(comparison.scores(), expected.scores())
    with pytest.raises(ValueError, match=r"Which is the target of df.*\? Name it, as in"):
        shell.run_line_magic("xi", "--by colour")


def test_only_selected_model_predicts(notebook):
    recording_models = """
    calls = []
    class Rule:
        def predict(self, rows):
            calls.append(self)
            return np.where(rows["alcohol"] > 0, 5, 6)
    first, second = Rule(), Rule()
    """
    shell = notebook(TABLE, SPLIT, recording_models, "w = %xi")
    assert shell.ev("calls") == []
    notebook("w = %xi second")
    assert shell.ev("set(calls) == {second}")


def test_model_selected_later_defaults_to_probabilities(notebook):
    shell = notebook(
        *TYPICAL_NOTEBOOK, "tree = DecisionTreeClassifier().fit(X_train, y_train)", "w = %xi"
    )
    explorer = shell.ev("w")
    explorer._run_command("select", {"role": "Model", "option": "forest"})
    assert explorer.explanation.output == "proba"


def test_numeric_target_selected_later_uses_its_default_separation(notebook):
    explorer = notebook(TABLE, "w = %xi --target quality").ev("w")
    explorer._run_command("select", {"role": "Target", "option": "column sugar"})
    assert explorer.explanation.separation == "cvm"


def test_help_lists_every_option(notebook):
    from xi_widgets.magic.command import create_parser

    page = notebook().object_inspect_text("%xi")
    assert set(re.findall(r"--[\w-]+", create_parser().format_usage())) <= set(page.split())
    assert "w = %xi" in page


def test_terminal_prints_selection_and_ranking(tmp_path):
    cells = f"{IMPORTS}{TABLE}{SPLIT}{FOREST}\n%load_ext xi_widgets\n%xi"
    stdout = subprocess.run(
        [sys.executable, "-m", "IPython", "--colors=nocolor", "-c", cells],
        env=os.environ | {"IPYTHONDIR": str(tmp_path), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout
    assert "Picked X_test, y_test and forest." in stdout
    assert re.search(r"^\s*alcohol\b.*0\.\d\d", stdout, re.MULTILINE)
    assert "Explorer(" not in stdout


def test_bunch_name_resolves_to_its_data(notebook):
    shell = notebook("from sklearn.datasets import load_iris; iris = load_iris()")
    scores = shell.run_line_magic("xi", "iris").explanation.scores()
    pd.testing.assert_frame_equal(scores, shell.ev("xw.explain(iris.data, iris.target).scores()"))


@pytest.mark.parametrize("line", ["lazy --target quality", "lazy_rows lazy_labels"])
def test_command_accepts_dask_collections(notebook, line):
    shell = notebook(
        TABLE,
        "import dask.array as da, dask.dataframe as dd",
        "lazy = dd.from_pandas(df, npartitions=3)",
        "lazy_rows = da.from_array(df.drop(columns='quality').to_numpy(), chunks=(100, -1))",
        "lazy_labels = da.from_array(df['quality'].to_numpy(), chunks=100)",
        f"w = %xi {line}",
        "expected = xw.explain(df, 'quality')",
    )
    actual, expected = shell.user_ns["w"].explanation, shell.user_ns["expected"]
    assert actual.scores()["data"].tolist() == pytest.approx(expected.scores()["data"].tolist())
