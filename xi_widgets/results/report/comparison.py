"""The page of `Comparison.to_html`."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from xi_widgets.core.stats.metrics import METRICS
from xi_widgets.results.chart_data.performance import format_interval, format_metric
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.export_policy import MIN_ROW_COUNT, find_near_constant_features
from xi_widgets.results.findings import format_finding
from xi_widgets.results.findings.formatting import format_class, format_percent, format_row_count
from xi_widgets.results.performance.outcomes import get_positive_class
from xi_widgets.results.report.comparison_summary import (
    MetricRanking,
    rank_entries,
    summarize_comparison,
)
from xi_widgets.results.report.document import (
    render_bar,
    render_caption,
    render_document,
    render_heading,
    render_item,
    render_name,
)
from xi_widgets.results.report.entries import PublishedEntry
from xi_widgets.results.report.heading import Heading
from xi_widgets.results.review.model import describe_slice
from xi_widgets.results.review.statement import Topic
from xi_widgets.results.scores import build_scores_frame
from xi_widgets.results.slices.comparison import compare_slices
from xi_widgets.results.slices.model import find_slices
from xi_widgets.results.source import Source
from xi_widgets.results.summary import format_output_caveat, format_settings
from xi_widgets.utils.arrays import Bools

_MAX_FEATURE_COUNT = 12
_MAX_LIST_LENGTH = 5
_ANCHORS = frozendict(
    {
        Topic.MODEL: "metrics",
        Topic.FEATURES: "features",
        Topic.DIFFERENCES: "features",
        Topic.ERRORS: "slices",
        Topic.FINDINGS: "findings",
    }
)


def render_comparison_page(
    entries: Sequence[PublishedEntry],
    features: pd.Index,
    omitted_count: int,
    heading: Heading,
    default_title: str,
) -> str:
    """Return the report on `entries`. `features` is ordered by descending difference."""
    ranking, shares = rank_entries(entries), _collect_published_shares(entries, features)
    sizes = [f"{entry.name} ({format_row_count(entry.context.row_count)})" for entry in entries]
    subtitle = " · ".join(
        sizes + [f"{omitted_count:,} smaller ones left out"] * bool(omitted_count)
    )
    body = [
        *(_render_metrics(ranking) if ranking else ()),
        *(_render_slices(*ranking.entries[:2]) if ranking and ranking.is_paired else ()),
        *_render_shares(shares),
        *_render_findings(entries),
        render_heading("method", "About this page", _describe_method(entries)),
    ]
    statements = summarize_comparison(entries, ranking, shares)
    return render_document(heading, default_title, subtitle, statements, _ANCHORS, body)


def _collect_published_shares(
    entries: Sequence[PublishedEntry], features: pd.Index
) -> pd.DataFrame:
    """Return the shares of the features that differ most and of each entry's leading one.

    A feature must vary in some entry, and be near-constant in none.
    """
    columns, leading = {}, set()
    withheld: set[Hashable] = set()
    varying: set[Hashable] = set()
    for entry in entries:
        scores, dataset = build_scores_frame(entry.context), entry.context.dataset
        withheld.update(dataset.feature_names[find_near_constant_features(dataset)])
        varying.update(scores.index[scores["cells"] > 1])
        leading.add(scores.index[0])
        for source in entry.context.sources:
            columns[source.value, entry.name] = scores[f"{source}_share"].reindex(features)
    shares = pd.DataFrame(columns, index=features)[features.isin(varying - withheld)]
    return shares[(np.arange(len(shares)) < _MAX_FEATURE_COUNT) | shares.index.isin(leading)]


def _render_metrics(ranking: MetricRanking) -> Iterator[str]:
    """Yield bars of the ranking's metric, and a table of all metrics with their intervals."""
    metric, entries = ranking.metric, ranking.entries
    direction = "Higher" if metric.higher_is_better else "Lower"
    yield render_heading("metrics", "How good is the model?", f"{direction} is better.")
    bars = [(render_name(e.name), ranking.get_row(e)["value"], "model") for e in entries]
    if ranking.is_paired:
        bars.append(("constant prediction", ranking.get_row(entries[0])["baseline"], "reference"))
    scale = 1 if metric.higher_is_better else max(value for _, value, _ in bars)
    yield f'<table class="chart"><thead><tr><th><th>{metric.title}<tbody>'
    for name, value, color in bars:
        yield f"<tr><th>{name}{render_bar(value, scale, color, format_metric(value, scale))}"
    yield '</table><div class="numbers"><table><thead><tr><th>metric'
    yield "".join(f"<th>{render_name(entry.name)}" for entry in entries) + "<tbody>"
    tables = [entry.metrics for entry in entries if entry.metrics is not None]
    for name in dict.fromkeys([*table.index for table in tables]):
        rows = [table.reindex([name]).iloc[0] for table in tables]
        has_unit = METRICS[name].task.is_numeric and name != "r2"
        scale = pd.DataFrame(rows)["value"].abs().max() if has_unit else 1
        yield f"<tr><th>{METRICS[name].title}"
        for row in rows:
            interval = format_interval(row["low"], row["high"], scale)
            yield f"<td>{format_metric(row['value'], scale)}<small>{interval}</small>"
    yield "</table></div>"
    classes = {
        format_class(entry.context.dataset, label)
        for entry in entries
        if (label := get_positive_class(entry.context)) is not None
        and entry.policy.allows_class(label)
    }
    positive_class = f" Precision and recall are for {' or '.join(sorted(classes))}." * bool(
        classes
    )
    yield render_caption(f"Under each value is its 95% interval.{positive_class}")


def _render_slices(entry: PublishedEntry, runner_up: PublishedEntry) -> Iterator[str]:
    """Yield the slices in which the best `entry` fails, and those in which `runner_up` wins."""
    slices = find_slices(entry.context, disclosure=entry.policy)
    caption = f"{slices.title}, worst first." if len(slices) else "No slice can be listed."
    yield render_heading("slices", f"Where does {entry.name} fail?", caption)
    yield "<ul>"
    for index in range(min(len(slices), _MAX_LIST_LENGTH)):
        yield render_item(f"Slice {index + 1}", describe_slice(entry.context, slices, index))
    yield "</ul>"
    if entry.context.backend.has_rows and runner_up.context.backend.has_rows:
        masks = [each.mask for each in slices.search_result.slices]
        yield from _render_wins(entry, runner_up, masks)


def _render_wins(
    best: PublishedEntry, runner_up: PublishedEntry, published_masks: Sequence[Bools]
) -> Iterator[str]:
    """Yield the slices in which `runner_up` beats `best`."""
    contexts: dict[Hashable, AnalysisContext] = {"best": best.context, "other": runner_up.context}
    slices = compare_slices(contexts, None, 2, None, best.policy, published_masks)
    wins, metric = slices.table[slices.table["winner"] == "other"], METRICS[slices.metric]
    caption = f"Slices in which its {metric.title} is significantly better, largest lead first."
    if wins.empty:
        caption = f"In no slice that this page can list is its {metric.title} significantly better."
    yield render_heading("wins", f"Where is {runner_up.name} better?", caption)
    yield "<ul>"
    for number, row in enumerate(wins.head(_MAX_LIST_LENGTH).to_dict("records"), 1):
        value, other = (
            format_percent(each) if metric.is_proportion else format_metric(each, row["value"])
            for each in (row["value"], row["loser_value"])
        )
        yield render_item(
            f"Slice {number}",
            f"Where {row['rule']} ({format_row_count(row['row_count'])}), the {metric.title} is "
            f"{value}, against {other} for {best.name}.",
        )
    yield "</ul>"


def _render_shares(shares: pd.DataFrame) -> Iterator[str]:
    """Yield a block per feature, with a bar for each entry and source, all on one scale."""
    caption = (
        "How much each feature alone tells about the true target (data) and about the predictions "
        "(model), where 100% tells it exactly. The features that differ most come first."
    )
    yield render_heading("features", "Which features matter?", caption)
    sources = [source.value for source in Source if source.value in shares]
    yield '<div class="grid">'
    for feature, row in shares.iterrows():
        yield f"<section><h3>{render_name(feature)}</h3><table><thead><tr><th>"
        yield "".join(f"<th>{source}" for source in sources) + "<tbody>"
        for name in shares.columns.unique(1):
            yield f"<tr><th>{render_name(name)}"
            for source in sources:
                share = row.get((source, name), np.nan)
                yield "<td>–" if np.isnan(share) else render_bar(share, shares.max().max(), source)
        yield "</table></section>"
    yield "</div>"


def _render_findings(entries: Sequence[PublishedEntry]) -> Iterator[str]:
    """Yield each entry's first findings. One that several entries share appears once."""
    names_by_finding: dict[tuple[str, bool], list[str]] = {}
    for entry in entries:
        for finding in entry.findings[:_MAX_LIST_LENGTH]:
            text = format_finding(entry.context.dataset, finding, entry.policy)
            names_by_finding.setdefault((text, finding.is_urgent), []).append(entry.name)
    caption = f"Up to {_MAX_LIST_LENGTH} for each." if names_by_finding else "Nothing to report."
    yield render_heading("findings", "Findings", caption)
    yield "<ul>"
    for (text, is_urgent), names in names_by_finding.items():
        yield render_item(", ".join(names), text, is_urgent)
    yield "</ul>"


def _describe_method(entries: Sequence[PublishedEntry]) -> str:
    """Return the page's footnote: the settings, and what the privacy rule leaves out."""
    settings = dict.fromkeys(format_settings(entry.context) for entry in entries)
    sentences = [
        f"Importance is ξ above chance, as a share of its ceiling ({'; '.join(settings)}).",
        *dict.fromkeys(format_output_caveat(entry.context) for entry in entries),
        f"A value is printed only if {MIN_ROW_COUNT} rows share it, and other bounds are rounded.",
        f"Rates, slices and features that would describe under {MIN_ROW_COUNT} rows are left out.",
        *(
            f"The metrics of {entry.name} are left out: it differs from another in so few rows."
            for entry in entries
            if entry.metrics is None and entry.context.has_both_sources
        ),
    ]
    return " ".join(filter(None, sentences))
