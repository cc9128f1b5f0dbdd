"""Detects constant features, and tables with too few rows to score."""

import numpy as np

from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.evidence import (
    ConstantFeatures,
    ConstantValue,
    SmallCells,
    SmallSample,
    UnevenWeights,
)
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.scores import compute_source_scores


def detect_constant_features(context: AnalysisContext) -> list[Finding]:
    """Report features with one cell, except in images, where they are background pixels."""
    dataset, cells = context.dataset, context.cells
    if dataset.image_shape is not None:
        return []
    # Free text has one cell if none of its words tells anything.
    features = np.flatnonzero((np.diff(cells.offsets) == 1) & ~dataset.is_text)
    if len(features) > THRESHOLDS.max_listed_features:
        return [Finding("constant", None, ConstantFeatures(tuple(features.tolist())))]
    return [Finding("constant", feature, ConstantValue()) for feature in features.tolist()]


def detect_too_few_rows(context: AnalysisContext) -> list[Finding]:
    """Report a small sample, small cells, or a median chance that is near the ceiling."""
    row_count = context.row_count
    if row_count < THRESHOLDS.min_row_count:
        return [Finding("too_few_rows", None, SmallSample())]
    if context.dataset.effective_row_count < THRESHOLDS.min_row_count:
        return [Finding("too_few_rows", None, UnevenWeights(context.dataset.effective_row_count))]
    cell_counts = np.diff(context.cells.offsets)
    # Text identifiers have their own finding, and do not depend on k.
    is_assessed = (cell_counts > 1) & (
        (cell_counts <= context.settings.k + 1)
        | (cell_counts < THRESHOLDS.min_values_per_row * row_count)
    )
    scores = compute_source_scores(context, context.sources[0])
    if not is_assessed.any() or scores.ceiling <= 0:
        return []
    chance = float(np.median(scores.chance[is_assessed]))
    median_cell_count = float(np.median(cell_counts[is_assessed]))
    row_deficit_ratio = max(
        (chance / scores.ceiling / THRESHOLDS.max_chance_share) ** 2,
        median_cell_count * THRESHOLDS.min_cell_row_count / row_count,
    )
    if row_deficit_ratio <= 1:
        return []
    is_binned = context.dataset.kinds != "categorical"
    # Categories keep their cells at any K.
    sufficient_k_values = [
        k
        for k in PRESET_K_VALUES
        if k < context.settings.k
        and np.median(np.where(is_binned, np.minimum(cell_counts, k), cell_counts)[is_assessed])
        <= median_cell_count / row_deficit_ratio
    ]
    evidence = SmallCells(
        k=context.settings.k,
        cell_row_count=round(row_count / median_cell_count),
        minority_row_count=_count_minority_rows(context),
        chance=chance,
        ceiling=scores.ceiling,
        suggested_k=max(sufficient_k_values, default=None),
        is_dependent=not context.dependence.is_independent,
    )
    return [Finding("too_few_rows", None, evidence)]


def _count_minority_rows(context: AnalysisContext) -> int | None:
    """Return the row count outside the dominant class, or None if no class dominates."""
    class_distribution = context.get_null(context.sources[0]).class_distribution
    if not context.classes or class_distribution.max() < THRESHOLDS.dominant_share:
        return None
    return round(float(1 - class_distribution.max()) * context.row_count)
