"""Determining which class each unnamed probability column belongs to."""

import math
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals.stable.v2 as nw
lazy from scipy.optimize import linear_sum_assignment

from xi_widgets.inputs.alignment import AlignedArgument
from xi_widgets.inputs.classes import expand_binary_probabilities, find_class
from xi_widgets.inputs.predictions import Predictions
from xi_widgets.inputs.tables.column import to_object_array
from xi_widgets.inputs.tables.readers import is_primitive_dtype, read_column
from xi_widgets.inputs.tables.text import format_values, strip_whitespace, to_python_scalar
from xi_widgets.inputs.target import EncodedLabels
from xi_widgets.utils.arrays import Floats, Ints

# The probability of preferring one order to another when neither fits the target better.
_SIGNIFICANCE_LEVEL = 0.01
# A miscalibrated model may fit another order slightly better, and a large sample would make
# that significant. The sorted order is rejected only if another order's covariance is this many
# times as large.
_MIN_COVARIANCE_RATIO = 1.5
# The comparison reads about this many probabilities, so its cost does not grow with the table.
_MAX_SAMPLE_VALUES = 1 << 18


def resolve_class_orders(
    y_true: EncodedLabels | None, target: AlignedArgument | None, predictions: Predictions | None
) -> list[list[Any]]:
    """The class orders for unnamed probability columns; the first of matching length applies.

    A model that was fitted on the labels sorts them, and one that was fitted on the codes of a
    categorical target follows its categories. Where the two differ, the covariance between
    `y_true` and the probabilities decides. Raises ValueError if it cannot decide, or if it
    contradicts every candidate.
    """
    if y_true is None or target is None or predictions is None:
        return []
    values = target.get_column()
    orders = _get_sorted_orders(y_true, values)
    predictions = expand_binary_probabilities(predictions, y_true.labels)
    if predictions.proba is None or predictions.classes is not None:
        return orders
    class_count = predictions.proba.shape[1]
    categories = _get_categories(values)
    observed = [label for label in categories if find_class(y_true.labels, label) is not None]
    candidates: dict[tuple[int | None, ...], list[Any]] = {}
    for group in (orders, [categories, observed]):
        for order in [order for order in group if len(order) == class_count][:1]:
            candidates.setdefault(tuple(find_class(order, label) for label in y_true.labels), order)
    usable = [(np.array(key), order) for key, order in candidates.items() if None not in key]
    has_text = any(isinstance(label, str) for label in y_true.labels)
    if not usable or (len(usable) == 1 and not has_text):
        return [order for _, order in usable] or orders
    return [_choose_order(usable, y_true, predictions)]


def _choose_order(
    candidates: list[tuple[Ints, list[Any]]], y_true: EncodedLabels, predictions: Predictions
) -> list[Any]:
    """Return the class order under which the probabilities covary most with `y_true`.

    Each candidate is the probability column of each label of `y_true`, and the class order.
    """
    assert predictions.proba is not None
    row_count, class_count = predictions.proba.shape
    sample_size = max(_MAX_SAMPLE_VALUES // class_count, 2 * class_count)
    rows = np.arange(row_count)
    if row_count > sample_size:
        rows = np.random.default_rng(0).integers(row_count, size=sample_size)
    probabilities, codes = predictions.proba[rows].astype(np.float64), y_true.codes[rows]
    if not np.isfinite(probabilities).all():
        return candidates[0][1]  # `encode_classes` reports these values.
    # Subtracting a row first makes a constant column exactly 0, which its mean does not.
    centered = probabilities - probabilities[0]
    centered -= centered.mean(axis=0)
    covariances = np.zeros((len(y_true.labels), class_count))
    np.add.at(covariances, codes, centered)

    def get_terms(columns: Ints) -> Floats:
        return np.asarray(centered[np.arange(len(codes)), columns[codes]])

    (columns, order), *others = sorted(candidates, key=lambda item: -get_terms(item[0]).sum())
    terms, argument = get_terms(columns), predictions.argument
    fix = (
        "Name the columns, as in explain(X, y, predictions=pd.DataFrame(probabilities, "
        "index=X.index, columns=classes)), or pass y as it was encoded for fitting."
    )
    if others and not _is_significant(terms - get_terms(others[0][0]), math.log(2)):
        raise ValueError(
            f"The probability columns of {argument} have no class names, and fit two orders of "
            f"y's classes about equally: sorted ({format_values(candidates[0][1])}) and that of "
            f"its categories ({format_values(candidates[1][1])}). {fix}"
        )
    threshold = _MIN_COVARIANCE_RATIO * terms.sum()
    if covariances.max(axis=1).sum() > threshold:
        best_terms = get_terms(linear_sum_assignment(covariances, maximize=True)[1])
        log_order_count = math.lgamma(class_count + 1)
        if best_terms.sum() > threshold and _is_significant(best_terms - terms, log_order_count):
            raise ValueError(
                f"The probability columns of {argument} have no class names, and y contradicts "
                f"the order {format_values(order)}: another order fits far better. {fix}"
            )
    return order


def _is_significant(differences: Floats, log_comparison_count: float) -> bool:
    """A sign-flip test of a positive sum, by Hoeffding's bound with Bonferroni's correction."""
    critical_value = 2 * (log_comparison_count - math.log(_SIGNIFICANCE_LEVEL))
    return bool(differences.sum() > math.sqrt(critical_value * np.square(differences).sum()))


def _get_sorted_orders(y_true: EncodedLabels, values: Any) -> list[list[Any]]:
    """The raw labels of all rows, sorted; then the normalized labels of the retained rows.

    The two can differ, because scikit-learn sorts "10" before "9" and " b" before "a".
    """
    labels = sorted(y_true.labels)
    if is_primitive_dtype(values.dtype) and len(values) == len(y_true.codes):
        return [labels]
    distinct = pd.unique(np.asarray(values)) if isinstance(values, np.ndarray) else values.unique()
    raw_labels = [to_python_scalar(value) for value in distinct if not pd.isna(value)]
    if not all(isinstance(label, str) for label in raw_labels):
        column = read_column(to_object_array(raw_labels), "y")
        raw_labels = [to_python_scalar(label) for label in column.decode(column.factorize()[1])]
    return [sorted(v for v in raw_labels if not isinstance(v, str) or strip_whitespace(v)), labels]


def _get_categories(values: Any) -> list[Any]:
    """The declared categories of a pandas categorical or a polars enum, in code order."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return [to_python_scalar(category) for category in values.dtype.categories]
    if isinstance(values, np.ndarray | pd.Series) or not isinstance(values.dtype, nw.Enum):
        return []
    return list(values.dtype.categories)
