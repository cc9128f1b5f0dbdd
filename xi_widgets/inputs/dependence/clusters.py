"""Recognition of clusters: a column of repeating IDs, or copies of whole rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.row_correlation import (
    Correlations,
    compute_autocorrelations,
    compute_intraclass_correlations,
    find_run_starts,
    scale_columns,
)
from xi_widgets.inputs.dependence.evidence import (
    MIN_CORRELATION,
    MIN_ID_INFLATION,
    MIN_INFLATION,
    MIN_Z_SCORE,
    Candidate,
    compute_inflation,
    find_correlated_columns,
    select_target_correlations,
)
from xi_widgets.inputs.dependence.keys import hash_rows
from xi_widgets.inputs.dependence.sample import RecognitionSample, SampledColumn
from xi_widgets.inputs.tables.words import TextDecoder
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints, make_chunk_slices
from xi_widgets.utils.parallel import map_threads

# A column with fewer repeated values is an ordinary category, unless it is named like an ID.
_MIN_CLUSTER_COUNT = 30
_MIN_NAMED_CLUSTER_COUNT = 10
# A value in more of the rows is a default, such as 0 or "other", and not an ID.
_MAX_CLUSTER_SHARE = 0.5
# A few frequent values, such as 0 and a cap, act as few clusters however many rare ones there are,
# and leave the tests no power. Half of `_MIN_CLUSTER_COUNT` allows for ordinary uneven sizes.
_MIN_EFFECTIVE_CLUSTER_COUNT = _MIN_CLUSTER_COUNT / 2
# Copies have the same target, whereas rows that are equal by coincidence need not.
_MIN_COPY_CORRELATION = 0.9
# Copies are this many times as frequent as they would be if a row's two halves were independent.
_MIN_COPY_RATIO = 10
# Of keys whose inflation is at least this share of the largest, the likeliest ID is chosen.
_MIN_INFLATION_SHARE = 0.5
# The keys of each type that are tested, which bounds the time.
_MAX_TESTS = 4
_INTEGER_CHECK_ROWS = 100
# From this many rows, repeats that matter show in a third of them.
_MIN_SCREENED_ROWS = 1000

_WHOLE_ROW = SampledColumn("whole_row", kind="categorical")


@dataclass(frozen=True, eq=False)
class _Clustering:
    """The sampled `rows` that share their `key` with another, as runs of `sizes` rows.

    `neighbor_count` is about the mean cluster size in the whole table, less 1.
    """

    column: SampledColumn
    column_index: int | None
    key: Array
    rows: Ints
    sizes: Ints
    neighbor_count: float

    @classmethod
    def from_key(
        cls, sample: RecognitionSample, column: SampledColumn, column_index: int | None, key: Array
    ) -> Self:
        """Group the sampled rows by equal `key`, keeping the groups of two rows or more."""
        order = np.argsort(key)
        sizes = np.diff(find_run_starts(key[order]), append=len(key))
        is_repeated = sizes > 1
        neighbor_count = (len(key) / len(sizes) - 1) * sample.total_row_count / len(key)
        rows = order[is_repeated.repeat(sizes)]
        return cls(column, column_index, key, rows, sizes[is_repeated], neighbor_count)

    @property
    def has_many_clusters(self) -> bool:
        """Whether there are enough clusters to test, and none exceeds `_MAX_CLUSTER_SHARE`."""
        minimum = _get_min_cluster_count(self.column)
        max_cluster_size = _MAX_CLUSTER_SHARE * len(self.key)
        return len(self.sizes) >= minimum and int(self.sizes.max()) <= max_cluster_size

    @property
    def effective_cluster_count(self) -> float:
        """Kish's effective number of clusters, n² / Σ size², with each other row as a cluster."""
        singleton_count = len(self.key) - len(self.rows)
        return len(self.key) ** 2 / float(self.sizes @ self.sizes + singleton_count)

    def compute_correlations(self, values: Floats) -> Correlations:
        """Return each column's intraclass correlation; `values` is (column_count, row_count)."""
        return compute_intraclass_correlations(
            values.take(self.rows, axis=1), self.sizes, is_ordered=self.column.may_be_measurement
        )

    def has_smooth_effect(self, values: Floats) -> bool:
        """Return whether clusters with adjacent keys have similar means of `values`."""
        starts = np.cumsum(self.sizes) - self.sizes
        means = np.add.reduceat(values.take(self.rows, axis=1), starts, axis=1) / self.sizes
        return bool(compute_autocorrelations(scale_columns(means)).z_scores.max() >= MIN_Z_SCORE)


@dataclass(frozen=True, eq=False)
class _Screening:
    """Each column's number of distinct values in `rows`, and of those that repeat."""

    rows: Ints
    distinct_counts: Ints
    repeated_value_counts: Ints
    is_all_missing: Bools

    @classmethod
    def from_values(cls, values: Floats) -> Self:
        """Screen (column_count, row_count) `values`. Each NaN is a distinct value."""
        rows = _draw_screened_rows(values.shape[1])

        def screen_columns(columns: slice) -> Ints:
            ordered = values[columns].take(rows, axis=1)
            ordered.sort(axis=1)
            is_repeat = ordered[:, 1:] == ordered[:, :-1]
            is_first_repeat = is_repeat[:, 1:] > is_repeat[:, :-1]
            # With `axis`, `count_nonzero` is many times as slow.
            repeat_counts, first_repeat_counts = (
                np.array(list(map(np.count_nonzero, mask))) for mask in (is_repeat, is_first_repeat)
            )
            repeated_counts = first_repeat_counts + is_repeat[:, 0]
            return np.array([len(rows) - repeat_counts, repeated_counts, np.isnan(ordered[:, 0])])

        chunks = make_chunk_slices(len(values), len(rows))
        counts = np.hstack(map_threads(screen_columns, chunks, "Sampling"))
        return cls(rows, counts[0], counts[1], counts[2] > 0)


def recognize_clusters(sample: RecognitionSample) -> tuple[Candidate, Array] | None:
    """Return the cluster `Candidate` and each sampled row's key, or None if no key qualifies.

    It is the likeliest ID among the keys with at least `_MIN_INFLATION_SHARE` of the top inflation.
    """
    results = [
        (candidate, clustering.key)
        for clustering in _list_clusterings(sample)
        if (candidate := _test_clustering(sample, clustering))
    ]
    largest = max((candidate.inflation for candidate, _ in results), default=0)
    return next((r for r in results if r[0].inflation >= _MIN_INFLATION_SHARE * largest), None)


def _test_clustering(sample: RecognitionSample, clustering: _Clustering) -> Candidate | None:
    """Return a `Candidate` if the target and other features correlate within clusters, or None."""
    if not clustering.has_many_clusters:
        return None
    column, target_scores = clustering.column, sample.target_scores
    minimum = _MIN_COPY_CORRELATION if column is _WHOLE_ROW else 0
    target = select_target_correlations(clustering.compute_correlations(target_scores), minimum)
    if target is None or (
        column.may_be_measurement and clustering.has_smooth_effect(target_scores)
    ):
        return None
    features = clustering.compute_correlations(sample.feature_scores)
    # Free text is scored by its words, so copies of a text are dependent rows for that column too.
    is_copied_text = isinstance(column.decoder, TextDecoder) and target[0] >= _MIN_COPY_CORRELATION
    is_other = (np.arange(sample.feature_count) != clustering.column_index) | is_copied_text
    features = replace(features, z_scores=features.z_scores * is_other)
    is_id = column.has_id_name or column is _WHOLE_ROW or is_copied_text
    if not is_id and clustering.effective_cluster_count < _MIN_EFFECTIVE_CLUSTER_COUNT:
        return None
    # A category has few attributes of its own among the features, and an entity has many.
    has_many_attributes = 2 * find_correlated_columns(features).sum() > is_other.sum()
    if not (is_id or has_many_attributes or target[0] >= MIN_CORRELATION):
        return None
    inflation = compute_inflation(target, features, clustering.neighbor_count)
    if inflation < (MIN_ID_INFLATION if is_id else MIN_INFLATION):
        return None
    return Candidate(column.build_spec(DependenceKind.CLUSTERS, float(target[0])), inflation)


def _list_clusterings(sample: RecognitionSample) -> Iterator[_Clustering]:
    """Yield the keys with repeated values, the likeliest IDs first."""
    if sample.row_count < 2 * _MIN_NAMED_CLUSTER_COUNT:
        return
    screening = _Screening.from_values(sample.values)
    has_repeats = screening.repeated_value_counts > 0
    if not has_repeats.any():
        return
    named, others = _select_keys(sample, screening)
    for index in named:
        yield _Clustering.from_key(sample, sample.columns[index], index, sample.values[index])
    features = slice(sample.feature_count)
    if (has_repeats | screening.is_all_missing)[features].all() and _has_copies(
        sample.values[features].take(screening.rows, axis=1)
    ):
        yield _Clustering.from_key(sample, _WHOLE_ROW, None, hash_rows(sample.values[features]))
    for index in others:
        yield _Clustering.from_key(sample, sample.columns[index], index, sample.values[index])


def _select_keys(sample: RecognitionSample, screening: _Screening) -> tuple[list[int], list[int]]:
    """Return the columns that are named IDs or index levels, and the likeliest other keys."""
    distinct_counts, run_counts = screening.distinct_counts, screening.repeated_value_counts
    named: list[int] = []
    categories: list[int] = []
    numbers: list[int] = []
    for index in np.argsort(-run_counts, stable=True)[: np.count_nonzero(run_counts)].tolist():
        column = sample.columns[index]
        # The screened rows may lack some of the values.
        if column.source is None or 2 * distinct_counts[index] < _get_min_cluster_count(column):
            continue
        if column.has_id_name or column.source == "index":
            named.append(index)
        else:
            (numbers if column.may_be_measurement else categories).append(index)
    head = sample.values.take(screening.rows[:_INTEGER_CHECK_ROWS], axis=1)
    numbers.sort(key=(head > np.floor(head)).any(axis=1).item)
    return named[:_MAX_TESTS], categories[:_MAX_TESTS] + numbers[:_MAX_TESTS]


def _get_min_cluster_count(column: SampledColumn) -> int:
    return _MIN_NAMED_CLUSTER_COUNT if column.has_id_name else _MIN_CLUSTER_COUNT


@lru_cache(maxsize=4)
def _draw_screened_rows(row_count: int) -> Ints:
    """Return the indices of a seeded random third of the rows, or of all if they are few."""
    if row_count < _MIN_SCREENED_ROWS:
        return np.arange(row_count)
    return np.flatnonzero(np.random.default_rng(0).random(row_count) < 1 / 3)


def _has_copies(features: Floats) -> bool:
    """Return whether equal rows are far more frequent than by coincidence."""
    first, second = (hash_rows(half) for half in np.array_split(features, 2))
    observed = _compute_collision_rate(hash_rows(np.array([first, second])))
    return observed > 0 and observed >= (
        _MIN_COPY_RATIO * _compute_collision_rate(first) * _compute_collision_rate(second)
    )


def _compute_collision_rate(hashes: Array) -> float:
    """Return the share of the pairs of rows that have the same hash."""
    counts = np.diff(find_run_starts(np.sort(hashes)), append=len(hashes))
    return float(counts @ (counts - 1)) / (len(hashes) * (len(hashes) - 1))
