"""The input of every panel, and the conversion between page state and `AnalysisContext`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xi_widgets.core.stats.separations import Separation
from xi_widgets.inputs.options import check_k
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import FULL_DISCLOSURE, Disclosure
from xi_widgets.utils.arrays import Ints
from xi_widgets.widgets.messages import State
from xi_widgets.widgets.selector_protocol import ComparedModel, ExplainCall

SETTING_KEYS = ("k", "separation", "label", "output", "given")
CUSTOM_SEPARATION = "custom"


@dataclass(frozen=True, eq=False)
class PanelContext:
    """What a panel computes its responses from.

    Attributes
    ----------
    context
        The dataset, and the settings that a request does not specify.
    custom_separation
        The user's last separation function, which stays an option after another is selected.
    full_context
        In an export, the context of all features, on which findings and q-values are computed;
        `context` may hold a subset. None in a notebook.
    labels
        In an export, the indices of the classes that may be shown. None in a notebook.
    disclosure
        Limits what responses may state about the rows.
    call
        The call that `%xi` ran, or None if the user created the explanation.
    compared_models
        The notebook's other models by name, once the user has accepted to compare them.
    """

    context: AnalysisContext
    custom_separation: Separation | None = None
    full_context: AnalysisContext | None = None
    labels: tuple[int, ...] | None = None
    disclosure: Disclosure = FULL_DISCLOSURE
    call: ExplainCall | None = None
    compared_models: Mapping[str, ComparedModel] = frozendict()

    @property
    def is_exported(self) -> bool:
        return self.full_context is not None

    @property
    def feature_count(self) -> int:
        return len(self.context.feature_names)

    @cached_property
    def separations(self) -> dict[str, Separation]:
        """The separations that the page offers, by their value in the state."""
        built_in = self.context.task.separations
        custom = (
            self.context.settings.separation
            if self.context.settings.separation.function
            else self.custom_separation
        )
        return built_in | ({CUSTOM_SEPARATION: custom} if custom else {})

    def get_context(self, state: State) -> AnalysisContext:
        """Return `context` with the settings that `state`, or a request, specifies."""
        settings = get_settings_state(self.context) | {
            key: state[key] for key in SETTING_KEYS if key in state
        }
        return self.context.replace_settings(
            k=check_k(settings["k"]),
            separation=self.separations[settings["separation"]],
            label=settings["label"],
            output=settings["output"],
            given=tuple(settings["given"]),
        )

    def is_simulated(self, context: AnalysisContext) -> bool:
        """Return whether intervals and the agreement test are offered at `context`'s settings.

        Both are simulations, which an export runs only at the settings that it opens with.
        """
        requested, initial = (c.merge_mirrored_classes().settings for c in (context, self.context))
        return not self.is_exported or requested == initial

    def get_full_context(self, context: AnalysisContext) -> tuple[AnalysisContext, Ints]:
        """Return `context` extended to all features, and the indices of its features in that."""
        if self.full_context is None or self.full_context.dataset is context.dataset:
            return context, np.arange(self.feature_count)
        full_context = replace(context, dataset=self.full_context.dataset).replace_settings(
            given=self.full_context.settings.given
        )
        return full_context, full_context.dataset.feature_names.get_indexer(context.feature_names)


def get_settings_state(context: AnalysisContext) -> State:
    """Return the settings of `context` as page state."""
    return {
        "k": context.settings.k,
        "separation": CUSTOM_SEPARATION
        if context.settings.separation.function
        else context.settings.separation.name,
        "label": context.settings.label,
        "output": context.settings.output,
        "given": list(context.settings.given),
    }


def find_largest_classes(context: AnalysisContext, max_count: int) -> list[int]:
    """Return the sorted indices of the `max_count` largest classes, with the selected one kept."""
    distribution = (
        context.replace_settings(label=None).get_null(context.sources[0]).class_distribution.copy()
    )
    if context.settings.label is not None:
        distribution[context.settings.label] = np.inf
    return sorted(np.argsort(-distribution, stable=True)[:max_count].tolist())
