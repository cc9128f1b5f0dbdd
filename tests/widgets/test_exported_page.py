import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.widgets.client import get_figure_data
from xi_widgets.widgets import export


@pytest.fixture(scope="module")
def exported_people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "name": [f"Person-{max(i, 9)}" for i in range(150)],
            "account": rng.choice(10**9, 150, replace=False) + 10**9,
            "town": ["Lonely"] * 2 + ["Big", "Small"] * 74,
            "height": rng.normal(size=150),
            "pay": [f"{i},37" for i in range(1000, 1150)],
        }
    )
    return table, export.build_exported_page(xw.explain(table, table["height"] > 0)._context)


def get_responses(page, panel_id):
    return [response for request, response in page["responses"] if request["panelId"] == panel_id]


def test_export_contains_no_identifier_or_rare_value(exported_people):
    table, page = exported_people
    text = json.dumps(page["responses"])
    private_values = [*table["name"], *map(str, table["account"]), *table["pay"], "Lonely"]
    assert [value for value in private_values if value in text] == []
    assert not get_responses(page, "rows")
    assert "error" not in {key for _, response in page["responses"] for key in response}


def test_export_keeps_top_ranked_features_and_notes_the_omission(monkeypatch):
    monkeypatch.setattr(export, "MAX_FEATURE_COUNT", 2)
    X = np.random.default_rng(0).normal(size=(200, 50))
    e = xw.explain(X, X[:, 40] + X[:, 7] / 2 > 0).at(given="x3")
    page = export.build_exported_page(e._context)
    assert "leading features of 50" in page["notes"][-1]
    [intervals] = [
        response
        for request, response in page["responses"]
        if (request["panelId"], request.get("k")) == ("intervals", 10)
    ]
    rows = get_figure_data(intervals)
    assert rows["name"][0] == "x40"
    assert rows["xi"] == pytest.approx(e.scores().loc[rows["name"], "data"].tolist(), abs=1e-4)


def test_simulations_are_exported_at_the_initial_settings_and_others_say_so():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    proba = 1 / (1 + np.exp(-X[:, 0]))
    e = xw.explain(X, rng.random(300) < proba, predictions=np.c_[1 - proba, proba], k=5)
    responses = {
        (request["panelId"], request.get("k"), request.get("feature")): response
        for request, response in export.build_exported_page(e._context)["responses"]
        if request.get("separation") == "l1" and request.get("label") is None
    }
    initial, other = (get_figure_data(responses["intervals", k, None]) for k in (5, 20))
    assert initial["high"][:2] == pytest.approx(e.intervals()["data_high"].tolist(), abs=1e-4)
    assert (other["high"], other["faded"][:2]) == ([None] * 4, [False, True])
    assert "intervals only at K = 5" in responses["intervals", 20, None]["note"]
    initial, other = (responses["agreement", k, None] for k in (5, 20))
    assert "(p = " in initial["note"]
    assert all(initial["figures"][0]["data"]["data"]["margin"])
    assert "only at the settings that it opens with" in other["note"]
    assert not any(other["figures"][0]["data"]["data"]["margin"])
    curve, expected = get_figure_data(responses["choosing_k", None, 1]), e.k_curve(["x1"])
    assert curve["high"] == pytest.approx(expected["high"].tolist(), abs=1e-4)


def test_wine_is_under_3_mb(wine, tmp_path):
    unnormalized = np.exp(np.outer(wine["alcohol"] - 10, np.linspace(-1, 1, 7)))
    e = xw.explain(
        wine, "quality", predictions=unnormalized / unnormalized.sum(axis=1, keepdims=True)
    )
    e.to_html(tmp_path / "wine.html")
    assert (tmp_path / "wine.html").stat().st_size < 3_000_000


def test_oversized_page_offers_fewer_classes(monkeypatch):
    x = np.random.default_rng(0).normal(size=200)
    context = xw.explain({"x": x}, np.digitize(x, [-1, 0, 1]))._context
    monkeypatch.setattr(export, "MAX_PAGE_BYTES", len(export.render_page_html(context).encode()))
    assert len(export.render_page_html(context).encode()) < export.MAX_PAGE_BYTES


def test_failed_write_leaves_existing_file_intact(e, tmp_path, monkeypatch):
    def write_partially(path, text, encoding):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    (path := tmp_path / "page.html").write_text("old")
    monkeypatch.setattr(export, "render_page_html", lambda context, heading: "new")
    monkeypatch.setattr(Path, "write_text", write_partially)
    with pytest.raises(OSError, match="No space"):
        e.to_html(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_invalid_path_raises(e, tmp_path):
    with pytest.raises(ValueError, match="is a directory"):
        e.to_html(tmp_path)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        e.to_html(tmp_path / "absent" / "page.html")
