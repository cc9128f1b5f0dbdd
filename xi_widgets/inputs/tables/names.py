"""Validation and lookup of column names."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.tables.text import format_values, strip_whitespace
from xi_widgets.utils.arrays import Ints


def get_default_names(column_count: int) -> pd.Index:
    """Return the names "x0", "x1", … for a table without column names."""
    return _build_default_names(column_count).view()


@lru_cache(maxsize=8)
def _build_default_names(column_count: int) -> pd.Index:
    return pd.Index([f"x{i}" for i in range(column_count)], dtype=object)


def validate_names(names: Iterable[Hashable], argument: str) -> pd.Index:
    """Column names as a new single-level index. Duplicates raise ValueError."""
    index = names if isinstance(names, pd.Index) else pd.Index(list(names), tupleize_cols=False)
    if not index.is_unique:
        duplicates = index[index.duplicated()].unique().tolist()
        raise ValueError(
            f"{argument} has duplicate column names: {format_values(duplicates)}. "
            "Rename or drop the duplicates."
        )
    return index.to_flat_index().rename(None)


def normalize_name(name: Hashable) -> str:
    """A name as text, without the spaces around it or the empty levels of a tuple."""
    if isinstance(name, tuple):
        return " ".join(filter(None, map(normalize_name, name)))
    return strip_whitespace(str(name))


def find_name(names: pd.Index, name: Any) -> int | None:
    """The index of a column, by its exact name or else regardless of surrounding spaces."""
    if not pd.api.types.is_hashable(name):
        return None
    if name in names and isinstance(index := names.get_loc(name), int | np.integer):
        return int(index)
    key = normalize_name(name)
    if isinstance(name, int | np.integer):
        index = int(name)
        if 0 <= index < len(names) and names[index] == f"x{index}":
            return index
    matches = [i for i, other in enumerate(names.tolist()) if normalize_name(other) == key]
    return matches[0] if len(matches) == 1 else None


def get_column_index(names: pd.Index, name: Any, argument: str) -> int:
    """Like `find_name`, but an unknown name is an error that suggests close matches."""
    index = find_name(names, name)
    if index is not None:
        return index
    by_key = {normalize_name(other).casefold(): other for other in names.tolist()}
    close_matches = [
        by_key[key] for key in get_close_matches(normalize_name(name).casefold(), list(by_key))
    ]
    hint = (
        f"Did you mean {format_values(close_matches)}?"
        if close_matches
        else f"Use one of {format_values(list(names), 12)}."
    )
    raise ValueError(f"{argument}={format_values([name])} is an unknown column. {hint}")


def get_column_indices(names: pd.Index, selection: Any, argument: str) -> Ints:
    """The indices of one name, of several, or of a mask with one entry per column."""
    if selection is None:
        selection = []
    elif not pd.api.types.is_list_like(selection) or (
        isinstance(selection, tuple)
        and selection
        and pd.api.types.is_hashable(selection)
        and selection in names
    ):
        selection = [selection]
    selection = list(selection)
    if len(selection) == len(names) and all(isinstance(flag, bool | np.bool) for flag in selection):
        return np.flatnonzero(selection)
    return np.array([get_column_index(names, name, argument) for name in selection], dtype=np.intp)


def normalize_fitted_name(name: Hashable) -> str:
    """Return a key under which a column's name equals the one that a model stored for it.

    LightGBM writes spaces as underscores, and XGBoost makes every name text.
    """
    return normalize_name(name).replace(" ", "_").strip("_")
