"""Detects features that determine the target, or nearly do."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
lazy from scipy.special import bdtrc

from xi_widgets.inputs.tables.diagnostics import is_missing_marker
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.actions import Action
from xi_widgets.results.findings.ceiling_shares import is_beyond_dependence, maximize_ceiling_shares
from xi_widgets.results.findings.evidence import (
    DominantFeature,
    Evidence,
    NearCopy,
    PredictiveMissingness,
)
from xi_widgets.results.findings.finding import Finding, build_findings
from xi_widgets.results.findings.pair_leaks import find_pair_leaks
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.scores import compute_source_scores, rank_features
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero


def detect_leaks(context: AnalysisContext, identifiers: set[int]) -> tuple[set[int], list[Finding]]:
    """Return the indices of the leaks, and the `leak` and `possible_leak` findings.

    An identifier can leak only through its missing values.
    """
    if Source.DATA not in context.sources:
        return set(), []
    ranked = rank_features(context)
    ranked = ranked[~np.isin(ranked, list(identifiers))]
    leaks: dict[int, Evidence] = {}
    if can_detect_near_copies(context):
        leaks |= _find_near_copies(context, ranked)
    if not context.task.is_numeric:
        leaks |= _find_predictive_missingness(context)
    leaks = {f: evidence for f, evidence in leaks.items() if is_beyond_dependence(context, f)}
    possible_leaks: dict[int, DominantFeature] = {}
    if can_detect_partial_leaks(context):
        leaks |= find_pair_leaks(context, ranked[~np.isin(ranked, list(leaks))])
        possible_leaks = _find_dominant_features(context, ranked[~np.isin(ranked, list(leaks))])
    actions = (Action.REMOVE_LEAK,)
    return set(leaks), [
        *build_findings("leak", list(leaks), leaks.__getitem__, actions),
        *build_findings("possible_leak", list(possible_leaks), possible_leaks.__getitem__, actions),
    ]


def can_detect_near_copies(context: AnalysisContext) -> bool:
    """Return whether there are too many rows for a feature to match the target by chance."""
    row_count = context.dataset.effective_row_count
    minority_share = 1 - context.get_null(Source.DATA).class_distribution.max()
    return (
        row_count >= THRESHOLDS.min_row_count
        and round(row_count * float(minority_share)) >= THRESHOLDS.min_minority_row_count
    )


def can_detect_partial_leaks(context: AnalysisContext) -> bool:
    """Return whether there are enough rows to report a pair or a `possible_leak`."""
    return (
        can_detect_near_copies(context)
        and context.dataset.effective_row_count >= THRESHOLDS.min_leak_row_count
    )


def _find_near_copies(context: AnalysisContext, ranked: Ints) -> dict[int, NearCopy]:
    """Return those of `ranked` whose ξ nearly reaches the ceiling at some K, the nearest first."""
    share = compute_source_scores(context, Source.DATA).share
    candidates = ranked[share[ranked] >= THRESHOLDS.min_effect_share]
    binned = candidates[context.dataset.kinds[candidates] != "categorical"]
    if not context.task.is_numeric and not can_detect_partial_leaks(context):
        class_count = np.count_nonzero(context.get_null(Source.DATA).class_distribution)
        candidates = candidates[np.diff(context.cells.offsets)[candidates] == class_count]
        binned = binned[:0]
    shares, k_values = maximize_ceiling_shares(context, binned)
    return {
        feature: NearCopy(float(shares[feature]), int(k_values[feature]))
        for feature in candidates[np.argsort(-shares[candidates], stable=True)].tolist()
        if shares[feature] >= THRESHOLDS.min_leak_share
    }


def _find_dominant_features(context: AnalysisContext, ranked: Ints) -> dict[int, DominantFeature]:
    """Return those of `ranked` that are near the ceiling, if far ahead of all the others."""
    shares = compute_source_scores(context, Source.DATA).share[ranked]
    count = np.count_nonzero(shares >= THRESHOLDS.dominant_share)
    if not 0 < count < len(ranked) or shares[count - 1] < THRESHOLDS.min_lead_ratio * shares[count]:
        return {}
    return {
        feature: DominantFeature(float(share), int(ranked[count]), max(float(shares[count]), 0))
        for feature, share in zip(ranked[:count].tolist(), shares[:count], strict=True)
        if is_beyond_dependence(context, feature)
    }


def _find_predictive_missingness(context: AnalysisContext) -> dict[int, PredictiveMissingness]:
    """Return the features whose missing rows, or whose other rows, nearly all have one class.

    A category that is a marker of missing values, such as "?", counts as missing.
    """
    dataset, cells, pooled = context.dataset, context.cells, context.pool_identifiers()
    cell_counts = np.diff(cells.offsets)
    features = np.flatnonzero(cells.is_missing[cells.offsets[1:] - 1] & (cell_counts > 1))
    table = pooled.get_table(Source.DATA)
    missing_table = table[pooled.cells.offsets[features + 1] - 1]
    results = dict(_test_cells(context, features, cell_counts[features] - 1, missing_table))

    has_categories = (dataset.kinds == "categorical") & ~context.find_pooled_features()
    indices = np.flatnonzero(pooled.cells.row_counts >= THRESHOLDS.min_presence_row_count)
    features = np.searchsorted(pooled.cells.offsets, indices, side="right") - 1
    indices, features = indices[has_categories[features]], features[has_categories[features]]
    categories = indices - pooled.cells.offsets[features]
    for feature, evidence in _test_cells(context, features, categories, table[indices]):
        cell = evidence.missing_cell
        if feature not in results and not cells.is_missing[cells.offsets[feature] + cell]:
            [label] = dataset.decode(feature, cells.get_bounds(feature)[0][[cell]])
            if isinstance(label, str) and is_missing_marker(label):
                results[feature] = replace(evidence, marker=label)
    return results


def _test_cells(
    context: AnalysisContext, features: Ints, cells: Ints, cell_table: Floats
) -> Iterator[tuple[int, PredictiveMissingness]]:
    """Yield the `features` whose rows in `cells`, or else outside, nearly all have one class."""
    null = context.get_null(Source.DATA)
    cell_row_counts = context.cells.row_counts[context.cells.offsets[features] + cells]
    is_reported = np.zeros(len(features), dtype=bool)
    for is_missing, row_counts, table in (
        (False, context.row_count - cell_row_counts, null.totals - cell_table),
        (True, cell_row_counts, cell_table),
    ):
        class_indices = table.argmax(axis=1)
        purity = divide_or_zero(table.max(axis=1), table.sum(axis=1))
        base_rates = null.class_distribution[class_indices]
        trials = np.maximum(
            row_counts.astype(np.int64) * context.dataset.effective_row_count // context.row_count,
            1,
        )
        p_values = bdtrc(np.floor(purity * trials).astype(np.int64) - 1, trials, base_rates)
        is_leak = (
            (row_counts >= THRESHOLDS.min_presence_row_count)
            & (purity.round(12) >= THRESHOLDS.min_leak_share)
            & (base_rates <= THRESHOLDS.dominant_share)
            & (p_values * len(features) < THRESHOLDS.significance_level)
        )
        for index in np.flatnonzero(is_leak & ~is_reported):
            evidence = PredictiveMissingness(
                is_missing=is_missing,
                row_count=int(row_counts[index]),
                missing_cell=int(cells[index]),
                class_index=int(class_indices[index]),
                purity=float(purity[index]),
                base_rate=float(base_rates[index]),
            )
            yield int(features[index]), evidence
        is_reported |= is_leak
