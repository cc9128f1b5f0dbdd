"""The user's selections, stored by name so that they can be applied to other inputs."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from xi_widgets.explanation import Explanation
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.rows import find_prepared_row
from xi_widgets.results.scores import rank_features
from xi_widgets.widgets.messages import State
from xi_widgets.widgets.panel_context import SETTING_KEYS, get_settings_state

NO_FEATURE = sentinel("NO_FEATURE")


@dataclass(frozen=True)
class Selection:
    """The settings, feature and row on screen, in a form that applies to another dataset.

    `row` is an index into the table whose variable name is `table_name`.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    feature: Hashable = NO_FEATURE
    row: int | None = None
    table_name: str | None = None

    @classmethod
    def from_state(
        cls,
        context: AnalysisContext,
        state: State,
        initial_context: AnalysisContext,
        table_name: str | None,
    ) -> Self:
        """Return the settings, feature and row that `context` and `state` select.

        A setting that equals both its default and its value in `initial_context` is omitted: the
        user did not choose it, and other inputs may have another default.
        """
        current, initial = get_named_settings(context), get_named_settings(initial_context)
        defaults = get_named_settings(
            context.apply_arguments(separation=None, output=None, label=None, given=())
        )
        settings = {
            name: value
            for name, value in current.items()
            if name == "k" or value != defaults[name] or value != initial[name]
        }
        return cls(settings, context.feature_names[state["feature"]], state["row"], table_name)

    def apply(
        self, context: AnalysisContext, table_name: str | None
    ) -> tuple[AnalysisContext, State]:
        """Return `context` and the page state, with every selection that is valid for it."""
        for name, value in self.settings.items():
            with suppress(ValueError):
                context = context.apply_arguments(**{name: value})
        state = get_settings_state(context) | {
            "feature": self._find_feature_index(context),
            "row": None,
        }
        if self.row is not None and table_name == self.table_name:
            with suppress(ValueError):
                find_prepared_row(context.dataset, self.row)
                state["row"] = self.row
        return context, state

    def _find_feature_index(self, context: AnalysisContext) -> int:
        """Find the feature, else the group that contains it, else the top-ranked feature."""
        dataset = context.dataset
        names = dataset.feature_names.tolist()
        if self.feature in names:
            return int(names.index(self.feature))
        for group_name, columns in dataset.feature_groups.items():
            if self.feature in dataset.inputs.table.names[list(columns)].tolist():
                return int(names.index(group_name))
        return int(rank_features(context)[0])


def get_named_settings(context: AnalysisContext) -> dict[str, Any]:
    """Return the settings of `context` in the form that `Explanation.at` accepts."""
    return {name: getattr(Explanation(context), name) for name in SETTING_KEYS}
