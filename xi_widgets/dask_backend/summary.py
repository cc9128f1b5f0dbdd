"""The first pass: a mergeable summary of each partition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.quantile_sketch import Sketch
from xi_widgets.dask_backend.executor import RawPartition
from xi_widgets.dask_backend.parse_checks import check_partition_rows
from xi_widgets.dask_backend.reader import ReadOptions, annotate_errors, compute_batch_checksum
from xi_widgets.dask_backend.recognition import FeatureRuns, draw_partition_runs
from xi_widgets.dask_backend.sample import TargetSample
from xi_widgets.dask_backend.schema import (
    ColumnSummary,
    convert_to_series,
    get_sketch_capacity,
    merge_summaries,
    summarize_column,
)
from xi_widgets.inputs.batch import RowBatch, RowCounts
from xi_widgets.inputs.dependence.arguments import get_declared_spec
from xi_widgets.inputs.dependence.keys import get_argument_key
from xi_widgets.inputs.dependence.spec import DependenceSpec
from xi_widgets.inputs.errors import InvalidRowsError
from xi_widgets.inputs.limits import MAX_CLASSES
from xi_widgets.inputs.tables.table import is_empty_unnamed_column
from xi_widgets.inputs.target import read_regression_target
from xi_widgets.utils.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class DataSummary:
    """The selected rows of consecutive partitions.

    `target_sketch` exists for a numeric target. `footer_error` applies if the last row is the
    table's last and its label occurs nowhere else.
    """

    names: pd.Index
    is_empty_unnamed: Bools
    image_shape: tuple[int, ...] | None
    parse_warnings: tuple[str, ...]
    target_name: str | None
    is_target_categorical: bool
    declared_spec: DependenceSpec | None
    total_weight: float
    weight_range: tuple[float, float]
    columns: list[ColumnSummary]
    target_sketch: Sketch | None
    sample: TargetSample
    runs: FeatureRuns | None
    unselected_labels: pd.Series | None
    leaf_counts: Ints | None
    footer_error: ValueError | None
    checksum: int

    @classmethod
    def from_batch(
        cls, batch: RowBatch, options: ReadOptions, sample: TargetSample, run_rows: Ints
    ) -> Self:
        table, y_true, weights = batch.table, batch.y_true, batch.weights
        capacity = get_sketch_capacity(len(batch.feature_indices))
        categorical = set(batch.categorical_indices.tolist())
        columns = [
            summarize_column(
                batch.get_feature_values(feature),
                table.names[index],
                weights,
                capacity,
                is_categorical=index in categorical,
            )
            for feature, index in enumerate(batch.feature_indices.tolist())
        ]
        if declared_spec := get_declared_spec(batch.arguments):
            get_argument_key(declared_spec, batch)  # Counts invalid rows over all partitions.
        target_sketch = None
        if y_true is not None and y_true.kind != "categorical":
            has_predictions = options.model is not None or batch.given_predictions is not None
            values = read_regression_target(y_true, has_predictions=has_predictions)
            target_block = DenseBlock(values[None])
            target_sketch = Sketch.from_column(target_block, weights, get_sketch_capacity(1))
        footer_error = None
        try:
            batch.check_footer()
        except ValueError as error:
            footer_error = error.with_traceback(None)
        return cls(
            names=table.names[batch.feature_indices],
            is_empty_unnamed=np.array(
                [is_empty_unnamed_column(table, index) for index in batch.feature_indices]
            ),
            image_shape=table.image_shape,
            parse_warnings=table.parse_warnings,
            target_name=batch.target_name,
            is_target_categorical=batch.is_target_categorical,
            declared_spec=declared_spec,
            total_weight=batch.row_count if weights is None else weights.sum(),
            weight_range=(1, 1) if weights is None else (weights.min(), weights.max()),
            columns=columns,
            target_sketch=target_sketch,
            sample=sample,
            runs=FeatureRuns.from_batch(batch, run_rows) if len(run_rows) else None,
            unselected_labels=_get_unselected_labels(batch),
            leaf_counts=batch.count_leaf_rows(options.model) if options.model else None,
            footer_error=footer_error,
            checksum=compute_batch_checksum(batch),
        )

    @classmethod
    def merge(cls, summaries: Sequence[Self]) -> Self:
        names = summaries[0].names
        if not all(summary.names.equals(names) for summary in summaries):
            raise ValueError(
                "X has different columns in different partitions. Select the same columns in all."
            )
        capacity = get_sketch_capacity(len(names))
        by_column = zip(names, zip(*(s.columns for s in summaries), strict=True), strict=True)
        sketches = [s.target_sketch for s in summaries if s.target_sketch is not None]
        is_numeric = len(sketches) == len(summaries)
        leaf_counts = [s.leaf_counts for s in summaries if s.leaf_counts is not None]
        min_weights, max_weights = zip(*(s.weight_range for s in summaries), strict=True)
        labels = [s.unselected_labels for s in summaries if s.unselected_labels is not None]
        runs = [s.runs for s in summaries if s.runs is not None]
        return replace(
            summaries[0],
            is_empty_unnamed=np.all([summary.is_empty_unnamed for summary in summaries], axis=0),
            total_weight=sum(summary.total_weight for summary in summaries),
            weight_range=(min(min_weights), max(max_weights)),
            columns=[merge_summaries(parts, name, capacity) for name, parts in by_column],
            target_sketch=Sketch.merge(sketches, get_sketch_capacity(1)) if is_numeric else None,
            sample=TargetSample.merge([summary.sample for summary in summaries]),
            runs=FeatureRuns.merge(runs) if runs else None,
            leaf_counts=np.sum(leaf_counts, axis=0) if leaf_counts else None,
            unselected_labels=_limit_labels(pd.concat(labels)) if labels else None,
            footer_error=summaries[-1].footer_error,
            checksum=sum(summary.checksum for summary in summaries),
        )


@dataclass(frozen=True, eq=False)
class PartitionSummary:
    """The result of the first pass over one or more partitions.

    `data` is None if no row is selected. An `error` is raised once all rows are counted.

    `totals_label` is the last row's label, if it is one such as "Total".
    """

    row_counts: RowCounts
    data: DataSummary | None = None
    totals_label: str | None = None
    error: InvalidRowsError | None = None

    @classmethod
    def merge(cls, summaries: Sequence[Self]) -> Self:
        row_counts = RowCounts.merge([summary.row_counts for summary in summaries])
        if errors := [summary.error for summary in summaries if summary.error]:
            return cls(row_counts, error=InvalidRowsError.merge(errors, row_counts.selected))
        data = [summary.data for summary in summaries if summary.data is not None]
        merged = DataSummary.merge(data) if data else None
        return cls(row_counts, merged, summaries[-1].totals_label)


def summarize_partition(
    options: ReadOptions, partition_count: int, partition: RawPartition
) -> PartitionSummary | None:
    """Return the first pass's summary of `partition`, or None if it is empty.

    An `InvalidRowsError` is stored in the summary, so that its row counts can be merged.
    """
    row_counts = RowCounts(0, 0, 0)
    try:
        with annotate_errors(partition):
            batch = options.read_batch(partition)
            if batch is None:
                return None
            row_counts, data = batch.row_counts, None
            totals_label = check_partition_rows(options, partition, batch.table)
            if batch.row_count:
                keys = options.draw_sampling_keys(partition.index, batch.row_count)
                run_rows: Ints = np.arange(0)
                if options.recognizes_dependence:
                    run_rows = draw_partition_runs(partition.index, partition_count, len(keys))
                sample = TargetSample.from_batch(
                    batch, options.model, keys, run_rows, partition_count
                )
                data = DataSummary.from_batch(batch, options, sample, run_rows)
            return PartitionSummary(row_counts, data, totals_label)
    except InvalidRowsError as error:
        return PartitionSummary(row_counts, error=error.with_traceback(None))


def _get_unselected_labels(batch: RowBatch) -> pd.Series | None:
    """Return the distinct targets of the rows that are not selected, if there are any.

    A class whose rows all have weight 0 still has a column in unnamed probabilities.
    """
    if batch.target is None or batch.row_count == batch.table.row_count:
        return None
    rows = np.delete(np.arange(batch.table.row_count), batch.selector)
    return _limit_labels(convert_to_series(batch.target.get_column(rows=rows)))


def _limit_labels(labels: pd.Series) -> pd.Series:
    """Return the distinct `labels`, at most one more than `MAX_CLASSES`."""
    return labels.drop_duplicates().iloc[: MAX_CLASSES + 1]
