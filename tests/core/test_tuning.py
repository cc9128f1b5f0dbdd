"""Tuning values affect speed only."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st

import xi_widgets as xw
from xi_widgets.utils import tuning

DEFAULTS = {name: value for name, value in vars(tuning).items() if name.isupper()}
FACTORS = st.sampled_from([1 / 64, 1 / 4, 1, 4])


@cache
def make_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(21_000, 5))
    y = np.digitize(X[:, 0] + rng.normal(size=len(X)), [-0.5, 0.5])
    X[:, 1], X[:, 2], X[:, 3] = np.exp(3 * X[:, 1]), X[:, 2].clip(0), X[:, 3].round(1)
    X[::7, 4] = np.nan
    return X, y, rng.dirichlet(np.ones(3), len(X))


def compute_results():
    X, y, probabilities = make_inputs()
    explanation = xw.explain(X, y, predictions=probabilities)
    # Short and wide, so that a lower MIN_STREAMED_VALUES streams the features.
    wide_explanation = xw.explain(np.random.default_rng(1).normal(size=(300, 120)), y[:300])
    return (
        explanation.scores(),
        explanation.at(k=25).scores(),
        explanation.pairs(),
        explanation.at(given="x3").scores(),
        wide_explanation.scores(),
    )


get_default_results = cache(compute_results)


@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(st.fixed_dictionaries(dict.fromkeys(DEFAULTS, FACTORS)))
@example(dict.fromkeys(DEFAULTS, 4))
@example(dict.fromkeys(DEFAULTS, 1) | {"MIN_STREAMED_VALUES": 1 / 64, "MIN_ROWS_FOR_PRESETS": 0.25})
def test_changed_tuning_values_change_no_result(factors):
    expected_results = get_default_results()
    changed = {
        name: max(1, int(value * factors[name]))
        if isinstance(value, int)
        else value * factors[name]
        for name, value in DEFAULTS.items()
    }
    with patch.multiple(tuning, **changed):
        results = compute_results()
    for result, expected in zip(results, expected_results, strict=True):
        pd.testing.assert_frame_equal(result, expected, rtol=1e-9, atol=1e-12)
