"""The provenance of each variable, inferred from the source of the executed cells.

Two arrays of equal shape are indistinguishable, but their source shows which one a model was
fitted on, which one was scaled, and which labels were split with it. The source is parsed, never
executed. Where it shows nothing, names and shapes decide.
"""

import ast
import re
import warnings
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from xi_widgets.magic import hints

_TRANSFORM_METHODS = {"transform", "fit_transform"}
_PREDICT_METHODS = {"predict", "predict_proba", "decision_function", "fit_predict"}
_SUMMARY_CALLS = {"corr", "corrcoef", "cov", "describe", "head", "tail", "groupby", "value_counts"}
_CONVERSION_CALLS = {"DataFrame", "Series", "array", "asarray", "astype", "reshape", "get_dummies"}
_RESCALING_CALLS = {"log", "log1p", "log10", "sqrt"}
_CONCATENATION_CALLS = {"concat", "concatenate", "vstack"}
_DETERMINISTIC_SPLIT_PATTERN = re.compile(r"random_state=(?!None)|shuffle=False")
_MAGICS_THAT_RUN_CODE = {"time", "capture"}


@dataclass(frozen=True)
class SplitSide:
    """One side of a `train_test_split` call. A deterministic call's `split_id` is its source."""

    split_id: int | str
    is_second: bool


@dataclass(frozen=True)
class Provenance:
    """The origin of a notebook value, as traced from the source of the cells.

    `path` lists the row selections that produced a value: extending it gives a subset.
    """

    path: tuple[str | int | SplitSide, ...]
    transforms: frozenset[str] = frozenset()
    column: str | None = None
    is_prediction: bool = False
    is_summary: bool = False
    fitted_rows: Provenance | None = None
    fitted_target: Provenance | None = None
    concatenated_parts: tuple[Provenance, ...] = ()

    @property
    def split_sides(self) -> set[SplitSide]:
        return {step for step in self.path if isinstance(step, SplitSide)}

    def is_subset_of(self, other: Provenance) -> bool:
        """Return whether these rows were selected from `other`, or from one of its parts."""
        has_prefix = self.path[: len(other.path)] == other.path
        return has_prefix or any(map(self.is_subset_of, other.concatenated_parts))

    def is_from_other_split(self, other: Provenance) -> bool:
        """Whether both come from `train_test_split`, with no call in common."""
        split_ids, other_split_ids = (
            {side.split_id for side in provenance.split_sides} for provenance in (self, other)
        )
        return bool(split_ids and other_split_ids) and split_ids.isdisjoint(other_split_ids)

    def select_rows(self, *steps: str | int | SplitSide) -> Provenance:
        """Return the provenance of the subset of rows that `steps` select."""
        return replace(self, path=self.path + steps, concatenated_parts=())

    def select_member(self, name: str) -> Provenance:
        """Return the provenance of the column or attribute `name`.

        A column or attribute has its owner's rows, unless it names a split: `data["test"]`.
        """
        split_role = hints.parse_split_role(name)
        return self if split_role is None else self.select_rows(split_role.name)

    def add_transform(self, name: str) -> Provenance:
        return replace(self, transforms=self.transforms | {name})


class ProvenanceTracker:
    """Interprets the assignments and calls in `cells`, in order of execution.

    `string_list_names` are the variables that hold strings, which select columns as a subscript.
    """

    def __init__(self, cells: Iterable[str], string_list_names: Container[str]) -> None:
        self._string_list_names = string_list_names
        self._provenances: dict[str, Provenance] = {}
        self._module_names = {"np", "pd", "pl", "dd", "da"}
        self._imported_names: dict[str, str] = {}
        self._id_counter = count()
        with warnings.catch_warnings(action="ignore"):
            for cell in cells:
                self._parse_cell(cell)

    def get_provenance(self, name: str) -> Provenance:
        """Return the traced provenance of the variable `name`, else one inferred from the name."""
        owner, _, member = name.partition(".")
        if name not in self._provenances and owner.isidentifier() and member:
            return self.get_provenance(owner).select_member(member)
        provenance = self._provenances.get(name) or Provenance((name,))
        if hints.is_scaling_name(name) and not provenance.transforms:
            return provenance.add_transform("scaled")
        return provenance

    def _parse_cell(self, source: str) -> None:
        """Record the assignments and fits in one cell's `source`; skip it if it does not parse."""
        with suppress(SyntaxError, ValueError, RecursionError):
            self._visit_statement(ast.parse(source))

    def _visit_statement(self, node: ast.AST) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass
            case ast.Import(names):
                self._module_names.update(alias.asname or alias.name for alias in names)
            case ast.ImportFrom(_, names):
                self._imported_names |= {alias.asname or alias.name: alias.name for alias in names}
            case ast.Assign(targets, value):
                for target in targets:
                    self._record_assignment(target, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._record_assignment(target, value)
            case ast.AugAssign(ast.Name() as target, operator, value):
                self._record_assignment(target, ast.BinOp(target, operator, value))
            case ast.expr():
                self._trace_expression(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    self._visit_statement(child)

    def _record_assignment(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case ast.Name(name), _:
                self._provenances[name] = self._trace_expression(value)
            case ast.Subscript(_, ast.Constant()), _:
                self._provenances[ast.unparse(target)] = self._trace_expression(value)
            case ast.Subscript(ast.Name(name)), ast.Call() if (
                self._get_callee_name(value) in _TRANSFORM_METHODS
            ):
                transforms = self._trace_expression(value).transforms
                self._provenances[name] = replace(self.get_provenance(name), transforms=transforms)
            case ast.Tuple(elements) | ast.List(elements), _:
                provenances = self._trace_unpacking(value, len(elements))
                for element, provenance in zip(elements, provenances, strict=True):
                    self._provenances[ast.unparse(element)] = provenance

    def _trace_unpacking(self, value: ast.expr, element_count: int) -> list[Provenance]:
        """Return the provenance of each element that an assignment unpacks from `value`."""
        unique_id = next(self._id_counter)
        match value:
            case ast.Tuple(elements) if len(elements) == element_count:
                return [self._trace_expression(element) for element in elements]
            case ast.Call(_, args) if (
                self._get_callee_name(value) == "train_test_split"
                and 2 * len(args) == element_count
            ):
                code = ast.unparse(value)
                split_id = code if _DETERMINISTIC_SPLIT_PATTERN.search(code) else unique_id
                sides = SplitSide(split_id, False), SplitSide(split_id, True)
                return [
                    self._trace_expression(arg).select_rows(side) for arg in args for side in sides
                ]
            case ast.Call(_, args) if len(args) == element_count:
                # Calls such as shuffle(X, y) and fit_resample(X, y) return one value per argument.
                return [self._trace_expression(arg).select_rows(unique_id) for arg in args]
        container = self._trace_expression(value)
        return [
            container.select_rows(unique_id, next(self._id_counter)) for _ in range(element_count)
        ]

    def _trace_expression(self, node: ast.expr) -> Provenance:
        """Return the provenance of the value of `node`."""
        match node:
            case ast.Name(name):
                return self.get_provenance(name)
            case ast.Subscript(container, ast.Constant(str(column))):
                entry = self._provenances.get(ast.unparse(node))
                if entry and entry.fitted_rows:
                    return entry
                return replace(
                    self._trace_expression(container).select_member(column), column=column
                )
            case ast.Subscript(container, ast.Tuple([ast.Slice(None, None, None), *_])):
                return self._trace_expression(container)
            case ast.Subscript(container) if self._selects_columns(node):
                return self._trace_expression(container)
            case ast.Subscript(container, ast.Tuple([rows, *_]) | rows):
                return self._trace_expression(container).select_rows(ast.unparse(rows))
            case ast.Attribute(container, attribute):
                return self._trace_expression(container).select_member(attribute)
            case ast.BinOp(left):
                return self._trace_expression(left).add_transform("arithmetic")
            case ast.Compare(left):
                return self._trace_expression(left)
            case ast.Call():
                return self._trace_call(node)
        return Provenance((next(self._id_counter),))

    def _selects_columns(self, subscript: ast.Subscript) -> bool:
        """Return whether `subscript` is `table[names]`, with a list of strings as `names`."""
        match subscript:
            case ast.Subscript(ast.Attribute(_, "loc")):
                return False
            case ast.Subscript(_, ast.List([ast.Constant(str()), *_])):
                return True
            case ast.Subscript(_, ast.Name(name)):
                return name in self._string_list_names
        return False

    def _trace_call(self, call: ast.Call) -> Provenance:
        """Return the provenance of the result of `call`, and record it if it is a `fit`."""
        callee = self._get_callee_name(call)
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        match call.func, [*call.args, *(keywords[name] for name in ("X", "y") if name in keywords)]:
            case _, [ast.Constant(magic), *_, ast.Constant(str(code))] if callee.endswith("_magic"):
                if magic in _MAGICS_THAT_RUN_CODE:
                    self._parse_cell(code)
            case ast.Attribute(model, "fit"), [rows, *other_arguments]:
                return self._record_fit(model, rows, other_arguments)
            case ast.Attribute(transformer), [rows, *_] if callee in _TRANSFORM_METHODS:
                return self._trace_expression(rows).add_transform(ast.unparse(transformer))
            case _, [rows, *_] if callee in _PREDICT_METHODS:
                return replace(self._trace_expression(rows), is_prediction=True)
            case _, [_, rows, *_] if callee == "cross_val_predict":
                return replace(self._trace_expression(rows), is_prediction=True)
            case _, [ast.List(parts) | ast.Tuple(parts)] if callee in _CONCATENATION_CALLS and (
                "axis" not in keywords or ast.unparse(keywords["axis"]) == "0"
            ):
                return Provenance(
                    (next(self._id_counter),),
                    concatenated_parts=tuple(map(self._trace_expression, parts)),
                )
            case ast.Attribute(owner), _ if not self._is_module(owner):
                return self._trace_generic_call(
                    call, self._trace_expression(owner), is_nullary_method=not _has_arguments(call)
                )
            case _, [first, *_]:
                return self._trace_generic_call(
                    call, self._trace_expression(first), is_nullary_method=False
                )
        return Provenance((next(self._id_counter),))

    def _trace_generic_call(
        self, call: ast.Call, operand: Provenance, *, is_nullary_method: bool
    ) -> Provenance:
        """Return the provenance of the result of `call`, given that of its operand."""
        callee = self._get_callee_name(call)
        if callee in _SUMMARY_CALLS:
            return replace(operand, is_summary=True).select_rows(next(self._id_counter))
        if callee in _RESCALING_CALLS or hints.is_scaling_name(callee):
            return operand.add_transform(callee)
        is_column_operation = any(keyword.arg in {"columns", "axis"} for keyword in call.keywords)
        if is_nullary_method or is_column_operation or callee in _CONVERSION_CALLS:
            return operand.select_member(callee)
        return replace(
            operand.select_rows(next(self._id_counter)), fitted_rows=None, fitted_target=None
        )

    def _record_fit(
        self, model: ast.expr, rows: ast.expr, other_arguments: list[ast.expr]
    ) -> Provenance:
        """Store and return the provenance of `model`, fitted on `rows` and any target argument."""
        provenance = Provenance(
            (next(self._id_counter),),
            fitted_rows=self._trace_expression(rows),
            fitted_target=self._trace_expression(other_arguments[0]) if other_arguments else None,
        )
        self._provenances[ast.unparse(model)] = provenance
        return provenance

    def _is_module(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id in self._module_names

    def _get_callee_name(self, call: ast.expr) -> str:
        """Return the called function's name, as it was before any `import ... as`."""
        match call:
            case ast.Call(ast.Name(name)):
                return self._imported_names.get(name, name)
            case ast.Call(ast.Attribute(_, name)):
                return name
        return ""


def _has_arguments(call: ast.Call) -> bool:
    return bool(call.args or call.keywords)
