from operator import attrgetter
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests import reference
from xi_widgets.core.binning import blocks as blocks_module
from xi_widgets.core.binning import dispatch
from xi_widgets.core.binning.argsort import argsort_rows
from xi_widgets.core.binning.blocks import DenseBlock, make_dense_blocks, make_sparse_blocks
from xi_widgets.core.binning.bucket_mapper import BucketMapper
from xi_widgets.core.binning.buckets import rank_by_buckets
from xi_widgets.core.binning.dispatch import bin_block, bin_values
from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.core.binning.grid import build_grid
from xi_widgets.core.binning.lookup import search_edges
from xi_widgets.core.binning.ranking import rank_block, rank_by_counting, rank_by_sorting
from xi_widgets.utils import tuning


def make_edge_case_columns(rng, row_count):
    normal = rng.normal(size=row_count)
    columns = [
        normal,
        normal.round(1),
        np.where(rng.random(row_count) < 0.93, 0, np.abs(normal)),
        np.where(rng.random(row_count) < 0.7, 0, normal),
        np.where(rng.random(row_count) < 0.3, np.nan, normal),
        np.where(rng.random(row_count) < 0.3, -np.nan, rng.poisson(3, row_count)),
        np.where(
            rng.random(row_count) < 0.6,
            rng.choice([-np.inf, -0.0, 0.0, 1, np.inf], row_count),
            normal,
        ),
        rng.geometric(0.3, row_count) * 1.0,
        1e9 + rng.integers(0, 50, row_count) * 1e-6,
        np.full(row_count, np.nan),
        np.full(row_count, 2.5),
    ]
    return np.stack(columns, axis=1)


def assert_same_partition(codes, expected):
    assert pd.factorize(codes)[0].tolist() == pd.factorize(pd.Series(expected))[0].tolist()


def assert_matches_reference(block, values, k_values, weights=None, scale=1.0):
    ranking = rank_block(block, None if weights is None else weights * scale)
    grid, starts = build_grid(ranking.value_counts, ranking.get_run_values, k_values)
    cell_codes = ranking.assign_cells(starts)
    for k in k_values:
        cells = grid.get_cells(k)
        for index, column in enumerate(values.T):
            codes = grid.map_fine_cells(k)[cell_codes.get_column(index)]
            weight_list = None if weights is None else weights.tolist()
            assert_same_partition(codes, reference.assign_cells(column.tolist(), k, weight_list))
            feature_cells = slice(*cells.offsets[index : index + 2])
            by_cell = pd.Series(column).groupby(codes)
            assert cells.row_counts[feature_cells].tolist() == by_cell.size().tolist()
            assert cells.is_missing[feature_cells].tolist() == by_cell.min().isna().tolist()
            present = ~cells.is_missing[feature_cells]
            assert (
                cells.min_values[feature_cells][present].tolist() == by_cell.min().dropna().tolist()
            )
            assert (
                cells.max_values[feature_cells][present].tolist() == by_cell.max().dropna().tolist()
            )


@pytest.mark.parametrize("row_count", [1, 2, 7, 60, 240])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("storage", ["dense", "integer", "sparse"])
def test_cells_match_reference(row_count, weighted, storage):
    rng = np.random.default_rng(row_count)
    values = make_edge_case_columns(rng, row_count)
    weights = rng.integers(1, 6, row_count) if weighted else None
    if storage == "integer":
        values = np.clip(values * 3, -20, 20).round()
    if storage == "sparse":
        (block,) = make_sparse_blocks(sparse.csr_array(values))
    else:
        (block,) = make_dense_blocks(values)
    assert_matches_reference(block, values, [1, 2, 3, 7, 10, 25], weights, scale=0.1)
    assert_matches_reference(block, values, [4, 1000], weights, scale=1 / 3)


def test_one_grid_supports_every_preset_k():
    values = make_edge_case_columns(np.random.default_rng(0), 600)[:, :5]
    assert_matches_reference(make_dense_blocks(values)[0], values, PRESET_K_VALUES)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("density", [0.05, 0.2, 0.45])
def test_sparse_block_matches_reference_at_each_k_after_one_sort(density, weighted, monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.normal([-9, 0, 1, 9], size=(600, 4)) * (rng.random((600, 4)) < density)
    values[:400, 1] = np.nan
    weights = rng.integers(1, 6, len(values)) if weighted else None
    sort = Mock(wraps=blocks_module.argsort_by_group)
    monkeypatch.setattr(blocks_module, "argsort_by_group", sort)
    (block,) = make_sparse_blocks(sparse.csr_array(values))
    for k_values in ([10], [25], PRESET_K_VALUES):
        assert_matches_reference(block, values, k_values, weights, scale=0.1)
    sort.assert_called_once()


def test_dominant_value_gets_one_cell_and_capped_mass():
    values = np.concatenate([np.zeros(920), np.arange(1, 81)])
    _, cells = bin_values(values, 10)
    assert cells.row_counts.tolist() == [920, 24, 28, 28]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_integers_keep_their_precision(dtype):
    values = np.iinfo(dtype).max - np.random.default_rng(0).permutation(40).astype(dtype)
    values[0] = 0
    codes, _ = bin_values(values, 4)
    assert_same_partition(codes, reference.assign_cells(values.tolist(), 4))


def test_masked_integers_form_one_last_cell():
    rng = np.random.default_rng(0)
    missing = rng.random((200, 2)) < 0.2
    for values in (rng.integers(-9, 9, (200, 2)), rng.integers(-(10**9), 10**9, (200, 2))):
        assert_matches_reference(
            make_dense_blocks(values, missing)[0], np.where(missing, np.nan, values), [3, 10]
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int8])
def test_argsort_is_exact_where_keys_collide(dtype):
    rng = np.random.default_rng(1)
    close = 1 + rng.integers(0, 4000, (3, 5000)) * 2.0**-52
    values = (close * rng.choice([-100, 1, 100], close.shape)).astype(dtype)
    order, ordered = argsort_rows(values)
    assert np.array_equal(ordered, np.sort(values))
    assert np.array_equal(np.take_along_axis(values, order, axis=1), ordered)
    assert np.array_equal(np.sort(order), np.tile(np.arange(5000), (3, 1)))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(70_000, 5), (30, 12_000), (1, 1)])
def test_blocks_are_an_exact_copy(order, shape):
    values = np.asarray(np.random.default_rng(0).random(shape), order=order)
    blocks = make_dense_blocks(values)
    assert np.array_equal(np.concatenate([block.values for block in blocks]).T, values)
    assert not np.shares_memory(blocks[0].values, values)


def make_long_blocks():
    rng = np.random.default_rng(0)
    row_count = 60_000
    normal = rng.normal(size=row_count)
    outliers = np.where(
        rng.random(row_count) < 0.01,
        rng.choice([-np.inf, np.inf, 1e308, np.nan], row_count),
        normal,
    )
    smooth = np.stack([normal, np.sort(normal), np.exp(normal), normal.round(2), outliers])
    return {
        "smooth": DenseBlock(smooth),
        "float32": DenseBlock(smooth[:4].astype(np.float32)),
        "edge cases": DenseBlock(np.ascontiguousarray(make_edge_case_columns(rng, row_count).T)),
        "skewed": DenseBlock(
            np.stack([np.exp(4 * normal), normal / normal[::-1], normal, outliers])
        ),
        "frequent": DenseBlock(
            np.stack([normal.clip(-1, 1), np.where(outliers[::-1] > 1, -999, normal)])
        ),
        "clustered": DenseBlock(
            np.stack([normal + 1e4 * rng.integers(0, c, row_count) for c in (1, 2, 3)])
        ),
        "frequent integers": DenseBlock(
            2**62 + np.exp(4 * normal[None]).astype(int), normal[None] > 2
        ),
        "few values": DenseBlock(
            rng.choice([0.2, 0.2 + 1e-12, *np.arange(1.5, 40)], (2, row_count))
        ),
        "past 2^53": DenseBlock(
            2**62 + rng.integers(0, 10**7, (2, row_count)), rng.random((2, row_count)) < 0.2
        ),
    }


@pytest.mark.parametrize("name", make_long_blocks())
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k_values", [PRESET_K_VALUES, [1], [2], [7]])
def test_buckets_give_the_cells_of_a_full_sort(name, weighted, k_values):
    block = make_long_blocks()[name]
    weights = np.random.default_rng(1).integers(1, 4, 60_000) / 3 if weighted else None
    assert_same_cells(
        rank_by_buckets(block, weights, k_values), rank_block(block, weights), k_values
    )


def assert_same_cells(first, second, k_values):
    results = []
    for ranking in (first, second):
        grid, starts = build_grid(ranking.value_counts, ranking.get_run_values, k_values)
        fine, present = grid.fine_cells, ~grid.fine_cells.is_missing
        codes = ranking.assign_cells(starts).codes
        results.append(
            [
                codes,
                fine.row_counts,
                fine.min_values[present],
                fine.max_values[present],
                *grid.cell_starts.values(),
            ]
        )
    for actual, expected in zip(*results, strict=True):
        assert np.array_equal(actual, expected)


def test_buckets_return_none_if_most_values_need_sorting():
    rng = np.random.default_rng(0)
    clusters = rng.normal(size=(1, 60_000)) + 1e9 * rng.integers(0, 5, 60_000)
    assert rank_by_buckets(DenseBlock(clusters), None, PRESET_K_VALUES) is None


@pytest.mark.parametrize("name", ["skewed", "frequent", "clustered"])
def test_skew_frequent_values_and_clusters_need_little_sorting(name):
    block = make_long_blocks()[name]
    assert rank_by_buckets(block, None, [10]).value_counts.offsets[-1] < block.values.size / 10


@pytest.mark.parametrize("seed", range(40))
def test_buckets_are_exact_on_any_mixture(seed, monkeypatch):
    rng, row_count = np.random.default_rng(seed), 30_000
    with np.errstate(over="ignore"):
        values = np.sinh(rng.normal(size=(3, row_count)) * rng.choice([0.1, 3, 200], (3, 1)))
        values = values.clip(-1e290, 1e290).round(rng.choice([0, 2, 12]))
        values += rng.choice([0, 5, 1e9], (3, 1))
        values += rng.choice([0, 0, 1e4, -1e60]) * rng.integers(0, 3, row_count)
        for frequent_value in rng.choice(
            [0, -0.0, 1e-320, 5, -999, np.inf, -1e308, np.nan], seed % 6
        ):
            values[rng.random((3, row_count)) < rng.choice([0.01, 0.03, 0.4], (3, 1))] = (
                frequent_value
            )
        block = DenseBlock(values.astype(rng.choice([np.float32, np.float64])))
    buckets = BucketMapper.fit(block.values, 2000).transform(block.values).astype(int)
    assert (np.diff(np.take_along_axis(buckets, block.values.argsort(), axis=1)) >= 0).all()
    assert np.array_equal(buckets == 1999, np.isnan(block.values))
    k_values = [[10], [3, 40], PRESET_K_VALUES][seed % 3]
    monkeypatch.setattr(tuning, "MAX_SORTED_FRACTION", 1)
    assert_same_cells(rank_by_buckets(block, None, k_values), rank_block(block, None), k_values)


@pytest.mark.parametrize(
    "kind", ["normal", "float32", "ties", "outliers", "codes", "huge", "close"]
)
def test_search_edges_equals_searchsorted(kind):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=50_000)
    values = {
        "normal": normal,
        "float32": normal.astype(np.float32),
        "ties": np.where(normal < 1, 0, normal.round(2)),
        "outliers": np.append(normal**9, [np.inf, -np.inf, 1e308, -1e308]),
        "codes": rng.integers(0, 100, 50_000, dtype=np.int8),
        "close": normal.round() + rng.integers(0, 3, 50_000) * 1e-12,
        "huge": 2**62 + rng.integers(0, 5000, 50_000),
    }[kind]
    edges = np.unique(np.append(rng.choice(values, 200), values[-4:]))
    expected = np.searchsorted(edges, values, side="right")
    np.testing.assert_array_equal(search_edges(edges, values), expected)


def assert_binning_equals_full_sort(block, weights, k_values):
    grid, cell_codes = bin_block(block, weights, k_values)
    ranking = rank_by_sorting(block, weights)
    expected, starts = build_grid(ranking.value_counts, ranking.get_run_values, k_values)
    expected_codes = ranking.assign_cells(starts)
    for k in k_values:
        cells, expected_cells = grid.get_cells(k), expected.get_cells(k)
        for name in ("offsets", "row_counts", "is_missing"):
            assert np.array_equal(getattr(cells, name), getattr(expected_cells, name))
        for name in ("min_values", "max_values"):
            assert np.array_equal(
                *(getattr(c, name)[~expected_cells.is_missing] for c in (cells, expected_cells))
            )
        for column in range(block.feature_count):
            assert np.array_equal(
                grid.map_fine_cells(k)[cell_codes.get_column(column)],
                expected.map_fine_cells(k)[expected_codes.get_column(column)],
            )


@pytest.mark.parametrize("row_count", [1, 2, 9, 300, 14_000, 45_000])
@pytest.mark.parametrize(
    "k_values", [[1], [2], [10], [25], [3, 10], PRESET_K_VALUES, [400], [10**6]]
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("use_buckets", [False, True])
def test_selected_algorithm_equals_full_sort(
    row_count, k_values, weighted, use_buckets, monkeypatch
):
    monkeypatch.setattr(tuning, "MIN_BUCKETING_ROWS", 0 if use_buckets else np.inf)
    monkeypatch.setattr(tuning, "MIN_BUCKETING_ROWS_PER_CELL", 0)
    monkeypatch.setattr(tuning, "MAX_SORTED_FRACTION", 1)
    monkeypatch.setattr(tuning, "MAX_COMPARISON_CELLS", 0)
    buckets, sorting = Mock(wraps=rank_by_buckets), Mock(wraps=rank_by_sorting)
    monkeypatch.setattr(dispatch, "rank_by_buckets", buckets)
    monkeypatch.setattr(dispatch, "rank_by_sorting", sorting)
    rng = np.random.default_rng(row_count)
    values = np.ascontiguousarray(make_edge_case_columns(rng, row_count).T)
    weights = rng.integers(1, 4, row_count) / 3 if weighted else None
    assert_binning_equals_full_sort(DenseBlock(values), weights, k_values)
    assert (buckets.called, sorting.called) == (use_buckets, not use_buckets)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("span", [2, 127, 30_000])
@pytest.mark.parametrize("at_maximum", [False, True])
def test_integers_are_counted_at_the_limits_of_their_dtype(dtype, span, at_maximum):
    rng = np.random.default_rng(0)
    is_float = dtype[0] == "f"
    min_value, max_value = (
        (1 - 2**23, 2**23 - 1) if is_float else attrgetter("min", "max")(np.iinfo(dtype))
    )
    min_value, max_value = max(min_value, 1 - 2**62), min(max_value, 2**62 - 1)
    span = min(span, max_value - min_value)
    values = rng.integers(0, span + 1, (3, 40_000)) + (
        max_value - span if at_maximum else min_value
    )
    values, missing = values.astype(dtype), rng.random(values.shape) < 0.1
    block = (
        DenseBlock(np.where(missing, np.nan, values)) if is_float else DenseBlock(values, missing)
    )
    assert rank_by_counting(block, None)
    assert_binning_equals_full_sort(block, None, [7])


def test_one_fraction_in_the_last_chunk_rules_out_counting():
    values = np.arange(600_000.0)[None] % 5
    values[0, -2:] = np.nan, 2.5
    assert bin_values(values[0], 10)[1].min_values[:-1].tolist() == [0, 1, 2, 2.5, 3, 4]


def test_fill_value_of_missing_integers_does_not_affect_cells():
    rng = np.random.default_rng(0)
    values = rng.integers(1, 10**9, (2, 60_000))
    missing = rng.random(values.shape) < 0.3
    assert_binning_equals_full_sort(DenseBlock(np.where(missing, 0, values), missing), None, [10])
