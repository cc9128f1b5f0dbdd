"""Tables and vectors in the notebook, described without copying or computing them."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.models import static
from xi_widgets.inputs.tables.column import to_object_array
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.words import is_free_text
from xi_widgets.magic import hints
from xi_widgets.magic.provenance import Provenance

type Scalar = str | float

_SAMPLE_SIZE = 500
_HEAD_LENGTH = 20
_MIN_ROW_COUNT = 20
_MAX_TEXT_COLUMNS = 50
_SCALAR_TYPES = {"builtins.str", "builtins.int", "builtins.float", "builtins.bool"}
_SEQUENCE_TYPES = {"builtins.list", "builtins.tuple"}
_TO_LIST_METHODS = {
    "numpy": "tolist",
    "pandas": "tolist",
    "polars": "to_list",
    "pyarrow": "to_pylist",
    "torch": "tolist",
}


@dataclass(frozen=True)
class Schema:
    """The shape and labels of a table or vector.

    `row_count` is None if it needs a computation; `column_count` is None for 1-D data.

    `index_head` holds the first labels of a pandas index.
    """

    row_count: int | None
    column_count: int | None = None
    columns: tuple[Hashable, ...] | None = None
    index_head: tuple[Scalar, ...] = ()
    series_name: Hashable = None
    is_lazy: bool = False


@dataclass(frozen=True, eq=False)
class DataVariable:
    """A notebook variable that holds a table or a vector."""

    name: str
    value: Any
    provenance: Provenance
    schema: Schema

    @property
    def is_table(self) -> bool:
        """Whether the data has a column axis. A table of one column is also a vector."""
        return self.schema.column_count is not None

    @property
    def is_vector(self) -> bool:
        return self.schema.column_count in {None, 1}

    @cached_property
    def is_prediction(self) -> bool:
        """Whether the variable's provenance or name marks it as a model's output."""
        return self.provenance.is_prediction or hints.is_prediction_name(self.name)

    @property
    def is_full_dataset(self) -> bool:
        """False for an excerpt, a summary, or a square table such as one of correlations."""
        row_count = self.schema.row_count
        is_small = row_count is not None and (
            row_count < _MIN_ROW_COUNT or row_count == self.schema.column_count
        )
        return not (is_small or self.provenance.is_summary)

    @property
    def has_probability_rows(self) -> bool:
        """Whether the sampled rows sum to 1, as a classifier's probabilities do."""
        column_count = self.schema.column_count or 0
        if not 1 < column_count <= _SAMPLE_SIZE:
            return False
        columns = [
            self.sample_column(column) for column in self.schema.columns or range(column_count)
        ]
        rows = list(zip(*columns, strict=False))
        if not rows or any(isinstance(value, str) for row in rows for value in row):
            return False
        return bool(np.allclose(np.sum(rows, axis=1), 1, atol=1e-3))

    @cached_property
    def has_free_text(self) -> bool:
        """Whether the sample of a vector, or of one of a table's first columns, is free text."""
        samples = map(self.sample_column, (self.schema.columns or (0,))[:_MAX_TEXT_COLUMNS])
        return any(is_free_text(read_column(to_object_array(each), "X")) for each in samples)

    def shares_custom_index(self, other: DataVariable) -> bool:
        """Whether both indexes start with the same labels, other than the default 0, 1, 2, ..."""
        index = self.schema.index_head
        return index == other.schema.index_head and index != tuple(range(len(index)))

    def has_same_row_count(self, other: DataVariable) -> bool:
        """Whether the row counts are equal. Two lazy collections match if either is unknown."""
        schema, other_schema = self.schema, other.schema
        if schema.row_count is None or other_schema.row_count is None:
            return schema.is_lazy and other_schema.is_lazy
        return schema.row_count == other_schema.row_count

    @cached_property
    def sample(self) -> list[Scalar]:
        """A sample of the values of a vector, or of a table's first column."""
        return self.sample_column(self.schema.columns[0] if self.schema.columns else 0)

    def sample_column(self, column: Hashable) -> list[Scalar]:
        """Return up to `_SAMPLE_SIZE` evenly spaced values of `column`, or of a vector."""
        values = _cast_to_base_class(self.value)
        package = static.get_class_names(values)[0].partition(".")[0]
        step = (self.schema.row_count or 0) // _SAMPLE_SIZE + 1
        if package == "builtins":
            return _filter_scalars(values[::step])
        is_array = package in {"numpy", "torch"}
        if package not in _TO_LIST_METHODS or (is_array and values.ndim > 2):
            return []
        if self.is_table:
            values = values[:, column] if is_array else values[column]
        if package == "pandas" and values.ndim > 1:
            return []
        return _filter_scalars(getattr(values[::step], _TO_LIST_METHODS[package])())


def read_schema(value: Any) -> Schema | None:
    """Return the schema of a table or vector of a supported library, else None."""
    value = _cast_to_base_class(value)
    class_name, *bases = static.get_class_names(value)
    match class_name:
        case "pandas.DataFrame":
            return Schema(
                len(value), value.shape[1], tuple(value.columns), _get_index_head(value.index)
            )
        case "pandas.Series":
            return Schema(
                len(value), index_head=_get_index_head(value.index), series_name=value.name
            )
        case "polars.DataFrame":
            return Schema(value.height, value.width, tuple(value.columns))
        case "pyarrow.Table" | "pyarrow.RecordBatch":
            return Schema(value.num_rows, value.num_columns, tuple(value.column_names))
        case "polars.Series":
            return Schema(len(value), series_name=value.name)
        case "pyarrow.ChunkedArray":
            return Schema(len(value))
        case "dask.DataFrame":
            return Schema(None, len(value.columns), tuple(value.columns), is_lazy=True)
        case "dask.Series":
            return Schema(None, series_name=value.name, is_lazy=True)
        case "numpy.ndarray" | "dask.Array":
            return _read_array_schema(value.shape, is_lazy=class_name == "dask.Array")
        case "torch.Tensor" if _is_data_tensor(value):
            return _read_array_schema(tuple(value.shape))
        case _ if class_name.startswith("scipy.") and "scipy._spbase" in bases:
            return _read_array_schema(value.shape)
        case _ if class_name.startswith("pandas.") and "pandas.ExtensionArray" in bases:
            return Schema(len(value))
        case _ if class_name.startswith("pyarrow.") and "pyarrow.Array" in bases:
            return Schema(len(value))
        case _ if class_name in _SEQUENCE_TYPES and value:
            return _read_list_schema(value)
    return None


def _cast_to_base_class(value: Any) -> Any:
    """Return a subclass instance as its library's base class, so that no override runs."""
    bases = static.get_class_names(value)[1:]
    if "numpy.ndarray" in bases:
        return np.ndarray.view(value, np.ndarray)
    if "pandas.DataFrame" in bases:
        return pd.DataFrame(value)
    if "pandas.Series" in bases:
        return pd.Series(value)
    return value


def _is_data_tensor(tensor: Any) -> bool:
    """Whether the tensor holds dense values that no network has computed."""
    is_dense = str(tensor.layout) == "torch.strided" and not (tensor.is_meta or tensor.is_nested)
    return is_dense and tensor.grad_fn is None


def _read_array_schema(shape: tuple[int, ...], *, is_lazy: bool = False) -> Schema | None:
    if not shape:
        return None
    row_count = None if math.isnan(shape[0]) else shape[0]
    return Schema(row_count, math.prod(shape[1:]) if shape[1:] else None, is_lazy=is_lazy)


def _read_list_schema(values: list[Any]) -> Schema | None:
    first = values[0]
    if static.get_class_names(first)[0] in _SEQUENCE_TYPES:
        return Schema(len(values), len(first)) if _filter_scalars(first[:1]) else None
    return Schema(len(values)) if _filter_scalars(values[:_HEAD_LENGTH]) else None


def _get_index_head(index: pd.Index) -> tuple[Scalar, ...]:
    return tuple(_filter_scalars(index[:_HEAD_LENGTH].tolist()))


def _filter_scalars(values: list[Any]) -> list[Scalar]:
    """Keep non-missing numbers and strings. Comparing other objects would run their code."""
    scalars = []
    for value in values:
        class_name, *bases = static.get_class_names(value)
        if class_name in _SCALAR_TYPES:
            scalars.append(value)
        elif class_name.startswith("numpy.") and "numpy.generic" in bases:
            scalars.append(value.item())
    return [value for value in scalars if not pd.isna(value)]
