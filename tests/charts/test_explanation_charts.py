"""The explorer's charts as plain Altair charts."""

import re
from html import unescape

import altair as alt
import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from xi_widgets.charts import theme
from xi_widgets.charts.display import to_svg
from xi_widgets.charts.profile import PLOT_HEIGHT
from xi_widgets.results.chart_data.profile import build_profile_rows

NAME = "a.b[0] <b>'c'"
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(600, 2)), columns=[NAME, "noise"])
GRADES = np.digitize(X[NAME], [-0.5, 0.5])


def test_the_ranking_is_valid_and_writes_names_and_scores():
    e = xw.explain(X, GRADES, predictions=np.roll(GRADES, 1))
    e.chart().to_dict(validate=True)
    svg = unescape(to_svg(e.chart()))
    for text in [NAME, *(f"{xi:.3f}".replace("-", "−") for xi in e.scores()["data_excess"])]:
        assert f">{text}<" in svg
    assert "its bars run high" in svg


def find_texts(chart, pattern):
    return re.findall(f">({pattern})</text>", to_svg(chart).replace("−", "-"))


@pytest.mark.parametrize("y", [GRADES, X[NAME] > 2.4], ids=["multiclass", "rare class"])
@pytest.mark.parametrize("separation", ["l1", "l2"])
def test_ranking_numbers_descend_and_equal_the_printed_ones(y, separation):
    e = xw.explain(X.assign(town=[f"t{i}" for i in range(600)]), y, separation=separation)
    assert not e.scores()["data"].is_monotonic_decreasing
    printed = [re.search(r"-?\d\.\d+", line)[0] for line in str(e).splitlines()[4:]]
    assert find_texts(e.chart(), r"-?\d\.\d{3,}")[-3:] == printed
    assert list(map(float, printed)) == pytest.approx(e.scores()["data_excess"].tolist(), abs=5e-4)


@pytest.mark.parametrize("y", [GRADES > 1, 100 * X[NAME]], ids=["binary", "numeric"])
def test_profiles_of_strong_and_weak_features_have_the_same_ticks(y):
    e = xw.explain(X, y)
    strong, weak = (
        re.search(r"role-axis-label.*?</g>", to_svg(e.profile(name).chart()))[0] for name in X
    )
    assert strong == weak


def test_a_tiny_category_does_not_set_the_shared_scale():
    y = np.arange(600) % 50 == 0
    e = xw.explain(X.assign(town=["rare"] + ["common"] * 599), y)
    assert build_profile_rows(e._context, 0).rows["cells"]["axis_max"][0] < 0.2


def test_three_categories_fill_the_profile():
    cells = build_profile_rows(xw.explain(X, GRADES, k=3)._context, 0).rows["cells"]
    assert 3 * cells["row_height"][0] > 0.9 * PLOT_HEIGHT


def test_concatenated_rankings_keep_their_data():
    charts = [xw.explain(X[[name]], GRADES).chart() for name in X]
    svg = unescape(to_svg(alt.hconcat(*charts)))
    assert f">{NAME}<" in svg
    assert ">noise<" in svg


def test_images_get_a_map_for_each_source():
    e = xw.explain(rng.normal(size=(600, 3, 4)), GRADES, predictions=GRADES)
    e.chart().to_dict(validate=True)
    assert to_svg(e.chart()).count("<image") == 3  # the third is the colour scale


@pytest.mark.parametrize(
    "y", [GRADES, GRADES > 0, X[NAME]], ids=["multiclass", "binary", "numeric"]
)
def test_a_profile_is_valid_and_names_its_cells(y):
    profile = xw.explain(X, y, k=3).profile(NAME)
    profile.chart().to_dict(validate=True)
    svg = to_svg(profile.chart())
    assert all(f">{cell}<" in svg for cell in profile.index)


@pytest.mark.parametrize("names", [np.arange(40), np.array([f"c{i}" for i in range(40)])])
def test_many_classes_are_pooled_into_distinct_colors(names):
    rows = build_profile_rows(xw.explain(X, names[np.arange(600) % 40])._context, 0).rows
    assert len(set(rows["key"]["color"])) == len(rows["key"]["class"]) <= 12
    shares = pd.DataFrame(rows["marks"]).groupby("slot")["share"].sum()
    assert shares.to_numpy() == pytest.approx(1, abs=0.01)


def test_the_dark_theme_swaps_no_colour_of_a_class_or_a_ramp():
    assert not {*theme.CLASSES, *theme.ORDERED, *theme.HEAT} & theme.DARK.keys()
