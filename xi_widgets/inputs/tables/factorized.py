"""Columns of text, categories and objects, read by parsing only their unique values."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.tables.column import (
    Column,
    downcast_codes,
    to_object_array,
    to_optional_mask,
)
from xi_widgets.inputs.tables.decoders import BOOLEAN_DECODER, LabelDecoder, TimeDecoder
from xi_widgets.inputs.tables.text import (
    is_number,
    parse_number,
    strip_whitespace,
    to_python_scalar,
)
from xi_widgets.utils.arrays import Array, Bools, Ints

# A multiple of 8, since prefixes are sorted as big-endian 64-bit integers.
_PREFIX_BYTES = 24


def read_factorized(
    codes: Ints, uniques: list[Any], *, declared: bool = False, ordered: bool = False
) -> Column:
    """The column whose row i holds `uniques[codes[i]]`, missing where the code is -1.

    `declared` values are categorical whatever their type; `ordered` ones keep their order.
    """
    cleaned = list(map(_clean_value, uniques))
    unique_indices = np.flatnonzero([value is not None for value in cleaned])
    if not len(unique_indices):
        return Column(np.full(len(codes), np.nan))
    present_values = [value for value in cleaned if value is not None]
    del cleaned
    column = _read_values(present_values)
    if declared:
        # Codes such as "1.1" and "1.10" are one number, but two categories.
        is_text = all(isinstance(value, str) for value in present_values)
        if is_text and len(column.factorize()[1]) + column.missing.sum() < len(set(present_values)):
            column = _encode_labels(present_values)
        column = replace(column.to_categorical(), is_text=False)
    if ordered:
        column = _preserve_category_order(column)
    # The code -1 indexes the extra last entry.
    values = np.zeros(len(uniques) + 1, dtype=column.values.dtype)
    missing = np.ones(len(uniques) + 1, dtype=bool)
    values[unique_indices], missing[unique_indices] = column.values, column.missing
    if values.dtype.kind == "f":
        values[missing] = np.nan
        return replace(column, values=values[codes])
    any_missing = missing[:-1].any() or codes.min(initial=0) < 0
    return replace(column, values=values[codes], mask=missing[codes] if any_missing else None)


def read_times(times: Array, zone: Any = None) -> Column:
    """A numpy array of dates or durations. Dates with a `zone` are in UTC."""
    if np.datetime_data(times.dtype) not in {("s", 1), ("ms", 1), ("us", 1), ("ns", 1)}:
        times = pd.Index(times).to_numpy()
    mask = to_optional_mask(np.isnat(times))
    ticks = times.view(np.int64)
    if mask is not None:
        ticks = np.where(mask, ticks.max() if not mask.all() else 0, ticks)
    kind = "date" if times.dtype.kind == "M" else "duration"
    return Column(ticks, mask, kind, TimeDecoder(times.dtype, zone))  # type: ignore[arg-type]


def _clean_value(value: Any) -> Any:
    """The value without surrounding spaces, or None if it is blank or missing."""
    if isinstance(value, str):
        return strip_whitespace(value) or None
    if isinstance(value, bytes):
        return _clean_value(value.decode(errors="backslashreplace"))
    return None if value is np.ma.masked or pd.isna(value) else value


def _read_values(values: list[Any]) -> Column:
    """Return a `Column` of the non-missing Python `values`, inferring its kind from their types."""

    def all_satisfy(predicate: Callable[[Any], bool]) -> bool:
        return all(map(predicate, values))

    if set(map(type, values)) == {str}:
        return _read_texts(values)
    if all_satisfy(lambda v: isinstance(v, bool | np.bool)):
        return Column(np.array(values, dtype=np.int8), None, "categorical", BOOLEAN_DECODER)
    if all_satisfy(_is_duration):
        return read_times(pd.to_timedelta([_to_duration(value) for value in values]).to_numpy())
    if all_satisfy(lambda v: is_number(v) if isinstance(v, str) else isinstance(v, Real | Decimal)):
        return _read_numbers([parse_number(v) if isinstance(v, str) else v for v in values])
    if all_satisfy(lambda v: isinstance(v, date | np.datetime64)):
        zone = getattr(values[0], "tzinfo", None)
        return read_times(pd.to_datetime(values, utc=True).tz_localize(None).to_numpy(), zone)
    if all_satisfy(lambda v: isinstance(v, pd.Interval)):
        return _encode_labels(values)
    texts = [value if isinstance(value, str) else str(to_python_scalar(value)) for value in values]
    return replace(_encode_labels(texts), is_text=True)


def _read_texts(texts: list[str]) -> Column:
    """Read `texts` as numbers if all are numbers, else as categories."""
    if not all(map(is_number, texts)):
        return replace(_encode_labels(texts), is_text=True)
    if all(map(str.isascii, texts)):
        floats = np.fromiter(map(float, texts), dtype=np.float64, count=len(texts))
        if not (np.abs(floats) >= 2**53).any():
            is_integer = np.array_equal(floats, np.rint(floats))
            return Column(floats.astype(np.int64) if is_integer else floats)
    return _read_numbers([parse_number(text) for text in texts])


def _is_duration(value: Any) -> bool:
    return isinstance(value, timedelta | np.timedelta64 | time)


def _to_duration(value: Any) -> Any:
    """Convert a time of day to the duration since midnight; return other values unchanged."""
    if isinstance(value, time):
        return datetime.combine(date.min, value, tzinfo=None) - datetime.min
    return value


def _read_numbers(numbers: list[Any]) -> Column:
    """Numbers in a numpy dtype if that keeps them distinct, and otherwise as their ranks."""
    if all(isinstance(number, float) for number in numbers):
        return Column(np.array(numbers, dtype=np.float64))
    exact = [_to_exact_number(number) for number in numbers]
    missing = np.array([isinstance(number, float) and math.isnan(number) for number in exact])
    exact = [0 if is_missing else number for number, is_missing in zip(exact, missing, strict=True)]
    if all(isinstance(number, int) for number in exact):
        for limits in (np.iinfo("int64"), np.iinfo("uint64")):
            if limits.min <= min(exact) and max(exact) <= limits.max:
                return Column(np.array(exact, dtype=limits.dtype), to_optional_mask(missing))
    else:
        floats = np.array(exact, dtype=np.float64)
        if len(np.unique(floats)) == len(set(exact)):
            return Column(np.where(missing, np.nan, floats))
    return replace(_encode_labels(exact), mask=to_optional_mask(missing), kind="numeric")


def _to_exact_number(number: Any) -> Any:
    """An integral value as an int, and a Decimal that round-trips through float as a float."""
    if not isinstance(number, int) and not math.isfinite(number):
        return float(number)
    if number == int(number):
        return int(number)
    if isinstance(number, Decimal) and Decimal(repr(float(number))) == number:
        return float(number)
    return to_python_scalar(number)


def _encode_labels(values: list[Any]) -> Column:
    """Return a categorical `Column` of `values`, with its categories sorted."""
    order, is_tied = _sort_by_prefix(values)
    # Only labels that share a prefix are compared in Python, which is several times as slow.
    tied = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
    order[tied] = sorted(order[tied].tolist(), key=values.__getitem__)
    sorted_values = to_object_array(values)[order]
    is_new = np.ones(len(values), dtype=bool)
    is_new[1:][is_tied] = sorted_values[1:][is_tied] != sorted_values[:-1][is_tied]
    codes = np.empty_like(order)
    codes[order] = np.cumsum(is_new) - 1
    return Column(
        downcast_codes(codes, int(is_new.sum())),
        None,
        "categorical",
        LabelDecoder(sorted_values[is_new]),
    )


def _sort_by_prefix(values: list[Any]) -> tuple[Ints, Bools]:
    """Return the order of `values` by prefix, and whether each sorted prefix equals the next.

    Unless all values are ASCII strings, every prefix is empty.
    """
    if set(map(type, values)) != {str} or not all(map(str.isascii, values)):
        return np.arange(len(values)), np.ones(len(values) - 1, dtype=bool)
    prefixes = np.array(values, dtype=f"S{_PREFIX_BYTES}")
    order = np.lexsort(prefixes.view(">u8").reshape(len(values), -1).T[::-1])
    prefixes = prefixes[order]
    return order, prefixes[1:] == prefixes[:-1]


def _preserve_category_order(column: Column) -> Column:
    """Recode `column` so that its categories are in order of first appearance."""
    codes, sorted_codes = pd.factorize(column.values)
    return replace(
        column,
        values=downcast_codes(codes, len(sorted_codes)),
        decoder=LabelDecoder(column.labels[sorted_codes]),
    )
