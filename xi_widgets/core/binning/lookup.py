"""Indexing and searching on long arrays, in cache-sized chunks."""

import numpy as np

from xi_widgets.core.binning.bucket_mapper import (
    MAX_BUCKETS,
    MIN_BUCKETS,
    BucketMapper,
)
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Ints
from xi_widgets.utils.parallel import map_chunks
from xi_widgets.utils.scratch import cast_to_scratch, get_scratch_array


def take_chunked(table: Array, indices: Ints) -> Array:
    """Return `table[indices]`, converting only one chunk of `indices` to intp at a time."""
    result = np.empty(indices.shape, dtype=table.dtype)
    flat_input, out = indices.ravel(), result.ravel()

    def take_chunk(chunk: slice) -> None:
        table.take(cast_to_scratch(flat_input[chunk], np.intp), out=out[chunk], mode="clip")

    map_chunks(take_chunk, indices.size)
    return result


def find_code_indices(code: int, codes: Ints) -> Ints:
    """Return `np.flatnonzero(codes == code)`, computed in parallel chunks."""
    flat_input = codes.ravel()
    return np.concatenate(
        map_chunks(
            lambda chunk: np.flatnonzero(flat_input[chunk] == code) + chunk.start, flat_input.size
        )
    )


def search_edges(edges: Array, values: Array) -> Ints:
    """Return `np.searchsorted(edges, values, 'right')`, searching only buckets with an edge."""
    code_dtype = np.min_scalar_type(len(edges) + 1)
    if (
        values.dtype.kind in "iu"
        and values.min() >= 0
        and (max_value := values.max()) < len(values)
    ):
        edge_counts = np.searchsorted(edges, np.arange(int(max_value) + 1), side="right")
        return take_chunked(edge_counts.astype(code_dtype), values)
    bucket_count = min(len(values) // tuning.MIN_ROWS_PER_BUCKET, MAX_BUCKETS)
    if bucket_count < 4 * len(edges) + MIN_BUCKETS or not len(edges):
        return np.searchsorted(edges, values, side="right")
    mapper = BucketMapper.fit(values[None], bucket_count)
    edges_before = np.searchsorted(
        mapper.transform(edges[None])[0], np.arange(bucket_count + 1)
    ).astype(code_dtype)
    edges_within = np.diff(edges_before)
    unresolved = len(edges) + 1
    bucket_results = np.where(edges_within > 0, unresolved, edges_before[:-1])
    result = np.empty(len(values), dtype=code_dtype)

    def search_chunk(chunk: slice) -> None:
        bucket, out = mapper.transform(values[None, chunk])[0], result[chunk]
        bucket_results.take(cast_to_scratch(bucket, np.intp), out=out, mode="clip")
        selected = np.flatnonzero(np.equal(out, unresolved, out=get_scratch_array(out.shape, bool)))
        bucket, selected_values = bucket[selected].astype(np.intp), values[chunk][selected]
        first_edge = edges_before[bucket].astype(np.intp)
        # With ties, most values are in a bucket with one edge, which needs one comparison.
        out[selected] = first_edge + ~(selected_values < edges[first_edge])
        multi_edge = np.flatnonzero(edges_within[bucket] > 1)
        out[selected[multi_edge]] = np.searchsorted(
            edges, selected_values[multi_edge], side="right"
        )

    map_chunks(search_chunk, len(values), 2)
    return result
