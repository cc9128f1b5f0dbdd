"""Detecting a nearest-neighbour model's training rows from the copy that it stores."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy from scipy.sparse import issparse

from xi_widgets.inputs.dependence.keys import hash_rows
from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.training_rows import transform_rows
from xi_widgets.utils.arrays import Array, Ints

# Discrete rows recur in held-out data, but all of them with the same frequencies only by design.
_BUCKET_COUNT = 1 << 16


@dataclass(frozen=True, eq=False)
class StoredRows:
    """The number of training rows in each bucket of row hashes."""

    counts: Ints
    adapter: ModelAdapter

    @classmethod
    def from_adapter(cls, adapter: ModelAdapter) -> Self | None:
        """Read the rows; None unless a scikit-learn neighbours model stores them densely."""
        rows = static.get_attribute(adapter.estimator, "_fit_X", np.ndarray)
        return None if rows is None else cls(_count_hashes(rows), adapter)

    def count_rows(self, batches: Iterable[Callable[[], Any]]) -> Ints:
        """Return the number of rows in each bucket."""
        counts = np.zeros_like(self.counts)
        for create_batch in batches:
            rows = transform_rows(self.adapter, create_batch())
            counts += _count_hashes(rows.toarray() if issparse(rows) else rows)
        return counts

    def matches_training_rows(self, counts: Ints) -> bool:
        """Return whether `counts` are those of the training rows."""
        return np.array_equal(counts, self.counts)


def _count_hashes(rows: Array) -> Ints:
    """Return the rows per bucket. float32 hides the rounding that differs between batch sizes."""
    with np.errstate(over="ignore"):
        hashes = hash_rows(np.asarray(rows, dtype=np.float32).T)
    return np.bincount((hashes % _BUCKET_COUNT).astype(np.intp), minlength=_BUCKET_COUNT)
