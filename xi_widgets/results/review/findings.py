"""The summary's sentence on the most urgent finding, and what findings imply for the others."""

from collections.abc import Sequence

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.findings import Finding, format_finding
from xi_widgets.results.findings.evidence import LeakingPair, RemainingFeatures
from xi_widgets.results.findings.formatting import format_feature_name
from xi_widgets.results.review.statement import Statement, Topic, join_phrases

_LEAK_KINDS = frozenset({"leak", "possible_leak"})

_NO_FINDINGS = "The checks that could run here found nothing; a subtle leak would pass them."

# A kind that is absent here is stated by its whole message.
_FEATURE_HEADLINES = frozendict(
    leak="{} gives the target away, so check that it is known before the outcome",
    possible_leak="{} may leak the target, so check that it is known before the outcome",
    missed="The model misses or distorts the effect of {}",
    overused="The model relies on {} more than these rows support",
    minor_gap="The model's errors depend slightly on {}",
    numeric_codes="{} may hold category codes rather than quantities",
    identifier="{} looks like an ID rather than a feature",
    constant="{} is the same in every row",
    drift="{} matters and has shifted from the reference",
)
_GENERAL_HEADLINES = frozendict(
    training_rows="These look like the model's training rows, so review it on held-out rows",
    miscalibrated="The model is miscalibrated: its outputs are systematically too high or too low",
    model_error="The model is systematically wrong in one slice of the rows",
    no_better_than_baseline="The model does no measurably better than a constant prediction",
    dependent_rows="The rows are not independent, and the tests and intervals allow for that",
    too_few_rows="There are so few rows that chance can reorder the features",
    constant="Several features are the same in every row",
    parse_error="The table may have been misread",
)


def describe_findings(
    context: AnalysisContext, findings: Sequence[Finding], disclosure: Disclosure
) -> Statement:
    """Return a sentence on the first of `findings`, with the number of the others."""
    if not findings:
        return Statement(Topic.FINDINGS, _NO_FINDINGS)
    dataset = context.dataset
    first, *others = findings
    text: str | None
    if isinstance(pair := first.evidence, LeakingPair):
        names = join_phrases([format_feature_name(dataset, f) for f in (pair.first, pair.second)])
        text = f"{names} together give the target away, so check that both are known beforehand"
    elif first.feature is None:
        text = _GENERAL_HEADLINES.get(first.kind)
    elif text := _FEATURE_HEADLINES.get(first.kind):
        text = text.format(format_feature_name(dataset, first.feature))
    text = text or format_finding(dataset, first, disclosure).removesuffix(".")
    if others:
        text += f" ({len(others):,} more finding{'s' * (len(others) > 1)})"
    return Statement(Topic.FINDINGS, f"{text}.", first.feature, is_urgent=first.is_urgent)


def find_suspect_features(findings: Sequence[Finding]) -> dict[int, str]:
    """Return "a leak" or "an ID" for each feature whose score must not be taken at face value."""
    suspects: dict[int, str] = {}
    for finding in findings:
        if finding.kind in _LEAK_KINDS or finding.kind == "identifier":
            suspicion = "a leak" if finding.kind in _LEAK_KINDS else "an ID"
            suspects = dict.fromkeys(_list_features(finding), suspicion) | suspects
    return suspects


def _list_features(finding: Finding) -> Sequence[int]:
    match finding.evidence:
        case RemainingFeatures(features):
            return features
        case LeakingPair(first=first, second=second):
            return first, second
    return () if finding.feature is None else (finding.feature,)


def describe_optimism(findings: Sequence[Finding]) -> str | None:
    """Return a clause on why the metrics may not hold on new rows, if a finding gives a reason."""
    kinds = {finding.kind for finding in findings}
    if "training_rows" in kinds:
        return "these look like its training rows"
    if "overlap" in kinds:
        return "these rows overlap with the reference"
    return "a leak may inflate that" if kinds & _LEAK_KINDS else None
