"""The declaration of a panel: a tab, or another part of the page that Python computes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from xi_widgets.charts.templates import ChartBuilder
from xi_widgets.widgets.messages import Control, PanelDefinition, PanelRequest, PanelResponse, State
from xi_widgets.widgets.panel_context import PanelContext


class ExportMode(Enum):
    """Why a panel's responses may be published."""

    SCORES_ONLY = auto()
    """They hold scores over all rows, feature names, and the classes in `PanelContext.labels`."""
    THROUGH_POLICY = auto()
    """They read every cell, value, count and class through `PanelContext.disclosure`."""


class Question(Enum):
    """A group of tabs, in the order of the tab bar. The value is its label and its tooltip."""

    FINDINGS = "Findings", "What deserves a look, most urgent first?"
    FEATURES = "Features", "Which features matter, for which class or row, and in what combination?"
    MODEL = "Model", "How good is the model, and does it agree with the data?"
    CHANGES = "What changed", "How do these rows differ from the reference?"


@dataclass(frozen=True, kw_only=True)
class Panel:
    """One part of the page.

    Attributes
    ----------
    id
        The key in requests. Panels that never apply together may share one.
    title, help
        The tab's label and tooltip.
    question
        The group that holds the tab.
    compute_response
        Returns the content for one request. It runs on a worker thread.
    state_keys
        The state entries that the response depends on, besides the panel's controls. The page
        caches responses by these entries. An entry that is not set yet is None.
    get_extra_state_keys
        Returns further keys that only some datasets need.
    get_controls
        Returns the panel's own controls. Each starts at its option of value None if it has one,
        else at its first option, or empty.
    charts
        Chart builders by the names that the response's figures use. The page caches
        specifications by name, so a name must be unique among all panels.
    sections
        The IDs of the panels that a tab shows after its own, where they apply.
    is_applicable
        Whether the panel is offered for a dataset.
    is_tab
        False for the panels that the page lays out itself, such as the ranking.
    can_be_fallback_tab
        Whether the page may open on this tab when there are no findings.
    is_costly
        If true, the panel is never prefetched, and as a section it is computed after the others.
    export_mode
        Why the responses may be published. With None, exported pages omit the panel.
    export_fixed_keys
        State keys that an export keeps at their initial value, to bound its run time.
    """

    id: str
    title: str
    help: str = ""
    question: Question = Question.FEATURES
    compute_response: Callable[[PanelContext, PanelRequest], PanelResponse]
    state_keys: Sequence[str] = ()
    get_extra_state_keys: Callable[[PanelContext], Sequence[str]] = lambda _: ()
    get_controls: Callable[[PanelContext], Sequence[Control]] = lambda _: ()
    charts: Mapping[str, ChartBuilder] = frozendict()
    sections: Sequence[str] = ()
    is_applicable: Callable[[PanelContext], bool] = lambda _: True
    is_tab: bool = True
    can_be_fallback_tab: Callable[[PanelContext], bool] = lambda _: True
    is_costly: bool = False
    export_mode: ExportMode | None = None
    export_fixed_keys: Sequence[str] = ()

    def build_definition(self, panel_context: PanelContext) -> PanelDefinition:
        """Describe the panel to the page. A search needs a kernel, so an export has none."""
        controls = self.get_controls(panel_context)
        return {
            "title": self.title,
            "help": self.help,
            "stateKeys": [
                *self.state_keys,
                *self.get_extra_state_keys(panel_context),
                *(control["key"] for control in controls),
            ],
            "sections": list(self.sections),
            "isCostly": self.is_costly,
            "controls": [
                control
                for control in controls
                if control["kind"] != "search" or not panel_context.is_exported
            ],
        }

    def build_default_state(self, panel_context: PanelContext) -> State:
        """Return the initial value of each of the panel's controls."""
        state: State = {}
        for control in self.get_controls(panel_context):
            values = [option["value"] for option in control["options"]] or [""]
            state[control["key"]] = None if None in values else values[0]
        return state
