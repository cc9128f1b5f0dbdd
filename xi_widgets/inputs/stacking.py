"""Stacking of two tables' common columns in one encoding."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.sparse import vstack

from xi_widgets.core.binning.blocks import Block, DenseBlock, SparseBlock
from xi_widgets.inputs.tables.column import Column, downcast_codes, to_object_array
from xi_widgets.inputs.tables.decoders import LabelDecoder, TimeDecoder
from xi_widgets.inputs.tables.names import normalize_name
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.table import Table
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.inputs.tables.words import TextDecoder
from xi_widgets.utils.arrays import Array, Ints
from xi_widgets.utils.parallel import map_threads


@dataclass(frozen=True, eq=False)
class StackedTables:
    """The reference's rows followed by the current rows, in the columns that can be compared.

    Attributes
    ----------
    reference_indices
        Each column's index in the reference.
    changed_types
        The (reference, current) kinds of each column whose kind differs. Such a column is in
        `table` only if its values convert to one kind.
    """

    table: Table
    reference_indices: Ints
    only_in_reference: tuple[Hashable, ...]
    only_in_current: tuple[Hashable, ...]
    changed_types: frozendict[Hashable, tuple[str, str]]


def stack_tables(reference: Table, current: Table) -> StackedTables:
    """Match the columns of two in-memory tables by name, and stack them."""
    matches = _match_names(reference.names, current.names)
    if (matches < 0).all():
        raise ValueError(
            "reference and current have no column in common: reference has "
            f"{format_values(list(reference.names))}, and current has "
            f"{format_values(list(current.names))}. Rename the columns, or pass feature_names "
            "for an array."
        )
    locations = _locate_columns(reference), _locate_columns(current)

    def get_run_key(index: int) -> tuple[int, ...] | None:
        """Equal for adjacent columns that need no conversion and share a block in each table."""
        match = matches[index]
        if (reference.kinds[index], reference.decoders[index]) != (
            current.kinds[match],
            current.decoders[match],
        ):
            return None
        return locations[0][index][0], locations[1][match][0], match - index

    def slice_blocks(index: int, column_count: int) -> list[Block]:
        starts = locations[0][index], locations[1][matches[index]]
        return [
            table.blocks[block].slice_features(start, start + column_count)
            for table, (block, start) in zip((reference, current), starts, strict=True)
        ]

    pairs: list[Sequence[Block]] = []
    indices: list[int] = []
    kinds, decoders = reference.kinds.copy(), reference.decoders.copy()
    changed_types = {}
    for key, group in groupby(np.flatnonzero(matches >= 0).tolist(), get_run_key):
        run = list(group)
        if key is not None:
            pairs.append(slice_blocks(run[0], len(run)))
            indices += run
            continue
        for index in run:
            blocks = slice_blocks(index, 1)
            first = _get_column(reference, index, blocks[0])
            second = _get_column(current, matches[index], blocks[1])
            if first.kind != second.kind and not (first.missing.all() or second.missing.all()):
                changed_types[reference.names[index]] = first.kind, second.kind
            if columns := _unify_columns(first, second):
                pairs.append([_convert_to_block(column) for column in columns])
                kinds[index], decoders[index] = columns[0].kind, columns[0].decoder
                indices.append(index)
    if not indices:
        raise ValueError(
            "Every column that reference and current share has changed its type: "
            f"{format_values(list(changed_types))}. Read both tables with the same types."
        )
    table = Table(
        reference.names[indices],
        tuple(map_threads(concatenate_blocks, pairs, "Stacking")),
        pd.RangeIndex(reference.row_count + current.row_count),
        kinds[indices],
        decoders[indices],
    )
    return StackedTables(
        table,
        np.array(indices),
        tuple(reference.names[matches < 0]),
        tuple(current.names.delete(matches[matches >= 0])),
        frozendict(changed_types),
    )


def concatenate_blocks(blocks: Sequence[Block]) -> Block:
    """Concatenate the rows of blocks that have the same features and encoding."""
    categorical = any(block.categorical for block in blocks)
    if all(isinstance(block, SparseBlock) for block in blocks):
        matrices = [block.matrix for block in blocks if isinstance(block, SparseBlock)]
        dtype = _get_common_dtype([matrix.dtype for matrix in matrices])
        matrix = vstack(matrices, format="csc", dtype=dtype)
        matrix.eliminate_zeros()
        return SparseBlock(matrix, categorical)
    dense = [b if isinstance(b, DenseBlock) else DenseBlock(b.matrix.T.toarray()) for b in blocks]
    dtype = _get_common_dtype([block.values.dtype for block in dense])
    with np.errstate(over="ignore"):
        values = np.concatenate([block.values for block in dense], axis=1, dtype=dtype)
    if all(block.missing is None for block in dense):
        return DenseBlock(values, None, categorical)
    missing = np.hstack([np.isnan(b.values) if b.missing is None else b.missing for b in dense])
    if dtype.kind != "f":
        return DenseBlock(values, missing, categorical)
    values[missing] = np.nan
    return DenseBlock(values, None, categorical)


def _get_common_dtype(dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    """Return the dtype in which columns of `dtypes` are compared.

    Floats take the lowest precision, since 0.1 as float32 differs from 0.1 as float64.
    """
    if all(dtype.kind == "f" for dtype in dtypes):
        return min(dtypes, key=lambda dtype: dtype.itemsize)
    return np.result_type(*dtypes)


def _match_names(reference: pd.Index, current: pd.Index) -> Ints:
    """Return each reference column's index in `current`, or -1. Surrounding spaces are ignored."""
    exact = {name: index for index, name in enumerate(current.tolist())}
    matches = [exact.pop(name, -1) for name in reference.tolist()]
    unmatched = {_get_name_key(name): index for name, index in exact.items()}
    return np.array(
        [
            match if match >= 0 else unmatched.pop(_get_name_key(name), -1)
            for name, match in zip(reference.tolist(), matches, strict=True)
        ]
    )


def _get_name_key(name: Hashable) -> str:
    """Return `name` normalised for matching, with a column number such as 0 read as "x0"."""
    text = normalize_name(name)
    return f"x{text}" if text.isdecimal() else text


def _locate_columns(table: Table) -> list[tuple[int, int]]:
    """Return each column's block index, and its index in that block."""
    return [
        (index, offset)
        for index, block in enumerate(table.blocks)
        for offset in range(block.feature_count)
    ]


def _get_column(table: Table, index: int, block: Block) -> Column:
    """Return the one-feature `block` as a `Column`, with the kind and decoder at `index`."""
    values, missing = block.get_column(0)
    mask = missing if values.dtype.kind != "f" and missing.any() else None
    if table.kinds[index] == "categorical" and table.decoders[index] is None:
        return Column(values, mask).to_categorical()
    return Column(values, mask, table.kinds[index], table.decoders[index])


def _convert_to_block(column: Column) -> DenseBlock:
    missing = None if column.mask is None else column.mask[None]
    return DenseBlock(column.values[None], missing, column.kind == "categorical")


def _unify_columns(first: Column, second: Column) -> tuple[Column, Column] | None:
    """Return both columns in one encoding, or None if their kinds cannot be compared."""
    if first.missing.all():
        return _create_missing_column(second, len(first.values)), second
    if second.missing.all():
        return first, _create_missing_column(first, len(second.values))
    if first.kind == second.kind == "categorical":
        return _unify_labels(first, second)
    first, second = _parse_labels(first, second.kind), _parse_labels(second, first.kind)
    if first.kind != second.kind:
        return None
    if isinstance(first.decoder, TimeDecoder) and isinstance(second.decoder, TimeDecoder):
        # The coarser unit cannot overflow, and it merges times that differ only by truncation.
        dtypes = first.decoder.dtype, second.decoder.dtype
        dtype = dtypes[1] if np.promote_types(*dtypes) == dtypes[0] else dtypes[0]
        decoder = replace(first.decoder, dtype=dtype)
        return _convert_times(first, decoder), _convert_times(second, decoder)
    return first, second


def _create_missing_column(template: Column, row_count: int) -> Column:
    values = np.zeros(row_count, template.values.dtype)
    return replace(template, values=values, mask=np.ones(row_count, dtype=bool))


def _unify_labels(first: Column, second: Column) -> tuple[Column, Column]:
    """Recode both columns to the labels of `first`, followed by those that only `second` has."""
    labels = [*first.labels.tolist(), *second.labels.tolist()]
    codes, keys = pd.factorize(to_object_array([_get_label_key(label) for label in labels]))
    is_free_text = any(isinstance(each.decoder, TextDecoder) for each in (first, second))
    unified = to_object_array(labels)[np.unique(codes, return_index=True)[1]]
    decoder = TextDecoder(keys) if is_free_text else LabelDecoder(unified)
    first_codes, second_codes = np.split(downcast_codes(codes, len(keys)), [len(first.labels)])
    return (
        replace(first, values=first_codes.take(first.values, mode="clip"), decoder=decoder),
        replace(second, values=second_codes.take(second.values, mode="clip"), decoder=decoder),
    )


def _get_label_key(label: Any) -> str:
    """Return one text for 1, 1.0, True and "1", whose types depend on how a file was read."""
    is_integer = not isinstance(label, str) and isinstance(label, Real) and label % 1 == 0
    return str(int(label)) if is_integer else str(label)


def _parse_labels(column: Column, kind: str) -> Column:
    """Convert categories to `kind` if all are numbers, booleans, times or ISO 8601 dates."""
    if column.kind != "categorical":
        return column
    labels = [int(label) if isinstance(label, bool) else label for label in column.labels.tolist()]
    parsed = read_column(to_object_array(labels), "X")
    if kind == "date" and parsed.is_text:
        dates = pd.to_datetime(labels, format="ISO8601", utc=True, errors="coerce")
        parsed = parsed if dates.hasnans else read_column(pd.Series(dates), "X")
    if parsed.kind != kind:
        return column
    parsed = parsed.take(np.where(column.missing, 0, column.values))
    return replace(parsed, mask=parsed.missing | column.missing)


def _convert_times(column: Column, decoder: TimeDecoder) -> Column:
    """Return the date or duration `column` in the time unit of `decoder`."""
    assert isinstance(column.decoder, TimeDecoder)
    times: Array = column.values.astype(np.int64).view(column.decoder.dtype)
    return replace(column, values=times.astype(decoder.dtype).view(np.int64), decoder=decoder)
