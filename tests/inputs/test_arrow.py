"""Every Arrow layout reads like the same values in the default layout."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import xi_widgets as xw
from tests.inputs.table_helpers import decode_columns, read_table

TEXT = ["b", "b", None, "a", "c", "a"]
NANOSECONDS = [1, 2, None, 3_600_000_000_001, 0, 2]
DURATIONS = [None if value is None else pd.Timedelta(value, "ns") for value in NANOSECONDS]
NUMBERS = [1.5, 1.5, None, 2.0, 2.0, 0.5]


def make_dictionary(indices, values, value_type=None, *, ordered=False):
    values = pa.array(values, value_type)
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.uint8()), values, ordered=ordered)


def make_runs(values):
    return pa.RunEndEncodedArray.from_arrays([2, 3, 4, 5, 6], values)


TIMES = pa.array(NANOSECONDS, pa.time64("ns"))
LAYOUTS = {
    "string_view": (pa.array(TEXT, pa.string_view()), TEXT),
    "binary_view": (pa.array(TEXT).cast(pa.binary()).cast(pa.binary_view()), TEXT),
    "runs": (pc.run_end_encode(pa.array(NUMBERS)), NUMBERS),
    "sliced runs": (pc.run_end_encode(pa.array(["z", "b", *TEXT, "a"]))[2:8], TEXT),
    "runs of views": (make_runs(pa.array(TEXT[1:], pa.string_view())), TEXT),
    "runs of dictionary": (make_runs(pa.array(TEXT[1:]).dictionary_encode()), TEXT),
    "null index": (pa.array(TEXT).dictionary_encode(), TEXT),
    "null value": (pa.array(TEXT).dictionary_encode(null_encoding="encode"), TEXT),
    "duplicate value": (make_dictionary([0, 3, None, 1, 2, 1], list("bacb")), TEXT),
    "NaN value": (make_dictionary([0, 0, 1, 2, 2, 3], [1.5, np.nan, 2, 0.5]), NUMBERS),
    "only nulls": (make_dictionary([None] * 6, [], pa.string()), [None] * 6),
    "dictionary of views": (
        make_dictionary([0, 0, 1, 2, 3, 2], ["b", None, "a", "c"], pa.string_view()),
        TEXT,
    ),
    "chunked dictionaries": (
        pa.chunked_array(
            [make_dictionary([1, 1, 0], [None, "b"]), make_dictionary([0, 1, 0], ["a", "c"])]
        ),
        TEXT,
    ),
    "polars categorical": (pa.chunked_array(pl.Series(TEXT, dtype=pl.Categorical)), TEXT),
    "time64": (TIMES, DURATIONS),
    "time32": (pa.array([1] * 6, pa.time32("s")), [pd.Timedelta("1s")] * 6),
    "dictionary of times": (TIMES.dictionary_encode(), DURATIONS),
    "dictionary of durations": (
        pa.array(NANOSECONDS, pa.duration("ns")).dictionary_encode(),
        DURATIONS,
    ),
    "float16": (pa.array(NUMBERS).cast(pa.float16()), NUMBERS),
    "decimal32": (pa.array([v and Decimal(v) for v in NUMBERS], pa.decimal32(3, 1)), NUMBERS),
    "null": (pa.nulls(6), [None] * 6),
}
TABLE_BUILDERS = {
    "pyarrow": lambda column: pa.table({"x": column, "n": range(6)}),
    "pandas": lambda column: pd.DataFrame(
        {"x": pd.arrays.ArrowExtensionArray(column), "n": range(6)}
    ),
}


@pytest.mark.parametrize("library", TABLE_BUILDERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_is_read_and_supports_row_selection(layout, library):
    column, expected = LAYOUTS[layout]
    table = TABLE_BUILDERS[library](column)
    assert decode_columns(read_table(column)) == [expected]
    assert decode_columns(read_table(table))[0] == expected
    batches = []

    def predict(batch):
        batches.append(decode_columns(read_table(batch))[0])
        return np.asarray(batch["n"]) % 2

    xw.explain(table, [0, None, 0, 1, 0, 1], predict)
    assert batches == [[expected[0], *expected[2:]]]


@pytest.mark.parametrize("layout", ["string_view", "runs of views", "chunked dictionaries"])
def test_layout_is_accepted_as_target(layout):
    actual, expected = (xw.explain(np.arange(6), y).scores() for y in (LAYOUTS[layout][0], TEXT))
    pd.testing.assert_frame_equal(actual, expected)


def test_normalization_does_not_modify_frame():
    frame = TABLE_BUILDERS["pandas"](LAYOUTS["string_view"][0])
    read_table(frame)
    assert frame["x"].dtype == pd.ArrowDtype(pa.string_view())


def test_chunked_ordered_dictionary_keeps_category_order():
    chunks = [make_dictionary([i], ["low", None, "high"], ordered=True) for i in (2, 1, 0)]
    assert read_table(pa.chunked_array(chunks)).decode(0, [0, 1]) == ["low", "high"]


@pytest.mark.parametrize("library", TABLE_BUILDERS)
@pytest.mark.parametrize(
    "column",
    [
        pa.array([[1]] * 6, pa.list_view(pa.int8())),
        pa.array([["a"]] * 6, pa.large_list_view(pa.string_view())),
        pa.chunked_array(pl.Series([["a"]] * 6)),
        pa.chunked_array(pl.Series([{"a": "b"}] * 6)),
        pa.chunked_array(pl.Series([["a"]] * 6, dtype=pl.Array(pl.String, 1))),
    ],
    ids=lambda column: str(column.type),
)
def test_nested_column_raises_with_its_name(column, library):
    with pytest.raises(TypeError, match="'x' holds lists"):
        xw.explain(TABLE_BUILDERS[library](column), [0, None, 0, 1, 0, 1])


def test_polars_times_keep_nanoseconds():
    assert decode_columns(read_table(pl.Series(TIMES))) == [DURATIONS]


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("dtype", [pa.time64("ns"), pa.timestamp("ns"), pa.duration("ns")])
def test_recombined_rows_keep_nanoseconds(convert, dtype):
    x, baseline = (convert(pa.table({"t": pa.array([tick], dtype), "n": [1]})) for tick in (7, 2))
    result = xw.baseline_shapley(
        lambda rows: pa.table(rows)["t"].cast(pa.int64()).to_numpy(), x, baseline
    )
    np.testing.assert_array_equal(result.values, [[5, 0]])
