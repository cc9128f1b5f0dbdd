import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import train_test_split

import xi_widgets as xw
from tests import reference
from tests.simulations import compute_summed_xi
from xi_widgets.core.stats.separations import SEPARATIONS


@pytest.fixture(scope="module")
def messy_data():
    rng = np.random.default_rng(0)
    n = 300
    signal = rng.normal(size=n)
    X = pd.DataFrame(
        {
            "smooth": signal,
            "ties": (signal + rng.normal(size=n)).round(),
            "zeros": np.where(rng.random(n) < 0.93, 0, rng.exponential(size=n)),
            "gaps": np.where(rng.random(n) < 0.2, np.nan, signal**2),
            "count": rng.poisson(8, n),
            "text": rng.choice(np.array(["a", "b", "c", None]), n),
            "id": [f"row {i}" for i in range(n)],
            "constant": 1.0,
        }
    )
    y = np.digitize(signal + rng.normal(size=n), [-0.5, 1.0, 3.0])
    proba = rng.dirichlet(np.ones(4), n) * 0.5 + np.eye(4)[y] * 0.5
    return X, y, proba


def test_example_4():
    p, q = np.full(3, 1 / 3), np.array([1 / 4, 1 / 2, 1 / 4])
    actual = [SEPARATIONS[name](p, q) for name in ("l1", "l2", "kuiper")]
    assert actual == pytest.approx([1 / 3, 1 / 24, 1 / 4])


def test_example_8():
    X = np.random.default_rng(0).random((200_000, 2))
    e = xw.explain(X, X.sum(axis=1) >= 1, k=50)
    for separation, exact in {"l1": 1 / 2, "l2": 1 / 6, "kuiper": 1 / 2}.items():
        actual = e.at(separation=separation).scores()["data"]
        assert actual.tolist() == pytest.approx([exact, exact], abs=0.006)


@pytest.mark.parametrize("separation", reference.CLASSIFICATION_SEPARATIONS)
@pytest.mark.parametrize("k", [1, 2, 7, 10, 100, 299, 5000])
def test_every_separation_matches_the_reference(messy_data, separation, k):
    X, y, proba = messy_data
    e = xw.explain(X, y, predictions=proba, k=k, separation=separation)
    outcomes = {"proba": proba, "label": proba.argmax(axis=1)}
    for output, outcome in outcomes.items():
        actual = e.at(output=output).scores()
        if output == "proba":
            actual["model"] = compute_summed_xi(e)
        for name, column in X.items():
            expected = [reference.compute_xi(column, o, k, separation) for o in (y, outcome)]
            assert actual.loc[name, ["data", "model"]].tolist() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("order", ["C", "F"])
def test_tall_data_matches_the_reference_at_preset_and_other_k(order):
    rng = np.random.default_rng(1)
    X = np.asarray(rng.normal(size=(31_000, 3)).round(2), order=order)
    X[:, 1] *= rng.random(len(X)) < 0.3
    X[rng.random(len(X)) < 0.1, 2] = np.nan
    proba = rng.dirichlet(np.ones(3), len(X))
    y = np.digitize(X[:, 0] + X[:, 1], [0, 1])
    e = xw.explain(X, y, predictions=proba)
    for k in (75, 7, 3):
        actual = e.at(k=k).scores().sort_index().assign(model=compute_summed_xi(e.at(k=k)))
        cells = [reference.assign_cells(column.tolist(), k) for column in X.T]
        for source, outcome in {"data": y, "model": proba}.items():
            expected = [
                reference.compute_xi_from_codes(actual_part, outcome) for actual_part in cells
            ]
            assert actual[source].tolist() == pytest.approx(expected, abs=1e-9)


def test_kl_is_the_mutual_information(messy_data):
    X, y, _ = messy_data
    actual = xw.explain(X, y, separation="kl", k=100).scores().loc["count", "data"]
    assert actual == pytest.approx(mutual_info_score(X["count"], y))


def test_one_class_against_the_rest(messy_data):
    X, y, proba = messy_data
    actual = xw.explain(X, y, predictions=proba, label=2).scores()
    folded = np.stack([1 - proba[:, 2], proba[:, 2]], axis=1)
    expected = xw.explain(X, y == 2, predictions=folded).scores()
    columns = ["data", "data_chance", "data_share", "model"]
    pd.testing.assert_frame_equal(actual[columns], expected[columns])


def test_a_function_scores_like_the_built_in_separation(messy_data):
    X, y, proba = messy_data
    e = xw.explain(X, y, predictions=proba)
    actual_part = e.at(separation=lambda p, q: np.abs(p - q).sum(axis=-1)).scores().loc[X.columns]
    built_in = e.scores().loc[X.columns]
    assert actual_part["data"].tolist() == pytest.approx(built_in["data"].tolist())
    assert actual_part["data_chance"].tolist() == pytest.approx(
        built_in["data_chance"].tolist(), rel=0.05
    )


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda p, q: np.abs(p - q).sum(), "last axis"), (lambda p, q: q[..., 0] * np.nan, "NaN")],
)
def test_a_faulty_separation_is_named(messy_data, function, cause):
    with pytest.raises(ValueError, match=cause):
        xw.explain(*messy_data[:2], separation=function).scores()


@pytest.mark.parametrize("separation", reference.CLASSIFICATION_SEPARATIONS)
@pytest.mark.parametrize("weighted", [False, True])
def test_row_order_and_increasing_changes_change_nothing(messy_data, separation, weighted):
    X, y, proba = messy_data
    rng = np.random.default_rng(5)
    weights = rng.exponential(size=len(X)) if weighted else np.ones(len(X))
    order = rng.permutation(len(X))
    changed = X.assign(smooth=np.exp(X["smooth"]), count=X["count"] ** 3 - 7).iloc[order]
    before = xw.explain(X, y, predictions=proba, sample_weight=weights, separation=separation)
    after = xw.explain(
        changed,
        y[order],
        predictions=proba[order],
        sample_weight=weights[order] * 0.37,
        separation=separation,
    )
    pd.testing.assert_frame_equal(before.scores(), after.scores(), rtol=0, atol=1e-10)


@pytest.mark.parametrize("separation", reference.CLASSIFICATION_SEPARATIONS)
def test_a_text_id_and_a_constant_have_no_excess(messy_data, separation):
    X, y, proba = messy_data
    actual = xw.explain(X, y, predictions=proba, separation=separation).scores()
    assert (actual.loc[["id", "constant"], ["data_excess", "model_excess"]] == 0).all(axis=None)


def test_share_is_excess_over_the_ceiling():
    y = np.arange(10_000) < 100
    actual = xw.explain(pd.DataFrame({"copy": y}), y).scores().loc["copy"]
    assert actual["data"] == pytest.approx(0.0396)
    assert actual["data_share"] == pytest.approx(actual["data_excess"] / 0.0396)


def test_integer_weights_equal_repeated_rows(messy_data):
    X, y, proba = messy_data
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    rows = np.arange(len(X)).repeat(weights)
    weighted, repeated = (
        e.scores().assign(summed=compute_summed_xi(e)).loc[X.columns, ["data", "summed", "cells"]]
        for e in (
            xw.explain(X, y, predictions=proba, sample_weight=weights),
            xw.explain(X.iloc[rows], y[rows], predictions=proba[rows]),
        )
    )
    pd.testing.assert_frame_equal(weighted, repeated)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("separation", ["l1", "hellinger"])
def test_sparse_equals_dense(messy_data, weighted, separation):
    _, y, proba = messy_data
    rng = np.random.default_rng(0)
    X = rng.normal(size=(len(y), 30)).round(1) * (rng.random((len(y), 30)) < np.linspace(0, 1, 30))
    X[:, 1] = y == 0
    options = {
        "predictions": proba,
        "sample_weight": rng.random(len(y)) if weighted else None,
        "separation": separation,
    }
    for given in (None, "x1"):
        actual, expected = (
            xw.explain(table, y, **options).at(given=given).scores()
            for table in (sparse.csr_array(X), X)
        )
        pd.testing.assert_frame_equal(actual, expected, rtol=0, atol=1e-9)


def test_an_absent_source_has_no_columns(messy_data):
    X, y, proba = messy_data
    parts = ["", "_chance", "_excess", "_share"]
    for source, e in {"data": xw.explain(X, y), "model": xw.explain(X, predictions=proba)}.items():
        actual = e.scores()
        assert list(actual) == [*(source + part for part in parts), "kind", "cells"]
        assert actual[f"{source}_excess"].is_monotonic_decreasing
        with pytest.raises(ValueError, match="needs both"):
            e.agreement()


def test_agreement_and_distance(messy_data):
    X, y, proba = messy_data
    e = xw.explain(X, y, predictions=proba)
    data, model = e.scores()["data"], e.scores()["model"]
    gaps = (data - model).abs()
    expected = [gaps.mean(), (gaps**2).mean() ** 0.5, stats.spearmanr(data, model).statistic]
    assert e.agreement()[["mad", "rmse", "spearman"]].tolist() == pytest.approx(expected)
    assert e.distance(3) == pytest.approx((gaps**3).mean() ** (1 / 3))
    assert e.distance(np.inf) == gaps.max()
    with pytest.raises(ValueError, match="above 0"):
        e.distance(0)


def test_wine_agrees_with_the_paper(wine):
    X_train, X_test, y_train, y_test = train_test_split(
        wine.drop(columns="quality"), wine["quality"], test_size=0.4, random_state=0
    )
    forest = RandomForestClassifier(random_state=0).fit(X_train, y_train)
    e = xw.explain(X_test, y_test, forest, output="label")
    assert e.scores().index[0] == "alcohol"
    assert e.agreement()["mad"] < 0.08
    assert e.agreement()["spearman"] > 0.85


def test_true_probabilities_score_like_the_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 3))
    proba = 1 / (1 + np.exp(-X @ [1.0, 0.5, 0.0]))
    actual = xw.explain(X, rng.random(len(X)) < proba, predictions=proba).scores()
    assert (actual["data"] - actual["model"]).abs().max() < 0.01


def test_later_edits_change_no_result():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y, weights = (X[:, 0] > 0).astype(int), rng.random(200)
    model = LogisticRegression().fit(X, y)
    e, restored = (xw.explain(X, y, model, sample_weight=weights) for _ in range(2))
    expected = restored.at(k=7).scores()
    X[:], y[:100], weights[:50] = rng.normal(size=X.shape), 0, 9
    model.fit(X, y)
    edited = e.at(k=7).scores()
    edited.iloc[:, :4] = 0.0
    pd.testing.assert_frame_equal(e.at(k=7).scores(), expected)


def test_an_explanation_survives_pickling(messy_data):
    X, y, proba = messy_data
    e = xw.explain(X, y, predictions=proba, separation="kl")
    expected = e.scores()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(e)).scores(), expected)


def test_text_ranking(messy_data):
    X, y, proba = messy_data
    lines = str(xw.explain(X, y, predictions=proba, output="label")).splitlines()
    assert lines[0] == (
        "300 × 8 · 4 classes · predictions, balanced accuracy 1.00 (baseline 0.25)"
        " · independent rows"
    )
    assert lines[4].startswith("smooth")
    assert "bars run high" in lines[-1]


def test_a_table_past_the_limit_is_refused():
    X = pd.DataFrame({"x": np.arange(120_000.0)})
    with pytest.raises(ValueError, match=r"120,000 cells × 1,000 classes.*Lower k"):
        xw.explain(X, np.arange(120_000) % 1000, k=10**6, task="classification").scores()


@pytest.mark.parametrize("shape", [(60_000, 3), (1_200_000, 1)])
def test_long_columns_give_the_plain_tables_at_one_k_after_another(shape):
    rng = np.random.default_rng(0)
    X, size = rng.normal(size=shape), shape[0]
    proba = 1 / (1 + np.exp(-X[:, 0]))
    y = rng.random(size) < proba
    e = xw.explain(X, y, predictions=proba)
    order = np.argsort(X[:, 0])
    for k in (10, 25, 16, 10, 100):
        actual = e.at(k=k).scores().assign(model=compute_summed_xi(e.at(k=k))).loc["x0"]
        for source, values in {"data": y, "model": proba}.items():
            means = values[order].reshape(k, -1).mean(axis=1)
            assert actual[source] == pytest.approx(2 * np.abs(means - values.mean()).mean(), 1e-9)


def test_concurrent_grid_construction_changes_no_score(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    y = x + rng.normal(size=len(x)) > 0
    e = xw.explain(x, y)
    e.scores()
    counts = e._context.backend
    fine_sums = counts._get_fine_sums

    def get_sums_after_rebinning(k, statistic):
        counts.get_cells(97)
        return fine_sums(k, statistic)

    counts.get_cells(7)
    monkeypatch.setattr(counts, "_get_fine_sums", get_sums_after_rebinning)
    pd.testing.assert_frame_equal(e.at(k=25).scores(), xw.explain(x, y, k=25).scores())
