"""The target's distribution inside and outside a slice."""

import numpy as np

from xi_widgets.results.cell_tables import PooledCells, get_profile_context, get_value_statistics
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.slices.result import Slices
from xi_widgets.results.slices.search import get_sample_targets
from xi_widgets.utils.arrays import Bools


def get_sample_mask(slices: Slices, index: int) -> Bools:
    """Return which of the searched rows are in a slice: the prepared rows, or a sample on Dask."""
    return slices.search_result.slices[index].mask


def pool_slice_cells(context: AnalysisContext, mask: Bools) -> PooledCells:
    """Return the tables of two cells: the searched rows in `mask`, and the others."""
    context, targets = get_profile_context(context), get_sample_targets(context)
    codes = (~mask).astype(np.intp)
    return PooledCells(
        ["in the slice", "other rows"],
        np.bincount(codes, minlength=2),
        {
            source: context.select_class(
                context.get_statistic(source)(targets).sum_by_code(codes, 2)
            )
            for source in context.sources
        },
        {
            source: statistic(targets).sum_by_code(codes, 2)[:, 0]
            for source, statistic in get_value_statistics(context).items()
        },
    )
