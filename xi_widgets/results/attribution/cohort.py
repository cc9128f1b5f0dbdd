"""Cohort Shapley: row attributions from observed rows only."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from xi_widgets.core.attribution.cohort import MAX_AUTO_EXACT_FEATURES, compute_cohort_values
from xi_widgets.core.attribution.similarity import DEFAULT_TOLERANCE, compute_similarity_levels
from xi_widgets.inputs.attribution.observed import read_observed, read_row_indices, read_tolerance
from xi_widgets.inputs.tables.adapters import MAX_DENSE_VALUES
from xi_widgets.results.attribution.attribution import Attribution
from xi_widgets.results.attribution.result import format_dropped_row_notes, resolve_method

_METHOD_DESCRIPTIONS = frozendict(exact="Exact", igcs="Integrated gradients (IGCS)")


def cohort_shapley(
    X: Any,
    values: Any,
    rows: Any = None,
    *,
    tolerance: float | Mapping[Hashable, Any] = DEFAULT_TOLERANCE,
    categorical: Any = (),
    method: str = "auto",
) -> Attribution:
    """Attribute each row's value to the features, by comparison with similar rows.

    No model is called, and only observed rows are used.

    Parameters
    ----------
    X : table
        Any table that `explain` accepts.
    values : array-like or column name
        One number or boolean per row: an outcome, a prediction or a residual. Rows where it is
        missing are dropped.
    rows : int, sequence of int, slice or boolean mask, optional
        The positions of the rows to explain; by default all. Cohorts always use every row.
    tolerance : float or dict, default 0.1
        Numbers are similar if their mid-ranks are at most `tolerance` × n apart, where n counts
        the feature's non-missing rows. A dict gives absolute distances for the features that it
        names. Categories are similar if equal, and missing values are similar to each other.
    categorical : column names, optional
        Numeric columns to treat as categorical.
    method : {"auto", "exact", "igcs"}, default "auto"
        "auto" is exact up to 16 features, and "exact" accepts up to 20. "igcs" has a cost linear
        in the number of features.

    Returns
    -------
    Attribution
        `base` plus a row's `values` is the mean over the rows similar to it in every feature.

    Notes
    -----
    "exact" gives the Shapley values of the game in which ν(u) is the mean of `values` over the
    rows similar to the target in every feature of u [1]. "igcs" gives the integrated gradients,
    along the diagonal of [0, 1]^d, of the mean with row weights Π (1 − z_j), the product being
    over the features j in which the row is dissimilar [2].

    The result may hold at most 100 million rows × features.

    References
    ----------
    [1] Mase, Owen and Seiler (2019), arXiv:1911.00467.

    [2] Hama, Mase and Owen, arXiv:2211.08414.

    Examples
    --------
    >>> X = {"color": ["red", "red", "blue", "blue"], "meal": ["eggs", "oats", "oats", "eggs"]}
    >>> result = cohort_shapley(X, [0, 2, 6, 4], rows=3)
    >>> result.base, result.values.iloc[0].to_dict()
    (3.0, {'color': 2.0, 'meal': -1.0})
    """
    observed = read_observed(X, values, categorical)
    table = observed.table
    feature_count = len(table.names)
    method = resolve_method(method, feature_count, MAX_AUTO_EXACT_FEATURES, "igcs")
    targets = read_row_indices(rows, observed)
    if len(targets) * feature_count > MAX_DENSE_VALUES:
        raise ValueError(
            f"{len(targets):,} rows × {feature_count:,} features exceed the limit of "
            f"{MAX_DENSE_VALUES:,} attributions. Choose fewer with rows=."
        )
    blocks = compute_similarity_levels(table.blocks, *read_tolerance(tolerance, table))
    result = compute_cohort_values(blocks, observed.values[None], targets, exact=method == "exact")
    index, base = table.index[targets], float(result.base[0])
    return Attribution(
        title=observed.format_title("Cohort Shapley values"),
        notes=(
            (
                f"{_METHOD_DESCRIPTIONS[method]}, among {table.row_count:,} rows, "
                f"whose mean is {base:z.4g}."
            ),
            *format_dropped_row_notes(observed.dropped_row_count),
            *observed.table.parse_warnings,
        ),
        values=pd.DataFrame(result.values[..., 0], index, table.names),
        base=base,
        method=method,
        data=observed.to_frame(targets),
        cohort_rows=pd.Series(result.cohort_sizes, index, name="cohort_rows"),
    )
