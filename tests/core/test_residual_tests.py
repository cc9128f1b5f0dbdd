import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import chi2

from tests.faulty_models import sample_classes
from xi_widgets.core.counting.targets import ClassificationTargets, RegressionTargets
from xi_widgets.core.stats.calibration import Forecasts, Recalibration, TargetScaler
from xi_widgets.core.stats.residual_tests import (
    CellResiduals,
    MergedCells,
    combine_p_values,
    find_worst_run,
)
from xi_widgets.utils.arrays import compute_offsets, expand_offsets


@pytest.mark.parametrize("seed", range(5))
def test_pools_join_only_small_cells_of_one_feature(seed):
    rng = np.random.default_rng(seed)
    offsets = compute_offsets(rng.integers(1, 30, 40))
    rows = rng.integers(1, 14, offsets[-1])
    merged_cells = MergedCells.from_row_counts(rows, offsets)
    pooled = merged_cells.merge_row_counts(rows)
    assert np.array_equal(
        expand_offsets(merged_cells.offsets)[merged_cells.merged_index], expand_offsets(offsets)
    )
    assert np.array_equal(pooled[merged_cells.merged_index][rows >= 10], rows[rows >= 10])
    for feature in range(40):
        feature_slice = rows[offsets[feature] : offsets[feature + 1]]
        min_row_count = pooled[
            merged_cells.offsets[feature] : merged_cells.offsets[feature + 1]
        ].min()
        assert min_row_count >= 10 or min_row_count == feature_slice[feature_slice < 10].sum() > 0


def test_cochrans_q_matches_its_formula_feature_by_feature():
    rng = np.random.default_rng(0)
    offsets = np.array([0, 4, 5, 12])
    weight, variance = rng.uniform(10, 50, (12, 1)), rng.uniform(5, 20, (12, 3))
    total = rng.normal(0, 4, (12, 3))
    p_values = CellResiduals(offsets, weight, total, variance).compute_p_values()
    assert (p_values[1] == 1).all()
    for feature, cells in ((0, slice(0, 4)), (2, slice(5, 12))):
        for column in range(3):
            means = total[cells, column] / weight[cells, 0]
            precision = weight[cells, 0] ** 2 / variance[cells, column]
            q = (precision * (means - np.average(means, weights=precision)) ** 2).sum()
            assert p_values[feature, column] == pytest.approx(chi2.sf(q, len(means) - 1))


def test_a_gaps_size_is_the_variance_of_the_true_cell_means():
    rng = np.random.default_rng(0)
    means = np.tile([-0.1, 0.1], 5 * 2000)[:, None]
    weight = np.full_like(means, 50)
    total = weight * means + rng.normal(0, np.sqrt(50), means.shape)
    sizes = CellResiduals(np.arange(0, 20_001, 10), weight, total, weight).compute_effect_sizes()
    assert sizes.mean() == pytest.approx(0.01, abs=0.001)


def test_simes():
    assert combine_p_values(np.array([[0.5, 0.01, 0.012], [1, 1, 1]])) == pytest.approx([0.018, 1])


def test_the_worst_run_joins_only_ordered_cells():
    total, weight = np.array([-9.0, 0, 10, 12, 11]), np.full(5, 100.0)
    assert find_worst_run(total, weight) == (2, 4)
    assert find_worst_run(total, weight, ordered_count=4) == (2, 3)
    assert find_worst_run(total, weight, ordered_count=0) == (3, 3)


@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (1, 2), (4, 0), (0.2, -1), (-1, 0)])
def test_recalibration_recovers_the_true_probabilities(slope, shift):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    y_true = softmax(logits, axis=1)
    miscalibrated = softmax(slope * logits + shift * np.arange(3), axis=1)
    raw = Forecasts.from_targets(
        ClassificationTargets.from_arrays(3, sample_classes(rng, y_true), None, miscalibrated, None)
    )
    assert np.abs(Recalibration.fit(raw)(raw).expected - y_true.T).mean() < 0.015


def test_recalibration_straightens_a_monotone_curve_and_leaves_a_u():
    x = np.random.default_rng(0).uniform(-2, 2, 5000)

    def left_over(value):
        raw = Forecasts.from_targets(RegressionTargets.from_arrays(value, x, None))
        return Recalibration.fit(raw)(raw).residuals.var() / value.var()

    assert left_over(expit(4 * x)) < 0.01
    assert left_over(x**2) > 0.5


def test_limits_clip_only_outliers():
    value = np.random.default_rng(0).normal(size=1000)
    scale = TargetScaler.from_targets(
        RegressionTargets.from_arrays(np.append(value, 1e15), None, None)
    )
    np.testing.assert_array_equal(scale(value) * scale.unit, value)
    assert value.max() < scale(np.array([1e15]))[0] * scale.unit < 100
