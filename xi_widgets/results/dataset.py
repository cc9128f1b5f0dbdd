"""The prepared data of one `explain` call: named features over count tables."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import Block
from xi_widgets.core.binning.joint import JointBlock
from xi_widgets.core.counting.backend import CountBackend
from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.inputs.prepare import PreparedInputs
from xi_widgets.inputs.reference import Reference
from xi_widgets.inputs.tables.diagnostics import ColumnDiagnostic
from xi_widgets.inputs.tables.names import get_column_index
from xi_widgets.results.text_cells import TextCells
from xi_widgets.utils.arrays import Array, Bools, Ints, compute_offsets
from xi_widgets.utils.cache import LRUCache

type FeatureGroups = Mapping[Hashable, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Named features over a `CountBackend`.

    Feature i is column `column_indices[i]` of the prepared table, or one of `feature_groups` if
    that index is -1. `target_cache` holds fits that depend on the targets alone; datasets with the
    same rows share it, and its entries are never evicted. `reference` holds the rows to compare
    with, if any. `text_cells` has the cells of each free-text column, by column index: the backend
    holds them in place of the texts, so that every result treats the column as a category.
    """

    inputs: PreparedInputs
    backend: CountBackend
    seed: int
    feature_names: pd.Index
    column_indices: Ints
    feature_groups: FeatureGroups
    target_cache: dict[Hashable, object] = field(default_factory=dict)
    reference: Reference | None = None
    text_cells: Mapping[int, TextCells] = frozendict()

    @classmethod
    def from_backend(cls, inputs: PreparedInputs, backend: CountBackend, seed: int) -> Self:
        """Return the dataset whose features are the table's columns."""
        return cls(inputs, backend, seed, inputs.table.names, np.arange(backend.feature_count), {})

    @classmethod
    def from_inputs(
        cls, inputs: PreparedInputs, seed: int, groups: FeatureGroups = frozendict()
    ) -> Self:
        """Return an in-memory dataset, with each of `groups` replacing its columns."""
        table = inputs.table
        backend = MemoryBackend(table.blocks, inputs.targets)
        text_cells = {
            index: TextCells.from_column(
                backend.get_member_columns([index])[0], decoder.word_matrix, inputs.targets, seed
            )
            for index, decoder in table.get_text_decoders().items()
        }
        blocks = table.blocks
        if text_cells:
            blocks = _replace_columns(blocks, {i: [each.block] for i, each in text_cells.items()})
            backend = MemoryBackend(blocks, inputs.targets)
        dataset = replace(cls.from_backend(inputs, backend, seed), text_cells=text_cells)
        if not groups:
            return dataset
        grouped = sorted({*columns for columns in groups.values()})
        ungrouped = np.delete(dataset.column_indices, grouped)
        joint_blocks = [
            JointBlock(tuple(backend.get_member_columns(columns))) for columns in groups.values()
        ]
        return replace(
            dataset,
            backend=MemoryBackend(
                [*_replace_columns(blocks, dict.fromkeys(grouped, ())), *joint_blocks],
                inputs.targets,
            ),
            feature_names=pd.Index([*table.names[ungrouped], *groups], tupleize_cols=False),
            column_indices=np.append(ungrouped, [-1] * len(groups)),
            feature_groups=dict(groups),
        )

    def regroup_features(self, groups: FeatureGroups) -> Self:
        """Return the dataset of the same table with `groups` as its only feature groups."""
        self.backend.require_rows("Grouping features")
        regrouped = self.from_inputs(self.inputs, self.seed, groups)
        return replace(regrouped, target_cache=self.target_cache, reference=self.reference)

    def take_rows(self, row_indices: Ints) -> Self:
        """Return the dataset that `explain` would build from these rows alone."""
        self.backend.require_rows("Taking some of the rows")
        return self.from_inputs(self.inputs.take(row_indices), self.seed, self.feature_groups)

    def select_features(self, features: Ints) -> Self:
        """Return the dataset of the same rows and only these features."""
        backend = self.backend.select_features(features)
        return replace(
            self,
            backend=backend,
            feature_names=self.feature_names[features],
            column_indices=self.column_indices[features],
        )

    @cached_property
    def cache(self) -> LRUCache:
        """The cache of results. Entries grow with the feature count, so wide tables keep fewer."""
        return LRUCache(int(np.clip(2_000_000 // len(self.feature_names), 24, 1024)))

    @cached_property
    def effective_row_count(self) -> int:
        """Kish's effective sample size, (Σw)² / Σw²."""
        weights = self.backend.targets.weights
        efficiency = 1.0 if weights is None else float(weights.mean() ** 2 / np.mean(weights**2))
        return max(1, round(efficiency * self.backend.row_count))

    @cached_property
    def kinds(self) -> Array:
        """Each feature's column kind, or "group" for a feature group. Text is "categorical"."""
        kinds = self.inputs.table.kinds[self.column_indices]
        kinds[self.column_indices < 0] = "group"
        return kinds

    @cached_property
    def is_text(self) -> Bools:
        """Whether each feature is free text, whose categories are its `text_cells`."""
        return np.isin(self.column_indices, list(self.text_cells))

    @property
    def display_kinds(self) -> Array:
        """`kinds` as users see them, with "text" for free text."""
        return np.where(self.is_text, "text", self.kinds)

    @cached_property
    def diagnostics(self) -> tuple[ColumnDiagnostic, ...]:
        """The table's diagnostics, by feature index."""
        return tuple(
            replace(diagnostic, feature=int(feature))
            for diagnostic in self.inputs.table.diagnostics
            for feature in np.flatnonzero(self.column_indices == diagnostic.feature)
        )

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """The images' shape, as long as the features are exactly their pixels."""
        table = self.inputs.table
        has_all_columns = np.array_equal(self.column_indices, np.arange(len(table.names)))
        return table.image_shape if has_all_columns else None

    def is_ordered(self, feature: int) -> bool:
        """Return whether the feature's cells are ranges of values rather than categories."""
        return self.kinds[feature] not in ("categorical", "group")

    def get_feature_index(self, name: object, argument: str = "feature") -> int:
        return get_column_index(self.feature_names, name, argument)

    def decode(self, feature: int, values: Array) -> list[Any]:
        """Convert a feature's stored values back to the values in the user's table."""
        column = int(self.column_indices[feature])
        if column < 0:
            return list(values)
        if column in self.text_cells:
            return self.text_cells[column].decoder(np.asarray(values))
        return self.inputs.table.decode(column, values)


def _replace_columns(
    blocks: tuple[Block, ...], replacements: Mapping[int, Sequence[Block]]
) -> tuple[Block, ...]:
    """Return `blocks` with the blocks of `replacements`, if any, in place of each such column."""
    result: list[Block] = []
    offsets = compute_offsets(np.array([block.feature_count for block in blocks])).tolist()
    for block, (start, stop) in zip(blocks, pairwise(offsets), strict=True):
        columns = sorted(column - start for column in replacements if start <= column < stop)
        for previous, column in pairwise([-1, *columns, block.feature_count]):
            if column > previous + 1:
                result.append(block.slice_features(previous + 1, column))
            if column < block.feature_count:
                result += replacements[start + column]
    return tuple(result)
