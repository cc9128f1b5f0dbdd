"""The base class of attribution results, and the validation and formatting that they share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import pandas as pd

from xi_widgets.core.attribution.subsets import MAX_EXACT_FEATURES
lazy from xi_widgets.charts.attribution import add_title
lazy from xi_widgets.charts.display import Chart, mimebundle

_MAX_REPR_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """A result with a title and notes on its estimation, displayed as a chart or as text."""

    title: str
    notes: tuple[str, ...]

    def chart(self) -> Chart:
        """Build the chart that a notebook displays for this result.

        Returns
        -------
        Altair chart
            With the result's title, and its notes as the subtitle.
        """
        return add_title(self._build_chart(), self.title, list(self.notes))

    def __repr__(self) -> str:
        table = self._build_table().to_string(
            max_rows=_MAX_REPR_ROWS, max_cols=8, float_format="{:z.4g}".format
        )
        return "\n".join([self.title, *self.notes, "", table])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return mimebundle(self.chart())

    @abstractmethod
    def _build_chart(self) -> Chart: ...

    @abstractmethod
    def _build_table(self) -> pd.DataFrame:
        """Return the table that `__repr__` prints."""
        ...


def resolve_method(
    method: Any, feature_count: int, max_auto_exact_features: int, approximate_method: str
) -> str:
    """Validate `method`, and resolve 'auto' to 'exact' or `approximate_method` by feature count."""
    if not isinstance(method, str) or method not in {"auto", "exact", approximate_method}:
        raise ValueError(
            f"method must be 'auto', 'exact' or {approximate_method!r}; got {method!r}."
        )
    if method == "exact":
        check_exact_feature_limit(
            feature_count, "method='exact'", f"Use method={approximate_method!r}"
        )
    return (
        method
        if method != "auto"
        else "exact"
        if feature_count <= max_auto_exact_features
        else approximate_method
    )


def check_exact_feature_limit(feature_count: int, operation: str, alternative: str) -> None:
    """Raise ValueError if `feature_count` is too large to enumerate all subsets."""
    if feature_count > MAX_EXACT_FEATURES:
        raise ValueError(
            f"{operation} enumerates every subset of the features, and accepts at most "
            f"{MAX_EXACT_FEATURES} features; got {feature_count:,}. "
            f"{alternative}, or pass fewer features."
        )


def format_dropped_row_notes(dropped_row_count: int) -> tuple[str, ...]:
    return (
        (f"Rows left out for having no value: {dropped_row_count:,}.",) if dropped_row_count else ()
    )


def zero_rounding_errors(values: pd.DataFrame) -> pd.DataFrame:
    """Replace values below 1e-12 of the largest magnitude by 0, for display."""
    return values.mask(values.abs() < 1e-12 * values.abs().to_numpy().max(), 0)
