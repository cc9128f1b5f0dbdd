"""The slices in which one model does worst, with the cause of each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.stats.metrics import BIAS, METRICS, MetricInputs
from xi_widgets.core.stats.slices.causes import (
    compute_mean,
    is_model_error,
    measure_predictable_error,
    measure_unexpected_loss,
)
from xi_widgets.core.stats.slices.evidence import get_units
from xi_widgets.core.stats.slices.quantile_causes import measure_quantile_error
from xi_widgets.core.stats.slices.space import GROUP_COUNT
from xi_widgets.inputs.metric_options import check_metric_sources, check_threshold
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.results.slices.result import (
    Slices,
    find_analyzed_rows,
    format_search_notes,
    tabulate_slices,
)
from xi_widgets.results.slices.search import (
    DescribedSlice,
    SearchResult,
    check_max_depth,
    check_slice_metric,
    get_sample_targets,
    search_context,
    ungroup_features,
)
from xi_widgets.utils.arrays import Bools, Ints

MODEL_ERROR, UNCERTAIN = "model_error", "uncertain"


def find_slices(
    context: AnalysisContext,
    metric: Any = None,
    max_depth: Any = 2,
    threshold: Any = None,
    disclosure: Disclosure = FULL_DISCLOSURE,
) -> Slices:
    """Return the slices in which the model does worst, limited to what `disclosure` permits."""
    check_metric_sources(context.targets, "find_slices()")
    threshold = check_threshold(threshold, context.targets)
    inputs = MetricInputs.from_targets(context.targets, context.settings.label, threshold)
    metric_name = check_slice_metric(metric, inputs).name
    slices = _compute_slices(
        context, metric_name, check_max_depth(max_depth), threshold, disclosure
    )
    return replace(slices, table=slices.table.copy())


@cache_result(depends_on=("label",))
def _compute_slices(
    context: AnalysisContext,
    metric_name: str,
    max_depth: int,
    threshold: float | None,
    disclosure: Disclosure,
) -> Slices:
    """Search for slices with validated arguments, and tabulate their metric and cause."""
    grouped, context, metric = context, ungroup_features(context), METRICS[metric_name]
    targets = get_sample_targets(context)
    inputs = MetricInputs.from_targets(targets, context.settings.label, threshold)
    assert metric.compute_terms is not None
    terms, units = metric.compute_terms(inputs), get_units(targets.dependence)
    weights = inputs.ones if inputs.weights is None else inputs.weights
    overall, is_included = compute_mean(terms, weights), terms[1] > 0
    result = search_context(
        context,
        terms[0],
        is_included,
        units,
        directions={None: (1, -1), True: (-1,), False: (1,)}[metric.higher_is_better],
        is_signed=metric is BIAS,
        max_depth=max_depth,
        disclosure=disclosure,
    )
    means = {each: compute_mean(terms, weights * each.mask) for each in result.slices}
    excesses = {each: each.direction * (mean - overall) for each, mean in means.items()}
    # The search clips outliers, and these can leave a slice's own mean below the overall one.
    slices = sorted((each for each in means if excesses[each] > 0), key=lambda s: -excesses[s])
    allowed = disclosure.select_slices(context.dataset, [s.mask for s in slices], is_included)
    slices = [slices[index] for index in allowed]

    expected_terms = None
    if slices and metric.compute_expected_terms and metric.can_compute_expectation(inputs):
        expected_terms = metric.compute_expected_terms(inputs)

    def find_cause(described: DescribedSlice) -> str | None:
        if metric is BIAS and inputs.quantile is None:
            return MODEL_ERROR
        mask = described.mask
        if inputs.quantile is not None:
            groupings = group_slice_rows(result, mask)
            share, evidence = measure_quantile_error(inputs, mask, units, groupings)
            return MODEL_ERROR if is_model_error(share, evidence - described.cost) else UNCERTAIN
        if expected_terms is None or metric.higher_is_better is None:
            return None
        share, evidence = (
            measure_predictable_error(
                inputs.errors, weights, mask, units, group_slice_rows(result, mask)
            )
            if inputs.task.is_numeric
            else measure_unexpected_loss(terms, expected_terms, weights, mask, units)
        )
        return MODEL_ERROR if is_model_error(share, evidence - described.cost) else UNCERTAIN

    expected = [
        compute_mean(expected_terms, weights * each.mask) if expected_terms else np.nan
        for each in slices
    ]
    columns = {
        "value": metric.transform(np.array([means[each] for each in slices])),
        "overall": metric.transform(np.full(len(slices), overall)),
        "expected": metric.transform(np.array(expected)),
        "p_value": np.array([each.p_value for each in slices]),
        "cause": pd.Series([find_cause(each) for each in slices], dtype="str"),
    }
    notes = format_search_notes(context, targets.row_count)
    comparative = {None: "different", True: "lower", False: "higher"}[metric.higher_is_better]
    # An export searches coarser cells, so it can also miss a slice without withholding one.
    if not slices and (
        disclosure is not FULL_DISCLOSURE
        and find_slices(grouped, metric_name, max_depth, threshold)
    ):
        notes.insert(0, "The model does worse in some slices, which this page omits for privacy.")
    elif not slices:
        notes.insert(0, f"In no slice is the {metric.title} {comparative} beyond chance.")
    elif expected_terms is None:
        notes.append("To tell a hard slice from a model error, pass the model's probabilities.")
    title = f"Slices with a {comparative} {metric.title}"
    table = tabulate_slices(context, slices, columns)
    return Slices(
        table,
        metric.name,
        title,
        tuple(notes),
        replace(result, slices=slices),
        find_analyzed_rows(context),
    )


def group_slice_rows(result: SearchResult, mask: Bools) -> Iterator[Ints]:
    """Yield, for each searched feature, a group code for each row of `mask`.

    A group is a run of adjacent cells, and a feature has at most `GROUP_COUNT` groups.
    """
    rows = np.flatnonzero(mask)
    for cells in result.cells.values():
        cell_count = len(cells.is_nameable)
        yield cells.codes[rows].astype(np.intp) * min(cell_count, GROUP_COUNT) // cell_count
