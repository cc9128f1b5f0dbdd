"""The published form of the model's outcomes.

Every count that follows from a published confusion matrix, from the difference between two of
them, or from the rates in a feature's cell, is either 0 or at least `MIN_ROW_COUNT`.
"""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from xi_widgets.results.export_policy.features import PublishedCells
from xi_widgets.results.export_policy.partition import (
    MIN_ROW_COUNT,
    Partition,
    RangePartition,
    is_large_enough,
)
from xi_widgets.results.performance.outcomes import THRESHOLDS
from xi_widgets.utils.arrays import Bools, Floats, Ints


def is_publishable(weight_moments: Floats) -> Bools:
    """Return a mask of the sets that are empty or have `MIN_ROW_COUNT` effective rows or more."""
    return (weight_moments[..., 0] == 0) | is_large_enough(weight_moments, MIN_ROW_COUNT)


def select_score_edges(weight_moments: Floats) -> list[int]:
    """Return the bins of a `ScoreTable` at which a published range of scores starts.

    Thresholds are tried from 0.5 outward, round ones first. One is accepted if every outcome is
    publishable on both sides of it, up to the adjacent accepted thresholds.
    """
    accepted = [0, len(weight_moments)]
    for threshold in sorted(THRESHOLDS, key=lambda t: (round(t, 1) != t, abs(t - 0.5))):
        edge = THRESHOLDS.index(threshold) + 1
        index = bisect_left(accepted, edge)
        parts = np.split(
            weight_moments[accepted[index - 1] : accepted[index]], [edge - accepted[index - 1]]
        )
        if all(is_publishable(part.sum(axis=0)).all() for part in parts):
            accepted.insert(index, edge)
    return accepted[:-1]


def find_withheld_entries(weight_moments: Floats) -> Bools:
    """Mask the entries of a confusion matrix that are too small, and enough others to hide them.

    Row and column totals are known from the profiles. Each row and column therefore withholds
    either nothing, or several entries whose sum is publishable.
    """
    is_withheld = ~is_publishable(weight_moments)
    row_counts = weight_moments[..., 0]
    while True:
        withheld_count = is_withheld.sum()
        for axes in ((0, 1), (1, 0)):
            lines = (a.transpose(*axes, *range(2, a.ndim)) for a in (is_withheld, weight_moments))
            for line_mask, line_moments in zip(*lines, strict=True):
                is_exposed = line_mask.sum() == 1 or not is_publishable(
                    line_moments[line_mask].sum(axis=0)
                )
                if is_exposed:
                    line_mask[np.where(line_mask, np.inf, line_moments[:, 0]).argmin()] = True
        if is_withheld.sum() == withheld_count:
            # Withholding the zeros too keeps a withheld entry from implying that it has rows.
            return np.asarray(is_withheld | (is_withheld.any() & (row_counts == 0)))


def merge_outcome_cells(cells: PublishedCells, outcomes: Floats) -> tuple[list[str], Ints] | None:
    """Merge the exact cells at `cells.k` into unions of parts whose `outcomes` are publishable.

    Returns the names of the merged cells and each exact cell's index among them, or None if even
    the outcomes of all rows are too few.
    """
    first_atoms = cells.edges[cells.k][:-1]
    partition: Partition = cells.partition
    if isinstance(partition, RangePartition):
        partition = replace(partition, starts=np.intersect1d(partition.starts, first_atoms))
    while True:
        part_of_cell = partition.part_of_atom[first_atoms]
        sums = np.zeros((partition.part_count, *outcomes.shape[1:]))
        np.add.at(sums, part_of_cell, outcomes)
        is_exposed, row_counts = ~is_publishable(sums).all(axis=1), sums[..., 0].sum(axis=1)
        if not is_exposed.any():
            break
        if partition.part_count == 1:
            return None
        smallest = int(np.where(is_exposed, row_counts, np.inf).argmin())
        partition = partition.merge_part(smallest, -row_counts)
    if isinstance(partition, RangePartition):
        edges = np.append(partition.starts, len(cells.atoms.weight_moments))
        return cells.bounds.format_ranges(edges), part_of_cell
    return replace(cells, partition=partition).get_cells(cells.k)[0], part_of_cell
