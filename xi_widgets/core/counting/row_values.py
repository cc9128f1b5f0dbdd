"""The per-row values that are summed within cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np
lazy from scipy.sparse import coo_array, csc_array

from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Floats, Ints, make_chunk_slices
from xi_widgets.utils.histogram import count_indices
from xi_widgets.utils.parallel import map_chunks, map_threads


@dataclass(frozen=True, eq=False)
class RowValues:
    """One class code or one vector of class values per row, with optional (row_count,) weights.

    `values` is (row_count,) class codes, (row_count, class_count) vectors, or (row_count,)
    indices into a table of unique vectors.
    """

    values: Array
    class_count: int
    weights: Floats | None = None
    unique_vectors: Floats | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_labels(self) -> bool:
        """Whether the rows hold class codes, not vectors."""
        return self.values.ndim == 1 and self.unique_vectors is None

    def take_rows(self, row_indices: Ints | slice) -> Self:
        weights = None if self.weights is None else self.weights[row_indices]
        values = (
            self.values[row_indices]
            if isinstance(row_indices, slice)
            else self.values.take(row_indices, axis=0)
        )
        return replace(self, values=values, weights=weights)

    def to_one_vs_rest(self, label: int) -> Self:
        """Return two-class values: class `label`, and all other classes combined."""
        if self.is_labels:
            return replace(self, values=(self.values != label).view(np.uint8), class_count=2)
        return self.map_vectors(lambda vectors: collapse_one_vs_rest(vectors, label))

    def map_vectors(self, transform: Callable[[Floats], Floats]) -> Self:
        """Return a copy with `transform` applied to the vectors. Not valid for class codes."""
        if self.unique_vectors is None:
            values = transform(self.values)
            return replace(self, values=values, class_count=values.shape[1])
        unique_vectors = transform(self.unique_vectors)
        return replace(self, unique_vectors=unique_vectors, class_count=unique_vectors.shape[1])

    def aggregate_vectors(self, row_weights: Floats | None) -> tuple[Floats, Floats]:
        """Return representative vectors, and the sum of `row_weights` (default 1) for each."""
        unique_vectors = np.eye(self.class_count) if self.is_labels else self.unique_vectors
        if unique_vectors is None or (len(unique_vectors) > len(self) and not self.is_labels):
            return self.to_vectors(), np.ones(len(self)) if row_weights is None else row_weights
        return unique_vectors, RowValues(
            self.values, len(unique_vectors), row_weights
        ).compute_totals()

    def to_vectors(self) -> Floats:
        """Return the unweighted (row_count, class_count) vectors, one-hot for class codes."""
        if not self.is_labels:
            return (
                self.values
                if self.unique_vectors is None
                else self.unique_vectors.take(self.values, axis=0)
            )
        vectors = np.zeros((len(self), self.class_count))
        vectors[np.arange(len(self)), self.values] = 1
        return vectors

    def iterate_classes(self) -> Iterator[Floats]:
        """Yield each class's unweighted (row_count,) values. Not valid for class codes."""
        if self.unique_vectors is None:
            return iter(self.values.T)
        indices = self.values.astype(np.intp)
        return (column.take(indices) for column in self.unique_vectors.T)

    def to_weighted_vectors(self) -> Floats:
        return (
            self.to_vectors() if self.weights is None else self.to_vectors() * self.weights[:, None]
        )

    def compute_totals(self) -> Floats:
        """Return the (class_count,) weighted sum over all rows."""
        if self.unique_vectors is not None:
            return np.asarray(np.einsum("rc,r->c", *self.aggregate_vectors(self.weights)))

        def sum_chunk(row_indices: slice) -> Array:
            chunk = self.take_rows(row_indices)
            if self.is_labels:
                return np.bincount(chunk.values, chunk.weights, self.class_count)
            return np.asarray(np.einsum("rc->c", chunk.to_weighted_vectors()))

        chunks = map_chunks(sum_chunk, len(self), 1 if self.is_labels else self.class_count)
        return sum(chunks, np.zeros(self.class_count))

    def sum_by_code(self, codes: Ints, code_count: int, row_indices: Ints | None = None) -> Floats:
        """Return the (code_count, class_count) weighted sums of the rows with each code.

        `codes` is (row_count,), or (feature_count, row_count) for one code per feature.
        With `row_indices`, `codes` refers to those rows only, which may repeat.
        """
        if (
            self.unique_vectors is not None
            and code_count * len(self.unique_vectors) <= 2 * codes.size
        ):
            vector_indices = RowValues(self.values, len(self.unique_vectors), self.weights)
            table = vector_indices.sum_by_code(codes, code_count, row_indices)
            # A matrix product would start BLAS threads, which compete with the worker threads.
            return np.asarray(np.vecdot(table[:, None], self.unique_vectors.T.copy()))
        codes_per_row = prod(codes.shape[:-1])
        chunk_values = max(tuning.CHUNK_VALUES, 4 * code_count * self.class_count)
        # Chunks of equal length end together on their threads.
        chunk_count = max(1, len(make_chunk_slices(len(self), codes_per_row, chunk_values)))
        chunks = make_chunk_slices(len(self), 1, -(-len(self) // chunk_count))
        if row_indices is None and len(chunks) > 1:
            chunk_sums = map_threads(
                lambda chunk: self.take_rows(chunk).sum_by_code(codes[..., chunk], code_count),
                chunks,
                "Counting",
            )
            return sum(chunk_sums[1:], chunk_sums[0])
        weights = (
            self.weights
            if self.weights is None or row_indices is None
            else self.weights[row_indices]
        )
        if self.is_labels:
            return self._count_labels(codes, code_count, row_indices, weights)
        return self._sum_vectors(codes, code_count, row_indices, weights)

    def _count_labels(
        self, codes: Ints, code_count: int, row_indices: Ints | None, weights: Floats | None
    ) -> Floats:
        """Return `sum_by_code` for class codes, by a histogram of (code, class) pairs."""
        entry_count = code_count * self.class_count
        flat_indices: Array = codes
        if self.class_count > 1:
            index_dtype = np.uint16 if entry_count < 1 << 16 else np.int32
            flat_indices = np.multiply(codes, self.class_count, dtype=index_dtype, casting="unsafe")
            np.add(
                flat_indices,
                self.values if row_indices is None else self.values[row_indices],
                out=flat_indices,
                casting="unsafe",
            )
        if weights is None and entry_count > flat_indices.size:
            weights = np.ones(flat_indices.shape[-1])  # Float counts avoid copying a large table.
        sums = count_indices(flat_indices, weights, entry_count)
        return sums.astype(np.float64, copy=False).reshape(code_count, self.class_count)

    def _sum_vectors(
        self, codes: Ints, code_count: int, row_indices: Ints | None, weights: Floats | None
    ) -> Floats:
        """Return `sum_by_code` for vectors, by a product with a sparse membership matrix."""
        codes_per_row = prod(codes.shape[:-1])
        entries = np.ones(codes.size) if weights is None else weights.repeat(codes_per_row)
        flat_codes = codes.T.astype(np.int32, order="C").ravel()
        vectors = self.values
        if self.unique_vectors is not None:
            vector_indices = self.values if row_indices is None else self.values[row_indices]
            vectors, row_indices = self.unique_vectors, np.broadcast_to(vector_indices, codes.shape)
        if row_indices is None:
            starts = np.arange(0, len(flat_codes) + 1, codes_per_row, dtype=np.int32)
            membership = csc_array((entries, flat_codes, starts), (code_count, len(vectors)))
        else:
            membership = coo_array(
                (entries, (flat_codes, row_indices.T.ravel())), (code_count, len(vectors))
            )
        return np.reshape(membership @ vectors, (code_count, self.class_count))


def collapse_one_vs_rest(table: Floats, label: int) -> Floats:
    """Reduce the last axis to two entries: class `label`, and the sum of the others."""
    other_mask = np.ones(table.shape[-1])
    other_mask[label] = 0
    return np.stack([table[..., label], np.einsum("...c,c->...", table, other_mask)], axis=-1)
