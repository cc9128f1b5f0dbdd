"""Alignment of two tables' rows by their index labels."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.tables.text import format_values
from xi_widgets.utils.arrays import Ints


def find_row_order(index: pd.Index, other: pd.Index) -> Ints | None:
    """The row of `other` for each label of `index`, or None if a label is absent or repeated."""
    if not (index.is_unique and other.is_unique and index.nlevels == other.nlevels):
        return None
    order = np.asarray(other.get_indexer(index))
    return order if (order >= 0).all() else None


def align_rows(
    index: pd.Index | None, other: pd.Index | None, owner: str, argument: str
) -> Ints | None:
    """The row of `other` for each label of `index`, or None if the rows pair by position.

    Raises ValueError if the labels do not match. `owner` and `argument` name the two tables.
    """
    if index is None or other is None or index.equals(other):
        return None
    if (order := find_row_order(index, other)) is not None:
        return order
    raise ValueError(
        f"{owner} and {argument} are indexed differently, so their rows cannot be aligned: "
        f"{owner}'s index starts {format_values(index[:3].tolist())}, and that of {argument} "
        f"{format_values(other[:3].tolist())}. Give both the same index or, if the rows are in the "
        f"same order, pass {argument}.to_numpy()."
    )


def check_not_renumbered(indexes: dict[str, Any]) -> None:
    """Reject a default index beside a shuffled one: it may have been reset after the shuffle."""
    for default, shuffled in permutations(indexes):
        if indexes[default].equals(pd.RangeIndex(len(indexes[default]))):
            raise ValueError(
                f"{default} and {shuffled} are indexed differently: {default} is numbered 0, 1, "
                f"2, … and {shuffled} is shuffled, so their rows could pair by label or by "
                f"position. By label, pass {default}.loc[{shuffled}.index]. If the rows are "
                f"already in the same order, pass {default}.set_axis({shuffled}.index)."
            )
