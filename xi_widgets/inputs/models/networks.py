"""The base adapter for neural networks: numeric batches, in evaluation mode."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from threading import RLock
from typing import Any

import numpy as np
lazy import torch

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.description import PredictMethod
from xi_widgets.inputs.tables.adapters import SparseAdapter
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.tensors import is_tensor, to_array
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.utils.arrays import Array

# The input values in one forward pass. Activations can take a thousand times their memory.
_BATCH_VALUES = 1 << 16
# Dask's threads share a module: one must not restore training mode while another predicts.
_MODE_LOCK = RLock()


class NetworkAdapter(ModelAdapter):
    """Subclasses define `_to_input`, and override `_call_model` unless the model takes it alone."""

    is_network = True

    def _to_input(self, rows: Array) -> Any:
        """Return `rows` as a tensor of the library, with the model's dtype and device."""
        raise NotImplementedError

    def _call_model(self, inputs: Any) -> Any:
        return self.model(inputs)

    def query_is_fitted(self) -> bool:
        return self.description.is_fitted is not False

    def get_predict_methods(self) -> tuple[PredictMethod | None, PredictMethod | None]:
        predict, predict_proba = self._get_custom_methods()
        if predict is None and predict_proba is None:
            return self._predict_outputs, None
        return (
            partial(self._call_custom_method, predict) if predict else None,
            partial(self._call_custom_method, predict_proba) if predict_proba else None,
        )

    @property
    def has_gradient(self) -> bool:
        return self._is_torch_module and not any(self._get_custom_methods())

    def compute_gradient(self, rows: Any, column: int) -> Array:
        parts = []
        with self._enter_evaluation_mode(), torch.enable_grad():
            for batch in _iterate_numeric_batches(rows):
                inputs = self._to_input(batch).requires_grad_()
                # The clone lets the first layer work in place.
                outputs = _get_output_rows(self._call_model(inputs.clone()), len(batch))
                if not outputs.requires_grad:
                    raise ValueError(
                        f"The output of f ({self.name}) is detached from its input, so it has no "
                        "gradient. Pass gradient=, or use baseline_shapley."
                    )
                total = outputs.reshape(len(batch), -1)[:, column].sum()
                # Unlike `backward`, this leaves the parameters' `.grad` unchanged.
                [gradient] = torch.autograd.grad(total, inputs, materialize_grads=True)
                parts.append(to_array(gradient))
        return np.concatenate(parts)

    @property
    def _is_torch_module(self) -> bool:
        return "torch.Module" in static.get_class_names(self.estimator)

    def _enter_evaluation_mode(self) -> AbstractContextManager[None]:
        return _freeze_module(self.estimator) if self._is_torch_module else nullcontext()

    def _get_custom_methods(self) -> list[PredictMethod | None]:
        """The `predict` and `predict_proba` of a subclass or a pipeline, which may preprocess."""
        return [
            None if str(getattr(method, "__module__", "")).startswith("keras.") else method
            for method in super().get_predict_methods()
        ]

    def _call_custom_method(self, method: PredictMethod, rows: Any) -> Any:
        """Call `method` on the user's type of table or, if it rejects that, on a tensor."""
        with self._enter_evaluation_mode():
            try:
                return method(rows)
            except AttributeError, TypeError:
                if self.model is not self.estimator:
                    raise
                return self._predict_batches(method, rows)

    def _predict_outputs(self, rows: Any) -> Array:
        with self._enter_evaluation_mode():
            return self._predict_batches(self._call_model, rows)

    def _predict_batches(self, method: PredictMethod, rows: Any) -> Array:
        return np.concatenate(
            [
                _to_output_array(_get_output_rows(method(self._to_input(batch)), len(batch)))
                for batch in _iterate_numeric_batches(rows)
            ]
        )


@contextmanager
def _freeze_module(module: Any) -> Generator[None]:
    """Evaluate without gradients, on copies of the buffers; then restore flags and buffers.

    The flags are set directly, since an override of `train` may change more than it restores.
    """
    with _MODE_LOCK, torch.no_grad(), ExitStack() as stack:
        for submodule in module.modules():
            stack.callback(setattr, submodule, "training", getattr(submodule, "training", False))
            submodule.training = False
            for name, buffer in list(submodule.named_buffers(recurse=False)):
                stack.callback(setattr, submodule, name, buffer)
                setattr(submodule, name, buffer.clone())
            if isinstance(submodule, torch.nn.Embedding | torch.nn.EmbeddingBag) and (
                submodule.max_norm is not None
            ):
                # `max_norm` rescales the weight in place, in evaluation mode too.
                stack.callback(setattr, submodule.weight, "data", submodule.weight.data)
                submodule.weight.data = submodule.weight.data.clone()
        yield


def _iterate_numeric_batches(rows: Any) -> Iterator[Array]:
    """Yield a table of any library as dense numeric arrays of about `_BATCH_VALUES` values."""
    table = create_adapter(rows, "X")
    is_sparse = isinstance(table, SparseAdapter)
    values: Any = _read_numeric_frame(table.to_frame()) if table.has_names else table.native
    batch_size = max(1, _BATCH_VALUES // table.column_count)
    for start in range(0, table.row_count, batch_size):
        batch = values[start : start + batch_size]
        batch = batch.toarray() if is_sparse else batch
        batch = batch[:, None] if batch.ndim == 1 else batch
        yield np.ascontiguousarray(batch, np.float64 if batch.dtype.kind not in "biuf" else None)


def _read_numeric_frame(frame: Any) -> Array:
    """Return the values of a pandas frame: integers if all columns are, else floats."""
    frame = frame.infer_objects()
    if names := [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
        raise ValueError(
            f"A network takes numbers, but these columns are not numeric: {format_values(names)}. "
            "Drop them, or pass a function that encodes the rows and calls the network."
        )
    is_integer = all(dtype.kind != "f" for dtype in frame.dtypes) and not frame.isna().any(
        axis=None
    )
    return np.asarray(frame.astype(np.int64 if is_integer else np.float64))


def _get_output_rows(output: Any, row_count: int) -> Any:
    """Return the network's one output tensor, with a row axis even if it was squeezed."""
    if isinstance(output, Mapping | tuple | list):
        raise TypeError(
            f"The network returned a {type(output).__name__}, not one tensor. Pass a function or "
            "a module that returns the output to explain."
        )
    is_squeezed = row_count == 1 and tuple(output.shape[:1]) != (1,)
    return output[None] if is_squeezed else output


def _to_output_array(output: Any) -> Array:
    """Convert a tensor of any library, with JAX's narrow floats as float32."""
    array = to_array(output)
    return array if is_tensor(output) or array.dtype.kind != "V" else array.astype(np.float32)
