"""The parse checks that concern rows beyond the first partition."""

from xi_widgets.dask_backend.executor import Executor, RawPartition
from xi_widgets.dask_backend.reader import ReadOptions
from xi_widgets.inputs.tables.adapters import TableAdapter
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.parse_checks import (
    check_column_totals,
    check_repeated_header,
    compute_column_totals,
    find_totals_label,
    has_parsed_header,
    merge_column_totals,
)
from xi_widgets.utils.arrays import Floats


def check_partition_rows(
    options: ReadOptions, partition: RawPartition, table: TableAdapter
) -> str | None:
    """Reject a repeated header, and return the last row's label if it is one such as "Total".

    `table` is the partition under `options.feature_names`.
    """
    original = create_adapter(partition.X, "X")
    is_trusted = options.feature_names is not None and table.names.equals(original.names)
    if is_trusted or not has_parsed_header(original):
        return None
    check_repeated_header(original)
    return find_totals_label(original)


def check_totals_row(executor: Executor, label: str) -> None:
    """Make a pass that rejects a last row, labelled `label`, with the sums of the other rows."""
    totals = executor.map_reduce(_sum_partition, merge_column_totals, "Checking totals")
    assert totals is not None
    check_column_totals(totals, label)


def _sum_partition(partition: RawPartition) -> Floats | None:
    """Return `compute_column_totals` of the partition, or None if it is empty."""
    return compute_column_totals(create_adapter(partition.X, "X")) if len(partition.X) else None
