"""The effect of drift on a model's performance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.binning.dispatch import bin_values
from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.counting.targets import RegressionTargets
from xi_widgets.core.stats.calibration import Forecasts
from xi_widgets.core.stats.covariate_shift import (
    Margin,
    compute_matching_weights,
    find_changed_pairs,
)
from xi_widgets.core.stats.memorization import select_evenly
from xi_widgets.core.stats.metrics import (
    BRIER,
    ERROR_RATE,
    RMSE,
    Metric,
    MetricInputs,
    get_brier_scale,
    list_available_metrics,
)
from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE
from xi_widgets.inputs.metric_options import check_metric
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.sides import ROLES
from xi_widgets.results.drift.training import has_fitted_residuals
from xi_widgets.results.findings.gaps import GapAnalysis
from xi_widgets.results.findings.training import detect_training_rows
from xi_widgets.results.metric_evaluation import MetricEvaluation, MetricReader
from xi_widgets.results.metrics import tabulate_overall_metrics
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats

# Within one of this many cells, a model's score is nearly constant.
_SCORE_CELL_COUNT = 50
# Each matched feature costs about as much as several count tables.
_MAX_MATCHED_FEATURES = 20
# Above this share of current rows out of range, as for an ID or a date, no weights can match.
_MAX_OUT_OF_RANGE = 0.5
# The mean number of reference rows in a pair's crossed cells, so that rare ones keep enough.
_ROWS_PER_PAIR_CELL = 200
# The search for changed pairs reads the largest shifts, on this many rows of each table.
_MAX_PAIR_FEATURES = 100
_MAX_PAIR_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class DriftPerformance:
    """A model's metrics on both tables, and on the reference weighted like the current rows."""

    analysis: DriftAnalysis

    def estimate_metrics(self) -> pd.DataFrame:
        """Return the metrics expected on the current rows; see `Drift.estimate_metrics`."""
        self._check_reference("estimate_metrics()")
        return self._table.copy()

    def decompose_loss(self, metric: Any) -> pd.Series:
        """Return the change in `metric`: its `total`, and its `covariate` and `concept` parts."""
        self._check_reference("decompose_loss()")
        if not self.analysis.current.has_target:
            raise ValueError(
                "decompose_loss() needs the labels of both tables, but current has none. Pass "
                "y_current, or use estimate_metrics(), which does not need them."
            )
        loss = self._default_loss if metric is None else check_metric(metric, self._inputs)
        losses = self._table[["reference", "value", "current"]].loc[loss.name]
        reference, expected, current = losses.to_numpy(dtype=float)
        parts = {
            "total": current - reference,
            "covariate": expected - reference,
            "concept": current - expected,
        }
        result = pd.Series(parts, name=loss.name)
        if note := self._describe_overfitting(loss) or self.overfitting_note:
            # Unlike `attrs`, the index's name is printed with the values.
            result = result.rename_axis("concept may include overfitting")
            result.attrs["note"] = note
        return result

    @cached_property
    def has_training_reference(self) -> bool:
        """Whether the model is known or inferred to have been fitted on the reference."""
        if self.analysis.reference.is_fitted_on_rows:
            return True
        context = self._context
        gaps = (
            GapAnalysis.from_context(context) if Forecasts.is_available(context.targets) else None
        )
        if detect_training_rows(context, gaps, has_leak=False):
            return True
        return not self._is_held_out and has_fitted_residuals(context, self._inputs)

    @property
    def overfitting_note(self) -> str | None:
        """The caveat of the default loss, if it can be decomposed and has one."""
        if not self.analysis.current.has_target:
            return None
        try:
            self._check_reference("decompose_loss()")
            return self._describe_overfitting(self._default_loss)
        except ValueError:
            return None

    def _describe_overfitting(self, metric: Metric) -> str | None:
        """Return a caveat if overfitting may account for the concept part of `metric`."""
        if self.analysis.current.inputs.has_training_rows:
            return (
                "The current table holds the model's training rows, so the concept part of the "
                "loss includes overfitting."
            )
        current, low, high = self._table.loc[[metric.name], ["current", "low", "high"]].to_numpy()[
            0
        ]
        is_worse = {
            True: current < low,
            False: current > high,
            None: current < low or current > high,
        }
        if self._is_held_out or not is_worse[metric.higher_is_better]:
            return None
        return (
            "If the model was fitted on the reference, the concept part of the loss includes "
            "overfitting."
        )

    @property
    def _is_held_out(self) -> bool:
        """Whether the model's own structure shows that the reference is not its training set."""
        return self.analysis.reference.inputs.has_training_rows is False

    def _check_reference(self, operation: str) -> None:
        """Raise ValueError unless both tables have predictions and the reference has labels.

        A reference that appears to be the model's training rows is rejected too.
        """
        for role, side in zip(ROLES, self.analysis.sides, strict=True):
            if not side.has_model:
                raise ValueError(
                    f"{operation} needs the model's predictions on both tables, but {role} has "
                    "none. Pass model, or predictions for both."
                )
        if not self.analysis.reference.has_target:
            raise ValueError(
                f"{operation} needs the reference's labels, to measure the model's errors before "
                "the drift. Pass y_reference."
            )
        if self.has_training_reference:
            raise ValueError(
                f"{operation} needs a reference that the model was not fitted on, but these "
                "appear to be its training rows, so overfitting would be reported as drift. Pass "
                "held-out rows as reference, or out-of-fold predictions for it."
            )

    @cached_property
    def _context(self) -> AnalysisContext:
        """The context of the reference alone, at `DEFAULT_K`."""
        return self.analysis.reference.create_context(DEFAULT_K)

    @cached_property
    def _inputs(self) -> MetricInputs:
        """The reference's targets and predictions, as `MetricInputs`."""
        targets = self._context.targets
        return MetricReader.from_targets(targets, None, None).read(targets)

    @property
    def _default_loss(self) -> Metric:
        """The first available of the Brier score, the error rate and the RMSE.

        Unlike the log loss, the Brier score is bounded where a probability is 0.
        """
        return next(loss for loss in (BRIER, ERROR_RATE, RMSE) if loss.is_available(self._inputs))

    @cached_property
    def _table(self) -> pd.DataFrame:
        """The metrics of the reweighted reference, beside the `reference` and `current` ones."""
        inputs, current = self.analysis.reference.inputs, self.analysis.current
        # Metrics read their weights from `Targets.weights` alone.
        targets = replace(inputs.targets, weights=self._compute_weights())
        dataset = Dataset.from_inputs(replace(inputs, targets=targets), self._context.seed)
        table = _tabulate_metrics(replace(self._context, dataset=dataset)).drop(columns="baseline")
        table["reference"] = _tabulate_metrics(self._context)["value"]
        if current.has_target:
            values = _tabulate_metrics(current.create_context(DEFAULT_K))["value"].copy()
            # A new class changes the scale of the Brier score.
            scales = [get_brier_scale(len(each.classes)) for each in (inputs, current.inputs)]
            values[values.index == BRIER.name] *= scales[0] / scales[1]
            table["current"] = values
        return table

    def _compute_weights(self) -> Floats:
        """Return the reference rows' weights, with mean 1, that match the current rows."""
        compute_terms = self._default_loss.compute_terms
        assert compute_terms is not None
        weights = compute_matching_weights(
            self.analysis.reference.weights,
            compute_terms(self._inputs)[0],
            list(self._iterate_output_margins()),
            chain(self._iterate_feature_margins(), self._iterate_pair_margins()),
        )
        return weights * len(weights)

    def _iterate_output_margins(self) -> Iterator[Margin]:
        """Yield the predicted class, if there are classes, and then the score, if there is one."""
        analysis = self.analysis
        weights = analysis.current.weights
        parts = [side.inputs.targets for side in analysis.sides]
        if not isinstance(parts[0], RegressionTargets):
            labels = analysis.stack_output(Source.MODEL, uses_scores=False)
            yield Margin.from_codes(labels, weights, is_ordered=False)
        if analysis.has_scores:
            scores = analysis.stack_output(Source.MODEL, uses_scores=True)
        elif len(probas := [part.proba for part in parts if part.proba is not None]) == 2:
            scores = np.concatenate([proba.values.max(axis=1) for proba in probas])
        else:
            return
        yield Margin.from_codes(bin_values(scores, _SCORE_CELL_COUNT)[0], weights, is_ordered=True)

    def _iterate_feature_margins(self) -> Iterator[Margin]:
        """Yield the features that have shifted significantly, largest first."""
        analysis = self.analysis
        context, table = analysis.features.context, analysis.table
        is_matched = (table["q_value"] < FALSE_DISCOVERY_RATE) & (
            table["out_of_range"] <= _MAX_OUT_OF_RANGE
        )
        weights = analysis.current.weights
        for feature in analysis.order[is_matched.to_numpy()][:_MAX_MATCHED_FEATURES].tolist():
            codes = context.backend.get_cell_codes(analysis.k, feature)
            yield Margin.from_codes(codes, weights, is_ordered=context.dataset.is_ordered(feature))

    def _iterate_pair_margins(self) -> Iterator[Margin]:
        """Yield the crossed cells of the pairs whose correlation has changed, largest first."""
        analysis = self.analysis
        shifts = analysis.features
        k = int(np.clip(np.sqrt(shifts.reference_count / _ROWS_PER_PAIR_CELL), 2, DEFAULT_K))
        get_codes = partial(shifts.context.backend.get_cell_codes, k)
        is_in_range = analysis.table["out_of_range"].to_numpy() <= _MAX_OUT_OF_RANGE
        features = analysis.order[is_in_range][:_MAX_PAIR_FEATURES].tolist()
        if len(features) < 2:
            return
        reference_rows, current_rows = (
            select_evenly(side.inputs.table.row_count, _MAX_PAIR_ROWS) for side in analysis.sides
        )
        rows = np.concatenate([reference_rows, current_rows + shifts.reference_count])
        sample = np.array([get_codes(feature)[rows] for feature in features])
        pairs = find_changed_pairs(*np.split(sample, [len(reference_rows)], axis=1))
        for pair in pairs[:_MAX_MATCHED_FEATURES]:
            first, second = (get_codes(features[index]).astype(np.int64) for index in pair)
            codes = np.unique_inverse(first * (second.max() + 1) + second).inverse_indices
            yield Margin.from_codes(codes, analysis.current.weights, is_ordered=False)


def _tabulate_metrics(context: AnalysisContext) -> pd.DataFrame:
    """Return all metrics. Both tables share a score's calibration, so its losses compare too."""
    metrics = list_available_metrics(MetricInputs.from_targets(context.targets))
    return tabulate_overall_metrics(MetricEvaluation.from_context(context, metrics=metrics))
