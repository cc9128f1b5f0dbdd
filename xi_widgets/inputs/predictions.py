"""Reading predictions as labels, numbers or probabilities, and validating them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.counting.probabilities import Probabilities
from xi_widgets.core.task import TaskName
from xi_widgets.inputs.alignment import AlignedArgument
from xi_widgets.inputs.errors import InvalidRowsError
from xi_widgets.inputs.limits import MAX_CLASSES, PROBABILITY_TOLERANCE
from xi_widgets.inputs.models import ModelAdapter
from xi_widgets.inputs.models.batches import predict_in_batches
from xi_widgets.inputs.tables.adapters import ArrayAdapter, RowIndices, SparseAdapter, TableAdapter
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.target import read_numbers, read_single_column
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Predictions:
    """One value per row (`y_pred`), a row of probabilities (`proba`), or both.

    `classes` names the columns of `proba`, or the labels that the model knows. `name` is that
    of a single column of predictions. `proba` is not validated, and may share the user's memory.
    `quantile` is the level of the quantile that `y_pred` estimates, if the model declares one.
    Until a `Link` is applied it may hold logits or, if `has_margins`, a `decision_function`.
    """

    argument: str
    y_pred: Column | None = None
    proba: Array | None = None
    classes: list[Any] | None = None
    task: TaskName | None = None
    name: Any = None
    quantile: float | None = None
    has_margins: bool = False
    is_from_network: bool = False

    def take(self, rows: Ints) -> Predictions:
        y_pred = None if self.y_pred is None else self.y_pred.take(rows)
        return replace(self, y_pred=y_pred, proba=None if self.proba is None else self.proba[rows])

    @property
    def missing(self) -> Any:
        """Mask of the rows whose prediction, or any of whose probabilities, is missing."""
        if self.proba is None:
            assert self.y_pred is not None
            return self.y_pred.missing
        # −inf is the logit of an impossible class.
        is_valid = np.isfinite(self.proba) if self.has_margins else self.proba < np.inf
        return np.zeros(len(is_valid), dtype=bool) if is_valid.all() else ~is_valid.all(axis=1)


def read_predictions(aligned: AlignedArgument) -> Predictions:
    """Read the `predictions`. A single column becomes `y_pred`, even if it is a probability."""
    argument, table = aligned.argument, aligned.table
    if aligned.column_count == 1:
        return Predictions(argument, y_pred=read_single_column(aligned), name=aligned.name)
    if table.image_shape or aligned.column_count > MAX_CLASSES:
        raise ValueError(
            f"{argument} has shape {table.native.shape}. Pass one value per row, or one "
            f"probability per class for at most {MAX_CLASSES:,} classes of one target."
        )
    dtypes = table.get_primitive_dtypes()
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        rows = slice(None) if aligned.row_order is None else aligned.row_order
        proba = table.get_matrix(slice(0, len(dtypes)), rows)
        if proba.dtype == object:  # Boolean and numeric columns together.
            proba = proba.astype(np.float64)
    else:
        columns = (read_column(aligned.get_column(i), argument) for i in range(len(dtypes)))
        proba = np.column_stack([read_numbers(column, argument) for column in columns])
    return Predictions(argument, None, proba, _get_column_names(table))


def _get_column_names(table: TableAdapter) -> list[Any] | None:
    """The column names, unless numpy, pandas or polars generated them."""
    if isinstance(table, ArrayAdapter | SparseAdapter):
        return None
    names = table.names.tolist()
    is_polars_default = names == [f"column_{i}" for i in range(len(names))]
    is_range_index = isinstance(table.names, pd.RangeIndex) and names == list(range(len(names)))
    return None if is_polars_default or is_range_index else names


def predict_rows(
    adapter: ModelAdapter,
    table: TableAdapter,
    columns: Ints,
    rows: RowIndices,
    target_index: int | None = None,
) -> Predictions:
    """The model's predictions for `rows`. A model that stores no column names gets `columns`."""
    outputs = predict_in_batches(adapter, table, columns, rows, target_index)
    return read_model_outputs(adapter, *outputs)


def read_model_outputs(adapter: ModelAdapter, output: Any, probabilities: Any) -> Predictions:
    """The outputs of `predict` and of `predict_scores`, with the model's classes and task."""

    def read_output(values: Any) -> Predictions:
        if values is None:
            return Predictions("model")
        return read_predictions(AlignedArgument("model", create_adapter(values, "model")))

    task, classes = adapter.description.task, adapter.description.classes
    from_predict, from_proba = read_output(output), read_output(probabilities)
    if from_predict.proba is not None and (task == "regression" or from_proba.proba is not None):
        raise ValueError(
            f"model predicts {from_predict.proba.shape[1]} values per row, which is several "
            "targets at once. Pass a function that returns one of them."
        )
    proba = from_predict.proba if from_proba.proba is None else from_proba.proba
    if from_proba.y_pred is not None:
        proba = read_numbers(from_proba.y_pred, "model")[:, None]
        if not adapter.uses_margins and (classes is None or len(classes) == 2):
            proba = stack_binary_probabilities(proba[:, 0])
    class_labels = (
        from_proba.classes or from_predict.classes or (None if classes is None else list(classes))
    )
    return Predictions(
        "model",
        from_predict.y_pred,
        proba,
        class_labels,
        task,
        quantile=adapter.description.quantile,
        has_margins=adapter.uses_margins and probabilities is not None,
        is_from_network=adapter.is_network,
    )


def stack_binary_probabilities(positive_proba: Floats) -> Floats:
    """The probabilities of two classes, from those of the second."""
    return np.column_stack([1 - positive_proba, positive_proba])


def check_complete(predictions: Predictions) -> None:
    """Raise ValueError for predictions that are missing or infinite."""
    check_y_pred(predictions)
    _check_rows_are_valid(predictions.missing, predictions.argument)


def check_y_pred(predictions: Predictions) -> None:
    """Raise ValueError for labels or numbers that are missing or infinite."""
    if (y_pred := predictions.y_pred) is not None:
        _check_rows_are_valid(y_pred.missing | np.isinf(y_pred.values), predictions.argument)


def validate_probabilities(values: Array, argument: str) -> Probabilities:
    """A normalized copy. Raises ValueError for errors beyond `PROBABILITY_TOLERANCE`."""
    proba = Probabilities.from_array(values)
    lowest, worst_sum = proba.min_input_value, proba.worst_row_sum
    if not abs(worst_sum - 1) <= PROBABILITY_TOLERANCE or lowest < -PROBABILITY_TOLERANCE:
        _check_rows_are_valid(~np.isfinite(values).all(axis=1), argument)
        problem = f"one is {lowest:.4g}" if lowest < 0 else f"a row sums to {worst_sum:.4g}"
        raise ValueError(
            f"The probabilities of {argument} must be at least 0 and sum to 1 in each row, but "
            f"{problem}. Normalise them, or pass link='logit' if they are logits. If the columns "
            "are several targets, pass one at a time."
        )
    return proba


def _check_rows_are_valid(is_invalid: Bools, argument: str) -> None:
    """Raise `InvalidRowsError` for missing predictions if any row `is_invalid`."""
    if is_invalid.any():
        subject = "model's predictions" if argument == "model" else "predictions"
        template = (
            f"{subject} are NaN, missing or infinite in {{invalid_count:,}} of {{row_count:,}} "
            "rows. Give a prediction for every row, or drop those rows from X."
        )
        raise InvalidRowsError(argument, template, int(is_invalid.sum()), len(is_invalid))
