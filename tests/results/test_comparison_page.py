"""`Comparison.to_html`."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import xi_widgets as xw

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(800, 3)), columns=["a", "b", "c"])
PROBA = expit(2 * X["a"] + X["b"]).to_numpy()
Y = RNG.random(800) < PROBA
GOOD, WEAK = (xw.explain(X, Y, predictions=each) for each in (PROBA, expit(X["b"].to_numpy())))


@pytest.fixture
def export(tmp_path):
    def read_page(comparison, **arguments):
        comparison.to_html(path := tmp_path / "page.html", **arguments)
        return path.read_text(encoding="utf-8")

    return read_page


def get_summary(html):
    summary = html[html.index('class="summary"') : html.index("</ul>")]
    for anchor in re.findall(r'href="#(\w+)"', summary):
        assert f'id="{anchor}"' in html
    sentences = re.findall(r"<b[^>]*>(\w+)</b> <span>(.*?)</span>", summary)
    assert 3 <= len(sentences) <= 5
    return {topic: unescape(text) for topic, text in sentences}


def test_better_model_is_named_with_its_worst_slice(export):
    comparison = xw.compare({"weak": WEAK, "good": GOOD})
    summary = get_summary(export(comparison))
    auc = comparison.compute_metrics().xs("roc_auc", level="metric")["value"]
    assert summary["Model"].startswith(
        f"'good' beats 'weak': its ROC AUC is {auc['good']:.3f} against {auc['weak']:.3f}"
    )
    assert summary["Errors"].startswith("For 'good'")
    assert "'a' to the model" in summary["Differences"]


def test_page_says_where_the_runner_up_wins(export):
    flawed = xw.explain(X, Y, predictions=np.where(X["c"] > 1.2, 1 - PROBA, PROBA))
    rough = xw.explain(X, Y, predictions=np.where(X["c"] < 0, 0.49, PROBA))
    html = unescape(export(xw.compare({"flawed": flawed, "rough": rough})))
    best, runner_up = re.findall(r"Where (?:does|is) (\w+) (?:fail|better)", html)
    wins = html[html.index('id="wins"') : html.index('id="features"')]
    assert {best, runner_up} == {"flawed", "rough"}
    assert re.search(rf"c {'≥' if runner_up == 'rough' else '≤'} .* for {best}\.", wins)


def test_equal_models_get_no_winner(export):
    noisy = [PROBA * RNG.uniform(0.99, 1, len(X)) for _ in range(2)]
    comparison = xw.compare(dict(enumerate(xw.explain(X, Y, predictions=p) for p in noisy)))
    assert "does not measurably beat" in get_summary(export(comparison))["Model"]


def test_winner_with_a_leak_is_qualified(export):
    leaky = xw.explain(X.assign(copy=Y), Y, predictions=0.01 + 0.98 * Y)
    summary = get_summary(export(xw.compare({"good": GOOD, "leaky": leaky})))
    assert "for 'leaky', a leak may inflate that" in summary["Model"]


def test_each_source_and_task_is_summarized(export, backend):
    y = X["a"] * 1000 + X["c"] * 300
    for arguments in {"y": y}, {"predictions": y}, {"y": y, "predictions": X["a"] * 1000}:
        halves = {
            name: xw.explain(X[rows], **{key: value[rows] for key, value in arguments.items()})
            for name, rows in {"old": slice(400), "new": slice(400, None)}.items()
        }
        summary = get_summary(export(xw.compare(halves)))
        assert summary["Features"].startswith("The feature that tells most is 'a'")


def test_subgroup_names_hold_no_single_value(export):
    income = (X["c"] * 1e4).round() * 100 + 7_000_037
    comparison = GOOD.by(income)
    assert str(int(income.max())) in str(comparison)
    html = export(comparison)
    assert [value for value in income if str(int(value)) in html] == []
    assert html.count("(200 rows)") >= 4


def test_rare_subgroup_class_and_feature_are_not_named(export):
    y = np.where(np.arange(800) == 3, "secret class", np.where(Y, "yes", "no"))
    e = xw.explain(X.assign(secret_flag=np.arange(800) == 9), y)
    assert "secret" not in export(e.by(["secret town"] * 2 + ["north", "south"] * 399))


def test_metrics_that_differ_by_a_few_rows_are_withheld(export):
    subset = xw.explain(X[2:], Y[2:], predictions=PROBA[2:])
    assert "The metrics of subset are left out" in export(
        xw.compare({"all": GOOD, "subset": subset})
    )
    folds = [xw.explain(X[s], Y[s], predictions=PROBA[s]) for s in (slice(399), slice(399, None))]
    assert "The metrics of" not in export(xw.compare(dict(enumerate(folds))))


def test_text_stays_text(export):
    markup = '<script>"&'
    table = X.rename(columns={"a": markup}).assign(copy=Y)
    e = xw.explain(table, pd.Series(np.where(Y, markup, "!"), name=markup), predictions=PROBA)
    html = export(xw.compare({markup: e, "other": e.at(k=5)}), title=markup, notes=markup)
    assert "<script" not in html
    assert f"<h1>{markup}</h1>" in unescape(html)


def test_invalid_arguments_and_tiny_tables_are_refused(export):
    for result in GOOD, GOOD.by("a"):
        with pytest.raises(TypeError, match="notes must be a str"):
            export(result, notes=["a"])
    with pytest.raises(ValueError, match="so few rows"):
        export(xw.compare({"tiny": xw.explain(X[:4], [0, 1, 0, 1])}))
