"""The assignment of colors to classes, shared by all charts."""

from dataclasses import dataclass

import numpy as np

from xi_widgets.results.context import AnalysisContext
from xi_widgets.utils.arrays import Floats, Ints
lazy from xi_widgets.charts import theme
lazy from xi_widgets.charts.parts import truncate_names

_MAX_ORDERED_COLORS = 12


@dataclass(frozen=True, eq=False)
class ColorGroups:
    """Groups of classes that share a color, since only a few colors are distinguishable."""

    group_indices: Ints
    names: list[str]
    colors: list[str]

    def sum_by_group(self, class_distribution: Floats) -> Floats:
        """Sum the last axis of `class_distribution` within each group."""
        return np.asarray(class_distribution @ np.eye(len(self.names))[self.group_indices])


def group_classes_by_color(context: AnalysisContext) -> ColorGroups:
    """Assign colors: a sequential ramp to numeric classes, else distinct hues to the largest."""
    classes = context.classes
    names, class_count = truncate_names(classes), len(classes)
    if all(isinstance(label, int | float | np.number) for label in classes):
        group_indices = (
            np.arange(class_count) * min(class_count, _MAX_ORDERED_COLORS) // class_count
        )
        ends = [
            np.flatnonzero(group_indices == group)[[0, -1]]
            for group in range(group_indices[-1] + 1)
        ]
        names = [" – ".join(dict.fromkeys([names[first], names[last]])) for first, last in ends]
        return ColorGroups(group_indices, names, theme.get_ordered_colors(len(names)))
    colors = [*theme.CLASSES, theme.OTHER_CLASSES]
    if class_count <= len(colors):
        return ColorGroups(np.arange(class_count), names, colors[:class_count])
    overall = context.replace_settings(label=None).get_null(context.sources[0]).class_distribution
    shown = np.sort(np.argsort(-overall, stable=True)[: len(theme.CLASSES)])
    group_indices = np.full(class_count, len(shown))
    group_indices[shown] = np.arange(len(shown))
    return ColorGroups(
        group_indices, [*(names[c] for c in shown), f"{class_count - len(shown):,} more"], colors
    )
