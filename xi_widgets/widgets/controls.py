"""Definitions of the controls above the charts."""

from collections.abc import Iterable, Mapping

from xi_widgets.charts.parts import truncate_names
from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.core.stats.separations import Separation
from xi_widgets.results.scores import rank_features
from xi_widgets.widgets import glossary
from xi_widgets.widgets.messages import Control, ControlKind, ControlOption
from xi_widgets.widgets.panel_context import PanelContext

_MAX_GIVEN_OPTIONS = 200


def build_control(
    key: str,
    name: str,
    kind: ControlKind,
    options: Iterable[ControlOption] = (),
    help: str | None = None,
) -> Control:
    """Return a control that sets `key` of the state. `name` is visible only if it has `help`."""
    return {"key": key, "name": name, "kind": kind, "options": list(options), "help": help}


def build_option(value: object, text: object, help: str | None = None) -> ControlOption:
    """Return one option of a control, with `text` truncated for display."""
    return {"value": value, "text": truncate_names([text])[0], "help": help}


def get_k_values(panel_context: PanelContext) -> list[int]:
    """Return the slider's values. An export has no number input, so its initial K is added."""
    return sorted(
        {*PRESET_K_VALUES, panel_context.context.settings.k}
        if panel_context.is_exported
        else PRESET_K_VALUES
    )


def build_main_controls(panel_context: PanelContext) -> list[Control]:
    """Return the controls for the settings that all panels share."""
    inputs = panel_context.context.dataset.inputs
    controls = [
        build_control(
            "k",
            "K",
            "slider",
            [build_option(k, k) for k in get_k_values(panel_context)],
            glossary.K,
        )
        | {"label": "Bins (K)"},
        build_control(
            "separation",
            "Separation",
            "buttons",
            _build_separation_options(panel_context),
            glossary.SEPARATION,
        ),
    ]
    if inputs.classes:
        labels = (
            range(len(inputs.classes)) if panel_context.labels is None else panel_context.labels
        )
        classes = [build_option(None, "All"), *(build_option(c, inputs.classes[c]) for c in labels)]
        controls.append(build_control("label", "Class", "select", classes, glossary.CLASS))
    if panel_context.is_exported:
        return controls
    return controls + [
        each | {"isAdvanced": True} for each in _build_advanced_controls(panel_context)
    ]


def _build_advanced_controls(panel_context: PanelContext) -> list[Control]:
    """Return the controls that the page keeps behind its More button."""
    inputs, controls = panel_context.context.dataset.inputs, []
    if inputs.targets.proba is not None:
        outputs = glossary.CLASS_OUTPUTS if inputs.classes else glossary.NUMBER_OUTPUTS
        controls.append(
            build_control(
                "output", "Model output", "buttons", _build_output_options(outputs), glossary.OUTPUT
            )
        )
    if panel_context.feature_count > 1:
        controls.append(
            build_control(
                "given", "Given", "select", _build_given_options(panel_context), glossary.GIVEN
            )
        )
    return controls


def _build_output_options(descriptions: Mapping[str, tuple[str, str]]) -> list[ControlOption]:
    return [build_option(value, *description) for value, description in descriptions.items()]


def _build_separation_options(panel_context: PanelContext) -> list[ControlOption]:
    return [
        build_option(key, separation.title, _describe_separation(separation))
        for key, separation in panel_context.separations.items()
    ]


def _describe_separation(separation: Separation) -> str:
    """Return when to choose `separation`, followed by its definition."""
    return f"{glossary.SEPARATION_ADVICE.get(separation.name, '')} {separation.description}".strip()


def _build_given_options(panel_context: PanelContext) -> list[ControlOption]:
    """Return an option for each top-ranked feature, and one for the current `given`."""
    context, names = panel_context.context, panel_context.context.feature_names
    features = (
        range(panel_context.feature_count)
        if panel_context.feature_count <= _MAX_GIVEN_OPTIONS
        else rank_features(context)[:_MAX_GIVEN_OPTIONS].tolist()
    )
    givens = dict.fromkeys([(), *((feature,) for feature in features), context.settings.given])
    return [build_option(list(g), ", ".join(str(names[f]) for f in g) or "Nothing") for g in givens]
