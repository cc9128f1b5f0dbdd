from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats import permutation_moments
from xi_widgets.core.stats.permutation_tests import (
    StratumTable,
    compute_permutation_p_values,
    compute_q_values,
    compute_statistic_and_moments,
)
from xi_widgets.core.stats.standardization import standardize_target
from xi_widgets.utils.arrays import compute_offsets

TEXT_CLASSES = np.repeat(np.arange(8), [46, 81, 162, 189, 31, 12, 50, 19])


def build_tables(row_values, cell_rows, orders, *, ordered=False):
    """One feature for each order of the rows. An order may list only the first cells' rows."""
    cell_rows = np.array(cell_rows)
    starts = compute_offsets(cell_rows)[:-2]
    head = row_values.to_weighted_vectors()[np.array(orders)[:, : cell_rows[:-1].sum()]]
    sums = np.add.reduceat(head, starts, axis=1)
    table = np.concatenate(
        [sums, row_values.compute_totals() - sums.sum(axis=1, keepdims=True)], axis=1
    )
    return StratumTable(
        np.arange(len(table) + 1) * len(cell_rows),
        np.tile(cell_rows, len(table)),
        table.reshape(-1, row_values.class_count),
        standardize_target(
            row_values, row_values.compute_totals(), len(row_values), ordered=ordered
        ),
    )


def draw_permutations(size, count):
    return np.random.default_rng(1).permuted(np.tile(np.arange(size), (count, 1)), axis=1)


def small_outcome(kind, size):
    rng = np.random.default_rng(size)
    labels = np.array([0, 1, 2, 0, 0, 3, 1])[:size]
    values = rng.dirichlet(np.ones(4), size) if "proba" in kind else labels
    return RowValues(values, 4, rng.lognormal(size=size) if "weighted" in kind else None)


@pytest.mark.parametrize("kind", ["labels", "proba", "weighted labels", "weighted proba"])
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("cell_rows", [[1, 2], [2, 1, 1], [2, 3], [1, 2, 3], [1, 1, 2, 3], [2, 5]])
def test_moments_equal_those_of_all_permutations(kind, ordered, cell_rows):
    size = sum(cell_rows)
    orders = list(permutations(range(size)))
    tables = build_tables(small_outcome(kind, size), cell_rows, orders, ordered=ordered)
    statistic, *moments = compute_statistic_and_moments(tables)
    expected = [statistic.mean(), statistic.var(), np.mean((statistic - statistic.mean()) ** 3)]
    np.testing.assert_allclose(np.array(moments)[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("classes", [3, 40])
def test_sum_of_cubes_follows_its_definition(classes, monkeypatch):
    monkeypatch.setattr(permutation_moments, "_CUBE_SAMPLE_SIZE", 500)
    rng = np.random.default_rng(0)
    points = rng.dirichlet(np.full(classes, 0.02), 1200)
    points -= points.mean(axis=0)
    masses = dict.fromkeys((2, 3, 4, 6), np.ones(1200))
    cubes = permutation_moments.compute_vector_invariants(points, masses).cubes[0]
    assert cubes == pytest.approx(
        np.sum((points @ points.T) ** 3), rel=0.05 if classes > 3 else 1e-9
    )


def test_dense_labels_give_pearsons_test():
    row_values = RowValues(np.arange(3000) % 3, 3)
    tables = build_tables(row_values, [500, 1000, 700, 800], draw_permutations(3000, 40))
    pearson = [stats.chi2_contingency(table) for table in tables.table.reshape(40, 4, 3)]
    np.testing.assert_allclose(
        compute_statistic_and_moments(tables)[0], [t.statistic for t in pearson]
    )
    np.testing.assert_allclose(
        compute_permutation_p_values([tables]), [t.pvalue for t in pearson], rtol=0.03
    )


def text_outcome(kind):
    rng = np.random.default_rng(0)
    if kind == "proba":
        return RowValues(0.7 * np.eye(8)[TEXT_CLASSES] + 0.3 * rng.dirichlet(np.ones(8), 590), 8)
    weights = 590 / 8 / np.bincount(TEXT_CLASSES)[TEXT_CLASSES] if kind == "balanced" else None
    return RowValues(TEXT_CLASSES, 8, weights)


@pytest.mark.parametrize("kind", ["labels", "proba", "balanced"])
def test_p_values_are_uniform_over_real_shuffles(kind):
    tables = build_tables(text_outcome(kind), [40, 60, 80, 410], draw_permutations(590, 4000))
    assert stats.kstest(compute_permutation_p_values([tables]), "uniform").statistic < 0.04


@pytest.mark.parametrize("kind", ["labels", "proba", "balanced"])
@pytest.mark.parametrize("ones", [1, 2, 3, 6])
def test_far_tail_holds_for_rare_words(kind, ones):
    orders = np.random.default_rng(ones).integers(590, size=(60_000, ones))
    p = compute_permutation_p_values([build_tables(text_outcome(kind), [ones, 590 - ones], orders)])
    for level in (0.05, 1e-2, 1e-3, 1e-4):
        assert np.sum(p < level) <= stats.binom.ppf(0.99, len(p), level)


@pytest.mark.parametrize("hits", [1, 2, 3])
def test_a_sparse_two_by_two_table_gets_about_fishers_p(hits):
    row_values = RowValues((np.arange(3000) < 60).astype(int), 2)
    order = [*range(hits), *range(100, 103 - hits)]
    p = compute_permutation_p_values([build_tables(row_values, [3, 2997], [order])])[0]
    assert p == pytest.approx(stats.hypergeom.sf(hits - 1, 3000, 60, 3), rel=0.6)


def test_row_sample_gives_nearly_the_same_distribution():
    row_values = RowValues(np.random.default_rng(0).dirichlet([0.5, 1, 2], 40_000), 3)
    whole = build_tables(row_values, [100, 200, 39_700], draw_permutations(40_000, 30))
    target = standardize_target(
        row_values.take_rows(slice(10_000)), row_values.compute_totals(), 40_000, ordered=False
    )
    sampled = StratumTable(whole.offsets, whole.row_counts, whole.table, target)
    np.testing.assert_allclose(
        compute_permutation_p_values([sampled]), compute_permutation_p_values([whole]), atol=0.02
    )


def test_benjamini_hochberg_matches_scipy_and_passes_over_nan():
    p = np.random.default_rng(0).random(200) ** 4
    q = compute_q_values(np.insert(p, 7, np.nan))
    assert np.isnan(q[7])
    np.testing.assert_allclose(np.delete(q, 7), stats.false_discovery_control(p))
