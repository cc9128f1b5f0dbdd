import copy

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy.sparse import csr_array
from torch import nn

import xi_widgets as xw
from tests_networks.data import BINARY, FRAME, IMAGES, WEIGHTS, X, Y, assert_same_scores

TENSOR = torch.tensor(X)


@pytest.fixture(autouse=True)
def set_seed():
    torch.manual_seed(0)


def make_linear(weights=WEIGHTS):
    layer = nn.Linear(*weights.shape, bias=False)
    layer.weight.data = torch.tensor(weights.T.copy())
    return layer


def make_network(output_count=3):
    layers = nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(), nn.Linear(8, output_count)
    return nn.Sequential(*layers)


def explain_softmax(module, inputs=TENSOR, rows=X, y=Y):
    """The reference: probabilities that are computed outside the package."""
    proba = copy.deepcopy(module).eval()(inputs).double().softmax(1).detach().numpy()
    return xw.explain(rows, y, predictions=proba)


class Recorder(nn.Module):
    """Records the conditions of each call, and changes a buffer in any mode."""

    def __init__(self):
        super().__init__()
        self.calls, self.should_fail = [], False
        self.register_buffer("call_count", torch.zeros(()))

    def forward(self, x):
        self.call_count += 1
        self.calls.append((len(x), self.training, torch.is_grad_enabled()))
        if self.should_fail:
            raise RuntimeError("forward failed")
        return x


@pytest.mark.parametrize("link", [None, "logit"])
def test_logits_give_scores_of_softmax(link):
    network = make_network()
    explanation = xw.explain(X, Y, network, link=link)
    assert_same_scores(explanation, explain_softmax(network))
    assert "Sequential (read as logits)" in str(explanation)


@pytest.mark.parametrize(
    "rows",
    [
        TENSOR,
        TENSOR.clone().requires_grad_(),
        TENSOR.double(),
        FRAME,
        FRAME.astype("Float64"),
        pl.DataFrame(FRAME.to_dict("list")),
        csr_array(X),
        X.tolist(),
    ],
    ids=["tensor", "grad", "double", "pandas", "nullable", "polars", "sparse", "list"],
)
def test_any_table_reaches_the_module(rows):
    network = make_network()
    assert_same_scores(xw.explain(rows, torch.tensor(Y), network), explain_softmax(network))


def test_dask_threads_predict_in_evaluation_mode():
    network = make_network()
    explanation = xw.explain(da.from_array(X, (50, 4)), da.from_array(Y, 50), network)
    assert_same_scores(explanation, explain_softmax(network))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_rows_take_the_dtype_of_the_module(dtype):
    network = make_linear().to(dtype)
    assert_same_scores(xw.explain(X, Y, network), explain_softmax(network, TENSOR.to(dtype)))


def test_rows_move_to_the_device_of_the_module():
    class DeviceProbe(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.devices = nn.Parameter(torch.ones(1, device="meta")), set()

        def forward(self, x):
            self.devices.add(x.device.type)
            return TENSOR[:, :3]

    xw.explain(X, Y, probe := DeviceProbe())
    assert probe.devices == {"meta"}


@pytest.mark.parametrize(
    ("head", "phrase"), [(nn.Softmax(1), "Sequential,"), (nn.LogSoftmax(1), "log-probabilities")]
)
def test_probabilities_and_their_logarithms(head, phrase):
    explanation = xw.explain(X, Y, nn.Sequential(make_linear(), head))
    assert_same_scores(explanation, explain_softmax(make_linear()))
    assert phrase in str(explanation)


@pytest.mark.parametrize("y", [BINARY, np.where(BINARY, "yes", "no"), torch.tensor(BINARY).float()])
def test_single_logit_gives_scores_of_sigmoid(y):
    layer = make_linear(WEIGHTS[:, :1])
    explanation = xw.explain(X, y, layer)
    assert_same_scores(explanation, xw.explain(X, y, nn.Sequential(layer, nn.Sigmoid())))
    assert "read as logits" in str(explanation)


def test_least_squares_output_is_not_a_logit():
    layer = nn.Linear(4, 1)
    solution = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), BINARY)[0]
    layer.weight.data, layer.bias.data = (
        torch.tensor(solution[None, :4]),
        torch.tensor(solution[4:]),
    )
    with pytest.raises(ValueError, match="link='score'"):
        xw.explain(X, BINARY, layer)


def test_regression_network_is_not_read_as_logits():
    y, layer = X[:, 0] + X[:, 3], make_linear(WEIGHTS[:, :1])
    assert_same_scores(
        xw.explain(X, y, layer), xw.explain(X, y, predictions=X @ WEIGHTS[:, 0]), 1e-3
    )


def test_images_and_embeddings_keep_shape_and_integers():
    convolution = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(32, 3))
    expected = explain_softmax(convolution, torch.tensor(IMAGES).float(), IMAGES)
    assert_same_scores(xw.explain(IMAGES, Y, convolution), expected)
    tokens = torch.tensor(IMAGES[:, 0, 0]).long()
    embedding = nn.Sequential(nn.EmbeddingBag(256, 3, max_norm=0.5))
    weight = embedding[0].weight.detach().clone()
    expected = explain_softmax(embedding, tokens, tokens)
    assert_same_scores(xw.explain(pd.DataFrame(IMAGES[:, 0, 0]), Y, embedding), expected)
    assert torch.equal(embedding[0].weight, weight)


CALLS = {
    "explain": lambda f: xw.explain(X, Y, f, reference=TENSOR, y_reference=Y).detect_drift().table,
    "bound_forward": lambda f: xw.explain(X, Y, f.forward),
    "detect_drift": lambda f: xw.detect_drift(TENSOR, TENSOR + 1, model=f).outputs,
    "baselines": lambda f: xw.baselines(TENSOR, Y, f, repeats=1, loss="log_loss"),
    "baseline_shapley": lambda f: xw.baseline_shapley(f, TENSOR[0], TENSOR[1], label=1),
    "integrated_gradients": lambda f: xw.integrated_gradients(f, TENSOR[:2], 0, label=1),
    "anchored": lambda f: xw.anchored_decomposition(f, TENSOR[0], TENSOR.mean(0), label=1),
    "sobol": lambda f: xw.sobol(f, TENSOR, n=64, label=1),
    "insertion": lambda f: xw.insertion_deletion(f, TENSOR[0], TENSOR[1], TENSOR[2], label=1),
}


@pytest.mark.parametrize("should_fail", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_module_is_left_as_found(name, should_fail):
    recorder, network = Recorder(), make_network()
    network.append(recorder)
    network[3].eval()
    network(TENSOR).sum().backward()
    network[0].bias.grad = None
    recorder.calls, recorder.should_fail = [], should_fail

    def take_snapshot():
        tensors = [*network.parameters(), *network.buffers()]
        return (
            [module.training for module in network.modules()],
            [(id(t), t.tolist(), t._version, t.requires_grad) for t in tensors],
            [None if t.grad is None else t.grad.tolist() for t in tensors],
            torch.get_rng_state().tolist(),
        )

    before = take_snapshot()
    if should_fail:
        with pytest.raises(RuntimeError, match="forward failed"):
            CALLS[name](network)
    else:
        CALLS[name](network)
        _, training_flags, gradient_flags = zip(*recorder.calls, strict=True)
        assert not any(training_flags)
        assert any(gradient_flags) == (name == "integrated_gradients")
    assert take_snapshot() == before


def test_batches_are_bounded_and_a_squeezed_last_row_is_kept():
    class Squeezed(nn.Sequential):
        def forward(self, x):
            return super().forward(x).squeeze()

    rows, recorder = np.resize(X, (16_385, 4)), Recorder()
    network = Squeezed(make_linear(), recorder)
    explanation = xw.explain(rows, model=network, assume_independent=True)
    assert [call[0] for call in recorder.calls] == [16_384, 1]
    assert "3 classes" in str(explanation)


def test_function_of_tensors_gets_tensors_and_may_return_gradients():
    layer = make_linear()
    expected = explain_softmax(layer)
    assert_same_scores(xw.explain(TENSOR, Y, lambda x: layer(x).softmax(1)), expected)
    assert_same_scores(xw.explain(X, Y, lambda x: layer(torch.tensor(x))), expected)
    assert_same_scores(xw.explain(X, Y, predictions=layer(TENSOR)), expected)
    result = xw.baseline_shapley(lambda x: layer(x)[:, 0], TENSOR[0], torch.zeros(4))
    np.testing.assert_allclose(result.values, X[:1] * WEIGHTS[:, 0], atol=1e-6)


@pytest.mark.parametrize("takes_tensors", [False, True])
def test_custom_predict_proba_is_preferred(takes_tensors):
    class Classifier(nn.Sequential):
        def predict_proba(self, rows):
            return self(2 * (rows if takes_tensors else torch.tensor(rows))).softmax(1)

    network = Classifier(make_linear(), nn.Dropout())
    assert_same_scores(xw.explain(X, Y, network), explain_softmax(network, 2 * TENSOR))


def test_per_row_arguments_may_be_tensors():
    layer, weights, groups = make_linear(), 1.0 + BINARY, np.arange(len(X)) // 5
    tables = [
        xw.explain(
            X, Y, layer, sample_weight=convert(weights), groups=convert(groups)
        ).compute_metrics(by=convert(BINARY))
        for convert in (torch.tensor, np.asarray)
    ]
    pd.testing.assert_frame_equal(*tables)


def test_compare_pairs_two_modules():
    modules = {"random": make_network(), "true": make_linear()}
    metrics = xw.compare({k: xw.explain(X, Y, m) for k, m in modules.items()}).compute_metrics()
    assert metrics.loc[("true", "log_loss"), "difference_high"] < 0


@pytest.mark.parametrize("rows", [TENSOR[:3], FRAME[:3]], ids=["tensor", "frame"])
def test_integrated_gradients_match_a_riemann_sum_of_autograd(rows):
    network = make_network().double().eval()
    result = xw.integrated_gradients(network, rows, 0, label=2)
    x, steps = TENSOR[:3].double(), (torch.arange(2000).double() + 0.5) / 2000
    path = (steps[:, None, None] * x).reshape(-1, 4).requires_grad_()
    [gradient] = torch.autograd.grad(network(path)[:, 2].sum(), path)
    np.testing.assert_allclose(result.values, gradient.reshape(-1, 3, 4).mean(0) * x, atol=1e-6)
    assert "PyTorch's gradients" in result.notes[0]


@pytest.mark.parametrize("layers", [[], [nn.ReLU(inplace=True), nn.Flatten()]])
def test_integrated_gradients_of_channels_first_images(layers):
    images, linear = torch.rand(2, 3, 5, 5), nn.Linear(75, 1)
    with torch.no_grad():
        result = xw.integrated_gradients(nn.Sequential(*layers, linear), images, 0)
        expected = (images * linear.weight.reshape(3, 5, 5)).permute(0, 2, 3, 1).flatten(1)
    np.testing.assert_allclose(result.values, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "module", "message"),
    [
        (FRAME.assign(d="text"), nn.Linear(4, 3), "not numeric: 'd'"),
        (X, nn.Linear(5, 3), "fitted on 5 columns"),
        (X, nn.LazyLinear(3), "not fitted"),
        (X, nn.GRU(4, 3), "returned a tuple"),
    ],
)
def test_errors_name_the_cause(rows, module, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xw.explain(rows, Y, module)


def test_magic_finds_module_and_tensors_without_running_user_code(notebook):
    shell = notebook(
        """
        import torch
        from torch import nn
        from tests_networks.data import X as rows, Y as labels

        calls = []

        class Network(nn.Module):
            def __init__(self):
                super().__init__()
                self.body = nn.Linear(4, 3)

            def forward(self, x):
                return self.body(x)

            def __getattribute__(self, name):
                calls.append(name)
                return super().__getattribute__(name)

        class LoggingTensor(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, types, args=(), kwargs=None):
                calls.append(function)
                return super().__torch_function__(function, types, args, kwargs)

        X_train, X_test = torch.tensor(rows).split(400)
        y_train, y_test = torch.tensor(labels).split(400)
        del rows, labels
        network, criterion = Network(), nn.CrossEntropyLoss()
        optimizer, layer = torch.optim.SGD(network.parameters()), network.body
        output, logged = network(X_test), X_test.as_subclass(LoggingTensor)
        loss, sparse = criterion(output, y_test), torch.eye(30).to_sparse()
        logits = network(X_test)
        calls.clear()
        """,
        "data_only = %xi --no-model",
    )
    assert shell.user_ns["calls"] == []
    notebook("found = %xi", "named = %xi X_test y_test logits --link logit")
    expected = xw.explain(*(shell.user_ns[name] for name in ("X_test", "y_test", "network")))
    for name in ("found", "named"):
        assert_same_scores(shell.user_ns[name].explanation, expected)
