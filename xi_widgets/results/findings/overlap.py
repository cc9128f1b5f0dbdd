"""Detects rows and groups that also occur in the reference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
lazy from scipy.special import gammainc

from xi_widgets.core.binning.blocks import Block
from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.inputs.dependence.keys import hash_block, hash_rows
from xi_widgets.inputs.tables.names import find_name
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.findings.actions import Action
from xi_widgets.results.findings.evidence import SharedGroups, SharedRows
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.utils.arrays import Array


def detect_overlap(context: AnalysisContext, analysis: DriftAnalysis) -> list[Finding]:
    """Report shared rows and shared groups, each if enough of the current rows are affected."""
    row_count = analysis.current.inputs.table.row_count
    return [
        Finding("overlap", None, evidence, (Action.CHANGE_SPLIT,))
        for evidence in (_find_shared_rows(analysis), _find_shared_groups(context, analysis))
        if evidence and evidence.shared_count >= THRESHOLDS.min_row_share * row_count
    ]


def _find_shared_rows(analysis: DriftAnalysis) -> SharedRows | None:
    """Count the current rows that equal a reference row, unless coincidence explains them."""
    blocks = list(analysis.stacked.table.blocks)
    if target := analysis.outputs.get("target"):
        blocks += target.context.dataset.inputs.table.blocks
    first, second = _hash_halves(blocks)
    start = analysis.reference.inputs.table.row_count
    reference, current = np.split(hash_rows(np.array([first, second])), [start])
    counts = pd.Series(reference).value_counts(sort=False)

    def count_occurrences(hashes: Array) -> Array:
        return counts.reindex(hashes, fill_value=0).to_numpy()

    occurrences = count_occurrences(current)
    shared_count = int(np.count_nonzero(occurrences))
    # A row that joins the halves of two different rows can match only by coincidence.
    permuted = np.random.default_rng(analysis.current.dataset.seed).permutation(second[start:])
    recombined = count_occurrences(hash_rows(np.array([first[start:], permuted])))
    has_copies = _is_excessive(
        shared_count, int(np.count_nonzero(recombined)), THRESHOLDS.min_recombined_match_ratio
    )
    # On coarse columns, recombined rows match too. There, a new row equals a row that is unique in
    # the reference as often as a reference row has exactly one duplicate (Good–Turing).
    has_reused_rows = _is_excessive(
        int(np.count_nonzero(occurrences == 1)),
        len(current) * 2 * (np.count_nonzero(counts == 2) + 1) / len(reference),
        THRESHOLDS.min_unique_match_ratio,
    )
    if not (has_copies or has_reused_rows):
        return None
    is_sampled = any(side.is_sampled for side in analysis.sides)
    return SharedRows(shared_count, len(current), target is not None, is_sampled)


def _is_excessive(count: int, expected_count: float, min_ratio: float) -> bool:
    """Whether `count` is `min_ratio` times a Poisson mean, taken as at least 1, and significant."""
    mean = max(expected_count, 1)
    return count >= min_ratio * mean and bool(gammainc(count, mean) < THRESHOLDS.overlap_level)


def _hash_halves(blocks: Sequence[Block]) -> tuple[Array, Array]:
    """Return each row's hash over the first half of the columns, and over the others."""
    remaining = sum(block.feature_count for block in blocks) // 2
    first, second = [], []
    for block in blocks:
        split = min(remaining, block.feature_count)
        remaining -= split
        if split:
            first.append(hash_block(block.slice_features(0, split)))
        if split < block.feature_count:
            second.append(hash_block(block.slice_features(split, block.feature_count)))
    return hash_rows(np.array(first or [np.zeros_like(second[0])])), hash_rows(np.array(second))


def _find_shared_groups(context: AnalysisContext, analysis: DriftAnalysis) -> SharedGroups | None:
    """Count the current rows whose declared or recognised group has rows in the reference."""
    dataset, spec = context.dataset, context.dataset.inputs.dependence_spec
    assert dataset.reference is not None
    name, table = spec.name, analysis.stacked.table
    if any(side.is_sampled for side in analysis.sides):
        return None
    if dataset.reference.groups:
        name, reference, current = dataset.reference.groups
        reference = reference.iloc[analysis.reference.inputs.row_indices]
        current = current.iloc[dataset.inputs.row_indices]
    elif (
        spec.kind is DependenceKind.CLUSTERS
        and name is not None
        and (index := find_name(table.names, name)) is not None
    ):
        backend = analysis.features.context.backend
        assert isinstance(backend, MemoryBackend)
        [block] = backend.get_member_columns((index,))
        values, missing = block.get_column(0)
        column = pd.Series(values).convert_dtypes().mask(missing)
        start = analysis.reference.inputs.table.row_count
        reference, current = column.iloc[:start], column.iloc[start:]
    else:
        return None
    return SharedGroups(int(current.isin(reference.dropna()).sum()), len(current), name)
