"""From the arguments of `explain`, where X is a Dask collection, to inputs and a backend."""

from collections.abc import Hashable, Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.counting.targets import TARGET_K, RegressionTargets, Targets
from xi_widgets.core.task import TaskName
from xi_widgets.dask_backend.backend import DaskBackend
from xi_widgets.dask_backend.dataset import DaskDataset
from xi_widgets.dask_backend.dependence import apply_dask_dependence
from xi_widgets.dask_backend.executor import Executor
from xi_widgets.dask_backend.parse_checks import check_totals_row
from xi_widgets.dask_backend.partitioning import align_partitions
from xi_widgets.dask_backend.reader import PartitionEncoder, PartitionReader, ReadOptions
from xi_widgets.dask_backend.schema import (
    ColumnDescription,
    TextSummary,
    describe_column,
    get_sketch_capacity,
)
from xi_widgets.dask_backend.summary import DataSummary, PartitionSummary, summarize_partition
from xi_widgets.inputs.alignment import AlignedArgument
from xi_widgets.inputs.dependence.arguments import check_dependence_arguments
from xi_widgets.inputs.dependence.recognition import recognize_dependence
from xi_widgets.inputs.dependence.spec import ARGUMENT_NAMES, INDEPENDENT_SPEC
from xi_widgets.inputs.links import Link, LinkName, check_link, fit_link
from xi_widgets.inputs.models import ModelAdapter
from xi_widgets.inputs.prepare import PreparedInputs, build_prepared_inputs, check_sources
from xi_widgets.inputs.tables.column import Column, to_object_array
from xi_widgets.inputs.tables.diagnostics import ColumnDiagnostic, diagnose_column
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.table import Table, drop_padding_columns
from xi_widgets.inputs.tables.words import is_free_text
from xi_widgets.inputs.target_encoder import TargetEncoder
from xi_widgets.inputs.tasks import check_task, resolve_requested_task
from xi_widgets.utils.arrays import Ints

_REPRESENTATIVE_WEIGHT = 1e-6


def prepare_dask(
    X: Any,
    y: Any = None,
    model: Any = None,
    *,
    categorical: Any = (),
    feature_names: Iterable[Hashable] | None = None,
    task: str | None = None,
    link: LinkName | Link | None = None,
    seed: int = 0,
    assume_independent: bool = False,
    known_classes: tuple[Any, ...] | None = None,
    **row_arguments: Any,
) -> tuple[PreparedInputs, DaskBackend]:
    """Return the prepared inputs and the backend for a Dask collection X.

    The first pass sketches each column and fits the target encoder. The arguments are those of
    `prepare_inputs`, with a `seed` for sampling in place of `k`. The returned table has no rows.
    """
    has_model = model is not None or row_arguments.get("predictions") is not None
    requested_task = check_link(link, check_task(task), has_model=has_model)
    check_dependence_arguments(row_arguments, assume_independent)
    adapter = check_sources(y, deepcopy(model), row_arguments.get("predictions"))
    is_declared = assume_independent or any(
        row_arguments.get(name) is not None for name in ARGUMENT_NAMES.values()
    )
    options = ReadOptions(
        adapter, deepcopy(feature_names), deepcopy(categorical), seed, not is_declared
    )
    executor = Executor(align_partitions(X, {"y": y, **row_arguments}))
    summary = _summarize_partitions(executor, options)
    summary.row_counts.check_not_empty(has_target=y is not None)
    data, row_count = summary.data, summary.row_counts.selected
    assert data is not None

    encoder = _fit_target_encoder(data, adapter, requested_task, link, row_count, known_classes)
    sample = _encode_sample_rows(data, encoder, data.sample.get_random_indices())
    features = drop_padding_columns(np.arange(len(data.names)), data.is_empty_unnamed.item)
    capacity = get_sketch_capacity(len(data.names))
    columns = [describe_column(column, capacity) for column in data.columns]
    inputs = build_prepared_inputs(
        _build_empty_table(data, columns, features),
        encoder,
        sample,
        summary.row_counts,
        rows=range(0),
        y_true=data.sample.read_columns()[0],
        target_name=data.target_name,
        adapter=adapter,
        count_leaf_rows=lambda _: data.leaf_counts,
    )
    partition_encoder = PartitionEncoder(options, encoder, [column.schema for column in columns])
    dataset = DaskDataset(
        PartitionReader(executor, partition_encoder, data.checksum),
        [column.sketch for column in columns],
        [column.integer_statistics for column in columns],
        sample,
        data.sample.threshold,
        row_count,
    )
    spec = data.declared_spec or INDEPENDENT_SPEC
    if data.runs is not None:
        targets = _encode_sample_rows(data, encoder, data.sample.get_run_indices())
        spec = recognize_dependence(data.runs.build_sample(data.names, columns, targets, row_count))
    return apply_dask_dependence(inputs, DaskBackend(dataset, features.tolist()), spec)


def _summarize_partitions(executor: Executor, options: ReadOptions) -> PartitionSummary:
    """Make the first pass, and raise the input errors that it finds."""
    summarize = partial(summarize_partition, options, len(executor.partitions))
    try:
        summary = executor.map_reduce(summarize, PartitionSummary.merge, "Finding edges")
    except ValueError:
        # Any partition may fail first, but only the first shows a parse error that is the cause.
        first_partition = replace(executor, partitions=executor.partitions[:1])
        first_partition.map_reduce(summarize, PartitionSummary.merge, "Checking the header")
        raise
    if summary is None:
        raise ValueError("X has no rows. Check the filter or split that made it.")
    if summary.error:
        raise summary.error
    if summary.totals_label:
        check_totals_row(executor, summary.totals_label)
    return summary


def _fit_target_encoder(
    data: DataSummary,
    adapter: ModelAdapter | None,
    task: TaskName | None,
    link: LinkName | Link | None,
    row_count: int,
    known_classes: tuple[Any, ...] | None,
) -> TargetEncoder:
    """Fit the encoder on the sample, and on the sketch of a numeric target."""
    y_true, predictions, weights = data.sample.read_columns()
    target = None
    if y_true is not None:
        task = resolve_requested_task(
            y_true, data.target_name, adapter, task, data.is_target_categorical, known_classes
        )
        if task is None and data.footer_error:
            # The sample has a row from each partition in which the last label occurs.
            last_label_count = np.count_nonzero(y_true.values == y_true.values[-1])
            if last_label_count == 1:
                raise data.footer_error
        labels = data.sample.rows["y"]
        if data.unselected_labels is not None:
            labels = pd.concat([labels, data.unselected_labels], ignore_index=True)
        target = AlignedArgument("y", create_adapter(labels, "y"))
    indices = data.sample.get_random_indices()
    # The representatives keep rare classes present, but have almost no weight in a calibration.
    link_weights = np.full(len(data.sample.rows), _REPRESENTATIVE_WEIGHT)
    link_weights[indices] = 1
    link_weights *= 1 if weights is None else weights
    link = fit_link(link, y_true, predictions, link_weights, task)
    encoder, targets = TargetEncoder.fit_transform(
        y_true, predictions, weights, task, target, link, known_classes
    )
    if isinstance(targets, RegressionTargets):
        sketch = data.target_sketch
        cells = sketch.build_grid([TARGET_K]).fine_cells if sketch else targets.target_cells
        encoder = encoder.fit_cells(targets.take_rows(indices), cells)
    else:
        encoder = encoder.fit_classes(y_true, predictions, target)
    min_weight, max_weight = data.weight_range
    if min_weight < max_weight:
        encoder = replace(encoder, mean_weight=data.total_weight / row_count)
    return encoder


def _encode_sample_rows(data: DataSummary, encoder: TargetEncoder, indices: Ints) -> Targets:
    """Return the encoded targets of the rows of `data.sample` at `indices`."""
    y_true, predictions, weights = data.sample.read_columns()
    return encoder.transform(
        y_true and y_true.take(indices),
        predictions and predictions.take(indices),
        None if weights is None else weights[indices],
    )


def _diagnose_free_text(column: Column, name: Hashable, feature: int) -> ColumnDiagnostic | None:
    """Return the reason why a free-text column has no score; None for any other column."""
    if not is_free_text(column):
        return None
    message = (
        f"Column {name!r} is free text, whose words are not scored on Dask, so its score says "
        "nothing about them. Explain a sample in memory: X.sample(frac=0.1).compute()."
    )
    return ColumnDiagnostic(feature, "free_text", message)


def _build_empty_table(
    data: DataSummary, descriptions: Sequence[ColumnDescription], features: Ints
) -> Table:
    """Return a `Table` with the names, kinds and diagnostics of `features`, and no rows."""
    columns = [descriptions[feature].example for feature in features]
    diagnostics = [
        _diagnose_free_text(columns[index], data.names[feature], index)
        or diagnose_column(columns[index], data.names[feature], index)
        for index, feature in enumerate(features)
        if not (
            isinstance(summary := data.columns[feature], TextSummary)
            and summary.is_declared_categorical
        )
    ]
    return Table(
        names=data.names[features],
        blocks=(),
        index=pd.RangeIndex(0),
        kinds=np.array([column.kind for column in columns], dtype=object),
        decoders=to_object_array([column.decoder for column in columns]),
        parse_warnings=data.parse_warnings,
        image_shape=data.image_shape,
        diagnostics=tuple(filter(None, diagnostics)),
    )
