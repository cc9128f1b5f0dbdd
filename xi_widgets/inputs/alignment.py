"""Alignment of per-row arguments, such as y, predictions and weights, with the rows of X."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from xi_widgets.inputs.models import is_model
from xi_widgets.inputs.tables.adapters import Selector, TableAdapter
from xi_widgets.inputs.tables.alignment import align_rows, check_not_renumbered
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.names import find_name, get_column_index
from xi_widgets.inputs.tables.parse_checks import check_name_parse_errors
from xi_widgets.inputs.tables.tensors import is_scalar
from xi_widgets.utils.arrays import Ints


@dataclass(frozen=True, eq=False)
class AlignedArgument:
    """An argument with one entry per row of X. Row i of X matches row `row_order[i]` of `table`.

    `column_index` is set if the argument names a column of X, and `table` is then X itself.
    """

    argument: str
    table: TableAdapter
    column_index: int | None = None
    row_order: Ints | None = None

    @property
    def column_count(self) -> int:
        return self.table.column_count if self.column_index is None else 1

    @property
    def name(self) -> Any:
        """The name of the single column, if the user gave it one."""
        name = self.table.names[self.column_index or 0]
        return None if self.column_index is None and name == "x0" else name

    def get_column(self, column: int = 0, rows: Selector = slice(None)) -> Any:
        """One column in the order of X's rows, as `read_column` takes it."""
        column_index = column if self.column_index is None else self.column_index
        return self.table.get_column(
            column_index, rows if self.row_order is None else self.row_order[rows]
        )


def align_arguments(table: TableAdapter, **arguments: Any) -> dict[str, AlignedArgument]:
    """Each argument that was given, as a column of `table` or as values aligned with its rows."""
    aligned = {}
    index, index_argument = table.index, "X"
    for argument, values in arguments.items():
        if values is None:
            continue
        if (column_index := _find_referenced_column(table, values, argument)) is not None:
            aligned[argument] = AlignedArgument(argument, table, column_index)
            continue
        argument_table = create_adapter(values, argument)
        check_row_count(table.row_count, argument_table.row_count, argument)
        if index is None:
            index, index_argument = argument_table.index, argument
        row_order = align_rows(index, argument_table.index, index_argument, argument)
        if row_order is not None and argument != "rows":
            check_not_renumbered({index_argument: index, argument: argument_table.index})
        aligned[argument] = AlignedArgument(argument, argument_table, None, row_order)
    return aligned


def check_row_count(expected: int, actual: int, argument: str) -> None:
    if actual != expected:
        raise ValueError(
            f"X has {expected:,} rows, but {argument} has {actual:,}: their lengths differ. "
            "Take both from the same rows."
        )


def is_column_reference(value: Any, names: pd.Index) -> bool:
    """Whether `value` is to be resolved against the column `names`, not aligned by row."""
    if isinstance(value, tuple) and any(isinstance(name, tuple) for name in names[:1]):
        return len(value) <= len(names[0])
    if isinstance(value, list | tuple) and 0 < len(value) <= len(names):
        return all(isinstance(name, str) and find_name(names, name) is not None for name in value)
    return is_scalar(value) or is_model(value) or callable(value)


def _find_referenced_column(table: TableAdapter, values: Any, argument: str) -> int | None:
    """Return the index of the column that `values` names, or None if they are per-row data."""
    if is_model(values) or callable(values):
        raise TypeError(
            f"{argument} is a model or a function, not values. Pass one value per row. "
            "In explain, a model goes in model=."
        )
    if isinstance(values, tuple) and any(isinstance(name, tuple) for name in table.names[:1]):
        return (
            get_column_index(table.names, values, argument)
            if len(values) < table.row_count
            else None
        )
    if isinstance(values, list | tuple) and 0 < len(values) < min(
        table.row_count, table.column_count + 1
    ):
        column_indices = [find_name(table.names, name) for name in values if isinstance(name, str)]
        if len(column_indices) == len(values) and None not in column_indices:
            if len(values) > 1:
                raise create_column_count_error(argument, len(values))
            return column_indices[0]
    if isinstance(values, str) and find_name(table.names, values) is None:
        check_name_parse_errors(table, values)
    return get_column_index(table.names, values, argument) if is_scalar(values) else None


def create_column_count_error(argument: str, column_count: int) -> ValueError:
    """Return the error for an `argument` that has several columns but must have one."""
    if argument == "y":
        return ValueError(
            f"y has {column_count:,} columns, which is several targets at once. "
            "Explain one target at a time; convert one-hot columns to labels with "
            "argmax or idxmax."
        )
    return ValueError(f"{argument} has {column_count:,} columns. Pass one value per row.")
