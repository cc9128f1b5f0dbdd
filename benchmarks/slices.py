"""`find_slices`: time and memory beside pysubgroup, and seeded simulations of its error rates.

pysubgroup 0.9 declares numpy<2, so install it with `pip install --no-deps pysubgroup`.
"""

import argparse
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure_min_seconds, print_header, print_row
lazy import pysubgroup

sys.path.insert(0, str(Path(__file__).parent.parent))

import xi_widgets as xw
from tests import slice_simulations as simulations


def search_with_xi(frame, is_error, depth):
    """Includes reading and binning the table."""
    y_pred = np.arange(len(frame)) % 2
    explanation = xw.explain(frame, y_pred ^ is_error, predictions=np.where(y_pred, 0.9, 0.1))
    return explanation.find_slices(max_depth=depth)


def search_with_pysubgroup(data, selectors, depth):
    """An exhaustive search on bit sets, over ten prebuilt intervals per feature."""
    target, quality = pysubgroup.BinaryTarget("is_error", True), pysubgroup.StandardQF(0.5)
    task = pysubgroup.SubgroupDiscoveryTask(
        data, target, selectors, quality, result_set_size=10, depth=depth
    )
    return pysubgroup.DFS(pysubgroup.BitSetRepresentation).execute(task)


def print_timings(row_count, feature_count):
    X, is_error, _ = simulations.make_planted_slice(0, row_count, feature_count)
    frame = pd.DataFrame(X).add_prefix("x")
    data = frame.assign(is_error=is_error)
    selectors = pysubgroup.create_selectors(data, nbins=10, ignore=["is_error"])
    print_header()
    for depth in (2, 3):
        print_row(
            f"slices of {row_count:,} × {feature_count}, depth {depth}",
            measure_min_seconds(partial(search_with_xi, frame, is_error, depth)),
            "pysubgroup",
            measure_min_seconds(partial(search_with_pysubgroup, data, selectors, depth), 1),
            "≥ 10×",
        )
    tracemalloc.start()
    search_with_xi(frame, is_error, 3)
    print(f"\nPeak allocation at depth 3: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB\n")
    tracemalloc.stop()


def print_simulations(run_count):
    print("| simulation | result |\n|---|---|")
    for case in simulations.NULL_CASES:
        count = sum(len(simulations.find_null_slices(case, seed)) > 0 for seed in range(run_count))
        print(f"| no slice, {case} | {count} of {run_count} runs report one |", flush=True)
    seeds = range(run_count // 5)
    overlaps = np.array([simulations.measure_planted_overlap(seed) for seed in seeds])
    print(
        f"| planted slice | first in {np.sum(overlaps > 0.3)} of {len(seeds)} runs, "
        f"median Jaccard index {np.median(overlaps):.2f} |",
        flush=True,
    )
    for case in simulations.CAUSE_CASES:
        slice_count = finding_count = 0
        for seed in seeds:
            explanation = simulations.explain_cause_case(case, seed)
            slice_count += "model_error" in set(explanation.find_slices().table["cause"])
            finding_count += "model_error" in set(explanation.findings()["kind"])
        print(
            f"| {case} | model_error slice in {slice_count} of {len(seeds)} runs, "
            f"finding in {finding_count} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["timings", "simulations"])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=30)
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.part != "simulations":
        print_timings(arguments.rows, arguments.features)
    if arguments.part != "timings":
        print_simulations(arguments.runs)
