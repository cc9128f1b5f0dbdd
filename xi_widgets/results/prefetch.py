"""The statistics that the explorer, the tests and the findings sum over the rows."""

from xi_widgets.core.counting.backend import PrefetchPlan
from xi_widgets.core.counting.targets import get_squared_weights
from xi_widgets.core.stats.accuracy import compute_accuracy_terms
from xi_widgets.results import gap
from xi_widgets.results.cell_tables import get_value_statistics
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.sampling_models import get_variance_statistics


def create_prefetch_plan(context: AnalysisContext) -> PrefetchPlan:
    """List the row statistics that a backend should sum in its first pass over the rows."""
    outputs = ["label"] if context.targets.proba is None else ["proba", "label"]
    statistics = gap.get_residual_statistics(context.dataset)
    for output in outputs:
        output_context = context.replace_settings(output=output)
        for source in context.sources:
            statistics += [
                output_context.get_statistic(source),
                *get_variance_statistics(output_context, source),
            ]
    if context.targets.proba is not None and context.targets.weights is not None:
        statistics.append(get_squared_weights)
    statistics += get_value_statistics(context).values()
    return PrefetchPlan(statistics, [compute_accuracy_terms] if context.has_both_sources else [])
