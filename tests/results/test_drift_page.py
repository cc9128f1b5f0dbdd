"""`Drift.to_html`."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.results.test_reference import fit_model, make_table


def export(drift, tmp_path, **arguments):
    drift.to_html(path := tmp_path / "drift.html", **arguments)
    return path.read_text(encoding="utf-8")


def recover_counts(html, row_count=100):
    """Read each column's row counts by cell and table. With 100 rows, percentages are counts."""
    return {
        unescape(name): pd.DataFrame(
            [
                (unescape(cell), int(a) * row_count // 100, int(b) * row_count // 100)
                for cell, a, b in re.findall(r"<tr><th>([^<]*)<td>.*?</i>(\d+)%.*?</i>(\d+)%", body)
            ]
        ).set_index(0)
        for name, body in re.findall(r"<h3>(.*?) <small>(.*?)</section>", html, re.DOTALL)
    }


@pytest.mark.parametrize("seed", range(4))
def test_page_reveals_no_set_of_under_five_rows(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "income": rng.lognormal(10, 1, 200) * np.repeat([1, 3], 100),
            "city": rng.choice(list("abcd"), 200),
            "name": [f"person{index}" for index in range(200)],
            "y": rng.choice(["no", "yes"], 200),
        }
    )
    rows.loc[[150, 151], "city"], rows.loc[[1, 2, 3, 4, 5, 160], "city"] = "Secretville", "e"
    rows.loc[170, "y"], rows.loc[[7, 180], "income"] = "rare outcome", np.nan
    drift = xw.detect_drift(rows[:100], rows[100:], y_reference="y", y_current="y")
    html = export(drift, tmp_path)
    counts = recover_counts(html)
    assert counts.keys() == {"target", "income", "city", "name"}
    assert len(counts["income"]) > 2
    for table in counts.values():
        assert table.sum().tolist() == [100, 100]
        assert ((table == 0) | (table >= 5)).all(axis=None)
    assert not re.search("Secretville|person|rare outcome", html)
    bounds = re.findall(r"\d[\d,.]*", " ".join(counts["income"].index))
    assert not np.isclose(
        rows["income"].to_numpy()[:, None], [float(b.replace(",", "")) for b in bounds], rtol=1e-6
    ).any()


def test_subtracting_columns_isolates_no_row_of_one_table(tmp_path):
    age = np.repeat([30, 70], [60, 40])
    old, new = (pd.DataFrame({"age": age, "retired": np.arange(100) >= n}) for n in (70, 61))
    counts = recover_counts(export(xw.detect_drift(old, new), tmp_path))
    differences = np.abs(counts["age"][2].to_numpy()[:, None] - counts["retired"][2].to_numpy())
    assert not ((differences > 0) & (differences < 5)).any()


def test_page_states_shifts_and_loss(tmp_path):
    old, new = make_table(0), make_table(1, 1)
    model = fit_model(make_table(2, row_count=500))
    drift = xw.detect_drift(old, new, y_reference="y", y_current="y", model=model)
    html = export(drift, tmp_path)
    assert f"<h3>a <small>Shift {drift.table.loc['a', 'shift']:.0%}: drifted." in html
    assert f"{abs(drift.decompose_loss()['covariate']):.3g} from different rows" in html


def test_summary_names_the_shift_and_the_unmatched_columns(tmp_path):
    old = pd.DataFrame({"sky": ["blue", "grey"] * 50, "gone": range(100)})
    html = unescape(export(xw.detect_drift(old, {"sky": ["blue"] * 90 + ["grey"] * 10}), tmp_path))
    assert re.search(r"1 of 1 features drifted: 'sky' .*; 1 column is absent", html)
    assert "where 'sky' is blue went from 50% to 90%" in html
    assert "0 of 2 features drifted." in export(xw.detect_drift(old, old), tmp_path)


def test_text_stays_text_and_page_is_small(tmp_path):
    markup = "<script>" + '"' * 100
    values = np.random.default_rng(0).normal(size=(4000, 40))
    rows = pd.DataFrame(values).add_prefix(markup).assign(text=[markup, "b"] * 2000)
    drift = xw.detect_drift(
        rows[:2000].assign(**{markup: 1}), rows[2000:].assign(text=markup), k=50
    )
    html = export(drift, tmp_path, title=markup, notes=markup)
    assert "<script" not in html
    assert "http" not in html
    assert len(html.encode()) < 1_000_000


def test_tiny_table_is_refused(tmp_path):
    with pytest.raises(ValueError, match="current has fewer than 5"):
        export(xw.detect_drift(make_table(0), make_table(1)[:3]), tmp_path)
