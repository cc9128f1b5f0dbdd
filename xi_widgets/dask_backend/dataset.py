"""The counting pass over a Dask collection, and the cache of its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np

from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.core.binning.grid import BlockCells, Grid
from xi_widgets.core.binning.quantile_sketch import (
    Sketch,
    assign_cell_codes,
    measure_cells,
    merge_cells,
)
from xi_widgets.core.counting.backend import IntegerStatistics, RowStatistic
from xi_widgets.core.counting.targets import Targets
from xi_widgets.dask_backend.reader import EncodedPartition, PartitionReader
from xi_widgets.dask_backend.sample import MIN_SAMPLE_ROWS
from xi_widgets.utils.arrays import Array, Floats, Ints
from xi_widgets.utils.cache import LRUCache
from xi_widgets.utils.limits import check_table_size

_MAX_SAMPLE_CODES = 1 << 24


@dataclass(frozen=True, eq=False)
class CountTables:
    """Each feature's grid, the sums on its fine cells, and the fine cells of sampled rows."""

    grids: list[Grid]
    sums: dict[RowStatistic, list[Floats]]
    sample_targets: Targets
    sample_codes: list[Ints]


@dataclass(frozen=True, eq=False)
class _PartitionCounts:
    """The cells, sums and sampled rows of one or more partitions.

    Statistics return from workers as copies, so `sums` and `totals` are lists in the order of the
    statistics.
    """

    cells: list[BlockCells]
    sums: list[list[Floats]]
    totals: list[Floats]
    sample_targets: Targets
    sample_codes: list[Ints]


@dataclass(eq=False)
class DaskDataset:
    """The state that all feature selections of one collection share.

    `sample` has the rows whose sampling key is below `sample_threshold`. `statistics` are summed
    by cell in every counting pass.
    """

    reader: PartitionReader
    sketches: Sequence[Sketch]
    integer_statistics: Sequence[IntegerStatistics | None]
    sample: Targets
    sample_threshold: float
    row_count: int
    statistics: list[RowStatistic] = field(default_factory=list)
    totals: dict[RowStatistic, Floats] = field(default_factory=dict)
    _preset_tables: CountTables | None = None
    _other_tables: LRUCache = field(default_factory=lambda: LRUCache(4))

    @property
    def sample_fraction(self) -> float:
        return self.sample.row_count / self.row_count

    def count_presets(
        self, k: int, statistics: Sequence[RowStatistic], total_statistics: Sequence[RowStatistic]
    ) -> None:
        """Count `k` and every preset K in one pass."""
        self.statistics = list(dict.fromkeys(statistics))
        grids = self._build_grids(sorted({1, *PRESET_K_VALUES, k}))
        self._preset_tables = self.count_cells(grids, self.statistics, total_statistics)

    def get_tables(self, k: int) -> CountTables:
        """Return cached tables that support `k`, counting them in one pass if there are none."""
        if self._preset_tables and all(grid.supports_k(k) for grid in self._preset_tables.grids):
            return self._preset_tables
        return self._other_tables.get_or_compute(
            k, lambda: self.count_cells(self._build_grids([k]), self.statistics)
        )

    def count_cells(
        self,
        grids: Sequence[Grid],
        statistics: Sequence[RowStatistic],
        total_statistics: Sequence[RowStatistic] = (),
    ) -> CountTables:
        """Sum `statistics` by fine cell, and `total_statistics` over all rows, in one pass."""
        cells = [grid.fine_cells for grid in grids]
        for statistic in statistics:
            check_table_size(
                sum(len(c.row_counts) for c in cells), statistic(self.sample).class_count
            )
        max_sample_rows = max(MIN_SAMPLE_ROWS, _MAX_SAMPLE_CODES // len(self.sketches))
        fraction = min(self.sample_fraction, max_sample_rows / self.row_count)
        function = partial(_count_partition, cells, statistics, total_statistics, fraction)
        counts = self.reader.map_reduce(function, _merge_counts, "Counting")
        self.totals |= dict(zip([*statistics, *total_statistics], counts.totals, strict=True))
        return CountTables(
            [
                replace(grid, fine_cells=fine)
                for grid, fine in zip(grids, counts.cells, strict=True)
            ],
            dict(zip(statistics, counts.sums, strict=True)),
            counts.sample_targets,
            counts.sample_codes,
        )

    def _build_grids(self, k_values: Sequence[int]) -> list[Grid]:
        return [sketch.build_grid(k_values) for sketch in self.sketches]


def _count_partition(
    feature_cells: Sequence[BlockCells],
    statistics: Sequence[RowStatistic],
    total_statistics: Sequence[RowStatistic],
    sample_fraction: float,
    partition: EncodedPartition,
) -> _PartitionCounts:
    """Return the partition's sums by fine cell, its totals, and its sampled rows."""
    codes, measured = [], []
    for feature, cells in enumerate(feature_cells):
        column = partition.read_column(feature)
        codes.append(assign_cell_codes(column, cells))
        measured.append(measure_cells(column, codes[-1], cells))
    sums, totals = [], []
    for statistic in statistics:
        values = statistic(partition.targets)
        totals.append(values.compute_totals())
        sums.append(
            [values.sum_by_code(c, len(m.row_counts)) for c, m in zip(codes, measured, strict=True)]
        )
    totals += [statistic(partition.targets).compute_totals() for statistic in total_statistics]
    sample = np.flatnonzero(partition.sampling_keys < sample_fraction)
    sample_targets = partition.targets.take_encoded_rows(sample)
    return _PartitionCounts(measured, sums, totals, sample_targets, [c[sample] for c in codes])


def _merge_counts(results: Sequence[_PartitionCounts]) -> _PartitionCounts:
    return _PartitionCounts(
        [merge_cells(cells) for cells in zip(*(r.cells for r in results), strict=True)],
        [_add_tables(sums) for sums in zip(*(r.sums for r in results), strict=True)],
        _add_tables([result.totals for result in results]),
        results[0].sample_targets.append_rows([result.sample_targets for result in results[1:]]),
        [np.concatenate(codes) for codes in zip(*(r.sample_codes for r in results), strict=True)],
    )


def _add_tables(table_lists: Sequence[list[Floats]]) -> list[Array]:
    return [reduce(np.add, tables) for tables in zip(*table_lists, strict=True)]
