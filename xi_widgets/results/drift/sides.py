"""The reference and the current table, each read as `explain` reads it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Literal, Self

import numpy as np

from xi_widgets.dask_backend.graphs import is_dask
from xi_widgets.inputs.batch import RowBatch, select_rows
from xi_widgets.inputs.models import adapt_model
from xi_widgets.inputs.models.batches import iterate_batches
from xi_widgets.inputs.models.boosted_leaves import FirstTree
from xi_widgets.inputs.models.stored_rows import StoredRows
from xi_widgets.inputs.prepare import PreparedInputs, prepare_inputs
from xi_widgets.inputs.tables.factory import create_adapter, open_table
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.utils.arrays import Floats, Ints
lazy from xi_widgets.dask_backend.backend import DaskBackend
lazy from xi_widgets.dask_backend.prepare import prepare_dask
lazy from xi_widgets.dask_backend.row_sample import sample_rows

type Role = Literal["reference", "current"]

ROLES: tuple[Role, Role] = ("reference", "current")
# The arguments X and y of `explain` in an error message, where users' values are quoted.
_ARGUMENT_PATTERN = re.compile(r"(?<!\S)[Xy](?=[\s,])")


@dataclass(frozen=True, eq=False)
class DriftSide:
    """One of the two tables.

    Attributes
    ----------
    dataset
        The in-memory rows, without feature groups. For a large Dask collection, a uniform sample.
    row_count
        The number of rows before sampling.
    has_model
        Whether the predictions in `dataset` are those of a user's model.
    is_fitted_on_rows
        Whether a boosted or nearest-neighbour model is known to be fitted on these rows. False
        does not show that they are held out: a sample of the training rows gives it too.
    """

    dataset: Dataset
    row_count: int
    has_model: bool
    is_fitted_on_rows: bool = False

    @classmethod
    def from_dataset(cls, dataset: Dataset, *, has_model: bool = True) -> Self:
        """Wrap a table that has been read. On Dask, this makes one pass over the rows."""
        backend, inputs = dataset.backend, dataset.inputs
        if not backend.has_rows:
            assert isinstance(backend, DaskBackend)
            dataset = Dataset.from_inputs(sample_rows(inputs, backend), dataset.seed)
        elif dataset.feature_groups:
            dataset = dataset.regroup_features({})
        return cls(dataset, backend.row_count, has_model and inputs.targets.has_model)

    @property
    def inputs(self) -> PreparedInputs:
        return self.dataset.inputs

    @property
    def has_target(self) -> bool:
        return self.inputs.targets.y_true is not None

    @property
    def is_sampled(self) -> bool:
        return self.inputs.table.row_count < self.row_count

    @property
    def weights(self) -> Floats:
        """Each row's weight, with mean 1."""
        weights = self.inputs.targets.weights
        return np.ones(self.inputs.table.row_count) if weights is None else weights / weights.mean()

    def create_context(self, k: int) -> AnalysisContext:
        """Return the context of this table's own target and predictions, at default settings."""
        return AnalysisContext.from_arguments(self.dataset, k, None, None, None)


def read_side(
    role: Role, X: Any, y: Any = None, model: Any = None, *, seed: int = 0, **arguments: Any
) -> DriftSide:
    """Read a table with the `arguments` of `prepare_inputs`. Errors name it by its `role`."""
    has_model = model is not None or arguments.get("predictions") is not None
    try:
        if y is None and not has_model:
            # Reading requires a target or predictions. Calling a model would copy the rows.
            arguments["task"] = None
            if is_dask(X):
                model = _predict_constant
            else:
                arguments["predictions"] = np.full((create_adapter(X, "X").row_count, 2), 0.5)
        if is_dask(X):
            dataset = Dataset.from_backend(*prepare_dask(X, y, model, seed=seed, **arguments), seed)
        else:
            dataset = Dataset.from_inputs(prepare_inputs(X, y, model, **arguments), seed)
        side = DriftSide.from_dataset(dataset, has_model=has_model)
    except (TypeError, ValueError) as error:
        names = {"X": role, "y": f"y_{role}"}
        message, count = _ARGUMENT_PATTERN.subn(lambda match: names[match[0]], str(error))
        error_type = TypeError if isinstance(error, TypeError) else ValueError
        raise error_type(message if count else f"Cannot read {role}: {message}") from error
    if role == "reference" and y is not None and model is not None:
        is_fitted = _is_fitted_on_rows(dataset, X, y, model, arguments)
        side = replace(side, is_fitted_on_rows=is_fitted)
    return side


def _is_fitted_on_rows(
    dataset: Dataset, X: Any, y: Any, model: Any, arguments: Mapping[str, Any]
) -> bool:
    """Return whether the structure of `model` shows that it was fitted on the rows of `dataset`."""
    adapter = adapt_model(model)
    record = FirstTree.from_adapter(adapter) or StoredRows.from_adapter(adapter)
    if record is None:
        return False
    if dataset.backend.has_rows:
        table = open_table(X, arguments.get("feature_names"), is_trusted=True)
        named = {name: arguments.get(name) for name in ("sample_weight", "groups", "time")}
        counts = _count_rows(record, select_rows(table, {"y": y, **named}, ()))
    else:
        assert isinstance(dataset.backend, DaskBackend)
        counts = dataset.backend.dataset.reader.map_reduce(
            lambda partition: _count_rows(record, partition.batch),
            partial(reduce, np.add),
            "Matching training rows",
        )
    return record.matches_training_rows(counts)


def _count_rows(record: FirstTree | StoredRows, batch: RowBatch) -> Ints:
    """Return the number of rows of `batch` in each leaf or hash bucket of `record`."""
    columns = batch.get_model_columns(record.adapter)
    return record.count_rows(iterate_batches(record.adapter, batch.table, columns, batch.rows))


def _predict_constant(rows: Any) -> Any:
    """Return probabilities of 0.5: the model of a Dask collection with no target or predictions."""
    return np.full((np.shape(rows)[0], 2), 0.5)
