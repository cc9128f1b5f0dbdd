"""Buckets of dependent rows, and the covariance of sums over them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal, stats

from xi_widgets.core.counting.targets import ClassificationTargets, RegressionTargets
from xi_widgets.core.dependence import INDEPENDENT, Dependence, DependenceKind
from xi_widgets.core.stats.robust_covariance import estimate_sum_covariance

CLUSTERS, SERIAL = DependenceKind.CLUSTERS, DependenceKind.SERIAL


def test_serial_buckets_are_consecutive_blocks_that_keep_ties_together():
    times = np.random.default_rng(0).permutation(np.arange(640) // 2)
    np.testing.assert_array_equal(Dependence.from_values(SERIAL, times).buckets, times // 10)


@pytest.mark.parametrize(
    "targets",
    [
        ClassificationTargets.from_arrays(2, np.arange(640) % 2, None, None, None),
        RegressionTargets.from_arrays(np.arange(640.0), None, None),
    ],
)
def test_targets_carry_dependence_through_row_selection(targets):
    targets = replace(targets, dependence=Dependence.from_values(SERIAL, np.arange(640)))
    first, second = np.split(np.arange(640), 2)
    np.testing.assert_array_equal(targets.take_rows(second).dependence.buckets, first // 10)
    joined = targets.take_encoded_rows(first).append_rows([targets.take_encoded_rows(second)])
    np.testing.assert_array_equal(joined.dependence.buckets, np.arange(640) // 20)


def test_covariance_of_independent_rows_is_the_sample_covariance():
    rng = np.random.default_rng(0)
    values, cells = rng.normal(size=(50, 3)), rng.integers(0, 2, 50)
    result = estimate_sum_covariance(values, INDEPENDENT, cells, 3)
    for cell in range(2):
        rows = values[cells == cell]
        np.testing.assert_allclose(result.covariance[cell], len(rows) * np.cov(rows.T))
        assert result.degrees_of_freedom[cell] == len(rows) - 1
    assert result.degrees_of_freedom[2] == 0


def test_covariance_of_equal_clusters_is_that_of_their_sums():
    values = np.random.default_rng(0).normal(size=(20, 5, 2))
    dependence = Dependence.from_values(CLUSTERS, np.arange(100) // 5)
    result = estimate_sum_covariance(values.reshape(100, 2), dependence)
    np.testing.assert_allclose(result.covariance[0], 20 * np.cov(values.sum(axis=1).T))
    assert result.degrees_of_freedom[0] == pytest.approx(19)


def test_one_cluster_has_no_degrees_of_freedom():
    dependence = Dependence.from_values(CLUSTERS, np.zeros(9))
    assert estimate_sum_covariance(np.arange(9.0)[:, None], dependence).degrees_of_freedom == 0


@pytest.mark.parametrize("kind", [CLUSTERS, SERIAL])
def test_t_interval_for_a_sum_covers(kind):
    rng = np.random.default_rng(0)
    if kind is CLUSTERS:
        codes = np.repeat(np.arange(100), np.ceil(rng.lognormal(1, 1.3, 100)).astype(int))
        samples = rng.normal(size=(100, 400))[codes]
    else:
        codes = np.arange(2000)
        samples = signal.lfilter([1], [1, -0.98], rng.normal(size=(2300, 400)), axis=0)[300:]
    result = estimate_sum_covariance(samples, Dependence.from_values(kind, codes))
    margins = stats.t.ppf(0.975, result.degrees_of_freedom) * np.diag(result.covariance[0]) ** 0.5
    assert 0.9 <= np.mean(np.abs(result.sums[0]) <= margins) <= 0.995
