"""Selecting the rows to explain. An in-memory table is one batch, as is each Dask partition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from xi_widgets.inputs.alignment import AlignedArgument, align_arguments
from xi_widgets.inputs.dependence.arguments import resolve_index_levels
from xi_widgets.inputs.dependence.spec import ARGUMENT_NAMES
from xi_widgets.inputs.models import ModelAdapter
from xi_widgets.inputs.models.batches import iterate_batches
from xi_widgets.inputs.models.training_rows import count_leaf_rows
from xi_widgets.inputs.predictions import Predictions, check_y_pred, predict_rows, read_predictions
from xi_widgets.inputs.tables.adapters import RowIndices, Selector, TableAdapter
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.empty_rows import find_empty_rows
from xi_widgets.inputs.tables.names import get_column_indices
from xi_widgets.inputs.tables.parse_checks import check_no_footer
from xi_widgets.inputs.target import read_single_column, read_weights
from xi_widgets.utils.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class RowCounts:
    """Of `total` rows, `dropped` have no target; `selected` have one, and a positive weight."""

    total: int
    dropped: int
    selected: int

    @classmethod
    def merge(cls, counts: Sequence[Self]) -> Self:
        return cls(*map(sum, zip(*((c.total, c.dropped, c.selected) for c in counts), strict=True)))

    def check_not_empty(self, *, has_target: bool) -> None:
        if self.dropped == self.total:
            subject = "y is missing" if has_target else "X is empty"
            raise ValueError(f"{subject} in every row, so no rows are left. Check how it was read.")
        if not self.selected:
            raise ValueError("sample_weight is 0 in every row. Give some rows a positive weight.")


@dataclass(frozen=True, eq=False)
class RowBatch:
    """A table, its aligned per-row `arguments`, and the indices of the selected `rows`.

    `y_true` and `weights` have one entry per selected row, and `given_predictions` one per row of
    the table. Any other per-row argument is read with `arguments[name].get_column(rows=selector)`.
    """

    table: TableAdapter
    arguments: dict[str, AlignedArgument]
    feature_indices: Ints
    categorical_indices: Ints
    rows: RowIndices
    row_counts: RowCounts
    y_true: Column | None
    weights: Floats | None
    given_predictions: Predictions | None

    @property
    def row_count(self) -> int:
        return len(self.rows)

    @property
    def selector(self) -> Selector:
        """The selected rows as an indexer, which does not copy if they are all rows."""
        return slice(None) if isinstance(self.rows, range) else self.rows

    @property
    def target(self) -> AlignedArgument | None:
        return self.arguments.get("y")

    @property
    def target_name(self) -> str | None:
        return None if self.target is None or self.target.name is None else str(self.target.name)

    @property
    def is_target_categorical(self) -> bool:
        """Whether the `categorical` argument names the target."""
        return (
            self.target is not None
            and self.target.column_index in self.categorical_indices.tolist()
        )

    def get_row_indices(self, indices: Ints) -> Ints:
        """Convert indices among the selected rows to indices in the table."""
        return indices if isinstance(self.rows, range) else self.rows[indices]

    def get_feature_values(self, feature: int) -> Any:
        """A feature's raw values in the selected rows."""
        return self.table.get_column(int(self.feature_indices[feature]), self.selector)

    def iterate_columns(self) -> Iterator[Any]:
        """Yield the raw values of each feature and per-row argument in the selected rows."""
        yield from map(self.get_feature_values, range(len(self.feature_indices)))
        for argument in self.arguments.values():
            yield from (
                argument.get_column(column, self.selector)
                for column in range(argument.column_count)
            )

    def get_model_columns(self, model: ModelAdapter) -> Ints:
        """The columns for a model that stores no names.

        These are the features, and the column that `groups` or `time` names if the model was
        fitted on one more column.
        """
        arguments = [self.arguments.get(name) for name in ARGUMENT_NAMES.values()]
        named = [a.column_index for a in arguments if a and a.column_index is not None]
        if named and model.description.features.count == len(self.feature_indices) + 1:
            return np.union1d(self.feature_indices, named)
        return self.feature_indices

    def get_predictions(
        self, model: ModelAdapter | None, indices: Ints | None = None
    ) -> Predictions | None:
        """The model's or the given predictions for the selected rows, or those at `indices`."""
        rows = self.rows if indices is None else self.get_row_indices(indices)
        predictions = self.given_predictions
        if model is not None:
            target_index = None if self.target is None else self.target.column_index
            predictions = predict_rows(
                model, self.table, self.get_model_columns(model), rows, target_index
            )
        elif predictions is not None and not isinstance(rows, range):
            predictions = predictions.take(rows)
        if predictions is not None:
            check_y_pred(predictions)
        return predictions

    def count_leaf_rows(self, model: ModelAdapter) -> Ints | None:
        """The number of selected rows in each leaf of the model's trees, if it has any."""
        batches = iterate_batches(model, self.table, self.get_model_columns(model), self.rows)
        return count_leaf_rows(model, batches)

    def check_footer(self) -> None:
        """Raise an error if the last selected row is a footer such as "Total"."""
        if self.y_true is not None:
            check_no_footer(self.table, self.feature_indices, self.rows[-1], self.y_true)


def select_rows(table: TableAdapter, arguments: Mapping[str, Any], categorical: Any) -> RowBatch:
    """Align the per-row `arguments`, and select the rows with a target and a positive weight.

    An argument is None, values, or the name of a column of `table`, which is then no feature.
    """
    aligned = align_arguments(table, **resolve_index_levels(table, arguments))
    categorical_indices = get_column_indices(table.names, categorical, "categorical")
    named_columns = [
        value.column_index for value in aligned.values() if value.column_index is not None
    ]
    features = np.delete(np.arange(table.column_count), named_columns)
    y_true = read_single_column(aligned["y"]) if "y" in aligned else None
    predictions = read_predictions(aligned["predictions"]) if "predictions" in aligned else None

    is_dropped = _find_dropped_rows(table, features, y_true, predictions)
    rows: RowIndices = np.flatnonzero(~is_dropped) if is_dropped.any() else range(table.row_count)
    dropped_count = table.row_count - len(rows)
    weights = None
    if "sample_weight" in aligned and len(rows):
        weights = read_weights(aligned["sample_weight"], None if isinstance(rows, range) else rows)
        if not weights.all():
            rows, weights = np.flatnonzero(~is_dropped)[weights > 0], weights[weights > 0]
    if y_true is not None and not isinstance(rows, range):
        y_true = y_true.take(rows)
    counts = RowCounts(table.row_count, dropped_count, len(rows))
    return RowBatch(
        table, aligned, features, categorical_indices, rows, counts, y_true, weights, predictions
    )


def _find_dropped_rows(
    table: TableAdapter, features: Ints, y_true: Column | None, predictions: Predictions | None
) -> Bools:
    """The rows whose target is missing or, if there is no target, that are empty."""
    if y_true is not None:
        return y_true.missing
    if predictions is not None:
        return find_empty_rows(table, features, predictions.missing)
    # The missing values of a single feature form a cell.
    return find_empty_rows(table, features) & (len(features) > 1)
