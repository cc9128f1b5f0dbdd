"""Seconds, multiple of `scores()` and added peak memory of every public call, on mixed tables.

Each measurement is a forked process that starts from the raw table, so it includes `explain` and
the model's predictions. Memory is the growth of that process's peak resident set size.
"""

import argparse
import contextlib
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from IPython.core.interactiveshell import InteractiveShell
from scipy.special import softmax
from timing import format_duration

import xi_widgets as xw

USUAL_ROW_COUNT = 20_000
USUAL_COLUMN_COUNT = 20
# Factors on the row count and the column count.
SIZES = {"usual": (1, 1), "rows": (10, 1), "columns": (1, 10)}
# A class count of 0 is a numeric target.
TABLES = {
    "binary": {"class_count": 2},
    "regression": {"class_count": 0, "is_weighted": True},
    "multiclass": {"class_count": 50},
}
MODEL_COLUMNS = ["x0", "x1", "x2"]
WORDS = ["".join(letters) for letters in product("aeiou", "bdklmnprst", "aeiou", "lnrs")]
# A call may add this multiple of its input's size, plus `MEMORY_ALLOWANCE_BYTES`.
MEMORY_FACTOR = 3
MEMORY_ALLOWANCE_BYTES = 200e6


@dataclass(frozen=True)
class Model:
    """Predicts from `MODEL_COLUMNS` at little cost, so that the timings are those of xi-widgets."""

    class_count: int

    def __call__(self, X):
        signal = compute_signal(X)
        if not self.class_count:
            return signal
        return softmax(np.outer(signal, np.linspace(-1, 1, self.class_count)), axis=1)


@dataclass(frozen=True)
class Inputs:
    X: pd.DataFrame
    y: np.ndarray
    model: Model
    weights: np.ndarray | None

    @property
    def numeric_columns(self):
        return self.X.filter(regex=r"^x\d")

    def explain(self, rows=slice(None), **arguments):
        weights = None if self.weights is None else self.weights[rows]
        return xw.explain(
            self.X[rows], self.y[rows], self.model, sample_weight=weights, **arguments
        )

    def count_bytes(self):
        """Return the size of X, y, the weights and the model's output."""
        arrays = [self.y, self.weights, self.model(self.X)]
        return self.X.memory_usage(deep=True).sum() + sum(a.nbytes for a in arrays if a is not None)


def compute_signal(X):
    first, second, third = np.asarray(X[MODEL_COLUMNS]).T
    return first + 0.5 * second * third


def make_inputs(row_count, column_count, class_count, is_weighted=False):
    """Return numbers, some missing, a date, categories of 3 and 800 values, text and an ID."""
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=row_count) for index in range(column_count - 8)}
    columns |= {
        "skewed": rng.lognormal(sigma=2, size=row_count),
        "count": rng.poisson(3, row_count),
        "missing": np.where(rng.random(row_count) < 0.2, np.nan, rng.normal(size=row_count)),
        "date": np.datetime64("2020-01-01") + rng.integers(1500, size=row_count).astype("m8[D]"),
        "plan": rng.choice(["basic", "plus", "premium"], row_count),
        "city": np.char.add("city ", rng.integers(800, size=row_count).astype(str)),
        "comment": [" ".join(words) for words in rng.choice(WORDS, (row_count, 6))],
        "id": np.char.add("customer-", rng.permutation(row_count).astype(str)),
    }
    X, model = pd.DataFrame(columns), Model(class_count)
    if class_count:
        y = (model(X).cumsum(axis=1)[:, :-1] < rng.random((row_count, 1))).sum(axis=1)
    else:
        y = model(X) + rng.normal(size=row_count)
    return Inputs(X, y, model, rng.lognormal(size=row_count) if is_weighted else None)


@cache
def get_shell():
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "xi_widgets")
    return shell


def run_magic(inputs):
    shell = get_shell()
    shell.push({"X": inputs.X, "y": inputs.y, "model": inputs.model})
    shell.run_line_magic("xi", "X y model")


def export_page(inputs):
    with tempfile.TemporaryDirectory() as output_directory:
        inputs.explain().to_html(Path(output_directory) / "page.html")


def compare_halves(inputs):
    halves = {name: inputs.explain(slice(start, None, 2)) for start, name in enumerate("ab")}
    xw.compare(halves).scores()


def detect_drift(inputs):
    return xw.detect_drift(inputs.X[::2], inputs.X[1::2], model=inputs.model).table


def select_columns(inputs):
    score = xw.xi_classif if inputs.model.class_count else xw.xi_regression
    return score(inputs.X, inputs.y)


def compute_attribution(function, inputs):
    """Call `function` on 100 rows of the numeric columns, with their means as the baseline."""
    X = inputs.numeric_columns
    return function(compute_signal, X[:100], X.mean())


def decompose_row(inputs):
    X = inputs.numeric_columns.iloc[:, :10]
    return xw.anchored_decomposition(compute_signal, X.iloc[0], X.mean())


def evaluate_attribution(inputs):
    X = inputs.numeric_columns
    return xw.insertion_deletion(compute_signal, X[:100], X.mean(), X[:100].to_numpy())


# The first call is the unit of the multiples. `widget` and `%xi` compute the explorer's first page;
# interfaces.py times its painting in a browser. `%xi` takes no weights.
CALLS = {
    "scores": lambda inputs: inputs.explain().scores(),
    "widget": lambda inputs: inputs.explain().widget(),
    "%xi": run_magic,
    "chart": lambda inputs: inputs.explain().chart(),
    "agreement": lambda inputs: inputs.explain().agreement(),
    "check_agreement": lambda inputs: inputs.explain().check_agreement(),
    "profile": lambda inputs: inputs.explain().profile("x0"),
    "significance": lambda inputs: inputs.explain().significance(),
    "intervals": lambda inputs: inputs.explain().intervals(),
    "k_curve": lambda inputs: inputs.explain().k_curve(),
    "n_curve": lambda inputs: inputs.explain().n_curve(),
    "bootstrap": lambda inputs: inputs.explain().bootstrap(),
    "findings": lambda inputs: inputs.explain().findings(),
    "joint": lambda inputs: inputs.explain().joint("x1", "x2"),
    "pairs": lambda inputs: inputs.explain().pairs(),
    "given": lambda inputs: inputs.explain().at(given="x0").scores(),
    "given_category": lambda inputs: inputs.explain().at(given="city").scores(),
    "select_features": lambda inputs: inputs.explain().select_features(),
    "compute_associations": lambda inputs: inputs.explain().compute_associations(),
    "explain_words": lambda inputs: inputs.explain().explain_words("comment").scores(),
    "groups": lambda inputs: inputs.explain(groups="city").scores(),
    "by": lambda inputs: inputs.explain().by("plan").scores(),
    "compare": compare_halves,
    "compute_metrics": lambda inputs: inputs.explain().compute_metrics(by="plan"),
    "find_slices": lambda inputs: inputs.explain().find_slices(),
    "detect_drift": detect_drift,
    "to_html": export_page,
    "xi_classif": select_columns,
    "baselines": lambda inputs: xw.baselines(inputs.X, inputs.y, inputs.model),
    "cohort_shapley": lambda inputs: xw.cohort_shapley(inputs.X, inputs.y, range(10)),
    "variance_shapley": lambda inputs: xw.variance_shapley(inputs.X.iloc[:, :5], inputs.y),
    "baseline_shapley": lambda inputs: compute_attribution(xw.baseline_shapley, inputs),
    "integrated_gradients": lambda inputs: compute_attribution(xw.integrated_gradients, inputs),
    "anchored_decomposition": decompose_row,
    "insertion_deletion": evaluate_attribution,
    "sobol": lambda inputs: xw.sobol(compute_signal, inputs.numeric_columns),
}


def get_peak_bytes():
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes


def run_call(name, inputs):
    with contextlib.redirect_stdout(io.StringIO()):
        CALLS[name](inputs)


def send_measurement(name, inputs, connection):
    """Send the call's seconds and added bytes, or the message of its ValueError."""
    initial_bytes, start = get_peak_bytes(), time.perf_counter()
    try:
        run_call(name, inputs)
    except ValueError as error:
        connection.send(f"refused: {str(error)[:60]}")
    else:
        connection.send((time.perf_counter() - start, get_peak_bytes() - initial_bytes))


def measure_call(name, inputs, timeout):
    """Return the call's seconds and added bytes, or a description of its failure."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=send_measurement, args=(name, inputs, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(timeout) else f"over {timeout:g} s"
    except EOFError:
        return "crashed"
    finally:
        process.kill()
        process.join()


def format_measurement(measurement, unit, max_bytes):
    """Return a table entry. `unit` is the measurement of `scores()`."""
    if isinstance(measurement, str):
        return measurement
    seconds, added_bytes = measurement
    multiple = "" if isinstance(unit, str) else f" {seconds / unit[0]:.1f}×,"
    emphasis = "**" * bool(added_bytes > max_bytes)
    return f"{format_duration(seconds)},{multiple} {emphasis}{added_bytes / 1e6:,.0f} MB{emphasis}"


def print_table(tables, names, timeout):
    """Print a row for each call in `names`, and a column for each of `tables`."""
    limits = [MEMORY_FACTOR * t.count_bytes() + MEMORY_ALLOWANCE_BYTES for t in tables.values()]
    print(f"| call | {' | '.join(tables)} |\n|---|{'---|' * len(tables)}")
    print(f"| memory limit | {' | '.join(f'{limit / 1e6:,.0f} MB' for limit in limits)} |")
    units = None
    for name in names:
        measurements = [measure_call(name, inputs, timeout) for inputs in tables.values()]
        units = units or measurements
        entries = map(format_measurement, measurements, units, limits, strict=True)
        print(f"| `{name}` | {' | '.join(entries)} |", flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", nargs="+", choices=list(CALLS), default=list(CALLS))
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--row-count", type=int, default=USUAL_ROW_COUNT, help="of the usual size")
    parser.add_argument("--timeout", type=float, default=30, help="seconds per call")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    names = list(dict.fromkeys(["scores", *arguments.calls]))
    # Lazy imports are resolved here, once, and inherited by every measured process.
    small_inputs = make_inputs(300, 11, 2)
    for name in names:
        run_call(name, small_inputs)
    for size in arguments.sizes:
        row_factor, column_factor = SIZES[size]
        shape = arguments.row_count * row_factor, USUAL_COLUMN_COUNT * column_factor
        print(f"\n{shape[0]:,} rows × {shape[1]} columns\n")
        tables = {name: make_inputs(*shape, **TABLES[name]) for name in arguments.tables}
        print_table(tables, names, arguments.timeout)


if __name__ == "__main__":
    main()
