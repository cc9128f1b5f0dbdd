"""The selector's notes, and changing a selection."""

import gc
import weakref

import pandas as pd
import pytest

import xi_widgets as xw
from tests.magic.cases import UNAMBIGUOUS_CASES
from tests.magic.cells import FOREST, SPLIT, TABLE, TYPICAL_NOTEBOOK, execute_cells
from xi_widgets.explanation import Explanation
from xi_widgets.magic.arguments import assign_roles
from xi_widgets.magic.command import create_parser
from xi_widgets.magic.namespace import NamespaceIndex
from xi_widgets.magic.selector import NONE_OPTION, VariableSelector

UNSEEDED = SPLIT.replace(", random_state=0", "")
LINEAR = "linear = LogisticRegression().fit(X_train_scaled, y_train)"


def create_selector(cells, line=""):
    namespace, sources = execute_cells(*cells)
    options = create_parser().parse_args(line.split())
    selector = VariableSelector(lambda: NamespaceIndex(namespace, sources), options)
    namespace_index = NamespaceIndex(namespace, sources)
    constraints = assign_roles(
        namespace_index, options.names, options.target, no_model=options.no_model
    )
    return selector, selector.select_initial(namespace_index, constraints), namespace


def get_selected_names(selector):
    return [choice.selected for choice in selector.choices]


@pytest.mark.parametrize(
    ("cells", "line", "note"),
    [
        (TYPICAL_NOTEBOOK, "", "Picked X_test, y_test and forest. These rows look held out."),
        (TYPICAL_NOTEBOOK, "X_train", "These look like training rows"),
        (
            TYPICAL_NOTEBOOK,
            "X_test y_test y_pred",
            "Using X_test, y_test and the predictions y_pred.",
        ),
        ((TABLE, SPLIT, "m = LogisticRegression()"), "", "m is left out: it is not fitted."),
        (
            (*TYPICAL_NOTEBOOK, "Z = X_test[['sugar']]"),
            "Z",
            "forest is left out: it was fitted on other",
        ),
        (
            (*TYPICAL_NOTEBOOK, LINEAR),
            "linear X_test",
            "fitted on rows that were scaled differently",
        ),
        ((TABLE, SPLIT, FOREST, "del y_test"), "X_test", "No target was found"),
        (
            (
                TABLE,
                SPLIT,
                "saved = {'X_train': X_train, 'X_test': X_test}",
                "X_train, X_test = saved['X_train'], saved['X_test']",
                FOREST,
            ),
            "",
            "Picked X_test, y_test and forest. These rows look held out.",
        ),
        (
            (
                "from sklearn.datasets import load_iris; iris = load_iris()",
                "m = DecisionTreeClassifier().fit(iris.data, iris.target)",
            ),
            "",
            "These look like training rows",
        ),
        ((TABLE, SPLIT, FOREST, SPLIT), "", "These rows look held out."),
        ((TABLE, SPLIT, FOREST, SPLIT.replace("=0", "=1")), "", "fitted on another split"),
        ((TABLE, UNSEEDED, FOREST, UNSEEDED), "", "fitted on another split"),
        ((TABLE, SPLIT, "m = LogisticRegression().fit(X=X, y=y)"), "", "like training rows"),
        (
            (
                TABLE,
                SPLIT,
                "A, b = pd.concat([X_train, X_test]), pd.concat([y_train, y_test])",
                "m = LogisticRegression().fit(A, b)",
            ),
            "X_test",
            "like training rows",
        ),
        (TYPICAL_NOTEBOOK, "X", "These rows include those that forest was fitted on."),
        (
            (TABLE, SPLIT, "m = LinearRegression().fit(X_train, np.log(y_train))"),
            "",
            "m seems to predict a transform of this target",
        ),
        ((*TYPICAL_NOTEBOOK, LINEAR), "", "Which model: forest or linear?"),
        ((TABLE,), "", "Which is the target of df: alcohol, fixed acidity, sugar or quality?"),
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_note_describes_selection(cells, line, note):
    assert note in create_selector(cells, line)[0].note


def test_rows_with_unknown_provenance_are_not_reported_as_held_out():
    fit = "m = LogisticRegression().fit(np.r_[X, X], np.hstack([y, y]))"
    note = create_selector((TABLE, "X, y = df.values[:, :3], df.values[:, 3]; del df", fit))[0].note
    assert note == "Picked X, y and m."


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_every_option_matches_its_code_or_raises_error():
    cells = (*TYPICAL_NOTEBOOK, "del correlations, overview, first")
    success_count = 0
    for choice in create_selector(cells)[0].choices:
        for option in choice.options:
            selector, _, namespace = create_selector(cells)
            try:
                context = selector.select_option(choice.role, option)
            except ValueError as error:
                message = str(error)
                assert "%xi" in message
                continue
            assert option in get_selected_names(selector)
            expected = eval(selector.call.code, namespace | {"xw": xw})
            pd.testing.assert_frame_equal(Explanation(context).scores(), expected.scores())
            success_count += 1
    assert success_count > 10


@pytest.mark.parametrize(("cells", "expected"), UNAMBIGUOUS_CASES.values(), ids=UNAMBIGUOUS_CASES)
def test_matched_variables_are_explained(cells, expected):
    selector, explanation, _ = create_selector(cells)
    assert get_selected_names(selector) == [name or NONE_OPTION for name in expected]
    assert ("data" in explanation.scores()) == (expected[1] is not None)
    assert ("model" in explanation.scores()) == (expected[2] is not None)


def test_dask_table_is_explained():
    dask_cell = "import dask.dataframe as dd; test = dd.from_pandas(df, npartitions=2)"
    selector, explanation, _ = create_selector((TABLE, SPLIT, FOREST, dask_cell), "test")
    assert selector.call.code == "xw.explain(test, 'quality', forest)"
    assert explanation.scores().index[0] == "alcohol"


def test_scaled_rows_with_reset_index_are_aligned_by_position():
    scaling = """
    scaler = StandardScaler().fit(X_train)
    A = pd.DataFrame(scaler.transform(X_train), columns=X.columns)
    B = pd.DataFrame(scaler.transform(X_test), columns=X.columns)
    m = LogisticRegression().fit(A, y_train)
    """
    selector, explanation, namespace = create_selector((TABLE, SPLIT, scaling))
    assert selector.call.code == (
        "xw.explain(B, y_test.to_numpy(), m, reference=A, y_reference=y_train.to_numpy())"
    )
    expected = xw.explain(namespace["X_test"], namespace["y_test"]).scores()
    pd.testing.assert_series_equal(explanation.scores()["data"], expected["data"])


def test_selecting_rows_updates_target_at_equal_row_count():
    equal_split = SPLIT.replace("random_state", "test_size=0.5, random_state")
    selector, _, _ = create_selector((TABLE, equal_split, FOREST), "X_test y_test forest")
    selector.select_option("Rows", "X_train")
    assert get_selected_names(selector) == ["X_train", "y_train", "forest"]
    selector.select_option("Rows", "df")
    assert get_selected_names(selector) == ["df", "column quality", "forest"]


def test_selecting_model_updates_incompatible_rows():
    selector, explanation, _ = create_selector((*TYPICAL_NOTEBOOK, LINEAR), "-k 4")
    assert explanation is None
    assert selector.select_option("Model", "linear").settings.k == 4
    assert get_selected_names(selector) == ["X_test_scaled", "y_test", "linear"]
    selector.select_option("Model", "forest")
    assert get_selected_names(selector) == ["X_test", "y_test", "forest"]
    assert selector.select_option("Model", NONE_OPTION).sources == ("data",)
    selector.select_option("Rows", "X_train")
    assert get_selected_names(selector) == ["X_train", "y_train", NONE_OPTION]


def test_data_is_scored_while_model_is_undecided():
    second = "tree = DecisionTreeClassifier().fit(X_train, y_train)"
    selector, explanation, _ = create_selector((*TYPICAL_NOTEBOOK, second))
    assert get_selected_names(selector) == ["X_test", "y_test", None]
    assert "model" not in explanation.scores()


def test_label_option_is_skipped_for_incompatible_target():
    selector, explanation, _ = create_selector((TABLE,), "--target quality --label 7")
    assert explanation.label == 7
    assert selector.select_option("Target", "column sugar").settings.label is None


def test_deleted_table_is_freed_and_selecting_it_raises_error():
    selector, _, namespace = create_selector(TYPICAL_NOTEBOOK)
    table = weakref.ref(namespace.pop("X_train"))
    gc.collect()
    assert table() is None
    with pytest.raises(ValueError, match="no variable named 'X_train'"):
        selector.select_option("Rows", "X_train")
