"""The four noise laws, each with mean 0 and variance 1."""

import math

import torch

from repcheck.verification import Stream

NOISE_LAWS = ("gaussian", "student", "laplace", "mixture")


def noise(
    stream: Stream, law: str, *shape: int, dtype: torch.dtype = torch.float64
) -> torch.Tensor:
    """Independent entries: Gaussian, Student's t(3), Laplace, or two Gaussians 4 sd apart."""
    normal = stream.normal(*shape, dtype=dtype)
    if law == "gaussian":
        return normal
    if law == "student":
        chi_squared = stream.normal(*shape, dtype=dtype) ** 2 + 2 * _exponential(stream, normal)
        return normal * chi_squared.clamp_min(torch.finfo(dtype).tiny).rsqrt()
    if law == "laplace":
        return normal * _exponential(stream, normal).sqrt()
    if law == "mixture":
        return (normal + 4 * stream.integers(2, *shape).to(dtype) - 2) / math.sqrt(5)
    raise ValueError(f"unknown noise law {law!r}: choose from {', '.join(NOISE_LAWS)}")


def _exponential(stream: Stream, like: torch.Tensor) -> torch.Tensor:
    return -torch.log1p(-stream.uniform(*like.shape, dtype=like.dtype))
