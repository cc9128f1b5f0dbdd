"""Serialise charts and their datasets for the page."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.charts.parts import Columns
from xi_widgets.charts.templates import ChartBuilder, get_template
from xi_widgets.utils.arrays import Array
from xi_widgets.widgets.messages import Figure, PanelResponse, VegaLiteSpec

# The page keeps each `state_` parameter equal to that entry of its state.
_STATE_KEYS = ("feature", "k")
IS_SELECTED = "datum.feature === state_feature"
_SIGNIFICANT_DIGITS = 5
# In a narrow container, names are truncated so that the ranking keeps 125 pixels of bars beside its
# 100 of values. The page sets `container_width`; Vega's containerSize() is 0 while hidden.
MAX_GUTTER = "max(100, container_width - 225)"


def build_figure(
    chart: str, name: str, selection_keys: Iterable[str] = (), **rows: Columns | pd.DataFrame
) -> Figure:
    """Return a figure of the chart that a panel declares as `chart`.

    `name` is its accessible label, and `rows` are the datasets, named as the chart builder's
    parameters. A click copies the mark's `selection_keys` fields into the state.
    """
    data = {
        dataset: {str(field): _to_json_values(values) for field, values in columns.items()}
        for dataset, columns in rows.items()
    }
    return {"chart": chart, "name": name, "selectionKeys": list(selection_keys), "data": data}


def build_specs(
    charts: Mapping[str, ChartBuilder], response: PanelResponse
) -> dict[str, VegaLiteSpec]:
    """Return the specification of each figure in `response`, by chart name."""
    return {
        figure["chart"]: _build_spec(charts[figure["chart"]], tuple(figure["data"]))
        for figure in response.get("figures", ())
    }


@cache
def _build_spec(build_chart: ChartBuilder, datasets: tuple[str, ...]) -> VegaLiteSpec:
    """Return a resizable specification with empty named `datasets`, which responses fill."""
    spec = get_template(build_chart, datasets)
    return spec | {
        "width": 500,
        "padding": 1,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "params": [{"name": "container_width", "value": 500}]
        + [
            {"name": f"state_{key}", "value": -1}
            for key in _STATE_KEYS
            if f"state_{key}" in str(spec)
        ],
    }


def _to_json_values(values: Any) -> list[Any]:
    """Convert a column to JSON: floats rounded relative to the column's range, NaN as None."""
    if isinstance(values, pd.Series):
        values = values.to_numpy()
    if not isinstance(values, np.ndarray):
        return list(values)
    if values.dtype.kind != "f":
        return list(values.tolist())
    numbers: Array = values
    finite = np.isfinite(numbers)
    finite_values = numbers[finite]
    if spread := len(finite_values) and float(np.ptp(finite_values) or np.abs(finite_values[0])):
        numbers = numbers.round(min(300, _SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(spread)))))
    json_values = numbers.astype(object)
    json_values[~finite] = None
    return list(json_values)
