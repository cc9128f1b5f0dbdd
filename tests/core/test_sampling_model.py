import numpy as np
import pytest
from scipy import stats

from xi_widgets.core.stats.sampling_model import PoissonQuantile, compute_batch_xi
from xi_widgets.core.stats.separations import SEPARATIONS, Separation, compute_xi


@pytest.mark.parametrize("mean", [0, 0.01, 0.3, 1, 2, 7, 400])
def test_poisson_quantile_matches_the_exact_one(mean):
    levels = (np.arange(20_000) + 0.5) / 20_000
    counts = PoissonQuantile(np.array(mean), float)(stats.norm.ppf(levels))
    assert np.mean(counts == stats.poisson.ppf(levels, mean)) > 0.99
    assert counts.mean() == pytest.approx(mean, rel=0.02)


@pytest.mark.parametrize(
    "separation",
    [*SEPARATIONS.values(), Separation.from_function(lambda p, q: (q - p) ** 2 @ (1 / p))],
    ids=lambda separation: separation.name,
)
@pytest.mark.parametrize("offsets", [[0, 7], [0, 3, 7]])
def test_batch_xi_is_the_xi_of_each_table(separation, offsets):
    tables = np.random.default_rng(0).poisson(4, (3, 7, 5)).astype(float)
    expected = [
        sum(
            part.sum() / table.sum() * compute_xi(part, np.array([0, len(part)]), separation)[0]
            for part in np.split(table, offsets[1:-1])
        )
        for table in tables.T
    ]
    np.testing.assert_allclose(
        compute_batch_xi(tables, np.array(offsets), separation), expected, atol=1e-8
    )
