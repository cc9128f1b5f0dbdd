"""A monotonic map from values to narrow buckets of similar occupancy.

Only speed depends on how even the buckets are. Correctness requires that the bucket index never
decreases as the value increases, so every step is monotonic under rounding.
"""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np

from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Array, Floats, Ints
from xi_widgets.utils.parallel import map_chunks
from xi_widgets.utils.scratch import get_scratch_array

_MAX_FREQUENT_VALUES = 3
# Density is estimated over this many consecutive values of the sorted sample.
_DENSITY_WINDOW = 32
# A log transform is linear within this distance of its centre.
_LINEAR_RANGE = np.float32(1 << 20)
# Buckets are found in single precision, where no factor may round to 0 or infinity.
_MAX_FACTOR = 1e37

MIN_BUCKETS = 4 + 2 * _MAX_FREQUENT_VALUES
MAX_BUCKETS = (1 << 16) - 1


@dataclass(frozen=True, eq=False)
class _LinearMap:
    """`(values - origin) * scale`, where `origin` and `scale` are (feature_count, 1)."""

    origin: Array
    scale: Array

    @classmethod
    def from_range(
        cls, origin: Floats, output_range: float, input_range: Floats, dtype: np.dtype
    ) -> Self:
        """Return the map for values of `dtype` that scales `input_range` to `output_range`."""
        scale = (
            (output_range / np.maximum(input_range, 1e-200))
            .clip(1 / _MAX_FACTOR, _MAX_FACTOR)
            .astype(np.float32)
        )
        return cls(
            origin.clip(-_MAX_FACTOR, _MAX_FACTOR).astype(dtype) if dtype == np.float32 else origin,
            scale,
        )

    def __call__(self, values: Array, out: Array | None = None) -> Array:
        coordinates = np.empty(values.shape, dtype=np.float32) if out is None else out
        with np.errstate(over="ignore"):
            np.subtract(values, self.origin, out=coordinates)
            coordinates *= self.scale
        return coordinates


def _apply_log_transform(coordinates: Array) -> Array:
    """Apply a map that is linear near 0 and logarithmic beyond. Overwrites `coordinates`."""
    logs = np.abs(coordinates)
    logs += _LINEAR_RANGE
    # The bits of a positive float, read as an integer, approximate its logarithm.
    bits = logs.view(np.int32)
    bits -= _LINEAR_RANGE.view(np.int32)
    logs = bits.astype(np.float32)
    # Clipping gives the sign, several times as fast as `np.sign` does.
    logs *= coordinates.clip(-1, 1, out=coordinates)
    return np.asarray(logs)


def _fit_log_transforms(sample: Floats, dtype: np.dtype) -> tuple[list[_LinearMap], Floats]:
    """Return a log transform for each dense region of a sorted `sample`, and its image."""
    log_transforms: list[_LinearMap] = []
    transformed = sample
    while len(log_transforms) < tuning.MAX_LOG_TRANSFORMS:
        window_ranges = transformed[:, _DENSITY_WINDOW:] - transformed[:, :-_DENSITY_WINDOW]
        window_ranges[~(window_ranges > 1 / _MAX_FACTOR)] = np.inf
        low, high = _estimate_range(transformed)
        with np.errstate(over="ignore"):
            densities = (high - low) / window_ranges * (_DENSITY_WINDOW / sample.shape[1])
            if not (
                densities.sum(axis=1) > tuning.MAX_DENSITY_RATIO * window_ranges.shape[1]
            ).any():
                break
        window = window_ranges.argmin(axis=1, keepdims=True) + np.arange(3) * (_DENSITY_WINDOW // 2)
        first, centre, last = np.nan_to_num(np.take_along_axis(sample, window, 1)).T[:, :, None]
        log_transforms.append(
            _LinearMap.from_range(centre, float(_LINEAR_RANGE), 2 * (last - first), dtype)
        )
        term = _apply_log_transform(log_transforms[-1](sample)).astype(np.float64)
        transformed = term if transformed is sample else transformed + term
    return log_transforms, transformed


@dataclass(frozen=True, eq=False)
class BucketMapper:
    """Maps each feature to `bucket_count` buckets. The outer two are unbounded; NaN is last.

    Each of the (feature_count, n) `frequent_values`, such as 0 or -999, has its own bucket.
    The sum of the `log_transforms` spreads out the dense regions of a feature.
    """

    bucket_count: int
    frequent_values: Array
    log_transforms: list[_LinearMap]
    linear_map: _LinearMap
    has_ties: bool

    @classmethod
    def fit(cls, values: Array, bucket_count: int) -> Self:
        """Fit to a strided sample of (feature_count, row_count) `values`."""
        sorted_sample = np.sort(
            values[:, :: max(1, values.shape[1] // tuning.BUCKET_SAMPLE_ROWS)], axis=1
        )
        frequent_values, sample = (
            _find_frequent_values(sorted_sample),
            sorted_sample.astype(np.float64),
        )
        is_frequent = (sorted_sample == frequent_values.T[:, :, None]).any(axis=0)
        sample[is_frequent | (np.abs(sample) > 1e300)] = np.nan
        sample.sort(axis=1)
        log_transforms, transformed = _fit_log_transforms(sample, values.dtype)
        low, high = _estimate_range(transformed)
        dtype = np.dtype(np.float32) if log_transforms else values.dtype
        linear_map = _LinearMap.from_range(
            low, bucket_count - 2 - 2 * frequent_values.shape[1], high - low, dtype
        )
        return cls(
            bucket_count,
            frequent_values,
            log_transforms,
            linear_map,
            bool((sorted_sample[:, 1:] == sorted_sample[:, :-1]).any()),
        )

    def transform(self, values: Array) -> Ints:
        """Return the uint16 bucket index of each of the (feature_count, row_count) `values`."""
        buckets = np.empty(values.shape, dtype=np.uint16)

        def transform_chunk(chunk: slice) -> None:
            chunk_values, chunk_buckets = values[:, chunk], buckets[:, chunk]
            transformed = (
                _apply_log_transform(log_transform(chunk_values))
                for log_transform in self.log_transforms
            )
            coordinates = self.linear_map(
                reduce(iadd, transformed) if self.log_transforms else chunk_values,
                get_scratch_array(chunk_values.shape, np.float32),
            )
            coordinates.clip(
                0, self.bucket_count - 2 - 2 * self.frequent_values.shape[1], out=coordinates
            )
            if np.isnan(coordinates.max()):
                np.fmin(coordinates, self.bucket_count - 1, out=coordinates)
            chunk_buckets[:] = coordinates
            for frequent_value in self.frequent_values.T[:, :, None]:
                chunk_buckets += (chunk_values >= frequent_value).view(np.uint8) + (
                    chunk_values > frequent_value
                ).view(np.uint8)

        map_chunks(transform_chunk, values.shape[1], len(values))
        return buckets


def _find_frequent_values(sorted_sample: Array) -> Array:
    """Return each feature's most frequent values, as many as are prominent in any feature."""
    indices = np.arange(sorted_sample.shape[1])
    is_run_end = np.ones(sorted_sample.shape, dtype=bool)
    is_run_end[:, :-1] = sorted_sample[:, 1:] != sorted_sample[:, :-1]
    run_starts = np.maximum.accumulate(np.roll(is_run_end, 1, axis=1) * indices, axis=1)
    run_lengths = (indices + 1 - run_starts) * is_run_end
    if run_lengths.max() < tuning.MIN_FREQUENT_VALUE_COUNT:
        return sorted_sample[:, :0]
    most_frequent = np.argsort(-run_lengths, axis=1)[:, : _MAX_FREQUENT_VALUES + 1]
    run_lengths = np.take_along_axis(run_lengths, most_frequent, axis=1)
    frequent_count = (
        (run_lengths >= np.maximum(tuning.MIN_FREQUENT_VALUE_COUNT, 2 * run_lengths[:, -1:]))
        .sum(axis=1)
        .max()
    )
    return np.take_along_axis(sorted_sample, most_frequent[:, :frequent_count], axis=1)


def _estimate_range(sample: Floats) -> tuple[Floats, Floats]:
    """Return padded bounds of each sorted feature, ignoring its extremes as possible outliers."""
    last = np.count_nonzero(~np.isnan(sample), axis=1, keepdims=True) - 2
    bounds = np.hstack([np.ones_like(last), last]) % sample.shape[1]
    low, high = np.hsplit(np.nan_to_num(np.take_along_axis(sample, bounds, axis=1)), 2)
    margin = (high - low) / 4
    return low - margin, high + margin
