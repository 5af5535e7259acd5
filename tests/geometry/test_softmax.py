import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import special, stats

from repcheck import geometry


def model(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(12, 3)), rng.normal(size=(7, 3))


def laws(seed):
    contexts, words = model(seed)
    return special.log_softmax(contexts @ words.T, axis=1)


def test_one_model_is_moved_by_a_batch_of_maps(device):
    contexts, words = model(0)
    # As many maps as dimensions: torch's plain solve would read the contexts as a batch of vectors.
    maps = np.random.default_rng(1).normal(size=(3, 3, 3))
    moved = geometry.reparameterize(
        contexts[:3], words, torch.tensor(maps, device=device), [1, 2, 3]
    )
    for index, a in enumerate(maps):
        assert_allclose(moved[0][index].cpu(), contexts[:3] @ np.linalg.inv(a))
        assert_allclose(moved[1][index].cpu(), words @ a.T + [1, 2, 3])
    assert_allclose(geometry.log_probabilities(*moved).cpu(), [laws(0)[:3]] * 3)


def test_contexts_come_back_from_their_laws():
    contexts, words = model(0)
    assert_allclose(geometry.log_odds(laws(0), 2, [5]), contexts @ (words[[5]] - words[2]).T)
    assert_allclose(geometry.recover_contexts(laws(0), words, pivot=3), contexts)


def test_fisher_metric_is_the_hessian_of_the_log_partition():
    contexts, words = map(torch.tensor, model(0))
    hessian = torch.autograd.functional.hessian(lambda v: (words @ v).logsumexp(0), contexts[4])
    assert_allclose(geometry.fisher_metric(contexts, words)[4], hessian)


def test_distances_between_laws_match_their_textbook_forms():
    p, q = np.exp(laws(0)), np.exp(laws(1))
    assert_allclose(geometry.kl_divergence(laws(0), laws(1)), stats.entropy(p, q, axis=1))
    expected = 2 * np.arccos(np.sqrt(p * q).sum(axis=1))
    assert_allclose(geometry.fisher_rao_distance(laws(0), laws(1)), expected)


def test_svd_distances_match_the_definition_on_both_sides():
    def definition(z, w):
        return 1 - np.linalg.svd(np.corrcoef(z.T, w.T)[:3, 3:], compute_uv=False).mean()

    (f, g), (f2, g2) = model(0), model(1)
    found = geometry.log_odds_distances(
        laws(0), laws(1), labels=[0, 2, 3], inputs=[4, 5, 6], pivot_label=1, pivot_input=2
    )
    labels = definition(f @ (g[[0, 2, 3]] - g[1]).T, f2 @ (g2[[0, 2, 3]] - g2[1]).T)
    inputs = definition(g @ (f[4:7] - f[2]).T, g2 @ (f2[4:7] - f2[2]).T)
    assert_allclose(found, [labels, inputs])


@pytest.mark.parametrize("weight", [1e-5, 100])
@pytest.mark.parametrize("transpose", [False, True])
def test_llv_distance_matches_a_loop_over_its_terms(weight, transpose):
    first, second = (laws(seed).T if transpose else laws(seed) for seed in (0, 1))
    terms = []
    for p, q in [(first, second), (first.T, second.T)]:
        for y in range(1, p.shape[1]):
            psi_p, psi_q = np.std(p[:, y] - p[:, 0]), np.std(q[:, y] - q[:, 0])
            terms += [np.std(p[:, z] / psi_p - q[:, z] / psi_q) for z in (y, 0)]
            terms.append(weight * abs(psi_p - psi_q))
    assert geometry.llv_distance(first, second, weight=weight) == pytest.approx(max(terms))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: geometry.reparameterize(*model(0), np.ones((3, 3))), "singular"),
        (lambda: geometry.log_odds(laws(0), 1, [1, 2]), "not itself"),
        (lambda: geometry.log_odds(laws(0), 7), "outside 0 to 6"),
        (lambda: geometry.recover_contexts(laws(0)[:, :3], model(0)[1][:3]), "do not span"),
        (lambda: geometry.svd_distance(np.ones((5, 1)), np.eye(5)[:, :1]), "constant"),
        (lambda: geometry.llv_distance(laws(0), laws(1)[:5]), "12 and 5 rows"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
