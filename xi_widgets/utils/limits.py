"""Size limits, past which input is refused before it can exhaust the memory."""

MAX_TABLE_ENTRIES = 100_000_000


def check_table_size(cell_count: int, class_count: int) -> None:
    """Raise ValueError if a (cell_count, class_count) table exceeds `MAX_TABLE_ENTRIES`."""
    if cell_count * class_count > MAX_TABLE_ENTRIES:
        raise ValueError(
            f"The count table would hold at least {cell_count:,} cells × {class_count:,} classes, "
            f"and the limit is {MAX_TABLE_ENTRIES:,} entries. Lower k, merge the rare values of "
            "large categories, or merge classes."
        )
