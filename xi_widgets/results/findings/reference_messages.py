"""Formats the findings that compare the rows with the reference."""

from typing import assert_never

from xi_widgets.inputs.tables.text import format_values
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.findings import evidence as ev
from xi_widgets.results.findings.formatting import format_percent, format_target_name
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.source import Source


def format_reference_evidence(
    dataset: Dataset, evidence: ev.ReferenceEvidence, disclosure: Disclosure
) -> str:
    """Return the message of a `drift`, `overlap` or `unusable_reference` finding.

    An export gets scores and large counts, and nothing about any cell.
    """
    match evidence:
        case ev.UnusableReference():
            cause = evidence.message if disclosure.allows_row_values else "The notebook says why."
            return f"These rows were not compared with the reference. {cause}"
        case ev.FeatureDrift():
            return _format_feature_drift(dataset, evidence, disclosure)
        case ev.TargetDrift():
            detail = (
                f": {format_percent(evidence.current_share)} of these rows are "
                f"{'in ' if dataset.inputs.task.is_numeric else ''}{format_values([evidence.cell])}"
                f", against {format_percent(evidence.reference_share)} there"
            )
            return (
                f"{format_target_name(dataset)} has shifted by {evidence.shift:.0%} from the "
                f"reference{detail if disclosure.allows_row_values else ''}. Metrics change with "
                "its distribution. Is it recorded and sampled in the same way in both tables?"
            )
        case ev.SharedRows():
            columns = "every common feature" + " and the target" * evidence.includes_target
            sample = " Only a sample was compared, so there may be more." * evidence.is_sampled
            return (
                f"{_format_shared_count(evidence, disclosure)} equal a row of the reference in "
                f"{columns}, far more than coincidence explains.{sample} A model fitted on the "
                "reference has seen them, so its metrics here may be too good. If they are copies "
                "of the same records, keep all copies on one side of the split."
            )
        case ev.SharedGroups():
            name = format_values([evidence.name])
            return (
                f"{_format_shared_count(evidence, disclosure)} have a value of {name} that also "
                "occurs in the reference. If the model was fitted on the reference and is meant "
                f"for new values of {name}, its metrics here may be too good: split by that "
                "column, as GroupShuffleSplit does."
            )
    assert_never(evidence)


def _format_feature_drift(
    dataset: Dataset, evidence: ev.FeatureDrift, disclosure: Disclosure
) -> str:
    # The model may lack the feature, and follow it only through correlated ones.
    relation = (
        "the predictions vary"
        if evidence.source is Source.MODEL
        else f"{format_target_name(dataset)} varies"
    )
    message = (
        f"{format_values([evidence.name])} has shifted by {evidence.shift:.0%} from the reference, "
        f"and {relation} with it: it reaches {evidence.importance:.0%} of the highest "
        f"possible score {'there' if evidence.is_on_reference else 'on these rows'}."
    )
    if disclosure.allows_row_values and evidence.out_of_range >= THRESHOLDS.min_row_share:
        message += (
            f" In {format_percent(evidence.out_of_range)} of these rows, its value is a new "
            "category or beyond the reference's range."
        )
    return f"{message} Is it recorded in the same way in both tables?"


def _format_shared_count(evidence: ev.SharedRows | ev.SharedGroups, disclosure: Disclosure) -> str:
    """Return "12 of these 900 rows", or a phrase without counts if `disclosure` withholds them."""
    count, row_count = evidence.shared_count, evidence.row_count
    if disclosure.allows_count(count) and disclosure.allows_count(row_count - count):
        return f"{count:,} of these {row_count:,} rows"
    return "some of these rows" if 2 * count < row_count else "most of these rows"
