"""Count tables for every feature, at any K."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.binning.blocks import Block
from xi_widgets.core.binning.grid import BlockCells, Grid
from xi_widgets.core.binning.joint import JointBlock
from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.core.counting.cross_tables import CodeMapping
from xi_widgets.core.counting.pair_tables import PairSample
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.sparse_table import SparseCountTable
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints, compute_offsets, concatenate_offsets
from xi_widgets.utils.cache import LRUCache

type RowStatistic = Callable[[Targets], RowValues]


class FeatureCells:
    """The cells of every feature at one K, concatenated. `offsets` delimits the features."""

    def __init__(self, blocks: Sequence[BlockCells]) -> None:
        self._blocks = blocks
        self._block_offsets = compute_offsets(np.array([len(b.offsets) - 1 for b in blocks]))
        self.offsets = concatenate_offsets([b.offsets for b in blocks])
        self.row_counts: Ints = np.concatenate([b.row_counts for b in blocks])
        self.is_missing: Bools = np.concatenate([b.is_missing for b in blocks])
        self.is_pool: Bools = np.concatenate(
            [np.zeros_like(b.is_missing) if b.is_pool is None else b.is_pool for b in blocks]
        )

    def get_slice(self, feature: int) -> slice:
        """Return the slice of the concatenated cells that belongs to `feature`."""
        return slice(self.offsets[feature], self.offsets[feature + 1])

    def get_bounds(self, feature: int) -> tuple[Array, Array]:
        """The lowest and the highest stored value in each of a feature's cells."""
        index, column = locate_feature(self._block_offsets, feature)
        block = self._blocks[index]
        cells = slice(block.offsets[column], block.offsets[column + 1])
        return block.min_values[cells], block.max_values[cells]


@dataclass(frozen=True, eq=False)
class StratumCounts:
    """The tables of one stratum over its non-empty cells, which `cell_indices` lists."""

    cell_indices: Ints
    row_counts: Ints
    get_table: Callable[[RowStatistic], Floats]
    nulls: dict[RowStatistic, PermutationNull]


@dataclass(frozen=True, eq=False)
class RowSample:
    """The targets of uniformly sampled rows, and a function from a feature to their cells."""

    targets: Targets
    get_codes: Callable[[int], Ints]


@dataclass(frozen=True)
class IntegerStatistics:
    """The non-missing values of a feature that holds only integers."""

    row_count: int
    distinct_count: int
    is_sorted: bool


@dataclass(frozen=True)
class PrefetchPlan:
    """The statistics that will be summed by cell, and those summed only over all rows."""

    cell_statistics: Sequence[RowStatistic]
    total_statistics: Sequence[RowStatistic]


class CountBackend(ABC):
    """Count tables over `row_count` rows and `feature_count` features, wherever they are stored.

    `targets` cover all rows or a uniform sample. `has_rows` says whether `take_rows`,
    `get_cell_codes`, `get_block` and `get_column` are supported.
    """

    has_rows: bool

    def __init__(
        self, targets: Targets, row_count: int, block_feature_counts: Sequence[int]
    ) -> None:
        self.targets = targets
        self.row_count = row_count
        self.feature_count = sum(block_feature_counts)
        self._block_offsets = compute_offsets(np.array(block_feature_counts))
        self._cells = LRUCache(4)
        self._tables = LRUCache(6)
        self._nulls = LRUCache(6)
        self._strata = LRUCache(2)
        self._expects_several_k = False

    def expect_several_k(self) -> None:
        """Declare that several preset K will be requested, so that one binning may serve all."""
        self._expects_several_k = True

    def get_cells(self, k: int) -> FeatureCells:
        return self._cells.get_or_compute(
            k, lambda: FeatureCells([grid.get_cells(k) for grid in self._get_grids(k)])
        )

    def get_table(self, k: int, statistic: RowStatistic) -> Floats:
        """Return the read-only (cell_count, class_count) sums of `statistic` for all features."""

        def build_table() -> Floats:
            parts = [grid.merge_table(k, sums) for grid, sums in self._get_fine_sums(k, statistic)]
            if sum(part.size for part in parts) > tuning.MAX_ENTRIES_CACHED_FOR_SEVERAL_K:
                self._tables.evict(lambda key: key[0] != k)
            table = parts[0] if len(parts) == 1 else np.concatenate(parts)
            table.flags.writeable = False
            self._share_table(k, statistic, table)
            return table

        return self._tables.get_or_compute((k, statistic), build_table)

    def _share_table(self, k: int, statistic: RowStatistic, table: Floats) -> None:  # noqa: B027
        """Replace cached fine-cell sums that `table` duplicates by views of it, if supported."""

    def get_feature_table(
        self, k: int, feature: int, statistic: RowStatistic, group_indices: Ints | None = None
    ) -> Floats:
        """Return one feature's sums of `statistic` by cell, or by the cells' `group_indices`."""
        table = self.get_table(k, statistic)[self.get_cells(k).get_slice(feature)]
        if group_indices is None:
            return table
        sums = np.zeros((group_indices.max() + 1, table.shape[1]))
        np.add.at(sums, group_indices, table)
        return sums

    def pool_identifiers(self) -> CountBackend:
        """Return the backend in which each identifier's one-row cells are pooled, or this one."""
        return self

    def get_null(self, statistic: RowStatistic, seed: int) -> PermutationNull:
        """Return the cached distribution of the sums of `statistic` under row permutation."""
        return self._nulls.get_or_compute(
            (statistic, seed), lambda: self._build_null(statistic, seed)
        )

    def get_strata(
        self, k: int, given: tuple[int, ...], statistics: tuple[RowStatistic, ...], seed: int
    ) -> list[StratumCounts]:
        """Every feature's tables within each stratum of the given features."""
        key = (k, given, statistics, seed)
        return self._strata.get_or_compute(key, lambda: self._count_strata(*key))

    def split_for_streaming(self, k: int) -> Sequence[Callable[[], CountBackend]]:
        """Return one backend factory per batch of features, or () if streaming saves no memory.

        Streaming applies where the tables of all features would be about as large as the rows.
        It is offered once, before anything is counted: a second request suggests that more
        will follow, so the tables are cached from then on.
        """
        return ()

    @abstractmethod
    def require_rows(self, operation: str) -> Self:
        """Return this backend, or raise an error that names `operation` unless it `has_rows`."""

    @abstractmethod
    def prefetch(self, k: int, create_plan: Callable[[], PrefetchPlan]) -> None:
        """Count the plan's statistics now, if a later pass over the rows would be expensive."""

    @abstractmethod
    def get_row_sample(self, k: int) -> RowSample:
        """The targets and cells of all rows, or of a bounded sample."""

    @abstractmethod
    def get_integer_statistics(self, feature: int) -> IntegerStatistics | None:
        """Summarise a numeric feature's values; None unless it has some and all are integers."""

    @abstractmethod
    def count_joint_cells(
        self, k: int, features: Ints, given: tuple[int, ...], statistics: Sequence[RowStatistic]
    ) -> list[SparseCountTable]:
        """The joint cells of `features`, in each stratum of the `given` features."""

    def map_pairs[R](
        self,
        function: Callable[[list[PairSample], Ints], R],
        k: int,
        pairs: tuple[Ints, Ints],
        given: tuple[int, ...],
        statistics: Sequence[RowStatistic],
    ) -> Iterator[tuple[int, Ints, list[R]]]:
        """Call `function` on batches of pairs, with their tables by stratum and their cell counts.

        For each K at which any pair is binned, this yields K, those pairs' indices, and the
        results. In the tables, features are numbered among those that occur in `pairs`.
        """
        features = np.union1d(*pairs)
        first, second = (np.searchsorted(features, side) for side in pairs)
        return self._map_pairs(function, k, features, (first, second), given, statistics)

    @abstractmethod
    def _map_pairs[R](
        self,
        function: Callable[[list[PairSample], Ints], R],
        k: int,
        features: Ints,
        pairs: tuple[Ints, Ints],
        given: tuple[int, ...],
        statistics: Sequence[RowStatistic],
    ) -> Iterator[tuple[int, Ints, list[R]]]:
        """As `map_pairs`, where `pairs` are indices into `features`."""

    @abstractmethod
    def iterate_cross_tables(self, k: int, mappings: Sequence[CodeMapping]) -> Iterator[Ints]:
        """Yield the row counts by code of each pair, in the order of `itertools.combinations`."""

    @abstractmethod
    def reduce_rows[R](
        self,
        function: Callable[[CodedRows], R],
        combine: Callable[[Sequence[R]], R],
        k: int,
        given: tuple[int, ...],
        given_k: int,
    ) -> R:
        """Apply `function` to each partition of the rows, and `combine` several results.

        Cells are those at `k`, and strata those of the `given` features at `given_k`.
        """

    @abstractmethod
    def choose_joint_k(self, k: int, features: Ints) -> int:
        """Return the K at which `count_joint_cells` bins `features`."""

    @abstractmethod
    def compute_totals(self, statistic: RowStatistic) -> Floats:
        """Return the sum of `statistic` over all rows."""

    @abstractmethod
    def select_features(self, features: Ints) -> CountBackend:
        """Return a backend with the same rows and only these features."""

    @abstractmethod
    def take_rows(self, row_indices: Ints) -> CountBackend:
        """Return a backend over these rows only, with every feature binned again."""

    @abstractmethod
    def get_cell_codes(self, k: int, feature: int) -> Ints:
        """Return each row's cell index within the feature."""

    @abstractmethod
    def get_block(self, feature: int) -> Block | JointBlock:
        """The feature's rows, as a block of one column."""

    def get_column(self, feature: int) -> tuple[Array, Bools]:
        """Return the feature's stored values and its missing-value mask."""
        return self.get_block(feature).get_column(0)

    @abstractmethod
    def _count_strata(
        self, k: int, given: tuple[int, ...], statistics: tuple[RowStatistic, ...], seed: int
    ) -> list[StratumCounts]:
        """Return the uncached result of `get_strata`."""
        ...

    @abstractmethod
    def _get_grids(self, k: int) -> list[Grid]:
        """Return each block's grid, which supports `k`."""
        ...

    @abstractmethod
    def _get_fine_sums(self, k: int, statistic: RowStatistic) -> list[tuple[Grid, Floats]]:
        """Return each block's fine-cell sums with their grid, which another thread may replace."""

    @abstractmethod
    def _build_null(self, statistic: RowStatistic, seed: int) -> PermutationNull: ...


def locate_feature(block_offsets: Ints, feature: int) -> tuple[int, int]:
    """The block that holds a feature, and the feature's column in it."""
    index = int(np.searchsorted(block_offsets, feature, side="right")) - 1
    return index, int(feature - block_offsets[index])
