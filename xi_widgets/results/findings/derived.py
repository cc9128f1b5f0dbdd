"""Contexts over columns that a detector derives from the features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.edges import DEFAULT_K, PRESET_K_VALUES
from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.dependence import INDEPENDENT
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class RowSubset:
    """The rows `indices` of the backend's row sample, and their `targets`."""

    context: AnalysisContext
    indices: Ints | slice
    targets: Targets

    @classmethod
    def from_context(cls, context: AnalysisContext) -> Self:
        """Return all rows or, on Dask, those of the backend's sample."""
        return cls(context, slice(None), context.backend.get_row_sample(DEFAULT_K).targets)

    @classmethod
    def draw_screening_sample(cls, context: AnalysisContext) -> Self:
        """Return at most `max_screened_rows` random rows, treated as independent."""
        targets = context.backend.get_row_sample(DEFAULT_K).targets
        size = min(targets.row_count, THRESHOLDS.max_screened_rows)
        rng = np.random.default_rng(context.seed)
        indices = np.sort(rng.choice(targets.row_count, size, replace=False))
        targets = replace(targets, dependence=INDEPENDENT).take_encoded_rows(indices)
        return cls(context, indices, targets)

    def take_rows(self, indices: Ints) -> Self:
        """Return the rows at these `indices` of the subset."""
        selected = indices if isinstance(self.indices, slice) else self.indices[indices]
        return replace(self, indices=selected, targets=self.targets.take_rows(indices))

    def read_codes(self, feature: int, k: int = DEFAULT_K) -> Ints:
        """Return each row's cell at `k`."""
        codes = self.context.backend.get_row_sample(k).get_codes(feature)
        return codes[self.indices].astype(np.int64)

    def read_values(self, feature: int) -> Floats:
        """Return an ordered feature's values, NaN where missing.

        Dask holds no values, so each is the midpoint of its cell at the largest preset K.
        """
        backend = self.context.backend
        if backend.has_rows:
            values, is_missing = backend.get_column(feature)
            sampled_values: Floats = values[self.indices].astype(float)
            return np.where(is_missing[self.indices], np.nan, sampled_values)
        cells = backend.get_cells(PRESET_K_VALUES[-1])
        low, high = (bounds.astype(float) for bounds in cells.get_bounds(feature))
        with np.errstate(invalid="ignore"):
            midpoints: Floats = np.where(
                cells.is_missing[cells.get_slice(feature)], np.nan, low / 2 + high / 2
            )
        return midpoints[self.read_codes(feature, PRESET_K_VALUES[-1])]

    def build_context(
        self, columns: Sequence[Floats], *, is_categorical: bool = False
    ) -> AnalysisContext:
        """Return the context of these rows whose features are `columns`."""
        block = DenseBlock(np.array(columns), categorical=is_categorical)
        dataset = replace(
            self.context.dataset,
            backend=MemoryBackend([block], self.targets),
            feature_names=pd.RangeIndex(len(columns)),
            column_indices=np.full(len(columns), -1),
            target_cache={},
            reference=None,
        )
        return AnalysisContext(dataset, self.context.settings)
