"""Unwrapping pipelines, searches and other wrappers, from stored attributes only."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.description import InputSchema

# The attributes that may hold the wrapped estimator, in order of precedence.
_WRAPPED_ATTRIBUTES = frozendict(
    {
        "sklearn.FrozenEstimator": ("estimator",),
        "sklearn.FixedThresholdClassifier": ("estimator_", "estimator"),
        "sklearn.TunedThresholdClassifierCV": ("estimator_",),
    }
)


@dataclass(frozen=True, eq=False)
class UnwrappedModel:
    """Rows given to `model` pass through `transformers`, then reach `estimator`.

    `component_ids` identify every object inside `model`, including intermediate wrappers.
    """

    model: Any
    transformers: tuple[Any, ...]
    estimator: Any
    component_ids: frozenset[int]


def unwrap_model(model: object) -> UnwrappedModel:
    """Flatten nested pipelines and wrappers into transformers and a final estimator."""
    component_ids: set[int] = set()

    def flatten(component: object, ancestor_ids: frozenset[int]) -> list[Any]:
        ancestor_ids |= {id(component)}
        children = [child for child in _get_children(component) if id(child) not in ancestor_ids]
        component_ids.update(map(id, children))
        return [*flatten(child, ancestor_ids) for child in children] or [component]

    *transformers, estimator = flatten(model, frozenset())
    return UnwrappedModel(model, tuple(transformers), estimator, frozenset(component_ids))


def read_input_schema(step: object) -> InputSchema:
    """The columns of a transformer or estimator that follows scikit-learn's conventions."""
    names = static.read_labels(static.get_attributes(step).get("feature_names_in_"))
    if names is None:
        return InputSchema(static.get_attribute(step, "n_features_in_", int))
    return InputSchema(len(names), names, _get_dropped_columns(step, names))


def _get_children(model: object) -> list[Any]:
    """Return a pipeline's active steps, or the estimator that a wrapper holds."""
    attributes, class_names = static.get_attributes(model), static.get_class_names(model)
    if "sklearn.Pipeline" in class_names:
        steps = attributes.get("steps")
        steps = steps if type(steps) is list or type(steps) is tuple else []
        steps = [step[-1] for step in steps if type(step) is tuple or type(step) is list]
        # None and "passthrough" disable a step.
        return [step for step in steps if step is not None and type(step) is not str]
    names = [*_WRAPPED_ATTRIBUTES.get(name, ()) for name in class_names] or ["best_estimator_"]
    return [attributes[name] for name in names if attributes.get(name) is not None][:1]


def _get_dropped_columns(step: object, names: tuple[Any, ...]) -> frozenset[Hashable]:
    """The columns that a ColumnTransformer drops as its remainder."""
    transformers = static.get_attribute(step, "transformers_", list)
    if not transformers or "sklearn.ColumnTransformer" not in static.get_class_names(step):
        return frozenset()
    name, transformer, columns = transformers[-1]
    if name != "remainder" or type(transformer) is not str or transformer != "drop":
        return frozenset()
    if all(isinstance(column, str) for column in columns):
        return frozenset(columns)
    return frozenset(np.array(names, dtype=object)[columns])
