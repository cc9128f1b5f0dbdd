"""Results depend neither on the partitioning of the rows nor on the type of the table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

import xi_widgets as xw
from tests.backends import configure_dask, split_into_partitions

COLUMN_GENERATORS = {
    "float": lambda rng, latent: latent,
    "integer": lambda rng, latent: np.rint(2 * latent).astype(np.int64),
    "mostly zero": lambda rng, latent: np.where(latent > 1, latent, 0),
    "float with missing": lambda rng, latent: np.where(latent < -0.5, np.nan, latent),
    "boolean": lambda rng, latent: latent > 0,
    "text with missing": lambda rng, latent: pd.array(
        np.array(["a", "b", None, "c"])[np.digitize(latent, [-1, 0, 0.5])], dtype="str"
    ),
    "date": lambda rng, latent: np.datetime64("2024-01-01", "us") + (9 * latent).astype("m8[D]"),
    "identifier": lambda rng, latent: rng.permutation(len(latent)),
}
NUMERIC_KINDS = ["float", "integer", "mostly zero", "float with missing"]
FRAME_CONVERTERS = {
    "polars": pl.from_pandas,
    "pyarrow": pa.table,
    "dict": lambda X: X.to_dict("series"),
}
MATRIX_CONVERTERS = {
    "numpy": lambda X: X.to_numpy(float),
    "csr": lambda X: sparse.csr_array(X.to_numpy(float)),
    "csc": lambda X: sparse.csc_array(X.to_numpy(float)),
}
TASKS = pytest.mark.parametrize("task", ["classification", "regression"])
PROFILE = settings(
    derandomize=True, deadline=None, database=None, max_examples=10, phases=[Phase.generate]
)


@st.composite
def draw_arguments(draw, task, kinds):
    """Return X and the other arguments of `explain`."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    row_count = draw(st.integers(60, 400))
    column_kinds = draw(st.lists(st.sampled_from(kinds), min_size=2, max_size=4))
    latents = rng.normal(size=(len(column_kinds), row_count))
    X = pd.DataFrame(
        {
            f"x{index}": COLUMN_GENERATORS[kind](rng, latents[index])
            for index, kind in enumerate(column_kinds)
        }
    )
    y, predictions = 2 * latents[0] + latents[1] + rng.logistic(size=row_count), 2 * latents[0]
    if task == "classification":
        y, predictions = (y > 0).astype(float), expit(predictions)
    if draw(st.booleans()):
        y[rng.random(row_count) < 0.1] = np.nan
    return X, {
        "y": y,
        "predictions": predictions if draw(st.booleans()) else None,
        "sample_weight": rng.integers(0, 4, row_count) if draw(st.booleans()) else None,
        "k": draw(st.sampled_from([2, 5, 7, 10])),
    }


def assert_same_results(actual, expected):
    for method in ("scores", "significance"):
        actual_frame, expected_frame = (
            pd.DataFrame(getattr(each, method)()).sort_index() for each in (actual, expected)
        )
        pd.testing.assert_frame_equal(
            actual_frame, expected_frame, rtol=1e-6, atol=1e-9, check_index_type=False
        )
    actual_findings, expected_findings = (
        each.findings()[["kind", "feature"]].to_numpy().tolist() for each in (actual, expected)
    )
    assert actual_findings == expected_findings


@TASKS
@PROFILE
@given(data=st.data(), partition_count=st.integers(2, 5))
def test_many_partitions_equal_one(task, data, partition_count):
    X, arguments = data.draw(draw_arguments(task, list(COLUMN_GENERATORS)))
    with configure_dask():
        actual, expected = (
            xw.explain(split_into_partitions(X, count), **arguments)
            for count in (partition_count, 1)
        )
        assert_same_results(actual, expected)
        pd.testing.assert_frame_equal(
            actual.scores().sort_index(),
            xw.explain(X, **arguments).scores().sort_index(),
            atol=1e-9,
            check_index_type=False,
        )


@TASKS
@pytest.mark.parametrize(
    ("converters", "kinds"),
    [(FRAME_CONVERTERS, list(COLUMN_GENERATORS)), (MATRIX_CONVERTERS, NUMERIC_KINDS)],
    ids=["frames", "matrices"],
)
@PROFILE
@given(data=st.data())
def test_table_types_equal_pandas(task, converters, kinds, data):
    X, arguments = data.draw(draw_arguments(task, kinds))
    expected = xw.explain(X, **arguments)
    for convert in converters.values():
        assert_same_results(xw.explain(convert(X), **arguments), expected)
