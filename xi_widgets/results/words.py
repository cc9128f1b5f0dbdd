"""The words of a free-text feature as features, and the profile of its most telling words."""

from dataclasses import replace

import numpy as np
import pandas as pd
lazy from scipy.sparse import csr_array

from xi_widgets.core.binning.blocks import SparseBlock, make_sparse_blocks
from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.stats.permutation_tests import compute_q_values
from xi_widgets.inputs.tables.decoders import BOOLEAN_DECODER, LabelDecoder
from xi_widgets.inputs.tables.table import Table
from xi_widgets.inputs.tables.words import TextDecoder, WordMatrix
from xi_widgets.results.cell_tables import (
    MAX_CATEGORIES,
    PooledCells,
    get_feature_tables,
)
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.text_cells import MIN_WORD_ROWS
from xi_widgets.utils.arrays import Bools, Ints

_FALSE_DISCOVERY_RATE = 0.05
_MAX_CANDIDATES = 200
# A word in nearly the same rows as a better one, as "york" with "new", would repeat its bar.
_MAX_JACCARD_INDEX = 0.6


def create_word_context(
    context: AnalysisContext, feature: int, min_row_count: int = 1
) -> AnalysisContext:
    """Return the context whose features say which words each text of `feature` holds.

    It has the same rows, targets and settings, but nothing `given`. Words in fewer than
    `min_row_count` rows are left out.
    """
    context.backend.require_rows("explain_words")
    dataset = _build_word_dataset(context, feature, min_row_count)
    if dataset is None:
        raise ValueError(
            f"column={context.feature_names[feature]!r} holds no words. Name a column of text."
        )
    return replace(context, dataset=dataset).replace_settings(given=())


@cache_result(depends_on=())
def _build_word_dataset(
    context: AnalysisContext, feature: int, min_row_count: int
) -> Dataset | None:
    """Return the dataset of the words in at least `min_row_count` rows; None if there is none."""
    dataset, inputs = context.dataset, context.dataset.inputs
    column = int(dataset.column_indices[feature])
    decoder = inputs.table.decoders[column] if column >= 0 else None
    if not isinstance(decoder, LabelDecoder) or set(map(type, decoder.labels)) != {str}:
        return None
    matrix = (
        decoder.word_matrix
        if isinstance(decoder, TextDecoder)
        else WordMatrix.from_texts(decoder.labels)
    )
    codes, is_missing = inputs.table.get_block(column).get_column(0)
    rows = np.flatnonzero(~is_missing)
    shape = len(codes), len(decoder.labels)
    presence = (
        csr_array((np.ones(len(rows), np.int8), (rows, codes[rows])), shape) @ matrix.presence
    )
    kept = np.flatnonzero(np.bincount(presence.indices) >= min_row_count)
    if not len(kept):
        return None
    table = Table(
        pd.Index(matrix.words[kept]),
        tuple(make_sparse_blocks(presence[:, kept], categorical=True)),
        inputs.table.index,
        np.full(len(kept), "categorical", dtype=object),
        np.full(len(kept), BOOLEAN_DECODER, dtype=object),
        text_name=context.feature_names[feature],
    )
    spec = inputs.dependence_spec
    if spec.source in ("feature", "whole_row"):
        # The key is not in the new table, so the dependence cannot be built from it again.
        spec = replace(spec, source="argument")
    words = Dataset.from_inputs(replace(inputs, table=table, dependence_spec=spec), dataset.seed)
    return replace(words, target_cache=dataset.target_cache)


def count_word_rows(word_dataset: Dataset) -> Ints:
    """Return the number of rows that hold each word."""
    blocks = word_dataset.inputs.table.blocks
    counts = [np.diff(block.matrix.indptr) for block in blocks if isinstance(block, SparseBlock)]
    return np.concatenate(counts)[word_dataset.column_indices]


def pool_telling_words(
    context: AnalysisContext, feature: int, disclosure: Disclosure = FULL_DISCLOSURE
) -> PooledCells | None:
    """Return the tables of the rows that hold each telling word; None if no word is significant.

    The entries overlap, and are in descending order of excess.
    """
    if _build_word_dataset(context, feature, MIN_WORD_ROWS) is None:
        return None
    # K changes no word's cells, so one value shares the cached results.
    word_context = create_word_context(context, feature, MIN_WORD_ROWS).replace_settings(
        k=DEFAULT_K
    )
    if disclosure.allows_row_values:
        words = _select_telling_words(word_context)
    else:
        words = _select_published_words(word_context, disclosure)
    if not len(words):
        return None
    # A word's last cell has the rows that hold it.
    cells = word_context.cells.offsets[words + 1] - 1
    tables, value_sums = zip(*(get_feature_tables(word_context, w) for w in words), strict=True)
    return disclosure.restrict_cells(
        PooledCells(
            word_context.feature_names[words].tolist(),
            word_context.cells.row_counts[cells],
            {source: np.array([each[source][-1] for each in tables]) for source in tables[0]},
            {s: np.array([each[s][-1] for each in value_sums]) for s in value_sums[0]},
        )
    )


@cache_result()
def _select_telling_words(word_context: AnalysisContext) -> Ints:
    """Return the significant words with the largest excess in either source, largest first."""
    excess = np.zeros(len(word_context.feature_names))
    for source in word_context.sources:
        q_values = compute_q_values(compute_source_p_values(word_context, source))
        source_excess = compute_source_scores(word_context, source).excess
        excess = np.maximum(excess, source_excess * (q_values < _FALSE_DISCOVERY_RATE))
    best = np.argsort(-excess.round(12), stable=True)[:_MAX_CANDIDATES]
    masks: dict[int, Bools] = {}
    for word in best[excess[best] > 0].tolist():
        mask = _get_word_mask(word_context.dataset, word)
        if all(
            np.count_nonzero(mask & other) <= _MAX_JACCARD_INDEX * np.count_nonzero(mask | other)
            for other in masks.values()
        ):
            masks[word] = mask
        if len(masks) == MAX_CATEGORIES:
            break
    return np.array(list(masks), dtype=np.intp)


def _get_word_mask(word_dataset: Dataset, word: int) -> Bools:
    """Return which rows hold the word."""
    return np.asarray(word_dataset.backend.get_column(word)[0] > 0)


@cache_result(depends_on=())
def _select_published_words(word_context: AnalysisContext, disclosure: Disclosure) -> Ints:
    """Return the telling words for all settings, less those that isolate few rows."""
    dataset = word_context.dataset
    words = _select_telling_words(
        AnalysisContext.from_arguments(dataset, DEFAULT_K, None, None, None)
    )
    masks = [_get_word_mask(dataset, word) for word in words.tolist()]
    is_included = np.ones(word_context.row_count, dtype=bool)
    return words[disclosure.select_slices(dataset, masks, is_included)]
