"""`feature_groups`: which columns count as one feature."""

from collections.abc import Hashable, Mapping

from xi_widgets.inputs.tables.names import get_column_indices
from xi_widgets.inputs.tables.table import Table


def check_groups(feature_groups: object, table: Table) -> dict[Hashable, tuple[int, ...]]:
    """Validate `feature_groups`, and return each group's column indices in `table`."""
    if feature_groups is None:
        return {}
    if not isinstance(feature_groups, Mapping):
        raise TypeError(
            f"feature_groups must map each group's name to its columns, not be a "
            f"{type(feature_groups).__name__}. Pass e.g. {{'colour': ['is_red', 'is_blue']}}."
        )
    groups = {}
    for name, members in feature_groups.items():
        indices = get_column_indices(table.names, members, f"feature_groups[{name!r}]")
        groups[name] = tuple(dict.fromkeys(indices.tolist()))
    ungrouped = table.names.delete(sorted({*columns for columns in groups.values()}))
    for name, columns in groups.items():
        if not columns:
            raise ValueError(f"feature_groups[{name!r}] is empty. List the group's columns.")
        if name in ungrouped:
            raise ValueError(
                f"feature_groups: {name!r} is also the name of a column outside the group. "
                "Give the group another name."
            )
    return groups
