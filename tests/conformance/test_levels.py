"""Whole permutation tests: the faults of calibration that no p-value function can have."""

from functools import partial

import numpy as np
import pytest

import repcheck as rc
from repcheck.conformance.catalogue import calibration_checks
from tests.conformance import correct, faulty


def orders(n, groups=None):
    """The identity, then 19 permutations within the (sorted) groups."""
    keys = correct.luck((19, n)) + (0 if groups is None else groups)
    return np.r_[[np.arange(n)], keys.argsort(1)]


def relabelled(a, b, chosen):
    return (a * b[chosen[:, :, None], chosen[:, None, :]]).sum((1, 2))


def gram(layer):
    matrix = correct.centred(layer) @ correct.centred(layer).T
    return matrix / np.linalg.norm(matrix)


def projector(layer):
    return correct.basis(layer) @ correct.basis(layer).T


def p_value(scores, ties=1e-9):
    return np.mean(scores >= scores[0] - ties)


def pair_test(x, y, groups=None, matrix=gram, ties=1e-9):
    return p_value(relabelled(matrix(x), matrix(y), orders(len(x), groups)), ties)


def graph(find):
    return lambda layer: correct.links(find(layer, 5))


def cells(xs, ys, matrix=gram, shared=True):
    chosen, lefts = orders(len(xs[0])), [matrix(x) for x in xs]
    rights = [(matrix(y), chosen if shared else orders(len(y))) for y in ys]
    return np.array([relabelled(a, b, order) for a in lefts for b, order in rights])


def unguarded_max_z(xs, ys):
    scores = cells(xs, ys, projector).round(9)
    scores -= scores[:, :1]
    best = ((scores - scores.mean(1, keepdims=True)) / scores.std(1, keepdims=True)).max(0)
    return (1 + np.sum(best[1:] >= best[0])) / 20


def rounded_apart(x, y):
    scores = relabelled(projector(x), projector(y), orders(len(x))).round(9)
    scores[0] += 1e-12
    return p_value(scores, 0)


@pytest.mark.parametrize(
    ("function", "takes"),
    [
        (partial(pair_test, matrix=graph(correct.neighbours)), "pair"),
        (pair_test, "groups"),
        (lambda xs, ys: p_value(cells(xs, ys).max(0)), "layers"),
    ],
)
def test_a_valid_test_passes(function, takes):
    report = rc.check_calibration(function, takes)
    assert {found.status for found in report.outcomes} == {"passed"}, str(report)


def test_the_library_keeps_its_level_on_ties():
    def p(x, y):
        return rc.calibrate(x, y, "mknn:k=5", permutations=19, rng=next(seeds)).p_value

    seeds = iter(range(10**6))
    assert rc.check_calibration(p, skip=["level", "level_saturated"]).passed


@pytest.mark.parametrize(
    ("function", "takes", "check"),
    [
        (lambda x, y: pair_test(x, y) - 0.1, "pair", "level"),
        (lambda x, y: 1.0, "pair", "power"),
        (rounded_apart, "pair", "level_saturated"),
        (partial(pair_test, matrix=graph(faulty.by_one_seed)), "pair", "level_one_hot"),
        (partial(pair_test, matrix=graph(faulty.by_index)), "pair", "level_zero_rows"),
        (lambda x, y, groups: pair_test(x, y), "groups", "level_groups"),
        (lambda xs, ys: min(map(p_value, cells(xs, ys))), "layers", "level_many_layers"),
        (
            lambda xs, ys: p_value(cells(xs, ys, shared=False).mean(0)),
            "layers",
            "level_correlated_layers",
        ),
        (unguarded_max_z, "layers", "level_constant_cell"),
    ],
)
def test_a_faulty_test_is_named(function, takes, check):
    others = [each.name for each in calibration_checks(takes) if each.name != check]
    (failure,) = rc.check_calibration(function, takes, skip=others).failures
    assert failure.check == check
    assert "too wide" not in failure.seen
