import dask.array as da
import keras
import numpy as np
import pytest
from keras import layers
from scipy.special import expit, softmax

import xi_widgets as xw
from tests_networks.data import BINARY, FRAME, IMAGES, WEIGHTS, X, Y, assert_same_scores


def make_model(output_count=3, activation=None):
    keras.utils.set_random_seed(0)
    hidden = layers.Dense(8, "tanh"), layers.BatchNormalization(), layers.Dropout(0.5)
    return keras.Sequential([keras.Input((4,)), *hidden, layers.Dense(output_count, activation)])


def explain_softmax(model, rows=X):
    """The reference: probabilities that are computed outside the package."""
    return xw.explain(rows, Y, predictions=softmax(model.predict(rows, verbose=0), axis=1))


@pytest.fixture(scope="module")
def fitted():
    model = make_model()
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(X, Y, batch_size=100, verbose=0)
    return model


@pytest.mark.parametrize("link", [None, "logit"])
@pytest.mark.parametrize("rows", [X, FRAME], ids=["array", "frame"])
def test_logits_give_scores_of_softmax(fitted, rows, link):
    explanation = xw.explain(rows, Y, fitted, link=link)
    assert_same_scores(explanation, explain_softmax(fitted))
    assert "Sequential (read as logits)" in str(explanation)


def test_bound_predict_and_dask(fitted):
    expected = explain_softmax(fitted)
    assert_same_scores(xw.explain(X, Y, fitted.predict), expected)
    assert_same_scores(
        xw.explain(da.from_array(X, (200, 4)), da.from_array(Y, 200), fitted), expected
    )


def test_softmax_output_is_unchanged():
    explanation = xw.explain(X, Y, make_model(3, "softmax"))
    assert_same_scores(explanation, explain_softmax(make_model()))
    assert "logits" not in str(explanation)


@pytest.mark.parametrize("activation", [None, "sigmoid"])
@pytest.mark.parametrize("y", [BINARY, None], ids=["y", "no_y"])
def test_single_output_of_a_compiled_classifier(activation, y):
    model = make_model(1, activation)
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=activation is None))
    proba = expit(make_model(1).predict(X, verbose=0))
    expected = xw.explain(X, y, predictions=proba, task="classification")
    assert_same_scores(xw.explain(X, y, model), expected)


def test_functional_model_of_images():
    images, inputs = IMAGES[:, 0], keras.Input((6, 6))
    scaled = layers.Lambda(lambda x: x / 255)(inputs)
    model = keras.Model(inputs, layers.Dense(3)(layers.Flatten()(scaled)))
    explanation = xw.explain(images, Y, model, reference=images)
    assert_same_scores(explanation, explain_softmax(model, images))
    assert not explanation.detect_drift().outputs["drifted"].any()


def test_model_is_left_as_found(capsys):
    model = make_model()

    def take_snapshot():
        return (
            [keras.ops.convert_to_numpy(variable).tolist() for variable in model.variables],
            [getattr(layer, "training", None) for layer in (model, *model.layers)],
            [getattr(variable.value, "grad", None) for variable in model.variables],
            model.predict_function,
        )

    before = take_snapshot()
    xw.explain(X, Y, model)
    xw.detect_drift(X, X + 1, model=model)
    xw.integrated_gradients(model, X[0], 0, label=0)
    assert take_snapshot() == before
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("measure", [xw.baseline_shapley, xw.integrated_gradients])
def test_attributions_of_a_linear_model(measure):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(3, use_bias=False)])
    model.set_weights([WEIGHTS])
    result = measure(model, FRAME[:3], 0, label=0)
    np.testing.assert_allclose(result.values, X[:3] * WEIGHTS[:, 0], atol=1e-3)


def test_unbuilt_model_and_wrong_width_are_refused():
    model = keras.Sequential([layers.Dense(3)])
    with pytest.raises(ValueError, match="not fitted"):
        xw.explain(X, Y, model)
    assert not model.built
    inputs = keras.Input((4,))
    for model in (make_model(), keras.Model(inputs, layers.Dense(3)(inputs))):
        with pytest.raises(ValueError, match="fitted on 4 columns"):
            xw.explain(X[:, :3], Y, model)


def test_magic_finds_model_without_running_user_code(notebook):
    shell = notebook(
        """
        import keras
        from tests_networks.data import X, Y as y

        calls = []

        class Network(keras.Model):
            def __init__(self):
                super().__init__()
                self.dense = keras.layers.Dense(3)

            def call(self, x):
                return self.dense(x)

            def __getattribute__(self, name):
                calls.append(name)
                return super().__getattribute__(name)

        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
        network, unbuilt, metric = Network(), Network(), keras.metrics.AUC()
        network.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        history = network.fit(X_train, y_train, batch_size=200, verbose=0)
        calls.clear()
        """,
        "data_only = %xi --no-model",
    )
    assert shell.user_ns["calls"] == []
    notebook("found = %xi")
    expected = xw.explain(*(shell.user_ns[name] for name in ("X_test", "y_test", "network")))
    assert_same_scores(shell.user_ns["found"].explanation, expected)
