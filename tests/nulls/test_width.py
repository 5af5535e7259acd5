import itertools

import numpy as np
import pytest
import torch
from scipy import linalg, stats

from repcheck import nulls


def centred(layer):
    return layer - layer.mean(-2, keepdims=True)


def plain_cka(x, y):
    a, b = (centred(layer) @ centred(layer).T for layer in (x, y))
    return (a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b))


def every_order(layer):
    return (layer[list(order)] for order in itertools.permutations(range(len(layer))))


def every_sign_matrix(n, d):
    return np.array(list(itertools.product([-1.0, 1.0], repeat=n * d))).reshape(-1, n, d)


def test_cross_covariance_energy_is_the_mean_over_all_sign_matrices():
    x, y = centred(every_sign_matrix(3, 2)), every_sign_matrix(3, 3)
    crossed = np.einsum("ina,jnb->ijab", x, y) / 2
    assert nulls.cross_covariance_energy(3, 2, 3) == pytest.approx((crossed**2).sum((2, 3)).mean())


@pytest.mark.parametrize("rho", [0, 0.5, -0.8, 1])
@pytest.mark.parametrize(("n", "d"), [(2, 2), (4, 1)])
def test_gram_product_mean_agrees_with_gaussian_quadrature(n, d, rho):
    # Three nodes integrate a polynomial of degree 4 in each Gaussian exactly.
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)
    grid = np.array(list(itertools.product(range(3), repeat=2 * n * d)))
    x, own = nodes[grid].reshape(-1, 2, n, d).swapaxes(0, 1)
    crossed = centred(x).swapaxes(1, 2) @ (rho * x + (1 - rho**2) ** 0.5 * own)
    mean = np.average((crossed**2).sum((1, 2)), weights=weights[grid].prod(1))
    assert nulls.gram_product_mean(n, d, rho) == pytest.approx(mean)


def test_cka_curve_runs_from_the_population_value_to_one():
    assert nulls.cka_curve(10**9, 4, 0.5) == pytest.approx(0.25)
    assert nulls.cka_curve(8, 10**9, 0.5) == pytest.approx(1)
    x, y = np.random.default_rng(0).normal(size=(2, 256, 512))
    assert nulls.cka_curve(256, 512) == pytest.approx(plain_cka(x, y), abs=0.01)


@pytest.mark.parametrize(("dx", "dy"), [(1, 1), (2, 9)])
def test_cka_permutation_mean_is_the_mean_over_all_orders(dx, dy):
    rng = np.random.default_rng(1)
    x, y = rng.standard_t(3, (5, dx)) + 4, rng.exponential(size=(5, dy))
    mean = nulls.cka_permutation_mean(x, y)
    assert isinstance(mean, float)
    assert mean == pytest.approx(np.mean([plain_cka(x, z) for z in every_order(y)]), abs=1e-13)


def test_cka_permutation_mean_takes_batches_tensors_and_any_scale():
    x, y = np.random.default_rng(2).normal(size=(2, 3, 7, 4))
    expected = [nulls.cka_permutation_mean(a, b) for a, b in zip(x, y, strict=True)]
    tensor = torch.tensor(x * 1e200, requires_grad=True)
    np.testing.assert_allclose(nulls.cka_permutation_mean(tensor, y * 1e-200), expected)
    np.testing.assert_array_equal(tensor.detach(), x * 1e200)


def test_cca_null_energy_is_the_mean_over_all_orders():
    rng = np.random.default_rng(3)
    x, y = centred(rng.normal(size=(5, 2))), centred(rng.normal(size=(5, 3)))
    energies = [(np.cos(linalg.subspace_angles(x, z)) ** 2).sum() for z in every_order(y)]
    assert nulls.cca_null_energy(5, 2, 3) == pytest.approx(np.mean(energies))


@pytest.mark.parametrize(
    ("permutations", "alpha", "rank"), [(19, 0.05, 19), (200, 0.05, 191), (149, 0.18, 123)]
)
def test_threshold_law_is_that_of_an_order_statistic(permutations, alpha, rank):
    t = np.linspace(0.7, 1, 13)
    at_least_rank_below = stats.binom.sf(rank - 1, permutations + 1, t)
    law = nulls.threshold_law(permutations, alpha)
    np.testing.assert_allclose(law.cdf(t), at_least_rank_below, atol=1e-12)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (nulls.cross_covariance_energy, (1, 3, 3), "n must be a whole number of at least 2"),
        (nulls.cka_curve, (8, 2.5), "d must be a whole number"),
        (nulls.cka_curve, (8, 2, 1.5), "rho is a correlation"),
        (nulls.cca_null_energy, (8, 8, 2), "rank of at most 7"),
        (nulls.threshold_law, (18,), "at least 19"),
        (nulls.threshold_law, (200, 1.5), "alpha"),
        (nulls.cka_permutation_mean, (np.eye(4), np.eye(5)), "must agree"),
        (nulls.cka_permutation_mean, (np.eye(3), np.full((3, 2), 0.1)), "y is constant"),
        (nulls.cka_permutation_mean, (np.full((3, 2), np.nan), np.eye(3)), "x holds NaN"),
    ],
)
def test_bad_input_names_the_cause(function, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        function(*arguments)
