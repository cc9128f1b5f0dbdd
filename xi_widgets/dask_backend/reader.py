"""Reading partitions on the workers, through the same `select_rows` as in-memory tables."""

from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.grid import Grid
from xi_widgets.core.binning.quantile_sketch import assign_cell_codes
from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.dependence import Dependence
from xi_widgets.dask_backend.checksum import CHECKSUM_MODULUS, compute_checksum
from xi_widgets.dask_backend.executor import Executor, RawPartition
from xi_widgets.dask_backend.partitioning import create_shuffle_error
from xi_widgets.dask_backend.schema import ColumnSchema
from xi_widgets.inputs.batch import RowBatch, select_rows
from xi_widgets.inputs.models import ModelAdapter
from xi_widgets.inputs.tables.factory import open_table
from xi_widgets.inputs.target_encoder import TargetEncoder
from xi_widgets.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """The arguments of `explain` that are the same for every partition."""

    model: ModelAdapter | None
    feature_names: Iterable[Hashable] | None
    categorical: Any
    seed: int
    recognizes_dependence: bool

    def read_batch(self, partition: RawPartition) -> RowBatch | None:
        """Select the partition's rows. Returns None for an empty partition."""
        if not partition.X.shape[0]:
            return None
        for argument in partition.label_aligned:
            if not partition.X.index.is_unique:
                raise create_shuffle_error(argument)
        # Parse errors show in a file's first rows; a later partition may only resemble one.
        table = open_table(partition.X, self.feature_names, is_trusted=partition.index > 0)
        return select_rows(table, partition.arguments, self.categorical)

    def draw_sampling_keys(self, partition_index: int, row_count: int) -> Floats:
        """One uniform random number per row. A sample is the rows below a threshold."""
        return np.random.default_rng([self.seed, partition_index]).random(row_count)


@dataclass(frozen=True, eq=False)
class EncodedPartition:
    """A partition's selected rows, in the encoding that all partitions share."""

    batch: RowBatch
    schemas: Sequence[ColumnSchema]
    targets: Targets
    sampling_keys: Floats

    def read_column(self, feature: int) -> DenseBlock:
        """Return the feature's values in the shared encoding, as a block of one column."""
        return self.schemas[feature].encode(self.batch.get_feature_values(feature))

    def compute_codes(self, feature: int, grid: Grid, k: int) -> Ints:
        """Each row's cell at `k`."""
        codes: Ints = grid.map_fine_cells(k)[
            assign_cell_codes(self.read_column(feature), grid.fine_cells)
        ]
        return codes


@dataclass(frozen=True, eq=False)
class PartitionEncoder:
    """What a worker needs to encode a partition.

    `encode_dependence` takes a batch and its partition's index. It is None for independent rows.
    """

    options: ReadOptions
    target_encoder: TargetEncoder
    schemas: Sequence[ColumnSchema]
    encode_dependence: Callable[[RowBatch, int], Dependence] | None = None

    def apply[T](
        self, function: Callable[[EncodedPartition], T], partition: RawPartition
    ) -> tuple[T, int] | None:
        """Return the result of `function`, and the partition's checksum."""
        with annotate_errors(partition):
            batch = self.options.read_batch(partition)
            if batch is None or not batch.row_count:
                return None
            predictions = batch.get_predictions(self.options.model)
            targets = self.target_encoder.transform(batch.y_true, predictions, batch.weights)
            if self.encode_dependence is not None:
                dependence = self.encode_dependence(batch, partition.index)
                targets = replace(targets, dependence=dependence)
        keys = self.options.draw_sampling_keys(partition.index, batch.row_count)
        result = function(EncodedPartition(batch, self.schemas, targets, keys))
        return result, compute_batch_checksum(batch)


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """Makes passes over the rows, and verifies each against the `checksum` of the first."""

    executor: Executor
    encoder: PartitionEncoder
    checksum: int

    def map_reduce[T](
        self,
        function: Callable[[EncodedPartition], T],
        combine: Callable[[Sequence[T]], T],
        description: str,
    ) -> T:
        """Apply `function` to each non-empty partition, and combine the results in order."""
        result: tuple[T, int] | None = self.executor.map_reduce(
            partial(self.encoder.apply, function),
            partial(_combine_with_checksums, combine),
            description,
        )
        if result is None or (result[1] - self.checksum) % CHECKSUM_MODULUS:
            raise ValueError(
                "The rows of the Dask collection have changed since explain() first read them. "
                "If its files were rewritten, call explain() again. If it is computed with "
                "random or order-dependent steps, call persist() on it first."
            )
        return result[0]


def compute_batch_checksum(batch: RowBatch) -> int:
    """The checksum of the features and of every per-row argument, in the selected rows."""
    return compute_checksum(batch.iterate_columns(), batch.row_count)


@contextmanager
def annotate_errors(partition: RawPartition) -> Generator[None]:
    """Name the partition in input errors, since their row counts refer to it alone."""
    try:
        yield
    except (TypeError, ValueError) as error:
        error.add_note(f"Raised in partition {partition.index} of the Dask collection.")
        raise


def _combine_with_checksums[T](
    combine: Callable[[Sequence[T]], T], results: Sequence[tuple[T, int]]
) -> tuple[T, int]:
    return combine([value for value, _ in results]), sum(checksum for _, checksum in results)
