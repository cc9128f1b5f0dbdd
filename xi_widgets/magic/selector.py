"""The variables selected by one %xi command, which the user can change in the explorer."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from xi_widgets.explanation import Explanation
from xi_widgets.magic import notes
from xi_widgets.magic.alternatives import find_comparable_models
from xi_widgets.magic.call import NotebookCall
from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.matching import (
    UNSPECIFIED,
    Constraints,
    Match,
    Predictor,
    find_best_match,
    is_compatible,
)
from xi_widgets.magic.models import ModelVariable
from xi_widgets.magic.namespace import NamespaceIndex
from xi_widgets.magic.options import apply_settings
from xi_widgets.magic.reference import find_reference
from xi_widgets.magic.rows import has_required_columns
from xi_widgets.magic.targets import Target, TargetColumn, iterate_target_candidates
from xi_widgets.results.context import AnalysisContext
from xi_widgets.widgets.selector_protocol import Choice

NONE_OPTION = "(none)"

type _Candidate = Target | Predictor | None
type _Reference = str | TargetColumn | UNSPECIFIED | None


class VariableSelector:
    """Chooses the rows, target and model among the notebook's variables.

    Stores names, not values, so that `del` frees a table and a rebound variable is seen.
    """

    def __init__(self, build_index: Callable[[], NamespaceIndex], options: Namespace) -> None:
        self._build_index, self._options = build_index, options
        self._constraints: dict[str, _Reference] = {}
        self._references: dict[str, dict[str, _Reference]] = {}
        self.choices: list[Choice] = []
        self.note = ""
        self.call: NotebookCall | None = None
        self.model_calls: dict[str, NotebookCall] = {}

    def select_initial(
        self, namespace: NamespaceIndex, constraints: Constraints
    ) -> Explanation | None:
        """Return the explanation of the best match; None while a required role is undecided."""
        return self._resolve_constraints(namespace, constraints, strict=True)

    def select_option(self, role: str, option: str) -> AnalysisContext | None:
        """Set `role` to `option` and explain again; return None while a role is undecided."""
        namespace, role = self._build_index(), role.lower()
        candidate = _resolve_reference(namespace, self._references[role][option])
        references = self._constraints | {
            choice.role.lower(): self._references[choice.role.lower()][choice.selected]
            for choice in self.choices
            if choice.selected not in {None, NONE_OPTION}
        }
        previous = Constraints(
            **{
                name: _resolve_if_defined(namespace, reference)
                for name, reference in references.items()
            }
        )
        explanation = self._resolve_constraints(
            namespace, _revise_constraints(previous, role, candidate), strict=False
        )
        return explanation._context if explanation else None

    def _resolve_constraints(
        self, namespace: NamespaceIndex, constraints: Constraints, *, strict: bool
    ) -> Explanation | None:
        """Explain the best match, updating `choices`, `note` and `call`; None if undecided."""
        match = find_best_match(namespace, constraints)
        self._update_choices(namespace, constraints, match)
        if not match.rows or (match.targets, match.models) == ([None], [None]):
            raise ValueError(notes.describe_failed_match(namespace, constraints, match))
        self.note = notes.describe_match(
            namespace, constraints, match, is_interactive=self._options.by is None
        )
        tables = {} if constraints.model is None else find_comparable_models(namespace, match)
        self.model_calls = {
            model.name: NotebookCall.from_variables(
                self._build_index, self._options, table, match.targets[0], model
            )
            for model, table in tables.items()
        }
        if len(match.rows) > 1 or len(match.targets) > 1:
            return None
        # The data's scores can be shown while the model is undecided.
        is_decided = len(match.models) == 1
        rows, target = match.rows[0], match.targets[0]
        model = match.models[0] if is_decided else None
        if target is None and model is None:
            return None
        self.call = NotebookCall.from_variables(
            self._build_index, self._options, rows, target, model
        )
        if reference := find_reference(namespace, self._options, rows, target, model):
            self.call, self.note = (
                self.call.add_reference(reference),
                f"{self.note} {reference.note}",
            )
        explanation = self.call.explain(namespace)
        return apply_settings(explanation, self._options, strict=strict and is_decided)

    def _update_choices(
        self, namespace: NamespaceIndex, constraints: Constraints, match: Match
    ) -> None:
        """Rebuild the header's Rows, Target and Model selects for `match`."""
        tables = [candidate for candidate in namespace.tables if not candidate.is_prediction]
        rows = match.rows or tables
        targets = [
            candidate
            for table in rows
            for candidate in iterate_target_candidates(table, namespace.vectors)
        ]
        models = [candidate for candidate in namespace.models if not candidate.is_unfitted]
        predictions = [
            candidate
            for candidate in namespace.data
            if candidate.is_prediction
            and any(candidate.has_same_row_count(table) for table in rows)
        ]
        self._references, self.choices = {}, []
        self._add_choice("Rows", tables, match.rows, constraints.rows)
        self._add_choice("Target", [*targets, None], match.targets, constraints.target)
        self._add_choice("Model", [*models, *predictions, None], match.models, constraints.model)

    def _add_choice(
        self,
        role: str,
        options: Iterable[_Candidate],
        best_candidates: list[Any],
        constraint: _Candidate | UNSPECIFIED,
    ) -> None:
        """Append the header's select for `role`: undecided unless one candidate is best."""
        best_candidates = best_candidates if constraint is UNSPECIFIED else [constraint]
        references = {
            _format_option(candidate): _to_reference(candidate)
            for candidate in (*options, *best_candidates)
        }
        self._references[role.lower()] = references
        self._constraints[role.lower()] = _to_reference(constraint)
        selected = _format_option(*best_candidates) if len(best_candidates) == 1 else None
        self.choices.append(Choice(role, tuple(references), selected))


def _revise_constraints(previous: Constraints, role: str, candidate: Any) -> Constraints:
    """Set `role` to `candidate`, and clear the constraints that conflict with it."""
    constraints = replace(previous, **{role: candidate})
    rows, target, model = constraints.rows, constraints.target, constraints.model
    if rows is UNSPECIFIED or role == "target":
        return constraints
    is_in_rows = isinstance(target, TargetColumn) and target.label in (rows.schema.columns or ())
    if role == "model":
        return constraints if is_compatible(candidate, rows) else Constraints(model=candidate)
    if isinstance(model, ModelVariable | DataVariable):
        is_usable = (
            has_required_columns(model, rows)
            if isinstance(model, ModelVariable)
            else is_compatible(model, rows)
        )
        model = model if is_usable else UNSPECIFIED
    return Constraints(rows, target if target is None or is_in_rows else UNSPECIFIED, model)


def _format_option(option: _Candidate) -> str:
    return option.name if option else NONE_OPTION


def _to_reference(option: _Candidate | UNSPECIFIED) -> _Reference:
    """Return a variable's name, so that its value is not retained; other options unchanged."""
    return option.name if isinstance(option, DataVariable | ModelVariable) else option


def _resolve_reference(namespace: NamespaceIndex, reference: _Reference) -> Any:
    """Return the variable that a stored name refers to; other references unchanged."""
    return namespace.resolve_variable(reference) if isinstance(reference, str) else reference


def _resolve_if_defined(namespace: NamespaceIndex, reference: _Reference) -> Any:
    """Resolve `reference`, or return `UNSPECIFIED` if its variable no longer exists."""
    if isinstance(reference, str) and not namespace.has_variable(reference):
        return UNSPECIFIED
    return _resolve_reference(namespace, reference)
