"""Count tables of feature pairs, summed over partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from xi_widgets.core.binning.grid import Grid
from xi_widgets.core.binning.joint import has_enough_rows, iter_decreasing_k
from xi_widgets.core.counting.backend import RowStatistic
from xi_widgets.core.counting.pair_tables import (
    FeaturePairs,
    PairSample,
    PairTables,
    count_pairs_sparse,
)
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.sparse_table import SparseCountTable
from xi_widgets.core.counting.targets import concatenate_row_values
from xi_widgets.dask_backend.dataset import DaskDataset
from xi_widgets.dask_backend.reader import EncodedPartition
from xi_widgets.utils.arrays import Bools, Ints
from xi_widgets.utils.limits import check_table_size

# While a pair's K is undecided, one pass also counts lower values, up to this many table entries.
_MAX_PASS_ENTRIES = 1 << 23


@dataclass(frozen=True, eq=False)
class _Candidate:
    """The pairs, at `pair_indices`, whose final K may be `k`."""

    k: int
    grids: list[tuple[int, Grid]]
    pair_indices: Ints
    pairs: FeaturePairs


@dataclass(frozen=True, eq=False)
class _PairCounts:
    """Each candidate's tables and cell codes of the sampled rows, and those rows' values."""

    tables: list[SparseCountTable]
    sample_codes: list[Ints]
    sample_values: list[RowValues]


def count_pairs(
    dataset: DaskDataset,
    features: Sequence[int],
    k: int,
    pairs: tuple[Ints, Ints],
    statistics: Sequence[RowStatistic],
) -> Iterator[tuple[int, Ints, PairSample]]:
    """Yield each K that is final for some pairs, those pairs' indices, and their tables."""
    k_values = list(iter_decreasing_k(k))
    is_pending = np.ones(len(pairs[0]), dtype=bool)
    width = sum(statistic(dataset.sample).class_count for statistic in statistics)
    while is_pending.any():
        candidates = _plan_pass(dataset, features, k_values, pairs, is_pending.copy(), width)
        function = partial(_count_partition, candidates, statistics, dataset.sample_fraction)
        counts = dataset.reader.map_reduce(function, _merge_counts, "Counting pairs")
        for candidate, occupied, codes in zip(
            candidates, counts.tables, counts.sample_codes, strict=True
        ):
            tables = PairTables.from_sparse_table(candidate.pairs, occupied)
            is_dense_enough = has_enough_rows(dataset.row_count, np.diff(tables.offsets))
            is_final = is_dense_enough | (candidate.k == k_values[-1])
            final = np.flatnonzero(is_final & is_pending[candidate.pair_indices])
            if len(final):
                is_pending[candidate.pair_indices[final]] = False
                result = PairSample(tables.take_pairs(final), codes, counts.sample_values)
                yield candidate.k, candidate.pair_indices[final], result
        k_values = k_values[k_values.index(candidates[-1].k) + 1 :]


def _plan_pass(
    dataset: DaskDataset,
    features: Sequence[int],
    k_values: list[int],
    feature_pairs: tuple[Ints, Ints],
    is_pending: Bools,
    width: int,
) -> list[_Candidate]:
    """Select what the next pass counts. A pair is omitted below a K that is certain to be final."""
    candidates: list[_Candidate] = []
    entry_count, row_count = 0, dataset.row_count
    for k in k_values:
        grids = [(feature, dataset.sketches[feature].build_grid([k])) for feature in features]
        pairs = FeaturePairs(
            *feature_pairs, np.array([len(grid.get_cells(k).row_counts) for _, grid in grids])
        )
        min_occupied = np.maximum(pairs.cell_counts[pairs.first], pairs.cell_counts[pairs.second])
        is_feasible = has_enough_rows(row_count, min_occupied) | (k == k_values[-1])
        indices = np.flatnonzero(is_pending & is_feasible)
        cell_count = int(np.minimum(pairs.joint_cell_counts[indices], row_count).sum())
        entry_count += cell_count * width
        if candidates and entry_count > _MAX_PASS_ENTRIES:
            break
        check_table_size(cell_count, width)
        if len(indices):
            candidates.append(_Candidate(k, grids, indices, pairs.take_pairs(indices)))
        is_pending &= ~np.asarray(has_enough_rows(row_count, pairs.joint_cell_counts))
        if not is_pending.any():
            break
    return candidates


def _count_partition(
    candidates: Sequence[_Candidate],
    statistics: Sequence[RowStatistic],
    sample_fraction: float,
    partition: EncodedPartition,
) -> _PairCounts:
    """Return the partition's pair tables and sampled cell codes for each of `candidates`."""
    row_values = [statistic(partition.targets) for statistic in statistics]
    sample = np.flatnonzero(partition.sampling_keys < sample_fraction)
    counts = _PairCounts([], [], [values.take_rows(sample) for values in row_values])
    for candidate in candidates:
        dtype = np.min_scalar_type(candidate.pairs.cell_counts.max())
        codes = np.stack(
            [
                partition.compute_codes(*entry, candidate.k).astype(dtype)
                for entry in candidate.grids
            ]
        )
        counts.tables.append(count_pairs_sparse(codes, candidate.pairs, row_values))
        counts.sample_codes.append(codes[:, sample])
    return counts


def _merge_counts(results: Sequence[_PairCounts]) -> _PairCounts:
    return _PairCounts(
        [
            SparseCountTable.merge(tables)
            for tables in zip(*(r.tables for r in results), strict=True)
        ],
        [np.hstack(codes) for codes in zip(*(r.sample_codes for r in results), strict=True)],
        [concatenate_row_values(v) for v in zip(*(r.sample_values for r in results), strict=True)],
    )
