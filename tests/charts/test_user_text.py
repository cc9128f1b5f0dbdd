"""User text stays text in every output of every chart."""

import json
import pickle
import re
from functools import cache
from io import StringIO
from xml.etree import ElementTree

import altair as alt
import pandas as pd
import pytest
import vl_convert

from tests.charts.chart_factories import RESULT_FACTORIES, ChartInputs
from xi_widgets.charts.display import MAX_SVG_CHARACTERS, to_svg

MARKUP = "</script><!--<script>"
SPECIAL_NAMES = ["constructor", "__proto__", "a.b[0]'\"\\<b>&lt;"]
SCRIPT_DELIMITER = re.compile(r"</?script|<!--", re.IGNORECASE)

get_inputs = cache(ChartInputs)
for_each_result = pytest.mark.parametrize("result_name", RESULT_FACTORIES)


def make_chart(result_name, text):
    return RESULT_FACTORIES[result_name](get_inputs(text)).chart()


def make_plain_chart():
    return alt.Chart(pd.DataFrame({"x": [1]})).mark_point().encode(x="x:Q")


def save_html(chart):
    chart.save(file := StringIO(), format="html")
    return file.getvalue()


def parse_embedded_spec(html):
    """Return the specification in `html`, and assert that it cannot leave its script element."""
    start = html.index('{"')
    spec, end = json.JSONDecoder().raw_decode(html, start)
    assert not SCRIPT_DELIMITER.search(html[start:end])
    return spec


def get_svg_elements(svg):
    return [(element.tag, element.text or "") for element in ElementTree.fromstring(svg).iter()]


@for_each_result
def test_markup_is_escaped_in_html_outputs(result_name):
    chart = make_chart(result_name, MARKUP)
    assert parse_embedded_spec(save_html(chart)) == chart.to_dict(validate=False)
    parse_embedded_spec(chart.to_html())
    parse_embedded_spec(save_html(alt.vconcat(chart)))


@for_each_result
def test_notebook_output_is_one_small_image(result_name):
    ((mime_type, content),) = make_chart(result_name, MARKUP)._repr_mimebundle_().items()
    assert mime_type in {"image/svg+xml", "image/png"}
    assert len(content) <= MAX_SVG_CHARACTERS
    assert not SCRIPT_DELIMITER.search(content)
    assert alt.renderers.active == "default"


@for_each_result
@pytest.mark.parametrize("name", SPECIAL_NAMES)
def test_special_name_renders_like_an_ordinary_name(result_name, name):
    # The same first letters give the same sort order, and so the same elements.
    ordinary_name = name[:-1] + "Q"
    actual = get_svg_elements(to_svg(make_chart(result_name, name)))
    expected = get_svg_elements(to_svg(make_chart(result_name, ordinary_name)))
    assert actual == [(tag, text.replace(ordinary_name, name)) for tag, text in expected]
    assert any(name in text for _, text in actual) == (result_name != "insertion_deletion")


@pytest.mark.parametrize(
    "modify",
    [
        lambda chart: chart.properties(title=MARKUP).configure_axis(grid=False),
        lambda chart: chart | chart,
        lambda chart: chart & make_plain_chart(),
        lambda chart: chart + make_plain_chart(),
        lambda chart: pickle.loads(pickle.dumps(chart)),
    ],
    ids=["properties", "or", "and", "add", "pickle"],
)
def test_modified_chart_keeps_exact_text_and_displays_offline(modify):
    chart = modify(make_chart("ranking", MARKUP))
    assert MARKUP in json.dumps(parse_embedded_spec(save_html(chart)))
    assert "<" not in chart.to_json()
    assert MARKUP in [text for _, text in get_svg_elements(*chart._repr_mimebundle_().values())]


@pytest.mark.parametrize(
    "compose",
    [
        lambda chart: alt.hconcat(chart, chart),
        lambda chart: alt.layer(make_plain_chart(), chart),
        lambda chart: make_plain_chart() | (chart & chart),
        lambda chart: chart.facet("source:N"),
        lambda chart: chart.interactive(),
    ],
    ids=["hconcat", "layer", "plain_first", "facet", "interactive"],
)
def test_markup_is_neutralized_in_altair_html_renderer(compose):
    chart = compose(make_chart("intervals", MARKUP))
    spec = parse_embedded_spec(chart._repr_mimebundle_()["text/html"])
    assert MARKUP in json.dumps(spec).replace("\\u200b", "")


def test_enabled_renderer_and_chart_configuration_are_respected():
    chart = make_chart("ranking", MARKUP).configure_axis(labelColor="#123456")
    assert "#123456" in chart._repr_mimebundle_()["image/svg+xml"]
    with alt.renderers.enable("html"):
        assert MARKUP not in chart._repr_mimebundle_()["text/html"]


def test_control_characters_give_well_formed_svg():
    svg = vl_convert.vegalite_to_svg(make_chart("ranking", "a\x01b").to_dict())
    assert "a␁b" in [text for _, text in get_svg_elements(svg)]


def test_charts_that_altair_creates_stay_plain():
    make_chart("ranking", MARKUP)
    assert type(alt.Chart.from_dict(alt.layer(make_plain_chart()).to_dict())) is alt.LayerChart
