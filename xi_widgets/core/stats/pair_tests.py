"""Conditional permutation tests of a pair's second feature within the cells of its first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
lazy from scipy.special import chdtrc

from xi_widgets.core.counting.pair_tables import PairSample, PairTables
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.design_effect import compute_design_effect
from xi_widgets.core.stats.permutation_tests import StratumTable, compute_permutation_p_values
from xi_widgets.core.stats.standardization import standardize_target
from xi_widgets.utils.arrays import (
    Bools,
    Floats,
    Ints,
    compute_offsets,
    divide_or_zero,
    expand_offsets,
    select_groups,
    sum_groups,
    sum_last_axis,
)

# From this expected count, Pearson's statistic is χ² under permutation, far into the tail.
_MIN_EXPECTED_COUNT = 10
# Leaving out a feature's smallest cells bounds the work, and costs power but not level.
MAX_STRATA = 256


def compute_gain_p_values(parts: Sequence[PairSample], tested: Bools, *, ordered: bool) -> Floats:
    """Return each pair's p-value under permutation within the first feature's cells.

    Pairs that are not `tested` get 1. The first table of each part is tested. With weights, the
    last two are those of the labels, with weights and with squared weights.
    """
    p = np.ones(len(tested))
    first, row_values = parts[0].pair_tables.pairs.first, parts[0].row_values[0]
    if _is_pearson_statistic(row_values, ordered):
        statistic, degrees, sparse = np.sum(
            [_compute_pearson_statistics(part.pair_tables) for part in parts], axis=0
        )
        dense = tested & (sparse == 0) & (degrees > 0)
        p[dense] = chdtrc(degrees[dense], np.maximum(statistic[dense], 0))
        tested = tested & (sparse > 0)
    for feature in np.unique(first[tested]):
        pair_indices = np.flatnonzero(tested & (first == feature))
        stratum_sizes = [np.bincount(part.codes[feature]) for part in parts]
        largest = np.zeros(sum(map(len, stratum_sizes)), dtype=bool)
        largest[np.argsort(-np.concatenate(stratum_sizes), stable=True)[:MAX_STRATA]] = True
        kept_masks = np.split(
            largest, np.cumsum([len(row_counts) for row_counts in stratum_sizes[:-1]], dtype=int)
        )
        strata = [
            *_iterate_strata(part, pair_indices, np.flatnonzero(keep & (row_counts > 1)), ordered)
            for part, row_counts, keep in zip(parts, stratum_sizes, kept_masks, strict=True)
        ]
        if strata:
            p[pair_indices] = compute_permutation_p_values(strata)
    return p


def _compute_pearson_statistics(pair_tables: PairTables) -> Floats:
    """Return (3, pairs): χ², its degrees of freedom, and the number of too sparse strata."""
    table, row_counts = pair_tables.tables[0], pair_tables.row_counts
    is_stratum_start = np.diff(pair_tables.first_cells, prepend=-1) != 0
    is_stratum_start[pair_tables.offsets[:-1]] = True
    strata = np.append(np.flatnonzero(is_stratum_start), len(row_counts))
    strata_of_pairs = np.searchsorted(strata, pair_tables.offsets)
    totals = sum_groups(table, strata)
    sizes = sum_last_axis(totals)
    inverse = divide_or_zero(sizes[:, None], totals)
    terms = (
        np.einsum("kc,kc,kc->k", table, table, inverse.repeat(np.diff(strata), axis=0)) / row_counts
    )
    degrees = (np.diff(strata) - 1) * (np.count_nonzero(totals, axis=1) - 1)
    min_expected = np.minimum.reduceat(row_counts, strata[:-1]) / inverse.max(axis=1)
    sparse = (degrees > 0) & (min_expected < _MIN_EXPECTED_COUNT)
    by_stratum = np.column_stack([sum_groups(terms - row_counts, strata), degrees, sparse])
    return sum_groups(by_stratum, strata_of_pairs).T


def _iterate_strata(
    part: PairSample, pair_indices: Ints, kept: Ints, ordered: bool
) -> Iterator[StratumTable]:
    """For pairs that share their first feature, yield the table within each `kept` cell of it."""
    pair_tables = part.pair_tables
    cells, offsets = select_groups(pair_tables.offsets, pair_indices)
    stratum = pair_tables.first_cells[cells]
    by_stratum = np.argsort(stratum, stable=True)
    cells, pair = cells[by_stratum], expand_offsets(offsets)[by_stratum]
    cell_offsets = compute_offsets(np.bincount(stratum))
    pair_index = int(pair_indices[0])
    first_feature = int(pair_tables.pairs.first[pair_index])
    cell_of_row = part.codes[first_feature]
    rows = np.argsort(cell_of_row, stable=True)
    sizes = np.bincount(cell_of_row)
    row_offsets = compute_offsets(sizes)
    for index in kept:
        stratum_slice = slice(*cell_offsets[index : index + 2])
        table, cell_row_counts = (
            pair_tables.tables[0][cells[stratum_slice]],
            pair_tables.row_counts[cells[stratum_slice]],
        )
        starts = np.searchsorted(pair[stratum_slice], np.arange(len(pair_indices) + 1))
        totals = table[: starts[1]].sum(axis=0)
        sample = rows[slice(*row_offsets[index : index + 2])]
        stratum_values, row_count = (
            part.row_values[0].take_rows(sample),
            int(cell_row_counts[: starts[1]].sum()),
        )
        class_totals = (
            totals
            if _is_pearson_statistic(stratum_values, ordered)
            else stratum_values.compute_totals()
        )
        if len(table) == len(pair_indices) or np.count_nonzero(class_totals) < 2:
            continue
        tables = StratumTable(
            starts,
            cell_row_counts,
            table,
            standardize_target(stratum_values, totals, row_count, ordered=ordered),
        )
        if stratum_values.weights is not None:
            sums = (
                pair_tables.tables[table_index][cells[stratum_slice]] for table_index in (-2, -1)
            )
            inflation = compute_design_effect(
                part.row_values[-2].take_rows(sample),
                starts,
                cell_row_counts,
                *sums,
                ordered=ordered,
            )
            tables = replace(tables, inflation=inflation)
        yield tables


def _is_pearson_statistic(row_values: RowValues, ordered: bool) -> bool:
    """Return whether the permutation statistic reduces to Pearson's χ²."""
    return row_values.is_labels and row_values.weights is None and not ordered
