"""Row statistics that sum the numbers of a numeric target, and of its predictions."""

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import RegressionTargets, Targets


def get_true_values(targets: Targets) -> RowValues:
    """Return the numeric target as a weighted, one-column row statistic."""
    assert isinstance(targets, RegressionTargets)
    assert targets.true_values is not None
    return RowValues(targets.true_values[:, None], 1, targets.weights)


def get_predicted_values(targets: Targets) -> RowValues:
    """Return the numeric predictions as a weighted, one-column row statistic."""
    assert isinstance(targets, RegressionTargets)
    assert targets.predicted_values is not None
    return RowValues(targets.predicted_values[:, None], 1, targets.weights)
