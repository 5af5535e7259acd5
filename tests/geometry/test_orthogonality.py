"""The drop in mean |cos|, against loops over its definition and against the planted model."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats

from repcheck import geometry


def mean_abs_cosine(directions):
    unit = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    first, second = np.triu_indices(unit.shape[-2], 1)
    return np.abs(unit @ unit.swapaxes(-1, -2))[..., first, second].mean(axis=-1)


class Planted:
    """γ = Gz, where a pair's z differ by their concept's direction and by both words' noise."""

    def __init__(self, concepts=8, pairs=20, noise=0.1, overlap=0.0, condition=10, shared=False):
        self.rng, self.width = np.random.default_rng(0), 48
        self.concepts, self.noise, self.overlap = concepts, noise, overlap
        self.basis = np.geomspace(1, condition, self.width)[:, None] * stats.ortho_group.rvs(
            self.width, random_state=self.rng
        )
        self.product = np.linalg.inv(self.basis @ self.basis.T)
        self.labels = np.repeat(np.arange(concepts), pairs)
        self.words = np.arange(2 * concepts * pairs).reshape(-1, 2)
        if shared:  # Every concept starts from the same words, as the forms of a verb do.
            self.words[:, 0] = np.tile(self.words[:pairs, 0], concepts)

    def directions(self, *batch):
        scatter = self.rng.normal(size=(*batch, self.concepts, self.width))
        return np.eye(self.width)[: self.concepts] + self.overlap * scatter

    def true_drop(self, directions):
        return mean_abs_cosine(directions @ self.basis.T) - mean_abs_cosine(directions)

    def differences(self, directions, studies):
        noise = self.noise / 2**0.5 * self.rng.normal(size=(studies, self.words.size, self.width))
        z = (
            directions[..., self.labels, :]
            + noise[:, self.words[:, 1]]
            - noise[:, self.words[:, 0]]
        )
        return z @ self.basis.T

    def estimate(self, differences):
        return geometry.cosine_drop(differences, self.labels, self.product, words=self.words)


def assert_covers(interval, allowance, truth):
    """At the nominal 95%, this few hits happen less than once in a thousand."""
    hits, bare = (
        ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).sum().item()
        for ends in (interval, interval + allowance * torch.tensor([1, -1]))
    )
    print(f"covered {hits} of {len(interval)}, or {bare} without the bias allowance")
    assert hits >= stats.binom.ppf(1e-3, len(interval), 0.95)


def test_cosines_and_their_jackknife_match_a_loop_over_pairs(device):
    planted = Planted(concepts=3, pairs=5, overlap=0.1, shared=True)
    differences = planted.differences(planted.directions(), 1)[0]
    products = differences @ planted.product @ differences.T

    def cosines(without):
        means = np.empty((3, 3))
        for w, z in np.ndindex(3, 3):
            rows, columns = (set(np.flatnonzero(planted.labels == c)) - {without} for c in (w, z))
            means[w, z] = np.mean(
                [
                    products[i, j]
                    for i, j in itertools.product(rows, columns)
                    if not set(planted.words[i]) & set(planted.words[j])
                ]
            )
        return means / np.sqrt(np.outer(means.diagonal(), means.diagonal()))

    found = geometry.concept_cosines(
        torch.tensor(differences, device=device),
        planted.labels,
        planted.product,
        words=planted.words,
    )
    assert_allclose(found.cosines.cpu(), cosines(None))
    assert_allclose(found.left_out.cpu(), [cosines(i)[w] for i, w in enumerate(planted.labels)])


def test_without_noise_the_drop_is_exact_and_the_concept_jackknife_is_the_textbook_one(device):
    planted = Planted(noise=0, overlap=0.1)
    directions = planted.directions()
    found = planted.estimate(torch.tensor(planted.differences(directions, 1)[0], device=device))
    truth = planted.true_drop(directions)
    left_out = [planted.true_drop(np.delete(directions, w, axis=0)) for w in range(8)]
    error = np.sqrt(7 * np.var(left_out))
    assert_allclose(found.pairs_interval.cpu(), [truth, truth])
    assert_allclose(found.concepts_interval.cpu(), stats.t.interval(0.95, 7, truth, error))


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"noise": 0.25},
        {"pairs": 5},
        {"overlap": 0.02},
        {"overlap": 0.2},
        {"overlap": 0.4, "noise": 0.05},
        {"condition": 1.5},
        {"shared": True, "overlap": 0.2, "noise": 0.2},
    ],
    ids=str,
)
def test_interval_over_pairs_covers_the_planted_drop(setting):
    planted = Planted(**setting)
    directions = planted.directions()
    found = planted.estimate(planted.differences(directions, 200))
    assert_covers(found.pairs_interval, found.bias_allowance, planted.true_drop(directions))
    # Coverage is not bought with an inflated error.
    assert 0.8 < found.pairs_error.mean() / found.drop.std() < 1.6


@pytest.mark.parametrize("setting", [{}, {"concepts": 16}, {"noise": 0.01}], ids=str)
def test_interval_over_concepts_covers_the_drop_of_their_population(setting):
    planted = Planted(pairs=6, overlap=1.0, **setting)
    truth = planted.true_drop(planted.directions(5000)).mean()
    found = planted.estimate(planted.differences(planted.directions(200), 200))
    assert_covers(found.concepts_interval, found.bias_allowance, truth)
    assert 0.8 < found.concepts_error.mean() / found.drop.std() < 1.6


def test_noise_that_whitening_magnifies_is_not_taken_for_a_drop():
    planted = Planted(noise=0.3, pairs=10, condition=30)
    # Directions within the span of G's largest, here equal, singular values have no true drop.
    planted.basis = np.diag([30.0] * 4 + [1.0] * 44)
    planted.product = np.linalg.inv(planted.basis @ planted.basis.T)
    directions = np.pad(1 + planted.rng.normal(size=(8, 4)) / 3, ((0, 0), (0, 44))) / 2
    differences = planted.differences(directions, 200)
    means = differences.reshape(200, 8, 10, 48).mean(axis=2)
    plain = mean_abs_cosine(means) - mean_abs_cosine(means @ np.linalg.inv(planted.basis))
    assert planted.true_drop(directions) == pytest.approx(0, abs=1e-12)
    assert plain.mean() > 0.2
    assert abs(planted.estimate(differences).drop.mean()) < 0.02


@pytest.mark.parametrize("shared", [False, True])
def test_orthogonal_concepts_get_a_mean_of_zero_and_the_right_standard_error(shared):
    planted = Planted(noise=0.3, shared=shared)
    found = planted.estimate(planted.differences(planted.directions(), 200))
    errors = found.causal.standard_errors[:, 0, 1:]
    assert 0.9 < errors.mean() / found.causal.cosines[:, 0, 1:].std() < 1.1
    # The plain |cos| has a mean of 0.8 standard errors.
    assert abs(found.causal_mean.mean()) < 0.1 * errors.mean()


@pytest.mark.parametrize(
    ("differences", "labels", "message"),
    [
        (np.ones((6, 2)), [0] * 6, "at least 2 concepts"),
        (np.ones((6, 2)), [0, 0, 1, 1, 1, 1], "at least 3 word pairs"),
        (np.ones((6, 2)), [0, 1], "one label for each"),
        (np.ones((6, 2)) * [[1], [-1], [1], [1], [1], [1]], [0, 0, 0, 1, 1, 1], "no direction"),
    ],
)
def test_bad_input_names_its_cause(differences, labels, message):
    with pytest.raises(ValueError, match=message):
        geometry.cosine_drop(differences, labels, np.eye(2))
