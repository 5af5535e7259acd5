import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import repcheck as rc
from repcheck import nulls

SIZES = [(2, 1), (3, 1), (3, 2), (4, 1), (5, 2), (6, 4), (6, 2)]


def random_graph(rng, n, k):
    return np.array([rng.choice(np.delete(np.arange(n), i), k, replace=False) for i in range(n)])


def relabellings(graph):
    for order in itertools.permutations(range(len(graph))):
        yield np.argsort(order)[graph[list(order)]]


@pytest.mark.parametrize(("n", "k"), SIZES)
def test_moments_are_those_of_all_relabellings(n, k):
    rng = np.random.default_rng(n + k)
    x, y = random_graph(rng, n, k), random_graph(rng, n, k)
    mutual, cycle = [], []
    for moved in relabellings(y):
        mutual.append(np.mean([len({*x[i]} & {*moved[i]}) / k for i in range(n)]))
        cycle.append(np.mean([i in x[moved[i]] for i in range(n)]))
    assert nulls.mknn_null_mean(n, k) == pytest.approx(np.mean(mutual))
    assert nulls.mknn_null_variance(x, y) == pytest.approx(np.var(mutual))
    assert nulls.cycle_knn_null_mean(x) == pytest.approx(np.mean(cycle))


@pytest.mark.parametrize(("n", "k"), SIZES)
def test_overlap_is_that_of_all_subsets(n, k):
    overlaps = [len({*range(k)} & {*other}) for other in itertools.combinations(range(n - 1), k)]
    for overlap, count in Counter(overlaps).items():
        assert nulls.overlap_law(n, k).pmf(overlap) == pytest.approx(count / len(overlaps))
    assert nulls.overlap_variance(n, k) == pytest.approx(np.var(overlaps))
    assert nulls.independent_anchor_variance(n, k) == pytest.approx(np.var(overlaps) / k**2 / n)


@pytest.mark.parametrize("n", [2, 3, 4, 6])
def test_relabelling_variance_ignores_diagonals_and_offsets(n):
    a, b = np.random.default_rng(n).normal(5, 1, (2, n, n))
    counted = ~np.eye(n, dtype=bool)
    sums = [(a * b[np.ix_(p, p)])[counted].sum() for p in itertools.permutations(range(n))]
    np.fill_diagonal(a, np.inf)
    assert nulls.relabelling_variance(a, torch.from_numpy(b)) == pytest.approx(np.var(sums))


def test_leading_axes_are_batches():
    rng = np.random.default_rng(0)
    graphs = np.array([random_graph(rng, 9, 3) for _ in range(6)])
    stacked = torch.from_numpy(graphs).view(2, 3, 9, 3)
    variances = [nulls.mknn_null_variance(graph, graphs[0]) for graph in graphs]
    means = [nulls.cycle_knn_null_mean(graph) for graph in graphs]
    assert nulls.mknn_null_variance(stacked, graphs[0]).ravel() == pytest.approx(variances)
    assert nulls.cycle_knn_null_mean(stacked).ravel() == pytest.approx(means)


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_graphs_of_data_give_the_moments_of_its_calibration(distance):
    x, y = np.random.default_rng(1).normal(size=(2, 6, 3))
    graphs = [nulls.neighbour_graph(side, 2, distance) for side in (x, y)]
    assert (np.sort(graphs[0]) == np.sort(cdist(x, x, distance).argsort()[:, 1:3])).all()
    result = rc.calibrate(x, y, f"mknn:k=2,distance={distance}", permutations=719)
    assert nulls.mknn_null_variance(*graphs) == pytest.approx(
        np.var([result.observed, *result.null])
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nulls.mknn_null_mean(10, 10), "1 ≤ k < n"),
        (lambda: nulls.overlap_law(10, 2.5), "whole numbers"),
        (lambda: nulls.cycle_knn_null_mean([1, 0]), "shape"),
        (lambda: nulls.cycle_knn_null_mean([[0.5], [0.1]]), "neighbour_graph"),
        (lambda: nulls.cycle_knn_null_mean([[np.nan], [0]]), "from 0 to 1"),
        (lambda: nulls.cycle_knn_null_mean([[0], [0]]), "its own neighbour"),
        (lambda: nulls.cycle_knn_null_mean([[1, 1], [0, 2], [0, 1]]), "twice"),
        (lambda: nulls.mknn_null_variance([[1], [0]], [[1], [0], [0]]), "must share"),
        (lambda: nulls.neighbour_graph(np.ones((20, 3))), "constant"),
        (lambda: nulls.relabelling_variance(np.eye(3), np.eye(4)), "3 and 4"),
        (lambda: nulls.relabelling_variance(np.eye(3), np.ones((3, 2))), "b must have shape"),
        (lambda: nulls.relabelling_variance(np.full((3, 3), np.nan), np.eye(3)), "a holds NaN"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
