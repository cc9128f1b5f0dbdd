"""A checksum of rows that is independent of their order and of their partitioning."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.utils.arrays import Array, make_chunk_slices
from xi_widgets.utils.scratch import get_scratch_array

CHECKSUM_MODULUS = 1 << 64
_MULTIPLIER = np.uint32(0x9E3779B1)


def compute_checksum(columns: Iterable[Any], row_count: int) -> int:
    """Sum a hash of each whole row, so that moving values between rows changes the result.

    The hashes have 32 bits, since numpy multiplies those several at a time.
    """
    hashes = np.ones(row_count, dtype=np.uint32)
    for values in columns:
        words = _convert_to_words(values)
        for rows in make_chunk_slices(row_count):
            chunk = hashes[rows]
            shifted = get_scratch_array(chunk.shape, np.uint32)
            for word in words[rows].T:
                chunk += word
                chunk *= _MULTIPLIER
                chunk ^= np.right_shift(chunk, 16, out=shifted)
    return int(hashes.sum(dtype=np.uint64))


def _convert_to_words(values: Any) -> Array:
    """Return one or two uint32 per value: its bits (floats as float32), or else a hash."""
    if not isinstance(values, np.ndarray | pd.Series):
        values = values.to_numpy()
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f":
        # The last bits of a float64 aggregate depend on the order in which a shuffle sums it.
        with np.errstate(over="ignore"):
            bits = np.asarray(values, dtype=np.float32)
    elif isinstance(values.dtype, np.dtype) and values.dtype.kind in "biumM":
        bits = np.asarray(values).astype(np.int64, copy=False)
    else:
        bits = pd.util.hash_pandas_object(pd.Series(values), index=False).to_numpy()
    return bits[:, None].view(np.uint32)
