"""Evaluate `f` on hybrid rows, which combine a target's values with a baseline's."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.inputs.attribution.functions import ScalarFunction, call_on_rows, to_finite_floats
from xi_widgets.inputs.attribution.points import Points, read_numbers
from xi_widgets.inputs.tables.adapters import TensorAdapter
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.tensors import to_array
from xi_widgets.inputs.tables.value_pool import ValuePool
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Hybrids:
    """A `CoalitionFunction` for user tables. `to_table` decodes rows of entries for `f`."""

    f: ScalarFunction
    to_table: Callable[[Array], Any]
    targets: Array
    baselines: Array

    @classmethod
    def from_points(cls, f: Any, label: Hashable | None, points: Points) -> Self:
        """Encode columns of any dtype as entries of one `ValuePool`."""
        function = ScalarFunction.from_model(f, label, points.template)
        pool = ValuePool.from_tables([points.targets, points.baselines], points.template)
        targets, baselines = (
            pool.entries[: points.targets.row_count],
            pool.entries[points.targets.row_count :],
        )
        return cls(function, pool.to_table, targets, np.broadcast_to(baselines, targets.shape))

    @classmethod
    def from_numeric_points(cls, f: Any, label: Hashable | None, points: Points) -> Self:
        """Convert all columns to floats, so that `evaluate` accepts interpolated rows."""
        targets = read_numbers(points.targets, "x", points.names)
        baselines = read_numbers(points.baselines, "baseline", points.names)
        return cls(
            ScalarFunction.from_model(f, label, points.template),
            points.template.from_matrix,
            targets,
            np.broadcast_to(baselines, targets.shape),
        )

    @property
    def row_count(self) -> int:
        return len(self.targets)

    @property
    def feature_count(self) -> int:
        return int(self.targets.shape[1])

    def find_differences(self) -> Bools:
        """Return a mask that is False only where a target is known to equal its baseline."""
        if self.targets.dtype == object:
            return np.ones(self.targets.shape, dtype=bool)
        return np.asarray(self.targets != self.baselines)

    def evaluate(self, entries: Array) -> Floats:
        """Return f for each row of the (rows, features) `entries`."""
        return self.f(self.to_table(entries), len(entries))

    def __call__(self, rows: Ints, from_target: Bools, /) -> Floats:
        """Return f, (rows, coalitions), on the hybrids of the target indices `rows`.

        `from_target`, (rows or 1, coalitions, features), is True where a hybrid takes the
        target's value, and False where it takes the baseline's.
        """
        targets, baselines = self.targets[rows], self.baselines[rows]
        coalition_count = from_target.shape[1]
        if self.feature_count > tuning.MAX_COLUMNWISE_HYBRID_FEATURES:
            entries = np.where(from_target, targets[:, None], baselines[:, None])
            return self.evaluate(entries.reshape(-1, self.feature_count)).reshape(
                len(rows), coalition_count
            )
        if len(from_target) == 1 and coalition_count < len(rows):
            endpoints = np.array([baselines.T, targets.T])
            entries = endpoints[
                from_target[0].T.astype(np.intp), np.arange(self.feature_count)[:, None]
            ]
            return (
                self.evaluate(entries.reshape(self.feature_count, -1).T)
                .reshape(coalition_count, len(rows))
                .T
            )
        masks = np.ascontiguousarray(from_target.transpose(2, 0, 1))
        entries = np.where(masks, targets.T.copy()[..., None], baselines.T.copy()[..., None])
        return self.evaluate(entries.reshape(self.feature_count, -1).T).reshape(
            len(rows), coalition_count
        )


def wrap_gradient(
    gradient: Any, hybrids: Hybrids, points: Points
) -> Callable[[Floats], Floats] | None:
    """Wrap `gradient` as a validated function from (rows, features) floats to the same shape.

    It defaults to the model's own gradient. Returns None if there is neither.
    """
    template = points.template
    is_given = gradient is not None
    if gradient is None:
        if not hybrids.f.adapter.has_gradient:
            return None
        gradient = hybrids.f.compute_gradient
    if not callable(gradient):
        raise TypeError(
            "gradient must be a function from rows to their partial derivatives, or None; "
            f"got {type(gradient).__name__}."
        )

    def compute_gradient(values: Floats) -> Floats:
        table = hybrids.to_table(values)
        if is_given and isinstance(template, TensorAdapter):
            table = template.to_tensor(table)
        output = call_on_rows(gradient, table)
        if isinstance(output, pd.DataFrame) and points.names.isin(output.columns).all():
            output = output[points.names]
        derivatives = to_array(output)
        if derivatives.ndim > 2 and derivatives.shape[1:] == template.native.shape[1:]:
            derivatives = create_adapter(derivatives, "gradient").to_matrix()
        if derivatives.shape != values.shape:
            raise ValueError(
                f"gradient returned shape {derivatives.shape} for rows of shape {values.shape}. "
                "It must return one partial derivative per row and feature."
            )
        return to_finite_floats(derivatives, "gradient")

    return compute_gradient
