"""`np.bincount` for long arrays, on threads."""

from functools import cache, reduce
from math import prod

import numpy as np
lazy from scipy.sparse import csr_array

from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Floats, Ints, make_chunk_slices
from xi_widgets.utils.parallel import map_threads
from xi_widgets.utils.scratch import cast_to_scratch


def count_indices(indices: Ints, weights: Floats | None, index_count: int) -> Array:
    """Return the count of each index below `index_count`, or its sum of `weights`.

    `weights` follow the last axis of `indices`.
    """

    def count_chunk(rows: slice) -> Array:
        chunk = indices[..., rows]
        values: Array | None = None
        if weights is not None:
            values = np.broadcast_to(weights[rows], chunk.shape).ravel()
        if chunk.size < tuning.MIN_SPARSE_HISTOGRAM_VALUES:
            return np.bincount(chunk.ravel(), values, index_count)
        if values is None:
            ones = _get_ones(tuning.CHUNK_VALUES)
            values = (
                ones[: chunk.size] if chunk.size <= len(ones) else np.ones(chunk.size, np.int32)
            )
        # Unlike np.bincount, scipy sums duplicate indices without holding the GIL.
        offsets = np.array([0, chunk.size], dtype=np.int32)
        columns = cast_to_scratch(chunk, np.int32).ravel()
        return np.asarray(csr_array((values, columns, offsets), (1, index_count)).toarray()[0])

    # Each chunk outweighs its result, so that adding the results costs little.
    chunk_values = max(tuning.CHUNK_VALUES, 4 * index_count)
    chunks = make_chunk_slices(indices.shape[-1], prod(indices.shape[:-1]), chunk_values)
    first, *others = map_threads(count_chunk, chunks or [slice(0)], "Counting")
    return reduce(np.add, others, first.astype(np.result_type(first, np.int64), copy=False))


@cache
def _get_ones(length: int) -> Ints:
    return np.ones(length, dtype=np.int32)
