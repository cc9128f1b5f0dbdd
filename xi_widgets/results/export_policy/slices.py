"""The cells from which an exported page builds slices, and the slices that it may publish."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from xi_widgets.results.export_policy.features import PublishedCells
from xi_widgets.results.export_policy.partition import (
    CategoryPartition,
    Partition,
    is_large_enough,
)
from xi_widgets.results.slices.cells import SLICE_K, SliceCells
from xi_widgets.results.slices.conditions import Condition, PublishedCondition, format_membership
from xi_widgets.utils.arrays import Bools, Floats, Ints


def compute_part_codes(cells: PublishedCells, partition: Partition) -> Ints:
    """Return each row's part of `partition`. Requires the rows in memory."""
    backend = cells.dataset.backend
    mapping = cells.create_code_mapping(partition)
    return mapping.compute_codes(partial(backend.get_cell_codes, cells.k), backend.get_column)


def build_published_slice_cells(cells: PublishedCells, name: Hashable) -> SliceCells:
    """Return the cells that the page publishes at its largest K up to `SLICE_K`."""
    partition, atoms = cells.partition, cells.atoms
    k = max(k for k in cells.edges if k <= SLICE_K)
    if isinstance(partition, CategoryPartition):
        names = cells.get_cells(k)[0]

        def describe_set(is_selected: Bools) -> Condition:
            selected = [names[part] for part in np.flatnonzero(is_selected)]
            return PublishedCondition(name, format_membership(selected))

        is_named = np.arange(partition.part_count) < len(partition.named)
        return SliceCells(compute_part_codes(cells, partition), False, is_named, describe_set)
    partition = replace(partition, starts=partition.snap_edges(cells.edges[k][:-1]))
    edges = np.append(partition.starts, len(atoms.weight_moments))

    def describe_run(is_selected: Bools) -> Condition:
        first, last = np.flatnonzero(is_selected)[[0, -1]]
        text = cells.bounds.format_ranges(edges[[first, last + 1]])[0]
        return PublishedCondition(name, text if text[0] in "≤≥" else f"is {text}")

    return SliceCells(
        compute_part_codes(cells, partition),
        bool(partition.starts[-1] == atoms.present_count),
        np.ones(partition.part_count, dtype=bool),
        describe_run,
    )


def select_publishable_masks(
    masks: Sequence[Bools],
    is_included: Bools,
    part_codes: Sequence[Ints],
    weights: Floats | None,
    min_row_count: int,
) -> list[int]:
    """Return the indices of the `masks` from which subtraction isolates no small set of rows.

    The published sets are each feature's parts, split by the masks accepted so far. A mask must
    equal the nearest union of such sets, or differ from it by enough rows. That must hold among all
    rows, and among those on which the metric is defined (`is_included`).
    """
    row_weights = np.ones(len(is_included)) if weights is None else weights
    row_sets: list[Ints | slice] = [slice(None)]
    if not is_included.all():
        row_sets.append(np.flatnonzero(is_included))
    regions = np.zeros(len(is_included), np.intp)

    def is_safe(mask: Bools, codes: Ints, rows: Ints | slice) -> bool:
        codes, mask = codes[rows], mask[rows]
        is_majority = 2 * np.bincount(codes, mask) > np.bincount(codes)
        differing = row_weights[rows].compress(is_majority.take(codes) != mask)
        weight_moments = np.array([len(differing), differing.sum(), np.sum(differing**2)])
        return not len(differing) or bool(is_large_enough(weight_moments, min_row_count))

    accepted: list[int] = []
    for index, mask in enumerate(masks):
        region_count = regions.max() + 1
        if all(
            is_safe(mask, codes, rows)
            for parts in [np.zeros_like(regions), *part_codes]
            for codes in (parts, parts.astype(np.intp) * region_count + regions)
            for rows in row_sets
        ):
            accepted.append(index)
            regions = np.unique_inverse(2 * regions + mask).inverse_indices
    return accepted
