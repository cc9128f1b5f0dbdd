"""A bounded uniform sample of a Dask collection's rows, as in-memory inputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import Block
from xi_widgets.core.counting.targets import Targets
from xi_widgets.dask_backend.backend import DaskBackend
from xi_widgets.dask_backend.reader import EncodedPartition
from xi_widgets.dask_backend.sample import MIN_SAMPLE_ROWS
from xi_widgets.inputs.prepare import PreparedInputs
from xi_widgets.inputs.stacking import concatenate_blocks
from xi_widgets.utils.arrays import Ints

# A share estimated from this many rows has a standard error of at most 0.001.
MAX_ROWS = 250_000
# Bounds the sample to 128 MB.
_MAX_VALUES = 1 << 24

type _Sample = tuple[list[Block], Targets]


def sample_rows(inputs: PreparedInputs, backend: DaskBackend) -> PreparedInputs:
    """Return `inputs` with all rows in memory or, if there are too many, a uniform sample."""
    value_count = backend.feature_count + len(inputs.classes)
    max_rows = min(MAX_ROWS, max(MIN_SAMPLE_ROWS, _MAX_VALUES // value_count))
    function = partial(_sample_partition, backend.features, max_rows / backend.row_count)
    blocks, targets = backend.dataset.reader.map_reduce(function, _merge_samples, "Sampling")
    table = replace(inputs.table, blocks=tuple(blocks), index=pd.RangeIndex(targets.row_count))
    return replace(inputs, table=table, targets=targets, selected_rows=range(targets.row_count))


def _sample_partition(
    features: Sequence[int], fraction: float, partition: EncodedPartition
) -> _Sample:
    rows: Ints = np.flatnonzero(partition.sampling_keys < fraction)
    blocks: list[Block] = [partition.read_column(feature).take_rows(rows) for feature in features]
    return blocks, partition.targets.take_encoded_rows(rows)


def _merge_samples(samples: Sequence[_Sample]) -> _Sample:
    columns = zip(*(blocks for blocks, _ in samples), strict=True)
    targets = samples[0][1].append_rows([targets for _, targets in samples[1:]])
    return [concatenate_blocks(blocks) for blocks in columns], targets
