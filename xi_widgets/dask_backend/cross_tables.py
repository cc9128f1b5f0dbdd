"""Contingency tables between features, summed over partitions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial, reduce
from itertools import batched, combinations

import numpy as np

from xi_widgets.core.binning.grid import Grid
from xi_widgets.core.counting.cross_tables import CodeMapping, count_cross_table
from xi_widgets.dask_backend.reader import EncodedPartition, PartitionReader
from xi_widgets.utils.arrays import Array, Ints

# Bounds one partition's result to 32 MB.
MAX_ENTRIES_PER_PASS = 1 << 22


def iterate_cross_tables(
    reader: PartitionReader, grids: Mapping[int, Grid], k: int, mappings: Sequence[CodeMapping]
) -> Iterator[Ints]:
    """Yield the table of each pair of `mappings`, in the order of `itertools.combinations`."""
    max_code_count = max((mapping.code_count for mapping in mappings), default=1)
    pairs_per_pass = max(1, MAX_ENTRIES_PER_PASS // max_code_count**2)
    for pairs in batched(combinations(mappings, 2), pairs_per_pass, strict=False):
        function = partial(_count_partition, grids, k, pairs)
        yield from reader.map_reduce(function, _add_tables, "Comparing features")


def _count_partition(
    grids: Mapping[int, Grid],
    k: int,
    pairs: Sequence[tuple[CodeMapping, CodeMapping]],
    partition: EncodedPartition,
) -> list[Ints]:
    """Return the partition's contingency table for each of `pairs`."""

    @cache
    def compute_codes(mapping: CodeMapping) -> Array:
        return mapping.compute_codes(
            lambda feature: partition.compute_codes(feature, grids[feature], k),
            lambda feature: partition.read_column(feature).get_column(0),
        )

    return [
        count_cross_table(compute_codes(a), compute_codes(b), (a.code_count, b.code_count))
        for a, b in pairs
    ]


def _add_tables(results: Sequence[list[Ints]]) -> list[Ints]:
    return [reduce(np.add, tables) for tables in zip(*results, strict=True)]
