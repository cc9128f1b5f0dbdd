"""Split model evaluations into batches that amortise the cost per call and bound memory."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from xi_widgets.utils.arrays import Floats, Ints
from xi_widgets.utils.progress import track_progress

# These are not in `tuning`: sampled baseline Shapley draws its permutations batch by batch, so
# the batch size affects a seeded result.
_TARGET_BATCH_VALUES = 1 << 20
_MAX_BATCH_VALUES = 1 << 24
_MIN_BATCH_ROWS = 4096


def compute_batch_size(feature_count: int) -> int:
    """Return the number of rows per model call, for rows of `feature_count` values."""
    return max(
        _TARGET_BATCH_VALUES // feature_count,
        min(_MIN_BATCH_ROWS, _MAX_BATCH_VALUES // feature_count),
        1,
    )


def split_indices(count: int, batch_size: int) -> list[Ints]:
    """Split `range(count)` into consecutive batches of `max(batch_size, 1)` indices."""
    batch_size = max(batch_size, 1)
    return [
        np.arange(start, min(start + batch_size, count)) for start in range(0, count, batch_size)
    ]


def iterate_batches(count: int, batch_size: int, description: str) -> Iterator[Ints]:
    """Iterate over the batches of `split_indices`, reporting progress under `description`."""
    batches = split_indices(count, batch_size)
    return track_progress(batches, len(batches), description)


def evaluate_grid(
    evaluate: Callable[[Ints, Ints], Floats], row_count: int, column_count: int, feature_count: int
) -> Floats:
    """Fill a (row_count, column_count) array by calling `evaluate(rows, columns)` on each tile.

    Each entry costs one model input of `feature_count` values, and each tile is one model batch.
    """
    batch_size = compute_batch_size(feature_count)
    if 0 < row_count * column_count <= batch_size:
        return np.ascontiguousarray(evaluate(np.arange(row_count), np.arange(column_count)))
    tiles = list(
        product(
            split_indices(row_count, batch_size // column_count),
            split_indices(column_count, batch_size),
        )
    )
    grid = np.empty((row_count, column_count))
    for rows, columns in track_progress(tiles, len(tiles), "Evaluating f"):
        grid[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] = evaluate(rows, columns)
    return grid
