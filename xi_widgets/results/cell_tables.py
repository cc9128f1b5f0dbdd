"""Count tables by cell, prepared for display: pooled cells, and the target's quantiles and mean."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xi_widgets.core.binning.grid import BlockCells
from xi_widgets.core.counting.backend import RowStatistic
from xi_widgets.core.counting.targets import RegressionTargets
from xi_widgets.core.counting.value_sums import get_predicted_values, get_true_values
from xi_widgets.results.cell_names import format_cell_names, format_pool_name, format_range_names
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
MAX_CATEGORIES = 16
MAX_RANGES = 101


class PooledCells(NamedTuple):
    """The cells that a profile chart shows, with each source's count table.

    `value_sums` holds each source's weighted sum by cell of a numeric target.
    """

    names: list[str]
    row_counts: Ints
    tables: dict[str, Floats]
    value_sums: Mapping[str, Floats] = frozendict()


def get_profile_context(context: AnalysisContext) -> AnalysisContext:
    """Return the context whose tables a profile shows: a regressor's hold its point predictions."""
    return context.replace_settings(output="label") if context.task.is_numeric else context


def get_profile_class(context: AnalysisContext) -> int | None:
    """Return the index of the class whose share a profile shows, or None if it shows several."""
    label = context.settings.label
    return len(context.classes) - 1 if label is None and len(context.classes) <= 2 else label


def get_value_statistic(source: Source) -> RowStatistic:
    """Return the row statistic that sums the numbers of `source`, for a numeric target."""
    return get_true_values if source is Source.DATA else get_predicted_values


def get_value_statistics(context: AnalysisContext) -> dict[Source, RowStatistic]:
    """Return each source's `get_value_statistic`, or nothing unless the target is numeric."""
    return {s: get_value_statistic(s) for s in context.sources if context.task.is_numeric}


def get_feature_tables(
    context: AnalysisContext, feature: int, group_indices: Ints | None = None
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Return each source's count table and value sums by cell, or by the cells' `group_indices`."""
    context = get_profile_context(context)

    def get_table(statistic: RowStatistic) -> Floats:
        k = context.settings.k
        return context.backend.get_feature_table(k, feature, statistic, group_indices)

    return (
        {s: context.select_class(get_table(context.get_statistic(s))) for s in context.sources},
        {s: get_table(statistic)[:, 0] for s, statistic in get_value_statistics(context).items()},
    )


def format_class_names(context: AnalysisContext) -> list[str]:
    """Return the name of each column of the context's count tables."""
    classes = context.classes
    if context.settings.label is None:
        return [str(label) for label in classes]
    return [str(classes[context.settings.label]), f"not {classes[context.settings.label]}"]


def group_cells(context: AnalysisContext, feature: int) -> tuple[list[str], Ints]:
    """Return the names of the cells that charts show, and each exact cell's index among them."""
    if context.dataset.is_ordered(feature):
        return _pool_ranges(context, feature)
    return pool_categories(context.dataset, context.settings.k, feature, MAX_CATEGORIES)


def pool_cells(context: AnalysisContext, feature: int) -> PooledCells:
    """Return the count tables of `feature`, summed into the cells that a profile chart shows.

    These are at most `MAX_RANGES` runs of cells, or the largest categories and a pool of the
    others.
    """
    feature_slice = context.cells.get_slice(feature)
    names, indices = group_cells(context, feature)
    row_counts = np.bincount(indices, context.cells.row_counts[feature_slice]).astype(np.int64)
    return PooledCells(names, row_counts, *get_feature_tables(context, feature, indices))


def sum_by_cell(
    names: list[str], cell_indices: Ints, row_counts: Ints, tables: Mapping[str, Floats]
) -> PooledCells:
    """Adds entry i of `row_counts` and of each table to the cell `cell_indices[i]`.

    If there is one cell, a table may consist of its totals.
    """
    sums = {source: np.zeros((len(names), table.shape[1])) for source, table in tables.items()}
    for source, table in tables.items():
        np.add.at(sums[source], cell_indices[: len(table)], table)
    return PooledCells(names, np.bincount(cell_indices, row_counts).astype(np.int64), sums)


def get_target_cells(context: AnalysisContext, source: Source) -> BlockCells:
    """The cells of a numeric target that are the columns of `source`'s profile tables."""
    targets = context.targets
    assert isinstance(targets, RegressionTargets)
    cells = targets.prediction_cells if source is Source.MODEL else targets.target_cells
    assert cells is not None
    return cells


def compute_target_quantiles(
    context: AnalysisContext, source: Source, table: Floats, levels: Sequence[float]
) -> Floats:
    """Return a numeric target's quantiles in each row of `table`, with shape (cells, levels)."""
    cells = get_target_cells(context, source)
    low, high = cells.min_values.astype(np.float64), cells.max_values.astype(np.float64)
    # The outer cells extend to the extremes, where one outlier would stretch every quantile.
    if len(low) > 3:
        max_width = (high[-2] - low[1]) / 8
        low[0], high[-1] = max(low[0], high[0] - max_width), min(high[-1], low[-1] + max_width)
    return interpolate_quantiles(table, low, high, levels)


def interpolate_quantiles(
    table: Floats, low: Floats, high: Floats, levels: Sequence[float]
) -> Floats:
    """Quantiles of each row of `table`, whose column j is uniform from `low[j]` to `high[j]`."""
    cumulative = np.cumsum(table, axis=1)
    target_counts = cumulative[:, -1:] * np.asarray(levels)
    cell = (cumulative[:, None, :] < target_counts[:, :, None] * (1 - 1e-12)).sum(axis=2)
    cell_weights = np.take_along_axis(table, cell, axis=1)
    fractions = np.clip(
        1
        - divide_or_zero(
            np.take_along_axis(cumulative, cell, axis=1) - target_counts, cell_weights
        ),
        0,
        1,
    )
    with np.errstate(invalid="ignore"):
        quantiles = low[cell] + fractions * (high[cell] - low[cell])
    is_undefined, lower_bounds = np.isnan(quantiles), low[cell]
    quantiles = np.where(is_undefined, lower_bounds, quantiles)
    return np.asarray(quantiles)


def pool_categories(
    dataset: Dataset, k: int, feature: int, max_count: int
) -> tuple[list[str], Ints]:
    """Pool the smallest categories, so that at most `max_count` cells remain.

    Returns the names of the remaining cells, and each category's index among them.
    """
    cells = dataset.backend.get_cells(k)
    row_counts = cells.row_counts[cells.get_slice(feature)]
    cell_count = len(row_counts)
    named_count = cell_count if cell_count <= max_count else max_count - 1
    named = np.sort(np.argsort(-row_counts, stable=True)[:named_count])
    names = format_cell_names(dataset, k, feature, named)
    pooled_indices = np.full(cell_count, named_count)
    pooled_indices[named] = np.arange(named_count)
    if named_count < cell_count:
        names.append(format_pool_name(cell_count - named_count, named_count))
    return names, pooled_indices


def _pool_ranges(context: AnalysisContext, feature: int) -> tuple[list[str], Ints]:
    """Merge adjacent cells into at most `MAX_RANGES`; return as `pool_categories` does."""
    cells = context.cells
    is_missing = cells.is_missing[cells.get_slice(feature)]
    cell_count, missing_count = len(is_missing), int(is_missing[-1])
    present_count = cell_count - missing_count
    range_count = min(present_count, MAX_RANGES - missing_count)
    starts = np.arange(range_count) * present_count // max(range_count, 1)
    starts = np.append(starts, np.arange(present_count, cell_count))
    stops = np.append(starts[1:], cell_count)
    low, high = cells.get_bounds(feature)
    names = format_range_names(
        context.dataset, feature, low[starts], high[stops - 1], is_missing[starts]
    )
    return names, np.repeat(np.arange(len(starts)), stops - starts)


def summarize_target(
    context: AnalysisContext,
    tables: Mapping[str, Floats],
    value_sums: Mapping[str, Floats],
    levels: Sequence[float],
) -> dict[str, Floats]:
    """Return each source's result columns: class shares, or the mean and quantiles at `levels`."""
    columns: dict[str, Floats] = {}
    for source, table in tables.items():
        weights = table.sum(axis=1, keepdims=True)
        if context.task.is_numeric:
            names = ["mean", *(f"q{level * 100:.0f}" for level in levels)]
            quantiles = compute_target_quantiles(context, Source(source), table, levels)
            values = np.hstack([value_sums[source][:, None] / weights, quantiles])
        else:
            names, values = format_class_names(context), divide_or_zero(table, weights)
        columns |= {f"{source}: {n}": column for n, column in zip(names, values.T, strict=True)}
    return columns
