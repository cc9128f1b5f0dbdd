from fractions import Fraction

import numpy as np

from xi_widgets.results.export_policy.bounds import _round_number


def round_with_fractions(low, target, high):
    steps = (Fraction(10) ** power / half for power in range(30, -30, -1) for half in (1, 2))
    return next(value for step in steps if low < (value := round(target / step) * step) < high)


def test_integer_rounding_equals_rounding_of_fractions():
    rng = np.random.default_rng(0)
    for _ in range(300):
        start, denominator = int(10 ** rng.uniform(0, 15)), 2 ** int(rng.integers(40))
        offsets = np.cumsum(10 ** rng.uniform(0, 4, 3)).astype(int).tolist()
        sign = int(rng.choice([-1, 1]))
        window = sorted(sign * (start + offset) for offset in offsets)
        expected = round_with_fractions(*(Fraction(each, denominator) for each in window))
        assert _round_number(*window, denominator) == expected
