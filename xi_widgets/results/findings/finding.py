"""The `Finding` record, and the truncation of many findings of one kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xi_widgets.results.findings.actions import Action
from xi_widgets.results.findings.evidence import Evidence, RemainingFeatures
from xi_widgets.results.findings.thresholds import THRESHOLDS


@dataclass(frozen=True)
class Finding:
    """One detected problem, with its evidence.

    `feature` is an index, or None for a finding about the model or many features. `actions`
    holds every change that the message advises, and is empty if it only states or asks.
    """

    kind: str
    feature: int | None
    evidence: Evidence
    actions: tuple[Action, ...] = ()

    @property
    def is_urgent(self) -> bool:
        return self.kind not in {
            "constant",
            "dependent_rows",
            "too_few_rows",
            "identifier",
            "mostly_missing",
            "miscalibrated",
            "minor_gap",
        }


def build_findings(
    kind: str,
    features: Sequence[int],
    get_evidence: Callable[[int], Evidence],
    actions: tuple[Action, ...] = (),
) -> list[Finding]:
    """A finding for each of the first `features`, and one for all the remaining ones."""
    reported = (
        features
        if len(features) <= THRESHOLDS.max_listed_features
        else features[: THRESHOLDS.max_listed_features // 2]
    )
    findings = [Finding(kind, feature, get_evidence(feature), actions) for feature in reported]
    if remaining := tuple(features[len(reported) :]):
        findings.append(Finding(kind, None, RemainingFeatures(remaining)))
    return findings
