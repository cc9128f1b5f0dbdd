"""Formats names, cells and numbers for the findings' messages."""

import math

import numpy as np

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.counting.targets import get_true_labels
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.results.cell_names import format_cell_names, format_distinct_values
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.results.gap import get_calibration_fit


def format_feature_name(dataset: Dataset, feature: int) -> str:
    name = dataset.feature_names[feature]
    return f"{'' if isinstance(name, str) else 'column '}{format_values([name])}"


def format_target_name(dataset: Dataset) -> str:
    name = dataset.inputs.target_name
    return "the target" if name is None else format_values([name])


def format_class(dataset: Dataset, class_index: int) -> str:
    """Return a class as text, such as "'yes'", or "class 7" since a bare number is unclear."""
    label = dataset.inputs.classes[class_index]
    if isinstance(label, str):
        return format_values([label])
    return f"class {format_values([label])}"


def get_named_class(dataset: Dataset, column: int) -> int:
    """Return the index of the class by which messages describe residual `column`.

    Two classes share one column, that of the second. A clearly rarer first class is named instead.
    """
    if len(dataset.inputs.classes) != 2:
        return column
    return int(dataset.backend.get_null(get_true_labels, dataset.seed).class_distribution[0] >= 0.4)


def format_cell_condition(
    dataset: Dataset, feature: int, first: int, last: int, disclosure: Disclosure = FULL_DISCLOSURE
) -> str:
    """Describe a run of a feature's cells at `DEFAULT_K`, as in "'age' is 61 or more"."""
    cells = dataset.backend.get_cells(DEFAULT_K)
    name, kind = format_feature_name(dataset, feature), dataset.kinds[feature]
    is_missing = cells.is_missing[cells.get_slice(feature)]
    if is_missing[first]:
        return f"{name} is missing"
    if condition := disclosure.format_condition(dataset, feature, first, last):
        return f"{name} is {condition}"
    if kind == "group":
        return f"{name} is ({format_cell_names(dataset, DEFAULT_K, feature, np.array([first]))[0]})"
    low, high = cells.get_bounds(feature)
    bounds = dataset.decode(feature, np.array([low[first], high[last]]))
    if kind == "categorical":
        return f"{name} is {format_values(bounds[:1])}"
    start, stop = format_distinct_values(bounds)
    if start == stop:
        return f"{name} is {start}"
    less, more = ("earlier", "later") if kind == "date" else ("less", "more")
    if first == 0:
        return f"{name} is {stop} or {less}"
    if last == np.count_nonzero(~is_missing) - 1:
        return f"{name} is {start} or {more}"
    return f"{name} is between {start} and {stop}"


def format_percent(share: float) -> str:
    """Return a whole percentage, with decimals near 0% and 100%."""
    distance_to_bound = min(share, 1 - share)
    if distance_to_bound >= 0.095 or distance_to_bound < 0.00005:
        return f"{min(max(share, 0), 1):.0%}"
    return f"{share:.{1 if distance_to_bound >= 0.0005 else 2}%}".replace(".0%", "%")


def format_target_values(dataset: Dataset, first: float, second: float) -> tuple[str, str]:
    """Two of the forecasts' numbers, in the target's units, with enough digits to differ."""
    unit = get_calibration_fit(dataset).residual_statistic.scaler.unit
    first, second = float(first) * unit, float(second) * unit
    gap = abs(first - second) or abs(first) or 1.0
    decimals = max(0, 1 - math.floor(math.log10(gap)))
    format_spec = f"z,.{decimals}f" if decimals <= 8 and gap < 1e15 else ".4g"
    return format(first, format_spec), format(second, format_spec)


def format_observed_and_expected(
    dataset: Dataset, column: int, observed: float, expected: float
) -> tuple[str, str]:
    """Return a phrase for `observed` and one for `expected`, as "31% are 'yes'" and "12%"."""
    if not dataset.inputs.classes:
        mean, predicted = format_target_values(dataset, observed, expected)
        return f"{format_target_name(dataset)} averages {mean}", predicted
    class_index = get_named_class(dataset, column)
    if len(dataset.inputs.classes) == 2 and class_index == 0:
        observed, expected = 1 - observed, 1 - expected
    texts = format_percent(observed), format_percent(expected)
    if texts[0] == texts[1]:
        texts = f"{observed:.2%}", f"{expected:.2%}"
    return f"{texts[0]} are {format_class(dataset, class_index)}", texts[1]


def format_row_count(count: int) -> str:
    return f"{count:,} row{'s' * (int(count) != 1)}"
