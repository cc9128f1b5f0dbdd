import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw


@pytest.fixture(scope="module")
def e():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["noise", "signal", 'it\'s "odd"\n'])
    y = np.array(["low", "mid", "top"])[np.digitize(X["signal"] + rng.normal(size=400), [-1, 1])]
    unnormalized = np.exp(np.outer(X["signal"], [-1, 0, 1]))
    return xw.explain(X, y, predictions=unnormalized / unnormalized.sum(axis=1, keepdims=True))
