"""Random matrices and models that the geometry simulators share, and the size of a residual."""

import math

import torch
from torch import Tensor

from repcheck.verification import Stream


def orthogonal(stream: Stream, count: int, d: int) -> Tensor:
    """Uniform on the orthogonal group."""
    # On a GPU torch forms Q one matrix at a time.
    q, r = torch.linalg.qr(stream.normal(count, d, d).cpu())
    return (q * diagonal(r).sign()[:, None, :]).to(stream.device)


def _spectrum(stream: Stream, d: int, condition: float) -> Tensor:
    return torch.logspace(0, math.log10(condition), d, dtype=torch.float64, device=stream.device)


def invertible(stream: Stream, count: int, d: int, condition: float) -> Tensor:
    """Uniform singular vectors, and singular values in geometric steps from 1 to `condition`."""
    left, right = (orthogonal(stream, count, d) for _ in range(2))
    return left * _spectrum(stream, d, condition) @ right


def positive_definite(stream: Stream, count: int, d: int, condition: float) -> Tensor:
    vectors = orthogonal(stream, count, d)
    return vectors * _spectrum(stream, d, condition) @ vectors.mT


def softmax_model(stream: Stream, count: int, n: int, words: int, d: int) -> tuple[Tensor, Tensor]:
    """Gaussian contexts and unembeddings whose logits have variance 1."""
    return stream.normal(count, n, d) / d**0.25, stream.normal(count, words, d) / d**0.25


def largest(values: Tensor) -> Tensor:
    """Each replicate's largest entry in size."""
    return values.flatten(1).abs().amax(dim=1)


def relative_change(after: Tensor, before: Tensor) -> Tensor:
    return largest(after - before) / largest(before)


def diagonal(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=-2, dim2=-1)


def off_diagonal(matrices: Tensor) -> Tensor:
    return matrices - torch.diag_embed(diagonal(matrices))
