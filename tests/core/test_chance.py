from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from tests import reference
from tests.agreement_simulation import draw_labels
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.chance import PermutationNull
from xi_widgets.core.stats.separations import SEPARATIONS, compute_xi


def compute_chance(row_values, separation, sizes, weights=None, label=None):
    class_count = row_values.max() + 1 if row_values.ndim == 1 else row_values.shape[1]
    null = PermutationNull(RowValues(row_values, int(class_count), weights), seed=0)
    if label is not None:
        null = null.select_class(label)
    return null.compute_chance(SEPARATIONS[separation], np.array(sizes)).sum()


@pytest.mark.parametrize("separation", ["l1", "l2", "kl", "hellinger", "cvm"])
def test_chance_of_labels_is_the_mean_over_all_permutations(separation):
    labels, sizes = np.array([0, 0, 0, 1, 1, 2, 2]), [1, 2, 4]
    cells = np.repeat([0, 1, 2], sizes)
    every = [
        reference.compute_xi_from_codes(cells, y, separation) for y in set(permutations(labels))
    ]
    assert compute_chance(labels, separation, sizes) == pytest.approx(np.mean(every), abs=1e-12)


@pytest.mark.parametrize("separation", ["l1", "kl", "hellinger"])
def test_chance_of_large_cells_is_the_full_hypergeometric_sum(separation):
    total, ones, n = 200_000, 30_000, 20_000
    count = np.arange(n + 1)
    p, q = np.array([1 - ones / total, ones / total]), np.stack([1 - count / n, count / n], axis=1)
    expected = stats.hypergeom.pmf(count, total, ones, n) @ SEPARATIONS[separation](p, q)
    labels = (np.arange(total) < ones).astype(int)
    assert compute_chance(labels, separation, [n] * 10) == pytest.approx(expected, rel=1e-7)


def make_labels(is_weighted, row_count, rng):
    if is_weighted:
        return rng.choice(3, row_count, p=[0.7, 0.27, 0.03]), rng.lognormal(size=row_count)
    return rng.choice(4, row_count, p=[0.6, 0.3, 0.08, 0.02]), None


@pytest.mark.parametrize("separation", reference.CLASSIFICATION_SEPARATIONS)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_chance_is_within_five_percent_of_real_permutations(is_weighted, separation):
    sizes = [1, 2, 3, 5, 9, 20, 30, 30, 60, 240]
    labels, weights = make_labels(is_weighted, sum(sizes), np.random.default_rng(3))
    cells = np.repeat(np.arange(len(sizes)), sizes)
    expected = reference.estimate_chance(cells, labels, separation, weights, 1200)
    assert compute_chance(labels, separation, sizes, weights) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("class_count", [3, 300])
def test_simulated_chance_of_many_rows_matches_the_exact_value(class_count):
    labels = np.random.default_rng(0).integers(0, class_count, 60_000)
    for sizes in ([6000] * 10, [600] * 100, [55_000, 5000]):
        simulated = compute_chance(labels, "l1", sizes, np.ones(len(labels)))
        assert simulated == pytest.approx(compute_chance(labels, "l1", sizes), rel=0.04)


@pytest.mark.parametrize("separation", ["l1", "l2", "kl"])
def test_chance_of_one_class_against_the_rest_matches_the_exact_value(separation):
    labels, sizes = np.random.default_rng(0).choice(4, 3000, p=[0.5, 0.3, 0.19, 0.01]), [300] * 10
    exact = compute_chance((labels != 3).astype(int), separation, sizes)
    assert compute_chance(labels, separation, sizes, label=3) == pytest.approx(exact, rel=1e-9)
    simulated = compute_chance(labels, separation, sizes, np.ones(3000), label=3)
    assert simulated == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("separation", reference.CLASSIFICATION_SEPARATIONS)
def test_weighted_chance_is_exact_for_cells_of_one_row(separation):
    labels, weights = make_labels(True, 200, np.random.default_rng(0))
    expected = reference.compute_xi_from_codes(range(200), labels, separation, weights)
    actual = compute_chance(labels, separation, [1] * 200, weights)
    assert actual == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("separation", ["l1", "kuiper", "kl"])
def test_weighted_chance_of_large_cells_is_within_five_percent_of_real_permutations(separation):
    rng, sizes = np.random.default_rng(0), [4000] * 10
    labels, weights = rng.choice(3, 40_000, p=[0.5, 0.3, 0.2]), rng.uniform(0.5, 1.5, 40_000)
    vectors = RowValues(labels, 3, weights).to_weighted_vectors()
    tables = [vectors[rng.permutation(len(vectors))].reshape(10, -1, 3).sum(1) for _ in range(200)]
    permuted = compute_xi(np.concatenate(tables), np.arange(201) * 10, SEPARATIONS[separation])
    actual = compute_chance(labels, separation, sizes, weights)
    assert actual == pytest.approx(permuted.mean(), rel=0.05)
    in_reverse = compute_chance(labels[::-1], separation, sizes, weights[::-1])
    assert in_reverse == pytest.approx(actual, rel=1e-9)


@pytest.mark.parametrize("class_distribution", [[0.9, 0.09, 0.01], [1 / 64] * 64])
def test_kuiper_chance_of_many_labels_matches_real_permutations(class_distribution):
    rng, n = np.random.default_rng(0), 6000
    labels = rng.choice(len(class_distribution), 10 * n, p=class_distribution)
    class_counts = np.bincount(labels)
    q = rng.multivariate_hypergeometric(class_counts, n, 20_000) / n
    expected = SEPARATIONS["kuiper"](class_counts / class_counts.sum(), q).mean()
    assert compute_chance(labels, "kuiper", [n] * 10) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("separation", ["l1", "l2", "kuiper", "kl"])
@pytest.mark.parametrize("row_count", [1000, 80_000])
@pytest.mark.parametrize("label", [None, 2])
def test_weighted_probabilities_have_the_mean_chance_of_their_labels(separation, row_count, label):
    rng, sizes = np.random.default_rng(0), [row_count // 10] * 10
    proba = rng.dirichlet([2, 1, 0.5], row_count)
    weights = rng.uniform(0.5, 1.5, row_count) + 3 * proba[:, 2]
    draws = [draw_labels(proba, rng) for _ in range(6 if row_count == 1000 else 1)]
    expected = np.mean([compute_chance(y, separation, sizes, weights, label) for y in draws])
    actual = compute_chance(proba, separation, sizes, weights, label)
    assert actual == pytest.approx(expected, rel=0.05)
    in_reverse = compute_chance(proba[::-1], separation, sizes, weights[::-1], label)
    assert in_reverse == pytest.approx(actual, rel=1e-9)


@pytest.mark.parametrize("share", [1, 0.01])
def test_draws_of_a_row_count_do_not_depend_on_its_batch(share):
    rng = np.random.default_rng(0)
    labels = RowValues(rng.integers(5, size=3000), 5, rng.lognormal(size=3000))
    row_counts = [2, 7, 400, 1500, 2993]
    batched = PermutationNull(labels, 0, share=share).sample_sums(row_counts)
    for n, sums in zip(row_counts, batched, strict=True):
        [expected] = PermutationNull(labels, 0, share=share).sample_sums([n])
        np.testing.assert_array_equal(sums, expected)
        assert sums.sum(axis=1).mean() == pytest.approx(n * labels.weights.mean(), rel=0.2)
