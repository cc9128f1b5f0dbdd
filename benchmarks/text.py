"""False positive rates of a free-text column whose words are independent of the target."""

import sys
from pathlib import Path

import numpy as np

import xi_widgets as xw

sys.path.append(str(Path(__file__).parent.parent))
from tests.text_simulation import NOISE_DESIGNS, draw_noise_arguments

RUN_COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 200

print("| design | `data_p` < 0.05 | mean `data_share` |")
print("|---|---|---|")
for design in NOISE_DESIGNS:
    p_values, shares = [], []
    for seed in range(RUN_COUNT):
        explanation = xw.explain(**draw_noise_arguments(design, np.random.default_rng(seed)))
        p_values.append(explanation.significance().loc["text", "data_p"])
        shares.append(explanation.scores().loc["text", "data_share"])
    print(f"| {design} | {np.mean(np.array(p_values) < 0.05):.1%} | {np.mean(shares):.3f} |")
