"""Detection of columns that are the one-hot encoding of one categorical feature."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.results.dataset import Dataset
from xi_widgets.utils.arrays import Floats, Ints

# A collision is a row where two columns are both 1. Independent columns with c expected collisions
# have none with probability exp(-c), so a group needs c above these values.
_MIN_COLLISIONS_WITH_PREFIX = 10
_MIN_COLLISIONS_WITHOUT_PREFIX = 20
_MIN_COLLISIONS_PER_SPLIT = 5
# Above these limits, detection would take over a second and is skipped.
_MAX_INDICATORS = 5_000
_MAX_VALUES = 300_000_000
_SEPARATOR = re.compile(r"[_=:.\- ]")
_DEFAULT_NAME = re.compile(r"x?\d+")


def find_one_hot_groups(dataset: Dataset) -> dict[Hashable, tuple[int, ...]]:
    """Return `{name: column indices}` for each set of mutually exclusive 0/1 columns.

    A set shares a name prefix, as `colour_red` and `colour_blue` do, or is a run of adjacent
    columns. Columns that are already in a feature group are excluded.
    """
    if not dataset.backend.has_rows or dataset.image_shape:
        return {}
    return dataset.cache.get_or_compute("one-hot groups", lambda: _build_groups(dataset))


def _build_groups(dataset: Dataset) -> dict[Hashable, tuple[int, ...]]:
    """Return the uncached result of `find_one_hot_groups`, with unique names, in column order."""
    indicators = _IndicatorColumns(dataset)
    groups: dict[Hashable, tuple[int, ...]] = {}
    for name, features in indicators.find_groups():
        while name in groups or name in dataset.feature_names:
            name += " (one-hot)"
        groups[name] = tuple(dataset.column_indices[features].tolist())
    return dict(sorted(groups.items(), key=lambda group: group[1]))


class _IndicatorColumns:
    """The ungrouped 0/1 features, each with a bitset of the rows where it is 1."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._row_count = dataset.backend.row_count
        self._bitsets: dict[int, Ints] = {}
        self._one_counts: dict[int, int] = {}
        cells = dataset.backend.get_cells(DEFAULT_K)
        candidates = np.flatnonzero((np.diff(cells.offsets) <= 2) & (dataset.column_indices >= 0))
        if len(candidates) > min(_MAX_INDICATORS, _MAX_VALUES // self._row_count):
            return
        for feature in candidates.tolist():
            if cells.is_missing[cells.get_slice(feature)].any():
                continue
            values = dataset.decode(feature, cells.get_bounds(feature)[0])
            if values in ([0, 1], [0]):
                is_one = dataset.backend.get_cell_codes(DEFAULT_K, feature) == 1
                self._bitsets[feature], self._one_counts[feature] = (
                    np.packbits(is_one),
                    int(is_one.sum()),
                )

    def find_groups(self) -> Iterator[tuple[str, list[int]]]:
        """Yield each group's name and features: by shared prefix first, then by adjacency."""
        names = {feature: str(self._dataset.feature_names[feature]) for feature in self._bitsets}
        prefixes = {
            feature: [name[: separator.start()] for separator in _SEPARATOR.finditer(name, 1)]
            for feature, name in names.items()
        }
        by_prefix = defaultdict(list)
        for feature, feature_prefixes in prefixes.items():
            for prefix in feature_prefixes:
                by_prefix[prefix].append(feature)
        # The prefix "eye" forms a group only after "eye_colour" is removed, so iterate twice.
        for prefix in sorted(by_prefix, key=len) * 2:
            features = [feature for feature in by_prefix[prefix] if feature in self._bitsets]
            if self._is_prefix_group(features):
                # Of "marital" and "marital_status", the longer is the name.
                shared = set.intersection(*(set(prefixes[feature]) for feature in features))
                name = max(shared, key=len)
                yield name.rstrip("_=:.- ") or name, self._remove_features(features)
        while self._bitsets:
            run = self._remove_features(self._find_disjoint_run(next(iter(self._bitsets))))
            has_default_names = all(_DEFAULT_NAME.fullmatch(names[feature]) for feature in run)
            if self._is_adjacent_group(run) and (has_default_names or self._covers_all_rows(run)):
                yield f"{names[run[0]]} … {names[run[-1]]}", run

    def _find_disjoint_run(self, start: int) -> list[int]:
        """Return the longest run of adjacent, mutually exclusive features from `start`."""
        run, seen = [start], self._bitsets[start]
        while (next_feature := run[-1] + 1) in self._bitsets and not (
            seen & self._bitsets[next_feature]
        ).any():
            run.append(next_feature)
            seen = seen | self._bitsets[next_feature]
        return run

    def _is_prefix_group(self, features: list[int]) -> bool:
        """Return whether `features` are mutually exclusive, and not merely by chance.

        Chance is ruled out if they cover all rows, or if many collisions were expected.
        """
        one_counts = self._get_one_counts(features)
        if np.count_nonzero(one_counts) < 2:
            return False
        union = np.bitwise_or.reduce([self._bitsets[feature] for feature in features])
        is_disjoint = np.bitwise_count(union).sum() == one_counts.sum()
        return bool(
            is_disjoint
            and (
                self._covers_all_rows(features)
                or self._compute_expected_collisions(one_counts) > _MIN_COLLISIONS_WITH_PREFIX
            )
        )

    def _is_adjacent_group(self, run: list[int]) -> bool:
        """Return whether the mutual exclusion of the features in `run` is beyond chance."""
        one_counts = self._get_one_counts(run)
        # At every split of the run, the two sides must be too frequent to be disjoint by chance.
        cumulative_counts = np.cumsum(one_counts)[:-1]
        is_connected = self._covers_all_rows(run) or all(
            cumulative_counts * (one_counts.sum() - cumulative_counts)
            > _MIN_COLLISIONS_PER_SPLIT * self._row_count
        )
        return (
            is_connected
            and self._compute_expected_collisions(one_counts) > _MIN_COLLISIONS_WITHOUT_PREFIX
        )

    def _compute_expected_collisions(self, one_counts: Floats) -> float:
        """Return the expected collision count of independent columns with these counts."""
        return float(one_counts @ (one_counts.sum() - one_counts)) / 2 / self._row_count

    def _covers_all_rows(self, features: list[int]) -> bool:
        return bool(self._get_one_counts(features).sum() == self._row_count)

    def _get_one_counts(self, features: list[int]) -> Floats:
        """Return, for each of `features`, the number of rows in which it is 1."""
        return np.array([self._one_counts[feature] for feature in features], dtype=float)

    def _remove_features(self, features: list[int]) -> list[int]:
        """Remove `features` from the ungrouped ones, and return them."""
        for feature in features:
            del self._bitsets[feature]
        return features
