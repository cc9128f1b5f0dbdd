"""The `reference` of `explain`: a private copy of its arguments, which is read on first use."""

import copy
import io
import pickle
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from types import FunctionType
from typing import Any, Self, override

import numpy as np
import pandas as pd

from xi_widgets.inputs.dependence.spec import ARGUMENT_NAMES, DependenceSpec
from xi_widgets.inputs.models import create_model_adapter
from xi_widgets.inputs.tables.factory import open_table
from xi_widgets.inputs.tables.names import find_name
from xi_widgets.inputs.tables.tensors import is_scalar, is_tensor

_ROW_ARGUMENTS = ("y", "predictions", "sample_weight", "groups", "time")


@dataclass(frozen=True, eq=False)
class Reference:
    """The reference's table and model, as they were when `explain` was called.

    Attributes
    ----------
    arguments
        The keywords of `prepare_inputs`, except `task`. They are cleared once they are read.
    is_model_serialized
        Whether the model in `arguments` is a pickle. If not, it is the user's own object, and the
        reference must be read at once.
    groups
        The `groups` column's name, and its values in every row of the reference and of X.
    assumed_spec
        The dependence that the user selected afterwards, which replaces the reference's own.
    cache, lock
        The result of reading `arguments`, and its lock. Copies of this object share both.
    """

    arguments: dict[str, Any]
    is_model_serialized: bool
    groups: tuple[Hashable, pd.Series, pd.Series] | None
    assumed_spec: DependenceSpec | None = None
    cache: dict[type, object] = field(default_factory=dict)
    lock: RLock = field(default_factory=RLock)

    @classmethod
    def from_arguments(
        cls, reference: Any, y_reference: Any, X: Any, model: Any, arguments: Mapping[str, Any]
    ) -> Self:
        """Copy the inputs. Those `arguments` of X that name a column apply to the reference too."""
        feature_names = arguments["feature_names"]
        try:
            names = _read_names(reference, feature_names)
        except (TypeError, ValueError) as error:
            error_type = TypeError if isinstance(error, TypeError) else ValueError
            raise error_type(f"Cannot read reference as a table like X: {error}") from error

        def is_column(value: Any) -> bool:
            is_name = value is not None and is_scalar(value)
            return is_name and find_name(names, value) is not None

        shared = {name: arguments[name] for name in _ROW_ARGUMENTS if is_column(arguments[name])}
        levels = reference.index.names if isinstance(reference, pd.DataFrame) else []
        for name in ARGUMENT_NAMES.values():
            if isinstance(arguments[name], str) and arguments[name] in levels:
                shared[name] = arguments[name]
        if y_reference is not None:
            shared["y"] = _copy_data(y_reference)
        categorical = arguments["categorical"]
        categorical = categorical if pd.api.types.is_list_like(categorical) else [categorical]
        shared |= {
            "X": _copy_data(reference),
            "categorical": list(filter(is_column, categorical)),
            "feature_names": copy.copy(feature_names),
            "assume_independent": arguments["assume_independent"],
        }
        groups = None
        if "groups" in shared:
            first, second = (
                _copy_column(t, feature_names, shared["groups"]) for t in (reference, X)
            )
            if first is not None and second is not None:
                groups = shared["groups"], first, second
        serialized = _serialize_model(model)
        return cls(shared | {"model": serialized or model}, serialized is not None, groups)

    def load_arguments(self) -> dict[str, Any]:
        """Return `arguments` with a model that can predict."""
        model = self.arguments["model"]
        if self.is_model_serialized:
            model = pickle.loads(model)
        return self.arguments | {"model": model}


def _is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def _read_names(table: Any, feature_names: Any) -> pd.Index:
    if _is_dask(table):
        return pd.Index(getattr(table, "columns", ()) if feature_names is None else feature_names)
    return open_table(table, feature_names).names


def _copy_data(data: Any) -> Any:
    """Copy `data`: shallowly for a Dask collection, which only its files can change."""
    if _is_dask(data):
        return copy.copy(data)
    if is_tensor(data):
        return data.detach().clone()
    return data.copy() if isinstance(data, np.ndarray) else copy.deepcopy(data)


def _copy_column(table: Any, feature_names: Any, name: Hashable) -> pd.Series | None:
    """Return a column of an in-memory table, or None if there is none called `name`."""
    if _is_dask(table):
        return None
    adapter = open_table(table, feature_names)
    index = find_name(adapter.names, name)
    return None if index is None else pd.Series(adapter.get_column(index, slice(None)), copy=True)


class _LibraryPickler(pickle.Pickler):
    """Refuses users' functions and classes, since these may read variables that change later."""

    @override
    def reducer_override(self, obj: Any) -> Any:
        definition = obj if issubclass(type(obj), FunctionType | type) else type(obj)
        package = definition.__module__.partition(".")[0]
        path = Path(getattr(sys.modules.get(package), "__file__", None) or "")
        is_library = package in sys.stdlib_module_names or "site-packages" in path.parts
        if package == "__main__" or not is_library:
            raise pickle.PicklingError(f"{definition.__qualname__} is not part of a library.")
        return NotImplemented


def _serialize_model(model: Any) -> bytes | None:
    """Return a pickle that determines the model's predictions, or None if there is none."""
    # A network's pickle may hide user code, as that of a Keras model does.
    if create_model_adapter(getattr(model, "__self__", model)).is_network:
        return None
    buffer = io.BytesIO()
    try:
        _LibraryPickler(buffer).dump(model)
    except Exception:  # noqa: BLE001 - a library's __reduce__ may raise anything
        return None
    return buffer.getvalue()
