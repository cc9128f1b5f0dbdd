from unittest.mock import Mock

import ipywidgets
import numpy as np
import pytest

from tests.widgets.client import get_figure_data, request_panel
from xi_widgets.widgets.runtime import get_shared_runtime


def test_initial_traits_are_the_settings_and_top_feature(e):
    w = e.at(k=4, separation="kl", label="mid").widget()
    assert (w.k, w.separation, w.label, w.feature) == (4, "kl", "mid", "signal")
    assert (w.output, w.given, w.row) == ("proba", (), None)


def test_traits_are_normalized_and_synced_as_indices(e):
    w = e.widget()
    w.separation, w.label, w.feature, w.given, w.k = " KL", "top ", " noise", "signal", np.int8(3)
    assert (w.separation, w.label, w.feature, w.given) == ("kl", "top", "noise", ("signal",))
    assert {"k": 3, "label": 2, "feature": 0, "given": [1]}.items() <= w._state.items()
    expected = e.at(k=3, separation="kl", label="top", given="signal")
    assert w.explanation.scores().equals(expected.scores())


def test_a_change_on_the_page_notifies_each_trait_once(e):
    w, changes = e.widget(), []
    w.observe(lambda change: changes.append((change.name, change.new)), ["k", "label", "feature"])
    w.set_state({"_state": w._state | {"k": 5, "label": 0}})
    assert changes == [("k", 5), ("label", "low")]


def test_two_explorers_can_be_linked(e):
    first_explorer, second_explorer = e.widget(), e.widget()
    ipywidgets.link((first_explorer, "feature"), (second_explorer, "feature"))
    second_explorer.set_state({"_state": second_explorer._state | {"feature": 0}})
    assert (first_explorer.feature, first_explorer._state["feature"]) == ("noise", 0)


@pytest.mark.parametrize(
    ("trait", "value"),
    [("k", 0), ("separation", "l3"), ("label", "x"), ("feature", "x"), ("row", 400), ("output", 1)],
)
def test_invalid_value_raises_with_trait_name_and_changes_nothing(e, trait, value):
    w = e.widget()
    before = dict(w._state), getattr(w, trait)
    with pytest.raises(ValueError, match=trait):
        setattr(w, trait, value)
    assert (w._state, getattr(w, trait)) == before


def test_custom_separation_becomes_an_option_and_replaces_the_previous(e):
    w = e.widget()
    for power in (1, 3):

        def custom_separation(p, q, power=power):
            return (abs(p - q) ** power).sum(axis=-1)

        w.separation = custom_separation
        w.separation = "l2"
        w.set_state({"_state": w._state | {"separation": "custom"}})
        assert w.separation is custom_separation
        assert w._page["controls"][1]["options"][-1]["text"] == "custom_separation"
        expected = e.at(separation=custom_separation).scores()["data"]
        assert get_figure_data(request_panel(w, "ranking"))["xi"][:3] == pytest.approx(
            expected.tolist(), abs=1e-4
        )


def test_several_given_features_become_an_option(e):
    w = e.widget()
    w.given = ["signal", "noise"]
    assert w._page["controls"][-1]["options"][-1]["text"] == "noise, signal"


def test_explorer_prints_text_outside_a_notebook(e, capsys):
    e.widget()._ipython_display_()
    assert capsys.readouterr().out == f"{e!r}\n"


def test_a_closed_explorer_shows_as_text(e, capsys, monkeypatch):
    monkeypatch.setattr("xi_widgets.widgets.explorer.get_ipython", lambda: Mock(spec=["kernel"]))
    w = e.widget()
    w.close()
    w._ipython_display_()
    assert capsys.readouterr().out == f"{e!r}\n"


def test_the_runtime_is_shared_until_it_is_closed(e):
    first = e.widget()._runtime
    assert e.widget()._runtime == first
    get_shared_runtime().close()
    assert e.widget()._runtime["reference"] != first["reference"]
