"""The one object through which an exported panel reads anything but scores."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, override

import numpy as np

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.results.cell_tables import QUANTILES, PooledCells, sum_by_cell
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.export_policy.features import PublishedCells, build_published_cells
from xi_widgets.results.export_policy.outcomes import (
    find_withheld_entries,
    is_publishable,
    merge_outcome_cells,
    select_score_edges,
)
from xi_widgets.results.export_policy.partition import MIN_ROW_COUNT, is_large_enough
from xi_widgets.results.export_policy.slices import (
    build_published_slice_cells,
    compute_part_codes,
    select_publishable_masks,
)
from xi_widgets.results.export_policy.target import (
    TargetBins,
    find_named_classes,
    find_pool_majority_class,
    has_rare_predictions,
)
from xi_widgets.results.performance.outcomes import count_cell_outcomes
from xi_widgets.results.slices.cells import SliceCells
from xi_widgets.results.source import Source
from xi_widgets.results.words import count_word_rows
from xi_widgets.utils.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class ExportPolicy(Disclosure):
    """The `Disclosure` of an exported page, which withholds what describes too few rows.

    `features` is keyed by name, so it serves both a dataset and a selection of its features.
    """

    features: Mapping[Hashable, PublishedCells]
    named_classes: tuple[int, ...]
    pool_majority_class: int | None
    target_bins: Mapping[Source, TargetBins]
    min_cell_row_count: int
    has_profiles: bool
    profile_sources: tuple[Source, ...]

    @classmethod
    def from_context(
        cls, context: AnalysisContext, features: Sequence[int], k_values: Sequence[int]
    ) -> Self:
        """The policy for publishing `features` at the context's K and at each K of `k_values`."""
        is_numeric = context.task.is_numeric
        # A median needs `MIN_ROW_COUNT` rows on each side.
        min_row_count = MIN_ROW_COUNT * (2 if is_numeric else 1)
        # The page opens at the context's K, and findings describe cells at `DEFAULT_K`.
        k_values = list(dict.fromkeys([context.settings.k, DEFAULT_K, *sorted(k_values)]))
        cells = build_published_cells(context, features, k_values, min_row_count)
        named_classes = find_named_classes(context)
        target_bins: dict[Source, TargetBins] = {
            source: TargetBins.from_context(context, source)
            for source in (context.sources if is_numeric else ())
        }
        has_enough_rows = is_large_enough(cells[0].atoms.weight_moments.sum(axis=0), min_row_count)
        return cls(
            {context.feature_names[entry.feature]: entry for entry in cells},
            named_classes,
            find_pool_majority_class(context),
            target_bins,
            min_row_count,
            bool(has_enough_rows and (is_numeric or named_classes)),
            (Source.DATA,) if has_rare_predictions(context, named_classes) else context.sources,
        )

    @property
    @override
    def allows_row_values(self) -> bool:
        return False

    @property
    @override
    def allows_profiles(self) -> bool:
        return self.has_profiles

    @override
    def allows_count(self, row_count: int) -> bool:
        return not 0 < row_count < MIN_ROW_COUNT

    @override
    def allows_class(self, class_index: int) -> bool:
        return class_index in self.named_classes

    @override
    def select_features(self, dataset: Dataset, features: Ints) -> Ints:
        return features[dataset.feature_names[features].isin(list(self.features))]

    @override
    def get_pool_majority_class(self) -> int | None:
        return self.pool_majority_class

    @override
    def allows_cells(self, dataset: Dataset, feature: int, first: int, last: int) -> bool:
        return self.has_profiles and self._format_run(dataset, feature, first, last) is not None

    @override
    def format_condition(self, dataset: Dataset, feature: int, first: int, last: int) -> str | None:
        name, kind = self._format_run(dataset, feature, first, last), dataset.kinds[feature]
        assert name is not None, "format_condition requires cells that allows_cells accepts"
        return None if kind == "categorical" else f"({name})" if kind == "group" else name

    @override
    def pool_cells(self, context: AnalysisContext, feature: int) -> PooledCells:
        cells = self.features[context.feature_names[feature]]
        names, cell_of_atom = cells.get_cells(context.settings.k)
        tables: dict[str, Floats] = {
            source: context.select_class(cells.tables[source]) for source in self.profile_sources
        }
        return self.restrict_cells(sum_by_cell(names, cell_of_atom, cells.atoms.row_counts, tables))

    @override
    def restrict_cells(self, cells: PooledCells) -> PooledCells:
        return cells._replace(
            tables={source: cells.tables[source] for source in self.profile_sources},
            value_sums={
                s: bins.sum_values(cells.tables[s]) for s, bins in self.target_bins.items()
            },
        )

    @override
    def allows_sets(self, weight_moments: Floats) -> bool:
        return self.has_profiles and bool(is_publishable(weight_moments).all())

    @override
    def select_score_edges(self, weight_moments: Floats) -> list[int]:
        return select_score_edges(weight_moments)

    @override
    def find_withheld_entries(self, weight_moments: Floats) -> Bools:
        return find_withheld_entries(weight_moments)

    @override
    def group_outcome_cells(
        self, context: AnalysisContext, feature: int
    ) -> tuple[list[str], Ints] | None:
        if not self.has_profiles:
            return None
        cells = self.features[context.feature_names[feature]]
        outcomes = count_cell_outcomes(context.replace_settings(k=cells.k), feature)
        return merge_outcome_cells(cells, outcomes)

    @override
    def compute_quantiles(
        self, context: AnalysisContext, source: Source, table: Floats, row_counts: Ints
    ) -> Floats:
        return self.target_bins[source].compute_quantiles(table, row_counts, np.array(QUANTILES))

    @override
    def get_slice_cells(self, dataset: Dataset, feature: int) -> SliceCells | None:
        name = dataset.feature_names[feature]
        # `select_slices` needs every row, which a Dask backend does not hold.
        is_allowed = (
            self.has_profiles and Source.MODEL in self.profile_sources and dataset.backend.has_rows
        )
        if not is_allowed or name not in self.features:
            return None
        return build_published_slice_cells(self.features[name], name)

    @override
    def select_slices(
        self, dataset: Dataset, masks: Sequence[Bools], is_included: Bools
    ) -> list[int]:
        if not masks:
            return []
        part_codes = [compute_part_codes(each, each.partition) for each in self.features.values()]
        weights = dataset.backend.targets.weights
        return select_publishable_masks(
            masks, is_included, part_codes, weights, self.min_cell_row_count
        )

    def _format_run(self, dataset: Dataset, feature: int, first: int, last: int) -> str | None:
        """Return the published name of cells `first` to `last` at `DEFAULT_K`; None if withheld."""
        cells = self.features.get(dataset.feature_names[feature])
        return cells.format_run(DEFAULT_K, first, last) if cells else None


def find_near_constant_features(dataset: Dataset) -> Bools:
    """Return a mask of the features with 1 to `MIN_ROW_COUNT` - 1 rows outside their largest cell.

    The score of such a feature alone reveals those rows' target. A word is also masked if fewer
    than `MIN_ROW_COUNT` rows hold it, even none: its name comes from the text of other rows.
    """
    cells = dataset.backend.get_cells(DEFAULT_K)
    other_row_counts = dataset.backend.row_count - np.maximum.reduceat(
        cells.row_counts, cells.offsets[:-1]
    )
    is_near_constant = np.asarray((other_row_counts > 0) & (other_row_counts < MIN_ROW_COUNT))
    if dataset.inputs.table.text_name is None:
        return is_near_constant
    return np.asarray(is_near_constant | (count_word_rows(dataset) < MIN_ROW_COUNT))
