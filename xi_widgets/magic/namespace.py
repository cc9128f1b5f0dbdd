"""An index of the tables, vectors and models in a notebook's namespace."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from xi_widgets.inputs.models import static
from xi_widgets.inputs.tables.tensors import to_array
from xi_widgets.magic import hints
from xi_widgets.magic.data import DataVariable, read_schema
from xi_widgets.magic.models import ModelVariable, describe_model
from xi_widgets.magic.provenance import ProvenanceTracker

_IPYTHON_HISTORY_NAMES = {"In", "Out"}
_MAX_DICT_ENTRIES = 100


class NamespaceIndex:
    """A snapshot of the namespace's variables, built without running any of their code."""

    def __init__(self, namespace: Mapping[str, Any], cells: Iterable[str]) -> None:
        self._values = dict(_iterate_variables(namespace))
        self._tracker = ProvenanceTracker(
            cells, {name for name, value in self._values.items() if _is_string_list(value)}
        )
        self._canonical_names = {_strip_quotes(name): name for name in self._values}
        variables = [
            variable
            for name in self._list_preferred_names()
            if (variable := self._describe_variable(name, self._values[name]))
        ]
        self.data = [
            item for item in variables if isinstance(item, DataVariable) and "[" not in item.name
        ]
        self.models = [item for item in variables if isinstance(item, ModelVariable)]
        has_text_model = any(model.takes_text for model in self.models)
        self.tables = [
            item for item in self.data if item.is_table or (has_text_model and item.has_free_text)
        ]
        self.vectors = [item for item in self.data if item.is_vector]

    def has_variable(self, name: str) -> bool:
        return _strip_quotes(name) in self._canonical_names

    def get_value(self, name: str) -> Any:
        return self._values[self._canonical_names[_strip_quotes(name)]]

    def resolve_variable(self, name: str) -> DataVariable | ModelVariable:
        """Return a variable that the user named. Unlike the search, this may call `__array__`."""
        if not self.has_variable(name):
            raise ValueError(self._format_unknown_name_error(name))
        name, value = self._canonical_names[_strip_quotes(name)], self.get_value(name)
        if variable := self._describe_variable(name, value):
            return variable
        if self.has_variable(f"{name}.data"):
            return self.resolve_variable(f"{name}.data")
        if isinstance(value, type):
            raise TypeError(f"{name} is a class. Pass the name of a fitted instance.")
        if callable(value):
            return ModelVariable(name, value, self._tracker.get_provenance(name))
        if hasattr(value, "__array__") and (
            variable := self._describe_variable(name, to_array(value))
        ):
            return variable
        raise TypeError(
            f"{name} is of type {static.get_class_name(value)}, but %xi needs a table, a "
            "vector, a fitted model or a function. Name one of those, or omit the argument."
        )

    def _describe_variable(self, name: str, value: object) -> DataVariable | ModelVariable | None:
        """Return `value` as a data or model variable, or None if it is neither."""
        provenance = self._tracker.get_provenance(name)
        if schema := read_schema(value):
            return DataVariable(name, value, provenance, schema)
        return describe_model(name, value, provenance)

    def _list_preferred_names(self) -> list[str]:
        """Return the most informative alias of each object, excluding `_`, `_7` and `Out`."""
        aliases: dict[int, list[str]] = {}
        for name, value in self._values.items():
            if not name.startswith("_") and name not in _IPYTHON_HISTORY_NAMES:
                aliases.setdefault(id(value), []).append(name)
        return [max(names, key=self._rank_alias) for names in aliases.values()]

    def _rank_alias(self, name: str) -> tuple[bool, ...]:
        """Return a sort key among the names of one object; higher is more informative."""
        was_fitted = self._tracker.get_provenance(name).fitted_rows is not None
        return was_fitted, name.isidentifier(), hints.parse_split_role(name) is not None

    def _format_unknown_name_error(self, name: str) -> str:
        problem = f"There is no variable named {name!r}."
        for table in self.tables:
            if name in map(str, table.schema.columns or ()):
                return f"{problem} It is a column of {table.name}: use --target {name!r}."
        if any(symbol in name for symbol in "[(.{$"):
            return f"{problem} %xi takes names, not expressions: assign it to a variable first."
        suggestion = format_suggestion(
            name, [data.name for data in self.data] + [model.name for model in self.models]
        )
        return f"{problem} {suggestion or 'Run the cell that defines it, or select another.'}"


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """Return "Did you mean ...?" with the closest of `known_names`, or "" if none is close."""
    by_lower_case = {item.lower(): item for item in known_names}
    close_names = [
        by_lower_case[item] for item in difflib.get_close_matches(name.lower(), by_lower_case)
    ]
    return f"Did you mean {' or '.join(close_names)}?" if close_names else ""


def _iterate_variables(namespace: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each variable, and the entries of small dicts and scikit-learn `Bunch` objects."""
    for name, value in list(namespace.items()):
        if type(name) is not str:
            continue
        yield name, value
        class_name = static.get_class_names(value)[0]
        if class_name == "sklearn.Bunch":
            yield from ((f"{name}.{key}", value[key]) for key in ("data", "target") if key in value)
        elif class_name == "builtins.dict" and len(value) <= _MAX_DICT_ENTRIES:
            yield from (
                (f"{name}[{key!r}]", item) for key, item in value.items() if type(key) is str
            )


def _is_string_list(value: Any) -> bool:
    """Return whether `value` is a list or a pandas Index that starts with a string."""
    is_list = type(value) is list or type(value) is pd.Index
    return is_list and len(value) > 0 and issubclass(type(value[0]), str)


def _strip_quotes(name: str) -> str:
    return name.replace("'", "").replace('"', "")
