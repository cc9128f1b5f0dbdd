"""Batched prediction on the user's rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.limits import BATCH_ROWS, BATCH_VALUES
from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.columns import select_model_columns
from xi_widgets.inputs.models.description import PredictMethod
from xi_widgets.inputs.models.vectorizers import (
    read_documents,
    select_text_column,
    starts_with_vectorizer,
)
from xi_widgets.inputs.tables.adapters import (
    RowIndices,
    Selector,
    SparseAdapter,
    TableAdapter,
    to_selector,
)
from xi_widgets.inputs.tables.alignment import find_row_order
from xi_widgets.inputs.tables.factory import is_sparse
from xi_widgets.inputs.tables.tensors import to_array
from xi_widgets.utils.arrays import Array, Ints
from xi_widgets.utils.progress import track_progress


def predict_in_batches(
    adapter: ModelAdapter,
    table: TableAdapter,
    columns: Ints,
    rows: RowIndices,
    target_index: int | None = None,
) -> tuple[Any, Any]:
    """The outputs of `predict` and `predict_scores` for `rows`, each None if the model lacks it.

    The model gets the columns that it was fitted on, or else `columns`; never the target.
    """
    methods = adapter.predict, adapter.predict_scores
    outputs: tuple[list[Any], list[Any]] = [], []
    for create_batch in iterate_batches(adapter, table, columns, rows, target_index):
        for method, parts in zip(methods, outputs, strict=True):
            if method is not None:
                batch = create_batch()
                row_count = batch.shape[0] if is_sparse(batch) else len(batch)
                predict = adapter.adapt_input(method, table)
                parts.append(call_model(predict, batch, row_count, adapter.name))
    return _concatenate_outputs(outputs[0]), _concatenate_outputs(outputs[1])


def iterate_batches(
    adapter: ModelAdapter,
    table: TableAdapter,
    columns: Ints,
    rows: RowIndices,
    target_index: int | None = None,
) -> Iterator[Callable[[], Any]]:
    """For each batch of rows, a function that returns a new copy, which the model may mutate."""
    schema = adapter.description.features
    create_batch: Callable[[Selector], Any]
    if starts_with_vectorizer(adapter.model):
        create_batch = partial(read_documents, table, select_text_column(table, columns))
    else:
        columns, names = select_model_columns(schema, table, columns, target_index)
        table = table.prepare_batches(as_matrix=schema.count == len(columns))
        create_batch = partial(table.copy_batch, columns=columns, names=names)
    batch_size = _compute_batch_size(table, len(columns))
    starts = range(0, len(rows), batch_size)
    for start in track_progress(starts, len(starts), "Predicting"):
        yield partial(create_batch, to_selector(rows[start : start + batch_size]))


def call_model(
    method: PredictMethod,
    batch: Any,
    row_count: int,
    model_name: str,
    argument: str = "model",
    table_argument: str = "X",
) -> pd.Series | pd.DataFrame | Array:
    """Call `method` on `batch`, and return one output per row, in row order."""
    index = batch.index if isinstance(batch, pd.Series | pd.DataFrame) else None
    try:
        output = method(batch)
    except Exception as error:
        error.add_note(
            f"Raised by {argument} ({model_name}) on {row_count:,} rows of {table_argument}."
        )
        raise
    if isinstance(output, pd.Series | pd.DataFrame):
        output = _restore_row_order(output, index)
    elif hasattr(type(output), "columns"):
        names = getattr(output, "column_names", output.columns)
        output = pd.DataFrame({name: np.asarray(output[name]) for name in names})
    else:
        # Copy, because a model may reuse its output buffer.
        output = output.toarray() if is_sparse(output) else to_array(output).copy()
    if output.shape[:1] != (row_count,) or output.ndim > 2:
        raise ValueError(
            f"{argument} returned shape {output.shape} for {row_count:,} rows. It must return one "
            "label, number or row of probabilities per row, for one target."
        )
    return output  # type: ignore[no-any-return]


def _compute_batch_size(table: TableAdapter, values_per_row: int) -> int:
    if isinstance(table, SparseAdapter):
        values_per_row = table.native.nnz // table.row_count
    return int(np.clip(BATCH_VALUES // max(1, values_per_row), 1, BATCH_ROWS))


def _restore_row_order(output: Any, index: pd.Index | None) -> Any:
    """Undo a function's sorting or grouping of the rows, using the output's index."""
    if index is None or output.index.equals(index) or isinstance(output.index, pd.RangeIndex):
        return output
    order = find_row_order(index, output.index) if len(output) == len(index) else None
    return output if order is None else output.iloc[order]


def _concatenate_outputs(parts: list[Any]) -> Any:
    if len(parts) <= 1:
        return parts[0] if parts else None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return pd.concat(parts, ignore_index=True)
