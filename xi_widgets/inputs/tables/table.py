"""The features as core blocks, with their names and decoders."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import Block
from xi_widgets.core.counting.backend import locate_feature
from xi_widgets.inputs.tables.adapters import TableAdapter
from xi_widgets.inputs.tables.blocks import read_column_groups
from xi_widgets.inputs.tables.decoders import decode_values
from xi_widgets.inputs.tables.diagnostics import ColumnDiagnostic
from xi_widgets.inputs.tables.names import get_column_index
from xi_widgets.inputs.tables.parse_checks import is_unnamed
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.words import TextDecoder
from xi_widgets.utils.arrays import Array, Ints, compute_offsets


@dataclass(frozen=True, eq=False)
class Table:
    """A private copy of the features, in blocks that follow the order of the columns.

    `kinds` has "numeric", "categorical", "date" or "duration" for each feature, and `index`
    the user's label for each row. If the features are the words of a free-text column, `text_name`
    is that column's name.
    """

    names: pd.Index
    blocks: tuple[Block, ...]
    index: pd.Index
    kinds: Array
    decoders: Array
    image_shape: tuple[int, ...] | None = None
    diagnostics: tuple[ColumnDiagnostic, ...] = ()
    parse_warnings: tuple[str, ...] = ()
    text_name: Hashable = None

    @property
    def row_count(self) -> int:
        return len(self.index)

    def get_feature_index(self, name: Hashable, argument: str = "feature") -> int:
        """The index of a feature. Spaces around its name do not count."""
        return get_column_index(self.names, name, argument)

    def decode(self, feature: int, values: Any) -> list[Any]:
        """Stored values of a feature as the user's: labels, timestamps or numbers."""
        return decode_values(self.decoders[feature], np.asarray(values))

    def get_block(self, feature: int) -> Block:
        """Return the feature's stored values, as a block of one column."""
        offsets = compute_offsets(np.array([block.feature_count for block in self.blocks]))
        index, column = locate_feature(offsets, feature)
        return self.blocks[index].slice_features(column, column + 1)

    def get_text_decoders(self) -> dict[int, TextDecoder]:
        """Return the decoder of each free-text column, by column index."""
        if TextDecoder not in map(type, self.decoders):
            return {}
        return {i: each for i, each in enumerate(self.decoders) if isinstance(each, TextDecoder)}

    def take(self, rows: Ints) -> Self:
        blocks = tuple(block.take_rows(rows) for block in self.blocks)
        return replace(self, blocks=blocks, index=self.index[rows])


def build_table(
    adapter: TableAdapter, columns: Ints, rows: Ints | None, categorical: Ints
) -> Table:
    """Copy `columns` and `rows` (None for all). All indices refer to `adapter`."""
    columns = drop_padding_columns(columns, partial(is_empty_unnamed_column, adapter))
    blocks: list[Block] = []
    diagnostics: list[ColumnDiagnostic] = []
    kinds = np.empty(len(columns), dtype=object)
    decoders = np.empty(len(columns), dtype=object)
    start = 0
    for group in read_column_groups(adapter, columns, rows, categorical):
        stop = start + sum(block.feature_count for block in group.blocks)
        blocks += group.blocks
        diagnostics += group.diagnostics
        kinds[start:stop], decoders[start:stop] = group.kinds, group.decoders
        start = stop
    index = pd.RangeIndex(adapter.row_count) if adapter.index is None else adapter.index
    index = index.copy(deep=True) if rows is None else index[rows]
    shape = adapter.image_shape if len(columns) == adapter.column_count else None
    names = adapter.names[columns]
    return Table(
        names,
        tuple(blocks),
        index,
        kinds,
        decoders,
        shape,
        tuple(diagnostics),
        adapter.parse_warnings,
    )


def is_empty_unnamed_column(adapter: TableAdapter, index: int) -> bool:
    """Whether column `index` has neither a name nor a value."""
    if not is_unnamed(adapter.names[index]):
        return False
    return bool(read_column(adapter.get_column(index, slice(None)), "X").missing.all())


def drop_padding_columns(columns: Ints, is_empty_unnamed: Callable[[int], bool]) -> Ints:
    """Drop the unnamed, empty columns that spreadsheets leave at either end."""
    while len(columns) and is_empty_unnamed(columns[-1]):
        columns = columns[:-1]
    while len(columns) and is_empty_unnamed(columns[0]):
        columns = columns[1:]
    if not len(columns):
        raise ValueError("X has no feature beside the target. Pass at least one more column.")
    return columns
