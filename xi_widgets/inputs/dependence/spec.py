"""The assumed dependence between rows, and the key that defines its clusters or time order."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

from xi_widgets.core.dependence import DependenceKind

type KeySource = Literal["argument", "feature", "index", "row_order", "whole_row"]

ARGUMENT_NAMES = frozendict({DependenceKind.CLUSTERS: "groups", DependenceKind.SERIAL: "time"})


@dataclass(frozen=True)
class DependenceSpec:
    """Describes a `Dependence` without its per-row arrays.

    Attributes
    ----------
    source
        Where each row's cluster ID or time comes from; None for independent rows.
    name
        The name of the feature, index level or argument column, if it has one.
    index_level
        The level of the index, if that is the source.
    correlation
        The target's correlation between rows of one cluster, or between adjacent rows. It is None
        if the user declared the dependence or the independence.
    """

    kind: DependenceKind = DependenceKind.INDEPENDENT
    source: KeySource | None = None
    name: Hashable = None
    index_level: int = 0
    correlation: float | None = field(default=None, compare=False)

    @property
    def is_recognized(self) -> bool:
        """Whether the dependence was detected in the data, not declared."""
        return self.correlation is not None


INDEPENDENT_SPEC = DependenceSpec()
