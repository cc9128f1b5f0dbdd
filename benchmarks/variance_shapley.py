"""`variance_shapley` from random permutations, beside one exhaustive neighbour search."""

import numpy as np
from scipy.spatial.distance import cdist
from timing import measure_min_seconds, print_header, print_row

import xi_widgets as xw
from xi_widgets.utils.progress import redirect_progress

X = np.random.default_rng(0).normal(size=(10_000, 20))
values = X[:, 0] + X[:, 1] * X[:, 2]
with redirect_progress(lambda *_: None):
    seconds = measure_min_seconds(lambda: xw.variance_shapley(X, values))
alternative_seconds = measure_min_seconds(
    lambda: [cdist(rows, X, "sqeuclidean").argmin(axis=1) for rows in np.split(X, 100)], 1
)
print_header()
print_row("variance Shapley, 10,000 × 20", seconds, "one search by `cdist`", alternative_seconds)
