"""One encoding of the target and the predictions for every batch of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.grid import BlockCells
from xi_widgets.core.binning.quantile_sketch import assign_cell_codes
from xi_widgets.core.counting.predictive_distribution import (
    BinnedPredictions,
    Residuals,
    compute_predictive_distribution,
)
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import (
    TARGET_K,
    ClassificationTargets,
    RegressionTargets,
    Targets,
)
from xi_widgets.core.task import TaskName
from xi_widgets.inputs.alignment import AlignedArgument
from xi_widgets.inputs.class_order import resolve_class_orders
from xi_widgets.inputs.classes import encode_classes, find_class
from xi_widgets.inputs.links import IDENTITY_LINK, Link
from xi_widgets.inputs.predictions import Predictions
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.target import (
    EncodedLabels,
    read_numbers,
    read_regression_target,
)
from xi_widgets.inputs.tasks import build_targets, read_true_labels
from xi_widgets.utils.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """The task and classes, and what is needed to encode further batches consistently.

    `fit_transform` is enough for a single batch. For several, it takes a sample that has every
    class, and `fit_classes` or `fit_cells` then prepares the encoder for `transform`.
    """

    task: TaskName
    classes: tuple[Any, ...]
    has_proba: bool
    true_labels: Sequence[Any] = ()
    column_orders: Sequence[list[Any]] = ()
    target_cells: BlockCells | None = None
    prediction_cells: BlockCells | None = None
    proba_by_level: tuple[RowValues, BlockCells] | None = None
    mean_weight: float | None = None
    link: Link = IDENTITY_LINK
    known_classes: Sequence[Any] | None = None

    @classmethod
    def fit_transform(
        cls,
        y_true: Column | None,
        predictions: Predictions | None,
        weights: Floats | None,
        task: TaskName | None,
        target: AlignedArgument | None,
        link: Link,
        known_classes: Sequence[Any] | None = None,
    ) -> tuple[Self, Targets]:
        """Infer the task and classes from these rows, and encode them."""
        task, classes, targets = build_targets(
            y_true, predictions and link.apply(predictions), weights, task, target, known_classes
        )
        return cls(
            task, classes, targets.proba is not None, link=link, known_classes=known_classes
        ), targets

    def fit_classes(
        self, y_true: Column | None, predictions: Predictions | None, target: AlignedArgument | None
    ) -> Self:
        """Record the true labels, and the class order of unnamed probability columns."""
        true_labels = read_true_labels(y_true, self.known_classes)
        orders = resolve_class_orders(
            true_labels, target, predictions and self.link.apply(predictions)
        )
        return replace(
            self, true_labels=true_labels.labels if true_labels else (), column_orders=orders
        )

    def fit_cells(self, sample: RegressionTargets, target_cells: BlockCells | None) -> Self:
        """Fix the cells of a numeric target, and fit the residual distribution on `sample`."""
        proba_by_level = None
        if target_cells and sample.true_values is not None and sample.predicted_values is not None:
            y_true = _bin_values(sample.true_values, target_cells, sample.weights)
            arrays = sample.true_values, sample.predicted_values, sample.weights
            predictions = BinnedPredictions.from_arrays(*arrays, TARGET_K)
            proba, levels = compute_predictive_distribution(
                predictions, Residuals.from_arrays(*arrays), y_true, target_cells
            )
            proba_by_level = proba.take_rows(np.arange(0)), levels
        return replace(
            self,
            target_cells=target_cells,
            prediction_cells=sample.prediction_cells,
            proba_by_level=proba_by_level,
        )

    def transform(
        self, y_true: Column | None, predictions: Predictions | None, weights: Floats | None
    ) -> Targets:
        """Encode a batch. Weights are divided by `mean_weight`, or ignored if that is None."""
        weights = None if weights is None or not self.mean_weight else weights / self.mean_weight
        if self.task == "regression":
            return self._transform_numbers(y_true, predictions, weights)
        return self._transform_classes(
            y_true, predictions and self.link.apply(predictions), weights
        )

    def _transform_numbers(
        self, y_true: Column | None, predictions: Predictions | None, weights: Floats | None
    ) -> Targets:
        """Return the `RegressionTargets` of a batch, binned into the fitted cells."""
        predicted_column = predictions.y_pred if predictions else None
        y_pred = read_numbers(predicted_column, "predictions") if predicted_column else None
        true_values = true_codes = predicted_codes = proba = None
        if y_true is not None:
            values = read_regression_target(y_true, has_predictions=predictions is not None)
            true_values = values.astype(np.float64, copy=False)
            if self.target_cells:
                true_codes = _bin_values(values, self.target_cells, weights)
        if y_pred is not None and self.prediction_cells:
            predicted_codes = _bin_values(y_pred, self.prediction_cells, weights)
        if y_pred is not None and self.proba_by_level:
            template, levels = self.proba_by_level
            level_codes = assign_cell_codes(DenseBlock(y_pred[None]), levels)
            proba = replace(template, values=level_codes, weights=weights)
        cells = self.target_cells, self.prediction_cells
        quantile = predictions.quantile if predictions else None
        return RegressionTargets(
            true_codes,
            predicted_codes,
            proba,
            weights,
            true_values,
            y_pred,
            *cells,
            quantile=quantile,
        )

    def _transform_classes(
        self, y_true: Column | None, predictions: Predictions | None, weights: Floats | None
    ) -> Targets:
        """Return the `ClassificationTargets` of a batch, coded by the fitted `classes`."""
        true_labels = None
        if y_true is not None:
            codes, unique_values = y_true.factorize()
            label_indices = _get_class_indices(y_true.decode(unique_values), self.true_labels)
            true_labels = EncodedLabels(label_indices[codes], list(self.true_labels))
        batch = encode_classes(
            true_labels, predictions, lambda: list(self.column_orders), check_labels=False
        )
        indices, class_count = _get_class_indices(batch.classes, self.classes), len(self.classes)
        true_codes, predicted_codes = (
            None if codes is None else RowValues(indices[codes], class_count, weights)
            for codes in (batch.y_true, batch.get_predicted_codes())
        )
        proba = None
        if self.has_proba and predicted_codes is not None:
            # A batch whose probabilities are all 0 or 1 is read as labels.
            vectors = predicted_codes.to_vectors() if batch.proba is None else batch.proba.values
            if batch.proba is not None and batch.classes != self.classes:
                vectors = np.zeros((len(vectors), class_count))
                vectors[:, indices] = batch.proba.values
            proba = RowValues(vectors, class_count, weights)
        return ClassificationTargets(true_codes, predicted_codes, proba, weights)


def _bin_values(values: Array, cells: BlockCells, weights: Floats | None) -> RowValues:
    """Return the index of each of `values` among the fixed `cells`, as class codes."""
    return RowValues(
        assign_cell_codes(DenseBlock(values[None]), cells), len(cells.row_counts), weights
    )


def _get_class_indices(labels: Sequence[Any], classes: Sequence[Any]) -> Ints:
    """Return each label's index in `classes`. Raises ValueError for a label that is absent."""
    exact = {label: index for index, label in enumerate(classes)}
    indices = [exact[label] if label in exact else find_class(classes, label) for label in labels]
    if None in indices:
        raise ValueError(
            f"The class {labels[indices.index(None)]!r} did not occur when explain() first read "
            "the rows, so the data or the model's outputs have changed. Call explain() again, "
            "with a deterministic model."
        )
    return np.array(indices, dtype=np.min_scalar_type(len(classes)))
