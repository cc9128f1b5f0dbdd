"""Keras 3 models, on any backend."""

from types import FunctionType
from typing import Any

lazy import keras

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.description import InputSchema, ModelDescription
from xi_widgets.inputs.models.networks import NetworkAdapter
from xi_widgets.utils.arrays import Array


class Adapter(NetworkAdapter):
    def is_predictor(self) -> bool:
        return "keras.Model" in static.get_class_names(self.estimator)

    def describe_estimator(self) -> ModelDescription:
        attributes = static.get_attributes(self.estimator)
        self.component_ids |= set(map(id, _get_list(self.estimator, "_layers")))
        loss = attributes.get("loss")
        if type(loss) is not str:
            loss = loss.__name__ if type(loss) is FunctionType else static.get_class_name(loss)
        return ModelDescription(
            # A call would build the model, with random weights.
            is_fitted=attributes.get("built") is True,
            task="classification" if "crossentropy" in loss.lower() else None,
            features=InputSchema(_read_input_width(self.estimator)),
        )

    def _to_input(self, rows: Array) -> Any:
        dtype = self.estimator.input_dtype if rows.dtype.kind == "f" else None
        return keras.ops.convert_to_tensor(rows.copy(), dtype)

    def _call_model(self, inputs: Any) -> Any:
        # `predict` would store a compiled function on the model, and change its training flags.
        return self.model(inputs, training=False)


def _get_list(model: object, name: str) -> list[Any]:
    """Return the list attribute `name`, which Keras may hold as a subclass of list."""
    values: Any = static.get_attributes(model).get(name)
    return list.copy(values) if issubclass(type(values), list) else []


def _read_input_width(model: object) -> int | None:
    """Return the number of inputs of a sequential or functional model of flat rows."""
    layers = _get_list(model, "_layers")[:1]
    shapes = [static.get_attribute(x, "_shape", tuple) for x in _get_list(model, "_inputs")]
    match shapes or [static.get_attribute(layer, "_batch_shape", tuple) for layer in layers]:
        case [(_, int(width))]:
            return width
    return None
