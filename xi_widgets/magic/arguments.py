"""The assignment of the command's positional arguments to the roles rows, target and model."""

from collections.abc import Hashable, Iterable, Sequence

from xi_widgets.magic import hints
from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.matching import UNSPECIFIED, Constraints, Predictor
from xi_widgets.magic.models import ModelVariable
from xi_widgets.magic.namespace import NamespaceIndex, format_suggestion
from xi_widgets.magic.targets import Target, TargetColumn


def assign_roles(
    namespace: NamespaceIndex, names: Sequence[str], target_name: str | None, *, no_model: bool
) -> Constraints:
    """Infer each named variable's role. A role that no argument fills is `UNSPECIFIED`."""
    variables = [namespace.resolve_variable(name) for name in dict.fromkeys(names)]
    predictors: list[Predictor] = [item for item in variables if isinstance(item, ModelVariable)]
    data = [item for item in variables if isinstance(item, DataVariable)]
    rows = _find_feature_table(data)
    other_data = [item for item in data if item is not rows]
    predictors += [item for item in other_data if item.is_prediction or not item.is_vector]
    vectors = sorted(
        (item for item in other_data if item not in predictors), key=_rank_as_prediction
    )

    target: Target | UNSPECIFIED = UNSPECIFIED
    if target_name is not None:
        target = _find_target(namespace, target_name, rows)
    elif vectors:
        target = vectors.pop(0)
    predictors += vectors

    if len(predictors) > 1 or (predictors and no_model):
        conflicting_names = [item.name for item in predictors] + ["--no-model"] * no_model
        raise ValueError(
            "%xi accepts one table, one target, and one model or its predictions; it cannot use "
            f"{' and '.join(conflicting_names)} together. Omit one, or use xw.compare to compare "
            "models."
        )
    model = predictors[0] if predictors else None if no_model else UNSPECIFIED
    return Constraints(rows or UNSPECIFIED, target, model)


def find_label[T: Hashable](text: str, labels: Iterable[T]) -> T | None:
    """Return the label whose string form equals `text`; command arguments are always strings."""
    labels = list(labels)
    for normalize in (str, str.strip):
        for label in labels:
            if normalize(str(label)) == normalize(text):
                return label
    return None


def _find_feature_table(data: list[DataVariable]) -> DataVariable | None:
    """Return the variable that holds the features, if any. Raise ValueError if several could."""
    tables = [item for item in data if item.is_table and not hints.is_target_name(item.name)]
    tables = tables or [item for item in data if not item.is_vector or item.has_free_text]
    candidates = [item for item in tables if not (item.is_prediction or item.has_probability_rows)]
    multicolumn_tables = [item for item in candidates if not item.is_vector]
    if len(multicolumn_tables) > 1:
        first, second, *_ = multicolumn_tables
        raise ValueError(
            f"{first.name} and {second.name} are both tables, and %xi accepts one. Omit one, or "
            "use xw.compare to compare two explanations."
        )
    fallback_tables = [item for item in tables if not item.is_prediction]
    return next(iter(multicolumn_tables or candidates or fallback_tables), None)


def _rank_as_prediction(vector: DataVariable) -> tuple[bool, bool]:
    """Sort key that orders likely targets before likely predictions."""
    has_fractions = any(isinstance(item, float) and item % 1 for item in vector.sample)
    return not hints.is_target_name(vector.name), has_fractions


def _find_target(namespace: NamespaceIndex, name: str, rows: DataVariable | None) -> Target:
    """Resolve `--target name` to a column or, failing that, to a data variable."""
    tables = [rows] if rows else namespace.tables
    columns = [label for table in tables for label in table.schema.columns or ()]
    if (label := find_label(name, columns)) is not None:
        return TargetColumn(label)
    if namespace.has_variable(name) and isinstance(
        variable := namespace.resolve_variable(name), DataVariable
    ):
        return variable
    known_names = [*map(str, columns), *(vector.name for vector in namespace.vectors)]
    suggestion = format_suggestion(name, known_names) or "Check its spelling."
    raise ValueError(
        f"--target {name!r} is neither a column of {rows.name if rows else 'any table'} nor a "
        f"data variable. {suggestion}"
    )
