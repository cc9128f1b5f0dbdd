"""The measurements behind each finding. `messages.py` formats them."""

from collections.abc import Hashable
from dataclasses import dataclass

from xi_widgets.inputs.dependence.spec import DependenceSpec
from xi_widgets.inputs.tables.diagnostics import ColumnDiagnostic
from xi_widgets.results.findings.model_evidence import ModelEvidence
from xi_widgets.results.source import Source


@dataclass(frozen=True)
class NearCopy:
    """At `k`, the feature's ξ is `ceiling_share` of the ceiling."""

    ceiling_share: float
    k: int


@dataclass(frozen=True)
class LeakingPair:
    """At `k`, ξ of `first operator weight * second` is `ceiling_share` of the ceiling.

    `operator` is None for the two features' joint cells. If `has_missing`, rows with a missing
    value are left out.
    """

    first: int
    second: int
    operator: str | None
    weight: float
    ceiling_share: float
    k: int
    has_missing: bool


@dataclass(frozen=True)
class DominantFeature:
    """The feature's `data_share`, and that of the best feature that is not near the ceiling."""

    share: float
    next_feature: int
    next_share: float


@dataclass(frozen=True)
class NumericCodes:
    """An integer feature's `data_share` with one cell per value, and with ranges at `DEFAULT_K`."""

    value_count: int
    value_share: float
    range_share: float


@dataclass(frozen=True)
class PredictiveMissingness:
    """Of `row_count` rows where the feature `is_missing` or not, `purity` have `class_index`.

    `marker` is the category that stands for missing values, if they are not null.
    """

    is_missing: bool
    row_count: int
    missing_cell: int
    class_index: int
    purity: float
    base_rate: float
    marker: str | None = None


@dataclass(frozen=True)
class UniqueText:
    """`row_count` non-missing rows hold `value_count` distinct values."""

    value_count: int
    row_count: int


@dataclass(frozen=True)
class PredictiveRowNumber:
    """A numeric identifier whose excess for `source` is `ceiling_share` of the ceiling."""

    source: Source
    ceiling_share: float


@dataclass(frozen=True)
class ConstantValue:
    """The feature has one cell."""


@dataclass(frozen=True)
class ConstantFeatures:
    """Several features have one cell each."""

    features: tuple[int, ...]


@dataclass(frozen=True)
class RemainingFeatures:
    """Features with the same kind of finding that are not reported individually."""

    features: tuple[int, ...]


@dataclass(frozen=True)
class SmallSample:
    """The table has fewer than `Thresholds.min_row_count` rows."""


@dataclass(frozen=True)
class UnevenWeights:
    """The weights reduce the effective row count to below `Thresholds.min_row_count`."""

    effective_row_count: int


@dataclass(frozen=True)
class SmallCells:
    """The cells hold too few rows for reliable scores.

    `minority_row_count` counts the rows outside a dominant class, if there is one.
    """

    k: int
    cell_row_count: int
    minority_row_count: int | None
    chance: float
    ceiling: float
    suggested_k: int | None
    is_dependent: bool


@dataclass(frozen=True)
class SuspectedParseError:
    """`message` is one of the table's `parse_warnings`, which quote only column names."""

    message: str


@dataclass(frozen=True)
class DependentRows:
    """The recognised dependence, which chance, tests and intervals follow."""

    spec: DependenceSpec


@dataclass(frozen=True)
class FeatureDrift:
    """The column `name` has shifted. `importance` is its share of the ceiling for `source`."""

    name: Hashable
    shift: float
    out_of_range: float
    source: Source
    importance: float
    is_on_reference: bool


@dataclass(frozen=True)
class TargetDrift:
    """`cell` names the class or range of the target whose share has changed most."""

    shift: float
    cell: str
    reference_share: float
    current_share: float


@dataclass(frozen=True)
class SharedRows:
    """`shared_count` of the `row_count` current rows equal a row of the reference."""

    shared_count: int
    row_count: int
    includes_target: bool
    is_sampled: bool


@dataclass(frozen=True)
class SharedGroups:
    """In `shared_count` of `row_count` rows, the column `name` has a value of the reference."""

    shared_count: int
    row_count: int
    name: Hashable


@dataclass(frozen=True)
class UnusableReference:
    """`message` is the error that reading or comparing the reference raised."""

    message: str


ReferenceEvidence = FeatureDrift | TargetDrift | SharedRows | SharedGroups | UnusableReference

type Evidence = (
    NearCopy
    | PredictiveMissingness
    | LeakingPair
    | DominantFeature
    | NumericCodes
    | UniqueText
    | PredictiveRowNumber
    | ConstantValue
    | ConstantFeatures
    | RemainingFeatures
    | SmallSample
    | UnevenWeights
    | SmallCells
    | ColumnDiagnostic
    | SuspectedParseError
    | ReferenceEvidence
    | DependentRows
    | ModelEvidence
)
