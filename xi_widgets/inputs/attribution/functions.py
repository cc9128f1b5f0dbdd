"""The `f` of Owen's measures, a function or a fitted model, as one finite number per row."""

import inspect
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.inputs.classes import find_class
from xi_widgets.inputs.limits import MAX_CLASSES
from xi_widgets.inputs.models import ModelAdapter, PredictMethod, adapt_model, is_model
from xi_widgets.inputs.models.batches import call_model
from xi_widgets.inputs.models.columns import select_model_columns
from xi_widgets.inputs.tables.adapters import TableAdapter
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.text import format_values, to_python_scalar
from xi_widgets.utils.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class ScalarFunction:
    """The user's `f`, as a function from a table to one number per row.

    `columns` and `names` are set if it takes other columns than it is given.
    """

    adapter: ModelAdapter
    method: PredictMethod
    label: Hashable | None
    classes: list[Any] | None
    returns_probabilities: bool
    columns: Ints | None
    names: list[Hashable] | None
    table_argument: str

    @classmethod
    def from_model(
        cls, f: Any, label: Hashable | None, template: TableAdapter, table_argument: str = "x"
    ) -> Self:
        """Wrap a function or model `f` so that it returns one number per row.

        `template` has the columns of the tables that `f` will be called on.
        """
        adapter = adapt_function(f)
        description = adapter.description
        classes = [
            *map(to_python_scalar, description.classes or range(description.class_count or 0))
        ] or None
        if label is not None and description.task == "regression":
            raise ValueError(f"label must be None, because f is a regressor; got label={label!r}.")
        if classes is not None and label is not None:
            label = classes[_get_class_index(classes, label)]
        # A bound `predict` without `label` asks for the predicted labels themselves.
        elif label is None and (adapter.predict_proba or not inspect.ismethod(f)):
            label = _get_default_label(adapter, classes)
        uses_probabilities = label is not None or adapter.predict is None
        method = (adapter.predict_proba if uses_probabilities else None) or adapter.predict
        assert method is not None
        all_columns, schema = np.arange(template.column_count), description.features
        columns, names = select_model_columns(
            schema, template, all_columns, argument="f", table_argument=table_argument
        )
        is_flattened = template.image_shape is not None and schema.count == template.column_count
        is_unchanged = names is None and np.array_equal(columns, all_columns) and not is_flattened
        return cls(
            adapter,
            adapter.adapt_input(method, template),
            label,
            classes,
            returns_probabilities=method is adapter.predict_proba,
            columns=None if is_unchanged else columns,
            names=names,
            table_argument=table_argument,
        )

    @property
    def quantity(self) -> str:
        """The explained quantity, for a title."""
        if self.label is None:
            return "f"
        return f"{'probability' if self.returns_probabilities else 'f'} for class {self.label}"

    def compute_gradient(self, table: Any) -> Array:
        """Return the model's own gradient, in the shape of `table`; see `adapter.has_gradient`."""
        column = 0
        if self.label is not None:
            classes = self.classes or list(range(MAX_CLASSES))
            column = _get_class_index(classes, self.label)
        gradient = self.adapter.compute_gradient(self._select_columns(table), column)
        return gradient.reshape(table.shape)

    def _select_columns(self, table: Any) -> Any:
        if self.columns is None:
            return table
        container = create_adapter(table, self.table_argument).prepare_batches(as_matrix=True)
        return container.copy_batch(slice(None), self.columns, self.names)

    def __call__(self, table: Any, row_count: int) -> Floats:
        table = self._select_columns(table)
        method = partial(call_on_rows, self.method)
        output = call_model(method, table, row_count, self.adapter.name, "f", self.table_argument)
        return to_finite_floats(self._select_label(output), "f")

    def _select_label(self, output: Any) -> Array:
        """Reduce the `output` of f to one number per row: that of class `label`, if it is set."""
        values = np.asarray(output)
        if values.ndim == 2 and (column_count := values.shape[1]) != 1:
            if self.label is None:
                raise ValueError(
                    f"f returned shape {values.shape}, but must return one number per row. "
                    "If the columns are classes, choose one with label=."
                )
            classes = self.classes
            if not classes or len(classes) != column_count:
                is_named = isinstance(output, pd.DataFrame)
                classes = output.columns.tolist() if is_named else list(range(column_count))
            return values[:, _get_class_index(classes, self.label)]
        values = values.ravel()
        if self.label is None:
            return values
        if self.returns_probabilities:
            return values if _get_class_index(self.classes or [0, 1], self.label) else 1 - values
        return self._compute_indicator(values)

    def _compute_indicator(self, values: Array) -> Array:
        """Return 1 where the predicted class is `label`, 0 elsewhere, and NaN where missing."""
        codes, labels = pd.factorize(values)
        if self.classes is None and values.dtype.kind == "f" and (labels != np.rint(labels)).any():
            raise ValueError(
                "label must be None, because f returns one number per row; "
                f"got label={self.label!r}."
            )
        index = find_class([to_python_scalar(label) for label in labels], self.label)
        return np.where(codes < 0, np.nan, codes == index)


def adapt_function(f: Any) -> ModelAdapter:
    """Return the bound `ModelAdapter` of `f`; TypeError unless it is a callable or a model."""
    if not (callable(f) or is_model(f)):
        raise TypeError(
            f"f is a {type(f).__name__}, which cannot be called on rows. Pass a function or a "
            "fitted model first or, to explain precomputed values, use cohort_shapley."
        )
    return adapt_model(f, "f")


def call_on_rows(function: PredictMethod, table: Any) -> Any:
    """Return `function(table)`, retrying with an array if it indexes a frame as `X[:, 0]`."""
    try:
        return function(table)
    except pd.errors.InvalidIndexError:
        if not isinstance(table, pd.DataFrame):
            raise
    values = table.to_numpy(copy=True)
    if values.dtype == object and all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        values = table.to_numpy(float, na_value=np.nan)
    return function(values)


def to_finite_floats(output: Array, argument: str) -> Floats:
    """Validate the output of the user's function, and convert it to float64."""
    numbers = output
    if output.dtype.kind not in "biuf":
        numbers = np.where(pd.isna(output), np.nan, output.astype(object))
        if not all(isinstance(n, int | float | np.integer | np.floating) for n in numbers.flat):
            raise TypeError(
                f"{argument} returned {format_values(output.ravel()[:3].tolist())}, which are not "
                "real numbers. Return numbers or, if these are classes, choose one with label=."
            )
    numbers = numbers.astype(np.float64, copy=False)
    if not (is_finite := np.isfinite(numbers)).all():
        raise ValueError(
            f"{argument} returned NaN or infinity for {(~is_finite).sum():,} of {is_finite.size:,} "
            "values. It is called on rows that combine values of different rows, and must return "
            "a finite number for each. Check for missing values, or explain observed rows only, "
            "with cohort_shapley."
        )
    return numbers


def _get_default_label(adapter: ModelAdapter, classes: list[Any] | None) -> Hashable | None:
    """The second of two classes, or None for a model that returns numbers."""
    if not adapter.description.is_supervised:
        raise ValueError(
            f"f ({adapter.name}) assigns rows to clusters, whose indices are not a quantity. "
            "Choose the one to explain, as in label=1."
        )
    if classes is not None and len(classes) != 2:
        raise ValueError(
            f"f is a classifier with the classes {format_values(classes, 12)}. "
            f"Choose the one to explain, as in label={classes[-1]!r}."
        )
    return None if classes is None else classes[1]


def _get_class_index(classes: list[Any], label: Hashable) -> int:
    index = find_class(classes, label) if pd.api.types.is_hashable(label) else None
    if index is None:
        raise ValueError(
            f"label={label!r} is not a class of f. Use one of {format_values(classes, 12)}."
        )
    return index
