"""The explorer widget: its traits, and the handlers of the page's messages."""

import gc
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import anywidget
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display

from xi_widgets.explanation import Explanation
from xi_widgets.results.assumptions import assume_dependence, list_dependence_specs
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.rows import find_prepared_row
from xi_widgets.results.text import format_ranking
from xi_widgets.widgets.controls import build_main_controls
from xi_widgets.widgets.export import EXPORT_PANEL
from xi_widgets.widgets.messages import CommandMessage, PollMessage, ResponseBatch, State
from xi_widgets.widgets.model_comparison import explain_other_models, format_comparison_offer
from xi_widgets.widgets.page import (
    build_dependence_choice,
    build_empty_page,
    build_page,
    build_request,
    compute_responses,
)
from xi_widgets.widgets.panel_context import (
    CUSTOM_SEPARATION,
    SETTING_KEYS,
    PanelContext,
    get_settings_state,
)
from xi_widgets.widgets.panels import models
from xi_widgets.widgets.panels.groups import group_one_hot_columns
from xi_widgets.widgets.panels.panel import Panel
from xi_widgets.widgets.panels.registry import get_applicable_panels
from xi_widgets.widgets.picture import PictureOutput
from xi_widgets.widgets.runtime import get_shared_runtime, read_bundle
from xi_widgets.widgets.scheduler import JobScheduler, Pending, format_error
from xi_widgets.widgets.selection import Selection, get_named_settings
from xi_widgets.widgets.selector_protocol import ComparedModel, ExplainCall, Selector

_TRAIT_NAMES = (*SETTING_KEYS, "feature", "row")
_PICTURE_QUEUE = "picture"
_CLOSED_MESSAGE = "This explorer is closed. Keep its .explanation before calling close()."


class Explorer(anywidget.AnyWidget):
    """The interactive view of an explanation, returned by `Explanation.widget` and `%xi`.

    The traits are bidirectional: set one to redraw the page, and read, observe or link it to
    follow the user's input.

    Parameters
    ----------
    context : AnalysisContext or None
        The dataset and initial settings; None while `%xi` waits for a choice. Internal: call
        `Explanation.widget` instead of this constructor.
    selector : Selector, optional
        Supplies the header's Rows, Target and Model selects for `%xi`.

    Attributes
    ----------
    k : int
        The number of cells of a numeric feature.
    separation : str or callable
        The distance between a cell's class distribution and the overall distribution.
    label : hashable or None
        The class that is scored against the rest, or None for all classes.
    output : {"proba", "label"}
        Whether the model's probabilities or its predicted labels are counted.
    given : tuple of hashable
        The features that the scores are conditioned on. Accepts one name or a list.
    feature : hashable
        The name of the feature whose profile is shown.
    row : int or None
        The zero-based index in `X` of the row selected in the Attributions tab.
    explanation : Explanation
        The explanation at the current settings. Read-only.

    Raises
    ------
    ValueError, TypeError
        If a trait is set to an invalid value, as in `Explanation.at`. The explorer is unchanged.

    See Also
    --------
    Explanation.at : Change the same settings without a widget.
    Explanation.to_html : Save a report as an offline page.

    Examples
    --------
    >>> import pandas as pd
    >>> import xi_widgets as xw
    >>> table = pd.DataFrame({"sky": ["blue", "grey"] * 50, "rain": ["no", "yes"] * 50})
    >>> w = xw.explain(table, "rain").widget()
    >>> w.separation = "l2"
    >>> w.feature, float(w.explanation.scores().loc["sky", "data"])
    ('sky', 0.5)
    """

    k = traitlets.Any(None)
    separation = traitlets.Any(None)
    label = traitlets.Any(None)
    output = traitlets.Any(None)
    given = traitlets.Any(())
    feature = traitlets.Any(None)
    row = traitlets.Any(None)

    # The traits above mirror `_state`, which holds indices instead of the user's names.
    _state = traitlets.Dict().tag(sync=True)
    _page = traitlets.Dict().tag(sync=True)
    _runtime = traitlets.Dict().tag(sync=True)
    _picture = traitlets.Unicode().tag(sync=True)

    def __init__(
        self, context: AnalysisContext | None, *, selector: Selector | None = None
    ) -> None:
        self._esm = read_bundle("loader")
        self._selector = selector
        self._panel_context: PanelContext | None = None
        self._panels: dict[str, Panel] = {}
        self._scheduler = JobScheduler()
        self._picture_output = PictureOutput()
        self._selection = Selection()
        self._groups_one_hot_columns = False
        self._compared_models: Mapping[str, ComparedModel] = {}
        # An index into the initial dataset's `list_dependence_specs`; 0 is its own.
        self._dependence_index = 0
        # These describe what is on screen, whereas the selector also reflects a failed selection.
        self._initial_context = context
        self._call: ExplainCall | None = None
        self._note = ""
        super().__init__(
            _runtime=get_shared_runtime().address, _picture=self._picture_output.css_class
        )
        self.on_msg(self._handle_message)
        self._replace_page(
            context, selector.call if selector else None, selector.note if selector else ""
        )

    @property
    def explanation(self) -> Explanation:
        """The `Explanation` at the current settings. It does not call the model again."""
        return Explanation(self._context)

    def close(self) -> None:
        """Cancel the running jobs, close the widget and release its data.

        The table's private copy is freed unless an `Explanation` of it is still referenced.
        """
        self._scheduler.cancel()
        super().close()
        has_data = self._panel_context is not None
        with suppress(Exception):  # A user's separation function may raise anything.
            self._note = repr(self)
        self._selector = self._panel_context = self._initial_context = self._call = None
        self._compared_models = {}
        if has_data:
            gc.collect()  # A dataset and its cached results reference each other.

    def __repr__(self) -> str:
        ranking = format_ranking(self._context) if self._panel_context else ""
        return "\n".join(filter(None, [self._note, ranking]))

    def _ipython_display_(self) -> None:
        """Display the widget and its static picture, or print the ranking without a kernel."""
        if self.comm is None or not hasattr(get_ipython(), "kernel"):
            print(self)
            return
        data, metadata = self._repr_mimebundle_() or ({}, {})
        display(data, metadata=metadata, raw=True)  # type: ignore[no-untyped-call]
        picture = self._picture_output
        picture.display(picture.render(self._panel_context, self._state, self._note))

    @property
    def _context(self) -> AnalysisContext:
        """The context at the current settings. Raises ValueError if nothing is explained yet."""
        if self._panel_context is None:
            message = f"Nothing is explained yet: choose in the explorer. {self._note}"
            raise ValueError(_CLOSED_MESSAGE if self.comm is None else message.strip())
        return self._panel_context.get_context(self._state)

    def _replace_page(
        self,
        context: AnalysisContext | None,
        call: ExplainCall | None,
        note: str,
        error: str | None = None,
        initial_tab: str | None = None,
    ) -> None:
        """Replace the page, including its initial responses, so that it draws with no round trip.

        The stored selection is applied where it is valid. If this raises, nothing has changed.
        """
        self._scheduler.cancel()
        initial_context, panel_context = context, None
        page, state, panels = build_empty_page(), dict[str, Any](), dict[str, Panel]()
        if context:
            specs = list_dependence_specs(context.dataset)
            context = assume_dependence(context, specs[self._dependence_index])
            if self._groups_one_hot_columns:
                context = group_one_hot_columns(context)
            context, state = self._selection.apply(context, _get_table_name(call))
            panel_context = PanelContext(context, call=call, compared_models=self._compared_models)
            panels = get_applicable_panels(panel_context) | {EXPORT_PANEL.id: EXPORT_PANEL}
            page = build_page(panel_context, panels, state)
            page["dependence"] = build_dependence_choice(specs, self._dependence_index)
            requests = [build_request(page, panel_id, state) for panel_id in ("ranking", "profile")]
            batch = compute_responses(panel_context, panels, requests)
            page["responses"], page["specs"] = batch["responses"], batch["specs"]
        self._initial_context, self._panel_context = initial_context, panel_context
        self._panels = panels
        self._call, self._note = call, note
        choices = self._selector.choices if self._selector else ()
        with self.hold_sync():
            self._page = page | {
                "choices": [
                    {
                        "role": choice.role,
                        "options": list(choice.options),
                        "selected": choice.selected,
                    }
                    for choice in choices
                ],
                "notes": [*filter(None, [note]), *page["notes"]],
                "error": error,
                "initialTab": initial_tab,
                "comparisonOffer": None
                if self._compared_models
                else format_comparison_offer(self._selector),
                # A repeated failure gives an equal page, which must still reset the selects.
                "revision": self._page.get("revision", 0) + 1,
            }
            self._state = state
            self._sync_traits_from_state()

    @traitlets.validate(*_TRAIT_NAMES)
    def _normalize_trait(self, proposal: Any) -> Any:
        """Validate a trait's value and return its canonical form: `" KL"` becomes `"kl"`."""
        name = proposal["trait"].name
        return _get_trait_values(*self._preview_trait_change(name, proposal["value"]))[name]

    @traitlets.observe(*_TRAIT_NAMES)
    def _sync_state_from_trait(self, change: Any) -> None:
        """Write a changed trait into `_state`, which the page observes."""
        context, state = self._preview_trait_change(change["name"], change["new"])
        with self.hold_sync():
            self._extend_controls(context)
            self._state = state

    @traitlets.observe("_state")
    def _sync_traits_from_state(self, _: object = None) -> None:
        """Set every public trait to its value in `_state`."""
        for name in _TRAIT_NAMES if self._panel_context else ():
            setattr(self, name, _get_trait_values(self._context, self._state)[name])

    def _preview_trait_change(self, name: str, value: Any) -> tuple[AnalysisContext, State]:
        """Return the context and state with trait `name` set to `value`; raise if it is invalid."""
        context, state = self._context, self._state
        if name == "feature":
            return context, state | {name: int(context.dataset.get_feature_index(value))}
        if name == "row":
            if value is not None:
                find_prepared_row(context.dataset, value)
            return context, state | {name: None if value is None else int(value)}
        if (
            name != "separation"
            or value is None
            or value is not context.settings.separation.function
        ):
            context = context.apply_arguments(**{name: value})
        return context, state | get_settings_state(context)

    def _extend_controls(self, context: AnalysisContext) -> None:
        """Add options that only Python can set: a function, or several given features."""
        assert self._panel_context is not None
        custom = self._panel_context.separations.get(CUSTOM_SEPARATION)
        is_new_function = (
            context.settings.separation.function is not None
            and context.settings.separation is not custom
        )
        given_options = [
            option["value"]
            for control in self._page["controls"]
            if control["key"] == "given"
            for option in control["options"]
        ]
        if is_new_function or list(context.settings.given) not in [[], *given_options]:
            self._scheduler.cancel()
            self._panel_context = replace(
                self._panel_context, context=context, custom_separation=custom
            )
            self._page = self._page | {
                "responses": [],
                "initialTab": None,
                "controls": build_main_controls(self._panel_context),
            }

    def _handle_message(self, _: object, message: dict[str, object], buffers: object) -> None:
        """Reply to a message from the page."""
        if "runtime" in message:
            self.send({"runtime": True}, [get_shared_runtime().source])
        elif "command" in message:
            command = cast("CommandMessage", message)
            self._run_command(command["command"], command["parameters"])
            self.send({"id": message["id"]})
        else:
            poll = cast("PollMessage", message)
            is_picture = poll["queue"] == _PICTURE_QUEUE
            result = self._poll_picture(poll) if is_picture else self._poll_panels(poll)
            reply = {"progress": result.progress} if isinstance(result, Pending) else result
            self.send({"id": message["id"], **reply})

    def _poll_panels(self, poll: PollMessage) -> ResponseBatch | Pending:
        """Compute the requested responses on a worker thread."""
        if self._panel_context is None:
            return {"responses": [], "specs": {}}
        inputs = self._panel_context, self._panels, poll["requests"], poll["cachedSpecNames"]
        return self._scheduler.poll(
            poll["clientId"], poll["queue"], poll["requests"], lambda: compute_responses(*inputs)
        )

    def _poll_picture(self, poll: PollMessage) -> ResponseBatch | Pending:
        """Render the picture on a worker thread, and update the output once it is ready."""
        picture, inputs = self._picture_output, (self._panel_context, self._state, self._note)
        if picture.is_displayed:
            html = self._scheduler.poll(
                poll["clientId"], poll["queue"], inputs, lambda: picture.render(*inputs)
            )
            if isinstance(html, Pending):
                return html
            picture.update(html)
        return {"responses": [], "specs": {}}

    def _run_command(self, command: str, parameters: State) -> None:
        """Run a command of the header. On failure, keep the charts and show the error."""
        if self._panel_context and self._initial_context:
            self._selection = Selection.from_state(
                self._context, self._state, self._initial_context, _get_table_name(self._call)
            )
        current, was_grouped = (
            (self._initial_context, self._call, self._note),
            self._groups_one_hot_columns,
        )
        previous_index, previous_models = self._dependence_index, self._compared_models
        try:
            if command == "group":
                self._groups_one_hot_columns = True
                self._replace_page(*current)
            elif command == "compare":
                self._compare_models()
            elif command == "assume":
                self._dependence_index = parameters["index"]
                self._replace_page(*current)
            else:
                assert self._selector is not None
                self._dependence_index, self._compared_models = 0, {}
                context = self._selector.select_option(parameters["role"], parameters["option"])
                self._replace_page(
                    context, self._selector.call if context else None, self._selector.note
                )
        except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 - a model may raise anything
            message = format_error(error) if isinstance(error, Exception) else "Interrupted."
            if self._call:
                message = f"{message.rstrip('.')}. The charts still show {self._call.code}."
            self._groups_one_hot_columns, self._dependence_index = was_grouped, previous_index
            self._compared_models = previous_models
            self._replace_page(*current, error=message)

    def _compare_models(self) -> None:
        """Run the notebook's other models, and open the Models tab."""
        selector, context, call, note = (
            self._selector,
            self._initial_context,
            self._call,
            self._note,
        )
        assert selector is not None
        calls = selector.model_calls
        if call is None or "model" not in call.variable_names:
            context = selector.select_option("Model", next(iter(calls)))
            call, note = selector.call if context else None, selector.note
        if call is None:
            return self._replace_page(context, call, note)
        self._compared_models, error = explain_other_models(calls, call.variable_names["model"])
        initial_tab = models.PANEL.id if self._compared_models else None
        return self._replace_page(context, call, note, error, initial_tab)


def _get_table_name(call: ExplainCall | None) -> str | None:
    """Return the variable name of the explained table, or None if `%xi` made no call."""
    return call.variable_names["rows"] if call else None


def _get_trait_values(context: AnalysisContext, state: State) -> dict[str, Any]:
    feature = context.feature_names[state["feature"]]
    return get_named_settings(context) | {"feature": feature, "row": state["row"]}
