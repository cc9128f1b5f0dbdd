"""The confusion matrix, and the thresholds at which it may be shown."""

from dataclasses import dataclass

import numpy as np

from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.performance.outcomes import (
    THRESHOLDS,
    count_confusion,
    count_scores,
    get_positive_class,
    has_threshold,
)
from xi_widgets.utils.arrays import Bools, Floats

MAX_CLASS_GROUPS = 10


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """Weighted counts by true class (rows) and predicted class (columns); NaN where withheld.

    `shares` are the counts as fractions of their true class.
    """

    names: list[str]
    counts: Floats
    shares: Floats
    has_pool: bool

    @property
    def is_withheld(self) -> Bools:
        """The mask of the entries that must not be stated."""
        return np.asarray(np.isnan(self.counts))


def compute_confusion_matrix(
    context: AnalysisContext, threshold: float | None, disclosure: Disclosure
) -> ConfusionMatrix:
    """Return the matrix of the selected class against the rest, else of the largest classes."""
    classes, label = context.classes, context.settings.label
    is_one_vs_rest = label is not None and len(classes) > 2
    named = (
        [label] if label is not None and is_one_vs_rest else _select_classes(context, disclosure)
    )
    groups = np.full(len(classes), len(named))
    groups[named] = np.arange(len(named))
    names = [str(classes[index]) for index in named]
    if pooled_count := len(classes) - len(named):
        names.append(f"not {names[0]}" if is_one_vs_rest else f"{pooled_count:,} more")
    weight_moments = count_confusion(context, tuple(groups.tolist()), threshold)
    weights = weight_moments[..., 1]
    counts = np.where(disclosure.find_withheld_entries(weight_moments), np.nan, weights)
    totals = weights.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    return ConfusionMatrix(names, counts, shares, bool(pooled_count) and not is_one_vs_rest)


def list_thresholds(context: AnalysisContext, disclosure: Disclosure) -> dict[float | None, str]:
    """Return the slider's thresholds in order, with their labels. None is the model's own rule.

    None replaces 0.5 if both give the same labels, and otherwise lies at its lowest positive score.
    """
    if not has_threshold(context):
        return {}
    thresholds = list(THRESHOLDS)
    if not disclosure.allows_row_values:  # this pass is too slow for an explorer's first paint
        edges = disclosure.select_score_edges(count_scores(context).weight_moments)
        thresholds = [THRESHOLDS[edge - 1] for edge in edges[1:]]
    inputs = MetricInputs.from_targets(context.targets, context.settings.label)
    scores = inputs.get_proba()[:, get_positive_class(context)]
    is_selected = inputs.is_selected > 0
    labels: dict[float | None, str] = {threshold: f"{threshold:g}" for threshold in thresholds}
    if np.array_equal(is_selected, scores >= 0.5):
        labels.pop(0.5, None)
        default_threshold, labels[None] = 0.5, "0.5"
    else:
        default_threshold, labels[None] = scores[is_selected].min(initial=1), "default"
    return dict(sorted(labels.items(), key=lambda item: item[0] or default_threshold))


def _select_classes(context: AnalysisContext, disclosure: Disclosure) -> list[int]:
    """Return the sorted indices of the largest classes that `disclosure` allows."""
    totals = np.bincount(
        MetricInputs.from_targets(context.targets).y_true, minlength=len(context.classes)
    )
    allowed = [i for i in np.argsort(-totals, stable=True).tolist() if disclosure.allows_class(i)]
    has_room = len(context.classes) <= MAX_CLASS_GROUPS
    return sorted(allowed if has_room else allowed[: MAX_CLASS_GROUPS - 1])
