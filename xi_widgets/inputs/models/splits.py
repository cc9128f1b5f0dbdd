"""Split statistics of a tree model, traced through its pipeline to the input columns."""

import copy
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.pipelines import unwrap_model
from xi_widgets.utils.arrays import Array, Floats, Ints

_MARKER = "\x1f{}\x1f"
_MARKER_PATTERN = re.compile(_MARKER.format(r"(\d+)"))


def compute_input_splits(adapter: ModelAdapter, feature_count: int) -> Floats | str:
    """Split count and total gain for each input column, or the reason that there are none."""
    statistics = adapter.compute_split_statistics()
    if statistics is None:
        return adapter.missing_splits_reason
    sources = _trace_steps(adapter.transformers, list(range(feature_count)))
    if sources is None or len(sources) != len(statistics):
        return "the columns that the trees see cannot be traced to single columns of X"
    return sum_by_column(np.array(sources), statistics, feature_count)


def sum_by_column(columns: Ints, statistics: Array, feature_count: int) -> Floats:
    """Sum rows of (split count, gain) `statistics` by `columns`, giving (feature_count, 2)."""
    total = np.zeros((feature_count, 2))
    np.add.at(total, columns, statistics)
    return total


def _trace_steps(steps: Sequence[Any], sources: list[int]) -> list[int] | None:
    """The source column of each output of `steps`, given that of each input.

    None if an output has no single source.
    """
    for step in steps:
        # A resampler has no `transform`, and is skipped at prediction time.
        if hasattr(step, "transform"):
            if (outputs := _trace_step(step, sources)) is None:
                return None
            sources = outputs
    return sources


def _trace_step(step: Any, sources: list[int]) -> list[int] | None:
    """Return the source column of each output of `step`, or None if that is unknown."""
    if hasattr(step, "_transformer_to_input_indices"):
        branches = [
            (transformer, [sources[index] for index in step._transformer_to_input_indices[name]])
            for name, transformer, _ in step.transformers_
        ]
    elif hasattr(step, "transformer_list"):
        branches = [(transformer, sources) for _, transformer in step.transformer_list]
    else:
        return _trace_output_names(step, sources)
    outputs: list[int] = []
    for transformer, inputs in branches:
        if inputs and transformer != "drop":
            branch = unwrap_model(transformer)
            if (traced := _trace_steps([*branch.transformers, branch.estimator], inputs)) is None:
                return None
            outputs += traced
    return outputs


def _trace_output_names(step: Any, sources: list[int]) -> list[int] | None:
    """Pass a unique marker as each input name, and find the markers in the output names.

    Real names are ambiguous: "a_b" may be a column, or category "b" of column "a".
    """
    unnamed_step = copy.copy(step)
    fitted_names = vars(unnamed_step).pop("feature_names_in_", ())
    markers = [_MARKER.format(source) for source in sources]
    try:
        output_names = unnamed_step.get_feature_names_out(markers)
    except AttributeError, TypeError, ValueError:
        return None
    # A custom transformer may ignore the argument and return the names that it was fitted on.
    markers_by_name = dict(zip(fitted_names, markers, strict=False))
    matches = [
        set(_MARKER_PATTERN.findall(markers_by_name.get(name, str(name)))) for name in output_names
    ]
    if any(len(match) != 1 for match in matches):
        return None
    return [int(match.pop()) for match in matches]
