"""Inspect an object without running any of its code.

`isinstance`, `hasattr` and `vars` can all call a property, `__getattr__` or a metaclass, and in a
notebook those may open a connection or start a job. These functions read only what Python itself
stores.
"""

from collections.abc import Mapping
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

import numpy as np

_get_mro = vars(type)["__mro__"].__get__
_get_name = vars(type)["__name__"].__get__
_get_module = vars(type)["__module__"].__get__
_get_members = vars(type)["__dict__"].__get__


def get_class_names(value: object) -> list[str]:
    """The value's class and its bases in resolution order, each as "package.Class"."""
    return [f"{_get_package(base)}.{_get_name(base)}" for base in _get_mro(type(value))]


def get_class_name(value: object) -> str:
    return str(_get_name(type(value)))


def has_member(value: object, name: str) -> bool:
    """Whether the value's class, or a base of it, defines `name`."""
    return any(name in _get_members(base) for base in _get_mro(type(value)))


def get_attributes(value: object) -> Mapping[str, Any]:
    """The attributes in the value's instance `__dict__`."""
    for base in _get_mro(type(value)):
        slot = _get_members(base).get("__dict__")
        if type(slot) is GetSetDescriptorType or type(slot) is MemberDescriptorType:
            attributes = slot.__get__(value)
            return attributes if type(attributes) is dict else {}
    return {}


def get_attribute[T](value: object, name: str, expected_type: type[T]) -> T | None:
    """The instance attribute `name`, if its type is exactly `expected_type`."""
    attribute = get_attributes(value).get(name)
    return attribute if type(attribute) is expected_type else None


def read_float(value: Any) -> float | None:
    """A Python or numpy floating-point number, as a float."""
    is_float = get_class_names(value)[0] in {"builtins.float", "numpy.float64", "numpy.float32"}
    return float(value) if is_float else None


def read_labels(values: Any) -> tuple[Any, ...] | None:
    """A non-empty array, pandas index or list of strings, numbers or booleans, as a tuple."""
    class_names = get_class_names(values)
    is_index = "pandas.Index" in class_names and class_names[0].startswith("pandas.")
    if is_index or type(values) is np.ndarray:
        values = values.tolist()
    if type(values) is not list and type(values) is not tuple:
        return None
    scalar_type_ids = set(map(id, (str, int, float, bool, np.str_)))
    is_scalar = all(id(type(value)) in scalar_type_ids for value in values)
    return tuple(values) if values and is_scalar else None


def _get_package(base: type) -> str:
    try:
        module = _get_module(base)
    except AttributeError:
        return ""
    return module.partition(".")[0] if type(module) is str else ""
