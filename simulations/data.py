"""Batches of data sets with exchangeable rows, under each law that the claims are run on."""

import torch

from repcheck.verification import Stream
from simulations.noise import NOISE_LAWS, noise

CONTINUOUS_LAWS = (*NOISE_LAWS, "anisotropic")
TIED_LAWS = ("binary", "sparse", "duplicated")


def rows(
    stream: Stream, law: str, count: int, n: int, d: int, dtype: torch.dtype = torch.float32
) -> torch.Tensor:
    """`count` independent data sets of n rows and d columns.

    - A noise law: independent entries of mean 0 and variance 1.
    - "anisotropic": Gaussian, with correlated columns and covariance eigenvalues 1, 1/2, …, 1/d.
    - "binary": fair bits.
    - "sparse": max(z − 0.8, 0) of Gaussians, so 79% of entries are 0, and at small d whole rows.
    - "duplicated": Gaussian rows that each occur twice, in random order.
    - "one-hot": distinct one-hot rows in random order, so that all distances tie. Needs d ≥ n.

    The last two are exchangeable without being independent.
    """
    if law in NOISE_LAWS:
        return noise(stream, law, count, n, d, dtype=dtype)
    if law == "anisotropic":
        scales = torch.arange(1, d + 1, dtype=dtype, device=stream.device).rsqrt()
        scaled = stream.normal(count, n, d, dtype=dtype) * scales
        # A fixed reflection takes the principal axes off the coordinates, at O(d) a row.
        return scaled - 2 * scaled.mean(dim=2, keepdim=True)
    if law == "binary":
        return (stream.uniform(count, n, d, dtype=torch.float32) < 0.5).to(dtype)
    if law == "sparse":
        return (stream.normal(count, n, d, dtype=dtype) - 0.8).relu_()
    if law == "duplicated":
        distinct = stream.normal(count, (n + 1) // 2, d, dtype=dtype)
        return distinct.take_along_dim(stream.permutations(count, n)[..., None] // 2, dim=1)
    if law == "one-hot" and d >= n:
        return torch.nn.functional.one_hot(stream.permutations(count, d)[:, :n], d).to(dtype)
    known = ", ".join(CONTINUOUS_LAWS + TIED_LAWS)
    raise ValueError(f"unknown law {law!r}: choose from {known}, or one-hot with d ≥ n")


def independent_pair(
    stream: Stream, law: str, count: int, n: int, d: int, dtype: torch.dtype = torch.float32
) -> tuple[torch.Tensor, torch.Tensor]:
    """X and Y under the null."""
    return rows(stream, law, count, n, d, dtype), rows(stream, law, count, n, d, dtype)


def correlated_layers(
    stream: Stream, law: str, count: int, n: int, d: int, *, layers: int, correlation: float
) -> list[torch.Tensor]:
    """One model's float32 layers, each entry correlated with the same entry of every other."""
    shared = correlation**0.5 * rows(stream, law, count, n, d)
    own = (1 - correlation) ** 0.5
    return [shared.add(rows(stream, law, count, n, d), alpha=own) for _ in range(layers)]
