"""The `inputs` of Sobol' indices: each feature's distribution, given or read from data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.attribution.points import apply_fitted_names
from xi_widgets.inputs.tables.adapters import TableAdapter
from xi_widgets.inputs.tables.empty_rows import find_empty_rows
from xi_widgets.inputs.tables.factory import create_adapter
from xi_widgets.inputs.tables.parse_checks import check_parse_errors
from xi_widgets.inputs.tables.value_pool import ValuePool
from xi_widgets.utils.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Marginals:
    """The distributions of independent inputs.

    `compute_quantiles` maps the unit cube to entries, and `to_table` entries to the input of f.
    """

    template: TableAdapter
    compute_quantiles: Callable[[Floats], Array]
    to_table: Callable[[Array], Any]
    parse_warnings: tuple[str, ...] = ()


def read_marginals(f: Any, inputs: Any) -> Marginals:
    """Read `inputs` as scipy distributions, or as the empirical marginals of a table."""
    if _get_quantile_function(inputs):
        raise TypeError("inputs is one distribution. Pass a list, with one for each feature.")
    if isinstance(inputs, pd.Series) and any(map(_get_quantile_function, inputs.iloc[:1])):
        inputs = inputs.to_dict()
    if isinstance(inputs, Mapping | Sequence):
        items = list(inputs.values() if isinstance(inputs, Mapping) else inputs)
        if any(map(_get_quantile_function, items)):
            return _read_distributions(
                f, items, list(inputs) if isinstance(inputs, Mapping) else None
            )
    if isinstance(inputs, Mapping | Sequence) and items and all(map(_is_range, items)):
        raise TypeError(
            "inputs looks like a (low, high) range for each feature. Pass distributions, such as "
            "scipy.stats.Uniform(a=low, b=high) or, if these are data, an array or a data frame."
        )
    data = create_adapter(inputs, "inputs")
    parse_warnings: tuple[str, ...] = ()
    if data.row_count and data.column_count:
        parse_warnings = check_parse_errors(data, "inputs")
        nonempty_rows = np.flatnonzero(~find_empty_rows(data, np.arange(data.column_count)))
        if len(nonempty_rows) < data.row_count and data.column_count > 1:
            data = create_adapter(
                data.copy_batch(nonempty_rows, np.arange(data.column_count), None), "inputs"
            )
    if data.row_count < 2 or not data.column_count:
        raise ValueError(
            "inputs must be a table with at least two rows, or a list of scipy distributions."
        )
    data = apply_fitted_names(f, data)
    pool = ValuePool.from_tables([data], data)
    entries = pool.sort_entries()
    return Marginals(
        data,
        lambda probabilities: np.take_along_axis(
            entries, (probabilities * len(entries)).astype(np.intp), axis=0
        ),
        pool.to_table,
        parse_warnings,
    )


def _get_quantile_function(distribution: Any) -> Any:
    """Return a scipy distribution's `icdf` or `ppf` method, or None for any other object."""
    if isinstance(distribution, pd.DataFrame | pd.Series):
        return None
    return getattr(distribution, "icdf", None) or getattr(distribution, "ppf", None)


def _is_range(item: Any) -> bool:
    """Return whether `item` is a pair of numbers (low, high) with low < high."""
    is_pair = isinstance(item, list | tuple) and len(item) == 2
    return is_pair and all(map(pd.api.types.is_number, item)) and item[0] < item[1]


def _read_distributions(f: Any, distributions: list[Any], names: list[Any] | None) -> Marginals:
    """Return the `Marginals` of scipy `distributions`, one per feature, with optional `names`."""
    row = np.zeros((1, len(distributions)))
    template = create_adapter(row if names is None else pd.DataFrame(row, columns=names), "inputs")
    template = apply_fitted_names(f, template)

    def compute_quantiles(probabilities: Floats) -> Floats:
        values = np.empty(probabilities.shape, order="F")
        for j, distribution in enumerate(distributions):
            message = (
                f"inputs has no usable distribution for {template.names[j]!r}. Give each feature "
                "one with valid parameters, such as scipy.stats.uniform(0, 1)."
            )
            try:
                values[:, j] = _get_quantile_function(distribution)(probabilities[:, j])
            except (TypeError, ValueError) as error:
                raise TypeError(message) from error
            if not np.isfinite(values[:, j]).all():
                raise ValueError(message)
        return values

    return Marginals(template, compute_quantiles, template.from_matrix)
