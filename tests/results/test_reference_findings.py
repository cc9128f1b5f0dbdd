"""The findings `drift` and `overlap`."""

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.results.test_reference import fit_model, make_table


def get_findings(e, kind):
    findings = e.findings()
    return findings[findings["kind"] == kind]


def make_coarse_table(seed, row_count, level_count=6):
    values = np.random.default_rng(seed).integers(level_count, size=(row_count, 5))
    return pd.DataFrame(values, columns=list("abcdy")).assign(y=values[:, 4] % 2)


def test_drift_names_only_shifted_feature_that_matters():
    old, new = make_table(0), make_table(1, 1)
    e = xw.explain(new, "y", fit_model(old), reference=old)
    target, feature = get_findings(e, "drift").itertuples()
    assert (target.feature, feature.feature) == (None, "a")
    assert f"{new['y'].mean():.0%} of these rows" in target.message
    assert f"against {old['y'].mean():.0%} there" in target.message
    table = e.detect_drift().table
    assert table.loc["c", "drifted"]
    assert f"shifted by {table.loc['a', 'shift']:.0%}" in feature.message
    assert f"reaches {table.loc['a', 'importance']:.0%}" in feature.message


def test_small_significant_shift_is_no_finding():
    old, new = make_table(0, row_count=10_000), make_table(1, 0.18, 10_000)
    e = xw.explain(new, "y", reference=old)
    assert e.detect_drift().table.loc["a", "drifted"]
    assert get_findings(e, "drift").empty


def test_drift_of_grouped_column_selects_its_group():
    old, new = make_table(0), make_table(1, 1)
    e = xw.explain(new, "y", reference=old.drop(columns="y"), feature_groups={"ab": ["a", "b"]})
    assert get_findings(e, "drift")["feature"].tolist() == ["ab"]


@pytest.mark.parametrize(("copy_count", "expected_count"), [(0, 0), (25, 0), (120, 1)])
def test_overlap_counts_copied_rows(copy_count, expected_count):
    old = make_table(0)
    new = pd.concat([make_table(1, row_count=3000), old[:copy_count]]).sample(
        frac=1, random_state=0
    )
    messages = get_findings(xw.explain(new, "y", reference=old), "overlap")["message"]
    assert len(messages) == expected_count
    assert all(text.startswith(f"{len(new.merge(old))} of these 3,120 rows") for text in messages)


def test_overlap_finds_oversampling_before_split():
    rows = make_table(0).sample(2000, replace=True, random_state=0, ignore_index=True)
    assert len(get_findings(xw.explain(rows[:500], "y", reference=rows[500:]), "overlap")) == 1


@pytest.mark.parametrize("level_count", [2, 6, 12])
@pytest.mark.parametrize("is_one_hot", [False, True])
def test_coincidences_are_no_overlap(level_count, is_one_hot):
    rows = make_coarse_table(0, 3000, level_count)
    rows = pd.get_dummies(rows, columns=list("abcd")) if is_one_hot else rows
    assert len(rows[:1000].merge(rows[1000:])) > 20
    assert get_findings(xw.explain(rows[:1000], "y", reference=rows[1000:]), "overlap").empty


def test_overlap_finds_reused_rows_of_coarse_table():
    rows = make_coarse_table(0, 400)
    assert len(get_findings(xw.explain(rows[:200], "y", reference=rows), "overlap")) == 1


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(("first_id", "expected_count"), [(80, 1), (100, 0)])
def test_overlap_counts_rows_of_shared_groups(first_id, expected_count, is_named):
    old = make_table(0).assign(customer=np.arange(1000) % 100)
    new = make_table(1).assign(customer=np.arange(1000) % 100 + first_id)
    e = xw.explain(new, "y", groups="customer" if is_named else new["customer"], reference=old)
    messages = get_findings(e, "overlap")["message"]
    assert len(messages) == expected_count
    assert all(text.startswith("200 of these 1,000 rows have") for text in messages)


def test_unusable_reference_is_reported_beside_other_findings():
    e = xw.explain(make_table(0).assign(d=1), "y", reference={"other": [1, 2, 3]})
    assert e.findings()["kind"].tolist() == ["unusable_reference", "constant"]
    assert "no column in common" in e.findings()["message"][0]


def test_model_that_fails_on_reference_does_not_prevent_ranking():
    def predict(rows):
        if (rows["a"] < 0).any():
            raise KeyError("a")
        return rows["b"] > 0

    e = xw.explain(make_table(1, 10).drop(columns="y"), model=predict, reference=make_table(0))
    assert len(e.scores()) == 3
    assert "KeyError" in get_findings(e, "unusable_reference")["message"].item()
