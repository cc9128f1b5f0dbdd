"""The messages that describe the selected variables, or ask the user to select."""

from collections.abc import Iterator, Sequence

from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.hints import SplitRole
from xi_widgets.magic.matching import UNSPECIFIED, Constraints, Match, Predictor
from xi_widgets.magic.models import ModelVariable
from xi_widgets.magic.namespace import NamespaceIndex
from xi_widgets.magic.rows import has_matching_transforms, has_required_columns, infer_split_role
from xi_widgets.magic.targets import Target, TargetColumn

_MAX_LISTED_OPTIONS = 6


def describe_match(
    namespace: NamespaceIndex, constraints: Constraints, match: Match, *, is_interactive: bool
) -> str:
    """Return a question about the first undecided role, else a description of the selection.

    `is_interactive` is whether the user can answer in the explorer as well as in the command.
    """
    instruction = "Pick one, or name it" if is_interactive else "Name it"
    if len(match.models) > 1:
        return _format_question("Which model", match.models, instruction)
    if len(match.rows) > 1:
        return _format_question("Which rows", match.rows, instruction)
    rows, target, model = match.rows[0], match.targets[0], match.models[0]
    if len(match.targets) > 1:
        return _format_question(f"Which is the target of {rows.name}", match.targets, instruction)
    return " ".join(_describe_selection(namespace, constraints, rows, target, model))


def describe_failed_match(namespace: NamespaceIndex, constraints: Constraints, match: Match) -> str:
    """Return the error message for a match with no table, or with neither target nor model."""
    example = "as in `%xi X y model` or `%xi df --target COLUMN`"
    if match.rows:
        rows = match.rows[0]
        problem = f"%xi has no target and no model for {rows.name}."
        exclusions = _describe_excluded_model(namespace, constraints, rows)
        return " ".join([problem, *exclusions, f"Name one, {example}."])
    if not namespace.tables:
        return f"%xi found no table in the notebook. Load one, then run %xi again, {example}."
    variables = [
        item.name
        for item in (constraints.target, constraints.model)
        if item and item is not UNSPECIFIED
    ]
    qualifier = f"compatible with {' and '.join(variables)}" if variables else "of features"
    return f"%xi found no table {qualifier}. Name the rows too, {example}."


def _format_question(
    question: str, options: Sequence[Target | Predictor | None], instruction: str
) -> str:
    """Return `question` with the names of `options`, and an example command that answers it."""
    variables = [item for item in options if item]
    names = [str(item.label) if isinstance(item, TargetColumn) else item.name for item in variables]
    if len(names) > _MAX_LISTED_OPTIONS:
        names[_MAX_LISTED_OPTIONS - 1 :] = [f"one of {len(names) - _MAX_LISTED_OPTIONS + 1} more"]
    last_variable = variables[-1]
    example = (
        f"--target {str(last_variable.label)!r}"
        if isinstance(last_variable, TargetColumn)
        else last_variable.name
    )
    return f"{question}: {_join_names(names, 'or')}? {instruction}, as in: %xi {example}"


def _describe_selection(
    namespace: NamespaceIndex,
    constraints: Constraints,
    rows: DataVariable,
    target: Target | None,
    model: Predictor | None,
) -> Iterator[str]:
    """Yield sentences that name the selected variables, and any caveat on their combination."""
    names = [item.name for item in (rows, target, model) if item]
    if isinstance(model, DataVariable):
        names[-1] = f"the predictions {model.name}"
    is_all_named = UNSPECIFIED not in (constraints.rows, constraints.target, constraints.model)
    yield f"{'Using' if is_all_named else 'Picked'} {_join_names(names, 'and')}."
    if target is None and constraints.target is UNSPECIFIED:
        yield "No target was found for these rows, so this is the model alone."
    if model is None:
        yield from _describe_excluded_model(namespace, constraints, rows)
    if not isinstance(model, ModelVariable):
        return
    split_role = infer_split_role(
        rows, model, {table.schema.row_count for table in namespace.tables}
    )
    fitted_rows, fitted_target = model.provenance.fitted_rows, model.provenance.fitted_target
    if not has_matching_transforms(model, rows):
        yield f"{model.name} seems to have been fitted on rows that were scaled differently."
    elif split_role == SplitRole.TRAINING:
        yield f"These look like training rows, on which {model.name} does better than on new ones."
    elif split_role == SplitRole.UNSPLIT and fitted_rows:
        yield f"These rows include those that {model.name} was fitted on."
    elif fitted_rows and rows.provenance.is_from_other_split(fitted_rows):
        yield f"{model.name} was fitted on another split, so it may have seen these rows."
    elif split_role > SplitRole.UNRELATED and constraints.rows is UNSPECIFIED:
        yield "These rows look held out."
    if model.is_regressor and fitted_target and target:
        target_variable = target if isinstance(target, DataVariable) else rows
        if fitted_target.transforms - target_variable.provenance.transforms:
            yield f"{model.name} seems to predict a transform of this target: name that instead."


def _describe_excluded_model(
    namespace: NamespaceIndex, constraints: Constraints, rows: DataVariable
) -> Iterator[str]:
    """Yield the reason why a model that the user may expect was not selected."""
    if constraints.model is not UNSPECIFIED:
        return
    for model in sorted(namespace.models, key=lambda item: item.is_unfitted):
        if model.is_unfitted:
            reason = "it is not fitted"
        elif not model.is_likely:
            continue
        elif not has_required_columns(model, rows):
            reason = f"it was fitted on other columns than those of {rows.name}"
        elif not has_matching_transforms(model, rows):
            reason = f"its rows were transformed differently from {rows.name}"
        else:
            reason = "it predicts other values than this target's"
        yield f"{model.name} is left out: {reason}."
        return


def _join_names(names: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
