"""Recognition of clusters, copied rows and time order, and of tables that have none."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets

import xi_widgets as xw
from tests.backends import configure_dask, split_into_partitions
from tests.dependent_rows import (
    simulate_clusters,
    simulate_repeated_rows,
    simulate_series,
    simulate_uneven_clusters,
)
from xi_widgets.core.stats.row_correlation import (
    compute_autocorrelations,
    compute_intraclass_correlations,
    scale_columns,
)
from xi_widgets.results.assumptions import format_dependence

SEEDS = range(6)
INDEPENDENT = "independent rows"
simulate_equal = partial(simulate_clusters, sizes=[10] * 200)


def describe_dependence(X, y=None, **options):
    spec = xw.explain(X, y, **options)._context.dataset.inputs.dependence_spec
    return format_dependence(spec).removesuffix(" (recognised)")


def assert_equals_declared(X, y, **declaration):
    recognized, declared = (xw.explain(X, y, **o)._context.dependence for o in ({}, declaration))
    assert recognized.kind is declared.kind
    np.testing.assert_array_equal(recognized.buckets, declared.buckets)


def make_frame(values):
    return pd.DataFrame(values).add_prefix("noise")


def make_related_features(rng, row_count):
    """Independent rows whose features are correlated with each other and with the target."""
    values = rng.normal(size=(row_count, 1)) + 0.4 * rng.normal(size=(row_count, 5))
    frame = pd.DataFrame(values, columns=[*"abcd", "y"])
    return frame.assign(
        age=(15 * frame.a).round(),
        level=frame.b.round(),
        kind=frame.c.round().map({-1: "low", 0: "middle", 1: "high"}).fillna("extreme"),
        noise=rng.normal(size=row_count),
    )


def test_intraclass_correlation_matches_analysis_of_variance():
    rng = np.random.default_rng(0)
    sizes = rng.integers(2, 9, 40)
    codes = np.arange(40).repeat(sizes)
    values = scale_columns((rng.normal(size=40)[codes] + rng.normal(size=len(codes)))[None])
    means = pd.Series(values[0]).groupby(codes).transform("mean")
    between, within = (means**2).sum() / 39, ((values[0] - means) ** 2).sum() / (len(codes) - 40)
    mean_size = (len(codes) - (sizes**2).sum() / len(codes)) / 39
    result = compute_intraclass_correlations(values, sizes, is_ordered=False)
    assert result.values.item() == pytest.approx((between - within) / mean_size)


@pytest.mark.parametrize("is_ordered", [False, True])
def test_intraclass_z_score_is_standard_on_independent_rows(is_ordered):
    rng = np.random.default_rng(0)
    sizes = rng.integers(2, 9, 100)
    values = scale_columns(rng.normal(size=(2000, sizes.sum())))
    z_scores = compute_intraclass_correlations(values, sizes, is_ordered=is_ordered).z_scores
    np.testing.assert_allclose([z_scores.mean(), z_scores.std()], [0, 1], atol=0.07)


def test_autocorrelations_match_numpy():
    values = scale_columns(np.random.default_rng(0).normal(size=(1, 50)))
    expected = np.correlate(values[0], values[0], "full")[50:66] / 50
    np.testing.assert_allclose(compute_autocorrelations(values).values[0], expected)


@pytest.mark.parametrize("simulate", [simulate_equal, simulate_uneven_clusters])
@pytest.mark.parametrize("key", ["customer", "number", "text", "index"])
def test_recognized_clusters_equal_declared(simulate, key):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        sample = simulate(rng, 6)
        ids = rng.permutation(10**6)[sample.codes] + 2**60 if seed == 1 else 7 * sample.codes
        ids = np.char.add("c", ids.astype(str)) if key == "text" else ids
        X = make_frame(sample.X)
        X = X.set_axis(ids) if key == "index" else X.assign(**{key: ids})
        y = sample.noise > 0 if seed % 4 else sample.noise
        order = rng.permutation(len(X)) if seed % 2 else np.arange(len(X))
        assert_equals_declared(X.iloc[order], y[order], groups=ids[order])


@pytest.mark.parametrize("correlation", [0.9, 0.98, 1])
@pytest.mark.parametrize("key", ["row order", "index", "column", "text", "counter", "row number"])
def test_recognized_series_equals_declared(correlation, key):
    dates = pd.date_range("2024", periods=1000)
    for seed in SEEDS[:4]:
        rng = np.random.default_rng(seed)
        sample = simulate_series(rng, 6, correlation)
        X = make_frame(sample.X)
        X = {
            "index": X.set_axis(dates),
            "column": X.assign(when=dates),
            "text": X.assign(when=dates.astype(str)),
            "counter": X.assign(instant=sample.codes),
        }.get(key, X)
        y = sample.noise > np.median(sample.noise) if seed % 2 else sample.noise
        order = sample.codes if key in {"row order", "counter"} else rng.permutation(1000)
        X = X.iloc[order].reset_index(drop=True) if "when" in X else X.iloc[order]
        assert_equals_declared(X, y[order], time=order)


@pytest.mark.parametrize("convert", [np.asarray, np.sign, sparse.csr_array])
def test_copied_rows_are_clusters(convert):
    for seed in SEEDS[:4]:
        rng = np.random.default_rng(seed)
        sample = simulate_repeated_rows(rng, 40)
        order = rng.permutation(3000) if seed % 2 else np.arange(3000)
        X, y = convert(sample.X[order]), sample.noise[order] > 0
        assert describe_dependence(X, y) == "clusters of copied rows"
        codes = xw.explain(X, y)._context.dependence.codes
        assert len(set(zip(codes, sample.codes[order], strict=True))) == len(set(codes)) == 300


@pytest.mark.parametrize("offset", [1e12, 2**60])
def test_dask_distinguishes_copied_rows_that_are_equal_as_float32(offset):
    sample = simulate_repeated_rows(np.random.default_rng(0), 6)
    X = make_frame((sample.X * 1000).astype(np.int64) + offset).assign(y=sample.noise > 0)
    with configure_dask():
        dependence = xw.explain(split_into_partitions(X, 3), "y")._context.dependence
    assert len(set(dependence.codes)) == len(set(sample.codes))


@pytest.mark.parametrize("row_count", [60, 500, 6000])
@pytest.mark.parametrize("has_classes", [False, True])
def test_sorted_independent_rows_stay_independent(row_count, has_classes):
    for seed in SEEDS[:3]:
        frame = make_related_features(np.random.default_rng(seed), row_count)
        frame = frame.assign(y=frame.y > 0) if has_classes else frame
        for columns in ([], "y", "a", "age", "level", "kind", ["kind", "noise"]):
            ordered = frame.sort_values(columns, ascending=bool(seed % 2))
            assert describe_dependence(ordered, "y") == INDEPENDENT, (seed, columns)


def test_sorted_year_does_not_hide_a_series_with_a_noisy_target():
    rng = np.random.default_rng(0)
    sample = simulate_series(rng, 6, 0.98)
    X = make_frame(sample.X).assign(year=sample.codes // 365)
    assert (
        describe_dependence(X, 2 * sample.noise > rng.logistic(size=1000)) == "serial in row order"
    )


@pytest.mark.parametrize(
    ("attribute_count", "expected"), [(1, INDEPENDENT), (6, "clusters by shop")]
)
def test_weak_agreement_counts_only_for_a_key_with_many_attributes(attribute_count, expected):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 100, 4000)
    values = rng.normal(size=(4000, 8))
    values[:, :attribute_count] += 2 * rng.normal(size=(100, attribute_count))[codes]
    y = 0.25 * rng.normal(size=100)[codes] + rng.normal(size=4000)
    assert describe_dependence(make_frame(values).assign(shop=codes), y) == expected


def test_measurement_with_irregular_values_is_no_id():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 200, 1000)
    X = pd.DataFrame({"fare": codes, "deck": rng.integers(0, 5, 200)[codes]})
    y = codes / 50 + rng.normal(size=200)[codes] + rng.normal(size=1000)
    assert describe_dependence(X, y) == INDEPENDENT


@pytest.mark.parametrize(
    ("name", "frequent_row_count", "is_key"),
    [("premium", 0, True), ("premium", 1200, False), ("customer_id", 1200, True)],
)
def test_column_dominated_by_few_values_is_a_key_only_if_named_as_one(
    name, frequent_row_count, is_key
):
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(100).repeat(10), np.arange(100, 102).repeat(frequent_row_count)]
    codes = rng.permutation(codes)
    effects = rng.normal(size=(102, 4))
    effects[100:] = 0
    values = 2 * effects[codes] + rng.normal(size=(len(codes), 4))
    X = make_frame(values[:, 1:]).assign(**{name: rng.permutation(102)[codes]})
    assert (name in describe_dependence(X, values[:, 0])) == is_key


def test_correlated_target_alone_needs_no_correction():
    rng = np.random.default_rng(0)
    X = make_frame(rng.normal(size=(1000, 6)))
    assert describe_dependence(X, simulate_series(rng, 1, 0.9).noise) == INDEPENDENT


@pytest.mark.parametrize("has_attribute", [False, True])
def test_category_of_500_values_is_found(has_attribute):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 500, 5000)
    X = make_frame(rng.normal(size=(5000, 5))).assign(town=np.char.add("t", codes.astype(str)))
    X = X.assign(altitude=rng.normal(size=500)[codes]) if has_attribute else X
    y = rng.normal(size=500)[codes] + rng.normal(size=5000) > 0
    assert describe_dependence(X, y) == ("clusters by town" if has_attribute else INDEPENDENT)
    assert xw.explain(X, y).significance().data_q["town"] < 1e-6


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("level_count", [2, 4, 40])
def test_rows_equal_by_coincidence_are_no_clusters(level_count, noise):
    rng = np.random.default_rng(0)
    X = rng.integers(0, level_count, (4000, {2: 8, 4: 4, 40: 2}[level_count]))
    y = (X[:, 0] + X[:, 1] >= level_count) ^ (rng.random(4000) < noise)
    assert describe_dependence(X, y) == describe_dependence(X, predictions=y) == INDEPENDENT


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_classic_datasets_lose_no_discovery(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    default, independent = (
        xw.explain(X, y, assume_independent=flag).significance().data_q for flag in (False, True)
    )
    assert (default[independent.index[independent < 0.001]] < 0.05).all()
    # The order of the breast cancer cases is that of their collection, along which both drift.
    assert describe_dependence(X, y) == (
        "serial in row order" if name == "breast_cancer" else INDEPENDENT
    )


def test_large_table_is_recognized_from_a_sample():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 20_000, 100_000)
    X = make_frame(rng.normal(size=(20_000, 2))[codes]).assign(user_id=codes)
    assert describe_dependence(X, rng.normal(size=20_000)[codes] > rng.normal(size=100_000)) == (
        "clusters by user_id"
    )


def test_key_at_the_end_of_a_wide_table_is_recognized():
    sample = simulate_equal(np.random.default_rng(0), 300)
    X = make_frame(sample.X).assign(customer=sample.codes)
    assert describe_dependence(X, sample.noise) == "clusters by customer"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "index",
    [
        pd.interval_range(0, 1000),
        pd.Index(np.arange(1000) * 1j),
        pd.Index([(i % 50, "a") for i in range(1000)], tupleize_cols=False),
        pd.Index([None, "a", 1, 2.5] * 250),
        pd.MultiIndex.from_product([range(50), pd.period_range("2024", periods=20, freq="M")]),
        pd.CategoricalIndex([np.nan] * 1000),
    ],
    ids=["intervals", "complex", "tuples", "mixed", "levels", "missing"],
)
def test_unusual_index_and_extreme_features_do_not_hide_a_series(index):
    sample = simulate_series(np.random.default_rng(0), 3, 0.9)
    X = make_frame(sample.X).set_axis(index)
    X = X.assign(
        empty=np.nan,
        infinite=np.resize([np.inf, -np.inf, np.nan], 1000),
        huge=np.resize([1.7e308, -1.7e308], 1000),
        wide=np.resize([2**63 - 1, -(2**63)], 1000),
        date=pd.Series(pd.NaT, range(1000), "M8[s]").to_numpy(),
    )
    assert describe_dependence(X, sample.noise) != INDEPENDENT


def test_assume_independent_skips_recognition():
    sample = simulate_series(np.random.default_rng(0), 6, 0.9)
    assert describe_dependence(sample.X, sample.noise, assume_independent=True) == INDEPENDENT


@pytest.mark.parametrize(
    "expected",
    [
        "clusters by customer",
        "clusters by the index",
        "clusters of copied rows",
        "serial by the index",
        "serial by when",
        "serial in row order",
        INDEPENDENT,
    ],
)
def test_dask_recognizes_what_memory_does(expected):
    rng = np.random.default_rng(0)
    simulate = simulate_repeated_rows if "copied" in expected else simulate_equal
    sample = simulate_series(rng, 4, 0.9) if "serial" in expected else simulate(rng, 4)
    X = make_frame(sample.X).assign(y=sample.noise)
    dates = pd.date_range("2024", periods=len(X))
    X = {
        "clusters by customer": X.assign(customer=sample.codes.astype(str) + "c"),
        "clusters by the index": X.set_axis(sample.codes),
        "serial by the index": X.set_axis(dates),
        "serial by when": X.assign(when=dates).sample(frac=1, random_state=0, ignore_index=True),
        INDEPENDENT: make_related_features(rng, 1000).sort_values("a", ignore_index=True),
    }.get(expected, X)
    with configure_dask():
        contexts = [xw.explain(x, "y")._context for x in (X, split_into_partitions(X, 3))]
        memory, partitioned = (c.backend.get_row_sample(10).targets.dependence for c in contexts)
    for context in contexts:
        assert format_dependence(context.dataset.inputs.dependence_spec).startswith(expected)
    if "copied" in expected:
        np.testing.assert_array_equal(pd.factorize(partitioned.codes)[0], sample.codes)
    else:
        np.testing.assert_array_equal(partitioned.buckets, memory.buckets)


@pytest.mark.parametrize(
    "simulate",
    [simulate_uneven_clusters, simulate_repeated_rows, partial(simulate_series, correlation=0.9)],
)
def test_noise_is_not_significant_without_a_declaration(simulate):
    p_values = []
    for seed in SEEDS[:5]:
        sample = simulate(np.random.default_rng(seed), 30)
        p_values.append(xw.explain(sample.X, sample.noise > 0).significance().data_p)
    assert np.mean(np.array(p_values) < 0.05) <= 0.09
