"""A sample of the cells of a very large count table, from which its ξ's noise is estimated.

The sample stands for a fraction of the rows, so the variance of its ξ is that of the whole table
divided by the fraction.
"""

from math import ceil

import numpy as np

from xi_widgets.utils.arrays import Floats, Ints

# One drawn table of this many entries takes 4 MB, and its sampler about ten times that.
MAX_SAMPLED_ENTRIES = 1 << 19
# With fewer cells, a sample would not represent the others.
_MIN_SAMPLED_CELLS = 2048


def choose_cell_fraction(table: Floats) -> float:
    """Return the fraction, 1 / integer, of a (cells, classes) `table` that `sample_cells` keeps."""
    stride = min(ceil(table.size / MAX_SAMPLED_ENTRIES), len(table) // _MIN_SAMPLED_CELLS)
    return 1 / max(stride, 1)


def sample_cells(weights: Floats, fraction: float) -> tuple[Ints, Floats]:
    """Return the indices of the sampled cells, and the factor on each one's sums.

    Small cells are sampled systematically in order of weight. A cell that is too large to be
    represented by others is kept, with `fraction` of its sums.
    """
    order, stride = np.argsort(weights, stable=True), round(1 / fraction)
    small_count = np.count_nonzero(weights * fraction < weights.mean())
    small, large = order[stride // 2 : small_count : stride], order[small_count:]
    return np.append(small, large), np.append(np.ones(len(small)), np.full(len(large), fraction))
