import os
import re
import subprocess
import sys
from functools import partial

import altair as alt
import numpy as np
import pytest

import xi_widgets as xw
from xi_widgets.charts.display import to_svg
from xi_widgets.charts.ranking import build_ranking_chart
from xi_widgets.charts.templates import get_template
from xi_widgets.results.chart_data.ranking import define_explanation_chart
from xi_widgets.widgets.picture import render_svg

SCRIPT = """
import sys
import xi_widgets as xw

w = xw.explain([[0], [1]] * 20, ["a", "b"] * 20).widget()
assert w._picture_output.render(w._panel_context, w._state, "").count("<img") == 2
print("altair" in sys.modules, w._page["specs"])
"""


@pytest.fixture
def cache_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path


def load_template(**keywords):
    return get_template.__wrapped__(partial(build_ranking_chart, **keywords), ("data",))


def test_second_process_shows_the_same_explorer_without_altair(cache_home):
    first, second = (
        subprocess.check_output([sys.executable, "-c", SCRIPT], text=True, env=os.environ)
        for _ in range(2)
    )
    assert first.startswith("True {'ranking'")
    assert second == first.replace("True", "False", 1)


def test_template_depends_on_arguments_but_not_on_the_enabled_theme(cache_home):
    with alt.theme.enable("dark"):
        template = load_template()
    [path] = cache_home.glob("*/*.json")
    path.write_text('{"truncated')
    assert load_template() == template
    assert load_template(selected="true") != template


def test_unwritable_cache_directory_is_ignored(cache_home):
    (cache_home / "xi-widgets").write_text("a file")
    assert load_template()["layer"]


@pytest.mark.parametrize("shape", [(200, 3), (200, 4, 4)])
def test_picture_has_the_text_of_the_chart(shape):
    X = np.random.default_rng(0).normal(size=shape)
    e = xw.explain(X, X.reshape(200, -1)[:, 0] > 0)
    actual, expected = (
        re.findall(r">([^<]+)</", svg)
        for svg in (render_svg(define_explanation_chart(e._context)), to_svg(e.chart()))
    )
    assert actual == expected != []
