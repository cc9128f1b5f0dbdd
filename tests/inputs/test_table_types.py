"""The same values are read identically from every table type and dtype."""

import subprocess
import sys
import tracemalloc
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from tests.inputs.table_helpers import decode_columns, read_table
from xi_widgets.core.binning.blocks import SparseBlock
from xi_widgets.explanation import explain
from xi_widgets.inputs.prepare import prepare_inputs

MAX_EXACT_INTEGER = 2**53
COLUMNS = {
    "floats": ([1.5, None, -np.inf, np.inf, 0.25], "numeric"),
    "integers": ([3, None, -7, 3, 0], "numeric"),
    "past 2^53": (
        [
            MAX_EXACT_INTEGER + 1,
            None,
            MAX_EXACT_INTEGER,
            MAX_EXACT_INTEGER + 3,
            MAX_EXACT_INTEGER + 2,
        ],
        "numeric",
    ),
    "decimals": ([Decimal("1.5"), None, Decimal("0.25"), Decimal(3), Decimal(3)], "numeric"),
    "text": (["b", None, "a", "é", "a"], "categorical"),
    "booleans": ([True, None, False, True, False], "categorical"),
    "durations": ([timedelta(days=d) if d else None for d in (2, 0, 1, 9, 1)], "duration"),
}
SERIES = {
    "list": list,
    "object array": lambda values: np.array(values, dtype=object),
    "pandas object": lambda values: pd.Series(values, dtype=object),
    "pandas nullable": lambda values: pd.Series(pd.array(values)),
    "pandas arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "polars": pl.Series,
    "pyarrow": pa.array,
    "pyarrow chunks": lambda values: pa.chunked_array(
        [values[:2], values[2:]], pa.array(values).type
    ),
}
MATRICES = {
    "fortran": np.asfortranarray,
    "big-endian": lambda m: m.astype(">f8"),
    "float16": lambda m: m.astype(np.float16),
    "long double": lambda m: m.astype(np.longdouble),
    "uint8": lambda m: m.astype(np.uint8),
    "objects": lambda m: m.astype(object),
    "strings": lambda m: m.astype(str),
    "new strings": lambda m: m.astype(np.dtypes.StringDType()),
    "bytes": lambda m: m.astype("S"),
    "unmasked": np.ma.array,
    "records": lambda m: np.rec.fromarrays(m.T),
    "lists": np.ndarray.tolist,
    "dict": lambda m: dict(zip("abcd", m.T.tolist(), strict=True)),
    "list of dicts": lambda m: pd.DataFrame(m).to_dict("records"),
    "pandas": pd.DataFrame,
    "pandas mixed": lambda m: pd.DataFrame(m).astype({0: "int64", 2: "Int8", 3: "float32"}),
    "pandas sparse": lambda m: pd.DataFrame(m).astype(pd.SparseDtype(float, 0)),
    "pandas sparse of nan": lambda m: pd.DataFrame(m).astype(pd.SparseDtype(float)),
    "polars": pl.DataFrame,
    "polars integers": lambda m: pl.DataFrame(m.astype(int)),
    "pyarrow": lambda m: pa.table(list(m.T), names=list("abcd")),
    "record batch": lambda m: pa.record_batch(list(m.T), names=list("abcd")),
    "csr": sparse.csr_array,
    "csc matrix": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "lil": sparse.lil_matrix,
    "images": lambda m: m.reshape(-1, 2, 2),
}


@pytest.mark.parametrize("table_type", SERIES)
@pytest.mark.parametrize("name", COLUMNS)
def test_column_values_round_trip(name, table_type):
    values, kind = COLUMNS[name]
    table = read_table(SERIES[table_type](values))
    assert decode_columns(table) == [values]
    assert table.kinds.tolist() == [kind]


@pytest.mark.parametrize("table_type", MATRICES)
def test_scores_are_equal_for_every_table_type(table_type):
    rng = np.random.default_rng(0)
    matrix = (rng.integers(30, size=(300, 4)) * (rng.random((300, 4)) < 0.6)).astype(float)
    y = np.where(rng.random(300) < 0.1, np.nan, matrix[:, 1] + rng.normal(size=300) * 9 > 9)
    for target in (y, np.nan_to_num(y)):
        expected = explain(matrix, target, k=4).scores()["data"].to_numpy()
        scores = explain(MATRICES[table_type](matrix), target, k=4).scores()
        np.testing.assert_allclose(scores["data"], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "values",
    [
        [2**64 - 1, 2**64 - 2, 5],
        [10**30 + 1, 10**30, -1],
        [MAX_EXACT_INTEGER + 1, MAX_EXACT_INTEGER, 0.5],
        [Decimal("0.10000000000000000002"), Decimal("0.10000000000000000001"), 0],
    ],
)
def test_numbers_that_floats_would_merge_keep_their_order(values):
    table = read_table(values)
    assert decode_columns(table) == [values]
    assert np.argsort(table.blocks[0].values[0]).tolist() == [2, 1, 0]
    assert table.kinds.tolist() == ["numeric"]


def test_large_integers_keep_precision_beside_floats():
    frame = pd.DataFrame(
        {
            "a": [0.5, 1.5],
            "id": [MAX_EXACT_INTEGER + 1, MAX_EXACT_INTEGER],
            "b": [2.5, 3.5],
            "n": [1, 2],
        }
    )
    expected = [[0.5, 1.5], [MAX_EXACT_INTEGER + 1, MAX_EXACT_INTEGER], [2.5, 3.5], [1, 2]]
    for table in (frame, pl.from_pandas(frame), frame.astype(object).to_numpy().tolist()):
        assert decode_columns(read_table(table)) == expected


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_dict, pa.table])
@pytest.mark.parametrize("offset", [0, MAX_EXACT_INTEGER])
def test_alternating_integers_and_floats_share_blocks_unless_that_would_round(convert, offset):
    columns = {f"c{i}": [offset + 1, i] if i % 2 else [0.5, i / 4] for i in range(300)}
    table = read_table(convert(columns))
    assert decode_columns(table) == list(columns.values())
    assert len(table.blocks) == (300 if offset else 1)


@pytest.mark.parametrize(
    "convert",
    [
        pd.Series,
        pytest.param(lambda s: s.astype(object), id="objects"),
        lambda s: s.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas,
        pa.array,
    ],
)
def test_zoned_dates_keep_their_nanoseconds(convert):
    start = pd.Timestamp("2024-10-27 01:30:00.000000001", tz="Europe/Rome")
    timestamps = [start + pd.Timedelta(1, "ns"), None, start]
    table = read_table(convert(pd.Series(timestamps)))
    assert decode_columns(table) == [timestamps]
    assert str(decode_columns(table)[0][0].tz) == "Europe/Rome"
    assert table.kinds.tolist() == ["date"]


def test_every_date_type_is_read_as_date():
    days = [date(2024, 3, 1), None, date(1500, 1, 1)]
    expected = [[pd.Timestamp("2024-03-01"), None, pd.Timestamp("1500-01-01")]]
    periods = pd.Series(days, dtype="datetime64[s]").dt.to_period("D")
    for column in (days, np.array(days, "M8[D]"), pl.Series(days), pa.array(days), periods):
        assert decode_columns(read_table(column)) == expected


def test_times_of_day_are_durations():
    assert decode_columns(read_table([time(1, 30), None])) == [[pd.Timedelta("90min"), None]]


@pytest.mark.parametrize("dtype", [float, int, bool, object, "M8[s]"])
def test_masked_values_are_missing(dtype):
    masked = np.ma.array(np.array([[1, 0], [0, 1]]).astype(dtype), mask=[[0, 1], [0, 0]])
    missing = [[value is None for value in column] for column in decode_columns(read_table(masked))]
    assert missing == [[False, False], [True, False]]


@pytest.mark.parametrize("table_type", ["list", "pandas nullable", "pandas arrow", "polars"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ([" 1.5", "", "2", "  ", "1e3", "−4", "nan"], [1.5, None, 2, None, 1000, -4, None]),
        (
            [str(MAX_EXACT_INTEGER + 1), " ", str(MAX_EXACT_INTEGER)],
            [MAX_EXACT_INTEGER + 1, None, MAX_EXACT_INTEGER],
        ),
        (["007", "7", "10"], ["007", "7", "10"]),
        (["1_000", "2"], ["1_000", "2"]),
        ([" a", "a\xa0", "\ufeffa", "", "b c"], ["a", "a", "a", None, "b c"]),
        (["e\u0301", "é"], ["é", "é"]),
        (["", " "], [None, None]),
    ],
)
def test_text_is_normalized(table_type, text, expected):
    assert decode_columns(read_table(SERIES[table_type](text))) == [expected]


def test_ordered_categories_keep_order_and_drop_unused():
    levels, values = ["low", "never", "mid", "high"], ["high", "low", None, "mid"]
    ordered = pd.Series(pd.Categorical(values, levels, ordered=True))
    for column in (ordered, pl.Series(values, dtype=pl.Enum(levels)), pa.array(ordered)):
        table = read_table(column)
        assert decode_columns(table) == [values]
        assert table.decode(0, [0, 1, 2]) == ["low", "mid", "high"]
    for column in (ordered.cat.as_unordered(), pl.Series(values, dtype=pl.Categorical)):
        assert read_table(column).decode(0, [0, 1, 2]) == ["high", "low", "mid"]


def test_categories_of_numbers_and_intervals_stay_categories():
    frame = pd.DataFrame({"n": pd.Categorical([10, 2, 10]), "bin": pd.cut([1, 5, 9], [0, 4, 10])})
    table = read_table(frame)
    assert table.kinds.tolist() == ["categorical"] * 2
    assert decode_columns(table) == [frame[name].tolist() for name in frame]


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("categorical", [1, [1], [False, True, False]], ids=repr)
def test_a_column_can_be_declared_categorical(convert, categorical):
    matrix = np.arange(12.0).reshape(4, 3)
    table = read_table(convert(matrix), categorical=categorical)
    assert table.kinds.tolist() == ["numeric", "categorical", "numeric"]
    assert [block.categorical for block in table.blocks] == [False, True, False]
    assert decode_columns(table) == matrix.T.tolist()


def test_unusual_names_are_preserved_and_resolved():
    names = [0, 1.5, 'say "a"', "重量", "px1 ", "a.b[0] <b>c</b>"]
    table = read_table(pd.DataFrame(np.eye(6), columns=names))
    assert table.names.tolist() == names
    assert [table.get_feature_index(name) for name in names] == list(range(6))
    assert table.get_feature_index(" px1") == 4
    with pytest.raises(ValueError, match=r"feature='PX2' is an unknown column.*'px1 '"):
        table.get_feature_index("PX2")


def test_multiindex_columns_are_tuples():
    names = pd.MultiIndex.from_tuples([("a", "min"), ("a", "max"), ("y", "")])
    frame = pd.DataFrame([[1, 2, 0], [3, 4, 1], [5, 6, 1]], columns=names)
    for target in ("y", ("y", "")):
        table = prepare_inputs(frame, target, categorical=("a", "max")).table
        assert table.names.tolist() == [("a", "min"), ("a", "max")]
        assert table.kinds.tolist() == ["numeric", "categorical"]


def test_images_keep_their_shape_with_channels_last():
    images = np.arange(2 * 5 * 6 * 3).reshape(2, 5, 6, 3)
    for stack in (images, np.moveaxis(images, 3, 1).copy()):
        table = read_table(stack)
        assert table.image_shape == (5, 6, 3)
        assert decode_columns(table) == images.reshape(2, -1).T.tolist()


@pytest.mark.parametrize("convert", [sparse.csc_array, pd.DataFrame.sparse.from_spmatrix])
def test_sparse_input_is_never_made_dense(convert):
    matrix = convert(sparse.random_array((100_000, 300), density=1e-4, format="csc", rng=0))
    tracemalloc.start()
    table = read_table(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert any(isinstance(block, SparseBlock) for block in table.blocks)
    assert peak < 10e6


@pytest.mark.parametrize(
    "convert", [np.asarray, pd.DataFrame, lambda m: pd.DataFrame(dict(enumerate(m.T)), copy=False)]
)
@pytest.mark.parametrize("missing_targets", [0, 10])
def test_reading_holds_one_copy(convert, missing_targets):
    matrix = np.random.default_rng(0).random((100_000, 100))
    table, y = convert(matrix), np.arange(100_000) % 2.0
    y[:missing_targets] = np.nan
    tracemalloc.start()
    inputs = prepare_inputs(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * matrix.nbytes
    assert np.array_equal(inputs.table.blocks[-1].values[-1], matrix[missing_targets:, -1])


def test_input_mutation_does_not_affect_prepared_data():
    floats, integers = np.arange(6.0), np.arange(6)
    frame = pd.DataFrame({"a": floats, "b": pd.array(integers, "Int64", copy=False)}, copy=False)
    inputs = prepare_inputs(frame, floats, predictions=floats, task="regression")
    floats[:], integers[:] = 0, 0
    assert decode_columns(inputs.table) == [list(range(6))] * 2
    assert (
        inputs.targets.true_values.tolist()
        == inputs.targets.predicted_values.tolist()
        == [*range(6)]
    )


def test_polars_needs_no_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import datetime, polars as pl
from xi_widgets.inputs.prepare import prepare_inputs
frame = pl.DataFrame({"t": ["a", None, "b"], "n": [1, None, 2], "f": [0.5, 1, 2], "y": list("pqp"),
    "d": [datetime.date(2020, 1, 1)] * 3, "b": [True, None, False]}, strict=False)
frame = frame.with_columns(c=pl.col("t").cast(pl.Categorical))
print(*prepare_inputs(frame, "y", lambda rows: pl.Series(list("ppq"))).table.kinds)
assert "sklearn" not in sys.modules
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert process.stdout.strip() == "categorical numeric numeric date categorical categorical"


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        (np.empty((0, 3)), ValueError, "no rows"),
        (pd.DataFrame(index=[1, 2]), ValueError, "no columns"),
        (pd.DataFrame([[1, 2, 3]], columns=list("aba")), ValueError, "duplicate column names: 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), ValueError, "duplicate column names: 'a'"),
        ([[1, 2], [3]], ValueError, "different lengths"),
        (np.zeros((2,) * 5), ValueError, "stack of images"),
        (pd.DataFrame({"tags": [[1], [2]]}), TypeError, "'tags' holds lists"),
        (pl.DataFrame({"tags": [[1], [2]]}), TypeError, "'tags' holds lists"),
        (np.array([[1j]]), TypeError, "complex"),
        ("wine.csv", TypeError, "read_csv"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
        (None, TypeError, "holds no rows"),
    ],
)
def test_invalid_table_raises(table, error, message):
    with pytest.raises(error, match=message):
        read_table(table)


def test_feature_names_must_match_column_count():
    assert read_table(np.eye(2), feature_names=np.array(["a", "b"])).names.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="1 names, but X has 2 columns"):
        read_table(np.eye(2), feature_names=["a"])
