"""What an exported page may hold: nothing that describes fewer than `MIN_ROW_COUNT` rows."""

from xi_widgets.results.export_policy.partition import MIN_ROW_COUNT
from xi_widgets.results.export_policy.policy import ExportPolicy, find_near_constant_features
from xi_widgets.results.export_policy.target import find_named_classes

__all__ = ["MIN_ROW_COUNT", "ExportPolicy", "find_named_classes", "find_near_constant_features"]
