"""A regressor's residuals (actual minus predicted) against its predictions."""

import numpy as np
import pandas as pd

from xi_widgets.core.binning.dispatch import bin_values
from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.results.cell_tables import QUANTILES
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.utils.arrays import Floats

MAX_POINT_COUNT = 500
_MAX_BIN_COUNT = 20
_BIN_ROW_COUNT = 75
_QUANTILE_FIELDS = [f"q{level * 100:.0f}" for level in QUANTILES]
# Where rows' values are withheld, quantiles are rounded to about this fraction of their range.
_ROUNDING_FRACTION = 0.1


def compute_residual_bands(context: AnalysisContext, disclosure: Disclosure) -> pd.DataFrame:
    """Return the median prediction and the residuals' `QUANTILES` in equally full bins.

    The rows are those of `context.targets`, which are a sample on Dask.
    """
    inputs = MetricInputs.from_targets(context.targets)
    weights = inputs.ones if inputs.weights is None else inputs.weights
    bin_count = int(np.clip(len(weights) // _BIN_ROW_COUNT, 1, _MAX_BIN_COUNT))
    codes, _ = bin_values(inputs.y_pred, bin_count, inputs.weights)
    rows = []
    for mask in (codes == code for code in np.unique(codes)):
        bin_weights = weights[mask]
        tail_count = QUANTILES[0] * bin_weights.sum() ** 2 / np.sum(bin_weights**2)
        if disclosure.allows_count(max(1, int(tail_count))):
            predicted = _compute_quantiles(inputs.y_pred[mask], bin_weights, (0.5,))
            residuals = _compute_quantiles(-inputs.errors[mask], bin_weights, QUANTILES)
            rows.append([mask.sum(), *predicted, *residuals])
    bands = pd.DataFrame(rows, columns=["row_count", "predicted", *_QUANTILE_FIELDS])
    if rows and not disclosure.allows_row_values:
        for fields in (["predicted"], _QUANTILE_FIELDS):
            bands[fields] = _round_to_range(bands[fields].to_numpy())
    return bands


def sample_residuals(context: AnalysisContext) -> pd.DataFrame:
    """Return `predicted` and `residual` of at most `MAX_POINT_COUNT` random rows."""
    inputs = MetricInputs.from_targets(context.targets)
    row_count = len(inputs.y_pred)
    rng = np.random.default_rng(context.seed)
    sample = inputs.take_rows(rng.choice(row_count, min(row_count, MAX_POINT_COUNT), replace=False))
    return pd.DataFrame({"predicted": sample.y_pred, "residual": -sample.errors})


def _compute_quantiles(values: Floats, weights: Floats, levels: tuple[float, ...]) -> Floats:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def _round_to_range(values: Floats) -> Floats:
    """Round to the largest power of ten within `_ROUNDING_FRACTION` of the range of `values`."""
    extent = float(np.ptp(values) or np.abs(values).max() or 1)
    return values.round(-int(np.floor(np.log10(_ROUNDING_FRACTION * extent))))
