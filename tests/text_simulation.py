"""Seeded free-text columns, shared by the tests and `benchmarks/text.py`."""

import numpy as np


def draw_texts(rng, row_count, word_count=12, vocabulary_size=2000):
    """Return texts of independent words with Zipf frequencies."""
    frequencies = 1 / np.arange(1, vocabulary_size + 1)
    codes = rng.choice(vocabulary_size, (row_count, word_count), p=frequencies / frequencies.sum())
    return np.array([" ".join(f"w{code}" for code in row) for row in codes], dtype=object)


def append_word(texts, word, mask):
    """Return `texts` with `word` added to the rows in `mask`."""
    return np.where(mask, texts + f" {word}", texts)


def draw_noise_arguments(design, rng, row_count=600):
    """Return arguments of `explain` in which the text is independent of the target."""
    texts = draw_texts(rng, row_count)
    y = rng.integers(2, size=row_count)
    arguments = {}
    match design:
        case "five classes":
            y = rng.integers(5, size=row_count)
        case "rare class":
            y = rng.random(row_count) < 0.05
        case "numeric":
            y = rng.lognormal(size=row_count)
        case "weights":
            arguments["sample_weight"] = rng.exponential(size=row_count)
        case "copies":
            texts, y = texts.repeat(3), y.repeat(3)
        case "clusters":
            # Each author has a signature word and a target of their own.
            authors = np.arange(row_count) // 6
            texts += np.array([f" author{author}" for author in authors], dtype=object)
            y, arguments["groups"] = y[authors], authors
        case "serial":
            y = np.convolve(rng.normal(size=row_count + 19), np.ones(20), "valid")
            arguments["time"] = np.arange(row_count)
        case "model uses a word":
            has_word = rng.random(row_count) < 0.3
            texts = append_word(texts, "urgent", has_word)
            arguments["predictions"] = np.where(has_word, 0.85, 0.35)
    return {"X": {"text": texts}, "y": y, **arguments}


NOISE_DESIGNS = (
    "two classes",
    "five classes",
    "rare class",
    "numeric",
    "weights",
    "copies",
    "clusters",
    "serial",
    "model uses a word",
)
