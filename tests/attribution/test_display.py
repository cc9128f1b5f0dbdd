from dataclasses import FrozenInstanceError
from html import escape

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from xi_widgets.charts import display

NAME = "a.b [<i>] 'é'"
X = pd.DataFrame(np.random.default_rng(0).random((40, 16))).rename(columns={0: NAME})
X_NARROW = X.iloc[:, :3]


def f(rows):
    return 5 * rows[NAME] + rows[1] * rows[2]


RESULT_FACTORIES = {
    "cohort": lambda: xw.cohort_shapley(X_NARROW, f(X), rows=0),
    "cohorts": lambda: xw.cohort_shapley(X, f(X), method="igcs"),
    "sampled": lambda: xw.baseline_shapley(f, X.iloc[0], X.iloc[1]),
    "constant": lambda: xw.baseline_shapley(lambda rows: np.ones(len(rows)), X_NARROW.iloc[0], 0),
    "gradients": lambda: xw.integrated_gradients(f, X_NARROW, X_NARROW[::-1]),
    "anchored": lambda: xw.anchored_decomposition(f, X_NARROW.iloc[0], 0),
    "variance": lambda: xw.variance_shapley(X_NARROW, f(X)),
    "sampled variance": lambda: xw.variance_shapley(X, f(X)),
    "sobol": lambda: xw.sobol(f, X, n=64, pairs=True),
}


@pytest.mark.parametrize("make_result", RESULT_FACTORIES.values(), ids=RESULT_FACTORIES)
def test_chart_and_repr_contain_feature_names(make_result, monkeypatch):
    # A large chart is rendered as PNG, whose text cannot be searched.
    monkeypatch.setattr(display, "MAX_SVG_CHARACTERS", np.inf)
    result = make_result()
    result.chart().to_dict(validate=True)
    assert escape(NAME, quote=False) in result._repr_mimebundle_()["image/svg+xml"]
    assert NAME in repr(result)
    assert len(repr(result).splitlines()) < 30
    with pytest.raises(FrozenInstanceError):
        result.method = "other"


@pytest.mark.parametrize("x", [X.iloc[0], X])
def test_insertion_deletion_chart_and_repr_contain_abc(x):
    result = xw.insertion_deletion(f, x, 0, -np.arange(16))
    area = f"{result.summary().loc['insertion', 'mean']:.4g}"
    assert f"ABC {area}" in result._repr_mimebundle_()["image/svg+xml"]
    assert area in repr(result)
