"""The same inputs through the function, the widget and the magic, in JupyterLab in Chromium.

Name some cases to run only those, as in `interfaces.py wine sparse`.
"""

import sys

from browser import open_notebook
from timing import format_duration

SETUP = """
import time

import numpy as np, pandas as pd, polars as pl
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

import xi_widgets as xw
from notebooks import datasets

rng = np.random.default_rng(0)

def classes(signal, count):
    return pd.qcut(signal + rng.normal(size=len(signal)), count, labels=False)
"""

CASES = {
    "wine, 3,249 × 11, a forest": """
        X = datasets.wine()
        y = X.pop("quality")
        model = RandomForestClassifier(random_state=0).fit(X[1::2], y[1::2])
        X, y = X[::2], y[::2]
    """,
    "tall, 1,000,000 × 50, a classifier": """
        X = rng.normal(size=(1_000_000, 50))
        y = classes(X[:, 0], 5)
        model = LogisticRegression().fit(X[:5000], y[:5000])
    """,
    "polars, 300,000 × 20, a regressor": """
        X = pl.DataFrame(rng.normal(size=(300_000, 20)))
        y = X[:, 0].to_numpy() + rng.normal(size=len(X))
        model = LinearRegression().fit(X[:5000], y[:5000])
    """,
    "wide, 300 × 20,000": """
        X = rng.normal(size=(300, 20_000))
        y = classes(X[:, 0], 2)
    """,
    "classes, 100,000 × 30, 300 of them": """
        X = rng.normal(size=(100_000, 30))
        y = classes(X[:, 0], 300).astype(str)
    """,
    "text, 500,000 × 10": """
        codes = rng.integers(0, 50, (500_000, 10))
        X, y = "word " + pd.DataFrame(codes).astype(str), classes(codes[:, 0] / 20, 3)
    """,
    "images, 70,000 × 28 × 28": "X, y = datasets.fashion_mnist()",
    "sparse, 100,000 × 100,000, 10 million entries": """
        X = sparse.random_array((100_000, 100_000), density=0.001, format="csr", rng=rng)
        y = rng.integers(0, 5, 100_000)
    """,
}

FUNCTION = """
start = time.perf_counter()
xw.explain(X, y, model).scores()
print(time.perf_counter() - start)
"""

# Seconds from running the cell until a new explorer shows each of these.
TIMING_SCRIPT = """async ([index, marks]) => {
    const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const { content } = jupyterapp.shell.currentWidget;
    content.activeCellIndex = index;
    const start = performance.now();
    jupyterapp.commands.execute("notebook:run-cell");
    const hasMatch = (cell, selector) =>
        cell.querySelector(selector) ??
        cell.querySelector(".xi-explorer")?.shadowRoot.querySelector(selector);
    const times = [];
    for (const mark of marks) {
        do await frame();
        while (!hasMatch(content.widgets[index].node, mark));
        times.push((performance.now() - start) / 1000);
    }
    return times;
}"""
MILESTONE_SELECTORS = [
    "[data-panel=ranking] svg text",
    "[aria-busy=false].xi-explorer",
    "[data-filled=true]",
]


def time_cell(notebook, index):
    times = notebook.page.evaluate(TIMING_SCRIPT, [index, MILESTONE_SELECTORS])
    notebook.run_command("notebook:clear-all-cell-outputs")
    return times


def main():
    cells = [SETUP, "xw.explain(X, y, model)", "get_ipython().run_line_magic('xi', names)"]
    print("| input | function | widget | magic | findings | fetched ahead |")
    print("|---|---|---|---|---|---|")
    with open_notebook(*cells) as notebook:
        notebook.run_cell(0)
        notebook.execute("X, y, model = np.eye(4), [0, 1, 0, 1], None")
        duration = format_duration(time_cell(notebook, 1)[0])
        print(f"| the kernel's first explorer | | {duration} | | | |")
        notebook.execute("%load_ext xi_widgets")
        for name, code in CASES.items():
            if len(sys.argv) == 1 or name.split(",")[0] in sys.argv:
                notebook.execute("model = None")
                notebook.execute(code)
                notebook.execute("names = 'X y' if model is None else 'X y model'")
                function = min(float(notebook.execute(FUNCTION)) for _ in range(2))
                widget, findings, filled = time_cell(notebook, 1)
                times = [function, widget, time_cell(notebook, 2)[0], findings, filled]
                print(f"| {name} | {' | '.join(map(format_duration, times))} |", flush=True)


if __name__ == "__main__":
    main()
