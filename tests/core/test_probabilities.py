import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from xi_widgets.core.counting.probabilities import Probabilities, argmax_classes


def make_probabilities(class_count, value_count=1_200_000):
    counts = np.random.default_rng(0).integers(1, 4, (value_count // class_count, class_count))
    return counts / counts.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("class_count", [1, 2, 7, 40, 300])
def test_valid_probabilities_are_copied_unchanged(class_count):
    probabilities = make_probabilities(class_count)
    proba = Probabilities.from_array(probabilities)
    assert not np.shares_memory(proba.values, probabilities)
    np.testing.assert_array_equal(proba.values, probabilities)
    np.testing.assert_array_equal(argmax_classes(proba.values), probabilities.argmax(axis=1))


@pytest.mark.parametrize("class_count", [3, 40])
@pytest.mark.parametrize("order", ["C", "F"])
def test_normalisation_changes_only_the_copy(class_count, order):
    probabilities = make_probabilities(class_count).astype(np.float32, order=order)
    probabilities[-1, :2] = probabilities[-1, :2].sum(), -1e-7
    original = probabilities.copy()
    proba = Probabilities.from_array(probabilities)
    clipped = np.maximum(probabilities.astype(float), 0)
    np.testing.assert_allclose(proba.values, clipped / clipped.sum(axis=1)[:, None], atol=1e-12)
    np.testing.assert_array_equal(probabilities, original)
    assert proba.min_input_value == probabilities.min()


def test_equal_rows_stay_equal_when_another_is_normalised():
    probabilities = np.tile([0.1, 0.2, 0.7 + 1e-14], (400_000, 1))
    probabilities[0, 0] += 1e-5
    assert len(np.unique(Probabilities.from_array(probabilities).values[1:], axis=0)) == 1


@pytest.mark.parametrize(
    ("bad", "message"),
    [(np.nan, "infinite in 1 of 400,000 rows"), (np.inf, "in 1 of"), (-0.5, "one is -0.5")],
)
@pytest.mark.parametrize("row", [0, -1])
def test_one_bad_probability_among_many_is_refused(bad, message, row):
    probabilities = make_probabilities(3)
    probabilities[row, 1] = bad
    row_indices = np.arange(len(probabilities))
    with pytest.raises(ValueError, match=message):
        xw.explain(row_indices[:, None], row_indices % 3, predictions=probabilities)


def test_boolean_columns_are_read_as_probabilities():
    y = np.arange(40) % 2
    X, probabilities = np.arange(80).reshape(40, 2), pd.DataFrame({0: y == 0, 1: y * 1.0})
    expected = xw.explain(X, predictions=probabilities.astype(float)).scores()
    pd.testing.assert_frame_equal(xw.explain(X, predictions=probabilities).scores(), expected)
