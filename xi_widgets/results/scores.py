"""ξ, chance, excess and share for every feature, and how far data and model agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from xi_widgets.core.counting.backend import CountBackend
from xi_widgets.core.counting.targets import get_probabilities, get_squared_weights
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.core.stats.expected_xi import compute_source_terms
from xi_widgets.core.stats.label_noise import CellSizes
from xi_widgets.core.stats.separations import Separation
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.design_effects import get_design_effects
from xi_widgets.results.sampling_models import get_stratum_tables
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import (
    Array,
    Floats,
    Ints,
    compute_offsets,
    divide_or_zero,
    make_chunk_slices,
    sum_groups,
)
from xi_widgets.utils.parallel import map_threads
from xi_widgets.utils.progress import track_progress


@dataclass(frozen=True, eq=False)
class SourceScores:
    """One source's scores, by feature index."""

    xi: Floats
    chance: Floats
    ceiling: float

    @property
    def excess(self) -> Floats:
        """ξ minus chance."""
        return self.xi - self.chance

    @property
    def share(self) -> Floats:
        """The excess as a fraction of the ceiling."""
        return divide_or_zero(self.excess, self.ceiling)

    def to_columns(self, source: Source) -> dict[str, Floats]:
        """Return the four result columns, named with the source as prefix."""
        return {
            source: self.xi,
            f"{source}_chance": self.chance,
            f"{source}_excess": self.excess,
            f"{source}_share": self.share,
        }


def compute_source_scores(context: AnalysisContext, source: Source) -> SourceScores:
    """Return a source's ξ, chance and ceiling, averaged over the strata by their weight."""
    context = context.merge_mirrored_classes()

    def compute() -> SourceScores:
        xi, chance = np.zeros((2, len(context.feature_names)))
        ceiling = 0.0
        pooled = context.pool_identifiers()
        strata, cell_sizes = pooled.get_strata(), get_cell_sizes(pooled, source)
        sized_strata = zip(strata, cell_sizes, strict=True)
        for stratum, sizes in track_progress(sized_strata, len(strata), "Scoring strata"):
            null, table = stratum.get_null(source), stratum.get_table(source)
            stratum_scores = (
                compute_xi_and_chance(table, sizes, null, context.settings.separation)
                if context.settings.given
                else _update_scores(pooled, source, table, sizes, null)
            )
            xi += stratum.share * stratum_scores[0]
            chance += stratum.share * stratum_scores[1]
            ceiling += stratum.share * context.settings.separation.compute_ceiling(
                null.class_distribution
            )
        if not context.dependence.is_independent:
            cells = [(stratum.offsets, stratum.row_counts) for stratum in strata]
            chance = get_design_effects(context, source).compute_chance(
                context, source, xi, cells, [sizes.multiplicities for sizes in cell_sizes]
            )
        return SourceScores(xi, chance, ceiling)

    return context.get_cached(("scores", source), compute)


def _update_scores(
    context: AnalysisContext, source: Source, table: Floats, sizes: CellSizes, null: PermutationNull
) -> Floats:
    """Return `compute_xi_and_chance`, computed only for features whose cells differ from last K's.

    Categories have the same cells at every K, and so have numbers with few distinct values.
    """
    separation = context.settings.separation
    latest: dict[Source, tuple[CellSizes, Floats]] = context.get_cached(
        "latest_scores", dict, ("separation", "label", "output")
    )
    previous_sizes, scores = latest.get(source, (None, np.empty(0)))
    if previous_sizes is None:
        scores = compute_xi_and_chance(table, sizes, null, separation)
    else:
        # Equal row counts imply equal cells, except for the joint cells of a group.
        is_changed = ~sizes.find_equal_features(previous_sizes) | (
            context.dataset.column_indices < 0
        )
        scores = scores.copy()
        if is_changed.any():
            cells, changed_sizes = sizes.select_features(np.flatnonzero(is_changed))
            scores[:, is_changed] = compute_xi_and_chance(
                table[cells], changed_sizes, null, separation
            )
    latest[source] = sizes, scores
    return scores


def needs_squared_weights(context: AnalysisContext, source: Source) -> bool:
    """Return whether the source's ξ depends on each cell's Σ w², through its label noise."""
    return (
        context.targets.weights is not None and context.get_statistic(source) is get_probabilities
    )


def get_cell_sizes(context: AnalysisContext, source: Source) -> list[CellSizes]:
    """Return the sizes of the cells in each stratum."""
    strata = context.get_strata()
    if not needs_squared_weights(context, source):
        return [CellSizes(s.offsets, s.row_counts, None, s.is_pool) for s in strata]
    tables = zip(strata, get_stratum_tables(context, get_squared_weights), strict=True)
    return [CellSizes(s.offsets, s.row_counts, table[:, 0], s.is_pool) for s, table in tables]


def compute_xi_and_chance(
    table: Floats, sizes: CellSizes, null: PermutationNull, separation: Separation
) -> Floats:
    """Return ξ and chance, shape (2, feature_count), of a ragged table over the rows of `null`."""
    xi = sum_groups(compute_source_terms(table, sizes, null.label_noise, separation), sizes.offsets)
    return _add_chance(xi, sizes, null, separation)


def _add_chance(
    xi: Floats, sizes: CellSizes, null: PermutationNull, separation: Separation
) -> Floats:
    """Stack `xi` on its mean under permutation."""
    multiplicities = sizes.multiplicities
    terms = null.compute_chance(separation, sizes.row_counts // multiplicities)
    chance = sum_groups(terms * multiplicities, sizes.offsets)
    # ξ is invariant under permutation with a single cell, or with one cell per row.
    cell_counts = sum_groups(multiplicities, sizes.offsets)
    xi[cell_counts == 1] = 0
    return np.stack(
        [xi, np.where((cell_counts == 1) | (cell_counts == null.row_count), xi, chance)]
    )


@cache_result()
def rank_features(context: AnalysisContext) -> Ints:
    """Return the feature indices by descending excess of the first source."""
    excess = compute_source_scores(context, context.sources[0]).excess
    return np.argsort(-excess.round(12), stable=True)


def build_scores_frame(context: AnalysisContext) -> pd.DataFrame:
    """Return each source's ξ, chance, excess and share by feature, in ranking order."""
    if (
        not context.settings.given
        and context.dependence.is_independent
        and (backend_factories := context.backend.split_for_streaming(context.settings.k))
    ):
        _cache_streamed_scores(context, backend_factories)
    dataset, order = context.dataset, rank_features(context)
    columns: dict[str, object] = {}
    for source in context.sources:
        result = compute_source_scores(context, source)
        columns |= {name: values[order] for name, values in result.to_columns(source).items()}
    columns["kind"] = dataset.cache.get_or_compute(
        "kinds", lambda: pd.array(dataset.display_kinds, "str")
    ).take(order)
    columns["cells"] = context.get_cached("cell_counts", lambda: np.diff(context.cells.offsets))[
        order
    ]
    return pd.DataFrame(columns, index=dataset.feature_names[order].rename("feature"), copy=False)


def _cache_streamed_scores(
    context: AnalysisContext, backend_factories: Sequence[Callable[[], CountBackend]]
) -> None:
    """Cache the scores and cell counts batch by batch, discarding each batch's count tables.

    On a short, wide table, the count tables of all features are several times the input's size.
    """
    k, separation = context.settings.k, context.settings.separation
    noises = [context.get_null(source).label_noise for source in context.sources]

    def score_batch(create_backend: Callable[[], CountBackend]) -> list[Array]:
        backend = create_backend()
        cells = backend.get_cells(k)
        xi_by_source = []
        for source, noise in zip(context.sources, noises, strict=True):
            table = context.select_class(backend.get_table(k, context.get_statistic(source)))
            squares = None
            if needs_squared_weights(context, source):
                squares = backend.get_table(k, get_squared_weights)[:, 0]
            sizes = CellSizes(cells.offsets, cells.row_counts, squares)
            terms = compute_source_terms(table, sizes, noise, separation)
            xi_by_source.append(sum_groups(terms, cells.offsets))
        return [
            np.diff(cells.offsets),
            cells.row_counts.astype(np.min_scalar_type(backend.row_count)),
            *xi_by_source,
        ]

    cell_counts, row_counts, *xi_by_source = map(
        np.concatenate, zip(*map_threads(score_batch, backend_factories, "Scoring"), strict=True)
    )
    context.get_cached("cell_counts", lambda: cell_counts)
    offsets = compute_offsets(cell_counts)
    for source, xi in zip(context.sources, xi_by_source, strict=True):
        null = context.get_null(source)
        result = np.empty((2, len(xi)))
        for batch in make_chunk_slices(len(xi), k):
            batch_offsets = offsets[batch.start : batch.stop + 1]
            batch_row_counts = row_counts[batch_offsets[0] : batch_offsets[-1]].astype(np.int64)
            sizes = CellSizes(batch_offsets - batch_offsets[0], batch_row_counts)
            result[:, batch] = _add_chance(xi[batch], sizes, null, separation)
        ceiling = separation.compute_ceiling(null.class_distribution)
        context.get_cached(("scores", source), partial(SourceScores, result[0], result[1], ceiling))


def compute_distance(context: AnalysisContext, p: float) -> float:
    """Return the power mean of order `p` of |data ξ − model ξ| over the features (Eq. 17)."""
    if isinstance(p, bool) or not isinstance(p, Real) or not p > 0:
        raise ValueError(f"p must be a number above 0, such as 1 (MAD) or 2 (RMSE), not {p!r}.")
    differences = np.abs(np.subtract(*get_data_and_model_xi(context)))
    max_difference = differences.max()
    if max_difference == 0 or p == np.inf:
        return float(max_difference)
    return float(max_difference * np.mean((differences / max_difference) ** p) ** (1 / p))


def compute_agreement(context: AnalysisContext) -> pd.Series:
    """Return the MAD, RMSE and Spearman correlation between the data's and the model's ξ."""
    return pd.Series(
        {
            "mad": compute_distance(context, 1),
            "rmse": compute_distance(context, 2),
            "spearman": compute_spearman(*get_data_and_model_xi(context)),
        },
        name="agreement",
    )


def compute_spearman(first: Floats, second: Floats) -> float:
    """Return the rank correlation, or NaN if an input is constant. Ties are at 12 decimals."""
    ranks = pd.DataFrame(np.column_stack([first, second]).round(12)).rank()
    return float(ranks.corr().to_numpy()[0, 1])


def get_data_and_model_xi(context: AnalysisContext) -> tuple[Floats, Floats]:
    """Return both sources' ξ by feature, or raise an error that names the absent one."""
    if not context.has_both_sources:
        (absent,) = set(Source) - set(context.sources)
        raise ValueError(
            f"Comparing data with model needs both, and this has the {context.sources[0]} alone. "
            f"Pass {absent.arguments} to explain() too."
        )
    return compute_source_scores(context, Source.DATA).xi, compute_source_scores(
        context, Source.MODEL
    ).xi
