"""Sort and search the rows that the Attributions tab lists."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from xi_widgets.core.counting.targets import RegressionTargets, Targets
from xi_widgets.inputs.prepare import PreparedInputs
from xi_widgets.results.context import AnalysisContext
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints

_ORDER_TITLES = frozendict(
    wrong="Most wrong",
    confident="Most confident",
    closest="Most accurate",
    highest="Highest",
    lowest="Lowest",
    first="In order",
)


def get_row_orders(context: AnalysisContext) -> dict[str, str]:
    """Return the titles of the available sort orders, by name. The first is the default."""
    return {order: _ORDER_TITLES[order] for order in _build_sort_keys(context)}


def search_rows(
    context: AnalysisContext,
    order: str | None,
    query: str,
    max_rows: int,
    mask: Bools | None = None,
) -> Ints:
    """Return indices into the prepared rows, sorted by `order`, with exact label matches first.

    With `mask`, only its rows are searched.
    """
    keys = _build_sort_keys(context)
    order = next(iter(keys)) if order is None else order
    if order not in keys:
        raise ValueError(f"order={order!r} does not apply here. Use one of {list(keys)}.")
    key = keys[order]()
    if not (query := query.strip()):
        if mask is None:
            return _find_smallest_indices(key, max_rows)
        return np.flatnonzero(mask)[_find_smallest_indices(key[mask], max_rows)]
    inputs = context.dataset.inputs
    is_exact_match, is_partial_match = _match_index_labels(inputs.table.index, query)
    is_partial_match = is_partial_match | _match_class_names(inputs, query)
    if mask is not None:
        is_exact_match, is_partial_match = is_exact_match & mask, is_partial_match & mask
    other_matches = np.flatnonzero(is_partial_match & ~is_exact_match)
    return np.concatenate(
        [
            np.flatnonzero(is_exact_match),
            other_matches[_find_smallest_indices(key[other_matches], max_rows)],
        ]
    )[:max_rows]


def describe_rows(inputs: PreparedInputs, rows: Ints) -> pd.DataFrame:
    """Return the position in X (`row`), the index `label` and a `summary` of each prepared row."""
    return pd.DataFrame(
        {
            "row": inputs.row_indices[rows],
            "label": [str(label) for label in inputs.table.index[rows]],
            "summary": [_format_row_summary(inputs, row) for row in rows.tolist()],
        }
    )


def _build_sort_keys(context: AnalysisContext) -> dict[str, Callable[[], Array]]:
    """Return, for each available order, a function that computes its ascending sort key."""
    targets = context.targets
    if isinstance(targets, RegressionTargets):
        keys = _build_regression_keys(targets.true_values, targets.predicted_values)
    else:
        keys = _build_classification_keys(targets, context.settings.label)
    return keys | {"first": lambda: np.arange(targets.row_count)}


def _build_regression_keys(
    y_true: Floats | None, y_pred: Floats | None
) -> dict[str, Callable[[], Array]]:
    """Return the sort key functions of a numeric target, by the name of the order."""
    keys: dict[str, Callable[[], Array]] = {}
    if y_true is not None and y_pred is not None:
        keys["wrong"] = lambda: -np.abs(y_true - y_pred)
        keys["closest"] = lambda: np.abs(y_true - y_pred)
    reference = y_pred if y_true is None else y_true
    assert reference is not None
    return keys | {"highest": lambda: -reference, "lowest": lambda: reference}


def _build_classification_keys(
    targets: Targets, label: int | None
) -> dict[str, Callable[[], Array]]:
    """Return the sort keys of a classification; of the class `label` only, if it is given."""
    y_true, y_pred, proba = targets.y_true, targets.predicted_labels, targets.proba

    def get_probability(classes: Array | int) -> Array:
        if proba is not None:
            return proba.values[np.arange(targets.row_count), classes]
        assert y_pred is not None
        return np.asarray(y_pred.values == classes, dtype=float)

    keys: dict[str, Callable[[], Array]] = {}
    if y_true is not None and y_pred is not None:
        keys["wrong"] = lambda: (
            get_probability(y_true.values)
            - get_probability(y_pred.values) * (y_true.values != y_pred.values)
            if label is None
            else -np.abs((y_true.values == label) - get_probability(label))
        )
    if proba is not None and y_pred is not None:
        keys["confident"] = lambda: -get_probability(y_pred.values if label is None else label)
    return keys


def _find_smallest_indices(key: Array, max_rows: int) -> Ints:
    """Return the indices of the `max_rows` smallest keys, in stable order, by partial sorting."""
    if len(key) <= max_rows:
        return np.argsort(key, kind="stable")
    threshold = np.partition(key, max_rows - 1)[max_rows - 1]
    indices = np.concatenate(
        [np.flatnonzero(key < threshold), np.flatnonzero(key == threshold)[:max_rows]]
    )[:max_rows]
    return indices[np.argsort(key[indices], kind="stable")]


def _match_index_labels(index: pd.Index, query: str) -> tuple[Bools, Bools]:
    """Return masks of the labels that equal and that contain `query`. Numbers must be equal."""
    if index.dtype.kind in "iuf":
        is_exact_match = np.asarray(
            index.isin([pd.to_numeric(query, errors="coerce")]) & index.notna()
        )
        return is_exact_match, is_exact_match
    labels = index.to_flat_index().astype(str)
    is_partial_match = labels.str.contains(query, case=False, regex=False, na=False)
    return np.asarray(labels == query), np.asarray(is_partial_match)


def _match_class_names(inputs: PreparedInputs, query: str) -> Bools:
    """Return a mask of the rows whose true class (if unknown, predicted class) matches `query`."""
    targets = inputs.targets
    labels = targets.predicted_labels if targets.y_true is None else targets.y_true
    if labels is None or not inputs.classes:
        return np.zeros(targets.row_count, dtype=bool)
    normalized_query = query.casefold()
    is_matching_class = [
        name.casefold().startswith(normalized_query)
        if isinstance(name, str)
        else str(name).lower() == normalized_query
        for name in inputs.classes
    ]
    return np.array(is_matching_class).take(labels.values)


def _format_row_summary(inputs: PreparedInputs, row: int) -> str:
    """Return a row's target and prediction as text, such as "actual no, predicted yes (81%)"."""
    targets, parts = inputs.targets, []
    if isinstance(targets, RegressionTargets):
        numbers = {"actual": targets.true_values, "predicted": targets.predicted_values}
        return ", ".join(
            f"{name} {values[row]:.5g}" for name, values in numbers.items() if values is not None
        )
    if targets.y_true is not None:
        parts.append(f"actual {inputs.classes[targets.y_true.values[row]]}")
    if targets.predicted_labels is not None:
        label = targets.predicted_labels.values[row]
        probability_text = (
            "" if targets.proba is None else f" ({targets.proba.values[row, label]:.0%})"
        )
        parts.append(f"predicted {inputs.classes[label]}{probability_text}")
    return ", ".join(parts)
