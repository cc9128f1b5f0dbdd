"""Count tables over the joint cells of features, from each row's cell codes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from xi_widgets.core.binning.joint import search_joint_k
from xi_widgets.core.counting.backend import CountBackend, RowStatistic
from xi_widgets.core.counting.pair_binning import bin_pairs, map_pair_batches
from xi_widgets.core.counting.pair_tables import (
    FeaturePairs,
    PairSample,
    compute_pair_tables,
    count_occupied_cells,
)
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.sparse_table import SparseCountTable
from xi_widgets.utils.arrays import Ints


def count_joint_rows(
    backend: CountBackend,
    k: int,
    strata: Sequence[Ints | slice],
    statistics: Sequence[RowStatistic],
) -> list[SparseCountTable]:
    """Return each stratum's count table over the joint cells of all features of `backend`."""
    codes, _ = search_joint_k(
        lambda lower_k: (backend.get_cell_codes(lower_k, f) for f in range(backend.feature_count)),
        k,
    )
    row_values = [statistic(backend.targets) for statistic in statistics]
    return [
        SparseCountTable.from_flat_indices(
            codes[rows], [values.take_rows(rows) for values in row_values]
        )
        for rows in strata
    ]


def map_pair_rows[R](
    function: Callable[[list[PairSample], Ints], R],
    backend: CountBackend,
    k: int,
    pairs: tuple[Ints, Ints],
    strata: Sequence[Ints | slice],
    statistics: Sequence[RowStatistic],
) -> Iterator[tuple[int, Ints, list[R]]]:
    """`CountBackend.map_pairs`, given the rows of each stratum."""
    row_values = [statistic(backend.targets) for statistic in statistics]
    values_by_stratum = [[values.take_rows(rows) for values in row_values] for rows in strata]
    class_count = sum(values.class_count for values in row_values)
    for binned in bin_pairs(backend, k, *pairs):
        codes_by_stratum = [np.ascontiguousarray(binned.codes[:, rows]) for rows in strata]
        count_batch = partial(
            _count_batch,
            function,
            binned.codes,
            list(zip(codes_by_stratum, values_by_stratum, strict=True)),
        )
        yield (
            binned.k,
            binned.pair_indices,
            map_pair_batches(
                count_batch, binned.pairs, backend.row_count, class_count, len(strata)
            ),
        )


def _count_batch[R](
    function: Callable[[list[PairSample], Ints], R],
    codes: Ints,
    strata: list[tuple[Ints, list[RowValues]]],
    batch: FeaturePairs,
) -> R:
    """Count the pairs of `batch` in each stratum, and return `function` of the tables."""
    stratum_tables = [
        PairSample(compute_pair_tables(stratum_codes, batch, row_values), stratum_codes, row_values)
        for stratum_codes, row_values in strata
    ]
    cell_counts = (
        count_occupied_cells(codes, batch)
        if len(stratum_tables) > 1
        else np.diff(stratum_tables[0].pair_tables.offsets)
    )
    return function(stratum_tables, cell_counts)
