"""Every public call that produces a chart, on data in which all user text is one given string."""

import numpy as np
import pandas as pd

import xi_widgets as xw

ROW_COUNT = 240


class ChartInputs:
    """`text` names a feature, a category, a class, the target, a subgroup and a model."""

    def __init__(self, text):
        rng = np.random.default_rng(0)
        self.text = text
        self.numeric = pd.DataFrame(rng.normal(size=(ROW_COUNT, 2)), columns=[text, "noise"])
        self.signal = self.numeric[text].rename(text)
        self.X = self.numeric.assign(group=rng.choice([text, "other"], ROW_COUNT))
        self.labels = np.array(["low", "middle", text])[np.digitize(self.signal, [-0.5, 0.5])]
        self.explanation = xw.explain(self.X, self.labels, predictions=self.labels, k=3)
        self.row, self.baseline = self.numeric.iloc[:1], self.numeric.iloc[1:2]

    def predict_value(self, rows):
        return np.asarray(rows, dtype=float).sum(axis=1)

    def predict_label(self, rows):
        return np.where(np.asarray(rows)[:, 0] > 0, self.text, "low")

    def explain_regression(self):
        return xw.explain(self.X, self.signal, k=3)

    def explain_images(self):
        images = np.random.default_rng(0).normal(size=(ROW_COUNT, 2, 2))
        return xw.explain(images, self.labels, label=self.text)


# Each function takes `ChartInputs` and returns a result that has a `chart()` method.
RESULT_FACTORIES = {
    "ranking": lambda c: c.explanation,
    "conditional_ranking": lambda c: c.explanation.at(label=c.text, given=[c.text]),
    "heat_maps": lambda c: c.explain_images(),
    "class_profile": lambda c: c.explanation.profile("group"),
    "rate_profile": lambda c: c.explanation.at(label=c.text).profile(c.text),
    "regression_profile": lambda c: c.explain_regression().profile("group"),
    "k_curve": lambda c: c.explanation.k_curve(),
    "n_curve": lambda c: c.explanation.n_curve(),
    "significance": lambda c: c.explanation.significance(),
    "intervals": lambda c: c.explanation.intervals(),
    "bootstrap": lambda c: c.explanation.bootstrap(n=50),
    "pairs": lambda c: c.explanation.pairs(),
    "pair_profile": lambda c: c.explanation.profile(c.text, "group"),
    "subgroups": lambda c: c.explanation.by("group"),
    "comparison": lambda c: xw.compare({c.text: c.explanation, "other": c.explanation}),
    "baselines": lambda c: xw.baselines(c.numeric, c.predict_label(c.numeric), c.predict_label),
    "cohort_shapley_row": lambda c: xw.cohort_shapley(c.X, c.signal, rows=[0]),
    "cohort_shapley_rows": lambda c: xw.cohort_shapley(c.X, c.signal),
    "baseline_shapley": lambda c: xw.baseline_shapley(c.predict_value, c.row, c.baseline),
    "integrated_gradients": lambda c: xw.integrated_gradients(c.predict_value, c.row, c.baseline),
    "variance_shapley": lambda c: xw.variance_shapley(c.X, c.signal),
    "anchored": lambda c: xw.anchored_decomposition(c.predict_value, c.row, c.baseline),
    "sobol": lambda c: xw.sobol(c.predict_value, c.numeric, n=64, pairs=True),
    "insertion_deletion": lambda c: xw.insertion_deletion(
        c.predict_value, c.row, c.baseline, [1, 2]
    ),
}
