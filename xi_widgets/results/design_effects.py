"""Design effects and p-values of features on dependent rows, from their bucket tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from math import prod

import numpy as np

from xi_widgets.core.counting.backend import RowStatistic
from xi_widgets.core.counting.bucket_tables import BucketRequest, BucketTable, CodedRows
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.bucket_tests import BucketDeviations
from xi_widgets.core.stats.contrasts import Contrasts, build_class_merger
from xi_widgets.core.stats.dependent_chance import estimate_dependent_chance
from xi_widgets.core.stats.residuals import ResidualStatistic
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import (
    Bools,
    Floats,
    Ints,
    compute_offsets,
    divide_or_zero,
    select_groups,
    sum_groups,
)
from xi_widgets.utils.progress import track_progress

type FeatureSet = tuple[int, ...]

# A design effect from this many cells has an error of about 3%. It must not exceed
# `MAX_UNPOOLED_CELLS`, since a pooled identifier has no design effects by cell.
MAX_TESTED_CELLS = 2048
# Bounds the tables of one pass over the rows to 64 MB.
_MAX_ENTRIES_PER_PASS = 1 << 23
_CACHED_CODE_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class _SetEffect:
    """The consequences of dependent rows for one feature, or one set of crossed features.

    Attributes
    ----------
    by_contrast
        The variance of a cell's mean relative to independent rows.
    label_shares
        By contrast, the share of a drawn label's variance that is due to the source's row values.
        It is 1 for labels. The rest, for probabilities, is independent between rows.
    by_cell
        See `BucketDeviations.compute_relative_effects`; None if unknown.
    relative_error
        Of `by_contrast`.
    p_value
        Of the last feature of the set, given the others.
    is_all_chance
        Whether no cell spans two buckets, so that an effect cannot be told from the buckets' noise.
    """

    by_contrast: Floats
    label_shares: Floats
    by_cell: Floats | None
    relative_error: float
    p_value: float
    is_all_chance: bool


@dataclass(frozen=True, eq=False)
class DesignEffects:
    """The design effects and tests of several features, or sets of crossed features.

    Dependence is ignored where `is_exempt`: for a category that names the clusters, whose test is
    whether they differ, and given such a feature, which leaves only comparisons within clusters.
    """

    contrasts: Contrasts
    effects: Sequence[_SetEffect]
    is_exempt: Bools

    @property
    def p_values(self) -> Floats:
        return np.array([effect.p_value for effect in self.effects])

    def get_noise_factors(self, context: AnalysisContext) -> Floats:
        """Return the factor on the variance of each set's count table."""
        by_contrast = np.array([effect.by_contrast for effect in self.effects])
        return self.contrasts.average_for_separation(by_contrast, context.settings.separation)

    def compute_chance(
        self,
        context: AnalysisContext,
        source: Source,
        xi: Floats,
        cells_by_stratum: Sequence[tuple[Ints, Ints]],
        multiplicities: Sequence[Ints] | None = None,
    ) -> Floats:
        """Return each set's chance, given each stratum's offsets and row counts of the cells.

        `multiplicities` holds each stratum's `CellSizes.multiplicities`, if any cells are pooled.
        """
        separation, strata = context.settings.separation, context.pool_identifiers().get_strata()
        factors = self.contrasts.average_for_separation(
            np.array([1 + (e.by_contrast - 1) * e.label_shares for e in self.effects]), separation
        )
        cell_counts = np.column_stack([np.diff(offsets) for offsets, _ in cells_by_stratum])
        cell_factors = np.concatenate(
            [
                1 + (factor - 1) * (np.ones(count) if effect.by_cell is None else effect.by_cell)
                for effect, factor, count in zip(
                    self.effects, factors, cell_counts.sum(axis=1), strict=True
                )
            ]
        )
        errors = np.array([effect.relative_error for effect in self.effects])
        factor_offsets = compute_offsets(cell_counts.ravel())
        chance, is_invariant = np.zeros(len(xi)), np.ones(len(xi), dtype=bool)
        for index, (offsets, row_counts) in enumerate(cells_by_stratum):
            null, counts = strata[index].get_null(source), cell_counts[:, index]
            cells, _ = select_groups(
                factor_offsets, np.arange(index, cell_counts.size, len(strata))
            )
            repeats = np.ones_like(row_counts) if multiplicities is None else multiplicities[index]
            terms = estimate_dependent_chance(
                null, separation, row_counts // repeats, cell_factors[cells], errors.repeat(counts)
            )
            chance += strata[index].share * sum_groups(terms * repeats, offsets)
            counts = sum_groups(repeats, offsets)
            is_invariant &= (counts == 1) | (counts == null.row_count)
        return np.where(is_invariant | [e.is_all_chance for e in self.effects], xi, chance)


@cache_result(depends_on=("k", "label", "output", "given"))
def get_design_effects(context: AnalysisContext, source: Source) -> DesignEffects:
    """Return the design effects of every feature. The rows must be dependent."""
    if (equivalent := context.merge_equivalent_k()).settings.k != context.settings.k:
        return get_design_effects(equivalent, source)
    features = [(feature,) for feature in range(len(context.feature_names))]
    return compute_design_effects(context, source, features, context.settings.k)


def compute_design_effects(
    context: AnalysisContext, source: Source, feature_sets: Sequence[FeatureSet], k: int
) -> DesignEffects:
    """Return the design effects of the joint cells, at `k`, of each set of features."""
    null, kind = context.get_null(source), context.dependence.kind
    contrasts = Contrasts.from_distribution(
        null.class_distribution, ordered=context.task.is_numeric
    )
    statistic = _ContrastStatistic(
        ClassStatistic(context.get_statistic(source), context.settings.label), contrasts.basis
    )
    ones = np.ones(contrasts.basis.shape[1])
    effects, is_exempt = [], np.zeros(len(feature_sets), dtype=bool)
    tables = iterate_bucket_tables(context, feature_sets, k, statistic, MAX_TESTED_CELLS)
    for index, (features, table) in enumerate(zip(feature_sets, tables, strict=True)):
        deviations = tested = BucketDeviations.from_table(table, kind)
        if len(features) > 1:
            is_exempt[index] = get_design_effects(context, source).is_exempt[[*features]].any()
            tested = BucketDeviations.from_table(table, kind, len(features))
        else:
            is_exempt[index] = _is_exempt(context, features[0], deviations)
        effects.append(
            _SetEffect(ones, ones, None, 0, 0, is_all_chance=False)
            if is_exempt[index]
            else _SetEffect(
                deviations.compute_design_effects(),
                ones if null.row_values.is_labels else _compute_label_shares(table, deviations),
                deviations.compute_relative_effects() if table.is_complete else None,
                deviations.compute_relative_error(),
                tested.compute_p_value(contrasts.test_weights, _get_cluster_size(context)),
                is_all_chance=not deviations.is_replicated,
            )
        )
    return DesignEffects(contrasts, effects, is_exempt)


def _is_exempt(context: AnalysisContext, feature: int, deviations: BucketDeviations) -> bool:
    """Return whether the feature's test ignores the clusters; see `DesignEffects`.

    A numeric feature does not name the clusters: it has one cell per cluster only if they are few.
    """
    is_category = context.dataset.kinds[feature] == "categorical"
    return deviations.kind is DependenceKind.CLUSTERS and (
        deviations.has_nested_strata or (is_category and not deviations.is_replicated)
    )


@cache_result(depends_on=("k", "label"))
def get_residual_design_effects(
    context: AnalysisContext, residuals: ResidualStatistic
) -> tuple[Floats, Floats]:
    """Return each feature's design effects by residual column, and p-value, ignoring `given`.

    If a class is selected, both are those of its column.
    """
    column_count, label = len(residuals.mean), context.settings.label
    merger = np.ones((1, 1))
    if column_count > 1:
        merger = build_class_merger(column_count)
        merger = merger if label is None else np.eye(column_count)[:, [label]]
    basis = divide_or_zero(merger, np.sqrt(residuals.variance @ merger))
    tables = iterate_bucket_tables(
        context.replace_settings(given=()),
        [(feature,) for feature in range(len(context.feature_names))],
        context.settings.k,
        _ContrastStatistic(_ResidualVectors(residuals), basis),
        MAX_TESTED_CELLS,
    )
    feature_count, weights = len(context.feature_names), np.ones(basis.shape[1])
    effects, p_values = np.ones((feature_count, column_count)), np.zeros(feature_count)
    for feature, table in enumerate(tables):
        deviations = BucketDeviations.from_table(table, context.dependence.kind)
        if not _is_exempt(context, feature, deviations):
            effects[feature] += merger @ (deviations.compute_design_effects() - 1)
            p_values[feature] = deviations.compute_p_value(weights, _get_cluster_size(context))
    return effects, p_values


def iterate_bucket_tables(
    context: AnalysisContext,
    feature_sets: Sequence[FeatureSet],
    k: int,
    statistic: RowStatistic,
    max_cell_count: int,
) -> Iterator[BucketTable]:
    """Yield the sums of `statistic` by stratum, joint cell at `k` and bucket, for each set."""
    backend, given, cells = context.backend, context.settings.given, context.backend.get_cells(k)
    requests = [
        BucketRequest(
            features, tuple(cells.row_counts[cells.get_slice(f)] for f in features), max_cell_count
        )
        for features in feature_sets
    ]
    stratum_count = len(context.pool_identifiers().get_strata())
    cell_counts = [
        min(stratum_count * prod(map(len, request.row_counts)), max_cell_count)
        for request in requests
    ]
    column_count = statistic(context.targets.take_encoded_rows(np.arange(1))).class_count
    entry_offsets = np.cumsum([0, *cell_counts]) * context.dependence.kind.bucket_count
    passes = entry_offsets[:-1] * column_count // _MAX_ENTRIES_PER_PASS
    batches = np.split(np.arange(len(requests)), np.flatnonzero(np.diff(passes)) + 1)
    for indices in track_progress(batches, len(batches), "Counting dependent rows"):
        batch = [requests[index] for index in indices]
        yield from backend.reduce_rows(
            partial(_count_tables, batch, statistic),
            partial(_merge_tables, batch),
            k,
            given,
            context.settings.k,
        )


@dataclass(frozen=True)
class ClassStatistic:
    """`statistic`, as class `label` against the rest unless that is None."""

    statistic: RowStatistic
    label: int | None

    def __call__(self, targets: Targets) -> RowValues:
        values = self.statistic(targets)
        return values if self.label is None else values.to_one_vs_rest(self.label)


@dataclass(frozen=True, eq=False)
class _ResidualVectors:
    """A row statistic: each row's residuals, less their overall mean."""

    residuals: ResidualStatistic

    def __call__(self, targets: Targets) -> RowValues:
        vectors = self.residuals.compute_forecasts(targets).residuals.T - self.residuals.mean
        return RowValues(vectors, vectors.shape[1], targets.weights)


@dataclass(frozen=True, eq=False)
class _ContrastStatistic:
    """The contrasts y of `statistic` as [y, 1], from which `BucketDeviations` is built."""

    statistic: RowStatistic
    basis: Floats

    def __call__(self, targets: Targets) -> RowValues:
        values = self.statistic(targets)
        if values.is_labels:
            values = replace(values, unique_vectors=np.eye(values.class_count))
        return values.map_vectors(lambda v: np.column_stack([v @ self.basis, np.ones(len(v))]))


def _count_tables(
    requests: Sequence[BucketRequest], statistic: RowStatistic, rows: CodedRows
) -> list[BucketTable]:
    """Return the `BucketTable` of each request for one partition of the rows."""
    values, squares = statistic(rows.targets), None
    if isinstance(statistic, _ContrastStatistic):
        squares = replace(
            values.map_vectors(lambda vectors: np.hstack([vectors[:, :-1] ** 2, vectors])),
            weights=None if values.weights is None else values.weights**2,
        )
    # Consecutive pairs share features.
    rows = replace(rows, get_codes=lru_cache(_CACHED_CODE_COLUMNS)(rows.get_codes))
    return [request.count_rows(rows, values, squares) for request in requests]


def _merge_tables(
    requests: Sequence[BucketRequest], results: Sequence[list[BucketTable]]
) -> list[BucketTable]:
    """Merge the partitions' `results` into one `BucketTable` per request."""
    return [r.merge_tables(tables) for r, *tables in zip(requests, *results, strict=True)]


def _compute_label_shares(table: BucketTable, deviations: BucketDeviations) -> Floats:
    """Return the variance of the row values within strata, over that of labels drawn from them."""
    squares = table.squares.sum(axis=0)
    draw_variances = np.maximum(1 - squares[: len(squares) // 2] / squares[-1], 0)
    variances = np.average(deviations.row_variances, 0, deviations.bucket_weights.sum(axis=(1, 2)))
    return divide_or_zero(variances, variances + draw_variances)


@cache_result(depends_on=())
def _get_cluster_size(context: AnalysisContext) -> float:
    """Return the mean, over rows, of the row count of their cluster or block."""
    return context.dependence.compute_cluster_size(context.row_count)
