"""The conversion of %xi options to arguments of `explain` and `Explanation.at`."""

from argparse import Namespace
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from xi_widgets.explanation import Explanation
from xi_widgets.magic.arguments import find_label
from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.models import normalize_class_label


def build_explain_keywords(options: Namespace, rows: DataVariable) -> dict[str, Any]:
    """Return the `explain` keywords that determine how `rows` is read."""
    columns = rows.schema.columns or ()
    keywords = {
        "task": options.task,
        "link": options.link,
        "categorical": find_columns(options.categorical, columns),
        "assume_independent": options.assume_independent,
    }
    return {name: value for name, value in keywords.items() if value}


def apply_settings(explanation: Explanation, options: Namespace, *, strict: bool) -> Explanation:
    """Apply the options. Unless `strict`, skip invalid ones, such as another target's class."""
    for name, value in _iterate_settings(explanation, options):
        with suppress(*() if strict else (ValueError, TypeError)):
            explanation = explanation.at(**{name: value})
    return explanation


def find_columns(texts: Iterable[str], columns: Iterable[Hashable]) -> list[Hashable]:
    """Resolve each text to one column or a comma-separated list. Unknown names pass through."""
    columns = list(columns)
    labels = []
    for text in texts:
        for part in text.split(",") if find_label(text, columns) is None else [text]:
            label = find_label(part, columns)
            labels.append(part if label is None else label)
    return labels


def _iterate_settings(explanation: Explanation, options: Namespace) -> Iterator[tuple[str, Any]]:
    """Yield the keyword and value for `Explanation.at` of each option that was given."""
    dataset = explanation._context.dataset
    for name in ("k", "separation", "output"):
        if (value := getattr(options, name)) is not None:
            yield name, value
    if options.label is not None:
        classes = dataset.inputs.classes
        classes_by_text = {normalize_class_label(label): label for label in classes}
        classes_by_text |= {str(label): label for label in classes}
        yield "label", classes_by_text.get(options.label, options.label)
    if options.given:
        yield "given", find_columns(options.given, dataset.feature_names)
