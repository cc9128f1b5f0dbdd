"""The test of a candidate's cells against a model's residuals, on dependent rows."""

from collections.abc import Sequence

import numpy as np

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.counting.bucket_tables import BucketRequest, CodedRows
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.bucket_tests import BucketDeviations
from xi_widgets.core.stats.selection.additive_model import AdditiveModel
from xi_widgets.core.stats.selection.terms import MAX_CATEGORIES, MainTerm

_PAIR_CELL_COUNT = 4


def compute_dependent_p_value(
    model: AdditiveModel, terms: Sequence[MainTerm], targets: Targets
) -> float:
    """Return the buckets' p-value for the residuals' means in the crossed cells of `terms`."""
    row_count, weights = len(model.residuals), model.regression.weights
    ordered_count = DEFAULT_K if len(terms) == 1 else _PAIR_CELL_COUNT
    codes = [
        term.merge_cells(ordered_count if term.is_ordered else MAX_CATEGORIES // len(terms) ** 3)[
            term.codes
        ]
        for term in terms
    ]
    residuals = model.residuals @ model.whitening[0] / np.sqrt(row_count)
    values = np.column_stack([residuals, np.ones(row_count)])
    squares = np.hstack([residuals**2, values])
    request = BucketRequest(tuple(range(len(terms))), tuple(map(np.bincount, codes)), row_count)
    table = request.count_rows(
        CodedRows(targets, np.zeros(row_count, np.uint8), codes.__getitem__),
        RowValues(values, values.shape[1], weights),
        RowValues(squares, squares.shape[1], None if weights is None else weights**2),
    )
    dependence = targets.dependence
    deviations = BucketDeviations.from_table(table, dependence.kind)
    return deviations.compute_p_value(
        np.ones(residuals.shape[1]), dependence.compute_cluster_size(row_count)
    )
