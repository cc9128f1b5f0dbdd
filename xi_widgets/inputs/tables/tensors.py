"""Conversion of PyTorch tensors to arrays, without importing PyTorch."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.utils.arrays import Array


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_scalar(value: Any) -> bool:
    """pandas' `is_scalar`, which takes any tensor for a number."""
    return pd.api.types.is_scalar(value) and not is_tensor(value)


def to_array(value: Any) -> Array:
    """`np.asarray`, also for a tensor that requires gradients or is on another device."""
    if not is_tensor(value):
        return np.asarray(value)
    # numpy has no bfloat16 or 8-bit floats.
    is_narrow = value.is_floating_point() and value.element_size() < 4
    return np.asarray((value.float() if is_narrow else value).numpy(force=True))
