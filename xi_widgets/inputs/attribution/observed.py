"""The arguments of the measures that use observed rows alone, with no model."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.attribution.similarity import DEFAULT_TOLERANCE
from xi_widgets.inputs.alignment import align_arguments
from xi_widgets.inputs.models import is_model
from xi_widgets.inputs.tables.adapters import TableAdapter
from xi_widgets.inputs.tables.decoders import TimeDecoder
from xi_widgets.inputs.tables.factory import create_adapter, open_table
from xi_widgets.inputs.tables.names import get_column_indices
from xi_widgets.inputs.tables.table import Table, build_table
from xi_widgets.inputs.target import read_numbers, read_single_column
from xi_widgets.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class ObservedData:
    """The rows that have a value. `row_indices` locate them in the user's table, `adapter`."""

    adapter: TableAdapter
    table: Table
    values: Floats
    row_indices: Ints
    quantity: str | None

    @property
    def dropped_row_count(self) -> int:
        return self.adapter.row_count - len(self.row_indices)

    def format_title(self, measure: str) -> str:
        return measure if self.quantity is None else f"{measure} of {self.quantity}"

    def to_frame(self, rows: Ints) -> pd.DataFrame:
        """The features of these rows, as the user gave them."""
        adapter = self.adapter.prepare_batches(as_matrix=False)
        batch = adapter.copy_batch(self.row_indices[rows], np.arange(adapter.column_count), None)
        frame = create_adapter(batch, "X").to_frame(adapter.names, self.table.index[rows])
        if adapter.column_count > len(self.table.names):
            frame = frame.iloc[:, adapter.names.get_indexer(self.table.names)]
        return frame


def read_observed(X: Any, values: Any, categorical: Any = ()) -> ObservedData:
    """Read `X` and `values`, dropping the rows in which `values` is missing."""
    adapter = open_table(X)
    if values is None or is_model(values) or callable(values):
        raise TypeError(
            "values must be one number per row of X, or the name of a column. For a model, pass "
            "its predictions: model.predict(X), or model.predict_proba(X)[:, 1]."
        )
    argument = align_arguments(adapter, values=values)["values"]
    column = read_single_column(argument)
    if column.kind == "categorical" and any(isinstance(label, str) for label in column.labels):
        try:
            read_numbers(column, "values")
        except ValueError as error:
            hint = f"To explain a class, pass its indicator: values == {column.labels[0]!r}."
            raise ValueError(f"{error} {hint}") from None
    valid_rows = np.flatnonzero(~column.missing)
    if not len(valid_rows):
        raise ValueError("values is missing in every row. Check how it was read.")
    numbers = column.take(valid_rows).to_floats()
    if np.isinf(numbers).any():
        raise ValueError(
            f"values is infinite in {np.isinf(numbers).sum():,} rows, so it has no mean. "
            "Clip those values, or drop their rows."
        )
    features = np.delete(
        np.arange(adapter.column_count),
        [] if argument.column_index is None else argument.column_index,
    )
    declared = get_column_indices(adapter.names, categorical, "categorical")
    table = build_table(
        adapter, features, None if len(valid_rows) == adapter.row_count else valid_rows, declared
    )
    return ObservedData(
        adapter, table, numbers, valid_rows, None if argument.name is None else str(argument.name)
    )


def read_row_indices(rows: Any, observed: ObservedData) -> Ints:
    """Convert the user's positions, slice or mask to indices into the rows of `observed`."""
    if rows is None:
        return np.arange(len(observed.row_indices))
    row_count = observed.adapter.row_count
    indices = np.arange(row_count)[rows] if isinstance(rows, slice) else np.atleast_1d(rows)
    if indices.dtype == bool and indices.shape == (row_count,):
        mask = read_single_column(align_arguments(observed.adapter, rows=rows)["rows"]).to_floats()
        indices = observed.row_indices[mask[observed.row_indices] == 1]
    if not indices.size:
        raise ValueError("rows is empty. Pass at least one position, or None for all rows.")
    if indices.dtype.kind not in "iu" or indices.ndim > 1:
        raise TypeError(
            "rows must be integer positions, a slice, or one boolean per row. "
            "Turn index labels into positions with X.index.get_indexer(labels)."
        )
    if len(out_of_range := indices[(indices < -row_count) | (indices >= row_count)]):
        raise ValueError(
            f"rows contains {out_of_range[0]}, but X has {row_count:,} rows. "
            "Pass positions, not index labels."
        )
    indices = indices.astype(np.intp) % row_count
    if len(missing_rows := indices[~np.isin(indices, observed.row_indices)]):
        raise ValueError(
            f"rows contains {missing_rows[0]}, where values is missing. Pass rows with a value."
        )
    return np.searchsorted(observed.row_indices, indices)


def read_tolerance(tolerance: Any, table: Table) -> tuple[float, dict[int, float]]:
    """Return the rank tolerance, and the absolute distances by feature index."""
    if isinstance(tolerance, Mapping | pd.Series):
        by_feature = {
            table.get_feature_index(name, "tolerance"): d for name, d in tolerance.items()
        }
        return DEFAULT_TOLERANCE, {j: _read_distance(d, table, j) for j, d in by_feature.items()}
    fix = "Pass a fraction of the rows, such as 0.1, or distances by feature, as in {'age': 5}."
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real):
        raise TypeError(f"tolerance={tolerance!r} is not a number. {fix}")
    if not 0 <= float(tolerance) <= 1:
        raise ValueError(f"tolerance={tolerance} is not between 0 and 1. {fix}")
    return float(tolerance), {}


def _read_distance(tolerance: Any, table: Table, feature: int) -> float:
    """Validate a feature's tolerance, and convert it to the feature's storage units."""
    name: Hashable = table.names[feature]
    subject, decoder, distance = f"tolerance for {name!r}", table.decoders[feature], tolerance
    if table.kinds[feature] == "categorical":
        raise ValueError(f"{subject} must be omitted: categories are similar only when equal.")
    if isinstance(decoder, TimeDecoder):
        if not isinstance(tolerance, timedelta | np.timedelta64):
            raise TypeError(f"{subject} must be a duration, such as pd.Timedelta(days=7).")
        distance = pd.Timedelta(tolerance) // np.ones(1, decoder.dtype.str.replace("M8", "m8"))[0]
    if isinstance(distance, bool) or not isinstance(distance, Real):
        raise TypeError(f"{subject} is {tolerance!r}. Pass a number, in that feature's units.")
    if not 0 <= float(distance) < np.inf:
        raise ValueError(f"{subject} is {tolerance}. Pass a finite distance of 0 or more.")
    return int(distance) if isinstance(distance, int | np.integer) else float(distance)
