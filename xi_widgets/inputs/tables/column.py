"""One column of any type, held as numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.inputs.tables.decoders import Decoder, LabelDecoder, TimeDecoder, decode_values
from xi_widgets.utils.arrays import Array, Bools, Floats, Ints
from xi_widgets.utils.parallel import map_chunks

type Kind = Literal["numeric", "categorical", "date", "duration"]

_MAX_COUNTED_RANGE = 1 << 16
_HEAD_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Column:
    """Floats with NaN for missing values, or integers with a mask. May share the user's memory.

    A categorical column holds codes into its decoder's labels. `is_text` says that the labels
    are text that nobody declared to be categories, and so may be a parse error.
    """

    values: Array
    mask: Bools | None = None
    kind: Kind = "numeric"
    decoder: Decoder | None = None
    is_text: bool = False

    @property
    def missing(self) -> Bools:
        if self.mask is not None:
            return self.mask
        if self.values.dtype.kind == "f":
            return np.asarray(np.isnan(self.values))
        return np.zeros(len(self.values), dtype=bool)

    @property
    def labels(self) -> Array:
        """The categories, in the order of their codes."""
        assert isinstance(self.decoder, LabelDecoder)
        return self.decoder.labels

    def take(self, rows: Ints) -> Self:
        mask = None if self.mask is None else self.mask[rows]
        return replace(self, values=self.values[rows], mask=mask)

    def to_floats(self) -> Floats:
        """A copy as floats, with dates and durations in seconds and NaN where missing."""
        if isinstance(self.decoder, TimeDecoder):
            numbers = self.decoder.to_seconds(self.values)
        else:
            numbers = (self.labels[self.values] if self.decoder else self.values).astype(float)
        if self.mask is not None:
            numbers[self.mask] = np.nan
        return numbers

    def factorize(self) -> tuple[Ints, Array]:
        """Each row's rank among the distinct stored values (0 where missing), and those values."""
        return self._factorized

    @cached_property
    def _factorized(self) -> tuple[Ints, Array]:
        missing = self.missing
        if not missing.any():
            return _compute_dense_ranks(self.values)
        ranks = np.zeros(len(missing), dtype=np.intp)
        ranks[~missing], values = _compute_dense_ranks(self.values[~missing])
        return ranks, values

    def decode(self, values: Array) -> list[Any]:
        return decode_values(self.decoder, values)

    def to_categorical(self) -> Column:
        """Return the column as categorical, with one category per distinct value."""
        if self.kind == "categorical":
            return self
        ranks, values = self.factorize()
        labels = LabelDecoder(to_object_array(self.decode(values)))
        return Column(
            downcast_codes(ranks, len(values)),
            to_optional_mask(self.missing),
            "categorical",
            labels,
        )


def to_object_array(values: list[Any]) -> Array:
    """A 1-D object array, even of tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def to_optional_mask(missing: Bools) -> Bools | None:
    """Return `missing`, or None if no value is missing."""
    return missing if missing.any() else None


def downcast_codes(codes: Ints, code_count: int) -> Ints:
    """Codes below `code_count` in the smallest signed dtype that holds them."""
    return codes.astype(np.min_scalar_type(-max(code_count, 1)))


def _compute_dense_ranks(values: Array) -> tuple[Ints, Array]:
    """Return each value's index among the sorted distinct values, and those values."""
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            integers = values.astype(np.int16)
        if np.array_equal(integers, values):
            ranks, distinct = _compute_dense_ranks(integers)
            return ranks, distinct.astype(values.dtype)
    if values.dtype.kind in "iu" and len(values):
        # The cast wraps around, which preserves differences if the range is under 2**16.
        offsets = np.empty(len(values), dtype=np.uint16)

        def write_offsets(part: slice) -> tuple[Any, Any]:
            offsets[part] = values[part]
            return values[part].min(), values[part].max()

        extremes = np.array(map_chunks(write_offsets, len(values)))
        low, span = extremes.min(), int(extremes.max()) - int(extremes.min()) + 1
        if span < _MAX_COUNTED_RANGE:
            if low:
                offsets -= low.astype(np.uint16)
            is_present = RowValues(offsets[:_HEAD_ROWS], span).compute_totals() > 0
            if not is_present.all():
                is_present = RowValues(offsets, span).compute_totals() > 0
            ranks = offsets if is_present.all() else (np.cumsum(is_present) - 1)[offsets]
            return ranks, np.flatnonzero(is_present).astype(values.dtype) + low
    return pd.factorize(values, sort=True)
