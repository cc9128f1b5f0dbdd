"""Cells of a free-text feature, from word scores that never saw the target of the scored row.

The rows are split into ordered folds, and each fold is scored by word effects fitted on the
earlier folds only (progressive validation). A row's cell is then independent of its own target
unless the words predict it, so chance and tests apply as to any category. Cross-validation lacks
that property: two rows would each enter the other's score, which doubles a test's variance.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.sparse import csr_array

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import RegressionTargets, Targets
from xi_widgets.utils.arrays import Array, Floats, Ints, divide_or_zero

# From row indices to those rows' (row_count, output_count) values.
type ValueReader = Callable[[Ints], Floats]

_FOLD_COUNT = 32
# A text in this many clusters or periods is a stock phrase, and not a copy of one row.
_MIN_PHRASE_FOLDS = 5
# Such a text, as "no comment", has its own cell: other texts need not tell what its words mean.
_MIN_DOMINANT_SHARE = 0.05
_MIN_DOMINANT_ROWS = 10
# The most frequent words are kept, up to this many (word, class) effects.
_MAX_EFFECTS = 1 << 20
# The prior variances of a word's effect, in units of the target's variance.
_PRIOR_VARIANCES = np.array([0, 0.003, 0.03, 0.3, 3])
_EM_STEPS = 5
# The number of texts on which each fold's scores are standardized.
_SCALE_SAMPLE_SIZE = 1000
# In standard deviations. Unlike quantiles, these edges set a rare but decisive word apart.
_SCORE_EDGES = np.array([-1.5, -0.7, 0, 0.7, 1.5])
_MIN_SPLIT_Z_SCORE = 3


def assign_text_cells(words: csr_array, text_codes: Ints, targets: Targets, seed: int) -> Ints:
    """Return each row's cell code.

    A cell is a range of the word score, or the best-scoring class of three or more. The scores are
    fitted on `y`, or on the model's output if there is no `y`. Where the model follows some words
    more than `y` does, each cell is split in two by those words. A dominant text stands alone.

    Parameters
    ----------
    words
        The (text_count, word_count) presence of each word in each distinct text.
    text_codes
        The (row_count,) index of each row's text.
    """
    read_data, read_model = _create_value_readers(targets)
    read_values = read_data or read_model
    assert read_values is not None
    output_count = read_values(np.arange(1)).shape[1]
    examples = _Examples.from_rows(words, text_codes, targets, output_count, seed)
    cells = np.zeros(len(examples.folds), np.intp)
    for indices, scores in examples.iterate_scores(read_values):
        if output_count > 1:
            cells[indices] = scores.argmax(axis=1)
        else:
            cells[indices] = np.searchsorted(_SCORE_EDGES, scores[:, 0])
    if read_data and read_model:
        cells = 2 * cells + _split_by_model_words(examples, read_data, read_model)
    row_counts, masses = np.bincount(text_codes), np.bincount(text_codes, targets.weights)
    is_dominant = (row_counts >= _MIN_DOMINANT_ROWS) & (
        masses >= _MIN_DOMINANT_SHARE * masses.sum()
    )
    return np.where(
        is_dominant[text_codes],
        cells.max() + 1 + text_codes.astype(np.intp),
        cells[examples.row_examples],
    )


def _create_value_readers(targets: Targets) -> tuple[ValueReader | None, ValueReader | None]:
    """Return the readers of the true target and of the model's output; None where absent."""
    if isinstance(targets, RegressionTargets):
        sources = targets.true_values, targets.predicted_values
        scale = sources[0] if sources[0] is not None else sources[1]
        assert scale is not None
        # Outliers would decide the effects of their words.
        low, high = np.quantile(scale, [0.01, 0.99], method="nearest")
        if low == high:
            low, high = scale.min(), scale.max()

        def read_numbers(values: Floats | None) -> ValueReader | None:
            if values is None:
                return None
            return lambda rows: divide_or_zero(values[rows, None].clip(low, high) - low, high - low)

        return read_numbers(sources[0]), read_numbers(sources[1])

    def read_classes(values: RowValues | None) -> ValueReader | None:
        if values is None:
            return None
        columns = slice(1, None) if values.class_count == 2 else slice(None)
        return lambda rows: values.take_rows(rows).to_vectors()[:, columns]

    outputs = targets.y_pred if targets.proba is None else targets.proba
    return read_classes(targets.y_true), read_classes(outputs)


@dataclass(frozen=True, eq=False)
class _Examples:
    """The distinct (fold, text) pairs in fold order. Copies of a row make one example.

    An example trains the folds after its own, and is scored in its entry of `scoring_folds`.
    """

    words: csr_array
    folds: Ints
    scoring_folds: Ints
    row_examples: Ints
    weights: Floats | None

    @classmethod
    def from_rows(
        cls, words: csr_array, text_codes: Ints, targets: Targets, output_count: int, seed: int
    ) -> Self:
        used_codes, text_codes = np.unique_inverse(text_codes)
        words = words[used_codes]
        text_counts = np.bincount(words.indices, minlength=words.shape[1])
        frequent = np.argsort(-text_counts, stable=True)[: _MAX_EFFECTS // output_count]
        words = words[:, np.sort(frequent[text_counts[frequent] > 1])]
        row_folds = targets.dependence.buckets
        if row_folds is None:
            # Texts that differ only in case, punctuation or unique words get the same hash.
            hashes = words @ np.random.default_rng(seed).integers(_FOLD_COUNT, size=words.shape[1])
            row_folds = hashes[text_codes] % _FOLD_COUNT
        text_count = len(used_codes)
        keys, row_examples = np.unique_inverse(row_folds.astype(np.int64) * text_count + text_codes)
        folds, texts = np.divmod(keys, text_count)
        # A copy in another cluster is scored before any of its copies is trained on.
        unique = np.unique_all(texts)
        is_phrase = unique.counts[texts] >= _MIN_PHRASE_FOLDS
        scoring_folds = np.where(is_phrase, folds, folds[unique.indices[texts]])
        return cls(words[texts], folds, scoring_folds, row_examples, targets.weights)

    def compute_means(self, read_values: ValueReader, indices: Ints) -> Floats:
        """Return the weighted mean value of each of the examples at the sorted `indices`."""
        is_selected = np.zeros(len(self.folds), dtype=bool)
        is_selected[indices] = True
        rows = np.flatnonzero(is_selected[self.row_examples])
        codes = np.searchsorted(indices, self.row_examples[rows])
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        shares = weights / np.bincount(codes, weights)[codes]
        averaging = csr_array((shares, (codes, np.arange(len(rows)))))
        return np.asarray(averaging @ read_values(rows))

    def iterate_scores(self, read_values: ValueReader) -> Iterator[tuple[Ints, Floats]]:
        """Yield each fold's example indices and (example_count, output_count) centred scores."""
        sample = self.words[:: max(1, len(self.folds) // _SCALE_SAMPLE_SIZE)].astype(np.float64)
        model = _WordModel(self.words.shape[1], read_values(np.arange(1)).shape[1])
        for fold in np.unique(self.folds):
            scored = np.flatnonzero(self.scoring_folds == fold)
            if model.example_count and len(scored):
                effects = model.fit_effects()
                # Otherwise the level and spread of the scores would reveal the fold, and so time.
                sample_scores = sample @ effects
                center = sample_scores.mean(axis=0)
                spread = np.sqrt(np.mean((sample_scores - center) ** 2))
                yield scored, divide_or_zero(self.words[scored] @ effects - center, spread)
            elif len(scored):
                yield scored, np.zeros((len(scored), len(model.totals)))
            trained = np.flatnonzero(self.folds == fold)
            model.add_examples(self.words[trained], self.compute_means(read_values, trained))


class _WordModel:
    """The effect of each word on the target's mean, shrunk by empirical Bayes.

    The prior is a scale mixture of normals whose proportions are estimated, so it suits both a few
    decisive words and many weak ones.
    """

    def __init__(self, word_count: int, output_count: int) -> None:
        self.example_count = 0
        self.totals, self._squares = np.zeros((2, output_count))
        self._word_counts = np.zeros(word_count)
        self._word_totals = np.zeros((word_count, output_count))
        self._proportions = np.ones(len(_PRIOR_VARIANCES))

    def add_examples(self, words: csr_array, values: Floats) -> None:
        self.example_count += len(values)
        self.totals += values.sum(axis=0)
        self._squares += np.square(values).sum(axis=0)
        self._word_counts += np.bincount(words.indices, minlength=words.shape[1])
        self._word_totals += words.T @ values

    def fit_effects(self) -> Floats:
        """Return the (word_count, output_count) posterior means, in standard deviations."""
        means = self.totals / self.example_count
        variances = (self._squares / self.example_count - means**2).round(12).clip(min=0)
        all_information = self._word_counts * (1 - self._word_counts / self.example_count)
        known = np.flatnonzero(all_information)
        information = all_information[known]
        deviations = self._word_totals[known] - np.outer(self._word_counts[known], means)
        deviations *= divide_or_zero(1.0, np.sqrt(variances))
        chi_squares = np.einsum("wc,wc->w", deviations, deviations) / information
        inflation = 1 + np.outer(_PRIOR_VARIANCES, information)
        log_likelihoods = -(
            np.count_nonzero(variances) * np.log(inflation) + chi_squares / inflation
        )
        likelihoods = np.exp((log_likelihoods - log_likelihoods.max(axis=0)) / 2)
        for _ in range(_EM_STEPS):
            posteriors = self._proportions[:, None] * likelihoods
            posteriors /= posteriors.sum(axis=0)
            # One pseudo-count keeps every component available to later folds.
            self._proportions = posteriors.sum(axis=1) + 1
        shrinkage = np.sum(posteriors * (1 - 1 / inflation), axis=0)
        effects = np.zeros_like(self._word_totals)
        effects[known] = deviations * (shrinkage / information)[:, None]
        return effects


def _split_by_model_words(
    examples: _Examples, read_data: ValueReader, read_model: ValueReader
) -> Array:
    """Return, by example, whether its words predict an output above `y`; or all False.

    The split is made only if the same score significantly predicts both the residual and the
    output. Scores fitted on the output alone would leak `y` from a model trained on these rows.
    """

    def read_residuals(rows: Ints) -> Floats:
        return read_model(rows) - read_data(rows)

    is_positive = np.zeros((len(examples.folds), read_data(np.arange(1)).shape[1]), dtype=bool)
    fold_covariances = []
    for indices, scores in examples.iterate_scores(read_residuals):
        is_positive[indices] = scores > 0
        centred = scores - scores.mean(axis=0)
        fold_covariances.append(
            [
                np.sum(centred * examples.compute_means(read_values, indices), axis=0)
                for read_values in (read_residuals, read_model)
            ]
        )
    covariances = np.round(fold_covariances, 9)
    z_scores = divide_or_zero(covariances.sum(axis=0), np.linalg.norm(covariances, axis=0))
    evidence = z_scores.min(axis=0)
    return np.asarray(is_positive[:, evidence.argmax()] & (evidence.max() >= _MIN_SPLIT_Z_SCORE))
