"""The published form of the target: named classes, or rounded bins of a numeric target."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from xi_widgets.core.counting.backend import RowStatistic
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import Targets
from xi_widgets.results.cell_tables import (
    get_profile_context,
    get_target_cells,
    get_value_statistic,
    interpolate_quantiles,
)
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.export_policy.bounds import RangeBounds
from xi_widgets.results.export_policy.partition import (
    MIN_ROW_COUNT,
    AtomTable,
    CategoryPartition,
    RangePartition,
    is_large_enough,
)
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints


def find_named_classes(context: AnalysisContext) -> tuple[int, ...]:
    """Return the classes that are shown separately. The rest are empty or form the pool.

    A single rare class is pooled with the smallest other class. Otherwise subtracting the named
    classes from the total would give its rows.
    """
    if not context.classes:
        return ()
    class_indices, _, partition = _partition_classes(context)
    return tuple(class_indices[partition.named].tolist())


def find_pool_majority_class(context: AnalysisContext) -> int | None:
    """Return the index of the class that the pool of classes is named after, if there is one."""
    if not context.classes:
        return None
    class_indices, row_counts, partition = _partition_classes(context)
    majority = partition.find_pool_majority(row_counts)
    return None if majority is None else int(class_indices[majority])


def has_rare_predictions(context: AnalysisContext, named_classes: tuple[int, ...]) -> bool:
    """Whether the model assigns a named class, or the pool, to too few rows.

    Its profiles would locate those rows in every feature. Fractional totals are sums of
    probabilities, which spread over the rows.
    """
    if not context.has_both_sources or not named_classes:
        return False
    row_counts = _count_class_rows(context, Source.MODEL)
    totals = np.append(row_counts[list(named_classes)], np.delete(row_counts, named_classes).sum())
    return bool(np.isin(totals, range(1, MIN_ROW_COUNT)).any())


def _partition_classes(context: AnalysisContext) -> tuple[Ints, Floats, CategoryPartition]:
    """Return the indices of the classes that hold rows, their row counts and their partition."""
    row_counts = _count_class_rows(context, context.sources[0])
    class_indices = np.flatnonzero(row_counts)
    weight_moments = np.outer(row_counts[class_indices], np.ones(3))
    partition = CategoryPartition.from_weight_moments(
        weight_moments, MIN_ROW_COUNT, len(weight_moments)
    )
    return class_indices, row_counts[class_indices], partition


def _count_class_rows(context: AnalysisContext, source: Source) -> Floats:
    """Return the unweighted row count of each class; for probabilities, their sums."""
    backend, statistic = context.backend, context.get_statistic(source)
    is_weighted = backend.targets.weights is not None
    return backend.compute_totals(partial(_remove_weights, statistic) if is_weighted else statistic)


def _remove_weights(statistic: RowStatistic, targets: Targets) -> RowValues:
    return replace(statistic(targets), weights=None)


@dataclass(frozen=True, eq=False)
class TargetBins:
    """Runs of a numeric target's cells, from `starts`, with printable bounds.

    An open-ended bin has its inner bound as both `low` and `high`. NaN means no printable bound.
    In a mean, each row counts as its bin's entry of `values`: an exact mean would give the value
    of a cell's only non-zero row.
    """

    starts: Ints
    low: Floats
    high: Floats
    values: Floats

    @classmethod
    def from_context(cls, context: AnalysisContext, source: Source) -> Self:
        cells = get_target_cells(context, source)
        cell_count = len(cells.row_counts)
        atoms = AtomTable(
            np.outer(cells.row_counts, np.ones(3)),
            cells.min_values,
            cells.max_values,
            has_missing=False,
        )
        partition = RangePartition.from_edges(atoms, range(cell_count), MIN_ROW_COUNT)
        bounds = RangeBounds(partition, np.ndarray.tolist)
        limits = []
        for start, stop in pairwise([*partition.starts.tolist(), cell_count]):
            values = [bound.value for bound in bounds.get_bounds(start, stop) if bound] or [np.nan]
            limits.append((values[0], values[-1]))
        low, high = np.array(limits, dtype=np.float64).T
        totals = context.backend.compute_totals(get_profile_context(context).get_statistic(source))
        bin_weights = np.add.reduceat(totals, partition.starts)
        values = low / 2 + high / 2
        values[[0, -1]] += _compute_tail_offsets(
            context, source, low[0], high[-1], bin_weights[[0, -1]]
        )
        return cls(partition.starts, low, high, values)

    def sum_values(self, table: Floats) -> Floats:
        """Return the weighted sum of the binned values in each row of `table`."""
        return np.asarray(np.add.reduceat(table, self.starts, axis=1) @ self.values)

    def compute_quantiles(self, table: Floats, row_counts: Ints, levels: Floats) -> Floats:
        """(cells, levels) quantiles. NaN where too few rows lie beyond the quantile."""
        binned = np.add.reduceat(table, self.starts, axis=1)
        quantiles = interpolate_quantiles(binned, self.low, self.high, levels.tolist())
        tail_counts = np.outer(row_counts, np.minimum(levels, 1 - levels)).round(9)
        return np.where(tail_counts >= MIN_ROW_COUNT, quantiles, np.nan)


def _compute_tail_offsets(
    context: AnalysisContext, source: Source, low: float, high: float, bin_weights: Floats
) -> Floats:
    """Return the mean signed distance of the two outer bins beyond `low` and `high`, to two digits.

    It is 0 where under `MIN_ROW_COUNT` effective rows make up the distance, as with one outlier.
    """
    statistic = partial(_compute_tail_terms, get_value_statistic(source), low, high)
    with np.errstate(invalid="ignore", over="ignore"):
        weight_moments = context.backend.compute_totals(statistic).reshape(3, 2).T
        offsets = np.where(
            is_large_enough(weight_moments, MIN_ROW_COUNT), weight_moments[:, 1] / bin_weights, 0
        )
    return np.array([float(f"{offset:.2g}") for offset in offsets])


def _compute_tail_terms(
    statistic: RowStatistic, low: float, high: float, targets: Targets
) -> RowValues:
    """Return the row terms of the weight moments of the distances below `low` and above `high`."""
    row_values = statistic(targets)
    values = row_values.values
    with np.errstate(invalid="ignore", over="ignore"):
        distances = np.hstack([np.minimum(values - low, 0), np.maximum(values - high, 0)])
        weighted = RowValues(distances, 2, row_values.weights).to_weighted_vectors()
        return RowValues(np.hstack([weighted != 0, weighted, weighted**2]), 6)
