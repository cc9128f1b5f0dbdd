"""Splitting each per-row argument, such as y or sample_weight, into the partitions of X."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
lazy import dask

from xi_widgets.dask_backend.executor import RawPartition, compute_nodes
from xi_widgets.dask_backend.graphs import (
    DelayedCollection,
    convert_to_delayed,
    is_dask,
    is_dask_array,
)
from xi_widgets.inputs.alignment import check_row_count, is_column_reference
from xi_widgets.inputs.tables.factory import create_adapter


def align_partitions(X: Any, arguments: Mapping[str, Any]) -> list[Any]:
    """Return one delayed `RawPartition` for each partition of X."""
    lazy_values = {name: value for name, value in {"X": X, **arguments}.items() if is_dask(value)}
    for name, value in lazy_values.items():
        if not getattr(value, "ndim", 0):
            raise TypeError(
                f"{name} is a Dask {type(value).__name__}. Pass a Dask DataFrame, Series or array."
            )
    collections = convert_to_delayed(lazy_values)
    table = collections["X"]
    column_names = pd.Index([]) if is_dask_array(X) or X.ndim == 1 else X.columns
    get_lengths = cache(_compute_lengths)
    partitions, label_aligned = {}, []
    for name, value in arguments.items():
        collection = collections.get(name)
        if collection is None and (value is None or is_column_reference(value, column_names)):
            partitions[name] = [dask.delayed(value, traverse=False)] * len(table.partitions)
            continue
        if table.find_shuffles() != (collection.find_shuffles() if collection else set()):
            if not (_has_named_index(X) and _has_named_index(value)):
                raise create_shuffle_error(name)
            label_aligned.append(name)
        if collection is None:
            partitions[name] = _split_in_memory(value, name, X, get_lengths(table))
        elif collection.is_partitioned_like(table):
            partitions[name] = collection.partitions
        else:
            source_lengths, lengths = get_lengths(collection), get_lengths(table)
            check_row_count(sum(lengths), sum(source_lengths), name)
            partitions[name] = _repartition(collection.partitions, source_lengths, lengths)
    return [
        dask.delayed(RawPartition)(
            index, part, {name: partitions[name][index] for name in partitions}, (*label_aligned,)
        )
        for index, part in enumerate(table.partitions)
    ]


def create_shuffle_error(argument: str) -> ValueError:
    """Return the error for an `argument` that a Dask shuffle prevents from aligning with X."""
    return ValueError(
        f"The rows of X and {argument} cannot be aligned: they do not come from the same Dask "
        "shuffle (merge, set_index, sort_values), whose row order differs between computations, "
        f"and they have no unique, named index. Pass one Dask DataFrame as X and a column name as "
        f"{argument}, or call persist() on the DataFrame before deriving X and {argument} from it."
    )


def _has_named_index(value: Any) -> bool:
    """Return whether `value` has a named index, by which shuffled rows can be aligned.

    An unnamed index may be row numbers that were assigned after the shuffle.
    """
    return hasattr(type(value), "loc") and value.index.name is not None


def _compute_lengths(collection: DelayedCollection) -> tuple[int, ...]:
    """Return each partition's row count, from the metadata or else by computing it."""
    if (lengths := collection.get_known_lengths()) is not None:
        return lengths
    nodes = [dask.delayed(len)(partition) for partition in collection.partitions]
    return tuple(compute_nodes(nodes, "Aligning rows"))


def _split_in_memory(value: Any, argument: str, X: Any, lengths: Sequence[int]) -> list[Any]:
    """Copy in-memory values into partitions of the given lengths."""
    table = create_adapter(value, argument)
    check_row_count(sum(lengths), table.row_count, argument)
    if isinstance(value, Mapping):
        value = table.native
    if table.index is not None and _is_alignable_by_divisions(table.index, X):
        # `from_pandas` sorts X by its index, so each row goes to the partition with its label.
        indices = pd.Index(X.divisions[1:-1]).searchsorted(table.index, side="right")
        if np.array_equal(np.bincount(indices, minlength=len(lengths)), lengths):
            value = value.iloc[np.argsort(indices, stable=True)]
    return [
        dask.delayed(deepcopy(_slice_rows(value, start, stop)), traverse=False)
        for start, stop in pairwise([0, *accumulate(lengths)])
    ]


def _is_alignable_by_divisions(index: pd.Index, X: Any) -> bool:
    """Return whether `X.divisions` determines the partition of each label in `index`."""
    if is_dask_array(X) or not X.known_divisions:
        return False
    return index.is_unique and index.inferred_type == pd.Index(X.divisions).inferred_type


def _repartition(
    sources: Sequence[Any], source_lengths: Sequence[int], lengths: Sequence[int]
) -> list[Any]:
    """Regroup delayed partitions into the given lengths, preserving the row order."""
    ranges = list(zip(sources, pairwise([0, *accumulate(source_lengths)]), strict=True))
    return [
        dask.delayed(_concatenate_rows)(
            [
                dask.delayed(_slice_rows)(source, max(start - source_start, 0), stop - source_start)
                for source, (source_start, source_stop) in ranges
                if source_start <= stop and start <= source_stop
            ]
        )
        for start, stop in pairwise([0, *accumulate(lengths)])
    ]


def _slice_rows(values: Any, start: int, stop: int) -> Any:
    return values.iloc[start:stop] if hasattr(values, "iloc") else values[start:stop]


def _concatenate_rows(parts: list[Any]) -> Any:
    return pd.concat(parts) if hasattr(parts[0], "iloc") else np.concatenate(parts)
