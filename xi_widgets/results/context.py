"""A dataset at one choice of settings: the input of every function that computes a result."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import wraps
from hashlib import blake2b
from typing import Any, Concatenate, Literal, Self

import numpy as np
import pandas as pd

from xi_widgets.core.counting.backend import CountBackend, FeatureCells, RowStatistic
from xi_widgets.core.counting.row_values import collapse_one_vs_rest
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.dependence import Dependence
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.core.stats.separations import Separation
from xi_widgets.core.task import Task
from xi_widgets.inputs.options import check_k, check_output, check_separation
from xi_widgets.inputs.tables.names import get_column_indices
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Bools, Floats, Ints

type SettingName = Literal["k", "separation", "label", "output", "given"]

ALL_SETTINGS: tuple[SettingName, ...] = ("k", "separation", "label", "output", "given")
UNCHANGED = sentinel("UNCHANGED")


@dataclass(frozen=True)
class Settings:
    """Validated settings. `label` is a class index, and `given` holds feature indices."""

    k: int
    separation: Separation
    label: int | None
    output: str
    given: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Stratum:
    """Rows that are permuted among themselves: all rows, unless features are given.

    `cell_indices` lists the cells that hold any of these rows; `offsets` groups them by feature.
    `is_pool` marks the pooled cells of `AnalysisContext.pool_identifiers`.
    """

    share: float
    cell_indices: Ints
    offsets: Ints
    row_counts: Ints
    is_pool: Bools
    get_table: Callable[[Source], Floats]
    get_null: Callable[[Source], PermutationNull]


@dataclass(frozen=True)
class AnalysisContext:
    """A `Dataset` with `Settings`. Contexts of one dataset share its count tables and cache."""

    dataset: Dataset
    settings: Settings

    @classmethod
    def from_arguments(
        cls, dataset: Dataset, k: Any, separation: Any, label: Any, output: Any
    ) -> Self:
        """Validate a user's arguments, and resolve their defaults."""
        inputs = dataset.inputs
        settings = Settings(
            check_k(k),
            check_separation(separation, inputs),
            None if label is None else inputs.get_class_index(label),
            check_output(output, inputs),
        )
        return cls(dataset, settings)

    def apply_arguments(
        self,
        *,
        k: Any = UNCHANGED,
        separation: Any = UNCHANGED,
        label: Any = UNCHANGED,
        output: Any = UNCHANGED,
        given: Any = UNCHANGED,
    ) -> Self:
        """Validate a user's arguments, and return the context with those settings changed."""
        inputs = self.dataset.inputs
        changes: dict[str, Any] = {}
        if k is not UNCHANGED:
            changes["k"] = check_k(k)
        if separation is not UNCHANGED:
            changes["separation"] = check_separation(separation, inputs)
        if label is not UNCHANGED:
            changes["label"] = None if label is None else inputs.get_class_index(label)
        if output is not UNCHANGED:
            changes["output"] = check_output(output, inputs)
        if given is not UNCHANGED:
            indices = get_column_indices(self.feature_names, given, "given")
            changes["given"] = tuple(np.unique(indices).tolist())
        return self.replace_settings(**changes)

    def replace_settings(self, **changes: Any) -> Self:
        """Return the context with these fields of `Settings` replaced, without validation."""
        return replace(self, settings=replace(self.settings, **changes))

    def merge_mirrored_classes(self) -> Self:
        """Return the context with no class selected, if that changes no ξ and no chance.

        Either of two classes against the rest is the same table, up to the order of its columns.
        """
        is_mirrored = len(self.classes) == 2 and self.settings.separation.function is None
        return self.replace_settings(label=None) if is_mirrored else self

    def merge_equivalent_k(self) -> Self:
        """Return the context at the first K requested with the same cells, to share its results.

        Tables of words, indicators or categories have the same cells at every K.
        """
        # Equal row counts do not imply equal joint cells, or equal strata.
        if self.settings.given or self.dataset.feature_groups:
            return self

        def find_k() -> int:
            digest = blake2b(
                self.cells.offsets.tobytes() + self.cells.row_counts.tobytes()
            ).digest()
            k_by_digest: dict[bytes, int] = self.get_cached("k_by_cells", dict, ())
            return k_by_digest.setdefault(digest, self.settings.k)

        return self.replace_settings(k=self.get_cached("equivalent_k", find_k, ("k",)))

    def select_features(self, features: Ints) -> Self:
        """Return the context of these features, followed by any given ones not among them."""
        selected = list(dict.fromkeys([*features.tolist(), *self.settings.given]))
        given = tuple(selected.index(feature) for feature in self.settings.given)
        dataset = self.dataset.select_features(np.array(selected))
        return replace(self, dataset=dataset).replace_settings(given=given)

    def pool_identifiers(self) -> Self:
        """Return the context in which each identifier's one-row cells are one cell.

        Read the count tables of all features from it, since an identifier's would have a row per
        value. Other features have the same cells. See `core.binning.pooling`.
        """
        backend = self.backend.pool_identifiers()
        if backend is self.backend:
            return self
        dataset = self.get_cached("pooled", lambda: replace(self.dataset, backend=backend), ())
        return replace(self, dataset=dataset)

    def find_pooled_features(self) -> Bools:
        """Return, by feature, whether `pool_identifiers` changes its cells."""
        cells = self.pool_identifiers().cells
        return np.logical_or.reduceat(cells.is_pool, cells.offsets[:-1])

    @property
    def backend(self) -> CountBackend:
        return self.dataset.backend

    @property
    def targets(self) -> Targets:
        """The targets of all rows, or of a sample if the backend does not hold the rows."""
        return self.backend.targets

    @property
    def dependence(self) -> Dependence:
        """The dependence between rows; its arrays cover the rows of `targets`."""
        return self.targets.dependence

    @property
    def task(self) -> Task:
        return self.targets.task

    @property
    def feature_names(self) -> pd.Index:
        return self.dataset.feature_names

    @property
    def classes(self) -> tuple[Any, ...]:
        """The class labels; empty for a numeric target."""
        return self.dataset.inputs.classes

    @property
    def row_count(self) -> int:
        return self.backend.row_count

    @property
    def seed(self) -> int:
        return self.dataset.seed

    @property
    def sources(self) -> tuple[Source, ...]:
        """The sources that are present, the data first."""
        return tuple(source for source in Source if source.is_present(self.targets))

    @property
    def has_both_sources(self) -> bool:
        return all(source.is_present(self.targets) for source in Source)

    @property
    def cells(self) -> FeatureCells:
        """The cells of every feature at `settings.k`."""
        return self.backend.get_cells(self.settings.k)

    def get_statistic(self, source: Source) -> RowStatistic:
        """Return the row statistic whose sums by cell are the source's count table."""
        return source.get_statistic(self.settings.output)

    def get_table(self, source: Source) -> Floats:
        """Return the source's ragged count table over all rows, ignoring `given`."""
        table = self.backend.get_table(self.settings.k, self.get_statistic(source))
        return self.select_class(table)

    def get_null(self, source: Source) -> PermutationNull:
        """Return the source's permutation distribution over all rows, ignoring `given`."""
        return self._select_null_class(self.backend.get_null(self.get_statistic(source), self.seed))

    def get_strata(self) -> list[Stratum]:
        """Return the strata of the given features, or one stratum of all rows."""
        cells, k, given = self.cells, self.settings.k, self.settings.given
        if not given:
            indices = np.arange(len(cells.row_counts))
            return [
                Stratum(
                    1.0,
                    indices,
                    cells.offsets,
                    cells.row_counts,
                    cells.is_pool,
                    self.get_table,
                    self.get_null,
                )
            ]
        if identifiers := np.compress(self.find_pooled_features()[[*given]], given).tolist():
            raise ValueError(
                f"given={self.feature_names[identifiers[0]]!r} is an identifier: most of its "
                "strata would hold one row, which leaves nothing to compare. Pass another feature."
            )
        statistics = tuple(self.get_statistic(source) for source in self.sources)
        strata = self.backend.get_strata(k, given, statistics, self.seed)
        weights = np.array([stratum.nulls[statistics[0]].totals.sum() for stratum in strata])

        def build_stratum(index: int) -> Stratum:
            stratum = strata[index]
            return Stratum(
                float(weights[index] / weights.sum()),
                stratum.cell_indices,
                np.searchsorted(stratum.cell_indices, cells.offsets),
                stratum.row_counts,
                cells.is_pool[stratum.cell_indices],
                lambda source: self.select_class(stratum.get_table(self.get_statistic(source))),
                lambda source: self._select_null_class(stratum.nulls[self.get_statistic(source)]),
            )

        return [build_stratum(index) for index in range(len(strata))]

    def select_class(self, table: Floats) -> Floats:
        """Return `table` as the selected class against the rest, if a class is selected."""
        label = self.settings.label
        return table if label is None else collapse_one_vs_rest(table, label)

    def get_cached[T](
        self,
        key: Hashable,
        compute: Callable[[], T],
        depends_on: tuple[SettingName, ...] = ALL_SETTINGS,
    ) -> T:
        """Return `compute()`, cached by `key` and by the settings that it `depends_on`."""
        values = tuple(getattr(self.settings, name) for name in depends_on)
        return self.dataset.cache.get_or_compute((key, values), compute)

    def _select_null_class(self, null: PermutationNull) -> PermutationNull:
        """Return `null` for the selected class against the rest, if a class is selected."""
        return null if self.settings.label is None else null.select_class(self.settings.label)


type _Computation[**P, T] = Callable[Concatenate[AnalysisContext, P], T]


def cache_result[**P, T](
    depends_on: tuple[SettingName, ...] = ALL_SETTINGS,
) -> Callable[[_Computation[P, T]], _Computation[P, T]]:
    """Cache a function of a context by its other arguments and the settings it `depends_on`."""

    def decorate(compute: _Computation[P, T]) -> _Computation[P, T]:
        @wraps(compute)
        def get_result(context: AnalysisContext, /, *args: P.args, **kwargs: P.kwargs) -> T:
            key = get_result, args, frozendict(kwargs)
            return context.get_cached(key, lambda: compute(context, *args, **kwargs), depends_on)

        return get_result

    return decorate
