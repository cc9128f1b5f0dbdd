"""The Drift tab."""

import json

import numpy as np

import xi_widgets as xw
from tests.results.test_reference import fit_model, make_table
from tests.widgets.client import request_panel
from xi_widgets.widgets.export import build_exported_page


def test_tab_shows_values_of_detect_drift():
    model = fit_model(make_table(2, row_count=500))
    e = xw.explain(make_table(1, 1), "y", model, reference=make_table(0))
    explorer, drift = e.widget(), e.at(k=4).detect_drift()
    response = request_panel(explorer, "drift", k=4, feature=2)
    shifts, distributions = (figure["data"]["data"] for figure in response["figures"])
    expected = drift.table[["shift", "importance"]].clip(lower=0).to_numpy().T.ravel()
    np.testing.assert_allclose(shifts["value"], expected, atol=1e-4)
    assert shifts["name"] == ["abc"[feature] for feature in shifts["feature"]]
    expected = drift.get_profile("c")[["reference", "current"]].to_numpy().T.ravel()
    np.testing.assert_allclose(distributions["value"], expected, atol=1e-4)
    target, _, loss = response["items"]
    assert f"{abs(e.detect_drift().decompose_loss()['total']):.3g}" in loss["text"]

    for feature, title in [(2, "target"), (1, "b")]:
        response = request_panel(explorer, "drift", feature=feature, **target["selection"])
        assert response["figures"][1]["data"]["data"]["title"][0] == title


def test_export_omits_distributions_and_values_out_of_range():
    e = xw.explain(make_table(1, 2), "y", reference=make_table(0))
    assert "beyond the reference's range" in " ".join(e.findings()["message"])
    page = build_exported_page(e._context)
    assert "drift" in page["panels"]
    assert "Shift and importance" in json.dumps(page)
    assert "Both distributions" not in json.dumps(page)
    assert "has shifted by" in json.dumps(page)
    assert "beyond the reference" not in json.dumps(page)


def test_export_omits_tab_for_a_reference_of_under_five_rows():
    e = xw.explain(make_table(1), "y", reference=make_table(0).drop(columns="y")[:4])
    assert "drift" not in build_exported_page(e._context)["panels"]
