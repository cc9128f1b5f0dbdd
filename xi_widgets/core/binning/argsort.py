"""An exact argsort at about the speed of `np.sort`.

`np.sort` is several times as fast as `np.argsort`. So each value becomes an integer key whose
low bits are its index, the keys are sorted, and the few values whose truncated keys collide
are sorted again.
"""

import numpy as np

from xi_widgets.utils.arrays import Array, Bools, Ints, concatenate_ranges

_MAX_KEY = np.iinfo(np.int64).max


def argsort_rows(values: Array) -> tuple[Ints, Array]:
    """Return the indices that sort each row of a 2-D array, NaN last, and the sorted rows."""
    order, sorted_values = argsort_flat(values)
    order -= np.arange(len(values))[:, None] * values.shape[1]
    return order, sorted_values


def argsort_flat(values: Array, missing: Bools | None = None) -> tuple[Ints, Array]:
    """Like `argsort_rows`, with indices into `values.ravel()` and `missing` entries last."""
    index_mask = (1 << (values.size - 1).bit_length()) - 1
    keys = _compute_sort_keys(values, missing)
    keys &= ~index_mask
    keys |= np.arange(values.size, dtype=np.min_scalar_type(-values.size)).reshape(values.shape)
    keys.sort(axis=1)
    order = keys & index_mask
    sorted_values = values.take(order, mode="clip")
    is_inversion = sorted_values[:, 1:] < sorted_values[:, :-1]
    if missing is not None:
        is_inversion &= keys[:, 1:] < _MAX_KEY - index_mask
    for row in np.flatnonzero(is_inversion.any(axis=1)):
        inverted_keys = keys[row, np.flatnonzero(is_inversion[row])]
        colliding_keys = np.unique(inverted_keys & ~index_mask)
        starts = np.searchsorted(keys[row], colliding_keys)
        stops = np.searchsorted(keys[row], colliding_keys | index_mask, side="right")
        colliding = concatenate_ranges(starts, stops - starts)
        reordered = colliding[np.argsort(sorted_values[row, colliding])]
        order[row, colliding], sorted_values[row, colliding] = (
            order[row, reordered],
            sorted_values[row, reordered],
        )
    return order, sorted_values


def argsort_by_group(values: Array, group: Ints) -> tuple[Ints, Ints]:
    """Return the indices that sort by `group`, then value, and the offsets of equal runs."""
    if not len(values):
        return np.arange(0), np.arange(1)
    (order,), (sorted_values,) = argsort_flat(values[None])
    if group.any():
        keys = np.sort(group[order] << 32 | np.arange(len(values)))
        order, group = order[keys & 0xFFFFFFFF], keys >> 32
        sorted_values = values[order]
    is_run_start = np.ones(len(values) + 1, dtype=bool)
    is_run_start[1:-1] = (sorted_values[1:] != sorted_values[:-1]) & ~np.isnan(sorted_values[:-1])
    is_run_start[1:-1] |= group[1:] > group[:-1]
    return order, np.flatnonzero(is_run_start)


def _compute_sort_keys(values: Array, missing: Bools | None) -> Ints:
    """Return int64 keys that are monotonic in `values`, and maximal where one is missing."""
    minimum = values.min(axis=1, keepdims=True)
    if np.isnan(minimum).any():
        missing = np.isnan(values)
        minimum = np.fmin.reduce(values, axis=1, keepdims=True)
    # Subtracting a large common offset, as in timestamps, preserves the distinguishing bits.
    offset = np.where((minimum > 0) & np.isfinite(minimum), minimum, 0)
    keys = np.subtract(values, offset, out=np.empty(values.shape)).view(np.int64)
    if not (minimum >= 0).all():
        sign_mask = keys >> 63
        sign_mask &= _MAX_KEY
        keys ^= sign_mask
    else:
        keys &= _MAX_KEY  # -0.0 is 0.0
    if missing is not None:
        np.putmask(keys, missing, _MAX_KEY)
    return keys
