"""False alarms, coverage and power on dependent rows. Summarised in docs/validation.md."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

sys.path += [str(Path(__file__).parent.parent / name) for name in ("", "notebooks")]
import datasets

from tests import dependent_rows as simulations

RUN_COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 100
TASKS = ("classification", "regression")
EXTRA_DESIGNS = {
    "20 clusters of 50": partial(simulations.simulate_clusters, sizes=[50] * 20),
}


def print_design_table():
    print("| rows | target | noise: p < 0.05 | noise: mean excess | coverage: null, weak, strong |")
    print("|---|---|---|---|---|")
    for name, simulate in (simulations.DESIGNS | EXTRA_DESIGNS).items():
        for task in TASKS:
            noise = simulations.measure_noise_features(simulate, task, RUN_COUNT // 2)
            coverage = simulations.measure_coverage(simulate, task, RUN_COUNT)
            fields = [
                name,
                "numeric" if task == "regression" else "2 classes",
                f"{np.mean(noise.data_p < 0.05):.1%}",
                f"{noise.data_excess.mean():.3f}",
                ", ".join(f"{share:.0%}" for share in coverage),
            ]
            print(f"| {' | '.join(fields)} |", flush=True)


def print_model_table():
    print("| rows | setting | p < 0.05: data, model, gap | mean excess: data, model |")
    print("|---|---|---|---|")
    for name in ("200 clusters of 10", "AR(0.98), 1,000 rows"):
        for option in ("plain", "weights", "label", "given"):
            noise = simulations.measure_model_noise(
                simulations.DESIGNS[name], option, RUN_COUNT // 4
            )
            rates = (noise[["data_p", "model_p", "gap_p"]] < 0.05).mean()
            excess = noise[["data_excess", "model_excess"]].mean()
            fields = [
                ", ".join(map("{:.1%}".format, rates)),
                ", ".join(map("{:.3f}".format, excess)),
            ]
            print(f"| {' | '.join([name, option, *fields])} |", flush=True)


def print_other_checks():
    simulate_walks = partial(simulations.simulate_series, correlation=1)
    walks = simulations.measure_noise_features(simulate_walks, "regression", RUN_COUNT // 2)
    print(f"Random walks: {20 * np.mean(walks.data_q < 0.05):.2f} discoveries of 20")
    power = simulations.measure_cluster_effect_power(RUN_COUNT)
    print(f"Cluster-level effect of weight 1: found in {power:.0%} of runs")
    category = simulations.explain_large_category(np.random.default_rng(0))
    print(f"Category of 500 values: p = {category.significance().data_p.iloc[0]:.1g}")
    p_values, noise = simulations.measure_bike_p_values(datasets.bike(), 2 * RUN_COUNT)
    print(f"Bike sharing: p = {p_values.hr:.1g} for hr and {p_values.temp:.1g} for temp")
    print(
        f"Bike sharing, day-level noise: {np.mean(noise.data_p < 0.05):.1%} with p < 0.05, "
        f"mean excess {noise.data_excess.mean():.4f}"
    )


if __name__ == "__main__":
    print_design_table()
    print()
    print_model_table()
    print()
    print_other_checks()
