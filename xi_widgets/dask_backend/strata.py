"""Joint cells of several features, and count tables within strata, summed over partitions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, prod
from typing import Self

import numpy as np

from xi_widgets.core.binning.grid import Grid
from xi_widgets.core.binning.joint import choose_stratum_k, has_enough_rows, iter_decreasing_k
from xi_widgets.core.binning.quantile_sketch import Sketch
from xi_widgets.core.counting.backend import RowStatistic, StratumCounts
from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.sparse_table import SparseCountTable
from xi_widgets.core.counting.strata import compute_stratum_share
from xi_widgets.core.counting.targets import concatenate_row_values
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.dask_backend.dataset import DaskDataset
from xi_widgets.dask_backend.reader import EncodedPartition
from xi_widgets.utils.arrays import Floats, Ints, split_rows_by_group
from xi_widgets.utils.limits import check_table_size

# Each partition contributes at least this many rows to the sample for a stratum's chance.
_MIN_STRATUM_SAMPLE_ROWS = 32


@dataclass(frozen=True, eq=False)
class _JointGrid:
    """Features binned at one K, whose joint cells have the same codes in every partition."""

    grids: Mapping[int, Grid]
    k: int

    @classmethod
    def from_sketches(cls, sketches: Mapping[int, Sketch], k: int) -> Self:
        return cls({feature: sketch.build_grid([k]) for feature, sketch in sketches.items()}, k)

    @property
    def shape(self) -> list[int]:
        return [len(grid.get_cells(self.k).row_counts) for grid in self.grids.values()]

    def compute_codes(self, partition: EncodedPartition) -> Ints:
        codes = [partition.compute_codes(f, grid, self.k) for f, grid in self.grids.items()]
        return np.ravel_multi_index(codes, self.shape)


@dataclass(frozen=True, eq=False)
class _StratumTables:
    row_counts: Ints
    tables: list[Floats]
    samples: list[RowValues]


def count_joint_cells(
    dataset: DaskDataset, features: Sequence[int], k: int, statistics: Sequence[RowStatistic]
) -> SparseCountTable:
    """Return the sums of `statistics` in the occupied joint cells of `features`."""
    function = partial(_count_joint_partition, _select_joint_grid(dataset, features, k), statistics)
    return dataset.reader.map_reduce(function, SparseCountTable.merge, "Crossing features")


def count_strata(
    dataset: DaskDataset,
    given: Sequence[int],
    grids: Sequence[tuple[int, Grid]],
    k: int,
    statistics: Sequence[RowStatistic],
    seed: int,
) -> list[StratumCounts]:
    """Count the features in `grids` within each stratum of the `given` features."""
    row_count = dataset.row_count
    joint_grid = _select_stratum_grid(dataset, given, k)
    cell_counts = [len(grid.get_cells(k).row_counts) for _, grid in grids]
    max_width = max(statistic(dataset.sample).class_count for statistic in statistics)
    check_table_size(sum(cell_counts) * min(prod(joint_grid.shape), row_count), max_width)
    function = partial(_count_partition, joint_grid, grids, k, statistics, dataset.sample_fraction)
    strata = dataset.reader.map_reduce(function, _merge_strata, "Counting strata")
    first_feature = slice(cell_counts[0])

    def build_counts(stratum: _StratumTables) -> StratumCounts:
        occupied = np.flatnonzero(stratum.row_counts)
        stratum_rows = int(stratum.row_counts[first_feature].sum())
        tables, nulls = {}, {}
        for statistic, table, sample in zip(
            statistics, stratum.tables, stratum.samples, strict=True
        ):
            tables[statistic] = table[occupied]
            totals = table[first_feature].sum(axis=0)
            share = compute_stratum_share(sample, stratum_rows, row_count)
            nulls[statistic] = PermutationNull(sample, seed, stratum_rows, totals, share)
        return StratumCounts(occupied, stratum.row_counts[occupied], tables.__getitem__, nulls)

    return [build_counts(strata[code]) for code in sorted(strata)]


def choose_joint_k(dataset: DaskDataset, features: Sequence[int], k: int) -> int:
    """Return the K at which `count_joint_cells` bins `features`. It may take a pass."""
    return _select_joint_grid(dataset, features, k).k


def reduce_coded_rows[R](
    dataset: DaskDataset,
    function: Callable[[CodedRows], R],
    combine: Callable[[Sequence[R]], R],
    grids: Sequence[tuple[int, Grid]],
    k: int,
    given: Sequence[int],
    given_k: int,
) -> R:
    """Apply `function` to each partition's `CodedRows`, and `combine` the results.

    This implements `CountBackend.reduce_rows`, where feature i is `grids[i]`.
    """
    stratum_grid = _select_stratum_grid(dataset, given, given_k) if given else None
    apply = partial(_apply_to_coded_rows, function, stratum_grid, grids, k)
    return dataset.reader.map_reduce(apply, combine, "Counting dependent rows")


def _apply_to_coded_rows[R](
    function: Callable[[CodedRows], R],
    stratum_grid: _JointGrid | None,
    grids: Sequence[tuple[int, Grid]],
    k: int,
    partition: EncodedPartition,
) -> R:
    stratum_codes: Ints = np.zeros(partition.targets.row_count, np.uint8)
    if stratum_grid is not None:
        stratum_codes = stratum_grid.compute_codes(partition)
    return function(
        CodedRows(partition.targets, stratum_codes, lambda i: partition.compute_codes(*grids[i], k))
    )


def _select_stratum_grid(dataset: DaskDataset, given: Sequence[int], k: int) -> _JointGrid:
    """Return the joint grid whose cells are the strata of the `given` features."""
    if len(given) > 1:
        return _select_joint_grid(dataset, given, k)
    sketch = dataset.sketches[given[0]]
    given_k = choose_stratum_k(len(sketch.values), k, dataset.row_count)
    return _JointGrid.from_sketches({given[0]: sketch}, given_k)


def _select_joint_grid(dataset: DaskDataset, features: Sequence[int], k: int) -> _JointGrid:
    """The joint grid at the highest K, up to `k`, whose occupied cells have enough rows."""
    sketches = {feature: dataset.sketches[feature] for feature in features}
    max_distinct = max(2, *(len(sketch.values) for sketch in sketches.values()))
    grids = [
        _JointGrid.from_sketches(sketches, lower)
        for lower in iter_decreasing_k(min(k, max_distinct))
    ]
    grids = [grid for grid in grids if prod(grid.shape) < 2**62]
    if not grids:
        raise ValueError(
            "These features have over 2**62 joint cells, the limit on Dask. Name fewer."
        )
    undecided = [g for g in grids[:-1] if not has_enough_rows(dataset.row_count, prod(g.shape))]
    if undecided:
        function = partial(_find_occupied_cells, undecided)
        occupied = dataset.reader.map_reduce(function, _merge_occupied_cells, "Crossing features")
        for grid, cells in zip(undecided, occupied, strict=True):
            if has_enough_rows(dataset.row_count, len(cells)):
                return grid
    return grids[len(undecided)]


def _find_occupied_cells(grids: Sequence[_JointGrid], partition: EncodedPartition) -> list[Ints]:
    return [np.unique(grid.compute_codes(partition)) for grid in grids]


def _merge_occupied_cells(results: Sequence[list[Ints]]) -> list[Ints]:
    return [np.unique(np.concatenate(cells)) for cells in zip(*results, strict=True)]


def _count_joint_partition(
    grid: _JointGrid, statistics: Sequence[RowStatistic], partition: EncodedPartition
) -> SparseCountTable:
    row_values = [statistic(partition.targets) for statistic in statistics]
    return SparseCountTable.from_flat_indices(grid.compute_codes(partition), row_values)


def _count_partition(
    joint_grid: _JointGrid,
    grids: Sequence[tuple[int, Grid]],
    k: int,
    statistics: Sequence[RowStatistic],
    sample_fraction: float,
    partition: EncodedPartition,
) -> dict[int, _StratumTables]:
    """Return the partition's tables and sampled rows, by stratum code."""
    cell_count = 0
    codes = np.empty((len(grids), partition.targets.row_count), dtype=np.int32)
    for feature_codes, (feature, grid) in zip(codes, grids, strict=True):
        feature_codes[:] = partition.compute_codes(feature, grid, k).astype(np.int32) + cell_count
        cell_count += len(grid.get_cells(k).row_counts)
    row_values = [statistic(partition.targets) for statistic in statistics]
    stratum_codes, stratum_indices = np.unique_inverse(joint_grid.compute_codes(partition))

    def count_stratum(rows: Ints) -> _StratumTables:
        row_codes = codes.take(rows, axis=1)
        sample_size = max(_MIN_STRATUM_SAMPLE_ROWS, ceil(sample_fraction * len(rows)))
        sample = rows[np.argsort(partition.sampling_keys[rows])[:sample_size]]
        return _StratumTables(
            np.bincount(row_codes.ravel(), minlength=cell_count),
            [values.take_rows(rows).sum_by_code(row_codes, cell_count) for values in row_values],
            [values.take_rows(sample) for values in row_values],
        )

    strata = map(count_stratum, split_rows_by_group(stratum_indices))
    return dict(zip(stratum_codes.tolist(), strata, strict=True))


def _merge_strata(results: Sequence[dict[int, _StratumTables]]) -> dict[int, _StratumTables]:
    def merge_stratum(code: int) -> _StratumTables:
        parts = [result[code] for result in results if code in result]
        return _StratumTables(
            np.sum([part.row_counts for part in parts], axis=0),
            [np.sum(tables, axis=0) for tables in zip(*(p.tables for p in parts), strict=True)],
            [concatenate_row_values(s) for s in zip(*(p.samples for p in parts), strict=True)],
        )

    return {code: merge_stratum(code) for code in {*result for result in results}}
