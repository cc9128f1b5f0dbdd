"""The summary of one explanation."""

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.results.findings import detect_findings
from xi_widgets.results.review.features import describe_features
from xi_widgets.results.review.findings import describe_findings
from xi_widgets.results.review.model import describe_errors, describe_fit
from xi_widgets.results.review.statement import Statement
from xi_widgets.results.source import Source


def count_statements(context: AnalysisContext) -> int:
    """Return the length of `summarize_explanation`, without computing it."""
    return 3 + (Source.MODEL in context.sources) + context.has_both_sources


def summarize_explanation(
    context: AnalysisContext, disclosure: Disclosure = FULL_DISCLOSURE
) -> list[Statement]:
    """Return sentences on the model's fit, the leading features, its errors and the findings."""
    findings = detect_findings(context)
    statements = describe_features(context, findings, disclosure)
    if Source.MODEL in context.sources:
        statements.insert(0, describe_fit(context, findings, disclosure))
    if context.has_both_sources:
        statements.append(describe_errors(context, findings, disclosure))
    return [*statements, describe_findings(context, findings, disclosure)]
