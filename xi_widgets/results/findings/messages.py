"""Formats the evidence of findings as messages, limited to what a `Disclosure` permits."""

from typing import assert_never

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.inputs.dependence.spec import DependenceSpec
from xi_widgets.inputs.tables.diagnostics import ColumnDiagnostic
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.results.findings import evidence as ev
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.formatting import (
    format_cell_condition,
    format_class,
    format_feature_name,
    format_percent,
    format_row_count,
    format_target_name,
)
from xi_widgets.results.findings.model_evidence import ModelEvidence
from xi_widgets.results.findings.model_messages import format_model_evidence
from xi_widgets.results.findings.reference_messages import format_reference_evidence
from xi_widgets.results.source import Source

_LEAK_DECISION = "If so, it is no leak. If not, drop it and fit again."
_LEAK_ADVICE = f"Is it known before the outcome? {_LEAK_DECISION}"
_REMAINING_PREDICATES = frozendict(
    leak="give the target away",
    possible_leak="score near the ceiling, far ahead of the others",
    drift="matter and have shifted from the reference",
    identifier="look like IDs",
    numeric_codes="hold integers whose single values tell far more than their ranges",
    missed="have gaps that the model missed",
    overused="move the predictions more than the target",
    minor_gap="have small but significant gaps",
)


def format_finding(
    dataset: Dataset, finding: Finding, disclosure: Disclosure = FULL_DISCLOSURE
) -> str:
    """The message of `finding`, without the values and row sets that `disclosure` withholds."""
    message = _format_evidence(dataset, finding, disclosure)
    return message[0].upper() + message[1:]


def _format_evidence(dataset: Dataset, finding: Finding, disclosure: Disclosure) -> str:
    """Return the message for the finding's type of evidence, before it is capitalised."""
    feature, evidence, row_count = finding.feature, finding.evidence, dataset.backend.row_count
    name = "the target" if feature is None else format_feature_name(dataset, feature)
    if isinstance(evidence, ev.ReferenceEvidence):
        return format_reference_evidence(dataset, evidence, disclosure)
    if isinstance(evidence, ModelEvidence):
        return format_model_evidence(dataset, finding, evidence, disclosure)
    match evidence:
        case ev.SuspectedParseError():
            return evidence.message
        case ColumnDiagnostic():
            if disclosure.allows_row_values:
                return evidence.message
            return f"{name} may have been misread. The notebook names the values and the fix."
        case ev.NearCopy():
            return (
                f"{name} alone gives {format_target_name(dataset)} away: at K = {evidence.k} it "
                f"reaches {_format_share(evidence.ceiling_share)}. {_LEAK_ADVICE}"
            )
        case ev.LeakingPair():
            assert feature is not None
            return _format_leaking_pair(dataset, feature, evidence)
        case ev.DominantFeature():
            return (
                f"{name} nearly gives {format_target_name(dataset)} away: above chance, it reaches "
                f"{_format_share(evidence.share)}, against {evidence.next_share:.0%} for "
                f"{format_feature_name(dataset, evidence.next_feature)}. {_LEAK_ADVICE}"
            )
        case ev.PredictiveMissingness():
            assert feature is not None
            return _format_missingness(dataset, feature, evidence, disclosure)
        case ev.NumericCodes():
            assert feature is not None
            return (
                f"{name} holds {evidence.value_count:,} different integers, and single values tell "
                f"far more than ranges: above chance, {_format_share(evidence.value_share)}, "
                f"against {evidence.range_share:.0%} at K = {DEFAULT_K}. Are they codes? If so, "
                f"pass categorical=[{format_values([dataset.feature_names[feature]])}]."
            )
        case ev.UniqueText():
            has_count = disclosure.allows_count(row_count - evidence.row_count)
            rows = f" in {evidence.row_count:,} rows" if has_count else ""
            return (
                f"{name} has {evidence.value_count:,} different values{rows}, "
                "so chance alone gives it a high score, which the ranking subtracts. Is it an ID, "
                "or do its values have a part that describes the rows, such as a prefix?"
            )
        case ev.PredictiveRowNumber():
            outcome = (
                format_target_name(dataset) if evidence.source is Source.DATA else "the predictions"
            )
            return (
                f"{name} looks like a row number or ID, yet above chance it reaches "
                f"{_format_share(evidence.ceiling_share)}, so the numbering carries {outcome}. "
                "Does it stand for time, or were the rows numbered after the outcome was known? "
                "In the second case, a model that uses it scores too well."
            )
        case ev.ConstantValue():
            assert feature is not None
            has_value = disclosure.allows_count(row_count)
            condition = (
                format_cell_condition(dataset, feature, 0, 0)
                if has_value
                else f"{name} is the same"
            )
            cells = dataset.backend.get_cells(DEFAULT_K)
            question = (
                "Were its values lost, as in a failed join?"
                if cells.is_missing[cells.offsets[feature]]
                else "Does it vary in the training rows, or serve as an intercept? In either case "
                "a model may need it."
            )
            return f"{condition} in every row, so its effect cannot be measured here. {question}"
        case ev.ConstantFeatures():
            return (
                f"{len(evidence.features):,} of the {len(dataset.feature_names):,} features "
                "are the same in every row, so their effects cannot be measured here: "
                f"{_format_feature_names(dataset, evidence.features)}. Do they vary in the "
                "training rows? If so, a model may need them."
            )
        case ev.RemainingFeatures():
            return (
                f"{len(evidence.features):,} more features {_REMAINING_PREDICATES[finding.kind]}: "
                f"{_format_feature_names(dataset, evidence.features)}."
            )
        case ev.SmallSample():
            return (
                f"With only {format_row_count(row_count)}, "
                f"chance can put any feature first. Use more "
                "rows, or trust only the features that significance() confirms."
            )
        case ev.UnevenWeights():
            return (
                f"The weights are so uneven that these {row_count:,} rows tell no more than "
                f"{format_row_count(evidence.effective_row_count)} "
                f"of equal weight, so chance can put "
                "any feature first. Are the largest weights correct?"
            )
        case ev.SmallCells():
            return _format_small_cells(evidence, disclosure)
        case ev.DependentRows():
            return _format_dependent_rows(dataset, evidence.spec)
        case _:
            assert_never(evidence)


def _format_share(share: float) -> str:
    return f"{format_percent(share)} of the highest possible score"


def _format_leaking_pair(dataset: Dataset, feature: int, pair: ev.LeakingPair) -> str:
    first, second = (format_feature_name(dataset, each) for each in (pair.first, pair.second))
    name, other = (first, second) if feature == pair.first else (second, first)
    combination = f"their joint cells at K = {pair.k} reach"
    if pair.operator:
        factor = f"{pair.weight:g} * " * (pair.weight != 1)
        combination = f"at K = {pair.k}, {first} {pair.operator} {factor}{second} reaches"
    return (
        f"{name} and {other} together give {format_target_name(dataset)} away: {combination} "
        f"{_format_share(pair.ceiling_share)}{' where both are filled in' * pair.has_missing}. "
        f"Is {name} known before the outcome? {_LEAK_DECISION}"
    )


def _format_feature_names(dataset: Dataset, features: tuple[int, ...]) -> str:
    return format_values(dataset.feature_names[list(features)].tolist(), 3)


def _format_dependent_rows(dataset: Dataset, spec: DependenceSpec) -> str:
    key = "the index" if spec.name is None else format_values([spec.name])
    target = (
        format_target_name(dataset)
        if dataset.backend.targets.y_true is not None
        else "the prediction"
    )
    agreement = f"{target} (correlation {spec.correlation:.2f}) and in some features"
    if spec.source == "whole_row":
        observation = "Rows are copies of each other far more often than by coincidence"
        unit = "each row with its copies"
        advice = "Are they copies of one record? If so, keep them on one side of any split"
    elif spec.kind is DependenceKind.CLUSTERS:
        observation = f"Rows that share a value of {key} are alike in {agreement}"
        unit = "each such cluster"
        advice = "Is the model meant for new clusters? If so, split the rows by cluster"
    else:
        order = "in the table" if spec.source == "row_order" else f"in the order of {key}"
        observation = f"Rows that are adjacent {order} are alike in {agreement}"
        unit = "each block of adjacent rows"
        advice = "Is this a time order? If so, test the model on the later rows"
    return (
        f"{observation}, which would make noise look significant. So chance, tests and intervals "
        f"count {unit} as one unit. {advice}. To override the dependence, pass groups=, "
        "time= or assume_independent=True."
    )


def _format_missingness(
    dataset: Dataset, feature: int, evidence: ev.PredictiveMissingness, disclosure: Disclosure
) -> str:
    """Return the message of a leak in which the presence of a value predicts the class."""
    state = "missing" if evidence.is_missing else "filled in"
    name, missing_cell = format_feature_name(dataset, feature), evidence.missing_cell
    is_allowed = disclosure.allows_class(evidence.class_index) and disclosure.allows_cells(
        dataset, feature, missing_cell, missing_cell
    )
    if not is_allowed:
        return f"Where {name} is {state}, nearly all rows have one class. {_LEAK_ADVICE}"
    if evidence.marker is not None:
        state = f"{'not ' * (not evidence.is_missing)}{format_values([evidence.marker])}"
    return (
        f"Where {name} is {state} ({evidence.row_count:,} "
        f"rows), {format_percent(evidence.purity)} are "
        f"{format_class(dataset, evidence.class_index)}, "
        f"against {format_percent(evidence.base_rate)} "
        f"of all rows. {_LEAK_ADVICE}"
    )


def _format_small_cells(evidence: ev.SmallCells, disclosure: Disclosure) -> str:
    minority, minority_count = "", evidence.minority_row_count
    if minority_count is not None and disclosure.allows_count(minority_count):
        rows = format_row_count(minority_count)
        minority = f" and the whole table has {rows} outside the commonest class"
    suggested_k = evidence.suggested_k
    needed, dependent = "more rows", ""
    if evidence.is_dependent:
        needed, dependent = "more independent rows", ", which are not independent"
    fix = f"Lower K to {suggested_k} or use {needed}" if suggested_k else f"Use {needed}"
    return (
        f"At K = {evidence.k:,} a typical cell holds {format_row_count(evidence.cell_row_count)}"
        f"{dependent}{minority}, so pure noise scores {evidence.chance:.2g} out of "
        f"{evidence.ceiling:.2g}. {fix}, and compare features by their excess over chance."
    )
