"""Models in the notebook, described from their stored attributes."""

import inspect
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import PurePath
from types import FunctionType
from typing import Any

from xi_widgets.inputs.models import create_model_adapter, static
from xi_widgets.inputs.models.description import InputSchema
from xi_widgets.inputs.models.vectorizers import starts_with_vectorizer
from xi_widgets.inputs.tables.names import normalize_fitted_name
from xi_widgets.magic import hints
from xi_widgets.magic.provenance import Provenance


@dataclass(frozen=True, eq=False)
class ModelVariable:
    """A notebook variable that holds a model.

    None means that the model does not store the value. Automatic selection requires `is_likely`.
    """

    name: str
    value: Any
    provenance: Provenance
    is_likely: bool = False
    is_unfitted: bool = False
    is_regressor: bool = False
    is_pipeline: bool = False
    takes_text: bool = False
    feature_count: int | None = None
    columns: frozenset[str] | None = None
    optional_columns: frozenset[str] = frozenset()
    classes: frozenset[str] | None = None
    training_row_count: int | None = None
    component_ids: frozenset[int] = frozenset()


def describe_model(name: str, value: object, provenance: Provenance) -> ModelVariable | None:
    """Return the `ModelVariable` of `value`, or None if it cannot predict rows."""
    if type(value) is FunctionType:
        is_model = hints.is_prediction_name(name) and _is_user_function_of_rows(value)
        return ModelVariable(name, value, provenance) if is_model else None
    adapter = create_model_adapter(value)
    if not adapter.is_predictor():
        return None
    description, is_pipeline = adapter.description, bool(adapter.transformers)
    features = description.features
    # A custom first step may store no schema; that of a later step is the best estimate.
    for step in (*adapter.transformers, adapter.estimator):
        if features.count is None:
            features = create_model_adapter(step).description.features
    is_fitted = description.is_fitted
    if is_fitted is None:
        is_fitted = provenance.fitted_rows is not None or not static.has_member(value, "fit")
    takes_text = starts_with_vectorizer(value)
    if takes_text:
        features = InputSchema()
    has_unknown_input = is_pipeline and features.count is None and not takes_text
    return ModelVariable(
        name,
        value,
        provenance,
        is_likely=description.is_supervised and is_fitted and not has_unknown_input,
        is_unfitted=description.is_fitted is False,
        is_regressor=description.task == "regression",
        is_pipeline=is_pipeline,
        takes_text=takes_text,
        feature_count=features.count,
        columns=None if features.names is None else _normalize_names(features.names),
        optional_columns=_normalize_names(features.optional_names),
        classes=frozenset(map(normalize_class_label, description.classes or ())) or None,
        training_row_count=description.training_row_count,
        component_ids=adapter.component_ids,
    )


def normalize_class_label(value: object) -> str:
    """The same string for 1, 1.0, True and " 1"."""
    if isinstance(value, int | float) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def _normalize_names(names: Iterable[Hashable]) -> frozenset[str]:
    return frozenset(map(normalize_fitted_name, names))


def _is_user_function_of_rows(function: FunctionType) -> bool:
    """Whether `function(rows)` is a valid call, and no installed library defines `function`."""
    visited = {function}
    while (inner := static.get_attribute(function, "__wrapped__", FunctionType)) and (
        inner not in visited
    ):
        visited.add(function := inner)
    code = function.__code__
    if not {"site-packages", "dist-packages"}.isdisjoint(PurePath(code.co_filename).parts):
        return False
    accepts_rows = code.co_argcount > 0 or bool(code.co_flags & inspect.CO_VARARGS)
    required_count = code.co_argcount - len(function.__defaults__ or ())
    has_required_keywords = code.co_kwonlyargcount > len(function.__kwdefaults__ or ())
    return accepts_rows and required_count <= 1 and not has_required_keywords
