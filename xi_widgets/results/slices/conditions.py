"""The conditions of a slice as data, as text and as pandas code."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.results.cell_names import MISSING


@dataclass(frozen=True)
class RangeCondition:
    """The feature is from `low` to `high`, inclusive, and not missing. None is an open end."""

    feature: Hashable
    low: Any
    high: Any

    def format_predicate(self) -> str:
        """Return the text that follows the feature's name, such as "≥ 61" or "is 2 to 5"."""
        low, high = _format_bound(self.low), _format_bound(self.high)
        if self.low is None:
            return f"is not {MISSING}" if self.high is None else f"≤ {high}"
        if self.high is None:
            return f"≥ {low}"
        return f"is {low}" if low == high else f"is {low} to {high}"

    def format_code(self, column: str) -> str:
        """Return pandas code for the mask, where `column` is the code of the feature's Series."""
        low, high = _format_literal(self.low), _format_literal(self.high)
        if self.low is None:
            return f"{column}.notna()" if self.high is None else f"{column}.le({high})"
        return f"{column}.ge({low})" if self.high is None else f"{column}.between({low}, {high})"


@dataclass(frozen=True)
class SetCondition:
    """The feature is one of `values`, or with `is_negated` none of them. None means missing."""

    feature: Hashable
    values: tuple[Any, ...]
    is_negated: bool = False

    def format_predicate(self) -> str:
        """Return the text that follows the feature's name, such as "is a or b"."""
        names = [
            MISSING if value is None else repr(value) if value == MISSING else str(value)
            for value in self.values
        ]
        return format_membership(names, self.is_negated)

    def format_code(self, column: str) -> str:
        """Return pandas code for the mask, where `column` is the code of the feature's Series."""
        present = [value for value in self.values if value is not None]
        literals = [_format_literal(value) for value in present]
        tests = [f"{column}.isna()"] if len(present) < len(self.values) else []
        if any(isinstance(value, str) for value in present):
            # `explain` strips the spaces around text, and reads blank text as missing.
            column += ".astype('str').str.strip()"
            literals = [repr(str(value)) for value in present] + [repr("")] * len(tests)
        if literals:
            tests.insert(0, f"{column}.isin([{', '.join(literals)}])")
        code = tests[0] if len(tests) == 1 else f"({' | '.join(tests)})"
        return f"~{code}" if self.is_negated else code


@dataclass(frozen=True)
class PublishedCondition:
    """A condition of an exported page, whose bounds are rounded and so give no exact mask."""

    feature: Hashable
    predicate: str

    def format_predicate(self) -> str:
        return self.predicate

    def format_code(self, column: str) -> str:
        """Raise ValueError, since rounded bounds give no exact mask."""
        raise ValueError("The slices of an exported page have rounded bounds, and so no code.")


type Condition = RangeCondition | SetCondition | PublishedCondition


def format_membership(names: list[str], is_negated: bool = False) -> str:
    """Return a predicate such as "is a, b or c" or "is not a"."""
    if len(names) == 1:
        return f"is {'not ' * is_negated}{names[0]}"
    first = ", ".join(names[:-1])
    return f"is neither {first} nor {names[-1]}" if is_negated else f"is {first} or {names[-1]}"


def format_rule(conditions: Iterable[Condition]) -> str:
    """Return a rule as text, such as "age ≥ 61 and plan is basic"."""
    return " and ".join(f"{each.feature} {each.format_predicate()}" for each in conditions)


def format_mask_code(conditions: Iterable[Condition], frame_name: str) -> str:
    """Return an expression for the mask of the pandas DataFrame called `frame_name`."""
    return " & ".join(
        each.format_code(f"{frame_name}[{_format_literal(each.feature)}]") for each in conditions
    )


def _format_bound(value: Any) -> str:
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return value.strftime("%Y-%m-%d")
    return str(value).removesuffix(".0")


def _format_literal(value: Any) -> str:
    """Return Python source for `value`, in which text stays text."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, tuple):
        return f"({''.join(f'{_format_literal(item)}, ' for item in value)})"
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return f"pd.{type(value).__name__}({str(value)!r})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value if isinstance(value, bool | int | float | None) else str(value))
