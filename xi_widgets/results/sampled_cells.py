"""Features' cells row by row, on all rows or on a bounded sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.associations import CodedFeature
from xi_widgets.results.context import AnalysisContext
from xi_widgets.utils.arrays import Ints


@dataclass(frozen=True, eq=False)
class SampledCells:
    """The `targets` of uniformly sampled rows, and their cells by feature index."""

    targets: Targets
    features: dict[int, CodedFeature]

    @classmethod
    def from_context(
        cls, context: AnalysisContext, features: Ints, k: int, max_row_count: int
    ) -> Self:
        """Read the cells at `k`. On Dask, the rows come from the backend's sample."""
        backend, indices = context.backend, features
        # Binning features one by one is slower, so it pays only if it skips most of them.
        if 0 < 2 * len(features) < backend.feature_count:
            backend, indices = backend.select_features(features), np.arange(len(features))
        sample, cells = backend.get_row_sample(k), backend.get_cells(k)
        targets = sample.targets
        rows: Ints | slice = slice(None)
        if targets.row_count > max_row_count:
            rng = np.random.default_rng(context.seed)
            rows = np.sort(rng.choice(targets.row_count, max_row_count, replace=False))
            targets = targets.take_encoded_rows(rows)
        coded = {}
        for feature, index in zip(features.tolist(), indices.tolist(), strict=True):
            is_missing = cells.is_missing[cells.get_slice(index)]
            coded[feature] = CodedFeature(
                sample.get_codes(index),
                len(is_missing),
                context.dataset.is_ordered(feature),
                bool(is_missing[-1]),
            ).take_rows(rows)
        return cls(targets, coded)


def describe_sample(context: AnalysisContext, row_count: int) -> str:
    """Return the note on a result from `row_count` rows; empty if those are all."""
    if row_count == context.row_count:
        return ""
    return f"Computed on a sample of {row_count:,} of the {context.row_count:,} rows."
