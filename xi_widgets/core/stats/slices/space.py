"""The conditions that a slice may have, and the multiplicity cost of each.

A cost is −log of a prior probability. The priors of all possible slices sum to at most 1, so adding
a slice's cost to its log p-value is a weighted Bonferroni correction. That correction holds however
the search arrives at the slice, and it favours short rules.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np
lazy from scipy.special import gammaln

from xi_widgets.utils.arrays import Bools, Floats, Ints, compute_offsets, divide_or_zero

# The fewest rows in a slice, and in a category that a condition names.
MIN_SLICE_ROW_COUNT = 10
MAX_CATEGORY_COUNT = 200
# The exhaustive scan merges a feature's cells into this many groups. The last one holds the
# missing values of an ordered feature, or the categories that no condition names.
GROUP_COUNT = 11
_LAST_GROUP = GROUP_COUNT - 1
RUN_STARTS, RUN_STOPS = np.triu_indices(GROUP_COUNT + 1, 1)
# (run_count, GROUP_COUNT): the groups in each run. `FULL_RUN` is the absence of a condition.
RUN_MASKS = (RUN_STARTS[:, None] <= np.arange(GROUP_COUNT)) & (
    np.arange(GROUP_COUNT) < RUN_STOPS[:, None]
)
FULL_RUN = _LAST_GROUP

# For each variable index, the (cell_count,) mask of the cells that satisfy its condition.
type Rule = Mapping[int, Bools]
# Maps sums of deviations and of masses to −log p.
type EvidenceFunction = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True, eq=False)
class Variable(ABC):
    """A feature's (row_count,) cell `codes`, and the (cell_count,) `row_counts` of its cells."""

    codes: Ints
    row_counts: Ints

    def sum_cells(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Sum `values`, which belong to `rows`, by cell."""
        codes = self.codes[rows]
        sums = np.bincount(codes, values, len(self.row_counts))
        return np.asarray(sums, dtype=float)

    @abstractmethod
    def compute_cost(self, cells: Bools) -> float:
        """Return the cost of the condition `cells` among those on this variable."""

    @abstractmethod
    def find_best_condition(
        self, sums: Floats, masses: Floats, compute_evidence: EvidenceFunction
    ) -> tuple[float, Bools]:
        """Return the highest evidence less cost, given sums by cell, and its condition."""

    @abstractmethod
    def group_cells(self, deviations: Floats, masses: Floats) -> tuple[Ints, Floats]:
        """Return each cell's group, and the cost of each run of groups; infinite if invalid."""


@dataclass(frozen=True, eq=False)
class OrderedVariable(Variable):
    """A condition is a run of cells, or the last cell alone if it `has_missing` values."""

    has_missing: bool

    @property
    def present_count(self) -> int:
        """The number of cells, excluding that of the missing values."""
        return len(self.row_counts) - self.has_missing

    def _find_quantile_edges(self, part_count: int) -> Ints:
        """Return the cell indices nearest to the quantiles, with a dominant value's mass capped."""
        counts = self.row_counts[: self.present_count]
        if len(counts) <= part_count:
            return np.arange(len(counts) + 1)
        max_count = 2 * int(counts.sum()) / part_count
        capped_counts: Floats = np.minimum(counts, max_count)
        offsets: Floats = np.append(0, capped_counts.cumsum())
        quantiles: Floats = np.linspace(0, offsets[-1], part_count + 1)[1:-1]
        distances: Floats = np.abs(offsets - quantiles[:, None])
        edges: list[int] = distances.argmin(axis=1).tolist()
        return np.unique([0, *edges, len(counts)])

    @cached_property
    def _group_edges(self) -> Ints:
        return self._find_quantile_edges(_LAST_GROUP)

    @cached_property
    def _costs(self) -> Floats:
        """Costs by (start, stop). An end is open with prior 1/2; three grids share the rest."""
        count = self.present_count
        edge_priors = np.zeros(count + 1)
        grids = [self._group_edges, *map(self._find_quantile_edges, (2 * _LAST_GROUP, count))]
        for edges in grids:
            edge_priors[edges] += 0.5 / len(grids) / max(len(edges) - 2, 1)
        edge_priors[[0, -1]] = 0.5
        priors = np.zeros((len(self.row_counts) + 1,) * 2)
        run_priors: Floats = np.outer(edge_priors, edge_priors)
        priors[: count + 1, : count + 1] = np.triu(run_priors, 1)
        priors[0, count] = 0
        if self.has_missing:
            priors[0, count] = priors[count, count + 1] = 0.1
        return _convert_to_costs(priors)

    @cached_property
    def _runs(self) -> tuple[Ints, Ints, Floats]:
        """The starts, stops and costs of the valid runs of cells."""
        starts, stops = np.isfinite(self._costs).nonzero()
        return starts, stops, self._costs[starts, stops]

    @override
    def compute_cost(self, cells: Bools) -> float:
        indices = np.flatnonzero(cells)
        return float(self._costs[indices[0], indices[-1] + 1])

    @override
    def find_best_condition(
        self, sums: Floats, masses: Floats, compute_evidence: EvidenceFunction
    ) -> tuple[float, Bools]:
        starts, stops, costs = self._runs
        run_sums, run_masses = (
            cumulative[stops] - cumulative[starts]
            for cumulative in (np.append(0, sums.cumsum()), np.append(0, masses.cumsum()))
        )
        scores = compute_evidence(run_sums, run_masses) - costs
        best, indices = scores.argmax(), np.arange(len(sums))
        return float(scores[best]), (starts[best] <= indices) & (indices < stops[best])

    @override
    def group_cells(self, deviations: Floats, masses: Floats) -> tuple[Ints, Floats]:
        cells = np.arange(len(self.row_counts))
        groups = np.searchsorted(self._group_edges, cells, "right") - 1
        groups[self.present_count :] = _LAST_GROUP
        offsets = compute_offsets(np.bincount(groups, minlength=GROUP_COUNT))
        return groups, self._costs[offsets[RUN_STARTS], offsets[RUN_STOPS]]


@dataclass(frozen=True, eq=False)
class CategoricalVariable(Variable):
    """A condition is a set of the cells that are `nameable`."""

    nameable: Ints

    @cached_property
    def _costs(self) -> Floats:
        """Costs by set size. A set and its complement cost the same, and a short list least."""
        count = len(self.nameable)
        sizes = np.arange(count + 1)
        list_lengths = np.minimum(sizes, count - sizes) if count == len(self.row_counts) else sizes
        priors = divide_or_zero(1.0, list_lengths * (list_lengths + 1.0))
        log_factorials: Floats = gammaln(sizes + 1)
        log_set_counts: Floats = log_factorials[-1] - log_factorials - log_factorials[::-1]
        return log_set_counts + _convert_to_costs(priors)

    @override
    def compute_cost(self, cells: Bools) -> float:
        return float(self._costs[cells.sum()])

    @override
    def find_best_condition(
        self, sums: Floats, masses: Floats, compute_evidence: EvidenceFunction
    ) -> tuple[float, Bools]:
        # The best set is a prefix by mean, or by z-score where naming a small category costs more
        # than it adds.
        orders = np.stack([self._sort_cells(sums, masses), self._sort_cells(sums, masses**0.5)])
        evidence = compute_evidence(sums[orders].cumsum(axis=1), masses[orders].cumsum(axis=1))
        scores = evidence - self._costs[1:]
        order, last = np.unravel_index(scores.argmax(), scores.shape)
        cells = np.zeros(len(sums), dtype=bool)
        cells[orders[order, : last + 1]] = True
        return float(scores[order, last]), cells

    @override
    def group_cells(self, deviations: Floats, masses: Floats) -> tuple[Ints, Floats]:
        order = self._sort_cells(self.sum_cells(deviations), self.sum_cells(masses) ** 0.5)
        ranks = np.arange(len(order))
        groups = np.full(len(self.row_counts), _LAST_GROUP)
        # Of many categories, those with the highest loss get the smallest groups.
        quantiles: Floats = ranks / len(order)
        max_groups: Floats = np.sqrt(quantiles) * _LAST_GROUP
        groups[order] = np.minimum(ranks, max_groups)
        if len(order) <= _LAST_GROUP:
            groups[order] = ranks
        set_sizes = RUN_MASKS @ np.bincount(groups[order], minlength=GROUP_COUNT)
        return groups, np.where(RUN_MASKS[:, _LAST_GROUP], np.inf, self._costs[set_sizes])

    def _sort_cells(self, sums: Floats, scales: Floats) -> Ints:
        """Return the nameable cells by descending `sums / scales`."""
        sort_keys: Floats = -divide_or_zero(sums, scales)[self.nameable]
        order: Ints = np.argsort(sort_keys, stable=True)
        return self.nameable[order]


def _convert_to_costs(priors: Floats) -> Floats:
    """Return −log of `priors` normalized to sum to 1; infinite for a prior of 0."""
    probabilities = divide_or_zero(priors, priors.sum())
    with np.errstate(divide="ignore"):
        return -np.log(probabilities)


def create_variable(
    codes: Ints, is_ordered: bool, has_missing: bool, is_nameable: Bools
) -> Variable | None:
    """Return the variable of a feature's cell `codes`, or None if no condition splits its rows.

    `is_nameable` has an entry per cell; it restricts only the categories.
    """
    row_counts = np.asarray(np.bincount(codes, minlength=len(is_nameable)))
    codes = codes.astype(np.min_scalar_type(len(row_counts)))
    if np.count_nonzero(row_counts) < 2:
        return None
    if is_ordered:
        return OrderedVariable(codes, row_counts, has_missing)
    is_candidate: Bools = is_nameable & (row_counts >= MIN_SLICE_ROW_COUNT)
    candidates = np.flatnonzero(is_candidate)
    order: Ints = np.argsort(-row_counts[candidates], stable=True)
    nameable = candidates[order[:MAX_CATEGORY_COUNT]]
    return CategoricalVariable(codes, row_counts, nameable) if len(nameable) else None


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Rules of up to `max_depth` conditions on `variables`, chosen from `feature_count` features.

    `search_count` searches share the error rate, such as one for each direction of a difference.
    """

    variables: Mapping[int, Variable]
    row_count: int
    feature_count: int
    max_depth: int
    search_count: int = 1

    def compute_depth_cost(self, depth: int) -> float:
        """Return the cost of choosing a search, a depth, and that many features."""
        feature_set_count = max(math.comb(self.feature_count, depth), 1)
        return math.log(self.search_count * self.max_depth * feature_set_count)

    def compute_cost(self, rule: Rule) -> float:
        """Return −log of the prior of `rule`, which corrects its log p-value for the search."""
        costs = (self.variables[index].compute_cost(cells) for index, cells in rule.items())
        return self.compute_depth_cost(len(rule)) + sum(costs)

    def compute_mask(self, rule: Rule) -> Bools:
        """Return the (row_count,) mask of the rows that satisfy `rule`."""
        mask = np.ones(self.row_count, dtype=bool)
        for index, cells in rule.items():
            mask &= cells.take(self.variables[index].codes)
        return mask
