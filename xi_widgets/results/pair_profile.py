"""The profile of two features: the table of their crossed cells, with its chart."""

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.pair_cells import compute_pair_cells
lazy from xi_widgets.results.chart_data.pair_map import (
    build_pair_map_rows,
    build_pair_profile_chart,
)


def compute_pair_profile(context: AnalysisContext, first: int, second: int) -> ChartedFrame:
    """Return a copy of `compute_pair_cells` whose `chart()` is the two-way map."""
    rows = [build_pair_map_rows(context, first, second, source) for source in context.sources]
    return ChartedFrame.from_frame(
        compute_pair_cells(context, first, second).copy(), lambda _: build_pair_profile_chart(rows)
    )
