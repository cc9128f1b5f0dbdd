"""Display names of cells: "9.4 – 9.8", "male", "missing"."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.binning.joint import compute_joint_codes
from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.results.dataset import Dataset
from xi_widgets.utils.arrays import Array, Ints

MISSING = "missing"


def format_cell_names(
    dataset: Dataset, k: int, feature: int, cells: Ints | None = None
) -> list[str]:
    """Return the names of a feature's cells at `k`, or of those with the indices `cells`."""
    if dataset.kinds[feature] == "group":
        return format_joint_names(dataset, k, feature, cells, format_cell_names)
    all_cells = dataset.backend.get_cells(k)
    selection = slice(None) if cells is None else cells
    low, high = (bound[selection] for bound in all_cells.get_bounds(feature))
    return format_range_names(
        dataset, feature, low, high, all_cells.is_missing[all_cells.get_slice(feature)][selection]
    )


def format_range_names(
    dataset: Dataset, feature: int, low: Array, high: Array, is_missing: Array
) -> list[str]:
    """Return the name of each range of stored values from `low` to `high`."""
    present_indices = np.flatnonzero(~is_missing)
    texts = format_distinct_values(
        dataset.decode(feature, np.concatenate([low[present_indices], high[present_indices]]))
    )
    # A category may itself be called "missing".
    names = [f"({MISSING})" if MISSING in texts else MISSING] * len(low)
    separator = " to " if any(text.startswith("-") for text in texts) else " – "
    for cell, first, last in zip(
        present_indices, texts, texts[len(present_indices) :], strict=False
    ):
        names[cell] = first if first == last else first + separator + last
    return names


def format_pool_name(pooled_count: int, named_count: int) -> str:
    """Return the name of a pool of `pooled_count` values that follows `named_count` named ones."""
    return f"{pooled_count:,} {'others' if named_count else 'values'}"


def format_majority_name(name: str) -> str:
    """Return the name of a pool that is named after its member `name`."""
    return f"{name} or other"


def format_distinct_values(values: Sequence[Any]) -> list[str]:
    """Format `values` with the lowest precision that keeps distinct values distinct."""
    if values and all(isinstance(value, float | np.floating) for value in values):
        distinct_count = len(set(values))
        for digits in range(4, 18):
            texts = [_format_number(float(value), digits) for value in values]
            if len(set(texts)) == distinct_count:
                break
        return texts
    if values and all(isinstance(value, pd.Timestamp) for value in values):
        for pattern in ("%Y-%m-%d", "%Y-%m-%d %H:%M"):
            texts = [value.strftime(pattern) for value in values]
            if len(set(texts)) == len(set(values)):
                return texts
    return [str(value) for value in values]


def _format_number(value: float, digits: int) -> str:
    value += 0.0  # -0.0 reads as 0
    if 10**digits <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def format_joint_names(
    dataset: Dataset,
    k: int,
    feature: int,
    cells: Ints | None,
    format_member_cells: Callable[[Dataset, int, int], list[str]],
) -> list[str]:
    """The names of a group's `cells`, composed from the names of its members' cells."""
    columns = dataset.feature_groups[dataset.feature_names[feature]]
    members = dataset.regroup_features({}).select_features(np.array(columns))
    assert isinstance(members.backend, MemoryBackend)
    codes, member_k = compute_joint_codes(
        members.backend.rank_member_columns(range(len(columns))), k
    )
    first_rows = np.unique(codes, return_index=True)[1][slice(None) if cells is None else cells]
    values = [
        np.array(format_member_cells(members, member_k, i))[
            members.backend.get_cell_codes(member_k, i)[first_rows]
        ]
        for i in range(len(columns))
    ]
    names = [str(name) for name in members.feature_names]
    if {*texts for texts in values} <= {"0", "1", "False", "True"}:
        return [
            ", ".join(n for n, text in zip(names, cell, strict=True) if text in ("1", "True"))
            or "none of them"
            for cell in zip(*values, strict=True)
        ]
    return [
        ", ".join(f"{n}: {text}" for n, text in zip(names, cell, strict=True))
        for cell in zip(*values, strict=True)
    ]
