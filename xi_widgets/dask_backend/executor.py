"""Map-reduce over the partitions of X and its per-row arguments, on the user's scheduler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

lazy import dask
lazy from dask.callbacks import Callback

from xi_widgets.utils.parallel import call_serially
from xi_widgets.utils.progress import track_progress

_REDUCTION_FAN_IN = 4
MAX_CLIENT_RESULTS = 32


@dataclass(frozen=True, eq=False)
class RawPartition:
    """One partition of X, and the same rows of each per-row argument.

    `label_aligned` names the arguments whose row order is unrelated to that of X.
    """

    index: int
    X: Any
    arguments: dict[str, Any]
    label_aligned: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Executor:
    """Runs map-reduce passes over the partitions.

    `partitions` are `Delayed` objects that each compute to a `RawPartition`.
    """

    partitions: list[Any]

    def map_reduce[T](
        self,
        function: Callable[[RawPartition], T | None],
        combine: Callable[[Sequence[T]], T],
        description: str,
    ) -> T | None:
        """Apply `function` to each partition, and combine the results other than None in order."""
        shared = dask.delayed(_SharedFunction(function), traverse=False)
        nodes = [dask.delayed(_apply_function)(shared, partition) for partition in self.partitions]
        while len(nodes) > MAX_CLIENT_RESULTS:
            groups = batched(nodes, _REDUCTION_FAN_IN, strict=False)
            nodes = [dask.delayed(_combine_results)(combine, *group) for group in groups]
        return _combine_results(combine, *compute_nodes(nodes, description))


def compute_nodes(nodes: list[Any], description: str) -> list[Any]:
    """Compute `Delayed` objects in one graph, and report progress."""
    scheduler = dask.base.get_scheduler(collections=nodes)
    client = getattr(scheduler, "__self__", None)
    if hasattr(client, "cancel"):
        futures = client.compute(nodes)  # type: ignore[union-attr]
        try:
            return list(
                track_progress((future.result() for future in futures), len(futures), description)
            )
        finally:
            client.cancel(futures)  # type: ignore[union-attr]
    keys = {node.key for node in nodes}
    steps = track_progress(nodes, len(nodes), description)
    next(steps)
    try:
        # Entering a Callback would replace Dask's global set, which other threads share.
        callback = (None, None, None, lambda key, *_: key in keys and next(steps, None), None)
        return list(dask.compute(*nodes, callbacks=[*Callback.active, callback]))
    finally:
        steps.close()


@dataclass(eq=False)
class _SharedFunction:
    """Stops Dask from traversing the function, so that the graph holds the model only once."""

    function: Callable[[RawPartition], Any]


def _apply_function(shared: _SharedFunction, partition: RawPartition) -> Any:
    # The scheduler already runs a partition on each core.
    return call_serially(lambda: shared.function(partition))


def _combine_results[T](combine: Callable[[Sequence[T]], T], *results: T | None) -> T | None:
    """Return `combine` of the `results` that are not None, or None if all are."""
    present = [result for result in results if result is not None]
    return combine(present) if present else None
