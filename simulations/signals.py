"""Pairs of layers that share a signal, and the preprocessing that claims apply to a layer."""

import math

import torch
from torch import Tensor

from repcheck.kernels.whitening import orthonormal
from repcheck.verification import Stream
from simulations.data import independent_pair
from simulations.geometry.matrices import orthogonal


def shared_signal(
    stream: Stream,
    count: int,
    n: int,
    d: int,
    rho: float,
    law: str = "gaussian",
    dtype: torch.dtype = torch.float32,
) -> tuple[Tensor, Tensor]:
    """X and Y whose matching columns have correlation `rho`.

    For Gaussians this is the law of x = √ρ u + √(1−ρ) v and y = √ρ u + √(1−ρ) w, from two draws
    in place of three. With `rho` = 0 the layers are independent, and both follow `law`.
    """
    x, own = independent_pair(stream, law, count, n, d, dtype)
    return x, own.mul_(math.sqrt(1 - rho**2)).add_(x, alpha=rho)


def centred(layer: Tensor) -> Tensor:
    return layer - layer.mean(dim=-2, keepdim=True)


def whitened(layer: Tensor) -> Tensor:
    """Centred, orthonormal columns with the same span, for a layer of full rank d < n."""
    vectors = orthonormal(centred(layer.double()))
    if vectors is None:
        raise ValueError("only a layer of full rank can be whitened")
    return vectors.to(layer.dtype)


def equidistant(stream: Stream, count: int, n: int, dtype: torch.dtype) -> Tensor:
    """Rows at the corners of a randomly turned regular simplex: a wide layer after whitening."""
    return orthogonal(stream, count, n).to(dtype).contiguous()
