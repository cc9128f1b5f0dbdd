"""The header's suggestion to score one-hot columns as the category that they encode."""

from dataclasses import replace

from xi_widgets.inputs.tables.text import format_values
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.groups import find_one_hot_groups
from xi_widgets.widgets.messages import PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.panels.panel import Panel


def group_one_hot_columns(context: AnalysisContext) -> AnalysisContext:
    """Return `context` with its one-hot columns grouped, if it has any.

    Feature indices change, so `given` is matched by name; a column inside a group is dropped.
    """
    dataset = context.dataset
    groups = find_one_hot_groups(dataset) if dataset.backend.has_rows else {}
    if not groups:
        return context
    grouped_dataset = dataset.regroup_features({**dataset.feature_groups, **groups})
    indices = grouped_dataset.feature_names.get_indexer(
        dataset.feature_names[list(context.settings.given)]
    )
    return replace(context, dataset=grouped_dataset).replace_settings(
        given=tuple(indices[indices >= 0].tolist())
    )


def _suggest_grouping(panel_context: PanelContext, _: PanelRequest) -> PanelResponse:
    """Return a note that names the detected one-hot groups; an empty response if none."""
    groups = find_one_hot_groups(panel_context.context.dataset)
    if not groups:
        return {}
    column_count = sum(map(len, groups.values()))
    names = format_values(list(groups), 4)
    return {"note": f"{column_count:,} columns look like one-hot codes of {names}."}


PANEL = Panel(
    id="groups",
    title="Group them",
    compute_response=_suggest_grouping,
    is_applicable=lambda panel_context: panel_context.context.backend.has_rows,
    is_tab=False,
)
