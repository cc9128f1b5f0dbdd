"""What an output may state about the rows. `ExportPolicy` restricts it for exported pages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xi_widgets.results.cell_tables import (
    QUANTILES,
    PooledCells,
    compute_target_quantiles,
    group_cells,
    pool_cells,
)
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.slices.cells import SliceCells, read_slice_cells
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Disclosure:
    """Decides which values a result may state. This base class permits everything.

    Cells are indexed within their feature, at `DEFAULT_K`.
    """

    @property
    def allows_row_values(self) -> bool:
        """Whether values of individual rows may be quoted."""
        return True

    @property
    def allows_profiles(self) -> bool:
        """Whether the target's distribution may be stated for any cell."""
        return True

    def allows_count(self, row_count: int) -> bool:
        """Whether the size of a set of `row_count` rows may be stated."""
        return True

    def allows_class(self, class_index: int) -> bool:
        """Whether the class may be named, and compared with the other classes."""
        return True

    def select_features(self, dataset: Dataset, features: Ints) -> Ints:
        """Return those of `features` whose rank and profile may be stated."""
        return features

    def get_pool_majority_class(self) -> int | None:
        """Return the class that the pool of withheld classes is named after, if there is one."""
        return None

    def allows_cells(self, dataset: Dataset, feature: int, first: int, last: int) -> bool:
        """Whether statistics of the rows in cells `first` to `last` may be stated."""
        return True

    def format_condition(self, dataset: Dataset, feature: int, first: int, last: int) -> str | None:
        """The text that replaces the exact values of cells `first` to `last`, if any must."""
        return None

    def pool_cells(self, context: AnalysisContext, feature: int) -> PooledCells:
        """The cells of `feature` to show at the context's K."""
        return pool_cells(context, feature)

    def restrict_cells(self, cells: PooledCells) -> PooledCells:
        """Return `cells` with only the sources and the precision that may be stated."""
        return cells

    def allows_sets(self, weight_moments: Floats) -> bool:
        """Return whether the size of every set of rows in `weight_moments` may be stated."""
        return True

    def select_score_edges(self, weight_moments: Floats) -> list[int]:
        """Return the bins of a `ScoreTable` at which a range of scores may start."""
        return list(range(len(weight_moments)))

    def find_withheld_entries(self, weight_moments: Floats) -> Bools:
        """Return the mask of the entries of a confusion matrix that must not be stated."""
        return np.zeros(weight_moments.shape[:2], dtype=bool)

    def group_outcome_cells(
        self, context: AnalysisContext, feature: int
    ) -> tuple[list[str], Ints] | None:
        """Return the cells whose metrics may be stated, as `group_cells` does, if there are any."""
        return group_cells(context, feature)

    def compute_quantiles(
        self, context: AnalysisContext, source: Source, table: Floats, row_counts: Ints
    ) -> Floats:
        """The `QUANTILES` of a numeric target in each row of `table`. NaN where withheld."""
        return compute_target_quantiles(context, source, table, QUANTILES)

    def get_slice_cells(self, dataset: Dataset, feature: int) -> SliceCells | None:
        """The cells of `feature` that a slice's rule may combine; None if it may not be used."""
        return read_slice_cells(dataset, feature)

    def select_slices(
        self, dataset: Dataset, masks: Sequence[Bools], is_included: Bools
    ) -> list[int]:
        """The indices of the row `masks` for which a mean over `is_included` rows may be stated."""
        return list(range(len(masks)))


FULL_DISCLOSURE = Disclosure()
