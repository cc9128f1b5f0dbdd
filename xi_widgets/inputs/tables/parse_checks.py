"""Detection of tables whose file was parsed with the wrong options.

A pattern that no correctly parsed table has raises ValueError. A pattern that a correct table can
have too is returned as a warning, which `findings()` reports. Warnings quote only column names,
so an exported page may show them.
"""

import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.tables.adapters import NarwhalsAdapter, PandasAdapter, TableAdapter
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.empty_rows import find_empty_rows
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.text import format_values, is_number, parse_number, strip_whitespace
from xi_widgets.utils.arrays import Floats, Ints

_SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 30
_HEADER_ROWS = 10
_SEPARATORS = (";", "\t", "|", ",")
_UNNAMED = re.compile(r"Unnamed: \d+|_duplicated_\d+|")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
# pandas and polars append a suffix to duplicate names.
_DUPLICATE_SUFFIX = re.compile(r"(\.\d+|_duplicated_\d+)$")


def is_unnamed(name: Hashable) -> bool:
    """Whether a file reader generated `name` for an empty header field."""
    return isinstance(name, str) and _UNNAMED.fullmatch(strip_whitespace(name)) is not None


def has_parsed_header(table: TableAdapter) -> bool:
    """Whether `table` is a frame with text column names, as a file reader returns."""
    is_frame = not table.is_1d and isinstance(table, PandasAdapter | NarwhalsAdapter)
    return is_frame and all(isinstance(name, str) for name in table.names[:_SAMPLE_COLUMNS])


def check_parse_errors(table: TableAdapter, argument: str = "X") -> tuple[str, ...]:
    """Raise ValueError for a certain parse error, and return a warning for a suspected one."""
    if not has_parsed_header(table):
        return ()
    sample = _TableSample(table, argument)
    _check_separator_line(sample)
    suspected_cause = _detect_separator(sample) or _check_title(sample)
    check_repeated_header(table, argument)
    if label := find_totals_label(table):
        check_column_totals(compute_column_totals(table, argument), label, argument)
    cause = suspected_cause or _detect_missing_header(sample) or _detect_column_shift(sample)
    return (f"{argument} may have a parse error: {cause}",) if cause else ()


def check_name_parse_errors(table: TableAdapter, name: str) -> None:
    """Raise ValueError if the missing column `name` was parsed into another name or into a row."""
    if not isinstance(table, PandasAdapter | NarwhalsAdapter):
        return
    sample, expected = _TableSample(table, "X"), strip_whitespace(name)
    for column_name, separator in product(map(str, sample.names), _SEPARATORS):
        if _unquote(column_name) == expected:
            raise sample.create_error(
                f"the name {column_name!r} is still in quotes. "
                "Read the file with skipinitialspace=True."
            )
        if expected in map(_unquote, column_name.split(separator)):
            raise sample.create_error(_describe_separator(column_name, separator))
    levels = map(sample.get_index_values, range(sample.implicit_level_count))
    for values in chain(levels, map(sample.get_values, range(len(sample.names)))):
        if expected in values[:_HEADER_ROWS] and values.count(expected) == 1:
            raise sample.create_error(_describe_title(sample))


def check_no_footer(table: TableAdapter, features: Ints, last_row: int, y_true: Column) -> None:
    """Reject a last row whose text label is unique, and either is "Total" or has no features."""
    if not y_true.is_text or np.count_nonzero(y_true.values == y_true.values[-1]) > 1:
        return
    (label,) = y_true.decode(y_true.values[-1:])
    is_last = np.arange(table.row_count) == last_row
    has_no_features = len(features) > 1 and find_empty_rows(table, features, is_last).any()
    if has_no_features or _TOTAL.fullmatch(label):
        raise ValueError(
            f"X has a parse error: its last row, {format_values([label])}, is a footer and would "
            "become a class. Drop it, or read the file with skipfooter=1. If it is a class, "
            "convert the target to a categorical dtype."
        )


class _TableSample:
    """The first rows and columns of `table`, read on demand. Errors name it `argument`."""

    def __init__(self, table: TableAdapter, argument: str) -> None:
        self.table = table
        self.argument = argument
        self.names: list[Any] = table.names[:_SAMPLE_COLUMNS].tolist()

    def create_error(self, cause: str) -> ValueError:
        return ValueError(f"{self.argument} has a parse error: {cause}")

    def get_values(self, index: int) -> list[Any]:
        """The non-missing values in the first rows of a column."""
        values = self.table.get_column(index, slice(_SAMPLE_ROWS))
        return _drop_missing(values, self.table.names[index])

    def get_index_values(self, level: int) -> list[Any]:
        """The non-missing labels in the first rows of an index level."""
        assert self.table.index is not None
        labels = self.table.index[:_SAMPLE_ROWS].get_level_values(level)
        return _drop_missing(pd.Series(labels), "index")

    @cached_property
    def implicit_level_count(self) -> int:
        """Index levels that pandas may have made of leading fields, as under a short header."""
        index = self.table.index
        if index is None or any(name is not None for name in index.names):
            return 0
        head = index[:_SAMPLE_ROWS]
        is_row_numbers = index.dtype.kind in "iu" and 2 * head.nunique() > len(head)
        return 0 if is_row_numbers or index.dtype.kind in "mM" else index.nlevels


def _drop_missing(values: Any, name: Hashable) -> list[Any]:
    """Return the parsed, non-missing `values` as a list. Errors name the column `name`."""
    column = read_column(values, f"Column {name!r}")
    return column.decode(column.values[~column.missing])


def _unquote(text: str) -> str:
    return strip_whitespace(strip_whitespace(text).strip('"'))


def _check_separator_line(sample: _TableSample) -> None:
    """Raise ValueError if Excel's `sep=` line was read as the header."""
    if re.match(r"sep=.?$", strip_whitespace(sample.names[0])):
        raise sample.create_error(
            f"its header is Excel's line {sample.names[0]!r}. Read the file with skiprows=1."
        )


def _detect_separator(sample: _TableSample) -> str | None:
    """Detect a first column whose name and rows have more fields than the table has columns.

    This is never certain: a valid column "lat;lon" can hold pairs such as "59.9;10.7".
    """
    name, is_only_column = sample.names[0], sample.table.column_count == 1
    for separator in (*_SEPARATORS, " ") if is_only_column else _SEPARATORS[:-1]:
        delimiter = None if separator == " " else separator
        field_count = len(name.split(delimiter))
        if field_count <= sample.table.column_count:
            continue
        rows = [str(value).split(delimiter) for value in sample.get_values(0)]
        # Free text also splits at spaces, so those rows count only if they hold a number.
        match_count = sum(
            len(fields) == field_count and (delimiter is not None or any(map(is_number, fields)))
            for fields in rows
        )
        # Commas in the rows of such a file are parsed as the separator, which leaves other fields.
        has_split_rows = delimiter in _SEPARATORS[:-1] and sample.implicit_level_count
        if 2 * match_count > len(rows) or has_split_rows:
            return _describe_separator(name, separator)
    return None


def _describe_separator(name: str, separator: str) -> str:
    """Return the cause and fix for a column `name` that contains `separator`."""
    option = r"r'\s+'" if separator == " " else repr(separator)
    return (
        f"the column name {format_values([name])} contains the separator {separator!r}. If it is "
        f"several columns, read the file with sep={option}, and with no quotes around whole lines."
    )


def _check_title(sample: _TableSample) -> str | None:
    """Detect a title in place of the header. It is certain if unnamed columns hold the names."""
    unnamed = [index for index, name in enumerate(sample.names) if is_unnamed(name)]
    last = len(sample.names) - 1
    if last and 2 * len(unnamed) > last:
        if any(_starts_with_header(sample, index) for index in unnamed):
            raise sample.create_error(_describe_title(sample))
        first_values = [next(iter(sample.get_values(index)), None) for index in unnamed]
        is_suspected = len(unnamed) > 1 and all(isinstance(value, str) for value in first_values)
    elif last:
        is_suspected = sample.implicit_level_count > 1 and _starts_with_header(sample, last)
    else:
        is_suspected = (sample.implicit_level_count > 0 and _starts_with_header(sample, 0)) or (
            sample.implicit_level_count > 1 and _index_starts_with_header(sample)
        )
    return _describe_title(sample) if is_suspected else None


def _describe_title(sample: _TableSample) -> str:
    """Return the cause and fix for a title that was read as the header."""
    return (
        f"its header, {format_values(sample.names, 3)}, looks like a title or an empty line. If "
        "the column names are among the rows, read the file with skiprows= or header= to skip it."
    )


def _starts_with_header(sample: _TableSample, index: int) -> bool:
    """Whether a column starts with text and is mostly numeric."""
    is_numeric = [is_number(str(value)) for value in sample.get_values(index)]
    return len(is_numeric) > 1 and not is_numeric[0] and 2 * sum(is_numeric) >= len(is_numeric)


def _index_starts_with_header(sample: _TableSample) -> bool:
    """Whether every index level starts with a string that does not recur."""
    assert sample.table.index is not None
    levels = zip(*sample.table.index[:_SAMPLE_ROWS], strict=True)
    return all(isinstance(first, str) and first not in rest for first, *rest in levels)


def _detect_missing_header(sample: _TableSample) -> str | None:
    """Detect column names that are plausible values of their columns."""
    parsed = {i: _parse_numeric_name(name, sample.names) for i, name in enumerate(sample.names)}
    numbers = {i: number for i, number in parsed.items() if number is not None}
    if len(numbers) < 2 or len(sample.names) < 3:
        return None
    words = {i: strip_whitespace(sample.names[i]) for i in parsed if i not in numbers}
    words = {i: word for i, word in words.items() if not is_unnamed(word)}
    steps = np.sign(np.diff(list(numbers.values())))
    if not words and abs(steps.sum()) == len(steps):
        return None
    recurring_count = sum(word in sample.get_values(i) for i, word in words.items())
    if 2 * recurring_count < len(words):
        return None
    columns = [sample.get_values(i) for i in numbers]
    match_rate, shifted_match_rate = (
        np.mean(list(map(_is_plausible_value, numbers.values(), candidates, strict=True)))
        for candidates in (columns, [*columns[1:], columns[0]])
    )
    # Integers that match the next column as well as their own are names, such as column numbers.
    is_integer = all(isinstance(number, int) for number in numbers.values())
    is_unspecific = is_integer and not recurring_count and shifted_match_rate > match_rate - 0.3
    if match_rate < 0.75 or is_unspecific:
        return None
    return (
        f"its header, {format_values(sample.names, 4)}, looks like a row of data. "
        "If the file has no header, read it with header=None and names=."
    )


def _parse_numeric_name(name: str, names: list[str]) -> float | None:
    """Return `name` as a number, without any suffix that marks it as a duplicate; else None."""
    base_name = _DUPLICATE_SUFFIX.sub("", name)
    text = strip_whitespace(base_name if base_name in names else name)
    return parse_number(text) if is_number(text) else None


def _is_plausible_value(number: float, values: list[Any]) -> bool:
    """Return whether `number` is near the range of numeric `values`, and an integer if they are."""
    if not values or not all(isinstance(value, int | float) for value in values):
        return False
    is_integer = all(isinstance(value, int) for value in values)
    if is_integer and number % 1:
        return False
    margin = (max(values) - min(values)) / 4 + 0.5 * is_integer
    return bool(min(values) - margin <= number <= max(values) + margin)


def _detect_column_shift(sample: _TableSample) -> str | None:
    """Return a warning if trailing separators may have shifted every column by one."""
    table = sample.table
    last = table.column_count - 1
    if not sample.implicit_level_count or sample.get_values(last) or is_unnamed(table.names[last]):
        return None
    if not read_column(table.get_column(last, slice(None)), sample.argument).missing.all():
        return None
    return (
        f"its last column, {table.names[last]!r}, is empty and its index is not the row numbers. "
        "If the file's rows end in a separator, every column has shifted by one: read it with "
        "index_col=False. Otherwise drop the empty column."
    )


def check_repeated_header(table: TableAdapter, argument: str = "X") -> None:
    """Raise ValueError if a row repeats the column names."""
    sample = _TableSample(table, argument)
    named = [index for index, name in enumerate(sample.names) if not is_unnamed(name)][:4]
    if len(named) < 2:
        return
    is_header_row = np.ones(table.row_count, dtype=bool)
    match_count = 0
    for index in named:
        matches = _match_text(table.get_column(index, slice(None)), sample.names[index])
        is_header_row &= matches
        match_count += np.sum(matches)
        if not is_header_row.any():
            return
    # Names that also occur in other rows are ordinary values.
    if match_count == len(named) * is_header_row.sum():
        raise sample.create_error(
            f"the row at position {is_header_row.argmax():,} repeats the header, as in "
            "concatenated files. Remove such rows from the file, or skip them with skiprows=."
        )


def find_totals_label(table: TableAdapter) -> str | None:
    """The last value of the first column, if it is a label such as "Total"."""
    tail = table.get_column(0, slice(max(0, table.row_count - _HEADER_ROWS), table.row_count))
    if getattr(tail.dtype, "kind", "O") not in "OU":
        return None
    labels = _drop_missing(tail, table.names[0])
    return str(labels[-1]) if labels and _TOTAL.fullmatch(str(labels[-1])) else None


def compute_column_totals(table: TableAdapter, argument: str = "X") -> Floats:
    """The count, the sum and the last of the numbers in each leading column: (columns, 3)."""
    totals = np.zeros((min(table.column_count, _SAMPLE_COLUMNS), 3))
    for index in range(1, len(totals)):
        column = read_column(table.get_column(index, slice(None)), argument)
        if column.kind == "numeric" and len(numbers := column.to_floats()[~column.missing]):
            totals[index] = len(numbers), numbers.sum(), numbers[-1]
    return totals


def merge_column_totals(batches: Sequence[Floats]) -> Floats:
    """Merge the results of `compute_column_totals` for consecutive batches."""
    merged: Floats = np.sum(batches, axis=0)
    for totals in batches:
        merged[:, 2] = np.where(totals[:, 0], totals[:, 2], merged[:, 2])
    return merged


def check_column_totals(totals: Floats, label: str, argument: str = "X") -> None:
    """Raise ValueError if a column's last number, in the row `label`, is the sum of the others."""
    counts, sums, last_values = totals.T
    if (
        (counts > 3) & (last_values != 0) & np.isclose(sums - last_values, last_values, 1e-4)
    ).any():
        raise ValueError(
            f"{argument} has a parse error: its last row, {label!r}, holds the totals of the "
            "others. Drop it, or read the file with skipfooter=1."
        )


def _match_text(series: Any, text: str) -> Any:
    """Mask of the rows of a pandas or narwhals series that equal `text`."""
    if isinstance(series, pd.Series):
        return pd.api.types.is_string_dtype(series.dtype) and series.isin([text]).to_numpy()
    return str(series.dtype) == "String" and (series == text).fill_null(False).to_numpy()
