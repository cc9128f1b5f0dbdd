"""Decoding of stored numbers to the user's values."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.utils.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class LabelDecoder:
    """Decodes stored values that are indices into `labels`."""

    labels: Array

    def __call__(self, values: Array) -> list[Any]:
        return list(self.labels[values.astype(np.intp)].tolist())


@dataclass(frozen=True)
class TimeDecoder:
    """Stored values are the ticks of a numpy date or duration type, in UTC if there is a zone."""

    dtype: np.dtype[Any]
    zone: tzinfo | str | None = None

    def __call__(self, values: Array) -> list[Any]:
        times = pd.Index(values.astype(np.int64).view(self.dtype))
        if self.zone is not None:
            times = pd.DatetimeIndex(times).tz_localize("UTC").tz_convert(self.zone)
        return list(times)

    def to_seconds(self, values: Array) -> Floats:
        tick = np.array(1, f"m8[{np.datetime_data(self.dtype)[0]}]") / np.timedelta64(1, "s")
        return np.asarray(values * tick, dtype=np.float64)


type Decoder = LabelDecoder | TimeDecoder

BOOLEAN_DECODER = LabelDecoder(np.array([False, True]))


def decode_values(decoder: Decoder | None, values: Array) -> list[Any]:
    """Decode stored `values`. Without a decoder they are returned as Python numbers."""
    return decoder(values) if decoder else list(values.tolist())
