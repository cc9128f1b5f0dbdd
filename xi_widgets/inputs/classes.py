"""One list of classes for the target and the predictions, matched by name."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xi_widgets.core.counting.probabilities import Probabilities, argmax_classes
from xi_widgets.inputs.limits import MAX_CLASSES
from xi_widgets.inputs.predictions import (
    Predictions,
    stack_binary_probabilities,
    validate_probabilities,
)
from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.text import (
    format_values,
    normalize_label,
    strip_whitespace,
    to_python_scalar,
)
from xi_widgets.inputs.target import EncodedLabels, has_fraction, read_classes
from xi_widgets.utils.arrays import Bools, Ints

# On rows of only some of its classes, a classifier predicts the others only by mistake.
_MAX_UNKNOWN_FRACTION = 0.1
# A few stray labels have a higher class rate by chance.
_MIN_RATE_ROWS = 10


@dataclass(frozen=True, eq=False)
class EncodedClasses:
    """Sorted classes, and per row the true and predicted codes and the probabilities."""

    classes: tuple[Any, ...]
    y_true: Ints | None
    y_pred: Ints | None = None
    proba: Probabilities | None = None

    def get_predicted_codes(self) -> Ints | None:
        """Return `y_pred` if present, else the most probable class of each row."""
        if self.y_pred is None and self.proba is not None:
            return argmax_classes(self.proba.values)
        return self.y_pred


def encode_classes(
    y_true: EncodedLabels | None,
    predictions: Predictions | None,
    get_class_orders: Callable[[], list[list[Any]]],
    *,
    check_labels: bool = True,
) -> EncodedClasses:
    """Encode both sources over the union of their classes.

    `get_class_orders` returns the candidate classes of unnamed probability columns, best first.
    `check_labels` tests whether the predictions use the target's labels. The tests are
    statistical, so disable them for permuted rows or for one partition of a table.
    """
    true_labels = [] if y_true is None else y_true.labels
    if predictions is None:
        assert y_true is not None
        classes = sort_labels(true_labels)
        return EncodedClasses(classes, _recode_labels(y_true, classes))
    predictions = expand_binary_probabilities(predictions, true_labels)
    argument, y_pred, proba = predictions.argument, predictions.y_pred, None
    columns = predictions.classes or []
    if predictions.proba is not None:
        try:
            proba = validate_probabilities(predictions.proba, argument)
        except ValueError:
            # Scores that are not a distribution leave the model's labels valid.
            if y_pred is None or not np.isfinite(predictions.proba).all():
                raise
    if proba is not None:
        columns = _get_column_classes(
            predictions, proba.values.shape[1], true_labels, get_class_orders
        )
    predicted = None if y_pred is None else read_classes(y_pred, argument)
    matched = _match_labels(
        [*columns, *(predicted.labels if predicted else [])], true_labels, argument
    )
    classes = sort_labels(list(dict.fromkeys([*true_labels, *matched])))
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y and {argument} have {len(classes):,} classes together, past the limit of "
            f"{MAX_CLASSES:,}. Merge rare classes."
        )
    if proba is not None:
        proba = _reindex_probabilities(
            proba, _get_class_indices(matched[: len(columns)], classes), len(classes)
        )
    codes = None
    if predicted is not None:
        codes = _recode_labels(EncodedLabels(predicted.codes, matched[len(columns) :]), classes)
    result = EncodedClasses(
        classes, None if y_true is None else _recode_labels(y_true, classes), codes, proba
    )
    if y_true is not None and check_labels:
        if codes is not None and predictions.classes is None:
            _check_not_score(result, true_labels, argument)
        _check_same_coding(
            result, sort_labels(true_labels), sort_labels(list(set(matched))), argument
        )
    return result


def find_class(classes: Sequence[Any], label: Hashable) -> int | None:
    """The index of a class, ignoring the label's type and surrounding whitespace."""
    match = _create_label_lookup(classes)(label)
    return None if match is None else list(classes).index(match)


def is_binary_probability(y_pred: Column, true_labels: Sequence[Any]) -> bool:
    """Whether one number per row is a probability rather than a label, given two classes."""
    if y_pred.kind != "numeric" or y_pred.values.dtype.kind != "f":
        return False
    if y_pred.values.min() < -1e-6 or y_pred.values.max() > 1 + 1e-6:
        return False
    if has_fraction(y_pred):
        return True
    find = _create_label_lookup(true_labels)
    return bool(true_labels) and any(
        find(value) is None for value in np.unique(y_pred.values).tolist()
    )


def expand_binary_probabilities(predictions: Predictions, true_labels: list[Any]) -> Predictions:
    """Read a single column as the second class's probability where it cannot be labels."""
    y_pred, argument = predictions.y_pred, predictions.argument
    if y_pred is None or predictions.proba is not None or predictions.classes is not None:
        return predictions
    if len(true_labels) in {0, 2} and is_binary_probability(y_pred, true_labels):
        proba = stack_binary_probabilities(y_pred.to_floats())
        name = predictions.name
        if isinstance(name, str) and (index := find_class(true_labels, name)) is not None:
            return Predictions(argument, None, proba, [true_labels[1 - index], true_labels[index]])
        return replace(predictions, y_pred=None, proba=proba)
    if has_fraction(y_pred) and any(
        _create_label_lookup(true_labels)(v) is None for v in y_pred.values[:1000].tolist()
    ):
        raise ValueError(
            f"{argument} gives numbers from {y_pred.values.min():.4g} to "
            f"{y_pred.values.max():.4g}, "
            "which are neither labels nor the probabilities of "
            f"{len(true_labels) or 'the'} classes. Pass link='logit' if they are log-odds, or "
            "link='score' for any other score of two classes. For a numeric target, use "
            "explain(task='regression')."
        )
    return predictions


def _get_column_classes(
    predictions: Predictions,
    column_count: int,
    true_labels: list[Any],
    get_class_orders: Callable[[], list[list[Any]]],
) -> list[Any]:
    """The class of each column of probabilities."""
    if predictions.classes is not None:
        candidates = [predictions.classes]
    else:
        codes = list(range(column_count))
        is_coded = not true_labels or (0 in true_labels and set(true_labels) <= set(codes))
        candidates = [*get_class_orders(), *([codes] if is_coded else [])]
    for classes in candidates:
        if len(classes) == column_count:
            return classes
    raise ValueError(
        f"{predictions.argument} has {column_count:,} columns of probabilities, but there are "
        f"{len(candidates[0]):,} classes: {format_values(candidates[0])}. Give the probabilities "
        "as a DataFrame with the classes as its columns."
    )


def _create_label_lookup(true_labels: Sequence[Any]) -> Callable[[Any], Any]:
    """Return a function from a label to the equivalent one in `true_labels`, or None."""
    exact = {label: label for label in true_labels}
    normalized = {normalize_label(label): label for label in true_labels}

    def find(label: Any) -> Any:
        stripped = strip_whitespace(label) if isinstance(label, str) else label
        return exact[stripped] if stripped in exact else normalized.get(normalize_label(label))

    return find


def _match_labels(labels: list[Any], true_labels: list[Any], argument: str) -> list[Any]:
    """Each label as it appears in the target, or else normalized like the target's labels."""
    find = _create_label_lookup(true_labels)
    stripped = [
        strip_whitespace(label) if isinstance(label, str) else to_python_scalar(label)
        for label in labels
    ]
    if "" in stripped:
        raise ValueError(
            f"{argument} has a blank class. Blank labels are missing values: fit the model "
            "without those rows, or give them a label."
        )
    keys = [normalize_label(label) for label in stripped]
    is_numeric = not any(isinstance(label, str) for label in true_labels) and all(
        isinstance(key, int | float) and not (isinstance(key, bool) and isinstance(label, str))
        for key, label in zip(keys, stripped, strict=True)
    )
    converted = map(to_python_scalar, keys) if is_numeric else stripped
    return [label if (match := find(label)) is None else match for label in converted]


def sort_labels(labels: list[Any]) -> tuple[Any, ...]:
    """Sort `labels`, by their text if their types cannot be compared."""
    try:
        return tuple(sorted(labels))
    except TypeError:
        return tuple(sorted(labels, key=str))


def _get_class_indices(labels: list[Any], classes: tuple[Any, ...]) -> Ints:
    indices = {label: i for i, label in enumerate(classes)}
    return np.array([indices[label] for label in labels], dtype=np.intp)


def _recode_labels(coded: EncodedLabels, classes: tuple[Any, ...]) -> Ints:
    """Return each row's index into `classes`, in place of its index into `coded.labels`."""
    indices = _get_class_indices(coded.labels, classes)
    is_same = np.array_equal(indices, np.arange(len(indices)))
    return coded.codes if is_same else indices[coded.codes]


def _reindex_probabilities(proba: Probabilities, indices: Ints, class_count: int) -> Probabilities:
    """Move column j to class `indices[j]`, summing duplicates. Other classes get probability 0."""
    if np.array_equal(indices, np.arange(class_count)):
        return proba
    reindexed = np.zeros((len(proba.values), class_count))
    for column, index in enumerate(indices):
        reindexed[:, index] += proba.values[:, column]
    return Probabilities.from_array(reindexed)


def _check_not_score(encoded: EncodedClasses, true_labels: list[Any], argument: str) -> None:
    """Reject integer scores or cluster indices that were passed as predicted labels."""
    codes, known_labels, is_binary = encoded.y_pred, set(true_labels), len(true_labels) == 2
    assert codes is not None
    is_unknown = np.array([label not in known_labels for label in encoded.classes])
    unknown = [label for label in encoded.classes if label not in known_labels]
    if (
        len(unknown) < (1 if is_binary else len(true_labels))
        or not all(isinstance(label, int | float) for label in unknown)
        or len(np.unique(codes)) <= len(true_labels)
    ):
        return
    fraction = is_unknown[codes].mean()
    if fraction > _MAX_UNKNOWN_FRACTION or (is_binary and _has_rising_rate(encoded, is_unknown)):
        fix = "For a risk score, pass link='score'. Otherwise convert" if is_binary else "Convert"
        raise ValueError(
            f"{argument} gives values that y never takes ({format_values(unknown)}) in "
            f"{fraction:.1%} of the rows, so they are scores or cluster indices, not labels of "
            f"y's classes ({format_values(sort_labels(true_labels))}). {fix} them to labels or "
            "probabilities and pass those to explain(predictions=), or omit y there."
        )


def _has_rising_rate(encoded: EncodedClasses, is_unknown: Bools) -> bool:
    """Whether the second true class is at least as frequent above its label as at it.

    That holds for a score whose top values are rare, and not for mistaken labels.
    """
    assert encoded.y_true is not None
    assert encoded.y_pred is not None
    second = np.flatnonzero(~is_unknown)[1]
    at_label, above_label = (
        encoded.y_true[mask] == second
        for mask in (encoded.y_pred == second, encoded.y_pred > second)
    )
    has_enough_rows = min(len(at_label), len(above_label)) >= _MIN_RATE_ROWS
    return has_enough_rows and bool(above_label.mean() >= at_label.mean())


def _check_same_coding(
    result: EncodedClasses,
    true_labels: tuple[Any, ...],
    predicted_labels: tuple[Any, ...],
    argument: str,
) -> None:
    """Reject predictions whose classes are other names for the target's, such as codes from 0."""
    if set(true_labels) <= set(predicted_labels) or set(predicted_labels) <= set(true_labels):
        return
    is_signed = {true_labels, predicted_labels} == {(0, 1), (-1, 1)}
    if (
        not is_signed
        and set(true_labels) & set(predicted_labels)
        and not _fits_better_as_codes(result, true_labels, predicted_labels)
    ):
        return
    raise ValueError(
        f"The classes of {argument} ({format_values(predicted_labels)}) do not match those of y "
        f"({format_values(true_labels)}). Classes are matched by name, never by position: "
        "pass y as it was encoded for fitting, or use explain(predictions=) with a DataFrame "
        "whose columns are y's classes."
    )


def _fits_better_as_codes(
    result: EncodedClasses, true_labels: tuple[Any, ...], predicted_labels: tuple[Any, ...]
) -> bool:
    """Whether accuracy is far higher if predictions are codes of the sorted or shifted classes."""
    assert result.y_true is not None
    if not all(isinstance(label, int) for label in result.classes) or predicted_labels[0] < 0:
        return False
    labels = np.array(result.classes, dtype=float)
    y_true, y_pred = labels[result.y_true], labels[result.get_predicted_codes()]
    # Only rows of a class that the model knows can match by name.
    is_shared = np.isin(y_true, np.array(predicted_labels, dtype=float))
    y_true, y_pred = y_true[is_shared], y_pred[is_shared]
    by_name = np.sum(y_true == y_pred)
    by_rank = np.sum(np.searchsorted(np.array(true_labels, dtype=float), y_true) == y_pred)
    by_shift = np.unique_counts(y_true - y_pred).counts.max()
    return bool(max(by_rank, by_shift) > 1.5 * by_name)
