"""The target's distribution in each crossed cell of two features."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.results.cell_tables import (
    get_profile_context,
    get_value_statistics,
    pool_categories,
    summarize_target,
)
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.pairs import get_source_statistics
from xi_widgets.utils.arrays import Floats, Ints

MAX_AXIS_CATEGORIES = 20


@cache_result()
def compute_pair_cells(context: AnalysisContext, first: int, second: int) -> pd.DataFrame:
    """Return `first`, `second`, `rows` and each source's class shares, by occupied cell.

    A numeric target has its mean and median in place of class shares. The cells are those that
    `joint` scores, except that a feature's smallest categories are pooled. `first` and `second`
    are ordered categoricals.
    """
    if first == second:
        raise ValueError("A pair takes two different features. Name another one.")
    dataset, pair = (
        context.dataset.select_features(np.array([first, second])),
        (np.array([0]), np.array([1])),
    )
    value_statistics = get_value_statistics(context)
    ((k, _, (pair_table,)),) = dataset.backend.map_pairs(
        lambda parts, _: parts[0].pair_tables,
        context.settings.k,
        pair,
        (),
        [*get_source_statistics(get_profile_context(context)), *value_statistics.values()],
    )
    (x_indices, x_names), (y_indices, y_names) = (
        _build_axis(dataset, k, 0),
        _build_axis(dataset, k, 1),
    )
    codes = x_indices[pair_table.first_cells] * len(y_names) + y_indices[pair_table.second_cells]
    cells, pooled_indices = np.unique(codes, return_inverse=True)
    frame: dict[str, Any] = {
        "first": pd.Categorical.from_codes(cells // len(y_names), x_names, ordered=True),
        "second": pd.Categorical.from_codes(cells % len(y_names), y_names, ordered=True),
        "rows": np.bincount(pooled_indices, pair_table.row_counts).astype(np.int64),
    }
    pooled = (
        RowValues(table, table.shape[1]).sum_by_code(pooled_indices, len(cells))
        for table in pair_table.tables
    )
    tables: dict[str, Floats] = {source: next(pooled) for source in context.sources}
    value_sums: dict[str, Floats] = {source: next(pooled)[:, 0] for source in value_statistics}
    return pd.DataFrame(frame | summarize_target(context, tables, value_sums, [0.5]))


def _build_axis(dataset: Dataset, k: int, feature: int) -> tuple[Ints, pd.Index]:
    """Return each cell's index along one axis of the map, and the axis's labels."""
    max_count = sys.maxsize if dataset.is_ordered(feature) else MAX_AXIS_CATEGORIES
    names, indices = pool_categories(dataset, k, feature, max_count)
    return indices, _deduplicate_names(names)


def _deduplicate_names(names: list[str]) -> pd.Index:
    """Number repeated names, such as those of the string "1" and the integer 1."""
    repeats = pd.Series(names).groupby(names).cumcount()
    return pd.Index([f"{n} ({r + 1})" if r else n for n, r in zip(names, repeats, strict=True)])
