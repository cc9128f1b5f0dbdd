"""The steps of a waterfall: a row's largest attributions, then the sum of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.utils.arrays import Floats, Ints

MAX_STEPS = 12


@dataclass(frozen=True, eq=False)
class Waterfall:
    """Labelled steps from a `start` value."""

    start: float
    steps: Floats
    labels: tuple[str, ...]
    start_label: str
    end_label: str

    @classmethod
    def from_values(
        cls,
        start: float,
        values: Floats,
        top_features: Ints,
        labels: Sequence[str],
        endpoint_labels: tuple[str, str],
    ) -> Self:
        """Build one step for each of `top_features`, then one for the sum of all other features."""
        other_values = np.delete(values, top_features)
        if not len(other_values):
            return cls(start, values[top_features], tuple(labels), *endpoint_labels)
        steps = np.append(values[top_features], other_values.sum())
        return cls(
            start, steps, (*labels, f"{len(other_values):,} other features"), *endpoint_labels
        )

    def append_step(self, label: str, end: float) -> Self:
        """Return the waterfall with one more step, which leads to the value `end`."""
        step = end - self.start - self.steps.sum()
        return replace(self, steps=np.append(self.steps, step), labels=(*self.labels, label))


def select_top_features(magnitudes: Floats, max_steps: int = MAX_STEPS) -> Ints:
    """Return feature indices by descending magnitude, reserving one step for any omitted ones."""
    order = np.argsort(-magnitudes, kind="stable")
    return order if len(order) <= max_steps else order[: max_steps - 1]


def format_step_label(name: object, value: Any) -> str:
    """Return a feature and its value as text, such as "age = 61" or "age is missing"."""
    if pd.isna(value):
        return f"{name} is missing"
    is_float = isinstance(value, float | np.floating)
    return f"{name} = {value:.6g}" if is_float else f"{name} = {value}"
