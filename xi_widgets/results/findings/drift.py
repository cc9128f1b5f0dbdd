"""Detects large shifts from the reference, in the target and in the features that matter."""

import numpy as np

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.importance import Importance, find_explained_features
from xi_widgets.results.drift.reference import get_drift_analysis
from xi_widgets.results.drift.shifts import ColumnShifts
from xi_widgets.results.findings.evidence import FeatureDrift, TargetDrift, UnusableReference
from xi_widgets.results.findings.finding import Finding, build_findings
from xi_widgets.results.findings.overlap import detect_overlap
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.utils.arrays import Bools


def compare_with_reference(context: AnalysisContext) -> list[Finding]:
    """Return the `overlap` and `drift` findings. A reference that fails is itself a finding."""
    if context.dataset.reference is None:
        return []
    try:
        analysis = get_drift_analysis(context)
        target_findings = _detect_target_drift(analysis)
    except (TypeError, ValueError) as error:
        return [Finding("unusable_reference", None, UnusableReference(str(error)))]
    return [
        *detect_overlap(context, analysis),
        *target_findings,
        *_detect_feature_drift(context, analysis),
    ]


def _is_large(shifts: ColumnShifts) -> Bools:
    """Return a mask of the shifts that are significant and reach `min_drift_shift`."""
    frame = shifts.frame
    is_significant = frame["q_value"] < THRESHOLDS.significance_level
    return np.asarray(is_significant & (frame["shift"] >= THRESHOLDS.min_drift_shift))


def _detect_target_drift(analysis: DriftAnalysis) -> list[Finding]:
    """Report a large shift of the target, with the cell whose share has changed most."""
    shifts = analysis.outputs.get("target")
    if shifts is None or not _is_large(shifts)[0]:
        return []
    profile = shifts.build_profile(0)
    # Of two classes both differ equally; the one that grew is named.
    cell = int(np.lexsort([profile["difference"], profile["difference"].abs().round(9)])[-1])
    evidence = TargetDrift(
        shifts.frame["shift"].iloc[0],
        str(profile.index[cell]),
        profile["reference"].iloc[cell],
        profile["current"].iloc[cell],
    )
    return [Finding("drift", None, evidence)]


def _detect_feature_drift(context: AnalysisContext, analysis: DriftAnalysis) -> list[Finding]:
    """Report the features that have a large shift and are important, by shift × importance."""
    is_large, frame = _is_large(analysis.features), analysis.features.frame
    if not is_large.any():
        return []
    importance = Importance.from_analysis(analysis)
    shares, features = importance.shares, find_explained_features(context.dataset, analysis)
    columns = np.flatnonzero(
        is_large
        & (shares >= THRESHOLDS.min_effect_share)
        & (importance.p_values < THRESHOLDS.significance_level)
    )
    evidence: dict[int, FeatureDrift] = {}
    for column in columns[np.argsort(-(frame["shift"].to_numpy() * shares)[columns], stable=True)]:
        row = frame.iloc[column]
        evidence.setdefault(
            int(features[column]),
            FeatureDrift(
                frame.index[column],
                row["shift"],
                row["out_of_range"],
                importance.source,
                shares[column],
                importance.is_on_reference,
            ),
        )
    return build_findings("drift", list(evidence), evidence.__getitem__)
