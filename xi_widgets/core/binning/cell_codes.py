"""The cell code of every row, for each feature of a block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.sparse import csc_array

from xi_widgets.utils.arrays import Ints, concatenate_offsets


@dataclass(frozen=True, eq=False)
class DenseCellCodes:
    """The cell of each row in each feature of a dense block.

    `codes[feature, row]` is a cell index; `offsets` delimits each feature's cells.

    Indices are block-wide, or relative to the (feature_count, 1) `bases` if those are set.
    """

    offsets: Ints
    codes: Ints
    bases: Ints | None = None

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the codes of adjacent features."""
        if len(parts) == 1:
            return parts[0]
        offsets = concatenate_offsets([part.offsets for part in parts])
        codes = np.concatenate([part._compute_relative_codes() for part in parts])
        return cls(offsets, codes, offsets[:-1, None].astype(np.min_scalar_type(offsets[-1] - 1)))

    def get_column(self, index: int) -> Ints:
        """Return the (row_count,) block-wide cell indices of feature `index`."""
        return self.get_block_codes(index)

    def downcast(self) -> Self:
        """Return the same codes in one byte each, if no feature has over 256 cells."""
        if self.codes.itemsize == 1 or np.diff(self.offsets).max() > 256:
            return self
        bases = self.offsets[:-1, None].astype(self.codes.dtype)
        return replace(self, codes=self._compute_relative_codes(), bases=bases)

    def take_rows(self, row_indices: Ints) -> Self:
        return replace(self, codes=self.codes.take(row_indices, axis=1))

    def _compute_relative_codes(self) -> Ints:
        """Return the codes relative to each feature's first cell, in the smallest dtype."""
        codes = self.get_block_codes()
        code_dtype = np.min_scalar_type(np.diff(self.offsets).max() - 1)
        return (codes - self.offsets[:-1, None].astype(codes.dtype)).astype(code_dtype, copy=False)

    def get_block_codes(self, features: int | slice = slice(None)) -> Ints:
        """Return the block-wide cell indices of `features`."""
        codes: Ints = self.codes[features]
        return codes if self.bases is None else codes + self.bases[features]


@dataclass(frozen=True, eq=False)
class SparseCellCodes:
    """The cell of each row in each feature of a sparse block.

    `codes` has the cell of each stored entry; a feature's other rows are in `zero_cells`.
    """

    offsets: Ints
    codes: csc_array
    zero_cells: Ints

    def get_column(self, index: int) -> Ints:
        """Return the (row_count,) block-wide cell indices of feature `index`."""
        codes = np.full(self.codes.shape[0], self.zero_cells[index])
        stored = slice(*self.codes.indptr[index : index + 2])
        codes[self.codes.indices[stored]] = self.codes.data[stored]
        return codes

    def take_rows(self, row_indices: Ints) -> Self:
        return replace(self, codes=self.codes[row_indices])


type CellCodes = DenseCellCodes | SparseCellCodes
