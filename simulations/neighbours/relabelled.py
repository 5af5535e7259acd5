"""Scores of one data set under many permutations, with the structures that were permuted."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor

from repcheck.calibration.batch import score_grid_batch
from repcheck.metrics import get
from repcheck.verification import Stream, simulator
from simulations.data import independent_pair
from simulations.neighbours.graphs import graph_size, library_graph, plain_graph


@simulator(size=lambda n: math.factorial(n) * n * n)
def enumerated_sums(count: int, stream: Stream, *, n: int) -> dict[str, Tensor]:
    """Σ A_ij·B_π(i)π(j) for every π. A and B are asymmetric, with uneven rows and columns."""
    a, b = stream.normal(2, count, n, n) * stream.uniform(2, count, n, 1).exp()
    counted = 1 - torch.eye(n, dtype=a.dtype, device=stream.device)
    a, b = (counted * (m - (counted * m).sum((1, 2), True) / counted.sum()) for m in (a, b))
    orders = torch.tensor(list(itertools.permutations(range(n))), device=stream.device)
    moved = b[:, orders[:, :, None], orders[:, None, :]]
    return {"a": a, "b": b, "sums": torch.einsum("sij,spij->sp", a, moved)}


@simulator(size=lambda n, **_: math.factorial(n) * n)
def enumerated_scores(
    count: int, stream: Stream, *, metric: str, law: str, distance: str, n: int, k: int, d: int
) -> dict[str, Tensor | np.ndarray]:
    """The library's score under every permutation, beside graphs found without the library."""
    x, y = independent_pair(stream, law, count, n, d, torch.float64)
    chosen = get(metric, k=k, distance=distance)
    scores = score_grid_batch([x], [y], chosen, permutations=math.factorial(n) - 1, rng=stream.rng)
    return {
        "x": plain_graph(x, k, distance),
        "y": plain_graph(y, k, distance),
        "scores": scores[:, :, 0, 0],
    }


@simulator(size=lambda n, d, permutations, **_: graph_size(n, d) + n * permutations)
def sampled_scores(
    count: int,
    stream: Stream,
    *,
    metric: str,
    law: str,
    distance: str,
    n: int,
    k: int,
    d: int,
    permutations: int,
) -> dict[str, Tensor | np.ndarray]:
    """The score under random permutations. `law` must give no ties, as graphs are found twice."""
    x, y = independent_pair(stream, law, count, n, d)
    chosen = get(metric, k=k, distance=distance)
    scores = score_grid_batch([x], [y], chosen, permutations=permutations, rng=stream.rng)
    return {
        "x": library_graph(x, k, distance, stream),
        "y": library_graph(y, k, distance, stream),
        "scores": scores[:, 1:, 0, 0],
    }
