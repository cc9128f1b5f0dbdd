"""Selects the gaps to report: each is judged once the larger ones are corrected."""

from dataclasses import replace

import numpy as np
lazy from scipy.special import chdtrc

from xi_widgets.core.counting.targets import RegressionTargets
from xi_widgets.core.stats.calibration import assign_calibration_bins, choose_sample_rows
from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.core.stats.partial_residuals import PartialResiduals
from xi_widgets.core.stats.quantiles import shift_errors
from xi_widgets.core.stats.residual_tests import MergedCells
from xi_widgets.results.findings.gaps import FeatureGap, GapAnalysis
from xi_widgets.results.findings.measurements import compute_pinball_gain
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.utils.arrays import Ints, divide_or_zero


def select_gaps(analysis: GapAnalysis, excluded_features: set[int]) -> list[FeatureGap]:
    """Return the gaps by forward selection, which drops proxies and uncovers masked gaps."""
    candidates, features = analysis.find_candidates(excluded_features)
    if not candidates:
        return []
    selector = _GapSelector(analysis, features)
    remaining = [candidates[f] for f in features if f in candidates]
    if selector.has_fitted_softmax:
        remaining = [g for g in remaining if selector.retest_feature(g.feature, g, g.feature)]
    selected: list[FeatureGap] = []
    gap = next(filter(None, map(selector.confirm_gap, remaining)), None)
    while gap is not None:
        selected.append(gap)
        selector.remove_feature(gap.feature)
        features.remove(gap.feature)
        retested = [
            selector.retest_feature(f, candidates.get(f), selected[0].feature) for f in features
        ]
        remaining = sorted(filter(None, retested), key=lambda each: (each.is_minor, -each.gain))
        gap = next(filter(None, map(selector.confirm_gap, remaining)), None)
    # Masking is mutual, so a minor gap that preceded a large one may be large beside it.
    for index, gap in enumerate(selected):
        if gap.is_minor and (later := [each for each in selected[index:] if not each.is_minor]):
            selector.restore_residuals()
            for other in selected[:index] + later:
                selector.remove_feature(other.feature)
            retested_gap = selector.retest_feature(gap.feature, gap, later[0].feature)
            selected[index] = (retested_gap and selector.confirm_gap(retested_gap)) or gap
    return sorted(selected, key=lambda each: (each.is_minor, -each.gain))


class _GapSelector:
    """Tests `features` on the partial residuals of a sample of the rows."""

    def __init__(self, analysis: GapAnalysis, features: list[int]) -> None:
        context, statistic = analysis.context, analysis.model.residual_statistic
        sample = context.backend.get_row_sample(context.settings.k)
        rows = choose_sample_rows(sample.targets, context.seed)
        self._analysis, self._sample = analysis, sample.targets.take_encoded_rows(rows)
        self._forecasts = statistic.compute_forecasts(self._sample)
        self._codes = {f: _merge_small_cells(sample.get_codes(f)[rows]) for f in features}
        self.has_fitted_softmax = (
            context.dataset.inputs.link.is_calibrated and len(context.classes) > 2
        )
        self.restore_residuals()

    def restore_residuals(self) -> None:
        """Undo every `remove_feature`."""
        self._targets = self._sample
        self._partial = PartialResiduals(self._analysis.model.residual_statistic, self._forecasts)
        if self.has_fitted_softmax:
            # A gap that is a function of the margins is the softmax's fault, not the model's.
            for proba in self._forecasts.expected:
                self._partial.remove_feature(assign_calibration_bins(proba))

    def remove_feature(self, feature: int) -> None:
        """Correct the feature's gap in the residuals, and in a quantile model's predictions."""
        codes, targets = self._codes[feature], self._targets
        self._partial.remove_feature(codes)
        if isinstance(targets, RegressionTargets) and targets.quantile is not None:
            inputs = MetricInputs.from_targets(targets)
            errors = shift_errors(inputs.errors, self._forecasts.weights, targets.quantile, codes)
            self._targets = replace(targets, predicted_values=inputs.y_true + errors)

    def retest_feature(
        self, feature: int, gap: FeatureGap | None, first_feature: int
    ) -> FeatureGap | None:
        """Return the feature's remaining gap, if any. `gap` is the one that it has on its own."""
        analysis, codes = self._analysis, self._codes[feature]
        if gap and gap.is_spurious:
            return gap
        table = self._partial.summarize_cells(codes)
        table = replace(table, variance=table.variance * analysis.design_effects[feature])
        (sizes,), (p_values,) = table.compute_effect_sizes(), table.compute_p_values()
        is_significant, is_minor = p_values < analysis.level, p_values < analysis.minor_level
        # Correcting a correlated feature removes part of a real gap, but nearly all of a proxy's.
        is_partial = is_minor & (sizes > THRESHOLDS.partial_effect_ratio * analysis.min_gain)
        if gap and not gap.is_minor:
            is_kept = is_partial | (is_significant & (sizes > analysis.min_gain))
            return gap if is_kept.any() else None
        margins = analysis.margins[feature]
        is_large = is_significant & (sizes > analysis.min_gain + margins)
        if gap and not is_large.any():
            return gap if is_minor.any() else None
        is_reported = is_large if is_large.any() else is_partial & (sizes > margins)
        if not is_reported.any():
            return None
        column = int((sizes * is_reported).argmax())
        expected = self._forecasts.weights * self._forecasts.expected[column]
        effect = np.bincount(codes, expected)[:, None]
        covariance = table.compute_covariance(table.total[:, [column]], effect).item()
        aligned = divide_or_zero(covariance**2, table.compute_covariance(effect, effect).item())
        is_overused = covariance < 0 and aligned > THRESHOLDS.min_aligned_gap_share * sizes[column]
        return FeatureGap(
            feature,
            column,
            float(sizes.sum()),
            bool(is_overused),
            is_minor=not is_large.any(),
            masking_feature=first_feature,
        )

    def confirm_gap(self, gap: FeatureGap) -> FeatureGap | None:
        """Return `gap` as a quantile model's own loss rates it; unchanged for other models.

        If the target has ties, the coverage of a correct model varies between cells too.
        """
        if self._targets.quantile is None:
            return gap
        codes = self._codes[gap.feature]
        share = compute_pinball_gain(self._targets, codes)
        share -= compute_pinball_gain(self._targets, np.zeros_like(codes))
        # The likelihood-ratio statistic of asymmetric Laplace residuals.
        degrees = int(codes.max())
        if not chdtrc(degrees, 2 * max(share * len(codes) + degrees, 0)) < self._analysis.level:
            return None
        return replace(gap, is_minor=gap.is_minor or share < THRESHOLDS.min_error_share)


def _merge_small_cells(codes: Ints) -> Ints:
    """Return consecutive codes, with the cells that have few of these rows merged."""
    row_counts = np.bincount(codes)
    is_occupied = row_counts > 0
    merged = MergedCells.from_row_counts(row_counts[is_occupied], np.array([0, is_occupied.sum()]))
    return merged.merged_index[np.cumsum(is_occupied) - 1][codes]
