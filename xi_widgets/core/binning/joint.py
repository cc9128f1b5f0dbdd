"""Joint cells: the combinations of the cells of several features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import numpy as np

from xi_widgets.core.binning.blocks import Block, DenseBlock
from xi_widgets.core.binning.dispatch import bin_values
from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.binning.grid import build_grid
from xi_widgets.core.binning.ranking import rank_block
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints

MIN_MEAN_ROWS = 20
MAX_VALUES_AS_STRATA = 100


class RankedColumn:
    """One feature, sorted once so that it can be binned at any K."""

    def __init__(self, column: Block, weights: Floats | None) -> None:
        ranking = rank_block(column, weights)
        self._value_counts = ranking.value_counts
        self._row_runs = ranking.assign_cells(np.arange(self._value_counts.offsets[-1])).get_column(
            0
        )
        self._categorical = column.categorical
        self.distinct_count = int(self._value_counts.distinct_counts[0])

    def compute_codes(self, k: int) -> Ints:
        """Return the (row_count,) cell codes at `k`."""
        _, starts = build_grid(
            self._value_counts, lambda run: run, [k], categorical=self._categorical
        )
        runs_per_cell = np.diff(starts, append=self._value_counts.offsets[-1])
        return np.arange(len(starts)).repeat(runs_per_cell).take(self._row_runs)


@dataclass(frozen=True, eq=False)
class JointBlock:
    """Several single-feature blocks that are scored as one feature."""

    members: tuple[Block, ...]
    feature_count = 1

    def take_rows(self, rows: Ints) -> Self:
        return replace(self, members=tuple(member.take_rows(rows) for member in self.members))

    def slice_features(self, start: int, stop: int) -> Self:
        return self

    def bin_jointly(self, k: int, weights: Floats | None) -> DenseBlock:
        """Return the joint cell codes at `k` as a categorical block."""
        codes, _ = compute_joint_codes(
            [RankedColumn(member, weights) for member in self.members], k
        )
        return DenseBlock(codes[None], categorical=True)

    def get_column(self, index: int) -> tuple[Array, Bools]:
        """Return the joint cell codes at the default K as values, and their missing mask."""
        return self.bin_jointly(DEFAULT_K, None).get_column(0)


def iter_decreasing_k(k: int) -> Iterator[int]:
    """Yield `k` down to 2, in steps of 10% above 128 and of 1 from there."""
    yield k
    while k > 2:
        k = k - 1 if k <= 128 else k * 9 // 10
        yield k


def has_enough_rows(row_count: int, occupied_cell_count: Array | int) -> Array | bool:
    """Return whether the occupied cells average at least `MIN_MEAN_ROWS` rows."""
    return row_count >= MIN_MEAN_ROWS * occupied_cell_count


def compute_joint_codes(features: Sequence[RankedColumn], k: int) -> tuple[Ints, int]:
    """Return each row's joint cell code, without gaps, and the K used for `features`."""
    if len(features) == 1:
        return features[0].compute_codes(k), k
    max_k = min(k, max(2, *(column.distinct_count for column in features)))
    return search_joint_k(
        lambda candidate_k: (column.compute_codes(candidate_k) for column in features), max_k
    )


def search_joint_k(iter_codes: Callable[[int], Iterator[Ints]], k: int) -> tuple[Ints, int]:
    """Return the joint codes at the highest K up to `k` with enough rows per cell, and that K.

    `iter_codes(k)` yields each feature's (row_count,) cell codes.
    """
    for candidate_k in iter_decreasing_k(k):
        codes = combine_codes(iter_codes(candidate_k))
        if has_enough_rows(len(codes), int(codes.max()) + 1):
            break
    return codes, candidate_k


def compute_stratum_codes(features: Sequence[RankedColumn], k: int, row_count: int) -> Ints:
    """Return each row's stratum code when conditioning on `features`."""
    if len(features) > 1:
        return compute_joint_codes(features, k)[0]
    return features[0].compute_codes(choose_stratum_k(features[0].distinct_count, k, row_count))


def choose_stratum_k(distinct_count: int, k: int, row_count: int) -> int:
    """Return the K at which a single conditioning feature is binned."""
    if distinct_count <= MAX_VALUES_AS_STRATA:
        return MAX_VALUES_AS_STRATA
    return max(k, ceil(np.cbrt(row_count) - 1e-9))


def combine_codes(features: Iterator[Ints]) -> Ints:
    """Number the combinations of codes that occur, in lexicographic order."""
    codes = next(features).astype(np.int64)
    for next_codes in features:
        combined = codes * (int(next_codes.max()) + 1) + next_codes
        codes = bin_values(combined, len(combined))[0].astype(np.int64)
    return codes
