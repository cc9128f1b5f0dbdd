"""Row counts and sums of weights by combination of codes, such as a confusion matrix."""

import numpy as np

from xi_widgets.utils.arrays import Array, Floats


def sum_weight_moments(codes: tuple[Array, ...], shape: tuple[int, ...], weights: Floats) -> Floats:
    """Return the (*shape, 3) count of non-zero `weights`, Σw and Σw² by combination of `codes`."""
    flat_codes, code_count = np.ravel_multi_index(codes, shape), int(np.prod(shape))
    sums = [np.bincount(flat_codes, t, code_count) for t in (weights > 0, weights, weights**2)]
    return np.stack(sums, axis=-1).reshape(*shape, 3)
