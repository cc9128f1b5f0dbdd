"""p-values and q-values by feature."""

import numpy as np
import pandas as pd

from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.core.stats.design_effect import compute_design_effect
from xi_widgets.core.stats.permutation_tests import (
    StratumTable,
    compute_permutation_p_values,
    compute_q_values,
)
from xi_widgets.core.stats.standardization import StandardizedTarget, standardize_target
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.design_effects import get_design_effects
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.sampling_models import SquaredStatistic, get_stratum_tables
from xi_widgets.results.scores import rank_features
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats
lazy from xi_widgets.charts.uncertainty import build_significance_chart
lazy from xi_widgets.results.gap import compute_gap_p_values


def build_significance_frame(context: AnalysisContext) -> ChartedFrame:
    """Return the p-values and q-values of each source and of the gap test, in ranking order."""
    p_values_by_test: dict[str, Floats] = {
        source: compute_source_p_values(context, source) for source in context.sources
    }
    if context.has_both_sources:
        p_values_by_test["gap"] = compute_gap_p_values(context)
    order = rank_features(context)
    columns = {}
    for name, p_values in p_values_by_test.items():
        columns[f"{name}_p"] = p_values[order]
        columns[f"{name}_q"] = compute_q_values(p_values)[order]
    frame = pd.DataFrame(columns, index=context.feature_names[order].rename("feature"))
    return ChartedFrame.from_frame(frame, lambda table: build_significance_chart(table))


@cache_result(depends_on=("k", "label", "output", "given"))
def compute_source_p_values(context: AnalysisContext, source: Source) -> Floats:
    """Return each feature's permutation p-value, permuting within strata if features are given.

    On dependent rows it is the larger of that, which holds on sparse tables, and the buckets' test.
    """
    if (equivalent := context.merge_equivalent_k()).settings.k != context.settings.k:
        return compute_source_p_values(equivalent, source)
    p_values = compute_independent_p_values(context, source)
    if context.dependence.is_independent:
        return p_values
    return np.maximum(p_values, get_design_effects(context, source).p_values)


def compute_independent_p_values(context: AnalysisContext, source: Source) -> Floats:
    """Return the permutation p-values that would hold if the rows were independent."""
    context, tables = context.pool_identifiers(), []
    design_effects = _compute_weight_design_effects(context)
    for stratum, design_effect in zip(context.get_strata(), design_effects, strict=True):
        target = (
            _standardize_null(context, stratum.get_null(source))
            if context.settings.given
            else _get_standardized_target(context, source)
        )
        table = stratum.get_table(source)
        tables.append(
            StratumTable(stratum.offsets, stratum.row_counts, table, target, design_effect)
        )
    return compute_permutation_p_values(tables)


@cache_result(depends_on=("label", "output"))
def _get_standardized_target(context: AnalysisContext, source: Source) -> StandardizedTarget:
    """Return the source's standardized row values over all rows, shared by every feature and K."""
    return _standardize_null(context, context.get_null(source))


def _standardize_null(context: AnalysisContext, null: PermutationNull) -> StandardizedTarget:
    """Return the row values of `null`, standardized for the permutation test."""
    ordered = context.task.is_numeric
    return standardize_target(null.row_values, null.totals, null.row_count, ordered=ordered)


def _compute_weight_design_effects(context: AnalysisContext) -> list[Floats | float]:
    """Return, per stratum, the variance inflation due to weights that depend on the feature."""
    if context.targets.weights is None:
        return [1.0] * len(context.get_strata())
    label_context = context.replace_settings(label=None, output="label")
    source, strata = context.sources[0], label_context.get_strata()
    ordered = context.task.is_numeric
    factors: list[Floats | float] = []
    squares = get_stratum_tables(
        label_context, SquaredStatistic(label_context.get_statistic(source))
    )
    for stratum, squared_table in zip(strata, squares, strict=True):
        null, table = stratum.get_null(source), stratum.get_table(source)
        factors.append(
            compute_design_effect(
                null.row_values,
                stratum.offsets,
                stratum.row_counts,
                table,
                squared_table,
                ordered=ordered,
            )
        )
    return factors
