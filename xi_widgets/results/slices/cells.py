"""The cells of a feature that the search may combine, and the conditions that they stand for."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import partial
from typing import Any

import numpy as np

from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.slices.conditions import Condition, RangeCondition, SetCondition
from xi_widgets.utils.arrays import Bools, Ints

# Edges are refined to percentiles.
SLICE_K = PRESET_K_VALUES[-1]
# A value of at most this many significant digits is a bound as it stands.
_MAX_EXACT_DIGITS = 4


@dataclass(frozen=True, eq=False)
class SliceCells:
    """One feature's cells, as the slice search combines them.

    `codes` holds the cell of each row in the backend's row sample. `describe` converts a mask of
    cells to the `Condition` that selects them.
    """

    codes: Ints
    has_missing: bool
    is_nameable: Bools
    describe: Callable[[Bools], Condition]


def read_slice_cells(dataset: Dataset, feature: int) -> SliceCells:
    """Return the feature's cells at `SLICE_K`."""
    cells = dataset.backend.get_cells(SLICE_K)
    is_missing = cells.is_missing[cells.get_slice(feature)]
    codes = dataset.backend.get_row_sample(SLICE_K).get_codes(feature)
    return SliceCells(
        codes.astype(np.min_scalar_type(len(is_missing))),
        bool(is_missing[-1]),
        np.ones(len(is_missing), dtype=bool),
        partial(_describe_cells, dataset, feature),
    )


def _describe_cells(dataset: Dataset, feature: int, is_selected: Bools) -> Condition:
    """Return the range or set condition that selects the cells in `is_selected`."""
    name, cells = dataset.feature_names[feature], dataset.backend.get_cells(SLICE_K)
    is_missing = cells.is_missing[cells.get_slice(feature)]
    low, high = cells.get_bounds(feature)
    if not dataset.is_ordered(feature):
        # A list of values is easier to read than a negated one, unless it is twice as long.
        is_negated = bool(is_selected.sum() >= 2 * (~is_selected).sum())
        is_listed = is_selected != is_negated
        values = dataset.decode(feature, low[is_listed & ~is_missing])
        return SetCondition(name, (*values, *[None] * (is_listed & is_missing).sum()), is_negated)
    first, last = np.flatnonzero(is_selected)[[0, -1]]
    if is_missing[first]:
        return SetCondition(name, (None,))

    def get_bound(value: Any, outside: Any) -> Any:
        if isinstance(value, np.floating):
            return _round_bound(value, outside)
        return dataset.decode(feature, np.array([value]))[0]

    if low[first] == high[last] and np.count_nonzero(~is_missing) > 1:
        value = get_bound(low[first], None)
        return RangeCondition(name, value, value)
    is_last = last + 1 == np.count_nonzero(~is_missing)
    return RangeCondition(
        name,
        None if first == 0 else get_bound(low[first], high[first - 1]),
        None if is_last else get_bound(high[last], low[last + 1]),
    )


def _round_bound(value: np.floating[Any], outside: np.floating[Any] | None) -> float:
    """Return a short decimal that separates `value` from `outside`, the nearest excluded value."""
    if outside is None or not np.isfinite(value):
        return float(str(value))
    rounding = ROUND_FLOOR if outside < value else ROUND_CEILING
    candidates = [
        float(Context(digits, rounding).create_decimal(str(value))) for digits in range(1, 18)
    ]
    if float(value).is_integer() or candidates[_MAX_EXACT_DIGITS - 1] == candidates[-1]:
        return candidates[-1]
    direction = 1 if outside < value else -1
    return next(c for c in candidates if direction * type(value)(c) > direction * outside)
