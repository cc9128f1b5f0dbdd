"""A regressor's predictive distribution: its prediction plus residuals of similar predictions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xi_widgets.core.binning.argsort import argsort_flat
from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.grid import BlockCells, Grid, build_grid
from xi_widgets.core.binning.lookup import search_edges, take_chunked
from xi_widgets.core.binning.quantile_sketch import assign_cell_codes
from xi_widgets.core.binning.ranking import accumulate_weights, count_values
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.tilted_distribution import TiltedDistribution
from xi_widgets.utils.arrays import Array, Floats, Ints, divide_or_zero, make_chunk_slices
from xi_widgets.utils.parallel import map_chunks, map_threads

# Predictions are quantised to this many levels; a vector per row would take 64 times the memory.
MAX_LEVELS = 1024
MAX_BINS = 20
ROWS_PER_BIN = 25
_MAX_MAGNITUDE = 1e300
_TIE_TOLERANCE = 1e-12
_MIN_POINT_MASS = 0.1  # of the rows
# With fewer bins, much of the variance within a bin is signal.
_MIN_BINS_TO_TILT = 4


@dataclass(frozen=True, eq=False)
class BinnedPredictions:
    """Predictions, binned once for their levels, their `bin_count` bins and one more K.

    `medians` are those of the levels, which outliers cannot move.
    """

    grid: Grid
    fine_codes: Ints
    bin_count: int
    medians: Floats

    @classmethod
    def from_arrays(cls, value: Floats, prediction: Floats, weights: Floats | None, k: int) -> Self:
        bin_count = _choose_bin_count(value, prediction, weights)
        column = DenseBlock(prediction[None])
        runs, get_values = count_values(column, weights)
        grid, fine_starts = build_grid(runs, get_values, sorted({bin_count, k, MAX_LEVELS}))
        starts, before = fine_starts[grid.get_cell_starts(MAX_LEVELS)], runs.cumulative_weights
        ends = np.append(starts[1:], len(before) - 1)
        # Either side of half, so that rounding in the weights never picks the middle value.
        fractions = np.array([[0.499999], [0.500001]])
        middle = before[starts] + fractions * (before[ends] - before[starts])
        median_runs = np.searchsorted(before, middle.astype(before.dtype), side="right") - 1
        lower, upper = get_values(median_runs.clip(starts, ends - 1))
        medians = lower / 2 + upper / 2
        del runs, get_values, before  # They take twice the memory of the predictions.
        return cls(grid, assign_cell_codes(column, grid.fine_cells), bin_count, medians)

    def compute_codes(self, k: int) -> tuple[Ints, BlockCells]:
        """Return each row's cell code at `k`, and the cells."""
        cell_indices = self.grid.map_fine_cells(k)
        cell_indices = cell_indices.astype(np.min_scalar_type(cell_indices[-1]))
        return take_chunked(cell_indices, self.fine_codes), self.grid.get_cells(k)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Residuals whose `mean` is taken after clipping to `clip_range`, to resist outliers."""

    value: Floats
    prediction: Floats
    weights: Floats | None
    clip_range: tuple[float, float]
    mean: float

    @classmethod
    def from_arrays(cls, value: Floats, prediction: Floats, weights: Floats | None) -> Self:
        residual = _compute_residuals(value, prediction)
        low, high = np.quantile(
            residual,
            [0.0101, 0.9899],
            method="inverted_cdf",
            weights=weights,
            overwrite_input=weights is None,
        )
        clip_range = low - 10 * (high - low), high + 10 * (high - low)
        mean = np.average(residual.clip(*clip_range, out=residual), weights=weights)
        return cls(value, prediction, weights, clip_range, float(mean))

    def split_by_bin(self, bin_of_row: Ints, bin_count: int) -> list[list[Floats]]:
        """Return, for each bin, chunks of its rows' residuals stacked on their weights, if any."""

        def split_chunk(rows: slice) -> list[Floats]:
            order = np.argsort(bin_of_row[rows], stable=True)
            residual = _compute_residuals(self.value[rows], self.prediction[rows])
            stacked = residual[None] if self.weights is None else [residual, self.weights[rows]]
            bins = np.arange(1, bin_count, dtype=bin_of_row.dtype)
            starts = np.searchsorted(bin_of_row[rows], bins, sorter=order)
            return np.split(np.take(stacked, order, axis=1), starts, axis=1)

        return list(map(list, zip(*map_chunks(split_chunk, len(bin_of_row), 4), strict=True)))

    def compute_cdf(self, chunks: list[Floats], thresholds: Floats) -> Floats:
        """Return the CDF at `thresholds` of one bin's residuals, centred on the overall mean."""
        stacked = np.concatenate(chunks, axis=1)
        residual, weights = stacked[0], None if self.weights is None else stacked[1]
        bin_mean = np.average(residual.clip(*self.clip_range), weights=weights)
        # Rounded data lie exactly on an edge, where rounding error in the means must not decide.
        residual += self.mean - bin_mean + _TIE_TOLERANCE * max(map(abs, self.clip_range))
        if weights is None:
            residual.sort()
            return np.asarray(np.searchsorted(residual, thresholds) / len(residual))
        (order,), (sorted_residuals,) = argsort_flat(residual[None])
        before = accumulate_weights(weights.take(order))
        return np.asarray(before[np.searchsorted(sorted_residuals, thresholds)] / before[-1])


def compute_predictive_distribution(
    predictions: BinnedPredictions, residuals: Residuals, y_true: RowValues, cells: BlockCells
) -> tuple[RowValues, BlockCells]:
    """Return each row's probabilities over the target's `cells`, and the prediction levels.

    Rows of one level share a probability vector. `y_true` holds each row's cell and weight.
    """
    unique_vectors = _compute_probabilities(predictions, residuals, y_true, cells)
    level_of_row, levels = predictions.compute_codes(MAX_LEVELS)
    return RowValues(level_of_row, y_true.class_count, y_true.weights, unique_vectors), levels


def _compute_probabilities(
    predictions: BinnedPredictions, residuals: Residuals, y_true: RowValues, cells: BlockCells
) -> Floats:
    """Return (levels, cells) probabilities of the target's cells at each prediction level."""
    levels, bin_count = predictions.medians, predictions.bin_count
    bin_of_row, bins = predictions.compute_codes(bin_count)
    if bin_count >= _MIN_BINS_TO_TILT and _has_point_mass(y_true, cells):
        return _fit_tilted_distribution(residuals, y_true, bin_of_row, bins).compute_probabilities(
            levels
        )

    edges = _clip_to_finite(cells.max_values[:-1]) / 2 + _clip_to_finite(cells.min_values[1:]) / 2
    thresholds = edges - _clip_to_finite(levels)[:, None]
    bin_of_level = np.searchsorted(
        _clip_to_finite(bins.min_values[1:]), _clip_to_finite(levels), side="right"
    )
    chunks_by_bin = residuals.split_by_bin(bin_of_row, len(bins.row_counts))

    def compute_bin_cdf(index: int) -> Floats:
        return residuals.compute_cdf(chunks_by_bin[index], thresholds[bin_of_level == index])

    shares = np.concatenate(
        map_threads(compute_bin_cdf, range(len(bins.row_counts)), "Binning residuals")
    )
    return np.diff(shares, axis=1, prepend=0, append=1)


def _fit_tilted_distribution(
    residuals: Residuals, y_true: RowValues, bin_of_row: Ints, bins: BlockCells
) -> TiltedDistribution:
    """Fit a `TiltedDistribution` to the target's cells in each of the prediction `bins`."""
    value, prediction, weights = residuals.value, residuals.prediction, residuals.weights
    table = y_true.sum_by_code(bin_of_row, len(bins.row_counts))

    def sum_clipped_values(rows: slice) -> Floats:
        clipped = _compute_residuals(value[rows], prediction[rows]).clip(*residuals.clip_range)
        clipped += _clip_to_finite(prediction[rows])
        return np.bincount(
            y_true.values[rows],
            clipped if weights is None else clipped * weights[rows],
            y_true.class_count,
        )

    sums = np.sum(map_chunks(sum_clipped_values, len(value)), axis=0)
    return TiltedDistribution.fit(
        bins.min_values[1:], table, divide_or_zero(sums, table.sum(axis=0)), residuals.mean
    )


def _has_point_mass(y_true: RowValues, cells: BlockCells) -> bool:
    """Return whether one target value holds at least `_MIN_POINT_MASS` of the weight."""
    is_singleton = cells.min_values == cells.max_values
    if not is_singleton.any():
        return False
    totals = y_true.compute_totals()
    return bool(totals[is_singleton].max() >= _MIN_POINT_MASS * totals.sum() * (1 - 1e-9))


def _choose_bin_count(value: Floats, prediction: Floats, weights: Floats | None) -> int:
    """Return the number of prediction bins. Distinct rows count, so weights equal repetition."""
    required_count = MAX_BINS * ROWS_PER_BIN
    if (
        max(len(np.unique(each[: 20 * required_count])) for each in (value, prediction))
        >= required_count
    ):
        return MAX_BINS
    values, predictions = np.unique(value), np.unique(prediction)
    if max(len(values), len(predictions)) >= required_count:
        return MAX_BINS
    row_values = RowValues(search_edges(values[1:], value), len(values), weights)
    table = row_values.sum_by_code(search_edges(predictions[1:], prediction), len(predictions))
    pair_count = int(np.count_nonzero(table))
    # Where both take few values, each distinct row stands for many.
    if pair_count >= 1.5 * max(table.shape):
        return MAX_BINS
    # A prediction that most rows share has the capped mass of two bins, so add two.
    has_dominant = bool(table.sum(axis=1).max() > 0.5001 * table.sum())
    return min(max(pair_count // ROWS_PER_BIN, 1) + 2 * has_dominant, MAX_BINS)


def _compute_residuals(value: Floats, prediction: Floats) -> Floats:
    """Return `value` − `prediction`, with both clipped so that the difference is finite."""
    differences = _clip_to_finite(value)
    for part in make_chunk_slices(len(value)):
        differences[part] -= _clip_to_finite(prediction[part])
    return differences


def _clip_to_finite(values: Array) -> Floats:
    return np.clip(values, -_MAX_MAGNITUDE, _MAX_MAGNITUDE, dtype=np.float64)
