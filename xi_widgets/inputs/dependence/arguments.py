"""Validation of `groups`, `time` and `assume_independent`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.alignment import AlignedArgument, create_column_count_error
from xi_widgets.inputs.dependence.spec import ARGUMENT_NAMES, DependenceSpec
from xi_widgets.inputs.errors import InvalidRowsError
from xi_widgets.inputs.tables.adapters import TableAdapter
from xi_widgets.inputs.tables.names import find_name
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.utils.arrays import Floats


def check_dependence_arguments(arguments: Mapping[str, Any], assume_independent: Any) -> None:
    """Raise an error if more than one of `groups`, `time` and `assume_independent` is set."""
    if not isinstance(assume_independent, bool | np.bool):
        raise TypeError(f"assume_independent must be True or False; got {assume_independent!r}.")
    given = [name for name in ARGUMENT_NAMES.values() if arguments.get(name) is not None]
    if len(given) > 1:
        raise ValueError(
            "Both groups and time were given, but the tests follow one kind of dependence. Pass "
            "groups for many separate series, since it allows any correlation within a group. "
            "Pass time for a few long series, or for series that move together."
        )
    if given and assume_independent:
        raise ValueError(
            f"{given[0]} declares dependent rows, which contradicts assume_independent=True. "
            "Pass only one of them."
        )


def resolve_index_levels(table: TableAdapter, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Replace a `groups` or `time` that names an index level, and no column, by its values."""
    resolved = dict(arguments)
    for argument in ARGUMENT_NAMES.values():
        name = arguments.get(argument)
        if not isinstance(name, str) or table.index is None:
            continue
        if name in table.index.names and find_name(table.names, name) is None:
            resolved[argument] = table.index.get_level_values(name)
    return resolved


def get_declared_spec(arguments: Mapping[str, AlignedArgument]) -> DependenceSpec | None:
    """Return the dependence that `groups` or `time` declares, or None without either."""
    for kind, name in ARGUMENT_NAMES.items():
        if (argument := arguments.get(name)) is None:
            continue
        if argument.column_count != 1:
            raise create_column_count_error(name, argument.column_count)
        target_index = arguments["y"].column_index if "y" in arguments else None
        if target_index is not None and target_index == argument.column_index:
            raise ValueError(
                f"{name} and y both name the column {argument.name!r}. Pass the column that "
                f"identifies each row's {'cluster' if name == 'groups' else 'time'} as {name}."
            )
        return DependenceSpec(kind, "argument", argument.name)
    return None


def read_time_values(values: Any) -> Floats:
    """Convert numbers, dates, ISO 8601 text or ordered categories to floats; NaN if missing."""
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        codes: Floats = np.where(values.isna(), np.nan, values.cat.codes)
        return codes
    column = read_column(values, "time")
    if column.kind != "categorical":
        return column.to_floats()
    labels = read_column(column.labels, "time")
    if labels.is_text:
        texts = labels.labels[labels.values]
        dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        if dates.hasnans:
            raise ValueError(
                f"time holds text whose order is unknown, such as "
                f"{format_values(texts[dates.isna()][:2].tolist())}. Convert it with "
                "pandas.to_datetime, giving the format, or pass numbers."
            )
        labels = read_column(pd.Series(dates), "time")
    return np.where(column.missing, np.nan, labels.to_floats()[column.values])


def check_time_complete(times: Floats) -> None:
    """Raise an error if any of the declared `times` is missing."""
    if missing_count := int(np.isnan(times).sum()):
        template = (
            "time is missing in {invalid_count:,} of {row_count:,} rows, so their order is "
            "unknown. Fill in those values, or drop the rows."
        )
        raise InvalidRowsError("time", template, missing_count, len(times))


def check_distinct_count(spec: DependenceSpec, distinct_count: int) -> None:
    """Raise an error unless the key has at least two distinct non-missing values."""
    if distinct_count < 2:
        argument = ARGUMENT_NAMES[spec.kind]
        problem = "has the same value" if distinct_count else "is missing"
        meaning = "the ID of each row's cluster" if argument == "groups" else "each row's time"
        raise ValueError(
            f"{argument} {problem} in every row, so there are no independent parts to compare. "
            f"Pass {meaning}, or omit {argument}."
        )
