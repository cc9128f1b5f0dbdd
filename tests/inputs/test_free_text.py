"""Recognition of free text, its words, and models that take it."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import xi_widgets as xw
from tests.text_simulation import append_word, draw_texts
from xi_widgets.inputs.tables import words

ROW_COUNT = 400
RNG = np.random.default_rng(0)
Y = RNG.random(ROW_COUNT) < 0.5
TEXTS = append_word(draw_texts(RNG, ROW_COUNT), "great", Y)
SHORT_TEXTS = draw_texts(RNG, ROW_COUNT, word_count=4)
HAS_TEXT = np.arange(ROW_COUNT) % 10 > 0
TEXTS_WITH_MISSING = np.where(HAS_TEXT, TEXTS, None)


def draw_strings(alphabet, length):
    return np.array(["".join(RNG.choice(list(alphabet), length)) for _ in Y], dtype=object)


def draw_names():
    return "N" + draw_strings("abcdefgh", 5)


HAN = [chr(0x4E00 + offset) for offset in range(60)]
IDENTIFIERS = {
    "uuid": [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in Y],
    "name": draw_names() + " " + draw_names(),
    "lower-case name": [name.lower() for name in draw_names() + " " + draw_names()],
    "name with title": draw_names() + np.where(Y, ", Mrs. ", ", Mr. ") + draw_names() + " Lee",
    "Chinese name": draw_strings(HAN, 3),
    "address": [f"{i} {street} Street, Salem, OR" for i, street in enumerate(draw_names())],
}


def get_scores(values, **arguments):
    return xw.explain({"column": values}, Y, **arguments).scores().iloc[0]


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_identifier_is_not_free_text(name, monkeypatch):
    monkeypatch.delattr(words.WordMatrix, "from_texts")
    explanation = xw.explain({"column": IDENTIFIERS[name]}, Y)
    assert explanation.scores().iloc[0]["kind"] == "categorical"
    assert abs(explanation.scores().iloc[0]["data_excess"]) < 0.01
    assert explanation.findings()["kind"].tolist() == ["identifier"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (SHORT_TEXTS, "text"),
        ([text.upper() for text in TEXTS], "text"),
        (np.where(np.arange(ROW_COUNT) % 10, "no comment was given", SHORT_TEXTS), "text"),
        (np.resize(TEXTS[:100], ROW_COUNT), "text"),
        (np.resize(SHORT_TEXTS[:100], ROW_COUNT), "categorical"),
        (np.resize(TEXTS[:40], ROW_COUNT), "categorical"),
        (np.resize(TEXTS[:4], ROW_COUNT), "categorical"),
        (pd.Categorical(TEXTS), "categorical"),
    ],
)
def test_kind_follows_length_and_repetition(values, expected):
    assert get_scores(values)["kind"] == expected


def test_declared_category_is_not_free_text():
    assert get_scores(TEXTS, categorical=["column"])["kind"] == "categorical"


@pytest.mark.parametrize(
    "create_series",
    [
        lambda values: pd.Series(values, dtype="str"),
        lambda values: pd.Series(values, dtype="string[python]"),
        lambda values: pd.Series(values, dtype=pd.ArrowDtype(pa.large_string())),
        lambda values: pl.Series(values.tolist()),
        lambda values: pa.array(values.tolist()),
        lambda values: ["  " if value is None else f" {value}" for value in values],
    ],
    ids=["str", "python", "arrow_dtype", "polars", "arrow", "padded"],
)
def test_string_types_give_the_same_scores(create_series):
    expected = xw.explain(TEXTS_WITH_MISSING, Y).scores()
    assert expected["kind"].tolist() == ["text"]
    pd.testing.assert_frame_equal(
        xw.explain(create_series(TEXTS_WITH_MISSING), Y).scores(), expected
    )


@pytest.mark.parametrize(
    ("alphabet", "separator", "word"),
    [
        (HAN, "", "很好"),
        ("กขคงจฉชซ", "", "ดี"),
        ("абвгдежз", " ", "отлично"),
        ("कखगघचछ", " ", "अच्छा"),
        ("abcdefgh", " ", "👍"),
    ],
)
def test_telling_word_is_found_in_any_script(alphabet, separator, word):
    texts = np.where(Y, word, "").astype(object)
    for _ in range(6):
        texts += separator + draw_strings(alphabet, 4)
    explanation = xw.explain({"text": texts}, Y)
    assert explanation.scores().loc["text", "data_share"] > 0.8
    assert explanation.explain_words("text").scores().index[0] == word


def test_word_matrix_matches_a_count_vectorizer():
    texts = np.array(["Ünï, 42 times: ünï!", "", "…", "it's\tTIMES\n"], dtype=object)
    vectorizer = CountVectorizer(token_pattern=r"\w+", binary=True)
    expected = vectorizer.fit_transform(texts).toarray()
    matrix = words.WordMatrix.from_texts(texts)
    assert matrix.words.tolist() == vectorizer.get_feature_names_out().tolist()
    np.testing.assert_array_equal(matrix.presence.toarray(), expected)


@pytest.mark.parametrize(
    "create_table",
    [
        list,
        pd.Series,
        lambda values: values[:, None],
        lambda values: pd.DataFrame({"text": values}),
        lambda values: pl.DataFrame({"text": values.tolist()}),
        lambda values: pa.table({"text": values.tolist()}),
        lambda values: pd.DataFrame({"x": np.zeros(ROW_COUNT), "c": "a", "text": values}),
    ],
    ids=["list", "series", "array", "pandas", "polars", "arrow", "other_columns"],
)
def test_vectorizer_pipeline_gets_the_texts(create_table):
    documents = np.where(HAS_TEXT, TEXTS, "")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(documents, Y)
    expected = xw.explain(TEXTS_WITH_MISSING, Y, predictions=model.predict_proba(documents))
    scores = xw.explain(create_table(TEXTS_WITH_MISSING), Y, model).scores().iloc[0]
    assert scores["model_excess"] > 0.2
    assert scores["model"] == pytest.approx(expected.scores().iloc[0]["model"])


def test_nested_vectorizers_get_the_texts():
    table = pd.DataFrame({"text": TEXTS})
    union = make_union(TfidfVectorizer(), CountVectorizer())
    by_column = make_column_transformer((TfidfVectorizer(), "text"))
    for step, training_rows in [(union, TEXTS), (by_column, table)]:
        model = make_pipeline(step, LogisticRegression()).fit(training_rows, Y)
        assert xw.explain(table, model=model).scores().loc["text", "model_excess"] > 0.2


def test_vectorizer_pipeline_gets_the_texts_in_other_calls():
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TEXTS, Y)
    table = pd.DataFrame({"text": TEXTS, "x": np.arange(ROW_COUNT) % 7})
    attribution = xw.baseline_shapley(model, table.iloc[:1], table.iloc[1:2])
    assert attribution.values["x"].item() == 0
    assert attribution.values["text"].item() != 0


def test_vectorizer_pipeline_refuses_two_text_columns():
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TEXTS, Y)
    with pytest.raises(ValueError, match="unclear which of 'title', 'body'"):
        xw.explain({"title": SHORT_TEXTS, "body": TEXTS}, Y, model)
