"""The search for the best combination of rows, target and model under the user's constraints."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby

from xi_widgets.magic import hints
from xi_widgets.magic.data import DataVariable
from xi_widgets.magic.models import ModelVariable
from xi_widgets.magic.namespace import NamespaceIndex
from xi_widgets.magic.rows import accepts_rows, rank_rows
from xi_widgets.magic.targets import (
    Target,
    TargetColumn,
    can_predict_target,
    is_aligned,
    score_target_candidates,
)

UNSPECIFIED = sentinel("UNSPECIFIED")

type Predictor = ModelVariable | DataVariable


@dataclass(frozen=True)
class Constraints:
    """The variables that the user specified. None requests no target, or no model."""

    rows: DataVariable | UNSPECIFIED = UNSPECIFIED
    target: Target | UNSPECIFIED | None = UNSPECIFIED
    model: Predictor | UNSPECIFIED | None = UNSPECIFIED


@dataclass(frozen=True)
class Match:
    """For each role, the candidates that tie for the best rank."""

    rows: list[DataVariable]
    targets: list[Target | None]
    models: list[Predictor | None]


@dataclass(frozen=True)
class _Combination:
    """A candidate table and model, with the targets that suit them best."""

    rows: DataVariable
    targets: list[Target | None]
    model: Predictor | None
    has_target_evidence: bool


def find_best_match(namespace: NamespaceIndex, constraints: Constraints) -> Match:
    """Return the top-ranked rows, targets and models that satisfy `constraints`, with ties."""
    combinations = [
        combination
        for model in _list_candidate_models(namespace, constraints)
        for combination in _find_best_combinations(namespace, constraints, model)
    ]
    combinations = _select_top_ranked(combinations, _rank_across_models)
    return Match(
        _remove_duplicates(combination.rows for combination in combinations),
        _remove_duplicates(
            target for combination in combinations for target in combination.targets
        ),
        _remove_duplicates(combination.model for combination in combinations),
    )


def is_compatible(model: Predictor | None, rows: DataVariable) -> bool:
    """Whether `rows` is a valid input of a model, or is aligned with a set of predictions."""
    return is_aligned(model, rows) if isinstance(model, DataVariable) else accepts_rows(model, rows)


def _list_candidate_models(
    namespace: NamespaceIndex, constraints: Constraints
) -> list[Predictor | None]:
    if constraints.model is not UNSPECIFIED:
        return [constraints.model]
    return [*list_likely_models(namespace), None]


def list_likely_models(namespace: NamespaceIndex) -> list[ModelVariable]:
    """Return the fitted, supervised models that are not part of another model."""
    likely_models = [model for model in namespace.models if model.is_likely]
    component_ids = {
        component_id for model in likely_models for component_id in model.component_ids
    }
    return [model for model in likely_models if id(model.value) not in component_ids]


def _find_best_combinations(
    namespace: NamespaceIndex, constraints: Constraints, predictor: Predictor | None
) -> list[_Combination]:
    """Return the top-ranked tables for `predictor`, among those with the best target evidence."""
    model = predictor if isinstance(predictor, ModelVariable) else None
    row_counts = {table.schema.row_count for table in namespace.tables}
    ranks = {
        rows: rank_rows(rows, model, row_counts)
        for rows in _list_candidate_tables(namespace, constraints, predictor)
    }
    combinations: list[_Combination] = []
    for _, tied_tables in groupby(sorted(ranks, key=ranks.__getitem__, reverse=True), ranks.get):
        combinations += filter(
            None,
            (_build_combination(namespace, constraints, rows, predictor) for rows in tied_tables),
        )
        if any(all(_rank_completeness(combination)) for combination in combinations):
            break
    return _select_top_ranked(
        combinations,
        lambda combination: (
            *_rank_completeness(combination),
            *ranks[combination.rows],
            not any(isinstance(target, TargetColumn) for target in combination.targets),
        ),
    )


def _list_candidate_tables(
    namespace: NamespaceIndex, constraints: Constraints, predictor: Predictor | None
) -> list[DataVariable]:
    """Return the tables that `constraints` allow and that `predictor` is compatible with."""
    if constraints.rows is UNSPECIFIED:
        specified_ids = {
            id(candidate.value)
            for candidate in (constraints.target, predictor)
            if isinstance(candidate, DataVariable)
        }
        tables = [
            table
            for table in namespace.tables
            if not table.is_prediction and id(table.value) not in specified_ids
        ]
    elif constraints.model is UNSPECIFIED:
        tables = [constraints.rows]
    else:
        # An explicit combination is passed on to `explain`, which reports any mismatch.
        return [constraints.rows]
    return [rows for rows in tables if is_compatible(predictor, rows)]


def _rank_completeness(combination: _Combination) -> tuple[bool, ...]:
    """Return a sort key that prefers a full dataset, then evidence of a target."""
    return (
        combination.rows.is_full_dataset,
        combination.has_target_evidence and not hints.is_target_name(combination.rows.name),
        combination.has_target_evidence,
        combination.targets != [None] or combination.has_target_evidence,
    )


def _build_combination(
    namespace: NamespaceIndex,
    constraints: Constraints,
    rows: DataVariable,
    predictor: Predictor | None,
) -> _Combination | None:
    """Combine `rows` and `predictor` with their best targets; None if a constraint fails."""
    model = predictor if isinstance(predictor, ModelVariable) else None
    target = constraints.target
    if target is UNSPECIFIED:
        predictor_value = predictor.value if predictor else None
        vectors = [vector for vector in namespace.vectors if vector.value is not predictor_value]
        scores = score_target_candidates(rows, model, vectors)
        targets: list[Target | None] = [
            *_select_top_ranked(scores, lambda candidate: (scores[candidate],))
        ]
        return _Combination(rows, targets or [None], predictor, any(scores.values()))
    if isinstance(target, TargetColumn) and target.label not in (rows.schema.columns or ()):
        return None
    if (
        isinstance(target, DataVariable)
        and constraints.rows is UNSPECIFIED
        and not is_aligned(target, rows)
    ):
        return None
    if target and constraints.model is UNSPECIFIED and not can_predict_target(model, target, rows):
        return None
    return _Combination(rows, [target], predictor, has_target_evidence=True)


def _rank_across_models(combination: _Combination) -> tuple[int, ...]:
    """Rank by the criteria that distinguish models, ignoring those that only order tables."""
    has_input_schema = (
        isinstance(combination.model, ModelVariable) and combination.model.feature_count is not None
    )
    return (
        combination.rows.is_full_dataset,
        combination.model is not None,
        combination.has_target_evidence,
        has_input_schema,
    )


def _select_top_ranked[T](items: Iterable[T], rank: Callable[[T], tuple[int, ...]]) -> list[T]:
    """Return all `items` that tie for the highest `rank`."""
    ranked = [(rank(item), item) for item in items]
    top_score = max((score for score, _ in ranked), default=None)
    return [item for score, item in ranked if score == top_score]


def _remove_duplicates[T](items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
