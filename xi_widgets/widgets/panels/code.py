"""Copy as code: Python source that reproduces what the explorer shows."""

import keyword
import math
import textwrap
from dataclasses import replace

import numpy as np
from IPython.core.getipython import get_ipython

from xi_widgets.explanation import Explanation
from xi_widgets.inputs.dependence.spec import ARGUMENT_NAMES
from xi_widgets.inputs.tables.names import get_default_names
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.feature_selection import build_selection_frame
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.source import Source
from xi_widgets.widgets.messages import PanelRequest, PanelResponse
from xi_widgets.widgets.panel_context import SETTING_KEYS, PanelContext
from xi_widgets.widgets.panels.panel import Panel
from xi_widgets.widgets.panels.selection import MAX_PICKS
from xi_widgets.widgets.panels.selection import PANEL as SELECTION_PANEL
from xi_widgets.widgets.scheduler import format_error
from xi_widgets.widgets.selector_protocol import ExplainCall
from xi_widgets.widgets.slice_selection import SliceSelection


def _generate_code(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return Python source that reproduces the request's results, as the response's `text`."""
    context, call = panel_context.get_context(request), panel_context.call
    dataset = context.dataset
    settings = {
        "k": str(context.settings.k),
        "separation": format_literal(context.settings.separation.name),
    }
    if context.settings.separation.function:
        name = context.settings.separation.name
        settings["separation"] = name if _is_public_identifier(name) else "your_separation"
    if dataset.inputs.classes:
        settings["label"] = format_literal(
            None
            if context.settings.label is None
            else dataset.inputs.classes[context.settings.label]
        )
    if Source.MODEL in context.sources:
        settings["output"] = format_literal(context.settings.output)
    if dataset.backend.feature_count > 1:
        given_names = (dataset.feature_names[index] for index in context.settings.given)
        settings["given"] = f"[{', '.join(map(format_literal, given_names))}]"
    lines, variable_name = _generate_setup(panel_context)
    if lines:  # a new explanation starts with no class and nothing given
        settings = {key: text for key, text in settings.items() if text not in ("None", "[]")}
    arguments = ", ".join(f"{key}={text}" for key, text in settings.items())
    lines += [
        f"explored = {variable_name}.at({arguments})",
        f"profile = explored.profile({format_literal(dataset.feature_names[request['feature']])})",
        *_generate_slice_code(panel_context, context, request),
        *_generate_comparison_code(panel_context, context, variable_name, request),
        *_generate_selection_code(context, request),
        "explored.scores()",
    ]
    if call and (change := _describe_change(call, context)):
        # `wrap` replaces line breaks, so no part of an error message can leave the comment.
        lines[:0] = [f"# {line}" for line in textwrap.wrap(f"Note: {change}", 86)]
    return {"text": "\n".join(lines)}


def _generate_selection_code(context: AnalysisContext, request: PanelRequest) -> list[str]:
    """Return the lines that give the selected features, if the Selection tab is open."""
    if request["tab"] != SELECTION_PANEL.id:
        return []
    names = build_selection_frame(context, MAX_PICKS).index
    return [
        f"selection = explored.select_features({MAX_PICKS})",
        f"features = [{', '.join(map(format_literal, names))}]",
    ]


def _generate_slice_code(
    panel_context: PanelContext, context: AnalysisContext, request: PanelRequest
) -> list[str]:
    """Return the lines that give the selected slice's mask, if a slice is selected."""
    if not (selection := SliceSelection.from_request(request)):
        return []
    explanation, arguments = "explored", f"metric={selection.metric!r}"
    if selection.label != context.settings.label:
        explanation += _format_label_call(context, selection.label)
    if selection.threshold is not None:
        arguments += f", threshold={selection.threshold!r}"
    lines = [f"slices = {explanation}.find_slices({arguments})"]
    if context.backend.has_rows:
        # `shorten` replaces line breaks, so no part of a name can leave the comment.
        comment = textwrap.shorten(selection.get_rule(context), 200)
        return [*lines, f"mask = slices.get_mask({selection.index})  # {comment}"]
    table = panel_context.call.variable_names["rows"] if panel_context.call else "X"
    code = selection.find_slices(context).format_code(selection.index, table)
    return [*lines, *["import pandas as pd"] * ("pd.Time" in code), f"mask = {code}"]


def _generate_comparison_code(
    panel_context: PanelContext, context: AnalysisContext, variable_name: str, request: PanelRequest
) -> list[str]:
    """Return the lines that reproduce the Models tab, if it is shown."""
    if not panel_context.compared_models or panel_context.call is None:
        return []
    label = context.settings.label
    suffix = "" if label is None else _format_label_call(context, label)
    calls = {panel_context.call.variable_names["model"]: variable_name} | {
        name: model.call.code for name, model in panel_context.compared_models.items()
    }
    first, second, *_ = calls
    pair = (first, request.get("other_model") or second)
    selected = "explanations" if len(calls) == 2 else f"{{n: explanations[n] for n in {pair!r}}}"
    return [
        "explanations = {",
        *(f"    {name!r}: {code}{suffix}," for name, code in calls.items()),
        "}",
        "compared_metrics = xw.compare(explanations).compute_metrics()",
        *[f"compared_slices = xw.compare({selected}).find_slices()"] * context.backend.has_rows,
    ]


def _format_label_call(context: AnalysisContext, label: int | None) -> str:
    """Return the code `.at(label=...)` for the class with index `label`."""
    return f".at(label={format_literal(None if label is None else context.classes[label])})"


def _describe_change(call: ExplainCall, context: AnalysisContext) -> str | None:
    """Run `call` again, and describe why it no longer gives the scores of `context`, if so.

    Comparing results detects a refit, an in-place edit and a rebinding alike, for any library.
    """
    try:
        dataset = call.recompute_context().dataset
        if context.dataset.feature_groups:
            dataset = dataset.regroup_features(context.dataset.feature_groups)
        changed_source = _find_changed_source(context, dataset)
    except Exception as error:  # noqa: BLE001 - a model may raise anything
        return f"the variables have changed, and this code now fails. {format_error(error)}"
    if changed_source is None:
        return None
    names = call.variable_names
    if changed_source is Source.DATA:
        cause = " or ".join(names[role] for role in ("rows", "target") if role in names)
    elif Source.DATA in context.sources:
        cause = f"the output of {names['model']} for {names['rows']}"
    else:
        cause = f"{names['model']} or {names['rows']}"
    return (
        f"{cause} has changed since the explorer was drawn, so this code gives other scores. "
        "Run %xi again to see them."
    )


def _find_changed_source(context: AnalysisContext, dataset: Dataset) -> Source | None:
    """Return the first source for which `dataset` gives other scores than `context`."""
    if not dataset.feature_names.equals(context.feature_names) or (
        list(dataset.inputs.classes) != list(context.classes)
    ):
        return context.sources[0]
    for source in context.sources:
        displayed, current = (
            compute_source_scores(v, source).xi
            for v in (context, replace(context, dataset=dataset))
        )
        # The tolerance covers the summation order of a model that predicts on several threads.
        if not np.allclose(displayed, current, rtol=1e-6, atol=1e-12, equal_nan=True):
            return source
    return None


def format_literal(value: object) -> str:
    """Return Python source for a feature name or class. Text is always quoted, so it cannot run."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if type(value) is tuple:
        return f"({', '.join(map(format_literal, value))}{',' if len(value) == 1 else ''})"
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value if value is None or type(value) in (bool, int, float) else str(value))


def _generate_setup(panel_context: PanelContext) -> tuple[list[str], str]:
    """Return the lines that create the explanation, if no variable holds it, and its name."""
    dataset = panel_context.context.dataset
    spec, notebook_call = dataset.inputs.dependence_spec, panel_context.call
    if notebook_call is None and (name := _find_explanation_variable(dataset)):
        return [], name
    comment = ""
    if notebook_call is None:
        arguments = {"data": ", y", "model": ", model=model"}
        call = (
            f"xw.explain(X{''.join(arguments[source] for source in panel_context.context.sources)})"
        )
        comment = "  # with the arguments of your own call"
    elif spec.source == "argument" or spec.is_recognized:
        call = notebook_call.code
    else:
        call = notebook_call.format_code(["groups", "time", "assume_independent"])
    if (text_name := dataset.inputs.table.text_name) is not None:
        call += f".explain_words({format_literal(text_name)})"
    elif not spec.is_recognized and not (notebook_call and spec.source == "argument"):
        table = notebook_call.variable_names["rows"] if notebook_call else "X"
        call = f"{call.removesuffix(')')}, {_format_dependence_argument(dataset, table)})"
    if dataset.feature_groups:
        names = dataset.inputs.table.names
        groups = ", ".join(
            f"{format_literal(name)}: [{', '.join(format_literal(names[i]) for i in columns)}]"
            for name, columns in dataset.feature_groups.items()
        )
        call = f"{call.removesuffix(')')}, feature_groups={{{groups}}})"
    return ["import xi_widgets as xw", "", f"explained = {call}{comment}"], "explained"


def _format_dependence_argument(dataset: Dataset, table: str) -> str:
    """Return the argument that declares the dataset's dependence. A feature stays a feature."""
    spec, names = dataset.inputs.dependence_spec, dataset.inputs.table.names
    if spec.source is None:
        return "assume_independent=True"
    parameter = ARGUMENT_NAMES[spec.kind]
    match spec.source:
        case "argument":
            value = parameter if spec.name is None else format_literal(spec.name)
        case "index":
            value = f"{table}.index.get_level_values({spec.index_level})"
        case "feature" if names.equals(get_default_names(len(names))):
            value = f"{table}[:, {names.get_loc(spec.name)}]"
        case "feature":
            value = f"{table}[{format_literal(spec.name)}]"
        case _:
            value = f"range({dataset.inputs.original_row_count})"
    return f"{parameter}={value}"


def _find_explanation_variable(dataset: Dataset) -> str | None:
    """Return the name of a notebook variable that holds an explanation of `dataset`."""
    shell = get_ipython()
    for name, value in list(shell.user_ns.items()) if shell else []:
        if (
            type(value) is Explanation
            and value._context.dataset is dataset
            and _is_public_identifier(name)
        ):
            return str(name)
    return None


def _is_public_identifier(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("_")


PANEL: Panel = Panel(
    id="code",
    title="Copy as code",
    help="Copy Python that gives these scores.",
    compute_response=_generate_code,
    state_keys=(*SETTING_KEYS, "feature", "slice", "other_model", "tab"),
    is_tab=False,
)
