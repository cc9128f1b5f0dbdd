"""The interface through which the explorer selects other rows, another target or another model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from xi_widgets.results.context import AnalysisContext


@dataclass(frozen=True)
class Choice:
    """One select in the explorer's header. `selected` is None while it is undecided."""

    role: str
    options: tuple[str, ...]
    selected: str | None


class ExplainCall(Protocol):
    """An `xw.explain(...)` call whose arguments are variables of the notebook."""

    @property
    def code(self) -> str:
        """The source of the call."""

    @property
    def variable_names(self) -> Mapping[str, str]:
        """The variable name for "rows" and, if they are variables, for "target" and "model"."""

    def format_code(self, omitted: Collection[str] = ()) -> str:
        """Return `code` without the `omitted` parameters."""

    def recompute_context(self) -> AnalysisContext:
        """Run the call on the variables' current values."""


@dataclass(frozen=True)
class ComparedModel:
    """Another model of the notebook, and the call that explained it."""

    context: AnalysisContext
    call: ExplainCall


class Selector(Protocol):
    """Chooses the notebook variables that the explorer explains. `%xi` implements it."""

    @property
    def choices(self) -> Sequence[Choice]: ...

    @property
    def note(self) -> str:
        """A description of the selection, or the question that is still open."""

    @property
    def call(self) -> ExplainCall | None:
        """The call that produced the most recent context."""

    @property
    def model_calls(self) -> Mapping[str, ExplainCall]:
        """The call for each fitted model that could be compared, by name. None has been run."""

    def select_option(self, role: str, option: str) -> AnalysisContext | None:
        """Change one choice. Return None if another is still undecided."""
