"""A cache-efficient transpose."""

import numpy as np

from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array
from xi_widgets.utils.parallel import map_threads


def transpose_tiled(values: Array) -> Array:
    """Return a C-contiguous copy of `values.T`, copied in tiles to avoid cache misses."""
    row_count, column_count = values.shape
    result = np.empty((column_count, row_count), dtype=values.dtype.newbyteorder("="))
    is_column_major = abs(values.strides[0]) < abs(values.strides[1])
    tile_rows = (
        max(row_count, 1)
        if is_column_major
        else max(64, tuning.TRANSPOSE_TILE_VALUES // max(1, column_count))
    )
    tile_columns = max(1, tuning.TRANSPOSE_TILE_VALUES // tile_rows)
    tile_origins = [
        (row, column)
        for row in range(0, row_count, tile_rows)
        for column in range(0, column_count, tile_columns)
    ]

    def copy_tiles(origins: list[tuple[int, int]]) -> None:
        for row, column in origins:
            tile = values[row : row + tile_rows, column : column + tile_columns]
            result[column : column + tile_columns, row : row + tile_rows] = tile.T

    tiles_per_task = max(1, tuning.TRANSPOSE_TASK_VALUES // (tile_rows * tile_columns))
    map_threads(
        copy_tiles,
        [tile_origins[i : i + tiles_per_task] for i in range(0, len(tile_origins), tiles_per_task)],
        "Copying",
    )
    return result
