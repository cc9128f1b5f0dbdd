"""PyTorch modules."""

from typing import Any

lazy import torch

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.description import InputSchema, ModelDescription
from xi_widgets.inputs.models.networks import NetworkAdapter
from xi_widgets.utils.arrays import Array


class Adapter(NetworkAdapter):
    def is_predictor(self) -> bool:
        """Whether the estimator is a module with parameters, unlike a loss or an activation."""
        return self._is_torch_module and bool(self._list_parameters())

    def describe_estimator(self) -> ModelDescription:
        self._modules = _list_modules(self.estimator)
        self.component_ids |= {id(module) for module in self._modules[1:]}
        is_lazy = any(
            "torch.UninitializedParameter" in static.get_class_names(parameter)
            for parameter in self._list_parameters()
        )
        features = InputSchema(_read_input_width(self.estimator))
        return ModelDescription(is_fitted=not is_lazy, features=features)

    def _list_parameters(self) -> list[Any]:
        return [*_get_members(module, "_parameters") for module in self._modules]

    def _to_input(self, rows: Array) -> Any:
        tensors = [*self.estimator.parameters(), *self.estimator.buffers()]
        device = tensors[0].device if tensors else None
        inputs = torch.tensor(rows)
        has_embedding = any(
            isinstance(module, torch.nn.Embedding | torch.nn.EmbeddingBag)
            for module in self._modules
        )
        if has_embedding and not inputs.is_floating_point():
            return inputs.to(device, torch.int64)
        dtypes = (tensor.dtype for tensor in (*tensors, inputs) if tensor.is_floating_point())
        return inputs.to(device, next(dtypes, torch.get_default_dtype()))


def _get_members(module: object, name: str) -> list[Any]:
    """Return the values of the module's dict `name`, "_modules" or "_parameters"."""
    members: Any = static.get_attributes(module).get(name)
    is_dict = static.get_class_names(members)[0] in {"builtins.dict", "collections.OrderedDict"}
    return [member for member in members.values() if member is not None] if is_dict else []


def _list_modules(root: object) -> list[Any]:
    """Return `root` and its submodules, each once. Unlike `modules()`, it runs no user code."""
    modules, visited_ids = [root], {id(root)}
    for module in modules:
        children = {id(child): child for child in _get_members(module, "_modules")}
        modules += [child for key, child in children.items() if key not in visited_ids]
        visited_ids |= children.keys()
    return modules


def _read_input_width(module: object) -> int | None:
    """Return the inputs of a leading `Linear`. Only a `Sequential` shows which layer leads."""
    match static.get_class_names(module)[0]:
        case "torch.Linear":
            return static.get_attribute(module, "in_features", int)
        case "torch.Sequential" if layers := _get_members(module, "_modules"):
            return _read_input_width(layers[0])
    return None
