"""The choice between independent, clustered and serial rows, where the user declared none."""

from xi_widgets.inputs.dependence.clusters import recognize_clusters
from xi_widgets.inputs.dependence.sample import RecognitionSample
from xi_widgets.inputs.dependence.series import recognize_series
from xi_widgets.inputs.dependence.spec import DependenceSpec


def recognize_dependence(sample: RecognitionSample) -> DependenceSpec:
    """Return the dependence that inflates the features' variances most, if any does."""
    clusters = recognize_clusters(sample)
    candidates = filter(
        None, [clusters[0] if clusters else None, recognize_series(sample, clusters)]
    )
    best = max(candidates, key=lambda candidate: candidate.inflation, default=None)
    return DependenceSpec(correlation=0.0) if best is None else best.spec
