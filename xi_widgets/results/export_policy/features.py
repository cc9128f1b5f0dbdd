"""The published cells of each feature, from count tables alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from xi_widgets.core.counting.cross_tables import CodeMapping
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import Targets
from xi_widgets.results.cell_names import (
    format_cell_names,
    format_joint_names,
    format_majority_name,
    format_pool_name,
)
from xi_widgets.results.cell_tables import MAX_CATEGORIES, get_profile_context
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.export_policy.bounds import RangeBounds
from xi_widgets.results.export_policy.overlap import coarsen_overlaps
from xi_widgets.results.export_policy.partition import (
    MIN_ROW_COUNT,
    AtomTable,
    CategoryPartition,
    Partition,
    RangePartition,
)
from xi_widgets.results.findings.identifiers import find_text_identifiers
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Array, Floats, Ints, compute_offsets
from xi_widgets.utils.cache import LRUCache

_WEIGHT_MOMENTS = "weight_moments"


@dataclass(frozen=True, eq=False)
class PublishedCells:
    """One feature's cells at each K, coarsened for an exported page.

    `edges[k]` holds the first atom of each cell at `k`, then the number of atoms.

    `tables` holds each source's sums by atom, or one row of totals for an identifier, which is
    published as one cell. A group's atoms are its cells at `k` alone.
    """

    dataset: Dataset
    feature: int
    k: int
    atoms: AtomTable
    edges: Mapping[int, Ints]
    tables: Mapping[str, Floats]
    partition: Partition

    @cached_property
    def bounds(self) -> RangeBounds:
        assert isinstance(self.partition, RangePartition)
        return RangeBounds(self.partition, partial(self.dataset.decode, self.feature))

    def get_cells(self, k: int) -> tuple[list[str], Ints]:
        """The names of the cells published for `k`, and each atom's cell."""
        return self._cells_by_k.get_or_compute(k, partial(self._build_cells, k))

    @cached_property
    def _cells_by_k(self) -> LRUCache:
        return LRUCache(len(self.edges))

    def _build_cells(self, k: int) -> tuple[list[str], Ints]:
        partition = self.partition
        if isinstance(partition, CategoryPartition):
            return self._category_names, partition.part_of_atom
        edges = np.append(partition.snap_edges(self.edges[k][:-1]), len(self.atoms.weight_moments))
        cell_of_atom = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        return self.bounds.format_ranges(edges), cell_of_atom

    def format_run(self, k: int, first: int, last: int) -> str | None:
        """The name of cells `first` to `last` at `k`, or None unless they are a union of parts."""
        partition = self.partition
        if k not in self.edges:
            return None
        if isinstance(partition, CategoryPartition):
            is_named = first == last and first in partition.named
            return self._category_names[partition.part_of_atom[first]] if is_named else None
        edges = self.edges[k][[first, last + 1]]
        is_union = np.isin(edges, [*partition.starts, len(self.atoms.weight_moments)]).all()
        return self.bounds.format_ranges(edges)[0] if is_union else None

    def create_code_mapping(self, partition: Partition) -> CodeMapping:
        """The mapping from this feature's rows to the parts of `partition`."""
        is_range = isinstance(partition, RangePartition)
        thresholds = self.atoms.low[1 : self.atoms.present_count] if is_range else None
        return CodeMapping(self.feature, thresholds, partition.part_of_atom)

    @cached_property
    def _category_names(self) -> list[str]:
        """The name of each part of a category partition: the named categories, then any pool."""
        assert isinstance(self.partition, CategoryPartition)
        named, pooled_count = self.partition.named, self.partition.pooled_count
        majority = self.partition.find_pool_majority(self.atoms.row_counts)
        printed = named if majority is None else np.append(named, majority)
        if self.dataset.kinds[self.feature] == "group":
            names = format_joint_names(
                self.dataset, self.k, self.feature, printed, _format_member_cells
            )
        else:
            names = format_cell_names(self.dataset, self.k, self.feature, printed)
        if majority is not None:
            return [*names[:-1], format_majority_name(names[-1])]
        return [*names, format_pool_name(pooled_count, len(named))] if pooled_count else names


def build_published_cells(
    context: AnalysisContext, features: Sequence[int], k_values: Sequence[int], min_row_count: int
) -> list[PublishedCells]:
    """Return the cells of `features` at `k_values`. Earlier values keep more exact edges."""
    dataset, identifiers = context.dataset, find_text_identifiers(context)
    profile_context = get_profile_context(context).replace_settings(label=None)
    sums_by_feature: dict[int, dict[int, _CellSums]] = {feature: {} for feature in features}
    for k in k_values:
        for feature in features:
            if k == k_values[0] or dataset.is_ordered(feature):
                sources = () if identifiers[feature] else context.sources
                sums_by_feature[feature][k] = _read_cell_sums(
                    profile_context.replace_settings(k=k), feature, sources
                )
    results = []
    for feature, sums_by_k in sums_by_feature.items():
        atoms, edges, tables = _split_into_atoms(sums_by_k)
        if identifiers[feature]:
            tables = {s: profile_context.get_null(s).totals[None] for s in context.sources}
        partition: Partition
        if dataset.is_ordered(feature):
            candidates = np.concatenate(list(edges.values())).tolist()
            partition = RangePartition.from_edges(atoms, candidates, min_row_count)
        else:
            max_part_count = 1 if identifiers[feature] else MAX_CATEGORIES
            partition = CategoryPartition.from_weight_moments(
                atoms.weight_moments, min_row_count, max_part_count
            )
            if dataset.kinds[feature] != "group":
                edges = dict.fromkeys(k_values, edges[k_values[0]])
        results.append(
            PublishedCells(dataset, feature, k_values[0], atoms, edges, tables, partition)
        )

    def cross_tabulate(by_index: Mapping[int, Partition]) -> Iterator[Ints]:
        mappings = [results[index].create_code_mapping(each) for index, each in by_index.items()]
        return dataset.backend.iterate_cross_tables(k_values[0], mappings)

    partitions = coarsen_overlaps([cells.partition for cells in results], cross_tabulate)
    return [replace(c, partition=p) for c, p in zip(results, partitions, strict=True)]


def compute_size_terms(targets: Targets) -> RowValues:
    """Return each row's 1, weight and squared weight, whose sums are the weight moments."""
    weights = np.ones(targets.row_count) if targets.weights is None else targets.weights
    return RowValues(weights[:, None] ** np.arange(3), 3)


@dataclass(frozen=True, eq=False)
class _CellSums:
    """One feature's cells at one K. `tables` holds each source's sums and the weight moments."""

    row_offsets: Ints
    low: Array
    high: Array
    has_missing: bool
    tables: dict[str, Floats]


def _read_cell_sums(context: AnalysisContext, feature: int, sources: Sequence[Source]) -> _CellSums:
    cells, backend, k = context.cells, context.backend, context.settings.k
    feature_slice = cells.get_slice(feature)
    row_counts = cells.row_counts[feature_slice]
    tables: dict[str, Floats] = {
        s: backend.get_feature_table(k, feature, context.get_statistic(s)).copy() for s in sources
    }
    if backend.targets.weights is None:
        tables[_WEIGHT_MOMENTS] = np.outer(row_counts, np.ones(3))
    else:
        tables[_WEIGHT_MOMENTS] = backend.get_feature_table(k, feature, compute_size_terms).copy()
    has_missing = bool(cells.is_missing[feature_slice][-1])
    return _CellSums(compute_offsets(row_counts), *cells.get_bounds(feature), has_missing, tables)


def _split_into_atoms(
    sums_by_k: Mapping[int, _CellSums],
) -> tuple[AtomTable, dict[int, Ints], dict[str, Floats]]:
    """The common refinement of the cells, each K's edges in it, and each source's sums."""
    row_offsets = np.unique(np.concatenate([sums.row_offsets for sums in sums_by_k.values()]))
    edges: dict[int, Ints] = {
        k: np.searchsorted(row_offsets, sums.row_offsets) for k, sums in sums_by_k.items()
    }
    first = next(iter(sums_by_k.values()))
    low, high = np.empty((2, len(row_offsets) - 1), dtype=first.low.dtype)
    cumulative = {key: np.zeros((len(row_offsets), t.shape[1])) for key, t in first.tables.items()}
    for k, sums in sums_by_k.items():
        low[edges[k][:-1]], high[edges[k][1:] - 1] = sums.low, sums.high
        for key, table in sums.tables.items():
            cumulative[key][edges[k][1:]] = table.cumsum(axis=0)
    tables: dict[str, Floats] = {
        key: np.diff(table, axis=0).clip(min=0) for key, table in cumulative.items()
    }
    return AtomTable(tables.pop(_WEIGHT_MOMENTS), low, high, first.has_missing), edges, tables


def _format_member_cells(dataset: Dataset, k: int, feature: int) -> list[str]:
    """For each cell of a group's member, its shared value or the rounded range that contains it."""
    names = format_cell_names(dataset, k, feature)
    if not dataset.is_ordered(feature):
        return names
    cells = dataset.backend.get_cells(k)
    weight_moments = np.outer(cells.row_counts[cells.get_slice(feature)], np.ones(3))
    atoms = AtomTable(
        weight_moments,
        *cells.get_bounds(feature),
        bool(cells.is_missing[cells.get_slice(feature)][-1]),
    )
    partition = RangePartition.from_edges(atoms, range(len(weight_moments)), MIN_ROW_COUNT)
    bounds = RangeBounds(partition, partial(dataset.decode, feature))
    ranges = bounds.format_ranges(np.append(partition.starts, len(weight_moments)))
    return [
        names[cell] if cell == atoms.present_count or atoms.is_shared_value(cell) else ranges[part]
        for cell, part in enumerate(partition.part_of_atom.tolist())
    ]
