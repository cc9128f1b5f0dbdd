"""The bootstrap against resampling rows with plain numpy."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure_min_seconds, print_header, print_row

import xi_widgets as xw

sys.path.append(str(Path(__file__).parent.parent / "notebooks"))
import datasets

rng = np.random.default_rng(0)


def resample_rows(cells, y, n):
    """Bootstrap with plain numpy: the cells are precomputed, and a table is one `bincount`."""
    class_count = y.max() + 1
    replicates = np.empty((n, len(cells)))
    for replicate in replicates:
        rows = rng.integers(len(y), size=len(y))
        resampled_y = y[rows]
        for feature, codes in enumerate(cells):
            counts = np.bincount(
                codes[rows] * class_count + resampled_y, minlength=10 * class_count
            )
            table = counts.reshape(10, class_count) / len(y)
            replicate[feature] = np.abs(table - np.outer(table.sum(1), table.sum(0))).sum()
    return replicates


def benchmark_bootstrap():
    X = datasets.wine().select_dtypes("number")
    y = pd.factorize(X.pop("quality"))[0]
    cells = [pd.qcut(X[name], 10, labels=False, duplicates="drop").to_numpy() for name in X]
    e = xw.explain(X, y)
    seconds = measure_min_seconds(lambda: e.bootstrap(2500).replicates, repeats=5)
    alternative_seconds = measure_min_seconds(lambda: resample_rows(cells, y, 2500))
    print_row(
        "`bootstrap(2500)`, wine's labels", seconds, "resampling rows", alternative_seconds, "≥ 40×"
    )


if __name__ == "__main__":
    print_header()
    benchmark_bootstrap()
