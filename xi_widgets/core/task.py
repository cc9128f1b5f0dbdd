"""Classification and regression, with the properties in which they differ."""

from dataclasses import dataclass
from typing import Literal

from xi_widgets.core.stats.separations import CVM, L1, SEPARATIONS, Separation

type TaskName = Literal["classification", "regression"]


@dataclass(frozen=True)
class Task:
    """A kind of target.

    Attributes
    ----------
    name
        The value of the `task` argument that selects it.
    is_numeric
        Whether the target is a number, whose classes are ordered ranges of values.
    default_separation
        The separation used unless the user chooses one, and by the findings.
    """

    name: TaskName
    is_numeric: bool
    default_separation: Separation

    @property
    def separations(self) -> dict[str, Separation]:
        """The built-in separations that apply, by name, with the default first."""
        ordered = (self.default_separation, *SEPARATIONS.values())
        return {s.name: s for s in ordered if self.is_numeric or not s.requires_order}


CLASSIFICATION = Task("classification", False, L1)
REGRESSION = Task("regression", True, CVM)
