"""The rows that %xi passes as `reference`: those that `--reference` names, or the training rows."""

from argparse import Namespace
from dataclasses import dataclass

from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.hints import SplitRole
from xi_widgets.magic.matching import Predictor
from xi_widgets.magic.models import ModelVariable
from xi_widgets.magic.namespace import NamespaceIndex
from xi_widgets.magic.provenance import Provenance
from xi_widgets.magic.rows import infer_split_role
from xi_widgets.magic.targets import Target, is_aligned


@dataclass(frozen=True)
class ReferenceVariables:
    """The notebook variables that hold the reference table and its target.

    `target` is None if it is a column of `rows`, or was not found.
    """

    rows: DataVariable
    target: DataVariable | None
    note: str


def find_reference(
    namespace: NamespaceIndex,
    options: Namespace,
    rows: DataVariable,
    target: Target | None,
    model: Predictor | None,
) -> ReferenceVariables | None:
    """Return the table to compare `rows` with, and its target."""
    reference: DataVariable | None
    if options.reference is not None:
        reference, description = _resolve_table(namespace, options.reference), ""
    elif isinstance(model, ModelVariable) and not options.no_reference and options.by is None:
        reference = _find_training_rows(namespace, rows, model)
        description = f", on which {model.name} was fitted"
    else:
        return None
    if reference is None or reference.value is rows.value:
        return None
    labels = None
    if isinstance(target, DataVariable):
        labels = _find_labels(namespace, reference, target, model)
    names = " and ".join(variable.name for variable in (reference, labels) if variable)
    return ReferenceVariables(reference, labels, f"Drift is measured from {names}{description}.")


def _resolve_table(namespace: NamespaceIndex, name: str) -> DataVariable:
    variable = namespace.resolve_variable(name)
    if not (isinstance(variable, DataVariable) and (variable.is_table or variable.has_free_text)):
        raise ValueError(f"--reference {name} is not a table. Name the rows to compare with.")
    return variable


def _find_training_rows(
    namespace: NamespaceIndex, rows: DataVariable, model: ModelVariable
) -> DataVariable | None:
    """Return the in-memory table that the source shows `model` was fitted on, unless it has `rows`.

    Dask collections are passed over, since reading one can take arbitrarily long.
    """
    fitted = model.provenance.fitted_rows
    role = infer_split_role(rows, model, ())
    if fitted is None or role in (SplitRole.TRAINING, SplitRole.UNSPLIT):
        return None
    candidates = [
        table
        for table in namespace.tables
        if table.provenance.transforms == fitted.transforms == rows.provenance.transforms
        and not (table.is_prediction or table.schema.is_lazy)
        and _has_fitted_rows(table, fitted, model.training_row_count)
        and not rows.provenance.is_subset_of(table.provenance)
        and (table.schema.columns, table.schema.column_count)
        == (rows.schema.columns, rows.schema.column_count)
    ]
    return candidates[0] if len({id(table.value) for table in candidates}) == 1 else None


def _has_fitted_rows(table: DataVariable, fitted: Provenance, row_count: int | None) -> bool:
    """Return whether `table` holds the rows that a model was `fitted` on.

    `table[name]` may select columns or rows, so only the row count can tell which.
    """
    path = table.provenance.path
    return path == fitted.path or (path == fitted.path[:-1] and table.schema.row_count == row_count)


def _find_labels(
    namespace: NamespaceIndex,
    reference: DataVariable,
    target: DataVariable,
    model: Predictor | None,
) -> DataVariable | None:
    """Return the one vector like `target` that has the rows of `reference`.

    It was passed to `fit` with those rows, or else selected with them from the origin of `target`.
    """

    def get_origin(vector: DataVariable) -> tuple[object, ...]:
        provenance = vector.provenance
        return provenance.path[0], provenance.column, provenance.transforms

    candidates = [
        vector
        for vector in namespace.vectors
        if vector.schema.series_name == target.schema.series_name
        and vector.value is not target.value
        and not vector.is_prediction
        and is_aligned(vector, reference)
    ]
    matches = [
        vector
        for vector in candidates
        if get_origin(vector) == get_origin(target)
        and vector.provenance.path[-1] == reference.provenance.path[-1]
    ]
    if len(matches) != 1 and isinstance(model, ModelVariable):
        fitted = model.provenance.fitted_rows
        if fitted and _has_fitted_rows(reference, fitted, model.training_row_count):
            matches = [
                vector
                for vector in candidates
                if vector.provenance == model.provenance.fitted_target
                and get_origin(vector)[1:] == get_origin(target)[1:]
            ]
    return matches[0] if len({id(vector.value) for vector in matches}) == 1 else None
