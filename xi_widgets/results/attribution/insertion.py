"""Insertion and deletion curves: how well an attribution orders the features."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.attribution.coalitions import (
    compute_area_above_chord,
    compute_insertion_deletion_curves,
)
from xi_widgets.inputs.attribution.hybrids import Hybrids
from xi_widgets.inputs.attribution.points import read_attribution, read_points
from xi_widgets.results.attribution.attribution import Attribution
from xi_widgets.results.attribution.result import Result
from xi_widgets.results.attribution.variance import VarianceShapley
from xi_widgets.utils.arrays import Floats
lazy from xi_widgets.charts.attribution import build_insertion_deletion_chart
lazy from xi_widgets.charts.display import Chart


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InsertionDeletion(Result):
    """The curves of `insertion_deletion`, and their areas between curve and chord (ABC).

    Attributes
    ----------
    insertion, deletion : Series or DataFrame
        f after 0, 1, …, d features are switched. With several rows, one curve per row.
    insertion_abc, deletion_abc : float or Series
        Larger is better. With several rows, one area per row.
    method : str
        Always "exact".

    Examples
    --------
    >>> result = insertion_deletion(lambda X: 3 * X[:, 0] + X[:, 1], [[1, 1], [2, 2]], 0, [3, 1])
    >>> result.insertion_abc.tolist(), result.summary()["mean"].tolist()
    ([0.5, 1.0], [0.75, 0.75])
    """

    insertion: pd.Series | pd.DataFrame
    deletion: pd.Series | pd.DataFrame
    insertion_abc: float | pd.Series
    deletion_abc: float | pd.Series
    method: str = "exact"

    def summary(self) -> pd.DataFrame:
        """Average each ABC over the rows.

        Returns
        -------
        DataFrame
            Rows "insertion" and "deletion"; columns `mean` and `stderr` (NaN for one row).
        """
        areas = {"insertion": self.insertion_abc, "deletion": self.deletion_abc}
        by_row = pd.DataFrame({name: np.atleast_1d(area) for name, area in areas.items()})
        return pd.DataFrame({"mean": by_row.mean(), "stderr": by_row.sem()})

    def _build_chart(self) -> Chart:
        curves = [
            c if isinstance(c, pd.Series) else c.mean() for c in (self.insertion, self.deletion)
        ]
        panels = {}
        for (name, (mean, stderr)), curve in zip(self.summary().iterrows(), curves, strict=True):
            margin = "" if np.isnan(stderr) else f" ± {stderr:.2g}"
            panels[f"{name}: ABC {mean:z.4g}{margin}"] = curve
        return build_insertion_deletion_chart(
            panels, "f" if self.insertion.ndim == 1 else "mean of f"
        )

    def _build_table(self) -> pd.DataFrame:
        summary = self.summary().rename(columns={"mean": "ABC"})
        return summary.dropna(axis="columns")


def insertion_deletion(
    f: Any, x: Any, baseline: Any, attribution: Any, *, label: Hashable | None = None
) -> InsertionDeletion:
    """Evaluate an attribution by switching the features in its order.

    Parameters
    ----------
    f : callable or fitted model
        Maps a batch of rows, of the same table type as `x`, to one number per row.
    x : row or table
        One row (a Series, dict, list or 1-D array) or several.
    baseline : row, table or number
        One row, or one for each row of `x`, paired by position. Columns are matched by name.
    attribution : Attribution, VarianceShapley, shap.Explanation, row or table
        One signed number per feature, either once or for each row of `x`. Ties are broken by
        column order. Features and rows are matched by name where they have names.
    label : class label, optional
        For a classifier, the class whose probability is explained; of two, the second by default.

    Returns
    -------
    InsertionDeletion
        Both curves and their areas.

    Notes
    -----
    Insertion starts at the baseline and switches features to the values of `x`, highest
    attribution first; deletion starts at `x` and switches them to the baseline's, in the same
    order [1]. ABC is the area of the insertion curve above its chord, or of the deletion curve
    below its chord, by the trapezoid rule with steps of 1/d [2].

    References
    ----------
    [1] Petsiuk, Das and Saenko (2018).

    [2] Hama, Mase and Owen (2022).

    Examples
    --------
    >>> result = insertion_deletion(lambda X: 3 * X[:, 0] + X[:, 1], [1, 1], [0, 0], [3, 1])
    >>> result.insertion.tolist(), result.deletion.tolist()
    ([0.0, 3.0, 4.0], [4.0, 1.0, 0.0])
    >>> result.insertion_abc, result.deletion_abc
    (0.5, 0.5)
    """
    points = read_points(f, x, baseline)
    is_result = isinstance(attribution, Attribution | VarianceShapley)
    attribution_values = read_attribution(attribution.values if is_result else attribution, points)
    hybrids = Hybrids.from_points(f, label, points)
    insertion, deletion = compute_insertion_deletion_curves(hybrids, attribution_values)
    index, steps = points.index, pd.RangeIndex(hybrids.feature_count + 1, name="switched")
    is_single_row = hybrids.row_count == 1

    def wrap_curves(values: Floats) -> pd.Series | pd.DataFrame:
        return pd.Series(values[0], steps) if is_single_row else pd.DataFrame(values, index, steps)

    def wrap_areas(values: Floats) -> float | pd.Series:
        return float(values[0]) if is_single_row else pd.Series(values, index)

    estimate_description = (
        "Exact" if is_single_row else f"Means over {hybrids.row_count:,} rows, with standard errors"
    )
    return InsertionDeletion(
        title=f"Insertion and deletion curves of {hybrids.f.quantity}",
        notes=(
            f"{estimate_description}. ABC is the area between curve and chord: more is better.",
        ),
        insertion=wrap_curves(insertion),
        deletion=wrap_curves(deletion),
        insertion_abc=wrap_areas(compute_area_above_chord(insertion)),
        deletion_abc=wrap_areas(compute_area_above_chord(-deletion)),
    )
