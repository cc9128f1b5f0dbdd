"""Partitions of the rows whose parts are large enough to publish.

An atom is the smallest set of rows whose sums are known: a category, or the rows between two
adjacent cell edges of any exported K. A part is a union of atoms, and every published cell is a
union of parts, so the difference between two published cells is also a union of parts.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xi_widgets.utils.arrays import Array, Bools, Floats, Ints, compute_offsets, divide_or_zero

MIN_ROW_COUNT = 5
_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class AtomTable:
    """The sizes and bounds of a feature's atoms: the common refinement of its cells at each K.

    `weight_moments` is (atoms, 3): row count, sum of weights and sum of squared weights.

    `low` and `high` are stored values. If `has_missing`, the last atom holds the missing values.
    """

    weight_moments: Floats
    low: Array
    high: Array
    has_missing: bool

    @cached_property
    def row_counts(self) -> Ints:
        return self.weight_moments[:, 0].round().astype(np.int64)

    @property
    def present_count(self) -> int:
        """The number of atoms, excluding that of the missing values."""
        return len(self.weight_moments) - self.has_missing

    def is_shared_value(self, atom: int) -> bool:
        """Whether `atom` is one value that enough rows share for it to be printed."""
        return bool(
            self.low[atom] == self.high[atom] and self.weight_moments[atom, 0] >= MIN_ROW_COUNT
        )


def is_large_enough(weight_moments: Floats, min_row_count: int) -> Bools:
    """Return a mask of the sets whose row count and effective row count reach `min_row_count`.

    The effective count is Kish's, which one dominant weight lowers. A union of sets that pass
    also passes, by the triangle inequality.
    """
    effective_counts = divide_or_zero(weight_moments[..., 1] ** 2, weight_moments[..., 2])
    counts = np.minimum(weight_moments[..., 0], effective_counts)
    return np.asarray(counts >= min_row_count - _ROUNDING_TOLERANCE)


@dataclass(frozen=True, eq=False)
class RangePartition:
    """Parts are runs of adjacent atoms. `starts` holds the first atom of each."""

    atoms: AtomTable
    starts: Ints

    @classmethod
    def from_edges(cls, atoms: AtomTable, edges: Iterable[int], min_row_count: int) -> Self:
        """Accepts each of `edges`, in order of priority, if both new parts are large enough."""
        cumulative = np.vstack([np.zeros(3), atoms.weight_moments.cumsum(axis=0)])
        atom_count, present_count = len(atoms.weight_moments), atoms.present_count
        accepted = [0, atom_count]
        for edge in dict.fromkeys([present_count, *edges]):
            index = bisect_left(accepted, edge)
            if accepted[index] == edge:
                continue
            start, stop = accepted[index - 1], accepted[index]
            # Missing rows in the last range must not count toward hiding that range's bound.
            stops = [edge, stop, stop if edge == present_count else min(stop, present_count)]
            weight_moments = cumulative[stops] - cumulative[[start, edge, edge]]
            if is_large_enough(weight_moments, min_row_count).all():
                accepted.insert(index, edge)
        return cls(atoms, np.array(accepted[:-1]))

    @property
    def part_count(self) -> int:
        return len(self.starts)

    @property
    def part_of_atom(self) -> Ints:
        return (
            np.searchsorted(self.starts, np.arange(len(self.atoms.weight_moments)), side="right")
            - 1
        )

    def snap_edges(self, edges: Ints) -> Ints:
        """The distinct part starts nearest, in rows, to the atom indices `edges`."""
        atoms = self.atoms
        offsets = compute_offsets(atoms.row_counts)
        candidates = np.append(self.starts[self.starts < atoms.present_count], atoms.present_count)
        distances = np.abs(offsets[edges, None] - offsets[candidates])
        return np.intersect1d(self.starts, [0, *candidates[distances.argmin(axis=1)]])

    def merge_part(self, part: int, preference: Floats) -> Self:
        """Merges `part` with the adjacent part that has the higher `preference`."""
        neighbors = [index for index in (part - 1, part + 1) if 0 <= index < self.part_count]
        neighbor = max(neighbors, key=lambda index: preference[index])
        return replace(self, starts=np.delete(self.starts, max(part, neighbor)))


@dataclass(frozen=True, eq=False)
class CategoryPartition:
    """Each atom in `named` is a part. All other atoms form one last part, the pool."""

    named: Ints
    atom_count: int

    @classmethod
    def from_weight_moments(
        cls, weight_moments: Floats, min_row_count: int, max_part_count: int
    ) -> Self:
        """Names the largest atoms, and pools the smallest until the pool is large enough."""
        order = np.argsort(-weight_moments[:, 0], stable=True)
        named = order[is_large_enough(weight_moments[order], min_row_count)]
        if len(weight_moments) > max_part_count:
            named = named[: max_part_count - 1]
        while 0 < len(named) < len(weight_moments):
            if is_large_enough(np.delete(weight_moments, named, axis=0).sum(axis=0), min_row_count):
                break
            named = named[:-1]
        return cls(np.sort(named), len(weight_moments))

    @property
    def pooled_count(self) -> int:
        return self.atom_count - len(self.named)

    @property
    def part_count(self) -> int:
        return len(self.named) + bool(self.pooled_count)

    @cached_property
    def part_of_atom(self) -> Ints:
        parts = np.full(self.atom_count, len(self.named))
        parts[self.named] = np.arange(len(self.named))
        return parts

    def find_pool_majority(self, row_counts: Ints | Floats) -> int | None:
        """Return the pooled atom that holds most of the pool's rows, if it may be printed.

        A pool of all rows, such as that of an identifier, is named after no atom.
        """
        pooled_counts = np.where(self.part_of_atom == len(self.named), row_counts, 0)
        atom = int(pooled_counts.argmax())
        is_majority = 2 * pooled_counts[atom] > pooled_counts.sum()
        is_printable = len(self.named) > 0 and pooled_counts[atom] >= MIN_ROW_COUNT
        return atom if is_majority and is_printable else None

    def merge_part(self, part: int, preference: Floats) -> Self:
        """Moves `part` to the pool; if it would be alone there, with the most preferred part."""
        merged = {part}
        if part == len(self.named) or not self.pooled_count:
            others = np.delete(np.arange(self.part_count), part)
            merged.add(int(others[preference[others].argmax()]))
        return replace(self, named=np.delete(self.named, list(merged - {len(self.named)})))


type Partition = RangePartition | CategoryPartition
