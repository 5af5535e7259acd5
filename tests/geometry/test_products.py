import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.spatial import distance

from repcheck import geometry


@pytest.fixture
def words():
    rng = np.random.default_rng(0)
    return rng.normal(size=(3, 40, 5)) @ rng.normal(size=(3, 5, 5)) + 100


def test_causal_product_inverts_the_population_covariance_of_each_batch(words, device):
    product = geometry.causal_inner_product(torch.tensor(words, device=device))
    assert product.device.type == torch.device(device).type
    for rows, found in zip(words, product.cpu(), strict=True):
        assert_allclose(found, np.linalg.inv(np.cov(rows.T, bias=True)), rtol=1e-8)


def test_covariance_of_a_long_float32_vocabulary_is_worked_in_float64():
    rows = (np.random.default_rng(1).normal(size=(20_000, 3)) + 1e4).astype(np.float32)
    assert_allclose(geometry.covariance(rows), np.cov(rows.T, bias=True), rtol=1e-10)


def test_cosines_under_a_product_are_those_of_whitened_rows(words):
    rows, product = words[0, :6] - 100, np.cov(words[1].T)
    white = rows @ linalg.sqrtm(product)
    expected = 1 - distance.cdist(white, white, "cosine")
    assert_allclose(geometry.cosines(rows, product), expected, atol=1e-10)
    assert_allclose(geometry.coherence(rows, product), np.abs(np.triu(expected, 1)).max())


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 9), st.floats(-0.999, 0.999))
def test_any_cosine_is_reached_without_changing_volume(seed, width, target):
    first, second = np.random.default_rng(seed).normal(size=(2, width))
    a = geometry.map_to_cosine(first, 1e3 * second, target).numpy()
    assert 1 - distance.cosine(a @ first, a @ second) == pytest.approx(target, abs=1e-9)
    assert np.linalg.det(a) == pytest.approx(1)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_nearly_parallel_pair_reaches_its_target(sign):
    first, nudge = np.random.default_rng(0).normal(size=(2, 20, 3))
    second = sign * first + 1e-7 * nudge
    moved = np.stack([first, second], axis=1) @ geometry.map_to_cosine(first, second, 0.3).numpy()
    assert_allclose([1 - distance.cosine(*pair) for pair in moved], 0.3, atol=1e-6)


def test_welch_bound_is_the_cosine_of_known_tight_frames():
    assert geometry.welch_bound(3, 2) == pytest.approx(np.cos(np.pi / 3))
    assert geometry.welch_bound(6, 3) == pytest.approx(1 / np.sqrt(5))  # The icosahedron.
    assert geometry.welch_bound(3, 5) == 0


def test_factorization_agrees_with_the_generalised_eigenproblem(words):
    covariance, product = np.cov(words[0].T), np.cov(words[1].T)
    values, vectors = linalg.eigh(np.linalg.inv(covariance), product)
    basis = geometry.concept_basis(product, covariance)
    assert_allclose(basis.abs(), np.abs(vectors), rtol=1e-6)
    assert_allclose(geometry.concept_precision(basis, covariance).diagonal(), values, rtol=1e-8)
    assert_allclose(geometry.concept_inner_product(basis), product, rtol=1e-8)


def test_scales_and_riesz_map_follow_their_formulas(words):
    basis, scales = words[0, :5] - 100, np.arange(1.0, 6)
    product = geometry.concept_inner_product(basis, scales)
    assert_allclose(product, np.linalg.inv(basis @ np.diag(scales) @ basis.T), rtol=1e-7)
    assert_allclose(
        geometry.riesz_map(basis.T, product) @ torch.tensor(basis), np.diag(1 / scales), atol=1e-9
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: geometry.causal_inner_product(np.eye(4)), "more words"),
        (lambda: geometry.causal_inner_product(np.eye(9)[:, [0, 1, 1]]), "positive definite"),
        (lambda: geometry.covariance([[1.0, np.nan]]), "NaN"),
        (lambda: geometry.covariance([1.0, 2.0]), "axes"),
        (lambda: geometry.cosines([[0, 0], [1, 0]]), "zero row"),
        (lambda: geometry.cosines(np.eye(2), np.eye(3)), "directions has 2, product has 3"),
        (lambda: geometry.cosines(np.eye(2), [[1, 1], [0, 1]]), "not symmetric"),
        (lambda: geometry.map_to_cosine([1, 0], [-2, 0], 0.5), "parallel"),
        (lambda: geometry.map_to_cosine([1, 0], [0, 0], 0.5), "zero"),
        (lambda: geometry.map_to_cosine([1, 0], [0, 1], 1), "strictly between"),
        (lambda: geometry.concept_inner_product(np.ones((2, 2))), "singular"),
        (lambda: geometry.concept_inner_product(np.eye(2), [1, 0]), "positive"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
