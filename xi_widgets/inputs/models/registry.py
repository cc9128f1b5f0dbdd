"""Selecting the adapter for a model, and validating the model."""

import inspect
import pkgutil
from dataclasses import replace
from importlib import import_module
from typing import Any

from xi_widgets.inputs.models import libraries, static
from xi_widgets.inputs.models.adapter import PREDICT_METHOD_NAMES, ModelAdapter
from xi_widgets.inputs.models.function import FunctionAdapter
from xi_widgets.inputs.models.pipelines import unwrap_model

_LIBRARY_NAMES = frozenset(module.name for module in pkgutil.iter_modules(libraries.__path__))


def create_model_adapter(value: object) -> ModelAdapter:
    """An unbound adapter for any object. It can describe the object, and runs no user code."""
    unwrapped = unwrap_model(value)
    for class_name in static.get_class_names(unwrapped.estimator):
        if (package := class_name.partition(".")[0]) in _LIBRARY_NAMES:
            module = import_module(f"{libraries.__name__}.{package}")
            adapter: ModelAdapter = module.Adapter(unwrapped)
            return adapter
    return ModelAdapter(unwrapped)


def is_model(value: object) -> bool:
    """Whether `value` is an instance with a predict method. No user code is run."""
    return create_model_adapter(value).is_predictor()


def adapt_model(model: Any, argument: str = "model") -> ModelAdapter:
    """A bound adapter for an estimator, a method of one, or a function. Adapters pass through.

    Raises TypeError or ValueError, naming `argument`, if `model` cannot predict.
    """
    if isinstance(model, ModelAdapter):
        return model
    if isinstance(model, type):
        raise TypeError(
            f"{argument} is the class {model.__name__}. Make an instance, fit it, and pass that."
        )
    if inspect.ismethod(model) and is_model(model.__self__):
        return _adapt_method(model, argument)
    adapter = create_model_adapter(model)
    if not adapter.query_is_fitted() and adapter.is_predictor():
        raise ValueError(f"{argument} ({adapter.name}) is not fitted. Call its .fit first.")
    if callable(model) and not any(adapter.get_predict_methods()):
        adapter = FunctionAdapter(unwrap_model(model))
    adapter.bind()
    if adapter.predict is None and adapter.predict_proba is None:
        alternative = ", or use explain(predictions=)" if argument == "model" else ""
        raise TypeError(
            f"{argument} is a {type(model).__name__}, which cannot predict rows. Pass a fitted "
            f"estimator or a function{alternative}."
        )
    return adapter


def _adapt_method(method: Any, argument: str) -> ModelAdapter:
    """Return an adapter for a model's bound `method`.

    A bound method selects one of its estimator's outputs, and keeps its input columns.
    """
    adapter = adapt_model(method.__self__, argument)
    method_name = getattr(method, "__name__", None)
    if adapter.is_network and method_name in {"forward", "call"}:
        return adapter
    if method_name not in PREDICT_METHOD_NAMES:
        function = FunctionAdapter(unwrap_model(method))
        function.bind()
        function.description = replace(function.description, features=adapter.description.features)
        return function
    adapter.uses_margins = False
    if adapter.predict and adapter.predict_proba:
        if method_name == "predict":
            adapter.predict_proba = None
        else:
            adapter.predict = None
    return adapter
