"""The rows of each subgroup that `by` compares."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.core.binning.joint import combine_codes
from xi_widgets.core.counting.bucket_tables import CodedRows
from xi_widgets.inputs.prepare import PreparedInputs
from xi_widgets.inputs.tables.alignment import align_rows, check_not_renumbered
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.names import find_name, normalize_name
from xi_widgets.inputs.tables.table import build_table
from xi_widgets.inputs.tables.tensors import is_scalar
from xi_widgets.results.cell_names import MISSING, format_cell_names, format_pool_name
from xi_widgets.results.dataset import Dataset
from xi_widgets.utils.arrays import Ints, split_rows_by_group

type FormatCells = Callable[[Dataset, int, int, Ints], list[str]]

MIN_SUBGROUP_ROW_COUNT = 30
MAX_SUBGROUPS = 100
MAX_DISCRETE_VALUES = 20
RANGE_COUNT = 4


def find_subgroups(
    dataset: Dataset, column: Any, argument: str = "column"
) -> tuple[str | None, dict[Hashable, Ints]]:
    """Return the name of the grouping columns, if any, and each subgroup's row indices.

    `argument` is the name of `column` in error messages.
    """
    dataset.backend.require_rows("by()")
    return split_subgroups(resolve_keys(dataset, column, argument), argument)


def split_subgroups(
    keys: list[Dataset], argument: str = "column", format_cells: FormatCells = format_cell_names
) -> tuple[str | None, dict[Hashable, Ints]]:
    """Return what `find_subgroups` does, from one-feature datasets. `format_cells` names ranges."""
    codes = [_bin_key(key) for key in keys]
    joint_codes = combine_codes(code for _, code in codes)
    row_counts = np.bincount(joint_codes)
    if len(row_counts) > MAX_SUBGROUPS and row_counts.max() < MIN_SUBGROUP_ROW_COUNT:
        raise ValueError(
            f"{argument} has {len(row_counts):,} values, and none has {MIN_SUBGROUP_ROW_COUNT} "
            "rows, so there are no subgroups to compare. "
            "Choose a column with fewer values, or merge some first."
        )
    rows = split_rows_by_group(joint_codes)
    kept = np.arange(len(row_counts))
    if len(row_counts) > MAX_SUBGROUPS:
        kept = np.sort(np.argsort(-row_counts, stable=True)[: MAX_SUBGROUPS - 1])
    first_rows = np.array([rows[index][0] for index in kept])
    values = [
        _get_subgroup_names(key, k, code[first_rows], format_cells)
        for key, (k, code) in zip(keys, codes, strict=True)
    ]
    names = _join_names(values)
    subgroup_rows = [rows[index] for index in kept]
    if len(kept) < len(row_counts):
        names.append(format_pool_name(len(row_counts) - len(kept), len(kept)))
        subgroup_rows.append(np.flatnonzero(~np.isin(joint_codes, kept)))
    return _format_title(keys), dict(zip(_deduplicate_names(names), subgroup_rows, strict=True))


@dataclass(frozen=True, eq=False)
class SubgroupGrid:
    """Subgroups as the crossed cells of `features` at `k`, for a backend that holds no rows.

    `names` covers every combination of cells, occupied or not, in row-major order of `shape`.
    """

    title: str | None
    names: list[Hashable]
    features: tuple[int, ...]
    k: int
    shape: tuple[int, ...]

    @classmethod
    def from_feature_names(cls, dataset: Dataset, column: Any, argument: str) -> Self:
        """Cross the features that `column` names. `argument` is its name in error messages."""
        keys = resolve_keys(dataset, column, argument)
        key_k_values = [_choose_k(key) for key in keys]
        k = min(key_k_values)
        shape = tuple(len(key.backend.get_cells(k).row_counts) for key in keys)
        if prod(shape) > MAX_SUBGROUPS:
            dataset.backend.require_rows(f"{argument} with over {MAX_SUBGROUPS} groups")
        values = []
        for key, key_k, cells in zip(keys, key_k_values, np.indices(shape), strict=True):
            has_same_cells = len(key.backend.get_cells(key_k).row_counts) == cells.max() + 1
            values.append(_get_subgroup_names(key, key_k if has_same_cells else k, cells.ravel()))
        features = tuple(dataset.get_feature_index(key.feature_names[0]) for key in keys)
        return cls(_format_title(keys), _deduplicate_names(_join_names(values)), features, k, shape)

    def compute_codes(self, rows: CodedRows) -> Ints:
        """Return each row's index in `names`."""
        return np.ravel_multi_index([rows.get_codes(f) for f in self.features], self.shape)


def _join_names(values: list[list[Hashable]]) -> list[Hashable]:
    """Return each subgroup's name from its value of each key."""
    if len(values) == 1:
        return values[0]
    return [", ".join(map(str, combination)) for combination in zip(*values, strict=True)]


def _deduplicate_names(names: list[Hashable]) -> list[Hashable]:
    """Return `names`, with each repeated name wrapped in parentheses until it is unique."""
    unique: dict[Hashable, None] = {}
    for name in names:
        while name in unique:
            name = f"({name})"
        unique[name] = None
    return list(unique)


def _format_title(keys: list[Dataset]) -> str | None:
    """Return the grouping columns' names joined by "and", or None if they have none."""
    titles = [str(key.feature_names[0]) for key in keys if key.feature_names[0] is not None]
    return " and ".join(titles) or None


def resolve_keys(dataset: Dataset, column: Any, argument: str) -> list[Dataset]:
    """Return a one-feature dataset for each grouping column that `column` names or holds."""
    is_name = is_scalar(column) or find_name(dataset.feature_names, column) is not None
    if is_name or column is None:
        return [_select_key(dataset, column, argument)]
    is_list = isinstance(column, list | tuple)
    if is_list and 0 < len(column) < min(
        dataset.backend.row_count, len(dataset.inputs.table.names) + 1
    ):
        return [_select_key(dataset, name, argument) for name in column]
    dataset.backend.require_rows(f"{argument} with one value per row")
    return _build_external_keys(dataset, column, argument)


def _select_key(dataset: Dataset, name: Any, argument: str) -> Dataset:
    """Return the dataset of the feature `name`, which may be a member of a feature group."""
    if find_name(dataset.feature_names, name) is None:
        target = dataset.inputs.target_name
        if target is not None and normalize_name(name) == normalize_name(target):
            raise ValueError(
                f"{argument}={name!r} is the target, so no subgroup would have anything to "
                "explain. Choose a feature or, to see one class against the rest, use "
                ".at(label=...)."
            )
        if find_name(dataset.inputs.table.names, name) is not None:
            dataset = dataset.regroup_features({})
    return dataset.select_features(np.array([dataset.get_feature_index(name, argument)]))


def _build_external_keys(dataset: Dataset, values: Any, argument: str) -> list[Dataset]:
    """Return a one-feature dataset for each column of `values`, aligned with the rows."""
    adapter = create_adapter(values, argument)
    rows = _align_values(dataset.inputs, adapter.index, adapter.row_count, argument)
    table = build_table(adapter, np.arange(adapter.column_count), rows, np.array([], dtype=np.intp))
    if table.names.tolist() == ["x0"]:
        table = replace(table, names=pd.Index([None]))
    external = Dataset.from_inputs(replace(dataset.inputs, table=table), dataset.seed)
    return [external.select_features(np.array([feature])) for feature in range(len(table.names))]


def _align_values(
    inputs: PreparedInputs, index: pd.Index | None, value_count: int, argument: str
) -> Ints:
    """Return each explained row's index among the user's `value_count` values."""
    table_index, row_indices = inputs.table.index, inputs.row_indices
    is_labelled = not table_index.equals(pd.Index(row_indices))
    if index is not None and (is_labelled or not index.equals(pd.RangeIndex(value_count))):
        if value_count > row_indices[-1] and index[row_indices].equals(table_index):
            return row_indices
        if not is_labelled and not index.equals(table_index):
            raise ValueError(
                f"{argument} has an index that X lacks, so their rows cannot be aligned. Put it "
                f"in the order of X's rows, and pass {argument}.to_numpy()."
            )
        if value_count == len(table_index):
            check_not_renumbered({"X": table_index, argument: index})
        order = align_rows(table_index, index, "X", argument)
        return np.arange(value_count) if order is None else order
    if value_count == len(row_indices):
        return np.arange(value_count)
    if value_count != inputs.original_row_count:
        raise ValueError(
            f"X has {inputs.original_row_count:,} rows, but {argument} has {value_count:,} "
            "values. Pass one value per row, or the name of a column."
        )
    return row_indices


def _choose_k(key: Dataset) -> int:
    """Return the K that gives `key` one cell per value, or else `RANGE_COUNT` ranges."""
    cells = key.backend.get_cells(MAX_DISCRETE_VALUES)
    low, high = (bound[~cells.is_missing] for bound in cells.get_bounds(0))
    return MAX_DISCRETE_VALUES if np.array_equal(low, high) else RANGE_COUNT


def _bin_key(key: Dataset) -> tuple[int, Ints]:
    """Return the K for `key` and each row's cell."""
    k = _choose_k(key)
    return k, key.backend.get_cell_codes(k, 0)


def _get_subgroup_names(
    key: Dataset, k: int, cell_indices: Ints, format_cells: FormatCells = format_cell_names
) -> list[Hashable]:
    """Return the value of each of the cells if each holds one, and otherwise range names."""
    if k == RANGE_COUNT or key.kinds[0] == "group":
        return list(format_cells(key, k, 0, cell_indices))
    cells = key.backend.get_cells(k)
    present = cell_indices[~cells.is_missing[cell_indices]]
    values = dict(
        zip(present.tolist(), key.decode(0, cells.get_bounds(0)[0][present]), strict=True)
    )
    return [values.get(cell, MISSING) for cell in cell_indices.tolist()]
