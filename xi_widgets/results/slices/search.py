"""Runs the slice search on a context's features, for any loss per row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.metrics import ERROR_RATE, MAE, PINBALL_LOSS, Metric, MetricInputs
from xi_widgets.core.stats.slices.evidence import LossSample
from xi_widgets.core.stats.slices.search import search_slices
from xi_widgets.core.stats.slices.space import SearchSpace, create_variable
from xi_widgets.inputs.metric_options import check_metric
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.results.slices.cells import SLICE_K, SliceCells
from xi_widgets.results.slices.conditions import Condition
from xi_widgets.utils.arrays import Bools, Floats, Ints, divide_or_zero

MAX_DEPTH = 3
# Of more features, those along which the loss varies most are searched. This bounds the pairs.
MAX_SEARCHED_FEATURES = 64


@dataclass(frozen=True, eq=False)
class DescribedSlice:
    """A significant slice: its conditions, and its `mask` over the backend's row sample.

    `direction` is the sign of the slice's difference from all rows. `cost` is the
    multiple-testing penalty of the search, on a log scale, which `p_value` already includes.
    """

    conditions: tuple[Condition, ...]
    mask: Bools
    direction: int
    cost: float
    p_value: float


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The slices, and the cells of the features that were searched."""

    slices: list[DescribedSlice]
    cells: Mapping[int, SliceCells]


def check_max_depth(max_depth: Any) -> int:
    message = f"max_depth must be 1, 2 or 3, the most conditions in a rule; got {max_depth!r}."
    if isinstance(max_depth, bool) or not isinstance(max_depth, int | np.integer):
        raise TypeError(message)
    if not 1 <= max_depth <= MAX_DEPTH:
        raise ValueError(message)
    return int(max_depth)


def check_slice_metric(name: Any, inputs: MetricInputs) -> Metric:
    """Return the metric `name`, by default the error rate, the pinball loss or the MAE."""
    default = next(each for each in (ERROR_RATE, PINBALL_LOSS, MAE) if each.is_available(inputs))
    metric = default if name is None else check_metric(name, inputs)
    if not metric.is_row_mean:
        raise ValueError(
            f"metric={name!r} is not a mean over rows, which find_slices() needs. "
            f"Use another metric, such as {default.name!r}."
        )
    return metric


def ungroup_features(context: AnalysisContext) -> AnalysisContext:
    """Return the context of the table's own columns, since a rule names columns."""
    if not context.dataset.feature_groups:
        return context
    return AnalysisContext(context.dataset.regroup_features({}), context.settings)


def get_sample_targets(context: AnalysisContext) -> Targets:
    """Return the targets of the rows that are searched: all of them, or a sample on Dask."""
    return context.backend.get_row_sample(SLICE_K).targets


def search_context(
    context: AnalysisContext,
    losses: Floats,
    is_included: Bools,
    units: Ints | None,
    *,
    directions: Sequence[int],
    is_signed: bool,
    max_depth: int,
    disclosure: Disclosure = FULL_DISCLOSURE,
) -> SearchResult:
    """Find the slices in which `losses`, times each of `directions`, are high.

    Only the rows that `is_included` count. With `is_signed`, a slice's mean must also differ
    from 0. Arrays cover the rows of `get_sample_targets`.
    """
    rows = slice(None) if is_included.all() else np.flatnonzero(is_included)
    weights = get_sample_targets(context).weights
    weights = None if weights is None else weights[rows]
    units = None if units is None else units[rows]
    samples = {
        direction: sample
        for direction in directions
        if (sample := LossSample.from_losses(direction * losses[rows], weights, units, is_signed))
    }
    if not samples:
        return SearchResult([], {})
    feature_count = len(context.feature_names)
    if feature_count > MAX_SEARCHED_FEATURES:
        context = context.select_features(
            _screen_features(context, next(iter(samples.values())), rows, len(losses))
        )
    cells = {
        feature: feature_cells
        for feature in range(len(context.feature_names))
        if (feature_cells := disclosure.get_slice_cells(context.dataset, feature))
    }
    variables = {
        feature: variable
        for feature, each in cells.items()
        if (
            variable := create_variable(
                each.codes[rows],
                context.dataset.is_ordered(feature),
                each.has_missing,
                each.is_nameable,
            )
        )
    }
    space = SearchSpace(variables, int(is_included.sum()), feature_count, max_depth, len(samples))
    slices = [
        DescribedSlice(
            tuple(cells[feature].describe(mask) for feature, mask in found.rule.items()),
            np.all([mask.take(cells[f].codes) for f, mask in found.rule.items()], axis=0),
            direction,
            found.cost,
            found.p_value,
        )
        for direction, sample in samples.items()
        for found in search_slices(space, sample)
    ]
    return SearchResult(slices, cells)


@dataclass(frozen=True, eq=False)
class _FixedStatistic:
    """A row statistic whose values are given, for a backend that holds the rows."""

    values: RowValues

    def __call__(self, targets: Targets) -> RowValues:
        return self.values


def _screen_features(
    context: AnalysisContext, sample: LossSample, rows: Ints | slice, row_count: int
) -> Ints:
    """Return the features whose cells' mean losses differ most, by a standardised χ²."""
    backend, cells = context.backend, context.backend.get_cells(DEFAULT_K)
    terms = np.zeros((row_count, 2))
    terms[rows] = np.column_stack([sample.deviations, sample.masses])
    values = RowValues(terms, 2)
    if backend.has_rows:
        table = backend.get_table(DEFAULT_K, _FixedStatistic(values))
    else:
        get_codes = backend.get_row_sample(DEFAULT_K).get_codes
        cell_counts = enumerate(np.diff(cells.offsets).tolist())
        table = np.concatenate([values.sum_by_code(get_codes(f), n) for f, n in cell_counts])
    sums, masses = table.T
    starts = cells.offsets[:-1]
    statistics = np.add.reduceat(divide_or_zero(sums**2, masses), starts)
    freedom = np.add.reduceat((masses > 0).astype(float), starts) - 1
    scores = np.where(
        freedom > 0, (statistics - freedom) / np.sqrt(np.maximum(freedom, 1)), -np.inf
    )
    return np.sort(np.argsort(-scores, stable=True)[:MAX_SEARCHED_FEATURES])
