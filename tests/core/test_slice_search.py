"""The slice search's tables, costs and tail bounds, against direct computations."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import hypergeom

from xi_widgets.core.stats.slices.evidence import LossSample
from xi_widgets.core.stats.slices.scan import count_pair_tables
from xi_widgets.core.stats.slices.space import GROUP_COUNT, SearchSpace, create_variable


@pytest.mark.parametrize("variable_count", [2, 5])
def test_pair_tables_equal_direct_sums(variable_count):
    rng = np.random.default_rng(0)
    codes = list(rng.integers(0, GROUP_COUNT, (variable_count, 500), dtype=np.uint8))
    deviations = np.maximum(rng.normal(size=500), -0.3)
    tables = count_pair_tables(codes, deviations, None)
    for first, second in combinations(range(variable_count), 2):
        for table, values in zip(tables, (deviations, 1), strict=True):
            expected = np.zeros((GROUP_COUNT, GROUP_COUNT))
            np.add.at(expected, (codes[first], codes[second]), values)
            np.testing.assert_allclose(table[first, second], expected, atol=1e-12)


def test_priors_of_all_rules_sum_to_one():
    cell_counts = [14, 4, 3]
    variables = {
        index: create_variable(np.arange(420) % count, index == 0, True, np.ones(count, bool))
        for index, count in enumerate(cell_counts)
    }
    cells = np.arange(14)
    conditions = [[(a <= cells) & (cells < b) for a, b in combinations(range(15), 2)]] + [
        [np.array(bits) for bits in product([False, True], repeat=count)]
        for count in cell_counts[1:]
    ]
    space = SearchSpace(variables, 420, feature_count=3, max_depth=2)
    costs = [
        space.compute_cost(dict(zip(indices, masks, strict=True)))
        for depth in (1, 2)
        for indices in combinations(range(3), depth)
        for masks in product(*(conditions[index] for index in indices))
    ]
    assert np.exp(-np.array(costs)).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("error_count", "slice_row_count", "slice_error_count"),
    [(200, 100, 30), (200, 1000, 140), (20, 10, 4), (200, 10, 10), (1000, 1800, 960)],
)
def test_evidence_approximates_hypergeometric_tail(error_count, slice_row_count, slice_error_count):
    index = np.arange(2000)
    is_error = index < error_count
    mask = (index < slice_error_count) | (index >= 2000 - slice_row_count + slice_error_count)
    evidence = LossSample.from_losses(is_error.astype(float), None, None).test_slice(mask)
    tail = hypergeom.sf(slice_error_count - 1, 2000, error_count, slice_row_count)
    assert 0.9 <= np.exp(-evidence) / tail <= 10
