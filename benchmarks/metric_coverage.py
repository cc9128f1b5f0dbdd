"""Coverage of the 95% intervals of `compute_metrics`, and its false alarms between equal groups.

The optional argument is the number of runs per scenario.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.metric_simulation import Scenario, simulate

SCENARIOS = {
    "two classes, 50 rows": Scenario("binary", 50),
    "a class of 7%, 500 rows": Scenario("rare", 500),
    "three classes, 300 rows": Scenario("multiclass", 300),
    "two classes, 500 weighted rows": Scenario("binary", 500, is_weighted=True),
    "normal errors, 50 rows": Scenario("normal", 50),
    "t(5) errors, 500 rows": Scenario("heavy-tailed", 500),
    "a class of 7%, 100 clusters of 10": Scenario("rare", 1000, "clusters"),
    "t(5) errors, 100 clusters of 10": Scenario("heavy-tailed", 1000, "clusters"),
    "two classes, AR(0.8), 2,000 rows": Scenario("binary", 2000, "serial"),
    "lognormal errors, 50 rows": Scenario("skewed", 50),
}

if __name__ == "__main__":
    run_count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print("| data | all rows | two models | a group | group − rest | false alarms |")
    print("|---|---|---|---|---|---|")
    for name, scenario in SCENARIOS.items():
        coverage, alarm_rate = simulate(scenario, run_count)
        fields = [f"{rate:.1%}" for rate in (*coverage.min(), alarm_rate)]
        print(f"| {name} | {' | '.join(fields)} |", flush=True)
