"""The static picture that a saved notebook shows in place of an explorer."""

import json
import secrets
from base64 import b64encode
from html import escape
from io import BytesIO

import vl_convert
from IPython.display import DisplayHandle
from PIL import Image

from xi_widgets.charts.spec_strings import map_strings, replace_control_characters
from xi_widgets.charts.templates import ChartDefinition, get_template
from xi_widgets.results.chart_data.profile import build_profile_rows, define_profile_chart
from xi_widgets.results.chart_data.ranking import define_explanation_chart, format_ranking_title
from xi_widgets.results.summary import format_headline
from xi_widgets.widgets.figures import build_figure
from xi_widgets.widgets.messages import State
from xi_widgets.widgets.panel_context import PanelContext
from xi_widgets.widgets.scheduler import format_error

_SCALE = 2


class PictureOutput:
    """A notebook output that its explorer hides, by `css_class`, while the explorer is live.

    It holds text and PNGs with no style or script, which an untrusted notebook also shows.
    """

    def __init__(self) -> None:
        self.css_class = f"xi-picture-{secrets.token_hex(6)}"
        self.is_displayed = False
        self._handle = DisplayHandle()  # type: ignore[no-untyped-call]

    def display(self, html: str) -> None:
        """Show `html` in a new notebook output, which `update` can replace."""
        self.is_displayed = True
        self._handle.display({"text/html": html}, raw=True)  # type: ignore[no-untyped-call]

    def update(self, html: str) -> None:
        """Replace the content of the displayed output with `html`."""
        self._handle.update({"text/html": html}, raw=True)  # type: ignore[no-untyped-call]

    def render(self, panel_context: PanelContext | None, state: State, note: str) -> str:
        """Return HTML with the note, the ranking and the selected feature's profile."""
        caption = self._render_text(note) if note else ""
        if panel_context is None:
            return caption
        context, feature = panel_context.get_context(state), state["feature"]
        title = f"{format_ranking_title(context)}, K = {context.settings.k}"
        summary = f"{format_headline(context.dataset)}. {title}"
        try:
            charts = {
                f"Features ranked by importance. {summary}": define_explanation_chart(context),
                f"Profile of {context.feature_names[feature]}": define_profile_chart(
                    build_profile_rows(context, feature), context.feature_names[feature]
                ),
            }
        except Exception as error:  # noqa: BLE001 - a user's separation function may raise anything
            return caption + self._render_text(format_error(error))
        return caption + " ".join(self._render_image(*item) for item in charts.items())

    def _render_text(self, text: str) -> str:
        return f'<p class="{self.css_class}">{escape(text)}</p>'

    def _render_image(self, alt_text: str, chart: ChartDefinition) -> str:
        """Return an `<img>` element that embeds `chart` as a PNG."""
        full_color_png = vl_convert.svg_to_png(render_svg(chart), scale=_SCALE)
        image, png = Image.open(BytesIO(full_color_png)).convert("RGB"), BytesIO()
        # A chart has few colours, so a palette makes the saved notebook several times smaller.
        image.quantize(method=Image.Quantize.MAXCOVERAGE).save(png, "png")
        width = image.width // _SCALE
        source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
        attributes = f'class="{self.css_class}" alt="{escape(alt_text)}"'
        return f'<img {attributes} width="{width}" src="{source}">'


def render_svg(chart: ChartDefinition) -> str:
    """Render `chart` from its template, which needs no Altair."""
    datasets = {
        name: [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for name, columns in build_figure("", "", (), **chart.rows)["data"].items()
    }
    properties = {"datasets": datasets, "title": chart.title, "width": chart.width, "padding": 12}
    spec = get_template(chart.build_chart, tuple(datasets)) | properties
    return vl_convert.vegalite_to_svg(json.dumps(map_strings(spec, replace_control_characters)))
