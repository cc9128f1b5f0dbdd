"""The rows of a block that lie outside the range of its first rows."""

import numpy as np

from xi_widgets.core.binning.blocks import Block, DenseBlock, SparseBlock
from xi_widgets.utils.arrays import Bools, Floats


def sum_out_of_range(block: Block, reference_count: int, weights: Floats | None) -> Floats:
    """Return, by feature, the weight of the later rows outside the first rows' range.

    `weights` has one entry per row after the first `reference_count`; None counts rows. A missing
    value is never outside, and any other value is if the first rows are all missing.
    """
    if isinstance(block, SparseBlock):
        return _sum_sparse(block, reference_count, weights)
    is_outside = _find_outside(block, reference_count)
    if weights is None:
        return np.array([np.count_nonzero(row) for row in is_outside], dtype=np.float64)
    return np.asarray(is_outside @ weights)


def _find_outside(block: DenseBlock, reference_count: int) -> Bools:
    """Return a mask of the later values outside the range of the first `reference_count` rows."""
    reference, current = np.split(block.values, [reference_count], axis=1)
    if block.missing is not None:
        is_present, is_current_present = np.split(~block.missing, [reference_count], axis=1)
        limits = np.iinfo(block.values.dtype)
        low = reference.min(axis=1, where=is_present, initial=limits.max, keepdims=True)
        high = reference.max(axis=1, where=is_present, initial=limits.min, keepdims=True)
        return np.asarray(((current < low) | (current > high)) & is_current_present)
    low, high = np.fmin.reduce(reference, axis=1), np.fmax.reduce(reference, axis=1)
    is_outside: Bools = (current < low[:, None]) | (current > high[:, None])
    is_outside[np.isnan(low)] = ~np.isnan(current[np.isnan(low)])
    return is_outside


def _sum_sparse(block: SparseBlock, reference_count: int, weights: Floats | None) -> Floats:
    """Return `sum_out_of_range` for one sparse block, including its implicit zeros."""
    reference, current = block.matrix[:reference_count], block.matrix[reference_count:].tocoo()
    low, high = reference.nanmin(axis=0).toarray(), reference.nanmax(axis=0).toarray()
    weights = np.ones(current.shape[0]) if weights is None else weights
    rows, columns = current.coords
    is_inside = (current.data >= low[columns]) & (current.data <= high[columns])
    is_outside = ~(is_inside | np.isnan(current.data))
    zero_weights = weights.sum() - np.bincount(columns, weights[rows], block.feature_count)
    stored = np.bincount(columns, weights[rows] * is_outside, block.feature_count)
    return np.asarray(stored + np.where((low <= 0) & (high >= 0), 0, zero_weights))
