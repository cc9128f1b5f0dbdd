"""Every ranking algorithm gives the cells of the reference definition."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tests import reference
from xi_widgets.core.binning import dispatch, ranking
from xi_widgets.core.binning.blocks import DenseBlock, make_sparse_blocks
from xi_widgets.utils import tuning

FLOATS = st.floats(-1e12, 1e12) | st.sampled_from([0.0, -0.0, 0.5, np.nan, np.inf, -np.inf])
# Each algorithm's module, and values that select it. A fraction rules out counting.
ALGORITHMS = {
    "rank_by_counting": (dispatch, st.integers(-5, 5).map(float) | st.just(np.nan), 1.0),
    "rank_by_buckets": (dispatch, FLOATS, 0.5),
    "rank_by_comparing": (dispatch, FLOATS, 0.5),
    "rank_by_sorting": (dispatch, FLOATS, 0.5),
    "_rank_sparse_entries": (ranking, FLOATS, 0.5),
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(data=st.data(), k=st.integers(1, 12), is_weighted=st.booleans())
def test_ranking_algorithm_equals_reference(algorithm, data, k, is_weighted):
    module, elements, first_value = ALGORITHMS[algorithm]
    values = np.array([first_value, *data.draw(st.lists(elements, min_size=12, max_size=80))])
    is_weighted &= algorithm != "rank_by_comparing"
    weights = np.random.default_rng(k).integers(1, 6, len(values)) if is_weighted else None
    block = DenseBlock(values[None])
    if module is ranking:
        (block,) = make_sparse_blocks(sparse.csc_array(values[:, None]))
    function, rankings = getattr(module, algorithm), []

    def record_ranking(*arguments):
        rankings.append(function(*arguments))
        return rankings[-1]

    with (
        patch.object(module, algorithm, record_ranking),
        patch.multiple(
            tuning,
            MIN_BUCKETING_ROWS=0 if algorithm == "rank_by_buckets" else np.inf,
            MIN_BUCKETING_ROWS_PER_CELL=0,
            MIN_ROWS_PER_BUCKET=1,
            MAX_SORTED_FRACTION=1,
            MAX_COMPARISON_CELLS=25 if algorithm == "rank_by_comparing" else 0,
        ),
    ):
        _, cell_codes = dispatch.bin_block(block, weights / 10 if is_weighted else None, [k])

    assert [result is not None for result in rankings] == [True]
    expected = reference.assign_cells(values.tolist(), k, weights.tolist() if is_weighted else None)
    np.testing.assert_array_equal(
        pd.factorize(cell_codes.get_column(0))[0], pd.factorize(pd.Series(expected))[0]
    )
