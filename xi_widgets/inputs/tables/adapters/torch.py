"""The adapter for PyTorch tensors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import torch

from xi_widgets.inputs.tables.adapters.numpy import ArrayAdapter


@dataclass(frozen=True, eq=False)
class TensorAdapter(ArrayAdapter):
    """A tensor's values as an array, with the `dtype` and `device` in which functions get them."""

    dtype: Any = None
    device: Any = None

    def to_tensor(self, rows: Any) -> Any:
        """Return a copy of `rows` like the tensor. Floats are never truncated to integers."""
        tensor = torch.tensor(np.ascontiguousarray(rows))
        is_truncated = tensor.is_floating_point() and not self.dtype.is_floating_point
        return tensor.to(self.device, torch.get_default_dtype() if is_truncated else self.dtype)
