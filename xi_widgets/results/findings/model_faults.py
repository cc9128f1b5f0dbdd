"""Runs the detectors of faults in the model, each only where its result is meaningful."""

from collections.abc import Sequence

from xi_widgets.core.stats.calibration import Forecasts
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.baseline import detect_baseline_performance
from xi_widgets.results.findings.calibration import detect_miscalibration
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.gap_evidence import report_gaps
from xi_widgets.results.findings.gap_selection import select_gaps
from xi_widgets.results.findings.gaps import GapAnalysis
from xi_widgets.results.findings.model_evidence import CalibrationGap
from xi_widgets.results.findings.slices import detect_error_slice
from xi_widgets.results.findings.swapped import detect_swapped_classes
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.findings.training import detect_training_rows


def detect_model_faults(
    context: AnalysisContext,
    excluded_features: set[int],
    reference_findings: Sequence[Finding],
    *,
    has_leak: bool,
) -> list[Finding]:
    """Report swapped classes or else training rows or biased residuals, and then the baseline."""
    if not context.has_both_sources:
        return []
    has_enough_rows = context.dataset.effective_row_count >= THRESHOLDS.min_row_count
    pooled = context.pool_identifiers()
    gaps = GapAnalysis.from_context(pooled) if Forecasts.is_available(context.targets) else None
    if gaps and has_enough_rows and (findings := detect_swapped_classes(context)):
        return findings
    findings = detect_training_rows(context, gaps, has_leak=has_leak)
    # Residuals are uninformative on training rows and, their mean aside, if the model uses a leak.
    if gaps and has_enough_rows and not findings:
        uses_leak = has_leak and gaps.unexplained_share < THRESHOLDS.min_unexplained_share
        if uses_leak:
            findings = _detect_overall_bias(context, reference_findings)
        else:
            findings = _detect_biases(
                context, gaps, excluded_features, reference_findings, has_leak
            )
    return [*findings, *detect_baseline_performance(context)]


def _detect_overall_bias(
    context: AnalysisContext, reference_findings: Sequence[Finding]
) -> list[Finding]:
    """Report `miscalibrated` only if the mean prediction is far from the mean outcome."""
    has_drift = any(finding.kind == "drift" for finding in reference_findings)
    findings = detect_miscalibration(context.dataset, 0, is_held_out=False, has_drift=has_drift)
    return findings if _get_overall_bias(findings) else []


def _get_overall_bias(calibration: list[Finding]) -> CalibrationGap | None:
    """Return the evidence of the `miscalibrated` finding, if it has a bias over all rows."""
    gaps = (finding.evidence for finding in calibration)
    return next((gap for gap in gaps if isinstance(gap, CalibrationGap) and gap.overall), None)


def _detect_biases(
    context: AnalysisContext,
    analysis: GapAnalysis,
    excluded_features: set[int],
    reference_findings: Sequence[Finding],
    has_leak: bool,
) -> list[Finding]:
    """Report the features' gaps, an error slice and miscalibration."""
    kinds = {finding.kind for finding in reference_findings}
    has_reference = context.dataset.reference is not None and "unusable_reference" not in kinds
    has_drift = "drift" in kinds
    pooled_features = context.find_pooled_features().nonzero()[0].tolist()
    gaps = select_gaps(analysis, {*excluded_features, *pooled_features})
    calibration = detect_miscalibration(
        context.dataset,
        sum(gap.gain for gap in gaps),
        is_held_out=has_reference and "overlap" not in kinds,
        has_drift=has_drift,
    )
    bias = _get_overall_bias(calibration)
    may_be_quantile = bias is not None and bias.coverage is not None
    findings = report_gaps(
        analysis,
        gaps,
        is_miscalibrated=bool(calibration),
        may_be_quantile=may_be_quantile,
        has_reference=has_reference,
        has_drift=has_drift,
    )
    # A large gap or a leak also appears as slices. So does a quantile's miscalibration.
    is_explained = has_leak or not all(gap.is_minor for gap in gaps)
    if not is_explained and not (calibration and (context.targets.quantile or may_be_quantile)):
        findings += detect_error_slice(context, has_drift=has_drift)
    # A bias over all rows is part of every other gap, so it comes first.
    return [*calibration, *findings] if bias else [*findings, *calibration]
