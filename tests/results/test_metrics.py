"""The values of `compute_metrics`, its input checks, the header's metric and its finding."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn import metrics

import xi_widgets as xw
from tests.backends import configure_dask, split_into_partitions

RNG = np.random.default_rng(0)
ROW_COUNT = 600
X = pd.DataFrame(
    {
        "x": RNG.normal(size=ROW_COUNT).round(1),
        "site": RNG.choice(["a", "b", "c"], ROW_COUNT),
        "is_new": RNG.random(ROW_COUNT) < 0.5,
    }
)
WEIGHTS = RNG.lognormal(size=ROW_COUNT)
NOISE = RNG.logistic(size=ROW_COUNT)
TARGETS = {
    "binary": np.where(2 * X["x"] + NOISE > 1, "yes", "no"),
    "multiclass": np.digitize(2 * X["x"] + NOISE, [-1, 1]),
    "numeric": (1000 + 2 * X["x"] + NOISE).to_numpy(),
}
MODELS = {
    "binary": lambda rows: special.softmax(np.outer(rows["x"] - 0.45, [-1, 1]), axis=1),
    "multiclass": lambda rows: special.softmax(
        np.outer(rows["x"], [-1, 0, 1]) + np.array([0, 0.3, 0]), 1
    ),
    "numeric": lambda rows: 1000.2 + 2 * rows["x"].to_numpy(),
}


def explain_target(target="binary", **options):
    return xw.explain(X, TARGETS[target], MODELS[target], **options)


def compute_reference(y, output, weights, label=None, threshold=None):
    """Return the metrics as scikit-learn computes them."""
    options = {"sample_weight": weights}
    if output.ndim == 1:
        return {
            "mae": metrics.mean_absolute_error(y, output, **options),
            "rmse": metrics.root_mean_squared_error(y, output, **options),
            "r2": metrics.r2_score(y, output, **options),
            "bias": np.average(output - y, weights=weights),
        }
    codes = np.unique_inverse(y).inverse_indices
    is_binary = output.shape[1] == 2
    label = 1 if label is None and is_binary else label
    predicted = output.argmax(axis=1)
    if threshold is not None:
        predicted = np.where(output[:, label] >= threshold, label, 1 - label)
    auc_arguments = (codes, output) if label is None else (codes == label, output[:, label])
    values = {
        "accuracy": metrics.accuracy_score(codes, predicted, **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(codes, predicted, **options),
        "error_rate": metrics.zero_one_loss(codes, predicted, **options),
        "roc_auc": metrics.roc_auc_score(*auc_arguments, multi_class="ovr", **options),
        "log_loss": metrics.log_loss(codes, output, **options),
        "brier": metrics.brier_score_loss(codes, output, **options),
    }
    if label is None:
        return values
    is_positive, is_selected = codes == label, predicted == label
    return values | {
        "precision": metrics.precision_score(is_positive, is_selected, zero_division=0, **options),
        "recall": metrics.recall_score(is_positive, is_selected, **options),
        "false_positive_rate": metrics.recall_score(~is_positive, is_selected, **options),
        "selection_rate": np.average(is_selected, weights=weights),
    }


def assert_values(actual, expected):
    assert actual.to_dict() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    ("target", "label", "threshold"),
    [
        ("binary", None, None),
        ("binary", 0, 0.3),
        ("multiclass", None, None),
        ("multiclass", 1, None),
        ("numeric", None, None),
    ],
)
def test_values_equal_scikit_learn(target, label, threshold, weights):
    y, output = TARGETS[target], MODELS[target](X)
    e = explain_target(
        target, sample_weight=weights, label=None if label is None else np.unique(y)[label]
    )

    def compute_expected(mask):
        subset_weights = None if weights is None else weights[mask]
        return pd.Series(compute_reference(y[mask], output[mask], subset_weights, label, threshold))

    overall = e.compute_metrics(threshold=threshold)
    assert_values(overall["value"], compute_expected(slice(None)).to_dict())
    group = e.compute_metrics("site", threshold).xs("b")
    mask = (X["site"] == "b").to_numpy()
    assert_values(group["value"], compute_expected(mask).to_dict())
    assert_values(group["value"] - group["difference"], compute_expected(~mask).to_dict())
    assert (group["row_count"] == mask.sum()).all()


@pytest.mark.parametrize("target", TARGETS)
def test_baseline_is_the_best_constant_prediction(target):
    y = TARGETS[target]
    if target == "numeric":
        mean = np.full(ROW_COUNT, np.average(y, weights=WEIGHTS))
        expected = compute_reference(y, mean, WEIGHTS)
        expected["mae"] = min(np.average(np.abs(y - c), weights=WEIGHTS) for c in y)
    else:
        shares = pd.Series(WEIGHTS).groupby(y).sum().to_numpy() / WEIGHTS.sum()
        expected = compute_reference(y, np.tile(shares, (ROW_COUNT, 1)), WEIGHTS)
        expected |= {"precision": shares[1]} if target == "binary" else {}
    table = explain_target(target, sample_weight=WEIGHTS).compute_metrics()
    assert_values(table["baseline"], expected)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_regression_metrics_scale_with_the_target(scale):
    y, predictions = TARGETS["numeric"], MODELS["numeric"](X)
    e = xw.explain(X, y * scale, predictions=predictions * scale, task="regression")
    expected = explain_target("numeric").compute_metrics()
    unscaled = e.compute_metrics().div([scale, scale, 1, scale], axis=0)
    np.testing.assert_allclose(unscaled, expected)


def test_unweighted_proportion_has_the_exact_binomial_interval():
    accuracy = explain_target().compute_metrics().loc["accuracy"]
    expected = stats.binomtest(round(accuracy["value"] * ROW_COUNT), ROW_COUNT).proportion_ci()
    np.testing.assert_allclose(accuracy[["low", "high"]], expected)


def test_groups_are_names_intersections_or_values():
    e = explain_target()
    by_name = e.compute_metrics(by=["site", "is_new"])
    by_value = e.compute_metrics(by=(X["site"] + ", " + X["is_new"].astype(str)).to_numpy())
    pd.testing.assert_frame_equal(by_name.sort_index(), by_value.sort_index())
    assert len(by_name) == 6 * 10


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("row_count", [1, 3])
def test_tiny_group_without_errors_has_wide_intervals(target, row_count):
    y, output = TARGETS[target], MODELS[target](X)
    is_tiny = np.arange(ROW_COUNT) < row_count
    output[is_tiny] = (
        y[is_tiny] if target == "numeric" else y[is_tiny, None] == np.unique(y)[None, :]
    )
    e = xw.explain(X, y, predictions=output)
    tiny = e.compute_metrics(by=is_tiny).xs(True).dropna(subset="value")
    assert (tiny["high"] - tiny["low"] > 0.5).all()
    assert not (tiny["q_value"] < 0.05).any()


def test_false_positive_rates_of_compas_differ():
    # ProPublica's counts of (new arrest, decile of 5 or more), in the order 00, 01, 10, 11.
    counts = {"African-American": [873, 641, 473, 1188], "Caucasian": [999, 282, 408, 414]}
    codes = np.concatenate([np.repeat(range(4), cells) for cells in counts.values()])
    race = pd.DataFrame({"race": np.repeat(list(counts), [sum(c) for c in counts.values()])})
    table = xw.explain(race, codes // 2, predictions=codes % 2).compute_metrics(by="race")
    rates = table.xs("false_positive_rate", level="metric")
    assert rates["value"].round(3).tolist() == [0.423, 0.220]
    assert (rates["q_value"] < 1e-10).all()
    assert rates["difference_low"].iloc[0] > 0.15


@pytest.mark.parametrize("target", TARGETS)
def test_dask_equals_memory_without_roc_auc(target):
    table = X.assign(y=TARGETS[target], w=WEIGHTS)
    with configure_dask():
        memory, partitioned = (
            xw.explain(rows, "y", MODELS[target], sample_weight="w")
            for rows in (table, split_into_partitions(table))
        )
        for by, level in [(None, None), (["site", "is_new"], "metric")]:
            expected = memory.compute_metrics(by).drop("roc_auc", level=level, errors="ignore")
            actual = partitioned.compute_metrics(by)
            columns = actual.columns.difference(["q_value"])
            pd.testing.assert_frame_equal(actual[columns], expected[columns])
        with pytest.raises(ValueError, match="by with one value per row needs the rows in memory"):
            partitioned.compute_metrics(by=X["site"].to_numpy())


def test_differences_are_paired_only_on_the_same_rows():
    y, proba = TARGETS["binary"], MODELS["binary"](X)[:, 1]
    table = xw.compare(
        {
            "first": explain_target(),
            "shrunk": xw.explain(X, y, predictions=0.9 * proba),
            "labels": xw.explain(X, y, predictions=np.where(proba > 0.5, "yes", "no")),
            "reversed": xw.explain(X[::-1], y[::-1], predictions=proba[::-1]),
        }
    ).compute_metrics()
    first, shrunk = table.xs("first"), table.xs("shrunk")
    np.testing.assert_allclose(shrunk["difference"], shrunk["value"] - first["value"])
    widths = shrunk["difference_high"] - shrunk["difference_low"]
    assert (widths < first["high"] - first["low"]).all()
    assert (table.xs("labels")["difference"] == 0).all()
    assert table.xs("reversed")["difference"].isna().all()


def test_comparison_chart_has_a_panel_per_metric():
    both = {"first": explain_target("numeric"), "copy": explain_target("numeric")}
    rows = xw.compare(both).compute_metrics().chart().to_dict()["vconcat"]
    titles = [panel["title"]["text"] for row in rows for panel in row["hconcat"]]
    assert titles == ["MAE", "RMSE", "R²", "bias"]


def test_subgroup_comparison_has_each_subgroups_metrics():
    e = explain_target()
    np.testing.assert_allclose(
        e.by("site").compute_metrics()["value"], e.compute_metrics(by="site")["value"]
    )


def test_chart_labels_groups_with_their_row_counts():
    groups = np.where(np.arange(ROW_COUNT) < 1, "a.b[0]", "rest")
    spec = explain_target("numeric").compute_metrics(by=groups).chart().to_json()
    assert '"a.b[0] (1)"' in spec
    assert "Infinity" not in spec


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ({"y": TARGETS["binary"]}, {}, "needs a model"),
        ({"predictions": TARGETS["binary"]}, {"by": "site"}, "Pass y"),
        ({"y": NOISE > 0, "predictions": NOISE > 1}, {"threshold": 0.5}, "needs probabilities"),
        ({"y": NOISE, "predictions": NOISE}, {"threshold": 0.5}, "needs two classes"),
        ({"y": NOISE > 0, "predictions": NOISE > 1}, {"threshold": 50}, "from 0 to 1"),
        ({"y": NOISE, "predictions": NOISE}, {"by": "sight"}, "by"),
        ({"y": NOISE, "predictions": NOISE}, {"by": np.zeros(7)}, "by has 7 values"),
    ],
)
def test_error_names_what_is_needed(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        xw.explain(X, **arguments).compute_metrics(**options)


def get_headline_metric(explanation):
    return repr(explanation).split(" · ")[2].splitlines()[0].rpartition(", ")[2]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    ("target", "metric", "title"),
    [
        ("binary", "roc_auc", "ROC AUC"),
        ("multiclass", "balanced_accuracy", "balanced accuracy"),
        ("numeric", "r2", "R²"),
    ],
)
def test_header_shows_a_metric_beside_its_baseline(target, metric, title, weights):
    e = explain_target(target, sample_weight=weights)
    value, baseline = e.compute_metrics().loc[metric, ["value", "baseline"]]
    assert get_headline_metric(e) == f"{title} {value:.2f} (baseline {baseline:.2f})"


def test_header_does_not_describe_a_class_of_few_rows():
    y = np.arange(ROW_COUNT) < 4
    assert get_headline_metric(xw.explain(X, y, predictions=0.9 * y)) == "accuracy 1.00"


def get_baseline_messages(y, predictions):
    findings = xw.explain(X[: len(y)], y, predictions=predictions).findings()
    return findings.loc[findings["kind"] == "no_better_than_baseline", "message"].tolist()


def test_constant_model_is_no_better_than_the_baseline():
    y = NOISE > 2
    e = xw.explain(X, y, predictions=np.zeros(ROW_COUNT, bool))
    assert get_headline_metric(e) == "balanced accuracy 0.50 (baseline 0.50)"
    for predictions in np.zeros(ROW_COUNT, bool), np.full(ROW_COUNT, 0.11):
        (message,) = get_baseline_messages(y, predictions)
        assert "not measurably better" in message
    (message,) = get_baseline_messages(NOISE, -NOISE)
    assert "worse" in message


def test_informative_probabilities_below_one_half_are_better_than_the_baseline():
    assert get_baseline_messages(TARGETS["binary"], 0.4 * MODELS["binary"](X)[:, 1]) == []


def test_table_too_small_to_judge_the_model_has_no_baseline_finding():
    y = np.arange(40) % 2
    assert get_baseline_messages(y, np.where(np.arange(40) < 24, y, 1 - y)) == []


def test_models_that_agree_on_every_row_may_still_differ():
    table = xw.compare({"first": explain_target(), "copy": explain_target()}).compute_metrics()
    assert table.loc[("copy", "accuracy"), "difference_high"] > 2 / ROW_COUNT
