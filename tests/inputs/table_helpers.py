import numpy as np

from xi_widgets.inputs.tables.factory import open_table
from xi_widgets.inputs.tables.names import get_column_indices
from xi_widgets.inputs.tables.table import build_table


def decode_columns(table):
    """A table's columns as lists of the user's values, with None where one is missing."""
    columns = [block.get_column(i) for block in table.blocks for i in range(block.feature_count)]
    result = []
    for feature, (values, missing) in enumerate(columns):
        present = iter(table.decode(feature, values[~missing]))
        result.append([None if is_missing else next(present) for is_missing in missing])
    return result


def read_table(X, *, categorical=(), feature_names=None):
    adapter = open_table(X, feature_names)
    declared = get_column_indices(adapter.names, categorical, "categorical")
    return build_table(adapter, np.arange(adapter.column_count), None, declared)
