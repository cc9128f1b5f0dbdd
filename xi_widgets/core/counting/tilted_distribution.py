"""A regressor's predictive distribution where many rows share one target value, such as 0.

Adding residuals to a prediction would move that point mass to neighbouring values. Instead, the
target's distribution among similar predictions is exponentially tilted, by exp(θ · value), so
that its mean equals the prediction. For normal noise this is the same shift.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.special import softmax

from xi_widgets.utils.arrays import Floats

# θ, per standard deviation of the target.
_TILTS = np.sinh(np.linspace(-4, 4, 81)) / 2
# So that a bin can be tilted toward values that it lacks.
_SMOOTHING = 1e-5


@dataclass(frozen=True, eq=False)
class TiltedDistribution:
    """A numeric target's distribution given the prediction, by exponential tilting in each bin.

    `distributions` is (bins, tilts, cells), and `predictions` holds the mean of each.
    """

    bin_starts: Floats
    distributions: Floats
    predictions: Floats

    @classmethod
    def fit(cls, bin_starts: Floats, table: Floats, cell_means: Floats, bias: float) -> Self:
        """Fit exponential tilts of each bin's distribution over the target cells.

        `table` has the weight by bin and cell, and `bias` is the mean residual.
        """
        overall = table.sum(axis=0) / table.sum()
        scores = cell_means - overall @ cell_means
        scores /= np.abs(scores).max() or 1
        scores /= np.sqrt(overall @ scores**2) or 1
        with np.errstate(divide="ignore"):
            logs = np.log(table / table.sum(axis=1, keepdims=True) + _SMOOTHING * overall)
        distributions = softmax(logs[:, None] + _TILTS[:, None] * scores, axis=2)
        return cls(
            bin_starts,
            distributions,
            np.maximum.accumulate(distributions @ cell_means, axis=1) - bias,
        )

    def compute_probabilities(self, prediction: Floats) -> Floats:
        """Return (predictions, cells) probabilities, interpolated between tilts."""
        bin_of_row = np.searchsorted(self.bin_starts, prediction, side="right")
        tilt = np.empty(len(prediction))
        for index, tilt_means in enumerate(self.predictions):
            rows = bin_of_row == index
            tilt[rows] = np.interp(prediction[rows], tilt_means, np.arange(len(tilt_means)))
        below = np.minimum(tilt.astype(np.intp), len(_TILTS) - 2)
        low, high = self.distributions[bin_of_row, below], self.distributions[bin_of_row, below + 1]
        return np.asarray(low + (tilt - below)[:, None] * (high - low))
