"""An error that advises an argument of another function names that function."""

import inspect
import re

import numpy as np
import pytest

import xi_widgets as xw

X = np.arange(6000.0).reshape(3000, 2)
LABELS = np.arange(3000) % 2


@pytest.mark.parametrize(
    ("create_function", "arguments"),
    [
        (lambda: xw.xi_classif, {"X": X, "y": LABELS, "separation": "cvm"}),
        (lambda: xw.xi_classif, {"X": X, "y": X[:, 0]}),
        (lambda: xw.xi_regression, {"X": X, "y": len}),
        (lambda: xw.baselines, {"X": X, "y": LABELS, "model": LABELS}),
        (lambda: xw.explain(X, LABELS).at, {"separation": "cvm"}),
        (lambda: xw.explain(X, LABELS).at, {"output": "proba"}),
        (lambda: xw.explain(X, X[:, 0]).at, {"label": 1}),
    ],
)
def test_advice_for_foreign_argument_names_explain(create_function, arguments):
    function = create_function()
    with pytest.raises((TypeError, ValueError)) as error:
        function(**arguments)
    parameters = inspect.signature(function).parameters
    foreign_advice = [
        sentence
        for sentence in str(error.value).split(". ")
        if any(name not in parameters for name in re.findall(r"(\w+)=", sentence))
    ]
    assert foreign_advice
    assert all(re.search(r"explain[(,]", sentence) for sentence in foreign_advice)
