"""Automatic variable selection, with and without provenance from the cells' source."""

import pytest

from tests.magic.cases import PROVENANCE_DEPENDENT_CASES, UNAMBIGUOUS_CASES
from tests.magic.cells import SPLIT, TABLE, TYPICAL_NOTEBOOK, execute_cells
from xi_widgets.magic.matching import Constraints, find_best_match
from xi_widgets.magic.namespace import NamespaceIndex


def find_candidate_names(cells, *, with_history):
    namespace, sources = execute_cells(*cells)
    result = find_best_match(
        NamespaceIndex(namespace, sources if with_history else []), Constraints()
    )
    roles = (result.rows, result.targets, result.models)
    return tuple([each.name if each else None for each in role] for role in roles)


@pytest.mark.parametrize("with_history", [True, False])
@pytest.mark.parametrize(("cells", "expected"), UNAMBIGUOUS_CASES.values(), ids=UNAMBIGUOUS_CASES)
def test_finds_rows_target_and_model(cells, expected, with_history):
    assert find_candidate_names(cells, with_history=with_history) == tuple(
        [name] for name in expected
    )


@pytest.mark.parametrize(
    ("cells", "expected"), PROVENANCE_DEPENDENT_CASES.values(), ids=PROVENANCE_DEPENDENT_CASES
)
def test_provenance_breaks_ties_between_tables(cells, expected):
    assert find_candidate_names(cells, with_history=True) == tuple([name] for name in expected)
    rows, _, _ = find_candidate_names(cells, with_history=False)
    assert len(rows) > 1
    assert expected[0] in rows


@pytest.mark.parametrize("with_history", [True, False])
def test_models_with_different_input_tables_tie(with_history):
    cells = (*TYPICAL_NOTEBOOK, "linear = LogisticRegression().fit(X_train_scaled, y_train)")
    assert find_candidate_names(cells, with_history=with_history) == (
        ["X_test", "X_test_scaled"],
        ["y_test"],
        ["forest", "linear"],
    )


def test_models_in_a_dict_are_found():
    loop = """
    models = {"tree": DecisionTreeClassifier(), "linear": LogisticRegression()}
    for model in models.values():
        model.fit(X_train, y_train)
    """
    _, _, models = find_candidate_names((TABLE, SPLIT, loop), with_history=True)
    assert models == ["models['tree']", "model"]


def test_all_columns_tie_without_target_evidence():
    _, targets, _ = find_candidate_names((TABLE,), with_history=True)
    assert len(targets) == 4


def test_model_fitted_on_scaled_rows_rejects_unscaled_rows():
    fit = "m = LogisticRegression().fit(StandardScaler().fit_transform(X_train), y_train)"
    assert find_candidate_names((TABLE, SPLIT, fit), with_history=True) == (
        ["X_test"],
        ["y_test"],
        [None],
    )


def test_provenance_handles_invalid_cells_and_cell_magics():
    cells, expected = PROVENANCE_DEPENDENT_CASES["fitted on the second side"]
    namespace, sources = execute_cells(*cells)
    sources[-1] = f"get_ipython().run_cell_magic('time', '', {sources[-1]!r})"
    sources += ["oops(", "\0", "x = " + "1 + " * 5000 + "1", r"pattern = '\d'"]
    assert (
        find_best_match(NamespaceIndex(namespace, sources), Constraints()).rows[0].name
        == expected[0]
    )
