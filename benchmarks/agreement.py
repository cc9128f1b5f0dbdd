"""How the true probabilities score against their own labels, and `check_agreement`'s errors."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))
from tests.agreement_simulation import (
    measure_correct_model,
    measure_dependent_rejections,
    measure_power,
)

RUN_COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 200
# Row count, class count, share of the first class (None for equal shares) and separation.
SETTINGS = [
    (150, 2, None, "l1"),
    (150, 2, 0.1, "l1"),
    (150, 7, None, "l1"),
    (500, 5, None, "l1"),
    (2000, 3, 0.1, "l1"),
    (20_000, 7, 0.1, "l1"),
    *((500, 5, 0.1, separation) for separation in ("l2", "kuiper", "kl", "hellinger")),
]


def print_correct_model_table():
    print("| rows | classes | separation | model − data | in excess | model higher | rejected |")
    print("|---|---|---|---|---|---|---|")
    for row_count, class_count, share, separation in SETTINGS:
        result = measure_correct_model(
            row_count, class_count, share, RUN_COUNT, separation=separation
        )
        classes = f"{class_count}, one of {share:.0%}" if share else class_count
        print(
            f"| {row_count:,} | {classes} | {separation} | {result.xi_difference:+.4f} | "
            f"{result.excess_difference:+.4f} | {result.model_higher:.0%} | "
            f"{result.rejected:.1%} |",
            flush=True,
        )


def print_rejection_rates():
    for class_count in (2, 5):
        power = measure_power(1000, class_count, RUN_COUNT)
        print(f"Lacking a feature, 1,000 rows, {class_count} classes: {power:.1%} rejected")
    for kind in ("clusters", "series"):
        level, power = measure_dependent_rejections(kind, RUN_COUNT)
        print(f"{kind}: {level:.1%} of correct models rejected, {power:.1%} of those lacking one")


if __name__ == "__main__":
    print_correct_model_table()
    print()
    print_rejection_rates()
