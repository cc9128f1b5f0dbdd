"""The `xw.explain(...)` call that a selection of variables stands for."""

from argparse import Namespace
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Self

from xi_widgets.explanation import Explanation, explain
from xi_widgets.magic.arguments import find_label
from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.matching import Predictor
from xi_widgets.magic.models import ModelVariable
from xi_widgets.magic.namespace import NamespaceIndex
from xi_widgets.magic.options import build_explain_keywords
from xi_widgets.magic.reference import ReferenceVariables
from xi_widgets.magic.targets import Target, TargetColumn, needs_positional_alignment
from xi_widgets.results.context import AnalysisContext


@dataclass(frozen=True)
class _VariableArgument:
    """An argument that is a variable. With `drops_index`, it is passed as `name.to_numpy()`."""

    name: str
    drops_index: bool = False

    def __repr__(self) -> str:
        return f"{self.name}.to_numpy()" if self.drops_index else self.name

    def get_value(self, namespace: NamespaceIndex) -> Any:
        """Return the variable's current value."""
        value = namespace.resolve_variable(self.name).value
        return value.to_numpy() if self.drops_index else value


def _resolve_row_argument(text: str, rows: DataVariable, namespace: NamespaceIndex) -> Any:
    """Return the column of `rows` or the variable that `text` names; `explain` checks the rest."""
    if (label := find_label(text, rows.schema.columns or ())) is not None:
        return label
    if namespace.has_variable(text) and isinstance(
        variable := namespace.resolve_variable(text), DataVariable
    ):
        return _VariableArgument(text, needs_positional_alignment(variable, rows))
    return text


@dataclass(frozen=True)
class NotebookCall:
    """A call of `explain` on the notebook's variables.

    Stores variable names, not values, so that each run sees the notebook's current state.
    """

    build_index: Callable[[], NamespaceIndex]
    variable_names: dict[str, str]
    arguments: dict[str, Any]

    @classmethod
    def from_variables(
        cls,
        build_index: Callable[[], NamespaceIndex],
        options: Namespace,
        rows: DataVariable,
        target: Target | None,
        predictor: Predictor | None,
    ) -> Self:
        """Return the call for these variables and the command's `options`, without running it."""
        names, arguments = {"rows": rows.name}, build_explain_keywords(options, rows)
        if isinstance(target, TargetColumn):
            arguments["y"] = target.label
        elif target:
            names["target"] = target.name
            arguments["y"] = _VariableArgument(
                target.name, needs_positional_alignment(target, rows)
            )
        if predictor:
            names["model"] = predictor.name
            parameter = "model" if isinstance(predictor, ModelVariable) else "predictions"
            arguments[parameter] = _VariableArgument(predictor.name)
        for parameter in ("groups", "time"):
            if (text := getattr(options, parameter)) is not None:
                arguments[parameter] = _resolve_row_argument(text, rows, build_index())
        return cls(build_index, names, arguments)

    def add_reference(self, reference: ReferenceVariables) -> Self:
        """Return the call with the arguments `reference` and, if it has one, `y_reference`."""
        arguments = self.arguments | {"reference": _VariableArgument(reference.rows.name)}
        if target := reference.target:
            drops_index = needs_positional_alignment(target, reference.rows)
            arguments["y_reference"] = _VariableArgument(target.name, drops_index)
        return replace(self, arguments=arguments)

    @property
    def code(self) -> str:
        return self.format_code()

    def format_code(self, omitted: Collection[str] = ()) -> str:
        """Return the call's source without the `omitted` parameters."""
        keywords = {name: value for name, value in self.arguments.items() if name not in omitted}
        parts = [self.variable_names["rows"]]
        for parameter in ("y", "model"):
            if parameter not in keywords:
                break
            parts.append(repr(keywords.pop(parameter)))
        parts += [f"{parameter}={value!r}" for parameter, value in keywords.items()]
        return f"xw.explain({', '.join(parts)})"

    def explain(self, namespace: NamespaceIndex) -> Explanation:
        """Call `explain` on the variables in `namespace`."""
        rows = namespace.resolve_variable(self.variable_names["rows"]).value
        keywords = {
            parameter: value.get_value(namespace) if isinstance(value, _VariableArgument) else value
            for parameter, value in self.arguments.items()
        }
        try:
            return explain(rows, **keywords)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{str(error).rstrip('.')}. %xi ran {self.code}.") from error

    def recompute_context(self) -> AnalysisContext:
        return self.explain(self.build_index())._context
