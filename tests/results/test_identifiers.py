"""An identifier's one-row cells are pooled, which saves memory and leaves its scores unchanged."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import xi_widgets as xw
from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.inputs.tables.factorized import read_factorized
from xi_widgets.results.cell_tables import sum_by_cell
from xi_widgets.results.export_policy.features import build_published_cells

ROW_COUNT = 3000


def make_arguments(task, *, row_count=ROW_COUNT, is_weighted=False):
    """Return `explain`'s arguments: `id` is unique, and `ticket` has repeats and missing values."""
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=row_count), np.char.add("u", rng.permutation(row_count).astype(str))
    tickets = np.where(x > 1.5, "shared", np.where(x < -1.5, None, ids))
    X = pd.DataFrame({"x": x, "z": rng.integers(3, size=row_count), "id": ids, "ticket": tickets})
    is_numeric = task == "regression"
    return {
        "X": X,
        "y": x + rng.normal(size=row_count) if is_numeric else rng.random(row_count) < expit(x),
        "predictions": x if is_numeric else expit(x),
        "sample_weight": rng.lognormal(size=row_count) if is_weighted else None,
    }


def compute_both(compute, **arguments):
    """Return `compute(explanation)` with pooling, and with a cell per value."""
    pooled = compute(xw.explain(**arguments))
    with patch.object(MemoryBackend, "_pooled_backend", None):
        return pooled, compute(xw.explain(**arguments))


@pytest.mark.parametrize(
    ("task", "is_weighted", "options"),
    [
        ("classification", False, {}),
        ("classification", True, {"separation": "kl"}),
        ("classification", False, {"separation": "l2", "label": True}),
        ("classification", False, {"groups": np.arange(ROW_COUNT) // 10}),
        ("regression", True, {}),
    ],
)
@pytest.mark.parametrize("given", [(), "z"])
def test_scores_equal_those_of_a_cell_per_value(task, is_weighted, options, given):
    arguments = make_arguments(task, is_weighted=is_weighted) | options
    actual, expected = compute_both(lambda e: e.at(given=given).scores(), **arguments)
    pd.testing.assert_frame_equal(actual.filter(regex="^[^m]"), expected.filter(regex="^[^m]"))
    # The pool ignores that each drawn label moves the overall class distribution by 1 / N.
    pd.testing.assert_frame_equal(actual, expected, atol=0.005)
    assert actual.loc["id", ["cells", "data_excess", "model_excess"]].tolist() == [ROW_COUNT, 0, 0]


def test_profiles_equal_those_of_a_cell_per_value():
    def compute_profiles(e):
        return [e.profile("x"), e.profile("ticket"), e.profile("ticket").chart().to_dict()]

    actual, expected = compute_both(compute_profiles, **make_arguments("classification"))
    for index in (0, 1):
        pd.testing.assert_frame_equal(actual[index], expected[index])
    assert len(actual[1]) > 2000
    assert actual[2]["title"] == expected[2]["title"]


def test_uncertainty_matches_that_of_a_cell_per_value():
    arguments = make_arguments("classification")
    arguments["y"] &= np.arange(ROW_COUNT) % 2 == 0  # The ceiling of even classes hardly varies.

    def compute_uncertainty(e):
        replicates = e.bootstrap(400, ["id", "ticket"]).replicates.query("source == 'data'")
        return e.intervals(), replicates.groupby("feature")["xi"].agg(["mean", "std"])

    actual, expected = compute_both(compute_uncertainty, **arguments)
    pd.testing.assert_frame_equal(
        actual[0].filter(like="data"), expected[0].filter(like="data"), atol=0.02
    )
    np.testing.assert_allclose(actual[1]["mean"], expected[1]["mean"], atol=0.005)
    np.testing.assert_allclose(actual[1]["std"], expected[1]["std"], rtol=0.2)


def test_pairs_skip_identifiers_unless_they_are_named():
    e = xw.explain(**make_arguments("classification"))
    assert e.pairs().attrs["note"] == "All pairs of the 2 features that are not identifiers."
    assert e.pairs(among=["x", "id"])["cells"].tolist() == [ROW_COUNT]


def test_an_identifier_is_refused_as_given():
    with pytest.raises(ValueError, match="given='id' is an identifier"):
        xw.explain(**make_arguments("classification")).at(given="id").scores()


CALLS = {
    "scores": lambda e: e.scores(),
    "significance": lambda e: e.significance(),
    "intervals": lambda e: e.intervals(features="id"),
    "bootstrap": lambda e: e.bootstrap(50, features="id"),
    "k_curve": lambda e: e.k_curve(features="id"),
    "pairs": lambda e: e.pairs(),
    "given": lambda e: e.at(given="z").scores(),
    "findings": lambda e: e.findings(),
    "find_slices": lambda e: e.find_slices(),
    "widget": lambda e: e.widget().close(),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_no_call_builds_a_table_with_a_row_per_value(call):
    row_count = 60_000
    call(xw.explain(**make_arguments("regression", row_count=300)))  # Resolves lazy imports.
    e = xw.explain(**make_arguments("regression", row_count=row_count))
    tracemalloc.start()
    try:
        call(e)
        assert tracemalloc.get_traced_memory()[1] < row_count * 64 * 8
    finally:
        tracemalloc.stop()


def test_findings_equal_those_of_a_cell_per_value():
    arguments = make_arguments("classification")
    arguments["X"]["refund"] = arguments["X"]["id"].where(
        arguments["y"] | (arguments["X"]["x"] < 1)
    )
    arguments["predictions"] = expit(arguments["X"]["x"] + 2 * arguments["X"]["z"] - 2)
    actual, expected = compute_both(lambda e: e.findings(), **arguments)
    pd.testing.assert_frame_equal(actual, expected)
    assert {"identifier", "overused"} <= set(actual["kind"])


def test_an_exported_profile_of_an_identifier_is_one_cell_of_all_rows():
    context = xw.explain(**make_arguments("classification"))._context
    (published,) = build_published_cells(context, [2], [10], min_row_count=5)
    names, cell_of_atom = published.get_cells(10)
    pooled = sum_by_cell(names, cell_of_atom, published.atoms.row_counts, published.tables)
    assert pooled.row_counts.tolist() == [ROW_COUNT]
    expected = np.bincount(make_arguments("classification")["y"])
    np.testing.assert_array_equal(pooled.tables["data"], [expected])


@pytest.mark.parametrize("alphabet", ["ab\0 ", "abé "])
def test_labels_are_sorted_as_python_sorts_them(alphabet):
    rng = np.random.default_rng(0)
    uniques = [
        "x" * rng.integers(1, 30) + "".join(alphabet[i] for i in rng.integers(4, size=length))
        for length in rng.integers(5, size=2000)
    ]
    column = read_factorized(np.arange(len(uniques)), uniques)
    expected = [text.strip() for text in uniques]
    assert column.labels.tolist() == sorted(set(expected))
    assert column.labels[column.values].tolist() == expected
