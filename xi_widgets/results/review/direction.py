"""The summary's sentence on how the target changes across one feature's cells."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import chdtrc

from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE
from xi_widgets.results.cell_names import MISSING
from xi_widgets.results.cell_tables import PooledCells, get_profile_class
from xi_widgets.results.chart_data.performance import format_metric
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.findings.formatting import (
    format_class,
    format_feature_name,
    format_percent,
    format_target_name,
)
from xi_widgets.results.review.statement import Statement, Topic
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, divide_or_zero
lazy from xi_widgets.charts.parts import truncate_names

# A trend tolerates a reversal of this many standard errors, clipped to these shares of the range:
# a large table resolves reversals that are too small to matter, and a small one resolves none.
_REVERSAL_STANDARD_ERRORS = 3
_REVERSAL_SHARE_BOUNDS = (0.05, 0.3)
_MAX_CELL_NAME_LENGTH = 40


@dataclass(frozen=True, eq=False)
class _Curve:
    """The target by cell.

    `values` are quoted: a class's share, or the mean. `scores` decide the shape: that share, or
    the mean rank, which no outlier dominates. `variance` is that of one row's score.
    """

    subject: str
    values: Floats
    scores: Floats
    variance: float


def describe_direction(context: AnalysisContext, feature: int, disclosure: Disclosure) -> Statement:
    """State a monotone trend if there is one, and otherwise contrast two cells of the profile."""
    name = format_feature_name(context.dataset, feature)
    text = None
    if disclosure.allows_profiles:
        cells = disclosure.pool_cells(context, feature)
        if curve := _compute_curve(context, cells, disclosure):
            text = _describe_curve(context, feature, cells, curve)
    text = text or f"the distribution changes with {name}, but in no single direction shown here"
    text = f"over all rows, {text}" if context.settings.given else text
    return Statement(Topic.DIRECTION, f"{text[0].upper()}{text[1:]}.", feature)


def format_target_class(context: AnalysisContext, label: int) -> str:
    """Return a class as "'yes'", or as "'survived' = 1" since a bare number is unclear."""
    dataset = context.dataset
    if dataset.inputs.target_name is None or isinstance(context.classes[label], str):
        return format_class(dataset, label)
    return f"{format_target_name(dataset)} = {context.classes[label]}"


def _compute_curve(
    context: AnalysisContext, cells: PooledCells, disclosure: Disclosure
) -> _Curve | None:
    """Return the curve of the mean, or of the class that varies most; None if none may be named."""
    source = context.sources[0]
    table = cells.tables[source]
    weights, overall = table.sum(axis=1), table.sum(axis=0) / table.sum()
    shares = divide_or_zero(table, weights[:, None])
    if context.task.is_numeric:
        ranks = overall.cumsum() - overall / 2
        target = format_target_name(context.dataset)
        subject = f"the mean of {target}" if source is Source.DATA else "the mean prediction"
        means = divide_or_zero(cells.value_sums[source], weights)
        return _Curve(subject, means, shares @ ranks, float(overall @ (ranks - 0.5) ** 2))
    profile_class = get_profile_class(context)
    candidates = range(len(context.classes)) if profile_class is None else [profile_class]
    if not (allowed := list(filter(disclosure.allows_class, candidates))):
        return None
    if context.settings.label is None:
        column = label = max(allowed, key=(weights @ np.abs(shares - overall)).__getitem__)
    else:
        column, label = 0, context.settings.label
    share = "share" if source is Source.DATA else "predicted share"
    subject = f"the {share} of {format_target_class(context, label)}"
    variance = float(overall[column] * (1 - overall[column]))
    return _Curve(subject, shares[:, column], shares[:, column], variance)


def _describe_curve(
    context: AnalysisContext, feature: int, cells: PooledCells, curve: _Curve
) -> str | None:
    """Return a clause on `curve`, or None if its cells differ by no more than chance."""
    row_counts, name = cells.row_counts, format_feature_name(context.dataset, feature)
    if len(row_counts) < 2 or not curve.variance or not np.isfinite(curve.values).all():
        return None
    deviations = curve.scores - np.average(curve.scores, weights=row_counts)
    z_scores = deviations * np.sqrt(row_counts / curve.variance)
    # A feature that changes only the spread of a number leaves the mean rank constant.
    p_value = chdtrc(len(row_counts) - 1, z_scores @ z_scores)
    if context.task.is_numeric and p_value >= FALSE_DISCOVERY_RATE:
        return None

    def format_values(*indices: int) -> list[str]:
        values = curve.values[list(indices)]
        if not context.task.is_numeric:
            return [format_percent(value) for value in values]
        # Three digits of the difference, so that the values differ however large they are.
        return [format_metric(value, 10 * np.ptp(values)) for value in values]

    cell_names = truncate_names(cells.names, _MAX_CELL_NAME_LENGTH)
    present_count = len(row_counts) - (cells.names[-1] == MISSING)
    squares = z_scores**2
    has_order = (
        context.dataset.is_ordered(feature)
        and present_count > 2
        and squares[present_count:].sum() < squares.sum() / 2
    )
    if has_order:
        last = present_count - 1
        sign = np.sign(curve.values[last] - curve.values[0])
        variances = curve.variance / row_counts[:present_count]
        if sign and _is_increasing(sign * curve.scores[:present_count], variances):
            start, end = format_values(0, last)
            return (
                f"{curve.subject} {'rises' if sign > 0 else 'falls'} as {name} increases, from "
                f"{start} (at {cell_names[0]}) to {end} (at {cell_names[last]})"
            )
    high, low = int(z_scores.argmax()), int(z_scores.argmin())
    if curve.values[high] <= curve.values[low]:
        return None
    high_text, low_text = format_values(high, low)
    return (
        f"{curve.subject} is {high_text} where {name} is {cell_names[high]}, and {low_text} where "
        f"it is {cell_names[low]}{', with no steady trend' * bool(has_order)}"
    )


def _is_increasing(scores: Floats, variances: Floats) -> bool:
    """Return whether no score lies below an earlier one by more than the tolerated reversal."""
    earlier, later = np.triu_indices(len(scores), 1)
    standard_errors = np.sqrt(variances[earlier] + variances[later])
    low, high = np.multiply(_REVERSAL_SHARE_BOUNDS, np.ptp(scores))
    tolerances = np.clip(_REVERSAL_STANDARD_ERRORS * standard_errors, low, high)
    return bool((scores[earlier] - scores[later] < tolerances).all())
