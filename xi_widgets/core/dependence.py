"""How rows depend on each other, and their partition into nearly independent buckets.

Inference on dependent rows uses only sums by bucket, which add up across Dask partitions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from xi_widgets.utils.arrays import Array, Ints


class DependenceKind(StrEnum):
    """The dependence between rows, and the buckets that it implies."""

    INDEPENDENT = "independent"
    CLUSTERS = "clusters"
    SERIAL = "serial"

    @property
    def bucket_count(self) -> int:
        """The number of buckets, some of which may be empty.

        For clusters it is prime, so that IDs with a common stride still fill every bucket. Serial
        buckets are blocks of consecutive rows; there are fewer, so that they are longer.
        """
        return {"independent": 1, "clusters": 61, "serial": 32}[self]

    @property
    def window_length(self) -> int:
        """The number of consecutive buckets that variance estimates treat as correlated."""
        return 4 if self is DependenceKind.SERIAL else 1


@dataclass(frozen=True, eq=False)
class Dependence:
    """The dependence between rows. Build it with the class methods, or use `INDEPENDENT`.

    Attributes
    ----------
    codes
        (row_count,) cluster codes or time ranks; None for independent rows.
    buckets
        (row_count,) indices below `kind.bucket_count`; None for independent rows. Rows with equal
        `codes` share a bucket.
    """

    kind: DependenceKind
    codes: Ints | None = None
    buckets: Ints | None = None

    @classmethod
    def from_cluster_codes(cls, codes: Ints) -> Self:
        """Build clusters from non-negative codes, which must agree between partitions.

        Consecutive codes fill the buckets evenly. Hashes of the IDs are valid too.
        """
        kind = DependenceKind.CLUSTERS
        return cls(kind, codes, (codes % kind.bucket_count).astype(np.uint8))

    @classmethod
    def from_time_ranks(cls, ranks: Ints, row_count: int) -> Self:
        """Build a series from the number of strictly earlier rows, among `row_count` in all.

        `ranks` may be approximate, and may cover one partition only.
        """
        kind = DependenceKind.SERIAL
        blocks = ranks.astype(np.int64) * kind.bucket_count // row_count
        return cls(kind, ranks, blocks.astype(np.uint8))

    @classmethod
    def from_values(cls, kind: DependenceKind, values: Array) -> Self:
        """Build clusters or a series from the sortable IDs or times of all rows."""
        unique = np.unique_all(values)
        if kind is DependenceKind.CLUSTERS:
            return cls.from_cluster_codes(unique.inverse_indices)
        ranks = np.cumsum(unique.counts) - unique.counts
        return cls.from_time_ranks(ranks[unique.inverse_indices], len(values))

    @property
    def is_independent(self) -> bool:
        return self.kind is DependenceKind.INDEPENDENT

    def compute_cluster_size(self, row_count: int) -> float:
        """Return the mean size of a row's cluster or block, among `row_count` rows in all."""
        codes = self.buckets if self.kind is DependenceKind.SERIAL else self.codes
        assert codes is not None
        counts = np.unique_counts(codes).counts
        # The share of pairs of rows in one cluster is the same in a uniform sample.
        pair_share = np.sum(counts * (counts - 1.0)) / max(len(codes) * (len(codes) - 1), 1)
        return float(1 + pair_share * (row_count - 1))

    def take_rows(self, row_indices: Ints) -> Self:
        """Select these rows as a dataset of their own, assigning the buckets again."""
        return self if self.codes is None else self.from_values(self.kind, self.codes[row_indices])

    def take_encoded_rows(self, row_indices: Ints) -> Self:
        """Select these rows, keeping their codes and buckets."""
        if self.codes is None or self.buckets is None:
            return self
        return replace(self, codes=self.codes[row_indices], buckets=self.buckets[row_indices])

    def append_rows(self, others: Sequence[Self]) -> Self:
        """Return these rows followed by those of `others`, which have the same encoding."""
        if self.is_independent:
            return self
        parts = [self, *others]
        codes: list[Array] = [part.codes for part in parts if part.codes is not None]
        buckets: list[Array] = [part.buckets for part in parts if part.buckets is not None]
        return replace(self, codes=np.concatenate(codes), buckets=np.concatenate(buckets))


INDEPENDENT = Dependence(DependenceKind.INDEPENDENT)
