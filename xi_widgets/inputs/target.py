"""Reading the target and the weights."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from xi_widgets.inputs.alignment import AlignedArgument, create_column_count_error
from xi_widgets.inputs.errors import InvalidRowsError
from xi_widgets.inputs.limits import MAX_CLASSES, MAX_NUMERIC_CLASSES
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.diagnostics import diagnose_column
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.text import format_values, to_python_scalar
from xi_widgets.utils.arrays import Array, Floats, Ints

_HEAD_ROWS = 10 * MAX_CLASSES
_CLASSIFICATION_ADVICE = "If these are the classes, pass task='classification'."


@dataclass(frozen=True, eq=False)
class EncodedLabels:
    """Class labels: row i has `labels[codes[i]]`, and every label is used."""

    codes: Ints
    labels: list[Any]


def read_single_column(argument: AlignedArgument) -> Column:
    """Read a one-column argument. A long ID column is rejected from its first rows alone."""
    name = argument.argument
    if argument.column_count != 1:
        raise create_column_count_error(name, argument.column_count)
    if argument.table.row_count > 2 * _HEAD_ROWS:
        head = read_column(argument.get_column(rows=slice(_HEAD_ROWS)), name)
        if head.kind == "categorical" and len(head.labels) > MAX_CLASSES:
            raise _create_class_count_error(head, len(head.labels), name, "at least ")
    return read_column(argument.get_column(), name)


def is_regression_target(column: Column) -> bool:
    """Whether a complete column has non-integer numbers, or too many numbers to be classes."""
    if column.kind == "categorical":
        return False
    if has_fraction(column):
        return True
    head = column.values[:_HEAD_ROWS]
    if len(np.unique(head)) > MAX_NUMERIC_CLASSES:
        return True
    return len(head) < len(column.values) and len(column.factorize()[1]) > MAX_NUMERIC_CLASSES


def has_fraction(column: Column) -> bool:
    """Whether any value is not an integer. The first rows usually decide it."""
    values = column.values
    if values.dtype.kind != "f":
        return False
    return any((part != np.rint(part)).any() for part in (values[:100], values))


def read_classes(column: Column, argument: str) -> EncodedLabels:
    """Encode a column without missing values as at most `MAX_CLASSES` class labels."""
    codes, values = column.factorize()
    if len(values) > MAX_CLASSES:
        raise _create_class_count_error(column, len(values), argument)
    return EncodedLabels(codes, [to_python_scalar(label) for label in column.decode(values)])


def read_weights(argument: AlignedArgument, rows: Ints | None) -> Floats:
    """Read the weights of `rows` (None for all), which must be finite and non-negative."""
    column = read_single_column(argument)
    column = column if rows is None else column.take(rows)
    weights = read_numbers(column, "sample_weight")
    is_invalid = ~(np.isfinite(weights) & (weights >= 0))
    if is_invalid.any():
        template = (
            "sample_weight is negative, missing or infinite in {invalid_count:,} rows, such as "
            f"{weights[is_invalid][0]}. Give each row a finite weight of 0 or more."
        )
        raise InvalidRowsError("sample_weight", template, int(is_invalid.sum()), len(weights))
    return weights


def read_regression_target(y_true: Column, *, has_predictions: bool) -> Array:
    """The values to bin. Unless they are compared with predictions, integers stay exact."""
    is_exact = y_true.kind != "categorical" and y_true.values.dtype.kind != "f"
    return y_true.values.copy() if is_exact and not has_predictions else read_numbers(y_true, "y")


def read_numbers(column: Column, argument: str) -> Floats:
    """Convert the column to floats, or raise a ValueError that says why it is not numeric."""
    if column.kind == "categorical" and not all(
        isinstance(label, Real | Decimal | np.bool) for label in column.labels
    ):
        diagnostic = diagnose_column(column, argument, 0)
        cause = (
            diagnostic.message
            if diagnostic
            else f"It holds labels: {format_values(column.labels.tolist(), 3)}."
        )
        raise ValueError(f"{argument} must be numbers here. {cause}")
    return column.to_floats()


def check_labels_are_classes(column: Column, name: Any) -> None:
    """Raise ValueError if the labels look like unparsed numbers or like IDs."""
    distinct_count = len(column.factorize()[1])
    diagnostic = diagnose_column(column, name, None)
    if diagnostic and diagnostic.is_about_numbers:
        is_amount = diagnostic.kind not in {"dates", "times", "units", "text_among_numbers"} or (
            diagnostic.kind != "dates" and any("." in label[1:] for label in column.labels)
        )
        if distinct_count > (10 if is_amount else MAX_NUMERIC_CLASSES):
            raise ValueError(f"{diagnostic.message} {_CLASSIFICATION_ADVICE}")
    if distinct_count > max(MAX_NUMERIC_CLASSES, 2 * len(column.values) / 3):
        raise ValueError(
            f"{_create_class_count_error(column, distinct_count, 'y')} {_CLASSIFICATION_ADVICE}"
        )


def _create_class_count_error(
    column: Column, distinct_count: int, argument: str, count_prefix: str = ""
) -> ValueError:
    """Return the error for too many classes, naming the likely cause: parsing, numbers or IDs."""
    diagnostic = diagnose_column(column, argument, None)
    if diagnostic and diagnostic.is_about_numbers:
        return ValueError(diagnostic.message)
    if column.kind != "categorical":
        return ValueError(
            f"{argument} has {distinct_count:,} distinct values, past the limit of "
            f"{MAX_CLASSES:,} classes. Merge rare classes or, for a numeric target, use "
            "explain(task='regression') or xi_regression."
        )
    reason = (
        f"The limit is {MAX_CLASSES:,} classes"
        if distinct_count > MAX_CLASSES
        else f"Few of its {len(column.values):,} rows share a value"
    )
    return ValueError(
        f"{argument} has {count_prefix}{distinct_count:,} distinct values, such as "
        f"{format_values(column.labels[:2].tolist())}: it looks like an ID, not classes. {reason}. "
        "Choose another column as the target, or merge rare classes."
    )
