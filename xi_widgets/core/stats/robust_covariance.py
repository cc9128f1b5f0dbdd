"""The covariance of sums over rows, allowing for clusters and serial correlation.

For clusters this is the delete-one-bucket jackknife. For a series it deletes each circular window
of consecutive buckets in turn (Künsch 1989).
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import stdtr

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.dependence import Dependence, DependenceKind
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero


@dataclass(frozen=True, eq=False)
class SumCovariance:
    """Sums of a row statistic with m columns, and their sampling error given the row count.

    Attributes
    ----------
    sums
        (..., m).
    covariance
        (..., m, m); 0 where `degrees_of_freedom` is 0, since it cannot be estimated there.
    degrees_of_freedom
        (...), for Student's t: the effective number of independent units, minus 1.
    """

    sums: Floats
    covariance: Floats
    degrees_of_freedom: Floats

    def compute_p_values(self) -> Floats:
        """Return the two-sided p-values, (..., m), of the hypothesis that each sum has mean 0."""
        errors = np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1))
        degrees = self.degrees_of_freedom[..., None]
        scores = np.divide(self.sums, errors, out=np.where(self.sums, np.inf, 0), where=errors > 0)
        p_values: Floats = 2 * stdtr(np.maximum(degrees, 1e-9), -np.abs(scores))
        return np.where(degrees > 0, p_values, 1)


def estimate_sum_covariance(
    values: Floats, dependence: Dependence, cell_codes: Ints | None = None, cell_count: int = 1
) -> SumCovariance:
    """Return the sums of (row_count, m) `values` in each cell, with their covariance.

    The results have a leading axis of length `cell_count`; without `cell_codes`, all rows form one
    cell. Multiply any weights into `values`. Cells that share buckets are correlated: to compare
    two, pass each one's masked values as columns of one statistic.
    """
    codes = np.zeros(len(values), np.intp) if cell_codes is None else cell_codes.astype(np.intp)
    if dependence.buckets is None:
        return _estimate_independent_covariance(values, codes, cell_count)
    shape = cell_count, dependence.kind.bucket_count
    codes = codes * shape[1] + dependence.buckets
    row_counts = np.bincount(codes, minlength=shape[0] * shape[1])
    sums = RowValues(values, values.shape[1]).sum_by_code(codes, len(row_counts))
    return estimate_bucket_covariance(
        sums.reshape(*shape, -1), row_counts.reshape(shape), dependence.kind
    )


def estimate_bucket_covariance(
    bucket_sums: Floats, bucket_sizes: Floats | Ints, kind: DependenceKind
) -> SumCovariance:
    """Return the covariance of totals from their (..., bucket_count, m) sums by bucket.

    `bucket_sizes`, (..., bucket_count), holds the buckets' row counts or weights.
    """
    sums = bucket_sums.sum(axis=-2)
    shares = sum_windows(
        divide_or_zero(bucket_sizes, bucket_sizes.sum(-1, keepdims=True)), kind, axis=-1
    )
    residuals = sum_windows(bucket_sums, kind, axis=-2) - shares[..., None] * sums[..., None, :]
    remainder = np.where(shares < 1 - 1e-9, 1 - shares, 0)
    residuals = divide_or_zero(residuals, remainder[..., None])
    concentration = np.sum(shares**2, axis=-1) / kind.window_length
    scale = (1 - concentration) / kind.window_length
    degrees = np.maximum(divide_or_zero(1 - concentration, concentration), 0) * remainder.all(
        axis=-1
    )
    covariance = residuals.mT @ residuals * (scale * (degrees > 0))[..., None, None]
    return SumCovariance(sums, covariance, degrees)


def sum_windows(values: Floats, kind: DependenceKind, axis: int) -> Floats:
    """Sum each circular window of `kind.window_length` buckets along `axis`."""
    return sum((np.roll(values, shift, axis) for shift in range(1, kind.window_length)), values)


def _estimate_independent_covariance(values: Floats, codes: Ints, cell_count: int) -> SumCovariance:
    """Return each cell's sums of `values`, and their covariance if the rows are independent."""

    def sum_by_cell(columns: Floats) -> Floats:
        return RowValues(columns, columns.shape[1]).sum_by_code(codes, cell_count)

    row_counts = np.bincount(codes, minlength=cell_count)
    sums = sum_by_cell(values)
    residuals = values - divide_or_zero(sums, row_counts[:, None])[codes]
    scatter = np.stack([sum_by_cell(residuals * column[:, None]) for column in residuals.T], axis=1)
    degrees = np.maximum(row_counts - 1.0, 0)
    return SumCovariance(
        sums, scatter * divide_or_zero(row_counts, degrees)[:, None, None], degrees
    )
