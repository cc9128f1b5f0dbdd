"""The slice that the user selected, which the page stores under the state key `slice`."""

import json
from dataclasses import astuple, dataclass
from typing import Self

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.slices.model import find_slices
from xi_widgets.results.slices.result import Slices
from xi_widgets.widgets.messages import PanelRequest, StateButton

CLEAR_SLICE_BUTTON: StateButton = {"text": "Clear slice", "selection": {"slice": None}}


@dataclass(frozen=True)
class SliceSelection:
    """A search and an index into its result, so that later changes of the controls keep it."""

    metric: str
    threshold: float | None
    label: int | None
    index: int

    @classmethod
    def from_request(cls, request: PanelRequest) -> Self | None:
        """Parse the request's `slice` entry; return None if no slice is selected."""
        return cls(*json.loads(request["slice"])) if request.get("slice") else None

    def serialize(self) -> str:
        """Return the JSON text that the page stores under the state key `slice`."""
        return json.dumps(astuple(self))

    def find_slices(self, context: AnalysisContext) -> Slices:
        """Return the search's result, which is cached."""
        context = context.replace_settings(label=self.label)
        return find_slices(context, self.metric, threshold=self.threshold)

    def get_rule(self, context: AnalysisContext) -> str:
        """Return the selected slice's rule as text."""
        return str(self.find_slices(context).table["rule"].iloc[self.index])
