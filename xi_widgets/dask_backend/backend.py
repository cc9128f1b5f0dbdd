"""The `CountBackend` of a Dask collection."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from xi_widgets.core.binning.grid import Grid
from xi_widgets.core.counting.backend import (
    CountBackend,
    IntegerStatistics,
    PrefetchPlan,
    RowSample,
    RowStatistic,
    StratumCounts,
)
from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.core.counting.cross_tables import CodeMapping
from xi_widgets.core.counting.pair_tables import PairSample
from xi_widgets.core.counting.sparse_table import SparseCountTable
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.dask_backend.cross_tables import iterate_cross_tables
from xi_widgets.dask_backend.dataset import DaskDataset
from xi_widgets.dask_backend.pairs import count_pairs
from xi_widgets.dask_backend.strata import (
    choose_joint_k,
    count_joint_cells,
    count_strata,
    reduce_coded_rows,
)
from xi_widgets.utils.arrays import Floats, Ints

_CONDITIONAL_CROSSING = "Crossing features while others are given"


class DaskBackend(CountBackend):
    """A `CountBackend` that counts in passes over the partitions of a Dask collection.

    Feature i is feature `features[i]` of the dataset.
    """

    has_rows = False

    def __init__(self, dataset: DaskDataset, features: Sequence[int] | None = None) -> None:
        self.dataset = dataset
        self.features = list(range(len(dataset.sketches)) if features is None else features)
        super().__init__(dataset.sample, dataset.row_count, [1] * len(self.features))

    def prefetch(self, k: int, create_plan: Callable[[], PrefetchPlan]) -> None:
        plan = create_plan()
        self.dataset.count_presets(k, plan.cell_statistics, plan.total_statistics)

    def compute_totals(self, statistic: RowStatistic) -> Floats:
        if statistic not in self.dataset.totals:
            self.dataset.count_cells([], [], [statistic])
        return self.dataset.totals[statistic]

    def select_features(self, features: Ints) -> DaskBackend:
        return DaskBackend(self.dataset, [self.features[feature] for feature in features])

    def get_row_sample(self, k: int) -> RowSample:
        tables = self.dataset.get_tables(k)

        def get_codes(feature: int) -> Ints:
            index = self.features[feature]
            codes: Ints = tables.grids[index].map_fine_cells(k)[tables.sample_codes[index]]
            return codes

        return RowSample(tables.sample_targets, get_codes)

    def get_integer_statistics(self, feature: int) -> IntegerStatistics | None:
        return self.dataset.integer_statistics[self.features[feature]]

    def count_joint_cells(
        self, k: int, features: Ints, given: tuple[int, ...], statistics: Sequence[RowStatistic]
    ) -> list[SparseCountTable]:
        if given:
            self.require_rows(_CONDITIONAL_CROSSING)
        return [
            count_joint_cells(self.dataset, self.select_features(features).features, k, statistics)
        ]

    def _map_pairs[R](
        self,
        function: Callable[[list[PairSample], Ints], R],
        k: int,
        features: Ints,
        pairs: tuple[Ints, Ints],
        given: tuple[int, ...],
        statistics: Sequence[RowStatistic],
    ) -> Iterator[tuple[int, Ints, list[R]]]:
        if given:
            self.require_rows(_CONDITIONAL_CROSSING)
        selected = self.select_features(features).features
        for pair_k, indices, tables in count_pairs(self.dataset, selected, k, pairs, statistics):
            yield pair_k, indices, [function([tables], np.diff(tables.pair_tables.offsets))]

    def reduce_rows[R](
        self,
        function: Callable[[CodedRows], R],
        combine: Callable[[Sequence[R]], R],
        k: int,
        given: tuple[int, ...],
        given_k: int,
    ) -> R:
        grids = list(zip(self.features, self._get_grids(k), strict=True))
        given_features = [self.features[feature] for feature in given]
        return reduce_coded_rows(self.dataset, function, combine, grids, k, given_features, given_k)

    def choose_joint_k(self, k: int, features: Ints) -> int:
        return choose_joint_k(self.dataset, self.select_features(features).features, k)

    def iterate_cross_tables(self, k: int, mappings: Sequence[CodeMapping]) -> Iterator[Ints]:
        grids = dict(zip(self.features, self._get_grids(k), strict=True))
        mappings = [replace(each, feature=self.features[each.feature]) for each in mappings]
        return iterate_cross_tables(self.dataset.reader, grids, k, mappings)

    def require_rows(self, operation: str) -> NoReturn:
        raise create_rows_error(operation)

    def take_rows(self, rows: Ints) -> NoReturn:
        self.require_rows("Selecting rows")

    def get_cell_codes(self, k: int, feature: int) -> NoReturn:
        self.require_rows("Assigning single rows to cells")

    def get_block(self, feature: int) -> NoReturn:
        self.require_rows("Reading a feature's values")

    def _count_strata(
        self, k: int, given: tuple[int, ...], statistics: tuple[RowStatistic, ...], seed: int
    ) -> list[StratumCounts]:
        grids = list(zip(self.features, self._get_grids(k), strict=True))
        given_features = [self.features[feature] for feature in given]
        return count_strata(self.dataset, given_features, grids, k, statistics, seed)

    def _get_grids(self, k: int) -> list[Grid]:
        grids = self.dataset.get_tables(k).grids
        return [grids[feature] for feature in self.features]

    def _get_fine_sums(self, k: int, statistic: RowStatistic) -> list[tuple[Grid, Floats]]:
        tables = self.dataset.get_tables(k)
        if statistic not in tables.sums:
            tables.sums.update(self.dataset.count_cells(tables.grids, [statistic]).sums)
        return [(tables.grids[f], tables.sums[statistic][f]) for f in self.features]

    def _build_null(self, statistic: RowStatistic, seed: int) -> PermutationNull:
        return PermutationNull(
            statistic(self.targets), seed, self.row_count, self.compute_totals(statistic)
        )


def create_rows_error(operation: str) -> ValueError:
    """Return the error for an `operation` that needs the rows in memory."""
    return ValueError(
        f"{operation} needs the rows in memory, and these are in a Dask collection. Explain "
        "a sample for it, such as X.sample(frac=0.01).compute()."
    )
