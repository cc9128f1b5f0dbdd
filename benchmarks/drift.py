"""The false alarms, accuracy and speed of `detect_drift`.

The optional arguments select parts: alarms, shift, performance, speed, evidently. The alarms read
adult.data from the directory in XI_WIDGETS_DATA. The last part runs only if it is named, and needs
EVIDENTLY_PYTHON: the interpreter of a separate environment that has evidently.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import measure_min_seconds, print_header, print_row

sys.path.insert(0, str(Path(__file__).parent.parent))

import xi_widgets as xw
from tests import drift_simulation as simulation


def report_alarms():
    adult = pd.read_csv(Path(os.environ["XI_WIDGETS_DATA"]) / "adult.data")
    cases = {
        "Adult, 500 rows each": (partial(simulation.split_randomly, adult, 500), 400, {}),
        "Adult, 16,000 rows each": (partial(simulation.split_randomly, adult, 16_000), 100, {}),
        "40 clusters of 25 each": (simulation.make_clustered_tables, 200, {"groups": "key"}),
        "AR(0.9), 1,000 rows each": (simulation.make_serial_tables, 200, {"time": "key"}),
    }
    print("| tables | runs | runs that mark any column |\n|---|---|---|")
    for name, (make_tables, run_count, options) in cases.items():
        rate = simulation.compute_alarm_rate(make_tables, run_count, **options)
        print(f"| {name} | {run_count} | {rate:.1%} |", flush=True)


def report_shift():
    print("| rows | no shift | 0.15 SD | 0.5 SD | 3 SD |\n|---|---|---|---|---|")
    for row_counts in [(1000, 1000), (10_000, 1000), (5000, 5000), (20_000, 20_000)]:
        errors = [
            [simulation.compute_shift_error(row_counts, mean, g) for g in create_generators(200)]
            for mean in (0, 0.15, 0.5, 3)
        ]
        fields = [f"{np.mean(each):z.3f} ± {np.std(each):.3f}" for each in errors]
        print(f"| {row_counts[0]:,} and {row_counts[1]:,} | {' | '.join(fields)} |", flush=True)
    print(f"0.5 SD in one of 30 features ranks first in {simulation.count_first_ranks(100)} of 100")


def report_performance():
    print("| model | accuracy: error, largest | covariate | concept |\n|---|---|---|---|")
    for model in ("correct", "overconfident", "incomplete", "correlated"):
        errors, fields = [], []
        for shift in ("covariate", "concept"):
            shares = []
            for rng in create_generators(20):
                drift = simulation.simulate_performance(shift, model, 20_000, rng)
                shares.append(simulation.compute_attributed_share(drift, shift))
                if shift == "covariate":
                    errors.append(simulation.compute_accuracy_error(drift))
            fields.append(f"{min(shares):.0%}–{max(shares):.0%}")
        error = f"{np.mean(errors):z.3f} ± {np.std(errors):.3f}, {np.abs(errors).max():.3f}"
        print(f"| {model} | {error} | {' | '.join(fields)} |", flush=True)


def report_speed():
    """Compare with `explain` on the rows of both tables together."""
    rng = np.random.default_rng(0)
    print_header()
    for row_count in (50_000, 100_000):
        X = pd.DataFrame(rng.normal(size=(2 * row_count, 30))).add_prefix("x")
        y = X["x0"] + rng.normal(size=len(X)) > 0
        tables = X[:row_count].copy(), X[row_count:].copy()
        print_row(
            f"detect_drift, twice {row_count:,} × 30",
            measure_min_seconds(lambda tables=tables: xw.detect_drift(*tables).table, 7),
            f"explain().scores(), {len(X):,} × 30",
            measure_min_seconds(lambda X=X, y=y: xw.explain(X, y).scores(), 7),
            "0.5×",
        )


def report_evidently(row_count=100_000):
    """Compare with evidently's drift preset on the same two tables."""
    arrays = np.random.default_rng(0).normal(size=(2, row_count, 30))
    tables = [pd.DataFrame(array).add_prefix("x") for array in arrays]
    with TemporaryDirectory() as directory:
        path = Path(directory) / "tables.npy"
        np.save(path, arrays)
        script = Path(__file__).with_name("evidently_preset.py")
        output = subprocess.check_output(
            [os.environ["EVIDENTLY_PYTHON"], script, path], env=os.environ | {"DO_NOT_TRACK": "1"}
        )
    print_header()
    print_row(
        f"detect_drift, twice {row_count:,} × 30",
        measure_min_seconds(lambda: xw.detect_drift(*tables).table, 7),
        "evidently's DataDriftPreset",
        float(output),
        "about 100×",
    )


def create_generators(count):
    return map(np.random.default_rng, range(count))


PARTS = {
    "alarms": report_alarms,
    "shift": report_shift,
    "performance": report_performance,
    "speed": report_speed,
    "evidently": report_evidently,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or list(PARTS)[:-1]:
        PARTS[part]()
        print()
