"""The part of a total variation distance between two samples that is sampling noise."""

import numpy as np

from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.core.stats.hypergeometric import tabulate_distributions
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero, expand_offsets, sum_groups

# With weights, the null mean is simulated at row counts that are powers of this ratio.
_ROW_COUNT_RATIO = 1.2
# From this many expected rows of the smaller sample, the normal limit is more precise than that.
_MIN_NORMAL_ROWS = 20


def compute_chance_factors(table: Floats, row_counts: Ints, null: PermutationNull) -> Floats:
    """Return the multiple of each cell's L1 chance that biases its term of the distance.

    Noise inflates |difference| only where it can change the sign, so the factor decays as
    exp(−z²) with the cell's z-score. Its mean under permutation is 1, so the corrected distance
    is unbiased between equal distributions. A faster decay adds variance, and a slower one leaves
    a bias above 0.02 at 1,000 rows per sample.

    Parameters
    ----------
    table
        (cell_count, 2): each sample's weight in each cell.
    row_counts
        (cell_count,): the rows of both samples in each cell.
    null
        The permutation distribution of the samples' labels.
    """
    factors = np.ones(len(table))
    # The z-score of a single row depends only on its weight and on the sample sizes.
    cells = np.flatnonzero(row_counts > 1)
    if len(cells):
        unique_counts, inverse = np.unique_inverse(row_counts[cells].astype(np.int64))
        means = _compute_null_means(unique_counts, null)[inverse]
        factors[cells] = _compute_decay(table[cells], unique_counts[inverse], null) / means
    return factors


def _compute_decay(sums: Floats, row_counts: Ints | int, null: PermutationNull) -> Floats:
    """Return exp(−z²) for the (cell_count, 2) `sums` of cells with these `row_counts`."""
    p, total = null.class_distribution, null.row_count
    variances = null.variances[0] * row_counts * (total - row_counts) / (total - 1)
    return np.exp(-divide_or_zero((sums[:, 0] * p[1] - sums[:, 1] * p[0]) ** 2, variances))


def _compute_null_means(row_counts: Ints, null: PermutationNull) -> Floats:
    """Return the mean of `_compute_decay` under permutation; exact for unweighted rows."""
    if null.row_values.weights is None:
        class_sizes = np.full(len(row_counts), round(null.totals[0]))
        counts, pmf, offsets = tabulate_distributions(row_counts, class_sizes, null.row_count)
        n = row_counts[expand_offsets(offsets)]
        decay = _compute_decay(np.stack([counts, n - counts], axis=1).astype(float), n, null)
        return sum_groups(pmf * decay, offsets) / sum_groups(pmf, offsets)
    # A cell and its complement have the same z².
    smaller = np.minimum(row_counts, null.row_count - row_counts).clip(1)
    exponents = np.round(np.log(smaller) / np.log(_ROW_COUNT_RATIO))
    grid, inverse = np.unique_inverse(np.round(_ROW_COUNT_RATIO**exponents).astype(np.int64))
    means = np.full(len(grid), 1 / np.sqrt(3))
    for index in np.flatnonzero(grid * null.class_distribution.min() < _MIN_NORMAL_ROWS):
        row_count = int(grid[index])
        means[index] = _compute_decay(null.sample_sums([row_count])[0], row_count, null).mean()
    return means[inverse]
