"""Targets, precomputed predictions, weights and settings."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.backends import memory_only
from xi_widgets.core.stats.separations import SEPARATIONS
from xi_widgets.inputs.limits import MAX_CLASSES
from xi_widgets.inputs.options import check_k, check_output, check_seed, check_separation
from xi_widgets.inputs.prepare import prepare_inputs

pytestmark = pytest.mark.usefixtures("backend")

X = pd.DataFrame({"x": np.arange(6.0)}, index=list("uvwxyz"))
TEXT_LABELS = ["no", "yes", "yes", "no", "yes", "no"]
BINARY_LABELS = np.array([0, 1, 1, 0, 1, 0])
POSITIVE_PROBA = np.array([0.1, 0.8, 0.4, 0.3, 0.9, 0.6])
PROBA = np.column_stack([1 - POSITIVE_PROBA, POSITIVE_PROBA])


def decode_labels(inputs, source="y_true"):
    return [inputs.classes[code] for code in getattr(inputs.targets, source).values]


@pytest.mark.parametrize(
    "y",
    [
        BINARY_LABELS,
        BINARY_LABELS[:, None],
        BINARY_LABELS.astype(float),
        BINARY_LABELS.astype(np.uint64),
        tuple(BINARY_LABELS),
        [f" {label}.0" for label in BINARY_LABELS],
        pd.Categorical(BINARY_LABELS, categories=[5, 1, 0]),
        pd.DataFrame({"y": BINARY_LABELS}, index=X.index),
        pl.Series(BINARY_LABELS),
        pl.DataFrame({"y": BINARY_LABELS}),
        pa.array(BINARY_LABELS),
    ],
)
def test_target_types_give_same_labels(y):
    inputs = prepare_inputs(X, y)
    assert repr(inputs.classes) == "(0, 1)"
    assert decode_labels(inputs) == BINARY_LABELS.tolist()


def test_rows_with_missing_target_are_dropped_and_counted():
    inputs = prepare_inputs(X, ["b ", None, " a", "", "a", np.nan])
    assert (inputs.classes, inputs.dropped_row_count) == (("a", "b"), 3)
    assert decode_labels(inputs) == ["b", "a", "a"]


@memory_only
def test_dropped_rows_do_not_shift_row_indices():
    inputs = prepare_inputs(X, ["b ", None, " a", "", "a", np.nan])
    assert inputs.row_indices.tolist() == [0, 2, 4]
    assert inputs.table.index.tolist() == ["u", "w", "y"]
    assert inputs.take(np.array([2, 0])).row_indices.tolist() == [4, 0]


def test_columns_named_as_arguments_are_excluded_from_features():
    frame = X.assign(**{" sold": TEXT_LABELS, "w": [1, 2, 3, 1, 2, 3], "p": POSITIVE_PROBA})
    inputs = prepare_inputs(frame, "sold", predictions="p", sample_weight="w")
    assert inputs.table.names.tolist() == ["x"]
    assert inputs.target_name == " sold"
    np.testing.assert_allclose(inputs.targets.weights, [0.5, 1, 1.5] * 2)
    np.testing.assert_allclose(inputs.targets.proba.values, PROBA)


@pytest.mark.parametrize(
    ("y", "options", "task"),
    [
        (np.arange(200) % 50, {}, "classification"),
        (np.arange(200) % 51, {}, "regression"),
        (np.arange(200) % 3 / 2, {}, "regression"),
        (np.arange(200) % 3 / 2, {"task": "classification"}, "classification"),
        (np.arange(200) % 3, {"task": "regression"}, "regression"),
        (np.arange(200) % 3, {"predictions": np.linspace(0, 2, 200)}, "regression"),
        (np.arange(200) % 60, {"predictions": np.full((200, 60), 1 / 60)}, "classification"),
        (pd.Categorical(np.arange(200) % 60), {}, "classification"),
        (pd.date_range("2024", periods=200), {}, "regression"),
        (None, {"predictions": np.linspace(0, 1, 200)}, "regression"),
        (None, {"predictions": np.linspace(0, 1, 200), "task": "classification"}, "classification"),
        (None, {"predictions": np.arange(200.0) % 2}, "classification"),
    ],
)
def test_task_is_inferred_from_values(y, options, task):
    assert prepare_inputs(np.arange(200), y, **options).task.name == task


def test_regression_target_distinguishes_integers_above_2_to_the_53():
    inputs = prepare_inputs(X, 2**60 + np.arange(6), task="regression")
    assert inputs.targets.y_true.values.tolist() == list(range(6))


def test_values_are_aligned_by_index():
    order = [3, 1, 0, 5, 4, 2]
    inputs = prepare_inputs(
        X,
        pd.Series(TEXT_LABELS, X.index).iloc[order],
        predictions=pd.DataFrame(PROBA, X.index, ["no", "yes"]).iloc[order[::-1]],
        sample_weight=pd.Series(POSITIVE_PROBA, X.index).iloc[::-1],
    )
    assert decode_labels(inputs) == TEXT_LABELS
    np.testing.assert_allclose(inputs.targets.proba.values, PROBA)
    np.testing.assert_allclose(inputs.targets.weights, POSITIVE_PROBA / POSITIVE_PROBA.mean())


@memory_only
def test_predictions_align_with_y_index_if_x_has_no_index():
    y = pd.Series(TEXT_LABELS, X.index)
    assert (
        decode_labels(prepare_inputs(X.to_numpy(), y, predictions=y.iloc[::-1]), "predicted_labels")
        == TEXT_LABELS
    )


@pytest.mark.parametrize(
    ("index", "other_index"), [(list("uvwxyz"), range(6)), ([0, 0, 1, 1, 2, 2], [0, 1, 2, 0, 1, 2])]
)
def test_unalignable_indexes_raise(index, other_index):
    with pytest.raises(ValueError, match=r"indexed differently.*y\.to_numpy"):
        prepare_inputs(X.set_axis(index), pd.Series(TEXT_LABELS, other_index))


@pytest.mark.parametrize("argument", ["y", "predictions", "sample_weight"])
def test_range_index_with_permuted_index_raises(argument, backend):
    # On Dask, the labels of a partition may not match at all, which has other advice.
    advice = r"by label or by position.*\.loc.*set_axis" if backend == "memory" else "pass"
    permuted, sequential = [3, 1, 0, 5, 4, 2], range(6)
    for index, other_index in ((permuted, sequential), (sequential, permuted)):
        with pytest.raises(ValueError, match=f"indexed differently.*{advice}"):
            prepare_inputs(
                X.set_axis(index),
                **{"y": BINARY_LABELS, argument: pd.Series(BINARY_LABELS, other_index)},
            )


@pytest.mark.parametrize(
    "predictions",
    [
        POSITIVE_PROBA,
        POSITIVE_PROBA[:, None],
        PROBA,
        PROBA.tolist(),
        PROBA.astype(np.float32),
        pd.DataFrame(PROBA, X.index),
        pd.DataFrame({" yes": POSITIVE_PROBA, "no": 1 - POSITIVE_PROBA}, X.index),
        pd.DataFrame(PROBA, X.index, ["no", "yes"]).convert_dtypes(),
        pd.Series(1 - POSITIVE_PROBA, X.index, name="no"),
        pl.DataFrame(PROBA),
        pl.DataFrame({"yes": POSITIVE_PROBA, "no": 1 - POSITIVE_PROBA}),
    ],
)
def test_prediction_types_give_same_probabilities(predictions):
    inputs = prepare_inputs(X, TEXT_LABELS, predictions=predictions)
    np.testing.assert_allclose(inputs.targets.proba.values, PROBA, atol=1e-7)
    np.testing.assert_allclose(inputs.targets.proba.values.sum(axis=1), 1, rtol=1e-14)
    assert decode_labels(inputs, "predicted_labels") == ["no", "yes", "no", "no", "yes", "yes"]


def test_binary_predictions_are_labels_only_if_they_match_classes():
    assert prepare_inputs(X, BINARY_LABELS, predictions=BINARY_LABELS * 1.0).targets.proba is None
    assert (
        decode_labels(
            prepare_inputs(X, TEXT_LABELS, predictions=BINARY_LABELS * 1.0), "predicted_labels"
        )
        == TEXT_LABELS
    )
    assert prepare_inputs(X, BINARY_LABELS.astype(bool), predictions=BINARY_LABELS).classes == (
        False,
        True,
    )


def test_unnamed_probability_columns_use_scikit_learn_class_order():
    inputs = prepare_inputs(X, ["9", "10"] * 3, predictions=PROBA)
    assert inputs.classes == (9, 10)
    np.testing.assert_allclose(inputs.targets.proba.values, PROBA[:, ::-1])


def test_classes_are_the_union_of_both_sources():
    predictions = pd.DataFrame({"yes": POSITIVE_PROBA, "maybe": 1 - POSITIVE_PROBA}, X.index)
    inputs = prepare_inputs(X, TEXT_LABELS, predictions=predictions)
    assert inputs.classes == ("maybe", "no", "yes")
    expected = np.column_stack([1 - POSITIVE_PROBA, np.zeros(6), POSITIVE_PROBA])
    np.testing.assert_allclose(inputs.targets.proba.values, expected)
    assert decode_labels(inputs) == TEXT_LABELS


def test_zero_weight_class_keeps_its_probability_column():
    inputs = prepare_inputs(
        X, list("abcabc"), predictions=np.eye(3)[[0, 1, 2] * 2], sample_weight=[0, 1, 2] * 2
    )
    assert decode_labels(inputs, "predicted_labels") == decode_labels(inputs) == list("bcbc")
    assert inputs.dropped_row_count == 0


def test_empty_row_without_prediction_is_dropped():
    frame = pd.DataFrame({"a": [1, None, 2, 3], "b": ["p", " ", "q", "p"]})
    inputs = prepare_inputs(frame, predictions=["u", None, "v", "u"])
    assert inputs.dropped_row_count == 1
    assert decode_labels(inputs, "predicted_labels") == ["u", "v", "u"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "at least one of y, model, predictions"),
        ({"y": TEXT_LABELS[:5]}, "6 rows, but y has 5"),
        ({"y": ["no"] * 6}, "only one class"),
        ({"y": [None] * 6}, "y is missing in every row"),
        ({"y": PROBA}, "several targets"),
        ({"y": "X"}, "y='X' is an unknown column. Did you mean 'x'"),
        ({"y": "x"}, "no feature beside the target"),
        ({"y": pd.cut(np.arange(6), 2), "task": "regression"}, "y must be numbers"),
        ({"y": TEXT_LABELS, "task": "regression"}, "y must be numbers"),
        ({"y": TEXT_LABELS, "task": "ranking"}, "task='ranking' is unknown"),
        ({"y": TEXT_LABELS, "categorical": ["z"]}, "categorical='z' is an unknown column"),
        ({"y": TEXT_LABELS, "predictions": BINARY_LABELS}, "matched by name"),
        ({"y": BINARY_LABELS, "predictions": 2 * BINARY_LABELS - 1}, "matched by name"),
        ({"y": BINARY_LABELS + 1, "predictions": BINARY_LABELS}, "matched by name"),
        ({"y": BINARY_LABELS, "predictions": POSITIVE_PROBA * 8 - 4}, "neither labels nor"),
        ({"y": [0, 1, 2] * 2, "predictions": POSITIVE_PROBA}, "probabilities of 3 classes"),
        ({"y": list("abcabc"), "predictions": PROBA}, "2 columns of probabilities.*3 classes"),
        ({"y": TEXT_LABELS, "predictions": PROBA * 0.9}, "sum to 1.*sums to 0.9"),
        ({"y": TEXT_LABELS, "predictions": PROBA * 3 - 1}, "at least 0"),
        ({"y": TEXT_LABELS, "predictions": np.where(PROBA > 0.85, np.nan, PROBA)}, "NaN.* 2 of 6"),
        ({"y": POSITIVE_PROBA, "predictions": [np.inf, *POSITIVE_PROBA[1:]]}, "infinite in 1 of 6"),
        ({"y": TEXT_LABELS, "predictions": [None, *TEXT_LABELS[1:]]}, "NaN, missing"),
        ({"y": POSITIVE_PROBA, "predictions": PROBA * 9}, "several targets"),
        ({"y": TEXT_LABELS, "predictions": TEXT_LABELS, "model": len}, "only one of them"),
        ({"predictions": ["no"] * 6}, "only one class"),
        ({"y": TEXT_LABELS, "sample_weight": POSITIVE_PROBA - 0.2}, "sample_weight is negative"),
        (
            {"y": TEXT_LABELS, "sample_weight": [np.nan, *POSITIVE_PROBA[1:]]},
            "missing or infinite in 1",
        ),
        ({"y": TEXT_LABELS, "sample_weight": -POSITIVE_PROBA}, "missing or infinite in 6 rows"),
        ({"y": TEXT_LABELS, "predictions": [None, *TEXT_LABELS[1:5], None]}, "in 2 of 6 rows"),
        ({"y": POSITIVE_PROBA, "model": lambda X: X["x"].where(X["x"] % 2 == 1)}, "in 3 of 6 rows"),
        ({"y": TEXT_LABELS, "sample_weight": np.zeros(6)}, "0 in every row"),
        ({"y": TEXT_LABELS, "sample_weight": TEXT_LABELS}, "sample_weight must be numbers"),
        ({"y": TEXT_LABELS, "sample_weight": BINARY_LABELS}, "only one class"),
    ],
)
def test_invalid_argument_raises_with_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        prepare_inputs(X, **arguments)


def test_multiple_target_names_raise():
    with pytest.raises(ValueError, match="several targets"):
        prepare_inputs(X.assign(a=BINARY_LABELS, b=BINARY_LABELS), ["a", "b"])


@memory_only
def test_class_limit_raises_before_prediction_or_copy():
    def model(rows):
        raise AssertionError("model must not be called")

    table = np.zeros((200_000, 50))
    ids = pd.Series(np.arange(200_000)).astype(str).radd("id")
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"looks like an ID.*2,000 classes.*Choose another"):
        prepare_inputs(table, ids, model)
    with pytest.raises(ValueError, match=r"limit of 2,000 classes.*task='regression'"):
        prepare_inputs(table, np.arange(200_000), model, task="classification")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 4
    max_class_labels = np.arange(3 * MAX_CLASSES) % MAX_CLASSES
    assert (
        len(prepare_inputs(max_class_labels, max_class_labels, task="classification").classes)
        == MAX_CLASSES
    )


def test_get_class_index_accepts_equivalent_labels():
    assert [
        prepare_inputs(X, BINARY_LABELS).get_class_index(label)
        for label in (0, 1.0, " 1", np.int8(0))
    ] == [
        0,
        1,
        1,
        0,
    ]
    assert prepare_inputs(X, TEXT_LABELS).get_class_index(" yes ") == 1
    with pytest.raises(
        ValueError, match=r"label='Yes' is an unknown class\. Use one of 'no', 'yes'"
    ):
        prepare_inputs(X, TEXT_LABELS).get_class_index("Yes")
    with pytest.raises(ValueError, match="needs classes"):
        prepare_inputs(X, POSITIVE_PROBA).get_class_index(1)


@memory_only
def test_check_k_accepts_only_positive_integers():
    assert [check_k(k) for k in (1, np.int8(7), 10.0, 10**30)] == [1, 7, 10, 10**30]
    for k in (0, -1, 2.5, np.nan, np.inf):
        with pytest.raises(ValueError, match="at least 1"):
            check_k(k)
    for k in ("10", None, True):
        with pytest.raises(TypeError, match="not a number"):
            check_k(k)


def test_separation_and_output_defaults_depend_on_inputs():
    classes, numbers = (
        prepare_inputs(X, TEXT_LABELS, predictions=TEXT_LABELS),
        prepare_inputs(X, POSITIVE_PROBA, predictions=POSITIVE_PROBA),
    )
    assert check_separation(None, classes) is SEPARATIONS["l1"]
    assert check_separation("KL", classes) is SEPARATIONS["kl"]
    assert check_separation(None, numbers) is SEPARATIONS["cvm"]
    assert (check_output(None, classes), check_output(None, numbers)) == ("label", "proba")
    with pytest.raises(ValueError, match="needs a numeric target"):
        check_separation("cvm", classes)
    with pytest.raises(ValueError, match="Did you mean 'kuiper'"):
        check_separation("kuyper", classes)
    with pytest.raises(ValueError, match="the predictions are labels"):
        check_output("proba", classes)


@memory_only
def test_check_seed_accepts_integer_or_generator():
    assert check_seed(np.int64(3)) == 3
    assert check_seed(np.random.default_rng(1)) == check_seed(np.random.default_rng(1))
    with pytest.raises(ValueError, match="rng=-1"):
        check_seed(-1)


@pytest.mark.parametrize(
    "labels",
    [
        list("abcdefgh"),
        [f"class {i % 30}" for i in range(40)],
        [f"2020-{i % 12 + 1:02}" for i in range(60)],
        [f"{i % 24}:00" for i in range(60)],
        [f"{i % 12} kg" for i in range(60)],
    ],
)
def test_few_distinct_text_labels_are_classes(labels):
    inputs = prepare_inputs(np.arange(len(labels)), labels, predictions=labels)
    assert inputs.classes == tuple(sorted(set(labels)))


def test_unique_labels_are_classes_only_if_task_or_model_declares_it():
    class LookupClassifier:
        classes_ = np.array([f"p{i:02}" for i in range(80)])

        def predict(self, rows):
            return self.classes_[rows]

    rows, labels = np.arange(80), LookupClassifier.classes_
    with pytest.raises(ValueError, match=r"looks like an ID.*task='classification'"):
        prepare_inputs(rows, labels)
    for inputs in (
        prepare_inputs(rows, labels, task="classification"),
        prepare_inputs(rows, labels, LookupClassifier()),
    ):
        assert inputs.classes == tuple(labels)


def test_range_index_probability_columns_are_matched_by_name():
    proba = pd.DataFrame(np.eye(3)[[0, 1, 2, 0, 1, 2]], X.index)
    reversed_columns = prepare_inputs(X, [0, 1, 2] * 2, predictions=proba.iloc[:, ::-1])
    assert np.array_equal(reversed_columns.targets.proba.values, proba)
    assert prepare_inputs(X, predictions=proba.set_axis(range(1, 4), axis=1)).classes == (1, 2, 3)
