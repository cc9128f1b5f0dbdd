"""Heuristics that classify a variable or column by the tokens of its name."""

import re
from enum import IntEnum
from functools import lru_cache


class SplitRole(IntEnum):
    """The role of rows relative to a model's training set. Higher is better for evaluation."""

    TRAINING = 0
    UNSPLIT = 1  # may include the training rows
    UNRELATED = 2  # no known relation to the training rows
    HELD_OUT = 3
    VALIDATION = 4
    TEST = 5


_SPLIT_ROLE_PATTERNS = {
    SplitRole.TEST: "test|testing|tst|te|holdout|heldout|held|unseen",
    SplitRole.VALIDATION: "val|valid|validation|va|dev|eval",
    SplitRole.TRAINING: "train|training|trn|tr",
}
_TARGET_PATTERN = (
    r"y(true|test|train|val|valid|te|tr|va)?|(target|label|outcome|response)s?|class|truth"
)
_PREDICTION_PATTERN = (
    r"y?(pred|predict|predicted|prediction|prob|proba|hat|logit|oof)s?|probabilit\w+"
)
_IDENTIFIER_PATTERN = r"ids?|idx|unnamed"
_AUXILIARY_PATTERN = (
    rf"{_IDENTIFIER_PATTERN}|index|indices|(mask|weight|w|err|error|resid|residual|fold|group)s?"
)
_SCALING_PATTERN = r"scal\w+|std|standardi\w+|norm|normali\w+|sc"


@lru_cache(maxsize=8192)
def parse_split_role(name: str) -> SplitRole | None:
    """Return the role that a token of `name` denotes, as in X_test; None if there is none."""
    for role, pattern in _SPLIT_ROLE_PATTERNS.items():
        if _has_matching_token(name, f"[xy]?({pattern})(set|data)?"):
            return role
    return None


def is_target_name(name: str) -> bool:
    return _has_matching_token(name, _TARGET_PATTERN)


def is_prediction_name(name: str) -> bool:
    return _has_matching_token(name, _PREDICTION_PATTERN) or (
        _has_matching_token(name, "y") and _has_matching_token(name, "scores?")
    )


def is_identifier_name(name: str) -> bool:
    return _has_matching_token(name, _IDENTIFIER_PATTERN) or name == "index"


def is_auxiliary_name(name: str) -> bool:
    """Whether `name` denotes an ID, mask, weight, residual or fold rather than a target."""
    return _has_matching_token(name, _AUXILIARY_PATTERN) and not is_target_name(name)


def is_scaling_name(name: str) -> bool:
    return _has_matching_token(name, _SCALING_PATTERN)


def are_paired_names(table_name: str, target_name: str) -> bool:
    """Whether the names differ only as X2 and y2 do, or iris.data and iris.target."""
    qualifiers = _tokenize_name(table_name) - {"x", "data", "features"}
    return bool(qualifiers) and qualifiers == {
        token for token in _tokenize_name(target_name) if not is_target_name(token)
    }


@lru_cache(maxsize=8192)
def _has_matching_token(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, token) for token in _tokenize_name(name))


@lru_cache(maxsize=8192)
def _tokenize_name(name: str) -> frozenset[str]:
    return frozenset(map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)))
