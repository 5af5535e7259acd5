"""CKNNA, which has no null law in closed form, beside its definition on dense matrices."""

import numpy as np
import torch
from torch import Tensor

from repcheck.calibration.batch import score_grid_batch
from repcheck.metrics import CKNNA
from repcheck.verification import Stream, simulator
from simulations.data import independent_pair
from simulations.neighbours.graphs import graph_size, plain_adjacency


def _hsic(p: Tensor, q: Tensor) -> Tensor:
    n, product = p.shape[1], p @ q
    totals = p.sum((1, 2)) * q.sum((1, 2)) / ((n - 1) * (n - 2))
    return product.diagonal(0, 1, 2).sum(1) + totals - 2 * product.sum((1, 2)) / (n - 2)


def _dense_cknna(x: Tensor, y: Tensor, k: int) -> Tensor:
    in_x, in_y = plain_adjacency(x, k), plain_adjacency(y, k)
    p, q = (
        torch.cosine_similarity(side[:, :, None], side[:, None], dim=3) * mask
        for side, mask in ((x, in_x), (y, in_y))
    )
    return _hsic(p * in_y, q * in_x) / (_hsic(p, p) * _hsic(q, q)).sqrt()


@simulator(size=lambda n, d, **_: d * graph_size(n, d))
def relabelled_cknna(
    count: int, stream: Stream, *, n: int, k: int, d: int
) -> dict[str, Tensor | np.ndarray]:
    """The library's score under one permutation, and the definition on the permuted rows."""
    x, y = independent_pair(stream, "gaussian", count, n, d, torch.float64)
    order = stream.permutations(count, 1, n)
    scores = score_grid_batch([x], [y], CKNNA(k), permutations=order, rng=stream.rng)
    return {
        "relabelled": scores[:, 1, 0, 0],
        "definition": _dense_cknna(x, y.take_along_dim(order.mT, dim=1), k),
    }
