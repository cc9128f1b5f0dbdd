"""The summary's sentences on how good the model is, and on where it fails."""

from collections.abc import Sequence

import pandas as pd

from xi_widgets.core.stats.metrics import METRICS, Metric
from xi_widgets.results.chart_data.performance import format_metric
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.findings import Finding
from xi_widgets.results.findings.formatting import format_percent, format_row_count
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.fit_summary import get_fit_summary
from xi_widgets.results.performance.overall import compute_overall_metrics
from xi_widgets.results.review.findings import describe_optimism
from xi_widgets.results.review.statement import Statement, Topic
from xi_widgets.results.slices.model import MODEL_ERROR, UNCERTAIN, find_slices
from xi_widgets.results.slices.result import Slices
lazy from xi_widgets.charts.parts import truncate_names

_MAX_RULE_LENGTH = 160
_CAUSES = frozendict(
    {MODEL_ERROR: "; the model is wrong there", UNCERTAIN: "; those rows are hard to predict"}
)


def describe_fit(
    context: AnalysisContext, findings: Sequence[Finding], disclosure: Disclosure
) -> Statement:
    """Compare the header's metric with the baseline, by its 95% interval."""
    if not context.has_both_sources:
        text = "Without the true target, nothing here shows how good the model is."
        return Statement(Topic.MODEL, text)
    fit = get_fit_summary(context.dataset)
    metrics = compute_overall_metrics(context.replace_settings(label=None), None, disclosure)
    if (
        fit.baseline is None
        or not disclosure.allows_profiles
        or fit.metric.name not in metrics.index
    ):
        text = (
            f"The model's {fit.metric.title} is {fit.value:z.2f}, but some outcomes have too few "
            "rows to compare it with the baseline here."
        )
        return Statement(Topic.MODEL, text)
    row = metrics.loc[fit.metric.name]
    assert isinstance(row, pd.Series)
    metric, is_better = fit.metric, beats_baseline(fit.metric, row)
    if is_better:
        best_value = 1 if metric.higher_is_better else 0
        skill = (row["value"] - row["baseline"]) / (best_value - row["baseline"])
        verdict = "barely beats" if skill < THRESHOLDS.max_baseline_skill else "beats"
    elif row["high"] < row["baseline"] or row["low"] > row["baseline"]:
        verdict = "is worse than"
    else:
        verdict = "does not measurably beat"
    scale = 1 if metric.higher_is_better else row["baseline"]
    text = (
        f"The model {verdict} the baseline: its {metric.title} is "
        f"{format_metric(row['value'], scale)}, against {format_metric(row['baseline'], scale)} "
        "for a constant prediction"
    )
    optimism = describe_optimism(findings) if is_better else None
    text += f", but {optimism}." if optimism else "."
    return Statement(Topic.MODEL, text, is_urgent=bool(optimism) or not is_better)


def beats_baseline(metric: Metric, row: pd.Series) -> bool:
    """Return whether the whole interval in a row of `compute_metrics` is better than baseline."""
    return bool(
        row["low"] > row["baseline"] if metric.higher_is_better else row["high"] < row["baseline"]
    )


def describe_errors(
    context: AnalysisContext, findings: Sequence[Finding], disclosure: Disclosure
) -> Statement:
    """Describe the first slice of `find_slices`, or state that there is none."""
    slices = find_slices(context, disclosure=disclosure)
    metric = METRICS[slices.metric]
    if not len(slices):
        if len(find_slices(context)):
            text = "The model does worse in some slices of the rows, which this page leaves out"
        else:
            text = (
                f"The search found no slice of the rows with a significantly higher {metric.title}"
            )
            if describe_optimism(findings):
                text += ", but these results may not hold on new rows"
        return Statement(Topic.ERRORS, f"{text}.")
    names = context.feature_names.tolist()
    feature = next((names.index(n) for n in slices.table["features"].iloc[0] if n in names), None)
    return Statement(Topic.ERRORS, describe_slice(context, slices, 0), feature, slices.metric)


def describe_slice(context: AnalysisContext, slices: Slices, index: int) -> str:
    """Return a sentence with the rule, size, metric value and cause of one of `slices`."""
    row, metric = slices.table.iloc[index], METRICS[slices.metric]
    value, overall = (
        format_percent(each) if metric.is_proportion else format_metric(each, row["value"])
        for each in (row["value"], row["overall"])
    )
    [rule] = truncate_names([row["rule"]], _MAX_RULE_LENGTH)
    rows = "about " * (not context.backend.has_rows) + format_row_count(row["row_count"])
    return (
        f"Where {rule} ({rows}), the {metric.title} is {value}, against {overall} "
        f"overall{_CAUSES.get(row['cause'], '')}."
    )
