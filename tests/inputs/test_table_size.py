"""An oversized count table is rejected before the model is called or the features are binned."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import xi_widgets as xw
from xi_widgets.inputs.prepare import prepare_inputs

ROWS = np.arange(60_000)
CLASSES = ROWS % 2000
IDS = [f"u{row}" for row in ROWS]
NUMBERS = np.random.default_rng(0).normal(size=(len(ROWS), 60))


def fail_if_called(rows):
    raise AssertionError


@pytest.mark.parametrize(
    "create_table", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pd", "pl", "pa"]
)
def test_a_large_category_is_refused_before_the_model_is_called(create_table):
    table = create_table({"x": ROWS.repeat(2), "id": sorted(IDS * 2)})
    with pytest.raises(ValueError, match=r"60,000 cells × 2,000 classes.*merge the rare values"):
        prepare_inputs(table, CLASSES.repeat(2), fail_if_called, task="classification")


def test_an_identifier_does_not_count_toward_the_limit():
    scores = xw.explain({"x": ROWS, "id": IDS}, CLASSES, task="classification").scores()
    assert scores.loc["id", ["cells", "data_excess"]].tolist() == [len(ROWS), 0]


def test_a_huge_k_is_refused_before_the_model_is_called():
    with pytest.raises(ValueError, match=r"1,620,000 cells × 64 classes.*Lower k"):
        prepare_inputs(NUMBERS, ROWS, fail_if_called, k=10**9)


def test_a_huge_k_is_refused_before_every_column_is_binned(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)  # Each thread finishes its own block.
    with pytest.raises(ValueError, match=r"at least [12],\d{3},000 cells"):
        xw.explain(np.tile(NUMBERS, 4), ROWS).at(k=10**9).scores()


@pytest.mark.parametrize(
    "values",
    [list(map(str, ROWS)), [f"u{row // 2}" + " " * (row % 2) for row in ROWS]],
    ids=["numbers as text", "duplicates after stripping whitespace"],
)
def test_distinct_texts_that_share_cells_are_not_refused(values):
    inputs = prepare_inputs({"x": values}, CLASSES, task="classification")
    assert inputs.table.row_count == len(ROWS)
