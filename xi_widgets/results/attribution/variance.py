"""Variance Shapley: each feature's contribution to the variance, from observed rows only."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.attribution.variance import (
    MAX_AUTO_EXACT_FEATURES,
    compute_variance_shapley,
    embed_features,
    estimate_variance_shapley,
)
from xi_widgets.inputs.attribution.observed import read_observed
from xi_widgets.inputs.options import check_seed
from xi_widgets.inputs.tables.adapters import MAX_DENSE_VALUES
from xi_widgets.results.attribution.result import (
    Result,
    format_dropped_row_notes,
    zero_rounding_errors,
)
lazy from xi_widgets.charts.attribution import build_bar_chart
lazy from xi_widgets.charts.display import Chart


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VarianceShapley(Result):
    """The result of `variance_shapley`: each feature's contribution to the explained variance.

    Attributes
    ----------
    values : Series
        By feature, in the units of the variance.
    variance : float
        The total variance, explained or not.
    method : {"exact", "sampled"}
        Every subset of the features, or random permutations of them.
    stderr : Series or None
        If sampled, the standard errors due to that sampling, conditional on these rows.

    Examples
    --------
    >>> result = variance_shapley({"a": [0, 0, 1, 1]}, [0, 0, 3, 3])
    >>> result.values.to_dict(), result.variance
    ({'a': 3.0}, 3.0)
    """

    values: pd.Series
    variance: float
    method: str
    stderr: pd.Series | None = None

    def _build_chart(self) -> Chart:
        if self.stderr is None:
            return build_bar_chart(self.values, None, "variance")
        return build_bar_chart(self.values, 2 * self.stderr, "variance, ± 2 standard errors")

    def _build_table(self) -> pd.DataFrame:
        table = pd.concat([self.values, self.stderr], axis="columns")
        return zero_rounding_errors(table).sort_values("variance", ascending=False)


def variance_shapley(X: Any, values: Any, *, rng: Any = 0) -> VarianceShapley:
    """Attribute the variance of `values` to the features, which may be dependent.

    Parameters
    ----------
    X : table
        Any table that `explain` accepts.
    values : array-like or column name
        One number or boolean per row. Rows where it is missing are dropped.
    rng : int, Generator or None, default 0
        The seed for tie-breaking and sampling.

    Returns
    -------
    VarianceShapley
        From every subset up to 10 features, and from random permutations beyond.

    Notes
    -----
    These are the Shapley values of ν(u) = Var E(f | x_u) [1], estimated as
    Var f − ½ E (f_i − f_j)², where row j is nearest to row i in the ranks of x_u, with ties broken
    at random [2]. Neighbours are distant in many dimensions, so the values are biased downward
    when there are few rows for the number of features.

    X may hold at most 100 million values.

    References
    ----------
    [1] Owen (2014); Song, Nelson and Staum (2016).

    [2] Broto, Bachoc and Depecker (2020).

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).integers(2, size=(20_000, 3))
    >>> variance_shapley(X, 2 * X[:, 0] + X[:, 1]).values.abs().round(2).tolist()
    [1.0, 0.25, 0.0]
    """
    observed = read_observed(X, values)
    row_count, names = observed.table.row_count, observed.table.names
    if row_count < 2:
        raise ValueError("values has 1 non-missing row, but a variance needs at least 2.")
    if row_count * len(names) > MAX_DENSE_VALUES:
        raise ValueError(
            f"X has {row_count:,} rows × {len(names):,} features, above the limit of "
            f"{MAX_DENSE_VALUES:,} values. Pass a sample of the rows, or fewer features."
        )
    generator = np.random.default_rng(check_seed(rng))
    features = embed_features(observed.table.blocks, generator)
    centered_values = observed.values - np.median(observed.values)
    variance, stderr = float(centered_values.var(ddof=1)), None
    if len(names) <= MAX_AUTO_EXACT_FEATURES:
        method, method_description = "exact", "every subset"
        shapley_values = compute_variance_shapley(features, centered_values, generator)
    else:
        method, method_description = "sampled", "random orders"
        shapley_values, stderr = estimate_variance_shapley(features, centered_values, generator)
    return VarianceShapley(
        title=observed.format_title("Variance Shapley values"),
        notes=(
            (
                f"From nearest neighbours among {row_count:,} rows, "
                f"in {method_description} of the features."
            ),
            f"Together they explain {shapley_values.sum():z,.4g} of a variance of {variance:,.4g}.",
            *format_dropped_row_notes(observed.dropped_row_count),
            *observed.table.parse_warnings,
        ),
        values=pd.Series(shapley_values, names, name="variance"),
        variance=variance,
        method=method,
        stderr=None if stderr is None else pd.Series(stderr, names, name="stderr"),
    )
