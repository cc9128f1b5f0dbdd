"""One reusable buffer per thread, for a chunk's temporary array.

Dask's workers set MALLOC_TRIM_THRESHOLD_, with which glibc maps new pages for every array over
128 kB. The page faults then cost several times the arithmetic.
"""

import threading
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array

_local = threading.local()


def get_scratch_array(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an uninitialised array, which this thread's next call may overwrite."""
    if prod(shape) > tuning.CHUNK_VALUES:
        return np.empty(shape, dtype)
    byte_count = prod(shape) * np.dtype(dtype).itemsize
    if not hasattr(_local, "buffer") or len(_local.buffer) < byte_count:
        # Not an array, since scipy.sparse copies a small view of a large array.
        _local.buffer = bytearray(byte_count)
    return np.ndarray(shape, dtype, _local.buffer)


def cast_to_scratch(values: Array, dtype: DTypeLike) -> Array:
    """Return `values` if they have `dtype`, or else a cast in `get_scratch_array`."""
    if values.dtype == dtype:
        return values
    result = get_scratch_array(values.shape, dtype)
    result[...] = values
    return result
