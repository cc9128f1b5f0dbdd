"""The notebook's other fitted models that can be evaluated on the selected rows and target."""

from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.matching import (
    UNSPECIFIED,
    Constraints,
    Match,
    find_best_match,
    is_compatible,
    list_likely_models,
)
from xi_widgets.magic.models import ModelVariable
from xi_widgets.magic.namespace import NamespaceIndex
from xi_widgets.magic.targets import can_predict_target


def find_comparable_models(
    namespace: NamespaceIndex, match: Match
) -> dict[ModelVariable, DataVariable]:
    """Return each model that predicts the matched target, with its table. No model is called.

    A model may have its own form of the rows, such as a scaled copy.
    """
    models = list_likely_models(namespace)
    if len(models) < 2 or len(match.targets) != 1 or (target := match.targets[0]) is None:
        return {}
    tables: dict[ModelVariable, DataVariable] = {}
    for model in models:
        own_tables = find_best_match(namespace, Constraints(UNSPECIFIED, target, model)).rows
        candidates = [
            *(table for table in match.rows if table in own_tables),
            *(table for table in own_tables if table.has_same_row_count(match.rows[0])),
            *(table for table in match.rows if is_compatible(model, table)),
        ]
        is_alias = any(model.value is other.value for other in tables)
        if candidates and not is_alias and can_predict_target(model, target, candidates[0]):
            tables[model] = candidates[0]
    return tables
