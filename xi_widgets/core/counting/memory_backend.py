"""Count tables from rows held in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import combinations, pairwise
from typing import Self

import numpy as np

from xi_widgets.core.binning.blocks import Block, DenseBlock
from xi_widgets.core.binning.cell_codes import CellCodes, DenseCellCodes
from xi_widgets.core.binning.dispatch import bin_block
from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.core.binning.grid import Grid
from xi_widgets.core.binning.joint import (
    JointBlock,
    RankedColumn,
    compute_stratum_codes,
    search_joint_k,
)
from xi_widgets.core.binning.pooling import MAX_UNPOOLED_CELLS, pool_singletons
from xi_widgets.core.counting.backend import (
    CountBackend,
    IntegerStatistics,
    PrefetchPlan,
    RowSample,
    RowStatistic,
    StratumCounts,
    locate_feature,
)
from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.core.counting.cell_tables import sum_by_cell
from xi_widgets.core.counting.cross_tables import CodeMapping, count_cross_table
from xi_widgets.core.counting.joint_tables import count_joint_rows, map_pair_rows
from xi_widgets.core.counting.pair_tables import PairSample
from xi_widgets.core.counting.sparse_table import SparseCountTable
from xi_widgets.core.counting.strata import count_strata
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Floats, Ints, make_chunk_slices, split_rows_by_group
from xi_widgets.utils.cache import LRUCache
from xi_widgets.utils.limits import MAX_TABLE_ENTRIES, check_table_size
from xi_widgets.utils.parallel import map_threads

_MAX_CACHED_GRIDS = 2


@dataclass(frozen=True, eq=False)
class _BinnedBlock:
    """A block's grid, the fine cell of each row, and cached fine-cell sums by statistic."""

    grid: Grid
    cell_codes: CellCodes
    sums: LRUCache = field(default_factory=lambda: LRUCache(8))

    @cached_property
    def pooled(self) -> _BinnedBlock | None:
        """This categorical block with its identifiers pooled, or None if it has none."""
        assert isinstance(self.cell_codes, DenseCellCodes)
        pooled = pool_singletons(self.grid, self.cell_codes)
        return None if pooled is None else _BinnedBlock(*pooled)

    def select_feature(self, column: int) -> _BinnedBlock:
        """Return the binning of one column of this dense block."""
        grid = self.grid.select_feature(column)
        codes = self.cell_codes.get_column(column) - int(self.cell_codes.offsets[column])
        return _BinnedBlock(grid, DenseCellCodes(grid.fine_cells.offsets, codes[None]).downcast())


class MemoryBackend(CountBackend):
    """Bins each block of features on first use, and caches its grids and sums.

    `share` is that of `PermutationNull`: below 1 if the rows are a subset of a dataset's.
    """

    has_rows = True

    def __init__(
        self, blocks: Sequence[Block | JointBlock], targets: Targets, share: float = 1
    ) -> None:
        super().__init__(targets, targets.row_count, [block.feature_count for block in blocks])
        self.blocks = tuple(blocks)
        self._binned_blocks: list[list[_BinnedBlock]] = [[] for _ in blocks]
        self._has_streamed = False
        self._share = share

    def expect_several_k(self) -> None:
        super().expect_several_k()
        if self._pooled_backend:
            self._pooled_backend.expect_several_k()

    def pool_identifiers(self) -> MemoryBackend:
        return self._pooled_backend or self

    @cached_property
    def _pooled_backend(self) -> MemoryBackend | None:
        """A backend that shares this one's caches, except those of blocks with an identifier."""
        if self.row_count <= MAX_UNPOOLED_CELLS:
            return None
        indices = [
            index
            for index, block in enumerate(self.blocks)
            if isinstance(block, DenseBlock) and block.categorical
        ]
        pooled = map_threads(lambda i: self._get_binned_block(i, 1).pooled, indices, "Sorting")
        if not any(pooled):
            return None
        backend = MemoryBackend(self.blocks, self.targets, self._share)
        backend._nulls, backend._binned_blocks = self._nulls, list(self._binned_blocks)
        for index, binned in zip(indices, pooled, strict=True):
            if binned:
                backend._binned_blocks[index] = [binned]
        return backend

    def get_feature_table(
        self, k: int, feature: int, statistic: RowStatistic, group_indices: Ints | None = None
    ) -> Floats:
        pooled = self._pooled_backend
        if pooled is None:
            return super().get_feature_table(k, feature, statistic, group_indices)
        cells = pooled.get_cells(k)
        if not cells.is_pool[cells.get_slice(feature)].any():
            return pooled.get_feature_table(k, feature, statistic, group_indices)
        codes, row_values = self.get_cell_codes(k, feature), statistic(self.targets)
        if group_indices is not None:
            codes = group_indices.take(codes)
        check_table_size(int(codes.max()) + 1, row_values.class_count)
        return row_values.sum_by_code(codes, int(codes.max()) + 1)

    def compute_totals(self, statistic: RowStatistic) -> Floats:
        return statistic(self.targets).compute_totals()

    def require_rows(self, operation: str) -> Self:
        return self

    def prefetch(self, k: int, create_plan: Callable[[], PrefetchPlan]) -> None:
        """Do nothing, since in-memory rows are counted on demand."""

    def get_row_sample(self, k: int) -> RowSample:
        return RowSample(self.targets, partial(self.get_cell_codes, k))

    def get_integer_statistics(self, feature: int) -> IntegerStatistics | None:
        values, is_missing = self.get_column(feature)
        values = values[~is_missing]
        if not len(values) or not np.array_equal(values.round(), values):
            return None
        is_sorted = bool((values[1:] >= values[:-1]).all())
        return IntegerStatistics(len(values), len(np.unique(values)), is_sorted)

    def count_joint_cells(
        self, k: int, features: Ints, given: tuple[int, ...], statistics: Sequence[RowStatistic]
    ) -> list[SparseCountTable]:
        strata = self.get_stratum_rows(k, given)
        return count_joint_rows(self.select_features(features), k, strata, statistics)

    def _map_pairs[R](
        self,
        function: Callable[[list[PairSample], Ints], R],
        k: int,
        features: Ints,
        pairs: tuple[Ints, Ints],
        given: tuple[int, ...],
        statistics: Sequence[RowStatistic],
    ) -> Iterator[tuple[int, Ints, list[R]]]:
        strata = self.get_stratum_rows(k, given)
        selected = self.select_features(features) if len(features) < self.feature_count else self
        return map_pair_rows(function, selected, k, pairs, strata, statistics)

    def get_stratum_rows(self, k: int, given: tuple[int, ...]) -> Sequence[Ints | slice]:
        """Return the row indices of each stratum, or one slice if no feature is `given`."""
        if not given:
            return [slice(None)]
        return split_rows_by_group(
            compute_stratum_codes(self.rank_member_columns(given), k, self.row_count)
        )

    def split_for_streaming(self, k: int) -> Sequence[Callable[[], CountBackend]]:
        cell_count = min(k + 1, self.row_count)
        # A cell's bounds and row count take as much memory as five more classes.
        entries_per_feature = cell_count * (sum(self._get_class_counts()) + 5)
        if (
            self._has_streamed
            or any(self._binned_blocks)
            or not all(isinstance(b, DenseBlock) and not b.categorical for b in self.blocks)
            or self.row_count * self.feature_count < tuning.MIN_STREAMED_VALUES
            or self.row_count
            >= min(
                tuning.MAX_STREAMED_ROWS_PER_ENTRY * entries_per_feature,
                tuning.MIN_ROWS_FOR_PRESETS,
            )
            or cell_count * self.feature_count * max(self._get_class_counts()) > MAX_TABLE_ENTRIES
        ):
            return ()
        self._has_streamed = True
        return [
            partial(MemoryBackend, [block.slice_features(part.start, part.stop)], self.targets)
            for block in self.blocks
            for part in make_chunk_slices(
                block.feature_count, entries_per_feature, tuning.BLOCK_VALUES
            )
        ]

    def _count_strata(
        self, k: int, given: tuple[int, ...], statistics: tuple[RowStatistic, ...], seed: int
    ) -> list[StratumCounts]:
        stratum_codes = compute_stratum_codes(self.rank_member_columns(given), k, self.row_count)
        binned_blocks = [(binned.grid, binned.cell_codes) for binned in self._get_binned_blocks(k)]
        row_values = {statistic: statistic(self.targets) for statistic in statistics}
        return count_strata(k, binned_blocks, stratum_codes, row_values, seed)

    def rank_member_columns(self, features: Sequence[int]) -> list[RankedColumn]:
        """Return the columns of `get_member_columns`, prepared for binning at any K."""
        return [
            RankedColumn(column, self.targets.weights)
            for column in self.get_member_columns(features)
        ]

    def get_member_columns(self, features: Sequence[int]) -> list[Block]:
        """Return each feature as a one-column block. A group gives one block per member."""
        blocks = [self.get_block(feature) for feature in features]
        return [*(b.members if isinstance(b, JointBlock) else [b]) for b in blocks]

    def select_features(self, features: Ints) -> MemoryBackend:
        selected = MemoryBackend(
            [self.get_block(int(feature)) for feature in features], self.targets, self._share
        )
        selected._nulls = self._nulls
        for new_index, feature in enumerate(features):
            index, column = locate_feature(self._block_offsets, int(feature))
            block, cached = self.blocks[index], self._binned_blocks[index]
            if block.feature_count == 1:  # Its cached grids and sums can be shared.
                selected._binned_blocks[new_index] = cached
            elif isinstance(block, DenseBlock):
                selected._binned_blocks[new_index] = [
                    each.select_feature(column) for each in cached if len(each.grid.cell_starts) > 1
                ]
        return selected

    def take_rows(self, row_indices: Ints) -> MemoryBackend:
        return MemoryBackend(
            [block.take_rows(row_indices) for block in self.blocks],
            self.targets.take_rows(row_indices),
            self._share * len(row_indices) / self.row_count,
        )

    def reduce_rows[R](
        self,
        function: Callable[[CodedRows], R],
        combine: Callable[[Sequence[R]], R],
        k: int,
        given: tuple[int, ...],
        given_k: int,
    ) -> R:
        stratum_codes: Ints = np.zeros(self.row_count, np.uint8)
        if given:
            columns = self.rank_member_columns(given)
            stratum_codes = compute_stratum_codes(columns, given_k, self.row_count)
        return function(CodedRows(self.targets, stratum_codes, partial(self.get_cell_codes, k)))

    def choose_joint_k(self, k: int, features: Ints) -> int:
        selected, indices = self.select_features(features), range(len(features))
        return search_joint_k(
            lambda lower: (selected.get_cell_codes(lower, i) for i in indices), k
        )[1]

    def iterate_cross_tables(self, k: int, mappings: Sequence[CodeMapping]) -> Iterator[Ints]:
        get_cell_codes = partial(self.get_cell_codes, k)
        codes = {each: each.compute_codes(get_cell_codes, self.get_column) for each in mappings}
        for a, b in combinations(mappings, 2):
            yield count_cross_table(codes[a], codes[b], (a.code_count, b.code_count))

    def get_cell_codes(self, k: int, feature: int) -> Ints:
        index, column = locate_feature(self._block_offsets, feature)
        binned = self._get_binned_block(index, k)
        fine_to_cell = binned.grid.map_fine_cells(k)
        first_cell = fine_to_cell[binned.grid.fine_cells.offsets[column]]
        codes: Ints = (fine_to_cell - first_cell).take(binned.cell_codes.get_column(column))
        return codes

    def get_block(self, feature: int) -> Block | JointBlock:
        index, column = locate_feature(self._block_offsets, feature)
        return self.blocks[index].slice_features(column, column + 1)

    def _get_grids(self, k: int) -> list[Grid]:
        return [binned.grid for binned in self._get_binned_blocks(k)]

    def _get_fine_sums(self, k: int, statistic: RowStatistic) -> list[tuple[Grid, Floats]]:
        blocks = self._get_binned_blocks(k)
        get_row_values = cache(lambda: statistic(self.targets))

        def get_sums(binned: _BinnedBlock) -> Floats:
            return binned.sums.get_or_compute(
                statistic, lambda: sum_by_cell(binned.cell_codes, get_row_values())
            )

        if pending := [binned for binned in blocks if statistic not in binned.sums]:
            check_table_size(len(self.get_cells(k).row_counts), get_row_values().class_count)
            # A few long columns share the cores more evenly by rows than by column.
            splits_by_rows = (
                self.row_count >= tuning.MIN_ROWS_FOR_EAGER_PRESETS
                and len(pending) < tuning.MAX_THREADS
            )
            if not splits_by_rows:
                map_threads(get_sums, pending, "Counting")
        return [(binned.grid, get_sums(binned)) for binned in blocks]

    def _share_table(self, k: int, statistic: RowStatistic, table: Floats) -> None:
        offsets = self.get_cells(k).offsets[self._block_offsets]
        for binned, (start, stop) in zip(
            self._get_binned_blocks(k), pairwise(offsets), strict=True
        ):
            # Other grids serve only some K, and a view would keep the table of an old K alive.
            if binned.grid.min_unmerged_k <= 1:
                binned.sums.set(statistic, table[start:stop])

    def _build_null(self, statistic: RowStatistic, seed: int) -> PermutationNull:
        return PermutationNull(statistic(self.targets), seed, share=self._share)

    def _get_binned_blocks(self, k: int) -> list[_BinnedBlock]:
        """Return every block's binning that supports `k`, computing missing ones in parallel."""
        indices = range(len(self.blocks))
        unbinned_indices = [
            i for i in indices if not any(c.grid.supports_k(k) for c in self._binned_blocks[i])
        ]
        cell_counts: list[int] = []

        def bin_and_check_size(index: int) -> None:
            grid = self._get_binned_block(index, k).grid
            if k > PRESET_K_VALUES[-1]:
                # At a huge K, the cells alone could fill the memory before any table is made.
                cell_counts.append(len(grid.get_cells(k).row_counts))
                check_table_size(sum(cell_counts), min(self._get_class_counts()))

        map_threads(bin_and_check_size, unbinned_indices, "Sorting")
        return [self._get_binned_block(index, k) for index in indices]

    def _get_binned_block(self, index: int, k: int) -> _BinnedBlock:
        """Return a cached binning of block `index` that supports `k`, or bin it and cache that."""
        for binned in self._binned_blocks[index]:
            if binned.grid.supports_k(k):
                return binned
        block, weights = self.blocks[index], self.targets.weights
        if isinstance(block, JointBlock):
            grid, cell_codes = bin_block(block.bin_jointly(k, weights), weights, [k])
            grid = Grid(grid.fine_cells, {k: np.arange(len(grid.fine_cells.row_counts))})
        else:
            is_only_k = not self._binned_blocks[index] and not self._expects_several_k
            k_values = self._choose_k_values(block, k, is_only_k=is_only_k)
            grid, cell_codes = bin_block(block, weights, k_values)
        binned = _BinnedBlock(
            grid, cell_codes.downcast() if isinstance(cell_codes, DenseCellCodes) else cell_codes
        )
        # Never evict the first grid: it supports the preset K values or the initial K.
        # The list is updated in place, since other backends of these rows share it.
        self._binned_blocks[index][_MAX_CACHED_GRIDS - 1 :] = [binned]
        return binned

    def _choose_k_values(self, block: Block, k: int, *, is_only_k: bool) -> Sequence[int]:
        """Return the K values that a new grid supports: `k`, plus the presets if it is cheap."""
        min_row_count = (
            tuning.MIN_ROWS_FOR_EAGER_PRESETS if is_only_k else tuning.MIN_ROWS_FOR_PRESETS
        )
        stored_count = (
            self.row_count
            if isinstance(block, DenseBlock)
            else block.matrix.nnz // block.feature_count
        )
        is_tall = self.row_count >= min_row_count and stored_count >= max(
            tuning.MIN_STORED_VALUES_FOR_PRESETS,
            tuning.MIN_VALUES_PER_CLASS_FOR_PRESETS * max(self._get_class_counts(), default=0),
        )
        return sorted({*PRESET_K_VALUES, k}) if is_tall else [k]

    def _get_class_counts(self) -> list[int]:
        """Return the number of classes of each of `targets.row_values`."""
        return [values.class_count for values in self.targets.row_values]
