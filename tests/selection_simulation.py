"""Tables whose sufficient features are known, for the tests and the benchmark of selection."""

import numpy as np
import pandas as pd

RELEVANT_FEATURES = {"x0", "x1", "x2", "x3"}


def make_noise(rng, row_count, feature_count):
    values = rng.normal(size=(row_count, feature_count))
    return pd.DataFrame(values, columns=[f"x{index}" for index in range(feature_count)])


def make_interaction_table(seed, task, row_count=20_000, feature_count=30, proxy_noise=0.3):
    """Return X and a y driven by x0 + x1·x2 + 0.5·x3, beside a proxy of x0 and a recoding of x3."""
    rng = np.random.default_rng(seed)
    X = make_noise(rng, row_count, feature_count - 2)
    X["proxy"] = X.x0 + proxy_noise * rng.normal(size=row_count)
    X["recoding"] = np.exp(X.x3)
    signal = X.x0 + X.x1 * X.x2 + 0.5 * X.x3
    if task == "regression":
        return X, signal + rng.normal(size=row_count)
    return X, signal + rng.logistic(size=row_count) > 0
