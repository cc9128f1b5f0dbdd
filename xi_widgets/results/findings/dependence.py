"""Reports recognised dependence between rows, where it changes which features are significant."""

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.actions import Action
from xi_widgets.results.findings.evidence import DependentRows
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.significance import compute_independent_p_values, compute_source_p_values

_CONVENTIONAL_LEVEL = 0.05


def detect_dependent_rows(context: AnalysisContext) -> list[Finding]:
    """Return a finding if some feature would be significant only on independent rows."""
    spec, source = context.dataset.inputs.dependence_spec, context.sources[0]
    if spec.source is None or not spec.is_recognized:
        return []
    # The gap between the two levels ignores borderline changes.
    level = THRESHOLDS.significance_level / len(context.feature_names)
    is_spurious = (compute_independent_p_values(context, source) < level) & (
        compute_source_p_values(context, source) >= _CONVENTIONAL_LEVEL
    )
    finding = Finding("dependent_rows", None, DependentRows(spec), (Action.CHANGE_SPLIT,))
    return [finding] if is_spurious.any() else []
