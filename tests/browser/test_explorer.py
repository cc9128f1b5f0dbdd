"""The explorer in real JupyterLab, with no network."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import ExplorerDriver
from tests.browser.pages import TIMEOUT_MS

MARKUP_NAME = "a.b[0] <b>c</b>"

DATA = f"""

import ipywidgets, numpy as np, pandas as pd
import xi_widgets as xw

rng = np.random.default_rng(0)
names = ["size", {MARKUP_NAME!r}, "left", "right", "noise"]
X = pd.DataFrame(rng.normal(size=(3000, 5)), columns=names)
X["proxy"] = X["size"] + 0.3 * rng.normal(size=3000)

def compute_probabilities(score):
    weights = np.exp(np.outer(score, [-1, 0, 1]))
    return weights / weights.sum(axis=1, keepdims=True)

model_score = 1.5 * X["size"] + np.sign(X["left"] * X["right"])
true_score = model_score + 0.8 * X[{MARKUP_NAME!r}]
drawn = compute_probabilities(true_score).cumsum(axis=1) < rng.random((3000, 1))
y = pd.Series(np.array(["a", "b", "c"])[drawn.sum(axis=1)], name="kind")
e = xw.explain(X, y, predictions=compute_probabilities(model_score))
"""
ONE_HOT = """
colour = rng.choice(["red", "green", "blue"], size=500)
flags = pd.get_dummies(pd.DataFrame({"colour": colour, "age": rng.normal(size=500)}))
xw.explain(flags, colour == "red")
"""
RESET = (
    "w.separation, w.label, w.output, w.given, w.row = 'l1', None, 'proba', (), None\n"
    "w.feature = 'size'; w.k = 9; w.k = 10"
)
SERIALIZE_MARKS = r"""(charts) => charts.map((svg) => [...svg.querySelectorAll("path, line, text")]
    .map((el) => ["d", "transform", "fill"].map((name) => el.getAttribute(name)) + el.textContent)
    .map((mark) => mark.replace(/\d+\.\d+(e-\d+)?/g, (number) => +(+number).toFixed(2)))
    .sort())"""
CREATE_CHART_WEAK_REFS = """(root) => {
    window.chartRefs = [...root.shadowRoot.querySelectorAll("svg")].map((svg) => new WeakRef(svg));
}"""
GET_COMPUTED_STYLES = """(root) => [...root.shadowRoot.querySelectorAll("*")].map((element) => {
    const style = getComputedStyle(element);
    return ["font", "float", "letter-spacing", "text-transform", "direction", "cursor", "fill"]
        .map((name) => style.getPropertyValue(name)).join();
})"""
HOST_STYLES = """
.jp-OutputArea * {
    letter-spacing: 3px !important; text-transform: uppercase !important; direction: rtl;
    font-style: italic !important; cursor: wait; fill: red !important;
}
dt, button, strong { float: right !important }
"""
BLOCK_EXPORT = """
import threading
from unittest import mock
from xi_widgets.utils.progress import track_progress

unblocked, exported_ks = threading.Event(), []

def export_when_unblocked(context, *args, **kwargs):
    exported_ks.append(context.settings.k)
    for _ in track_progress(iter(lambda: unblocked.wait(0.01), True), 10**6, "Blocked"):
        pass
    return "<!doctype html>"

export_patch = mock.patch("xi_widgets.widgets.export.render_page_html", export_when_unblocked)
export_patch.start()
"""


@pytest.fixture(scope="module")
def notebook(open_module_notebook):
    return open_module_notebook(
        DATA, "w = e.widget()\nw", ONE_HOT, "globals().get('isolated')", height=1200
    )


@pytest.fixture
def explorer(notebook):
    notebook.execute(RESET)
    driver = ExplorerDriver(notebook.get_output(1))
    expect(driver.profile_title).to_have_text("size: class distribution in each bin")
    expect(driver.get_by_role("radio", "L1")).to_be_checked()
    yield driver.wait_until_idle(k=10)
    assert notebook.blocked_urls == []
    assert notebook.errors == []


def wait_for_trait(notebook, trait, value):
    """Poll `w.<trait>`: comm messages and execute requests reach the kernel in any order."""
    deadline = time.monotonic() + TIMEOUT_MS / 2000
    while not notebook.evaluate(f"bool(w.{trait} == {value!r})"):
        assert time.monotonic() < deadline, f"w.{trait} is not {value!r}"


def test_each_control_renders_the_scores_of_the_python_api(notebook, explorer):
    steps = [
        ("k=12", lambda: explorer.get_by_role("slider", "K").press("ArrowRight")),
        ("k=7", lambda: explorer.get_by_role("spinbutton", "Number of cells").fill("7")),
        ("separation='kl'", lambda: explorer.get_by_role("radio", "KL").check()),
        ("label='c'", lambda: explorer.get_by_role("combobox", "Class").select_option(label="c")),
        (
            "output='label'",
            lambda: explorer.open_more_settings().get_by_role("radio", "labels").check(),
        ),
        (
            "given='size'",
            lambda: explorer.get_by_role("combobox", "Given").select_option(label="size"),
        ),
    ]
    settings = "e"
    for setting, apply_change in steps:
        before = explorer.get_chart_texts("ranking")
        apply_change()
        settings += f".at({setting})"
        scores = notebook.evaluate(f"{settings}.scores().filter(like='_excess').values.tolist()")
        drawn = explorer.get_chart_texts("ranking")
        assert drawn != before, setting
        assert {f"{xi:z.3f}".replace("-", "−") for pair in scores for xi in pair} <= set(drawn), (
            setting
        )
    expect(explorer.get_panel("ranking")).to_contain_text("its bars run high")
    wait_for_trait(notebook, "given", ("size",))
    assert notebook.evaluate(f"w.explanation.scores().equals({settings}.scores())")


def test_updated_chart_equals_newly_embedded_chart(notebook, explorer):
    def get_marks():
        return explorer.wait_until_idle().root.locator("svg").evaluate_all(SERIALIZE_MARKS)

    explorer.open_tab("Data vs model")
    for stop in ("15", "0", "9"):
        explorer.get_by_role("slider", "K").fill(stop)
        explorer.wait_until_idle()
    explorer.get_chart_text("ranking", "noise").click()
    expect(explorer.root).to_have_attribute("data-filled", "true")
    updated = get_marks()
    for theme in ("dark", "light"):
        notebook.page.emulate_media(color_scheme=theme)
        expect(explorer.root).to_have_attribute("data-theme", theme)
    assert get_marks() == updated


def test_click_selects_feature_in_all_panels_and_its_name_is_escaped(notebook, explorer):
    explorer.open_tab("Data vs model").get_chart_text("ranking", MARKUP_NAME).click()
    expect(explorer.profile_title).to_have_text(f"{MARKUP_NAME}: class distribution in each bin")
    wait_for_trait(notebook, "feature", MARKUP_NAME)
    expect(explorer.root.locator("b")).to_have_count(0)
    explorer.get_chart_text("gaps", "proxy").click()
    expect(explorer.profile_title).to_contain_text("proxy")
    explorer.open_tab("Choosing K")
    expect(explorer.get_panel("choosing_k")).to_contain_text("For proxy")
    explorer.open_tab("By class").get_chart_text("class_matrix", "left").click()
    expect(explorer.profile_title).to_contain_text("left")


def test_linked_slider_syncs_in_both_directions(notebook, explorer):
    notebook.execute("s = ipywidgets.IntSlider(25); link = ipywidgets.link((s, 'value'), (w, 'k'))")
    explorer.wait_until_idle(k=25).get_by_role("slider", "K").press("ArrowRight")
    wait_for_trait(notebook, "k", 30)
    notebook.execute("link.unlink(); w.label = 'b'")
    assert notebook.evaluate("s.value") == 30
    expect(explorer.profile_title).to_have_text("size: share of kind = b")


def test_search_filters_the_ranking(explorer):
    search = explorer.get_by_role("searchbox", "Search features")
    search.fill("OX")
    expect(explorer.get_panel("ranking")).to_contain_text("1 of 6 features match")
    assert "proxy" in explorer.get_chart_texts("ranking")
    assert "size" not in explorer.get_chart_texts("ranking")
    search.fill("")


def test_keyboard_navigation_and_help_tooltips(explorer):
    explorer.get_by_role("figure", "Ranking").press("ArrowDown")
    expect(explorer.profile_title).to_contain_text("proxy")
    explorer.open_tab("Findings").get_by_role("tab", "Findings").press("ArrowRight")
    expect(explorer.get_by_role("tab", "Features")).to_be_focused()
    explorer.open_tab("Performance").get_by_role("tab", "Performance").press("ArrowRight")
    expect(explorer.get_by_role("tab", "Data vs model")).to_be_focused()
    more = explorer.get_by_role("button", "More settings")
    more.press("Enter")
    explorer.get_by_role("combobox", "Given").press("Escape")
    expect(more).to_be_focused()
    expect(more).to_have_attribute("aria-expanded", "false")
    explorer.get_by_role("slider", "K").focus()
    expect(explorer.root.get_by_role("tooltip")).to_contain_text("number of quantile bins")
    explorer.get_by_role("radio", "Kuiper").hover()
    expect(explorer.root.get_by_role("tooltip")).to_contain_text("largest rise")


def test_summary_links_to_its_evidence_and_keeps_its_height(explorer):
    summary = explorer.get_by_role("region", "Summary")
    sentences = summary.get_by_role("button")
    expect(sentences).to_have_count(5)
    height = summary.bounding_box()["height"]
    explorer.open_tab("Findings")
    sentences.filter(has_text="error rate").press("Enter")
    expect(explorer.get_panel("slices")).to_be_focused()
    expect(explorer.get_panel("slices").get_by_role("button", pressed=True)).to_have_count(1)
    sentences.filter(has_text="Direction").click()
    expect(explorer.profile_title).to_have_text("size: class distribution in each bin")
    summary.evaluate("(element) => element.firstChild.style.display = 'none'")
    assert summary.bounding_box()["height"] == height
    summary.evaluate("(element) => element.firstChild.style.display = ''")


def test_a_finding_marks_its_bar_and_selects_its_feature(explorer):
    explorer.open_tab("Findings").get_panel("findings").get_by_role("button").filter(
        has_text="missed"
    ).first.click()
    expect(explorer.profile_title).to_contain_text(MARKUP_NAME)
    expect(explorer.get_chart("ranking").get_by_label("missed")).to_have_count(1)


def test_a_click_on_the_curve_sets_k(explorer):
    explorer.open_tab("Choosing K")
    explorer.get_chart("k_curve").scroll_into_view_if_needed()
    tick = explorer.get_chart_text("k_curve", "50").bounding_box()
    explorer.page.mouse.click(tick["x"] + tick["width"] / 2, tick["y"] - 60)
    expect(explorer.wait_until_idle(k=50).get_chart_text("k_curve", "K = 50")).to_be_visible()


def test_pairs_finds_the_interaction_and_searches_among_chosen_features(explorer):
    explorer.open_tab("Pairs")
    expect(explorer.get_chart("pair_map")).to_contain_text(re.compile("left.*right"))
    explorer.get_by_role("figure", "Gains of pairs").press("ArrowRight")
    expect(explorer.get_chart("pair_map")).not_to_contain_text(re.compile("left.*right"))
    explorer.get_by_role("searchbox", "Features to pair").fill("noise, prox")
    expect(explorer.get_chart("pair_map")).to_contain_text(re.compile("noise.*proxy"))
    explorer.get_by_role("searchbox", "Features to pair").fill("")


def test_selection_selects_clicked_feature_and_copies_its_list(notebook, explorer):
    explorer.open_tab("Selection")
    expect(explorer.get_chart("picks")).to_contain_text("replaces proxy")
    explorer.get_chart_text("picks", "left").click()
    expect(explorer.profile_title).to_contain_text("left")
    explorer.get_chart_text("associations", "proxy").click()
    expect(explorer.profile_title).to_contain_text("proxy")
    explorer.get_by_role("button", "Copy as code").press("Enter")
    expect(explorer.root.get_by_text("Copied")).to_be_visible()
    notebook.execute(notebook.page.evaluate("navigator.clipboard.readText()"))
    assert set(notebook.evaluate("features")) == {"size", MARKUP_NAME, "left", "right"}
    explorer.get_by_role("button", "Close").click()


def test_rows_works_in_both_directions(notebook, explorer):
    explorer.open_tab("Findings")
    notebook.execute("w.row = 17")
    expect(explorer.get_panel("rows")).to_contain_text("Row 17:")
    assert {"data", "model", "residual"} <= set(explorer.get_chart_texts("waterfalls"))
    explorer.get_by_role("searchbox", "Search rows").fill("2024")
    explorer.get_panel("rows").get_by_role("button", name=re.compile("^2024")).click()
    wait_for_trait(notebook, "row", 2024)


def test_copied_code_gives_the_same_scores(notebook, explorer):
    explorer.get_by_role("radio", "L2").check()
    explorer.get_by_role("button", "Copy as code").press("Enter")
    expect(explorer.root.get_by_text("Copied")).to_be_visible()
    notebook.execute(notebook.page.evaluate("navigator.clipboard.readText()"))
    assert notebook.evaluate("explored.scores().equals(e.at(separation='l2').scores())")
    explorer.get_by_role("button", "Close").click()


def test_export_and_the_charts_download(explorer):
    for button, start in [
        ("Save as SVG", b"<svg"),
        ("Save as PNG", b"\x89PNG"),
        ("Export", b"<!doctype"),
    ]:
        with explorer.page.expect_download() as download:
            explorer.get_by_role("button", button).first.click()
        assert download.value.path().read_bytes().startswith(start)


def test_stopped_export_stays_stopped_when_k_changes(notebook, explorer):
    notebook.execute(BLOCK_EXPORT)
    downloads = []
    notebook.page.on("download", lambda download: downloads.append(download))
    action = explorer.root.locator(".xi-action-status")
    try:
        explorer.get_by_role("button", "Export").click()
        expect(action).to_contain_text("Blocked")
        action.get_by_role("button", name="Stop").click()
        notebook.execute("unblocked.set()")
        explorer.get_by_role("slider", "K").press("ArrowRight")
        expect(explorer.wait_until_idle(k=12).root).to_have_attribute("data-filled", "true")
        expect(action).to_be_empty()
        assert notebook.evaluate("exported_ks") == [10]
        assert downloads == []
    finally:
        notebook.execute("unblocked.set(); export_patch.stop()")


def test_host_styles_do_not_reach_the_explorer_or_its_tooltips(notebook, explorer):
    explorer.open_tab("Pairs")
    for mark in (
        explorer.get_chart_text("ranking", "size"),
        explorer.get_chart("pair_matrix").locator(".mark-rect.role-mark path[stroke]").first,
    ):
        mark.hover(force=True)
        term = explorer.root.get_by_role("tooltip").locator("dt").first
        expect(term).to_have_text("feature")
        box = term.bounding_box()
        assert box["height"] < 20 < box["width"]

    notebook.page.mouse.move(0, 0)
    expect(explorer.root.get_by_role("tooltip")).to_have_count(0)
    expect(explorer.root).to_have_attribute("data-filled", "true")
    expected = explorer.root.evaluate(GET_COMPUTED_STYLES)
    style = notebook.page.add_style_tag(content=HOST_STYLES)
    actual = explorer.root.evaluate(GET_COMPUTED_STYLES)
    style.evaluate("(style) => style.remove()")
    assert actual == expected


def test_by_class_labels_change_only_what_they_name(notebook, explorer):
    explorer.get_by_role("combobox", "Class").select_option(label="c")
    explorer.open_tab("By class").get_chart_text("class_matrix", "left").click()
    expect(explorer.profile_title).to_have_text("left: share of kind = c")
    explorer.get_chart_text("class_matrix", "b").click()
    expect(explorer.profile_title).to_have_text("left: share of kind = b")
    wait_for_trait(notebook, "label", "b")


def test_python_exception_is_shown_as_an_alert(notebook, explorer):
    notebook.execute("w.separation = lambda p, q: {}['lost']")
    alert = explorer.get_panel("ranking").get_by_role("alert")
    expect(alert).to_contain_text("KeyError: 'lost'")
    explorer.get_by_role("radio", "L2").check()
    expect(alert).to_have_count(0)


def test_long_job_reports_progress_does_not_block_the_kernel_and_can_be_stopped(notebook, explorer):
    notebook.execute(
        """
        import time
        from xi_widgets.utils.progress import track_progress

        def run_forever(p, q):
            for _ in track_progress(range(10**6), 10**6, "Computing"):
                time.sleep(0.01)

        w.separation = run_forever
        """
    )
    ranking = explorer.get_panel("ranking")
    expect(ranking.get_by_role("status")).to_contain_text("Computing")
    expect(explorer.root).to_have_attribute("aria-busy", "true")
    assert notebook.evaluate("len(e.scores())") == 6
    ranking.get_by_role("button", name="Stop").click()
    expect(ranking.get_by_role("alert")).to_contain_text("Stopped")
    explorer.get_by_role("radio", "Kuiper").check()
    assert "size" in explorer.get_chart_texts("ranking")


def test_the_slider_works_without_the_kernel_once_idle(notebook, explorer):
    explorer.open_tab("Data vs model")
    expect(explorer.root).to_have_attribute("data-filled", "true")
    notebook.page.evaluate(
        """() => {
            window.send = WebSocket.prototype.send;
            window.queuedMessages = [];
            WebSocket.prototype.send = function (data) { queuedMessages.push([this, data]) };
        }"""
    )
    try:
        for stop, k in [("0", 2), ("15", 100), ("9", 20)]:
            explorer.get_by_role("slider", "K").fill(stop)
            explorer.wait_until_idle(k)
        explorer.get_by_role("slider", "K").fill("6")
        explorer.wait_until_idle(10).get_chart_text("ranking", "left").click()
        expect(explorer.profile_title).to_contain_text("left")
        explorer.get_by_role("slider", "K").fill("9")
    finally:
        notebook.page.evaluate(
            """() => {
                WebSocket.prototype.send = send;
                for (const [socket, data] of queuedMessages) socket.send(data);
            }"""
        )
    wait_for_trait(notebook, "k", 20)


def test_second_explorer_is_independent_and_groups_one_hot_columns(notebook, explorer):
    other = ExplorerDriver(notebook.get_output(2)).wait_until_idle()
    other.get_by_role("slider", "K").fill("0")
    other.wait_until_idle(k=2).get_by_role("button", "Group them").click()
    expect(other.profile_title).to_contain_text("colour:")
    expect(other.get_by_role("button", "Group them")).to_have_count(0)
    other.wait_until_idle(k=2)
    explorer.wait_until_idle(k=10)
    runtimes = "[x for x in ipywidgets.widgets.widget._instances.values() if hasattr(x, 'source')]"
    assert notebook.evaluate(f"len({runtimes})") == 1


def test_a_host_that_cannot_reach_the_shared_runtime_gets_it_from_the_kernel(notebook):
    notebook.execute(
        "isolated = e.widget(); isolated._runtime = {'reference': '', 'digest': 'new'}"
    )
    notebook.run_cell(3)
    assert "size" in ExplorerDriver(notebook.get_output(3)).get_chart_texts("ranking")
    notebook.run_command("notebook:clear-cell-output")


def test_running_the_cell_again_leaks_no_view(notebook, explorer):
    notebook.run_cell(1)
    explorer.wait_until_idle()
    notebook.page.evaluate(f"({CREATE_CHART_WEAK_REFS})(document.querySelector('.xi-explorer'))")
    notebook.run_cell(1)
    explorer.wait_until_idle()
    expect(notebook.page.locator(".xi-explorer")).to_have_count(2)
    notebook.page.request_gc()
    is_retained = notebook.page.evaluate("chartRefs.map((svg) => !!svg.deref())")
    assert len(is_retained) >= 2
    assert not any(is_retained)


def test_page_reload_restores_the_explorer_and_hides_its_picture(notebook, explorer):
    notebook.execute("w.k = 33; w.feature = 'left'")
    explorer.wait_until_idle(k=33)
    notebook.reload()
    expect(explorer.wait_until_idle(k=33).profile_title).to_contain_text("left")
    ranking_and_profile = notebook.get_output(1).locator("img")
    expect(ranking_and_profile).to_have_count(2)
    expect(ranking_and_profile.filter(visible=True)).to_have_count(0)
