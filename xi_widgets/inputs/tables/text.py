"""Normalization, parsing and formatting of text values."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from itertools import islice

import numpy as np

_SPECIAL_SPACES = str.maketrans("\xa0\u202f", "  ", "\ufeff\u200b")
_LATIN_1_BOM = "\ufeff".encode().decode("latin-1")
_ASCII_FORMS = {0x2212: "-"} | {0xFF00 + i: chr(0x20 + i) for i in range(1, 0x5F)}
_DIGITS = r"(?:0|[1-9][0-9]*)"
_INTEGER = re.compile(rf"[+\-]?{_DIGITS}")
_NUMBER = re.compile(
    rf"[+\-]?(?:(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:e[+\-]?[0-9]+)?|inf|infinity|nan)",
    re.IGNORECASE | re.ASCII,
)
_BOOLEANS = frozendict({"true": True, "false": False})

# Python refuses to convert much longer integers, and nobody means them as quantities.
_MAX_NUMBER_LENGTH = 300


def strip_whitespace(text: str) -> str:
    """Strip surrounding whitespace and byte order marks, and normalize to Unicode NFC."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_SPECIAL_SPACES)
        text = text.removeprefix(_LATIN_1_BOM)
    return text.strip()


def is_number(text: str) -> bool:
    """Whether stripped `text` is a number. A code with a leading zero is not."""
    return len(text) <= _MAX_NUMBER_LENGTH and _NUMBER.fullmatch(_to_ascii(text)) is not None


def parse_number(text: str) -> int | float:
    """Parse `text`, for which `is_number` holds. Integers keep every digit."""
    text = _to_ascii(text)
    return int(text) if _INTEGER.fullmatch(text) else float(text)


def _to_ascii(text: str) -> str:
    """Typographic minus signs and full-width digits as ASCII."""
    return text if text.isascii() else text.translate(_ASCII_FORMS)


def to_python_scalar(value: object) -> object:
    """A numpy number or string as a Python scalar, and an integral float as an int."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def normalize_label(label: Hashable) -> Hashable:
    """A key under which equivalent labels, such as `" 7"`, `7` and `7.0`, are equal."""
    if not isinstance(label, str):
        return label
    text = strip_whitespace(label)
    return parse_number(text) if is_number(text) else _BOOLEANS.get(text.lower(), text)


def format_values(values: Sequence[object], max_count: int = 6) -> str:
    """The first `max_count` values, quoted for a message."""
    texts = [repr(to_python_scalar(value)) for value in islice(values, max_count)]
    truncated = [text if len(text) <= 60 else f"{text[:58]}…{text[-1]}" for text in texts]
    suffix = f" and {len(values) - max_count:,} more" if len(values) > max_count else ""
    return ", ".join(truncated) + suffix
