"""The distributions that an exported drift page may hold.

The page shows each table's rows apart, so the export policy's partitions are coarsened until they
hold for each table alone as well as for both together.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.results.drift.shifts import ColumnShifts
from xi_widgets.results.export_policy.features import PublishedCells, build_published_cells
from xi_widgets.results.export_policy.overlap import coarsen_overlaps
from xi_widgets.results.export_policy.partition import MIN_ROW_COUNT, Partition, is_large_enough
from xi_widgets.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class PublishedDistribution:
    """One column's distribution in both tables, over cells that an export may show.

    `shares` is (cell_count, 2): the reference's and the current table's share in each cell.
    """

    names: list[str]
    shares: Floats


def publish_distributions(
    columns: Sequence[tuple[ColumnShifts, int]],
) -> list[PublishedDistribution]:
    """Return the distribution of each (shifts, column index), coarsened for an exported page.

    All `columns` must have the same rows.
    """
    context, start = columns[0][0].context, columns[0][0].reference_count
    k, weights = context.settings.k, context.targets.weights
    weights = np.ones(context.row_count) if weights is None else weights
    cells = [build_published_cells(s.context, [i], [k], MIN_ROW_COUNT)[0] for s, i in columns]
    atoms = [_find_row_atoms(each) for each in cells]
    sides = slice(start), slice(start, None)

    def sum_moments(indices: Ints, count: int) -> Floats:
        """Return the (side, count, 3) row counts, weights and squared weights."""
        sums = [
            [np.bincount(indices[rows], weights[rows] ** power, count) for power in range(3)]
            for rows in sides
        ]
        return np.transpose(sums, (0, 2, 1))

    def merge_small_parts(partition: Partition, row_atoms: Ints) -> Partition:
        while partition.part_count > 1:
            moments = sum_moments(partition.part_of_atom[row_atoms], partition.part_count)
            is_small = (moments[..., 0] > 0) & ~is_large_enough(moments, MIN_ROW_COUNT)
            if not is_small.any():
                break
            side, part = np.argwhere(is_small)[0]
            # The smallest part that has rows of that table, so that little detail is lost.
            preference = (moments[side, :, 0] > 0) / (1 + moments[..., 0].sum(axis=0))
            partition = partition.merge_part(int(part), preference)
        return partition

    def cross_tabulate(rows: slice, partitions: Mapping[int, Partition]) -> Iterator[Ints]:
        coded = [(p.part_of_atom[atoms[i][rows]], p.part_count) for i, p in partitions.items()]
        for (first, first_count), (second, second_count) in combinations(coded, 2):
            counts = np.bincount(
                first * second_count + second, minlength=first_count * second_count
            )
            yield counts.reshape(first_count, second_count)

    partitions, part_count = [each.partition for each in cells], 0
    while part_count != (part_count := sum(partition.part_count for partition in partitions)):
        partitions = list(map(merge_small_parts, partitions, atoms, strict=True))
        for rows in (*sides, slice(None)):
            partitions = coarsen_overlaps(partitions, partial(cross_tabulate, rows))

    distributions = []
    for each, partition, row_atoms in zip(cells, partitions, atoms, strict=True):
        names, cell_of_atom = replace(each, partition=partition).get_cells(k)
        table = sum_moments(cell_of_atom[row_atoms], len(names))[..., 1].T
        distributions.append(PublishedDistribution(names, table / table.sum(axis=0)))
    return distributions


def _find_row_atoms(cells: PublishedCells) -> Ints:
    """Return each row's index in `cells.atoms`."""
    backend, atoms = cells.dataset.backend, cells.atoms
    assert isinstance(backend, MemoryBackend)
    values, missing = backend.get_member_columns([cells.feature])[0].get_column(0)
    indices = np.searchsorted(atoms.low[1 : atoms.present_count], values, side="right")
    return np.where(missing, atoms.present_count, indices)
