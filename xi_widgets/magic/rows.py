"""The compatibility of tables with a model, and their role relative to its training set."""

from collections.abc import Container

from xi_widgets.inputs.tables.names import normalize_fitted_name
from xi_widgets.magic import hints
from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.hints import SplitRole
from xi_widgets.magic.models import ModelVariable


def accepts_rows(model: ModelVariable | None, rows: DataVariable) -> bool:
    """Whether `rows` has the model's columns and the same transforms as its training rows."""
    return model is None or (
        has_required_columns(model, rows) and has_matching_transforms(model, rows)
    )


def has_required_columns(model: ModelVariable, rows: DataVariable) -> bool:
    """Return whether `rows` has the model's input columns, by name or else by count.

    A table with column names may have one extra column, the target, if only the count is known.
    """
    columns, column_count = rows.schema.columns, rows.schema.column_count
    if model.takes_text:
        return rows.has_free_text
    if model.feature_count is None:
        return True
    if columns is None:
        return column_count == model.feature_count
    if model.columns is not None:
        return model.columns - model.optional_columns <= set(map(normalize_fitted_name, columns))
    return column_count in {model.feature_count, model.feature_count + 1}


def has_matching_transforms(model: ModelVariable, rows: DataVariable) -> bool:
    """False if the transforms of `rows` are a strict subset or superset of those at fit time."""
    if model.provenance.fitted_rows is None:
        return True
    required_transforms = model.provenance.fitted_rows.transforms
    applied_transforms = rows.provenance.transforms
    return not (
        required_transforms < applied_transforms or applied_transforms < required_transforms
    )


def infer_split_role(
    rows: DataVariable, model: ModelVariable | None, row_counts: Container[int | None]
) -> SplitRole:
    """Return the role of `rows` relative to the model's training set.

    It is inferred from provenance, else from the name, else from the row count. `row_counts`
    holds those of all tables in the notebook.
    """
    fitted_rows = model.provenance.fitted_rows if model else None
    training_row_count = model.training_row_count if model else None
    provenance, row_count = rows.provenance, rows.schema.row_count
    role_from_name = hints.parse_split_role(rows.name)
    if fitted_rows and provenance.is_subset_of(fitted_rows):
        return SplitRole.TRAINING
    if fitted_rows and any(
        rows_side.split_id == fitted_side.split_id and rows_side != fitted_side
        for rows_side in provenance.split_sides
        for fitted_side in fitted_rows.split_sides
    ):
        return max(SplitRole.HELD_OUT, role_from_name or SplitRole.HELD_OUT)
    if fitted_rows and fitted_rows.is_subset_of(provenance):
        return SplitRole.TRAINING if role_from_name == SplitRole.TRAINING else SplitRole.UNSPLIT
    if role_from_name is not None:
        return role_from_name
    if provenance.split_sides:
        is_second = any(side.is_second for side in provenance.split_sides)
        return SplitRole.HELD_OUT if is_second else SplitRole.TRAINING
    if fitted_rows:
        return SplitRole.UNRELATED
    if (
        row_count is None
        or training_row_count is None
        or row_count - training_row_count in row_counts
    ):
        return SplitRole.UNSPLIT
    return SplitRole.TRAINING if row_count == training_row_count else SplitRole.UNRELATED


def rank_rows(
    rows: DataVariable, model: ModelVariable | None, row_counts: Container[int | None]
) -> tuple[int, ...]:
    """Return a sort key for how well `rows` suits evaluating `model`; higher is better.

    The user chooses among tables that tie.
    """
    split_role = infer_split_role(rows, model, row_counts)
    role_from_name = hints.parse_split_role(rows.name) or 0
    has_names, is_raw = rows.schema.columns is not None, not rows.provenance.transforms
    if model is None:
        return split_role, role_from_name, is_raw, has_names
    fitted_rows = model.provenance.fitted_rows
    is_same_kind = has_names == (model.columns is not None)
    return (
        # A model fitted on an unnamed array may expect scaled input, unless provenance is known.
        is_same_kind or fitted_rows is not None,
        # A superset of the training rows may predate data cleaning.
        not (
            fitted_rows
            and fitted_rows.is_subset_of(rows.provenance)
            and fitted_rows.path != rows.provenance.path
        ),
        split_role,
        role_from_name,
        fitted_rows.transforms == rows.provenance.transforms
        if fitted_rows
        else model.is_pipeline and is_raw,
        rows.schema.column_count == model.feature_count,
        is_same_kind,
    )
