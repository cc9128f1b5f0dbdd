"""A process's first explorer, and each panel's first response, without a browser.

Panels are requested in the registry's order from one explorer, so each reuses what earlier ones
cached, as in a notebook.
"""

import argparse
import subprocess
import sys
import tempfile
import time

from calls import TABLES, make_inputs
from timing import format_duration

from xi_widgets.widgets.page import build_request, compute_responses

FIRST_EXPLORER = """
import os, sys, time
import IPython, numpy as np
import xi_widgets as xw

os.environ["XDG_CACHE_HOME"] = sys.argv[1]
X = np.random.default_rng(0).normal(size=(1000, 10))
start = time.perf_counter()
xw.explain(X, X[:, 0] > 0).widget()
print(time.perf_counter() - start)
"""


def time_first_explorer(cache_directory):
    command = [sys.executable, "-c", FIRST_EXPLORER, cache_directory]
    return float(subprocess.check_output(command, text=True))


def time_panels(inputs):
    """Return the seconds of `scores()`, of `widget()`, and of each panel's first response."""
    start = time.perf_counter()
    inputs.explain().scores()
    seconds = {"scores()": time.perf_counter() - start}
    start = time.perf_counter()
    explorer = inputs.explain().widget()
    seconds["widget()"] = time.perf_counter() - start
    for panel_id in ["findings", *explorer._panels]:
        if panel_id not in ("ranking", "profile", "export", "code", *seconds):
            request = build_request(explorer._page, panel_id, explorer._state)
            start = time.perf_counter()
            batch = compute_responses(explorer._panel_context, explorer._panels, [request])
            seconds[panel_id] = time.perf_counter() - start
            if error := batch["responses"][0][1].get("error"):
                raise RuntimeError(f"Panel {panel_id} failed: {error}")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row-count", type=int, default=20_000)
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache_directory:
        for description in "after installation", "in a later process":
            duration = format_duration(time_first_explorer(cache_directory))
            print(f"First explorer {description}: {duration}")
    for class_count in 0, 2:  # Resolve lazy imports and chart templates.
        time_panels(make_inputs(300, 11, class_count))
    tables = {
        name: time_panels(make_inputs(arguments.row_count, 20, **TABLES[name]))
        for name in arguments.tables
    }
    print(f"\n| first response | {' | '.join(tables)} |\n|---|{'---|' * len(tables)}")
    for name in {**seconds for seconds in tables.values()}:
        entries = (format_duration(s[name]) if name in s else "" for s in tables.values())
        print(f"| {name} | {' | '.join(entries)} |")


if __name__ == "__main__":
    main()
