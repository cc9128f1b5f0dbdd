"""Attributions of rows to their features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.results.attribution.result import Result, zero_rounding_errors
from xi_widgets.results.attribution.waterfall import (
    Waterfall,
    format_step_label,
    select_top_features,
)
lazy from xi_widgets.charts.attribution import build_strip_chart
lazy from xi_widgets.charts.display import Chart
lazy from xi_widgets.charts.waterfall import build_waterfall_chart
lazy from xi_widgets.results.chart_data.waterfall import build_waterfall_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Attribution(Result):
    """Additive attributions: each feature's contribution, in each row, relative to a base value.

    Returned by `cohort_shapley`, `baseline_shapley` and `integrated_gradients`. One row is
    displayed as a waterfall, and several as a strip plot for each feature.

    Attributes
    ----------
    values : DataFrame
        Rows × features, in the units of the explained quantity.
    base : float or Series
        The overall mean, or f at the baseline: a Series if each row has its own baseline.
    method : {"exact", "igcs", "sampled", "quadrature"}
        The algorithm used; "quadrature" for integrated gradients.
    data : DataFrame
        The feature values of the explained rows.
    stderr : DataFrame or None
        Standard errors of `values`, if `method` is "sampled".
    cohort_rows : Series or None
        For cohort Shapley, the number of rows similar to each row in every feature.

    Examples
    --------
    >>> import xi_widgets as xw
    >>> result = xw.baseline_shapley(lambda X: 1 + X["a"] * X["b"], {"a": 2, "b": 3}, 0)
    >>> result.base, result.values.iloc[0].to_dict()
    (1.0, {'a': 3.0, 'b': 3.0})
    """

    values: pd.DataFrame
    base: float | pd.Series
    method: str
    data: pd.DataFrame
    stderr: pd.DataFrame | None = None
    cohort_rows: pd.Series | None = None

    def to_shap(self) -> Any:
        """Convert the attributions for use with shap's plots.

        Returns
        -------
        shap.Explanation
            Copies of `values`, `base`, `data` and `stderr`, with the feature names.

        Raises
        ------
        ImportError
            If shap is not installed.
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs shap. Install it with: pip install shap") from error
        return shap.Explanation(
            values=self.values.to_numpy(copy=True),
            base_values=np.full(len(self.values), self.base, dtype=float),
            data=self.data.to_numpy(copy=True),
            feature_names=[str(name) for name in self.values.columns],
            error_std=None if self.stderr is None else self.stderr.to_numpy(copy=True),
        )

    def _build_chart(self) -> Chart:
        if len(self.values) > 1:
            return build_strip_chart(self.values)
        values = self.values.to_numpy()[0]
        top_features = select_top_features(np.abs(values))
        labels = [
            format_step_label(self.values.columns[j], self.data.iat[0, j])
            for j in top_features.tolist()
        ]
        endpoint_labels = ("Baseline", "This row")
        if self.cohort_rows is not None:
            endpoint_labels = format_cohort_endpoint_labels(self.cohort_rows.iloc[0])
        base = np.asarray(self.base).item()
        return build_waterfall_chart(
            build_waterfall_rows(
                Waterfall.from_values(base, values, top_features, labels, endpoint_labels)
            )
        )

    def _build_table(self) -> pd.DataFrame:
        if len(self.values) > 1:
            return zero_rounding_errors(self.values)
        columns = {"attribution": self.values, "stderr": self.stderr}
        table = pd.DataFrame(
            {name: frame.iloc[0] for name, frame in columns.items() if frame is not None}
        )
        return zero_rounding_errors(table).sort_values("attribution", key=abs, ascending=False)


def format_cohort_endpoint_labels(cohort_size: int) -> tuple[str, str]:
    """Return the start and end labels of a cohort Shapley waterfall."""
    return "All rows", "This row" if cohort_size == 1 else f"Its cohort ({cohort_size:,} rows)"
