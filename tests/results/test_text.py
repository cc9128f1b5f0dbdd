"""Scores, profiles and exports of free-text columns."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xi_widgets as xw
from tests.text_simulation import NOISE_DESIGNS, append_word, draw_noise_arguments, draw_texts
from tests.widgets.client import get_figure_data, request_panel
from xi_widgets.results.export_policy import ExportPolicy
from xi_widgets.results.words import pool_telling_words
from xi_widgets.widgets.export import build_exported_page

ROW_COUNT = 600
RNG = np.random.default_rng(0)
IS_GREAT = RNG.random(ROW_COUNT) < 0.4
PROBABILITIES = np.where(IS_GREAT, 0.9, 0.2)
Y = RNG.random(ROW_COUNT) < PROBABILITIES
NOISE = draw_texts(RNG, ROW_COUNT, vocabulary_size=300)
TEXTS = append_word(NOISE, "great", IS_GREAT)
TABLE = pd.DataFrame({"text": TEXTS, "x": RNG.normal(size=ROW_COUNT)})


def get_cell_codes(explanation):
    return explanation._context.backend.get_cell_codes(10, 0)


@pytest.mark.parametrize(
    ("y", "predictions"),
    [
        (Y, PROBABILITIES),
        (3 * IS_GREAT + RNG.normal(size=ROW_COUNT), 3.0 * IS_GREAT),
        (np.where(IS_GREAT, 3, RNG.integers(3, size=ROW_COUNT)), 3 * IS_GREAT),
    ],
)
def test_text_scores_nearly_as_its_decisive_word(y, predictions):
    explanation = xw.explain(TABLE.assign(word=IS_GREAT), y, predictions=predictions)
    scores = explanation.scores()
    assert scores.loc["text", "kind"] == "text"
    for column in ("data_excess", "model_excess"):
        assert 0.75 < scores.loc["text", column] / scores.loc["word", column] < 1.02
    assert explanation.significance().loc["text", "data_q"] < 1e-10
    assert "identifier" not in explanation.findings()["kind"].tolist()
    assert explanation.at(given="word").significance().loc["text", "data_p"] > 0.01


@pytest.mark.parametrize("design", NOISE_DESIGNS)
def test_random_words_score_as_noise(design):
    explanations = [
        xw.explain(**draw_noise_arguments(design, np.random.default_rng(seed), row_count=300))
        for seed in range(8)
    ]
    assert abs(np.mean([each.scores().loc["text", "data_share"] for each in explanations])) < 0.04
    assert sum(each.significance().loc["text", "data_p"] < 0.05 for each in explanations) <= 2


def test_cell_is_independent_of_own_target_and_no_two_rows_influence_each_other():
    rows = range(0, ROW_COUNT, 60)
    original = xw.explain(TEXTS, Y, assume_independent=True)
    is_changed = np.array(
        [
            get_cell_codes(
                xw.explain(TEXTS, Y ^ (np.arange(ROW_COUNT) == row), assume_independent=True)
            )
            != get_cell_codes(original)
            for row in rows
        ]
    )
    assert is_changed.any()
    assert not (is_changed[:, rows] & is_changed[:, rows].T).any()


def test_copies_in_other_clusters_do_not_leak_the_target():
    groups = np.arange(2 * ROW_COUNT) // 2
    texts = np.tile(draw_texts(np.random.default_rng(1), ROW_COUNT, vocabulary_size=10**5), 2)
    assert xw.explain(texts, np.tile(Y, 2), groups=groups).scores()["data_share"].item() < 0.08


@pytest.mark.parametrize(("phrase_count", "cluster_size"), [(1, 1), (1, 3), (15, 3)])
def test_stock_phrases_count(phrase_count, cluster_size):
    rng, row_indices = np.random.default_rng(1), np.arange(3000)
    y = rng.random(3000) < 0.5
    phrases = np.where(y, "good w", "bad w") + rng.integers(phrase_count, size=3000).astype(str)
    texts = np.where(row_indices % 3, phrases, draw_texts(rng, 3000))
    scores = xw.explain(texts, y, groups=row_indices // cluster_size).scores()
    assert scores["kind"].item() == "text"
    assert scores["data_share"].item() > 0.5


def test_model_that_memorised_the_rows_does_not_raise_the_data_score():
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.01)).fit(NOISE, Y)
    assert xw.explain(NOISE, Y, model).scores()["data"].item() == pytest.approx(
        xw.explain(NOISE, Y).scores()["data"].item()
    )


def test_word_that_only_the_model_uses_is_scored_and_profiled():
    y = np.random.default_rng(1).random(ROW_COUNT) < 0.5
    explanation = xw.explain(TABLE, y, predictions=PROBABILITIES)
    assert explanation.scores().loc["text", "model_share"] > 0.5
    assert explanation.scores().loc["text", "data_share"] < 0.06
    assert explanation.profile("text").index[0] == "great"
    assert ("overused", "text") in explanation.findings()[["kind", "feature"]].itertuples(
        index=False
    )


def test_row_order_does_not_change_the_score():
    order = np.random.default_rng(1).permutation(ROW_COUNT)
    pd.testing.assert_frame_equal(
        xw.explain(TEXTS[order], Y[order]).scores(), xw.explain(TEXTS, Y).scores()
    )


def test_weights_score_as_repeated_rows():
    weights = np.random.default_rng(1).integers(1, 4, ROW_COUNT)
    weighted = xw.explain(TEXTS, Y, sample_weight=weights)
    repeated = xw.explain(TEXTS.repeat(weights), Y.repeat(weights), assume_independent=True)
    assert weighted.scores()["data"].item() == pytest.approx(repeated.scores()["data"].item())


def test_explain_words_equals_explain_on_a_presence_matrix():
    texts = np.where(
        np.arange(ROW_COUNT) % 7, draw_texts(np.random.default_rng(1), ROW_COUNT, 12, 30), ""
    )
    y = np.where(np.arange(ROW_COUNT) % 50, Y, np.nan)
    arguments = {
        "predictions": PROBABILITIES,
        "sample_weight": 1 + np.arange(ROW_COUNT) % 2,
        "groups": np.arange(ROW_COUNT) // 4,
        "separation": "l2",
    }
    vectorizer = CountVectorizer(binary=True).fit(texts[~np.isnan(y)])
    names = vectorizer.get_feature_names_out()
    expected = xw.explain(vectorizer.transform(texts) > 0, y, feature_names=names, **arguments)
    actual = (
        xw.explain(TABLE.assign(text=texts), y, **arguments).at(given="x").explain_words("text")
    )
    pd.testing.assert_frame_equal(actual.scores(), expected.scores(), check_index_type=False)


def test_explain_words_takes_a_category_but_no_number():
    explanation = xw.explain(TABLE.assign(text=np.where(Y, "good day", "bad day")), Y)
    assert explanation.explain_words("text").scores().index.tolist() == ["bad", "good", "day"]
    with pytest.raises(ValueError, match="column='x' holds no words"):
        explanation.explain_words("x")


def test_profile_shows_the_telling_words():
    explanation = xw.explain(TABLE, Y)
    profile = explanation.profile("text")
    assert profile.index.tolist() == ["great"]
    assert profile.loc["great", "rows"] == IS_GREAT.sum()
    assert profile.loc["great", "data: True"] == pytest.approx(Y[IS_GREAT].mean())
    response = request_panel(explanation.widget(), "profile", feature=0)
    assert get_figure_data(response, "cells")["cell"] == ["all rows", "great"]
    assert get_figure_data(response, "cells")["rows"] == [ROW_COUNT, IS_GREAT.sum()]
    assert get_figure_data(response, "marks")["share"] == pytest.approx(
        [Y.mean(), Y[IS_GREAT].mean()], abs=1e-3
    )


def test_profile_lists_one_of_two_words_in_the_same_rows():
    profile = xw.explain(append_word(TEXTS, "job", IS_GREAT), Y).profile("x0")
    assert profile.index.tolist() == ["great"]


def test_profile_of_random_words_names_no_telling_word():
    explanation = xw.explain(NOISE, Y)
    assert explanation.profile("x0")["rows"].sum() == ROW_COUNT
    assert "No single word" in request_panel(explanation.widget(), "profile", feature=0)["note"]


def test_other_results_treat_text_as_its_cells():
    explanation = xw.explain(TABLE, Y, predictions=np.where(IS_GREAT, 0.1, 0.2))
    low, high = explanation.intervals().loc["text", ["data_low", "data_high"]]
    assert 0.5 < low < explanation.scores().loc["text", "data"] < high < 0.8
    assert explanation.pairs()["gain_q"].item() > 0.05
    assert "(great)" in explanation.find_slices().table["rule"].iloc[0]
    assert explanation.select_features().index.tolist() == ["text"]
    grouped = xw.explain(TABLE, Y, feature_groups={"both": ["text", "x"]})
    assert grouped.scores().loc["both", "data"] == pytest.approx(
        xw.explain(TABLE, Y).joint("text", "x")["data"]
    )


def test_drift_is_measured_by_words():
    current = draw_texts(np.random.default_rng(1), ROW_COUNT, vocabulary_size=300)
    assert not xw.detect_drift(NOISE, current).table["drifted"].item()
    row = xw.detect_drift(NOISE, append_word(current, "outage", IS_GREAT)).table.iloc[0]
    assert row["drifted"]
    assert row["shift"] == pytest.approx(IS_GREAT.mean(), abs=0.1)
    assert (row["out_of_range"], row["new_categories"]) == (0, ())


def test_drift_of_important_text_is_a_finding():
    current = TABLE.assign(text=append_word(TEXTS, "outage", np.arange(ROW_COUNT) % 2))
    findings = xw.explain(current, Y, reference=TABLE, y_reference=Y).findings()
    assert findings.loc[findings["kind"] == "drift", "feature"].tolist() == ["text"]


def test_dask_states_that_words_are_not_scored():
    explanation = xw.explain(dd.from_pandas(TABLE.assign(y=Y), 2), "y")
    assert explanation.findings()[["kind", "feature"]].to_numpy().tolist() == [
        ["free_text", "text"]
    ]
    with pytest.raises(ValueError, match="explain_words"):
        explanation.explain_words("text")


@pytest.fixture(scope="module")
def private_explanation():
    """Texts with a unique word each, and a significant word that only four rows hold."""
    row_indices = np.arange(ROW_COUNT)
    texts = append_word(draw_texts(np.random.default_rng(1), ROW_COUNT, 12, 8), "great", IS_GREAT)
    texts += [f" secret{index}" for index in row_indices]
    texts = append_word(texts, "secret", row_indices < 4)
    return xw.explain({"text": texts}, np.where(row_indices < 8, 2, Y))


@pytest.mark.parametrize("of_words", [False, True])
def test_exported_page_prints_no_rare_word(private_explanation, of_words):
    exported = private_explanation.explain_words("text") if of_words else private_explanation
    page = json.dumps(build_exported_page(exported._context))
    assert "secret" not in page
    assert "great" in page


def test_exported_comparison_prints_no_rare_word(private_explanation, tmp_path):
    comparison = private_explanation.explain_words("text").by(np.arange(ROW_COUNT) % 2)
    comparison.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "secret" not in page
    assert "great" in page


def test_exported_profile_omits_a_word_that_isolates_a_row():
    texts = append_word(TEXTS, "superb", IS_GREAT & (np.arange(ROW_COUNT) % 2 == 0))
    # "great" less "superb" less "lovely" is one row.
    is_lovely = IS_GREAT & (np.arange(ROW_COUNT) % 2 == 1)
    texts = append_word(texts, "lovely", is_lovely & (np.cumsum(is_lovely) > 1))
    context = xw.explain(texts, Y)._context
    assert {"great", "superb", "lovely"} <= set(pool_telling_words(context, 0).names)
    published = pool_telling_words(context, 0, ExportPolicy.from_context(context, [0], ())).names
    assert "great" in published
    assert not {"superb", "lovely"} <= set(published)


def test_export_of_only_rare_words_is_refused(tmp_path):
    explanation = xw.explain({"text": [f"a{i} b{i} c{i}" for i in range(ROW_COUNT)]}, Y)
    with pytest.raises(ValueError, match="No word of 'text' is in 5 rows"):
        explanation.explain_words("text").to_html(tmp_path / "page.html")
