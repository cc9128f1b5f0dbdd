"""Detects a large slice in which the model is wrong, beyond what recalibration would correct."""

import math

import numpy as np

from xi_widgets.core.stats.metrics import ERROR_RATE, MetricInputs
from xi_widgets.core.stats.slices.causes import (
    MIN_FAULT_SHARE,
    compute_recalibrated_errors,
    measure_predictable_error,
    measure_unexpected_loss,
)
from xi_widgets.core.stats.slices.evidence import get_units
from xi_widgets.core.stats.slices.quantile_causes import measure_quantile_error
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.model_evidence import ErrorSlice
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.slices.model import MODEL_ERROR, find_slices, group_slice_rows
from xi_widgets.results.slices.search import get_sample_targets


def detect_error_slice(context: AnalysisContext, *, has_drift: bool) -> list[Finding]:
    """Report the `model_error` slice that accounts for the most loss, if it is large."""
    row_count, max_row_count = context.row_count, THRESHOLDS.max_slice_search_rows
    if context.backend.has_rows and row_count > max_row_count:
        rows = np.random.default_rng(context.seed).choice(row_count, max_row_count, replace=False)
        context = AnalysisContext(context.dataset.take_rows(np.sort(rows)), context.settings)
    slices = find_slices(context)
    table = slices.table[slices.table["cause"] == MODEL_ERROR]
    if table.empty:
        return []
    targets = get_sample_targets(context)
    inputs, units = MetricInputs.from_targets(targets), get_units(targets.dependence)
    weights = inputs.ones if inputs.weights is None else inputs.weights
    errors = compute_recalibrated_errors(inputs)
    candidates: list[tuple[float, ErrorSlice]] = []
    for index, row in zip(table.index, table.to_dict("records"), strict=True):
        described = slices.search_result.slices[index]
        mask = described.mask
        if inputs.quantile is not None:
            groupings = group_slice_rows(slices.search_result, mask)
            share, evidence = measure_quantile_error(inputs, mask, units, groupings)
        elif inputs.task.is_numeric:
            groupings = group_slice_rows(slices.search_result, mask)
            share, evidence = measure_predictable_error(errors, weights, mask, units, groupings)
        else:
            assert ERROR_RATE.compute_terms is not None
            terms = ERROR_RATE.compute_terms(inputs)
            expected_terms = terms[0] - errors, terms[1]
            share, evidence = measure_unexpected_loss(terms, expected_terms, weights, mask, units)
        excess_share = np.average(mask, weights=weights) * (row["value"] / row["overall"] - 1)
        loss_share = float(excess_share * min(share, 1))
        if (
            share >= MIN_FAULT_SHARE
            and loss_share >= THRESHOLDS.min_slice_loss_share
            and evidence - described.cost >= -math.log(THRESHOLDS.significance_level)
        ):
            error_slice = ErrorSlice(
                described.conditions,
                round(mask.mean() * row_count),
                len(mask) < row_count,
                row["value"],
                row["overall"],
                row["expected"],
                has_drift,
            )
            candidates.append((loss_share, error_slice))
    if not candidates:
        return []
    return [Finding(MODEL_ERROR, None, max(candidates, key=lambda each: each[0])[1])]
