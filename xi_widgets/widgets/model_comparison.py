"""The header's offer to compare the notebook's models, which runs none until it is accepted."""

from collections.abc import Mapping

from xi_widgets.widgets.scheduler import format_error
from xi_widgets.widgets.selector_protocol import ComparedModel, ExplainCall, Selector

_MAX_LISTED_NAMES = 5


def format_comparison_offer(selector: Selector | None) -> str | None:
    """Return the offer's text, or None unless several models predict the selected target."""
    names = list(selector.model_calls) if selector else []
    if len(names) < 2:
        return None
    listed = ", ".join(names[:_MAX_LISTED_NAMES]) + ", …" * (len(names) > _MAX_LISTED_NAMES)
    return f"{len(names)} fitted models predict this target: {listed}."


def explain_other_models(
    calls: Mapping[str, ExplainCall], explained_name: str
) -> tuple[dict[str, ComparedModel], str | None]:
    """Run `calls`, except that of `explained_name`. Also return a message about those that fail."""
    models, errors = {}, []
    for name, call in calls.items():
        if name == explained_name:
            continue
        try:
            models[name] = ComparedModel(call.recompute_context(), call)
        except Exception as error:  # noqa: BLE001 - a model may raise anything
            errors.append(f"{name} is left out of the comparison. {format_error(error)}")
    return models, "\n".join(errors) or None
