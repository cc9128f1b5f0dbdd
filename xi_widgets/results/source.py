"""The two sources that are scored: the true target and the model's predictions."""

from enum import StrEnum

from xi_widgets.core.counting.backend import RowStatistic
from xi_widgets.core.counting.targets import (
    Targets,
    get_predicted_labels,
    get_probabilities,
    get_true_labels,
)


class Source(StrEnum):
    """What a count table counts. The value is the prefix of the source's result columns."""

    DATA = "data"
    MODEL = "model"

    @property
    def arguments(self) -> str:
        """The arguments of `explain` that supply this source, for error messages."""
        return "y" if self is Source.DATA else "model or predictions"

    def is_present(self, targets: Targets) -> bool:
        return targets.y_true is not None if self is Source.DATA else targets.has_model

    def get_statistic(self, output: str) -> RowStatistic:
        """Return what each row adds to its cell, under the `output` setting."""
        if self is Source.DATA:
            return get_true_labels
        return get_probabilities if output == "proba" else get_predicted_labels
