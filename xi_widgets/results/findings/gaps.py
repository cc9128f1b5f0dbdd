"""Finds features that the model has missed, or uses more than the data supports."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy.special import ndtri

from xi_widgets.core.stats.residual_tests import CellResiduals, MergedCells
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.design_effects import get_residual_design_effects
from xi_widgets.results.findings.measurements import compute_min_gain
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.gap import CalibrationFit, get_calibration_fit
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, divide_or_zero, expand_offsets


@dataclass(frozen=True)
class FeatureGap:
    """A feature's gap in residual `column`. Correcting it saves `gain` in squared error.

    A gap with a `masking_feature` is large only once that feature's gap is corrected.
    """

    feature: int
    column: int
    gain: float
    is_overused: bool
    is_spurious: bool = False
    is_minor: bool = False
    masking_feature: int | None = None


@dataclass(frozen=True, eq=False)
class GapAnalysis:
    """The model's residuals by cell, from which `missed` and `overused` features are detected.

    `residuals` (recalibrated), `observed` and `expected` hold sums by merged cell and column.
    On dependent rows the residuals' variances include `design_effects`, by feature and column, and
    `min_p_values` holds the buckets' test by feature. Otherwise these are 1 and 0.
    """

    context: AnalysisContext
    model: CalibrationFit
    residuals: CellResiduals
    observed: Floats
    expected: Floats
    design_effects: Floats
    min_p_values: Floats

    @classmethod
    def from_context(cls, context: AnalysisContext) -> Self:
        model, cells = get_calibration_fit(context.dataset), context.cells
        merged_cells = MergedCells.from_row_counts(cells.row_counts, cells.offsets)
        sums = context.backend.get_table(context.settings.k, model.residual_statistic)
        residuals = model.residual_statistic.summarize_merged_cells(
            sums, cells.row_counts, merged_cells
        )
        observed, expected = map(
            merged_cells.merge_table, get_observed_and_expected(context, model)
        )
        effects, p_values = np.ones((len(cells.offsets) - 1, 1)), np.zeros(len(cells.offsets) - 1)
        if not context.dependence.is_independent:
            effects, p_values = get_residual_design_effects(context, model.residual_statistic)
            variance = residuals.variance * effects[expand_offsets(residuals.offsets)]
            residuals = replace(residuals, variance=variance)
        return cls(context, model, residuals, observed, expected, effects, p_values)

    @property
    def unexplained_share(self) -> float:
        """The share of the target's variance that the recalibrated model leaves."""
        sample = self.model.sample.drop_redundant_class()
        target_variance = sample.compute_variance(sample.observed).sum()
        return float(divide_or_zero(self.model.residual_statistic.variance.sum(), target_variance))

    @cached_property
    def min_gain(self) -> Floats:
        """By column, the squared error that a large gap accounts for."""
        sample = self.model.sample.drop_redundant_class()
        return compute_min_gain(sample, self.model.residual_statistic.variance)

    @cached_property
    def level(self) -> float:
        """The p-value of a significant gap, with Bonferroni's correction."""
        test_count = int((np.diff(self.residuals.offsets) > 1).sum()) * len(self.min_gain)
        return THRESHOLDS.significance_level / max(1, test_count)

    @property
    def minor_level(self) -> float:
        """The p-value of a highly significant gap, which a fitted model's own noise rarely has."""
        return self.level * THRESHOLDS.significance_level

    @cached_property
    def margins(self) -> Floats:
        """By feature and column, the addition to the minimum gain; infinite if no gap counts."""
        table, recalibrated = self.residuals, self.observed - self.residuals.total
        data_variance = table.compute_covariance(self.observed, self.observed)
        model_variance = table.compute_covariance(recalibrated, recalibrated)
        margins = np.where(
            model_variance < data_variance, self._compute_attenuation_margin(data_variance), 0.0
        )
        margins[self.min_p_values >= self.level * len(self.min_gain)] = np.inf
        if self.model.sample.is_hard:
            # Probabilities rounded to 0 and 1 distort main effects beyond recalibration.
            is_main = model_variance >= THRESHOLDS.main_effect_ratio * model_variance.max(axis=0)
            margins[is_main] = np.inf
        return margins

    def find_candidates(
        self, excluded_features: set[int]
    ) -> tuple[dict[int, FeatureGap], list[int]]:
        """Return the gaps that features have on their own, and the features to retest.

        The latter start with the large gaps and the minor ones, each by descending size.
        """
        table, statistic = self.residuals, self.model.residual_statistic
        recalibrated = self.observed - table.total
        data_variance = table.compute_covariance(self.observed, self.observed)
        model_variance = table.compute_covariance(recalibrated, recalibrated)
        # A gap must be present both before and after rescaling the model's confidence.
        conservative = table.blend_to_min_variance(
            self.observed - self.expected
        ).blend_to_min_variance(
            table.total - table.compute_common_slope(recalibrated) * recalibrated
        )
        # Recalibration absorbs the part of a gap that is collinear with the model's score.
        effect_sizes = conservative.compute_effect_sizes()
        overlap = np.minimum(
            divide_or_zero(model_variance, statistic.forecast_variance),
            THRESHOLDS.max_score_overlap,
        )
        aligned_variance = divide_or_zero(
            table.compute_covariance(conservative.total, recalibrated) ** 2, model_variance
        )
        gains = effect_sizes + np.minimum(aligned_variance, effect_sizes) * overlap / (1 - overlap)

        p_values, spurious_effects = (
            conservative.compute_p_values(),
            self.compute_spurious_effects(),
        )
        is_spurious = spurious_effects > self.min_gain
        is_large = is_spurious | ((gains > self.min_gain + self.margins) & (p_values < self.level))
        is_minor = (gains > self.margins) & (p_values < self.minor_level)
        gains = np.where(is_spurious, spurious_effects, gains)
        has_large_gap = is_large.any(axis=1)
        strength = gains * np.where(has_large_gap[:, None], is_large, is_minor)
        is_overused = is_spurious | (
            (model_variance > data_variance)
            & (aligned_variance > effect_sizes * THRESHOLDS.min_aligned_gap_share)
        )
        order = np.lexsort([-gains.sum(axis=1), -strength.sum(axis=1), ~has_large_gap])
        order = order[~np.isin(order, list(excluded_features))]
        features: list[int] = order[: THRESHOLDS.max_retested_features].tolist()
        candidates = {
            feature: FeatureGap(
                feature,
                column,
                float(np.maximum(gains[feature], 0).sum()),
                bool(is_overused[feature, column]),
                bool(is_spurious[feature, column]),
                is_minor=not has_large_gap[feature],
            )
            for feature in features
            if strength[feature].any()
            for column in [int(strength[feature].argmax())]
        }
        return candidates, features

    def _compute_attenuation_margin(self, data_variance: Floats) -> Floats:
        """Return the addition to the minimum gain for an effect that the model understates.

        A forest attenuates its weaker features, and adds noise of the order of the cells' sampling
        noise. For an overconfident model, such as a forest of few trees, the margin is infinite.
        """
        table, statistic = self.residuals, self.model.residual_statistic
        degrees_of_freedom = np.diff(table.offsets)[:, None] - 1
        model_noise = (
            THRESHOLDS.model_noise_factor
            * degrees_of_freedom
            / self.context.row_count
            * statistic.variance
        )
        is_attenuated = (
            table.compute_covariance(self.observed, self.expected)
            > THRESHOLDS.partial_effect_ratio * data_variance
        )
        if (
            statistic.recalibration
            and 0 < statistic.recalibration.slope < THRESHOLDS.overconfident_slope
        ):
            return np.where(is_attenuated, np.inf, model_noise)
        return np.where(is_attenuated, model_noise, 0)

    def compute_spurious_effects(self) -> Floats:
        """Return the variance of each effect that dominates the model and is absent in the data.

        Recalibration makes such a model constant, so its residuals do not show the feature.
        """
        table, sample = self.residuals, self.model.sample.drop_redundant_class()
        model_variance = table.compute_covariance(self.expected, self.expected)
        slope = divide_or_zero(
            table.compute_covariance(self.observed, self.expected), model_variance
        )
        effective_row_count = self.context.row_count / np.mean(
            (sample.weights / sample.weights.mean()) ** 2
        )
        stderr = np.sqrt(
            divide_or_zero(
                sample.compute_variance(sample.observed) * self.design_effects,
                effective_row_count * np.maximum(model_variance, 0),
            )
        )
        is_absent = (np.abs(slope) < -ndtri(THRESHOLDS.significance_level / 2) * stderr) & (
            slope + 2 * stderr < THRESHOLDS.partial_effect_ratio
        )
        is_dominant = (
            model_variance.sum(axis=1)
            > THRESHOLDS.dominant_effect_share * sample.compute_variance(sample.expected).sum()
        )
        return np.where(is_absent & is_dominant[:, None], model_variance, 0)


def get_observed_and_expected(
    context: AnalysisContext, model: CalibrationFit
) -> tuple[Floats, Floats]:
    """By cell and distinct column, the sums of what was observed and of what was expected."""
    if model.mean_statistic is not None:
        sums = context.backend.get_table(context.settings.k, model.mean_statistic)
        return sums[:, :1], sums[:, 1:]
    columns = -len(model.residual_statistic.mean)
    return context.get_table(Source.DATA)[:, columns:], context.get_table(Source.MODEL)[:, columns:]
