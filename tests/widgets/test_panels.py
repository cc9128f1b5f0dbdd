import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import xi_widgets as xw
from tests.widgets.client import get_figure_data, request_panel
from xi_widgets.widgets.panels.code import format_literal

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3))
LABELS = np.digitize(X[:, 0], [-0.5, 0.5])
MIXED_TABLE = pd.DataFrame(
    {
        ("a", 1): np.where(X[:, 0] > 1, np.inf, X[:, 0]),
        7: np.nan,
        "id": [f"row {i}" for i in range(120)],
        "when": pd.date_range("2020", periods=120, tz="UTC"),
        "same": 1,
    }
)
EDGE_CASES = {
    "data alone": lambda: xw.explain(X, LABELS),
    "model alone": lambda: xw.explain(X, predictions=LABELS),
    "regression": lambda: xw.explain(X, X[:, 0], predictions=X[:, 0] + X[:, 1]),
    "regressor alone": lambda: xw.explain(X, predictions=X[:, 0]),
    "weights": lambda: xw.explain(X, LABELS, predictions=LABELS, sample_weight=abs(X[:, 2])),
    "messy": lambda: xw.explain(MIXED_TABLE, LABELS, predictions=LABELS[::-1]),
    "one cell": lambda: xw.explain(X, LABELS, predictions=LABELS, k=1),
    "two rows": lambda: xw.explain(X[:2], ["a", "b"], predictions=["a", "a"]),
    "all given": lambda: xw.explain(X, LABELS).at(given=["x0", "x1", "x2"]),
    "group": lambda: xw.explain(X, LABELS, feature_groups={"both": ["x0", "x1"]}),
    "dask": lambda: xw.explain(da.from_array(X, chunks=(50, 3)), LABELS, predictions=LABELS),
    "grades": lambda: xw.explain(X, np.arange(120) % 30),
    "images": lambda: xw.explain(rng.normal(size=(120, 2, 3)), LABELS),
    "sparse": lambda: xw.explain(sparse.random_array((120, 30), density=0.1, rng=0), LABELS),
}


@pytest.mark.parametrize("case", EDGE_CASES)
def test_every_panel_has_correct_content_for_edge_cases(case):
    explanation = EDGE_CASES[case]()
    w, scores = explanation.widget(), explanation.scores()
    json.dumps(w.get_state(), allow_nan=False)
    responses = {
        panel_id: request_panel(w, panel_id) for panel_id in w._panels if panel_id != "export"
    }
    assert [response["error"] for response in responses.values() if "error" in response] == []

    sections = {*panel["sections"] for panel in w._page["panels"].values()} & responses.keys()
    for panel_id in {*w._page["tabs"], *sections, "ranking"} - {"findings"}:
        if panel_id == "performance":
            assert len(responses[panel_id]["table"]["rows"]) == len(explanation.compute_metrics())
        elif panel_id == "slices":
            rules = [item["text"] for item in responses[panel_id]["items"]]
            assert rules == explanation.find_slices().table["rule"].tolist()
        elif (case, panel_id) == ("all given", "pairs"):
            assert "Fewer are left to pair" in responses[panel_id]["note"]
        else:
            assert all(get_row_count(figure) for figure in responses[panel_id]["figures"])
            assert responses[panel_id]["figures"]
    assert [item["text"] for item in responses["findings"]["items"]] == explanation.findings()[
        "message"
    ].tolist()
    assert "explored.scores()" in responses["code"]["text"]

    if case != "images":
        for panel_id in ("ranking", "intervals"):
            for source, rows in pd.DataFrame(get_figure_data(responses[panel_id])).groupby(
                "source"
            ):
                expected = scores[source].head(12)
                assert rows["name"].tolist() == list(map(str, expected.index))
                assert rows["xi"].tolist() == pytest.approx(expected.tolist(), abs=1e-4)

    for feature in range(min(5, len(scores))):
        profile = request_panel(w, "profile", feature=feature)
        assert profile["title"].startswith(str(w._context.feature_names[feature]))
        total, *row_counts = get_figure_data(profile, "cells")["rows"]
        assert total == sum(row_counts) == (2 if case == "two rows" else len(X))


def get_row_count(figure):
    """Return the number of rows in the figure's first dataset."""
    return len(pd.DataFrame(next(iter(figure["data"].values()))))


def test_pairs_note_names_the_control_instead_of_the_argument(monkeypatch):
    monkeypatch.setattr("xi_widgets.results.pairs._MAX_SEARCH_OPERATIONS", 1)
    explanation = xw.explain(np.random.default_rng(0).normal(size=(120, 12)), LABELS, k=2)
    assert "Choose others with among=." in explanation.pairs().attrs["note"]
    note = request_panel(explanation.widget(), "pairs")["note"]
    assert "Choose others with “Features to pair”. " in note


def test_inapplicable_tabs_are_omitted():
    assert xw.explain(X[:, :1], X[:, 0]).widget()._page["tabs"] == [
        "findings",
        "rows",
        "choosing_k",
    ]


def test_initial_page_contains_only_ranking_and_profile(e):
    panels = [request["panelId"] for request, _ in e.widget()._page["responses"]]
    assert panels == ["ranking", "profile"]


def test_intervals_match_the_api_and_insignificant_features_are_dimmed(e):
    rows = pd.DataFrame(get_figure_data(request_panel(e.widget(), "intervals"))).query(
        "source == 'data'"
    )
    assert rows["name"].tolist() == e.scores().index.tolist()
    assert rows["high"].tolist() == pytest.approx(e.intervals()["data_high"].tolist(), abs=1e-4)
    assert rows["dim"].tolist() == [False, True, True]


def test_only_displayed_features_are_sent():
    sparse_table = sparse.random_array((200, 20_000), density=0.01, rng=0)
    w = xw.explain(sparse_table, np.arange(200) % 2).widget()
    assert len(json.dumps(w.get_state())) < 60_000
    assert get_figure_data(request_panel(w, "ranking", query="X1234"))["name"][0] == "x1234"
    last = w.feature = w.explanation.scores().index[-1]
    assert get_figure_data(request_panel(w, "ranking"))["name"][-1] == last


def test_header_counts_dropped_rows():
    y = pd.Series(LABELS).mask(np.arange(120) < 3)
    assert xw.explain(X, y).widget()._page["notes"] == ["3 rows have no target and are left out."]


def test_copied_code_keeps_names_as_text(e):
    w = e.widget()
    w.feature, w.label, w.given, w.k = 'it\'s "odd"\n', "mid", "noise", 3
    code = request_panel(w, "code")["text"].split("\n", 3)[3]
    exec(code, names := {"explained": e})  # noqa: S102
    assert names["explored"].scores().equals(w.explanation.scores())
    assert names["profile"].equals(w.explanation.profile(w.feature))


@pytest.mark.parametrize("value", [np.int64(3), np.str_("a'b"), ("a", 1), (1.5,), True, np.inf])
def test_literal_round_trips(value):
    assert eval(format_literal(value)) == value


def test_findings_note_that_model_checks_need_probabilities():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = X[:, 0] + np.random.default_rng(1).normal(size=2000) > 0
    note = request_panel(xw.explain(X, y, predictions=X[:, 1] > 0).widget(), "findings")["note"]
    assert "gap" not in note.partition("Not checked")[0]
    assert "pass its predicted probabilities" in note


@pytest.mark.parametrize("classes", [list("abc"), list("abcdefghijklmnopqrst"), range(30)])
def test_a_colour_means_the_same_classes_in_the_profile_and_the_pair_map(classes):
    X = np.random.default_rng(0).random((3000, 2))
    w = xw.explain(X, np.array(classes)[(X.mean(axis=1) * len(classes)).astype(int)]).widget()
    key, tiles = (
        get_figure_data(request_panel(w, "profile"), "key"),
        request_panel(w, "pairs")["figures"][1]["data"]["data"],
    )
    class_by_color = dict(zip(key["color"], key["class"], strict=True))
    assert [class_by_color[color] for color in tiles["color"]] == tiles["key"]
