"""Lossless conversion of Python values to a pandas or narwhals series."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


def to_series(column: Any) -> Any:
    """Wrap a numpy array in a pandas Series; return any other `column` unchanged."""
    return pd.Series(column) if isinstance(column, np.ndarray) else column


def build_series(constructor: Callable[..., Any], values: list[Any], dtype: Any) -> Any:
    """A series of `dtype` if that preserves `values`, else of floats or an inferred dtype."""
    # Each library raises its own exception type for a value that does not fit.
    with suppress(Exception), np.errstate(all="ignore"):
        series = constructor(values, dtype=dtype)
        if all(map(_is_equal, series.to_list(), values, strict=True)):
            return series
    if all(isinstance(value, Real | np.bool) or pd.isna(value) for value in values):
        return constructor([np.nan if pd.isna(value) else float(value) for value in values])
    return constructor(values)


def _is_equal(first: Any, second: Any) -> bool:
    """Return whether two scalars are equal, or both missing."""
    if pd.isna(first) or pd.isna(second):
        return bool(pd.isna(first) and pd.isna(second))
    return bool(first == second)
