"""Runs the detectors, and orders their findings by urgency."""

import html

import pandas as pd

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.findings.actions import Action
from xi_widgets.results.findings.checks import format_all_checks
from xi_widgets.results.findings.codes import detect_numeric_codes
from xi_widgets.results.findings.columns import detect_constant_features, detect_too_few_rows
from xi_widgets.results.findings.dependence import detect_dependent_rows
from xi_widgets.results.findings.drift import compare_with_reference
from xi_widgets.results.findings.evidence import SuspectedParseError
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.identifiers import detect_identifiers
from xi_widgets.results.findings.leaks import detect_leaks
from xi_widgets.results.findings.messages import format_finding
from xi_widgets.results.findings.model_faults import detect_model_faults


class _EmptyFindings(pd.DataFrame):
    """An empty DataFrame that is displayed as `_note`. Derived and pickled frames are plain."""

    _note: str

    def __repr__(self) -> str:
        return self._note if self.empty else super().__repr__()

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._note)}</p>" if self.empty else self.to_html()

    def __reduce__(self) -> tuple[type[pd.DataFrame], tuple[pd.DataFrame]]:
        return pd.DataFrame, (pd.DataFrame(self),)


def build_findings_frame(context: AnalysisContext) -> pd.DataFrame:
    """Return the findings as a DataFrame with the columns `kind`, `feature` and `message`.

    `feature` is None for a finding about no single feature.
    """
    results, names = detect_findings(context), context.feature_names
    features = [None if f.feature is None else names[f.feature] for f in results]
    frame = pd.DataFrame(
        {
            "kind": pd.Series([f.kind for f in results], dtype="str"),
            "feature": pd.Series(features, dtype=object),
            "message": pd.Series(
                [format_finding(context.dataset, f) for f in results], dtype="str"
            ),
        }
    )
    if not results:
        frame = _EmptyFindings(frame)
        object.__setattr__(frame, "_note", format_all_checks(context))
    return frame


def detect_findings(context: AnalysisContext) -> list[Finding]:
    """Return the findings, most urgent first. Only `too_few_rows` depends on `settings.k`."""
    dataset = context.dataset
    # Fixed settings, so that the findings do not change with k.
    default_context = AnalysisContext.from_arguments(dataset, DEFAULT_K, None, None, None)
    first, last = _run_detectors(default_context)
    return [
        *first,
        *detect_too_few_rows(default_context.replace_settings(k=context.settings.k)),
        *last,
    ]


@cache_result()
def _run_detectors(context: AnalysisContext) -> tuple[list[Finding], list[Finding]]:
    """Return the findings that precede `too_few_rows`, and those that follow it."""
    dataset = context.dataset
    diagnostics = [
        Finding(diagnostic.kind, diagnostic.feature, diagnostic, (Action.CONVERT_COLUMN,))
        for diagnostic in (*dataset.inputs.target_diagnostics, *dataset.diagnostics)
    ]
    unparsed_features = {
        diagnostic.feature for diagnostic in dataset.diagnostics if diagnostic.kind != "letter_case"
    }
    identifiers, identifier_findings = detect_identifiers(context, unparsed_features)
    leaks, leak_findings = detect_leaks(context, identifiers)
    reference_findings = compare_with_reference(context)
    model_findings = detect_model_faults(
        context, identifiers | leaks, reference_findings, has_leak=bool(leaks)
    )
    minor_gaps = [finding for finding in model_findings if finding.kind == "minor_gap"]
    parse_errors = [
        Finding("parse_error", None, SuspectedParseError(message), (Action.CONVERT_COLUMN,))
        for message in dataset.inputs.table.parse_warnings
    ]
    return [
        *parse_errors,
        *leak_findings,
        *diagnostics,
        *reference_findings,
        *(finding for finding in model_findings if finding.kind != "minor_gap"),
        *detect_dependent_rows(context),
        *detect_numeric_codes(context, identifiers | leaks),
        *identifier_findings,
    ], [*detect_constant_features(context), *minor_gaps]
