import numpy as np
import pytest

from xi_widgets.dask_backend.checksum import compute_checksum

ROW_COUNT = 70_000
CHANGES = {
    "two signs": lambda a, b, c: (-a, -b, c),
    "swapped columns": lambda a, b, c: (b, a, c),
    "values moved between rows": lambda a, b, c: (a[::-1], b, c),
    "high bits of the last row": lambda a, b, c: (a, b, np.append(c[:-1], c[-1] + (1 << 40))),
}


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    return [*rng.normal(size=(2, ROW_COUNT)), rng.integers(9, size=ROW_COUNT)]


def test_checksum_is_independent_of_row_order_and_partitioning(columns):
    parts = [slice(1, None, 2), slice(-2, None, -2)]
    checksums = [compute_checksum([c[rows] for c in columns], ROW_COUNT // 2) for rows in parts]
    assert sum(checksums) == compute_checksum(columns, ROW_COUNT)


@pytest.mark.parametrize("change", CHANGES)
def test_checksum_detects_changed_rows(columns, change):
    changed = CHANGES[change](*columns)
    assert compute_checksum(changed, ROW_COUNT) != compute_checksum(columns, ROW_COUNT)
