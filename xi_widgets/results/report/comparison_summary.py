"""The summary of a comparison."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from xi_widgets.core.stats.metrics import METRICS, Metric
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.results.chart_data.performance import format_metric
from xi_widgets.results.findings.formatting import format_feature_name, format_percent
from xi_widgets.results.fit_summary import get_fit_summary
from xi_widgets.results.paired_metrics import compare_metrics, have_same_rows
from xi_widgets.results.report.entries import PublishedEntry
from xi_widgets.results.review.features import describe_features, find_significant_features
from xi_widgets.results.review.findings import (
    describe_findings,
    describe_optimism,
    find_suspect_features,
)
from xi_widgets.results.review.model import beats_baseline, describe_errors, describe_fit
from xi_widgets.results.review.statement import Statement, Topic, join_phrases

# The metrics that stand in for the header's where an entry lacks that, best first.
_FALLBACK_METRICS = ("balanced_accuracy", "log_loss", "accuracy", "r2")
_MAX_NAMED_LEADERS = 3


@dataclass(frozen=True, eq=False)
class MetricRanking:
    """The entries that have `metric`, best first."""

    metric: Metric
    entries: list[PublishedEntry]

    def get_row(self, entry: PublishedEntry) -> pd.Series:
        """Return the entry's `value`, `low`, `high` and `baseline`."""
        assert entry.metrics is not None
        return entry.metrics.T[self.metric.name]

    @cached_property
    def is_paired(self) -> bool:
        """Whether the entries are several models of the same rows."""
        first, *others = (entry.context for entry in self.entries)
        return bool(others) and all(have_same_rows(first, other) for other in others)


def rank_entries(entries: Sequence[PublishedEntry]) -> MetricRanking | None:
    """Rank the entries that have metrics, by one that they share; None if there is none."""
    tables = {entry: entry.metrics for entry in entries if entry.metrics is not None}
    fits = [get_fit_summary(entry.context.dataset) for entry in tables]
    # Pinball losses at different quantiles are not comparable.
    has_one_quantile = len({fit.quantile for fit in fits}) == 1
    for name in [*(fit.metric.name for fit in fits[:1] if has_one_quantile), *_FALLBACK_METRICS]:
        values = {e: float(table["value"].get(name, math.nan)) for e, table in tables.items()}
        if values and not any(map(math.isnan, values.values())):
            metric = METRICS[name]
            order = sorted(values, key=values.__getitem__, reverse=bool(metric.higher_is_better))
            return MetricRanking(metric, order)
    return None


def summarize_comparison(
    entries: Sequence[PublishedEntry], ranking: MetricRanking | None, shares: pd.DataFrame
) -> list[Statement]:
    """Return sentences on the best model, the features, their differences and the findings.

    `shares` is by feature, largest difference first, with a column per source and entry name.
    """
    best = ranking.entries[0] if ranking else entries[0]
    is_paired = ranking is not None and ranking.is_paired
    statements = [_describe_ranking(ranking)] if ranking else []
    if is_paired or len(entries) == 1:
        statements += describe_features(best.context, best.findings, best.policy)[: 2 - is_paired]
    else:
        statements.append(_describe_leaders(entries))
    if len(entries) > 1:
        statements.append(_describe_difference(shares))
    if is_paired:
        statements.append(
            _attribute(best, describe_errors(best.context, best.findings, best.policy))
        )
    flagged = max([best, *entries], key=lambda e: [f.is_urgent for f in e.findings[:1]])
    findings = describe_findings(flagged.context, flagged.findings, flagged.policy)
    return [*statements, _attribute(flagged, findings) if flagged.findings else findings]


def _attribute(entry: PublishedEntry, statement: Statement) -> Statement:
    """Return `statement`, prefixed with the name of the entry that it describes."""
    return replace(statement, text=f"For {_format_name(entry)}: {statement.text}")


def _format_name(entry: PublishedEntry) -> str:
    return format_values([entry.name])


def _describe_ranking(ranking: MetricRanking) -> Statement:
    """Compare the best model with the next on the same rows, or else the two extreme entries."""
    best, metric = ranking.entries[0], ranking.metric
    if len(ranking.entries) == 1:
        return _attribute(best, describe_fit(best.context, best.findings, best.policy))
    other = ranking.entries[1 if ranking.is_paired else -1]
    first, second = ranking.get_row(best), ranking.get_row(other)
    scale = 1 if metric.higher_is_better else second["value"]
    values = [format_metric(v, scale) for v in (first["value"], second["value"], first["baseline"])]
    if ranking.is_paired:
        pair = compare_metrics({0: other.context, 1: best.context}, None).T[1, metric.name]
        is_clear = pair["difference_low"] > 0 or pair["difference_high"] < 0
        verdict = "beats" if is_clear else "does not measurably beat"
        rival = "the next best, " * (len(ranking.entries) > 2) + _format_name(other)
        text = (
            f"{_format_name(best)} {verdict} {rival}: its {metric.title} is {values[0]} against "
            f"{values[1]}, and a constant prediction has {values[2]}"
        )
    else:
        is_clear = first["low"] > second["high"] or first["high"] < second["low"]
        overlap = "do not overlap" if is_clear else "overlap, so the gap may be chance"
        text = (
            f"The {metric.title} is best for {_format_name(best)} ({values[0]}) and worst for "
            f"{_format_name(other)} ({values[1]}); their 95% intervals {overlap}"
        )
    caveat = describe_optimism(best.findings)
    if not beats_baseline(metric, first):
        caveat = "the model does not measurably beat the baseline"
    text += f"; but for {_format_name(best)}, {caveat}." if caveat else "."
    return Statement(Topic.MODEL, text, is_urgent=bool(caveat))


def _describe_leaders(entries: Sequence[PublishedEntry]) -> Statement:
    """Name each entry's leading significant feature."""
    names_by_leader: dict[str, list[str]] = {}
    for entry in entries:
        leader = "none beyond chance"
        for feature in find_significant_features(entry.context)[:1].tolist():
            suspicion = find_suspect_features(entry.findings).get(feature)
            leader = format_feature_name(entry.context.dataset, feature)
            leader += f" (possibly {suspicion})" if suspicion else ""
            if entry.context.feature_names[feature] not in entry.policy.features:
                leader = "one that this page leaves out"
        names_by_leader.setdefault(leader, []).append(_format_name(entry))
    phrases = [
        f"{leader} for {join_phrases(names) if len(names_by_leader) > 1 else 'each of them'}"
        for leader, names in names_by_leader.items()
    ]
    if len(phrases) > _MAX_NAMED_LEADERS:
        phrases[_MAX_NAMED_LEADERS:] = ["others for the rest"]
    return Statement(Topic.FEATURES, f"The feature that tells most is {'; '.join(phrases)}.")


def _describe_difference(shares: pd.DataFrame) -> Statement:
    """State the range of the first feature's share, for the source in which it is widest."""
    by_source = {s: shares[s].iloc[0].dropna() for s in shares.columns.unique(0) if len(shares)}
    ranges = {s: each.max() - each.min() for s, each in by_source.items() if len(each) > 1}
    if not any(ranges.values()):
        return Statement(Topic.DIFFERENCES, "No feature on this page differs in importance.")
    source = max(ranges, key=ranges.__getitem__)
    values = by_source[source]
    high, low = (
        f"{format_percent(max(values[name], 0))} for {format_values([name])}"
        for name in (values.idxmax(), values.idxmin())
    )
    text = (
        f"The importance of {format_values(shares.index[:1].tolist())} "
        f"{'in the data' if source == 'data' else 'to the model'} differs most: {high} against "
        f"{low} (not tested against chance)."
    )
    return Statement(Topic.DIFFERENCES, text)
