"""With probabilities, `model` is the mean of Eq. 12 over labels drawn from them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import xi_widgets as xw
from tests import reference
from tests.agreement_simulation import draw_labels
from xi_widgets.core.stats.count_distributions import iterate_count_probabilities


def compute_euclidean(p, q):
    return np.sqrt(((p - q) ** 2).sum(axis=-1))


SEPARATIONS = [*reference.CLASSIFICATION_SEPARATIONS, compute_euclidean]


def make_model(row_count, class_count, scale=1.0, first_class_offset=0.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["strong", "weak", "noise"])
    logits = X.to_numpy()[:, :2] @ (rng.normal(size=(2, class_count)) * [[scale], [scale / 3]])
    logits[:, 0] += first_class_offset
    return X, softmax(logits, axis=1)


def get_codes(values, k=10, weights=None):
    return pd.factorize(pd.Series(reference.assign_cells(values, k, weights), dtype=object))[0]


@pytest.mark.parametrize("separation", SEPARATIONS)
@pytest.mark.parametrize(
    ("row_count", "class_count", "k", "scale", "offset"),
    [
        (500, 5, 10, 1, 0),
        (150, 7, 10, 4, 0),
        (300, 2, 10, 1, -3),
        (200, 3, 100, 1, 0),
        (200, 3, 30, 3, 0),
        (3000, 3, 5, 0.5, 0),
    ],
)
def test_model_score_is_the_mean_over_label_draws(
    row_count, class_count, k, scale, offset, separation
):
    X, proba = make_model(row_count, class_count, scale, offset)
    scores = xw.explain(X, predictions=proba, k=k, separation=separation).scores()
    for name in X:
        expected = reference.estimate_expected_xi(get_codes(X[name], k), proba, separation)
        assert scores.model[name] == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("separation", SEPARATIONS)
@pytest.mark.parametrize("k", [10, 60])
def test_weighted_rows_draw_one_label_each(separation, k):
    X, proba = make_model(400, 3)
    weights = np.random.default_rng(1).uniform(0.3, 3, 400) * np.where(X.noise > 1, 3, 1)
    explanation = xw.explain(X, predictions=proba, sample_weight=weights, k=k)
    scores = explanation.at(separation=separation).scores()
    for name in X:
        codes = get_codes(X[name], k, weights)
        expected = reference.estimate_expected_xi(codes, proba, separation, weights)
        assert scores.model[name] == pytest.approx(expected, rel=0.07)


def test_label_scores_draws_of_one_class_against_the_rest():
    X, proba = make_model(400, 4)
    scores = xw.explain(X, predictions=proba, label=2).scores()
    binary = np.column_stack([proba[:, 2], 1 - proba[:, 2]])
    expected = reference.estimate_expected_xi(get_codes(X.noise), binary, "l1")
    assert scores.model["noise"] == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("separation", ["cvm", "l1", "kl", "kuiper"])
def test_numeric_target_draws_from_the_predictive_distribution(separation):
    X, _ = make_model(800, 2)
    y = X.strong + np.random.default_rng(1).normal(size=800)
    explanation = xw.explain(X, y, predictions=X.strong, separation=separation)
    proba = explanation._context.targets.proba.to_vectors()
    for name in X:
        expected = reference.estimate_expected_xi(get_codes(X[name]), proba, separation)
        assert explanation.scores().model[name] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_given_joint_pairs_and_profile_match_the_data_of_drawn_labels(is_weighted):
    X, proba = make_model(600, 3)
    X["strong"] = X.strong.round().clip(-1, 1)
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.5, 2, 600) if is_weighted else None

    def collect_scores(explanation, source):
        conditional = explanation.at(given="strong")
        rows = [
            conditional.scores().loc["noise"],
            conditional.joint("weak", "noise"),
            explanation.joint("weak", "noise"),
        ]
        return [row[column] for row in rows for column in (source, f"{source}_chance")]

    model = xw.explain(X, predictions=proba, sample_weight=weights, k=4)
    draws = [
        collect_scores(xw.explain(X, draw_labels(proba, rng), sample_weight=weights, k=4), "data")
        for _ in range(40)
    ]
    np.testing.assert_allclose(collect_scores(model, "model"), np.mean(draws, axis=0), rtol=0.07)
    pair = model.pairs().set_index(["first", "second"]).loc["weak", "noise"]
    assert pair.model == pytest.approx(model.joint("weak", "noise").model)


def test_profile_parts_include_the_label_noise():
    cell = np.repeat([0, 1, 2], [4, 100, 400])
    explanation = xw.explain(
        pd.DataFrame({"cell": cell}), np.arange(504) % 2, predictions=[0.5] * 504
    )
    profile = explanation.profile("cell")
    share = np.bincount(cell) / 504
    deviation = np.sqrt(share * (1 - share))
    np.testing.assert_allclose(profile.model_part, deviation / deviation.sum(), rtol=0.07)


@pytest.mark.parametrize("separation", SEPARATIONS)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_certain_probabilities_score_as_their_labels(separation, is_weighted):
    X, proba = make_model(200, 3)
    y = draw_labels(proba, np.random.default_rng(0))
    weights = np.random.default_rng(1).uniform(0.5, 2, 200) if is_weighted else None
    options = {"separation": separation, "sample_weight": weights}
    scores = xw.explain(X, y, predictions=np.eye(3)[y], **options).scores()
    np.testing.assert_allclose(scores.model, scores.data, atol=1e-12)
    np.testing.assert_allclose(scores.model_chance, scores.data_chance, atol=1e-12)
    nearly_certain = xw.explain(X, y, predictions=np.eye(3)[y] * (1 - 3e-7) + 1e-7, **options)
    np.testing.assert_allclose(nearly_certain.scores().model, scores.data, atol=0.01)


@pytest.mark.parametrize("separation", SEPARATIONS)
def test_identifier_and_constant_have_no_excess(separation):
    _, proba = make_model(200, 3)
    X = pd.DataFrame({"id": [f"row {index}" for index in range(200)], "constant": 1.0})
    scores = xw.explain(X, predictions=proba, separation=separation).scores()
    assert scores.model_excess.tolist() == [0, 0]
    assert scores.model["constant"] == 0


@pytest.mark.parametrize("separation", SEPARATIONS)
def test_chance_is_that_of_labels_with_the_same_class_totals(separation):
    X, _ = make_model(200, 3)
    y = np.repeat([0, 1, 2], [120, 60, 20])
    proba = np.tile([0.6, 0.3, 0.1], (200, 1))
    scores = xw.explain(X, y, predictions=proba, separation=separation).scores()
    np.testing.assert_allclose(scores.model_chance, scores.data_chance, rtol=1e-9)
    np.testing.assert_allclose(scores.model, scores.model_chance, rtol=0.06)


def test_chance_interpolates_between_integer_class_totals():
    X, _ = make_model(100, 2)
    y = np.arange(100) % 2
    chance = [
        xw.explain(X, y, predictions=np.full(100, total / 100)).scores().model_chance.iloc[0]
        for total in (2, 2.25, 3)
    ]
    assert chance[1] == pytest.approx(0.75 * chance[0] + 0.25 * chance[2])


@pytest.mark.parametrize("is_weighted", [False, True])
def test_dask_matches_memory(is_weighted):
    X, proba = make_model(600, 2)
    X = X.round(1).assign(proba=proba[:, 1], y=draw_labels(proba, np.random.default_rng(0)))
    X["weight"] = np.random.default_rng(1).uniform(0.5, 2, 600) if is_weighted else 1.0
    memory, partitioned = (
        xw.explain(t[["strong", "weak", "noise"]], t.y, predictions=t.proba, sample_weight=t.weight)
        for t in (X, dd.from_pandas(X, npartitions=3))
    )
    pd.testing.assert_frame_equal(partitioned.scores(), memory.scores())
    assert partitioned.joint("weak", "noise").model == pytest.approx(
        memory.joint("weak", "noise").model
    )
    pd.testing.assert_series_equal(partitioned.check_agreement(), memory.check_agreement())


def test_bootstrap_replicates_are_model_scores_of_resampled_rows():
    X, proba = make_model(400, 3)
    X = X.apply(lambda column: pd.qcut(column, 8, labels=False))
    rng = np.random.default_rng(1)
    resampled = pd.DataFrame(
        xw.explain(X.iloc[rows], predictions=proba[rows]).scores().model
        for rows in rng.integers(400, size=(150, 400))
    )
    replicates = xw.explain(X, predictions=proba).bootstrap(1000).replicates.groupby("feature").xi
    np.testing.assert_allclose(replicates.mean()[list(X)], resampled.mean()[list(X)], rtol=0.03)
    np.testing.assert_allclose(replicates.std()[list(X)], resampled.std()[list(X)], rtol=0.25)


@pytest.mark.parametrize("probabilities", [[0.3], [0.9, 0.2], [1, 1, 0.4], [0.1] * 30])
def test_count_distribution_is_exact_for_two_rows_or_equal_rows(probabilities):
    p = np.array(probabilities, dtype=float)
    moments = p.sum(keepdims=True), np.sum(p * (1 - p), keepdims=True)
    pmf = np.concatenate(list(iterate_count_probabilities(*moments)))
    np.testing.assert_allclose(pmf, stats.poisson_binom(p).pmf(np.arange(len(pmf))), atol=1e-6)
