"""The anchored decomposition: main effects and interactions between a baseline and a row."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.attribution.coalitions import evaluate_all_coalitions
from xi_widgets.core.attribution.subsets import compute_anchored_terms
from xi_widgets.inputs.attribution.hybrids import Hybrids
from xi_widgets.inputs.attribution.points import read_points
from xi_widgets.results.attribution.result import (
    Result,
    check_exact_feature_limit,
    zero_rounding_errors,
)
lazy from xi_widgets.charts.attribution import build_bar_chart
lazy from xi_widgets.charts.display import Chart

_MAX_DISPLAYED_TERMS = 15


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AnchoredDecomposition(Result):
    """The terms Δ_u of `anchored_decomposition`, which sum to f(x).

    Attributes
    ----------
    values : Series
        Indexed by tuples of feature names, shortest first. `values[()]` is f at the baseline.
    method : str
        Always "exact".

    Examples
    --------
    >>> result = anchored_decomposition(lambda X: X["a"] * X["b"], {"a": 2, "b": 3}, 1)
    >>> float(result.values.sum())
    6.0
    """

    values: pd.Series
    method: str = "exact"

    def _build_chart(self) -> Chart:
        return build_bar_chart(self._build_table()["term"], None, "term")

    def _build_table(self) -> pd.DataFrame:
        terms = self.values.iloc[1:]
        top_terms = terms.iloc[
            np.argsort(-terms.abs().to_numpy(), kind="stable")[:_MAX_DISPLAYED_TERMS]
        ]
        labels = [" × ".join(map(str, names)) for names in top_terms.index]
        return zero_rounding_errors(pd.DataFrame({"term": top_terms.array}, index=labels))


def anchored_decomposition(
    f: Any, x: Any, baseline: Any, *, label: Hashable | None = None
) -> AnchoredDecomposition:
    """Decompose f(x) into one term for each subset of the features.

    Parameters
    ----------
    f : callable or fitted model
        Maps a batch of rows, of the same table type as `x`, to one number per row.
    x : row
        A Series, dict, list, 1-D array or one-row table, with at most 20 features.
    baseline : row or number
        The anchor. Columns are matched by name, and a number applies to every feature.
    label : class label, optional
        For a classifier, the class whose probability is explained; of two, the second by default.

    Returns
    -------
    AnchoredDecomposition
        The 2^d terms of d features.

    Notes
    -----
    Δ_u = Σ over v ⊆ u of (−1)^|u − v| f(x_v : baseline_−v) is the interaction of exactly the
    features u [1]. Dividing each term equally among its features gives `baseline_shapley`.

    References
    ----------
    [1] Kuo, Sloan, Wasilkowski and Woźniakowski (2010).

    Examples
    --------
    >>> f = lambda X: 1 + X["a"] + X["a"] * X["b"]
    >>> anchored_decomposition(f, {"a": 2, "b": 3}, 0).values.to_dict()
    {(): 1.0, ('a',): 2.0, ('b',): 0.0, ('a', 'b'): 6.0}
    """
    points = read_points(f, x, baseline)
    names = points.names.tolist()
    check_exact_feature_limit(
        len(names), "anchored_decomposition", "Use baseline_shapley, which can sample"
    )
    if points.targets.row_count > 1:
        raise ValueError(
            f"x has {points.targets.row_count:,} rows, but must have exactly one. Pass one row."
        )
    hybrids = Hybrids.from_points(f, label, points)
    coalition_values = evaluate_all_coalitions(hybrids, np.arange(1))[:, 0]
    subset_sizes, bits = range(len(names) + 1), [1 << j for j in range(len(names))]
    subsets = [
        sum(subset_bits)
        for subset_size in subset_sizes
        for subset_bits in combinations(bits, subset_size)
    ]
    index = pd.Index(
        [*combinations(names, subset_size) for subset_size in subset_sizes], tupleize_cols=False
    )
    return AnchoredDecomposition(
        title=f"Anchored decomposition of {hybrids.f.quantity}",
        notes=(
            f"Exact: {len(coalition_values) - 1:,} terms, of which the largest are shown.",
            (
                f"They lead from {coalition_values[0]:z.4g} at the baseline "
                f"to {coalition_values[-1]:z.4g}."
            ),
        ),
        values=pd.Series(compute_anchored_terms(coalition_values)[subsets], index, name="term"),
    )
