"""Results that are shared between settings equal those computed anew."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import xi_widgets as xw

ROW_COUNT = 600


@pytest.fixture(scope="module")
def arguments():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "city": rng.choice(list("abcdefghijkl"), ROW_COUNT),
            "number": rng.normal(size=ROW_COUNT),
            "count": rng.integers(6, size=ROW_COUNT),
            "flag": rng.integers(2, size=ROW_COUNT),
        }
    )
    proba = 1 / (1 + np.exp(-X["number"] - X["flag"])).to_numpy()
    return {
        "X": X,
        "y": rng.random(ROW_COUNT) < proba,
        "predictions": np.column_stack([1 - proba, proba]),
        "sample_weight": rng.lognormal(size=ROW_COUNT),
    }


@pytest.mark.parametrize("columns", [["city", "number", "count", "flag"], ["city", "flag"]])
@pytest.mark.parametrize("groups", [None, np.arange(ROW_COUNT) // 5])
def test_results_do_not_depend_on_earlier_k(arguments, columns, groups):
    arguments = arguments | {"X": arguments["X"][columns], "groups": groups}
    e = xw.explain(**arguments)
    for k in 20, 30, 3:
        expected = xw.explain(**arguments, k=k)
        assert_frame_equal(e.at(k=k).scores(), expected.scores(), rtol=1e-9)
        assert_frame_equal(e.at(k=k).significance(), expected.significance(), rtol=1e-9)


def test_asymmetric_separation_tells_two_classes_apart(arguments):
    e = xw.explain(arguments["X"], arguments["y"])
    e = e.at(separation=lambda p, q: np.maximum(q[..., 0] - p[0], 0) ** 2)
    first, second = (e.at(label=label).scores()["data"].sort_index() for label in (False, True))
    assert not np.allclose(first, second)


@pytest.mark.parametrize("label", [False, True])
def test_either_of_two_classes_scores_as_with_an_equal_function(arguments, label):
    e = xw.explain(arguments["X"], arguments["y"], label=label)
    expected = e.at(separation=lambda p, q: np.abs(p - q).sum(axis=-1)).scores()["data"]
    assert_allclose(e.scores().loc[expected.index, "data"], expected)
