"""Forward selection: single features first, pairs when none is left, then backward elimination."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched, product
from math import comb

import numpy as np

from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.associations import CodedFeature, compute_association_matrix
from xi_widgets.core.stats.selection.additive_model import AdditiveModel, Extension, Regression
from xi_widgets.core.stats.selection.dependent_test import compute_dependent_p_value
from xi_widgets.core.stats.selection.screening import (
    count_pairable_terms,
    screen_pairs,
    screen_terms,
)
from xi_widgets.core.stats.selection.terms import (
    PAIR_CELL_COUNT,
    MainTerm,
    Term,
    build_link_term,
    build_pair_term,
    pool_small_categories,
)
from xi_widgets.utils.arrays import Floats
from xi_widgets.utils.parallel import map_items
from xi_widgets.utils.progress import track_progress

SIGNIFICANCE_LEVEL = 0.05
# The association of two variables whose correlation is 0.5.
MIN_PROXY_ASSOCIATION = 0.25
# A duplicate of a selected feature enters no pair: the interaction belongs to the selected one.
MIN_DUPLICATE_ASSOCIATION = 0.95

# The parts of `SIGNIFICANCE_LEVEL` that single features and pairs get, by the number of features.
_LEVEL_SHARES = frozendict({1: 0.8, 2: 0.2})
# Cells lose about this share of what the model explains, and a near copy of a selected feature
# can recover it. That is significant on many rows, but no new information.
_BINNING_ERROR = 1 / PAIR_CELL_COUNT**2
# The best-screened candidates get the exact test, in batches of about this many rows in total.
_MAX_TESTED_FEATURES = 64
_MAX_TESTED_PAIRS = 16
_BATCH_ROWS = 400_000
_MAX_PAIR_SCREENS = 3
# A pair's exact test is costly. Even among three features, significance takes a z-score of 3.
_MIN_PAIR_Z_SCORE = 3
_MAX_ASSOCIATION_ROWS = 5_000
# A pick is tested again at the end, unless its squared canonical correlations with the others sum
# to less than this and its p-value was far below the level: then the result cannot change.
_MIN_REDUNDANT_OVERLAP = 0.05
_MIN_BORDERLINE_P_VALUE = 1e-6
_FOLD_COUNT = 32


@dataclass(frozen=True)
class Pick:
    """A selected feature. `partner` is the feature with which it was significant as a pair."""

    feature: int
    gain: float
    p_value: float
    partner: int | None
    replaces: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class _Step:
    """A significant term, and the features that entered the model with it."""

    term: Term
    features: tuple[int, ...]
    p_value: float


class ForwardSearch:
    """Selects among `features`, by index, to explain the (row_count, column_count) `target`.

    The p-values allow for `candidate_count` features, of which `features` may be the most
    promising. The `given` ones start in the model.
    """

    def __init__(
        self,
        features: Mapping[int, CodedFeature],
        target: Floats,
        targets: Targets,
        given: Sequence[int],
        candidate_count: int,
        rng: np.random.Generator,
    ) -> None:
        weights, buckets = targets.weights, targets.dependence.buckets
        weights = None if weights is None else weights / weights.mean()
        target = target - np.average(target, 0, weights)
        variances = np.average(target**2, 0, weights)
        if variances.sum() > np.finfo(np.float64).eps:
            target /= np.sqrt(variances.sum())
        folds = rng.integers(_FOLD_COUNT, size=len(target)) if buckets is None else buckets
        leading_column = target[:, variances.argmax()]

        def build_term(index: int) -> MainTerm:
            feature = pool_small_categories(features[index], leading_column, folds)
            return MainTerm.from_feature(index, feature, weights)

        indices = [index for index, feature in features.items() if feature.cell_count > 1]
        self._terms = dict(zip(indices, map_items(build_term, indices, len(target)), strict=True))
        self._given = [index for index in given if index in self._terms]
        self._candidates = [index for index in self._terms if index not in given]
        self._test_counts = {1: candidate_count, 2: comb(candidate_count + len(given), 2)}
        self._targets, self._weights = targets, weights
        self._base_model = self._model = AdditiveModel.from_regression(
            Regression(target, weights)
        ).add_terms(*(self._terms[index] for index in self._given))
        self._steps: list[_Step] = []
        rows = np.sort(rng.permutation(len(target))[:_MAX_ASSOCIATION_ROWS])
        self._sample = {index: features[index].take_rows(rows) for index in self._terms}
        self._sample_targets = targets.take_encoded_rows(rows)
        self._associations: dict[tuple[int, ...], Floats] = {}
        self._link_terms: dict[tuple[tuple[int, ...], ...], Term] = {}

    def select_features(self, max_count: int) -> list[Pick]:
        """Return at most `max_count` features, in the order in which they were selected."""
        for _ in track_progress(range(len(self._terms)), max_count, "Selecting"):
            if not (step := self._find_step(max_count)):
                if not self._remove_redundant_features():
                    break
                continue
            self._steps.append(step)
            self._model = self._model.add_terms(*self._get_terms([step]))
            self._candidates = [index for index in self._candidates if index not in step.features]
        else:
            self._remove_redundant_features()
        return list(self._iterate_picks())

    @property
    def _selected(self) -> list[int]:
        return [*step.features for step in self._steps]

    @property
    def _included(self) -> list[int]:
        return [*self._given, *self._selected]

    def _get_terms(self, steps: Sequence[_Step]) -> list[Term]:
        """Return the main terms of the steps' features, each step's followed by its pair term."""
        return [
            *[
                *(self._terms[f] for f in step.features),
                *[step.term] * (len(step.term.features) - 1),
            ]
            for step in steps
        ]

    def _find_step(self, max_count: int) -> _Step | None:
        """Return the best significant feature or, failing that, pair."""
        model, free_count = self._model, max_count - len(self._selected)
        is_saturated = not model.whitening[1] or 2 * model.rank > model.regression.row_count
        if is_saturated or not free_count or not self._candidates:
            return None
        scores = screen_terms(model, [self._terms[index] for index in self._candidates])
        ranked = [self._candidates[index] for index in np.argsort(-scores, stable=True)]
        batch_size = max(4, _BATCH_ROWS // model.regression.row_count)
        for batch in batched(ranked[:_MAX_TESTED_FEATURES], batch_size, strict=False):
            for term, extensions in self._rank_terms(
                model, [self._terms[f] for f in sorted(batch)]
            ):
                if (p_value := self._test_term(model, extensions)) < SIGNIFICANCE_LEVEL:
                    return _Step(term, term.features, p_value)
        return self._find_pair_step(ranked, free_count)

    def _find_pair_step(self, ranked: list[int], free_count: int) -> _Step | None:
        """Return the best significant pair that adds 1 to `free_count` of the `ranked` features."""
        model, included = self._model, self._included
        terms = [self._terms[index] for index in (*included, *ranked)]
        pairable = ranked[: max(count_pairable_terms(model, terms) - len(included), 0)]
        duplicates = self._find_originals(MIN_DUPLICATE_ASSOCIATION)
        terms = [self._terms[index] for index in (*included, *pairable) if index not in duplicates]
        first, second = np.triu_indices(len(terms), 1)
        new_counts = (first >= len(included)).astype(int) + (second >= len(included))
        is_allowed = (new_counts > 0) & (new_counts <= free_count)
        first, second = first[is_allowed], second[is_allowed]
        for _ in range(_MAX_PAIR_SCREENS if len(first) else 0):
            screened_model = model
            scores = screen_pairs(model, terms)[first, second]
            best = np.argsort(-scores, stable=True)[: np.count_nonzero(scores > _MIN_PAIR_Z_SCORE)]
            pairs = sorted(
                sorted((*terms[first[i]].features, *terms[second[i]].features))
                for i in best[:_MAX_TESTED_PAIRS]
            )
            for term, extensions in self._rank_terms(model, [self._build_pair(p) for p in pairs]):
                if self._test_term(screened_model, extensions) >= SIGNIFICANCE_LEVEL:
                    continue
                model = self._add_original_pair(model, term)
                extensions = model.compute_extensions(term, term.column_counts)
                if (p_value := self._test_term(model, extensions)) < SIGNIFICANCE_LEVEL:
                    new = sorted(set(term.features) - set(included), key=ranked.index)
                    return _Step(term, tuple(new), p_value)
            # Proxies of a pair that is now in `model` may have kept others from being tested.
            if model is screened_model or len(best) == len(pairs):
                break
        return None

    def _build_pair(self, features: Sequence[int]) -> Term:
        first, second = sorted(features)
        return build_pair_term(self._terms[first], self._terms[second], self._weights)

    def _add_original_pair(self, model: AdditiveModel, pair: Term) -> AdditiveModel:
        """Add the interaction of the included features for which `pair` may be a proxy, if any."""
        originals = self._find_originals(MIN_PROXY_ASSOCIATION) | {f: f for f in self._included}
        if not originals.keys() >= set(pair.features):
            return model
        term = self._build_pair([originals[feature] for feature in pair.features])
        is_present = any(term.features == other.features for other in model.terms)
        return model if is_present else model.add_terms(term)

    def _find_originals(self, min_association: float) -> dict[int, int]:
        """Map each other feature to the most associated included one, if it has one."""
        if not (included := tuple(self._included)):
            return {}
        if included not in self._associations:
            self._associations[included] = compute_association_matrix(
                list(self._sample.values()),
                [self._sample[index] for index in included],
                self._sample_targets.weights,
                self._sample_targets.dependence.buckets,
            )
        return {
            feature: included[row.argmax()]
            for feature, row in zip(self._sample, self._associations[included], strict=True)
            if feature not in included and row.max() >= min_association
        }

    @staticmethod
    def _rank_terms(
        model: AdditiveModel, terms: Sequence[Term]
    ) -> list[tuple[Term, list[Extension]]]:
        """Sort `terms` by Mallows' Cp. Of recodings, which tie, the first stays first."""
        tested = map_items(
            lambda term: (term, model.compute_extensions(term, term.column_counts)),
            terms,
            model.regression.row_count,
        )
        return sorted(
            tested, key=lambda item: -round(max(model.compute_gain(e, 2) for e in item[1]), 9)
        )

    def _test_term(self, model: AdditiveModel, extensions: Sequence[Extension]) -> float:
        """Return a term's adjusted p-value, or any value that is not significant."""
        features = extensions[0].term.features
        factor = self._get_bonferroni_factor(features)
        for extension in self._select_significant(model, extensions):
            p_value = factor * len(extensions) * model.compute_robust_p_value(extension)
            if p_value >= SIGNIFICANCE_LEVEL:
                continue
            if self._targets.dependence.is_independent:
                return p_value
            terms = [self._terms[index] for index in features]
            return max(p_value, factor * compute_dependent_p_value(model, terms, self._targets))
        return 1.0

    def _select_significant(
        self, model: AdditiveModel, extensions: Sequence[Extension]
    ) -> list[Extension]:
        """Return a term's `extensions` that pass the pooled test and exceed the binning error."""
        factor = self._get_bonferroni_factor(extensions[0].term.features) * len(extensions)
        return [
            extension
            for extension in sorted(extensions, key=model.compute_p_value)
            if factor * model.compute_p_value(extension) < SIGNIFICANCE_LEVEL
            and model.compute_gain(extension)
            > _BINNING_ERROR * extension.overlap * model.explained_share
        ]

    def _get_bonferroni_factor(self, features: tuple[int, ...]) -> float:
        return self._test_counts[len(features)] / _LEVEL_SHARES[len(features)]

    def _is_informative(self, model: AdditiveModel, term: Term) -> bool:
        """Return whether `term` adds to `model`, against the residual variance of all picks.

        A function of several features of `model`, such as their noisy sum, can add to it only
        because the target is not linear in the fit. A term does not count if most of its gain is
        also that of a nonlinear link.
        """
        extensions = model.compute_extensions(term, term.column_counts)
        # Where the picks determine a class, they leave no residual variance to test against.
        is_determined = self._model.whitening[1] < self._base_model.whitening[1]
        reference = model if is_determined else self._model
        if not (significant := self._select_significant(reference, extensions)):
            return False
        if extensions[0].overlap < MIN_PROXY_ASSOCIATION or model.coefficients.shape[1] > 1:
            return True
        linked = self._add_link(model).compute_extensions(term, term.column_counts)
        gain, linked_gain = (max(map(reference.compute_gain, e)) for e in (significant, linked))
        return 2 * linked_gain > gain or bool(self._select_significant(reference, linked))

    def _add_link(self, model: AdditiveModel) -> AdditiveModel:
        """Return `model`, of one target column, with a function of its fitted values added."""
        key = tuple(term.features for term in model.terms)
        if key not in self._link_terms:
            fitted = (model.regression.target - model.residuals)[:, 0].round(9)
            index = -1 - len(self._link_terms)
            self._link_terms[key] = build_link_term(index, fitted, self._weights)
        return model.add_terms(self._link_terms[key])

    def _remove_redundant_features(self) -> bool:
        """Remove the features that the others make redundant, and return whether there were any."""
        selected = self._selected
        for step, get_others in self._iterate_reduced_models(self._steps, lambda: self._base_model):
            other_steps = [other for other in self._steps if other is not step]
            # A pair needs both its features, whatever they tell alone.
            if any(set(other.term.features) & set(step.features) for other in other_steps):
                continue
            terms, other_terms = self._get_terms([step]), self._get_terms(other_steps)
            overlap = sum(
                np.linalg.norm(self._model.regression.get_term_covariance(term, other), 2) ** 2
                for term, other in product(terms, other_terms)
            )
            if overlap < _MIN_REDUNDANT_OVERLAP and step.p_value < _MIN_BORDERLINE_P_VALUE:
                continue
            others = get_others()
            if not any(self._is_informative(others, term) for term in terms):
                self._steps, self._model = other_steps, others
        return self._selected != selected

    def _iterate_reduced_models(
        self, steps: Sequence[_Step], get_model: Callable[[], AdditiveModel]
    ) -> Iterator[tuple[_Step, Callable[[], AdditiveModel]]]:
        """Yield each of `steps`, and a function that adds the others to `get_model()`.

        Steps that are no longer selected are left out. The steps of one half share the fit of the
        other half, so n steps take n log n additions instead of n².
        """
        if len(steps) <= 1:
            yield from ((step, get_model) for step in steps)
            return
        halves = steps[: len(steps) // 2], steps[len(steps) // 2 :]
        for half, others in (halves, halves[::-1]):

            @cache
            def add_others(others: Sequence[_Step] = others) -> AdditiveModel:
                selected = [step for step in others if step in self._steps]
                return get_model().add_terms(*self._get_terms(selected))

            yield from self._iterate_reduced_models(half, add_others)

    def _iterate_picks(self) -> Iterator[Pick]:
        """Yield the selected features. Two that entered together share their gain equally."""
        originals = {
            feature: original
            for feature, original in self._find_originals(MIN_PROXY_ASSOCIATION).items()
            if not self._is_informative(self._model, self._terms[feature])
        }
        model = self._base_model
        for step in self._steps:
            previous, model = model, model.add_terms(*self._get_terms([step]))
            gain = max(model.explained_share - previous.explained_share, 0) / len(step.features)
            for feature in step.features:
                partner = next((other for other in step.term.features if other != feature), None)
                replaces = tuple(sorted(f for f in originals if originals[f] == feature))
                yield Pick(feature, gain, step.p_value, partner, replaces)
