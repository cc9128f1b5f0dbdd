"""Rewrite the strings of a specification."""

from collections.abc import Callable
from typing import Any

# XML, and therefore SVG, forbids these control characters. Unicode has a symbol for each.
_CONTROL_SYMBOLS = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}


def replace_control_characters(text: str) -> str:
    return text.translate(_CONTROL_SYMBOLS)


def map_strings(spec: dict[str, Any], transform: Callable[[str], str]) -> dict[str, Any]:
    """Return a copy of `spec` with `transform` applied to every nested string value."""

    def map_value(value: Any) -> Any:
        match value:
            case str():
                return transform(value)
            case dict():
                return map_strings(value, transform)
            case list():
                return [map_value(item) for item in value]
        return value

    return {key: map_value(value) for key, value in spec.items()}
