"""Permutation importance as a ratio of losses (Eq. 3), on scikit-learn's permutations."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.dummy import DummyRegressor
lazy from sklearn.inspection import permutation_importance

from xi_widgets.core.counting.targets import ClassificationTargets, Targets
from xi_widgets.core.stats.metrics import (
    BRIER,
    ERROR_RATE,
    LOG_LOSS,
    MAE,
    RMSE,
    Metric,
    MetricInputs,
)
from xi_widgets.core.task import Task
from xi_widgets.inputs.alignment import AlignedArgument
from xi_widgets.inputs.batch import select_rows
from xi_widgets.inputs.class_order import resolve_class_orders
from xi_widgets.inputs.classes import encode_classes
from xi_widgets.inputs.models import ModelAdapter
from xi_widgets.inputs.models.batches import call_model
from xi_widgets.inputs.models.columns import select_model_columns
from xi_widgets.inputs.predictions import Predictions, read_model_outputs
from xi_widgets.inputs.prepare import PreparedInputs
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.factory import create_adapter, open_table
from xi_widgets.inputs.target import read_classes, read_single_column
from xi_widgets.inputs.tasks import build_targets
from xi_widgets.utils.arrays import Floats
from xi_widgets.utils.progress import track_progress

MAX_VALUES = 100_000_000

# A squared error this far under the target's variance is rounding error.
_MAX_ROUNDING_LOSS_RATIO = 1e-20
_MSE = replace(RMSE, name="mse", title="mean squared error", is_root=False)
# The first loss of each task is its default.
_LOSSES = ERROR_RATE, LOG_LOSS, BRIER, _MSE, RMSE, MAE


@dataclass(frozen=True, eq=False)
class PermutationImportance:
    """The model's `loss`, and the ratio for each of the columns that it takes, in its order."""

    names: pd.Index
    loss: float
    ratios: Floats


def check_loss(name: Any, targets: Targets) -> Metric:
    """Return the loss called `name`, or the task's default for None."""
    inputs = MetricInputs.from_targets(targets)
    losses = {loss.name: loss for loss in _LOSSES if loss.is_available(inputs)}
    if name is None:
        return next(iter(losses.values()))
    if isinstance(name, str) and name in losses:
        return losses[name]
    has_only_labels = not inputs.task.is_numeric and inputs.proba is None
    subject = "a model without probabilities" if has_only_labels else inputs.task.name
    raise ValueError(
        f"loss={name!r} is not available for {subject}. Use {' or '.join(map(repr, losses))}."
    )


def compute_permutation_importance(
    X: Any,
    arguments: Mapping[str, Any],
    adapter: ModelAdapter,
    inputs: PreparedInputs,
    metric: Metric,
    repeats: int,
    seed: int,
) -> PermutationImportance:
    """Return the loss with each column permuted, divided by the loss on the unpermuted `X`.

    The loss is `metric`. Where it is 0 the ratios are NaN.
    `arguments` are `y` and the other per-row arguments of `inputs`.
    """
    input_table, rows = open_table(X, None), inputs.row_indices
    selection = select_rows(input_table, arguments, ())
    target, features = selection.arguments["y"], selection.get_model_columns(adapter)
    schema = adapter.description.features
    columns, fitted_names = select_model_columns(schema, input_table, features, target.column_index)
    names, loss = input_table.names[columns], _compute_loss(metric, inputs.targets)
    if loss == 0:
        return PermutationImportance(names, loss, np.full(len(names), np.nan))
    if len(rows) * len(columns) > MAX_VALUES:
        raise ValueError(
            f"X has {len(rows):,} × {len(columns):,} values, and permutation importance takes at "
            f"most {MAX_VALUES:,}. Pass a sample of the rows."
        )
    input_table = input_table.prepare_batches(as_matrix=schema.count == len(columns))
    table = create_adapter(input_table.copy_batch(rows, columns, fitted_names), "X")
    # scikit-learn permutes row indices, from which columns of any dtype can be gathered.
    row_indices = np.arange(len(rows), dtype=np.int32)[:, None].repeat(table.column_count, axis=1)
    y_true = read_single_column(target).take(rows)
    uses_proba = adapter.predict is None or (metric.needs_proba and bool(adapter.predict_scores))
    method = adapter.predict_scores if uses_proba else adapter.predict
    assert method is not None
    method = adapter.adapt_input(method, input_table)
    encode_predictions = _create_encoder(y_true, target, inputs.task)
    call_count = len(columns) * repeats + 1

    def score_permutation(_: Any, permuted: Any, __: Any) -> float:
        batch = table.gather(permuted)
        if table.index is not None:
            batch.index = table.index
        output = call_model(method, batch, len(rows), adapter.name)
        outputs = (None, output) if uses_proba else (output, None)
        next(progress, None)
        predictions = read_model_outputs(adapter, *outputs)
        if uses_proba or adapter.predict_scores is None:
            predictions = inputs.link.apply(predictions)
        return -_compute_loss(metric, encode_predictions(predictions))

    with closing(track_progress(range(call_count), call_count, "Permuting")) as progress:
        next(progress)
        # `score_permutation` calls the model itself, which need not be an estimator.
        result = permutation_importance(
            DummyRegressor(),
            row_indices,
            None,
            scoring=score_permutation,
            n_repeats=repeats,
            n_jobs=1,
            random_state=seed % 2**32,
        )
    return PermutationImportance(names, loss, 1 + result.importances_mean / loss)


def _create_encoder(
    y_true: Column, target: AlignedArgument, task: Task
) -> Callable[[Predictions], Targets]:
    """Return a function that encodes predictions, together with `y_true`, as `Targets`.

    The first call must be on the unpermuted table: it determines the class order.
    """
    if task.is_numeric:
        return lambda predictions: build_targets(y_true, predictions, None, task.name, target)[2]
    encoded_classes = read_classes(y_true, "y")
    orders: list[list[Any]] = []

    def encode_predictions(predictions: Predictions) -> Targets:
        if not orders:
            orders.extend(resolve_class_orders(encoded_classes, target, predictions))
        result = encode_classes(encoded_classes, predictions, lambda: orders, check_labels=False)
        proba = None if result.proba is None else result.proba.values
        return ClassificationTargets.from_arrays(
            len(result.classes), result.y_true, result.y_pred, proba, None
        )

    return encode_predictions


def _compute_loss(metric: Metric, targets: Targets) -> float:
    """Return the loss, or 0 if it is only rounding error."""
    inputs = MetricInputs.from_targets(targets)
    assert metric.compute_terms is not None
    mean = float(metric.compute_terms(inputs)[0].mean())
    if inputs.task.is_numeric:
        squared_error = float(np.mean(inputs.errors**2))
        is_zero = squared_error <= _MAX_ROUNDING_LOSS_RATIO * float(inputs.y_true.var())
    else:
        is_zero = metric is LOG_LOSS and mean <= 2 * float(np.finfo(np.float64).eps)
    return 0.0 if is_zero else float(metric.transform(np.asarray(mean)))
