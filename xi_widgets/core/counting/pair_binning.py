"""Choosing the K at which each pair of features is binned."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from xi_widgets.core.binning.joint import has_enough_rows, iter_decreasing_k
from xi_widgets.core.counting.backend import CountBackend
from xi_widgets.core.counting.pair_tables import FeaturePairs, count_occupied_cells
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Bools, Ints
from xi_widgets.utils.parallel import map_threads
from xi_widgets.utils.progress import track_progress


@dataclass(frozen=True, eq=False)
class BinnedPairs:
    """The requested pairs at `pair_indices`, with (feature_count, row_count) `codes` at `k`."""

    k: int
    pair_indices: Ints
    pairs: FeaturePairs
    codes: Ints


def bin_pairs(backend: CountBackend, k: int, first: Ints, second: Ints) -> Iterator[BinnedPairs]:
    """Yield each pair once, at the highest K up to `k` with enough rows per joint cell."""
    k_values = list(iter_decreasing_k(k))
    pending = np.ones(len(first), dtype=bool)
    is_infeasible = np.zeros(len(first), dtype=bool)
    for candidate_k in track_progress(k_values, len(k_values), "Binning pairs"):
        is_last = candidate_k == k_values[-1]
        pair_indices = np.flatnonzero(pending if is_last else pending & ~is_infeasible)
        if not len(pair_indices):
            continue
        pairs = FeaturePairs(
            first[pair_indices], second[pair_indices], _get_cell_counts(backend, candidate_k)
        )
        codes = _collect_codes(backend, candidate_k, pairs)
        accepted = (
            np.arange(len(pairs))
            if is_last
            else np.flatnonzero(_find_pairs_with_enough_rows(codes, pairs))
        )
        pending[pair_indices[accepted]] = False
        if len(accepted):
            yield BinnedPairs(
                candidate_k, pair_indices[accepted], pairs.take_pairs(accepted), codes
            )
        if candidate_k == k and pending.any():
            # Lowering K cannot help a pair that has a high-cardinality categorical feature.
            is_feasible = np.asarray(
                has_enough_rows(backend.row_count, _get_cell_counts(backend, k_values[-1]))
            )
            is_infeasible = ~(is_feasible[first] & is_feasible[second])


def map_pair_batches[R](
    function: Callable[[FeaturePairs], R],
    pairs: FeaturePairs,
    row_count: int,
    class_count: int,
    strata: int = 1,
) -> list[R]:
    """Apply `function` in parallel to batches of `pairs` of bounded time and memory."""
    entries = np.minimum(pairs.joint_cell_counts * strata, 2 * row_count) * class_count
    load = (
        entries / tuning.PAIR_BATCH_ENTRIES
        + row_count * (1 + class_count / 16) / tuning.PAIR_BATCH_UPDATES
    )
    batch = (np.cumsum(load) - load).astype(np.int64)
    parts = np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(batch)) + 1)
    return map_threads(function, [pairs.take_pairs(part) for part in parts], "Counting pairs")


def _get_cell_counts(backend: CountBackend, k: int) -> Ints:
    """Return each feature's number of cells at `k`."""
    return np.diff(backend.get_cells(k).offsets)


def _collect_codes(backend: CountBackend, k: int, pairs: FeaturePairs) -> Ints:
    """Return (feature_count, row_count) cell codes, filled in for the features of `pairs`."""
    features = np.union1d(pairs.first, pairs.second)
    codes = np.zeros(
        (backend.feature_count, backend.row_count),
        np.min_scalar_type(pairs.cell_counts[features].max()),
    )

    def fill_codes(feature_batch: Ints) -> None:
        for feature in feature_batch.tolist():
            codes[feature] = backend.get_cell_codes(k, feature)

    task_count = min(len(features), 1 + (len(features) * backend.row_count >> 19))
    map_threads(fill_codes, np.array_split(features, task_count), "Assigning cells")
    return codes


def _find_pairs_with_enough_rows(codes: Ints, pairs: FeaturePairs) -> Bools:
    """Return a mask of the `pairs` whose occupied joint cells satisfy `has_enough_rows`."""
    row_count = codes.shape[1]
    has_enough = np.asarray(has_enough_rows(row_count, pairs.joint_cell_counts))
    undecided = np.flatnonzero(~has_enough)
    # Most pairs with too many occupied cells exceed the limit on a sample.
    for stride in (tuning.PAIR_SAMPLE_STRIDE, 1):
        if len(undecided):
            sample = np.ascontiguousarray(codes[:, ::stride])
            parts = map_pair_batches(
                partial(count_occupied_cells, sample),
                pairs.take_pairs(undecided),
                sample.shape[1],
                1,
            )
            occupied = np.concatenate(parts)
            undecided = undecided[has_enough_rows(row_count, occupied)]
    has_enough[undecided] = True
    return has_enough
