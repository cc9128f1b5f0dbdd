"""Whether the data's scores are as close to the model's as they would be for a correct model."""

from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from math import ceil

import numpy as np
import pandas as pd

from xi_widgets.core.counting.memory_backend import MemoryBackend
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import get_probabilities
from xi_widgets.core.stats.agreement import (
    AgreementTest,
    compute_drawn_xi,
    draw_bucket_multipliers,
    draw_label_tables,
    extrapolate_label_tables,
    perturb_table,
    remove_total_noise,
    sample_normal_noise,
)
from xi_widgets.core.stats.representative_labels import compute_row_keys, select_evenly
from xi_widgets.core.stats.sampling_model import compute_batch_xi
from xi_widgets.results.bucket_resampling import iterate_class_tables
from xi_widgets.results.context import AnalysisContext, Stratum, cache_result
from xi_widgets.results.scores import get_cell_sizes, get_data_and_model_xi
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints
from xi_widgets.utils.cache import LRUCache
from xi_widgets.utils.progress import track_progress

_MAX_DRAWS = 128
_MIN_DRAWS = 40
# Entries of all drawn tables together: the target, and the most that are cached.
_TARGET_DRAWN_ENTRIES = 2_000_000
_MAX_CACHED_ENTRIES = 8_000_000
_BATCH_ENTRIES = 1 << 17
# Rows × features for which labels are drawn. Beyond it, a sample of rows is extrapolated.
_MAX_DRAWN_CODES = 250_000
_MIN_SAMPLE_ROWS = 1000
# With more features, they are assumed to be perfectly correlated, which is conservative.
_MAX_CORRELATED_FEATURES = 2000
# Relative error of the noise in the model's ξ, which extrapolated draws cannot reveal.
_APPROXIMATION_ERROR = 0.03

type _StratumTables = list[Floats]


def check_agreement(context: AnalysisContext) -> pd.Series:
    """Return the agreement test's `mad`, `mad_threshold` and `p_value` as a Series."""
    test = compute_agreement_test(context)
    values = {"mad": test.mad, "mad_threshold": test.mad_threshold, "p_value": test.p_value}
    return pd.Series(values, name="agreement")


def can_test_agreement(context: AnalysisContext) -> bool:
    """Return whether both sources are present, and the model has probabilities to draw from."""
    return (
        context.has_both_sources
        and context.targets.quantile is None
        and context.get_statistic(Source.MODEL) is get_probabilities
    )


@cache_result()
def compute_agreement_test(context: AnalysisContext) -> AgreementTest:
    """Compare the observed differences in ξ with those of labels drawn from the model."""
    data, model = get_data_and_model_xi(context)
    _require_probabilities(context)
    if context.dependence.is_independent:
        return AgreementTest.from_draws(
            data - model, _simulate_differences(context.pool_identifiers(), model)
        )
    return AgreementTest.from_draws(data - model, _resample_xi(context, data) - model)


def _simulate_differences(context: AnalysisContext, model: Floats) -> Floats:
    """Return (draws, features) differences between the ξ of drawn labels and the `model`'s."""
    all_classes = context.replace_settings(label=None)
    strata, draw_count = context.get_strata(), _choose_draw_count(all_classes)
    batches = _get_cached_tables(context, _draw_batches, draw_count)
    batch_count = ceil(draw_count / _choose_batch_size(all_classes))
    drawn = np.concatenate(
        [
            _compute_xi(context, strata, map(context.select_class, tables))
            for tables in track_progress(batches, batch_count, "Drawing labels")
        ]
    )
    if _get_sample_size(context) == context.row_count:
        return np.asarray(drawn - model)
    noise = model - _compute_xi(context, strata, (s.get_table(Source.MODEL)[None] for s in strata))
    differences = drawn - drawn.mean(axis=0)
    differences += np.sign(differences) * _APPROXIMATION_ERROR * np.abs(noise)
    if not _get_sample_size(context):
        differences = np.take_along_axis(differences, np.argsort(np.abs(differences), axis=0), 0)
    return np.asarray(differences)


def _resample_xi(context: AnalysisContext, data: Floats) -> Floats:
    """Return (draws, features) ξ of dependent rows, by a wild bootstrap of the buckets' residuals.

    A feature keeps its observed ξ, `data`, if its cells cannot be told apart from the buckets.
    """
    rng = np.random.default_rng(context.seed)
    draw_count = _choose_draw_count(context)
    multipliers = draw_bucket_multipliers(context.dependence.kind, draw_count, rng)
    drawn = np.tile(data, (draw_count, 1))
    tables = _get_cached_tables(
        context, _iterate_bucket_residuals, context.dependence.kind.bucket_count
    )
    for feature, offsets, table, residuals in tables:
        perturbed = perturb_table(
            context.select_class(table), context.select_class(residuals), multipliers
        )
        drawn[:, feature] = compute_batch_xi(perturbed, offsets, context.settings.separation)
    return drawn


def _iterate_bucket_residuals(
    context: AnalysisContext,
) -> Iterator[tuple[int, Ints, Floats, Floats]]:
    """Yield a feature, its strata's offsets, the model's table, and the residuals by bucket."""
    features = range(len(context.feature_names))
    tables = (iterate_class_tables(context, source, features) for source in Source)
    for feature, data, model in zip(features, *tables, strict=True):
        is_replicated = np.count_nonzero(data.sums.any(axis=2)) > len(data.sums)
        if data.is_complete and is_replicated:
            yield feature, data.get_offsets(1), model.sums.sum(axis=1), data.sums - model.sums


def _require_probabilities(context: AnalysisContext) -> None:
    if (quantile := context.targets.quantile) is not None:
        raise ValueError(
            f"check_agreement() does not apply to a model of quantile {quantile:g}, whose scores "
            "differ from the data's even if it is correct. Call findings(), which uses its "
            "pinball loss."
        )
    if context.targets.proba is None:
        raise ValueError(
            "check_agreement() draws labels from the model's probabilities, but the model gave "
            "only labels. Pass a model with predict_proba, or probabilities as predictions."
        )
    if not can_test_agreement(context):
        raise ValueError(
            "check_agreement() needs output='proba'; got output='label', under which even a "
            "correct model scores above the data. Call e.at(output='proba').check_agreement()."
        )


def _compute_xi(
    context: AnalysisContext, strata: list[Stratum], tables: Iterable[Floats]
) -> Floats:
    """Return the (draws, features) ξ of each stratum's (draws, cells, classes) `tables`."""
    separation = context.settings.separation
    terms = (
        stratum.share * compute_drawn_xi(table, stratum.offsets, separation, stratum.is_pool)
        for stratum, table in zip(strata, tables, strict=True)
    )
    return np.asarray(sum(terms))


def _count_entries(context: AnalysisContext) -> int:
    """Return the number of entries in the model's count tables, over all strata."""
    strata = context.pool_identifiers().get_strata()
    return sum(len(s.row_counts) * len(s.get_null(Source.MODEL).totals) for s in strata)


def _choose_draw_count(context: AnalysisContext) -> int:
    return min(max(_TARGET_DRAWN_ENTRIES // _count_entries(context), _MIN_DRAWS), _MAX_DRAWS)


def _choose_batch_size(context: AnalysisContext) -> int:
    """Return the number of draws that are scored together."""
    return max(_BATCH_ENTRIES * len(context.get_strata()) // _count_entries(context), 1)


def _get_sample_size(context: AnalysisContext) -> int:
    """Return the number of rows whose labels are drawn; 0 if their cells are not available."""
    feature_count = len(context.feature_names)
    if feature_count > _MAX_CORRELATED_FEATURES or (
        context.settings.given and not context.backend.has_rows
    ):
        return 0
    available_count = context.backend.get_row_sample(context.settings.k).targets.row_count
    return min(available_count, max(_MAX_DRAWN_CODES // feature_count, _MIN_SAMPLE_ROWS))


def _get_cached_tables[T](
    context: AnalysisContext, iterate: Callable[[AnalysisContext], Iterator[T]], table_count: int
) -> Iterable[T]:
    """Return `iterate` over all classes, which yields the equivalent of `table_count` tables.

    The result for the latest K is cached, if it is small, for other separations and classes.
    """
    context = context.replace_settings(label=None)
    if _count_entries(context) * table_count > _MAX_CACHED_ENTRIES:
        return iterate(context)
    cache = context.get_cached("agreement_tables", lambda: LRUCache(1), depends_on=())
    key = context.settings.k, context.settings.given
    return cache.get_or_compute(key, lambda: list(iterate(context)))


def _draw_batches(context: AnalysisContext) -> Iterator[_StratumTables]:
    """Yield every stratum's (draws, cells, classes) tables, stored class by class for speed."""
    for batch in batched(_draw_tables(context), _choose_batch_size(context), strict=False):
        yield [np.asfortranarray(tables) for tables in zip(*batch, strict=True)]


def _draw_tables(context: AnalysisContext) -> Iterator[_StratumTables]:
    """Yield each draw's table in every stratum."""
    rng, draw_count = np.random.default_rng(context.seed), _choose_draw_count(context)
    strata, sample_size = context.get_strata(), _get_sample_size(context)
    bounds = np.cumsum([len(stratum.row_counts) for stratum in strata])
    if sample_size == context.row_count:
        proba, codes = _select_sample(context, sample_size)
        for drawn in draw_label_tables(proba, codes, bounds[-1], draw_count, rng):
            yield np.split(drawn, bounds[:-1])
        return
    tables = [stratum.get_table(Source.MODEL) for stratum in strata]
    table, variances = np.concatenate(tables), _estimate_variances(context)
    draws: Iterable[Floats] = (
        extrapolate_label_tables(
            table, variances, *_select_sample(context, sample_size), draw_count, rng
        )
        if sample_size
        else (table + sample_normal_noise(table, variances, rng) for _ in range(draw_count))
    )
    for drawn in draws:
        parts = zip(np.split(drawn, bounds[:-1]), tables, strata, strict=True)
        yield [
            _clip_table(remove_total_noise(part, mean, s.offsets), mean) for part, mean, s in parts
        ]


def _clip_table(drawn: Floats, mean: Floats) -> Floats:
    """Return `drawn`, made positive where `mean` is positive and 0 elsewhere.

    This keeps every class of `mean` present, so that ζ is finite for any feature's totals.
    """
    return np.maximum(drawn, 1e-9 * mean) * (mean > 0)


def _estimate_variances(context: AnalysisContext) -> Floats:
    """Return the variance of each entry of the strata's concatenated tables."""
    variances = []
    for stratum, sizes in zip(
        context.get_strata(), get_cell_sizes(context, Source.MODEL), strict=True
    ):
        table, noise = stratum.get_table(Source.MODEL), stratum.get_null(Source.MODEL).label_noise
        variances.append(0 * table if noise is None else noise.estimate_variances(table, sizes))
    return np.concatenate(variances)


def _select_sample(context: AnalysisContext, sample_size: int) -> tuple[RowValues, Ints]:
    """Return sampled rows' probabilities, and their (features, rows) cells among all strata's."""
    k, given = context.settings.k, context.settings.given
    sample, offsets = context.backend.get_row_sample(k), context.cells.offsets
    proba = get_probabilities(sample.targets)
    keys = compute_row_keys(proba)
    rows = np.argsort(keys)[select_evenly(len(keys), sample_size)]
    codes = np.array([sample.get_codes(f)[rows] + start for f, start in enumerate(offsets[:-1])])
    if given:
        backend = context.backend
        assert isinstance(backend, MemoryBackend)
        stratum_codes = np.empty(len(keys), dtype=np.int64)
        for index, stratum_rows in enumerate(backend.get_stratum_rows(k, given)):
            stratum_codes[stratum_rows] = index
        occupied = [s.cell_indices + i * offsets[-1] for i, s in enumerate(context.get_strata())]
        codes = np.searchsorted(np.concatenate(occupied), codes + stratum_codes[rows] * offsets[-1])
    # Ordering rows with equal probabilities by their cells makes the draws independent of order.
    order = np.arange(len(rows)) if np.diff(keys[rows]).all() else np.lexsort((*codes, keys[rows]))
    return proba.take_rows(rows[order]), codes.take(order, axis=1)
