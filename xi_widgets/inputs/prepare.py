"""Conversion of the arguments of `explain` to a table and its targets."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.dependence import Dependence
from xi_widgets.core.task import Task
from xi_widgets.inputs.batch import RowCounts, select_rows
from xi_widgets.inputs.classes import find_class
from xi_widgets.inputs.dependence.arguments import check_dependence_arguments, get_declared_spec
from xi_widgets.inputs.dependence.keys import build_declared_dependence, build_table_dependence
from xi_widgets.inputs.dependence.recognition import recognize_dependence
from xi_widgets.inputs.dependence.sample import RecognitionSample
from xi_widgets.inputs.dependence.spec import INDEPENDENT_SPEC, DependenceSpec
from xi_widgets.inputs.links import IDENTITY_LINK, Link, LinkName, check_link, fit_link
from xi_widgets.inputs.models import ModelAdapter, adapt_model
from xi_widgets.inputs.models.columns import find_model_columns
from xi_widgets.inputs.models.training_rows import contains_training_rows, matches_training_target
from xi_widgets.inputs.table_size import check_table_size_early
from xi_widgets.inputs.tables.adapters import RowIndices
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.diagnostics import ColumnDiagnostic, diagnose_column
from xi_widgets.inputs.tables.factory import open_table
from xi_widgets.inputs.tables.table import Table, build_table
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.inputs.target_encoder import TargetEncoder
from xi_widgets.inputs.tasks import check_task, resolve_requested_task
from xi_widgets.utils.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class PreparedInputs:
    """A validated copy of the user's data, and the model's predictions and description.

    `selected_rows` gives each row's index among the `original_row_count` rows of X, of which
    `dropped_row_count` had no target. `has_training_rows` says whether the model was fitted on
    these rows, or is None if that is unknown. `target_diagnostics` concern the target's labels.
    `dependence_spec` describes `targets.dependence`. `model_columns` is the mask of the columns of
    `table` that the model receives, or None if that is unknown.
    `link` is the conversion that gave `targets.proba`.
    """

    table: Table
    targets: Targets
    classes: tuple[Any, ...]
    selected_rows: RowIndices
    target_name: str | None = None
    dropped_row_count: int = 0
    original_row_count: int = 0
    model_name: str | None = None
    training_row_count: int | None = None
    has_training_rows: bool | None = None
    target_diagnostics: tuple[ColumnDiagnostic, ...] = ()
    dependence_spec: DependenceSpec = INDEPENDENT_SPEC
    model_columns: Bools | None = None
    link: Link = IDENTITY_LINK

    @property
    def task(self) -> Task:
        return self.targets.task

    @cached_property
    def row_indices(self) -> Ints:
        """The index of each prepared row in the user's X."""
        return (
            np.arange(len(self.selected_rows))
            if isinstance(self.selected_rows, range)
            else self.selected_rows
        )

    def get_class_index(self, label: Hashable) -> int:
        """Return the index of the class `label`, ignoring surrounding whitespace."""
        if self.task.is_numeric:
            raise ValueError(
                f"label={label!r} needs classes, but the target is a number. "
                "Omit label, or use explain(task='classification')."
            )
        index = find_class(self.classes, label) if pd.api.types.is_hashable(label) else None
        if index is None:
            raise ValueError(
                f"label={label!r} is an unknown class. Use one of "
                f"{format_values(self.classes, 12)}."
            )
        return index

    def apply_dependence(self, spec: DependenceSpec) -> Self:
        """Return the inputs with the `Dependence` built from `spec`, whose key is in `table`."""
        if spec == self.dependence_spec:
            return replace(self, dependence_spec=spec)
        return self.replace_dependence(spec, build_table_dependence(spec, self.table))

    def replace_dependence(self, spec: DependenceSpec, dependence: Dependence) -> Self:
        """Return the inputs with `dependence`, which `spec` describes."""
        targets = replace(self.targets, dependence=dependence)
        return replace(self, targets=targets, dependence_spec=spec)

    def take(self, rows: Ints) -> Self:
        table, targets = self.table.take(rows), self.targets.take_rows(rows)
        return replace(self, table=table, targets=targets, selected_rows=self.row_indices[rows])


def prepare_inputs(
    X: Any,
    y: Any = None,
    model: Any = None,
    *,
    categorical: Any = (),
    feature_names: Iterable[Hashable] | None = None,
    task: str | None = None,
    link: LinkName | Link | None = None,
    k: int = 1,
    assume_independent: bool = False,
    known_classes: tuple[Any, ...] | None = None,
    **row_arguments: Any,
) -> PreparedInputs:
    """Check and copy the arguments of `explain`, and call the model on the rows.

    `row_arguments` have one value per row, like `y`: `predictions`, `sample_weight`, `groups` and
    `time`. `k` is used only to refuse an oversized count table early. `known_classes` are those
    of a reference table, and empty for a numeric target; with them, `y` may be constant.

    Examples
    --------
    >>> inputs = prepare_inputs({"x": [1, 2, 3, 4], "y": ["b", " a", "", "a"]}, "y")
    >>> inputs.classes, inputs.dropped_row_count, inputs.row_indices.tolist()
    (('a', 'b'), 1, [0, 1, 3])
    """
    has_model = model is not None or row_arguments.get("predictions") is not None
    requested_task = check_link(link, check_task(task), has_model=has_model)
    check_dependence_arguments(row_arguments, assume_independent)
    table = open_table(X, feature_names)
    adapter = check_sources(y, model, row_arguments.get("predictions"))
    batch = select_rows(table, {"y": y, **row_arguments}, categorical)
    batch.row_counts.check_not_empty(has_target=y is not None)
    spec = get_declared_spec(batch.arguments)
    dependence = build_declared_dependence(spec, batch) if spec else None
    y_true, features, rows = batch.y_true, batch.feature_indices, batch.rows
    if y_true is not None:
        requested_task = resolve_requested_task(
            y_true,
            batch.target_name,
            adapter,
            requested_task,
            batch.is_target_categorical,
            known_classes,
        )
        if requested_task is None:
            batch.check_footer()
        known_task = requested_task or (adapter.description.task if adapter else None)
        check_table_size_early(table, features, rows, y_true, known_task, k)
    sources = y_true, batch.get_predictions(adapter), batch.weights, requested_task
    encoder, targets = TargetEncoder.fit_transform(
        *sources, batch.target, fit_link(link, *sources), known_classes
    )
    row_indices = None if isinstance(rows, range) else rows
    inputs = build_prepared_inputs(
        build_table(table, features, row_indices, batch.categorical_indices),
        encoder,
        targets,
        batch.row_counts,
        rows=rows,
        y_true=y_true,
        target_name=batch.target_name,
        adapter=adapter,
        count_leaf_rows=batch.count_leaf_rows,
    )
    if spec and dependence:
        return inputs.replace_dependence(spec, dependence)
    if assume_independent:
        return inputs
    return inputs.apply_dependence(
        recognize_dependence(RecognitionSample.from_table(inputs.table, targets))
    )


def build_prepared_inputs(
    table: Table,
    encoder: TargetEncoder,
    targets: Targets,
    row_counts: RowCounts,
    *,
    rows: RowIndices,
    y_true: Column | None,
    target_name: str | None,
    adapter: ModelAdapter | None,
    count_leaf_rows: Callable[[ModelAdapter], Ints | None],
) -> PreparedInputs:
    """Add the target's diagnostics and the model's description to the encoded inputs."""
    diagnostic = None if y_true is None else diagnose_column(y_true, target_name or "y", None)
    has_training_rows = None
    if adapter is not None:
        has_training_rows = contains_training_rows(adapter, row_counts.selected, count_leaf_rows)
        if has_training_rows is None and matches_training_target(adapter, targets):
            has_training_rows = True
    return PreparedInputs(
        table=table,
        targets=targets,
        classes=encoder.classes,
        link=encoder.link,
        selected_rows=rows,
        target_name=target_name,
        dropped_row_count=row_counts.dropped,
        original_row_count=row_counts.total,
        model_name=adapter.name if adapter else None,
        training_row_count=adapter.description.training_row_count if adapter else None,
        has_training_rows=has_training_rows,
        model_columns=find_model_columns(adapter.description.features, table.names)
        if adapter
        else None,
        target_diagnostics=(diagnostic,) if diagnostic else (),
    )


def check_sources(y: Any, model: Any, predictions: Any) -> ModelAdapter | None:
    """Require one of the arguments, but not both `model` and `predictions`; adapt the model."""
    if y is None and model is None and predictions is None:
        raise ValueError("There is nothing to explain. Pass at least one of y, model, predictions.")
    if model is not None and predictions is not None:
        raise ValueError("Both model and predictions were given. Pass only one of them.")
    return None if model is None else adapt_model(model)
