"""The bootstrap of dependent rows, which resamples buckets of clusters or windows of blocks."""

import numpy as np
lazy from scipy import special

from xi_widgets.core.counting.bucket_tables import BucketTable
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.robust_covariance import estimate_bucket_covariance, sum_windows
from xi_widgets.core.stats.sampling_model import compute_batch_xi
from xi_widgets.core.stats.separations import Separation
from xi_widgets.utils.arrays import Floats, make_chunk_slices

_STANDARD_ERROR_DRAWS = 200


def resample_buckets(
    table: BucketTable,
    kind: DependenceKind,
    separation: Separation,
    n: int,
    rng: np.random.Generator,
) -> Floats:
    """Return `n` replicates of ξ from a table of class sums.

    Drawing one window fewer than the rows fill makes the variance unbiased (Rao and Wu 1988).
    """
    sums = table.sums[:, table.sums.any(axis=(0, 2))]
    windows = np.ascontiguousarray(sum_windows(sums, kind, axis=1).transpose(2, 0, 1))
    window_count, offsets = windows.shape[-1], table.get_offsets(1)
    draw_count = max(window_count // kind.window_length - 1, 1)
    multiplicities = rng.multinomial(draw_count, np.full(window_count, 1 / window_count), n)
    return np.concatenate(
        [
            compute_batch_xi(windows @ multiplicities[part].T.astype(float), offsets, separation)
            for part in make_chunk_slices(n, windows[..., 0].size)
        ]
    )


def estimate_bucket_error(
    table: BucketTable, kind: DependenceKind, separation: Separation, seed: int
) -> tuple[float, float]:
    """Return the bootstrap standard error of ξ, and its degrees of freedom.

    The error is 0 unless the table is complete.
    """
    error = 0.0
    if table.is_complete:
        rng = np.random.default_rng(seed)
        error = float(resample_buckets(table, kind, separation, _STANDARD_ERROR_DRAWS, rng).std())
    weights = table.sums.sum(axis=(0, 2))
    covariance = estimate_bucket_covariance(weights[:, None], weights, kind)
    return error, float(covariance.degrees_of_freedom)


def compute_t_ratio(degrees_of_freedom: float, level: float) -> float:
    """Return the two-sided quantile of Student's t over the normal one."""
    tail = (1 - level) / 2
    return float(special.stdtrit(degrees_of_freedom, tail) / special.ndtri(tail))
