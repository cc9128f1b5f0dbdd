"""Attempts to recover rows from the decoded data of an exported page."""

import base64
import gzip
import json
import re
from dataclasses import replace
from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.widgets.client import get_figure_data
from xi_widgets.widgets import export
from xi_widgets.widgets.panels import findings, registry

ROW_COUNT = 200


def replace_findings_panel(monkeypatch, **changes):
    panels = [replace(p, **changes) if p is findings.PANEL else p for p in registry.PANELS]
    monkeypatch.setattr(registry, "PANELS", panels)


def export_page(explanation):
    page = json.loads(json.dumps(export.build_exported_page(explanation._context), allow_nan=False))
    assert [response for _, response in page["responses"] if "error" in response] == []
    return page


def get_responses(page, panel_id, **state):
    return [
        response
        for request, response in page["responses"]
        if request["panelId"] == panel_id and all(request[key] == state[key] for key in state)
    ]


def get_profiles(page, name, **state):
    profiles = get_responses(page, "profile", **state)
    return [profile for profile in profiles if profile["title"].startswith(f"{name}:")]


def get_cell_names(page, name, k=10):
    [profile] = get_profiles(page, name, k=k, label=None)
    return get_figure_data(profile, "cells")["cell"][1:]


def get_edges(page, name):
    """The number of rows below each cell edge that the page shows for a feature, at any K."""
    row_counts = [
        get_figure_data(profile, "cells")["rows"][1:] for profile in get_profiles(page, name)
    ]
    return np.unique([0, *np.concatenate([np.cumsum(counts) for counts in row_counts])])


def get_findings_text(page):
    return " ".join(item["text"] for item in get_responses(page, "findings", k=10)[0]["items"])


def find_numbers(value):
    return {
        float(text) for text in re.findall(r"\d+(?:\.\d+)?", json.dumps(value, ensure_ascii=False))
    }


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def employees():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "salary": rng.choice(np.arange(30_001, 99_999, 2), ROW_COUNT, replace=False) + 0.25,
            "hired": pd.Timestamp("1990-01-01") + pd.to_timedelta(rng.choice(9000, ROW_COUNT), "D"),
            "badge": [f"badge-{index // 2}" for index in range(ROW_COUNT)],
            "outcome": ["dismissed", *rng.choice(["stayed", "left"], ROW_COUNT - 1, p=[0.7, 0.3])],
        }
    )
    table.loc[[5, 6], "salary"] = np.nan
    return table


@pytest.fixture(scope="module", params=["memory", "dask"])
def employee_page(request, employees):
    table = employees if request.param == "memory" else dd.from_pandas(employees, 3)
    return export_page(xw.explain(table, "outcome", k=7))


def test_page_prints_no_individual_value(employees, employee_page):
    text = json.dumps(employee_page)
    assert not find_numbers(employee_page["responses"]) & set(employees["salary"].dropna() // 1)
    assert "dismissed" not in text
    assert "badge-" not in text
    dates = re.findall(r"\d{4}-\d\d-\d\d", " ".join(get_cell_names(employee_page, "hired")))
    assert {date[-2:] for date in dates} == {"01"}


@pytest.mark.parametrize("name", ["salary", "hired"])
def test_subtraction_across_k_isolates_at_least_five_rows(employee_page, name):
    edges = get_edges(employee_page, name)
    assert np.diff(edges).min() >= 5
    assert len(edges) > 20


def test_subtraction_across_classes_gives_only_the_pool(employee_page):
    [control] = [control for control in employee_page["controls"] if control["key"] == "label"]
    assert [option["text"] for option in control["options"]] == ["All", "stayed"]
    [profile] = get_profiles(employee_page, "salary", k=10, label=None)
    assert get_figure_data(profile, "key")["class"] == ["stayed", "left or other"]
    assert "2 classes are pooled" in " ".join(employee_page["notes"])


def test_profile_counts_are_those_of_the_sorted_rows(employees, employee_page):
    stayed = (employees.sort_values("hired")["outcome"] == "stayed").to_numpy()
    for profile in get_profiles(employee_page, "hired", label=2):
        row_counts = get_figure_data(profile, "cells")["rows"][1:]
        expected = [cell.mean() for cell in np.split(stayed, np.cumsum(row_counts)[:-1])]
        assert get_figure_data(profile, "marks")["share"][1:] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("k", [7, 100])
def test_scores_use_the_exact_cells_and_classes(employees, employee_page, k):
    [ranking] = get_responses(employee_page, "ranking", k=k, separation="l1", label=None)
    expected = (
        xw.explain(employees, "outcome", k=k).scores().loc[get_figure_data(ranking)["name"], "data"]
    )
    assert get_figure_data(ranking)["xi"] == pytest.approx(expected.tolist(), abs=1e-4)


def test_written_file_omits_a_selected_rare_class(employees, tmp_path):
    xw.explain(employees, "outcome", label="dismissed").to_html(path := tmp_path / "page.html")
    html = path.read_text()
    payload = gzip.decompress(base64.b64decode(re.search(r'id="page">([^<]*)', html)[1]))
    assert "stayed" in payload.decode()
    assert "dismissed" not in html + payload.decode()


@pytest.mark.usefixtures("backend")
def test_shared_values_are_printed_and_rare_ones_are_not():
    X = pd.DataFrame({"x": [-7] + [1] * 20 + [2] * 20 + [3] * 20 + [77] * 2 + [np.nan] * 5})
    page = export_page(xw.explain(X, np.arange(len(X)) % 2))
    assert get_cell_names(page, "x") == ["≤ 1", "2", "≥ 3", "missing"]


@pytest.mark.parametrize(
    "values",
    [
        np.r_[-np.inf, np.linspace(-1, 1, 58), np.inf],
        np.r_[[-np.inf] * 6, np.geomspace(1e-200, 1e300, 48), [np.inf] * 6],
        2**62 + 1_001 * np.arange(60),
        np.linspace(0, 1, 60, dtype=np.float32),
        pd.date_range("2021-03-27", periods=60, freq="37min", tz="Europe/Berlin"),
        pd.to_timedelta(np.arange(60) * 1234, "s"),
    ],
    ids=["infinite", "extreme", "int64", "float32", "zoned", "duration"],
)
def test_rounded_ranges_are_distinct_and_open_ended(values):
    page = export_page(xw.explain(pd.DataFrame({"x": values}), np.arange(60) % 2, k=4))
    names = get_cell_names(page, "x", k=4)
    assert len(set(names)) == 4
    assert names[0].startswith("≤ ")
    assert names[-1].startswith("≥ ")


def test_rounded_bounds_are_close_to_the_exact_edges(rng):
    values = rng.lognormal(10, 1, 5000)
    page = export_page(xw.explain(pd.DataFrame({"x": values}), rng.random(5000) < 0.5))
    upper_bounds = [float(name.split()[-1]) for name in get_cell_names(page, "x")[:-1]]
    shares_below = [(values <= bound).mean() for bound in upper_bounds]
    assert shares_below == pytest.approx(np.arange(1, 10) / 10, abs=0.01)


@pytest.mark.usefixtures("backend")
def test_subtraction_across_features_isolates_at_least_five_rows(rng):
    age = np.arange(ROW_COUNT) * 0.3 + 20
    X = pd.DataFrame({"age": age, "retired": np.arange(ROW_COUNT) >= 161})
    page = export_page(xw.explain(X, rng.random(ROW_COUNT) < 0.5))
    assert get_edges(page, "retired").tolist() == [0, 161, ROW_COUNT]
    assert np.diff(np.union1d(get_edges(page, "age"), [161])).min() >= 5
    assert len(get_edges(page, "age")) > 20


@pytest.mark.usefixtures("backend")
def test_one_hot_columns_do_not_reveal_a_rare_level(rng):
    city = np.repeat(list("abcde"), [70, 50, 40, 38, 2])
    page = export_page(xw.explain(pd.get_dummies(city), rng.random(ROW_COUNT) < 0.5))
    assert get_profiles(page, "e") == []
    assert "1 feature that varies in fewer than 5 rows" in page["notes"][-1]
    level_sizes = [np.diff(get_edges(page, name))[1:].sum() for name in "abcd"]
    assert level_sizes == [70, 50, 40, 0]


@pytest.mark.usefixtures("backend")
def test_category_pool_cannot_be_subtracted_down_to_a_rare_category(rng):
    X = pd.DataFrame({"town": np.repeat(["Big", "Medium", "Small", "Lonely"], [100, 60, 39, 1])})
    page = export_page(xw.explain(X, rng.random(ROW_COUNT) < 0.5))
    assert get_cell_names(page, "town") == ["Big", "Medium", "Small or other"]
    assert "Lonely" not in json.dumps(page)
    assert get_edges(page, "town").tolist() == [0, 100, 160, 200]


@pytest.mark.parametrize(
    ("row_counts", "expected"),
    [
        ([100, 96, 4], ["c00", "c01 or other"]),
        ([193, 5, 2], ["c00", "c01 or other"]),
        ([194, 4, 2], ["c00", "2 others"]),
        ([10] * 20, [*(f"c{index:02}" for index in range(15)), "5 others"]),
    ],
)
def test_pool_is_named_only_after_a_majority_of_five_rows(rng, row_counts, expected):
    X = pd.DataFrame({"x": np.repeat([f"c{i:02}" for i in range(len(row_counts))], row_counts)})
    page = export_page(xw.explain(X, rng.random(ROW_COUNT) < 0.5))
    assert get_cell_names(page, "x") == expected


def test_no_cell_is_dominated_by_one_weight(rng):
    weights = np.ones(ROW_COUNT)
    weights[100] = 12
    X = pd.DataFrame({"x": np.arange(ROW_COUNT) + 0.5})
    for table, sample_weight in [(X, weights), (dd.from_pandas(X, 2), pd.Series(weights))]:
        y = pd.Series(rng.random(ROW_COUNT) < 0.5)
        if table is not X:
            y, sample_weight = dd.from_pandas(y, 2), dd.from_pandas(sample_weight, 2)
        edges = get_edges(export_page(xw.explain(table, y, sample_weight=sample_weight)), "x")
        parts = np.split(weights, edges[1:-1])
        assert min(part.sum() ** 2 / (part**2).sum() for part in parts) >= 5
        assert len(parts) > 10


def test_heavy_row_does_not_make_its_class_printable(rng):
    y = ["secret", *rng.choice(["a", "b", "c"], ROW_COUNT - 1)]
    weights = np.r_[10, np.ones(ROW_COUNT - 1)]
    explanation = xw.explain(rng.normal(size=ROW_COUNT), y, sample_weight=weights)
    assert "secret" not in json.dumps(export_page(explanation))


@pytest.mark.parametrize("output", ["proba", "label"])
def test_quantiles_do_not_follow_individual_targets_or_predictions(rng, output):
    x = np.arange(ROW_COUNT) + 0.5
    y = 50_001.25 + 211 * np.arange(ROW_COUNT)
    predictions = y + 37

    def export_marks(outlier):
        last_row = outlier * (x == x[-1])
        explanation = xw.explain(x, y + last_row, predictions=predictions + last_row, output=output)
        page = export_page(explanation)
        assert np.diff(get_edges(page, "x0")).min() >= 10
        return [
            (get_figure_data(p, "cells"), get_figure_data(p, "marks"))
            for p in get_profiles(page, "x0")
        ]

    profiles = export_marks(0)
    for cells, marks in profiles:
        assert not find_numbers(marks) & {*y, *predictions, *(y // 1), *(predictions // 1)}
        row_counts = np.array(cells["rows"])[marks["slot"]]
        for field, min_row_count in [("q50", 10), ("q25", 20), ("q90", 50)]:
            is_shown = [value is not None for value in marks[field]]
            assert is_shown == (row_counts >= min_row_count).tolist()
        medians = [np.median(cell) for cell in np.split(y, np.cumsum(cells["rows"][1:-1]))]
        assert marks["q50"][1 : len(medians) + 1] == pytest.approx(medians, abs=5 * 211)
    assert [marks["q50"] for _, marks in export_marks(1e6)] == [m["q50"] for _, m in profiles]


def test_group_cells_are_the_same_at_every_k_and_rounded(employees):
    table = employees.assign(remote=np.arange(ROW_COUNT) % 2).drop(columns="badge")
    explanation = xw.explain(table, "outcome", feature_groups={"pay": ["salary", "remote"]})
    page = export_page(explanation.at(given="hired"))
    names = get_cell_names(page, "pay")
    assert names[0].startswith("salary: ≤ ")
    assert get_cell_names(page, "pay", k=2) == get_cell_names(page, "pay", k=100) == names
    assert not find_numbers(names) & set(employees["salary"].dropna().round())
    assert np.diff(get_edges(page, "pay")).min() >= 5


def test_image_profiles_follow_the_same_partition(rng):
    images = rng.random((60, 2, 2))
    page = export_page(xw.explain(images, np.r_[9, np.arange(59) % 3]))
    assert {request.get("label") for request, _ in page["responses"]} == {None, 0, 1}
    profiles = get_responses(page, "profile", feature=0, label=None)
    edges = [np.cumsum(get_figure_data(profile, "cells")["rows"][1:]) for profile in profiles]
    assert all(np.diff(np.union1d(*pair)).min() >= 5 for pair in combinations(edges, 2))


def test_findings_quote_published_cells_and_no_prediction(rng):
    X = pd.DataFrame({"used": rng.normal(size=2000), "income": rng.uniform(3e4, 9e4, 2000)})
    y = X["used"] + 2 * (X["income"] > X["income"].quantile(0.8)) + rng.normal(size=2000)
    explanation = xw.explain(X, y, predictions=X["used"] + 5)
    exact = " ".join(explanation.findings()["message"])
    exported = get_findings_text(page := export_page(explanation))
    assert "Over all 2,000 rows" in exact
    assert "predictions are off on average" in exported
    bound = get_cell_names(page, "income")[-2].split()[0]
    assert f"Where 'income' is ≥ {bound} (400 rows)" in exported


def test_two_rare_rows_get_no_profile_and_no_count(rng):
    y = np.array(["ill"] * 2 + ["well"] * 58 + [None], dtype=object)
    explanation = xw.explain(rng.normal(size=61), y)
    page = export_page(explanation)
    assert "2 rows outside" in " ".join(explanation.findings()["message"])
    assert "outside" not in get_findings_text(page)
    assert not any("figures" in profile for profile in get_responses(page, "profile"))
    assert "by_class" not in page["panels"]
    assert page["notes"][0] == "Fewer than 5 rows have no target and are left out."


@pytest.mark.parametrize(("positive_count", "sources"), [(2, {"data"}), (5, {"data", "model"})])
def test_rarely_predicted_class_does_not_locate_its_rows(positive_count, sources):
    x = np.arange(40) + 0.5
    page = export_page(xw.explain(x, x < 20, predictions=x < positive_count))
    for profile in get_profiles(page, "x0"):
        assert set(get_figure_data(profile, "marks")["source"]) == sources
        assert ("The model is left out" in profile["note"]) == ("model" not in sources)


@pytest.mark.parametrize(
    ("arguments", "row_counts"),
    [
        ({"X": [1.25, 2.25], "y": ["a", "b"], "predictions": ["a", "a"]}, None),
        ({"X": np.arange(9) + 0.25, "y": np.arange(9) + 0.75}, None),
        ({"X": np.arange(20) + 0.25, "predictions": np.arange(20) + 0.75}, [20, 10, 10]),
        ({"X": np.full(20, np.nan), "y": np.arange(20) % 2}, [20, 20]),
        ({"X": [np.nan] * 18 + [1.25, 2.25], "y": np.arange(20) % 2, "k": 1}, [20, 20]),
    ],
    ids=["two rows", "nine numbers", "predictions alone", "all missing", "two present"],
)
def test_small_tables_export_without_their_values(arguments, row_counts):
    page = export_page(xw.explain(**arguments))
    [profile] = get_responses(page, "profile", k=10, label=None)
    assert (
        get_figure_data(profile, "cells")["rows"] if "figures" in profile else None
    ) == row_counts
    assert not find_numbers([profile, get_findings_text(page)]) & {0.25, 0.75, 1.25, 2.25, 19.75}


def test_panel_without_export_mode_is_not_exported(e, monkeypatch):
    replace_findings_panel(monkeypatch, export_mode=None)
    page = export_page(e)
    assert "findings" not in page["panels"]
    assert get_responses(page, "findings") == []


def test_error_text_is_not_exported(e, monkeypatch):
    def raise_error(subject, request):
        raise ValueError("cannot read 'Alice'")

    replace_findings_panel(monkeypatch, compute_response=raise_error)
    page = export.build_exported_page(e._context)
    assert "error" in get_responses(page, "findings")[0]
    assert "Alice" not in json.dumps(page)
