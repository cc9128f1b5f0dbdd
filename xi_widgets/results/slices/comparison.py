"""The slices in which one of two models beats the other, on the same rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.core.stats.slices.causes import compute_mean
from xi_widgets.core.stats.slices.evidence import get_units
from xi_widgets.inputs.metric_options import check_metric_sources, check_threshold
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.results.paired_metrics import have_same_rows
from xi_widgets.results.slices.result import (
    Slices,
    find_analyzed_rows,
    format_search_notes,
    tabulate_slices,
)
from xi_widgets.results.slices.search import (
    check_max_depth,
    check_slice_metric,
    search_context,
    ungroup_features,
)
from xi_widgets.utils.arrays import Bools


def compare_slices(
    contexts: Mapping[Hashable, AnalysisContext],
    metric_name: Any,
    max_depth: Any,
    threshold: Any,
    disclosure: Disclosure = FULL_DISCLOSURE,
    published_masks: Sequence[Bools] = (),
) -> Slices:
    """Return the slices in which one of the two models in `contexts` beats the other.

    They are limited to what `disclosure` permits beside the slices of `published_masks`.
    """
    names, (first, second) = list(contexts), _check_contexts(contexts)
    inputs = [
        MetricInputs.from_targets(
            each.targets, first.settings.label, check_threshold(threshold, each.targets)
        )
        for each in (first, second)
    ]
    if inputs[0].quantile != inputs[1].quantile:  # Their pinball losses are not comparable.
        inputs = [replace(each, quantile=None) for each in inputs]
    metric, _ = (check_slice_metric(metric_name, each) for each in inputs)
    assert metric.compute_terms is not None
    terms = [metric.compute_terms(each) for each in inputs]
    if metric.higher_is_better is None or not np.array_equal(terms[0][1], terms[1][1]):
        cause = (
            "has no better direction"
            if metric.higher_is_better is None
            else "averages over different rows for each model"
        )
        raise ValueError(
            f"metric={metric.name!r} {cause}, so it cannot rank two models row by row. Omit metric."
        )
    dependence = second.dependence if first.dependence.is_independent else first.dependence
    context = ungroup_features(first)
    # Positive where the first model is better.
    advantages = (terms[0][0] - terms[1][0]) * (1 if metric.higher_is_better else -1)
    result = search_context(
        context,
        advantages,
        terms[0][1] > 0,
        get_units(dependence),
        directions=(1, -1),
        is_signed=True,
        max_depth=check_max_depth(max_depth),
        disclosure=disclosure,
    )
    weights = inputs[0].ones if inputs[0].weights is None else inputs[0].weights

    def compute_values(row_weights: Any) -> Any:
        return metric.transform(np.array([compute_mean(each, row_weights) for each in terms]))

    values = {
        each: compute_values(weights * each.mask)[:: each.direction] for each in result.slices
    }
    slices = sorted(values, key=lambda each: -np.ptp(values[each]))
    masks, offset = [*published_masks, *(each.mask for each in slices)], len(published_masks)
    allowed = disclosure.select_slices(context.dataset, masks, terms[0][1] > 0)
    slices = [slices[index - offset] for index in allowed if index >= offset]
    winner_values, loser_values = np.array([values[each] for each in slices]).reshape(-1, 2).T
    columns = {
        "winner": pd.Series([names[each.direction < 0] for each in slices], dtype=object),
        "loser": pd.Series([names[each.direction > 0] for each in slices], dtype=object),
        "value": winner_values,
        "loser_value": loser_values,
        "p_value": np.array([each.p_value for each in slices]),
    }
    number_format = ".1%" if metric.is_proportion else ".4g"
    overall = " and ".join(
        f"{value:{number_format}} for {name}"
        for name, value in zip(names, compute_values(weights), strict=True)
    )
    notes = [f"On all rows, the {metric.title} is {overall}."]
    if not slices:
        notes.append("No slice has a significantly larger lead for either model.")
    notes += format_search_notes(context, context.row_count)
    title = f"Slices where one model has the better {metric.title}"
    table = tabulate_slices(context, slices, columns)
    return Slices(
        table,
        metric.name,
        title,
        tuple(notes),
        replace(result, slices=slices, cells={}),
        find_analyzed_rows(context),
    )


def _check_contexts(contexts: Mapping[Hashable, AnalysisContext]) -> list[AnalysisContext]:
    """Return the contexts, or raise ValueError unless they are two models of the same rows."""
    if len(contexts) != 2:
        raise ValueError(
            f"find_slices() compares two models; this comparison has {len(contexts)} "
            "explanations. Pass two of them to compare()."
        )
    for name, context in contexts.items():
        check_metric_sources(context.targets, f"find_slices() of {name!r}")
        context.backend.require_rows("Comparing two models row by row")
    if not have_same_rows(*contexts.values()):
        first, second = contexts
        raise ValueError(
            f"find_slices() needs both models on the same rows, but {first!r} and {second!r} "
            "differ in their index, y or sample_weight. Explain both on one test set, or call "
            "find_slices() on each explanation."
        )
    return list(contexts.values())
