"""Prints the calibration of p-values, intervals and the bootstrap in seeded simulations."""

import numpy as np
import pandas as pd

from tests.simulations import (
    SimulationConfig,
    compare_with_row_bootstrap,
    simulate_coverage,
    simulate_noise_p_values,
    simulate_single_signal_q,
)


def print_p_values():
    print(
        "| rows | rare class | features | data: p < 0.05 | model: p < 0.05 | runs with a q < 0.05 |"
    )
    print("|---|---|---|---|---|---|")
    for row_count, minority_share in [(150, 0.03), (3000, 0.02)]:
        for density, name in [(None, "continuous"), (0.02, "0/1, 2% ones")]:
            runs = [
                simulate_noise_p_values(row_count, minority_share, density, 300, seed)
                for seed in range(100)
            ]
            data, model = (pd.concat(runs)[["data_p", "model_p"]] < 0.05).mean()
            false_positive_rate = np.mean([run["data_q"].min() < 0.05 for run in runs])
            rates = f"{data:.1%} | {model:.1%} | {false_positive_rate:.0%} |"
            print(f"| {row_count:,} | {minority_share:.0%} | {name} | {rates}")
    worst = max(map(simulate_single_signal_q, range(10)))
    print(f"\nOne real feature among 3,000: the largest q of 10 runs is {worst:.1g}.\n")


def print_coverage():
    separations = [{"separation": s} for s in ("l1", "l2", "kuiper", "kl", "hellinger")]
    cases = {
        "1,000 rows, 2 classes": (
            SimulationConfig(),
            [*separations[:2], {"k": 50}, {"given": "site"}],
        ),
        "500 rows, 4 classes": (SimulationConfig(500, 4), [*separations, {"label": 3}]),
        "1,000 rows, a rare class": (SimulationConfig(offset=-4), [{}]),
        "1,000 rows, weights": (SimulationConfig(weighted=True), [{}]),
        "1,000 rows, numeric target": (SimulationConfig(class_count=None), [{}]),
    }
    print("| sample | setting | data: null, weak, strong | model: null, weak, strong |")
    print("|---|---|---|---|")
    for name, (config, settings) in cases.items():
        for setting, coverage in simulate_coverage(config, settings, run_count=200).groupby(
            level=0, sort=False
        ):
            values = [
                ", ".join(f"{share:.0%}" for share in coverage[source]) for source in coverage
            ]
            print(f"| {name} | {setting} | {' | '.join(values)} |", flush=True)


def print_spread():
    print("\n| sample | spread: least, most | width on the strong feature: data, model |")
    print("|---|---|---|")
    configs = {
        "1,000 rows, 2 classes": SimulationConfig(),
        "500 rows, 4 classes": SimulationConfig(500, 4),
        "1,000 rows, weights": SimulationConfig(weighted=True),
        "90,000 rows, 3 classes, weights": SimulationConfig(90_000, 3, weighted=True),
    }
    for name, config in configs.items():
        ratios = compare_with_row_bootstrap(config, 2000 if config.row_count < 10_000 else 400)
        spread = ", ".join(f"{r:.2f}" for r in ratios["spread"].agg(["min", "max"]))
        width = ", ".join(f"{r:.2f}" for r in ratios.loc["strong", "width"])
        print(f"| {name} | {spread} | {width} |", flush=True)


if __name__ == "__main__":
    print_p_values()
    print_coverage()
    print_spread()
