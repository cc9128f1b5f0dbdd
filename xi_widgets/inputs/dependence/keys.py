"""Each row's cluster ID or time, and the `Dependence` that they define in memory."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import Block, SparseBlock
from xi_widgets.core.dependence import INDEPENDENT, Dependence, DependenceKind
from xi_widgets.inputs.batch import RowBatch
from xi_widgets.inputs.dependence.arguments import (
    check_distinct_count,
    check_time_complete,
    read_time_values,
)
from xi_widgets.inputs.dependence.spec import ARGUMENT_NAMES, DependenceSpec
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.table import Table
from xi_widgets.utils.arrays import Array

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def get_argument_key(spec: DependenceSpec, batch: RowBatch) -> Any:
    """Return the selected rows' raw `groups`, or their `time` as floats."""
    values = batch.arguments[ARGUMENT_NAMES[spec.kind]].get_column(rows=batch.selector)
    if spec.kind is DependenceKind.CLUSTERS:
        return values
    times = read_time_values(values)
    check_time_complete(times)
    return times


def get_index_key(index: pd.Index, level: int) -> pd.Series:
    """Return one level of `index`, as `read_column` accepts it."""
    return pd.Series(index.get_level_values(level))


def build_declared_dependence(spec: DependenceSpec, batch: RowBatch) -> Dependence:
    """Return the dependence that the `groups` or `time` argument of `batch` declares."""
    key = read_column(get_argument_key(spec, batch), ARGUMENT_NAMES[spec.kind])
    return _encode_key(spec, key)


def build_table_dependence(spec: DependenceSpec, table: Table) -> Dependence:
    """Return the dependence whose key is a feature, the index or the rows of `table`."""
    match spec.source:
        case None:
            return INDEPENDENT
        case "feature":
            key = Column(*table.get_block(table.get_feature_index(spec.name)).get_column(0))
        case "index":
            key = read_column(get_index_key(table.index, spec.index_level), "The index")
        case "whole_row":
            key = Column(hash_rows(np.array([hash_block(block) for block in table.blocks])))
        case _:
            key = Column(np.arange(table.row_count))
    return _encode_key(spec, key)


def hash_rows(values: Array) -> Array:
    """Return a 64-bit hash of each row of (column_count, row_count) numeric `values`."""
    hashes: Array = _draw_hash_multipliers(len(values)) @ _mix_bits(values)
    return hashes


def hash_block(block: Block) -> Array:
    """Return a 64-bit hash of each row of `block`."""
    if isinstance(block, SparseBlock):
        matrix = block.matrix.copy()
        matrix.data = _mix_bits(matrix.data)
        hashes: Array = matrix @ _draw_hash_multipliers(block.feature_count)
        return hashes
    if block.missing is None:
        return hash_rows(block.values)
    return hash_rows(np.array([hash_rows(block.values * ~block.missing), hash_rows(block.missing)]))


def _mix_bits(values: Array) -> Array:
    """Map values to 64-bit integers whose low bits vary too. 0 maps to 0."""
    bits: Array = values.view(f"u{values.dtype.itemsize}") * _HASH_MULTIPLIER
    bits ^= bits >> np.uint64(32)
    return bits


@lru_cache(maxsize=8)
def _draw_hash_multipliers(count: int) -> Array:
    """Return `count` odd 64-bit integers, drawn with a fixed seed."""
    return np.random.default_rng(0).integers(1 << 64, size=count, dtype=np.uint64) | np.uint64(1)


def _encode_key(spec: DependenceSpec, key: Column) -> Dependence:
    """Encode the cluster IDs or times of a key as a `Dependence`.

    A row with a missing key is a cluster of its own, or follows all other rows in time.
    """
    check_distinct_count(spec, 0 if key.missing.all() else len(key.factorize()[1]))
    ranks, distinct = key.factorize()
    codes = np.where(key.missing, len(distinct), ranks.astype(np.int64))
    if spec.kind is DependenceKind.SERIAL:
        return Dependence.from_values(spec.kind, codes)
    return Dependence.from_cluster_codes(codes + key.missing * np.arange(len(codes)))
