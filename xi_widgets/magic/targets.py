"""The target candidates of a table, and the evidence for each."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from xi_widgets.inputs.tables.names import normalize_fitted_name
from xi_widgets.magic import hints
from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.models import ModelVariable, normalize_class_label
from xi_widgets.magic.provenance import SplitSide

_MAX_COLUMNS_PER_END = 100
_MAX_COMPARED_VALUES = 50


@dataclass(frozen=True)
class TargetColumn:
    """A target that is a column of the rows."""

    label: Hashable

    @property
    def name(self) -> str:
        return f"column {self.label}"


type Target = DataVariable | TargetColumn


def iterate_target_candidates(
    rows: DataVariable, vectors: Iterable[DataVariable]
) -> Iterator[Target]:
    """Yield each vector of the table's length, then its first and last columns."""
    yield from (
        vector
        for vector in vectors
        if vector.value is not rows.value and vector.has_same_row_count(rows)
    )
    columns = rows.schema.columns or ()
    outer_columns = columns[:_MAX_COLUMNS_PER_END] + columns[-_MAX_COLUMNS_PER_END:]
    yield from map(TargetColumn, dict.fromkeys(outer_columns))


def score_target_candidates(
    rows: DataVariable, model: ModelVariable | None, vectors: list[DataVariable]
) -> dict[Target, int]:
    """Return each plausible target's evidence score; 0 means no evidence either way."""
    scores: dict[Target, int] = {}
    unused_columns = _find_unused_columns(rows, model)
    is_only_unused_column = model is not None and len(unused_columns) == 1
    for target in iterate_target_candidates(rows, vectors):
        if isinstance(target, TargetColumn):
            if target.label in unused_columns:
                scores[target] = _score_column(target.label, model, vectors) + is_only_unused_column
        elif is_aligned(target, rows) and _is_plausible_target(target, rows, model):
            scores[target] = _score_vector(target, rows, model)
    return {
        target: score for target, score in scores.items() if can_predict_target(model, target, rows)
    }


def is_aligned(vector: DataVariable, rows: DataVariable) -> bool:
    """False if the row counts differ, or index, provenance or names indicate different rows."""
    sides = vector.provenance.split_sides, rows.provenance.split_sides
    split_roles = hints.parse_split_role(vector.name), hints.parse_split_role(rows.name)
    indexes = vector.schema.index_head, rows.schema.index_head
    if not vector.has_same_row_count(rows):
        return False
    if vector.shares_custom_index(rows):
        return True
    if all(sides):
        return sides[0] == sides[1]
    if None not in split_roles:
        return split_roles[0] == split_roles[1]
    return not all(indexes) or indexes[0] == indexes[1]


def needs_positional_alignment(vector: DataVariable, rows: DataVariable) -> bool:
    """Whether a transform reset the index of `rows` while `vector` kept its index."""
    indexes = vector.schema.index_head, rows.schema.index_head
    sides = vector.provenance.split_sides
    return (
        all(indexes)
        and indexes[0] != indexes[1] == tuple(range(len(indexes[1])))
        and bool(sides and rows.provenance.transforms)
        and sides == rows.provenance.split_sides
        and isinstance(rows.provenance.path[-1], SplitSide)
    )


def can_predict_target(model: ModelVariable | None, target: Target, rows: DataVariable) -> bool:
    """Whether a sample of the target's values is consistent with the model's classes or task."""
    if model is None:
        return True
    values = rows.sample_column(target.label) if isinstance(target, TargetColumn) else target.sample
    if model.classes is not None and values:
        sample = values[:: len(values) // _MAX_COMPARED_VALUES + 1]
        match_count = sum(normalize_class_label(value) in model.classes for value in sample)
        return 2 * match_count > len(sample)
    return not (model.is_regressor and values and isinstance(values[0], str | bool))


def _find_unused_columns(rows: DataVariable, model: ModelVariable | None) -> set[Hashable]:
    """Return the columns that are neither model inputs nor identifiers."""
    columns = rows.schema.columns or ()
    if model and model.columns is not None:
        columns = tuple(
            column for column in columns if normalize_fitted_name(column) not in model.columns
        )
    elif model and model.feature_count == len(columns):
        return set()
    return {column for column in columns if not hints.is_identifier_name(str(column))}


def _is_plausible_target(
    vector: DataVariable, rows: DataVariable, model: ModelVariable | None
) -> bool:
    """Return False for predictions, auxiliary vectors such as weights, and columns of `rows`."""
    if vector.is_prediction:
        return False
    if hints.is_auxiliary_name(vector.name) and not _matches_fitted_target(vector, model):
        return False
    name = _get_column_name(vector)
    return name is None or name not in (rows.schema.columns or ())


def _matches_fitted_target(vector: DataVariable, model: ModelVariable | None) -> bool:
    """Return whether `vector` has the origin of the target that `model` was fitted on."""
    provenance, fitted_target = vector.provenance, model.provenance.fitted_target if model else None
    return fitted_target is not None and (
        (fitted_target.path[0], fitted_target.column, fitted_target.transforms)
        == (provenance.path[0], provenance.column, provenance.transforms)
    )


def _score_column(label: Hashable, model: ModelVariable | None, vectors: list[DataVariable]) -> int:
    """Return the evidence score that the column `label` is the target."""
    fitted_target = model and model.provenance.fitted_target
    was_taken_as_target = any(
        _get_column_name(vector) == label and hints.is_target_name(vector.name)
        for vector in vectors
    )
    return (
        3 * bool(fitted_target and fitted_target.column == label)
        + 2 * was_taken_as_target
        + 2 * hints.is_target_name(str(label))
    )


def _score_vector(vector: DataVariable, rows: DataVariable, model: ModelVariable | None) -> int:
    """Return the evidence score that `vector` is the target of `rows`."""
    provenance, split_role = vector.provenance, hints.parse_split_role(rows.name)
    return (
        3 * _matches_fitted_target(vector, model)
        + 2 * len(set(provenance.path[1:]) & set(rows.provenance.path[1:]))
        + 2 * hints.is_target_name(vector.name)
        + 2 * vector.shares_custom_index(rows)
        + (split_role is not None and split_role == hints.parse_split_role(vector.name))
        + hints.are_paired_names(rows.name, vector.name)
        + bool(model and model.classes)
    )


def _get_column_name(vector: DataVariable) -> Hashable:
    """Return the vector's Series name, else the column that it was taken from, else None."""
    name = vector.schema.series_name
    return vector.provenance.column if name is None else name
