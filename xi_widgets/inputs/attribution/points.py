"""Validate and align `x`, `baseline` and `attribution`, each one row or several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.attribution.functions import adapt_function
from xi_widgets.inputs.models.columns import select_model_columns
from xi_widgets.inputs.tables.adapters import TableAdapter
from xi_widgets.inputs.tables.alignment import align_rows
from xi_widgets.inputs.tables.factory import create_adapter, is_sparse
from xi_widgets.inputs.tables.names import find_name, get_default_names, validate_names
from xi_widgets.inputs.tables.tensors import is_scalar, is_tensor, to_array
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class Points:
    """Targets and their baselines, one or as many, with the same columns in the same order.

    `template` has the table type and dtypes that the function receives.
    """

    targets: TableAdapter
    baselines: TableAdapter
    template: TableAdapter

    @property
    def names(self) -> pd.Index:
        return self.template.names

    @cached_property
    def index(self) -> pd.Index:
        index = self.targets.index
        return pd.RangeIndex(self.targets.row_count) if index is None else index

    def to_frame(self) -> pd.DataFrame:
        """Return the targets as a DataFrame."""
        return self.targets.to_frame(self.names, self.index)


def read_points(f: Any, x: Any, baseline: Any) -> Points:
    """Read `x` and `baseline`, align their columns, and choose the table type that `f` receives."""
    targets = _read_rows(x, "x")
    if not (targets.row_count and targets.column_count):
        raise ValueError("x is empty. Pass one row, or a table of rows.")
    baseline = to_array(baseline)[()] if is_tensor(baseline) else baseline
    if pd.api.types.is_number(baseline):
        baseline = np.full(targets.column_count, baseline)
    elif targets.image_shape and np.shape(baseline) == targets.native.shape[1:]:
        baseline = np.asarray(baseline)[None]
    baselines = _match_columns(_read_rows(baseline, "baseline"), targets, "baseline")
    if baselines.row_count not in {1, targets.row_count}:
        raise ValueError(
            f"baseline has {baselines.row_count:,} rows, but x has {targets.row_count:,}. "
            "Pass one baseline, such as a typical row, or one for each row of x."
        )
    # A row that was selected as a Series has lost the dtypes of its columns.
    if targets.has_names and not _is_single_row(x):
        template = targets
    elif baselines.has_names and not (_is_single_row(baseline) and targets.has_names):
        template = baselines
    else:
        template = apply_fitted_names(f, targets)
    if _is_single_row(x) and template is targets:
        template = _restore_dtypes(f, targets, baselines)
    return Points(targets, baselines, template)


def apply_fitted_names(f: Any, rows: TableAdapter) -> TableAdapter:
    """Name the columns of unnamed `rows`, if `f` was fitted on as many named columns."""
    fitted = adapt_function(f).description.features.names
    if rows.has_names or fitted is None or len(fitted) != rows.column_count:
        return rows
    return create_adapter(rows.to_frame(pd.Index(fitted)).infer_objects(), "x")


def read_numbers(rows: TableAdapter, argument: str, names: pd.Index) -> Floats:
    """Return (rows, features) finite floats, for a measure that interpolates between rows."""
    frame = rows.to_frame().infer_objects()
    is_number = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes])
    if not is_number.all():
        raise TypeError(
            f"{argument} must be numeric here, but {format_values(names[~is_number].tolist())} is "
            "not. Encode it as numbers, or use baseline_shapley, which takes any column."
        )
    numbers = frame.to_numpy(float, na_value=np.nan)
    if not (finite := np.isfinite(numbers).all(axis=0)).all():
        raise ValueError(
            f"{argument} has missing or infinite values in "
            f"{format_values(names[~finite].tolist())}. "
            "Impute them or, if f takes such values, use baseline_shapley."
        )
    return numbers


def read_attribution(attribution: Any, points: Points) -> Floats:
    """(rows, features) numbers that order the features, aligned by name where there are names."""
    if hasattr(attribution, "base_values"):
        attribution = _read_shap_values(attribution, points)
    if points.targets.image_shape and np.shape(attribution) == points.targets.native.shape[1:]:
        attribution = to_array(attribution)[None]
    rows = _read_rows(attribution, "attribution")
    template = points.template
    unnamed = get_default_names(rows.column_count), pd.RangeIndex(rows.column_count)
    if any(map(rows.names.equals, unnamed)) and not rows.names.isin(template.names).all():
        rows = replace(create_adapter(rows.to_matrix(), "attribution"), index=rows.index)
    rows = _match_columns(rows, template, "attribution")
    frame, row_count = rows.to_frame().infer_objects(), points.targets.row_count
    if not all(map(pd.api.types.is_numeric_dtype, frame.dtypes)) or frame.isna().any(axis=None):
        raise ValueError("attribution contains NaN or text. Pass one number per feature.")
    if rows.row_count not in {1, row_count}:
        raise ValueError(
            f"attribution has {rows.row_count:,} rows, but x has {row_count:,}. "
            "Pass one number per feature, either once or for each row of x."
        )
    # A frame built from an array has a default index, which does not identify rows of x.
    has_default_index = (
        frame.index.equals(pd.RangeIndex(row_count))
        and not points.index.isin(range(row_count)).all()
    )
    if rows.row_count > 1 and not has_default_index:
        order = align_rows(points.targets.index, rows.index, "x", "attribution")
        frame = frame if order is None else frame.iloc[order]
    return np.broadcast_to(frame.to_numpy(float), (row_count, template.column_count))


def _read_shap_values(explanation: Any, points: Points) -> Any:
    """The numbers of a `shap.Explanation`, whose rows have no labels, in the order of x's names."""
    values, names = np.asarray(explanation.values), explanation.feature_names
    if points.targets.image_shape:
        return values
    if values.ndim > 2:
        raise ValueError(
            f"attribution has shape {values.shape}, with values for several classes or outputs. "
            "Choose one, as in attribution[..., 1]."
        )
    order = [find_name(pd.Index([] if names is None else names), name) for name in points.names]
    return values if None in order else values[..., np.array(order)]


def _is_single_row(rows: Any) -> bool:
    """Return whether `rows` is one named row: a pandas Series, or a mapping to scalars."""
    if isinstance(rows, Mapping):
        return not any(map(pd.api.types.is_list_like, rows.values()))
    return isinstance(rows, pd.Series)


def _read_rows(rows: Any, argument: str) -> TableAdapter:
    """The adapter for `rows`. A 1-D input is one row, not one column."""
    if rows is None or is_scalar(rows):
        raise TypeError(f"{argument} must have one value per feature; got {rows!r}.")
    if _is_single_row(rows):
        row = rows if isinstance(rows, pd.Series) else pd.Series(dict(rows), dtype=object)
        validate_names(row.index, argument)
        frame = row.to_frame().T.infer_objects()
        return create_adapter(frame, argument)
    if (is_sparse(rows) or is_tensor(rows)) and rows.ndim == 1:
        rows = rows.reshape(1, -1)
    adapter = create_adapter(rows, argument)
    if adapter.is_1d:
        values = adapter.get_column(0, slice(None))
        return create_adapter(
            (values if np.ma.is_masked(values) else np.asarray(values))[None], argument
        )
    if isinstance(rows, Sequence | Mapping) and adapter.has_names:
        return replace(adapter, native=adapter.native.infer_objects())
    return adapter


def _match_columns(rows: TableAdapter, template: TableAdapter, argument: str) -> TableAdapter:
    """`rows` with the columns of `template`: by name if both have names, and else by position."""
    by_name = rows.has_names and (template.has_names or template.names.isin(rows.names).all())
    if not by_name or rows.names.equals(template.names):
        if rows.column_count != template.column_count:
            raise ValueError(
                f"{argument} has {rows.column_count:,} features, but x has "
                f"{template.column_count:,}. Pass one value per feature, in the same order."
            )
        return rows
    indices = [find_name(rows.names, name) for name in template.names]
    if None in indices:
        missing_names = [
            name for name, index in zip(template.names, indices, strict=True) if index is None
        ]
        raise ValueError(
            f"{argument} lacks {format_values(missing_names)}. Pass a value for every feature of x."
        )
    table = rows.copy_batch(slice(None), np.array(indices), None)
    return replace(create_adapter(table, argument), names=template.names)


def _restore_dtypes(f: Any, row: TableAdapter, baselines: TableAdapter) -> TableAdapter:
    """Cast a single row's columns to float or category, as the baselines or `f` require."""
    frame, baseline_frame = row.native, baselines.to_frame()
    dtypes: dict[Any, Any] = {
        name: float
        for name, dtype, baseline_dtype in zip(
            frame.columns, frame.dtypes, baseline_frame.dtypes, strict=True
        )
        if dtype.kind in "iu" and baseline_dtype.kind == "f"
    }
    schema = adapt_function(f).description.features
    if categories := list(schema.category_indices):
        columns, _ = select_model_columns(
            schema, row, np.arange(row.column_count), argument="f", table_argument="x"
        )
        for j in columns[categories]:
            levels = (
                pd.Series([*frame.iloc[:, j], *baseline_frame.iloc[:, j]])
                .dropna()
                .drop_duplicates()
            )
            # In a row of numbers, the category 3 has become 3.0.
            is_integer = levels.dtype.kind == "f" and (levels % 1 == 0).all()
            dtypes[frame.columns[j]] = pd.CategoricalDtype(
                levels.astype(int) if is_integer else levels
            )
    return replace(row, native=frame.astype(dtypes)) if dtypes else row
