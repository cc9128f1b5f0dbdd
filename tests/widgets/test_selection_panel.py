"""The Selection tab, in a notebook and on an exported page."""

import json

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.selection_simulation import make_interaction_table, make_noise
from tests.widgets.client import request_panel
from xi_widgets.widgets import export


@pytest.fixture(scope="module")
def explanation():
    return xw.explain(*make_interaction_table(0, "regression", 2000, 8))


def get_frames(response):
    return [pd.DataFrame(figure["data"]["data"]) for figure in response["figures"]]


def get_exported_response(explanation):
    page = export.build_exported_page(explanation._context)
    [response] = [r for request, r in page["responses"] if request["panelId"] == "selection"]
    return response


def test_tab_shows_picks_and_map_with_related_features_adjacent(explanation):
    picks, cells = get_frames(request_panel(explanation.widget(), "selection"))
    table, matrix = explanation.select_features(), explanation.compute_associations()
    assert picks["name"].tolist() == list(table.index) == list(matrix.index[picks["feature"]])
    assert picks["total"].tolist() == table["gain"].cumsum().round(3).tolist()
    details = dict(zip(picks["name"], picks["detail"], strict=True))
    assert (details["x0"], details["x1"]) == ("replaces proxy", "paired with x2")
    shown = cells.pivot(index="name", columns="column_name", values="association")
    np.testing.assert_allclose(shown.loc[matrix.index, matrix.columns], matrix.round(2))
    slots = dict(zip(cells["name"], cells["slot"], strict=True))
    assert abs(slots["x0"] - slots["proxy"]) == abs(slots["x3"] - slots["recoding"]) == 1


def test_copied_code_lists_picks_only_while_tab_is_open(explanation):
    widget = explanation.widget()
    assert "select_features" not in request_panel(widget, "code")["text"]
    X, y = make_interaction_table(0, "regression", 2000, 8)
    namespace = {"X": X, "y": y}
    exec(request_panel(widget, "code", tab="selection")["text"], namespace)  # noqa: S102
    assert namespace["features"] == list(namespace["selection"].index)
    assert namespace["features"] == list(explanation.select_features().index)


def test_leak_is_marked_and_noise_selects_nothing():
    X = make_noise(np.random.default_rng(0), 300, 3)
    response = request_panel(xw.explain(X, X.pop("x2") > 0).widget(), "selection")
    assert response["note"].startswith("No feature or pair explains the target")
    response = request_panel(xw.explain(X.assign(copy=X.x0 > 0), X.x0 > 0).widget(), "selection")
    assert get_frames(response)[0]["detail"][0].startswith("may leak the target")


def test_export_withholds_feature_that_varies_in_few_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": np.arange(400) < 12, "noise": rng.normal(size=400)})
    X["rare"] = np.arange(400) < 4
    explanation = xw.explain(X, 5 * X.flag + rng.normal(size=400), assume_independent=True)
    assert "rare" in json.dumps(request_panel(explanation.widget(), "selection"))
    response = get_exported_response(explanation)
    assert get_frames(response)[0]["name"].tolist() == ["flag"]
    assert "rare" not in json.dumps(response)


def test_export_lists_picks_that_have_no_profile_and_does_not_select_them(explanation, monkeypatch):
    monkeypatch.setattr(export, "MAX_FEATURE_COUNT", 2)
    picks = get_frames(get_exported_response(explanation))[0].set_index("name")
    assert list(picks.index) == list(explanation.select_features().index)
    assert picks.loc["x0", "selectionKeys"] == ["feature"]
    assert [] in picks["selectionKeys"].tolist()
