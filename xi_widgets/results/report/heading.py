"""The user's text at the top of a report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    """The `title` and `notes` of `to_html`. Both are plain text, never markup."""

    title: str | None = None
    notes: str | None = None

    def __post_init__(self) -> None:
        for name, value in (("title", self.title), ("notes", self.notes)):
            if not isinstance(value, str | None):
                raise TypeError(f"{name} must be a str or None; got a {type(value).__name__}.")
