"""Bounds of published ranges: values that enough rows share, or else rounded ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.results.cell_names import MISSING, format_distinct_values
from xi_widgets.results.export_policy.partition import RangePartition
from xi_widgets.utils.arrays import Array, Ints

type Decode = Callable[[Array], list[Any]]

_TIME_UNITS = ("D", "h", "min", "s", "ms", "us")


@dataclass(frozen=True)
class Bound:
    """One printable end of a range.

    `is_exclusive` marks a `value` that belongs to the adjacent range.
    """

    value: Any
    is_exclusive: bool = False


class RangeBounds:
    """The printable bounds of a partition's parts. The outer bounds are never printed."""

    def __init__(self, partition: RangePartition, decode: Decode) -> None:
        self._atoms, self._decode = partition.atoms, decode
        present_count = self._atoms.present_count
        edges = [*partition.starts[partition.starts < present_count].tolist(), present_count]
        first_value = decode(self._atoms.low[:1])[0] if len(edges) > 2 else None
        self._is_time = isinstance(first_value, pd.Timestamp | pd.Timedelta)
        # Infinities become the finite extremes.
        self._low, self._high = np.nan_to_num(self._atoms.low), np.nan_to_num(self._atoms.high)
        self._lower: dict[int, Bound] = {}
        self._upper: dict[int, Bound] = {}
        for start, edge, stop in zip(edges, edges[1:], edges[2:], strict=False):
            below, above = self._get_shared_value(edge - 1), self._get_shared_value(edge)
            if below is None and above is None:
                self._upper[edge] = self._lower[edge] = Bound(self._round_edge(start, edge, stop))
            else:
                self._upper[edge] = Bound(above, True) if below is None else Bound(below)
                self._lower[edge] = Bound(below, True) if above is None else Bound(above)

    def get_bounds(self, start: int, stop: int) -> tuple[Bound | None, Bound | None]:
        """The bounds of the non-missing atoms from `start` up to `stop`. None is open-ended."""
        if stop - start == 1 and (value := self._get_shared_value(start)) is not None:
            return Bound(value), Bound(value)
        return self._lower.get(start), self._upper.get(stop)

    def format_ranges(self, edges: Ints) -> list[str]:
        """The name of the range between each pair of adjacent atom indices in `edges`."""
        present_count = self._atoms.present_count
        ranges = list(pairwise(edges.tolist()))
        bounds = {
            start: self.get_bounds(start, min(stop, present_count))
            for start, stop in ranges
            if start < present_count
        }
        values = [bound.value for pair in bounds.values() for bound in pair if bound]
        texts = dict(zip(values, format_distinct_values(values), strict=True))
        separator = " to " if any(text.startswith("-") for text in texts.values()) else " – "

        def format_range(start: int, stop: int) -> str:
            if start >= present_count:
                return MISSING
            suffix = f", or {MISSING}" if stop > present_count else ""
            match bounds[start]:
                case Bound() as low, Bound() as high if low == high:
                    return texts[low.value] + suffix
                case Bound() as low, Bound() as high:
                    first = ">" * low.is_exclusive + texts[low.value]
                    return first + separator + "<" * high.is_exclusive + texts[high.value] + suffix
                case Bound() as low, None:
                    return f"{'>' if low.is_exclusive else '≥'} {texts[low.value]}{suffix}"
                case None, Bound() as high:
                    return f"{'<' if high.is_exclusive else '≤'} {texts[high.value]}"
                case _:
                    return "any value" + suffix

        return [format_range(start, stop) for start, stop in ranges]

    def _get_shared_value(self, atom: int) -> Any:
        """Return the atom's single value if enough rows share it to print it, else None."""
        if not self._atoms.is_shared_value(atom):
            return None
        return self._decode(self._atoms.low[atom : atom + 1])[0]

    def _round_edge(self, start: int, edge: int, stop: int) -> Any:
        """The roundest value near `edge`, between the parts that begin at `start` and `edge`.

        The search window extends into both parts by half the narrower part's width. It therefore
        spans several rows' values, and the windows of different edges do not overlap.
        """
        low, high = self._low, self._high
        values = low[start], high[edge - 1], low[edge], high[stop - 1]
        # Integers over one denominator are exact, even for 64-bit values. All are even.
        ratios = [value.item().as_integer_ratio() for value in values]
        denominator = 2 * max(divisor for _, divisor in ratios)
        first, below, above, last = (n * denominator // divisor for n, divisor in ratios)
        margin = min(below - first, last - above) // 2
        window = (below - margin, (below + above) // 2, above + margin)
        if self._is_time:
            ticks = [round(Fraction(each, denominator)) for each in window]
            return _round_time(*self._decode(np.array(ticks)))
        value = _round_number(*window, denominator)
        return float(value) if low.dtype.kind == "f" else round(value)


def _round_number(low: int, target: int, high: int, denominator: int) -> Fraction:
    """The multiple of the largest power of ten, or half of one, strictly inside the window.

    `low`, `target` and `high` are numerators over `denominator`.
    """
    if low < 0 < high or low == high:
        return Fraction(0 if low < high else low, denominator)
    exponent = len(str(max(abs(low), abs(high)) // denominator + 1))
    while True:
        for divisor in 1, 2:
            # The step is `multiplier` / `scale`.
            multiplier, scale = 10 ** max(exponent, 0), divisor * 10 ** max(-exponent, 0)
            step = multiplier * denominator
            step_count, remainder = divmod(target * scale, step)
            step_count += 2 * remainder + step_count % 2 > step  # Ties round to even.
            if low * scale < step_count * step < high * scale:
                return Fraction(step_count * multiplier, scale)
        exponent -= 1


def _round_time(low: Any, target: Any, high: Any) -> Any:
    """The start of a year, month, day or smaller unit that is strictly inside the window."""
    return next((time for time in _list_round_times(target) if low < time < high), target)


def _list_round_times(time: pd.Timestamp | pd.Timedelta) -> Iterator[pd.Timestamp | pd.Timedelta]:
    """Yield `time` rounded to each unit, coarsest first."""
    if isinstance(time, pd.Timedelta):
        yield from map(time.round, _TIME_UNITS)
        return
    local = time.tz_localize(None)
    month = local.normalize().replace(day=1)
    year = month.replace(month=1)
    candidates = [
        year + pd.DateOffset(years=int(local.month > 6)),
        month + pd.DateOffset(months=int(local.day > 15)),
        *map(local.round, _TIME_UNITS),
    ]
    for candidate in candidates:
        yield candidate.tz_localize(time.tz, ambiguous=True, nonexistent="shift_forward")
