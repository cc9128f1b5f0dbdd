"""The sketch of a long column is within its stated rank error, and loses no rare value."""

import dask.array as da
import numpy as np
import pytest

import xi_widgets as xw
from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.quantile_sketch import Sketch, assign_cell_codes, measure_cells

ROW_COUNT = 300_005
CAPACITY = 8192
rng = np.random.default_rng(0)
NORMAL = rng.standard_normal(ROW_COUNT)
COLUMNS = {
    "normal": NORMAL.astype(np.float32),
    "sorted": np.sort(NORMAL),
    "periodic": NORMAL + 10 * (np.arange(ROW_COUNT) % 16),
    "zero_inflated": np.maximum(NORMAL, 0),
    "large_integers": rng.integers(2**60, 2**61, ROW_COUNT),
}


def build_sketch(values):
    return Sketch.from_column(DenseBlock(values[None]), None, CAPACITY)


@pytest.mark.parametrize("name", COLUMNS)
def test_ranks_are_within_two_sketch_points(name):
    values = COLUMNS[name]
    sketch = build_sketch(values)
    assert np.isin(sketch.values, values).all()
    assert sketch.weights.sum() == pytest.approx(ROW_COUNT)
    assert not sketch.has_missing
    expected = np.searchsorted(np.sort(values), sketch.values, side="right")
    assert np.abs(np.cumsum(sketch.weights) - expected).max() < 2 * ROW_COUNT / CAPACITY


def test_a_single_nan_is_detected():
    values = NORMAL.copy()
    values[1] = np.nan
    assert build_sketch(values).has_missing


def test_a_column_with_few_distinct_values_is_exact():
    values = NORMAL.round(2)
    values[1] = 0.123
    sketch, expected = build_sketch(values), np.unique(values, return_counts=True)
    np.testing.assert_array_equal((sketch.values, sketch.weights), expected)


@pytest.mark.parametrize("name", ["normal", "large_integers"])
def test_cell_bounds_are_those_of_the_present_values(name):
    values, is_missing = COLUMNS[name].copy(), rng.random(ROW_COUNT) < 0.1
    is_float = values.dtype.kind == "f"
    values[is_missing] = np.nan if is_float else 0
    column = DenseBlock(values[None], None if is_float else is_missing[None])
    cells = Sketch.from_column(column, None, CAPACITY).build_grid([10]).fine_cells
    codes = assign_cell_codes(column, cells)
    measured = measure_cells(column, codes, cells)
    for cell in range(10):
        assert measured.min_values[cell] == values[codes == cell].min()
        assert measured.max_values[cell] == values[codes == cell].max()


@pytest.mark.parametrize("y", [np.median(NORMAL) < NORMAL, NORMAL], ids=["step", "regression"])
def test_scores_of_long_partitions_are_close_to_those_in_memory(y):
    X = np.column_stack([COLUMNS[name] for name in ("normal", "periodic", "zero_inflated")])
    arrays = [da.from_array(values, chunks=160_000) for values in (X, y)]
    actual, expected = (xw.explain(*data, assume_independent=True) for data in (arrays, (X, y)))
    for k in (2, 10, 100):
        scores = [each.at(k=k).scores()["data"].sort_index() for each in (actual, expected)]
        np.testing.assert_allclose(*scores, rtol=0, atol=0.002)
