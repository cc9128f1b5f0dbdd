"""Input errors that count rows, and so must be merged across batches."""

from collections.abc import Sequence
from typing import Self, override


class InvalidRowsError(ValueError):
    """Raised if `argument` is invalid in `invalid_count` of `row_count` rows.

    `template` is the message, with the two counts as `str.format` fields.
    """

    def __init__(self, argument: str, template: str, invalid_count: int, row_count: int) -> None:
        super().__init__(argument, template, invalid_count, row_count)
        self.argument = argument
        self.template = template
        self.invalid_count = invalid_count
        self.row_count = row_count

    @override
    def __str__(self) -> str:
        return self.template.format(invalid_count=self.invalid_count, row_count=self.row_count)

    @classmethod
    def merge(cls, errors: Sequence[Self], row_count: int) -> Self:
        """Sum the counts of one argument over batches of `row_count` rows in total.

        Weights take precedence: a batch with invalid weights is not checked any further.
        """
        first = min(errors, key=lambda error: error.argument != "sample_weight")
        count = sum(error.invalid_count for error in errors if error.argument == first.argument)
        return cls(first.argument, first.template, count, row_count)
