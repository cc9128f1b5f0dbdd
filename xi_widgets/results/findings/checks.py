"""States which checks ran, for a table without findings."""

from xi_widgets.core.stats.calibration import Forecasts
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.codes import can_detect_numeric_codes
from xi_widgets.results.findings.leaks import can_detect_near_copies, can_detect_partial_leaks
from xi_widgets.results.findings.pair_leaks import can_screen_classes
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.source import Source


def _format_completed_checks(context: AnalysisContext) -> str:
    """Return "Nothing to report", with the checks that ran."""
    names = [name for name, was_run in _list_checks(context).items() if was_run]
    return f"Nothing to report. Checked: {', '.join(names)}."


def format_all_checks(context: AnalysisContext) -> str:
    """Return "Nothing to report", with the checks that ran and those that could not."""
    names = [name for name, was_run in _list_checks(context).items() if not was_run]
    unchecked = f" Not checked: {', '.join(names)}." if names else ""
    return (
        f"{_format_completed_checks(context)}{unchecked} A weaker leak would pass these checks: "
        "is every feature known before the outcome?"
    )


def _list_checks(context: AnalysisContext) -> dict[str, bool]:
    """Return, by the description of each check, whether it runs on this dataset."""
    has_target = Source.DATA in context.sources
    has_forecasts = context.has_both_sources and Forecasts.is_available(context.targets)
    has_enough_rows = context.dataset.effective_row_count >= THRESHOLDS.min_row_count
    pair_limit = THRESHOLDS.max_paired_features
    pairs = "two columns"
    if len(context.feature_names) > pair_limit:
        pairs = f"two of the top {pair_limit} columns"
    return {
        "misread columns": True,
        "identifiers": True,
        "constant columns": context.dataset.image_shape is None,
        "too few rows": True,
        "integer codes": can_detect_numeric_codes(context),
        "one column that gives the target away": has_target and can_detect_near_copies(context),
        f"{pairs} that give it away together": (
            has_target and can_detect_partial_leaks(context) and can_screen_classes(context)
        ),
        "drift and overlap with a reference": context.dataset.reference is not None,
        "a model no better than a constant": context.has_both_sources and has_enough_rows,
        "the model's calibration": (
            has_forecasts and has_enough_rows and not context.dataset.inputs.link.is_calibrated
        ),
        "gaps between data and model": has_forecasts and has_enough_rows,
    }
