"""Input for models that start with a text vectorizer, which takes a sequence of strings."""

from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.description import PredictMethod
from xi_widgets.inputs.models.pipelines import unwrap_model
from xi_widgets.inputs.tables.adapters import Selector, TableAdapter
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.readers import read_column
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.inputs.tables.words import is_free_text
from xi_widgets.utils.arrays import Ints


def starts_with_vectorizer(model: object) -> bool:
    """Return whether the first step of `model` is a text vectorizer, or a union that has one."""
    unwrapped = unwrap_model(model)
    step = (*unwrapped.transformers, unwrapped.estimator)[0]
    members = static.get_attribute(step, "transformer_list", list) or []
    return "sklearn._VectorizerMixin" in static.get_class_names(step) or any(
        starts_with_vectorizer(member) for _, member in members
    )


def select_text_column(table: TableAdapter, columns: Ints) -> int:
    """Return the only one of `columns`, or else the only one that is free text."""
    candidates = columns.tolist()
    if len(candidates) > 1:
        dtypes = table.get_primitive_dtypes()
        candidates = [index for index in candidates if dtypes[index] is None]
    if len(candidates) > 1:
        candidates = [
            index
            for index in candidates
            if is_free_text(read_column(table.get_column(index, slice(None)), "X"))
        ]
    if len(candidates) != 1:
        raise ValueError(
            "model takes one column of text, but it is unclear which of "
            f"{format_values(list(table.names[columns]))} that is. Pass that column alone as X, or "
            "pass predictions=model.predict_proba(X[column]) in place of model."
        )
    return int(candidates[0])


def read_documents(table: TableAdapter, column: int, rows: Selector) -> list[object]:
    """Return the column's values, with "" for missing ones, which a vectorizer rejects."""
    values = table.get_column(column, rows)
    texts = values.tolist() if isinstance(values, np.ndarray) else values.to_list()
    return ["" if pd.isna(text) else text for text in texts]


def predict_texts(method: PredictMethod, rows: Any) -> Any:
    """Call `method` on the text column of `rows`; it would iterate over a frame's column names."""
    table = create_adapter(rows, "X")
    column = select_text_column(table, np.arange(table.column_count))
    return method(read_documents(table, column, slice(None)))
