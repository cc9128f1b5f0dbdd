"""How much each compared column matters to an explanation's model or, without one, its target."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Importance:
    """The shares of `source` on the reference or, if it lacks that source, on the current rows.

    `indices` holds each stacked column's feature index in `context`.
    """

    source: Source
    is_on_reference: bool
    context: AnalysisContext
    indices: Ints

    @classmethod
    def from_analysis(cls, analysis: DriftAnalysis) -> Self:
        reference, current = analysis.sides
        source = Source.MODEL if current.has_model else Source.DATA
        if reference.has_model if source is Source.MODEL else reference.has_target:
            context = reference.create_context(analysis.k)
            return cls(source, True, context, analysis.stacked.reference_indices)
        return cls(source, False, current.create_context(analysis.k), analysis.current_indices)

    @property
    def shares(self) -> Floats:
        """Each stacked column's excess ξ for `source`, as a share of the ceiling."""
        return compute_source_scores(self.context, self.source).share[self.indices]

    @property
    def p_values(self) -> Floats:
        """Each stacked column's p-value for independence from `source`."""
        p_values: Floats = compute_source_p_values(self.context, self.source)
        return p_values[self.indices]


def find_explained_features(dataset: Dataset, analysis: DriftAnalysis) -> Ints:
    """Return each stacked column's feature index in `dataset`: its own, or its group's."""
    features = pd.Series(np.arange(len(dataset.feature_names)), dataset.column_indices)
    by_column = np.empty(len(dataset.inputs.table.names), dtype=np.intp)
    for name, columns in dataset.feature_groups.items():
        by_column[list(columns)] = dataset.get_feature_index(name)
    ungrouped = features[features.index >= 0]
    by_column[ungrouped.index] = ungrouped
    return by_column[analysis.current_indices]
