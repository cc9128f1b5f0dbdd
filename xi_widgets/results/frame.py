"""A DataFrame with a `chart` method."""

from collections.abc import Callable
from typing import Self

import pandas as pd
lazy import altair as alt

lazy from xi_widgets.charts.standalone import make_standalone

type ChartBuilder = Callable[[pd.DataFrame], alt.TopLevelMixin]


class ChartedFrame(pd.DataFrame):
    """A DataFrame with a `chart()` method. Derived and pickled frames are plain DataFrames."""

    _draw: ChartBuilder

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, draw: ChartBuilder) -> Self:
        """Return `frame` as a `ChartedFrame` whose `chart()` calls `draw` on it."""
        charted = cls(frame)
        object.__setattr__(charted, "_draw", draw)
        return charted

    def chart(self) -> alt.TopLevelMixin:
        """This table as an Altair chart."""
        return make_standalone(self._draw(self))

    def __reduce__(self) -> tuple[type[pd.DataFrame], tuple[pd.DataFrame]]:
        return pd.DataFrame, (pd.DataFrame(self),)
