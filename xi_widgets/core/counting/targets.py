"""The true target, the predictions and the weight of each row, encoded for counting."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from xi_widgets.core.binning.dispatch import bin_values
from xi_widgets.core.binning.grid import BlockCells
from xi_widgets.core.counting.predictive_distribution import (
    BinnedPredictions,
    Residuals,
    compute_predictive_distribution,
)
from xi_widgets.core.counting.probabilities import argmax_classes
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.dependence import INDEPENDENT, Dependence
from xi_widgets.core.task import CLASSIFICATION, REGRESSION, Task
from xi_widgets.utils.arrays import Array, Floats, Ints
from xi_widgets.utils.parallel import call_concurrently

# The K at which a numeric target and its predictions are binned.
TARGET_K = 64
# Relative to the largest weight. Permutation tests use its sixth power, which must not underflow.
_MIN_RELATIVE_WEIGHT = 1e-40


@dataclass(frozen=True, eq=False)
class Targets(ABC):
    """The per-row values that count tables sum, in the form that both tasks share.

    Attributes
    ----------
    y_true
        Class codes of the true target, or None without `y`.
    y_pred
        Class codes of the model's own predictions, or None if it gave only probabilities or
        there is no model. See also `predicted_labels`.
    proba
        The predicted class probabilities, or None.
    weights
        (row_count,) weights with mean 1, or None if all are equal.
    dependence
        The clusters or the time order of the rows. Set it with `dataclasses.replace`.
    quantile
        The level of the quantile that a regressor predicts; None for any other model.
    """

    task: ClassVar[Task]

    y_true: RowValues | None
    y_pred: RowValues | None
    proba: RowValues | None
    weights: Floats | None
    dependence: Dependence = field(default=INDEPENDENT, kw_only=True)
    quantile: float | None = field(default=None, kw_only=True)

    @cached_property
    def predicted_labels(self) -> RowValues | None:
        """`y_pred` if the model gave it, else the most probable class of each row."""
        if self.y_pred is not None or self.proba is None:
            return self.y_pred
        return RowValues(argmax_classes(self.proba.values), self.proba.class_count, self.weights)

    @property
    def has_model(self) -> bool:
        return self.y_pred is not None or self.proba is not None

    @property
    def row_values(self) -> list[RowValues]:
        """Those of `y_true`, `y_pred` and `proba` that are present."""
        return [values for values in (self.y_true, self.y_pred, self.proba) if values is not None]

    @property
    def row_count(self) -> int:
        return len(self.row_values[0])

    def take_rows(self, row_indices: Ints) -> Self:
        """Encode these rows as a dataset of their own: normalise the weights and bin again."""
        dependence = self.dependence.take_rows(row_indices)
        return replace(self._encode_rows(row_indices), dependence=dependence)

    @abstractmethod
    def _encode_rows(self, row_indices: Ints) -> Self:
        """Return new targets from these rows' raw values, without `dependence`."""

    def take_encoded_rows(self, row_indices: Ints) -> Self:
        """Select these rows, keeping the current cells and the scale of the weights."""
        return replace(
            self,
            y_true=_take_row_values(self.y_true, row_indices),
            y_pred=_take_row_values(self.y_pred, row_indices),
            proba=_take_row_values(self.proba, row_indices),
            weights=_take_array(self.weights, row_indices),
            dependence=self.dependence.take_encoded_rows(row_indices),
        )

    def append_rows(self, others: Sequence[Self]) -> Self:
        """Return these rows followed by those of `others`, which have the same encoding."""
        parts = [self, *others]
        return replace(
            self,
            y_true=_concatenate_optional_row_values([part.y_true for part in parts]),
            y_pred=_concatenate_optional_row_values([part.y_pred for part in parts]),
            proba=_concatenate_optional_row_values([part.proba for part in parts]),
            weights=_concatenate_arrays([part.weights for part in parts]),
            dependence=self.dependence.append_rows([part.dependence for part in others]),
        )


@dataclass(frozen=True, eq=False)
class ClassificationTargets(Targets):
    """Targets whose classes are labels."""

    task: ClassVar[Task] = CLASSIFICATION

    @classmethod
    def from_arrays(
        cls,
        class_count: int,
        y_true: Ints | None,
        y_pred: Ints | None,
        proba: Floats | None,
        weights: Floats | None,
    ) -> Self:
        """Build targets from (row_count,) class codes and (row_count, class_count) `proba`."""
        weights = _normalize_weights(weights)
        code_dtype = np.min_scalar_type(class_count)
        true_codes, predicted_codes = (
            None
            if codes is None
            else RowValues(codes.astype(code_dtype, copy=False), class_count, weights)
            for codes in (y_true, y_pred)
        )
        vectors = None
        if proba is not None:
            vectors = RowValues(np.ascontiguousarray(proba, dtype=np.float64), class_count, weights)
        return cls(true_codes, predicted_codes, vectors, weights)

    def _encode_rows(self, row_indices: Ints) -> Self:
        y_true, y_pred, proba = (
            None if row_values is None else _take_array(row_values.values, row_indices)
            for row_values in (self.y_true, self.y_pred, self.proba)
        )
        weights = _take_array(self.weights, row_indices)
        return self.from_arrays(self.row_values[0].class_count, y_true, y_pred, proba, weights)


@dataclass(frozen=True, eq=False)
class RegressionTargets(Targets):
    """Targets whose classes are the cells of a numeric target.

    Attributes
    ----------
    true_values, predicted_values
        The (row_count,) numbers that `y_true` and `y_pred` encode.
    target_cells
        The classes of `y_true` and `proba`.
    prediction_cells
        The classes of `y_pred`: predictions are binned by their own ranks.
    """

    task: ClassVar[Task] = REGRESSION

    true_values: Floats | None
    predicted_values: Floats | None
    target_cells: BlockCells | None
    prediction_cells: BlockCells | None

    @classmethod
    def from_arrays(
        cls,
        true_values: Array | None,
        predicted_values: Floats | None,
        weights: Floats | None,
        quantile: float | None = None,
    ) -> Self:
        """Bin the values and, if both are given, derive `proba` from the residuals."""
        weights = _normalize_weights(weights)
        y_true = y_pred = proba = target_cells = prediction_cells = None
        if true_values is not None and predicted_values is not None:
            given_values, true_values = true_values, true_values.astype(np.float64, copy=False)
            arrays = true_values, predicted_values, weights
            predictions = BinnedPredictions.from_arrays(*arrays, TARGET_K)
            binned_target, residuals = call_concurrently(
                lambda: _bin_numbers(given_values, weights),
                lambda: Residuals.from_arrays(*arrays),
                "Sorting",
            )
            y_true, target_cells = binned_target
            codes, prediction_cells = predictions.compute_codes(TARGET_K)
            y_pred = RowValues(codes, len(prediction_cells.row_counts), weights)
            proba, _ = compute_predictive_distribution(predictions, residuals, y_true, target_cells)
        elif true_values is not None:
            y_true, target_cells = _bin_numbers(true_values, weights)
            true_values = true_values.astype(np.float64, copy=False)
        elif predicted_values is not None:
            y_pred, prediction_cells = _bin_numbers(predicted_values, weights)
        cells = target_cells, prediction_cells
        return cls(
            y_true, y_pred, proba, weights, true_values, predicted_values, *cells, quantile=quantile
        )

    def _encode_rows(self, row_indices: Ints) -> Self:
        return self.from_arrays(
            _take_array(self.true_values, row_indices),
            _take_array(self.predicted_values, row_indices),
            _take_array(self.weights, row_indices),
            self.quantile,
        )

    def take_encoded_rows(self, row_indices: Ints) -> Self:
        return replace(
            super().take_encoded_rows(row_indices),
            true_values=_take_array(self.true_values, row_indices),
            predicted_values=_take_array(self.predicted_values, row_indices),
        )

    def append_rows(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        return replace(
            super().append_rows(others),
            true_values=_concatenate_arrays([part.true_values for part in parts]),
            predicted_values=_concatenate_arrays([part.predicted_values for part in parts]),
        )


def _bin_numbers(values: Array, weights: Floats | None) -> tuple[RowValues, BlockCells]:
    """Return the cell of each of `values` at `TARGET_K`, as class codes, and the cells."""
    codes, cells = bin_values(values, TARGET_K, weights)
    return RowValues(codes, len(cells.row_counts), weights), cells


def get_true_labels(targets: Targets) -> RowValues:
    assert targets.y_true is not None
    return targets.y_true


def get_predicted_labels(targets: Targets) -> RowValues:
    assert targets.predicted_labels is not None
    return targets.predicted_labels


def get_probabilities(targets: Targets) -> RowValues:
    assert targets.proba is not None
    return targets.proba


def concatenate_row_values(parts: Sequence[RowValues]) -> RowValues:
    """Concatenate the rows of `parts`, which have the same classes and unique vectors."""
    values = np.concatenate([part.values for part in parts])
    weights = _concatenate_arrays([part.weights for part in parts])
    return replace(parts[0], values=values, weights=weights)


def _concatenate_optional_row_values(parts: Sequence[RowValues | None]) -> RowValues | None:
    present = [part for part in parts if part is not None]
    return concatenate_row_values(present) if present else None


def _concatenate_arrays(parts: Sequence[Array | None]) -> Array | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if present else None


def _take_row_values(row_values: RowValues | None, row_indices: Ints) -> RowValues | None:
    return None if row_values is None else row_values.take_rows(row_indices)


def _take_array(values: Array | None, row_indices: Ints) -> Array | None:
    return None if values is None else values.take(row_indices, axis=0)


def get_squared_weights(targets: Targets) -> RowValues:
    """Return the statistic whose single column sums to Σ w²."""
    assert targets.weights is not None
    return RowValues(np.zeros(targets.row_count, np.uint8), 1, targets.weights**2)


def _normalize_weights(weights: Floats | None) -> Floats | None:
    """Scale to mean 1. Equal weights become None, for which chance has exact formulas."""
    if weights is None or weights.min() == weights.max():
        return None
    relative = np.maximum(weights / weights.max(), _MIN_RELATIVE_WEIGHT)
    return np.asarray(relative / relative.mean(), dtype=np.float64)
