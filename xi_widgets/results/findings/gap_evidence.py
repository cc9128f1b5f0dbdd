"""Measures each gap in the model's own output, on these rows and on the reference."""

from dataclasses import replace

import numpy as np

from xi_widgets.core.stats.calibration import Forecasts
from xi_widgets.core.stats.residual_tests import find_worst_run
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.importance import find_explained_features
from xi_widgets.results.drift.reference import get_drift_analysis
from xi_widgets.results.findings.actions import Action
from xi_widgets.results.findings.finding import Finding, build_findings
from xi_widgets.results.findings.gaps import FeatureGap, GapAnalysis, get_observed_and_expected
from xi_widgets.results.findings.measurements import measure_means
from xi_widgets.results.findings.model_evidence import Means, ReferenceGap, ResidualGap
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.utils.arrays import Bools


def report_gaps(
    analysis: GapAnalysis,
    gaps: list[FeatureGap],
    *,
    is_miscalibrated: bool,
    may_be_quantile: bool,
    has_reference: bool,
    has_drift: bool,
) -> list[Finding]:
    """Return the findings for `gaps`, grouped by kind."""
    dataset = analysis.context.dataset
    gaps_by_kind: dict[str, dict[int, FeatureGap]] = {}
    for gap in gaps:
        # A model cannot overuse a feature that it lacks, only those correlated with it.
        is_overused = gap.is_overused and _has_feature(dataset, gap.feature) is not False
        kind = "minor_gap" if gap.is_minor else "overused" if is_overused else "missed"
        gaps_by_kind.setdefault(kind, {})[gap.feature] = replace(gap, is_overused=is_overused)

    def measure_gap(gap: FeatureGap) -> ResidualGap:
        evidence = replace(
            _measure_gap(analysis, gap, is_miscalibrated), may_be_quantile=may_be_quantile
        )
        if not has_reference:
            return evidence
        reference = _compare_with_reference(analysis, gap.feature, evidence)
        is_drifted = reference.shift is not None or (has_drift and bool(evidence.has_feature))
        return replace(
            evidence, reference=reference, has_drift=is_drifted and not reference.has_same_gap
        )

    def report_kind(kind: str, by_feature: dict[int, FeatureGap]) -> list[Finding]:
        return build_findings(kind, list(by_feature), lambda f: measure_gap(by_feature[f]))

    findings = [*report_kind(*item) for item in gaps_by_kind.items()]
    return [
        replace(finding, actions=(Action.ADD_FEATURE,))
        if isinstance(finding.evidence, ResidualGap) and _should_add_feature(finding.evidence)
        else finding
        for finding in findings
    ]


def _should_add_feature(gap: ResidualGap) -> bool:
    return not (gap.has_feature or gap.is_overused or gap.has_drift or gap.may_be_quantile)


def _has_feature(dataset: Dataset, feature: int) -> bool | None:
    """Return whether the model receives the feature, or any column of a group; None if unknown."""
    if dataset.inputs.model_columns is None:
        return None
    index = int(dataset.column_indices[feature])
    columns = [index] if index >= 0 else dataset.feature_groups[dataset.feature_names[feature]]
    return bool(dataset.inputs.model_columns[list(columns)].any())


def _measure_gap(analysis: GapAnalysis, gap: FeatureGap, is_miscalibrated: bool) -> ResidualGap:
    """Return the evidence for the feature's range of cells with the largest gap."""
    context, model, feature, column = analysis.context, analysis.model, gap.feature, gap.column
    statistic, feature_slice = model.residual_statistic, context.cells.get_slice(feature)
    row_counts = context.cells.row_counts[feature_slice]
    sums = context.backend.get_table(context.settings.k, statistic)[feature_slice]
    table = statistic.summarize_cells(sums, row_counts, np.array([0, len(row_counts)]))
    weight = table.weight[:, 0]
    observed, expected = (
        t[feature_slice, column] for t in get_observed_and_expected(context, model)
    )
    residuals = observed - expected
    if is_miscalibrated and not gap.is_spurious:
        residuals = table.total[:, column]
    is_ordered = context.dataset.is_ordered(feature)
    ordered_cell_count = int((~context.cells.is_missing[feature_slice]).sum()) if is_ordered else 0
    first, last = find_worst_run(residuals, weight, ordered_cell_count)
    if last - first + 1 == len(row_counts):  # A bias over all rows is no gap of this feature.
        residuals = residuals - weight * residuals.sum() / weight.sum()
        first, last = find_worst_run(residuals, weight, ordered_cell_count)
    sample = context.backend.get_row_sample(context.settings.k)
    codes = sample.get_codes(feature)

    def measure_cells(is_included: Bools) -> Means:
        row_count, total_weight = int(row_counts[is_included].sum()), weight[is_included].sum()
        if len(codes) == context.row_count:
            unit = statistic.scaler.unit
            return measure_means(sample.targets, column, is_included[codes], unit, len(codes))
        # The tables cover all rows, but hold numbers that are clipped.
        means = [float(each[is_included].sum() / total_weight) for each in (observed, expected)]
        if (quantile := context.targets.quantile) is not None:
            coverage = quantile - (means[0] - means[1]) / statistic.scaler.sparsity
            return Means(row_count, coverage, quantile)
        origin = model.mean_statistic.origin if model.mean_statistic else 0.0
        return Means(row_count, origin + means[0], origin + means[1])

    is_in_range = np.isin(np.arange(len(row_counts)), range(first, last + 1))
    means = measure_cells(is_in_range)
    other_means = None if is_in_range.all() else measure_cells(~is_in_range)
    has_others = is_miscalibrated or (other_means and _has_same_gap(means, other_means))
    return ResidualGap(
        first_cell=first,
        last_cell=last,
        column=column,
        means=means,
        other_means=other_means if has_others else None,
        has_feature=_has_feature(context.dataset, feature),
        is_overused=gap.is_overused,
        masking_feature=gap.masking_feature,
        reference=None,
        has_drift=False,
    )


def _compare_with_reference(analysis: GapAnalysis, feature: int, gap: ResidualGap) -> ReferenceGap:
    """Return the feature's drift, and the means of the reference's rows in the range of `gap`."""
    context = analysis.context
    drift = get_drift_analysis(context)
    columns = np.flatnonzero(find_explained_features(context.dataset, drift) == feature)
    frame = drift.features.frame.iloc[columns]
    shifts = frame["shift"][frame["q_value"] < THRESHOLDS.significance_level]
    mask = None
    if len(columns) == 1:
        mask = _find_reference_rows(context, drift, feature, int(columns[0]), gap)
    # A small shift can still fill a range that the reference hardly covers.
    row_share = gap.means.row_count / context.row_count
    is_new_range = mask is not None and THRESHOLDS.min_lead_ratio * mask.mean() < row_share
    shifts = shifts[(shifts >= THRESHOLDS.min_drift_shift) | bool(is_new_range)]
    shift = float(shifts.max()) if len(shifts) else None
    targets = drift.reference.inputs.targets
    is_comparable = (
        drift.reference.has_model
        and Forecasts.is_available(targets)
        and drift.reference.inputs.classes == context.classes
    )
    if mask is None or mask.sum() < THRESHOLDS.min_row_count or not is_comparable:
        return ReferenceGap(None, has_same_gap=False, shift=shift)
    unit = analysis.model.residual_statistic.scaler.unit
    means = measure_means(targets, gap.column, mask, unit, drift.reference.row_count)
    return ReferenceGap(means, _has_same_gap(gap.means, means), shift)


def _has_same_gap(means: Means, other_means: Means) -> bool:
    """Return whether `other_means` has at least `partial_effect_ratio` of the gap of `means`."""
    gap, other_gap = (each.observed - each.expected for each in (means, other_means))
    return other_gap * gap > THRESHOLDS.partial_effect_ratio * gap**2


def _find_reference_rows(
    context: AnalysisContext, drift: DriftAnalysis, feature: int, column: int, gap: ResidualGap
) -> Bools | None:
    """Return the mask of the reference's rows whose stacked `column` is in the range of `gap`.

    It is None for a feature group, and if the current rows are a sample with other cells.
    """
    index = int(context.dataset.column_indices[feature])
    if index < 0:
        return None
    codes = drift.current.dataset.backend.get_row_sample(context.settings.k).get_codes(index)
    is_in_range = (codes >= gap.first_cell) & (codes <= gap.last_cell)
    if is_in_range.sum() != gap.means.row_count:
        return None
    values, is_missing = drift.features.context.backend.get_column(column)
    count = drift.features.reference_count
    if is_missing[count:][is_in_range].all():
        return is_missing[:count]
    current, reference = values[count:][is_in_range], values[:count]
    is_ordered = context.dataset.is_ordered(feature)
    # As in the message, a range that includes the first or the last cell is open-ended.
    is_above = (reference >= current.min()) | (is_ordered and gap.first_cell == 0)
    is_last = is_ordered and gap.last_cell == codes[~is_missing[count:]].max()
    is_below = (reference <= current.max()) | is_last
    if current.min() == current.max():
        is_above = is_below = reference == current[0]
    return np.asarray(is_above & is_below & ~is_missing[:count])
