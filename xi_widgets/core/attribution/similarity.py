"""Per-feature similarity of rows to target rows, which defines the cohorts of cohort Shapley."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Self, cast

import numpy as np
lazy from scipy.sparse import csc_array

from xi_widgets.core.attribution.levels import (
    Window,
    build_distance_window,
    build_rank_window,
    compute_dense_levels,
)
from xi_widgets.core.attribution.subsets import MAX_EXACT_FEATURES
from xi_widgets.core.binning.blocks import Block, DenseBlock, SparseBlock
from xi_widgets.core.binning.cell_codes import SparseCellCodes
from xi_widgets.core.binning.ranking import rank_block
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints, make_chunk_slices
from xi_widgets.utils.parallel import map_chunks, map_threads

DEFAULT_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class DenseLevels:
    """A block of features as (features, rows) unsigned levels, with its similarity window."""

    levels: Ints
    window: Window

    @property
    def feature_count(self) -> int:
        return len(self.levels)

    def take(self, rows: Ints) -> Self:
        return replace(self, levels=self.levels.take(rows, axis=1))

    def compare_to(self, targets: Ints) -> DenseDissimilarity:
        """Return the dissimilarity of every row to the rows at the indices `targets`."""
        low, high = self.window(self.levels[:, targets].T)
        dtype = self.levels.dtype
        return DenseDissimilarity(
            self.levels, low.astype(dtype)[..., None], (high - low).astype(dtype)[..., None]
        )


@dataclass(frozen=True, eq=False)
class DenseDissimilarity:
    """Dissimilarity of rows to targets: a row is dissimilar outside [low, low + span]."""

    levels: Ints
    low: Ints
    span: Ints

    def compute_mask(self, targets: slice = slice(None)) -> Array:
        """Return a (targets, features, rows) uint8 mask that is 1 where the row is dissimilar."""
        # A level below `low` wraps around, so one comparison tests both ends.
        return (self.levels - self.low[targets] > self.span[targets]).view(np.uint8)

    def compute_feature_mask(self, feature: int) -> Bools:
        """Return the rows that are dissimilar to the first target in `feature`."""
        return np.asarray(self.levels[feature] - self.low[0, feature] > self.span[0, feature])

    def count_features(self) -> Ints:
        """Return the (targets, rows) number of features in which the row is dissimilar."""
        dtype = np.min_scalar_type(len(self.levels))
        return np.concatenate(
            [self.compute_mask(batch).sum(axis=1, dtype=dtype) for batch in self._split_targets()]
        )

    def sum_rows(self, row_terms: Floats) -> Floats:
        """Sum (targets, rows, k) terms over the dissimilar rows, giving (targets, features, k)."""
        sums: list[Floats] = [
            self.compute_mask(batch).astype(float) @ row_terms[batch]
            for batch in self._split_targets()
        ]
        return np.concatenate(sums)

    def _split_targets(self) -> list[slice]:
        """Return slices of the targets, each small enough for its masks to fit one chunk."""
        return make_chunk_slices(len(self.low), self.levels.size)


@dataclass(frozen=True, eq=False)
class SparseLevels:
    """The levels of a sparse block. `shifts` holds each stored entry's level minus that of zero."""

    shifts: csc_array
    zero_levels: Ints
    window: Window

    @property
    def feature_count(self) -> int:
        return len(self.zero_levels)

    def compare_to(self, targets: Ints) -> SparseDissimilarity:
        """Return the dissimilarity of every row to the rows at the indices `targets`."""
        low, high = self.window(self.shifts[targets].toarray() + self.zero_levels)
        return SparseDissimilarity(self.shifts, low - self.zero_levels, high - self.zero_levels)


@dataclass(frozen=True, eq=False)
class SparseDissimilarity:
    """Sparse counterpart of `DenseDissimilarity`. Bounds are relative to the level of zero."""

    shifts: csc_array
    low: Ints
    high: Ints

    def compute_feature_mask(self, feature: int) -> Bools:
        """Return a mask of the rows that are dissimilar to the first target in `feature`."""
        shifts = self.shifts[:, [feature]].toarray()[:, 0]
        return np.asarray((shifts < self.low[0, feature]) | (shifts > self.high[0, feature]))

    def count_features(self) -> Ints:
        """Return the (targets, rows) number of features in which the row is dissimilar."""
        ones = np.ones(self.shifts.shape[1], dtype=np.int32)
        counts = [
            corrections @ ones + is_zero_dissimilar.sum()
            for is_zero_dissimilar, corrections in self._iterate_corrections()
        ]
        return np.array(counts, dtype=np.uint32)

    def sum_rows(self, row_terms: Floats) -> Floats:
        """Sum (targets, rows, k) terms over the dissimilar rows, giving (targets, features, k)."""
        pairs = zip(self._iterate_corrections(), row_terms, strict=True)
        return np.array(
            [
                corrections.T @ terms + np.outer(is_zero_dissimilar, terms.sum(axis=0))
                for (is_zero_dissimilar, corrections), terms in pairs
            ]
        )

    def _iterate_corrections(self) -> Iterator[tuple[Bools, csc_array]]:
        """For each target, yield the dissimilarity of zero by feature, and a sparse correction.

        Their sum is the dissimilarity mask: the correction is ±1 where a stored entry differs.
        """
        shifts = self.shifts
        entry_counts = np.diff(shifts.indptr)
        for low, high in zip(self.low, self.high, strict=True):
            is_zero_dissimilar = (low > 0) | (high < 0)
            is_dissimilar = (shifts.data < low.repeat(entry_counts)) | (
                shifts.data > high.repeat(entry_counts)
            )
            corrections = is_dissimilar.view(np.int8) - is_zero_dissimilar.repeat(entry_counts)
            yield (
                is_zero_dissimilar,
                csc_array((corrections, shifts.indices, shifts.indptr), shape=shifts.shape),
            )


type Levels = DenseLevels | SparseLevels


def sum_dissimilar_rows(
    dissimilarities: Sequence[DenseDissimilarity | SparseDissimilarity], row_terms: Floats
) -> Floats:
    """Sum (k, rows) terms over the rows dissimilar to the only target, giving (k, features)."""
    parts: list[Floats] = []
    for block_type, blocks in groupby(dissimilarities, type):
        if block_type is SparseDissimilarity:
            parts += [block.sum_rows(row_terms.T[None])[0] for block in blocks]
        else:
            masks = [cast("DenseDissimilarity", block).compute_mask()[0] for block in blocks]
            parts.append(_sum_masked_rows(np.concatenate(masks), row_terms))
    return np.concatenate(parts).T


def _sum_masked_rows(masks: Array, row_terms: Floats) -> Floats:
    """Return `masks @ row_terms.T`. Chunks of rows read the terms once for all features."""

    def sum_chunk(rows: slice) -> Floats:
        return np.asarray(masks[:, rows].astype(float) @ row_terms[:, rows].T)

    return np.asarray(sum(map_chunks(sum_chunk, masks.shape[1], len(masks))))


def compute_similarity_levels(
    blocks: Sequence[Block],
    tolerance: float = DEFAULT_TOLERANCE,
    distances: Mapping[int, float] = frozendict(),
    weights: Floats | None = None,
) -> list[Levels]:
    """Encode all features in order. Up to `MAX_EXACT_FEATURES`, all blocks are `DenseLevels`.

    Categories are similar when equal, the features in `distances` when within that distance, and
    other numeric features when their weighted mid-ranks are within `tolerance`.
    """
    allows_exact = sum(block.feature_count for block in blocks) <= MAX_EXACT_FEATURES

    def encode_block(task: tuple[Block, float | None]) -> Levels:
        block, distance = task
        rank_tolerance = 0 if block.categorical else tolerance
        if isinstance(block, SparseBlock) and not allows_exact and distance is None:
            return _compute_sparse_levels(block, rank_tolerance, weights)
        levels, ranking = compute_dense_levels(block, weights)
        if distance is None:
            return DenseLevels(levels, build_rank_window(ranking.value_counts, rank_tolerance))
        return DenseLevels(levels, build_distance_window(ranking, distance))

    return map_threads(encode_block, list(_split_blocks(blocks, distances)), "Ranking rows")


def _split_blocks(
    blocks: Sequence[Block], distances: Mapping[int, float]
) -> Iterator[tuple[Block, float | None]]:
    """Yield cache-sized blocks with their distance. A feature in `distances` is its own block."""
    offset = 0
    for block in blocks:
        distance_features = [
            j - offset for j in distances if offset <= j < offset + block.feature_count
        ]
        step = (
            tuning.SIMILARITY_BLOCK_VALUES // block.values.shape[1] + 1
            if isinstance(block, DenseBlock)
            else None
        )
        boundaries = {
            *range(0, block.feature_count, step or block.feature_count),
            block.feature_count,
        }
        for start, stop in pairwise(
            sorted({*boundaries, *distance_features, *(j + 1 for j in distance_features)})
        ):
            yield block.slice_features(start, stop), distances.get(offset + start)
        offset += block.feature_count


def _compute_sparse_levels(
    block: SparseBlock, tolerance: float, weights: Floats | None
) -> SparseLevels:
    ranking = rank_block(block, weights)
    offsets = ranking.value_counts.offsets
    cell_codes = cast("SparseCellCodes", ranking.assign_cells(np.arange(offsets[-1])))
    shifts = cell_codes.codes
    shifts.data -= cell_codes.zero_cells.repeat(np.diff(shifts.indptr))
    return SparseLevels(
        shifts,
        cell_codes.zero_cells - offsets[:-1],
        build_rank_window(ranking.value_counts, tolerance),
    )
