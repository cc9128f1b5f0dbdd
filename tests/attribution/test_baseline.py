import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

import xi_widgets as xw
from tests.attribution import definitions
from xi_widgets.core.attribution import batches
from xi_widgets.utils import progress, tuning


def make_problem(feature_count, row_count, seed=0):
    x, baseline = np.random.default_rng(seed).normal(size=(2, row_count, feature_count))
    return definitions.make_random_function(feature_count, seed), x, baseline


@pytest.mark.parametrize(("feature_count", "row_count"), [(1, 3), (2, 9), (7, 3)])
def test_exact_values_equal_enumeration(feature_count, row_count):
    f, x, baseline = make_problem(feature_count, row_count)
    result = xw.baseline_shapley(f, x, baseline)
    expected = [
        definitions.compute_baseline_shapley(f, *pair) for pair in zip(x, baseline, strict=True)
    ]
    assert (result.method, result.stderr) == ("exact", None)
    assert_allclose(result.values, expected, atol=1e-12)
    assert_allclose(result.values.sum(axis=1) + result.base, f(x))


def test_sampled_values_lie_within_their_standard_errors():
    f, x, baseline = make_problem(9, 60)
    exact = xw.baseline_shapley(f, x, baseline).values
    sampled = xw.baseline_shapley(f, x, baseline, method="sampled")
    errors = ((sampled.values - exact) / sampled.stderr).abs().to_numpy()
    assert np.mean(errors < 1) == pytest.approx(0.683, abs=0.06)
    assert np.mean(errors < 1.96) == pytest.approx(0.95, abs=0.03)
    assert_allclose(sampled.values.sum(axis=1), exact.sum(axis=1), atol=1e-12)


def test_many_features_are_sampled_and_unchanged_features_have_zero_value():
    slopes, x = np.arange(60.0), np.zeros((3, 60))
    x[0, 5:20], x[1, 40] = 2, -1
    result = xw.baseline_shapley(lambda rows: rows @ slopes, x, 0)
    assert result.method == "sampled"
    assert_allclose(result.values, x * slopes, atol=1e-9)
    assert not xw.baseline_shapley(lambda rows: rows @ slopes, x[2], 0).values.any(axis=None)
    assert xw.baseline_shapley(np.ones(14).__rmatmul__, np.ones(14), 0).method == "exact"


def test_anchored_terms_follow_their_definition_and_give_shapley_values():
    f, (x,), (baseline,) = make_problem(5, 1)
    terms = xw.anchored_decomposition(f, x, baseline).values

    def evaluate_coalition(v):
        return f(np.where(np.isin(range(5), v), x, baseline)[None])[0]

    for u in definitions.list_subsets(range(5)):
        expected = sum(
            (-1) ** (len(u) - len(v)) * evaluate_coalition(v) for v in definitions.list_subsets(u)
        )
        assert terms[tuple(f"x{j}" for j in u)] == pytest.approx(expected, abs=1e-12)
    assert terms.sum() == pytest.approx(f(x[None])[0])
    shapley_values = [sum(t / len(u) for u, t in terms.items() if f"x{j}" in u) for j in range(5)]
    assert_allclose(xw.baseline_shapley(f, x, baseline).values.iloc[0], shapley_values)


@pytest.mark.parametrize("seed", range(4))
def test_areas_are_sums_of_anchored_terms(seed):
    f, (x,), (baseline,) = make_problem(6, 1, seed)
    attribution = np.random.default_rng(seed).permutation(6)
    step = {f"x{j}": 6 - attribution[j] for j in range(6)}
    terms = xw.anchored_decomposition(f, x, baseline).values
    result = xw.insertion_deletion(f, x, baseline, attribution)
    last = np.array([max((step[name] for name in u), default=0) for u in terms.index])
    first = np.array([min((step[name] for name in u), default=7) for u in terms.index])
    assert result.insertion.sum() == pytest.approx((7 - last) @ terms)
    assert result.deletion.sum() == pytest.approx(first @ terms)
    assert result.insertion_abc == pytest.approx((3.5 - last[1:]) @ terms.iloc[1:] / 6)
    assert result.deletion_abc == pytest.approx((3.5 - first[1:]) @ terms.iloc[1:] / 6)


def test_curves_of_a_linear_function():
    result = xw.insertion_deletion(lambda X: 3 * X[:, 0] + X[:, 1], [1, 1], [0, 0], [3, 1])
    assert result.insertion.tolist() == [0, 3, 4]
    assert result.deletion.tolist() == [4, 1, 0]
    assert (result.insertion_abc, result.deletion_abc) == (0.5, 0.5)


def test_an_arrays_features_are_matched_by_their_default_names():
    result = xw.insertion_deletion(lambda X: X.sum(axis=1), [1, 2], 0, {"x1": 1, "x0": 5})
    assert result.insertion.tolist() == [0, 1, 3]


def test_many_rows_give_one_curve_each_and_attributions_are_aligned():
    f, x, baseline = make_problem(4, 6)
    x = pd.DataFrame(x, index=list("uvwxyz"), columns=list("abcd"))
    attribution = xw.baseline_shapley(f, x, baseline)
    result = xw.insertion_deletion(f, x, baseline, attribution)
    single_row_result = xw.insertion_deletion(
        f, x.loc["w"], baseline[2], attribution.values.loc["w"][::-1]
    )
    assert_allclose(result.deletion.loc["w"], single_row_result.deletion)
    assert result.insertion_abc["w"] == pytest.approx(single_row_result.insertion_abc)
    values = attribution.values
    for equivalent_input in (
        values.iloc[::-1, ::-1],
        values.to_numpy(),
        pd.DataFrame(values.to_numpy()),
    ):
        assert_allclose(
            xw.insertion_deletion(f, x, baseline, equivalent_input).insertion, result.insertion
        )
    areas = result.deletion_abc
    assert_allclose(result.summary().loc["deletion"], [areas.mean(), areas.std() / np.sqrt(6)])
    with pytest.raises(ValueError, match="indexed differently"):
        xw.insertion_deletion(f, x, baseline, values.set_axis(list("abcdef")))


@pytest.mark.parametrize(
    ("attribution", "message"),
    [([1, 2, 3], "3 features"), ([1, np.nan], "NaN"), (np.ones((3, 2)), "3 rows")],
)
def test_invalid_attribution_is_rejected(attribution, message):
    with pytest.raises(ValueError, match=f"attribution.*{message}"):
        xw.insertion_deletion(lambda X: X[:, 0], [1, 1], [0, 0], attribution)


def test_integrated_gradients_sum_to_change_in_smooth_function():
    f, x, baseline = make_problem(8, 5)
    result = xw.integrated_gradients(f, 10 * x, baseline)
    assert_allclose(result.values.sum(axis=1), f(10 * x) - f(baseline), atol=1e-6)


def test_integrated_gradients_accept_integer_columns_and_any_scale():
    x = pd.DataFrame({"n": [3], "tiny": [2e-9], "flag": [True]})

    def compute_gradient(X):
        return pd.DataFrame({"flag": 1.0, "tiny": 1e9 * X["n"] ** 2, "n": 2e9 * X["n"] * X["tiny"]})

    for gradient_option in (None, compute_gradient):
        result = xw.integrated_gradients(
            lambda X: 1e9 * X["n"] ** 2 * X["tiny"] + X["flag"], x, 0, gradient=gradient_option
        )
        assert_allclose(result.values.iloc[0], [12, 6, 1], rtol=1e-8)


def test_finite_differences_stay_between_baseline_and_target():
    result = xw.integrated_gradients(lambda X: X[:, 0] ** 1.5 + np.sqrt(X[:, 1]), [4, 0], [0, 0])
    assert_allclose(result.values.iloc[0], [8, 0], atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_integrated_gradients_accept_relu_and_reject_discontinuities():
    f, x, _ = make_problem(4, 200)
    network = MLPRegressor(max_iter=30, random_state=0).fit(x, f(x))
    result = xw.integrated_gradients(network, x[:10], 0)
    assert_allclose(result.values.sum(axis=1) + result.base, network.predict(x[:10]), atol=2e-3)
    with pytest.raises(ValueError, match=r"jumps.*baseline_shapley"):
        xw.integrated_gradients(DecisionTreeRegressor().fit(x, f(x)), x[0], x[1])


def test_integrated_gradients_reject_text_nan_and_wrong_gradient_shape():
    with pytest.raises(TypeError, match=r"'city'.*baseline_shapley"):
        xw.integrated_gradients(len, {"age": 1, "city": "a"}, {"age": 2, "city": "b"})
    with pytest.raises(ValueError, match=r"baseline has missing.*'x1'"):
        xw.integrated_gradients(len, [1, 2], [0, np.nan])
    with pytest.raises(ValueError, match="gradient returned shape"):
        xw.integrated_gradients(lambda X: X[:, 0], [1, 2], 0, gradient=lambda X: X[:, 0])


def test_exact_methods_reject_too_many_features_before_calling_f():
    with pytest.raises(ValueError, match="method='sampled'"):
        xw.baseline_shapley(pytest.fail, np.ones(21), 0, method="exact")
    with pytest.raises(ValueError, match="baseline_shapley"):
        xw.anchored_decomposition(pytest.fail, np.ones(21), 0)


MEASURES = {
    "exact": lambda f, x, b: xw.baseline_shapley(f, x, b).values,
    "gradients": lambda f, x, b: xw.integrated_gradients(f, x, b).values,
    "curves": lambda f, x, b: xw.insertion_deletion(f, x, b, x).deletion,
    "sobol": lambda f, x, b: xw.sobol(f, x, n=256, pairs=True).pairs,
}


@pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)
def test_batch_size_is_bounded_and_does_not_affect_results(measure, monkeypatch):
    f, x, baseline = make_problem(6, 4)
    batch_sizes = []

    def record_batch_size(rows):
        batch_sizes.append(len(rows))
        return f(rows)

    expected = measure(record_batch_size, x, baseline)
    assert len(batch_sizes) <= 4
    batch_sizes.clear()
    monkeypatch.setattr(batches, "_TARGET_BATCH_VALUES", 30)
    monkeypatch.setattr(batches, "_MIN_BATCH_ROWS", 1)
    assert_allclose(measure(record_batch_size, x, baseline), expected, atol=1e-9)
    assert max(batch_sizes) <= 5


def test_long_runs_report_progress_and_stop_when_interrupted(monkeypatch):
    monkeypatch.setattr(progress, "PROGRESS_DELAY_SECONDS", 0)
    calls = []

    def raise_interrupt(description, done, total):
        if done == 2:
            raise KeyboardInterrupt(description)

    def f(rows):
        calls.append(len(rows))
        return rows[:, 0]

    with (
        progress.redirect_progress(raise_interrupt),
        pytest.raises(KeyboardInterrupt, match="Shapley"),
    ):
        xw.baseline_shapley(f, np.ones((1000, 14)), 0)
    assert len(calls) == 2


def test_columnwise_and_rowwise_hybrids_give_equal_values(monkeypatch):
    f, x, baseline = make_problem(3, 20)
    expected = xw.baseline_shapley(f, x, baseline).values
    monkeypatch.setattr(tuning, "MAX_COLUMNWISE_HYBRID_FEATURES", 0)
    assert_allclose(xw.baseline_shapley(f, x, baseline).values, expected, atol=1e-12)
