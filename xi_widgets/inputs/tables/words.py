"""Recognition of free text, and its splitting into words."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count

import numpy as np
lazy from scipy.sparse import csr_array

from xi_widgets.inputs.tables.column import Column, to_object_array
from xi_widgets.inputs.tables.decoders import LabelDecoder
from xi_widgets.utils.arrays import Array, compute_offsets, make_chunk_slices
from xi_widgets.utils.progress import track_progress

_MIN_TEXT_COUNT = 20
_SAMPLE_SIZE = 100
# Names, addresses and codes are shorter on average, given that capitalised words count half.
_MIN_WORDS = 3
# Short labels that repeat more often are categories.
_MAX_ROWS_PER_TEXT = 3
# Many distinct sentences are free text even if their rows were copied.
_MIN_SENTENCE_WORDS = 8
_MIN_SENTENCE_COUNT = 100
_MAX_ROWS_PER_SENTENCE = 20

# Scripts without spaces: kana and Han; Thai, Lao, Myanmar and Khmer.
_EAST_ASIAN = "\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_UNSPACED_RUN = re.compile(f"[{_EAST_ASIAN}]+|[{_SOUTHEAST_ASIAN}]+")
_UNSPACED_WORD = re.compile(f"[{_EAST_ASIAN}]{{2}}|[{_SOUTHEAST_ASIAN}]{{6}}")


@dataclass(frozen=True, eq=False)
class WordMatrix:
    """The sorted `words`, and their (text_count, word_count) `presence` in each text."""

    words: Array
    presence: csr_array

    @classmethod
    def from_texts(cls, texts: Array) -> WordMatrix:
        vocabulary: defaultdict[str, int] = defaultdict(count().__next__)
        lengths: list[int] = []
        parts = []
        chunks = make_chunk_slices(len(texts), 16)
        for chunk in track_progress(chunks, len(chunks), "Splitting text"):
            word_sets = [set(split_words(text)) for text in texts[chunk]]
            lengths += map(len, word_sets)
            codes = map(vocabulary.__getitem__, chain.from_iterable(word_sets))
            parts.append(np.fromiter(codes, np.int32))
        words = sorted(vocabulary)
        ranks = np.argsort([vocabulary[word] for word in words]).astype(np.int32)
        indices = ranks[np.concatenate(parts)]
        presence = csr_array(
            (np.ones(len(indices), np.int8), indices, compute_offsets(np.array(lengths))),
            shape=(len(texts), len(words)),
        )
        presence.sort_indices()
        return cls(to_object_array(words), presence)


@dataclass(frozen=True, eq=False)
class TextDecoder(LabelDecoder):
    """The decoder of a free-text column, whose labels are its distinct texts."""

    @cached_property
    def word_matrix(self) -> WordMatrix:
        return WordMatrix.from_texts(self.labels)


def mark_free_text(column: Column) -> Column:
    """Return `column`, with a `TextDecoder` if it is free text, which is no parse error."""
    if not is_free_text(column):
        return column
    return replace(column, decoder=TextDecoder(column.labels), is_text=False)


def is_free_text(column: Column) -> bool:
    """Return whether the values have several words and seldom repeat. Reads a sample of them."""
    if not column.is_text or len(labels := column.labels) < _MIN_TEXT_COUNT:
        return False
    sample = labels[:: max(1, len(labels) // _SAMPLE_SIZE)]
    joined = " ".join(sample)
    if joined.isascii() and len(joined.split()) < _MIN_WORDS * len(sample):
        return False
    # A category of long labels usually repeats them too often within its first rows.
    head = column.take(np.arange(min(len(column.values), 2 * _MAX_ROWS_PER_SENTENCE * len(labels))))
    if _compute_rows_per_text(head) > _MAX_ROWS_PER_SENTENCE:
        return False
    word_count = _estimate_word_count(joined) / len(sample)
    if word_count < _MIN_WORDS:
        return False
    rows_per_text = _compute_rows_per_text(column)
    has_sentences = word_count >= _MIN_SENTENCE_WORDS and len(labels) >= _MIN_SENTENCE_COUNT
    return bool(rows_per_text <= (_MAX_ROWS_PER_SENTENCE if has_sentences else _MAX_ROWS_PER_TEXT))


def _compute_rows_per_text(column: Column) -> float:
    """Return the mean row count of a label, which more rows can only raise."""
    row_counts = np.bincount(column.values[~column.missing], minlength=1)
    # The most frequent value may be a default, such as "no comment".
    return float(row_counts.sum() - row_counts.max()) / (len(column.labels) - 1)


def _estimate_word_count(text: str) -> float:
    """Count the space-separated words with a letter, capitalised ones as half a word."""
    unspaced_count = len(_UNSPACED_WORD.findall(text))
    words = [word for word in _UNSPACED_RUN.sub(" ", text).split() if any(map(str.isalpha, word))]
    return unspaced_count + sum(1 if word == word.lower() else 0.5 for word in words)


class _SeparatorTable(dict[int, str]):
    """A `str.translate` table that blanks punctuation and sets symbols, such as emoji, apart."""

    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        category = unicodedata.category(character)
        # Unlike the pattern \w, this keeps combining marks, such as Devanagari's vowel signs.
        is_kept = category[0] in "LMN" and not "\ufe00" <= character <= "\ufe0f"
        self[code_point] = character if is_kept else f" {character} " if category == "So" else " "
        return self[code_point]


_SEPARATORS = _SeparatorTable()


def split_words(text: str) -> list[str]:
    """Return the lower-case words of `text`. Scripts without spaces give pairs of characters.

    Examples
    --------
    >>> split_words("Late, AGAIN: 非常好")
    ['late', 'again', '非常', '常好']
    """
    text = text.lower().translate(_SEPARATORS)
    return (text if text.isascii() else _UNSPACED_RUN.sub(_format_bigrams, text)).split()


def _format_bigrams(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join(run[i : i + 2] for i in range(max(1, len(run) - 1)))} "
