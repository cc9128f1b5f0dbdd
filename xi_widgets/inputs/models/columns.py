"""Matching a table's columns to those that a model was fitted on."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from xi_widgets.inputs.models.description import InputSchema
from xi_widgets.inputs.tables.adapters import (
    ArrayAdapter,
    PandasAdapter,
    RecordAdapter,
    TableAdapter,
)
from xi_widgets.inputs.tables.names import get_default_names, normalize_fitted_name
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.utils.arrays import Bools, Ints


def select_model_columns(
    schema: InputSchema,
    table: TableAdapter,
    columns: Ints,
    target_index: int | None = None,
    argument: str = "model",
    table_argument: str = "X",
) -> tuple[Ints, list[Hashable] | None]:
    """Return the indices of the model's columns in `table`, in the model's order, and their names.

    The names are those from fitting, or None if `table` needs no renaming. A model that stores no
    names gets `columns`.
    """
    fitted_names, table_names = list(schema.names or ()), table.names.tolist()
    required_names = set(fitted_names) - schema.optional_names
    if fitted_names and isinstance(table, PandasAdapter) and not table.is_1d:
        # feature_names= may have replaced the names that the model was fitted on.
        native_names = table.native.columns.tolist()
        table_names = native_names if required_names <= set(native_names) else table_names
    if not fitted_names or (
        not required_names <= set(table_names)
        and table_names == list(get_default_names(len(table_names)))
    ):
        is_matrix = not table.image_shape and not table.is_1d
        if is_matrix and schema.count not in {None, len(columns)}:
            raise ValueError(
                f"{argument} was fitted on {schema.count:,} columns, but {table_argument} has "
                f"{len(columns):,} features. Pass the same columns, in the same order."
            )
        return columns, None
    indices = _find_columns(fitted_names, table_names)
    for name in schema.optional_names:
        if indices[name] in {None, target_index}:
            del indices[name]
    if missing_names := [name for name, index in indices.items() if index is None]:
        raise ValueError(
            f"{argument} was fitted on columns that {table_argument} lacks: "
            f"{format_values(missing_names)}. Pass the table as the model takes it, or a pipeline "
            "that includes the encoding."
        )
    if target_index in indices.values():
        raise ValueError(
            f"{argument} was fitted with the target {table_names[target_index or 0]!r} as a "
            "feature. Fit it again without that column."
        )
    selected = np.array(list(indices.values()))
    selected_names, model_names = [table_names[index] for index in selected], list(indices)
    is_renamed = selected_names != model_names and all(isinstance(n, str) for n in selected_names)
    is_array = isinstance(table, ArrayAdapter | RecordAdapter)
    return selected, model_names if is_renamed or is_array else None


def find_model_columns(schema: InputSchema, names: pd.Index) -> Bools | None:
    """Return the mask of the columns `names` that the model uses; None if it does not say."""
    used_names = [name for name in schema.names or () if name not in schema.optional_names]
    indices = [i for i in _find_columns(used_names, names.tolist()).values() if i is not None]
    if indices:
        return np.isin(np.arange(len(names)), indices)
    has_all_columns = schema.count == len(names) and not schema.optional_names
    return np.ones(len(names), dtype=bool) if has_all_columns else None


def _find_columns(names: list[Hashable], table_names: list[Hashable]) -> dict[Hashable, int | None]:
    """Each name's index in `table_names`: an exact match, else a match after normalization."""
    indices = {name: index for index, name in enumerate(table_names)}
    if not all(name in indices for name in names):
        indices = {normalize_fitted_name(name): index for name, index in indices.items()} | indices
    return {name: indices.get(name, indices.get(normalize_fitted_name(name))) for name in names}
