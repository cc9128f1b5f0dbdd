"""One-line descriptions of a dataset and its settings."""

from xi_widgets.core.stats.score_calibration import MonotoneCalibration
from xi_widgets.inputs.links import Link
from xi_widgets.results.cell_tables import format_class_names
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.fit_summary import get_fit_summary
from xi_widgets.results.source import Source


def format_headline(dataset: Dataset) -> str:
    """Return a line such as "900 × 8 · churn, 2 classes · SVC, ROC AUC 0.81 (baseline 0.50)"."""
    inputs, backend = dataset.inputs, dataset.backend
    parts = [f"{backend.row_count:,} × {backend.feature_count:,}"]
    is_numeric = inputs.task.is_numeric
    target = "numeric target" if is_numeric else f"{len(inputs.classes):,} classes"
    parts.append(target if inputs.target_name is None else f"{inputs.target_name}, {target}")
    if backend.targets.has_model:
        model = inputs.model_name or "predictions"
        if link := format_link(inputs.link):
            model += f" ({link})"
        if backend.targets.y_true is not None:
            model += f", {get_fit_summary(dataset)}"
        parts.append(model)
    return " · ".join(parts)


def format_link(link: Link) -> str:
    """Return a phrase such as "read as logits", or "" if the outputs were not converted."""
    if link.kind is None:
        return ""
    if link.calibration is None:
        return f"read as {link.kind}"
    is_reversed = isinstance(link.calibration, MonotoneCalibration) and link.calibration.sign < 0
    return f"{'reversed ' * is_reversed}{link.kind}, calibrated on these rows"


def format_settings(context: AnalysisContext) -> str:
    """Return a line such as "K = 10, l1, given age"."""
    parts = [f"K = {context.settings.k:,}", context.settings.separation.name]
    if context.settings.label is not None:
        parts.append(f"class {format_class_names(context)[0]} against the rest")
    if context.settings.given:
        parts.append(
            "given " + ", ".join(str(context.feature_names[f]) for f in context.settings.given)
        )
    return ", ".join(parts)


def format_output_caveat(context: AnalysisContext) -> str:
    """Return the warning that scores of predicted labels are inflated, or "" if none applies."""
    if Source.MODEL not in context.sources or context.settings.output != "label":
        return ""
    output_name = "labels" if context.classes else "point predictions"
    return f"The model is scored on {output_name}, which hide its uncertainty: its bars run high."
