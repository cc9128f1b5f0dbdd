"""A bounded, mergeable random sample of the targets, predictions and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from xi_widgets.dask_backend.schema import convert_to_series
from xi_widgets.inputs.batch import RowBatch
from xi_widgets.inputs.errors import InvalidRowsError
from xi_widgets.inputs.limits import MAX_CLASSES
from xi_widgets.inputs.models import ModelAdapter
from xi_widgets.inputs.predictions import Predictions, check_complete
from xi_widgets.inputs.tables.column import Column, to_object_array
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.target import has_fraction
from xi_widgets.utils.arrays import Array, Floats, Ints

MAX_SAMPLE_ROWS = 1 << 17
MIN_SAMPLE_ROWS = 4096
_MAX_SAMPLE_PROBABILITIES = 1 << 22


@dataclass(frozen=True, eq=False)
class TargetSample:
    """The rows whose sampling key is below `threshold`, and representatives of rare values.

    The rows of `FeatureRuns` are kept too, in order, and marked by `is_in_run`.
    `template` has the metadata of the predictions, and no rows.
    """

    rows: pd.DataFrame
    proba: Array | None
    template: Predictions | None
    threshold: float

    @classmethod
    def from_batch(
        cls,
        batch: RowBatch,
        model: ModelAdapter | None,
        keys: Floats,
        run_rows: Ints,
        partition_count: int,
    ) -> Self:
        """Sample one partition's rows by their sampling `keys`, and predict them with `model`.

        `run_rows` and the representatives of rare values are kept whatever their keys.
        """
        max_rows = max(MAX_SAMPLE_ROWS // 8, 2 * MAX_SAMPLE_ROWS // partition_count)
        threshold = _find_threshold(keys, max_rows)
        is_in_run = np.zeros(len(keys), dtype=bool)
        is_in_run[run_rows] = True
        is_representative = is_in_run.copy()
        is_representative[_find_representatives(batch.y_true)] = True
        if model is not None and model.description.task and model.description.is_supervised:
            indices = np.flatnonzero(is_representative | (keys < threshold))
            try:
                predictions = batch.get_predictions(model, indices)
            except InvalidRowsError:
                batch.get_predictions(model)  # Raises the same error, with every row counted.
                raise
        else:
            # The labels that a function can return are known only from its outputs.
            predictions = batch.get_predictions(model)
            if predictions is not None and predictions.y_pred is None:
                check_complete(predictions)
            is_representative[
                _find_representatives(predictions.y_pred if predictions else None)
            ] = True
            indices = np.flatnonzero(is_representative | (keys < threshold))
            predictions = predictions and predictions.take(indices)
        rows = pd.DataFrame({"key": keys[indices], "is_representative": is_representative[indices]})
        rows["is_in_run"] = is_in_run[indices]
        if batch.weights is not None:
            rows["weight"] = batch.weights[indices]
        if batch.target is not None:
            rows["y"] = convert_to_series(
                batch.target.get_column(rows=batch.get_row_indices(indices))
            )
        if predictions is None:
            return cls(rows, None, None, threshold)
        if (y_pred := predictions.y_pred) is not None:
            rows["y_pred"] = (
                to_object_array(y_pred.decode(y_pred.values)) if y_pred.decoder else y_pred.values
            )
        template = replace(predictions, y_pred=None, proba=None)
        return cls(rows, predictions.proba, template, threshold)._truncate()

    @classmethod
    def merge(cls, samples: Sequence[Self]) -> Self:
        proba = [sample.proba for sample in samples if sample.proba is not None]
        rows = pd.concat([sample.rows for sample in samples], ignore_index=True)
        if "y" in rows and isinstance(samples[0].rows["y"].dtype, pd.CategoricalDtype):
            # `concat` drops the categorical type if the partitions' categories differ.
            rows["y"] = rows["y"].astype("category")
        threshold = min(sample.threshold for sample in samples)
        merged = cls(rows, np.concatenate(proba) if proba else None, samples[0].template, threshold)
        return merged._truncate()

    def read_columns(self) -> tuple[Column | None, Predictions | None, Floats | None]:
        """Return the true targets, the predictions and the weights."""
        y_true, y_pred = (
            read_column(self.rows[name], "y") if name in self.rows else None
            for name in ("y", "y_pred")
        )
        weights = self.rows["weight"].to_numpy() if "weight" in self.rows else None
        predictions = self.template and replace(self.template, y_pred=y_pred, proba=self.proba)
        return y_true, predictions, weights

    def get_random_indices(self) -> Ints:
        """The rows that form a uniform sample, which excludes the added representatives."""
        return np.flatnonzero(self.rows["key"] < self.threshold)

    def get_run_indices(self) -> Ints:
        """The rows that `FeatureRuns` holds."""
        return np.flatnonzero(self.rows["is_in_run"])

    def _truncate(self) -> Self:
        """Lower `threshold` until the sample fits its capacity, keeping the representatives."""
        keys = self.rows["key"].to_numpy()
        class_count = 1 if self.proba is None else self.proba.shape[1]
        threshold = min(self.threshold, _find_threshold(keys, get_sample_capacity(class_count)))
        is_kept = self.rows["is_representative"].to_numpy() | (keys < threshold)
        proba = None if self.proba is None else self.proba[is_kept]
        return replace(self, rows=self.rows[is_kept], proba=proba, threshold=threshold)


def get_sample_capacity(class_count: int) -> int:
    """Return the sample's maximum row count, given `class_count` probabilities per row."""
    return min(MAX_SAMPLE_ROWS, max(MIN_SAMPLE_ROWS, _MAX_SAMPLE_PROBABILITIES // class_count))


def _find_threshold(keys: Floats, max_rows: int) -> float:
    """Return the sampling key below which at most `max_rows` of `keys` lie."""
    return 1.0 if len(keys) <= max_rows else float(np.partition(keys, max_rows)[max_rows])


def _find_representatives(column: Column | None) -> Ints:
    """The rows that determine the task, the classes and the input errors.

    These are the extremes, and either one value with a fraction or one row per distinct value.
    """
    if column is None:
        return np.arange(0)
    values = column.values
    if has_fraction(column):
        indices = np.flatnonzero(values != np.rint(values))[:1]
    else:
        # The first rows usually have every value.
        is_repeat = pd.Series(values[:MIN_SAMPLE_ROWS]).duplicated()
        if (~is_repeat).sum() < len(column.factorize()[1]):
            is_repeat = pd.Series(values).duplicated()
        indices = np.flatnonzero(~is_repeat)[: MAX_CLASSES + 1]
    return np.append(indices, [values.argmin(), values.argmax()])
