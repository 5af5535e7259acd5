"""Linear CKA, its numerator and its unbiased relatives, at any width."""

import math

import numpy as np
import torch
from torch import Tensor

from repcheck.calibration import calibrate_batch, score_batch, score_grid_batch
from repcheck.metrics.kernel import unbiased_hsic
from repcheck.metrics.layer import Layer
from repcheck.nulls.width import cka_permutation_mean
from repcheck.verification import Stream, simulator
from simulations.data import rows
from simulations.signals import centred, shared_signal


def _gram_norm(layer: Tensor) -> np.ndarray:
    columns = centred(layer)
    squares = columns.mT @ columns if layer.shape[2] < layer.shape[1] else columns @ columns.mT
    return torch.linalg.matrix_norm(squares).double().cpu().numpy()


def _gram_product(x: Tensor, y: Tensor) -> np.ndarray:
    """⟨Kx, Ky⟩, recovered from the library's CKA so that a fault there shows."""
    return score_batch(x, y, "cka") * _gram_norm(x) * _gram_norm(y)


@simulator(size=lambda n, d, **_: n * d)
def sample_cka(count: int, stream: Stream, *, n: int, d: int, rho: float) -> np.ndarray:
    return score_batch(*shared_signal(stream, count, n, d, rho), "cka")


@simulator(size=lambda n, d, **_: n * d)
def gram_moments(
    count: int, stream: Stream, *, n: int, d: int, rho: float
) -> dict[str, np.ndarray]:
    x, y = shared_signal(stream, count, n, d, rho)
    return {"product": _gram_product(x, y), "square": _gram_norm(x) ** 2}


@simulator(size=lambda n, dx, dy, **_: n * (dx + dy))
def covariance_energy(
    count: int, stream: Stream, *, law: str, n: int, dx: int, dy: int
) -> np.ndarray:
    """‖XᵀHY/(n−1)‖² of independent layers."""
    x, y = (rows(stream, law, count, n, d) for d in (dx, dy))
    return _gram_product(x, y) / (n - 1) ** 2


@simulator(size=lambda n, d, **_: n * (n + d))
def hsic_estimates(
    count: int, stream: Stream, *, law: str, n: int, d: int, rho: float
) -> dict[str, Tensor | np.ndarray]:
    x, y = shared_signal(stream, count, n, d, rho, law)
    left, right = (Layer.of(layer, "a layer", layer.dtype, ()) for layer in (x, y))
    return {"unbiased": unbiased_hsic(left, right), "biased": _gram_product(x, y) / (n - 1) ** 2}


@simulator(size=lambda n, d, **_: n * (n + d))
def null_unbiased_cka(
    count: int, stream: Stream, *, law: str, n: int, d: int, offset: float
) -> np.ndarray:
    x, y = shared_signal(stream, count, n, d, 0, law)
    return score_batch(x + offset, y + offset, "cka_unbiased")


@simulator(size=lambda n, d, permutations, **_: n * (n + d) + 4 * permutations)
def corrected_cka(
    count: int, stream: Stream, *, n: int, d: int, rho: float, permutations: int = 200
) -> dict[str, np.ndarray]:
    x, y = shared_signal(stream, count, n, d, rho)
    result = calibrate_batch(x, y, "cka", permutations=permutations, rng=stream.rng)
    return {
        "raw": result.observed,
        "adjusted": result.adjusted,
        "gated": result.score,
        "unbiased": score_batch(x, y, "cka_unbiased"),
    }


@simulator(size=lambda n, d, permutations, **_: n * (n + d) + 4 * permutations)
def permuted_cka(
    count: int, stream: Stream, *, law: str, n: int, d: int, permutations: int
) -> dict[str, np.ndarray]:
    """Mean CKA of two related layers over random pairings, or over all where that is no more."""
    x, y = shared_signal(stream, count, n, d, 0.9, law, torch.float64)
    scores = score_grid_batch([x], [y], "cka", permutations=permutations, rng=stream.rng)
    # The given pairing is one of all n!, but it is no random draw.
    first = 0 if permutations >= math.factorial(n) - 1 else 1
    return {"mean": scores[:, first:, 0, 0].mean(1), "formula": cka_permutation_mean(x, y)}


def _cosine(left: Tensor, right: Tensor) -> Tensor:
    norms = torch.linalg.matrix_norm(left) * torch.linalg.matrix_norm(right)
    return (left * right).sum((1, 2)) / norms


@simulator(size=lambda n, dx, dy, **_: n * (n + dx + dy) + dx * dy)
def two_forms(
    count: int,
    stream: Stream,
    *,
    law: str,
    n: int,
    dx: int,
    dy: int,
    scale: float = 1.0,
    dtype: torch.dtype = torch.float64,
) -> dict[str, Tensor | np.ndarray]:
    """The library's RV and CKA of layers with mean 3·scale, and both definitions in float64."""
    x, y = ((rows(stream, law, count, n, d, dtype) + 3) * scale for d in (dx, dy))
    a, b = centred(x.double()), centred(y.double())
    norms = torch.linalg.matrix_norm(a.mT @ a) * torch.linalg.matrix_norm(b.mT @ b)
    return {
        "rv": score_batch(x, y, "rv"),
        "cka": score_batch(x, y, "cka"),
        "gram form": _cosine(a @ a.mT, b @ b.mT),
        "covariance form": (a.mT @ b).square().sum((1, 2)) / norms,
        "uncentred": _cosine(x.double() @ x.double().mT, y.double() @ y.double().mT),
    }
