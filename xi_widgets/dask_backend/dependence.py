"""One encoding of the rows' clusters or time order for all partitions, fitted in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.core.binning.quantile_sketch import Sketch
from xi_widgets.core.dependence import INDEPENDENT, Dependence, DependenceKind
from xi_widgets.dask_backend.backend import DaskBackend
from xi_widgets.dask_backend.dataset import DaskDataset
from xi_widgets.dask_backend.executor import RawPartition
from xi_widgets.dask_backend.reader import ReadOptions, annotate_errors
from xi_widgets.dask_backend.schema import (
    ColumnSchema,
    ColumnSummary,
    convert_to_series,
    describe_column,
    get_sketch_capacity,
    merge_summaries,
    summarize_column,
)
from xi_widgets.inputs.batch import RowBatch
from xi_widgets.inputs.dependence.arguments import check_distinct_count
from xi_widgets.inputs.dependence.keys import get_argument_key, get_index_key, hash_rows
from xi_widgets.inputs.dependence.spec import ARGUMENT_NAMES, DependenceSpec
from xi_widgets.inputs.prepare import PreparedInputs
from xi_widgets.inputs.tables.names import get_column_index
from xi_widgets.utils.arrays import Array, Ints, compute_offsets

_SKETCH_CAPACITY = get_sketch_capacity(1)


@dataclass(frozen=True, eq=False)
class _KeySummary:
    """The key of consecutive partitions: its values, and its raw values in the sampled rows.

    `row_counts` and `sample_rows` are by partition index.
    """

    column: ColumnSummary
    sample: pd.Series
    row_counts: dict[int, int]
    sample_rows: dict[int, Ints]

    @classmethod
    def merge(cls, name: str, summaries: Sequence[Self]) -> Self:
        return cls(
            merge_summaries([summary.column for summary in summaries], name, _SKETCH_CAPACITY),
            pd.concat([summary.sample for summary in summaries], ignore_index=True),
            {**summary.row_counts for summary in summaries},
            {**summary.sample_rows for summary in summaries},
        )


@dataclass(frozen=True, eq=False)
class _DependenceEncoder:
    """Encodes a partition's cluster IDs or times as a `Dependence`.

    Gives the same codes as in memory, as long as `sketch` holds every value of the key.

    `row_offsets` has the number of selected rows before each partition, and their total.
    """

    spec: DependenceSpec
    schema: ColumnSchema
    sketch: Sketch
    row_offsets: Ints

    def __call__(self, batch: RowBatch, partition_index: int) -> Dependence:
        row_numbers = self.row_offsets[partition_index] + np.arange(batch.row_count)
        return self.encode(_get_key(self.spec, batch), row_numbers)

    def encode(self, key: Any, row_numbers: Ints) -> Dependence:
        """Return the `Dependence` of rows with these raw `key` values and global `row_numbers`."""
        row_count, known = int(self.row_offsets[-1]), self.sketch.values
        if self.spec.source == "row_order":
            return Dependence.from_time_ranks(row_numbers, row_count)
        values, is_missing = self.schema.encode(key).get_column(0)
        indices = np.where(is_missing, len(known), np.searchsorted(known, values))
        if self.spec.kind is DependenceKind.SERIAL:
            ranks = np.append(0, np.cumsum(self.sketch.weights)).astype(np.int64)[indices]
            return Dependence.from_time_ranks(np.minimum(ranks, row_count - 1), row_count)
        # Partitions with missing values store integers as floats, which must hash equally.
        hashes = pd.util.hash_array(np.where(is_missing, 0, values).astype(known.dtype))
        is_known = known.take(indices, mode="clip") == values
        codes = np.where(is_known, indices, (hashes >> np.uint64(2)).astype(np.int64))
        return Dependence.from_cluster_codes(np.where(is_missing, indices + row_numbers, codes))


def apply_dask_dependence(
    inputs: PreparedInputs, backend: DaskBackend, spec: DependenceSpec
) -> tuple[PreparedInputs, DaskBackend]:
    """Return the inputs and an empty backend under `spec`. Dependent rows take one more pass."""
    dataset, encoder, dependence = backend.dataset, None, INDEPENDENT
    if spec.kind is not DependenceKind.INDEPENDENT:
        encoder, dependence = _fit_encoder(dataset, spec)
    reader = dataset.reader
    dataset = DaskDataset(
        replace(reader, encoder=replace(reader.encoder, encode_dependence=encoder)),
        dataset.sketches,
        dataset.integer_statistics,
        replace(dataset.sample, dependence=dependence),
        dataset.sample_threshold,
        dataset.row_count,
    )
    inputs = replace(inputs, targets=dataset.sample, dependence_spec=spec)
    return inputs, DaskBackend(dataset, backend.features)


def _fit_encoder(
    dataset: DaskDataset, spec: DependenceSpec
) -> tuple[_DependenceEncoder, Dependence]:
    """Return the encoder, and the dependence of the rows of `dataset.sample`."""
    executor, options = dataset.reader.executor, dataset.reader.encoder.options
    summary = executor.map_reduce(
        partial(_summarize_key, spec, options, dataset.sample_threshold),
        partial(_KeySummary.merge, ARGUMENT_NAMES[spec.kind]),
        "Reading clusters" if spec.kind is DependenceKind.CLUSTERS else "Reading times",
    )
    assert summary is not None
    description = describe_column(summary.column, _SKETCH_CAPACITY)
    if spec.source != "row_order":
        check_distinct_count(spec, len(description.sketch.values))
    row_counts = [summary.row_counts.get(index, 0) for index in range(len(executor.partitions))]
    offsets = compute_offsets(np.array(row_counts))
    encoder = _DependenceEncoder(spec, description.schema, description.sketch, offsets)
    row_numbers = np.concatenate([offsets[i] + rows for i, rows in summary.sample_rows.items()])
    return encoder, encoder.encode(summary.sample, row_numbers)


def _summarize_key(
    spec: DependenceSpec, options: ReadOptions, threshold: float, partition: RawPartition
) -> _KeySummary | None:
    """Summarise a partition's cluster IDs or times; None if it has no selected rows."""
    with annotate_errors(partition):
        batch = options.read_batch(partition)
        if batch is None or not batch.row_count:
            return None
        key, name = convert_to_series(_get_key(spec, batch)), ARGUMENT_NAMES[spec.kind]
        column = summarize_column(key, name, None, _SKETCH_CAPACITY, is_categorical=False)
    rows = np.flatnonzero(options.draw_sampling_keys(partition.index, batch.row_count) < threshold)
    index = partition.index
    return _KeySummary(column, key.iloc[rows], {index: batch.row_count}, {index: rows})


def _get_key(spec: DependenceSpec, batch: RowBatch) -> Any:
    """Return the raw cluster ID or time of each selected row."""
    match spec.source:
        case "argument":
            return get_argument_key(spec, batch)
        case "feature":
            index = get_column_index(batch.table.names, spec.name, "feature")
            return batch.table.get_column(index, batch.selector)
        case "index":
            assert batch.table.index is not None
            return get_index_key(batch.table.index[batch.selector], spec.index_level)
        case "whole_row":
            features = map(batch.get_feature_values, range(len(batch.feature_indices)))
            return hash_rows(np.array([_hash_values(values) for values in features]))
        case _:
            return np.arange(batch.row_count)


def _hash_values(values: Any) -> Array:
    """Return a 64-bit hash of each raw value at full precision, equal in every partition."""
    series = convert_to_series(values)
    if series.dtype.kind not in "iuf":
        return pd.util.hash_pandas_object(series, index=False).to_numpy()
    # Partitions with missing values store integers as floats. Adding 0 converts −0.0 to 0.0.
    floats = series.to_numpy(np.float64, na_value=np.nan) + 0.0
    hashes: Array = pd.util.hash_array(np.where(np.isnan(floats), np.nan, floats))
    if series.dtype.kind != "f":
        is_rounded = np.abs(floats) >= 2**53
        hashes[is_rounded] = pd.util.hash_pandas_object(series[is_rounded], index=False)
    return hashes
