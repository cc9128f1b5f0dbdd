"""What significance, intervals, curves and the bootstrap have in common."""

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests.simulations import SimulationConfig
from xi_widgets.charts.display import to_svg

NAME = 'a.b["ü"] <c>'
RESULTS = {
    "significance": lambda e: e.significance(),
    "intervals": lambda e: e.intervals(),
    "k_curve": lambda e: e.k_curve(),
    "n_curve": lambda e: e.n_curve(),
    "bootstrap": lambda e: e.bootstrap(50),
}
each_result = pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)


def make_arguments(config):
    sample = config.sample(np.random.default_rng(0))
    return sample | {"X": sample["X"][["strong", "site"]].set_axis([NAME, 7], axis=1)}


def get_frame(result):
    return pd.DataFrame(getattr(result, "replicates", result))


@each_result
@pytest.mark.parametrize(("left_out", "source"), [("predictions", "data"), ("y", "model")])
def test_an_absent_source_has_no_part(result, left_out, source):
    frame = get_frame(
        result(xw.explain(**make_arguments(SimulationConfig(100)) | {left_out: None}))
    )
    named = frame["source"] if "source" in frame else frame.columns.str.split("_").str[0]
    assert set(named) == {source}


@each_result
def test_results_repeat(result):
    first, second = (
        result(xw.explain(**make_arguments(SimulationConfig(100)), rng=5)) for _ in range(2)
    )
    pd.testing.assert_frame_equal(get_frame(first), get_frame(second))


@each_result
def test_charts_show_names_as_they_are(result):
    chart = result(xw.explain(**make_arguments(SimulationConfig(100)))).chart()
    assert "layer" in str(chart.to_dict())
    svg = to_svg(chart)
    assert '>a.b["ü"] &lt;c&gt;<' in svg
    assert ">7<" in svg


@each_result
@pytest.mark.parametrize(
    "case",
    [
        {"X": [[0.5], [1.5]], "y": [0, 1]},
        {"X": np.arange(40.0)[:, None], "y": np.arange(40) == 3, "separation": "kl"},
        {"X": np.arange(40.0)[:, None], "y": np.arange(40) % 2, "predictions": np.full(40, 0.3)},
        {"X": np.arange(40.0)[:, None], "y": np.arange(40) % 2, "predictions": np.zeros(40, int)},
        {"X": np.arange(40.0)[:, None], "y": np.arange(40) / 3, "predictions": np.ones(40)},
        make_arguments(SimulationConfig(40, None, weighted=True)) | {"output": "label", "k": 1},
    ],
    ids=["two rows", "one of a class", "flat proba", "flat labels", "flat regressor", "one cell"],
)
def test_degenerate_samples_give_finite_numbers(result, case):
    numbers = get_frame(result(xw.explain(**case))).select_dtypes("number")
    assert np.isfinite(numbers.drop(columns=["gap_p", "gap_q"], errors="ignore")).all(axis=None)
