"""Coverage and false alarms of `compute_metrics`. `benchmarks/metric_coverage.py` has more runs."""

import numpy as np
import pytest
from scipy.stats import skew

from tests.metric_simulation import CLUSTER_SIZE, Scenario, simulate
from xi_widgets.core.dependence import INDEPENDENT, Dependence
from xi_widgets.core.stats.metric_estimates import estimate_from_sums, sum_terms
from xi_widgets.core.stats.metric_intervals import compute_interval
from xi_widgets.core.stats.metrics import BIAS, FALSE_POSITIVE_RATE, R2, RMSE, MetricInputs
from xi_widgets.core.task import CLASSIFICATION, REGRESSION


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("binary", 300, is_weighted=True),
        Scenario("binary", 1000, "clusters"),
        Scenario("normal", 2000, "serial"),
    ],
    ids=repr,
)
def test_intervals_cover_and_equal_groups_are_not_flagged(scenario):
    coverage, alarm_rate = simulate(scenario, run_count=25, population_row_count=100_000)
    assert (coverage.mean() >= 0.92).all()
    assert alarm_rate <= 0.08


@pytest.mark.parametrize(("metric", "row_count"), [(RMSE, 50), (R2, 5)], ids=["rmse", "r2"])
def test_small_samples_of_heavy_tailed_errors_are_covered(metric, row_count):
    run_count, rng = 4000, np.random.default_rng(0)
    predictions = rng.normal(size=run_count * row_count)
    inputs = MetricInputs(
        REGRESSION, predictions + rng.standard_t(5, len(predictions)), predictions
    )
    sums = sum_terms(metric, inputs, INDEPENDENT, np.arange(run_count).repeat(row_count), run_count)
    runs, overall = (
        estimate_from_sums(metric, s, INDEPENDENT.kind) for s in (sums, sums.sum_sets())
    )
    interval, truth = compute_interval(metric, runs, overall), metric.transform(overall.value)
    assert np.mean((interval.low <= truth) & (truth <= interval.high)) >= 0.94


def test_rare_errors_in_few_clusters_are_covered():
    run_count, row_count = 400, 1000
    scenario = Scenario("rare", run_count * row_count, "clusters")
    y, proba, _ = scenario.draw_predictions(np.random.default_rng(0))
    inputs = MetricInputs(CLASSIFICATION, y, proba > 0.5, class_count=2, label=1)
    runs, row_indices = np.divmod(np.arange(len(y)), row_count)
    dependence = Dependence.from_cluster_codes(row_indices // CLUSTER_SIZE)
    metric = FALSE_POSITIVE_RATE
    sums = sum_terms(metric, inputs, dependence, runs, run_count)
    each, overall = (
        estimate_from_sums(metric, s, dependence.kind) for s in (sums, sums.sum_sets())
    )
    interval = compute_interval(metric, each, overall)
    assert np.mean((interval.low <= overall.value) & (overall.value <= interval.high)) >= 0.94


@pytest.mark.parametrize(
    ("metric", "row_count"), [(RMSE, 50), (BIAS, 5), (BIAS, 50)], ids=["rmse", "bias-5", "bias-50"]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_small_samples_of_lognormal_errors_are_covered(metric, row_count, sign):
    run_count, rng = 10_000, np.random.default_rng(1)
    errors = sign * rng.lognormal(0, 0.6, run_count * row_count)
    inputs = MetricInputs(REGRESSION, np.full(len(errors), errors.mean()), errors)
    sums = sum_terms(metric, inputs, INDEPENDENT, np.arange(run_count).repeat(row_count), run_count)
    runs, overall = (
        estimate_from_sums(metric, s, INDEPENDENT.kind) for s in (sums, sums.sum_sets())
    )
    terms = metric.compute_terms(inputs)[0].reshape(run_count, row_count)
    np.testing.assert_allclose(runs.skewness, skew(terms, axis=1) / row_count**0.5, atol=1e-6)
    interval, truth = compute_interval(metric, runs, overall), metric.transform(overall.value)
    assert np.mean((interval.low <= truth) & (truth <= interval.high)) >= 0.92
