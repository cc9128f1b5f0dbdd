"""A mergeable estimate of the number of distinct values in a column of integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from xi_widgets.core.counting.backend import IntegerStatistics
from xi_widgets.utils.arrays import Array, Ints


@dataclass(frozen=True, eq=False)
class DistinctSketch:
    """The smallest hashes of the distinct values, with their row counts.

    They are a uniform sample of the distinct values, so their mean row count estimates the rows
    per value. The estimate is exact if no value repeats, or if the sketch holds every value.
    """

    hashes: Array
    row_counts: Ints
    row_count: int
    max_distinct_count: int
    first_value: float
    last_value: float
    is_sorted: bool

    @classmethod
    def from_values(cls, values: Array, capacity: int) -> Self | None:
        """Sketch non-empty, non-missing values. Returns None if any has a fraction."""
        if not all(np.array_equal(part.round(), part) for part in (values[:100], values)):
            return None
        distinct, row_counts = np.unique_counts(values)
        # A partition with missing values stores integers as floats, which must hash equally.
        with np.errstate(invalid="ignore"):
            hashes = pd.util.hash_array(distinct.astype(np.int64))
        kept = np.argpartition(hashes, min(capacity, len(hashes)) - 1)[:capacity]
        is_sorted = bool((values[1:] >= values[:-1]).all())
        first, last = values[[0, -1]].tolist()
        return cls(hashes[kept], row_counts[kept], len(values), len(hashes), first, last, is_sorted)

    @classmethod
    def merge(cls, sketches: Sequence[Self], capacity: int) -> Self:
        """Merge the sketches of consecutive row ranges."""
        hashes, inverse = np.unique_inverse(np.concatenate([s.hashes for s in sketches]))
        row_counts = np.bincount(inverse, np.concatenate([s.row_counts for s in sketches]))
        return cls(
            hashes[:capacity],
            row_counts[:capacity].astype(np.int64),
            sum(sketch.row_count for sketch in sketches),
            sum(sketch.max_distinct_count for sketch in sketches),
            sketches[0].first_value,
            sketches[-1].last_value,
            all(sketch.is_sorted for sketch in sketches)
            and all(a.last_value <= b.first_value for a, b in pairwise(sketches)),
        )

    def get_statistics(self) -> IntegerStatistics:
        """Return the column's `IntegerStatistics`, with an estimated distinct count."""
        estimate = round(self.row_count / self.row_counts.mean())
        distinct_count = min(estimate, self.max_distinct_count)
        return IntegerStatistics(self.row_count, distinct_count, self.is_sorted)
