"""Recognition of training rows from their residuals, for any model and for bare predictions."""

import numpy as np

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.stats.memorization import is_fitted_on_rows, select_evenly
from xi_widgets.core.stats.metrics import MetricInputs
from xi_widgets.core.stats.slices.evidence import get_units
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.scores import rank_features
from xi_widgets.utils.arrays import Array, Floats, Ints

# These bound the time and memory of the search for nearest rows.
_MAX_ROWS = 50_000
_MAX_FEATURES = 50
# Cells this fine locate a row about as well as its ranks do.
_COORDINATE_K = 100
# A category gets one of this many coordinates, so that an identifier costs no more.
_MAX_CATEGORY_DIMENSIONS = 8


def has_fitted_residuals(context: AnalysisContext, inputs: MetricInputs) -> bool:
    """Return whether the residuals of `inputs` show a fit to the labels of the context's rows."""
    rows = select_evenly(context.row_count, _MAX_ROWS)
    features = rank_features(context)[:_MAX_FEATURES].tolist()
    cells, ranks = (
        [context.backend.get_cell_codes(k, feature)[rows].astype(np.intp) for feature in features]
        for k in (DEFAULT_K, _COORDINATE_K)
    )
    coordinates = [
        _compute_coordinates(codes, is_ordered=context.dataset.is_ordered(feature))
        for feature, codes in zip(features, ranks, strict=True)
    ]
    units = get_units(context.dependence)
    return is_fitted_on_rows(
        *_select_output(inputs.take_rows(rows)),
        np.concatenate(coordinates, axis=1),
        cells,
        np.arange(len(rows)) if units is None else np.unique_inverse(units[rows]).inverse_indices,
    )


def _compute_coordinates(codes: Ints, *, is_ordered: bool) -> Array:
    """Return (row_count, dimension_count) coordinates: standardised cells, or their indicators."""
    if is_ordered:
        return np.asarray((codes - codes.mean()) / (codes.std() or 1), np.float32)[:, None]
    dimension_count = min(int(codes.max()) + 1, _MAX_CATEGORY_DIMENSIONS)
    return np.eye(dimension_count, dtype=np.float32)[codes % dimension_count]


def _select_output(inputs: MetricInputs) -> tuple[Floats, Floats]:
    """Return the targets and predictions; for classes, those of the most frequent class."""
    if inputs.task.is_numeric:
        return inputs.y_true, inputs.y_pred
    label = np.bincount(inputs.y_true).argmax()
    predictions = inputs.y_pred == label if inputs.proba is None else inputs.proba[:, label]
    return (inputs.y_true == label).astype(np.float64), predictions.astype(np.float64)
