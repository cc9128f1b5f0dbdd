"""The bounded sample of rows and columns from which dependence is recognised."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Self

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import Block, DenseBlock, SparseBlock
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.row_correlation import (
    scale_columns,
    standardize_columns,
    subtract_class_means,
)
from xi_widgets.inputs.dependence.keys import get_index_key
from xi_widgets.inputs.dependence.spec import DependenceSpec, KeySource
from xi_widgets.inputs.tables.decoders import Decoder, LabelDecoder
from xi_widgets.inputs.tables.diagnostics import DATE_TEXT
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.table import Table
from xi_widgets.utils.arrays import Array, Floats, Ints, compute_offsets, make_chunk_slices
from xi_widgets.utils.parallel import map_threads

MAX_SAMPLE_COLUMNS = 64
RUN_LENGTH = 128
_MIN_SAMPLE_ROWS = 4096
_MAX_SAMPLE_ROWS = 1 << 16
# Of a wide table, this many columns at either end are always sampled: keys are usually there.
_OUTER_COLUMNS = 8
_MAX_TARGET_COLUMNS = 4
_MAX_TARGET_GROUPS = 16

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|customer|user|patient|subject|participant|household|cluster)$|^id[\W_])"
    r"|[a-z](Id|ID)$"
)
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(t|time|timestamp|date|datetime|day|step)$")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class SampledColumn:
    """A feature or an index level. A projection of sparse features has no `source`."""

    source: KeySource | None
    name: Hashable = None
    kind: str = "numeric"
    decoder: Decoder | None = None
    index_level: int = 0

    @property
    def has_id_name(self) -> bool:
        """Whether the name suggests an identifier, such as "customer" or "order_id"."""
        return isinstance(self.name, str) and bool(_ID_NAME.search(self.name.strip()))

    @property
    def may_be_measurement(self) -> bool:
        """Whether adjacent values may have similar effects, as those of an ID do not."""
        if self.has_id_name or self.source != "feature":
            return False
        if isinstance(self.decoder, LabelDecoder):
            return not any(isinstance(label, str) for label in self.decoder.labels[:1])
        return True

    @property
    def is_time(self) -> bool:
        """Whether it holds dates, ISO 8601 text, or numbers under a name such as "timestamp"."""
        if self.kind == "numeric":
            return isinstance(self.name, str) and bool(_TIME_NAME.search(self.name.strip()))
        return self.kind == "date" or self._has_labels_like(_ISO_DATE)

    @property
    def is_date_text(self) -> bool:
        """Whether it holds dates as text in any format, whose order may be unknown."""
        return self._has_labels_like(DATE_TEXT)

    def _has_labels_like(self, pattern: re.Pattern[str]) -> bool:
        """Return whether the column is text whose first and last labels match `pattern`."""
        if not isinstance(self.decoder, LabelDecoder) or not len(labels := self.decoder.labels):
            return False
        return all(pattern.match(str(label)) for label in labels[[0, -1]])

    def build_spec(self, kind: DependenceKind, correlation: float | None = None) -> DependenceSpec:
        """Return the `DependenceSpec` of this `kind` whose key is this column."""
        return DependenceSpec(kind, self.source, self.name, self.index_level, correlation)


@dataclass(frozen=True, eq=False)
class RecognitionSample:
    """Runs of consecutive rows, in the table's order, out of `total_row_count`.

    `values` is (column_count, row_count), with NaN where missing. Its first `feature_count`
    columns are features, and the rest are index levels. `target_codes` are classes or, if
    `is_target_numeric`, the target's cells.
    """

    columns: Sequence[SampledColumn]
    values: Floats
    feature_count: int
    target_codes: Ints
    is_target_numeric: bool
    total_row_count: int

    @classmethod
    def from_table(cls, table: Table, targets: Targets) -> Self:
        """Sample an in-memory table."""
        rows = draw_row_runs(table.row_count, get_sample_row_count(table.row_count))
        features, blocks, projections = _gather_features(table, rows)
        index = None if isinstance(table.index, pd.RangeIndex) else table.index[rows]
        sampled = targets if len(rows) == table.row_count else targets.take_encoded_rows(rows)
        return cls.from_blocks(
            [*describe_features(table, features), *[SampledColumn(None)] * len(projections)],
            [*blocks, DenseBlock(projections)],
            index,
            sampled,
            table.row_count,
        )

    @classmethod
    def from_blocks(
        cls,
        features: Sequence[SampledColumn],
        blocks: Sequence[DenseBlock],
        index: pd.Index | None,
        targets: Targets,
        total_row_count: int,
    ) -> Self:
        """Build the sample from `blocks`, `index` and `targets`, which hold only its rows."""
        columns, parts = list(features), list(blocks)
        for level in range(0 if index is None else index.nlevels):
            assert index is not None
            labels = get_index_key(index, level)
            if not _may_be_key(labels):
                continue
            key = read_column(labels, "The index")
            columns.append(SampledColumn("index", index.names[level], key.kind, key.decoder, level))
            parts.append(DenseBlock(key.values[None], None if key.mask is None else key.mask[None]))
        target = targets.predicted_labels if targets.y_true is None else targets.y_true
        assert target is not None
        return cls(
            columns,
            _stack_as_floats(parts),
            len(features),
            target.values.astype(np.intp),
            targets.task.is_numeric,
            total_row_count,
        )

    @property
    def row_count(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def target_scores(self) -> Floats:
        """The standardised target: its rank, or indicators of the largest classes."""
        if self.is_target_numeric:
            return scale_columns(self.target_codes[None].astype(np.float64))
        counts = np.bincount(self.target_codes)
        column_count = np.clip(np.count_nonzero(counts) - 1, 1, _MAX_TARGET_COLUMNS)
        classes = np.argsort(-counts, stable=True)[:column_count]
        indicators = self.target_codes == classes[:, None]
        return scale_columns(indicators.astype(np.float64))

    @cached_property
    def feature_scores(self) -> Floats:
        """The standardised features, less what the target explains.

        A feature that is independent between rows given the target needs no correction, however
        the targets are correlated.
        """
        code_count = int(self.target_codes.max()) + 1
        groups = self.target_codes * min(code_count, _MAX_TARGET_GROUPS) // code_count
        scores = standardize_columns(self.values[: self.feature_count])
        for index, column in enumerate(self.columns[: self.feature_count]):
            decoder = column.decoder
            # Labels that name rows often follow the row order, but their excess is always 0.
            if isinstance(decoder, LabelDecoder) and 2 * len(decoder.labels) > self.total_row_count:
                scores[index] = 0
        return subtract_class_means(scores, groups)


def get_sample_row_count(row_count: int) -> int:
    """Return the number of rows to sample: 32 · √row_count, within fixed bounds.

    In any row order, it has about 500 pairs within clusters if the clusters are pairs.
    """
    return min(max(_MIN_SAMPLE_ROWS, 32 * isqrt(row_count)), _MAX_SAMPLE_ROWS)


def draw_row_runs(row_count: int, sample_row_count: int) -> Ints:
    """Return all rows, or a run of `RUN_LENGTH` at a random offset in each of equal strata."""
    if row_count <= sample_row_count:
        return np.arange(row_count)
    run_count = max(1, sample_row_count // RUN_LENGTH)
    length = min(RUN_LENGTH, row_count)
    bounds = np.arange(run_count + 1) * row_count // run_count
    # The seed is fixed, so that `rng` does not change what is assumed.
    starts = np.random.default_rng(0).integers(bounds[:-1], bounds[1:] - length + 1)
    return (starts[:, None] + np.arange(length)).ravel()


def select_sample_columns(feature_count: int) -> Ints:
    """Return all features or, of a wide table, the outer ones and evenly spaced others."""
    if feature_count <= MAX_SAMPLE_COLUMNS:
        return np.arange(feature_count)
    outer = np.arange(_OUTER_COLUMNS)
    inner = np.linspace(0, feature_count - 1, MAX_SAMPLE_COLUMNS - 2 * _OUTER_COLUMNS, dtype=int)
    return np.unique(np.concatenate([outer, inner, feature_count - 1 - outer]))


def describe_features(table: Table, features: Ints) -> list[SampledColumn]:
    """Return the name and type of each of `features`."""
    names, kinds, decoders = table.names[features], table.kinds[features], table.decoders[features]
    return [
        SampledColumn("feature", *fields)
        for fields in zip(names.tolist(), kinds, decoders, strict=True)
    ]


def _may_be_key(labels: pd.Series) -> bool:
    """Return False for index labels that only name rows, which are slow to parse."""
    if labels.dtype.kind != "O":
        return labels.dtype.kind != "c"
    return bool(_ISO_DATE.match(str(labels.iloc[0]))) or not labels.is_unique


def _gather_features(table: Table, rows: Ints) -> tuple[Ints, list[DenseBlock], Floats]:
    """Return the sampled dense features, their blocks, and projections of the sparse ones."""
    offsets = compute_offsets(np.array([block.feature_count for block in table.blocks]))
    selected = select_sample_columns(len(table.names))
    bounds = np.searchsorted(selected, offsets).tolist()
    features, selections = [selected[:0]], []
    for block, offset, start, stop in zip(table.blocks, offsets, bounds, bounds[1:], strict=False):
        if start < stop and isinstance(block, DenseBlock):
            features.append(selected[start:stop])
            selections.append((block, features[-1] - offset))
    blocks = map_threads(lambda selection: _take_values(*selection, rows), selections, "Sampling")
    return np.concatenate(features), blocks, _project_sparse_blocks(table.blocks, rows)


def _take_values(block: DenseBlock, columns: Ints, rows: Ints) -> DenseBlock:
    """Return the block restricted to the indices `columns` and `rows`."""

    def take(array: Array) -> Array:
        if len(columns) < len(array):
            return np.array([array[column].take(rows) for column in columns])
        return array if len(rows) == array.shape[1] else array.take(rows, axis=1)

    return DenseBlock(take(block.values), None if block.missing is None else take(block.missing))


def _project_sparse_blocks(blocks: Sequence[Block], rows: Ints) -> Floats:
    """Return a random linear combination of each half of the sparse features, if there are any.

    Single sparse features are too often 0 to tell rows apart.
    """
    matrices = [block.matrix for block in blocks if isinstance(block, SparseBlock)]
    if not matrices:
        return np.empty((0, len(rows)))
    offsets = compute_offsets(np.array([matrix.shape[1] for matrix in matrices]))
    weights = np.random.default_rng(0).uniform(-1, 1, (offsets[-1], 1))
    weights = weights * ((np.arange(offsets[-1]) < offsets[-1] // 2)[:, None] == [True, False])
    projections = np.zeros((len(rows), 2))
    with np.errstate(invalid="ignore", over="ignore"):
        for matrix, start in zip(matrices, offsets, strict=False):
            projections += (matrix @ weights[start : start + matrix.shape[1]])[rows]
    return projections.T


def _stack_as_floats(blocks: Sequence[DenseBlock]) -> Floats:
    """Return the (column_count, row_count) values of `blocks`, with NaN where missing.

    64-bit integers are shifted to start at 0, so they stay distinct unless their range exceeds 2⁵³.
    """
    offsets = compute_offsets(np.array([block.feature_count for block in blocks]))
    result = np.empty((offsets[-1], blocks[0].values.shape[1]))

    def copy_blocks(indices: slice) -> None:
        for block, start in zip(blocks[indices], offsets[indices], strict=False):
            values, out = block.values, result[start : start + block.feature_count]
            if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
                values = (values - values.min(axis=-1, keepdims=True)).view(np.uint64)
            out[:] = values
            if block.missing is not None:
                np.putmask(out, block.missing, np.nan)

    chunks = make_chunk_slices(len(blocks), max(1, result.size // len(blocks)))
    map_threads(copy_blocks, chunks, "Sampling")
    return result
