"""What a comparison's report may hold of each explanation."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.export_policy import (
    MIN_ROW_COUNT,
    ExportPolicy,
    find_named_classes,
    find_near_constant_features,
)
from xi_widgets.results.export_policy.features import build_published_cells
from xi_widgets.results.findings import Finding, detect_findings
from xi_widgets.results.paired_metrics import have_same_rows
from xi_widgets.results.performance.overall import compute_overall_metrics
from xi_widgets.results.scores import rank_features
from xi_widgets.utils.arrays import Ints

_MAX_FEATURE_COUNT = 30
# Finer cells than a subgroup's, which keep its rounded bounds close to the exact ones.
_BOUND_K = 100


@dataclass(frozen=True, eq=False)
class PublishedEntry:
    """One compared explanation with its export policy. `metrics` is None if absent or withheld."""

    name: str
    context: AnalysisContext
    policy: ExportPolicy
    metrics: pd.DataFrame | None

    @classmethod
    def from_context(cls, name: str, context: AnalysisContext) -> Self | None:
        """Return the entry, or None if `context` has too few rows for anything to be stated."""
        if context.settings.label not in find_named_classes(context):
            context = context.replace_settings(label=None)
        order = rank_features(context)
        features = order[~find_near_constant_features(context.dataset)[order]][:_MAX_FEATURE_COUNT]
        if not len(features):
            return None
        policy = ExportPolicy.from_context(context, features.tolist(), ())
        if not policy.allows_profiles:
            return None
        has_model = context.has_both_sources
        metrics = compute_overall_metrics(context, None, policy) if has_model else None
        return cls(name, context, policy, metrics)

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings, except on constant features: a subgroup's own key is always constant."""
        return [finding for finding in detect_findings(self.context) if finding.kind != "constant"]


def publish_entries(
    contexts: Mapping[Hashable, AnalysisContext], *, are_disjoint: bool
) -> list[PublishedEntry]:
    """Return the entries that may be shown. One that nearly repeats another has no metrics."""
    entries: list[PublishedEntry] = []
    for name, context in contexts.items():
        if entry := PublishedEntry.from_context(str(name), context):
            is_near_copy = not are_disjoint and any(_differ_in_few_rows(entry, e) for e in entries)
            entries.append(replace(entry, metrics=None) if is_near_copy else entry)
    if not entries:
        raise ValueError(
            "Every compared explanation has so few rows that a page would describe individual "
            f"ones. Export a comparison whose classes and cells hold {MIN_ROW_COUNT} rows or more."
        )
    return entries


def format_published_cell_names(key: Dataset, k: int, feature: int, cells: Ints) -> list[str]:
    """Return the names of `cells` as `format_cell_names` does, with bounds rounded for a page."""
    context = AnalysisContext.from_arguments(key, k, None, None, None)
    [published] = build_published_cells(context, [feature], [k, _BOUND_K], MIN_ROW_COUNT)
    return [published.format_run(k, cell, cell) or f"group {cell + 1}" for cell in cells.tolist()]


def _differ_in_few_rows(first: PublishedEntry, second: PublishedEntry) -> bool:
    """Return whether subtracting the entries' metrics would give the outcomes of a few rows."""
    contexts = first.context, second.context
    if (
        first.metrics is None
        or second.metrics is None
        or abs(contexts[0].row_count - contexts[1].row_count) >= MIN_ROW_COUNT
        or have_same_rows(*contexts)
    ):
        return False
    if not all(context.backend.has_rows for context in contexts):
        return contexts[0].row_count != contexts[1].row_count
    first_counts, second_counts = map(_count_outcomes, contexts)
    return bool(0 < first_counts.sub(second_counts, fill_value=0).abs().sum() < MIN_ROW_COUNT)


def _count_outcomes(context: AnalysisContext) -> pd.Series:
    """Return the number of rows by the hash of their target and the model's outputs."""
    inputs = MetricInputs.from_targets(context.targets)
    outputs = inputs.y_pred if inputs.proba is None else inputs.proba
    rows = pd.DataFrame(np.column_stack([inputs.y_true, outputs]).astype(np.float32))
    return pd.util.hash_pandas_object(rows, index=False).value_counts()
