"""False alarms and power of `interaction_q`: `python -m benchmarks.interaction_error_rates`."""

import numpy as np

from tests.interaction_simulation import ADDITIVE, INTERACTING, find_interactions

RUN_COUNT = 20
ROW_COUNTS = (500, 5000)


def main() -> None:
    """Print how many runs mark an additive pair, and how many mark the true interaction."""
    for name, simulate in (ADDITIVE | INTERACTING).items():
        expected = {("x0", "x1")} if name in INTERACTING else set()
        for row_count in ROW_COUNTS:
            rng = np.random.default_rng(row_count)
            runs = [find_interactions(simulate(rng, row_count)) for _ in range(RUN_COUNT)]
            false_count = sum(bool(pairs - expected) for pairs in runs)
            found_count = sum(bool(pairs & expected) for pairs in runs)
            print(f"{name}, {row_count} rows: {false_count} false, {found_count} found", flush=True)


if __name__ == "__main__":
    main()
