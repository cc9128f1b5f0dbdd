"""Rows from a known softmax model, shared by the tests of both libraries."""

import numpy as np
import pandas as pd
from scipy.special import softmax

_rng = np.random.default_rng(0)
X = _rng.normal(size=(600, 4)).astype(np.float32)
FRAME = pd.DataFrame(X.astype(float), columns=list("abcd"))
WEIGHTS = np.array([[2, 0, -2], [0, 1.5, 0], [0.5, 0, 0], [0, 0, 0]], dtype=np.float32)
Y = (_rng.random((600, 1)) > softmax(X @ WEIGHTS, axis=1).cumsum(axis=1)).sum(axis=1)
BINARY = (Y == 0).astype(int)
IMAGES = _rng.integers(0, 256, size=(600, 1, 6, 6), dtype=np.uint8)


def assert_same_scores(actual, expected, tolerance=1e-5):
    """Compare the scores of two explanations, whose features may have other names."""
    values = [e.scores().sort_index().select_dtypes("number") for e in (actual, expected)]
    np.testing.assert_allclose(*values, atol=tolerance)
