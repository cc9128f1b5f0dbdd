"""`explain` and the `Explanation` that it returns."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
lazy import altair as alt

from xi_widgets.dask_backend.graphs import is_dask
from xi_widgets.inputs.groups import check_groups
from xi_widgets.inputs.options import check_k, check_seed
from xi_widgets.inputs.prepare import prepare_inputs
from xi_widgets.inputs.tables.names import get_column_indices
from xi_widgets.results import scores
from xi_widgets.results.context import UNCHANGED, AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.results.profile import compute_profile
from xi_widgets.results.report.heading import Heading
from xi_widgets.results.text import format_ranking
from xi_widgets.utils.arrays import Ints
lazy from xi_widgets.dask_backend.backend import create_rows_error
lazy from xi_widgets.dask_backend.prepare import prepare_dask
lazy from xi_widgets.results.agreement import check_agreement
lazy from xi_widgets.results.associations import build_association_frame
lazy from xi_widgets.results.bootstrap import Bootstrap, run_bootstrap
lazy from xi_widgets.results.chart_data.ranking import build_explanation_chart
lazy from xi_widgets.results.comparison import Comparison, compare_contexts, compare_subgroups
lazy from xi_widgets.results.curves import compute_k_curve, compute_n_curve
lazy from xi_widgets.results.drift.reference import attach_reference, get_drift_analysis
lazy from xi_widgets.results.drift.result import Drift
lazy from xi_widgets.results.feature_selection import build_selection_frame
lazy from xi_widgets.results.findings import build_findings_frame
lazy from xi_widgets.results.intervals import build_intervals_frame
lazy from xi_widgets.results.metrics import build_metrics_frame
lazy from xi_widgets.results.pair_profile import compute_pair_profile
lazy from xi_widgets.results.pairs import compute_joint_scores, search_pairs
lazy from xi_widgets.results.prefetch import create_prefetch_plan
lazy from xi_widgets.results.significance import build_significance_frame
lazy from xi_widgets.results.slices.model import find_slices
lazy from xi_widgets.results.slices.result import Slices, drop_search_cells
lazy from xi_widgets.results.words import create_word_context
lazy from xi_widgets.widgets.explorer import Explorer
lazy from xi_widgets.widgets.export import write_html

type SeparationLike = str | Callable[..., Any] | None
type Output = Literal["proba", "label"] | None
type Features = Hashable | Iterable[Hashable] | None


def explain(
    X: Any,
    y: Any = None,
    model: Any = None,
    *,
    predictions: Any = None,
    link: Literal["logit", "score"] | None = None,
    k: int = 10,
    separation: SeparationLike = None,
    label: Hashable | None = None,
    output: Output = None,
    categorical: Iterable[Hashable] = (),
    feature_groups: Mapping[Hashable, Iterable[Hashable]] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    assume_independent: bool = False,
    reference: Any = None,
    y_reference: Any = None,
    feature_names: Sequence[Hashable] | None = None,
    task: Literal["classification", "regression"] | None = None,
    rng: int | np.random.Generator | None = 0,
) -> Explanation:
    """Score how much each feature matters to the target, and to a model's predictions.

    Each feature is cut into K cells. With p the overall class distribution and q_k that of
    cell k,

        ξ = Σ_k (N_k / N) · ζ(p, q_k)

    (Borgonovo, Ghidini, Hahn and Plischke 2023, Eq. 12). No row is perturbed, and the model is
    asked about the given rows once. At least one of `y`, `model` and `predictions` is needed.

    Parameters
    ----------
    X
        A pandas, polars, pyarrow or Dask table, a numpy or Dask array, a scipy sparse matrix,
        or a stack of images. It needs no encoding or cleaning.
    y
        The target's values, or the name of a column of X, which is then no feature.
    model
        A fitted estimator, a pipeline, a PyTorch module, a Keras model or a function.
    predictions
        Stands in for `model`: labels, numbers or probabilities. Probabilities are a DataFrame
        with the classes as columns, an array with a column per sorted class, or, for two
        classes, the second's alone.
    link
        "logit": the outputs are logits, one per class or, for two classes, the second's log-odds.
        Outputs that can only be logits are read so by default. "score": they are one monotone
        risk score for two classes, which is calibrated on these rows.
    k
        The number of cells per numeric feature.
    separation
        ζ: "l1" (the default for classes), "l2", "kuiper", "kl", "hellinger", "cvm" (the default
        for a numeric target, and only for it), or a function `f(p, q)` that reduces the last
        axis.
    label
        Score this class against the rest.
    output
        Count the model's probabilities ("proba", the default wherever there are any) or its
        predicted labels ("label"), which carry no noise and so score higher.
    categorical
        Numeric columns that get one cell per value.
    feature_groups
        `{"name": columns}` replaces those columns by their joint feature.
    sample_weight
        One weight per row, or a column's name. ξ is that of repeating each row by its weight.
    groups
        Each row's cluster ID, such as a customer, or the name of a column or index level. Chance,
        tests and intervals then allow for correlation within clusters. A row whose ID is missing
        is a cluster of its own.
    time
        Each row's time, or the name of a column or index level: numbers, dates or ISO 8601 text.
        Chance, tests and intervals then allow for serial correlation.
    assume_independent
        Without `groups` or `time`, clusters, copied rows and a time order are recognised from the
        data. True skips that.
    reference, y_reference
        Rows to compare X with, such as the training rows, and their target. They add
        `detect_drift`, the Drift tab and the findings `drift` and `overlap`. Arguments that name
        a column, such as `y`, apply to the reference too if it has that column. The reference and
        the model are copied now and evaluated on first use; a model that contains your own
        functions or classes predicts at once.
    feature_names
        Names for an array's columns.
    task
        Overrides the task that the model declares or the target suggests.
    rng
        The seed of everything that is simulated.

    Returns
    -------
    Explanation
        As a cell's last line, it shows the explorer.

    Examples
    --------
    >>> import numpy as np
    >>> import xi_widgets as xw
    >>> X = np.random.default_rng(0).uniform(size=(100_000, 3))
    >>> e = xw.explain(X, X[:, 0] + 0.5 * X[:, 1] > 0.75)
    >>> e.scores()["data_excess"].round(1).abs().to_dict()
    {'x0': 0.7, 'x1': 0.2, 'x2': 0.0}
    """
    seed, k = check_seed(rng), check_k(k)
    if reference is None and y_reference is not None:
        raise ValueError("y_reference was given without reference. Pass its rows as reference.")
    arguments: dict[str, Any] = {
        "predictions": predictions,
        "link": link,
        "categorical": categorical,
        "sample_weight": sample_weight,
        "groups": groups,
        "time": time,
        "assume_independent": assume_independent,
        "feature_names": feature_names,
        "task": task,
    }
    if is_dask(X):
        if feature_groups:
            raise create_rows_error("feature_groups")
        dataset = Dataset.from_backend(*prepare_dask(X, y, model, seed=seed, **arguments), seed)
    else:
        inputs = prepare_inputs(X, y, model, k=1 if feature_groups else k, **arguments)
        dataset = Dataset.from_inputs(inputs, seed, check_groups(feature_groups, inputs.table))
    if reference is not None:
        dataset = attach_reference(dataset, reference, y_reference, X, model, arguments | {"y": y})
    context = AnalysisContext.from_arguments(dataset, k, separation, label, output)
    dataset.backend.prefetch(k, lambda: create_prefetch_plan(context))
    return Explanation(context)


def compare(explanations: Mapping[Hashable, Explanation]) -> Comparison:
    """Compare splits or models by their shares (excess ÷ ceiling), largest differences first.

    Parameters
    ----------
    explanations
        Results of `explain`, by the name to show for each.

    Returns
    -------
    Comparison
        Its `scores()` is indexed by (name, feature).

    Notes
    -----
    The explanations may differ in features, sources, K, class and `given`, but must have the same
    separation and share a feature. Differences between shares are not tested.

    Examples
    --------
    >>> import numpy as np
    >>> import xi_widgets as xw
    >>> X = np.random.default_rng(0).uniform(size=(1000, 2))
    >>> both = {"old": xw.explain(X, X[:, 0] > 0.5), "new": xw.explain(X, X[:, 1] > 0.5)}
    >>> bool(xw.compare(both).scores().loc[("new", "x1"), "data_share"] > 0.8)
    True
    """
    if not isinstance(explanations, Mapping) or not all(
        isinstance(e, Explanation) for e in explanations.values()
    ):
        raise TypeError(
            "explanations must map names to results of explain(), as in "
            "compare({'train': e1, 'test': e2})."
        )
    return compare_contexts({name: e._context for name, e in explanations.items()})


class Explanation:
    """The immutable result of `explain`: later changes to the data or model do not affect it.

    Examples
    --------
    >>> import pandas as pd
    >>> import xi_widgets as xw
    >>> table = pd.DataFrame({"sky": ["blue", "grey"] * 50, "rain": ["no", "yes"] * 50})
    >>> e = xw.explain(table, "rain")
    >>> e.scores()[["data", "kind", "cells"]]
             data         kind  cells
    feature
    sky       1.0  categorical      2
    >>> float(e.at(separation="l2").scores().loc["sky", "data"])
    0.5
    """

    __slots__ = ("_context",)

    def __init__(self, context: AnalysisContext) -> None:
        self._context = context

    @property
    def k(self) -> int:
        """The number of cells per numeric feature."""
        return self._context.settings.k

    @property
    def separation(self) -> str | Callable[..., Any]:
        """The separation's name, or the function that was passed."""
        return self._context.settings.separation.function or self._context.settings.separation.name

    @property
    def label(self) -> Hashable | None:
        """The class that is scored against the rest, or None for all classes."""
        label = self._context.settings.label
        return None if label is None else self._context.classes[label]

    @property
    def output(self) -> str:
        """What is counted of the model: "proba" or "label"."""
        return self._context.settings.output

    @property
    def given(self) -> tuple[Hashable, ...]:
        """The features that are held fixed."""
        return tuple(self._context.feature_names[list(self._context.settings.given)])

    def at(
        self,
        *,
        k: int | UNCHANGED = UNCHANGED,
        separation: SeparationLike | UNCHANGED = UNCHANGED,
        label: Hashable | UNCHANGED | None = UNCHANGED,
        output: Output | UNCHANGED = UNCHANGED,
        given: Features | UNCHANGED = UNCHANGED,
    ) -> Explanation:
        """Return the explanation at other settings, without calling the model again.

        Settings that are not passed keep their values.

        Parameters
        ----------
        k, separation, label, output
            As in `explain`. `label=None` scores all classes.
        given
            A feature or list of features to condition on, or None. ξ and chance are then
            computed within the strata of these features, so that their proxies score low.

        Returns
        -------
        Explanation
            Shares the prepared data and the cache with this one.

        Notes
        -----
        The strata of one given feature are its values if it is categorical or has at most 100, and
        otherwise max(K, ⌈N^⅓⌉) equally full ranges. Those of several are their joint cells. Ranges
        hold a feature only roughly fixed, so a close proxy can keep a small score. Permutations
        stay within strata, and the time grows with their number.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> e.at(k=4).k
        4
        """
        return Explanation(
            self._context.apply_arguments(
                k=k, separation=separation, label=label, output=output, given=given
            )
        )

    def scores(self) -> pd.DataFrame:
        """Return each feature's ξ, with its chance level.

        ξ = Σ_k (N_k / N) · ζ(p, q_k) (Borgonovo et al. 2023, Eq. 12).

        Returns
        -------
        DataFrame
            By feature, in descending order of excess (the data's, if present). `data` is ξ,
            `data_chance` its mean over permutations of the target, `data_excess` their
            difference, and `data_share` the excess divided by the ξ of a feature that determines
            the class. The same four follow for `model`, then `kind` and `cells`. An absent
            source has no columns.

        Notes
        -----
        With probabilities, `model` is the mean ξ of labels drawn from them, and `model_chance` is
        the chance of labels with the model's class totals. The mean is computed from the count
        tables and the label variance Σ w² p (1 − p); multi-class Kuiper and custom separations use
        64 fixed draws per cell. The tests hold it within 7% of real draws. Hellinger runs about 15%
        high under very uneven weights, and a custom separation that is sensitive to empty classes
        can be 25% off in small cells. `model_p` and the intervals describe the probabilities
        without this noise.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> e.scores().index[0]
        'x0'
        """
        return scores.build_scores_frame(self._context)

    def agreement(self) -> pd.Series:
        """Measure how closely the model's ξ follows the data's. Requires both sources.

        Returns
        -------
        Series
            `mad` is `distance(1)`, `rmse` is `distance(2)`, and `spearman` is the rank
            correlation over the features.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> float(e.agreement()["mad"])
        0.0
        """
        return scores.compute_agreement(self._context)

    def check_agreement(self) -> pd.Series:
        """Test whether the model's ξ is as close to the data's as a correct model's would be.

        Labels are drawn from the model's probabilities and scored like the data. All features
        share each draw, so the test allows for correlation between their scores. It follows the
        current K, separation, class and `given`, and the dependence between rows.

        Returns
        -------
        Series
            `mad` is the mean over features of |data − model|, as in `agreement`. `mad_threshold`
            is the 95th percentile of `mad` if the probabilities were true: the δ that Borgonovo
            et al. (2023) leave open. `p_value` is the probability of a `mad` at least as large.

        Raises
        ------
        ValueError
            If there is no `y`, if the model has no probabilities or predicts a quantile or the
            median, or if `output` is "label".

        See Also
        --------
        significance : `gap_p` tests the model's residuals feature by feature.

        Notes
        -----
        Use held-out rows. A model that passes can still be wrong in ways that change no feature's
        ξ, and on many rows even a small error is significant.

        A gamma distribution is fitted to the `mad` of 40 to 128 draws. Large tables draw the labels
        of a sample of rows. Over 2,000 features, or with `given` on Dask, the noise is normal and
        perfectly correlated, which rejects less often. Dependent rows use a wild bootstrap of the
        residuals, whose threshold also grows with the model's error.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> rng = np.random.default_rng(0)
        >>> X = rng.uniform(size=(2000, 2))
        >>> y = rng.random(2000) < X[:, 0]
        >>> bool(xw.explain(X, y, predictions=X[:, 0]).check_agreement()["p_value"] < 0.05)
        False
        >>> bool(xw.explain(X, y, predictions=X[:, 1]).check_agreement()["p_value"] < 0.05)
        True
        """
        return check_agreement(self._context)

    def distance(self, p: float) -> float:
        """Return (mean over features of |data − model|^p)^(1/p) (Borgonovo et al. 2023, Eq. 17).

        Parameters
        ----------
        p
            The order, above 0. Infinity gives the largest difference.

        Returns
        -------
        float
            The distance, in the unit of ξ.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> e.distance(2)
        0.0
        """
        return scores.compute_distance(self._context, p)

    def profile(self, feature: Hashable, second: Hashable | None = None) -> ChartedFrame:
        """Return the distribution of the target in each cell of a feature.

        Parameters
        ----------
        feature
            The feature's name.
        second
            Another feature's name, to profile the joint cells of both.

        Returns
        -------
        ChartedFrame
            By cell: `low`, `high`, `rows`, and each source's class distribution in columns such
            as `"data: yes"` (for a numeric target, `"data: mean"` and quantiles such as
            `"data: q50"`; the model's are those of its predictions). `data_part` and `model_part`
            are the cell's fraction of ξ. With `second`, one row per joint cell. Free text has a row
            for each of its most telling words, with `rows` and the distributions; or, if no word is
            significant, for each cell.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> int(e.profile("x0")["rows"].sum())
        200
        """
        dataset = self._context.dataset
        if second is None:
            return compute_profile(self._context, dataset.get_feature_index(feature))
        return compute_pair_profile(
            self._context,
            dataset.get_feature_index(feature),
            dataset.get_feature_index(second, "second"),
        )

    def k_curve(self, features: Features = None) -> ChartedFrame:
        """Return ξ and chance as functions of K (Borgonovo et al. 2023, Fig. 1b).

        Parameters
        ----------
        features
            The features to include, by name. By default, all, or the leading 12 of more than 30.

        Returns
        -------
        ChartedFrame
            `feature`, `source`, `k`, `xi`, `chance`, `excess`, and `low` and `high`, which are
            ξ ± 1.96 standard errors. `plateau` marks the run of K with near-maximal excess.

        Notes
        -----
        The plateau is the longest run of K whose excess is within 10% and one standard error of the
        best. A feature whose best excess is under three standard errors has none. Unlike an
        interval, the band keeps the estimate's bias.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> int(e.k_curve("x0")["k"].min())
        2
        """
        return compute_k_curve(self._context, self._get_feature_indices(features))

    def n_curve(self, features: Features = None) -> ChartedFrame:
        """Return ξ and chance as functions of the row count (Borgonovo et al. 2023, Fig. 1a).

        Parameters
        ----------
        features
            The features to include, by name. By default, all, or the leading 12 of more than 30.

        Returns
        -------
        ChartedFrame
            `feature`, `source`, `n`, `xi`, `chance`, `excess`, and `low` and `high`, which are
            ξ ± 1.96 standard errors.

        Notes
        -----
        Each of ten row counts, from 30 up, is the mean of up to five disjoint random subsets, each
        binned separately. The rows must be in memory.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> int(e.n_curve("x0")["n"].max())
        200
        """
        return compute_n_curve(self._context, self._get_feature_indices(features))

    def significance(self) -> ChartedFrame:
        """Test each feature for dependence with the target, the predictions and the residuals.

        The tests follow the declared or recognised dependence between rows.

        Returns
        -------
        ChartedFrame
            By feature. `data_p` and `model_p` are permutation p-values. `gap_p` tests whether the
            mean residual differs between cells (Cochran's Q), and is NaN for a classifier without
            probabilities. Each `_q` column is the Benjamini–Hochberg adjustment.

        Notes
        -----
        The statistic is the same for every separation: the sum over cells of the row count times
        the squared mean of the standardised outcome, which is Pearson's χ² for unweighted labels. A
        numeric target is tested on the linear, quadratic and cubic trend of its rank. No
        permutation is drawn: the tail is a gamma distribution with their exact mean, variance and
        skewness. It is conservative for sparse tables. A constant or a text ID has p = 1.

        `gap_p` compares Q = Σ_k (m_k − m)² / v_k with χ², where m_k is a cell's mean residual and m
        the precision-weighted mean. The variance v_k is half the cell's own and half what the
        probabilities imply, since a cell that lacks a rare class underestimates it. Cells under ten
        rows are pooled, extreme values are clipped, and classes are combined by Simes's rule. For a
        quantile model, the residual is whether the target exceeds the prediction. `gap_p` ignores
        `given` and, unlike the findings, does not recalibrate the model.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> bool(e.significance().loc["x0", "data_q"] < 0.01)
        True
        """
        return build_significance_frame(self._context)

    def intervals(self, level: float = 0.95, features: Features = None) -> ChartedFrame:
        """Return confidence intervals for the cells' true ξ (Borgonovo et al. 2023, Eq. 10).

        They invert a test along the path from the independence table to the observed table.

        Parameters
        ----------
        level
            The confidence level, between 0 and 1.
        features
            The names of the features to include. By default, all, in ranking order.

        Returns
        -------
        ChartedFrame
            By feature: `data_low`, `data_high`, `model_low` and `model_high`.

        Notes
        -----
        The estimate is biased upward, so it can lie above its interval. The lower limit is above 0
        only if p ≤ (1 − `level`) / 2. A feature with over 2,000 cells, or over 60,000 cells ×
        classes, gets a wider bound instead: from its excess to its ξ, plus the sampling error. The
        time is linear in the features, and much longer with a custom separation.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> bool(e.intervals().loc["x0", "data_low"] > 0)
        True
        """
        return build_intervals_frame(self._context, level, self._get_feature_indices(features))

    def bootstrap(self, n: int = 2500, features: Features = None) -> Bootstrap:
        """Resample ξ with the cells held fixed, and correct its bias.

        Parameters
        ----------
        n
            The number of replicates.
        features
            The names of the features to include. By default, all, in ranking order.

        Returns
        -------
        Bootstrap
            The `replicates`, and `corrected` = 2 · estimate − mean of the replicates.

        Notes
        -----
        The correction removes only part of a weak feature's bias, so rank by excess and take limits
        from `intervals`. Features and sources are resampled separately, so their replicates are not
        paired. Replicates × features × sources may be at most 50 million.

        Unweighted labels are resampled as Poisson counts. Probabilities and weights are resampled
        by row up to 250,000 rows × features, and otherwise from each cell's moments. Over 2,048
        cells × classes, at least 64 tables are resampled and the other replicates are normal.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> e.bootstrap(50).corrected.shape
        (2, 2)
        """
        return run_bootstrap(self._context, n, self._get_feature_indices(features))

    def compute_metrics(self, by: Any = None, threshold: float | None = None) -> ChartedFrame:
        """Measure the model's performance, with 95% intervals. Requires `y` and a model.

        The metrics are `accuracy`, `balanced_accuracy` and `error_rate`; with probabilities,
        `roc_auc`, `log_loss` and `brier`; and for the class `label`, or else the second of two,
        `precision`, `recall`, `false_positive_rate` and `selection_rate`. For a numeric target
        they are `mae`, `rmse`, `r2` and `bias`, the mean of prediction minus target. A model of a
        quantile or of the median also has `pinball_loss`, and that quantile as its baseline.

        Parameters
        ----------
        by
            A feature's name, a list of names for their intersections, or one value per row.
        threshold
            For two classes, predict the positive class where its probability is at least this.
            By default, the model's own predicted labels are used. For a score, this is the
            calibrated probability, and `log_loss` and `brier` are omitted.

        Returns
        -------
        ChartedFrame
            By metric: `value`, `low`, `high`, and `baseline`, the best constant prediction's.
            With `by`, by (group, metric): `value`, `low`, `high`, the group's `row_count`, and
            against all other rows `difference`, `difference_low`, `difference_high` and
            `q_value`, which allows for every test in the table (Benjamini–Hochberg).
            An undefined metric, such as the recall of a group without positives, is NaN.

        Notes
        -----
        The values equal scikit-learn's. Without a positive class, `roc_auc` is the mean over
        classes. In `by`, a numeric column of over 20 values is cut into four ranges, missing values
        form a group, and past 100 groups the smallest are pooled. `q_value` is NaN where no test is
        possible, as for one row or one cluster.

        Variances come from the delta method (DeLong's for `roc_auc`) or, if larger, from a
        jackknife over clusters or time blocks. Proportions and `roc_auc` get Clopper–Pearson
        intervals at the effective sample size. Losses get Student's t on the logarithm, and `bias`
        Student's t, both corrected for skewness. `q_value` is from a t-test with the larger of the
        separate and pooled variances.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.linspace(0, 1, 200)[:, None]
        >>> e = xw.explain(X, X[:, 0] > 0.8, predictions=X[:, 0])
        >>> e.compute_metrics().loc["accuracy", ["value", "baseline"]].to_dict()
        {'value': 0.7, 'baseline': 0.8}
        >>> float(e.compute_metrics(threshold=0.8).loc["accuracy", "value"])
        1.0
        """
        return build_metrics_frame(self._context, by, threshold)

    def find_slices(
        self, metric: str | None = None, max_depth: int = 2, threshold: float | None = None
    ) -> Slices:
        """Find the segments in which the model does worst, as rules. Requires `y` and a model.

        Each p-value allows for the whole search, so no rows need to be held out for it.

        Parameters
        ----------
        metric
            Any metric of `compute_metrics` but `balanced_accuracy`, `roc_auc` and `r2`, which are
            not means over rows. By default `error_rate`, or `mae` for a numeric target, or
            `pinball_loss` for a model of a quantile.
        max_depth
            The most features in a rule: 1, 2 or 3.
        threshold
            As in `compute_metrics`.

        Returns
        -------
        Slices
            Up to ten slices with p below 0.05, worst first. `selection_rate` and `bias` give up
            to ten in each direction.

        Notes
        -----
        Every run of deciles or categories is scored, for each feature and pair. The best rules'
        bounds are refined to percentiles, and a third condition is added greedily. `p_value` is a
        saddlepoint approximation on the loss, with its outer 2.5% clipped, under a weighted
        Bonferroni correction that favours short rules. On dependent rows, a slice must also hold
        across clusters or time blocks. One that a stronger slice explains is dropped.

        A slice needs 10 rows. The search covers the 64 features along which the loss varies most,
        and the 200 largest categories of each. `value` is measured on the rows that selected the
        slice, so it overstates a barely significant one. For a regressor, `expected` is the loss of
        rows with similar predictions. A classifier without probabilities has no `expected` or
        `cause`.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> rng = np.random.default_rng(0)
        >>> X = {"age": rng.integers(18, 80, 2000), "plan": rng.choice(["basic", "pro"], 2000)}
        >>> y = (X["age"] > 60) & (X["plan"] == "basic")
        >>> slices = xw.explain(X, y, predictions=np.full(2000, 0.1)).find_slices()
        >>> slices.table[["rule", "value", "cause"]]
                                 rule  value        cause
        0  age ≥ 61 and plan is basic    1.0  model_error
        """
        return drop_search_cells(find_slices(self._context, metric, max_depth, threshold))

    def detect_drift(self) -> Drift:
        """Compare these rows with the `reference` that was passed to `explain`, at the current K.

        Returns
        -------
        Drift
            As from `xi_widgets.detect_drift`, with these rows as the current table.

        Raises
        ------
        ValueError
            If there is no reference, or if it cannot be compared with these rows.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> old, new = np.random.default_rng(0).normal(size=(2, 5000, 2))
        >>> e = xw.explain(new + [0, 1], new[:, 0] > 0, reference=old)
        >>> e.detect_drift().table["drifted"].to_dict()
        {'x1': True, 'x0': False}
        """
        return Drift(get_drift_analysis(self._context))

    def findings(self) -> pd.DataFrame:
        """Return the problems detected in the data and the model.

        Returns
        -------
        DataFrame
            `kind`, `feature` and `message`, most urgent first.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> e.findings().columns.tolist()
        ['kind', 'feature', 'message']
        """
        return build_findings_frame(self._context)

    def joint(self, *features: Hashable) -> pd.Series:
        """Score the joint cells of several features.

        Parameters
        ----------
        *features
            The features' names.

        Returns
        -------
        Series
            The fields of a row of `scores()`.

        Notes
        -----
        K is lowered for all the features, down to 2, while the occupied cells would hold under 20
        rows on average.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> e.joint("x0", "x1").name
        'x0 × x1'
        """
        return compute_joint_scores(
            self._context, [self._context.dataset.get_feature_index(name) for name in features]
        )

    def pairs(self, among: Features = None) -> ChartedFrame:
        """Rank feature pairs by gain: the joint excess minus the larger single excess.

        Parameters
        ----------
        among
            The features to pair. By default, as many leading features as take a few seconds.

        Returns
        -------
        ChartedFrame
            `first`, `second`, `gain`, `gain_q` (the q-value of the gain), `interaction`,
            `interaction_q` and the columns of `scores()`, by descending gain. `interaction` is the
            share of the target's variance (for classes, deviance) that the pair explains beyond
            an additive model; it and its q-value are NaN except among the 16 features of the
            leading pairs. `attrs["searched"]` lists the paired features.

        Notes
        -----
        `gain_q` tests the weaker feature by permutations within the cells of the better one, and
        counts the pairs that were not searched as tests too. At 20,000 rows and two classes, the
        default covers about 400 features; with probabilities, many classes, `given` or dependent
        rows, fewer. An XOR outside them is missed. `among` may give up to 2,000,000 pairs.

        A pair interacts if one feature's effect depends on the other: in log-odds for classes, and
        on the target's scale for numbers. Each pair gets a score test against one additive model of
        the leading and given features. `interaction` is the share of the variance or deviance that
        it adds; below 0.2%, `interaction_q` is 1. Only pairs among the 16 features of the leading
        pairs are tested, on at most 20,000 rows and ten pairs of classes; the others get NaN. A
        rule such as "a and b" without exceptions is additive in log-odds, and is not marked.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> len(e.pairs())
        1
        """
        return search_pairs(self._context, self._get_feature_indices(among, "among"))

    def select_features(self, max_features: int | None = None) -> pd.DataFrame:
        """Select the features that suffice to explain the target or, without `y`, the predictions.

        Each step adds the feature that most improves an additive model of those selected so far,
        or a pair if no single feature does. It stops when nothing left is significant after
        allowing for the search. Identifiers are skipped. `label` and `given` apply; K and the
        separation do not.

        Parameters
        ----------
        max_features
            The most features to select. By default, all that are significant, up to 50.

        Returns
        -------
        DataFrame
            By feature, in the order selected. `gain` is the share of variance that it adds, less
            chance: of the class indicators, or of a numeric target's rank. `p_value` allows for
            the search. `replaces` holds the associated features that have nothing left to add.
            `partner` is the feature with which it was selected as a pair, or None. `leak` is
            whether a finding calls it a leak or a possible one. `attrs["note"]` states any limit
            that the search reached.

        Notes
        -----
        The candidates are the 2,000 features that score highest alone, or as few as 400 on tall
        tables, on a sample of 250,000 rows. More than 16 classes are merged into 16. The search
        misses effects that need three features at once, a feature that changes only a numeric
        target's spread and, with `time`, most slow trends.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
        >>> X = {"a": a, "b": b, "noise": noise, "exp_a": np.exp(a)}
        >>> xw.explain(X, 2 * a + b > 0).select_features()["replaces"].to_dict()
        {'a': ('exp_a',), 'b': ()}
        """
        return build_selection_frame(self._context, max_features)

    def compute_associations(self, features: Features = None) -> pd.DataFrame:
        """Measure how far each two features duplicate each other, whatever their types.

        An association is the share of one feature's variance that the other's cells explain, less
        chance, in the direction in which it is larger. The variance is that of a number's rank or
        of the category indicators. The target plays no part.

        Parameters
        ----------
        features
            The names of the features to include, at most 2,000. By default, all, in column order.

        Returns
        -------
        DataFrame
            Symmetric, features × features: 0 for independent features, and 1 where one determines
            the other. `attrs["note"]` says if the rows were sampled.

        Notes
        -----
        Two normal variables with correlation ρ get about ρ². A constant or a text ID gets 0. On
        dependent rows, only rows of different clusters or time blocks are compared. At most 250,000
        rows are read, and as few as 2,000 of a wide table. Features × features with three
        categories or more may be at most 250,000.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> a, b = np.random.default_rng(0).normal(size=(2, 5000))
        >>> e = xw.explain({"a": a, "b": b, "exp_a": np.exp(a)}, b > 0)
        >>> e.compute_associations().loc["a"].round(1).to_dict()
        {'a': 1.0, 'b': 0.0, 'exp_a': 1.0}
        """
        return build_association_frame(self._context, self._get_feature_indices(features))

    def by(self, column: Any) -> Comparison:
        """Compare subgroups, each scored on its own rows.

        Parameters
        ----------
        column
            The name of the column that defines the subgroups, or one value per row.

        Returns
        -------
        Comparison
            Its `scores()` is indexed by (subgroup, feature).

        Notes
        -----
        The result equals a separate `explain` on each subgroup, without calling the model again. A
        list of names gives their combinations. A numeric column of over 20 values is cut into four
        ranges, missing values form a subgroup, and past 100 the smallest are pooled. A small
        subgroup's shares are noisy, and run low for strong features; a lower K reduces both.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> len(e.by(np.arange(200) % 2).scores())
        4
        """
        return compare_subgroups(self._context, column)

    def explain_words(self, column: Hashable) -> Explanation:
        """Score each word of a text column: does it matter whether a row's text holds the word?

        Parameters
        ----------
        column
            The name of a column of text.

        Returns
        -------
        Explanation
            One boolean feature per lower-case word. The rows, target, model outputs, weights,
            dependence and settings are those of this explanation, but nothing is `given`. The
            model is not called again.

        Raises
        ------
        ValueError
            If the column holds no words, or X is a Dask collection.

        Examples
        --------
        >>> import xi_widgets as xw
        >>> reviews = [f"order {i} came {'late' if i % 4 else ''}" for i in range(100)]
        >>> e = xw.explain({"review": reviews}, ["late" in review for review in reviews])
        >>> e.explain_words("review").scores().index[0]
        'late'
        """
        feature = self._context.dataset.get_feature_index(column, "column")
        return Explanation(create_word_context(self._context, feature))

    def chart(self) -> alt.TopLevelMixin:
        """Plot the ranking.

        Returns
        -------
        altair.TopLevelMixin
            A plain Altair chart, which needs no kernel.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> "$schema" in e.chart().to_dict()
        True
        """
        return build_explanation_chart(self._context)

    def widget(self) -> Explorer:
        """Create the interactive explorer.

        Returns
        -------
        Explorer
            A widget with the traits `k`, `separation`, `label`, `feature` and `row`.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> e.widget().k
        10
        """
        return Explorer(self._context)

    def to_html(
        self, path: str | PathLike[str], *, title: str | None = None, notes: str | None = None
    ) -> None:
        """Write a report as one offline page, which holds aggregates and no row.

        It opens on the summary and the main charts, and has the explorer's controls further down.

        Parameters
        ----------
        path
            The file to write.
        title, notes
            Plain text for the heading, and for a paragraph below it.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> X = np.random.default_rng(0).uniform(size=(200, 2))
        >>> e = xw.explain(X, X[:, 0] > 0.5, predictions=X[:, 0] > 0.5)
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as directory:
        ...     e.to_html(f"{directory}/report.html")
        """
        write_html(self._context, path, Heading(title, notes))

    def __repr__(self) -> str:
        return format_ranking(self._context)

    def _ipython_display_(self) -> None:
        self.widget()._ipython_display_()

    def _display_(self) -> Explorer:
        """marimo's hook."""
        return self.widget()

    def _get_feature_indices(self, names: Features, argument: str = "features") -> Ints | None:
        if names is None:
            return None
        indices = get_column_indices(self._context.feature_names, names, argument).tolist()
        if not indices:
            raise ValueError(f"{argument} is empty. Name at least one feature, or pass None.")
        return np.array(list(dict.fromkeys(indices)))
