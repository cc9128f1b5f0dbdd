"""Free-text columns as categorical features, whose categories come from their words."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.sparse import csr_array

from xi_widgets.core.binning.blocks import Block, DenseBlock
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.word_scores import assign_text_cells
from xi_widgets.inputs.tables.column import downcast_codes, to_object_array, to_optional_mask
from xi_widgets.inputs.tables.decoders import LabelDecoder
from xi_widgets.inputs.tables.words import WordMatrix
from xi_widgets.utils.arrays import Array, Ints

# A word is named only if this many rows hold it, so that names are safe to export.
MIN_WORD_ROWS = 5
_WORDS_PER_NAME = 3
# A named word has this Pearson residual in its cell, and at least half of the largest.
_MIN_NAME_RESIDUAL = 3


@dataclass(frozen=True, eq=False)
class TextCells:
    """Each row's cell as a one-column `block`, and the `decoder` from cell codes to names."""

    block: DenseBlock
    decoder: LabelDecoder

    @classmethod
    def from_column(cls, column: Block, matrix: WordMatrix, targets: Targets, seed: int) -> Self:
        """Fit the cells of a one-column block of indices into the texts of `matrix`."""
        text_codes, is_missing = column.get_column(0)
        rows = np.flatnonzero(~is_missing)
        codes = np.zeros(len(text_codes), np.intp)
        names = []
        if len(rows):
            targets, text_codes = targets.take_encoded_rows(rows), text_codes[rows]
            cells = assign_text_cells(matrix.presence, text_codes, targets, seed)
            codes[rows] = np.unique_inverse(cells).inverse_indices
            names = _format_cell_names(matrix, text_codes, codes[rows])
        values = downcast_codes(codes, len(names))[None]
        block = DenseBlock(values, to_optional_mask(is_missing[None]), categorical=True)
        return cls(block, LabelDecoder(to_object_array(names)))


def _format_cell_names(matrix: WordMatrix, text_codes: Ints, cells: Ints) -> list[str]:
    """Name each cell by its number and its most over-represented words: "group 2 (late, cold)"."""
    shape = cells.max() + 1, matrix.presence.shape[0]
    counts = csr_array((np.ones(len(cells)), (cells, text_codes)), shape) @ matrix.presence
    counts.sort_indices()
    frequencies = counts.sum(axis=0) / len(cells)
    names = []
    for cell, row_count in enumerate(np.bincount(cells)):
        entries = slice(*counts.indptr[cell : cell + 2])
        words, observed = counts.indices[entries], counts.data[entries]
        expected = row_count * frequencies[words]
        residuals: Array = (observed - expected) / np.sqrt(expected) * (observed >= MIN_WORD_ROWS)
        best = np.argsort(-residuals, stable=True)[:_WORDS_PER_NAME]
        best = best[residuals[best] >= max(_MIN_NAME_RESIDUAL, residuals.max(initial=0) / 2)]
        examples = ", ".join(matrix.words[words[best]])
        names.append(f"group {cell + 1}" + (f" ({examples})" if examples else ""))
    return names
