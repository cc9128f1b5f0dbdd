"""Seeded simulations of p-values, intervals and the bootstrap, for tests and benchmarks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import erf, expit, softmax

import xi_widgets as xw
from xi_widgets.core.stats.separations import compute_xi
from xi_widgets.results.source import Source

EFFECTS = pd.Series({"null": 0.0, "weak": 0.2, "strong": 1.5})


def simulate_noise_p_values(row_count, minority_share, density, feature_count, seed):
    """Return the significance of noise features: continuous, or binary with this `density`."""
    rng = np.random.default_rng(seed)
    X = (
        rng.random((row_count, feature_count))
        if density is None
        else rng.random((row_count, feature_count)) < density
    )
    y = np.arange(row_count) < round(minority_share * row_count)
    proba = expit(rng.normal(np.where(y, 0, -5)))
    return xw.explain(X, y, predictions=proba).significance()


def simulate_single_signal_q(seed):
    """The q-value of one real feature among 3,000, on 1,000 rows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 3000))
    y = rng.random(1000) < expit(0.8 * X[:, 0])
    return xw.explain(X, y).significance().loc["x0", "data_q"]


@dataclass(frozen=True)
class SimulationConfig:
    """A null, a weak and a strong feature, a site to condition on, and the true model."""

    row_count: int = 1000
    class_count: int | None = 2  # None: a numeric target
    offset: float = 0.0  # of the last class's log odds
    weighted: bool = False

    def sample(self, rng, row_count=None):
        """The arguments of `explain`."""
        row_count = row_count or self.row_count
        X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=EFFECTS.index)
        signal = X.to_numpy() @ EFFECTS.to_numpy()
        X["site"] = rng.integers(-1, 2, size=row_count)
        signal = signal + 0.5 * X["site"].to_numpy()
        weights = rng.lognormal(sigma=0.7, size=row_count) if self.weighted else None
        if self.class_count is None:
            y, predictions = signal + rng.normal(size=row_count), signal
        else:
            logits = np.outer(signal + self.offset, np.linspace(0, 1, self.class_count))
            y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
            predictions = pd.DataFrame(softmax(logits, axis=1))
        return {"X": X, "y": y, "predictions": predictions, "sample_weight": weights}


def simulate_coverage(config, settings, run_count, seed=0):
    """Return, by setting and feature, how often each source's 95% interval covers the true ξ."""
    rng = np.random.default_rng(seed)
    # The model's probabilities are the true ones, so on many rows they give both sources' true ξ.
    large = xw.explain(**config.sample(rng, 200_000 if config.class_count is None else 600_000))
    true_scores = [
        large.at(**s).scores()["model"].where(EFFECTS > 0, 0)[EFFECTS.index] for s in settings
    ]
    covered_counts = np.zeros((len(settings), len(EFFECTS), 2))
    for run in range(run_count):
        explanation = xw.explain(**config.sample(rng), rng=run)
        for setting, true_xi, count in zip(settings, true_scores, covered_counts, strict=True):
            limits = explanation.at(**setting).intervals(features=list(EFFECTS.index)).to_numpy()
            true = true_xi.to_numpy()[:, None]
            count += (limits[:, ::2] <= true) & (true <= limits[:, 1::2])
    names = [", ".join(f"{k}={v}" for k, v in s.items()) or "default" for s in settings]
    index = pd.MultiIndex.from_product([names, EFFECTS.index])
    return pd.DataFrame(covered_counts.reshape(-1, 2) / run_count, index, ["data", "model"])


def bootstrap_l1(cells, vectors, n, rng):
    """Return row-bootstrap replicates of L1 ξ with fixed cells. `vectors` include any weights."""
    replicates = np.empty(n)
    for replicate in range(n):
        rows = rng.integers(len(cells), size=len(cells))
        table = np.column_stack([np.bincount(cells[rows], v) for v in vectors[rows].T])
        table /= table.sum()
        replicates[replicate] = np.abs(table - np.outer(table.sum(1), table.sum(0))).sum()
    return replicates


def bootstrap_expected_l1(cells, proba, weights, n, rng):
    """Return `n` replicates of the mean L1 over drawn labels, whose counts are taken as normal."""
    membership = cells == np.unique(cells)[:, None]
    row_terms = np.hstack([proba * weights, proba * (1 - proba) * weights**2])
    replicates = np.empty(n)
    for index in range(n):
        multiplicities = np.bincount(rng.integers(len(cells), size=len(cells)), None, len(cells))
        sums, variances = np.hsplit(membership * multiplicities @ row_terms, 2)
        share = sums.sum(axis=1, keepdims=True) / sums.sum()
        mean = sums - share * sums.sum(axis=0)
        sd = np.sqrt((1 - 2 * share) * variances + share**2 * variances.sum(axis=0))
        folded = mean * erf(mean / sd / 2**0.5)
        folded += sd * (2 / np.pi) ** 0.5 * np.exp(-((mean / sd) ** 2) / 2)
        replicates[index] = folded.sum() / sums.sum()
    return replicates


def compute_summed_xi(explanation):
    """Return Eq. 12 of the summed probabilities by feature name, without the noise of labels."""
    context = explanation._context
    separation = context.settings.separation
    xi = sum(
        stratum.share * compute_xi(stratum.get_table(Source.MODEL), stratum.offsets, separation)
        for stratum in context.get_strata()
    )
    return pd.Series(xi, context.feature_names)


def compare_with_row_bootstrap(config, n, seed=0):
    """Return the ratios of replicate spread and interval width to those of a row bootstrap."""
    rng = np.random.default_rng(seed)
    sample = config.sample(rng)
    explanation = xw.explain(**sample)
    replicates = explanation.bootstrap(n).replicates.groupby(["feature", "source"])["xi"].std()
    limits = explanation.intervals()
    weights = 1 if sample["sample_weight"] is None else sample["sample_weight"][:, None]
    vectors = {
        "data": np.eye(config.class_count)[sample["y"]],
        "model": sample["predictions"].to_numpy(),
    }
    ratios = {}
    for feature in EFFECTS.index:
        cells = pd.qcut(sample["X"][feature], 10, labels=False).to_numpy()
        for source, source_vectors in vectors.items():
            reference = bootstrap_l1(cells, source_vectors * weights, n, rng)
            spread = reference.std()
            if source == "model":
                spread = bootstrap_expected_l1(cells, source_vectors, weights, n, rng).std()
            width = limits.loc[feature, f"{source}_high"] - limits.loc[feature, f"{source}_low"]
            ratios[feature, source] = {
                "spread": replicates[feature, source] / spread,
                "width": width / np.ptp(np.quantile(reference, [0.025, 0.975])),
            }
    return pd.DataFrame(ratios).T
