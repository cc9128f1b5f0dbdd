import numpy as np
import pytest

import xi_widgets as xw
from tests.faulty_models import NULL_CASES, TASKS, make_faulty_explanation, simulate_null_p_values
from xi_widgets.results.gap import compute_gap_p_values


@pytest.mark.parametrize("case", NULL_CASES)
def test_false_positive_rate_is_at_most_the_level(case):
    # The features of this case are near copies, so a run gives one p-value and not twenty.
    runs = 60 if case == "cells with no variance" else 25
    assert (simulate_null_p_values(case, range(runs)) < 0.05).mean() < 0.07


def test_p_values_are_not_too_conservative():
    assert (simulate_null_p_values("4,000 rows, even classes", range(25)) < 0.05).mean() > 0.03


@pytest.mark.parametrize("task", TASKS)
def test_dropped_feature_is_significant(task):
    p_values = compute_gap_p_values(make_faulty_explanation("dropped", task)._context)
    assert p_values[2] < 1e-10
    assert np.delete(p_values, 2).min() > 1e-3


def test_cells_of_one_row_are_pooled_and_keep_their_power():
    assert compute_gap_p_values(make_faulty_explanation("dropped", k=10_000)._context)[2] < 1e-3


def test_one_cell_has_no_gap():
    assert (compute_gap_p_values(make_faulty_explanation("dropped", k=1)._context) == 1).all()


def test_a_class_is_tested_alone():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = np.where(rng.random(3000) < 1 / 3, 0, np.where(x > 0, 1, 2))
    explanation = xw.explain(x[:, None], y, predictions=np.full((3000, 3), 1 / 3))
    assert compute_gap_p_values(explanation.at(label=0)._context)[0] > 0.01
    assert compute_gap_p_values(explanation.at(label=1)._context)[0] < 1e-10
    assert compute_gap_p_values(explanation._context)[0] < 1e-10


def test_p_values_use_probabilities_at_any_settings():
    explanation = make_faulty_explanation("invented")
    other = explanation.at(output="label", separation="kl", label=0, given="x0")
    assert np.array_equal(
        compute_gap_p_values(other._context), compute_gap_p_values(explanation._context)
    )


def test_it_is_nan_without_probabilities_or_a_source():
    X, y = np.arange(80.0).reshape(40, 2), np.arange(40) % 2
    for explanation in (
        xw.explain(X, y),
        xw.explain(X, y, predictions=1 - y),
        xw.explain(X, predictions=np.linspace(0, 9, 40)),
    ):
        assert np.isnan(compute_gap_p_values(explanation._context)).all()


def test_the_scale_of_weights_or_of_the_target_changes_nothing():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(500, 3)), rng.uniform(1, 4, 500)
    y = X[:, 0] + 0.2 * X[:, 1] + rng.normal(size=500)

    def p_values(scale, weight):
        scaled = xw.explain(X, scale * y, predictions=scale * X[:, 0], sample_weight=weight)
        return compute_gap_p_values(scaled._context)

    assert p_values(1e-9, 1000 * weights) == pytest.approx(p_values(1, weights))
