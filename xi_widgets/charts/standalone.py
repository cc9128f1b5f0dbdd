"""Altair charts that display without a network and keep user text out of HTML markup.

Altair writes a specification into a `<script>` element unescaped, and its default renderer
loads Vega from a CDN. The subclasses here override those outputs and change no global setting.
"""

import json
import re
from typing import TYPE_CHECKING, Any, cast

import altair as alt
from altair.utils import update_nested

from xi_widgets.charts import theme
from xi_widgets.charts.display import Chart, build_spec, render_mimebundle
from xi_widgets.charts.spec_strings import map_strings, replace_control_characters

# The only sequences that change how HTML parses the content of a script element start here.
_SCRIPT_DELIMITER = re.compile(r"<(?=/?script|!--)", re.IGNORECASE)
# The key in Altair's serialization context which says that the root chart escapes its output.
_ROOT_ESCAPES = "xi_widgets_root_escapes"

# `alt.Chart.from_dict` tries every direct subclass of TopLevelMixin, so this must not be one.
if TYPE_CHECKING:
    _ChartBase = alt.TopLevelMixin
else:
    _ChartBase = object


class _StandaloneMixin(_ChartBase):
    """Makes a chart serialise with the project's theme, and with users' text escaped."""

    def to_dict(self, *args: Any, context: Any = None, **kwargs: Any) -> dict[str, Any]:
        context = dict(context or {})
        is_root = context.get("top_level", True)
        if is_root:
            context[_ROOT_ESCAPES] = True
        spec = super().to_dict(*args, context=context, **kwargs)
        if is_root:
            spec["config"] = update_nested(dict(theme.CONFIG), spec.get("config", {}), copy=True)
            return map_strings(spec, replace_control_characters)
        if context.get(_ROOT_ESCAPES):
            return spec
        # The root is a plain Altair chart, as from `alt.hconcat`, and will escape nothing.
        context["datasets"].update(map_strings(context["datasets"], _neutralize_markup))
        return map_strings(spec, _neutralize_markup)

    def to_html(self, *args: Any, json_kwds: Any = None, **kwargs: Any) -> str:
        kwargs["json_kwds"] = {"cls": _ScriptSafeEncoder} | (json_kwds or {})
        return super().to_html(*args, **kwargs)

    def save(self, *args: Any, json_kwds: Any = None, **kwargs: Any) -> None:
        kwargs["json_kwds"] = {"cls": _ScriptSafeEncoder} | (json_kwds or {})
        super().save(*args, **kwargs)

    def to_json(self, *args: Any, **kwargs: Any) -> str:
        return _escape_json(super().to_json(*args, **kwargs))

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> Any:
        """A static image, unless the user enabled a renderer or added interactive parameters."""
        spec = build_spec(self, validate=True)
        if alt.renderers.active == "default" and "params" not in spec:
            return render_mimebundle(spec)
        render = alt.renderers.get()
        assert render is not None
        return render(map_strings(spec, _neutralize_markup))

    def __add__(self, other: Any) -> Any:
        return make_standalone(super().__add__(other))

    def __and__(self, other: Any) -> Any:
        return make_standalone(super().__and__(other))

    def __or__(self, other: Any) -> Any:
        return make_standalone(super().__or__(other))

    def repeat(self, *args: Any, **kwargs: Any) -> Any:
        return make_standalone(super().repeat(*args, **kwargs))


class StandaloneChart(_StandaloneMixin, alt.Chart): ...


class StandaloneLayerChart(_StandaloneMixin, alt.LayerChart): ...


class StandaloneHConcatChart(_StandaloneMixin, alt.HConcatChart): ...


class StandaloneVConcatChart(_StandaloneMixin, alt.VConcatChart): ...


class StandaloneFacetChart(_StandaloneMixin, alt.FacetChart): ...


class StandaloneRepeatChart(_StandaloneMixin, alt.RepeatChart): ...


_SUBCLASSES = {subclass.__bases__[1]: subclass for subclass in _StandaloneMixin.__subclasses__()}


def make_standalone(chart: alt.TopLevelMixin) -> Chart:
    """Return a copy of `chart` as its standalone subclass. Every public `chart()` returns one."""
    copy = cast(Chart, chart).copy(deep=False)
    object.__setattr__(copy, "__class__", _SUBCLASSES.get(type(chart), type(chart)))
    return copy


class _ScriptSafeEncoder(json.JSONEncoder):
    def encode(self, o: Any) -> str:
        return _escape_json(super().encode(o))


def _escape_json(serialized: str) -> str:
    """Return equivalent JSON that contains no `<`."""
    return serialized.replace("<", "\\u003c")


def _neutralize_markup(text: str) -> str:
    """Insert a zero-width space into each script delimiter, where JSON escapes are unavailable."""
    return _SCRIPT_DELIMITER.sub("<\u200b", replace_control_characters(text))
