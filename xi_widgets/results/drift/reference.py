"""The drift of an explanation's rows from its reference, computed on first use."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from xi_widgets.inputs.reference import Reference
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.sides import DriftSide, read_side


def attach_reference(
    dataset: Dataset,
    reference: Any,
    y_reference: Any,
    X: Any,
    model: Any,
    arguments: Mapping[str, Any],
) -> Dataset:
    """Return `dataset` with a reference that later changes to the arguments do not affect."""
    snapshot = Reference.from_arguments(reference, y_reference, X, model, arguments)
    dataset = replace(dataset, reference=snapshot)
    if not snapshot.is_model_serialized:
        _read_reference(dataset)
    return dataset


@cache_result(depends_on=("k",))
def get_drift_analysis(context: AnalysisContext) -> DriftAnalysis:
    """Return the comparison of the reference with the context's rows, at the context's K."""
    dataset, cache = context.dataset, context.dataset.target_cache
    reference = _read_reference(dataset)
    if isinstance(reference, Exception):
        raise reference
    if DriftAnalysis not in cache:
        assert dataset.reference is not None
        if spec := dataset.reference.assumed_spec:
            # A reference that lacks the key column or index level keeps its own dependence.
            with suppress(ValueError, IndexError):
                inputs = reference.inputs.apply_dependence(spec)
                reference = replace(reference, dataset=Dataset.from_inputs(inputs, dataset.seed))
        current = DriftSide.from_dataset(dataset)
        cache[DriftAnalysis] = DriftAnalysis.from_sides(reference, current, context.settings.k)
    analysis = cache[DriftAnalysis]
    assert isinstance(analysis, DriftAnalysis)
    # The stacked table does not depend on K, so every K shares it.
    return analysis if analysis.k == context.settings.k else replace(analysis, k=context.settings.k)


def _read_reference(dataset: Dataset) -> DriftSide | Exception:
    """Read the reference once. An error is returned, so that it never prevents the ranking."""
    reference = dataset.reference
    if reference is None:
        raise ValueError(
            "There is no reference to compare with. Pass the earlier rows to explain, as in "
            "explain(X_test, y_test, model, reference=X_train, y_reference=y_train)."
        )
    cache = reference.cache
    with reference.lock:
        if DriftSide not in cache:
            try:
                shared = {"task": dataset.inputs.task.name, "link": dataset.inputs.link}
                arguments = reference.load_arguments() | shared
                cache[DriftSide] = read_side("reference", seed=dataset.seed, **arguments)
            except (TypeError, ValueError) as error:
                cache[DriftSide] = error
            except Exception as error:  # noqa: BLE001 - a model may raise anything
                cache[DriftSide] = ValueError(f"Reading or predicting reference raised {error!r}.")
            reference.arguments.clear()
    result = cache[DriftSide]
    assert isinstance(result, DriftSide | Exception)
    return result
