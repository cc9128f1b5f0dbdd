import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

import xi_widgets as xw
from tests.backends import memory_only
from tests.faulty_models import get_finding_keys, make_leaky_explanation

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(3))
def test_near_copy_is_reported_only_as_leak(seed):
    assert get_finding_keys(make_leaky_explanation(seed)) == {("leak", "x8")}


def test_leak_is_detected_at_large_k(rng):
    x = rng.random(5000)
    explanation = xw.explain(x[:, None], x > 0.45)
    assert explanation.scores()["data_share"].item() < 0.95
    assert get_finding_keys(explanation) == {("leak", "x0")}


def test_a_numeric_target_leaks_through_a_transform(rng):
    y = rng.normal(size=2000)
    X = pd.DataFrame({"copy": np.exp(y), "good": y + 0.3 * rng.normal(size=2000)})
    assert get_finding_keys(xw.explain(X, y)) == {("leak", "copy")}


def test_small_sample_leak_requires_exact_copy(rng):
    y = np.arange(60) % 2
    X = pd.DataFrame({"copy": 1 - y, "apart": y + 0.1 * rng.normal(size=60)})
    assert get_finding_keys(xw.explain(X, y, k=4)) == {("leak", "copy")}


def test_titanic(data_dir):
    passengers = pd.read_csv(data_dir / "titanic3.csv")
    leaks = {("leak", "boat"), ("leak", "body")}
    explanation = xw.explain(passengers, "survived")
    assert get_finding_keys(explanation) == {*leaks, ("identifier", "ticket")}
    assert explanation.findings()["kind"].tolist() == ["leak", "leak", "identifier"]
    for seed in range(5):
        assert (
            get_finding_keys(xw.explain(passengers.sample(frac=0.6, random_state=seed), "survived"))
            >= leaks
        )


def test_presence_is_no_leak_for_dominant_class(rng):
    X = pd.DataFrame({"note": np.where(rng.random(5000) < 0.1, rng.normal(size=5000), np.nan)})
    assert get_finding_keys(xw.explain(X, rng.random(5000) < 0.02)) == set()


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_separable_data_has_no_finding(load):
    frame = xw.explain(*load(return_X_y=True, as_frame=True)).findings()
    assert frame.columns.tolist() == ["kind", "feature", "message"]
    assert frame.empty


def test_identifiers(rng):
    drift = np.linspace(0.1, 0.9, 1000)
    table = pd.DataFrame(
        {
            "code": [f"row {i}" for i in range(1000)],
            "number": np.arange(1000) + 5000,
            "time": np.sort(rng.random(1000)),
            "cents": ((drift + rng.normal(0, 0.1, 1000)) * 1e9).astype(int),
            "shuffled_id": rng.permutation(1000),
            "y": rng.random(1000) < drift,
        }
    )
    expected = {("identifier", "code"), ("identifier", "number")}
    assert get_finding_keys(xw.explain(table, "y")) == expected
    assert get_finding_keys(xw.explain(table.sample(400, random_state=0), "y")) == expected


def test_the_row_number_of_a_table_sorted_by_class_is_no_leak():
    assert get_finding_keys(
        xw.explain(pd.DataFrame({"n": np.arange(400)}), np.arange(400) < 200)
    ) == {("identifier", "n")}


def test_an_ambiguous_column_is_reported_once(rng):
    amounts = np.where(rng.random(300) < 0.1, "?", rng.random(300).astype(str))
    frame = xw.explain(pd.DataFrame({"amount": amounts}), rng.random(300) < 0.5).findings()
    assert frame[["kind", "feature"]].to_numpy().tolist() == [["text_among_numbers", "amount"]]
    assert "'?'" in frame["message"].item()


def test_few_constant_features_are_reported_individually(rng):
    X = pd.DataFrame({0: rng.random(200), 1: 7, "gone": np.nan})
    frame = xw.explain(X, rng.random(200) < 0.5).findings()
    assert frame["feature"].tolist() == [1, "gone"]
    assert frame["message"].str.split(" in every row").str[0].tolist() == [
        "Column 1 is 7",
        "'gone' is missing",
    ]


@memory_only
def test_many_constant_features_give_one_finding(rng):
    words = sparse.random_array((500, 20_000), density=0.002, rng=rng, format="csc").ceil()
    proba = rng.random(500)
    frame = xw.explain(words, rng.random(500) < proba, predictions=proba).findings()
    assert frame[["kind", "feature"]].to_numpy().tolist() == [["constant", None]]
    unused = np.count_nonzero(np.diff(words.indptr) == 0)
    assert frame["message"].item().startswith(f"{unused:,} of the 20,000 features")


def test_many_leaks_are_truncated(rng):
    y = rng.random(500) < 0.5
    frame = xw.explain(np.outer(y, np.arange(1, 41)), y).findings()
    assert frame["kind"].tolist() == ["leak"] * 6
    assert frame["message"].iloc[-1].startswith("35 more features")


@pytest.mark.parametrize(("row_count", "k"), [(60, 10), (300, 100), (300, 1000)])
def test_too_few_rows_suggests_sufficient_k(rng, row_count, k):
    explanation = xw.explain(rng.normal(size=(row_count, 5)), np.arange(row_count) % 2, k=k)
    assert get_finding_keys(explanation) == {("too_few_rows", None)}
    lower = int(explanation.findings()["message"].item().split("Lower K to ")[1].split()[0])
    assert get_finding_keys(explanation.at(k=lower)) == set()


@pytest.mark.parametrize("y", [[0, 1], [0.5, 1.5, 2.25]])
def test_tiny_sample_reports_only_too_few_rows(rng, y):
    explanation = xw.explain(rng.normal(size=(len(y), 2)), y, predictions=rng.random(len(y)), k=1)
    assert get_finding_keys(explanation) == {("too_few_rows", None)}


def test_constant_pixels_are_not_reported():
    images = np.pad(np.random.default_rng(0).random((500, 4, 4)), [(0, 0), (1, 1), (1, 1)])
    assert xw.explain(images, np.arange(500) % 2).findings().empty


def get_message(explanation, feature):
    frame = explanation.findings()
    return frame.loc[frame["feature"] == feature, "message"].item()


def test_missing_values_leak(rng):
    y = rng.random(5000) < 0.3
    x = np.where(y & (rng.random(5000) < 0.5), np.nan, rng.normal(size=5000))
    explanation = xw.explain(pd.DataFrame({"renewal": x}), y.astype(int))
    assert get_finding_keys(explanation) == {("leak", "renewal")}
    assert f"is missing ({np.isnan(x).sum()} rows), 100% are class 1" in get_message(
        explanation, "renewal"
    )


@pytest.mark.parametrize(
    ("expression", "expected_text"),
    [
        ("a + b", " + "),
        ("a * b", " * "),
        ("a / b", " / "),
        ("a - 0.7 * b", "'a' - 0.7"),
        ("a > b", " - "),
        ("(c == 'p') != (d == 'p')", "joint cells"),
    ],
)
def test_pair_that_determines_target_is_leak(rng, expression, expected_text):
    X = pd.DataFrame(rng.uniform(1, 5, (3000, 4)), columns=["a", "b", "noise", "other_noise"])
    X[["c", "d"]] = rng.choice(["p", "q"], (3000, 2))
    explanation = xw.explain(X, X.eval(expression))
    members = "cd" if "c" in expression else "ab"
    assert get_finding_keys(explanation) == {("leak", name) for name in members}
    assert expected_text in get_message(explanation, members[0])


def test_pair_leaks_where_both_are_filled_in(rng):
    X = rng.normal(size=(3000, 3))
    y = X[:, 0] + X[:, 1]
    X[::20, 0] = np.nan
    explanation = xw.explain(X, y)
    assert get_finding_keys(explanation) == {("leak", "x0"), ("leak", "x1")}
    assert "where both are filled in" in get_message(explanation, "x0")


def test_pair_gains_too_few_rows_on_iris():
    X, y = load_iris(return_X_y=True)
    y = np.digitize(X[:, 2] * X[:, 3], [2, 7.5])
    assert xw.explain(X, y).findings().empty


def test_pair_with_noise_is_no_leak(rng):
    X = rng.normal(size=(3000, 3))
    assert xw.explain(X, X[:, 0] + X[:, 1] + 0.2 * rng.normal(size=3000)).findings().empty


@memory_only
def test_pair_that_identifies_few_clusters_is_no_leak():
    groups = np.arange(800) % 4
    X = pd.DataFrame({"a": groups % 2, "b": groups // 2})
    assert "leak" not in dict(get_finding_keys(xw.explain(X, X["a"] ^ X["b"], groups=groups)))


@memory_only
def test_pair_share_is_reproducible(data_dir):
    table = pd.read_csv(data_dir / "bike_hour.csv")
    explanation = xw.explain(table, "cnt")
    assert get_finding_keys(explanation) >= {("leak", "casual"), ("leak", "registered")}
    total = xw.explain(table["casual"] + table["registered"], table["cnt"], k=100).scores()
    assert f"at K = 100, 'registered' + 'casual' reaches {total['data'].item():.1%}" in get_message(
        explanation, "casual"
    )


def test_possible_leak_asks_whether_value_is_known(data_dir):
    explanation = xw.explain(
        pd.read_csv(data_dir / "compas-scores-two-years.csv"), "two_year_recid"
    )
    assert get_finding_keys(explanation) == {("possible_leak", "is_recid")}
    message = get_message(explanation, "is_recid")
    assert f"{explanation.scores().loc['is_recid', 'data_share']:.1%}" in message
    assert "known before the outcome?" in message


def test_two_near_copies_do_not_mask_each_other(rng):
    y = rng.random(3000) < 0.5
    X = y[:, None] ^ (rng.random((3000, 3)) < [0.04, 0.06, 0.4])
    assert get_finding_keys(xw.explain(X, y)) == {("possible_leak", "x0"), ("possible_leak", "x1")}


@memory_only
def test_digits_and_adult_have_no_leak(data_dir):
    for X, y in (load_digits(return_X_y=True), (pd.read_csv(data_dir / "adult.data"), "Salary")):
        assert set(xw.explain(X, y).findings()["kind"]) <= {"constant"}


def test_constant_feature_advises_nothing(rng):
    explanation = xw.explain(pd.DataFrame({"x": rng.random(200), "year": 1}), rng.random(200) < 0.5)
    message = get_message(explanation, "year")
    assert "vary in the training rows" in message
    assert "drop" not in message.lower()


@pytest.mark.parametrize("is_numeric", [False, True])
def test_integer_codes_are_reported_and_periodic_integers_are_not(rng, is_numeric):
    X = pd.DataFrame(rng.integers(80, size=(6000, 3)), columns=["store", "day", "noise"])
    score = rng.normal(size=80)[X["store"]] + 1.5 * np.sin(X["day"] * np.pi / 8)
    y = score + rng.normal(size=6000)
    y = y if is_numeric else y > 0
    explanation = xw.explain(X, y)
    assert get_finding_keys(explanation) == {("numeric_codes", "store")}
    declared = xw.explain(X, y, categorical=["store"])
    message = get_message(explanation, "store")
    assert "categorical=['store']" in message
    assert f"{declared.scores().loc['store', 'data_share']:.0%} of the highest" in message
    assert declared.findings().empty


@pytest.mark.parametrize("is_numeric", [False, True])
@pytest.mark.parametrize("value_count", [20, 40])
def test_few_codes_are_reported_and_weekdays_are_not(rng, value_count, is_numeric):
    X = pd.DataFrame(rng.integers([value_count, 140], size=(4000, 2)), columns=["store", "day"])
    effects = rng.permutation(np.linspace(-2, 2, value_count))
    y = effects[X["store"]] + 2 * (X["day"] % 7 == 6) + rng.normal(size=4000)
    explanation = xw.explain(X, y if is_numeric else y > 0)
    assert get_finding_keys(explanation) == {("numeric_codes", "store")}


@pytest.mark.parametrize(
    ("marker", "has_pure_marker", "expected"),
    [("?", True, "is '?' (600 rows)"), ("?", False, "is not '?' (600 rows)"), ("none", True, None)],
)
def test_marker_of_missing_values_leaks_like_null(marker, has_pure_marker, expected):
    index = np.arange(3000)
    X = pd.DataFrame({"plan": np.where(index % 2, "basic", "plus")})
    X.loc[(index < 600) == has_pure_marker, "plan"] = marker
    explanation = xw.explain(X.assign(y=index < 1200).sample(frac=1, random_state=0), "y")
    assert get_finding_keys(explanation) == ({("leak", "plan")} if expected else set())
    if expected:
        assert f"{expected}, 100% are class True, against 40%" in get_message(explanation, "plan")


def test_codes_with_letters_have_no_finding(rng):
    codes = [*map(str, range(100, 300)), "V10", "V57", "E885", "?"]
    assert xw.explain(pd.Series(rng.choice(codes, 8000)), rng.random(8000) < 0.5).findings().empty


@pytest.mark.parametrize("values", [["[50-75)", "[75-100)"], ["61.5", "80"]])
def test_column_of_mostly_markers_is_reported(values):
    X = pd.DataFrame({"weight": (["?"] * 48 + values) * 20})
    explanation = xw.explain(X, np.arange(1000) % 3)
    assert get_finding_keys(explanation) == {("mostly_missing", "weight")}
    assert "is '?' in 96% of the rows" in get_message(explanation, "weight")


def test_k_is_not_suggested_for_small_categories(rng):
    X = pd.DataFrame({"invoice": rng.integers(1000, size=3000), "price": rng.normal(size=3000)})
    explanation = xw.explain(X, X["price"] + rng.normal(size=3000) > 0, categorical=["invoice"])
    assert get_finding_keys(explanation) == {("too_few_rows", None)}
    assert "Lower K" not in explanation.findings()["message"].item()


def test_empty_findings_list_the_checks(rng):
    X, proba = rng.normal(size=(2000, 12)), rng.random(2000)
    y = rng.random(2000) < proba
    for arguments, is_leak_checked, is_model_checked in (
        ({"y": y}, True, False),
        ({"predictions": proba}, False, False),
        ({"y": y, "predictions": proba}, True, True),
    ):
        frame = xw.explain(X, **arguments).findings()
        checked, unchecked = str(frame).split("Not checked:")
        assert checked.startswith("Nothing to report. Checked: misread columns")
        assert "two of the top 10 columns" in (checked if is_leak_checked else unchecked)
        assert "calibration" in (checked if is_model_checked else unchecked)
        assert "Nothing to report" in frame._repr_html_()
        assert type(frame.copy()) is pd.DataFrame


@memory_only
def test_id_target_under_class_limit_does_not_cite_it():
    with pytest.raises(ValueError, match="Few of its 300 rows share a value") as error:
        xw.explain(np.arange(300.0), [f"ticket {i}" for i in range(300)])
    assert "limit" not in str(error.value)


@memory_only
def test_selectors_and_baselines_report_suspected_parse_error(data_dir):
    table = pd.read_csv(data_dir / "winequality-red.csv", sep=";", skiprows=2, nrows=300)
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    for score in (xw.xi_classif, xw.xi_regression):
        with pytest.warns(UserWarning, match="header=None"):
            score(X, y)
    assert "header=None" in xw.baselines(X, y, lambda rows: np.full(len(rows), 5)).notes[0]


@memory_only
def test_uninformative_free_text_is_not_constant(rng):
    X = pd.DataFrame({"note": [f"the quick fox number {i} jumps over a dog" for i in range(500)]})
    assert "constant" not in dict(get_finding_keys(xw.explain(X, rng.random(500) < 0.5)))
