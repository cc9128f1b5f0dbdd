"""One encoding of each feature for all partitions, inferred from mergeable column summaries."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.quantile_sketch import Sketch
from xi_widgets.core.counting.backend import IntegerStatistics
from xi_widgets.dask_backend.distinct import DistinctSketch
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.readers import read_categories, read_column
from xi_widgets.utils.arrays import Floats

MAX_DISTINCT_TEXTS = 1_000_000
_MIN_SKETCH_POINTS = 1024
_MAX_SKETCH_POINTS = 8192
_MAX_TOTAL_SKETCH_POINTS = 1 << 21
_MAX_EXPANDED_ROWS = 1 << 17


@dataclass(frozen=True, eq=False)
class NumericSummary:
    """Numbers, booleans and times, which each partition can encode without the others.

    `template` has the column's kind and decoder, and no rows. `distinct` is None unless every
    value is an integer.
    """

    template: Column
    sketch: Sketch
    distinct: DistinctSketch | None


@dataclass(frozen=True, eq=False)
class TextSummary:
    """Text and categories, whose encoding depends on the values of all partitions.

    `totals` has the `weight` and `row_count` of each raw value, in order of first occurrence.
    """

    name: Hashable
    totals: pd.DataFrame
    has_missing: bool
    dtype: Any
    is_declared_categorical: bool

    def __post_init__(self) -> None:
        if len(self.totals) > MAX_DISTINCT_TEXTS:
            raise ValueError(
                f"Column {self.name!r} has over {MAX_DISTINCT_TEXTS:,} distinct values, the limit "
                "for text and categories on Dask. Drop it if it is an ID, or convert it to numbers."
            )


type ColumnSummary = NumericSummary | TextSummary


@dataclass(frozen=True, eq=False)
class ColumnSchema:
    """The encoding of one column, which all partitions share.

    Row i of `encoded` encodes `raw_values[i]`, and its last row encodes a missing value.
    """

    encoded: Column
    raw_values: pd.Index | None = None

    def encode(self, values: Any) -> DenseBlock:
        """Convert one partition's raw `values` to a block of one column in this encoding."""
        if self.raw_values is None:
            return _convert_to_block(read_column(values, "X"))
        codes, distinct = pd.factorize(convert_to_series(values))
        indices = np.append(self.raw_values.get_indexer(distinct.astype(object)), -1)
        return _convert_to_block(self.encoded.take(indices).take(codes))


@dataclass(frozen=True, eq=False)
class ColumnDescription:
    """A column's encoding and distribution, inferred from all partitions.

    `example` has every distinct text at about its true frequency, for column diagnostics.
    """

    schema: ColumnSchema
    sketch: Sketch
    example: Column
    integer_statistics: IntegerStatistics | None


def get_sketch_capacity(feature_count: int) -> int:
    """Return the number of points in each feature's sketch, which is lower for a wide table."""
    points = _MAX_TOTAL_SKETCH_POINTS // max(1, feature_count)
    return int(np.clip(points, _MIN_SKETCH_POINTS, _MAX_SKETCH_POINTS))


def summarize_column(
    values: Any, name: Hashable, weights: Floats | None, capacity: int, *, is_categorical: bool
) -> ColumnSummary:
    """Return a mergeable summary of one partition's column: a sketch, or totals by raw value."""
    if values.dtype.kind in "biufmM" and not is_categorical:
        column = read_column(values, f"Column {name!r}")
        sketch = Sketch.from_column(_convert_to_block(column), weights, capacity)
        return NumericSummary(column.take(np.arange(0)), sketch, _sketch_distinct(column, capacity))
    if values.dtype.kind in "Oc":
        # Raises the in-memory error for nested values and complex numbers.
        read_column(convert_to_series(values).iloc[:100], f"Column {name!r}")
    codes, distinct = pd.factorize(convert_to_series(values))
    totals = pd.DataFrame(
        {"weight": np.bincount(codes + 1, weights)[1:], "row_count": np.bincount(codes + 1)[1:]},
        distinct.astype(object),
    )
    return TextSummary(name, totals, bool(codes.min() < 0), values.dtype, is_categorical)


def merge_summaries(
    summaries: Sequence[ColumnSummary], name: Hashable, capacity: int
) -> ColumnSummary:
    """Merge one column's summaries over partitions. Raises ValueError if their types differ."""
    numeric = [summary for summary in summaries if isinstance(summary, NumericSummary)]
    text = [summary for summary in summaries if isinstance(summary, TextSummary)]
    non_empty = [summary for summary in numeric if len(summary.sketch.values)]
    if (text and non_empty) or len({summary.template.decoder for summary in non_empty}) > 1:
        raise ValueError(
            f"Column {name!r} has different types in different partitions. "
            "Set one type, with dtype= when reading or with astype()."
        )
    if not text:
        distinct = [summary.distinct for summary in non_empty if summary.distinct]
        is_integer = 0 < len(distinct) == len(non_empty)
        return NumericSummary(
            (non_empty or numeric)[0].template,
            Sketch.merge([summary.sketch for summary in numeric], capacity),
            DistinctSketch.merge(distinct, capacity) if is_integer else None,
        )
    totals = pd.concat([summary.totals for summary in text]).groupby(level=0, sort=False).sum()
    has_missing = bool(numeric) or any(summary.has_missing for summary in text)
    return replace(text[0], totals=totals, has_missing=has_missing)


def describe_column(summary: ColumnSummary, capacity: int) -> ColumnDescription:
    """Infer a column's encoding from the summary of all partitions."""
    if isinstance(summary, NumericSummary):
        template = summary.template
        statistics = summary.distinct.get_statistics() if summary.distinct else None
        return ColumnDescription(ColumnSchema(template), summary.sketch, template, statistics)
    raw_values = summary.totals.index.astype(object)
    values = pd.Series([*raw_values, None], dtype=object)
    if isinstance(summary.dtype, pd.CategoricalDtype):
        is_ordered = summary.dtype.ordered and raw_values.isin(summary.dtype.categories).all()
        values = values.astype(summary.dtype if is_ordered else "category")
    read = read_categories if summary.is_declared_categorical else read_column
    encoded = read(values, f"Column {summary.name!r}")
    indices = np.arange(len(raw_values) + summary.has_missing)
    weights = np.append(summary.totals["weight"], 1.0)[indices]
    sketch = Sketch.from_column(_convert_to_block(encoded.take(indices)), weights, capacity)
    row_counts = summary.totals["row_count"].to_numpy()
    scale = min(1, _MAX_EXPANDED_ROWS / max(1, row_counts.sum()))
    example = encoded.take(
        np.arange(len(raw_values)).repeat(np.ceil(row_counts * scale).astype(int))
    )
    distinct = _sketch_distinct(example, capacity)
    statistics = None
    if distinct is not None:
        is_present = ~encoded.missing[:-1]
        distinct_count = len(encoded.factorize()[1])
        row_count = int(row_counts[is_present].sum())
        statistics = IntegerStatistics(row_count, distinct_count, distinct.is_sorted)
    return ColumnDescription(ColumnSchema(encoded, raw_values), sketch, example, statistics)


def convert_to_series(values: Any) -> pd.Series:
    """Return a numpy, pandas or narwhals column as a pandas Series with a default index."""
    if not isinstance(values, np.ndarray | pd.Series):
        values = values.to_pandas()
    return pd.Series(values).reset_index(drop=True)


def _sketch_distinct(column: Column, capacity: int) -> DistinctSketch | None:
    """Return a sketch of the distinct values of a column of integers, else None."""
    if column.kind != "numeric":
        return None
    missing = column.missing
    values = column.values[~missing] if missing.any() else column.values
    return DistinctSketch.from_values(values, capacity) if len(values) else None


def _convert_to_block(column: Column) -> DenseBlock:
    missing = None if column.mask is None else column.mask[None]
    return DenseBlock(
        np.ascontiguousarray(column.values)[None], missing, column.kind == "categorical"
    )
