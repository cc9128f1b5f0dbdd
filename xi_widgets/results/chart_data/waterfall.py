"""Rows of the waterfall charts."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from xi_widgets.results.attribution.waterfall import Waterfall
from xi_widgets.utils.arrays import Floats, divide_or_zero
lazy from xi_widgets.charts.parts import compute_gutter_width, truncate_names


def build_waterfall_rows(
    waterfall: Waterfall, reference_steps: Floats | None = None
) -> pd.DataFrame:
    """Return rows for the start, each step and the end. `reference_steps` sets the decimals."""
    labels = [waterfall.start_label, *waterfall.labels, waterfall.end_label]
    steps = waterfall.steps
    levels = waterfall.start + np.cumsum([0, *steps, 0])
    previous_levels = np.append(waterfall.start, levels[:-1])
    start, *changes, end = _format_values(
        [levels[0], *steps, levels[-1]], steps if reference_steps is None else reference_steps
    )
    return pd.DataFrame(
        {
            "label": labels,
            "next": [*labels[1:], labels[-1]],
            "kind": ["level", *np.where(steps < 0, "down", "up"), "level"],
            "before": previous_levels,
            "after": levels,
            "right": np.maximum(previous_levels, levels),
            "text": [start.lstrip("+"), *changes, end.lstrip("+")],
        }
    )


def build_waterfall_panel_rows(
    waterfalls: Mapping[str, Waterfall], quantities: Mapping[str, str]
) -> pd.DataFrame:
    """Return the chart rows of waterfalls that have the same steps, with a panel for each.

    `start` and `end` are on one scale, from 0 to 1.
    """
    steps = np.concatenate([waterfall.steps for waterfall in waterfalls.values()])
    panels = [build_waterfall_rows(waterfall, steps) for waterfall in waterfalls.values()]
    span = max(np.ptp(panel["after"].to_numpy()) for panel in panels)
    labels = truncate_names(panels[0]["label"])
    names, suffixes = zip(*map(_split_label, labels), strict=True)
    return pd.concat(
        panel[["kind", "text"]].assign(
            label=labels,
            name=names,
            suffix=suffixes,
            slot=range(len(labels)),
            start=divide_or_zero(panel["before"].to_numpy() - panel["after"].min(), span),
            end=divide_or_zero(panel["after"].to_numpy() - panel["after"].min(), span),
            has_connector=panel.index < len(labels) - 1,
            source=source,
            quantity=quantities[source],
            panel=panel_index,
            panel_count=len(panels),
            step_count=len(labels),
            gutter_width=compute_gutter_width(labels, 180),
        )
        for panel_index, (source, panel) in enumerate(zip(waterfalls, panels, strict=True))
    )


def _split_label(label: str) -> tuple[str, str]:
    """Split off a trailing " = number", which must not lose its sign or digits to truncation."""
    match = re.search(r" = -?\d[\d.e+-]{0,11}$", label)
    return (label[: match.start()], match[0]) if match else (label, "")


def _format_values(values: Sequence[float], steps: Floats) -> list[str]:
    """Format `values` with a sign, and the decimals that give the largest step three digits."""
    largest = np.abs(steps).max() or 1
    decimals = max(0, 2 - int(np.floor(np.log10(largest))))
    style = f"+z,.{decimals}f" if decimals <= 7 and largest < 1e9 else "+z.3g"
    return [format(value, style).replace("-", "−") for value in values]
