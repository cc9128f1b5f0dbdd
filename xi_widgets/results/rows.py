"""The Attributions tab: attribute a row's target, prediction and residual to the features."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from xi_widgets.core.attribution.cohort import MAX_AUTO_EXACT_FEATURES, compute_cohort_values
from xi_widgets.core.attribution.outcome import attribute_outcomes
from xi_widgets.core.attribution.similarity import Levels, compute_similarity_levels
from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.binning.joint import JointBlock
from xi_widgets.core.counting.backend import CountBackend
from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.core.counting.targets import RegressionTargets
from xi_widgets.results.attribution.attribution import format_cohort_endpoint_labels
from xi_widgets.results.attribution.waterfall import (
    Waterfall,
    format_step_label,
    select_top_features,
)
from xi_widgets.results.cell_tables import get_profile_class
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.row_search import describe_rows, search_rows
from xi_widgets.utils.arrays import Bools, Floats, Ints

OWN_OUTCOME_LABEL = "Its own outcome"

_similarity_cache: WeakKeyDictionary[CountBackend, list[Levels]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class RowExplanation:
    """One row's attributions. Sources are "data", "model" and "residual", if present.

    `cohort_rows` and `method` describe the model's cohort Shapley values, and are None without one.
    """

    row: int
    label: str
    summary: str
    quantities: dict[str, str]
    waterfalls: dict[str, Waterfall]
    values: pd.DataFrame
    cohort_rows: int | None
    method: str | None


def find_rows(
    context: AnalysisContext,
    order: str | None = None,
    query: str = "",
    max_rows: int = 20,
    mask: Bools | None = None,
) -> pd.DataFrame:
    """List the first `max_rows` rows whose label or class matches `query`, sorted by `order`.

    `order` is a key of `get_row_orders`. The columns are those of `describe_rows`.
    With `mask`, which covers the prepared rows, only its rows are listed.
    """
    inputs = context.dataset.inputs
    _require_memory_backend(context.dataset)
    return describe_rows(inputs, search_rows(context, order, query, max_rows, mask))


def explain_row(context: AnalysisContext, row: int) -> RowExplanation:
    """Attribute each source's value for the row at position `row` in the user's X.

    A prediction is a function of the features, and gets cohort Shapley values. The data and the
    residual hold noise, so they get `attribute_outcomes`, and a last step to the row's value.
    """
    dataset = context.dataset
    backend = _require_memory_backend(dataset)
    target = find_prepared_row(dataset, row)
    levels, weights = _get_similarity_levels(backend), backend.targets.weights
    descriptions, quantities = _select_quantities(context, target[0])
    if not all(np.isfinite(quantity).all() for quantity in quantities.values()):
        raise ValueError(
            "y is infinite in some rows, so it has no mean to explain a row from. "
            "Drop those rows or replace their values."
        )
    values: dict[str, Floats] = {}
    cohort_size, method = None, None
    if outcomes := {source: q for source, q in quantities.items() if source != "model"}:
        attributions = attribute_outcomes(
            levels, list(outcomes.values()), target[0], weights, context.dependence
        )
        values |= zip(outcomes, attributions, strict=True)
    if "model" in quantities:
        exact = backend.feature_count <= MAX_AUTO_EXACT_FEATURES
        result = compute_cohort_values(
            levels, quantities["model"][None], target, exact=exact, weights=weights
        )
        values["model"] = result.values[0, :, 0]
        cohort_size, method = int(result.cohort_sizes[0]), "exact" if exact else "igcs"
    top_features = select_top_features(np.abs(list(values.values())).sum(axis=0))
    labels = [
        _format_feature_label(dataset, backend, feature, target)
        for feature in top_features.tolist()
    ]
    has_outcome = "data" in quantities
    endpoint_labels = format_cohort_endpoint_labels(1 if has_outcome else cohort_size or 1)

    def build_waterfall(source: str) -> Waterfall:
        mean = float(np.average(quantities[source], weights=weights))
        steps = Waterfall.from_values(mean, values[source], top_features, labels, endpoint_labels)
        end = quantities[source][target[0]]
        return steps.append_step(OWN_OUTCOME_LABEL, end) if has_outcome else steps

    description = describe_rows(dataset.inputs, target).iloc[0]
    return RowExplanation(
        row=int(row),
        label=description["label"],
        summary=description["summary"],
        quantities=descriptions,
        waterfalls={source: build_waterfall(source) for source in quantities},
        values=pd.DataFrame(values, index=dataset.feature_names, columns=list(quantities)),
        cohort_rows=cohort_size,
        method=method,
    )


def _require_memory_backend(dataset: Dataset) -> MemoryBackend:
    dataset.backend.require_rows("Explaining single rows")
    assert isinstance(dataset.backend, MemoryBackend)
    return dataset.backend


def _get_similarity_levels(backend: MemoryBackend) -> list[Levels]:
    """Return the cached similarity levels. A feature group is similar within one joint cell."""
    if backend not in _similarity_cache:
        weights = backend.targets.weights
        blocks = [
            block.bin_jointly(DEFAULT_K, weights) if isinstance(block, JointBlock) else block
            for block in backend.blocks
        ]
        _similarity_cache[backend] = compute_similarity_levels(blocks, weights=weights)
    return _similarity_cache[backend]


def find_prepared_row(dataset: Dataset, row: Any) -> Ints:
    """Convert a position in the user's X to a one-element index array into the prepared rows."""
    _require_memory_backend(dataset)
    if isinstance(row, bool) or not isinstance(row, int | np.integer):
        raise TypeError(f"row must be an integer position in X; got {row!r}.")
    row_indices = dataset.inputs.row_indices
    matches = np.flatnonzero(row_indices == row)
    if not len(matches):
        raise ValueError(
            f"row={row} is not among the rows explained: it is outside X, or has no target or "
            f"no weight. Pass a position from {row_indices.min():,} to {row_indices.max():,}."
        )
    return matches[:1]


def _select_quantities(
    context: AnalysisContext, row: int
) -> tuple[dict[str, str], dict[str, Floats]]:
    """Return a description of each source's quantity, and its value in every row."""
    inputs = context.dataset.inputs
    targets = inputs.targets
    if isinstance(targets, RegressionTargets):
        name = inputs.target_name or "target"
        descriptions = {"data": f"{name}", "model": f"predicted {name}"}
        source_values = {"data": targets.true_values, "model": targets.predicted_values}
    else:
        class_labels = (
            targets.predicted_labels if targets.predicted_labels is not None else targets.y_true
        )
        assert class_labels is not None
        label = get_profile_class(context)
        if label is None:
            label = int(class_labels.values[row])
        name = f"{inputs.target_name or 'class'} = {inputs.classes[label]}"
        uses_probabilities = targets.proba is not None and context.settings.output == "proba"
        model_prefix = "probability of" if uses_probabilities else "share predicted"
        descriptions = {"data": f"share with {name}", "model": f"{model_prefix} {name}"}
        source_rows = {
            "data": targets.y_true,
            "model": targets.proba if uses_probabilities else targets.predicted_labels,
        }
        source_values = {
            source: (row_values.values == label).astype(float)
            if row_values.is_labels
            else row_values.values[:, label]
            for source, row_values in source_rows.items()
            if row_values is not None
        }
    available = {source: values for source, values in source_values.items() if values is not None}
    if len(available) == 2:
        residuals = available["data"] - available["model"]
        return descriptions | {"residual": "data − model"}, available | {"residual": residuals}
    return {source: descriptions[source] for source in available}, available


def _format_feature_label(
    dataset: Dataset, backend: MemoryBackend, feature: int, target: Ints
) -> str:
    """Return a waterfall label with the feature's value in row `target`; a group has no value."""
    name, block = dataset.feature_names[feature], backend.get_block(feature)
    if isinstance(block, JointBlock):
        return str(name)
    values, missing = block.take_rows(target).get_column(0)
    return format_step_label(name, None if missing[0] else dataset.decode(feature, values)[0])
