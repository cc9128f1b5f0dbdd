"""The adapter for a plain function, or any other callable that has no `predict`."""

lazy import torch

from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.description import PredictMethod
from xi_widgets.inputs.tables.adapters import TableAdapter, TensorAdapter


class FunctionAdapter(ModelAdapter):
    @property
    def name(self) -> str:
        name = getattr(self.model, "__name__", None) or super().name
        return "function" if name == "<lambda>" else str(name)

    def get_predict_methods(self) -> tuple[PredictMethod | None, PredictMethod | None]:
        return (None, self.model) if self.name == "predict_proba" else (self.model, None)

    def adapt_input(self, method: PredictMethod, table: TableAdapter) -> PredictMethod:
        """Pass tensors, without gradients, if the user's table is a tensor."""
        if not isinstance(table, TensorAdapter):
            return method
        predict: PredictMethod = torch.no_grad()(lambda rows: method(table.to_tensor(rows)))
        return predict
