"""The Data vs model tab."""

from functools import partial

import numpy as np

from xi_widgets.charts.agreement import build_gaps_chart, build_scatter_chart
from xi_widgets.results.agreement import can_test_agreement, compute_agreement_test
from xi_widgets.results.chart_data.agreement import MAX_POINTS, build_gap_rows, build_scatter_rows
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.scores import compute_distance, compute_spearman, get_data_and_model_xi
from xi_widgets.widgets.figures import IS_SELECTED, MAX_GUTTER, build_figure
from xi_widgets.widgets.messages import PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import SETTING_KEYS, PanelContext
from xi_widgets.widgets.panels.panel import ExportMode, Panel, Question


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the scatter plot of data against model, the largest gaps, and the test's result."""
    context = panel_context.get_context(request)
    is_tested = can_test_agreement(context) and panel_context.is_simulated(context)
    full_context = panel_context.full_context
    is_subset = full_context is not None and full_context.dataset is not context.dataset
    return _build_response(context.merge_mirrored_classes(), is_tested, is_subset)


@cache_result()
def _build_response(context: AnalysisContext, is_tested: bool, is_subset: bool) -> PanelResponse:
    """Return the response. With `is_subset`, `context` has only an exported page's features."""
    note, feature_count = _describe_agreement(context, is_tested), len(context.feature_names)
    margins = np.zeros(feature_count)
    spearman = compute_spearman(*get_data_and_model_xi(context))
    if is_subset:
        note = f"{note} This covers the {feature_count} features on this page."
    if not np.isnan(spearman):
        note += f" The rank correlation is {spearman:.3f}.".replace("-", "−")
    if is_tested:
        margins = compute_agreement_test(context).margins
        note += " A correct model keeps about 19 of 20 features within the grey band."
    note += " Above the dashed line, a feature matters more to the model than in the data."
    if feature_count > MAX_POINTS:
        note += f" The points are the {MAX_POINTS} features that score highest."
    figures = [
        build_figure(
            "scatter", "Data against model", ["feature"], data=build_scatter_rows(context, margins)
        ),
        build_figure(
            "gaps", "Largest differences", ["feature"], data=build_gap_rows(context, margins)
        ),
    ]
    return {"figures": figures, "note": note}


def _describe_agreement(context: AnalysisContext, is_tested: bool) -> str:
    """Return one sentence on whether the model's ξ is as close to the data's as it should be."""
    if (quantile := context.targets.quantile) is not None:
        return (
            f"This model predicts quantile {quantile:g}, so its scores can differ from the data's "
            "even if it is correct, and no test applies. Findings judges it by its own loss."
        )
    if not can_test_agreement(context):
        return (
            f"The data's scores and the model's differ by {compute_distance(context, 1):.2g} on "
            "average, but only probabilities can show whether that is more than chance."
        )
    if not is_tested:
        return (
            f"The data's scores and the model's differ by {compute_distance(context, 1):.2g} on "
            "average. This page tests that only at the settings that it opens with."
        )
    test = compute_agreement_test(context)
    verdict, relation = ("disagree", "above") if test.is_rejected else ("agree", "within")
    p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.2g}"
    return (
        f"Overall, the model's importances {verdict} with the data's: they differ by "
        f"{test.mad:.2g} on average, "
        f"{relation} the {test.mad_threshold:.2g} that chance allows a correct model ({p_value})."
    )


PANEL = Panel(
    id="agreement",
    title="Data vs model",
    help="Does the model use what the data supports?",
    question=Question.MODEL,
    compute_response=_compute_response,
    state_keys=SETTING_KEYS,
    charts=frozendict(
        scatter=partial(build_scatter_chart, selected=IS_SELECTED),
        gaps=partial(build_gaps_chart, selected=IS_SELECTED, max_gutter=MAX_GUTTER),
    ),
    is_applicable=lambda panel_context: panel_context.context.has_both_sources,
    export_mode=ExportMode.SCORES_ONLY,
)
