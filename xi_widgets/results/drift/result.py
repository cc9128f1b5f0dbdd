"""`detect_drift` and the `Drift` that it returns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd

from xi_widgets.inputs.links import check_link
from xi_widgets.inputs.options import check_k, check_seed
from xi_widgets.inputs.tables.tensors import is_scalar
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.performance import DriftPerformance
from xi_widgets.results.drift.shifts import ColumnShifts
from xi_widgets.results.drift.sides import read_side
from xi_widgets.results.drift.summary import describe_output
from xi_widgets.results.frame import ChartedFrame
from xi_widgets.utils.files import write_atomically
lazy from xi_widgets.charts.display import Chart, mimebundle
lazy from xi_widgets.charts.drift import build_drift_chart, build_drift_profile_chart
lazy from xi_widgets.charts.standalone import make_standalone
lazy from xi_widgets.results.drift.page import render_drift_page

_MAX_PRINTED_FEATURES = 20


def detect_drift(
    reference: Any,
    current: Any,
    *,
    y_reference: Any = None,
    y_current: Any = None,
    model: Any = None,
    predictions: Any = None,
    link: Literal["logit", "score"] | None = None,
    k: int = 10,
    categorical: Iterable[Hashable] = (),
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    assume_independent: bool = False,
    feature_names: Sequence[Hashable] | None = None,
    task: Literal["classification", "regression"] | None = None,
    rng: int | np.random.Generator | None = 0,
) -> Drift:
    """Measure how far each feature's distribution has moved between two tables.

    The rows of both tables are binned together. With r_k and c_k their shares in cell k,

        shift = ½ Σ_k |r_k − c_k| − chance

    where `chance` is the sampling bias of that sum. A cell whose difference is clearly real adds
    nothing to it.

    Parameters
    ----------
    reference, current
        Any tables that `explain` takes, also of different libraries. Columns are matched by name.
    y_reference, y_current
        Each table's target: values, or the name of a column, which is then no feature.
    model
        A fitted estimator, a pipeline or a function, which is called on both tables.
    predictions, sample_weight, groups, time
        As in `explain`: the name of a column that both tables have, or a tuple of the reference's
        and the current table's values.
    link
        As in `explain`. A score is calibrated on the reference, and that map serves both tables.
    k, categorical, assume_independent, task, rng
        As in `explain`.
    feature_names
        Names for the columns of both tables.

    Returns
    -------
    Drift
        As a cell's last line, it shows a chart.

    Notes
    -----
    Each cell's chance is removed in proportion to exp(−z²), z being its difference in standard
    errors. With `groups` or `time`, `q_value` compares whole clusters or 16 periods of each table,
    and `shift` is unchanged. Recognising dependent rows mostly needs a target, so without one pass
    `groups` or `time`. Weights count within each table.

    Examples
    --------
    >>> import numpy as np
    >>> import xi_widgets as xw
    >>> old, new = np.random.default_rng(0).normal(size=(2, 5000, 2))
    >>> xw.detect_drift(old, new + [0, 1]).table["drifted"].to_dict()
    {'x1': True, 'x0': False}
    """
    k = check_k(k)
    check_link(link, task, has_model=model is not None or predictions is not None)
    row_arguments = {
        "predictions": predictions,
        "sample_weight": sample_weight,
        "groups": groups,
        "time": time,
    }
    pairs = {name: _split_argument(name, value) for name, value in row_arguments.items()}
    read = partial(
        read_side,
        model=model,
        seed=check_seed(rng),
        categorical=categorical,
        assume_independent=assume_independent,
        feature_names=feature_names,
    )
    first = read(
        "reference", reference, y_reference, task=task, link=link, **_select_values(pairs, 0)
    )
    known_classes = first.inputs.classes if first.has_target else None
    if first.has_target or first.has_model:
        task = first.inputs.task.name
    shared_link = first.inputs.link if first.has_model else link
    second = read(
        "current",
        current,
        y_current,
        task=task,
        link=shared_link,
        known_classes=known_classes,
        **_select_values(pairs, 1),
    )
    return Drift(DriftAnalysis.from_sides(first, second, k))


def _split_argument(name: str, value: Any) -> tuple[Any, Any]:
    """Return the reference's and the current table's value of a per-row argument."""
    if isinstance(value, tuple) and len(value) == 2:
        return value
    if value is None or is_scalar(value):
        return value, value
    raise TypeError(
        f"{name} must be the name of a column of both tables, or a tuple (reference values, "
        f"current values); got a {type(value).__name__}."
    )


def _select_values(pairs: Mapping[str, tuple[Any, Any]], index: int) -> dict[str, Any]:
    """Return each argument's value for one table: `index` 0 is the reference, 1 the current."""
    return {name: pair[index] for name, pair in pairs.items()}


class Drift:
    """The result of `detect_drift`. Later changes to the tables or the model do not affect it.

    Examples
    --------
    >>> import xi_widgets as xw
    >>> drift = xw.detect_drift({"sky": ["blue", "grey"] * 50}, {"sky": ["blue", "red"] * 50})
    >>> drift.table[["drifted", "out_of_range", "new_categories"]]
             drifted  out_of_range new_categories
    feature
    sky         True           0.5         (red,)
    """

    __slots__ = ("_analysis", "_performance")

    def __init__(self, analysis: DriftAnalysis) -> None:
        self._analysis = analysis
        self._performance = DriftPerformance(analysis)

    @property
    def table(self) -> pd.DataFrame:
        """One row per feature, in descending order of `shift`.

        `shift` is the total variation distance between the two tables' cells, less its sampling
        bias `chance`.
        `drifted` requires `q_value` < 0.05 and `shift` ≥ 0.05. `out_of_range` is the share of
        current rows beyond the reference's range or in `new_categories`. `missing_reference` and
        `missing_current` are the shares of missing values. With a model, `importance` is its
        `model_share` on the reference.
        """
        return self._analysis.table.copy()

    @property
    def outputs(self) -> pd.DataFrame:
        """As `table`, for "target" and "prediction", each if both tables have it.

        Overfitting alone shifts the predictions between training rows and new rows. So the
        prediction has `drifted` only if an additive function of the features that approximates it
        has drifted too, or if it ranks the labels of both tables equally well. Any other
        significant and large shift is `undecided`.
        """
        return self._analysis.output_table.copy()

    @property
    def only_in_reference(self) -> tuple[Hashable, ...]:
        """The columns that the current table lacks."""
        return self._analysis.stacked.only_in_reference

    @property
    def only_in_current(self) -> tuple[Hashable, ...]:
        """The columns that the reference lacks."""
        return self._analysis.stacked.only_in_current

    @property
    def changed_types(self) -> dict[Hashable, tuple[str, str]]:
        """The (reference, current) kinds of each column whose kind differs.

        Such a column is in `table` only if its values convert to one kind.
        """
        return dict(self._analysis.stacked.changed_types)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was not compared, was compared on part of the rows, or is undecided."""
        return *self._analysis.notes, *filter(None, [self._performance.overfitting_note])

    def get_profile(self, feature: Hashable) -> ChartedFrame:
        """Return a feature's distribution in both tables.

        Parameters
        ----------
        feature
            A name in `table` or, unless a feature has that name, in `outputs`.

        Returns
        -------
        DataFrame
            By cell: the shares `reference` and `current`, their `difference`, and the `row_count`
            of both tables together. Its `chart()` draws the shares side by side.

        Examples
        --------
        >>> import xi_widgets as xw
        >>> drift = xw.detect_drift({"sky": ["blue", "grey"] * 50}, {"sky": ["blue"] * 50})
        >>> drift.get_profile("sky")["difference"].to_dict()
        {'blue': 0.5, 'grey': -0.5}
        """
        shifts = self._find_shifts(feature)
        index = shifts.context.dataset.get_feature_index(feature)
        title = (
            f"{shifts.context.feature_names[index]}: shift {shifts.frame['shift'].iloc[index]:z.1%}"
        )
        return ChartedFrame.from_frame(
            shifts.build_profile(index), lambda frame: build_drift_profile_chart(frame, title)
        )

    def estimate_metrics(self) -> pd.DataFrame:
        """Estimate the model's metrics on the current rows, without their labels.

        The model's outputs are calibrated on the reference, and summed over the current rows.
        This assumes that the target depends on the features as it did before. It needs a model,
        `y_reference`, and a reference that the model was not fitted on.

        Returns
        -------
        DataFrame
            By metric: the estimate `value`, its 95% interval from `low` to `high`, the metric on
            the `reference` and, given `y_current`, on the `current` rows. The interval allows
            for the sampling error of the reference alone.

        Notes
        -----
        The reference is weighted to match the current distribution of the model's outputs, and of
        any shifted feature or correlation that changes the loss significantly. A shift in a
        three-way dependence is not matched. Rows beyond the reference's range are taken to behave
        like reference rows with similar predictions.

        Training rows are recognised from the leaf sizes of tree ensembles, from the rows that
        nearest-neighbour models store, and otherwise from the residuals. The last test accepts
        out-of-fold predictions, and can miss a model that overfits little.

        Examples
        --------
        >>> import numpy as np
        >>> import xi_widgets as xw
        >>> rng = np.random.default_rng(0)
        >>> old, new = rng.uniform(0.5, 1, (20_000, 1)), rng.uniform(0.5, 0.7, (20_000, 1))
        >>> y = rng.random(20_000) < old[:, 0]
        >>> drift = xw.detect_drift(old, new, y_reference=y, model=lambda X: X[:, 0])
        >>> round(float(drift.estimate_metrics().loc["accuracy", "value"]), 1)
        0.6
        """
        return self._performance.estimate_metrics()

    def decompose_loss(self, metric: str | None = None) -> pd.Series:
        """Split the change in the model's loss between new rows and a new relationship.

        It needs what `estimate_metrics` needs, and `y_current`.

        Parameters
        ----------
        metric
            Any metric of `estimate_metrics`. The default is "brier", or "error_rate" without
            probabilities, or "rmse" for a numeric target.

        Returns
        -------
        Series
            Named after the metric. `total` is its value on the current rows less that on the
            reference. `covariate` is the change that `estimate_metrics` expects from the features
            alone, and `concept` is the rest. If that may include overfitting, the index's name,
            `attrs["note"]` and `notes` say so.

        Examples
        --------
        >>> import xi_widgets as xw
        >>> X, y = {"x": [0, 1] * 50}, [0, 1] * 50
        >>> drift = xw.detect_drift(X, X, y_reference=y, y_current=y[::-1], predictions=(y, y))
        >>> drift.decompose_loss().to_dict()
        {'total': 1.0, 'covariate': 0.0, 'concept': 1.0}
        """
        return self._performance.decompose_loss(metric)

    def chart(self) -> Chart:
        """Plot the 20 largest shifts, each beside the feature's importance to the model, if any.

        Returns
        -------
        altair.HConcatChart
            A panel of bars per measure.
        """
        title, *notes = self._format_summary()
        return make_standalone(build_drift_chart(self._analysis.table, title, notes))

    def to_html(
        self, path: str | PathLike[str], *, title: str | None = None, notes: str | None = None
    ) -> None:
        """Write one offline page with the 30 largest shifts and their distributions.

        Cells are merged until each holds no row of a table or at least five, and bounds are
        rounded. `out_of_range` and `new_categories` are left out.

        Parameters
        ----------
        path
            The file to write.
        title, notes
            Plain text for the heading, and for a paragraph below it.

        Raises
        ------
        ValueError
            If a table has fewer than five effective rows, or if `k` is above 50.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> import xi_widgets as xw
        >>> drift = xw.detect_drift({"sky": ["blue", "grey"] * 50}, {"sky": ["blue"] * 50})
        >>> with TemporaryDirectory() as directory:
        ...     drift.to_html(f"{directory}/drift.html")
        """
        write_atomically(path, lambda: render_drift_page(self._analysis, title, notes))

    def __repr__(self) -> str:
        table = self._analysis.table.filter(
            ["shift", "q_value", "drifted", "out_of_range", "importance"]
        )
        text = table.head(_MAX_PRINTED_FEATURES).to_string(float_format="{:z.3f}".format)
        return "\n".join([*self._format_summary(), "", text])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return mimebundle(self.chart())

    def _find_shifts(self, name: Hashable) -> ColumnShifts:
        """Return the `ColumnShifts` that hold `name`: a feature, "target" or "prediction"."""
        features = self._analysis.features
        if name in ("target", "prediction") and name not in features.context.feature_names:
            return self._analysis.outputs.get(str(name), features)
        return features

    def _format_summary(self) -> list[str]:
        """Return the title, then a line on the outputs if there are any, then the notes."""
        analysis = self._analysis
        drifted = analysis.table["drifted"]
        outputs = [
            f"{describe_output(row, 1).capitalize()}."
            for _, row in analysis.output_table.iterrows()
        ]
        title = (
            f"{drifted.sum():,} of {len(drifted):,} features drifted "
            f"({analysis.reference.row_count:,} reference rows, "
            f"{analysis.current.row_count:,} current)"
        )
        return [title, *([" ".join(outputs)] if outputs else []), *self.notes]
