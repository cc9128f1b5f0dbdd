"""Cases at the margin of one threshold: each has another result when that threshold is disabled."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import xi_widgets as xw
from tests.faulty_models import get_finding_keys
from xi_widgets.core.stats.partial_residuals import PartialResiduals
from xi_widgets.results.findings import ceiling_shares, identifiers
from xi_widgets.results.findings.thresholds import THRESHOLDS


def explain_feature(x, y, **options):
    return xw.explain(pd.DataFrame({"x": x}), y, **options)


def make_noise(row_count, class_count, k):
    return lambda rng: explain_feature(
        rng.random(row_count), np.arange(row_count) % class_count, k=k
    )


def make_partly_missing(present_count, present_positives, other_positives, row_count=2000):
    index = np.arange(row_count)
    y = (index < present_positives) | (index >= row_count - other_positives)
    return lambda rng: explain_feature(
        np.where(index < present_count, rng.random(row_count), np.nan), y
    )


def make_sparse_text(value_count):
    text = [f"note {chr(97 + i % 26)}{i}" if i < value_count else None for i in range(1000)]
    return lambda rng: explain_feature(text, np.arange(1000) % 2)


def make_unique_integers(row_count, span):
    def make_explanation(rng):
        x = rng.choice(span, row_count, replace=False)
        return explain_feature(x, rng.random(row_count) < 0.1 + 0.8 * x / span)

    return make_explanation


def make_rare_class_match(rng):
    y = np.arange(1000) < 5
    return explain_feature(y.astype(int), y)


def make_weak_row_number(rng):
    index = np.arange(100_000)
    return explain_feature(index, rng.random(100_000) < 0.48 + 0.04 * index / 100_000)


def make_two_copies(error_rate, other_error_rate):
    def make_explanation(rng):
        y = np.arange(2000) % 2 == 0
        X = y[:, None] ^ (rng.random((2000, 2)) < [error_rate, other_error_rate])
        return xw.explain(X, y)

    return make_explanation


def make_fine_cells(rng):
    index = np.arange(200)
    return explain_feature(index + 0.5, (index // 2 % 2 == 1) | (index < 80))


def make_nearly_exact_regressor(bias, slope):
    def make_explanation(rng):
        X = rng.normal(size=(4000, 4))
        score = (X[:, 0] + X[:, 1] + X[:, 3]) * (2 / 3) ** 0.5
        y = score + bias + slope * X[:, 2] + 0.01 * rng.normal(size=4000)
        return xw.explain(X, y, predictions=score)

    return make_explanation


def make_shifted_classifier(rng):
    X = rng.normal(size=(30_000, 2))
    return xw.explain(X, rng.random(30_000) < expit(X[:, 0]), predictions=expit(X[:, 0] + 0.17))


def make_error_free_classifier(row_count, low, high):
    def make_explanation(rng):
        y, proba = np.arange(row_count) % 2, rng.uniform(low, high, row_count)
        return explain_feature(rng.random(row_count), y, predictions=np.where(y, proba, 1 - proba))

    return make_explanation


def make_weakly_supported_model(rng):
    x = rng.normal(size=100)
    return explain_feature(x, 0.3 * x + rng.normal(size=100) * 2, predictions=0.3 * x)


def make_separable_classes(rng):
    x = rng.normal(size=1000)
    y = (x > 0) ^ (np.arange(1000) < 25)
    return explain_feature(x, y, predictions=np.where(y, 0.7, 0.3))


def make_missed_curvature(rng):
    X = rng.normal(size=(8000, 2))
    y = X @ [0.8, 1] + 0.25 * X[:, 0] ** 2 + 0.5 * rng.normal(size=8000)
    return xw.explain(X, y, predictions=X @ [1.1, 1])


def make_mostly_confident_classifier(rng):
    y = np.arange(2000) % 2
    proba = np.where(np.arange(2000) < 200, rng.uniform(0.51, 0.7, 2000), 0.97)
    return explain_feature(rng.random(2000), y, predictions=np.where(y, proba, 1 - proba))


def make_underconfident_classifier(rng):
    y, proba = np.arange(1000) % 2, np.where(np.arange(1000) < 60, 0.25, 0.75)
    return explain_feature(rng.random(1000), y, predictions=np.where(y, proba, 1 - proba))


def make_predicted_outlier(rng):
    x = rng.normal(size=300)
    y = np.append(26, (x + 0.7 * rng.normal(size=300))[1:])
    return explain_feature(x, y, predictions=np.append(13, x[1:]))


def make_regressor_of_absent_feature(rng):
    score = rng.normal(size=550)
    y = score + 1.5 * rng.normal(size=550)
    return xw.explain(rng.normal(size=(550, 1)), y, predictions=0.3 * score)


# Threshold, the value that disables it, the case, a finding kind, and whether it is expected.
CASES = [
    ("min_aligned_gap_share", 0, make_missed_curvature, "overused", False),
    ("borderline_probability", 0, make_mostly_confident_classifier, "training_rows", False),
    ("uncertain_probability", 1, make_mostly_confident_classifier, "training_rows", False),
    ("max_error_ratio", np.inf, make_underconfident_classifier, "training_rows", False),
    ("significance_level", 1, make_predicted_outlier, "training_rows", False),
    ("min_signal_to_noise", 0, make_regressor_of_absent_feature, "training_rows", False),
    ("partial_effect_ratio", np.inf, make_weakly_supported_model, "overused", False),
    ("separable_share", np.inf, make_separable_classes, "training_rows", False),
    (
        "min_cell_row_count",
        0,
        lambda rng: explain_feature(rng.random(70), rng.random(70)),
        "too_few_rows",
        True,
    ),
    ("max_chance_share", np.inf, make_noise(200, 20, 10), "too_few_rows", True),
    ("min_identifier_values", 0, make_sparse_text(10), "identifier", False),
    ("min_values_per_present_row", np.inf, make_sparse_text(100), "identifier", True),
    ("min_effect_share", 0, make_weak_row_number, "identifier", False),
    ("min_effect_share", 0, make_unique_integers(2000, 100_000), "identifier", False),
    ("min_lead_ratio", 0, make_two_copies(0.05, 0.15), "possible_leak", False),
    ("dominant_share", 0.5, make_two_copies(0.15, 0.45), "possible_leak", False),
    ("max_leak_chance_share", np.inf, make_fine_cells, "leak", False),
    ("min_minority_row_count", 0, make_rare_class_match, "leak", False),
    ("min_presence_row_count", 0, make_partly_missing(20, 20, 600), "leak", False),
    ("min_leak_share", 1, make_partly_missing(100, 97, 600), "leak", True),
    ("dominant_share", 1, make_partly_missing(200, 200, 1600), "leak", False),
    ("min_unexplained_share", 0, make_nearly_exact_regressor(0, 0.02), "missed", False),
    (
        "min_unexplained_share",
        0,
        make_nearly_exact_regressor(0.02, 0),
        "miscalibrated",
        False,
    ),
    ("min_error_share", 0, make_shifted_classifier, "miscalibrated", False),
    ("min_training_row_count", 0, make_error_free_classifier(80, 0.6, 0.8), "training_rows", False),
    ("min_expected_errors", 0, make_error_free_classifier(100, 0.75, 1), "training_rows", False),
    (
        "max_borderline_ratio",
        np.inf,
        make_error_free_classifier(500, 0.51, 0.7),
        "training_rows",
        False,
    ),
]


@pytest.mark.parametrize(
    ("name", "disabled_value", "make_case", "kind", "is_expected"),
    CASES,
    ids=[f"{case[0]}-{index}" for index, case in enumerate(CASES)],
)
def test_threshold_decides_finding(monkeypatch, name, disabled_value, make_case, kind, is_expected):
    def is_reported():
        return kind in dict(get_finding_keys(make_case(np.random.default_rng(0))))

    assert is_reported() == is_expected
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("xi_widgets.results.findings.") and "THRESHOLDS" in vars(module):
            monkeypatch.setattr(module, "THRESHOLDS", replace(THRESHOLDS, **{name: disabled_value}))
    assert is_reported() != is_expected


def record_calls(monkeypatch, owner, name):
    """Return a list that receives the positional arguments of each call of `owner.name`."""
    calls, function = [], getattr(owner, name)

    def record_call(*args):
        calls.append(args)
        return function(*args)

    monkeypatch.setattr(owner, name, record_call)
    return calls


@pytest.mark.parametrize(("signal", "expected_counts"), [(0, []), (2, [30])])
def test_leak_search_bins_only_screened_features_again(monkeypatch, signal, expected_counts):
    calls = record_calls(monkeypatch, ceiling_shares, "compute_ceiling_shares")
    y = np.arange(2000) % 2
    xw.explain(np.random.default_rng(0).normal(size=(2000, 40)) + signal * y[:, None], y).findings()
    rebinned = [context for (context,) in calls if context.settings.k != 10]
    assert [len(context.feature_names) for context in rebinned][:1] == expected_counts


def test_identifier_search_reads_bounded_feature_count(monkeypatch):
    calls = record_calls(monkeypatch, identifiers, "_is_row_number")
    y = np.arange(500) % 2
    xw.explain(np.random.default_rng(0).normal(size=(500, 320)) + y[:, None], y).findings()
    assert len(calls) == 300


def test_gap_search_retests_bounded_feature_count(monkeypatch):
    calls = record_calls(monkeypatch, PartialResiduals, "summarize_cells")
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    X = x[:, None] + 0.05 * rng.normal(size=(1000, 120))
    xw.explain(X, x + rng.normal(size=1000), predictions=np.zeros(1000)).findings()
    assert len(calls) == 99
