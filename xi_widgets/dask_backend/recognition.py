"""The runs of consecutive rows that the first pass keeps, from which dependence is recognised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from xi_widgets.core.counting.targets import Targets
from xi_widgets.dask_backend.schema import ColumnDescription, convert_to_series
from xi_widgets.inputs.batch import RowBatch
from xi_widgets.inputs.dependence.sample import (
    RUN_LENGTH,
    RecognitionSample,
    SampledColumn,
    draw_row_runs,
    select_sample_columns,
)
from xi_widgets.utils.arrays import Ints

_MAX_RUN_ROWS = 1 << 15


@dataclass(frozen=True, eq=False)
class FeatureRuns:
    """The raw values of some features, by feature index, and the index, in the sampled runs."""

    values: dict[int, pd.Series]
    index: pd.Index | None

    @classmethod
    def from_batch(cls, batch: RowBatch, rows: Ints) -> Self:
        """Copy the sampled features at `rows`, which are indices among the selected rows."""
        table, table_rows = batch.table, batch.get_row_indices(rows)
        values = {
            feature: convert_to_series(table.get_column(batch.feature_indices[feature], table_rows))
            for feature in select_sample_columns(len(batch.feature_indices)).tolist()
        }
        return cls(values, None if table.index is None else table.index[table_rows])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        values = {
            feature: pd.concat([part.values[feature] for part in parts], ignore_index=True)
            for feature in parts[0].values
        }
        indexes = [part.index for part in parts if part.index is not None]
        return cls(values, indexes[0].append(indexes[1:]) if indexes else None)

    def build_sample(
        self,
        names: pd.Index,
        descriptions: Sequence[ColumnDescription],
        targets: Targets,
        row_count: int,
    ) -> RecognitionSample:
        """Encode the runs, whose `targets` are given, out of `row_count` rows."""
        examples = {feature: descriptions[feature].example for feature in self.values}
        return RecognitionSample.from_blocks(
            [SampledColumn("feature", names[f], c.kind, c.decoder) for f, c in examples.items()],
            [descriptions[f].schema.encode(values) for f, values in self.values.items()],
            None if isinstance(self.index, pd.RangeIndex) else self.index,
            targets,
            row_count,
        )


def draw_partition_runs(partition_index: int, partition_count: int, row_count: int) -> Ints:
    """Return the partition's part of the runs. Of very many partitions, only some have a run."""
    stride = -(-partition_count * RUN_LENGTH // _MAX_RUN_ROWS)
    if partition_index % stride:
        return np.arange(0)
    return draw_row_runs(row_count, max(RUN_LENGTH, _MAX_RUN_ROWS // partition_count))
