"""Bootstrap replicates of ξ, with the cells held fixed."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.expected_xi import compute_expected_terms
from xi_widgets.core.stats.label_noise import CellSizes, LabelNoise
from xi_widgets.core.stats.sampling_model import TableSamplingModel, compute_batch_xi
from xi_widgets.core.stats.separations import Separation
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero, split_rows_by_group, sum_last_axis
from xi_widgets.utils.progress import track_progress

# Larger temporaries are mapped anew on each allocation, which costs more than the arithmetic.
_BLOCK_BYTES = 200_000
# Up to this row count, float32 error is far below the replicates' standard deviation.
_MAX_FLOAT32_ROWS = 100_000
_MAX_BATCH_VALUES = 1 << 21
# Resampled tables that are scored with their label noise; fewer if they are large.
_MAX_MATCHED_DRAWS = 512
_MIN_MATCHED_DRAWS = 4
# With more entries, ξ is a sum of so many terms that it is normal, and drawn tables need only fix
# its mean and standard deviation: as many as fit `_TARGET_DRAWN_ENTRIES`, with a minimum.
_MAX_NON_NORMAL_ENTRIES = 2048
_TARGET_DRAWN_ENTRIES = 1 << 22
_MIN_DRAWN_TABLES = 64


def resample_table(model: TableSamplingModel, n: int, rng: np.random.Generator) -> Floats:
    """Return `n` replicates drawn from the table's sampling model, in time independent of rows."""
    draw_count = n
    if model.entry_count > _MAX_NON_NORMAL_ENTRIES:
        draw_count = min(n, max(_TARGET_DRAWN_ENTRIES // model.entry_count, _MIN_DRAWN_TABLES))
    drawn = _draw_replicates(model, draw_count, rng)
    replicates = np.append(drawn, rng.normal(drawn.mean(), drawn.std(), n - draw_count))
    if model.cell_fraction == 1:
        return replicates
    deviations = (replicates - drawn.mean()) * np.sqrt(model.cell_fraction)
    return np.asarray(drawn.mean() + model.xi_offset + deviations)


def _draw_replicates(model: TableSamplingModel, n: int, rng: np.random.Generator) -> Floats:
    """Return ξ of `n` tables drawn from the sampling model."""
    class_count, cell_count = model.table.shape
    entry_count = (class_count + 1) * cell_count
    is_small = model.separation.function is None and model.table.sum() <= _MAX_FLOAT32_ROWS
    dtype = np.float32 if is_small else np.float64
    # Generating normal values would dominate the time, so each entry reads one long sequence from
    # its own offset. No two entries share a value within a replicate.
    starts = rng.choice(entry_count + 4 * n, entry_count, replace=False).reshape(
        class_count + 1, cell_count
    )
    normals = rng.standard_normal(entry_count + 6 * n).astype(dtype, copy=False)
    step = min(max(1, _BLOCK_BYTES // ((model.entry_count + cell_count) * normals.itemsize)), n)
    windows = sliding_window_view(normals, step)
    draw = model.noise.build_sampler(model.table, dtype)
    return np.concatenate(
        [model.compute_xi(draw(windows[starts + start])) for start in range(0, n, step)]
    )[:n]


def resample_rows(
    row_values: RowValues,
    codes: Sequence[Ints],
    separation: Separation,
    n: int,
    rng: np.random.Generator,
) -> Floats:
    """Return (features, n) replicates by resampling rows, given each feature's cell `codes`."""
    vectors = row_values.to_weighted_vectors()
    rows_by_cell = [split_rows_by_group(cell_of_row) for cell_of_row in codes]
    max_entry_count = max(len(cells) for cells in rows_by_cell) * row_values.class_count
    step = max(1, _MAX_BATCH_VALUES // max(len(vectors), max_entry_count))
    replicates = np.empty((len(codes), n))
    starts = range(0, n, step)
    for start in track_progress(starts, len(starts), "Resampling rows"):
        draw_count = min(step, n - start)
        sampled_indices = rng.integers(
            len(vectors), size=(len(vectors), draw_count)
        ) * draw_count + np.arange(draw_count)
        multiplicities = (
            np.bincount(sampled_indices.ravel(), minlength=sampled_indices.size)
            .reshape(-1, draw_count)
            .astype(float)
        )
        for feature, cells in enumerate(rows_by_cell):
            tables = np.stack([vectors[rows].T @ multiplicities[rows] for rows in cells], axis=1)
            offsets = np.array([0, len(cells)])
            replicates[feature, start : start + step] = compute_batch_xi(
                tables, offsets, separation
            )
    return replicates


def add_label_noise(
    replicates: Floats,
    model: TableSamplingModel,
    strata: Sequence[tuple[CellSizes, LabelNoise]],
    rng: np.random.Generator,
) -> Floats:
    """Convert `replicates` of ξ of summed probabilities to its mean over drawn labels.

    The second is nearly linear in the first, and much slower to compute. So a few resampled tables
    are scored both ways, and fix the change of mean and spread.
    """
    class_count, cell_count = model.table.shape
    draw_count = _MAX_BATCH_VALUES // 8 // model.table.size
    draw_count = min(max(draw_count, _MIN_MATCHED_DRAWS), _MAX_MATCHED_DRAWS)
    normal = rng.standard_normal((class_count + 1, cell_count, draw_count))
    tables = model.noise.build_sampler(model.table)(normal)
    # A resample has a fixed number of rows, and the label noise depends on it.
    tables *= divide_or_zero(model.table.sum(), tables.sum(axis=(0, 1)))
    sums = np.zeros(draw_count)
    for (start, stop), (sizes, noise) in zip(pairwise(model.offsets), strata, strict=True):
        drawn = tables[:, start:stop].T
        weights = sum_last_axis(drawn)
        growth = weights / model.table[:, start:stop].sum(axis=0)
        drawn_sizes = CellSizes(
            np.arange(draw_count + 1) * (stop - start),
            (growth * sizes.row_counts).round().clip(1).astype(np.int64).ravel(),
            None if sizes.squared_weights is None else (growth * sizes.squared_weights).ravel(),
        )
        terms = compute_expected_terms(
            drawn.reshape(-1, class_count), drawn_sizes, noise, model.separation
        )
        sums += terms.reshape(draw_count, -1).sum(axis=1) * weights.sum(axis=1)
    expected, summed = divide_or_zero(sums, tables.sum(axis=(0, 1))), model.compute_xi(tables)
    slope = expected.std() / summed.std() if summed.std() > 1e-9 else 0
    return np.asarray(expected.mean() + slope * (replicates - summed.mean()))
