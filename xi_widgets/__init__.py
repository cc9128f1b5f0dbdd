"""See which features matter in your data, which to your model, and where they disagree."""

from typing import Any

from xi_widgets.explanation import Explanation, compare, explain
lazy from xi_widgets.magic import load_ipython_extension as register
lazy from xi_widgets.results.attribution import (
    AnchoredDecomposition,
    Attribution,
    InsertionDeletion,
    SobolIndices,
    VarianceShapley,
    anchored_decomposition,
    baseline_shapley,
    cohort_shapley,
    insertion_deletion,
    integrated_gradients,
    sobol,
    variance_shapley,
)
lazy from xi_widgets.results.baselines import Baselines, baselines
lazy from xi_widgets.results.bootstrap import Bootstrap
lazy from xi_widgets.results.comparison import Comparison
lazy from xi_widgets.results.drift.result import Drift, detect_drift
lazy from xi_widgets.results.selection import xi_classif, xi_regression
lazy from xi_widgets.results.selector import XiSelector as XiSelector
lazy from xi_widgets.results.slices.result import Slices

# Without XiSelector, so that `import *` does not need scikit-learn.
__all__ = [
    "AnchoredDecomposition",
    "Attribution",
    "Baselines",
    "Bootstrap",
    "Comparison",
    "Drift",
    "Explanation",
    "InsertionDeletion",
    "Slices",
    "SobolIndices",
    "VarianceShapley",
    "anchored_decomposition",
    "baseline_shapley",
    "baselines",
    "cohort_shapley",
    "compare",
    "detect_drift",
    "explain",
    "insertion_deletion",
    "integrated_gradients",
    "load_ipython_extension",
    "sobol",
    "variance_shapley",
    "xi_classif",
    "xi_regression",
]


def load_ipython_extension(shell: Any) -> None:
    """Register `%xi`. IPython calls this on `%load_ext xi_widgets`."""
    register(shell)
