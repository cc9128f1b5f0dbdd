"""The rows divided into a cell and its complement, whose label draws are independent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xi_widgets.core.stats.label_noise import CellSizes
from xi_widgets.utils.arrays import (
    Bools,
    Floats,
    divide_or_zero,
    expand_offsets,
    sum_groups,
    sum_last_axis,
)

# The tolerance keeps rounding error from choosing the side of a cell with half the weight.
_MAX_SMALL_SHARE = 0.5 + 1e-9


@dataclass(frozen=True, eq=False)
class Side:
    """One side of each split: the mean and variance of its class shares, as (cells, classes).

    `row_counts` and Kish's `design_effect` of the weights are (cells, 1).
    """

    mean: Floats
    variance: Floats
    row_counts: Floats
    design_effect: Floats

    @classmethod
    def from_sums(cls, sums: Floats, class_count: int) -> Self:
        """Build it from columns of class sums, their variances, the row count and Σ w²."""
        scale = divide_or_zero(1, sum_last_axis(sums[:, :class_count]))[:, None]
        row_counts, squared_weights = sums[:, -2:-1].clip(1), sums[:, -1:]
        return cls(
            sums[:, :class_count] * scale,
            sums[:, class_count:-2] * scale**2,
            row_counts,
            (squared_weights * row_counts * scale**2).clip(1),
        )

    @property
    def trials(self) -> Floats:
        """By cell, the number of independent labels whose mean has the same total variance."""
        label_variance = 1 - sum_last_axis(self.mean**2)
        return np.asarray((label_variance / (sum_last_axis(self.variance) + 1e-24)).clip(1))

    def select(self, cells: Bools, classes: Bools) -> Self:
        """Return a copy with only the entries in the boolean masks `cells` and `classes`."""
        return replace(
            self,
            mean=self.mean[cells][:, classes],
            variance=self.variance[cells][:, classes],
            row_counts=self.row_counts[cells],
            design_effect=self.design_effect[cells],
        )


@dataclass(frozen=True, eq=False)
class CellSplit:
    """Each cell and its complement. `cell_share` is the cell's (cells, 1) share of the weight.

    The side with less weight is `small`. Its class shares may need a discrete distribution, while
    those of `large` are close to normal.
    """

    small: Side
    large: Side
    cell_share: Floats

    @classmethod
    def from_sums(cls, sums: Floats, totals: Floats, class_count: int) -> Self:
        """Build it from `sums` as in `Side.from_sums`, and their totals over each feature."""
        small, large = sums.copy(), (totals - sums).clip(0)
        cell_share = divide_or_zero(*(sum_last_axis(s[:, :class_count]) for s in (sums, totals)))
        is_large = cell_share > _MAX_SMALL_SHARE
        small[is_large], large[is_large] = large[is_large], small[is_large]
        return cls(
            Side.from_sums(small, class_count),
            Side.from_sums(large, class_count),
            cell_share[:, None],
        )

    @property
    def distributions(self) -> tuple[Floats, Floats]:
        """The mean overall distribution p, and the cell's mean distribution q."""
        return combine_sides(self.small.mean, self.large.mean, self.cell_share)

    @property
    def deviation_variance(self) -> Floats:
        """The variance of q − p."""
        return (1 - self.cell_share) ** 2 * (self.small.variance + self.large.variance)

    def select(self, cells: Bools, classes: Bools) -> Self:
        """Return a copy with only the entries in the boolean masks `cells` and `classes`."""
        return replace(
            self,
            small=self.small.select(cells, classes),
            large=self.large.select(cells, classes),
            cell_share=self.cell_share[cells],
        )


def iterate_cell_splits(
    table: Floats, variances: Floats, sizes: CellSizes, chunks: Sequence[slice]
) -> Iterator[CellSplit]:
    """Yield the splits of each chunk of the cells of a ragged table."""
    squares = sizes.row_counts if sizes.squared_weights is None else sizes.squared_weights
    columns, features = (table, variances, sizes.row_counts, squares), expand_offsets(sizes.offsets)
    totals = np.column_stack([sum_groups(column, sizes.offsets) for column in columns]).clip(0)
    for chunk in chunks:
        sums = np.column_stack([column[chunk] for column in columns]).clip(0)
        yield CellSplit.from_sums(sums, totals.take(features[chunk], axis=0), table.shape[1])


def combine_sides(small: Floats, large: Floats, cell_share: Floats) -> tuple[Floats, Floats]:
    """Return the overall distribution p and the cell's q, given the class shares of both sides."""
    is_large = cell_share > _MAX_SMALL_SHARE
    p = large + np.minimum(cell_share, 1 - cell_share) * (small - large)
    return p, np.where(is_large, large, small) if is_large.any() else small
