"""Copying and normalising class probabilities in one pass."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.utils.arrays import Array, Floats, Ints
from xi_widgets.utils.parallel import map_chunks

_SUM_TOLERANCE = 1e-12
# Larger products would start BLAS threads, which compete with the worker threads.
_MAX_BLAS_VALUES = 1 << 17


@dataclass(frozen=True, eq=False)
class Probabilities:
    """(row_count, class_count) non-negative `values` whose rows sum to 1.

    The minimum and the row sum furthest from 1 describe the input before normalisation, for the
    caller to validate.
    """

    values: Floats
    min_input_value: float
    worst_row_sum: float

    @classmethod
    def from_array(cls, probabilities: Array) -> Self:
        """Copy `probabilities`, clip them at 0 and normalise each row."""
        row_count, class_count = probabilities.shape
        values = np.empty((row_count, class_count))

        @np.errstate(all="ignore")
        def copy_chunk(chunk: slice) -> list[float]:
            chunk_values = values[chunk]
            chunk_values[:] = probabilities[chunk]
            sums = _sum_rows(chunk_values)
            min_value, *sum_range = chunk_values.min(), sums.min(), sums.max()
            if min_value < 0 or max(abs(bound - 1) for bound in sum_range) > _SUM_TOLERANCE:
                _normalise_rows(chunk_values.T)
            return [min_value, *sum_range]

        extremes = map_chunks(copy_chunk, row_count, class_count)
        min_value, sums = np.hsplit(np.array(extremes), [1])
        return cls(values, min_value.min(), sums.flat[np.abs(sums - 1).argmax()])


def argmax_classes(proba: Floats) -> Ints:
    """Return each row's most probable class, the first in a tie."""
    row_count, class_count = proba.shape
    result = np.empty(row_count, dtype=np.min_scalar_type(class_count))

    def find_argmax(chunk: slice) -> None:
        result[chunk] = proba[chunk].argmax(axis=1)

    map_chunks(find_argmax, row_count, class_count)
    return result


def _sum_rows(proba: Floats) -> Floats:
    """Sum each row with single-threaded BLAS, twice as fast as einsum on a chunk."""
    row_count, class_count = proba.shape
    batch_rows = max(1, _MAX_BLAS_VALUES // class_count**2)
    batched_row_count = row_count - row_count % batch_rows
    batches = proba[:batched_row_count].reshape(-1, batch_rows, class_count)
    ones = np.ones(class_count)
    return np.concatenate([batches @ ones, proba[batched_row_count:] @ ones], axis=None)


def _normalise_rows(by_class: Floats) -> None:
    """Normalise in place. Valid rows are unchanged, so equal rows stay equal across chunks."""
    np.maximum(by_class, 0, out=by_class)
    sums = by_class.sum(axis=0)
    by_class /= np.where(np.abs(sums - 1) > _SUM_TOLERANCE, sums, 1)
