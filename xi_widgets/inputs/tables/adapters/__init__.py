"""One `TableAdapter` per table library."""

from xi_widgets.inputs.tables.adapters.base import RowIndices, Selector, TableAdapter, to_selector
from xi_widgets.inputs.tables.adapters.narwhals import NarwhalsAdapter
from xi_widgets.inputs.tables.adapters.numpy import ArrayAdapter, RecordAdapter
from xi_widgets.inputs.tables.adapters.pandas import PandasAdapter
from xi_widgets.inputs.tables.adapters.sparse import MAX_DENSE_VALUES, SparseAdapter
from xi_widgets.inputs.tables.adapters.torch import TensorAdapter

__all__ = [
    "MAX_DENSE_VALUES",
    "ArrayAdapter",
    "NarwhalsAdapter",
    "PandasAdapter",
    "RecordAdapter",
    "RowIndices",
    "Selector",
    "SparseAdapter",
    "TableAdapter",
    "TensorAdapter",
    "to_selector",
]
