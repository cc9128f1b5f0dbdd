"""Subgroups, splits or models side by side."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.report.heading import Heading
from xi_widgets.results.scores import build_scores_frame
from xi_widgets.results.source import Source
from xi_widgets.results.subgroups import MIN_SUBGROUP_ROW_COUNT, resolve_keys, split_subgroups
from xi_widgets.results.summary import format_output_caveat, format_settings
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero
from xi_widgets.utils.files import write_atomically
from xi_widgets.utils.progress import track_progress
lazy from xi_widgets.charts.comparison import build_comparison_chart
lazy from xi_widgets.charts.display import Chart, mimebundle
lazy from xi_widgets.results.paired_metrics import compare_metrics, have_same_rows
lazy from xi_widgets.results.report.comparison import render_comparison_page
lazy from xi_widgets.results.report.entries import format_published_cell_names, publish_entries
lazy from xi_widgets.results.slices.comparison import compare_slices
lazy from xi_widgets.results.slices.result import Slices

_MAX_DISPLAYED_FEATURES = 20
_MAX_DISPLAYED_ENTRIES = 8
_MAX_DISPLAYED_CAVEATS = 4


@dataclass(frozen=True, eq=False)
class _Entry:
    """The scores of one compared explanation. A non-empty `caveat` says why they are unreliable.

    `get_context` rebuilds a subgroup's context, so that its copy of the rows is not kept.
    """

    scores: pd.DataFrame
    row_count: int
    caveat: str
    get_context: Callable[[], AnalysisContext]

    @classmethod
    def from_context_factory(cls, get_context: Callable[[], AnalysisContext]) -> Self:
        context = get_context()
        row_count, caveat = context.row_count, ""
        if row_count < MIN_SUBGROUP_ROW_COUNT:
            caveat = "too few rows"
        elif np.count_nonzero(context.get_null(context.sources[0]).totals) < 2:
            caveat = "one class" if context.classes else "one value of the target"
        return cls(build_scores_frame(context), row_count, caveat, get_context)


class Comparison:
    """Several explanations on one scale, ordered by how much each feature differs.

    `Explanation.by` and `compare` return it. Each explanation is shown by its shares: excess ξ
    divided by its own ceiling, which makes different class distributions comparable.

    Methods
    -------
    scores()
        The scores of every explanation, indexed by (name, feature).
    differences()
        The typical difference between two explanations' shares, by feature and source.
    compute_metrics(threshold=None)
        The performance of every explanation, with paired differences from the first.
    summary()
        The row count and the caveat of each explanation.
    chart()
        The shares of the features that differ most.
    to_html(path, title=None, notes=None)
        A report as one offline page.

    Notes
    -----
    With s_i the share of a feature in explanation i, and n_i that explanation's row count,
    features are ordered by the larger, over the sources, of

        d = √(Σ n_i n_j (s_i − s_j)² / Σ n_i n_j),  summed over pairs i < j.

    ξ is Eq. 12 of Borgonovo, Ghidini, Hahn and Plischke (2023). The share and d are defined by
    this library.

    Examples
    --------
    >>> import numpy as np
    >>> import xi_widgets as xw
    >>> X = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> site = np.repeat(["north", "south"], 1000)
    >>> e = xw.explain(X, np.where(site == "north", X[:, 0], X[:, 1]) > 0.5)
    >>> (e.by(site).scores()["data_share"] > 0.5).sort_index().to_dict()
    {('north', 'x0'): True, ('north', 'x1'): False, ('south', 'x0'): False, ('south', 'x1'): True}
    """

    def __init__(
        self,
        entries: Mapping[Hashable, _Entry],
        title: str,
        notes: list[str],
        subgroup_keys: list[Dataset] | None = None,
    ) -> None:
        self._entries = dict(entries)
        self._title = title
        self._notes = notes
        self._subgroup_keys = subgroup_keys

    def scores(self) -> pd.DataFrame:
        """Return the scores of every explanation.

        Returns
        -------
        pandas.DataFrame
            The columns of `Explanation.scores`, indexed by (name, feature). Within each name,
            features are in the order of `differences`.
        """
        features = self._differences.index
        tables, feature_codes = [], []
        for entry in self._entries.values():
            indices = features.get_indexer(entry.scores.index)
            tables.append(entry.scores.iloc[np.argsort(indices)])
            feature_codes.append(np.sort(indices))
        name_codes = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        levels: Any = [self._names, features]
        codes: Any = [name_codes, np.concatenate(feature_codes)]
        index = pd.MultiIndex(levels, codes, names=["name", "feature"])
        return pd.concat(tables, ignore_index=True).set_axis(index)

    def differences(self) -> pd.DataFrame:
        """Return the typical difference between two explanations' shares.

        It is the root mean square over pairs of names, each pair weighted by the product of its
        row counts, so that a small subgroup's noise does not dominate. For two names it is their
        absolute difference. Names with a caveat in `summary` are excluded, unless all have one.

        Returns
        -------
        pandas.DataFrame
            Indexed by feature, largest first, with a column per source: `data`, `model`.
        """
        return self._differences.copy()

    def compute_metrics(self, threshold: float | None = None) -> ChartedFrame:
        """Measure every explanation's model, and its paired difference from the first.

        Parameters
        ----------
        threshold
            As in `Explanation.compute_metrics`, for every model.

        Returns
        -------
        ChartedFrame
            By (name, metric): `value`, `low`, `high` and `baseline`, then `difference` (this model
            minus the first) with its 95% interval, `difference_low` and `difference_high`. The
            differences are NaN for the first, and unless both hold the same rows in memory: the
            same index, targets and weights, in the same order.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(1000, 2))
        >>> old, new = (xw.explain(X, X[:, 0] > 0.5, predictions=X[:, i]) for i in (1, 0))
        >>> table = xw.compare({"old": old, "new": new}).compute_metrics()
        >>> bool(table.loc[("new", "accuracy"), "difference_low"] > 0.4)
        True
        """
        contexts = {name: entry.get_context() for name, entry in self._entries.items()}
        return compare_metrics(contexts, threshold)

    def find_slices(
        self, metric: str | None = None, max_depth: int = 2, threshold: float | None = None
    ) -> Slices:
        """Find the segments in which one of two models beats the other, on the same rows.

        A slice is reported where a model leads, and by more than it does on all rows. Rules use
        the features of the first explanation.

        Parameters
        ----------
        metric, max_depth, threshold
            As in `Explanation.find_slices`, except `precision`, `selection_rate` and `bias`.

        Returns
        -------
        Slices
            Its `table` has the largest lead first: `rule`, `features`, `row_count`, the names
            `winner` and `loser`, the winner's `value`, `loser_value` and `p_value`.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = {"hour": np.random.default_rng(0).integers(0, 24, 1000)}
        >>> y = X["hour"] % 2
        >>> old = xw.explain(X, y, predictions=np.where(X["hour"] < 6, 1 - y, y))
        >>> new = xw.explain(X, y, predictions=y)
        >>> xw.compare({"old": old, "new": new}).find_slices().table[["rule", "winner"]]
               rule winner
        0  hour ≤ 5    new
        """
        contexts = {name: entry.get_context() for name, entry in self._entries.items()}
        return compare_slices(contexts, metric, max_depth, threshold)

    def summary(self) -> pd.DataFrame:
        """Return the row count of each explanation, and whether its shares are reliable.

        Returns
        -------
        pandas.DataFrame
            Indexed by name, with the columns `rows` and `caveat`. `caveat` is empty unless the
            explanation has under 30 rows or a constant target.
        """
        entries = self._entries.values()
        columns = {"rows": [p.row_count for p in entries], "caveat": [p.caveat for p in entries]}
        return pd.DataFrame(columns, index=self._names)

    def chart(self) -> Chart:
        """Plot the shares of the 20 features that differ most, for the 8 largest explanations.

        Returns
        -------
        altair.FacetChart
            A panel per source, with a point per feature and name.
        """
        shares, notes = self._get_display_data()
        return build_comparison_chart(shares, self._title, notes)

    def to_html(
        self, path: str | PathLike[str], *, title: str | None = None, notes: str | None = None
    ) -> None:
        """Write a report as one offline page, which holds aggregates and no row.

        It has a summary, the metrics, the features that differ most and the findings of the 8
        largest explanations; for models of the same rows, also where the best one fails.

        Parameters
        ----------
        path
            The file to write.
        title, notes
            Plain text for the heading, and for a paragraph below it.

        Raises
        ------
        ValueError
            If every explanation has so few rows that the page would describe individual ones.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> old, new = (xw.explain(X, X[:, 0] > 0.5, predictions=X[:, i]) for i in (1, 0))
        >>> with TemporaryDirectory() as directory:
        ...     xw.compare({"old": old, "new": new}).to_html(f"{directory}/models.html")
        """
        write_atomically(path, partial(self._render_page, Heading(title, notes)))

    def __repr__(self) -> str:
        shares, notes = self._get_display_data()
        tables = [
            pd.DataFrame(shares[source])
            .rename_axis(index=None, columns=source)
            .to_string(float_format="{:z.3f}".format, na_rep="")
            for source in shares.columns.unique(0)
        ]
        return "\n\n".join(["\n".join([self._title, *notes]), *tables])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return mimebundle(self.chart())

    def _render_page(self, heading: Heading) -> str:
        """Return the report's HTML. Subgroups are renamed, since a bound may be one row's value."""
        names, keys = list(self._entries), self._subgroup_keys
        if keys:
            names = list(split_subgroups(keys, format_cells=format_published_cell_names)[1])
        contexts = {
            published_name: entry.get_context()
            for published_name, (name, entry) in zip(names, self._entries.items(), strict=True)
            if name in self._displayed_entries
        }
        entries = publish_entries(contexts, are_disjoint=bool(keys))
        omitted_count = len(self._entries) - len(entries)
        features = self._differences.index
        return render_comparison_page(entries, features, omitted_count, heading, self._title)

    @property
    def _names(self) -> pd.Index:
        return pd.Index(list(self._entries), name="name", tupleize_cols=False)

    @property
    def _reliable_entries(self) -> dict[Hashable, _Entry]:
        """The entries without a caveat, or all entries if each has one."""
        return {
            name: entry for name, entry in self._entries.items() if not entry.caveat
        } or self._entries

    @cached_property
    def _displayed_entries(self) -> dict[Hashable, _Entry]:
        """The largest of the reliable entries, in their original order."""
        reliable = self._reliable_entries
        by_size = sorted(reliable, key=lambda name: -reliable[name].row_count)
        largest = by_size[:_MAX_DISPLAYED_ENTRIES]
        return {name: entry for name, entry in reliable.items() if name in largest}

    @cached_property
    def _differences(self) -> pd.DataFrame:
        """The weighted RMS difference between shares, by feature and source, largest first."""
        tables = [entry.scores for entry in self._entries.values()]
        features = tables[0].index.append([table.index for table in tables[1:]]).unique()
        shares = _collect_shares(self._reliable_entries, features)
        differences = pd.DataFrame(index=features)
        for source in shares.columns.unique(0):
            row_counts = np.array(
                [
                    entry.row_count
                    for entry in self._reliable_entries.values()
                    if source in entry.scores
                ]
            )
            differences[source] = _compute_rms_difference(shares[source].to_numpy(), row_counts)
        return differences.iloc[
            np.argsort(-differences.max(axis=1).to_numpy().round(12), stable=True)
        ]

    def _get_display_data(self) -> tuple[pd.DataFrame, list[str]]:
        """Return the shares to display, and notes on the omitted names and features."""
        reliable, features = self._reliable_entries, self._differences.index
        shown: dict[Hashable, _Entry] = {}
        for name, entry in self._displayed_entries.items():
            label = f"{name} ({entry.row_count:,})"
            shown[f"{name!r} ({entry.row_count:,})" if label in shown else label] = entry
        notes = ["Excess ξ as a share of its ceiling, largest differences first. Rows in brackets."]
        if len(shown) < len(reliable):
            notes.append(
                f"Shown: the {len(shown)} largest of {len(self._entries):,}. See .scores()."
            )
        if len(features) > _MAX_DISPLAYED_FEATURES:
            notes.append(
                f"Shown: {_MAX_DISPLAYED_FEATURES} of {len(features):,} features. See .scores()."
            )
        unreliable = [(name, entry) for name, entry in self._entries.items() if entry.caveat]
        notes += [
            f"{name} ({entry.row_count:,}) has {entry.caveat}"
            f"{'' if name in reliable else ': left out'}."
            for name, entry in unreliable[:_MAX_DISPLAYED_CAVEATS]
        ]
        if len(unreliable) > _MAX_DISPLAYED_CAVEATS:
            notes.append(
                f"{len(unreliable) - _MAX_DISPLAYED_CAVEATS} more are like these. See .summary()."
            )
        return _collect_shares(shown, features[:_MAX_DISPLAYED_FEATURES]), notes + self._notes


def compare_subgroups(context: AnalysisContext, column: Any) -> Comparison:
    """Score each subgroup of `column` separately, with the settings of `context`."""
    context.backend.require_rows("by()")
    keys = resolve_keys(context.dataset, column, "column")
    name, subgroup_rows = split_subgroups(keys)

    def take_subgroup(row_indices: Ints) -> AnalysisContext:
        return replace(context, dataset=context.dataset.take_rows(row_indices))

    entries = {
        value: _Entry.from_context_factory(partial(take_subgroup, rows))
        for value, rows in track_progress(
            subgroup_rows.items(), len(subgroup_rows), "Scoring subgroups"
        )
    }
    return Comparison(
        entries, f"By {name or 'subgroup'}", _format_settings_notes({name: context}), keys
    )


def compare_contexts(contexts: Mapping[Hashable, AnalysisContext]) -> Comparison:
    """Compare named contexts, which must share a separation, and a feature or their rows."""
    if not contexts:
        raise ValueError("explanations is empty. Pass some, as in {'train': e1, 'test': e2}.")
    separations = {
        context.settings.separation.function or context.settings.separation.name
        for context in contexts.values()
    }
    if len(separations) > 1:
        used = ", ".join(
            f"{name!r} uses {context.settings.separation.name}"
            for name, context in contexts.items()
        )
        raise ValueError(
            f"explanations use different separations ({used}), so their shares are on no one "
            "scale. Give them the same, with .at(separation=...)."
        )
    names = [set(context.feature_names) for context in contexts.values()]
    all_names = set.union(*names)
    has_shared_feature = len(all_names) < sum(map(len, names))
    if len(contexts) > 1 and not has_shared_feature and not _are_paired_models(contexts):
        raise ValueError(
            "explanations have no feature in common. Give the columns the same names, with "
            "feature_names= for an array."
        )
    notes = _format_settings_notes(contexts)
    if unshared_count := len(all_names - set.intersection(*names)):
        notes.append(f"Features that some of them lack: {unshared_count:,}.")
    entries = {
        name: _Entry.from_context_factory(partial(dict(contexts).__getitem__, name))
        for name in track_progress(contexts, len(contexts), "Scoring each")
    }
    return Comparison(entries, "Side by side", notes)


def _are_paired_models(contexts: Mapping[Hashable, AnalysisContext]) -> bool:
    """Return whether all are models of the same rows, whose metrics need no shared feature."""
    first, *others = contexts.values()
    return all(context.has_both_sources for context in contexts.values()) and all(
        have_same_rows(first, other) for other in others
    )


def _collect_shares(entries: Mapping[Hashable, _Entry], features: pd.Index) -> pd.DataFrame:
    """Return the shares by feature, with a column per source and name."""
    columns = {
        (source, name): entry.scores[f"{source}_share"].reindex(features).to_numpy()
        for source in [source.value for source in Source]
        for name, entry in entries.items()
        if source in entry.scores
    }
    return pd.DataFrame(columns, index=features)


def _compute_rms_difference(shares: Floats, row_counts: Ints) -> Floats:
    """Return each row's weighted RMS difference between pairs of columns, ignoring NaN.

    It is √(Σ nᵢ nⱼ (sᵢ − sⱼ)² / Σ nᵢ nⱼ), with s the `shares` and n the `row_counts`.
    """
    weights, shares = ~np.isnan(shares) * row_counts.astype(float), np.nan_to_num(shares)
    total = weights.sum(axis=1)
    deviations = shares - divide_or_zero((weights * shares).sum(axis=1), total)[:, None]
    pair_weights = (total**2 - (weights**2).sum(axis=1)) / 2
    rms: Floats = np.sqrt(
        divide_or_zero(total * (weights * deviations**2).sum(axis=1), pair_weights)
    )
    return np.where(total > 0, rms, np.nan)


def _format_settings_notes(contexts: Mapping[Hashable, AnalysisContext]) -> list[str]:
    """Describe the settings: in one note if all contexts agree, else in one note per name."""
    settings = {
        name: f"{format_settings(context)}. {format_output_caveat(context)}".strip()
        for name, context in contexts.items()
    }
    if len(distinct := set(settings.values())) == 1:
        return [distinct.pop()]
    return [f"{name}: {text}" for name, text in settings.items()]
