"""A registered panel appears in the explorer and in exports with no other change."""

from dataclasses import replace

import altair as alt
import pytest

from tests.widgets.client import get_figure_data, request_panel
from xi_widgets.widgets.controls import build_control, build_option
from xi_widgets.widgets.export import build_exported_page
from xi_widgets.widgets.figures import build_figure
from xi_widgets.widgets.panels import registry
from xi_widgets.widgets.panels.panel import ExportMode, Panel


def compute_response(panel_context, request):
    value = panel_context.get_context(request).settings.k * request["factor"]
    return {"figures": [build_figure("product", "Product", data={"value": [value]})]}


PRODUCT_PANEL = Panel(
    id="product",
    title="Product",
    compute_response=compute_response,
    state_keys=("k",),
    get_controls=lambda _: [
        build_control("factor", "Factor", "buttons", [build_option(2, 2), build_option(3, 3)]),
        build_control("text", "Text", "search"),
    ],
    charts={"product": lambda data: alt.layer(alt.Chart(data).mark_bar().encode(x="value:Q"))},
    export_mode=ExportMode.SCORES_ONLY,
)


@pytest.fixture
def register(monkeypatch):
    return lambda panel: monkeypatch.setattr(registry, "PANELS", (*registry.PANELS, panel))


def test_registered_panel_is_a_tab_with_default_control_values(e, register):
    register(PRODUCT_PANEL)
    w = e.at(k=4).widget()
    assert w._page["tabs"][-1] == "product"
    assert get_figure_data(request_panel(w, "product")) == {"value": [8]}
    assert get_figure_data(request_panel(w, "product", factor=3)) == {"value": [12]}


def test_export_precomputes_every_option_and_omits_search_inputs(e, register):
    register(PRODUCT_PANEL)
    page = build_exported_page(e._context)
    values = {
        (request["k"], request["factor"]): get_figure_data(response)["value"]
        for request, response in page["responses"]
        if request["panelId"] == "product"
    }
    k_values = [option["value"] for option in page["controls"][0]["options"]]
    assert values == {(k, factor): [k * factor] for k in k_values for factor in (2, 3)}
    assert [control["key"] for control in page["panels"]["product"]["controls"]] == ["factor"]
    assert "product" in page["specs"]


def test_export_names_a_tab_without_export_mode_as_omitted(e, register):
    register(replace(PRODUCT_PANEL, export_mode=None))
    page = build_exported_page(e._context)
    assert "product" not in page["panels"]
    assert " and Product tabs" in page["notes"][-1]


def test_each_chart_name_has_one_builder():
    charts = {*panel.charts.items() for panel in registry.PANELS}
    assert len(charts) == len(dict(charts))


def test_tabs_are_grouped_by_question_and_empty_groups_are_omitted(e):
    page = e.widget()._page
    groups = {group["title"]: group["tabs"] for group in page["tabGroups"]}
    assert list(groups) == ["Findings", "Features", "Model"]
    assert groups["Model"] == ["performance", "agreement"]
    assert sorted([*tabs for tabs in groups.values()]) == sorted(page["tabs"])


def test_each_separation_says_when_to_choose_it(e):
    [control] = [each for each in e.widget()._page["controls"] if each["key"] == "separation"]
    assert all(option["help"].startswith("Choose it ") for option in control["options"])
