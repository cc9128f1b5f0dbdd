"""ξ beside permutation importance and split counts, as in the paper's wine study."""

from collections.abc import Hashable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.inputs.links import LinkName
from xi_widgets.inputs.models import adapt_model
from xi_widgets.inputs.models.splits import compute_input_splits
from xi_widgets.inputs.options import check_count, check_seed
from xi_widgets.inputs.prepare import prepare_inputs
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.permutation import check_loss, compute_permutation_importance
from xi_widgets.results.scores import build_scores_frame, compute_source_scores, compute_spearman
from xi_widgets.results.summary import format_output_caveat
from xi_widgets.utils.arrays import divide_or_zero
lazy from xi_widgets.charts.baselines import build_baselines_chart
lazy from xi_widgets.charts.display import Chart, mimebundle

_MAX_DISPLAYED_FEATURES = 25


class Baselines:
    """ξ beside permutation importance and split counts. `baselines` returns it and defines them.

    Attributes
    ----------
    notes : tuple of str
        Any suspected parse error, the loss, and the reason for any measure that is NaN or absent.

    Examples
    --------
    >>> import numpy as np
    >>> import xi_widgets as xw
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = X[:, 0] > 0.3
    >>> result = xw.baselines(X, y, lambda rows: rows[:, 0] > 0)
    >>> result.correlations().columns.tolist()
    ['permutation_data', 'permutation_model']
    """

    def __init__(
        self, table: pd.DataFrame, correlations: pd.DataFrame, notes: tuple[str, ...]
    ) -> None:
        self._table = table
        self._correlations = correlations
        self.notes = notes

    def scores(self) -> pd.DataFrame:
        """Return every measure for every feature.

        Returns
        -------
        pandas.DataFrame
            `Explanation.scores`, followed by `permutation` and, for a tree model, `split_count`
            and `split_gain`.
        """
        return self._table.copy()

    def correlations(self) -> pd.DataFrame:
        """Return the Spearman correlation, over features, of each baseline with excess ξ.

        This is Table 3 of Borgonovo, Ghidini, Hahn and Plischke (2023).

        Returns
        -------
        pandas.DataFrame
            Indexed by separation, with a column per measure and source: `permutation_data`, …
        """
        return self._correlations.copy()

    def chart(self) -> Chart:
        """Plot the measures of the first 25 features.

        Returns
        -------
        altair.HConcatChart
            A panel of bars per measure.
        """
        return build_baselines_chart(*self._get_display_data())

    def __repr__(self) -> str:
        table, notes = self._get_display_data()
        texts = [t.to_string(float_format="{:z.3f}".format) for t in (table, self._correlations)]
        return "\n".join([*notes, "", texts[0], "", "Spearman correlations", texts[1]])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return mimebundle(self.chart())

    def _get_display_data(self) -> tuple[pd.DataFrame, list[str]]:
        """Return the measures of the displayed features, and the notes to show with them."""
        table = self._table.filter(
            ["data_excess", "model_excess", "permutation", "split_count", "split_gain"]
        )
        notes = list(self.notes)
        if len(table) > _MAX_DISPLAYED_FEATURES:
            notes.append(f"The first {_MAX_DISPLAYED_FEATURES} of {len(table):,} features.")
        return table.head(_MAX_DISPLAYED_FEATURES), notes


def baselines(
    X: Any,
    y: Any,
    model: Any,
    *,
    link: LinkName | None = None,
    k: int = 10,
    output: str | None = None,
    categorical: tuple[Hashable, ...] = (),
    task: str | None = None,
    groups: Any = None,
    time: Any = None,
    assume_independent: bool = False,
    loss: str | None = None,
    repeats: int = 5,
    rng: int | np.random.Generator | None = 0,
) -> Baselines:
    """Compute ξ beside permutation importance and a tree model's split counts.

    Requires scikit-learn.

    Parameters
    ----------
    X : table or array of shape (rows, features)
        The rows to explain, preferably held out from training.
    y : array-like or column name
        The true target.
    model : estimator or callable
        A fitted estimator, a pipeline, or a function from rows to predictions.
    link : {"logit", "score"}, optional
        How the model's outputs become probabilities, as in `explain`.
    k : int, default 10
        The number of cells per numeric feature.
    output : {"proba", "label"}, optional
        The model output that ξ scores; probabilities by default, if there are any. The paper
        uses "label".
    categorical : tuple of column names, optional
        Numeric columns that get one cell per value.
    task : {"classification", "regression"}, optional
        Overrides the inferred task.
    groups, time, assume_independent : optional
        The dependence between rows, as in `explain`. It affects only the chance level of ξ.
    loss : {"error_rate", "log_loss", "brier", "mse", "rmse", "mae"}, optional
        The loss L of permutation importance. By default, "error_rate" for classes and "mse" for
        a numeric target. "log_loss" and "brier" need probabilities.
    repeats : int, default 5
        The number of permutations per column. The model predicts every row for each.
    rng : int, numpy.random.Generator or None, default 0
        The seed of the permutations.

    Returns
    -------
    Baselines
        With `.scores()`, `.correlations()`, `.notes` and `.chart()`.

    Notes
    -----
    The permutation importance of column j is Eq. 3 of [1]_, averaged over `repeats`:

        L(y, f(X with column j permuted)) / L(y, f(X)),

    so 1 means no effect. If the denominator is 0, the ratio is NaN.

    `split_count` is the number of splits on a column in all of the model's
    trees, and `split_gain` is their share of the total decrease in impurity.

    Split measures exist for scikit-learn's tree models, LightGBM and XGBoost. In a pipeline, splits
    on encoded columns count for their source column; after a step that mixes columns, such as PCA,
    there are none. X may hold at most 100 million values.

    References
    ----------
    .. [1] Borgonovo, Ghidini, Hahn and Plischke (2023). Explaining classifiers with measures of
       statistical association. Computational Statistics and Data Analysis.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> y = X[:, 1] + 0.5 * X[:, 2] > 0
    >>> stump = DecisionTreeClassifier(max_depth=1).fit(X, y)
    >>> table = baselines(X, y, stump).scores()
    >>> table["split_count"].to_dict(), float(table.loc["x2", "permutation"])
    ({'x1': 1, 'x2': 0, 'x0': 0}, 1.0)
    """
    if y is None or model is None:
        raise ValueError("baselines needs both y and a model, to measure a loss. Pass both.")
    if not find_spec("sklearn"):
        raise ModuleNotFoundError("baselines needs scikit-learn. Run `pip install scikit-learn`.")
    repeats = check_count(repeats, "repeats", 5)
    seed = check_seed(rng)
    adapter = adapt_model(model)
    inputs = prepare_inputs(
        X,
        y,
        adapter,
        link=link,
        categorical=categorical,
        task=task,
        groups=groups,
        time=time,
        assume_independent=assume_independent,
    )
    context = AnalysisContext.from_arguments(
        Dataset.from_inputs(inputs, seed), k, None, None, output
    )
    names, is_numeric = context.feature_names, context.task.is_numeric
    metric = check_loss(loss, inputs.targets)
    importance = compute_permutation_importance(
        X, {"y": y, "groups": groups, "time": time}, adapter, inputs, metric, repeats, seed
    )
    notes = [*inputs.table.parse_warnings, _format_loss_note(importance.loss, metric.title)]
    unused_ratio = 1.0 if importance.loss else np.nan
    ratios = pd.Series(importance.ratios, importance.names).reindex(names, fill_value=unused_ratio)
    measures = pd.DataFrame({"permutation": ratios})
    splits = compute_input_splits(adapter, len(importance.names))
    if isinstance(splits, str):
        notes.append(f"There is no Split and Count: {splits}.")
    else:
        counts, gains = (
            pd.DataFrame(splits, importance.names).reindex(names, fill_value=0).T.to_numpy()
        )
        measures = measures.assign(
            split_count=counts.astype(int), split_gain=divide_or_zero(gains, gains.sum())
        )
    notes += filter(None, [format_output_caveat(context)])
    table = build_scores_frame(context)
    table = table.assign(
        **{str(name): values.reindex(table.index) for name, values in measures.items()}
    )
    separations = ["cvm"] if is_numeric else ["l1", "l2", "kuiper"]
    return Baselines(table, _compute_correlations(context, measures, separations), tuple(notes))


def _format_loss_note(loss: float, name: str) -> str:
    if loss:
        return f"Permutation: the {name} with a column shuffled, divided by its usual {loss:.3g}."
    return (
        f"Permutation importance is undefined: it divides by the loss ({name}), which is zero on "
        "these rows. Pass rows that the model was not fitted on."
    )


def _compute_correlations(
    context: AnalysisContext, measures: pd.DataFrame, separations: list[str]
) -> pd.DataFrame:
    """Return each measure's Spearman correlation with each source's excess, by separation."""
    columns = {
        f"{name}_{source}": [
            compute_spearman(
                values.to_numpy(float),
                compute_source_scores(context.apply_arguments(separation=s), source).excess,
            )
            for s in separations
        ]
        for name, values in measures.items()
        for source in context.sources
    }
    return pd.DataFrame(columns, index=pd.Index(separations, name="separation"))
