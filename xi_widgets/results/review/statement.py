"""One sentence of a summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Topic(StrEnum):
    """What a statement is about. The value is its label."""

    MODEL = "Model"
    FEATURES = "Features"
    DIRECTION = "Direction"
    INTERACTIONS = "Interactions"
    ERRORS = "Errors"
    FINDINGS = "Findings"
    DRIFT = "Drift"
    DIFFERENCES = "Differences"
    LOSS = "Loss"
    OUTPUTS = "Outputs"


@dataclass(frozen=True)
class Statement:
    """A sentence, and where its evidence is.

    `feature` is the index of the feature to show. `slice_metric` is the metric of the search whose
    first slice the sentence describes.
    """

    topic: Topic
    text: str
    feature: int | None = None
    slice_metric: str | None = None
    is_urgent: bool = False


def join_phrases(phrases: Sequence[str]) -> str:
    """Join `phrases` as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
