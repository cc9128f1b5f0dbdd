"""The shift of each column: ξ against the table that a row comes from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.core.counting.targets import ClassificationTargets, Targets
from xi_widgets.core.dependence import INDEPENDENT, Dependence, DependenceKind
from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE, compute_q_values
from xi_widgets.core.stats.total_variation import compute_chance_factors
from xi_widgets.core.stats.value_range import sum_out_of_range
from xi_widgets.inputs.prepare import PreparedInputs
from xi_widgets.inputs.tables.table import Table
from xi_widgets.results.cell_names import format_cell_names
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.drift.sides import ROLES, DriftSide
from xi_widgets.results.scores import compute_xi_and_chance, get_cell_sizes
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Bools, Floats, Ints, sum_groups
from xi_widgets.utils.parallel import map_threads

# The smallest shift that is marked: that of a normal mean moved by 1/8 of a standard deviation.
MIN_SHIFT = 0.05


@dataclass(frozen=True, eq=False)
class ColumnShifts:
    """The shifts of a stacked table's columns.

    The classes of `context` are "reference" and "current". `known_label_counts` gives, by column,
    the number of leading labels that occur in the reference even if its sample lacks them.
    """

    context: AnalysisContext
    reference_count: int
    known_label_counts: Ints

    @classmethod
    def from_table(
        cls,
        table: Table,
        sides: tuple[DriftSide, DriftSide],
        k: int,
        known_label_counts: Ints | None = None,
    ) -> Self:
        """Measure the shifts of `table`, which has the rows of both `sides` in their order."""
        inputs = PreparedInputs(
            table,
            _build_targets(sides),
            ROLES,
            range(table.row_count),
            target_name="table",
            original_row_count=table.row_count,
        )
        dataset = Dataset.from_inputs(inputs, sides[1].dataset.seed)
        if known_label_counts is None:
            known_label_counts = np.zeros(len(table.names), dtype=np.intp)
        context = AnalysisContext.from_arguments(dataset, k, "l1", None, None)
        return cls(context, sides[0].inputs.table.row_count, known_label_counts)

    @cached_property
    def shares(self) -> Floats:
        """The (cell_count, 2) shares of the reference's and the current weight in each cell."""
        totals = self.context.get_null(Source.DATA).totals
        return np.asarray(self.context.get_table(Source.DATA) / totals)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The columns of `Drift.table` that need no model, in the order of the features."""
        context, cells = self.context, self.context.cells
        shifts, chance = self._compute_shifts()
        q_values = compute_q_values(compute_source_p_values(context, Source.DATA))
        missing = sum_groups(self.shares * cells.is_missing[:, None], cells.offsets)
        new_categories, out_of_range = self._find_new_values()
        columns = {
            "shift": shifts,
            "q_value": q_values,
            "drifted": (q_values < FALSE_DISCOVERY_RATE) & (shifts >= MIN_SHIFT),
            "out_of_range": out_of_range,
            "new_categories": pd.Series(new_categories, dtype=object).to_numpy(),
            "missing_reference": missing[:, 0],
            "missing_current": missing[:, 1],
            "chance": chance,
        }
        return pd.DataFrame(columns, context.feature_names.rename("feature"))

    def build_profile(self, feature: int) -> pd.DataFrame:
        """Return the two distributions over the cells of one feature."""
        context = self.context
        cells = context.cells.get_slice(feature)
        reference, current = self.shares[cells].T
        names = format_cell_names(context.dataset, context.settings.k, feature)
        columns = {
            "reference": reference,
            "current": current,
            "difference": current - reference,
            "row_count": context.cells.row_counts[cells],
        }
        return pd.DataFrame(columns, pd.Index(names, name="cell"))

    def _compute_shifts(self) -> tuple[Floats, Floats]:
        """Return each feature's shift, and the sampling bias that was removed from its distance.

        The bias is that of independent rows; dependence changes only the tests.
        """
        context = self.context
        null, separation = context.get_null(Source.DATA), context.settings.separation
        table, (sizes,) = context.get_table(Source.DATA), get_cell_sizes(context, Source.DATA)
        xi, chance = compute_xi_and_chance(table, sizes, null, separation)
        factors = compute_chance_factors(table, sizes.row_counts, null)
        terms = null.compute_chance(separation, sizes.row_counts)
        bias = np.minimum(chance + sum_groups(terms * (factors - 1), sizes.offsets), xi)
        ceiling = separation.compute_ceiling(null.class_distribution)
        return (xi - bias) / ceiling, bias / ceiling

    def _find_new_values(self) -> tuple[list[tuple[Any, ...]], Floats]:
        """Return each feature's new categories, most frequent first, and its share out of range."""
        dataset, cells = self.context.dataset, self.context.cells
        weights = self.context.targets.weights
        weights = None if weights is None else weights[self.reference_count :]
        sums = map_threads(
            lambda block: (
                np.zeros(block.feature_count)
                if block.categorical
                else sum_out_of_range(block, self.reference_count, weights)
            ),
            dataset.inputs.table.blocks,
            "Comparing ranges",
        )
        out_of_range = np.concatenate(sums) / self.context.get_null(Source.DATA).totals[1]
        categories: list[tuple[Any, ...]] = [()] * len(out_of_range)
        is_new: Bools = (self.shares[:, 0] == 0) & ~cells.is_missing
        has_new = sum_groups(is_new.astype(np.float64), cells.offsets) > 0
        has_categories = (dataset.kinds == "categorical") & ~dataset.is_text
        for feature in np.flatnonzero(has_new & has_categories).tolist():
            feature_slice, codes = cells.get_slice(feature), cells.get_bounds(feature)[0]
            is_known = (codes >= 0) & (codes < self.known_label_counts[feature])
            indices = np.flatnonzero(is_new[feature_slice] & ~is_known)
            shares = self.shares[feature_slice][indices, 1]
            order = indices[np.argsort(-shares, stable=True)]
            categories[feature] = tuple(dataset.decode(feature, codes[order]))
            out_of_range[feature] = shares.sum()
        return categories, np.clip(out_of_range, 0, 1)


def _build_targets(sides: tuple[DriftSide, DriftSide]) -> Targets:
    """Return each row's table as its class. Weights have mean 1 within each table."""
    row_counts = [side.inputs.table.row_count for side in sides]
    is_weighted = any(side.inputs.targets.weights is not None for side in sides)
    weights = np.concatenate([side.weights for side in sides]) if is_weighted else None
    labels = np.arange(2, dtype=np.uint8).repeat(row_counts)
    targets = ClassificationTargets.from_arrays(2, labels, None, None, weights)
    dependence = _stack_dependence([side.inputs.targets for side in sides])
    return ClassificationTargets(targets.y_true, None, None, targets.weights, dependence=dependence)


def _stack_dependence(parts: list[Targets]) -> Dependence:
    """Return clusters that keep each table's dependent rows together.

    Serial tests compare rows within a block of time, where the table never varies. Blocks of time
    are therefore clusters here. Cluster i holds bucket i of both tables, which is valid whether
    the tables share their clusters and periods or not.
    """
    if all(part.dependence.is_independent for part in parts):
        return INDEPENDENT
    codes: list[Ints] = []
    for part in parts:
        buckets, kind = part.dependence.buckets, part.dependence.kind
        if buckets is None:
            codes.append(np.arange(part.row_count))
        else:
            codes.append(buckets // 2 if kind is DependenceKind.SERIAL else buckets)
    return Dependence.from_cluster_codes(np.concatenate(codes).astype(np.int64))
