"""The summary of a drift analysis."""

from collections.abc import Mapping

import numpy as np

from xi_widgets.inputs.tables.text import format_values
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.performance import DriftPerformance
from xi_widgets.results.drift.published import PublishedDistribution
from xi_widgets.results.drift.summary import describe_loss, describe_output
from xi_widgets.results.review.statement import Statement, Topic, join_phrases
lazy from xi_widgets.charts.parts import truncate_names

_MAX_NAMED_FEATURES = 3


def summarize_drift(
    analysis: DriftAnalysis, distributions: Mapping[int, PublishedDistribution]
) -> list[Statement]:
    """Return sentences on what drifted, how, and with what effect on the outputs and the loss.

    Only the columns in `distributions`, which is ordered by descending shift, are named.
    """
    frame = analysis.features.frame
    drifted = [column for column in distributions if frame["drifted"].iloc[column]]
    statements = [_describe_shifts(analysis, drifted)]
    if drifted:
        statements.append(_describe_change(analysis, drifted[0], distributions[drifted[0]]))
    else:
        text = "Features are compared one by one, so a change in how they combine would not show."
        statements.append(Statement(Topic.INTERACTIONS, text))
    if drifted and analysis.importance is not None:
        column = max(drifted, key=analysis.importance.__getitem__)
        text = (
            f"Of the drifted features shown, {_format_column(analysis, column)} tells most about "
            f"the predictions (importance {max(analysis.importance[column], 0):.0%})."
        )
        statements.append(Statement(Topic.FEATURES, text))
    statements.append(_describe_outputs(analysis))
    if all(side.has_model and side.has_target for side in analysis.sides):
        statements.append(Statement(Topic.LOSS, describe_loss(DriftPerformance(analysis))))
    return statements


def _format_column(analysis: DriftAnalysis, column: int) -> str:
    return format_values([analysis.features.frame.index[column]])


def _describe_shifts(analysis: DriftAnalysis, drifted: list[int]) -> Statement:
    """Count the drifted features, name the first, and count the columns that do not match."""
    frame, stacked = analysis.features.frame, analysis.stacked
    drifted_count = int(frame["drifted"].sum())
    text = f"{drifted_count:,} of {len(frame):,} features drifted"
    if drifted:
        names = [
            f"{_format_column(analysis, column)} (shift {frame['shift'].iloc[column]:.0%})"
            for column in drifted[:_MAX_NAMED_FEATURES]
        ]
        text += f"{':' if len(names) == drifted_count else ', led by'} {join_phrases(names)}"
    unmatched = {*stacked.only_in_reference, *stacked.only_in_current, *dict(stacked.changed_types)}
    if unmatched:
        columns = "1 column is" if len(unmatched) == 1 else f"{len(unmatched):,} columns are"
        text += f"; {columns} absent from one table or of another type there"
    return Statement(Topic.DRIFT, f"{text}.", is_urgent=bool(drifted_count or unmatched))


def _describe_change(
    analysis: DriftAnalysis, column: int, distribution: PublishedDistribution
) -> Statement:
    """State the largest change of a cell's share."""
    name = _format_column(analysis, column)
    cell = int(np.abs(np.diff(distribution.shares)).round(9).argmax())
    before, after = (f"{share:.0%}" for share in distribution.shares[cell])
    [cell_name] = truncate_names([distribution.names[cell]], 60)
    text = f"The share of rows where {name} is {cell_name} went from {before} to {after}."
    if before == after:
        text = f"The change in {name} lies within cells that this page merges."
    return Statement(Topic.DIRECTION, text)


def _describe_outputs(analysis: DriftAnalysis) -> Statement:
    phrases = [describe_output(row, 0) for _, row in analysis.output_table.iterrows()]
    if not phrases:
        text = "The tables share no target or predictions, so the effect on a model is unknown."
        return Statement(Topic.OUTPUTS, text)
    return Statement(Topic.OUTPUTS, f"{', and '.join(phrases).capitalize()}.")
