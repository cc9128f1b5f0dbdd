import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits, load_iris
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import xi_widgets as xw
from tests.backends import memory_only
from tests.faulty_models import (
    EFFECTS,
    FAULTS,
    TASKS,
    get_finding_keys,
    make_faulty_explanation,
    sample_features,
)
from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.core.counting.targets import get_probabilities, get_true_labels
from xi_widgets.core.stats.accuracy import compute_accuracy_terms
from xi_widgets.results.gap import compute_gap_p_values, get_residual_statistics

pytestmark = pytest.mark.usefixtures("backend")

MISCALIBRATED = {("miscalibrated", None)}
TRAINING_ROWS = {("training_rows", None)}


def sample_logistic_data(row_count, effects=EFFECTS, shift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = sample_features(rng, row_count)
    return X, (rng.random(row_count) < expit(X @ effects + shift)).astype(int)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("fault", FAULTS)
def test_fault_gives_exactly_the_expected_findings(fault, task):
    assert get_finding_keys(make_faulty_explanation(fault, task)) == FAULTS[fault][1]


@pytest.mark.parametrize("fault", ["true", "dropped", "invented"])
def test_correlated_features_are_not_reported(fault):
    assert get_finding_keys(make_faulty_explanation(fault, correlation=0.5)) == FAULTS[fault][1]


def test_findings_are_independent_of_settings():
    explanation = make_faulty_explanation("shifted and dropped", "four classes")
    all_settings = [{"k": 1}, {"k": 50}, {"separation": "kl"}, {"output": "label", "label": 3}]
    for settings in all_settings:
        fresh = make_faulty_explanation("shifted and dropped", "four classes", **settings)
        assert fresh.findings().equals(explanation.findings())
    assert get_finding_keys(explanation.at(k=10_000)) == {
        *get_finding_keys(explanation),
        ("too_few_rows", None),
    }


def test_message_reports_cell_range_and_observed_rate():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, 5000)
    y = np.where(rng.random(5000) < np.where(age >= 60, 0.4, 0.1), "yes", "no")
    frame = xw.explain(pd.DataFrame({"age": age}), y, predictions=np.full(5000, 0.16)).findings()
    pattern = r"Where 'age' is (\d+) or more \(([\d,]+) rows\), (\d+)% are 'yes' and the model "
    assert frame["kind"].tolist() == ["missed", "no_better_than_baseline"]
    start, row_count, share = re.match(pattern + "expects 16%", frame["message"][0]).groups()
    assert abs(int(start) - 60) <= 1
    assert int(row_count.replace(",", "")) == (age >= int(start)).sum()
    assert int(share) == round(100 * (y[age >= int(start)] == "yes").mean())


def test_model_of_one_spurious_feature_is_overused():
    X, y = sample_logistic_data(4000, effects=np.zeros(8))
    assert get_finding_keys(xw.explain(X, y, predictions=expit(0.7 * X[:, 4]))) == {
        ("overused", "x4"),
        ("no_better_than_baseline", None),
    }


def test_predicted_labels_report_no_feature():
    X, y = sample_logistic_data(4000)
    labels = (X @ EFFECTS > 0).astype(int)
    assert get_finding_keys(xw.explain(X, y, predictions=labels)) == set()
    assert get_finding_keys(xw.explain(X, y, predictions=np.eye(2)[labels])) == MISCALIBRATED


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(class_weight="balanced"), RandomForestClassifier(5, random_state=0)],
)
def test_miscalibrated_estimator_reports_no_feature(model):
    model.fit(*sample_logistic_data(4000, shift=-2, seed=1))
    assert (
        get_finding_keys(xw.explain(*sample_logistic_data(4000, shift=-2), model)) == MISCALIBRATED
    )


@pytest.mark.parametrize("seed", range(8))
def test_small_forest_reports_no_attenuated_feature(seed):
    forest = RandomForestClassifier(5, random_state=0).fit(
        *sample_logistic_data(2000, seed=100 + seed)
    )
    assert (
        get_finding_keys(xw.explain(*sample_logistic_data(2000, seed=seed), forest))
        == MISCALIBRATED
    )


def test_significant_but_small_gap_is_minor():
    X, y = sample_logistic_data(100_000)
    explanation = xw.explain(X, y, predictions=expit(X @ EFFECTS + 0.12 * X[:, 4]))
    assert compute_gap_p_values(explanation._context)[4] < 1e-10
    assert get_finding_keys(explanation) == {("minor_gap", "x4")}


def test_target_outlier_does_not_mask_missed_feature():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = np.append(1e15, (X[:, 0] + X[:, 1] + rng.normal(size=1000))[1:])
    assert get_finding_keys(xw.explain(X, y, predictions=X[:, 0])) == {("missed", "x1")}


def test_exact_regressor_has_no_finding_after_rounding():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    y = X.sum(axis=1)
    assert get_finding_keys(xw.explain(X, y, predictions=y)) == set()
    assert get_finding_keys(xw.explain(X, y, predictions=y.astype(np.float32))) == set()


@pytest.mark.parametrize("estimator_class", [RandomForestClassifier, RandomForestRegressor])
def test_forest_reports_training_rows_but_not_held_out_rows(estimator_class):
    X, y = sample_logistic_data(2000)
    if estimator_class is RandomForestRegressor:
        y = X @ EFFECTS + 2 * np.random.default_rng(1).normal(size=2000)
    forest = estimator_class(30, random_state=0).fit(X[:1000], y[:1000])
    predict = getattr(forest, "predict_proba", forest.predict)
    assert get_finding_keys(xw.explain(X[:1000], y[:1000], forest)) == TRAINING_ROWS
    assert (
        get_finding_keys(xw.explain(X[:1000], y[:1000], predictions=predict(X[:1000])))
        == TRAINING_ROWS
    )
    assert not get_finding_keys(xw.explain(X[1000:], y[1000:], forest)) & TRAINING_ROWS
    assert (
        not get_finding_keys(xw.explain(X[1000:], y[1000:], predictions=predict(X[1000:])))
        & TRAINING_ROWS
    )


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_separable_held_out_rows_are_not_training_rows(load):
    train, test, y_train, y_test = train_test_split(
        *load(return_X_y=True), test_size=0.5, random_state=0
    )
    forest = RandomForestClassifier(30, random_state=0).fit(train, y_train)
    for model in (forest, forest.predict_proba, lambda X: forest.predict_proba(X)):
        assert not get_finding_keys(xw.explain(test, y_test, model)) & TRAINING_ROWS


def test_model_using_leak_reports_only_leak():
    X, y = sample_logistic_data(2000)
    X = np.column_stack([X, y + 0.1 * np.random.default_rng(1).normal(size=2000)])
    forest = RandomForestClassifier(30, random_state=0).fit(X[:1000], y[:1000])
    assert get_finding_keys(xw.explain(X[1000:], y[1000:], forest)) == {("leak", "x8")}


def test_adult_with_and_without_a_feature(data_dir):
    frame = pd.read_csv(data_dir / "adult.data", skipinitialspace=True)
    y = frame.pop("Salary")
    X = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
    train, test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)

    def found_without(columns):
        model = HistGradientBoostingClassifier(max_iter=40, random_state=0)
        model.fit(train.drop(columns=columns), y_train)
        proba = model.predict_proba(test.drop(columns=columns))
        return get_finding_keys(xw.explain(test, y_test, predictions=proba))

    assert found_without([]) == set()
    assert found_without(["capital-gain"]) == {("missed", "capital-gain")}


class AggregateOnlyBackend(MemoryBackend):
    """Provides only the tables of `counted` statistics, and no rows, like the Dask backend."""

    has_rows = False
    counted = ()

    def get_table(self, k, statistic):
        assert statistic in self.counted
        return super().get_table(k, statistic)

    def compute_totals(self, statistic):
        assert statistic is compute_accuracy_terms
        return super().compute_totals(statistic)

    def get_row_sample(self, k):
        return MemoryBackend(self.blocks, self.targets).get_row_sample(k)

    get_cell_codes = get_column = take_rows = None


@pytest.mark.parametrize("task", ["two classes", "a number"])
@memory_only
def test_listed_statistics_suffice_without_rows(task):
    context = make_faulty_explanation("dropped and invented", task)._context
    backend = AggregateOnlyBackend(context.backend.blocks, context.targets)
    dataset = replace(context.dataset, backend=backend)
    backend.counted = (get_true_labels, get_probabilities, *get_residual_statistics(dataset))
    context = replace(context, dataset=dataset)
    assert get_finding_keys(xw.Explanation(context)) == FAULTS["dropped and invented"][1]
    assert compute_gap_p_values(context)[2] < 1e-10


@pytest.mark.parametrize("seed", range(5))
def test_spurious_feature_is_reported_when_correlated_with_main_effects(seed):
    rng = np.random.default_rng(seed)
    X = sample_features(rng, 4000, correlation=0.5)
    score = X[:, :4] @ [0.7, 1, -0.8, 0.5]
    y = rng.random(4000) < expit(score)
    assert ("overused", "x5") in get_finding_keys(
        xw.explain(X, y, predictions=expit(score + 0.7 * X[:, 5]))
    )


@pytest.mark.parametrize("unit", [1e-300, 1e-200, 1e200, 1e300])
def test_findings_are_invariant_to_target_unit(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y, predictions = 5 + X[:, 0] + X[:, 1] + rng.normal(size=1000), 5 + X[:, 0]
    unscaled, scaled = (xw.explain(X, u * y, predictions=u * predictions) for u in (1, unit))
    assert get_finding_keys(scaled) == get_finding_keys(unscaled) == {("missed", "x1")}
    np.testing.assert_allclose(scaled.significance()["gap_p"], unscaled.significance()["gap_p"])
    mean, scaled_mean = (
        float(re.search(r"averages (\S+)", e.findings()["message"].item())[1])
        for e in (unscaled, scaled)
    )
    assert scaled_mean / unit == pytest.approx(mean, abs=0.05)


def test_several_target_outliers_do_not_mask_missed_feature():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = np.append([9999] * 3, (X[:, 0] + X[:, 1] + rng.normal(size=1000))[3:])
    assert get_finding_keys(xw.explain(X, y, predictions=X[:, 0])) == {("missed", "x1")}


def test_heavy_tailed_target_has_low_false_positive_rate():
    def has_finding(rng):
        X = sample_features(rng, 4000)
        mean = np.exp(0.6 * X @ EFFECTS)
        y = mean * (rng.random(4000) < 0.04) * rng.exponential(25, 4000)
        return bool(get_finding_keys(xw.explain(X, y, predictions=mean)))

    assert sum(has_finding(np.random.default_rng(seed)) for seed in range(20)) <= 1


def test_amounts_on_the_wrong_scale_are_miscalibrated():
    rng = np.random.default_rng(0)
    X = sample_features(rng, 4000)
    mean = np.exp(0.4 * X @ EFFECTS)
    y = mean * rng.lognormal(-0.5, 1, 4000)
    for predictions in (0.6 * mean, 1.5 * mean, np.log1p(mean)):
        assert get_finding_keys(xw.explain(X, y, predictions=predictions)) == MISCALIBRATED


def test_only_underconfident_message_mentions_training_rows():
    underconfident, overconfident = (
        make_faulty_explanation(f).findings()["message"][0]
        for f in ("underconfident", "overconfident")
    )
    assert "If it was fitted on these rows" in underconfident
    assert "fitted on these rows" not in overconfident


@pytest.mark.parametrize("task", ["two classes", "a number"])
@pytest.mark.parametrize("seed", range(4))
def test_dominant_weight_reports_no_feature(task, seed):
    rng = np.random.default_rng(seed)
    X = sample_features(rng, 2000)
    score = X @ EFFECTS
    y = score + rng.logistic(size=2000)
    y, predictions = (y, score) if task == "a number" else (y > 0, expit(score))
    weights = np.append(1e5, np.ones(1999))
    frame = xw.explain(X, y, predictions=predictions, sample_weight=weights).findings()
    assert frame["kind"].tolist() == ["too_few_rows"]
    assert "weights" in frame["message"].item()
