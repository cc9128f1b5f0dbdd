"""Joint scores of one set of features, and the search over feature pairs."""

from collections.abc import Sequence
from math import comb, isqrt
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.counting.backend import RowStatistic
from xi_widgets.core.counting.pair_tables import PairSample
from xi_widgets.core.counting.targets import get_squared_weights
from xi_widgets.core.stats.label_noise import CellSizes
from xi_widgets.core.stats.pair_tests import MAX_STRATA, compute_gain_p_values
from xi_widgets.core.stats.permutation_tests import compute_q_values
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.design_effects import ClassStatistic, FeatureSet, compute_design_effects
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.interactions import compute_interactions
from xi_widgets.results.sampling_models import SquaredStatistic
from xi_widgets.results.scores import (
    SourceScores,
    build_scores_frame,
    compute_source_scores,
    compute_xi_and_chance,
    needs_squared_weights,
    rank_features,
)
from xi_widgets.utils.arrays import Floats, Ints, concatenate_offsets
lazy from xi_widgets.charts.pairs import build_pairs_chart

# The offsets and row counts of the joint cells in each stratum.
type _StratumCells = Sequence[tuple[Ints, Ints]]

MAX_PAIRS = 2_000_000

_MIN_SEARCHED_FEATURES = 10
# Limits of the default search, which keep it to a few seconds: elementary operations, and strata
# summed over the tested features.
_MAX_SEARCH_OPERATIONS = 4_000_000_000
_MAX_SEARCH_STRATA = 6_000
# Per source, for the design effect and the test of a pair on dependent rows.
_DEPENDENT_PAIR_OPERATIONS = 4_000_000
_GAIN_TOLERANCE = 1e-12


def get_source_statistics(context: AnalysisContext) -> list[RowStatistic]:
    """Return each source's row statistic, followed by that of Σ w² if the model's ξ needs it.

    If `label` is set, the sources' are of that class against the rest.
    """
    statistics = [context.get_statistic(source) for source in context.sources]
    if context.settings.label is not None:
        statistics = [ClassStatistic(s, context.settings.label) for s in statistics]
    if needs_squared_weights(context, context.sources[-1]):
        statistics.append(get_squared_weights)
    return statistics


def compute_joint_scores(context: AnalysisContext, features: Sequence[int]) -> pd.Series:
    """Return a row of the scores table for the joint cells of `features`."""
    features = list(dict.fromkeys(features))
    if not features:
        raise ValueError("joint() needs features. Name them, as in e.joint('age', 'income').")
    dataset = context.dataset
    if len(features) == 1:
        ranking: list[int] = rank_features(context).tolist()
        return build_scores_frame(context).iloc[ranking.index(features[0])]
    parts = dataset.backend.count_joint_cells(
        context.settings.k,
        np.array(features),
        context.settings.given,
        get_source_statistics(context),
    )
    joint_scores = _score_stratum_tables(
        context, [(np.array([0, len(p.row_counts)]), p.row_counts, p.tables) for p in parts]
    )
    if not context.dependence.is_independent:
        joint_k = dataset.backend.choose_joint_k(context.settings.k, np.array(features))
        cells = [(np.array([0, len(part.row_counts)]), part.row_counts) for part in parts]
        joint_scores[:, 1], _ = _compute_dependent_chance(
            context, [tuple(features)], joint_k, joint_scores[:, 0], cells
        )
    flat_indices: Ints = np.concatenate([part.flat_indices for part in parts])
    cell_count = len(np.unique(flat_indices))
    columns = _build_score_columns(context, joint_scores, np.array([cell_count]))
    row = pd.DataFrame(columns).iloc[0]
    return row.rename(" × ".join(str(name) for name in dataset.feature_names[features]))


def search_pairs(context: AnalysisContext, among: Ints | None = None) -> ChartedFrame:
    """Return pairs by descending gain. `attrs` holds the `searched` features and a `note`."""
    features = select_pair_features(context, among)
    names, feature_count = (
        context.feature_names,
        len(context.feature_names) - len(context.settings.given),
    )
    candidate_pair_count = comb(feature_count if among is None else len(features), 2)
    frame = _build_pair_frame(context, tuple(features.tolist()), candidate_pair_count).copy()
    note = describe_pair_search(context, among, among_name="among=")
    charted = ChartedFrame.from_frame(frame, lambda table: build_pairs_chart(table, names))
    charted.attrs = {"searched": tuple(names[np.sort(features)]), "note": note}
    return charted


def describe_pair_search(context: AnalysisContext, among: Ints | None, among_name: str) -> str:
    """Describe which features are paired. `among_name` is how the reader sets `among`."""
    searched_count = len(select_pair_features(context, among))
    feature_count = len(context.feature_names) - len(context.settings.given)
    if searched_count == feature_count:
        return f"All pairs of {feature_count:,} features."
    if among is not None:
        return f"Pairs among {searched_count:,} chosen features, of {feature_count:,}."
    if searched_count == feature_count - context.find_pooled_features().sum():
        return f"All pairs of the {searched_count:,} features that are not identifiers."
    return (
        f"Pairs among the {searched_count:,} of {feature_count:,} features that score highest "
        f"alone. Choose others with {among_name}."
    )


def select_pair_features(context: AnalysisContext, among: Ints | None) -> Ints:
    """Return the indices of the features to pair, in ranking order."""
    order = rank_features(context)
    order = order[~np.isin(order, context.settings.given)]
    qualifier = " beside the given ones" if context.settings.given else ""
    if len(order) < 2:
        raise ValueError(
            f"pairs() needs two features{qualifier}, and X has fewer. Pass more columns."
        )
    if among is None:
        is_identifier = context.find_pooled_features()[order]
        if np.count_nonzero(~is_identifier) >= 2:
            order = order[~is_identifier]
        return order[: _compute_max_searched_features(context)]
    features = order[np.isin(order, among)]
    if len(features) < 2:
        raise ValueError(f"among must name at least two features{qualifier}. Name more.")
    if comb(len(features), 2) > MAX_PAIRS:
        raise ValueError(
            f"among names {len(features):,} features, which make {comb(len(features), 2):,} pairs, "
            f"and the limit is {MAX_PAIRS:,}. Name fewer."
        )
    return features


def _compute_max_searched_features(context: AnalysisContext) -> int:
    """Return how many features the default search can pair within its cost limits."""
    row_count = context.row_count
    pooled = context.pool_identifiers()
    stratum_count, mean_cell_count = (
        len(pooled.get_strata()),
        float(np.diff(pooled.cells.offsets).mean()),
    )
    joint_cell_count = min(int(min(mean_cell_count**2, row_count / 10) * stratum_count), row_count)
    operations_per_pair = 10_000 * stratum_count
    for source in context.sources:
        row_values = context.get_null(source).row_values
        operations_per_row = 1 if row_values.is_labels else 4 + row_values.class_count
        operations_per_pair += (
            row_count * (operations_per_row + (row_values.weights is not None))
            + 50 * joint_cell_count * row_values.class_count
        )
        if not context.dependence.is_independent:
            operations_per_pair += _DEPENDENT_PAIR_OPERATIONS + 30 * row_count
    max_tested_features = int(
        _MAX_SEARCH_STRATA
        / min(stratum_count * min(mean_cell_count, context.settings.k), MAX_STRATA)
    )
    return max(
        _MIN_SEARCHED_FEATURES,
        min(isqrt(2 * _MAX_SEARCH_OPERATIONS // operations_per_pair), max_tested_features),
    )


@cache_result()
def _build_pair_frame(
    context: AnalysisContext, feature_indices: tuple[int, ...], candidate_pair_count: int
) -> pd.DataFrame:
    """Score every pair of the features, with q-values for `candidate_pair_count` tests."""
    features = np.array(feature_indices)
    row, column = np.triu_indices(len(features), 1)
    # Order the pairs in 2 × 2 tiles, whose four features share one pass over the rows.
    tile_order = np.lexsort((column // 2, row // 2))
    stronger, weaker = features[row[tile_order]], features[column[tile_order]]
    results = _compute_gains(context, stronger, weaker)
    first, second = np.minimum(stronger, weaker), np.maximum(stronger, weaker)
    order = np.lexsort((second, first, -results[0].round(12)))
    gain, p_values, cell_counts = results[:3, order]
    strengths, interaction_p_values = compute_interactions(context, first[order], second[order])
    test_columns = {
        "gain": gain,
        "gain_q": _adjust_p_values(p_values, candidate_pair_count),
        "interaction": strengths,
        "interaction_q": _adjust_p_values(interaction_p_values, candidate_pair_count),
    }
    names = context.feature_names
    name_columns = {"first": names[first[order]], "second": names[second[order]]}
    joint_scores = results[3:, order].reshape(-1, 2, len(order))
    score_columns = _build_score_columns(context, joint_scores, cell_counts)
    return pd.DataFrame(name_columns | test_columns | score_columns)


def _adjust_p_values(p_values: Floats, candidate_pair_count: int) -> Floats:
    """Return q-values, with NaN for the pairs that were not tested.

    Selecting features by score biases their pairs upward, so all candidates count as tests.
    """
    q_values, is_tested = p_values.copy(), ~np.isnan(p_values)
    q_values[is_tested] = compute_q_values(p_values[is_tested])
    return np.asarray(np.minimum(q_values * (candidate_pair_count / is_tested.sum()), 1))


def _compute_gains(context: AnalysisContext, stronger: Ints, weaker: Ints) -> Floats:
    """Return one column per pair: gain, p-value, cell count, then ξ and chance per source."""
    backend, source = context.backend, context.sources[0]
    single_excess = compute_source_scores(context, source).excess[np.union1d(stronger, weaker)]
    statistics = get_source_statistics(context)
    if backend.targets.weights is not None:
        labels = context.replace_settings(output="label").get_statistic(source)
        statistics += [labels, SquaredStatistic(labels)]

    def score_batch(parts: list[PairSample], cell_counts: Ints) -> tuple[Floats, _StratumCells]:
        counted = [part.pair_tables for part in parts]
        joint_scores = _score_stratum_tables(
            context,
            [
                (part_counts.offsets, part_counts.row_counts, part_counts.tables)
                for part_counts in counted
            ],
        )
        gain = joint_scores[0, 0] - joint_scores[0, 1] - single_excess[counted[0].pairs.first]
        gain[np.abs(gain) < _GAIN_TOLERANCE] = 0
        p_values = compute_gain_p_values(parts, gain > 0, ordered=context.task.is_numeric)
        cells = [(part.offsets, part.row_counts) for part in counted]
        return (
            np.vstack([gain, p_values, cell_counts, *joint_scores]),
            [] if context.dependence.is_independent else cells,
        )

    results = np.empty((3 + 2 * len(context.sources), len(stronger)))
    for pair_k, pair_indices, parts in backend.map_pairs(
        score_batch, context.settings.k, (stronger, weaker), context.settings.given, statistics
    ):
        batch_results, batch_cells = zip(*parts, strict=True)
        columns = np.hstack(batch_results)
        if not context.dependence.is_independent:
            pairs = list(
                zip(stronger[pair_indices].tolist(), weaker[pair_indices].tolist(), strict=True)
            )
            _apply_dependence(context, pairs, pair_k, columns, batch_cells)
        results[:, pair_indices] = columns
    return results


def _apply_dependence(
    context: AnalysisContext,
    pairs: Sequence[FeatureSet],
    k: int,
    columns: Floats,
    batch_cells: Sequence[_StratumCells],
) -> None:
    """Update `columns`, as in `_compute_gains`, with the chance and the test of dependent rows."""
    cells = [
        (
            concatenate_offsets([offsets for offsets, _ in stratum]),
            np.concatenate([n for _, n in stratum]),
        )
        for stratum in zip(*batch_cells, strict=True)
    ]
    chance, p_values = _compute_dependent_chance(context, pairs, k, columns[3::2], cells)
    gain = columns[0] + columns[4] - chance[0]
    columns[0] = np.where(np.abs(gain) < _GAIN_TOLERANCE, 0, gain)
    p_values = np.maximum(columns[1], p_values)
    columns[1] = np.where(columns[0] > 0, p_values, 1)
    columns[4::2] = chance


def _compute_dependent_chance(
    context: AnalysisContext,
    feature_sets: Sequence[FeatureSet],
    k: int,
    xi: Floats,
    cells: _StratumCells,
) -> tuple[Floats, Floats]:
    """Return chance, shaped like the (source_count, set_count) `xi`, and the first source's p."""
    chance, p_values = [], []
    for source, source_xi in zip(context.sources, xi, strict=True):
        effects = compute_design_effects(context, source, feature_sets, k)
        chance.append(effects.compute_chance(context, source, source_xi, cells))
        p_values.append(effects.p_values)
    return np.array(chance), p_values[0]


def _score_stratum_tables(
    context: AnalysisContext, parts: Sequence[tuple[Ints, Ints, Sequence[Floats]]]
) -> Floats:
    """Return ξ and chance, shape (source_count, 2, feature_count), averaged over the strata.

    `parts` holds each stratum's offsets, row counts and tables.
    """
    joint_scores = np.zeros((len(context.sources), 2, len(parts[0][0]) - 1))
    strata = context.pool_identifiers().get_strata()
    for stratum, (offsets, row_counts, tables) in zip(strata, parts, strict=True):
        for sums, source, table in zip(joint_scores, context.sources, tables, strict=False):
            null, sizes = stratum.get_null(source), CellSizes(offsets, row_counts)
            if needs_squared_weights(context, source):
                sizes = CellSizes(offsets, row_counts, tables[len(context.sources)][:, 0])
            sums += stratum.share * compute_xi_and_chance(
                table, sizes, null, context.settings.separation
            )
    return joint_scores


def _build_score_columns(
    context: AnalysisContext, joint_scores: Floats, cell_counts: Ints | Floats
) -> dict[str, Any]:
    """Return the columns of a scores table for joint cells, from `_score_stratum_tables`."""
    columns: dict[str, Any] = {}
    for source, (xi, chance) in zip(context.sources, joint_scores, strict=True):
        columns |= SourceScores(
            xi, chance, compute_source_scores(context, source).ceiling
        ).to_columns(source)
    return columns | {"kind": "group", "cells": cell_counts.astype(np.int64)}
