"""Diagnostics for text columns that may hold numbers, dates or near-duplicate labels."""

import re
import unicodedata
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from xi_widgets.inputs.tables.column import Column
from xi_widgets.inputs.tables.text import format_values, is_number

_LABEL_SAMPLE_SIZE = 400
_MAX_COMPARED_LABELS = 20_000
_MAX_TEXT_FRACTION = 0.15
# The share of labels or rows that counts as nearly all.
_MIN_MATCH_SHARE = 0.9

type Diagnosis = tuple[str, str, str]

_TYPOGRAPHY = str.maketrans("‘’“”–—‐", "''\"\"---")  # noqa: RUF001
_CODE = re.compile(r"0\d+")
_LETTER_CODE = re.compile(r"[^\W\d_]+[-_]?\d[\w.\-]*|\d[\d.]*-?[^\W\d_][\w.\-]*")
_MISSING_MARKER = re.compile(
    r"[?\-–—.*_/]+|#.*[!?]|#?n[./]?[ad]\.?|<na>|na[nt]|null|none|nil|missing|unknown|\\n|tbd"
    r"|\(?(blank|empty)\)?|not (available|applicable|known|recorded)|no data",
    re.IGNORECASE,
)
_SIGN = r"[+\-−]?"
_AMOUNT = rf"{_SIGN}\d[\d.,'’\s]*|{_SIGN}[.,]\d+"
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|kr\.?)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s?(?:[ap]m)?\s?(?:z|utc|[+\-]\d\d(?::?\d\d)?)?"
_DATE = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}|(?:19|20)\d\d-(?:0\d|1[0-2])"
    rf"|(?:\d\d?(?:st|nd|rd|th)?[-\s.]*)?{_MONTH}[-\s]*(?:\d\d?(?:st|nd|rd|th)?,?\s)?(?:\d\d){{1,2}}"
)
DATE_TEXT = re.compile(rf"(?:[a-z]{{3,9}},?\s)?(?:{_DATE})(?:[T\s,]+{_TIME})?", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnDiagnostic:
    """A column that was read as text but may be meant otherwise. The target has no `feature`."""

    feature: int | None
    kind: str
    message: str

    @property
    def is_about_numbers(self) -> bool:
        """Whether the column seems to hold quantities, not missing or near-duplicate labels."""
        return self.kind not in {"letter_case", "look_alike", "mostly_missing"}


@dataclass(frozen=True)
class _TextFormat:
    """A number or date format that the readers leave as text."""

    kind: str
    pattern: re.Pattern[str]
    cause: str
    fix: str


_TEXT_FORMATS = (
    _TextFormat(
        "dates",
        DATE_TEXT,
        "dates",
        "Convert it with pandas.to_datetime, giving the format.",
    ),
    _TextFormat(
        "times",
        re.compile(rf"(?:\d+ days?,? )?{_TIME}", re.IGNORECASE),
        "times",
        "Convert it with pandas.to_timedelta or pandas.to_datetime.",
    ),
    _TextFormat(
        "comma",
        re.compile(rf"{_SIGN}[1-9]\d{{0,2}},\d{{3}}"),
        "numbers whose comma is a thousands separator or a decimal comma",
        "Read the file with thousands=',' or with decimal=','.",
    ),
    _TextFormat(
        "thousands",
        re.compile(
            rf"{_SIGN}[1-9]\d{{0,2}}(?:(?:,\d\d)*(?:[,'’\s]\d{{3}})+(?:\.\d*)?|(?:\.\d{{3}}){{2,}})"
        ),
        "numbers with thousands separators",
        "Read the file with thousands= set to that separator.",
    ),
    _TextFormat(
        "decimal_comma",
        re.compile(
            rf"{_SIGN}(?:\d*|\d{{1,3}}(?:[.'’\s]\d{{3}})+),\d+(?:[eE]{_SIGN}\d+)?|{_SIGN}\d{{1,3}}(?:[.\s]\d{{3}})+"
        ),
        "numbers with decimal commas",
        "Read the file with decimal=',', and thousands= if digits are grouped.",
    ),
    _TextFormat(
        "percent",
        re.compile(rf"(?:{_AMOUNT})\s?%"),
        "numbers with percent signs",
        "Remove the sign, and convert it with pandas.to_numeric.",
    ),
    _TextFormat(
        "currency",
        re.compile(rf"\(?(?:{_SIGN}{_CURRENCY}\s*\(?(?:{_AMOUNT}|-)|(?:{_AMOUNT}){_CURRENCY})\)?"),
        "amounts with currency signs",
        "If the currencies differ, convert the amounts to one of them first. "
        "Remove the sign, and convert it with pandas.to_numeric.",
    ),
    _TextFormat(
        "units",
        re.compile(rf"{_SIGN}\d[\d.,]*(?:\s°?[^\W\d]{{1,3}}(?:/\w{{1,3}})?|[kmc]?[gm]|°[CF]?)"),
        "numbers with units",
        "If the units differ, convert the values to one of them first. "
        "Remove the unit, and convert it with pandas.to_numeric.",
    ),
    _TextFormat(
        "accounting",
        re.compile(rf"\((?:{_AMOUNT})\)|(?:{_AMOUNT})-"),
        "negative numbers in brackets or with the minus sign last",
        "Put the minus sign first, and convert it with pandas.to_numeric.",
    ),
    _TextFormat(
        "quoted",
        re.compile(rf"""=?["'](?:{_AMOUNT})["']?"""),
        "numbers in quotes",
        "Remove the quotes, and convert it with pandas.to_numeric.",
    ),
)


def diagnose_column(column: Column, name: Hashable, feature: int | None) -> ColumnDiagnostic | None:
    """The likely parse error in a text column, with its cause and fix, or None."""
    if not column.is_text:
        return None
    labels: list[str] = column.labels.tolist()
    if feature is not None and (diagnostic := _detect_mostly_missing(column, name, feature)):
        return diagnostic
    result = (
        _detect_text_format(labels)
        or _detect_text_among_numbers(labels, column)
        or _detect_near_duplicates(labels)
    )
    if result is None:
        return None
    kind, cause, fix = result
    subject = f"Column {name!r}" if feature is not None else f"The target {name!r}"
    message = f"{subject} was read as text, but holds {cause}. {fix}"
    return ColumnDiagnostic(feature, kind, message)


def is_missing_marker(label: str) -> bool:
    """Return whether a frequent `label` stands for missing values. "none" is then a category."""
    return bool(_MISSING_MARKER.fullmatch(label)) and label.casefold() not in {"none", "nil"}


def _detect_mostly_missing(column: Column, name: Hashable, feature: int) -> ColumnDiagnostic | None:
    """Return a diagnostic if nearly all rows, but not all, hold one marker of missing values."""
    if len(column.labels) < 2:
        return None
    row_counts = np.bincount(column.values[~column.missing], minlength=1)
    marker, share = column.labels[row_counts.argmax()], row_counts.max() / len(column.values)
    if share < _MIN_MATCH_SHARE or not is_missing_marker(marker):
        return None
    message = (
        f"Column {name!r} is {marker!r} in {int(100 * share)}% of the rows, so it is nearly all "
        f"missing if that is a marker. In that case, read the file with na_values=[{marker!r}]."
    )
    return ColumnDiagnostic(feature, "mostly_missing", message)


def _sample_labels(labels: list[str]) -> list[str]:
    return labels[:: max(1, len(labels) // _LABEL_SAMPLE_SIZE)]


def _detect_text_format(labels: list[str]) -> Diagnosis | None:
    """Return (kind, cause, fix) if 90% of the non-numeric labels match `_TEXT_FORMATS`."""
    sample = [label for label in _sample_labels(labels) if not _MISSING_MARKER.fullmatch(label)]
    non_numeric = [label for label in sample if not is_number(label)]
    if not non_numeric and len(labels) > len(sample):
        non_numeric = [
            label
            for label in labels
            if not is_number(label) and not _MISSING_MARKER.fullmatch(label)
        ]
    candidates = [
        label for label in non_numeric if len(label) < 50 and any(map(str.isdigit, label))
    ]
    if not non_numeric or len(candidates) < _MIN_MATCH_SHARE * len(non_numeric):
        return None
    matches = [
        (candidate, list(filter(candidate.pattern.fullmatch, candidates)))
        for candidate in _TEXT_FORMATS
    ]
    if len({label for _, result in matches for label in result}) < _MIN_MATCH_SHARE * len(
        non_numeric
    ):
        return None
    text_format, examples = max(matches, key=lambda match: len(match[1]))
    fix = text_format.fix
    if text_format.kind not in {"dates", "times"}:
        fix += " If they are codes instead, name the column in categorical=."
    return (
        text_format.kind,
        f"{text_format.cause}, such as {format_values(examples[-1:])}",
        fix,
    )


def _detect_text_among_numbers(labels: list[str], column: Column) -> Diagnosis | None:
    """Return (kind, cause, fix) if the labels are numbers, bar missing markers or rare text."""
    if not any(map(is_number, _sample_labels(labels))):
        return None
    is_non_numeric = np.array([not is_number(label) for label in labels])
    non_numeric: list[str] = column.labels[is_non_numeric].tolist()
    is_non_numeric_row = is_non_numeric[column.values[~column.missing]]
    if all(map(_MISSING_MARKER.fullmatch, non_numeric)):
        fix = f"If that means missing, read the file with na_values=[{format_values(non_numeric)}]."
    elif (
        _are_codes(non_numeric)
        or min(is_non_numeric_row.mean(), is_non_numeric.mean()) > _MAX_TEXT_FRACTION
    ):
        return None
    else:
        fix = (
            "Is it a quantity? If so, replace each such value with the number that it stands for, "
            "and convert the column with pandas.to_numeric. If not, name it in categorical=."
        )
    if is_non_numeric_row[0] and is_non_numeric_row.sum() == 1:
        fix += " If the first row holds units, read the file with skiprows=[1]."
    return "text_among_numbers", f"numbers among {format_values(non_numeric, 4)}", fix


def _are_codes(non_numeric: list[str]) -> bool:
    """Return whether a label has a leading zero, or several join letters to digits, as V57 does."""
    return (
        any(map(_CODE.fullmatch, non_numeric))
        or sum(_LETTER_CODE.fullmatch(label) is not None for label in non_numeric) > 1
    )


def _detect_near_duplicates(labels: list[str]) -> Diagnosis | None:
    """Return (kind, cause, fix) if two labels differ only in letter case or punctuation."""
    if len(labels) > _MAX_COMPARED_LABELS:
        return None
    if pair := _find_first_collision(labels, str.casefold):
        cause = f"values that differ only in letter case, such as {format_values(pair)}"
        return "letter_case", cause, "If they are the same, unify them with .str.lower()."
    if pair := _find_first_collision(labels, _normalize_punctuation):
        cause = (
            f"values that differ only in punctuation or letter form, such as {format_values(pair)}"
        )
        return "look_alike", cause, "If they are the same, unify them with .replace()."
    return None


def _find_first_collision(labels: list[str], key: Callable[[str], str]) -> tuple[str, str] | None:
    """Return the first pair of distinct labels with the same `key`, or None."""
    seen: dict[str, str] = {}
    for label in labels:
        if (first_label := seen.setdefault(key(label), label)) != label:
            return first_label, label
    return None


def _normalize_punctuation(label: str) -> str:
    """Return a key that ignores case, typography, repeated spaces and a final period."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).translate(_TYPOGRAPHY)
    return " ".join(label.casefold().removesuffix(".").split())
