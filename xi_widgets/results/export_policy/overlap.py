"""Coarsens partitions until subtracting one feature's cells from another's isolates no few rows.

A reader can tell from the names that `age ≥ 65` contains `retired`, or that one-hot columns
exclude each other. The difference between such sets is as readable as a cell.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import combinations

import numpy as np

from xi_widgets.results.export_policy.partition import MIN_ROW_COUNT, Partition, RangePartition
from xi_widgets.utils.arrays import Floats, Ints

type CrossTabulator = Callable[[Mapping[int, Partition]], Iterable[Ints]]


def coarsen_overlaps(
    partitions: list[Partition], cross_tabulate: CrossTabulator
) -> list[Partition]:
    """Coarsen `partitions` until no pair, and no set of indicators, isolates a few rows.

    `cross_tabulate` takes partitions by index, and yields each pair's row counts by part, in the
    order of `itertools.combinations`.
    """
    initial, partitions = partitions, list(partitions)
    tables = cross_tabulate(dict(enumerate(initial)))
    for (first, second), initial_table in zip(
        combinations(range(len(initial)), 2), tables, strict=True
    ):
        table = _merge_rows(initial_table, initial[first], partitions[first])
        table = _merge_rows(table.T, initial[second], partitions[second]).T
        partitions[first], partitions[second] = _coarsen_pair(
            partitions[first], partitions[second], table
        )
    binary = {index: each for index, each in enumerate(partitions) if each.part_count == 2}
    for rank in _find_revealing_indicators(len(binary), cross_tabulate(binary)):
        index = list(binary)[rank]
        partitions[index] = partitions[index].merge_part(0, np.zeros(2))
    return partitions


def _merge_rows(table: Ints, fine: Partition, coarse: Partition) -> Ints:
    """Convert a table with one row per part of `fine` to one with a row per part of `coarse`."""
    if coarse is fine:
        return table
    coarse_parts = np.empty(len(table), dtype=np.intp)
    coarse_parts[fine.part_of_atom] = coarse.part_of_atom
    merged = np.zeros((coarse.part_count, table.shape[1]), dtype=np.int64)
    np.add.at(merged, coarse_parts, table)
    return merged


def _coarsen_pair(first: Partition, second: Partition, table: Ints) -> list[Partition]:
    """Merge parts of both partitions until no difference between them has too few rows.

    `table` counts the rows by part of `first` and part of `second`.
    """
    pair = [first, second]
    while True:
        # The finer partition loses less from a merge.
        for axis in sorted((1, 0), key=lambda axis: -pair[axis].part_count):
            by_part = table.T if axis else table
            if difference := _find_small_difference(by_part, pair[1 - axis]):
                merged = pair[axis].merge_part(*difference)
                folded = _merge_rows(by_part, pair[axis], merged)
                pair[axis], table = merged, folded.T if axis else folded
                break
        else:
            return pair


def _find_small_difference(table: Ints, other: Partition) -> tuple[int, Floats] | None:
    """Return the arguments of a `merge_part` that removes a too small difference, or None.

    `table` is (parts, parts of `other`). Each part of `other`, each of its leading runs and
    their complements is compared with the largest union of parts that it contains. A part's
    preference is the fraction of its rows in the compared set.
    """
    inside = table
    if isinstance(other, RangePartition):
        inside = np.hstack([table, table.cumsum(axis=1)])
    part_row_counts = table.sum(axis=1, keepdims=True)
    inside = np.hstack([inside, part_row_counts - inside])
    remainders = inside * (inside < part_row_counts)
    differences = remainders.sum(axis=0)
    is_small = (differences > 0) & (differences < MIN_ROW_COUNT)
    if not is_small.any():
        return None
    column = is_small.argmax()
    return int(remainders[:, column].argmax()), inside[:, column] / part_row_counts[:, 0]


def _find_revealing_indicators(feature_count: int, tables: Iterable[Ints]) -> set[int]:
    """Two-part features to withhold because disjoint parts of them cover all but a few rows."""
    # Part p of feature f has index 2 * f + p.
    row_counts = np.zeros(2 * feature_count, dtype=np.int64)
    is_disjoint = np.zeros((len(row_counts), len(row_counts)), dtype=bool)
    part_slices = [slice(start, start + 2) for start in range(0, len(row_counts), 2)]
    for (first, second), table in zip(combinations(part_slices, 2), tables, strict=True):
        row_counts[first], row_counts[second] = table.sum(axis=1), table.sum(axis=0)
        is_disjoint[first, second], is_disjoint[second, first] = table == 0, table.T == 0
    row_count = row_counts[:2].sum()
    order = np.argsort(-row_counts, stable=True).tolist()
    withheld: set[int] = set()
    for seed in order:
        family: list[int] = []
        for part in [seed, *order]:
            is_new = part // 2 not in withheld | {member // 2 for member in family}
            if is_new and is_disjoint[part, family].all():
                family.append(part)
        if 0 < row_count - row_counts[family].sum() < MIN_ROW_COUNT:
            withheld.add(min(family, key=lambda part: row_counts[part]) // 2)
    return withheld
