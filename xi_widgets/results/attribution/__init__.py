"""Owen's measures: row attributions, variance decompositions and tests of an attribution."""

from xi_widgets.results.attribution.anchored import AnchoredDecomposition, anchored_decomposition
from xi_widgets.results.attribution.attribution import Attribution
from xi_widgets.results.attribution.baseline import baseline_shapley, integrated_gradients
from xi_widgets.results.attribution.cohort import cohort_shapley
from xi_widgets.results.attribution.insertion import InsertionDeletion, insertion_deletion
from xi_widgets.results.attribution.sobol_indices import SobolIndices, sobol
from xi_widgets.results.attribution.variance import VarianceShapley, variance_shapley

__all__ = [
    "AnchoredDecomposition",
    "Attribution",
    "InsertionDeletion",
    "SobolIndices",
    "VarianceShapley",
    "anchored_decomposition",
    "baseline_shapley",
    "cohort_shapley",
    "insertion_deletion",
    "integrated_gradients",
    "sobol",
    "variance_shapley",
]
