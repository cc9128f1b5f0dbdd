"""Contingency tables of row counts between two features, under caller-defined bins."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xi_widgets.core.binning.lookup import search_edges
from xi_widgets.utils.arrays import Array, Bools, Ints


@dataclass(frozen=True, eq=False)
class CodeMapping:
    """Maps a feature's rows to bins, and each bin to the code `code_of_bin[bin]`.

    The bins are the feature's cells if `thresholds` is None. Otherwise bin i + 1 starts at the
    stored value `thresholds[i]`, and missing values are in the last bin.
    """

    feature: int
    thresholds: Array | None
    code_of_bin: Ints

    @property
    def code_count(self) -> int:
        return int(self.code_of_bin.max()) + 1

    def compute_codes(
        self,
        get_cell_codes: Callable[[int], Ints],
        get_column: Callable[[int], tuple[Array, Bools]],
    ) -> Array:
        """Return each row's code. Both callables take a feature index."""
        if self.thresholds is None:
            bins = get_cell_codes(self.feature)
        else:
            values, is_missing = get_column(self.feature)
            bins = search_edges(self.thresholds, values)
            bins[is_missing] = len(self.code_of_bin) - 1
        return np.asarray(self.code_of_bin.astype(np.min_scalar_type(self.code_count)).take(bins))


def count_cross_table(first_codes: Array, second_codes: Array, shape: tuple[int, int]) -> Ints:
    """Count the rows by their first and second code."""
    flat_indices = first_codes.astype(np.intp) * shape[1] + second_codes
    return np.bincount(flat_indices, minlength=shape[0] * shape[1]).reshape(shape)
