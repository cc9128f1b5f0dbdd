"""The metrics of all rows, as far as a `Disclosure` allows them."""

import pandas as pd

from xi_widgets.core.stats.metrics import BALANCED_ACCURACY, METRICS, Metric
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.metric_evaluation import MetricEvaluation
from xi_widgets.results.metrics import tabulate_overall_metrics
from xi_widgets.results.performance.outcomes import count_total_outcomes


def compute_overall_metrics(
    context: AnalysisContext, threshold: float | None, disclosure: Disclosure
) -> pd.DataFrame:
    """Return the table of `compute_metrics`, without rates from which a small count follows."""
    table = _compute_default_metrics(context).copy()
    rates = [METRICS[name] for name in table.index if _uses_predicted_labels(METRICS[name])]
    if threshold is not None:
        evaluation = MetricEvaluation.from_context(context, threshold, metrics=rates)
        table.loc[[metric.name for metric in rates]] = tabulate_overall_metrics(evaluation)
    if rates and not disclosure.allows_row_values:
        outcomes = count_total_outcomes(context)
        if not disclosure.allows_sets(outcomes):
            return table.drop([metric.name for metric in rates])
        # With few rows in a class, the mean recall of the classes would give their predictions.
        if not all(map(disclosure.allows_class, range(len(context.classes)))):
            return table.drop(BALANCED_ACCURACY.name)
    return table


@cache_result(depends_on=("label",))
def _compute_default_metrics(context: AnalysisContext) -> pd.DataFrame:
    """Return the metrics of all rows for the model's own labels, with no threshold applied."""
    return tabulate_overall_metrics(MetricEvaluation.from_context(context))


def _uses_predicted_labels(metric: Metric) -> bool:
    return not metric.task.is_numeric and not metric.needs_proba
