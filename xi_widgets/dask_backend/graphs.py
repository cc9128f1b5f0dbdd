"""Conversion of Dask collections to delayed partitions that share their common tasks.

Dask optimises each collection separately. Two projections of one merged DataFrame then run two
shuffles, which order the rows differently, so the collections must be optimised together.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from dask.dataframe.dask_expr import new_collection
lazy from dask.dataframe.dask_expr._expr import Projection, are_co_aligned

_SHUFFLE_TASK_NAME = re.compile(r"(disk|task|simple|p2p)shuffle-|hashjoinp2p-")


def is_dask(value: object) -> bool:
    """Return whether `value` is a Dask collection. xarray objects, with no partitions, are not."""
    return hasattr(type(value), "__dask_graph__") and hasattr(type(value), "to_delayed")


def is_dask_array(collection: Any) -> bool:
    return hasattr(type(collection), "numblocks")


@dataclass(frozen=True, eq=False)
class DelayedCollection:
    """A Dask collection and one `Delayed` for each of its row partitions."""

    collection: Any
    partitions: list[Any]

    def get_known_lengths(self) -> tuple[int, ...] | None:
        """The row count of each partition, or None if that requires a computation."""
        if is_dask_array(self.collection) and not np.isnan(self.collection.shape[0]):
            return tuple(self.collection.chunks[0])
        return None

    def find_shuffles(self) -> set[str]:
        """The names of the shuffles that run whenever the partitions are computed."""
        graph = self.partitions[0].dask.get_all_dependencies()
        names = set()
        for key, dependencies in graph.items():
            name = str(key[0] if isinstance(key, tuple) else key)
            # A persisted shuffle keeps its name, but its keys are only aliases of stored results.
            if _SHUFFLE_TASK_NAME.match(name) and any(
                graph.get(dependency, set()) - {dependency} for dependency in dependencies
            ):
                names.add(name)
        return names

    def is_partitioned_like(self, other: DelayedCollection) -> bool:
        """Whether the metadata proves that corresponding partitions cover the same rows."""
        first, second = self.collection, other.collection
        if len(self.partitions) != len(other.partitions):
            return False
        if is_dask_array(first) or is_dask_array(second):
            lengths = self.get_known_lengths()
            return lengths is not None and lengths == other.get_known_lengths()
        if are_co_aligned(first.expr, second.expr):
            return True
        return bool(first.known_divisions and first.divisions == second.divisions)


def convert_to_delayed(collections: Mapping[str, Any]) -> dict[str, DelayedCollection]:
    """Convert the collections so that a task that several depend on runs once per pass."""
    frames = {name: value for name, value in collections.items() if not is_dask_array(value)}
    expressions = _optimize_together([frame.expr for frame in frames.values()])
    partitions = {
        name: new_collection(expression).to_delayed(optimize_graph=False)
        for name, expression in zip(frames, expressions, strict=True)
    }
    for name in collections.keys() - frames.keys():
        array = collections[name]
        array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
        partitions[name] = list(array.to_delayed(optimize_graph=len(collections) == 1).ravel())
    return {name: DelayedCollection(collections[name], partitions[name]) for name in collections}


def _optimize_together(roots: Sequence[Any]) -> list[Any]:
    """Optimise the largest subexpressions whose interior nothing else refers to.

    The optimiser cannot duplicate a task across such a boundary. The expressions above the
    boundaries are only lowered.
    """
    dependents: dict[str, dict[str, Any]] = defaultdict(dict)
    for root in roots:
        for node in root.walk():
            for dependency in node.dependencies():
                dependents[dependency._name][node._name] = node
    root_names = {root._name for root in roots}
    visited = set()

    def find_boundaries(node: Any) -> Iterator[Any]:
        if node._name in visited:
            return
        visited.add(node._name)
        names = {descendant._name for descendant in node.walk()}
        interior = names - {node._name}
        if root_names.isdisjoint(interior) and all(dependents[n].keys() <= names for n in interior):
            yield node
        else:
            for dependency in node.dependencies():
                yield from find_boundaries(dependency)

    results = list(roots)
    for node in [*find_boundaries(root) for root in roots]:
        consumers = [] if node._name in root_names else list(dependents[node._name].values())
        # `optimize()` would also fuse Parquet partitions, by a factor that depends on the columns.
        optimized = _project_columns(node, consumers).simplify().lower_completely().simplify()
        optimized = optimized.fuse()
        results = [result.substitute(node, optimized) for result in results]
    return [result.lower_completely() for result in results]


def _project_columns(node: Any, consumers: Sequence[Any]) -> Any:
    """Restrict `node` to the columns that `consumers` select, so that no others are read."""
    if node.ndim != 2 or not consumers or any(type(c) is not Projection for c in consumers):
        return node
    selected = {*(c.columns if c.ndim == 2 else [c.name]) for c in consumers}
    columns = [column for column in node.columns if column in selected]
    return node[columns] if len(columns) == len(selected) < len(node.columns) else node
