import numpy as np
import pytest

import xi_widgets as xw
from xi_widgets.core.counting import predictive_distribution
from xi_widgets.core.counting.row_values import RowValues


def make_row_values(rng, row_count, weights):
    labels, unique_vectors = rng.integers(0, 4, row_count), rng.dirichlet(np.ones(4), 50)
    vector_indices = rng.integers(0, 50, row_count)
    return {
        "labels": (RowValues(labels, 4, weights), np.eye(4)[labels]),
        "vectors": (
            RowValues(unique_vectors[vector_indices], 4, weights),
            unique_vectors[vector_indices],
        ),
        "unique_vectors": (
            RowValues(vector_indices, 4, weights, unique_vectors),
            unique_vectors[vector_indices],
        ),
    }


@pytest.mark.parametrize("kind", ["labels", "vectors", "unique_vectors"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("row_count", "cell_count"), [(20, 6), (900, 6), (150_000, 6), (150_000, 90_000)]
)
def test_sums_equal_row_by_row_reference(kind, weighted, row_count, cell_count):
    rng = np.random.default_rng(0)
    weights = rng.random(row_count) if weighted else None
    row_values, vectors = make_row_values(rng, row_count, weights)[kind]
    weighted_vectors = vectors * weights[:, None] if weighted else vectors
    codes, row_indices = (
        rng.integers(0, cell_count, (2, row_count)),
        rng.integers(0, row_count, row_count),
    )

    def sum_reference(cell_codes, weighted_vectors):
        table = np.zeros((cell_count, 4))
        np.add.at(table, cell_codes, weighted_vectors)
        return table

    np.testing.assert_allclose(
        row_values.sum_by_code(codes, cell_count), sum_reference(codes, weighted_vectors)
    )
    np.testing.assert_allclose(
        row_values.sum_by_code(codes[0], cell_count), sum_reference(codes[0], weighted_vectors)
    )
    np.testing.assert_allclose(
        row_values.sum_by_code(codes[0], cell_count, row_indices),
        sum_reference(codes[0], weighted_vectors[row_indices]),
    )
    np.testing.assert_allclose(row_values.compute_totals(), weighted_vectors.sum(axis=0))
    np.testing.assert_allclose(
        row_values.to_one_vs_rest(2).compute_totals()[0], weighted_vectors[:, 2].sum()
    )
    points, mass = row_values.aggregate_vectors(weights)
    np.testing.assert_allclose(mass @ points**2, (weighted_vectors * vectors).sum(axis=0))


@pytest.mark.parametrize("target", ["noisy", "sharp", "heavy tail", "mostly zero"])
def test_quantising_predictions_barely_changes_regression_scores(target, monkeypatch):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(20_000, 3)), rng.normal(size=20_000)
    f = X[:, 0] + X[:, 1] ** 2 / 2
    y, predictions = {
        "noisy": (f + noise, f),
        "sharp": (f + noise / 100, f),
        "heavy tail": (np.exp(2 * f + noise / 3), np.exp(2 * f)),
        "mostly zero": (np.maximum(f + noise - 1, 0), np.logaddexp(f - 1, 0)),
    }[target]
    by_level = xw.explain(X, y, predictions=predictions)
    monkeypatch.setattr(predictive_distribution, "MAX_LEVELS", len(X))
    by_row = xw.explain(X, y, predictions=predictions)
    for settings in ({}, {"k": 100}, {"separation": "l1"}):
        gap = by_level.at(**settings).scores()["model"] - by_row.at(**settings).scores()["model"]
        assert gap.abs().max() < 0.001


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("row_count", [200, 2000])
def test_regression_scores_with_ties_are_invariant_to_row_order(seed, row_count):
    rng = np.random.default_rng(seed)
    predictions = rng.integers(0, 30, row_count) / 10

    def compute_model_score(order):
        permuted = predictions[order]
        explanation = xw.explain(
            permuted[:, None], permuted.round(), predictions=permuted, task="regression"
        )
        return explanation.scores()["model"].item()

    assert compute_model_score(rng.permutation(row_count)) == pytest.approx(
        compute_model_score(slice(None)), abs=1e-9
    )


def test_adjacent_float_targets_remain_distinct():
    rng = np.random.default_rng(0)
    predictions = rng.normal(size=5000)
    rounded = np.round(predictions + rng.normal(size=5000))

    def compute_model_score(second):
        y = np.select([rounded > 1, rounded > 0], [second, 0.3], rounded)
        explanation = xw.explain(
            predictions[:, None], y, predictions=predictions, task="regression"
        )
        return explanation.scores()["model"].item()

    assert compute_model_score(0.1 + 0.2) == pytest.approx(
        compute_model_score(0.3 + 1e-9), abs=1e-6
    )
