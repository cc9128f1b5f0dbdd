"""Follows every finding that advises an action on the real data, and compares held-out losses.

Each model is fitted on 60% of the rows and explained on 20%. The action is applied, and both models
are scored on the last 20%, which no finding has seen. Exits with status 1 if an action does harm.
"""

import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from findings import DATA_DIRECTORY, print_table
from scipy.stats import ttest_1samp
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import xi_widgets as xw
from xi_widgets.results.findings import detect_findings, format_finding
from xi_widgets.results.findings.actions import Action

MAX_ROW_COUNT = 6000
RANDOM_SPLIT_COUNT = 3
SIGNIFICANCE_LEVEL = 0.01
# Rows in time order are dependent, so their loss differences are averaged in this many blocks.
TIME_BLOCK_COUNT = 32
# An instruction to change the model or its inputs, which must come with an `Action`.
INSTRUCTION = re.compile(
    r"(?:[.?] |If [^.?]*, |: )(?:drop|remove|add|give|calibrate|regulari[sz]e|convert|refit|fit)\b",
    re.IGNORECASE,
)
ESTIMATORS = {
    "linear": (lambda: LogisticRegression(max_iter=500), Ridge),
    "forest": (
        lambda: RandomForestClassifier(40, min_samples_leaf=3, random_state=0),
        lambda: RandomForestRegressor(30, min_samples_leaf=3, max_features=0.5, random_state=0),
    ),
    "boosted": (
        lambda: HistGradientBoostingClassifier(max_iter=40, random_state=0),
        lambda: HistGradientBoostingRegressor(max_iter=60, random_state=0),
    ),
}


@dataclass(frozen=True)
class DataFile:
    """A file, its target, and the columns that are recorded only after the outcome."""

    name: str
    target: str
    is_regression: bool = False
    leaks: tuple[str, ...] = ()
    is_in_time_order: bool = False

    def read_table(self):
        table = pd.read_csv(
            DATA_DIRECTORY / self.name,
            sep=";" if self.name.startswith("wine") else ",",
            skipinitialspace=True,
        ).dropna(subset=self.target)
        if not self.is_regression:
            # Calibration needs rows of every class in each part.
            table = table[table.groupby(self.target)[self.target].transform("size") >= 40]
        return table.sample(min(len(table), MAX_ROW_COUNT), random_state=0).sort_index()


DATA_FILES = [
    DataFile("winequality-red.csv", "quality"),
    DataFile("winequality-white.csv", "quality", is_regression=True),
    DataFile("religious_texts.csv", "book"),
    DataFile("compas-scores-two-years.csv", "two_year_recid", leaks=("is_recid",)),
    DataFile("cern_dielectron.csv", "M", is_regression=True),
    DataFile("titanic3.csv", "survived", leaks=("boat", "body")),
    DataFile("adult.data", "Salary"),
    DataFile("bike_hour.csv", "cnt", True, ("casual", "registered"), is_in_time_order=True),
]


@dataclass(frozen=True)
class Experiment:
    """A table in the order of its split, and the model to fit on `columns` of it."""

    file: DataFile
    table: pd.DataFrame
    columns: tuple[str, ...]
    estimator: str
    is_calibrated: bool = False

    def get_part(self, index):
        """Return X and y of the training (0), explained (1) or scoring (2) rows."""
        start, stop = (np.array([0, 0.6, 0.8, 1])[index : index + 2] * len(self.table)).astype(int)
        rows = self.table.iloc[start:stop]
        return rows.drop(columns=self.file.target), rows[self.file.target]

    def fit_model(self):
        X, y = self.get_part(0)
        X = X[list(self.columns)]
        numbers = X.select_dtypes("number").columns.tolist()
        categories = [name for name in X if name not in numbers and name != "text"]
        steps = [
            (
                "numbers",
                make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
                numbers,
            ),
            ("categories", OneHotEncoder(handle_unknown="ignore", max_categories=30), categories),
            *[("text", TfidfVectorizer(max_features=100), "text")] * ("text" in X),
        ]
        estimator = ESTIMATORS[self.estimator][self.file.is_regression]()
        model = make_pipeline(ColumnTransformer(steps, sparse_threshold=0), estimator).fit(X, y)
        if self.is_calibrated:
            X, y = self.get_part(1)
            model = CalibratedClassifierCV(FrozenEstimator(model), cv=2)
            model.fit(X[list(self.columns)], y)
        return model

    def compute_losses(self, model):
        """Return the squared error, or the Brier score, of each scoring row."""
        X, y = self.get_part(2)
        X, y = X[list(self.columns)], y.to_numpy()
        if self.file.is_regression:
            return (model.predict(X) - y) ** 2
        return ((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1)


def apply_action(experiment, action, finding, feature):
    """Return the experiment after the action, or None if it changes nothing in the model."""
    columns = experiment.columns
    match action:
        case Action.REMOVE_LEAK:
            remaining = tuple(name for name in columns if name != feature)
            return replace(experiment, columns=remaining) if feature in columns else None
        case Action.ADD_FEATURE:
            return None if feature in columns else replace(experiment, columns=(*columns, feature))
        case Action.CALIBRATE:
            return replace(experiment, is_calibrated=True)
        case Action.CONVERT_COLUMN if finding.kind == "dates":
            dates = pd.to_datetime(experiment.table[feature], format="%m/%d/%y")
            table = experiment.table.assign(**{feature: (dates - dates.min()).dt.days})
            return replace(experiment, table=table) if feature in columns else None
        case Action.CHANGE_SPLIT:
            return None
    raise NotImplementedError(f"The benchmark cannot apply {action} for kind {finding.kind!r}.")


def compare_losses(before, after, split):
    """Return "better", "same" or "worse", by one-sided paired t-tests."""
    differences = after - before
    if split == "time":
        differences = [block.mean() for block in np.array_split(differences, TIME_BLOCK_COUNT)]
    if not np.any(differences) or ttest_1samp(differences, 0).pvalue / 2 >= SIGNIFICANCE_LEVEL:
        return "same"
    return "worse" if np.mean(differences) > 0 else "better"


def list_column_sets(file, table):
    """Return all columns, those without the leaks, and those also without the best feature."""
    columns = tuple(table.columns.drop(file.target))
    sound = tuple(name for name in columns if name not in file.leaks)
    task = "regression" if file.is_regression else "classification"
    best = xw.explain(table[list(sound)], table[file.target], task=task).scores().index[0]
    return [*filter(None, dict.fromkeys([columns, sound, tuple(n for n in sound if n != best)]))]


def follow_advice(experiment, split):
    """Yield each advised action with its finding's kind and feature, and the loss's change."""
    model = experiment.fit_model()
    losses = experiment.compute_losses(model)
    # The time split is also the one in which a user would pass the training rows.
    reference = experiment.get_part(0)[0] if split == "time" else None
    context = xw.explain(*experiment.get_part(1), model, reference=reference)._context
    for finding in detect_findings(context):
        message = format_finding(context.dataset, finding)
        if INSTRUCTION.search(message) and not finding.actions:
            raise ValueError(f"A finding advises a change, but has no `actions`: {message}")
        feature = None if finding.feature is None else context.feature_names[finding.feature]
        for action in finding.actions:
            if changed := apply_action(experiment, action, finding, feature):
                new_losses = changed.compute_losses(changed.fit_model())
                outcome = compare_losses(losses, new_losses, split)
                if feature in experiment.file.leaks and action is Action.ADD_FEATURE:
                    outcome = "leak offered" if "before the outcome" in message else "worse"
                elif feature in experiment.file.leaks and outcome == "worse":
                    outcome = "leak removed"
                yield action, finding.kind, feature, outcome, new_losses.mean() / losses.mean()


def main():
    counts, fit_count = defaultdict(Counter), 0
    for file in DATA_FILES:
        table = file.read_table()
        splits = [
            ("random", table.sample(frac=1, random_state=seed))
            for seed in range(RANDOM_SPLIT_COUNT)
        ]
        splits += [("time", table)] * file.is_in_time_order
        for (split, ordered), columns, estimator in product(
            splits, list_column_sets(file, table), ESTIMATORS
        ):
            experiment = Experiment(file, ordered.reset_index(drop=True), columns, estimator)
            fit_count += 1
            for action, kind, feature, outcome, ratio in follow_advice(experiment, split):
                counts[kind, action.name.lower().replace("_", " ")][outcome] += 1
                details = file.name, split, estimator, len(columns), kind, feature, outcome
                print(*details, f"loss × {ratio:.3f}", sep=" | ", file=sys.stderr)
    outcomes = ["better", "same", "leak removed", "leak offered", "worse"]
    print(f"{fit_count} models explained.\n")
    print_table(
        ["finding", "action", *outcomes],
        [[*key, *(counts[key][outcome] for outcome in outcomes)] for key in sorted(counts)],
    )
    return any(each["worse"] for each in counts.values())


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
