"""Results on rows declared as clustered or serial. `benchmarks/dependence.py` has longer runs."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest

import xi_widgets as xw
from tests import dependent_rows as simulations
from tests.backends import configure_dask, split_into_partitions

CLUSTERS = simulations.DESIGNS["200 clusters of 10"]
SERIES = simulations.DESIGNS["AR(0.98), 1,000 rows"]
REPEATS = simulations.DESIGNS["300 rows repeated ten times"]


def assert_noise_is_not_significant(results, source="data"):
    assert np.mean(results[f"{source}_p"] < 0.05) <= 0.09
    assert abs(results[f"{source}_excess"].mean()) < 0.02


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("design", simulations.DESIGNS)
def test_noise_is_not_significant(design, task):
    simulate = simulations.DESIGNS[design]
    assert_noise_is_not_significant(simulations.measure_noise_features(simulate, task, 10))


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("separation", ["l1", "l2", "kuiper", "kl", "hellinger"])
def test_noise_has_no_excess_under_any_separation(separation, task):
    results = simulations.measure_noise_features(CLUSTERS, task, 2, separation=separation)
    # On the sparse tables of a numeric target, chance errs on the high side.
    min_ratio = -0.3 if task == "regression" else -0.15
    assert min_ratio < results.data_excess.mean() / results.data.mean() < 0.15


@pytest.mark.parametrize("simulate", [CLUSTERS, SERIES])
@pytest.mark.parametrize("option", ["weights", "label", "given"])
def test_noise_is_not_significant_for_data_model_or_gap(simulate, option):
    results = simulations.measure_model_noise(simulate, option, run_count=3)
    # The 99.9% quantile for 60 exact tests.
    assert (results[["data_p", "model_p", "gap_p"]] < 0.05).sum().max() <= 9
    for source in ("data", "model"):
        assert abs(results[f"{source}_excess"].mean()) < 0.15 * results[source].mean()


def test_rare_feature_against_a_rare_class_is_not_significant():
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(200), 10)
    X, y = (rng.random((200, 100)) < 0.1)[clusters], clusters < 10
    assert np.mean(xw.explain(X, y, groups=clusters).significance().data_p < 0.05) <= 0.09


def test_random_walks_give_few_discoveries():
    simulate = partial(simulations.simulate_series, correlation=1)
    results = simulations.measure_noise_features(simulate, "regression", 10)
    assert 20 * np.mean(results.data_q < 0.05) <= 3


def test_bike_sharing_keeps_real_effects_and_drops_daily_noise(data_dir):
    bike = pd.read_csv(data_dir / "bike_hour.csv")
    p_values, noise = simulations.measure_bike_p_values(bike, 40)
    assert p_values.max() < 0.005
    assert_noise_is_not_significant(noise)


def test_cluster_level_effect_is_found():
    assert simulations.measure_cluster_effect_power(20) >= 0.95


def test_category_of_500_values_is_found():
    e = simulations.explain_large_category(np.random.default_rng(0))
    assert e.significance().data_p.iloc[0] < 1e-4
    assert e.scores().data_excess.iloc[0] > 0.05


@pytest.mark.parametrize(
    "design",
    ["200 clusters of log-normal size", "AR(0.98), 1,000 rows"],
    ids=["clusters", "series"],
)
def test_intervals_cover(design):
    assert (
        simulations.measure_coverage(simulations.DESIGNS[design], "classification", 20).mean()
        >= 0.88
    )


def test_repeated_rows_give_the_uncertainty_of_the_distinct_rows():
    sample = REPEATS(np.random.default_rng(0), 6)
    y = sample.X[:, 0] + sample.noise > 0
    repeated, distinct = sample.explain(y), xw.explain(sample.X[::10], y[::10])

    def summarize_uncertainty(e):
        intervals, curve = e.intervals(), e.k_curve(["x0"])
        replicates = e.bootstrap(400).replicates
        return [
            e.scores().data_chance.mean(),
            e.joint("x1", "x2").data_chance / e.joint("x1", "x2").data,
            (intervals.data_high - intervals.data_low)["x0"],
            replicates.groupby("feature").xi.std().mean(),
            curve.chance.mean(),
            (curve.high - curve.low).mean(),
        ]

    np.testing.assert_allclose(
        summarize_uncertainty(repeated), summarize_uncertainty(distinct), rtol=0.3
    )
    pd.testing.assert_series_equal(
        repeated.scores().data.sort_index(), distinct.scores().data.sort_index()
    )


def test_strong_effect_barely_inflates_its_own_chance():
    sample = simulations.simulate_clusters(np.random.default_rng(0), 2, [4] * 2000)
    chance = sample.explain(sample.X[:, 0] + 0.1 * sample.noise > 0).scores().data_chance
    assert chance["x0"] < 1.5 * chance["x1"]


def test_copy_of_a_random_walk_is_a_leak():
    sample = simulations.simulate_series(np.random.default_rng(0), 5, correlation=1)
    e = sample.explain(sample.X[:, 0])
    assert e.scores().index[0] == "x0"
    assert e.findings().query("kind == 'leak'").feature.tolist() == ["x0"]


def test_number_with_one_cell_per_cluster_has_no_excess():
    sample = simulations.simulate_clusters(np.random.default_rng(0), 3, [100] * 8)
    e = sample.explain(sample.noise > 0)
    assert (e.scores().data_excess == 0).all()
    assert (e.significance().data_p == 1).all()
    (message,) = e.findings().query("kind == 'too_few_rows'").message
    assert "more independent rows" in message


@pytest.mark.parametrize("given", [(), "id"])
def test_dependence_is_ignored_for_and_given_the_category_of_the_clusters(given):
    rng = np.random.default_rng(0)
    sample = simulations.simulate_clusters(rng, 1, [20] * 80)
    X = pd.DataFrame({"id": [f"c{i}" for i in sample.codes], "x": rng.normal(size=1600)})
    y, feature = sample.noise + 0.5 * X.x > 0, "x" if given else "id"
    actual, expected = (
        e.scores().join(e.significance()).loc[feature]
        for e in (
            sample.explain(y, X).at(given=given),
            xw.explain(X, y, assume_independent=True).at(given=given),
        )
    )
    pd.testing.assert_series_equal(actual, expected)
    assert actual.data_p < 0.01


def test_column_of_many_values_needs_bounded_memory():
    rng = np.random.default_rng(0)
    sample = simulations.simulate_clusters(rng, 1, [10] * 6000)
    X = pd.DataFrame({"id": pd.Categorical(rng.integers(0, 30_000, 60_000))})
    e = sample.explain(sample.noise > 0, X)
    tracemalloc.start()
    scores, _ = e.scores(), e.significance()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30e6  # The full table would take 25 MB, and its temporaries much more.
    assert abs(scores.data_excess.iloc[0]) < 0.02


@pytest.mark.parametrize("cluster_count", [2, 4])
def test_too_few_clusters_give_no_discovery(cluster_count):
    rng, clusters = np.random.default_rng(0), np.arange(800) % cluster_count
    y = clusters % 2 + rng.normal(size=800)
    e = xw.explain(np.c_[clusters % 2, y + rng.normal(size=800)], y, groups=clusters)
    assert e.significance().data_p.min() > 0.05
    assert e.intervals().data_low.max() == 0
    if cluster_count == 2:
        assert e.intervals().data_high["x1"] == 1


@pytest.mark.parametrize("simulate", [CLUSTERS, SERIES])
def test_pairs_of_noise_have_no_gain(simulate):
    rng, frames = np.random.default_rng(0), []
    for _ in range(12):
        sample = simulate(rng, 3)
        frames.append(sample.explain(sample.noise > 0, k=4).pairs())
    pairs = pd.concat(frames)
    assert np.sum(pairs.gain_q < 0.05) <= 1
    assert abs(pairs.data_excess.mean()) < 0.1 * pairs.data.mean()


def test_interaction_between_clusters_is_found():
    sample = CLUSTERS(np.random.default_rng(0), 5)
    e = sample.explain(3 * sample.X[:, 1] * sample.X[:, 3] + sample.noise > 0, k=4)
    best = e.pairs().iloc[0]
    assert (best["first"], best["second"]) == ("x1", "x3")
    assert best.gain_q < 0.01
    assert best.data_chance == pytest.approx(e.joint("x1", "x3").data_chance)


def test_subgroups_and_row_subsets_keep_the_dependence():
    sample = CLUSTERS(np.random.default_rng(0), 20)
    e = sample.explain(sample.noise > 0)
    assert abs(e.by(sample.codes % 2).scores().data_excess.mean()) < 0.03
    assert e.n_curve(["x0", "x1", "x2"]).query("n == 2000").chance.min() > 0.08


@pytest.mark.parametrize("is_missed", [False, True])
def test_model_findings_need_evidence_between_clusters(is_missed):
    sample = CLUSTERS(np.random.default_rng(0), 12)
    y = sample.X[:, 0] + is_missed * sample.X[:, 1] + sample.noise
    findings = sample.explain(y, predictions=sample.X[:, 0]).findings()
    faults = findings[findings.kind.isin(["missed", "overused", "miscalibrated", "training_rows"])]
    assert faults.feature.tolist() == ["x1"] * is_missed


@pytest.mark.parametrize("argument", ["groups", "time"])
def test_dask_matches_memory(argument):
    rng = np.random.default_rng(0)
    sample = simulations.simulate_clusters(rng, 3, [20] * 32)
    X = pd.DataFrame(sample.X.round(), columns=list("abc")).assign(
        y=sample.X[:, 0] + sample.noise > 0, code=sample.codes
    )
    X = X.iloc[rng.permutation(len(X))].reset_index(drop=True)

    def compute_results(table):
        e = xw.explain(table, "y", **{argument: "code"})
        frames = [e.scores(), e.significance(), e.at(given="a").scores(), e.pairs(), e.intervals()]
        return [*frames, e.bootstrap(20).corrected, e.joint("a", "b").to_frame().T]

    with configure_dask():
        actual = compute_results(split_into_partitions(X, 3))
    for frame, expected in zip(actual, compute_results(X), strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(frame), pd.DataFrame(expected))
