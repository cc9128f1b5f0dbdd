"""The comparison of two tables: the input of `Drift`, and of the explorer's Drift tab."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from xi_widgets.core.binning.blocks import DenseBlock
from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.counting.targets import (
    RegressionTargets,
    get_predicted_labels,
    get_true_labels,
)
from xi_widgets.inputs.classes import find_class
from xi_widgets.inputs.stacking import StackedTables, stack_tables
from xi_widgets.inputs.tables.column import to_object_array
from xi_widgets.inputs.tables.decoders import LabelDecoder
from xi_widgets.inputs.tables.table import Table
from xi_widgets.inputs.tables.text import format_values
from xi_widgets.results.drift.predictions import compute_surrogate, has_equal_fit
from xi_widgets.results.drift.shifts import ColumnShifts
from xi_widgets.results.drift.sides import ROLES, DriftSide
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Array, Floats, Ints

# A date or identifier separates the tables, so as a model input it would reproduce any shift.
_MAX_INPUT_P_VALUE = 1e-3


@dataclass(frozen=True, eq=False)
class DriftAnalysis:
    """Two tables and their stacked common columns. Every result is computed on first use."""

    reference: DriftSide
    current: DriftSide
    stacked: StackedTables
    k: int

    @classmethod
    def from_sides(cls, reference: DriftSide, current: DriftSide, k: int) -> Self:
        stacked = stack_tables(reference.inputs.table, current.inputs.table)
        return cls(reference, current, stacked, k)

    @property
    def sides(self) -> tuple[DriftSide, DriftSide]:
        return self.reference, self.current

    @cached_property
    def features(self) -> ColumnShifts:
        """The shifts of the common feature columns."""
        known_label_counts = None
        if self.reference.is_sampled:
            decoders = self.reference.inputs.table.decoders[self.stacked.reference_indices]
            known_label_counts = np.array(
                [len(each.labels) if isinstance(each, LabelDecoder) else 0 for each in decoders]
            )
        return ColumnShifts.from_table(self.stacked.table, self.sides, self.k, known_label_counts)

    @cached_property
    def current_indices(self) -> Ints:
        """Each stacked column's index in the current table."""
        table, names = self.current.inputs.table, self.stacked.table.names
        indices = table.names.get_indexer(names)
        for index in np.flatnonzero(
            indices < 0
        ).tolist():  # names that differ in surrounding spaces
            indices[index] = table.get_feature_index(names[index])
        return indices

    @cached_property
    def order(self) -> Ints:
        """The feature indices by descending shift."""
        return np.argsort(-self.features.frame["shift"].to_numpy().round(12), stable=True)

    @cached_property
    def importance(self) -> Floats | None:
        """Each feature's `model_share` on the reference; None without its predictions."""
        if not self.reference.has_model:
            return None
        scores = compute_source_scores(self.reference.create_context(self.k), Source.MODEL)
        return scores.share[self.stacked.reference_indices]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The shift statistics by feature, largest shift first: the value of `Drift.table`."""
        frame = self.features.frame
        if self.importance is not None:
            frame = frame.assign(importance=self.importance)
        return frame.iloc[self.order]

    @cached_property
    def classes(self) -> tuple[Any, ...]:
        """The reference's classes, followed by those that only the current table has."""
        known = self.reference.inputs.classes
        return *known, *(c for c in self.current.inputs.classes if find_class(known, c) is None)

    def get_class_indices(self, side: DriftSide) -> Ints:
        """Return the index in `classes` of each of a side's classes."""
        return np.array([find_class(self.classes, label) for label in side.inputs.classes])

    @cached_property
    def outputs(self) -> dict[str, ColumnShifts]:
        """The shifts of "target" and "prediction", each if both tables have it."""
        outputs = {}
        if all(side.has_target for side in self.sides):
            outputs["target"] = self._compare_output("target", Source.DATA)
        if all(side.has_model for side in self.sides):
            outputs["prediction"] = self._compare_output("prediction", Source.MODEL)
        return outputs

    @cached_property
    def output_table(self) -> pd.DataFrame:
        """The shift statistics of the target and the prediction: the value of `Drift.outputs`."""
        frames = [shifts.frame for shifts in self.outputs.values()]
        frame = pd.concat(frames) if frames else self.features.frame.iloc[:0]
        frame = frame.drop(columns=["missing_reference", "missing_current"]).rename_axis("output")
        frame["undecided"] = False
        if frame["drifted"].get("prediction") and not self._exceeds_overfitting():
            frame.loc["prediction", ["drifted", "undecided"]] = False, True
        return frame

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was not compared, was compared on part of the rows, or is undecided."""
        stacked, notes = self.stacked, []
        for role, names in zip(
            ROLES, (stacked.only_in_reference, stacked.only_in_current), strict=True
        ):
            if names:
                notes.append(f"Only in {role}, so not compared: {format_values(names)}.")
        for is_compared, outcome in ((True, "compared by value"), (False, "not compared")):
            changed = [
                n for n in stacked.changed_types if (n in stacked.table.names) == is_compared
            ]
            if changed:
                notes.append(f"Changed type, {outcome}: {format_values(changed)}.")
        for role, side in zip(ROLES, self.sides, strict=True):
            if not side.has_target and any(other.has_target for other in self.sides):
                notes.append(f"The target is not compared, because {role} has no labels.")
            if side.inputs.dropped_row_count:
                cause = "have no target" if side.has_target else "are empty"
                notes.append(
                    f"Left out of {role}: {side.inputs.dropped_row_count:,} rows that {cause}."
                )
            if side.is_sampled:
                notes.append(
                    f"Sampled from {role}: {side.inputs.table.row_count:,} of "
                    f"{side.row_count:,} rows."
                )
        if not self.features.context.dependence.is_independent:
            notes.append("The tests allow for dependent rows.")
        if self.output_table["undecided"].any():
            notes.append(
                "The predictions differ, but no change found in the features accounts for it. "
                "Overfitting does that if either table holds training rows. If neither does, "
                "check the model's version, and inputs that are absent or act only in combination."
            )
        elif self.output_table["drifted"].get("prediction") and any(
            side.inputs.has_training_rows or side.is_fitted_on_rows for side in self.sides
        ):
            notes.append(
                "One table holds training rows, so overfitting affects the prediction's shift."
            )
        return tuple(notes)

    @property
    def has_scores(self) -> bool:
        """Whether one number describes a prediction: a value, or a probability of two classes."""
        return all(
            side.inputs.task.is_numeric
            or (side.inputs.targets.proba is not None and len(self.classes) == 2)
            for side in self.sides
        )

    def stack_output(self, source: Source, *, uses_scores: bool) -> Array:
        """Return the targets or the predictions of both tables; see `_get_output`."""
        tasks = [side.inputs.task for side in self.sides]
        if tasks[0] != tasks[1]:
            raise ValueError(
                f"The task is {tasks[0].name} in reference, but {tasks[1].name} in current. "
                "Pass task='classification' or task='regression'."
            )
        return np.concatenate([self._get_output(side, source, uses_scores) for side in self.sides])

    def _compare_output(self, name: str, source: Source) -> ColumnShifts:
        """Return the shift of the target or the predictions, as one column called `name`."""
        uses_scores = source is Source.MODEL and self.has_scores
        values = self.stack_output(source, uses_scores=uses_scores)
        is_categorical = not (self.reference.inputs.task.is_numeric or uses_scores)
        return self._compare_column(name, values, is_categorical=is_categorical)

    def _exceeds_overfitting(self) -> bool:
        """Return whether the labels exclude overfitting, or the features reproduce the shift."""
        predictions = self.stack_output(Source.MODEL, uses_scores=self.has_scores)
        # Predicted classes are too coarse: a significant shift can leave their fit about equal.
        if self.has_scores and "target" in self.outputs:
            y_true = self.stack_output(Source.DATA, uses_scores=False)
            weights = np.concatenate([side.weights for side in self.sides])
            if has_equal_fit(y_true, predictions, weights, self.features.reference_count):
                return True
        if self.has_scores:
            values: Array = pd.Series(predictions).rank().to_numpy()
        else:
            counts = [
                np.bincount(labels, side.weights / len(labels), len(self.classes))
                for labels, side in zip(
                    np.split(predictions, [self.features.reference_count]), self.sides, strict=True
                )
            ]
            values = (counts[1] > counts[0])[predictions].astype(np.float64)
        get_codes = partial(self.features.context.backend.get_cell_codes, DEFAULT_K)
        surrogate = compute_surrogate(values, map(get_codes, self._find_model_inputs().tolist()))
        shifts = self._compare_column("surrogate", surrogate, is_categorical=False)
        return bool(shifts.frame["drifted"].iloc[0])

    def _find_model_inputs(self) -> Ints:
        """Return the columns that predictions vary with in either table, most important first."""
        p_values = [
            compute_source_p_values(side.create_context(DEFAULT_K), Source.MODEL)[indices]
            for side, indices in zip(
                self.sides, (self.stacked.reference_indices, self.current_indices), strict=True
            )
        ]
        assert self.importance is not None
        order = np.argsort(-self.importance, stable=True)
        is_input = np.fmin(*p_values) < _MAX_INPUT_P_VALUE
        inputs: Ints = order[is_input[order]]
        return inputs

    def _compare_column(self, name: str, values: Array, *, is_categorical: bool) -> ColumnShifts:
        """Return the shift of stacked `values`: numbers, or indices in `classes`."""
        decoder = LabelDecoder(to_object_array(list(self.classes))) if is_categorical else None
        table = Table(
            pd.Index([name]),
            (DenseBlock(values[None], None, is_categorical),),
            self.stacked.table.index,
            to_object_array(["categorical" if is_categorical else "numeric"]),
            to_object_array([decoder]),
        )
        return ColumnShifts.from_table(table, self.sides, self.k)

    def _get_output(self, side: DriftSide, source: Source, uses_scores: bool) -> Array:
        """Return one table's targets or predictions, with one entry per row.

        Entries are numbers for a regression, and otherwise indices in `classes` or, with
        `uses_scores`, the probability of the second of two classes.
        """
        targets = side.inputs.targets
        if isinstance(targets, RegressionTargets):
            values = targets.true_values if source is Source.DATA else targets.predicted_values
            assert values is not None
            return values
        indices = self.get_class_indices(side)
        if uses_scores:
            assert targets.proba is not None
            return targets.proba.values[:, indices.argmax()]
        get_labels = get_true_labels if source is Source.DATA else get_predicted_labels
        return indices[get_labels(targets).values]
