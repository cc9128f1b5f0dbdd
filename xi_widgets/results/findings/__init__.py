"""Detectors of faults in the data and the model, and their messages."""

from xi_widgets.results.findings.checks import format_all_checks
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.messages import format_finding
from xi_widgets.results.findings.report import build_findings_frame, detect_findings

__all__ = [
    "Finding",
    "build_findings_frame",
    "detect_findings",
    "format_all_checks",
    "format_finding",
]
