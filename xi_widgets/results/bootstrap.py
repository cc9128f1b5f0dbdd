"""The paper's bootstrap, with its bias correction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.stats.bootstrap import add_label_noise, resample_rows, resample_table
from xi_widgets.core.stats.bucket_bootstrap import resample_buckets
from xi_widgets.inputs.options import check_count
from xi_widgets.results.bucket_resampling import iterate_class_tables
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.sampling_models import create_sampling_model_builder
from xi_widgets.results.scores import compute_source_scores, get_cell_sizes, rank_features
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints
from xi_widgets.utils.progress import track_progress
lazy from xi_widgets.charts.display import Chart, mimebundle
lazy from xi_widgets.charts.uncertainty import build_bootstrap_chart

MAX_REPLICATE_VALUES = 50_000_000
# Rows × features. Above this, resampling rows takes seconds, and cells are large enough to resample
# from their moments.
_MAX_ROW_RESAMPLING_VALUES = 250_000


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """ξ on resampled rows, the cells held fixed. As a cell's last line it shows its chart.

    `Explanation.bootstrap` returns it. `estimates` holds the observed ξ, `replicates` the
    resampled ξ, and `corrected` is 2 · estimate − mean of the replicates (Borgonovo et al. 2023,
    Eq. 14, with its two terms in the right order).

    Examples
    --------
    >>> import numpy as np
    >>> import xi_widgets as xw
    >>> X = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> result = xw.explain(X, X[:, 0] > 0.5).bootstrap(500)
    >>> result.replicates.columns.tolist(), len(result.replicates)
    (['replicate', 'feature', 'source', 'xi'], 1000)
    >>> bool(result.corrected.loc["x1", "data"] < result.estimates.loc["x1", "data"])
    True
    """

    estimates: pd.DataFrame
    """By feature, best first: ξ of `data` and `model` on the rows as they are."""
    _values: Floats  # (sources, features, replicates)

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """A row for each replicate, feature and source, with its `xi`."""
        source_count, feature_count, replicate_count = self._values.shape
        feature = np.tile(
            np.arange(feature_count, dtype=np.int32).repeat(replicate_count), source_count
        )
        source = np.arange(source_count, dtype=np.int8).repeat(feature_count * replicate_count)
        columns = {
            "replicate": np.tile(
                np.arange(replicate_count, dtype=np.int32), source_count * feature_count
            ),
            "feature": pd.Categorical.from_codes(feature, self.estimates.index.rename(None)),
            "source": pd.Categorical.from_codes(source, self.estimates.columns),
            "xi": self._values.flatten(),
        }
        return pd.DataFrame(columns, copy=False)

    @property
    def corrected(self) -> pd.DataFrame:
        """By feature, 2 · estimate − (mean of the replicates), for `data` and `model`.

        This is Efron and Gong's correction. The paper's Eq. 14 prints it with the two terms
        swapped, which would double the bias.
        """
        return 2 * self.estimates - self._values.mean(axis=-1).T

    def chart(self) -> Chart:
        """A box plot of the leading features' replicates (the paper's Fig. 4).

        Returns
        -------
        Chart
            A plain Altair chart.
        """
        return build_bootstrap_chart(self._values, self.corrected)

    def __repr__(self) -> str:
        return f"Bias-corrected ξ from {self._values.shape[-1]:,} replicates\n{self.corrected}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return mimebundle(self.chart())


def run_bootstrap(
    context: AnalysisContext, n: int = 2500, features: Ints | None = None
) -> Bootstrap:
    """Return `n` bootstrap replicates of ξ, for `features` in order or all by rank."""
    feature_indices = rank_features(context) if features is None else np.asarray(features)
    _check_replicate_count(n, len(feature_indices) * len(context.sources))
    values = np.empty((len(context.sources), len(feature_indices), n))
    for source, replicates in zip(context.sources, values, strict=True):
        _fill_replicates(context, source, feature_indices, replicates)
        if context.get_null(source).label_noise is not None:
            _add_label_noise(context, source, feature_indices, replicates)
    estimates = {
        source: compute_source_scores(context, source).xi[feature_indices]
        for source in context.sources
    }
    return Bootstrap(
        pd.DataFrame(estimates, context.feature_names[feature_indices].rename("feature")), values
    )


def _fill_replicates(
    context: AnalysisContext, source: Source, features: Ints, replicates: Floats
) -> None:
    """Fill `replicates`, shape (len(features), n), by resampling rows, buckets or count tables."""
    backend, seed, n = context.backend, context.seed, replicates.shape[-1]
    row_values = context.get_null(source).row_values
    is_count_table = row_values.is_labels and row_values.weights is None
    value_count = backend.row_count * len(features) * max(1, row_values.class_count / 16)
    is_pending = np.ones(len(features), dtype=bool)
    if (
        not is_count_table
        and context.dependence.is_independent
        and backend.has_rows
        and not context.settings.given
        and value_count <= _MAX_ROW_RESAMPLING_VALUES
    ):
        is_pending = context.find_pooled_features()[features]
    if len(by_rows := np.flatnonzero(~is_pending)):
        codes = [backend.get_cell_codes(context.settings.k, f) for f in features[by_rows].tolist()]
        rng = np.random.default_rng(seed)
        replicates[by_rows] = resample_rows(row_values, codes, context.settings.separation, n, rng)
    if not is_pending.any():
        return
    indices = np.flatnonzero(is_pending)
    build_model = create_sampling_model_builder(context, source)
    bucket_tables = None
    if not context.dependence.is_independent:
        bucket_tables = iterate_class_tables(context, source, features.tolist())
    for index in track_progress(indices.tolist(), len(indices), "Resampling"):
        feature = int(features[index])
        if bucket_tables is not None and (table := next(bucket_tables)).is_complete:
            kind, separation = context.dependence.kind, context.settings.separation
            replicates[index] = resample_buckets(
                table, kind, separation, n, np.random.default_rng(seed)
            )
        else:
            rng = np.random.default_rng([seed, feature, context.sources.index(source)])
            replicates[index] = resample_table(build_model(feature), n, rng)


def _add_label_noise(
    context: AnalysisContext, source: Source, features: Ints, replicates: Floats
) -> None:
    """Put `replicates` of summed probabilities on the scale of the model's ξ, in place."""
    build_model, pooled = create_sampling_model_builder(context, source), context.pool_identifiers()
    sizes, xi = get_cell_sizes(pooled, source), compute_source_scores(context, source).xi
    noises = [stratum.get_null(source).build_label_noise() for stratum in pooled.get_strata()]
    for index, feature in track_progress(enumerate(features.tolist()), len(features), "Resampling"):
        model = build_model(feature)
        # A pool's ξ includes its label noise, and that of very many cells hardly varies.
        if model.is_pool is not None or model.cell_fraction < 1:
            replicates[index] += xi[feature] - model.compute_observed_xi()
            continue
        strata = [
            (s.select_feature(feature), noise) for s, noise in zip(sizes, noises, strict=True)
        ]
        rng = np.random.default_rng([context.seed, feature])
        replicates[index] = add_label_noise(replicates[index], model, strata, rng)


def _check_replicate_count(n: object, score_count: int) -> None:
    """Raise unless `n` is a valid count and `n * score_count` is within `MAX_REPLICATE_VALUES`."""
    replicate_count = check_count(n, "n", 2500)
    value_count = replicate_count * score_count
    if value_count > MAX_REPLICATE_VALUES:
        raise ValueError(
            f"n={replicate_count:,} replicates of {score_count:,} scores make {value_count:,} "
            f"values, and the limit is {MAX_REPLICATE_VALUES:,}. "
            f"Pass n={MAX_REPLICATE_VALUES // score_count} or less, or name fewer with features=."
        )
