"""Sobol' indices: the shares of a function's variance, for independent inputs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.attribution.sobol import (
    MAX_FEATURES,
    MAX_PAIRED_FEATURES,
    MAX_POINTS,
    REPLICATE_COUNT,
    Estimate,
    estimate_sobol_indices,
)
from xi_widgets.inputs.attribution.functions import ScalarFunction
from xi_widgets.inputs.attribution.hybrids import Hybrids
from xi_widgets.inputs.attribution.marginals import read_marginals
from xi_widgets.inputs.options import check_count, check_seed
from xi_widgets.results.attribution.result import Result, zero_rounding_errors
from xi_widgets.utils.arrays import Floats
lazy from xi_widgets.charts.attribution import build_sobol_chart
lazy from xi_widgets.charts.display import Chart


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SobolIndices(Result):
    """The result of `sobol`: shares of the variance of f, with 95% confidence intervals.

    Attributes
    ----------
    indices : DataFrame
        By feature: `first`, `first_low`, `first_high`, `total`, `total_low`, `total_high`.
    pairs : DataFrame or None
        By pair of features, their interaction only: `pair`, `pair_low`, `pair_high`.
    mean_dimension : float
        The sum of the total indices: 1 if f is additive, and larger with interactions.
    mean_dimension_interval : tuple of float
        The confidence interval of `mean_dimension`.
    variance : float
        The variance of f under independent inputs. If it is 0, so are all indices.
    n : int
        The number of points used.
    method : str
        Always "sampled".

    Examples
    --------
    >>> from scipy.stats import uniform
    >>> result = sobol(lambda X: X[:, 0] * X[:, 1], [uniform(-1, 2)] * 2, pairs=True)
    >>> result.pairs["pair"].round(1).to_dict()
    {('x0', 'x1'): 1.0}
    """

    indices: pd.DataFrame
    pairs: pd.DataFrame | None
    mean_dimension: float
    mean_dimension_interval: tuple[float, float]
    variance: float
    n: int
    method: str = "sampled"

    def _build_chart(self) -> Chart:
        return build_sobol_chart(self.indices, self.pairs)

    def _build_table(self) -> pd.DataFrame:
        return zero_rounding_errors(self.indices).sort_values(
            "total", ascending=False, kind="stable"
        )


def sobol(
    f: Any,
    inputs: Any,
    *,
    n: int = 4096,
    pairs: bool = False,
    rng: Any = 0,
    label: Hashable | None = None,
) -> SobolIndices:
    """Estimate the Sobol' indices of f, assuming independent inputs.

    Parameters
    ----------
    f : callable or fitted model
        Maps a batch of rows to one number per row.
    inputs : table, or list or dict of scipy distributions
        The columns of a table are sampled independently, which removes any dependence between
        them. `variance_shapley` preserves it.
    n : int, default 4096
        The number of scrambled Sobol' points, rounded up to a power of two, and at least 16.
    pairs : bool, default False
        Whether to estimate the interaction of each pair of features too.
    rng : int, Generator or None, default 0
        The seed of the scrambling.
    label : class label, optional
        For a classifier, the class whose probability is explained; of two, the second by default.

    Returns
    -------
    SobolIndices
        First-order and total indices, with confidence intervals.

    Notes
    -----
    The first-order index is Var E(f | x_j) / Var f. The total index, which adds every interaction
    with x_j, is ½ E (f(x) − f(x′_j : x_−j))² / Var f [1]. The total indices sum to the mean
    dimension [2]. With d features, f is evaluated on n (d + 2) rows, or n (2d + 2) with `pairs`.

    The intervals come from the spread among 16 consecutive runs of the points, and are conservative
    for a smooth f. There may be at most 10,600 features, or 1,000 with `pairs`.

    References
    ----------
    [1] Jansen (1999).

    [2] Liu and Owen (2006).

    Examples
    --------
    >>> from scipy.stats import uniform
    >>> result = sobol(lambda X: 3 * X[:, 0] + X[:, 1], [uniform(), uniform()])
    >>> result.indices["first"].round(2).tolist(), round(result.mean_dimension, 2)
    ([0.9, 0.1], 1.0)
    """
    point_count = _resolve_point_count(n)
    marginals = read_marginals(f, inputs)
    names = marginals.template.names
    _check_feature_count(len(names), pairs)
    function = ScalarFunction.from_model(f, label, marginals.template, "inputs")

    def build_hybrids(b: Floats, a: Floats) -> Hybrids:
        return Hybrids(
            function,
            marginals.to_table,
            *np.split(marginals.compute_quantiles(np.vstack([b, a])), 2),
        )

    generator = np.random.default_rng(check_seed(rng))
    estimates = estimate_sobol_indices(
        build_hybrids, len(names), point_count, bool(pairs), generator
    )
    dimension = estimates.mean_dimension
    value, low, high = dimension.value.item(), dimension.low.item(), dimension.high.item()
    pair_frame = None
    if estimates.pairs is not None:
        index = pd.MultiIndex.from_arrays([names[side] for side in np.triu_indices(len(names), 1)])
        pair_frame = pd.DataFrame(_build_estimate_columns("pair", estimates.pairs), index)
    return SobolIndices(
        title=f"Sobol' indices of {function.quantity}",
        notes=(
            f"From {point_count:,} scrambled Sobol' points. They assume independent inputs.",
            f"The mean dimension is {value:.3f} ({low:.3f} to {high:.3f})."
            if estimates.variance
            else "f is constant on these inputs, so there is no variance to share.",
            *marginals.parse_warnings,
        ),
        indices=pd.DataFrame(
            _build_estimate_columns("first", estimates.first)
            | _build_estimate_columns("total", estimates.total),
            names,
        ),
        pairs=pair_frame,
        mean_dimension=value,
        mean_dimension_interval=(low, high),
        variance=estimates.variance,
        n=point_count,
    )


def _resolve_point_count(n: Any) -> int:
    """Validate `n`, and round it up to a power of two with at least one point per replicate."""
    if check_count(n, "n", 4096) > MAX_POINTS:
        raise ValueError(f"n={n} must be from 1 to {MAX_POINTS:,}. Try n=4096.")
    return max(REPLICATE_COUNT, 1 << (int(n) - 1).bit_length())


def _check_feature_count(feature_count: int, pairs: bool) -> None:
    if feature_count > MAX_FEATURES:
        raise ValueError(
            f"inputs has {feature_count:,} features, above the limit of {MAX_FEATURES:,}. "
            "Hold some fixed inside f."
        )
    if pairs and feature_count > MAX_PAIRED_FEATURES:
        raise ValueError(
            f"pairs=True takes at most {MAX_PAIRED_FEATURES:,} features, but inputs has "
            f"{feature_count:,}. Use pairs=False: a feature's total index minus its first-order "
            "index bounds its interactions."
        )


def _build_estimate_columns(name: str, estimate: Estimate) -> dict[str, Floats]:
    """Return the estimate and its bounds as the columns `name`, `name_low` and `name_high`."""
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
