"""`Slices`, the result of `find_slices`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.stats.metrics import METRICS
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.slices.conditions import Condition, format_mask_code, format_rule
from xi_widgets.results.slices.search import MAX_SEARCHED_FEATURES, DescribedSlice, SearchResult
from xi_widgets.utils.arrays import Bools
lazy from xi_widgets.charts.display import Chart, mimebundle
lazy from xi_widgets.charts.slices import build_slices_chart


@dataclass(frozen=True, eq=False, repr=False)
class Slices:
    """The segments in which a model does worst, or in which one model beats another.

    Attributes
    ----------
    table : pandas.DataFrame
        One row per slice, worst first: `rule`, `features`, `row_count`, the metric's `value` in
        the slice and `overall`, the value `expected` by the model's own probabilities, a
        `p_value` that allows for the whole search, and the `cause`, "uncertain" or "model_error".
        For a comparison, see `Comparison.find_slices`.
    metric : str
        The name of the metric.
    title : str
        The heading of the chart.
    notes : tuple of str
        What limited the search, or that it found nothing.
    """

    table: pd.DataFrame
    metric: str
    title: str
    notes: tuple[str, ...]
    search_result: SearchResult
    _is_analyzed: Bools | None  # by row of X; None on Dask

    def get_mask(self, index: int) -> Bools:
        """Return which rows of X are in a slice.

        Parameters
        ----------
        index : int
            The slice's index in `table`.

        Returns
        -------
        numpy.ndarray of bool
            One entry per row of X, so that `X[mask]` selects the slice. Rows that `explain` left
            out, for a missing target or a weight of 0, are False.
        """
        described = self._get_slice(index)
        if self._is_analyzed is None:
            raise ValueError(
                "get_mask() needs the rows in memory, and these are in a Dask collection. "
                f"Select the slice with: {self.format_code(index)}"
            )
        mask = self._is_analyzed.copy()
        mask[self._is_analyzed] = described.mask
        return mask

    def get_conditions(self, index: int) -> tuple[Condition, ...]:
        """Return the conditions of a slice's rule as data.

        Parameters
        ----------
        index : int
            The slice's index in `table`.

        Returns
        -------
        tuple
            Each condition has a `feature`, and either the inclusive bounds `low` and `high`
            (None is an open end), or `values` (None means missing) and `is_negated`.
        """
        return self._get_slice(index).conditions

    def format_code(self, index: int, frame_name: str = "X") -> str:
        """Return pandas code for a slice's mask, which applies to new rows too.

        Parameters
        ----------
        index : int
            The slice's index in `table`.
        frame_name : str, default "X"
            The name of a DataFrame whose columns are the features, with numbers stored as numbers.

        Returns
        -------
        str
            An expression such as `X['age'].ge(61) & X['visits'].between(2, 5)`.
        """
        return format_mask_code(self.get_conditions(index), frame_name)

    def chart(self) -> Chart:
        """Draw each slice's rule and value.

        Returns
        -------
        Altair chart
            The chart that a notebook displays for this result.
        """
        return build_slices_chart(self.table, METRICS[self.metric], self.title, self.notes)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        table = self.table.drop(columns="features").to_string(float_format="{:z.3g}".format)
        return "\n".join([self.title, *self.notes, *(["", table] if len(self) else [])])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return mimebundle(self.chart()) if len(self) else {}

    def _get_slice(self, index: int) -> DescribedSlice:
        message = f"index must be a row of .table, which has {len(self)} slices; got {index!r}."
        if isinstance(index, bool) or not isinstance(index, int | np.integer):
            raise TypeError(message)
        if not -len(self) <= index < len(self):
            raise ValueError(message)
        return self.search_result.slices[index]


def find_analyzed_rows(context: AnalysisContext) -> Bools | None:
    """Return a mask of the rows of X that `explain` kept, or None if they are not in memory."""
    if not context.backend.has_rows:
        return None
    inputs = context.dataset.inputs
    is_analyzed = np.zeros(inputs.original_row_count, dtype=bool)
    is_analyzed[inputs.row_indices] = True
    return is_analyzed


def drop_search_cells(slices: Slices) -> Slices:
    """Return `slices` without the searched features' cells, which reference the dataset."""
    return replace(slices, search_result=replace(slices.search_result, cells={}))


def tabulate_slices(
    context: AnalysisContext, slices: list[DescribedSlice], columns: dict[str, Any]
) -> pd.DataFrame:
    """Return `rule`, `features` and `row_count` of `slices`, followed by `columns`."""
    features = [tuple(condition.feature for condition in each.conditions) for each in slices]
    row_counts = [round(each.mask.mean() * context.row_count) for each in slices]
    return pd.DataFrame(
        {
            "rule": pd.Series([format_rule(each.conditions) for each in slices], dtype="str"),
            "features": pd.Series(features, dtype=object),
            "row_count": np.array(row_counts, dtype=np.int64),
            **columns,
        }
    )


def format_search_notes(context: AnalysisContext, sample_row_count: int) -> list[str]:
    """Return a sentence for each limit that applied to the search."""
    notes = []
    if sample_row_count < context.row_count:
        notes.append(
            f"Estimated from a sample of {sample_row_count:,} of the {context.row_count:,} rows."
        )
    if len(context.feature_names) > MAX_SEARCHED_FEATURES:
        notes.append(
            f"Searched the {MAX_SEARCHED_FEATURES} of {len(context.feature_names):,} features "
            "along which the metric varies most."
        )
    return notes
