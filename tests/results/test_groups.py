import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder

import xi_widgets as xw
from xi_widgets.results.groups import find_one_hot_groups

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "eye_colour": RNG.choice(["dark_blue", "dark_brown", "green"], 600),
        "eye": RNG.choice(list("abcd"), 600),
    }
)
Y = (X["eye_colour"] == "green") ^ (RNG.random(600) < 0.2)


def detect_groups(table, **options):
    return find_one_hot_groups(xw.explain(table, Y.to_numpy(), **options)._context.dataset)


@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_as_a_group_score_as_their_category(drop_first):
    dummies = pd.get_dummies(X, drop_first=drop_first)
    groups = {name: dummies.columns[list(index)] for name, index in detect_groups(dummies).items()}
    actual = xw.explain(dummies, Y, feature_groups=groups).scores().drop(columns="kind")
    expected = xw.explain(X, Y).scores().drop(columns="kind")
    pd.testing.assert_frame_equal(actual, expected, check_index_type=False)
    assert detect_groups(dummies, feature_groups=groups) == {}


def test_an_encoder_is_recognised_by_its_names():
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), list(X)))
    actual = detect_groups(encoder.set_output(transform="pandas").fit_transform(X))
    assert actual == {"onehotencoder__eye_colour": (0, 1, 2), "onehotencoder__eye": (3, 4, 5, 6)}


@pytest.mark.parametrize(
    ("drop", "expected"), [(None, [(0, 1, 2), (3, 4, 5, 6)]), ("first", [(0, 1), (2, 3, 4)])]
)
def test_unnamed_sparse_columns_are_recognised(drop, expected):
    assert list(detect_groups(OneHotEncoder(drop=drop).fit_transform(X)).values()) == expected


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.5])
def test_independent_indicators_form_no_group(rate):
    indicators = np.random.default_rng(1).random((600, 200)) < rate
    assert detect_groups(indicators) == {}
    assert detect_groups(indicators, feature_names=[f"has{i // 2}_{i}" for i in range(200)]) == {}


def test_a_group_never_takes_a_columns_name():
    table = pd.get_dummies(X[["eye"]]).assign(eye=np.arange(600))
    assert list(detect_groups(table)) == ["eye (one-hot)"]
