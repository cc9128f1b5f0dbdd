import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xi_widgets as xw

X = np.random.default_rng(0).normal(size=(1000, 8))
Y = abs(X[:, 5]) > 1


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame, sparse.csr_array, sparse.csc_matrix])
def test_selectors_find_a_symmetric_effect(kind):
    assert SelectKBest(xw.xi_classif, k=1).fit(kind(X), Y).get_support(True).tolist() == [5]
    selector = SelectFdr(xw.xi_regression, alpha=0.01).fit(kind(X), X[:, 2] ** 2)
    assert selector.get_support(True).tolist() == [2]


def test_arrays_are_in_column_order():
    e = xw.explain(X, Y, k=4, separation="kl")
    excess, p = xw.xi_classif(X, Y, k=4, separation="kl")
    np.testing.assert_allclose(excess, e.scores()["data_excess"].sort_index())
    np.testing.assert_allclose(p, e.significance()["data_p"].sort_index())


def test_every_column_gets_a_score():
    table = pd.DataFrame({"Unnamed: 0": np.nan, "constant": 1, "signal": X[:, 5]})
    excess, p = xw.xi_classif(table, Y)
    assert (excess[:2].tolist(), p[:2].tolist()) == ([0, 0], [1, 1])
    assert excess[2] > 0.5


def test_a_pipeline_is_cloned_and_pickled():
    selector = SelectKBest(partial(xw.xi_classif, k=5), k=1)
    pipeline = pickle.loads(pickle.dumps(make_pipeline(selector, DecisionTreeClassifier())))
    assert cross_val_score(pipeline, X, Y, cv=3).min() > 0.98


def test_y_must_be_values():
    with pytest.raises(TypeError, match="one target per row"):
        xw.xi_classif(X, "x0")
