"""Array types, and helpers for ragged arrays.

A ragged array is a flat array with `offsets`: group i is `flat[offsets[i]:offsets[i + 1]]`.
Features differ in their number of cells, so their tables are stacked this way.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Bools = NDArray[np.bool_]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]

# For fewer values, the overhead of a numpy call exceeds its arithmetic.
_MIN_SLICE_VALUES = 128


def compute_offsets(lengths: Array) -> Ints:
    """Return the `len(lengths) + 1` offsets of consecutive groups with these `lengths`."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concatenate_offsets(offset_arrays: Sequence[Ints]) -> Ints:
    """Return the offsets of the concatenation of several ragged arrays."""
    return compute_offsets(np.concatenate([np.diff(part) for part in offset_arrays]))


def expand_offsets(offsets: Ints) -> Ints:
    """Return the group index of each item of a ragged array."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def sum_groups(values: Array, offsets: Ints) -> Array:
    """Sum each group of `values` along the first axis. No group may be empty."""
    return np.add.reduceat(values, offsets[:-1], axis=0)


def select_groups(offsets: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Return the item indices of `groups`, in the order given, and their new offsets."""
    lengths = offsets[groups + 1] - offsets[groups]
    return concatenate_ranges(offsets[groups], lengths), compute_offsets(lengths)


def split_rows_by_group(group_codes: Ints) -> list[Ints]:
    """Return the row indices of each non-empty group, in the order of the group codes."""
    lengths = np.bincount(group_codes)
    narrow_codes = group_codes.astype(np.min_scalar_type(len(lengths)))
    return np.split(np.argsort(narrow_codes, stable=True), np.cumsum(lengths[lengths > 0])[:-1])


def concatenate_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate `arange(start, start + length)` over `starts` and `lengths`."""
    offsets = compute_offsets(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def make_chunk_slices(
    item_count: int, values_per_item: int = 1, chunk_values: int = 1 << 16
) -> list[slice]:
    """Split `range(item_count)` into slices of about `chunk_values` values each."""
    step = max(1, chunk_values // values_per_item)
    return [slice(start, start + step) for start in range(0, item_count, step)]


def sum_last_axis(values: Array) -> Array:
    """Sum over the last axis; several times as fast as `sum` when that axis is short.

    A product with ones would start BLAS threads, which compete with the worker threads.
    """
    sums: Array = np.einsum("...c->...", values)
    return sums


def accumulate_last_axis(values: Array) -> Array:
    """Replace `values` by their cumulative sums over the last axis, and return them.

    `np.cumsum` takes one lane at a time. If that axis is not contiguous, adding whole slices is
    several times as fast.
    """
    length = values.shape[-1]
    if values.strides[-1] == values.itemsize or values.size < _MIN_SLICE_VALUES * length:
        return np.cumsum(values, axis=-1, out=values)
    for previous, current in pairwise(np.moveaxis(values, -1, 0)):
        current += previous
    return values


def divide_or_zero(numerator: Array | float, denominator: Array | float) -> Floats:
    """Return `numerator / denominator`, and 0 where `denominator` is 0."""
    shape = np.broadcast_shapes(np.shape(numerator), np.shape(denominator))
    return np.divide(
        numerator, denominator, out=np.zeros(shape), where=np.not_equal(denominator, 0)
    )
