"""Bucket tables and the statistics on them, against direct computations from the rows."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from xi_widgets.core.counting.bucket_tables import BucketRequest, CodedRows
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import ClassificationTargets
from xi_widgets.core.dependence import Dependence
from xi_widgets.core.stats.bucket_tests import BucketDeviations
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.core.stats.dependent_chance import compute_dependent_chance
from xi_widgets.core.stats.separations import L1, L2


def count_table(cells, y, clusters, strata=None, max_cell_count=1000, rows=slice(None)):
    request = BucketRequest((0,), (np.bincount(cells),), max_cell_count)
    strata = np.zeros(len(y), int) if strata is None else strata
    y, ones = y[rows], np.ones(len(y))[rows]
    targets = ClassificationTargets.from_arrays(2, np.zeros(len(y), int), None, None, None)
    targets = replace(targets, dependence=Dependence.from_cluster_codes(clusters[rows]))
    return request, request.count_rows(
        CodedRows(targets, strata[rows], lambda _: cells[rows]),
        RowValues(np.column_stack([y, ones]), 2),
        RowValues(np.column_stack([y**2, y, ones]), 3),
    )


def compute_deviations(cells, y, clusters):
    kind = Dependence.from_cluster_codes(clusters).kind
    return BucketDeviations.from_table(count_table(cells, y, clusters)[1], kind)


def test_table_holds_the_sums_by_stratum_cell_and_bucket():
    rng = np.random.default_rng(0)
    cells, strata, clusters = (rng.integers(0, high, 300) for high in (200, 3, 100))
    y = rng.normal(size=300)
    _, table = count_table(cells, y, clusters, strata)
    expected = np.zeros((3, 200, 61))
    np.add.at(expected, (strata, cells, clusters % 61), y)
    np.testing.assert_array_equal(table.keys, np.unique(np.c_[strata, cells], axis=0))
    np.testing.assert_allclose(table.sums[..., 0], expected[*table.keys.T])


@pytest.mark.parametrize("max_cell_count", [40, 1000])
def test_merged_partitions_give_the_table_of_all_rows(max_cell_count):
    rng = np.random.default_rng(0)
    cells = np.unique_inverse(rng.zipf(1.3, 900)).inverse_indices
    arguments = cells, rng.normal(size=900), rng.integers(0, 90, 900), rng.integers(0, 2, 900)
    request, expected = count_table(*arguments, max_cell_count)
    parts = [count_table(*arguments, max_cell_count, slice(i, i + 300))[1] for i in (0, 300, 600)]
    merged = request.merge_tables(parts)
    assert merged.is_complete == expected.is_complete == (max_cell_count == 1000)
    assert 0 in merged.keys[:, 1], "the largest cell is sampled"
    np.testing.assert_array_equal(merged.keys, expected.keys)
    np.testing.assert_allclose(merged.sums, expected.sums, atol=1e-12)
    np.testing.assert_allclose(merged.squares, expected.squares, atol=1e-12)


def test_p_value_approximates_the_enumeration_of_sign_flips():
    rng = np.random.default_rng(0)
    clusters, cells = np.repeat(np.arange(14), 40), np.tile(np.arange(4), 140)
    signs = np.array(list(itertools.product([1, -1], repeat=14)))
    for _ in range(10):
        y = (rng.normal(size=(14, 4)) + 0.25 * np.arange(4))[clusters, cells]
        terms = y.reshape(14, 10, 4).sum(axis=1)
        statistics = np.sum((signs @ (terms - terms.mean(axis=1, keepdims=True))) ** 2, axis=1)
        expected = np.mean(statistics >= statistics[0] - 1e-9)
        p_value = compute_deviations(cells, y, clusters).compute_p_value(np.ones(1), 40)
        assert p_value == pytest.approx(expected, rel=0.15, abs=0.01)


@pytest.mark.parametrize("effect", [0, 0.5, 1.5])
@pytest.mark.parametrize("cell_count", [2, 10])
def test_design_effect_of_repeated_rows_is_the_repeat_count(effect, cell_count):
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(600), 5)
    effects = []
    for _ in range(15):
        cells = rng.integers(0, cell_count, 600)
        y = effect * cells / cells.std() + rng.normal(size=600)
        deviations = compute_deviations(cells[clusters], y[clusters], clusters)
        effects.append(deviations.compute_design_effects())
    assert np.mean(effects) == pytest.approx(5, rel=0.15 if effect < 1 else 0.3)


def test_chance_with_a_design_effect_is_that_of_fewer_rows():
    labels = np.arange(2000) % 5 // 2
    null, distinct_null = (PermutationNull(RowValues(y, 3), 0) for y in (labels, labels[:200]))
    row_counts = np.array([10, 50, 200, 1740])

    def compute_chance(separation, design_effect):
        return compute_dependent_chance(null, separation, row_counts, np.full(4, design_effect))

    np.testing.assert_allclose(compute_chance(L1, 1), null.compute_chance(L1, row_counts))
    np.testing.assert_allclose(compute_chance(L2, 3.7), 3.7 * null.compute_chance(L2, row_counts))
    expected = distinct_null.compute_chance(L1, row_counts // 10)
    np.testing.assert_allclose(compute_chance(L1, 10), expected, rtol=0.04)
