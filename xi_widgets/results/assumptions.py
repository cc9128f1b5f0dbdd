"""The assumed dependence between rows: its description, its alternatives, and changing it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from xi_widgets.core.dependence import DependenceKind
from xi_widgets.inputs.dependence.sample import SampledColumn, describe_features
from xi_widgets.inputs.dependence.spec import INDEPENDENT_SPEC, DependenceSpec
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
lazy from xi_widgets.dask_backend.backend import DaskBackend
lazy from xi_widgets.dask_backend.dependence import apply_dask_dependence
lazy from xi_widgets.results.prefetch import create_prefetch_plan

_MAX_KEY_COLUMNS = 200


def format_dependence(spec: DependenceSpec) -> str:
    """Return a phrase such as "independent rows" or "clusters by customer (recognised)"."""
    if spec.source is None:
        return "independent rows"
    if spec.source == "whole_row":
        text = "clusters of copied rows"
    elif spec.source == "row_order":
        text = "serial in row order"
    elif spec.name is None and spec.source == "argument":
        text = f"{spec.kind} as declared"
    else:
        text = f"{spec.kind} by {'the index' if spec.name is None else spec.name}"
    return f"{text} (recognised)" if spec.is_recognized else text


def list_dependence_specs(dataset: Dataset) -> list[DependenceSpec]:
    """Return the dataset's current dependence, then the alternatives for `assume_dependence`."""
    table, current_spec = dataset.inputs.table, dataset.inputs.dependence_spec
    columns = describe_features(table, np.arange(min(len(table.names), _MAX_KEY_COLUMNS)))
    if not isinstance(table.index, pd.RangeIndex):
        levels = map(table.index.get_level_values, range(table.index.nlevels))
        columns[:0] = [
            SampledColumn(
                "index", level.name, "date" if level.dtype.kind == "M" else "numeric", None, i
            )
            for i, level in enumerate(levels)
        ]
    specs = [
        current_spec,
        INDEPENDENT_SPEC,
        DependenceSpec(DependenceKind.SERIAL, "row_order"),
        *(column.build_spec(DependenceKind.SERIAL) for column in columns if column.is_time),
        *(column.build_spec(DependenceKind.CLUSTERS) for column in columns),
    ]
    return list(dict.fromkeys(specs))


def assume_dependence(context: AnalysisContext, spec: DependenceSpec) -> AnalysisContext:
    """Return `context` with the same features and predictions, under `spec`."""
    dataset, backend = context.dataset, context.backend
    if spec == dataset.inputs.dependence_spec:
        return context
    if backend.has_rows:
        inputs = dataset.inputs.apply_dependence(spec)
        dataset = Dataset.from_inputs(inputs, dataset.seed, dataset.feature_groups)
    else:
        assert isinstance(backend, DaskBackend)
        dataset = Dataset.from_backend(
            *apply_dask_dependence(dataset.inputs, backend, spec), dataset.seed
        )
    if reference := context.dataset.reference:
        dataset = replace(dataset, reference=replace(reference, assumed_spec=spec))
    changed = replace(context, dataset=dataset)
    dataset.backend.prefetch(changed.settings.k, lambda: create_prefetch_plan(changed))
    return changed
