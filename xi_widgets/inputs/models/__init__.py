"""One `ModelAdapter` per model library. No library is imported unless one of its models is used."""

from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.description import ModelDescription, PredictMethod
from xi_widgets.inputs.models.registry import adapt_model, create_model_adapter, is_model

__all__ = [
    "ModelAdapter",
    "ModelDescription",
    "PredictMethod",
    "adapt_model",
    "create_model_adapter",
    "is_model",
]
