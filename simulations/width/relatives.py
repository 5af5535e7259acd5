"""Means over every order of the rows, for the metrics that are built like CKA."""

import math

import numpy as np
import torch
from torch import Tensor

from repcheck.calibration import score_grid_batch
from repcheck.verification import Stream, simulator
from simulations.data import rows
from simulations.signals import centred


def _distances(layer: Tensor) -> Tensor:
    return torch.linalg.vector_norm(layer[:, :, None] - layer[:, None], dim=3)


def _gaussian_kernel(layer: Tensor) -> Tensor:
    distances = _distances(layer)
    n = layer.shape[1]
    i, j = torch.triu_indices(n, n, offset=1, device=layer.device)
    median = distances[:, i, j].quantile(0.5, dim=1)
    return (-((distances / median[:, None, None]) ** 2) / 2).exp()


def _trace_over_norm(matrix: Tensor) -> Tensor:
    matrix = centred(centred(matrix).mT)
    return matrix.diagonal(0, 1, 2).sum(1) / torch.linalg.matrix_norm(matrix)


@simulator(size=lambda n, **_: 16 * math.factorial(n))
def means_over_orders(count: int, stream: Stream, *, n: int) -> dict[str, Tensor | np.ndarray]:
    """Each metric's mean over all orders, and tr A·tr B/(‖A‖‖B‖) of two kernels written out."""
    x, y, column = (rows(stream, "laplace", count, n, d, torch.float64) + 2 for d in (4, 3, 1))

    def scores(metric: str, other: Tensor = y) -> np.ndarray:
        return score_grid_batch([x], [other], metric, permutations=math.factorial(n))[..., 0, 0]

    # (1 − Procrustes)² = 1 + r² − 2r·Bures, with r the ratio of the centred layers' norms.
    norms = [torch.linalg.matrix_norm(centred(layer)).cpu().numpy() for layer in (x, column)]
    r = (norms[0] / norms[1])[:, None]
    cosines = (1 + r**2 - (1 - scores("procrustes", column)) ** 2) / (2 * r)
    return {
        "cka_rbf": scores("cka_rbf").mean(1),
        "dcor²": (scores("dcor") ** 2).mean(1),
        "rsa": scores("rsa").mean(1),
        "cka_unbiased": scores("cka_unbiased").mean(1),
        "bures²": (scores("bures", column) ** 2).mean(1),
        "procrustes cosine²": (cosines**2).mean(1),
        **{
            name: _trace_over_norm(kernel(x)) * _trace_over_norm(kernel(y))
            for name, kernel in [("rbf traces", _gaussian_kernel), ("distance traces", _distances)]
        },
    }
