"""Converting a classifier's raw output to labels or a probability matrix."""

import numpy as np
from numpy.typing import ArrayLike

from xi_widgets.utils.arrays import Array, Ints


def to_class_indices(scores: ArrayLike) -> Ints:
    """The class with the highest score. A single column is the second class's margin."""
    scores = np.asarray(scores)
    return scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)


def to_probability_matrix(probabilities: ArrayLike) -> Array:
    """One column per class. A single column is the second class's probability."""
    probabilities = np.asarray(probabilities)
    if probabilities.ndim == 2:
        return probabilities
    second = probabilities.astype(np.float64)
    return np.column_stack([1 - second, second])
