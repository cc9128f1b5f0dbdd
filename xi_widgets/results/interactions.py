"""Which of the leading pairs interact, as opposed to having effects that add up."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import pandas as pd

from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.associations import CodedFeature
from xi_widgets.core.stats.interactions import (
    MAX_TESTED_FEATURES,
    Response,
    compute_interaction_tests,
    find_leading_features,
)
from xi_widgets.core.stats.selection.terms import MAX_CATEGORIES, MainTerm
from xi_widgets.results.cell_tables import get_value_statistic
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.design_effects import ClassStatistic
from xi_widgets.results.sampled_cells import SampledCells
from xi_widgets.results.scores import rank_features
from xi_widgets.utils.arrays import Floats, Ints

MAX_ROWS = 20_000

# The top-ranked features are in the additive model even if none of their pairs is tested.
_COVARIATE_COUNT = 8
_MAX_CLASS_PAIRS = 10


def compute_interactions(context: AnalysisContext, first: Ints, second: Ints) -> Floats:
    """Return (2, pair_count): the strength and the p-value of each pair's interaction.

    Only the pairs among the `MAX_TESTED_FEATURES` leading features are tested. Others get NaN.
    """
    leading = find_leading_features(first, second)[:MAX_TESTED_FEATURES]
    is_tested = np.isin(first, leading) & np.isin(second, leading)
    results = np.where(is_tested, [[0.0], [1.0]], np.nan)
    features = pd.unique(
        np.array([*context.settings.given, *rank_features(context)[:_COVARIATE_COUNT], *leading])
    )
    features = features[~context.find_pooled_features()[features]]
    sample = SampledCells.from_context(context, features, PRESET_K_VALUES[-1], MAX_ROWS)
    responses = list(_iterate_responses(context, sample.targets))
    for rows, response in responses:
        coded = {f: _limit_categories(c).take_rows(rows) for f, c in sample.features.items()}
        terms = {
            feature: MainTerm.from_feature(feature, cells, response.weights * response.trials)
            for feature, cells in coded.items()
            if cells.cell_count > 1
        }
        indices = np.flatnonzero(
            is_tested & np.isin(first, list(terms)) & np.isin(second, list(terms))
        )
        pairs = list(zip(first[indices].tolist(), second[indices].tolist(), strict=True))
        if pairs:
            strengths, p_values, _ = np.transpose(compute_interaction_tests(response, terms, pairs))
            results[0, indices] = np.maximum(results[0, indices], strengths)
            results[1, indices] = np.minimum(results[1, indices], p_values * len(responses))
    return results


def _limit_categories(feature: CodedFeature) -> CodedFeature:
    """Pool the smallest categories, so that at most `MAX_CATEGORIES` cells remain."""
    if feature.is_ordered or feature.cell_count <= MAX_CATEGORIES:
        return feature
    size_ranks = np.argsort(np.argsort(-np.bincount(feature.codes), stable=True))
    codes = np.minimum(size_ranks, MAX_CATEGORIES - 1)[feature.codes]
    return replace(feature, codes=codes, cell_count=MAX_CATEGORIES, has_missing=False)


def _iterate_responses(
    context: AnalysisContext, targets: Targets
) -> Iterator[tuple[Ints, Response]]:
    """Yield the rows and values of a numeric target, or of each pair of the largest classes.

    Under an additive multinomial model, the log-odds of any two classes are additive. Those of
    one class against the rest are not.
    """
    source, buckets = context.sources[0], targets.dependence.buckets
    weights = np.ones(targets.row_count) if targets.weights is None else targets.weights
    if buckets is not None and targets.dependence.kind is DependenceKind.SERIAL:
        # Adjacent blocks of a series are correlated, and longer ones less so.
        buckets = buckets // 2

    def build_response(rows: Ints, values: Floats, trials: Floats) -> tuple[Ints, Response]:
        row_buckets = None if buckets is None else np.unique_inverse(buckets[rows])[1]
        row_weights = weights[rows] / weights[rows].mean()
        return rows, Response(values, row_weights, trials, row_buckets, not context.task.is_numeric)

    if context.task.is_numeric:
        numbers = get_value_statistic(source)(targets).values[:, 0].astype(np.float64)
        rows = np.flatnonzero(np.isfinite(numbers))
        if len(rows) and np.ptp(numbers[rows]):
            values = numbers[rows] / np.abs(numbers[rows]).max()
            values -= np.average(values, weights=weights[rows])
            values /= np.sqrt(np.average(values**2, weights=weights[rows]))
            yield build_response(rows, values, np.ones(len(rows)))
        return
    classes = ClassStatistic(context.get_statistic(source), context.settings.label)(targets)
    totals = classes.compute_totals()
    largest = np.argsort(-totals, stable=True)[: np.count_nonzero(totals)]
    for pair in islice(combinations(largest, 2), _MAX_CLASS_PAIRS):
        shares = np.array([classes.to_one_vs_rest(int(c)).to_vectors()[:, 0] for c in pair])
        trials = shares.sum(axis=0)
        rows = np.flatnonzero(trials)
        yield build_response(rows, shares[1, rows] / trials[rows], trials[rows])
