"""Sampling models of each feature's count table, built from sums over cells."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xi_widgets.core.counting.backend import RowStatistic
from xi_widgets.core.counting.row_values import RowValues, collapse_one_vs_rest
from xi_widgets.core.counting.targets import Targets, get_probabilities
from xi_widgets.core.stats.cell_sampling import choose_cell_fraction, sample_cells
from xi_widgets.core.stats.expected_xi import compute_source_terms
from xi_widgets.core.stats.label_noise import CellSizes
from xi_widgets.core.stats.sampling_model import MeanNoise, PoissonNoise, TableSamplingModel
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.design_effects import get_design_effects
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Array, Floats, compute_offsets, make_chunk_slices, sum_last_axis


@dataclass(frozen=True)
class SquaredStatistic:
    """`statistic` with each weight squared, and each value too if `square_values` is set."""

    statistic: RowStatistic
    square_values: bool = False

    def __call__(self, targets: Targets) -> RowValues:
        row_values = self.statistic(targets)
        weights = None if row_values.weights is None else row_values.weights**2
        return replace(
            row_values.map_vectors(np.square) if self.square_values else row_values, weights=weights
        )


def get_variance_statistics(context: AnalysisContext, source: Source) -> tuple[RowStatistic, ...]:
    """Return the row statistics that sum to Σ w² y and, for probabilities, Σ w² y²."""
    statistic = context.get_statistic(source)
    weighted = statistic if context.targets.weights is None else SquaredStatistic(statistic)
    return (
        (weighted, SquaredStatistic(statistic, square_values=True))
        if statistic is get_probabilities
        else (weighted,)
    )


def create_sampling_model_builder(
    context: AnalysisContext, source: Source
) -> Callable[[int], TableSamplingModel]:
    """Return a function that builds the `TableSamplingModel` of a feature index."""
    pooled = context.pool_identifiers()
    strata = pooled.get_strata()
    tables = [stratum.get_table(source) for stratum in strata]
    squares = [
        get_stratum_tables(pooled, statistic)
        for statistic in get_variance_statistics(context, source)
    ]
    covariance = _compute_row_covariance(context, source) if len(squares) == 2 else None
    design_effects = None
    if not context.dependence.is_independent:
        design_effects = get_design_effects(context, source).get_noise_factors(context)

    def build_model(feature: int) -> TableSamplingModel:
        spans = [slice(*stratum.offsets[feature : feature + 2]) for stratum in strata]
        offsets = compute_offsets(np.array([span.stop - span.start for span in spans]))
        table, *sums = (_concatenate_spans(parts, spans) for parts in (tables, *squares))
        is_pool = _concatenate_spans([stratum.is_pool for stratum in strata], spans)
        separation, full_xi = context.settings.separation, None
        fraction = choose_cell_fraction(table) if len(strata) == 1 else 1
        if fraction < 1:
            sizes = CellSizes(offsets, strata[0].row_counts[spans[0]], None, is_pool)
            full_xi = float(compute_source_terms(table, sizes, None, separation).sum())
            cells, scales = sample_cells(sum_last_axis(table), fraction)
            table, *sums = (part[cells] * scales[:, None] for part in (table, *sums))
            offsets, is_pool = np.array([0, len(cells)]), is_pool[cells]
        if context.settings.label is not None:
            sums = _select_class_sums(sums, context.settings.label)
        table, *sums = (np.ascontiguousarray(part.T) for part in (table, *sums))
        noise = (
            PoissonNoise.from_tables(table, sums[0])
            if covariance is None
            else MeanNoise.from_tables(table, offsets, sums[0], sums[1], covariance)
        )
        if design_effects is not None:
            noise = noise.scale_variance(design_effects[feature])
        model = TableSamplingModel(
            table, offsets, noise, separation, is_pool if is_pool.any() else None, fraction
        )
        if full_xi is None:
            return model
        return replace(model, xi_offset=full_xi - model.compute_observed_xi())

    return build_model


def _concatenate_spans(arrays: Sequence[Array], spans: Sequence[slice]) -> Array:
    """Concatenate the span of each array. That of a single array is a view."""
    parts = [array[span] for array, span in zip(arrays, spans, strict=True)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def get_cached_for_feature[T](
    context: AnalysisContext, key: Hashable, feature: int, compute: Callable[[int], T]
) -> T:
    """Return `compute(feature)`, cached. A categorical feature's result is shared by every K."""
    if not context.settings.given and context.dataset.kinds[feature] == "categorical":
        context = context.replace_settings(k=1)
    results: dict[int, T] = context.get_cached(key, dict)
    if feature not in results:
        results[feature] = compute(feature)
    return results[feature]


def get_stratum_tables(context: AnalysisContext, statistic: RowStatistic) -> list[Floats]:
    """Return the ragged table of `statistic` in each stratum."""
    backend = context.backend
    if not context.settings.given:
        return [backend.get_table(context.settings.k, statistic)]
    strata = backend.get_strata(
        context.settings.k, context.settings.given, (statistic,), context.seed
    )
    return [stratum.get_table(statistic) for stratum in strata]


def _select_class_sums(sums: list[Floats], label: int) -> list[Floats]:
    """Reduce Σ w² y, and Σ w² y² if present, to class `label` against the rest."""
    binary_sums = collapse_one_vs_rest(sums[0], label)
    if len(sums) == 1:
        return [binary_sums]
    class_squares = sums[1][:, label]
    return [
        binary_sums,
        np.column_stack(
            [class_squares, sum_last_axis(binary_sums) - 2 * binary_sums[:, 0] + class_squares]
        ),
    ]


@cache_result(depends_on=("label", "output"))
def _compute_row_covariance(context: AnalysisContext, source: Source) -> Floats:
    """Return the weighted covariance of the source's row vectors, (class_count, class_count)."""

    null = context.get_null(source)
    row_values, class_distribution = null.row_values, null.class_distribution
    vectors, weights = row_values.aggregate_vectors(row_values.weights)
    covariance = np.zeros((row_values.class_count, row_values.class_count))
    for part in make_chunk_slices(len(vectors), min(row_values.class_count, 64)):
        deviations = vectors[part] - class_distribution
        covariance += (deviations.T * weights[part]) @ deviations
    return np.asarray(covariance / weights.sum())
